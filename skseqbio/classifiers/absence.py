"""Samples in which every value is missing, such as a photograph without a face.

Such an *absent* sample is left out of training, and is predicted to be in no class.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._errors import SkippedDataWarning
from skseqbio._samples import Streams, is_absent, name_samples
from skseqbio._types import Floats, Ints
from skseqbio.classifiers.targets import check_weights


def find_absent(streams: Streams) -> list[int]:
    """The indices of the samples in which every value of every stream is missing."""
    samples = zip(*streams.values(), strict=True)
    return [index for index, parts in enumerate(samples) if all(map(is_absent, parts))]


def describe_absent(indices: Sequence[int]) -> str:
    return f"No face is in {name_samples(indices)}, or every value there is missing"


def refuse_absent(streams: Streams) -> None:
    """Raise an error for absent samples, in a step that has no way to skip them."""
    if absent := find_absent(streams):
        raise ValueError(f"{describe_absent(absent)}. Leave out such samples.")


def training_weights(sample_weight: Any, streams: Streams) -> Floats:
    """Each sample's checked weight, which is zero for an absent one."""
    n_samples = len(next(iter(streams.values())))
    weights, absent = check_weights(sample_weight, n_samples).copy(), find_absent(streams)
    if not absent:
        return weights
    weights[absent] = 0
    if not weights.any():
        raise ValueError(f"{describe_absent(absent)}, so there is nothing to learn from.")
    warnings.warn(f"{describe_absent(absent)}: left out.", SkippedDataWarning, stacklevel=3)
    return check_weights(weights, n_samples)


def abstaining_scores(scores: Floats, absent: list[int], classes: NDArray[Any]) -> Floats:
    """Overwrite the absent samples' scores, to favour no class, or the negative one of two."""
    if absent:
        scores[absent] = (0, -1) if _has_negative_class(classes) else 0
    return scores


def abstaining_labels(best: Ints, absent: Any, classes: NDArray[Any]) -> NDArray[Any]:
    """The labels of the ``best`` classes. Absent samples get a label that is no class."""
    if not len(absent):
        return classes[best]
    best[absent] = -1
    return np.append(classes, _label_for_absent(classes))[best]


def _has_negative_class(classes: NDArray[Any]) -> bool:
    """Whether scikit-learn reads these as a negative and a positive label. Booleans are too."""
    return classes.tolist() in ([0, 1], [-1, 1])


def _label_for_absent(classes: NDArray[Any]) -> Any:
    if _has_negative_class(classes):
        return classes[0]
    if isinstance(classes[0], str):  # The empty string, or as few spaces as make a new label.
        return next(name for n in range(len(classes) + 1) if (name := " " * n) not in classes)
    return False if classes.dtype == bool else min(-1, int(classes.min()) - 1)
