"""``skseqbio evaluate``."""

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
from skseqbio.cli.protocol import assign_folds
from skseqbio.datasets import find_duplicates
from skseqbio.datasets._folders import some
from skseqbio.datasets.any_files import guess_kind
from skseqbio.evaluation import Comparison, compare_estimators, probe_ranks

_RECIPE = "recipe"


@click.command(short_help="Measure accuracy by cross-validation.")
@click.argument("kind_name", metavar="gait|face", type=click.Choice(list(KINDS)))
@click.argument("folder", required=False, type=click.Path(True, file_okay=False, path_type=Path))
@options.reading
@options.label_rule
@click.option(
    "--folds",
    "most_folds",
    type=click.IntRange(2),
    default=5,
    metavar="N",
    help="The most folds to use; 5 by default.",
)
@click.option("--compare", is_flag=True, help="Also run other methods, and test the differences.")
@click.option(
    "--report",
    "report_folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write figures, and a CSV of each probe's rank, to this folder.",
)
@options.as_json
def evaluate(
    kind_name: str,
    folder: Path | None,
    most_folds: int,
    compare: bool,
    report_folder: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Cross-validate the gait or face recipe on FOLDER, or without one on generated people.

    FOLDER has a subfolder for each person, which holds their walks (videos, folders of
    silhouettes, .npy or .pkl files) or their face images.

    \b
    skseqbio evaluate gait
    skseqbio evaluate gait casia_a --pattern '*/00_*' --compare
    skseqbio evaluate face orl --report results
    """
    kind = KINDS[kind_name]
    if folder is None and (reading["pattern"] or reading["label_rule"]):
        raise click.UsageError("--pattern and --label-rule need a FOLDER.")
    if report_folder:
        options.require_matplotlib("--report")
    samples = kind.generate() if folder is None else kind.load([folder], **reading)
    if folder and kind.name == "face" and guess_kind(folder) == "gait":
        note(f"{folder} seems to hold walks. Did you mean `evaluate gait`?")
    duplicates = find_duplicates(samples.data)
    folds = assign_folds(samples.target, duplicates, most_folds)
    facts = _describe(kind, folder, samples, duplicates, folds)
    if report_folder:
        report_folder.mkdir(parents=True, exist_ok=True)
    if not as_json:
        _print_protocol(kind, facts)
    _note_flaws(kind, facts)

    pipelines = {_RECIPE: kind.recipe()} | (kind.rivals(samples.target) if compare else {})
    with naming_samples(samples.names):
        comparison = compare_estimators(
            pipelines,
            samples.data,
            samples.target,
            cv=PredefinedSplit(folds),
            n_jobs=reading["n_jobs"],
            verbose=shows_progress(),
        )
    results = _results(comparison, samples.names)
    if as_json:
        say_json(facts | results)
    else:
        _print_results(results)
    if report_folder:
        report.write_report(report_folder, comparison, samples.names)
        note(f"Wrote {', '.join(report.FILES)} to {report_folder}.")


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
    say(f"Data      {amount}, {source}")
    say(f"Protocol  {facts['protocol']}")
    say(f"Probes    {facts['n_probes']}")


def _note_flaws(kind: Kind, facts: dict[str, Any]) -> None:
    if facts["duplicates"]:
        groups = some((" = ".join(group) for group in facts["duplicates"]), limit=10)
        note(f"Duplicates: {groups}. Copies share a fold, so that none leaks into training.")
    if single := facts["people_with_one_sample"]:
        note(f"{some(single)}: only one distinct {kind.sample}, so it counts as wrong.")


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
    say_table(rows, "<>>>>>>")
    say()
    say("Lost and Won count probes against the recipe; p is from McNemar's exact test.")


def _interval(figures: dict[str, Any]) -> str:
    return "{:.1%} to {:.1%}".format(*figures["rank_1_interval"])
