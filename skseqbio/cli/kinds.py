"""What differs between the commands' work on walks and on faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from skseqbio.cli.messages import shows_progress
from skseqbio.cli.rivals import face_rivals, gait_rivals
from skseqbio.datasets import make_faces, make_walkers
from skseqbio.datasets.any_files import guess_kind, load_any
from skseqbio.recipes import make_face_pipeline, make_gait_pipeline


@dataclass(frozen=True)
class Kind:
    """A biometric: its name, what a sample is called, and its pipelines."""

    name: str
    sample: str
    generate: Callable[[], Bunch]
    recipe: Callable[..., Pipeline]
    rivals: Callable[[Any], dict[str, Pipeline]]

    def load(self, paths: Sequence[Path], **options: Any) -> Bunch:
        """Read samples of this kind."""
        return load_any(self.name, paths, verbose=shows_progress(), **options)


KINDS = {
    "gait": Kind("gait", "walk", make_walkers, make_gait_pipeline, gait_rivals),
    "face": Kind("face", "face", make_faces, make_face_pipeline, face_rivals),
}


def kind_of_files(paths: Sequence[Path], name: str | None = None) -> Kind | None:
    """The kind that is named, or else the one that the files show, if they show any."""
    found = {name: paths[0]} if name else {guess_kind(path): path for path in paths}
    if "gait" in found and "face" in found:
        raise ValueError(f"{found['gait']} holds walks but {found['face']} faces. Pass one kind.")
    return next((KINDS[name] for name in found if name), None)


def kind_of_pipeline(pipeline: Any) -> Kind | None:
    """The kind of sample that a pipeline's steps are made for."""
    modules = {type(step).__module__ for step in pipeline.get_params().values()}
    kinds = [k for k in KINDS.values() if any(m.startswith(f"skseqbio.{k.name}.") for m in modules)]
    return kinds[0] if len(kinds) == 1 else None


def kind_for_gallery(file: Path, pipeline: Any, shown: Kind | None) -> Kind:
    """The gallery's kind, if files that show ``shown`` suit it."""
    kind = kind_of_pipeline(pipeline)
    if kind is None:
        raise ValueError(f"{file} is a gallery of neither walks nor faces. Use it from Python.")
    if shown not in (None, kind):
        advice = " For walks, pass videos or silhouettes." if kind.name == "gait" else ""
        raise ValueError(
            f"{file} is a gallery of {kind.sample}s, but the files look like "
            f"{'photographs' if kind.name == 'gait' else 'walks'}.{advice} "
            f"If they are {kind.sample}s, pass --kind {kind.name}."
        )
    return kind
