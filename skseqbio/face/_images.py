"""Conversion to grey, resizing and parameter checks, which the face transformers share."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.color import rgb2gray

from skseqbio._samples import as_face


def as_grey(sample: Any, index: int) -> NDArray[np.float64]:
    """Read ``X[index]`` as one grey image, keeping its range of values. Alpha is ignored."""
    face = as_face(sample, index)
    if face.ndim == 2:
        return face.astype(np.float64, copy=False)
    if face.shape[2] < 3:
        return face[..., 0].astype(np.float64)
    return rgb2gray(face[..., :3].astype(np.float64))


def check_size(size: Any) -> tuple[int, int]:
    """Validate a ``size`` parameter, and return it as (height, width)."""
    sides = np.asarray(size)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise ValueError(f"size must be (height, width), two positive integers, but is {size!r}.")
    return int(size[0]), int(size[1])


def check_dtype(dtype: Any) -> np.dtype[Any]:
    """Validate a ``dtype`` parameter."""
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"dtype must be 'float64' or 'float32', but is {dtype!r}.")
    return np.dtype(dtype)


def resize(grey: NDArray[np.float64], size: tuple[int, int]) -> NDArray[np.float64]:
    """Resize without aliasing."""
    down, across = map(resampling_matrix, grey.shape, size)
    return down @ grey @ across.T


@lru_cache(maxsize=32)
def resampling_matrix(n_in: int, n_out: int) -> NDArray[np.float64]:
    """The (n_out, n_in) matrix of linear interpolation, widened when shrinking to average."""
    step = n_in / n_out
    distances = np.abs((np.arange(n_out)[:, None] + 0.5) * step - (np.arange(n_in) + 0.5))
    weights = np.maximum(1 - distances / max(step, 1), 0)
    return weights / weights.sum(axis=1, keepdims=True)
