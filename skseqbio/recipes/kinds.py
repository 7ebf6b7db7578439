"""Tell which kind of sample a pipeline takes."""

from typing import Any

from skseqbio.face import FaceFinder


def kind_of(pipeline: Any) -> str:
    """Return "face" or "gait" if the pipeline has a step of that package, or else "sequence"."""
    packages = {type(step).__module__.rpartition(".")[0] for step in pipeline.get_params().values()}
    return next((kind for kind in ("face", "gait") if f"skseqbio.{kind}" in packages), "sequence")


def finder_of(pipeline: Any) -> FaceFinder | None:
    """The pipeline's `FaceFinder`, if it has one."""
    return next((s for s in pipeline.get_params().values() if isinstance(s, FaceFinder)), None)
