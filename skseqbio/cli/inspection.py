"""``skseqbio inspect``."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from skseqbio._samples import is_absent
from skseqbio.cli.kinds import KINDS, guess_kinds, kind_of_files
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
from skseqbio.datasets.face_files import FacesInFile
from skseqbio.datasets.videos import is_video, run_extractor
from skseqbio.evaluation import plot_frieze, plot_scanpath, plot_walk
from skseqbio.gait import estimate_period
from skseqbio.video.face_tracks import MAX_FACES_KEPT

# With more of any of these, the picture would be hard to read.
_MAX_SAMPLES, _MAX_SNAPSHOTS, _MAX_COLUMNS = 8, 6, 8
_SIGNATURE = "skseqbio inspect"  # Stored in the PNG file, to recognise our own pictures.


def inspect(
    paths: tuple[Path, ...], output: Path, kind_name: str | None, as_json: bool, **options: Any
) -> None:
    """Draw the first few samples as the recipe sees them."""
    require_matplotlib("inspect")
    from matplotlib.figure import Figure

    _check_output(output)
    kind = kind_of_files(guess_kinds(paths, kind_name)) or KINDS["gait"]
    videos = [p for p in paths if kind.name == "gait" and is_video(p)]
    extractors, skipped = {}, {}
    shown: list[tuple[str, Any]] = []
    for video in videos[:_MAX_SAMPLES]:
        extractors[video], walks = run_extractor(video, verbose=shows_progress())
        shown += [(f"{video.as_posix()}#{n}", walk) for n, walk in enumerate(walks, start=1)]
        if not walks:
            skipped[video.as_posix()] = f"nobody walks: {extractors[video].describe_frames()}"
            note(f"Found nobody walking in {video}: {extractors[video].describe_frames()}.")
    if others := [path for path in paths if path not in videos]:
        if kind.name == "face":
            options |= {"every_face": True, "with_preview": True}
        samples = kind.load(others, label="", limit=_MAX_SAMPLES + 1, **options)
        for name, sample in zip(samples.names.tolist(), samples.data, strict=True):
            if kind.name == "face" and sample.is_video and sample.people:  # One row per person.
                for number, faces in enumerate(sample.people, start=1):
                    shown.append((f"{name}, face {number}", sample._replace(people=[faces])))
            else:
                shown.append((name, sample))
        skipped |= samples.skipped
    if len(shown) > _MAX_SAMPLES:
        note(f"Drawing only the first {_MAX_SAMPLES}. Choose others with --pattern.")
    shown = shown[:_MAX_SAMPLES]
    draw, width = _DRAWINGS[kind.name]
    figure = Figure(figsize=(width, 2.6 * (len(extractors) + len(shown))), layout="constrained")
    rows = iter(figure.subfigures(len(extractors) + len(shown), squeeze=False).flat)
    for (video, extractor), row in zip(extractors.items(), rows, strict=False):
        row.suptitle(printable(video), parse_math=False, fontweight="bold")
        _draw_snapshots(row, extractor.snapshots)
    facts = []
    for (name, sample), row in zip(shown, rows, strict=True):
        row.suptitle(printable(name), parse_math=False, fontweight="bold")
        with naming_samples([name]):
            facts.append({kind.noun: name} | draw(row, sample, kind.recipe()))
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
    say(f"Drew {counted(n_drawn, kind.noun)} in {output}.")


def _check_output(output: Path) -> None:
    """Refuse to overwrite any picture but our own, as a mistyped ``-o`` could destroy an input."""
    if output.suffix.lower() != ".png":
        raise ValueError(f"The picture is a PNG, so {output} must end in .png.")
    if output.exists() and output.stat().st_size:
        with Image.open(output) as picture:
            if picture.info.get("Software") != _SIGNATURE:
                raise FileExistsError(f"{output} exists and was not drawn by inspect. Change -o.")


def _draw_snapshots(row: Any, snapshots: list[Any]) -> None:
    chosen = snapshots[:: len(snapshots) // _MAX_SNAPSHOTS + 1]
    axes = row.subplots(1, len(chosen), squeeze=False).flat if chosen else []
    for ax, (pair, detections) in zip(axes, chosen, strict=True):
        verdicts = [each.flaw.name.lower() if each.flaw else "whole" for each in detections]
        _show(ax, pair.frame, ", ".join(verdicts) or "no person")
        for each in detections:
            outline = each.paste(pair.changed.shape)
            ax.contour(outline, [0.5], colors="red" if each.flaw else "lime", linewidths=0.8)


def _draw_walk(row: Any, walk: Any, recipe: Any) -> dict[str, Any]:
    (cleaned,) = recipe["straighten"].fit_transform(recipe["clean"].fit_transform([walk]))
    period = estimate_period(cleaned)
    raw, frames, frieze = row.subplots(1, 3, width_ratios=[1, 2.4, 1.2])
    _show(raw, walk[len(walk) // 2], "Middle frame", "gray_r")
    plot_walk(cleaned, ax=frames).set_title("Cleaned")
    plot_frieze(cleaned, ax=frieze).set_title("Frieze")
    stride = period and round(float(period), 1)
    return {"frames": len(walk), "frames_kept": len(cleaned), "frames_per_stride": stride}


def _draw_sequence(row: Any, sequence: Any, recipe: Any) -> dict[str, Any]:
    values, ax = np.asarray(sequence), row.subplots()
    for name, column in zip(sequence.columns[:_MAX_COLUMNS], values.T, strict=False):
        column = np.ma.masked_invalid(column)
        ax.plot((column - column.mean()) / (column.std() or 1), label=f" {printable(name)}", lw=1)
    ax.set(xlabel="Frame", ylabel="Standard deviations")
    for text in ax.legend(loc="center left", bbox_to_anchor=(1, 0.5)).get_texts():
        text.set_parse_math(False)
    rate = sequence.rate and float(f"{sequence.rate:.4g}")
    return {"frames": len(values), "rate": rate, "columns": ", ".join(sequence.columns)}


def _draw_faces(row: Any, found: FacesInFile, recipe: Any) -> dict[str, Any]:
    faces = [face for own in found.people for face in own]
    if found.is_video:
        _draw_video_faces(row, faces)
    else:
        _draw_photograph(row, found, recipe)
    height, width = found.size or (None, None)
    return {"width": width, "height": height, "boxes": [list(face.box) for face in faces]}


def _draw_video_faces(row: Any, faces: list[Any]) -> None:
    for ax, face in zip(row.subplots(1, MAX_FACES_KEPT), faces, strict=False):
        _show(ax, face.image, f"At {face.time:.1f} s")
    for ax in row.axes[len(faces) :]:
        ax.axis("off")
    if not faces:
        row.axes[0].set_title("No face")


def _draw_photograph(row: Any, found: FacesInFile, recipe: Any) -> None:
    from matplotlib.patches import Rectangle

    photo, (height, width) = np.asarray(found.preview), found.size
    whole, main_face, scan = row.subplots(1, 3, width_ratios=[1.5, 1, 1])
    shown = photo[..., 0] if photo.shape[2:] == (2,) else photo  # imshow refuses grey with alpha.
    _show(whole, shown, "Image", extent=(0, width, height, 0))
    for number, (left, top, *size) in enumerate((face.box for (face,) in found.people), start=1):
        whole.add_patch(Rectangle((left, top), *size, fill=False, color="lime"))
        whole.text(left, top, number, va="top", fontsize=8, bbox={"color": "lime", "pad": 1})
    (normalised,) = recipe["normalize"].transform([photo])
    if is_absent(normalised):
        main_face.set_title("No main face" if found.people else "No face")
        main_face.axis("off")
        scan.axis("off")
    else:
        _show(main_face, normalised, "Main face")
        plot_scanpath(normalised, recipe["scan"], ax=scan).set_title("First fixations")


def _show(ax: Any, image: Any, title: str, colours: str = "gray", **options: Any) -> None:
    ax.imshow(image, cmap=colours, **options)
    ax.set(title=title, xticks=[], yticks=[])


#: For each kind: the function that draws one row and returns facts on it, and the width in inches.
_DRAWINGS = {"gait": (_draw_walk, 12), "face": (_draw_faces, 8), "sequence": (_draw_sequence, 9)}
