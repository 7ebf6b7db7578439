import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from skseqbio import Gallery, make_gait_pipeline
from skseqbio.datasets import SkippedDataWarning, extract_walks, make_faces, make_signatures
from tests.clips import film, nobody, save_clip, walker_masks
from tests.files import save_image

RED, BLUE = (170, 40, 40), (30, 90, 160)


def clip(file, *crossings):
    """Each crossing is a person, the number of their walk, and a shirt."""
    parts = [
        film(np.concatenate([walker_masks(person, walk, n_frames=36), nobody(45)]), shirt=shirt)
        for person, walk, shirt in crossings
    ]
    return save_clip(file, (frame for part in parts for frame in part))


@pytest.mark.parametrize("shirt", [BLUE, RED], ids=["other clothes", "the same clothes"])
def test_a_passer_by_is_left_out_and_reported_and_gets_a_verdict_of_their_own(run, tmp_path, shirt):
    file = clip(tmp_path / "hall.mp4", (0, 0, RED), (0, 1, RED), (4, 0, shirt), (0, 2, RED))
    result = run("enroll", tmp_path / "g", file, "--name", "ann", "--json")
    assert (result["added"], result["skipped"]) == ({"ann": 3}, {f"{file}#3": "a passer-by"})
    probes = run("identify", tmp_path / "g", file, "--json")["probes"]
    assert [probe["probe"] for probe in probes] == [f"{file}, walker {n}" for n in (1, 2)]
    with pytest.warns(SkippedDataWarning, match=r"passer-by is in X\[2\]"):
        assert Gallery(make_gait_pipeline()).enroll(extract_walks(file), "ann").counts == {"ann": 3}


def test_a_video_of_two_people_equally_is_not_enrolled(run, tmp_path):
    file = clip(tmp_path / "hall.mp4", (0, 0, RED), (1, 1, BLUE))
    assert "unclear which" in run("enroll", tmp_path / "g", file, "--name", "x", status=1).stderr


def test_a_videos_walks_share_a_fold_and_a_verdict(run, tmp_path):
    for person in (0, 1):
        file = clip(tmp_path / f"set/p{person}/a.mp4", (person, 0, RED), (person, 1, RED))
    assert "No honest figure" in run("evaluate", "gait", tmp_path / "set", status=1).stderr
    assert run("evaluate", "gait", tmp_path / "set", "--split-videos", "--json")["n_folds"] == 2
    run("enroll", tmp_path / "g", tmp_path / "set")
    (answer,) = run("identify", tmp_path / "g", file, "--json")["probes"]
    assert (answer["probe"], answer["ranking"][0]["person"]) == (str(file), "p1")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Twelve people in ``others`` and six in ``team``, with a clock in each file."""
    root, generated = tmp_path_factory.mktemp("tables"), make_signatures(18, 5)
    for number, (name, values) in enumerate(zip(generated.names, generated.data, strict=True)):
        file = root / ("team" if number < 30 else "others") / f"{name}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame(values, columns=generated.columns)
        table.assign(time=1000 * number + table.index).to_csv(file, index=False)
    return root


def test_one_signer_with_a_background_is_verified_whatever_the_order_of_columns(
    run, tables, tmp_path
):
    file, own = tmp_path / "g", tables / "team/person01"
    assert run("enroll", file, "--background", tables / "others", "--json")["background"] == 12
    result = run("enroll", file, own, "--name", "Zoë", "--pattern", "[1-4].csv", "--json")
    assert (result["kind"], result["people"]) == ("sequence", {"Zoë": 4})
    shuffled = pd.read_csv(own / "5.csv").iloc[:, ::-1]
    shuffled.to_csv(tmp_path / "probe.csv", sep=";", decimal=",", index=False)
    first, second = run("verify", file, "Zoë", own / "5.csv", tmp_path / "probe.csv", "--json")[
        "probes"
    ]
    assert first["score"] == pytest.approx(second["score"], abs=1e-5)
    run("verify", file, "Zoë", tables / "team/person02", "--together", status=3)
    (answer,) = run("identify", file, own, "--together", "--json")["probes"]
    assert answer["person"] == "Zoë"
    assert run("rename", file, "Zoe\u0308", "ann", "--json")["people"] == {"ann": 4}
    assert (
        run("inspect", own / "5.csv", "-o", tmp_path / "a.png", "--json")["samples"][0]["frames"]
        > 80
    )


def test_tables_are_evaluated_without_their_clock_and_by_condition(run, tables):
    result = run("evaluate", "sequence", tables / "team", "--compare", "--folds", 2, "--json")
    assert (result["rank_1"], list(result["skipped"])) == (1, ["time"])
    options = "--open-set", "--enrolment", "*/[1-3].csv", "--condition-rule", "/(.)", "--json"
    conditions = run("evaluate", "sequence", tables / "others", *options)["conditions"]
    assert conditions["1"]["named"] is None
    assert conditions["4"]["rank_1"]["low"] < conditions["4"]["rank_1"]["rate"] == 1


@pytest.mark.parametrize("n_videos", [0, 1, 4], ids=["white ground", "a Live Photo", "only such"])
def test_photographs_are_taken_for_faces(run, tmp_path, n_videos):
    faces = make_faces(2, 2)
    for name, face in zip(faces.names, faces.data, strict=True):
        picture = np.pad(face, 70, constant_values=255) if not n_videos else face
        save_image(tmp_path / "set" / f"{name}.png", picture)
    for name in faces.names[:n_videos]:
        save_clip(tmp_path / "set" / f"{name}.mov", film(nobody(3)))
    result = run("inspect", tmp_path / "set", "-o", tmp_path / "a.png", "--json")
    assert [len(sample["boxes"]) for sample in result["samples"]] == [1] * 4
    assert list(result["skipped"].values()) == ["the video of a Live Photo"] * n_videos


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from skseqbio.cli import main\n"
        "main(['enroll', '--help'], standalone_mode=False); assert 'numpy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_a_probe_without_a_header_may_have_no_column_more_than_the_gallery(run, tmp_path):
    rng = np.random.default_rng(0)
    for name, width in {"set/a/1.csv": 3, "set/b/1.csv": 3, "probe.csv": 4}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(tmp_path / name, rng.normal(size=(30, width)), delimiter=",")
    run("enroll", tmp_path / "g", tmp_path / "set")
    probe = "identify", tmp_path / "g", tmp_path / "probe.csv"
    assert "4 columns cannot be matched" in run(*probe, status=1).stderr
    run(*probe, "--columns", "column 1,column 2,column 3")


@pytest.mark.parametrize("windows", [[], ["--window", 60]], ids=["whole", "windows"])
def test_the_enrolment_pattern_matches_names_with_a_number_sign(run, tables, tmp_path, windows):
    for number, person in enumerate(sorted((tables / "others").iterdir())):
        shutil.copytree(person, tmp_path / f"signer #{number}")
    options = "--open-set", "--enrolment", "*/[1-3].csv", "--condition-rule", "/(.)", "--json"
    conditions = run("evaluate", "sequence", tmp_path, *options, *windows)["conditions"]
    assert [name for name in "12345" if conditions[name]["rank_1"]] == ["4", "5"]
