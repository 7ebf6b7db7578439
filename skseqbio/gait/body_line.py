"""A walker's top, height and axis in each frame, bridged over frames that are damaged."""

import numpy as np
from scipy import ndimage

from skseqbio._types import Bools, Floats, Ints
from skseqbio.gait.runs import Runs

#: Frames over which the walker's size is judged: about one stride of ordinary video.
STRIDE_FRAMES = 25
# Shares of the height. An intact body is this near its expected height, and a head or the feet
# this near their expected place. Tighter limits would take the walk's bobbing for damage.
_INTACT, _IN_PLACE = 0.05, 0.08
# A frame this near a straight path supports it, and one this far off may be mended.
_ON_PATH, _OFF_PATH = 0.04, 0.07
_FRAMES_TRIED = 32  # Lines are drawn through each pair of these.
_TREND_TOLERANCES = (0.2, 0.1, 0.07)  # Each round ignores values that are this far off the last.
#: Added to a sum of squares, so that the bobbing of a few frames cannot pass for a trend.
_DAMPING = 4
_UPPER_BODY = 0.55  # The legs swing, so only what lies above this gives the axis.
_LEAST_BUILD = 0.6  # Of the usual upper body. With less, the axis comes from other frames.


def vertical_track(
    time: Ints, top: Ints, bottom: Ints, area: Floats
) -> tuple[Floats, Floats, Bools]:
    """The body's top and height, and which frames show both its head and its feet."""
    # The distance from the camera changes evenly, and the height is its inverse.
    height = 1 / _robust_trend(time, 1 / _mend_heights(time, bottom - top, area))
    error = np.abs((bottom - top) / height - 1)
    intact = error <= max(_INTACT, error.min())

    # Under perspective the top moves in step with the height.
    growth = height - height[intact].mean()
    shift = growth * (growth[intact] @ top[intact]) / ((growth**2 + _DAMPING)[intact].sum())
    expected = shift + np.interp(time, time[intact], (top - shift)[intact])

    # Trust the head or the feet, whichever agrees better with that.
    from_feet = bottom - height
    nearer = np.where(np.abs(top - expected) <= np.abs(from_feet - expected), top, from_feet)
    is_in_place = np.abs(nearer - expected) < _IN_PLACE * height
    return np.where(is_in_place, nearer, expected), height, intact


def body_axis(runs: Runs, time: Ints, top: Floats, height: Floats, intact: Bools) -> Floats:
    """The mean column of the upper body."""
    is_upper = runs.row < (top + _UPPER_BODY * height)[runs.frame]
    length = (runs.stop - runs.start) * np.where(is_upper, 1, 1e-6)
    area = np.bincount(runs.frame, length)
    centre = np.bincount(runs.frame, length * (runs.start + runs.stop) / 2) / area
    build = area / height**2
    whole = build >= _LEAST_BUILD * np.median(build[intact])
    return np.where(whole, centre, np.interp(time, time[whole], centre[whole]))


def _mend_heights(time: Ints, height: Ints, area: Floats) -> Floats:
    """Replace heights that a straight path and the body's area both speak against.

    This bridges damage that lasts too long for a local trend to ignore.
    """
    tried = slice(None, None, len(time) // _FRAMES_TRIED + 1)
    if len(time[tried]) < 3:
        return height.astype(np.float64)
    distance = _best_line(time[tried], 1 / height[tried], time)
    on_path = 1 / np.maximum(distance, 0.5 / height.max())
    from_area = np.sqrt(area) * np.median(height / np.sqrt(area))
    is_off_path = np.abs(height / on_path - 1) > _OFF_PATH
    area_agrees_with_path = np.abs(on_path - from_area) < np.abs(height - from_area)
    return np.where(is_off_path & area_agrees_with_path, on_path, height)


def _best_line(time: Ints, values: Floats, at: Ints) -> Floats:
    """Of the lines through two points, the one that most others lie on, at these times."""
    first, second = np.triu_indices(len(time), 1)
    slopes = (values[second] - values[first]) / (time[second] - time[first])
    lines = values[first, None] + slopes[:, None] * (time - time[first, None])
    best = np.minimum(np.abs(lines / values - 1), _ON_PATH).sum(axis=1).argmin()
    return values[first[best]] + slopes[best] * (at - time[first[best]])


def _robust_trend(time: Ints, values: Floats) -> Floats:
    """A local straight line through positive values, with Tukey's weights against outliers."""
    trend = ndimage.median_filter(values, STRIDE_FRAMES, mode="mirror")
    t = time - time.mean()
    for tolerance in _TREND_TOLERANCES:
        weight = np.maximum(1 - ((values / trend - 1) / tolerance) ** 2, 0) ** 2 + 1e-6
        terms = weight * np.stack([np.ones_like(t), t, t * t, values, t * values])
        sums = ndimage.gaussian_filter1d(terms, STRIDE_FRAMES / 2, mode="constant", truncate=3)
        mean_time, mean_square_time, mean_value, mean_product = sums[1:] / sums[0]
        covariance = mean_product - mean_time * mean_value
        slope = covariance / (mean_square_time - mean_time**2 + _DAMPING)
        trend = (mean_value + slope * (t - mean_time)).clip(values.min(), values.max())
    return trend
