"""The files of ``evaluate --report``."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skseqbio.cli.messages import plain
from skseqbio.evaluation import CMSDisplay, Comparison, ScoreDistributionDisplay, probe_ranks

FILES = ("ranks.csv", "cms.png", "scores.png")


def write_report(folder: Path, comparison: Comparison, names: Sequence[str]) -> None:
    """Write each probe's rank, every pipeline's CMS curve, and the first one's scores."""
    from matplotlib.figure import Figure

    ranks_file, cms_file, scores_file = (folder / name for name in FILES)
    _write_ranks(ranks_file, comparison, names)
    y, classes = comparison.y_true, comparison.classes

    figure = Figure(layout="constrained")
    ax = figure.subplots()
    for name, scores in comparison.scores.items():
        CMSDisplay.from_predictions(y, scores, classes, ax=ax, name=name, max_rank=20)
    figure.savefig(cms_file)

    figure = Figure(layout="constrained")
    scores = next(iter(comparison.scores.values()))
    ScoreDistributionDisplay.from_predictions(y, scores, classes, ax=figure.subplots())
    figure.savefig(scores_file)


def _write_ranks(file: Path, comparison: Comparison, names: Sequence[str]) -> None:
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
    """Keep a name from running as a spreadsheet's formula, or steering a terminal."""
    cell = plain(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
