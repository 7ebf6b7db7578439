"""``skseqbio inspect``."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from skseqbio.cli import options
from skseqbio.cli.face_drawings import draw_faces, rows_of_faces, show
from skseqbio.cli.kinds import KINDS, guess_kinds, kind_of_files
from skseqbio.cli.messages import (
    counted,
    naming_samples,
    note,
    plain,
    say,
    say_json,
    say_table,
    shows_progress,
)
from skseqbio.datasets.videos import survey_video
from skseqbio.evaluation import plot_frieze, plot_walk
from skseqbio.gait import estimate_period
from skseqbio.video import VIDEO_SUFFIXES

_MOST_SAMPLES, _MOST_SNAPSHOTS, _MOST_COLUMNS = 8, 6, 8
_SIGNATURE = "skseqbio inspect"


def inspect(
    paths: tuple[Path, ...], output: Path, kind_name: str | None, as_json: bool, **reading: Any
) -> None:
    """Draw the first few samples as the recipe sees them."""
    options.require_matplotlib("inspect")
    from matplotlib.figure import Figure

    _check_output(output)
    kind = kind_of_files(guess_kinds(paths, kind_name)) or KINDS["gait"]
    videos = [p for p in paths if kind.name == "gait" and p.suffix.lower() in VIDEO_SUFFIXES]
    surveys, skipped = {}, {}
    shown: list[tuple[str, Any]] = []
    for video in videos[:_MOST_SAMPLES]:
        surveys[video], walks = survey_video(video, verbose=shows_progress())
        shown += [(f"{video.as_posix()}#{n}", walk) for n, walk in enumerate(walks, start=1)]
        if not walks:
            skipped[video.as_posix()] = f"nobody walks: {surveys[video].account()}"
            note(f"Found nobody walking in {video}: {surveys[video].account()}.")
    if others := [path for path in paths if path not in videos]:
        samples = kind.load(others, label="", limit=_MOST_SAMPLES + 1, every_face=True, **reading)
        named = zip(samples.names, samples.data, strict=True)
        shown += rows_of_faces(samples) if kind.name == "face" else named
        skipped |= samples.skipped
    if len(shown) > _MOST_SAMPLES:
        note(f"Drawing only the first {_MOST_SAMPLES}. Choose others with --pattern.")
    shown = shown[:_MOST_SAMPLES]
    draw, width = _DRAWINGS[kind.name]
    figure = Figure(figsize=(width, 2.6 * (len(surveys) + len(shown))), layout="constrained")
    rows = iter(figure.subfigures(len(surveys) + len(shown), squeeze=False).flat)
    for (video, survey), row in zip(surveys.items(), rows, strict=False):
        row.suptitle(plain(video), parse_math=False, fontweight="bold")
        _draw_snapshots(row, survey.snapshots)
    facts = []
    for (name, sample), row in zip(shown, rows, strict=True):
        row.suptitle(plain(name), parse_math=False, fontweight="bold")
        with naming_samples([name]):
            facts.append({kind.sample: name} | draw(row, sample, kind.recipe()))
    figure.savefig(output, format="png", metadata={"Software": _SIGNATURE})
    if as_json:
        say_json({"picture": str(output), "samples": facts, "skipped": skipped})
        return
    if facts:
        header = [key.replace("_", " ").capitalize() for key in facts[0]]
        cells = [["none" if value is None else value for value in fact.values()] for fact in facts]
        say_table([header, *cells])
        say()
    n_drawn = sum(len(fact["boxes"]) for fact in facts) if kind.name == "face" else len(shown)
    say(f"Drew {counted(n_drawn, kind.sample)} in {output}.")


def _check_output(output: Path) -> None:
    """The inputs are images too, so one slip of ``-o`` could destroy one."""
    if output.suffix.lower() != ".png":
        raise ValueError(f"The picture is a PNG, so {output} must end in .png.")
    if output.exists() and output.stat().st_size:
        with Image.open(output) as picture:
            if picture.info.get("Software") != _SIGNATURE:
                raise FileExistsError(f"{output} exists, and inspect did not draw it. Change -o.")


def _draw_snapshots(row: Any, snapshots: list[Any]) -> None:
    chosen = snapshots[:: len(snapshots) // _MOST_SNAPSHOTS + 1]
    axes = row.subplots(1, len(chosen), squeeze=False).flat if chosen else []
    for ax, (shot, figures) in zip(axes, chosen, strict=True):
        verdicts = [figure.flaw.name.lower() if figure.flaw else "whole" for figure in figures]
        show(ax, shot.frame, ", ".join(verdicts) or "no person")
        for figure in figures:
            outline = figure.paste(shot.changed.shape)
            ax.contour(outline, [0.5], colors="red" if figure.flaw else "lime", linewidths=0.8)


def _draw_walk(row: Any, walk: Any, recipe: Any) -> dict[str, Any]:
    (cleaned,) = recipe["straighten"].fit_transform(recipe["clean"].fit_transform([walk]))
    period = estimate_period(cleaned)
    raw, frames, frieze = row.subplots(1, 3, width_ratios=[1, 2.4, 1.2])
    show(raw, walk[len(walk) // 2], "Middle frame", "gray_r")
    plot_walk(cleaned, ax=frames).set_title("Cleaned")
    plot_frieze(cleaned, ax=frieze).set_title("Frieze")
    stride = period and round(float(period), 1)
    return {"frames": len(walk), "frames_kept": len(cleaned), "frames_per_stride": stride}


def _draw_sequence(row: Any, sequence: Any, recipe: Any) -> dict[str, Any]:
    values, ax = np.asarray(sequence), row.subplots()
    for name, column in zip(sequence.columns[:_MOST_COLUMNS], values.T, strict=False):
        column = np.ma.masked_invalid(column)
        ax.plot((column - column.mean()) / (column.std() or 1), label=f" {plain(name)}", lw=1)
    ax.set(xlabel="Frame", ylabel="Standard deviations")
    for text in ax.legend(loc="center left", bbox_to_anchor=(1, 0.5)).get_texts():
        text.set_parse_math(False)
    rate = sequence.rate and float(f"{sequence.rate:.4g}")
    return {"frames": len(values), "rate": rate, "columns": ", ".join(sequence.columns)}


_DRAWINGS = {"gait": (_draw_walk, 12), "face": (draw_faces, 8), "sequence": (_draw_sequence, 9)}
