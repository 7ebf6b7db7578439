"""What a pipeline takes."""

from typing import Any


def kind_of(pipeline: Any) -> str:
    """ "face" or "gait" if it has steps for such images, and else "sequence"."""
    packages = {type(step).__module__.rpartition(".")[0] for step in pipeline.get_params().values()}
    return next((kind for kind in ("face", "gait") if f"skseqbio.{kind}" in packages), "sequence")
