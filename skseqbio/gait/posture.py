"""Take out of a walk what a camera's tilt and a load add to it."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.utils import check_scalar

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer


class WalkStraightener(StatelessTransformer):
    """Shift each row sideways, alike in all frames, so that the walk's mean figure stands upright.

    A tilted camera leans a walker forward in one direction and backward in the other, and a load
    pulls the centre of the body toward itself. Straightening removes both, and keeps the widths,
    the outline's detail and all motion.

    Parameters
    ----------
    smoothing : float, default=0.03
        The standard deviation, as a share of the height, over which the figure's midline is
        smoothed. Bends finer than that, such as the chin, stay.
    """

    def __init__(self, smoothing: float = 0.03) -> None:
        self.smoothing = smoothing

    def transform(self, X: Any) -> list[NDArray[np.float32]]:
        """Straighten each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        list of ndarray of shape (n_frames, height, width)
        """
        check_scalar(self.smoothing, "smoothing", Real, min_val=0, include_boundaries="neither")
        return [
            _straighten(walk.astype(np.float32, copy=False), self.smoothing) for walk in as_walks(X)
        ]


def _straighten(walk: NDArray[np.float32], smoothing: float) -> NDArray[np.float32]:
    _, height, width = walk.shape
    energy = walk.mean(axis=0, dtype=np.float64)
    columns = np.arange(width) - (width - 1) / 2
    moment, mass = ndimage.gaussian_filter1d(
        [energy @ columns, energy.sum(axis=1)], smoothing * height
    )
    midline = moment / np.maximum(mass, 1e-6)
    # One matrix a row, which reads each new column between two old ones.
    shifts = np.maximum(1 - np.abs(columns[:, None] - columns - midline[:, None, None]), 0)
    return np.ascontiguousarray((walk.swapaxes(0, 1) @ shifts.astype(np.float32)).swapaxes(0, 1))


class BodyBand(StatelessTransformer):
    """Keep one horizontal band of each frame, such as the head or the legs.

    A bag or a coat changes some bands only, so the others, as streams of their own, still match.

    Parameters
    ----------
    top, bottom : float, default=0.0 and 1.0
        Where the band starts and ends, as shares of the height, from the top.
    """

    def __init__(self, top: float = 0.0, bottom: float = 1.0) -> None:
        self.top = top
        self.bottom = bottom

    def transform(self, X: Any) -> list[NDArray[Any]]:
        """Cut the band from each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        list of ndarray of shape (n_frames, n_rows, width)
            Each has at least one row.
        """
        if not 0 <= self.top < self.bottom <= 1:
            raise ValueError(
                f"A band needs 0 <= top < bottom <= 1, but top={self.top} and bottom={self.bottom}."
            )
        bands = []
        for walk in as_walks(X):
            first = min(round(self.top * walk.shape[1]), walk.shape[1] - 1)
            bands.append(walk[:, first : max(round(self.bottom * walk.shape[1]), first + 1)])
        return bands
