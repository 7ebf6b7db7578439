"""Remove the effects of a tilted camera or a carried load from a walk."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.utils import check_scalar

from skseqbio.gait._base import WalkTransformer, band_rows

#: The fraction of the height below which a mask shows shoes, sloping ground and shadow.
ABOVE_FEET = 0.82


class WalkStraightener(WalkTransformer):
    """Shift each row sideways, equally in all frames, so that the mean silhouette stands upright.

    A tilted camera makes a walker lean forward in one direction and backward in the other, and a
    load pulls the centre of the body toward itself. Straightening removes both effects, and keeps
    the widths, the detail of the outline and all motion. The result has the shape of the walk.

    Parameters
    ----------
    smoothing : float or None, default=0.03
        The standard deviation, as a fraction of the height, of the Gaussian that smooths the
        body's midline. Finer bends, such as the chin, are kept. None fits a straight line from the
        head to the shins, which removes only the lean and keeps the posture.
    """

    def __init__(self, smoothing: float | None = 0.03) -> None:
        self.smoothing = smoothing

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[np.float32]:
        if self.smoothing is not None:
            check_scalar(self.smoothing, "smoothing", Real, min_val=0, include_boundaries="neither")
        walk = walk.astype(np.float32, copy=False)
        columns = np.arange(walk.shape[2]) - (walk.shape[2] - 1) / 2
        midline = self._midline(walk.mean(axis=0, dtype=np.float64), columns)
        # For each row, a matrix that shifts it by linear interpolation.
        shifts = np.maximum(1 - np.abs(columns[:, None] - columns - midline[:, None, None]), 0)
        shifted_rows = walk.swapaxes(0, 1) @ shifts.astype(np.float32)
        return np.ascontiguousarray(shifted_rows.swapaxes(0, 1))

    def _midline(self, silhouette: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
        """The smoothed centre of mass of each row."""
        height = len(silhouette)
        moment, mass = silhouette @ columns, silhouette.sum(axis=1)
        if self.smoothing is not None:
            moment, mass = ndimage.gaussian_filter1d([moment, mass], self.smoothing * height)
            return moment / np.maximum(mass, 1e-6)
        centres = moment / np.maximum(mass, 1e-6)
        fitted = slice(round(ABOVE_FEET * height))
        design = np.vander(np.arange(height), 2)
        weights = np.sqrt(mass[fitted].clip(0))
        line, *_ = np.linalg.lstsq(weights[:, None] * design[fitted], weights * centres[fitted])
        return design @ line


class BodyBand(WalkTransformer):
    """Keep one horizontal band of each frame, such as the head or the legs.

    A bag or a coat changes only some bands. If each band is a separate stream, the others still
    match. The result has shape (n_frames, n_rows, width), with at least one row.

    Parameters
    ----------
    top, bottom : float, default=0.0 and 1.0
        Where the band starts and ends, as fractions of the height, measured from the top.
    """

    def __init__(self, top: float = 0.0, bottom: float = 1.0) -> None:
        self.top = top
        self.bottom = bottom

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[Any]:
        return walk[:, band_rows(self.top, self.bottom, walk.shape[1])]
