"""``skseqbio enroll``, ``list``, ``rename`` and ``remove``."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from skseqbio._errors import LayoutError
from skseqbio.cli.kinds import KINDS, guess_kinds, kind_for_gallery, kind_of_files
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
from skseqbio.gallery.people import canonical
from skseqbio.recipes.pipelines import kind_of


def enroll(
    file: Path,
    paths: tuple[Path, ...],
    name: str | None,
    background: Path | None,
    kind_name: str | None,
    false_accept_rate: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Add samples or a background to a gallery, which is created if necessary."""
    if name is not None and (not canonical(name) or options["label_rule"] or not paths):
        raise click.UsageError("--name needs PATHS, and cannot be blank or used with --label-rule.")
    if not paths and not background:
        raise click.UsageError("Give PATHS to enrol, or a --background.")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"The folder {file.parent} does not exist.")
    guesses = guess_kinds([*paths, *([background] if background else [])], kind_name)
    recipe = (kind_of_files(guesses) or KINDS["gait"]).recipe()
    gallery = Gallery.load_or_create(
        file, recipe, n_jobs=options["n_jobs"], verbose=shows_progress()
    )
    kind = kind_for_gallery(file, gallery, guesses)
    skipped: dict[str, str] = {}
    if background:
        others = kind.load([background], gallery, **options | {"pattern": None})
        with naming_samples(others.names):
            gallery.learn_background(others.data, others.target)
        skipped |= others.skipped
    before, n_given = gallery.counts, 0
    if paths:
        try:
            samples = kind.load(paths, gallery, label=name, **options)
        except LayoutError as error:
            raise LayoutError(f"{error} For one person's files, pass --name.") from error
        with naming_samples(samples.names) as left_out:
            gallery.enroll(samples.data, samples.target, skip_known=True)
        skipped |= samples.skipped | left_out
        n_given = len(samples.data) - len(left_out)
    added = {p: n - before.get(p, 0) for p, n in gallery.counts.items() if n > before.get(p, 0)}
    n_added = sum(added.values())
    gallery.false_accept_rate = false_accept_rate or gallery.false_accept_rate
    gallery.save(file)

    known = n_given - n_added
    change = f"Enrolled {counted(n_added, kind.noun)} of {counted(len(added), 'person')}"
    change += f"; {known} already enrolled." if known else "."
    _report(file, gallery, as_json, change, added=added, already_enrolled=known, skipped=skipped)


def list_people(file: Path, as_json: bool) -> None:
    gallery = Gallery.load(file)
    if gallery.counts and not as_json:
        say_table([("Person", "Samples"), *gallery.counts.items()])
    _report(file, gallery, as_json, "")


def rename(file: Path, old: str, new: str, as_json: bool) -> None:
    """Rename a person, or merge them with the person who has the new name."""
    if not canonical(new):
        raise click.UsageError("NEW cannot be blank.")
    gallery = Gallery.load(file, verbose=shows_progress())
    label = enrolled_label(gallery, old)
    other = _by_typed_name(gallery).get(canonical(new), label)
    gallery.rename(label, new if other == label else other).save(file)
    change = f"Renamed {label} to {new}." if other == label else f"Merged {label} into {other}."
    _report(file, gallery, as_json, change, renamed=label, merged=other != label)


def remove(file: Path, names: tuple[str, ...], as_json: bool) -> None:
    """Erase all these people or, if one of them is not enrolled, none."""
    gallery = Gallery.load(file, verbose=shows_progress())
    labels = list(dict.fromkeys(enrolled_label(gallery, name) for name in names))
    for label in labels:
        gallery.remove(label)
    gallery.save(file)
    _report(file, gallery, as_json, f"Removed {', '.join(map(str, labels))}.", removed=labels)


def enrolled_label(gallery: Gallery, name: str) -> Any:
    """The label that the user means by ``name``. A gallery made in Python may have numbers."""
    typed = _by_typed_name(gallery)
    if canonical(name) in typed:
        return typed[canonical(name)]
    close = "".join(f" Did you mean {match}?" for match in get_close_matches(name, typed, n=1))
    raise ValueError(f"{name} is not enrolled in the gallery.{close}")


def note_if_uncalibrated(gallery: Gallery) -> None:
    """If a gallery cannot reject strangers yet, say what it needs."""
    try:
        gallery.check_calibrated()
    except GalleryTooSmallError as error:
        note(error)


def _by_typed_name(gallery: Gallery) -> dict[Any, Any]:
    return {canonical(str(label)): label for label in gallery.labels}


def _report(file: Path, gallery: Gallery, as_json: bool, change: str, **details: Any) -> None:
    """Print what a command has changed, and what the gallery now holds."""
    kind, counts, threshold = KINDS[kind_of(gallery.pipeline)], gallery.counts, gallery.threshold
    if as_json:
        contents = {
            "gallery": str(file),
            "kind": kind.name,
            "people": counts,
            "background": gallery.n_background,
            "rate": gallery.rate,
            "window": gallery.window,
            "false_accept_rate": gallery.false_accept_rate,
            "threshold": threshold,
            "suspects": gallery.suspects,
        }
        say_json(contents | details)
        return
    say(change)
    held = f"{counted(sum(counts.values()), kind.noun)} of {counted(len(counts), 'person')}"
    background = f", and a background of {gallery.n_background}" if gallery.n_background else ""
    say(f"{file} holds {held}{background}.")
    if gallery.rate:
        say(f"Recordings are read at {gallery.rate:g} Hz.")
    if gallery.window:
        say(f"Recordings are cut into windows of {gallery.window} frames.")
    if threshold is not None:
        rate = gallery.false_accept_rate
        say(f"Scores under {threshold:.2f} are rejected, for a false accept rate of {rate:g}.")
    note_if_uncalibrated(gallery)
