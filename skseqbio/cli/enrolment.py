"""``skseqbio enroll``, ``list`` and ``remove``."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any
from unicodedata import normalize

import click

from skseqbio._errors import LayoutError
from skseqbio.cli import options
from skseqbio.cli.kinds import KINDS, kind_for_gallery, kind_of_files, kind_of_pipeline
from skseqbio.cli.messages import (
    counted,
    naming_samples,
    note,
    say,
    say_json,
    say_table,
    shows_progress,
)
from skseqbio.gallery import Gallery, GalleryTooSmallError


@click.command(short_help="Add people, or more samples of them, to a gallery.")
@click.argument("file", metavar="GALLERY", type=click.Path(dir_okay=False, path_type=Path))
@options.paths
@click.option("--name", help="Everything in PATHS is this one person.")
@options.label_rule
@options.kind
@options.false_accept_rate
@options.reading
@options.as_json
def enroll(
    file: Path,
    paths: tuple[Path, ...],
    name: str | None,
    kind_name: str | None,
    false_accept_rate: float | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Add the walks or faces in PATHS to the file GALLERY, which is created if need be.

    A path is a folder with a subfolder for each person or, with --name, any video, folder of
    silhouettes or face image. Samples that are already enrolled are not added again.

    \b
    skseqbio enroll team.gallery people/
    skseqbio enroll team.gallery --name Zoë hall.mp4 yard.mp4
    """
    if name is not None and (not name.strip() or reading["label_rule"]):
        raise click.UsageError("--name cannot be blank, nor be combined with --label-rule.")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"The folder {file.parent} does not exist.")
    shown = kind_of_files(paths, kind_name)
    gallery = Gallery.load_or_create(
        file, (shown or KINDS["gait"]).recipe(), n_jobs=reading["n_jobs"], verbose=shows_progress()
    )
    kind = kind_for_gallery(file, gallery.pipeline, shown)
    try:
        samples = kind.load(paths, label=name, **reading)
    except LayoutError as error:
        raise LayoutError(f"{error} For one person's files, pass --name.") from error

    before = gallery.counts
    with naming_samples(samples.names):
        gallery.enroll(samples.data, samples.target, skip_known=True)
    added = {p: n - before.get(p, 0) for p, n in gallery.counts.items() if n > before.get(p, 0)}
    n_added = sum(added.values())
    gallery.false_accept_rate = false_accept_rate or gallery.false_accept_rate
    gallery.save(file)

    known = len(samples.data) - n_added
    if as_json:
        change = {"added": added, "already_enrolled": known, "skipped": samples.skipped}
        say_json(_contents(file, gallery) | change)
        return
    say(
        f"Enrolled {counted(n_added, kind.sample)} of {counted(len(added), 'person')}"
        + (f"; {known} already enrolled." if known else ".")
    )
    _print_summary(file, gallery)


@click.command("list", short_help="Show who is in a gallery.")
@options.existing_gallery
@options.as_json
def list_people(file: Path, as_json: bool) -> None:
    """Show the people in GALLERY, and how many samples each has."""
    gallery = Gallery.load(file)
    if as_json:
        say_json(_contents(file, gallery))
        return
    if gallery.counts:
        say_table([("Person", "Samples"), *gallery.counts.items()], "<>")
        say()
    _print_summary(file, gallery)


@click.command(short_help="Erase people from a gallery.")
@options.existing_gallery
@click.argument("names", nargs=-1, required=True)
@options.as_json
def remove(file: Path, names: tuple[str, ...], as_json: bool) -> None:
    """Erase the people NAMES from GALLERY, with all their samples."""
    gallery = Gallery.load(file, verbose=shows_progress())
    labels = [enrolled_label(gallery, name) for name in dict.fromkeys(names)]
    for label in labels:
        gallery.remove(label)
    gallery.save(file)
    if as_json:
        say_json(_contents(file, gallery) | {"removed": labels})
        return
    say(f"Removed {', '.join(map(str, labels))}.")
    _print_summary(file, gallery)


def enrolled_label(gallery: Gallery, name: str) -> Any:
    """The label that is typed as ``name``; a gallery made in Python may have numbers."""
    # macOS stores the accent of a folder's name apart from its letter, but types them as one.
    typed = {normalize("NFC", str(label)): label for label in gallery.labels}
    if name in gallery.labels:
        return name
    if normalize("NFC", name) in typed:
        return typed[normalize("NFC", name)]
    close = "".join(f" Did you mean {match}?" for match in get_close_matches(name, typed, n=1))
    raise ValueError(f"{name} is not enrolled in the gallery.{close}")


def note_if_uncalibrated(gallery: Gallery) -> None:
    """Say what a gallery lacks before it can refuse strangers."""
    try:
        gallery.check_calibrated()
    except GalleryTooSmallError as error:
        note(error)


def _contents(file: Path, gallery: Gallery) -> dict[str, Any]:
    kind = kind_of_pipeline(gallery.pipeline)
    return {
        "gallery": str(file),
        "kind": kind and kind.name,
        "people": gallery.counts,
        "false_accept_rate": gallery.false_accept_rate,
        "threshold": gallery.threshold,
    }


def _print_summary(file: Path, gallery: Gallery) -> None:
    kind = kind_of_pipeline(gallery.pipeline)
    samples = counted(sum(gallery.counts.values()), kind.sample if kind else "sample")
    say(f"{file} holds {samples} of {counted(len(gallery.counts), 'person')}.")
    if gallery.threshold is not None:
        say(
            f"Scores under {gallery.threshold:.2f} are refused, for a false accept rate of "
            f"{gallery.false_accept_rate:g}."
        )
    note_if_uncalibrated(gallery)
