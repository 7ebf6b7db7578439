"""The features of the gait paper: energy images, frieze patterns and wavelet coefficients."""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import pywt
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer
from skseqbio._types import Samples
from skseqbio.gait._base import WalkTransformer
from skseqbio.gait.cycles import estimate_period

_SUMMED_AXES = {"rows": (2,), "columns": (1,), "both": (2, 1)}


class GaitEnergyImage(StatelessTransformer):
    """The mean silhouette of each walk, as one row of a table for any scikit-learn classifier.

    References
    ----------
    Chen, Liang, Zhao, Hu and Tian, "Factorial HMM and parallel HMM for gait recognition",
    doi:10.1109/TSMCC.2008.2001716, eq. 7, after Han and Bhanu.
    """

    def transform(self, X: Samples) -> NDArray[np.float64]:
        """Average each walk over time.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        ndarray of shape (n_walks, height * width)
        """
        images = [walk.mean(axis=0, dtype=np.float64) for walk in as_walks(X)]
        for index, image in enumerate(images):
            if image.shape != images[0].shape:
                raise ValueError(
                    f"X[{index}] has frames of shape {image.shape}, but X[0] of {images[0].shape}. "
                    "Pass the walks through SilhouetteCleaner first."
                )
        return np.reshape(images, (len(images), -1))


class FDEITransformer(WalkTransformer):
    """Frame difference energy images, which fill in the missing parts of damaged silhouettes.

    Frame ``t`` becomes ``B(t) − B(t − 1) + G``, where ``B`` is the silhouette and ``G`` is the mean
    of its gait cycle. The first frame of a cycle is taken to follow the last. The result has the
    shape of the walk, and can be negative.

    Parameters
    ----------
    span : {"cycle", "walk"}, default="cycle"
        The frames that ``G`` averages. Cycles are counted from the first frame, and frames left
        over at the end use the mean of the last full period. A walk with no period is one cycle.

    References
    ----------
    Chen, Liang, Zhao, Hu and Tian, "Factorial HMM and parallel HMM for gait recognition",
    doi:10.1109/TSMCC.2008.2001716, eq. 8.
    """

    def __init__(self, span: Literal["cycle", "walk"] = "cycle") -> None:
        self.span = span

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[np.float32]:
        if self.span not in ("cycle", "walk"):
            raise ValueError(f"span must be 'cycle' or 'walk', but is {self.span!r}.")
        period = estimate_period(walk) if self.span == "cycle" else None
        # A walk only slightly longer than its period is one cycle whose period was underestimated.
        length = len(walk) if period is None or len(walk) < 1.2 * period else round(period)
        walk = walk.astype(np.float32, copy=False)
        images = np.empty_like(walk)
        for start in range(0, len(walk), length):
            stop = min(start + length, len(walk))
            cycle = walk[stop - length : stop]
            cycle_images = cycle - np.roll(cycle, 1, axis=0) + cycle.mean(axis=0)
            images[start:stop] = cycle_images[start - stop :]
        return images


class MotionImages(WalkTransformer):
    """The absolute difference ``|B(t) − G|`` between each frame and the walk's mean silhouette.

    Anything that does not move relative to the body, such as a backpack, cancels out. The swing
    of the arms and legs remains. The result has the shape of the walk.
    """

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[np.float32]:
        return np.abs(walk - walk.mean(axis=0, dtype=np.float32), dtype=np.float32)


class FriezeTransformer(WalkTransformer):
    """Project each frame on an axis: the body's width in each row, or its height in each column.

    The input may be silhouettes or frame difference energy images. Each walk becomes a sequence of
    shape (n_frames, n_features), where ``n_features`` is the height, the width or their sum.

    Parameters
    ----------
    axis : {"rows", "columns", "both"}, default="rows"
        Whether to sum each row, each column, or first the rows and then the columns.
    noise_threshold : float, default=0.0
        Sums whose magnitude is below this fraction of the frame's largest are set to zero. This
        removes the traces of specks above, below and beside the body.
    """

    def __init__(
        self, axis: Literal["rows", "columns", "both"] = "rows", *, noise_threshold: float = 0.0
    ) -> None:
        self.axis = axis
        self.noise_threshold = noise_threshold

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[np.float64]:
        if self.axis not in _SUMMED_AXES:
            raise ValueError(f"axis must be one of {list(_SUMMED_AXES)}, but is {self.axis!r}.")
        check_scalar(self.noise_threshold, "noise_threshold", Real, min_val=0, max_val=1)
        return np.hstack([self._project(walk, axis) for axis in _SUMMED_AXES[self.axis]])

    def _project(self, walk: NDArray[Any], axis: int) -> NDArray[np.float64]:
        sums = walk.sum(axis=axis, dtype=np.float64)
        magnitude = np.abs(sums)
        sums[magnitude < self.noise_threshold * magnitude.max(axis=1, keepdims=True)] = 0
        return sums


class WaveletApprox(WalkTransformer):
    """The approximation coefficients of each frame's 2-D wavelet transform, row by row.

    Each walk becomes a sequence of shape (n_frames, n_coefficients).

    Parameters
    ----------
    wavelet : str, default="haar"
        The name of a discrete wavelet of PyWavelets.
    level : int or (int, int), default=2
        How many times each side is halved, rounding up. A pair gives the levels of the height and
        of the width, and 0 gives the pixels. Frames are extended periodically, so the number of
        coefficients does not depend on the wavelet.
    """

    def __init__(self, wavelet: str = "haar", level: int | tuple[int, int] = 2) -> None:
        self.wavelet = wavelet
        self.level = level

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[np.float64]:
        if np.shape(self.level) not in ((), (2,)):
            raise ValueError(f"level must be a number or a pair, but is {self.level!r}.")
        levels = [check_scalar(n, "level", Integral, min_val=0) for n in np.resize(self.level, 2)]
        down = _low_pass(walk.shape[1], self.wavelet, levels[0])
        across = _low_pass(walk.shape[2], self.wavelet, levels[1])
        return (down @ walk @ across.T).reshape(len(walk), -1)


@lru_cache(maxsize=32)
def _low_pass(length: int, wavelet: str, level: int) -> NDArray[np.float64]:
    """The approximation along one axis as a matrix, which skips the unused detail images."""
    matrix = np.eye(length)
    for _ in range(level):
        matrix, _ = pywt.dwt(matrix, wavelet, mode="periodization", axis=0)
    return matrix
