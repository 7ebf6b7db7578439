"""``skseqbio evaluate``."""

import warnings
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import Bunch

from skseqbio.cli import options, report
from skseqbio.cli.kinds import KINDS, Kind
from skseqbio.cli.messages import (
    counted,
    naming_samples,
    note,
    say,
    say_json,
    say_table,
    shows_progress,
)
from skseqbio.datasets import find_duplicates
from skseqbio.datasets._folders import matches, some
from skseqbio.datasets._layout import label_of
from skseqbio.datasets.any_files import guess_kind
from skseqbio.datasets.duplicates import joined_groups
from skseqbio.evaluation import (
    Comparison,
    compare_estimators,
    deal_folds,
    evaluate_gallery,
    probe_ranks,
)
from skseqbio.gallery import Gallery

_RECIPE = "recipe"
_NEED_A_FOLDER = ("pattern", "label_rule", "rate", "window")


def evaluate(
    kind_name: str,
    folder: Path | None,
    most_folds: int,
    compare: bool,
    report_folder: Path | None,
    open_set: bool,
    enrolment: str | None,
    condition_rule: str | None,
    false_accept_rate: float | None,
    split_videos: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Load the samples, and run cross-validation or the open-set protocol."""
    kind = KINDS[kind_name]
    if folder is None and any(reading[key] for key in _NEED_A_FOLDER):
        raise click.UsageError("--pattern, --label-rule, --rate and --window need a FOLDER.")
    if (
        (compare or report_folder)
        if open_set
        else (enrolment or condition_rule or false_accept_rate)
    ):
        raise click.UsageError(
            "--enrolment, --condition-rule and --false-accept-rate need --open-set, and --compare "
            "and --report cannot have it."
        )
    if report_folder:
        options.require_matplotlib("--report")
    samples = kind.generate() if folder is None else kind.load([folder], **reading)
    if folder and kind.name == "face" and guess_kind(folder) == "gait":
        note(f"{folder} seems to hold walks. Did you mean `evaluate gait`?")
    duplicates = find_duplicates(samples.data)
    recordings = samples.names if split_videos else samples.get("groups", samples.names)
    samples.are_cut = bool((recordings != samples.names).any())
    samples.groups = joined_groups(recordings, duplicates)
    folds = deal_folds(samples.target, most_folds, samples.groups)
    facts = _describe(kind, folder, samples, duplicates, folds)
    _note_flaws(kind, facts)
    if open_set:
        gallery = Gallery(kind.recipe(), false_accept_rate or 0.05)
        _open_set(gallery, samples, facts, enrolment, condition_rule, as_json)
        return
    if report_folder:
        report_folder.mkdir(parents=True, exist_ok=True)
    if not as_json:
        _print_protocol(kind, facts)

    pipelines = {_RECIPE: kind.recipe()} | (kind.baselines(samples.target) if compare else {})
    with naming_samples(samples.names):
        # A fold numbers its own samples, so the files without a face are named afterwards.
        warnings.filterwarnings("ignore", "No face is in")
        comparison = compare_estimators(
            pipelines,
            samples.data,
            samples.target,
            cv=PredefinedSplit(folds),
            n_jobs=reading["n_jobs"],
            verbose=shows_progress(),
        )
    if absent := samples.names[~comparison.scores[_RECIPE].any(axis=1)].tolist():
        note(f"No face is in {some(absent)}, or every value there is missing: counted as wrong.")
    results = _results(comparison, samples.names)
    if as_json:
        say_json(facts | results)
    else:
        _print_results(results)
    if report_folder:
        report.write_report(report_folder, comparison, samples.names)
        note(f"Wrote {', '.join(report.FILES)} to {report_folder}.")


def _open_set(
    gallery: Gallery,
    samples: Bunch,
    facts: dict[str, Any],
    enrolment: str | None,
    rule: str | None,
    as_json: bool,
) -> None:
    names = samples.names.tolist()
    with naming_samples(names):
        result = evaluate_gallery(
            gallery,
            samples.data,
            samples.target,
            enrolment=[matches(n.partition("#")[0], enrolment) for n in names]
            if enrolment
            else None,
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
        _print_protocol(KINDS[facts["kind"]], facts | {"protocol": protocol})
        say()
        say_table(result.table())
    if result.figures["all"].named is None:
        note("These people are too few to keep that rate, so there are no open-set rates.")


def _describe(
    kind: Kind,
    folder: Path | None,
    samples: Bunch,
    duplicates: list[list[int]],
    folds: NDArray[Any],
) -> dict[str, Any]:
    people = list(dict.fromkeys(samples.target.tolist()))
    single = [person for person in people if np.ptp(folds[samples.target == person]) == 0]
    if len(people) < 2:
        raise ValueError(f"Evaluation needs two people or more, but found only {people[0]}.")
    if len(people) - len(single) < 2 and samples.are_cut:
        recording = "recording" if kind.name == "sequence" else "video"
        raise ValueError(
            f"No honest figure is possible, as there is only one {recording} of {some(single)}. "
            f"Parts of one {recording} share their conditions. Record each person again, best on "
            "another day."
        )
    if len(people) - len(single) < 2:
        raise ValueError(
            f"Evaluation needs two different {kind.sample}s of at least two people, but there is "
            f"only one of {some(single)}."
        )
    n_folds = int(folds.max()) + 1
    return {
        "kind": kind.name,
        "folder": folder and str(folder),
        "generated": folder is None,
        "protocol": f"{n_folds}-fold cross-validation; each person's {kind.sample}s are held out "
        "in turn",
        "n_folds": n_folds,
        "n_people": len(people),
        "n_probes": len(folds),
        "rate": samples.get("rate"),
        "skipped": samples.get("skipped", {}),
        "duplicates": [samples.names[group].tolist() for group in duplicates],
        "people_with_one_sample": single,
    }


def _results(comparison: Comparison, names: NDArray[Any]) -> dict[str, Any]:
    """The recipe's figures and mistakes, and each rival's figures against it."""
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


def _print_protocol(kind: Kind, facts: dict[str, Any]) -> None:
    amount = f"{counted(facts['n_probes'], kind.sample)} of {facts['n_people']} people"
    source = f"in {facts['folder']}" if facts["folder"] else "generated, as no FOLDER was given"
    rate = f", at {facts['rate']:g} Hz" if facts["rate"] else ""
    say(f"Data      {amount}, {source}{rate}")
    say(f"Protocol  {facts['protocol']}")
    say(f"Probes    {facts['n_probes']}")


def _note_flaws(kind: Kind, facts: dict[str, Any]) -> None:
    if facts["duplicates"]:
        groups = some((" = ".join(group) for group in facts["duplicates"]), limit=10)
        note(f"Duplicates: {groups}. Copies share a fold, so that none leaks into training.")
    if single := facts["people_with_one_sample"]:
        note(
            f"{some(single)}: only one distinct {kind.sample} or recording, so it counts as wrong."
        )


def _print_results(results: dict[str, Any]) -> None:
    say(f"Rank-1    {results['rank_1']:.1%}  (95% interval {_interval(results)})")
    say(f"Rank-5    {results['rank_5']:.1%}")
    if results["missed"]:
        say(f"Missed    {some(results['missed'], limit=5)}")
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
    say("Lost and Won count probes against the recipe; p is from McNemar's exact test.")


def _interval(figures: dict[str, Any]) -> str:
    return "{:.1%} to {:.1%}".format(*figures["rank_1_interval"])
