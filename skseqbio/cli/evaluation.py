"""``skseqbio evaluate``."""

import csv
import warnings
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import Bunch

from skseqbio import evaluation
from skseqbio.cli.kinds import KINDS, Kind, guess_kind
from skseqbio.cli.messages import (
    counted,
    naming_samples,
    note,
    printable,
    require_matplotlib,
    say,
    say_json,
    say_table,
    shows_progress,
)
from skseqbio.datasets import find_duplicates
from skseqbio.datasets._folders import first_few, label_of, matches
from skseqbio.evaluation import Comparison, probe_ranks
from skseqbio.gallery import Gallery

_RECIPE = "recipe"


def evaluate(
    kind_name: str,
    folder: Path | None,
    max_folds: int,
    compare: bool,
    report_folder: Path | None,
    open_set: bool,
    enrolment: str | None,
    condition_rule: str | None,
    false_accept_rate: float | None,
    split_videos: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Load the samples, and run cross-validation or the open-set protocol."""
    kind = KINDS[kind_name]
    if folder is None and any(options[key] for key in ("pattern", "label_rule", "rate", "window")):
        raise click.UsageError("--pattern, --label-rule, --rate and --window need a FOLDER.")
    if open_set and (compare or report_folder):
        raise click.UsageError("--compare and --report cannot be used with --open-set.")
    if not open_set and (enrolment or condition_rule or false_accept_rate):
        raise click.UsageError(
            "--enrolment, --condition-rule and --false-accept-rate need --open-set."
        )
    if report_folder:
        require_matplotlib("--report")
    samples = kind.generate() if folder is None else kind.load([folder], **options)
    if folder and kind.name == "face" and guess_kind(folder) == "gait":
        note(f"{folder} seems to hold walks. Did you mean `evaluate gait`?")

    duplicates = find_duplicates(samples.data)
    files = samples.get("groups", samples.names)  # A file may give several walks or windows.
    recordings = samples.names if split_videos else files
    samples.groups = join_duplicates(recordings, duplicates)
    folds = evaluation.deal_folds(samples.target, max_folds, samples.groups)
    single = _people_in_one_fold(kind, samples, folds, (recordings != samples.names).any())
    n_folds = int(folds.max()) + 1
    facts = {
        "kind": kind.name,
        "folder": folder and str(folder),
        "generated": folder is None,
        "protocol": f"{n_folds}-fold cross-validation; each person's {kind.noun}s are held out "
        "in turn",
        "n_folds": n_folds,
        "n_people": len(set(samples.target)),
        "n_probes": len(folds),
        "rate": samples.get("rate"),
        "skipped": samples.get("skipped", {}),
        "duplicates": [samples.names[group].tolist() for group in duplicates],
        "people_with_one_sample": single,
    }
    if duplicates:
        copies = first_few((" = ".join(samples.names[group]) for group in duplicates), limit=10)
        note(f"Duplicates: {copies}. Copies share a fold, so that none leaks into training.")
    if single:
        amount = f"only one distinct {kind.noun} or recording"
        note(f"{first_few(single)}: {amount}, which cannot be recognised and counts as wrong.")

    if open_set:
        gallery = Gallery(kind.recipe(), false_accept_rate or 0.05)
        chosen = [matches(file, enrolment) for file in files] if enrolment else None
        _open_set(gallery, samples, facts, chosen, condition_rule, as_json)
        return
    if report_folder:
        report_folder.mkdir(parents=True, exist_ok=True)
    if not as_json:
        _print_protocol(facts)
    pipelines = {_RECIPE: kind.recipe()} | (kind.baselines(samples.target) if compare else {})
    comparison = _cross_validate(pipelines, samples, folds, options["n_jobs"])
    results = _results(comparison, samples.names)
    if as_json:
        say_json(facts | results)
    else:
        _print_results(results)
    if report_folder:
        _write_ranks(report_folder / "ranks.csv", comparison, samples.names)
        _write_plots(report_folder, comparison)
        note(f"Wrote ranks.csv, cms.png and scores.png to {report_folder}.")


def join_duplicates(groups: ArrayLike, duplicates: list[list[int]]) -> NDArray[Any]:
    """Merge the groups that hold copies of one sample."""
    joined = np.array(groups)
    for copies in duplicates:
        joined[np.isin(joined, joined[copies])] = joined[copies[0]]
    return joined


def _people_in_one_fold(
    kind: Kind, samples: Bunch, folds: NDArray[Any], are_cut: bool
) -> list[str]:
    """The people who cannot be both trained on and tested. At least two others must remain."""
    people = list(dict.fromkeys(samples.target.tolist()))
    if len(people) < 2:
        raise ValueError(f"Evaluation needs two people or more, but found only {people[0]}.")
    single = [person for person in people if np.ptp(folds[samples.target == person]) == 0]
    if len(people) - len(single) >= 2:
        return single
    if are_cut:
        recording = "recording" if kind.name == "sequence" else "video"
        raise ValueError(
            f"No honest figure is possible, as there is only one {recording} of "
            f"{first_few(single)}. Testing on parts of the training {recording} would overstate "
            "the accuracy. Record each person again, preferably on another day."
        )
    raise ValueError(
        f"Evaluation needs two different {kind.noun}s each of at least two people, but there is "
        f"only one of {first_few(single)}."
    )


def _cross_validate(
    pipelines: dict[str, Any], samples: Bunch, folds: NDArray[Any], n_jobs: int | None
) -> Comparison:
    with naming_samples(samples.names):
        # This warning's indices would be those within a fold, so the files are named below instead.
        warnings.filterwarnings("ignore", "No face is in")
        comparison = evaluation.compare_estimators(
            pipelines,
            samples.data,
            samples.target,
            cv=PredefinedSplit(folds),
            n_jobs=n_jobs,
            verbose=shows_progress(),
        )
    if absent := first_few(samples.names[~comparison.scores[_RECIPE].any(axis=1)]):
        note(f"No face is in {absent}, or all values are missing. This counts as wrong.")
    return comparison


def _open_set(
    gallery: Gallery,
    samples: Bunch,
    facts: dict[str, Any],
    enrolment: list[bool] | None,
    rule: str | None,
    as_json: bool,
) -> None:
    names = samples.names.tolist()
    with naming_samples(names):
        result = evaluation.evaluate_gallery(
            gallery,
            samples.data,
            samples.target,
            enrolment=enrolment,
            conditions=[label_of(name, rule) for name in names] if rule else None,
            groups=samples.groups,
            verbose=shows_progress(),
        )
    protocol = (
        f"{len(result.draws)} draws of {result.n_background} people to learn from, "
        f"{result.n_enrolled} to enrol and {result.n_strangers} strangers, at a false accept rate "
        f"of {gallery.false_accept_rate:g}"
    )
    if as_json:
        figures = {
            condition: {key: rate and rate._asdict() for key, rate in own._asdict().items()}
            for condition, own in result.figures.items()
        }
        say_json(facts | {"protocol": protocol, "n_folds": None, "conditions": figures})
    else:
        _print_protocol(facts | {"protocol": protocol})
        say()
        say_table(result.table())
    if result.figures["all"].named is None:
        note("There are too few people for that false accept rate, so no open-set rates are given.")


def _results(comparison: Comparison, names: NDArray[Any]) -> dict[str, Any]:
    """The recipe's accuracy and mistakes, and each baseline's comparison with it."""
    figures: dict[str, dict[str, Any]] = {}
    for name, scores in comparison.scores.items():
        ranks = probe_ranks(comparison.y_true, scores, comparison.classes)
        figures[name] = {
            "rank_1": float(np.mean(ranks <= 1)),
            "rank_5": float(np.mean(ranks <= 5)),
            "rank_1_interval": comparison.interval[name],
        }
        if name == _RECIPE:
            figures[name]["missed"] = names[ranks > 1].tolist()
        else:
            test = comparison.mcnemar[_RECIPE, name]
            figures[name] |= {
                "only_recipe_right": int(test.table[0, 1]),
                "only_this_right": int(test.table[1, 0]),
                "mcnemar_p": float(test.p_value),
            }
    return figures.pop(_RECIPE) | {"compared": figures}


def _print_protocol(facts: dict[str, Any]) -> None:
    amount = (
        f"{counted(facts['n_probes'], KINDS[facts['kind']].noun)} of {facts['n_people']} people"
    )
    source = f"in {facts['folder']}" if facts["folder"] else "generated, as no FOLDER was given"
    rate = f", at {facts['rate']:g} Hz" if facts["rate"] else ""
    say(f"Data      {amount}, {source}{rate}")
    say(f"Protocol  {facts['protocol']}")
    say(f"Probes    {facts['n_probes']}")


def _print_results(results: dict[str, Any]) -> None:
    say(f"Rank-1    {results['rank_1']:.1%}  (95% interval {_interval(results)})")
    say(f"Rank-5    {results['rank_5']:.1%}")
    if results["missed"]:
        say(f"Missed    {first_few(results['missed'], limit=5)}")
    if not results["compared"]:
        return
    rows = [["Method", "Rank-1", "95% interval", "Rank-5", "Lost", "Won", "p"]]
    for name, row in ({_RECIPE: results} | results["compared"]).items():
        test = ["", "", ""]
        if name != _RECIPE:
            test = [row["only_recipe_right"], row["only_this_right"], f"{row['mcnemar_p']:.2g}"]
        rows.append([name, f"{row['rank_1']:.1%}", _interval(row), f"{row['rank_5']:.1%}", *test])
    say()
    say_table(rows)
    say()
    say("Lost: probes that only the recipe got right. Won: probes that only this method got right.")
    say("p is from McNemar's exact test.")


def _interval(figures: dict[str, Any]) -> str:
    return "{:.1%} to {:.1%}".format(*figures["rank_1_interval"])


def _write_plots(folder: Path, comparison: Comparison) -> None:
    from matplotlib.figure import Figure

    y, classes = comparison.y_true, comparison.classes
    figure = Figure(layout="constrained")
    ax = figure.subplots()
    for name, scores in comparison.scores.items():
        evaluation.CMSDisplay.from_predictions(y, scores, classes, ax=ax, name=name, max_rank=20)
    figure.savefig(folder / "cms.png")

    figure = Figure(layout="constrained")
    ax, scores = figure.subplots(), comparison.scores[_RECIPE]
    evaluation.ScoreDistributionDisplay.from_predictions(y, scores, classes, ax=ax)
    figure.savefig(folder / "scores.png")


def _write_ranks(file: Path, comparison: Comparison, names: NDArray[Any]) -> None:
    with file.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream:
        writer = csv.writer(stream)
        writer.writerow(["pipeline", "probe", "person", "predicted", "rank"])
        for pipeline, scores in comparison.scores.items():
            ranks = probe_ranks(comparison.y_true, scores, comparison.classes)
            answers = comparison.predictions[pipeline]
            for *texts, rank in zip(names, comparison.y_true, answers, ranks, strict=True):
                shown = int(rank) if np.isfinite(rank) else ""
                writer.writerow([pipeline, *map(_as_text, texts), shown])


def _as_text(cell: str) -> str:
    """Escape a name, so that a spreadsheet cannot run it as a formula."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
