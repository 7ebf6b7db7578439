"""What differs between the commands' work on walks, faces and tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
from sklearn.utils import Bunch

from skseqbio._samples import ONLY_STREAM, is_same_rate
from skseqbio.classifiers import SharedHMMClassifier
from skseqbio.cli.messages import shows_progress
from skseqbio.datasets import cut_windows, make_faces, make_signatures, make_walkers
from skseqbio.datasets._table_features import TableOptions
from skseqbio.datasets.any_files import guess_kind, load_any
from skseqbio.recipes import baselines, make_face_pipeline, make_gait_pipeline
from skseqbio.recipes.kinds import finder_of, kind_of

Guesses = dict[str | None, Path]


@dataclass(frozen=True)
class Kind:
    """A biometric: its name, what a sample is called, and its pipelines."""

    name: str
    sample: str
    generate: Callable[[], Bunch]
    recipe: Callable[[], Any]
    baselines: Callable[[Any], dict[str, Any]]

    def load(
        self,
        paths: Sequence[Path],
        gallery: Any = None,
        *,
        columns: str | None = None,
        time_unit: Any = None,
        rate: float | None = None,
        window: str | None = None,
        **options: Any,
    ) -> Bunch:
        """Read samples of this kind. Tables follow the options, or else the gallery."""
        if self.name != "sequence":
            if columns or time_unit or rate or window:
                raise click.UsageError(
                    "--columns, --time-unit, --rate and --window are for tables."
                )
            finder = finder_of(gallery.pipeline if gallery else self.recipe())
            return load_any(self.name, paths, finder=finder, verbose=shows_progress(), **options)
        tables = TableOptions(
            [n.strip() for n in columns.split(",")] if columns else None, rate, time_unit
        )
        if has_samples := gallery and (gallery.labels or gallery.n_background):
            if rate and not (gallery.rate and is_same_rate(rate, gallery.rate)):
                raise click.UsageError(
                    "--rate is set by a gallery's first samples, and then stays."
                )
            tables = tables._replace(
                columns=tables.columns or gallery.columns.get(ONLY_STREAM),
                rate=gallery.rate,
                keeps_rates=True,
                has_only_those=not columns,
            )
        length = _window_length(window) if window else {}
        samples = load_any(self.name, paths, tables=tables, verbose=shows_progress(), **options)
        windows = cut_windows(samples, **length) if length else samples
        if has_samples and window and windows.data[0].timing.window != gallery.window:
            raise click.UsageError("--window is set by a gallery's first samples, and then stays.")
        return cut_windows(samples, gallery.window) if gallery and gallery.window else windows


def _window_length(text: str) -> dict[str, Any]:
    """``128`` is a number of frames, and ``2.5s`` one of seconds."""
    try:
        return {"seconds": float(text[:-1])} if text.endswith("s") else {"n_frames": int(text)}
    except ValueError:
        raise click.UsageError(f"--window must be like 128 or 2.5s, but is {text}.") from None


_shared_model = partial(SharedHMMClassifier, random_state=0)
KINDS = {
    kind.name: kind
    for kind in [
        Kind("gait", "walk", make_walkers, make_gait_pipeline, baselines.gait_baselines),
        Kind("face", "face", make_faces, make_face_pipeline, baselines.face_baselines),
        Kind("sequence", "sequence", make_signatures, _shared_model, baselines.sequence_baselines),
    ]
}


def guess_kinds(paths: Sequence[Path], name: str | None) -> Guesses:
    """The kind that is named, or else those that the files show, each with a path that shows it."""
    return {name: paths[0]} if name else {guess_kind(path): path for path in paths}


def kind_of_files(guesses: Guesses, videos: str = "gait") -> Kind | None:
    """The one kind among the guesses, if there is any.

    Videos count as faces beside photographs, and otherwise as the kind named by ``videos``.
    """
    guesses = dict(guesses)
    if "video" in guesses:
        guesses.setdefault("face" if "face" in guesses else videos, guesses.pop("video"))
    found = [(KINDS[name], path) for name, path in guesses.items() if name]
    if len(found) > 1:
        holdings = " but ".join(f"{path} holds {kind.sample}s" for kind, path in found)
        raise ValueError(f"{holdings}. Pass one kind.")
    return found[0][0] if found else None


def kind_for_gallery(file: Path, gallery: Any, guesses: Guesses) -> Kind:
    """The gallery's kind, if the files suit it."""
    kind = KINDS[kind_of(gallery.pipeline)]
    shown = kind_of_files(guesses, videos="face" if kind.name == "face" else "gait")
    if shown is not None and shown != kind:
        raise ValueError(
            f"{file} is a gallery of {kind.sample}s, but the files look like {shown.sample}s. "
            f"If they are {kind.sample}s, pass --kind {kind.name}."
        )
    return kind
