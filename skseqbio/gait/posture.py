"""Take out of a walk what a camera's tilt and a load add to it."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.utils import check_scalar

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer

#: Of the height. Lower down, a mask shows the shoes, the ground's slope and the shadow.
ABOVE_FEET = 0.82


class WalkStraightener(StatelessTransformer):
    """Shift each row sideways, alike in all frames, so that the walk's mean figure stands upright.

    A tilted camera leans a walker forward in one direction and backward in the other, and a load
    pulls the centre of the body toward itself. Straightening removes both, and keeps the widths,
    the outline's detail and all motion.

    Parameters
    ----------
    smoothing : float or None, default=0.03
        The standard deviation, as a share of the height, over which the figure's midline is
        smoothed. Bends finer than that, such as the chin, stay. None fits a straight line from the
        head to the shins, which takes out the lean alone and keeps the posture.
    """

    def __init__(self, smoothing: float | None = 0.03) -> None:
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
        if self.smoothing is not None:
            check_scalar(self.smoothing, "smoothing", Real, min_val=0, include_boundaries="neither")
        return [
            _straighten(walk.astype(np.float32, copy=False), self.smoothing) for walk in as_walks(X)
        ]


def _straighten(walk: NDArray[np.float32], smoothing: float | None) -> NDArray[np.float32]:
    _, height, width = walk.shape
    energy = walk.mean(axis=0, dtype=np.float64)
    columns = np.arange(width) - (width - 1) / 2
    moment, mass = energy @ columns, energy.sum(axis=1)
    if smoothing is None:
        rows, fitted = np.arange(height), slice(round(ABOVE_FEET * height))
        midline = moment / np.maximum(mass, 1e-6)
        line = np.vander(rows, 2)
        weights = np.sqrt(mass[fitted].clip(0))
        midline = (
            line @ np.linalg.lstsq(weights[:, None] * line[fitted], weights * midline[fitted])[0]
        )
    else:
        moment, mass = ndimage.gaussian_filter1d([moment, mass], smoothing * height)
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
        return [walk[:, check_band(self.top, self.bottom, walk.shape[1])] for walk in as_walks(X)]


def check_band(top: float, bottom: float, n_rows: int) -> slice:
    """The rows, at least one, between two shares of the height."""
    if not 0 <= top < bottom <= 1:
        raise ValueError(f"A band needs 0 <= top < bottom <= 1, but top={top} and bottom={bottom}.")
    first = min(round(top * n_rows), n_rows - 1)
    return slice(first, max(round(bottom * n_rows), first + 1))
