"""Photographs without a face, which teach nothing and get no name."""

from typing import Any

from numpy.typing import NDArray

from skseqbio._samples import NoFace, as_samples, is_table


def with_stand_ins(X: Any) -> tuple[Any, list[int]]:
    """``X`` with another sample in place of each `NoFace`, so that indices hold; and where."""
    if is_table(X) or getattr(X, "ndim", 0) > 2:
        return X, []
    samples = as_samples(X)
    absent = [index for index, sample in enumerate(samples) if isinstance(sample, NoFace)]
    stand_in = next((sample for sample in samples if not isinstance(sample, NoFace)), samples[0])
    return [stand_in if isinstance(sample, NoFace) else sample for sample in samples], absent


def no_name(classes: NDArray[Any]) -> Any:
    """A label like these that is none of them."""
    if isinstance(classes[0], str):
        return next(name for n in range(len(classes) + 1) if (name := " " * n) not in classes)
    return min(-1, int(classes.min()) - 1)
