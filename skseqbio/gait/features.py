"""The frieze and wavelet features of each frame."""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import pywt
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer

_SUMMED_AXES = {"rows": (2,), "columns": (1,), "both": (2, 1)}


class FriezeTransformer(StatelessTransformer):
    """Project each frame on an axis: the body's width in each row, or its height in each column.

    Parameters
    ----------
    axis : {"rows", "columns", "both"}, default="rows"
        One sum for each row, one for each column, or the rows' followed by the columns'.
    noise_threshold : float, default=0.0
        The noise filter. Sums whose magnitude is below this share of the frame's largest become
        zero, which removes the trace of specks above, below and beside the body.
    """

    def __init__(self, axis: str = "rows", *, noise_threshold: float = 0.0) -> None:
        self.axis = axis
        self.noise_threshold = noise_threshold

    def transform(self, X: Any) -> list[NDArray[np.float64]]:
        """Compute the frieze pattern of each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks, or their frame difference energy images.

        Returns
        -------
        list of ndarray of shape (n_frames, n_features)
            ``n_features`` is the height, the width or their sum.
        """
        if self.axis not in _SUMMED_AXES:
            raise ValueError(f"axis must be one of {list(_SUMMED_AXES)}, but is {self.axis!r}.")
        check_scalar(self.noise_threshold, "noise_threshold", Real, min_val=0, max_val=1)
        return [
            np.hstack([self._project(walk, axis) for axis in _SUMMED_AXES[self.axis]])
            for walk in as_walks(X)
        ]

    def _project(self, walk: NDArray[Any], axis: int) -> NDArray[np.float64]:
        sums = walk.sum(axis=axis, dtype=np.float64)
        magnitude = np.abs(sums)
        sums[magnitude < self.noise_threshold * magnitude.max(axis=1, keepdims=True)] = 0
        return sums


class WaveletApprox(StatelessTransformer):
    """The approximation image of each frame's 2-D wavelet transform, row by row.

    Parameters
    ----------
    wavelet : str, default="haar"
        The name of a discrete wavelet of PyWavelets.
    level : int or (int, int), default=2
        How many times to halve each side, rounding up; a pair is for the height and the width.
        Frames are extended periodically, so longer wavelets add nothing. 0 gives the pixels.
    """

    def __init__(self, wavelet: str = "haar", level: int | tuple[int, int] = 2) -> None:
        self.wavelet = wavelet
        self.level = level

    def transform(self, X: Any) -> list[NDArray[np.float64]]:
        """Compute the approximation coefficients of each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        list of ndarray of shape (n_frames, n_coefficients)
        """
        if np.shape(self.level) not in ((), (2,)):
            raise ValueError(f"level must be a number or a pair, but is {self.level!r}.")
        levels = [check_scalar(n, "level", Integral, min_val=0) for n in np.resize(self.level, 2)]
        sequences = []
        for walk in as_walks(X):
            down, across = (
                _low_pass(side, self.wavelet, level)
                for side, level in zip(walk.shape[1:], levels, strict=True)
            )
            sequences.append((down @ walk @ across.T).reshape(len(walk), -1))
        return sequences


@lru_cache(maxsize=32)
def _low_pass(length: int, wavelet: str, level: int) -> NDArray[np.float64]:
    """The approximation along one axis as a matrix, which skips the unused detail images."""
    matrix = np.eye(length)
    for _ in range(level):
        matrix, _ = pywt.dwt(matrix, wavelet, mode="periodization", axis=0)
    return matrix
