import csv
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from skseqbio import SilhouetteCleaner, make_gait_pipeline
from skseqbio.cli.evaluation import join_duplicates
from skseqbio.datasets import load_silhouettes
from skseqbio.evaluation import deal_folds


def test_without_a_folder_it_runs_on_generated_walkers_and_says_so(run, monkeypatch):
    for extra in ("matplotlib", "av"):
        monkeypatch.setitem(sys.modules, extra, None)
    result = run("evaluate", "gait")
    for fact in ("generated", "4-fold", "Probes    40", "Rank-1", "Rank-5"):
        assert fact in result.stdout
    assert result.stderr == ""


def test_the_figures_are_those_of_stock_cross_validation(run, walks, tmp_path):
    folder = shutil.copytree(walks, tmp_path / "set", ignore=shutil.ignore_patterns("*[45].npy"))
    shutil.copy(walks / "person02/walk5.npy", folder / "person01/walk3.npy")  # A wrong label.
    loaded = load_silhouettes(folder)
    cv = PredefinedSplit([0, 1, 2] * 6)
    right = (
        cross_val_predict(make_gait_pipeline(), loaded.data, loaded.target, cv=cv) == loaded.target
    )
    result = run("evaluate", "gait", folder, "--json")
    assert (result["rank_1"], result["n_probes"], result["n_folds"]) == (right.mean(), 18, 3)
    assert result["missed"] == list(loaded.names[~right])
    assert "person01/walk3.npy" in result["missed"]


def test_each_walk_is_cleaned_once_for_all_folds_and_methods(run, walks, monkeypatch):
    counts, transform = [], SilhouetteCleaner.transform
    monkeypatch.setattr(
        SilhouetteCleaner, "transform", lambda self, X: counts.append(len(X)) or transform(self, X)
    )
    result = run("evaluate", "gait", walks, "--pattern", "*0[12]/*", "--folds", 2, "--compare")
    assert counts == [10]
    assert "energy image, LDA" in result.stdout


def test_samples_are_dealt_in_turn_and_copies_stay_together():
    folds = deal_folds(list("aaaaabbb"), 3, join_duplicates(range(8), [[0, 1], [3, 5]]))
    assert list(folds) == [0, 0, 1, 2, 0, 2, 0, 1]


def test_duplicates_and_people_with_one_sample_are_reported_and_do_not_leak(run, faces, tmp_path):
    folder = shutil.copytree(faces, tmp_path / "set")
    first = min(folder.iterdir())
    (first / "2.png").unlink()
    shutil.copy(first / "1.png", first / "3.png")
    copies = [f"{first.name}/1.png", f"{first.name}/3.png"]
    result = run("evaluate", "face", folder, "--json")
    assert (result["duplicates"], result["missed"]) == ([copies], copies)
    assert result["people_with_one_sample"] == [first.name]
    notes = run("evaluate", "face", folder).stderr
    assert " = ".join(copies) in notes
    assert "counts as wrong" in notes


def test_a_report_ranks_each_probe_and_keeps_names_as_text(run, faces, tmp_path):
    for person, name in zip(
        sorted(faces.iterdir()), ["=1+1", "<b>$x^$\x1b", "Zoë, 2"], strict=True
    ):
        shutil.copytree(person, tmp_path / "set" / name)
    report = tmp_path / "new/report"
    result = run("evaluate", "face", tmp_path / "set", "--compare", "--report", report, "--json")
    with (report / "ranks.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert {row["person"] for row in rows} == {"'=1+1", r"<b>$x^$\x1b", "Zoë, 2"}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    for name, figures in ({"recipe": result} | result["compared"]).items():
        ranks = [row["rank"] for row in rows if row["pipeline"] == name]
        assert (len(ranks), ranks.count("1") / 9) == (9, figures["rank_1"])
    for picture in ("cms.png", "scores.png"):
        with Image.open(report / picture) as image:
            assert np.ptp(image.convert("L")) > 0


def test_a_flat_folder_is_labelled_by_a_rule(run, faces, tmp_path):
    for file in faces.glob("*/[12].png"):
        shutil.copy(file, tmp_path / f"{file.parent.name}.{file.stem}x")
    assert "label rule" in run("evaluate", "face", tmp_path, status=1).stderr
    assert run("evaluate", "face", tmp_path, "--label-rule", "^[^.]+", "--json")["n_people"] == 3


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--pattern", "person01"], 1, "two people"),
        (["--pattern", "*1.npy"], 1, "two different walks"),
        (["--pattern", "nobody"], 1, "matches nothing"),
        (["--folds", "1"], 2, "--folds"),
        (["--open-set", "--compare"], 2, "cannot be used with --open-set"),
        (["--enrolment", "*1.npy"], 2, "need --open-set"),
        (["--colour"], 2, "--help"),
    ],
)
def test_an_error_is_one_line(run, walks, options, status, message):
    assert message in run("evaluate", "gait", walks, *options, status=status).stderr


def test_a_report_without_matplotlib_fails_before_the_work(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run("evaluate", "gait", "--report", tmp_path, status=1)
    assert (result.stdout, "pip install matplotlib" in result.stderr) == ("", True)


def test_a_damaged_set_evaluates_with_one_summary(run, real_folder):
    folder = real_folder("casia_b_damaged")
    result = run("evaluate", "gait", folder, "--pattern", "*/nm-0[1-3]/0[0-3]?")
    assert result.stderr.count("Left out") == 1
    assert "Rank-1" in result.stdout
