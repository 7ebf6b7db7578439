"""Where features lie in training, so that no unit, offset or sentinel value matters."""

from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Floats

# A range reaches twice its usual values' span beyond them: ten standard deviations of a Gaussian.
# Nearer limits cut off real peaks; wider ones let a sentinel value set the scale.
_UNUSUAL_SHARE = 0.02
_MARGIN = 2.0


class Range(NamedTuple):
    """The limits of each feature, of shape (n_features, 1). A constant feature has equal ones."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, frames: Floats, resolution: float = 0.0) -> "Range":
        """From frames of shape (n_frames, n_features), whose noise is below ``resolution``."""
        ordered = np.sort(frames.T, axis=1).astype(np.float64)
        last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
        unusual = (_UNUSUAL_SHARE * last).astype(int)
        places = np.hstack([0 * last, unusual, last - unusual, last])
        least, low, high, most = np.nan_to_num(np.take_along_axis(ordered, places, axis=1)).T
        resolution = resolution + 4 * np.spacing(np.abs(high))
        # A feature that nearly always has one value says all that it has to say in rare events.
        is_sparse = high - low <= resolution
        margin = _MARGIN * (high - low)
        low = np.where(is_sparse, least, low - margin)
        high = np.where(is_sparse, most, high + margin)
        return cls(low[:, None], np.where(high - low > resolution, high, low)[:, None])

    def take(self, features: Any) -> "Range":
        """The ranges of some features."""
        return Range(self.low.take(features, axis=0), self.high.take(features, axis=0))

    def clip(self, values: Floats) -> Floats:
        """Overwrite values of shape (..., n_features, n_frames) with the nearest in the range."""
        return values.clip(self.low, self.high, out=values)

    def rescale(self, values: Floats) -> Floats:
        """Overwrite such values with their place in the range, from 0 to 1."""
        self.clip(values)
        values -= self.low
        values *= 1 / np.where(self.high - self.low > 1e-300, self.high - self.low, np.inf)
        return values
