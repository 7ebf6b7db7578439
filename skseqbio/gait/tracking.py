"""Track one walker through the masks of a walk, despite clutter and a body that is in pieces.

1. A first guess of the body in each frame is the largest blob, with those in line with it.
2. Frames are dropped if this guess is no whole person.
3. The height and top of the body are smoothed over time, which bridges the damaged frames.
4. The body is then made of all the blobs that lie where it is expected.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio._types import Bools, Floats, Ints
from skseqbio.gait.runs import Blobs, Runs, extent, find_blobs, find_runs

MIN_HEIGHT = 12  # In pixels. Anything shorter is a speck.
_STRIDE_FRAMES = 25  # The walker's size is smoothed over about one stride of ordinary video.

# Which blobs are parts of the body in the first guess. Looser limits lose fewer heads and feet, but
# take in more clutter.
_MIN_PART_AREA = 0.015  # As a fraction of the largest blob's area.
_MAX_SIDEWAYS_GAP = 0.02  # In heights of the parts found so far.
_MAX_VERTICAL_GAP = 1.5  # In square roots of the part's area: a neck for a head, say.
_MAX_OFF_AXIS = 0.1  # For a head or chest, in square roots of the largest blob's area.
_MAX_CHAINED_PARTS = 3
# The same trade-off once the body's place is known, in body heights.
_MAX_FINAL_GAP, _MIN_FINAL_SIZE = 0.08, 0.025

# Static blobs are scenery only if another blob is large enough and travels far enough. Otherwise
# they may be a person who stands.
_MIN_MOVER_AREA = 0.1  # As a fraction of the largest static blob's area.
_MIN_TRAVEL_ACROSS, _MIN_TRAVEL_DOWN = 0.5, 0.25  # In heights of the moving blob.

# The body's area in a usable frame. Looser limits keep more frames, including damaged ones.
_MAX_AREA_OF_FRAME = 0.9
_MIN_AREA_OF_USUAL = 0.08
_AREA_OF_NEIGHBOURS = (0.35, 2.5)
# A walk is cropped already if the body fills this much of the height, and is this near the middle.
_CROPPED_HEIGHT, _CROPPED_OFFSET = 0.85, 0.2
_MOST_FRAMES = 0.75  # What holds in this fraction of the frames is taken to hold throughout.

# Tolerances in body heights. Tighter ones would mistake the bobbing of a walk for damage.
_INTACT_TOLERANCE = 0.05  # Of an undamaged body's height.
_POSITION_TOLERANCE = 0.08  # Of the position of the head or the feet.
_INLIER_TOLERANCE, _OUTLIER_TOLERANCE = 0.04, 0.07  # From the height on a straight path.
_TREND_TOLERANCES = (0.2, 0.1, 0.07)  # From the local trend, in each round of reweighting.
_MAX_LINE_POINTS = 32  # The time to fit the straight path grows with the cube of this.
_RIDGE = 4  # Shrinks slopes, so that the bobbing in a few frames cannot pass for a trend.
_UPPER_BODY = 0.55  # The legs swing, so only this part of the height gives the body's axis.
_MIN_UPPER_AREA = 0.6  # With less than this fraction of its usual area, the axis is interpolated.


class Track(NamedTuple):
    """The walker in each usable frame. ``runs.frame`` counts only those frames."""

    runs: Runs
    time: Ints
    top: Floats
    height: Floats
    centre: Floats


class _Boxes(NamedTuple):
    top: Ints
    bottom: Ints
    left: Ints
    right: Ints


def has_walker(masks: NDArray[np.bool_]) -> bool:
    """Whether `SilhouetteCleaner` would keep any frame of a walk.

    Parameters
    ----------
    masks : ndarray of bool, of shape (n_frames, height, width)

    Returns
    -------
    bool
        False if every frame is blank, holds only specks, or is cut by the border.
    """
    return track_walker(masks) is not None


def track_walker(masks: NDArray[np.bool_]) -> Track | None:
    """Find the walker's pixels, size and place, or None if no frame shows a whole person."""
    runs = find_runs(masks)
    if not len(runs.frame):
        return None
    blobs, blob_of_run = find_blobs(runs)
    n_frames = len(masks)
    movable = ~_is_scenery(blobs, n_frames)
    is_largest = _is_largest(blobs, movable, n_frames)
    parts = _gather_parts(blobs, is_largest, movable, n_frames)
    boxes = _boxes(blobs, parts, n_frames)
    area = np.bincount(blobs.frame[parts], blobs.area[parts], minlength=n_frames).astype(float)

    time = _usable_frames(boxes, area, masks.shape[1:])
    if not len(time):
        return None
    top, height, intact = _top_and_height(time, boxes.top[time], boxes.bottom[time], area[time])

    new_number = np.full(n_frames, -1)
    new_number[time] = np.arange(len(time))
    frame = new_number[blobs.frame]
    level = ((blobs.top + blobs.bottom) / 2 - top[frame]) / height[frame]
    gap = _gap(blobs.left, blobs.right, boxes.left[blobs.frame], boxes.right[blobs.frame])
    is_near = (level > 0) & (level < 1) & (gap < _MAX_FINAL_GAP * height[frame])
    is_large = blobs.area > (_MIN_FINAL_SIZE * height[frame]) ** 2
    is_body = (is_near & is_large) | is_largest
    runs = runs.select(((frame >= 0) & movable & is_body)[blob_of_run])
    runs = runs._replace(frame=new_number[runs.frame])
    return Track(runs, time, top, height, _body_axis(runs, time, top, height, intact))


def _is_largest(blobs: Blobs, among: Bools, n_frames: int) -> Bools:
    """Mark each frame's largest blob among the given ones. A tie goes to the last."""
    rank = (blobs.area * len(among) + np.arange(len(among))) * among
    best = np.zeros(n_frames)
    np.maximum.at(best, blobs.frame, rank)
    return among & (rank == best[blobs.frame])


def _is_scenery(blobs: Blobs, n_frames: int) -> Bools:
    """Mark the blobs whose box stays the same while something of a person's size travels."""
    sides = (blobs.top, blobs.bottom, blobs.left, blobs.right)
    box = np.ravel_multi_index(sides, [side.max() + 1 for side in sides])
    _, same_box, count = np.unique(box, return_inverse=True, return_counts=True)
    still = count[same_box] > max(n_frames / 3, 3)
    mover = _is_largest(blobs, ~still, n_frames)
    mover &= blobs.area > _MIN_MOVER_AREA * blobs.area[still].max(initial=0)
    if not still.any() or mover.sum() < max(n_frames / 4, 3):
        return np.zeros_like(still)
    low, high = np.percentile([side[mover] for side in sides], [10, 90], axis=1)
    _, down, left, right = (high - low) / np.median((blobs.bottom - blobs.top)[mover])
    return still & (min(left, right) > _MIN_TRAVEL_ACROSS or down > _MIN_TRAVEL_DOWN)


def _gather_parts(blobs: Blobs, is_largest: Bools, movable: Bools, n_frames: int) -> Bools:
    """Mark each frame's largest blob, and those that continue it upward or downward."""
    largest_in_frame = np.zeros(n_frames, dtype=np.intp)
    largest_in_frame[blobs.frame[is_largest]] = np.flatnonzero(is_largest)
    main = largest_in_frame[blobs.frame]
    candidates = movable & (blobs.area > _MIN_PART_AREA * blobs.area[main])
    # Feet may be far to one side, but a chest or a head is on the body's axis.
    off_axis = _gap(blobs.left, blobs.right, blobs.centre[main], blobs.centre[main])
    is_on_axis = off_axis < _MAX_OFF_AXIS * np.sqrt(blobs.area[main])
    candidates &= (blobs.top >= blobs.top[main]) | is_on_axis
    reach = _MAX_VERTICAL_GAP * np.sqrt(blobs.area)
    parts = is_largest.copy()
    for _ in range(_MAX_CHAINED_PARTS):
        top, bottom, left, right = (side[blobs.frame] for side in _boxes(blobs, parts, n_frames))
        in_line = _gap(blobs.left, blobs.right, left, right) < _MAX_SIDEWAYS_GAP * (bottom - top)
        parts |= candidates & in_line & (_gap(blobs.top, blobs.bottom, top, bottom) < reach)
    return parts


def _gap(low: Ints, high: Ints, other_low: NDArray[Any], other_high: NDArray[Any]) -> NDArray[Any]:
    """The distance between two intervals, which is negative if they overlap."""
    return np.maximum(low - other_high, other_low - high)


def _boxes(blobs: Blobs, parts: Bools, n_frames: int) -> _Boxes:
    frame = blobs.frame[parts]
    return _Boxes(
        *extent(frame, n_frames, blobs.top[parts], blobs.bottom[parts]),
        *extent(frame, n_frames, blobs.left[parts], blobs.right[parts]),
    )


def _usable_frames(boxes: _Boxes, area: NDArray[np.number], shape: tuple[int, ...]) -> Ints:
    """The frames that hold a person whom the border does not cut."""
    height = boxes.bottom - boxes.top
    usable = (height >= MIN_HEIGHT) & (area < _MAX_AREA_OF_FRAME * shape[0] * shape[1])
    if not usable.any():
        return np.flatnonzero(usable)
    # Weighting by size finds the person's size even if most frames hold only clutter.
    usual = np.quantile(area[usable], 0.5, weights=height[usable] ** 2, method="inverted_cdf")
    usable &= area > _MIN_AREA_OF_USUAL * usual

    off_centre = np.abs((boxes.left + boxes.right) / 2 - shape[1] / 2)[usable]
    is_cropped = np.median(height[usable]) > _CROPPED_HEIGHT * shape[0]
    if not (is_cropped and np.quantile(off_centre, _MOST_FRAMES) < _CROPPED_OFFSET * shape[1]):
        usable &= (boxes.left > 0) & (boxes.right < shape[1])
        for touches in (boxes.top == 0, boxes.bottom == shape[0]):
            # If the body nearly always touches this edge, the camera was simply aimed that way.
            if (usable & touches).sum() < _MOST_FRAMES * usable.sum():
                usable &= ~touches
    time = np.flatnonzero(usable)
    if not len(time):
        return time
    ratio = area[time] / ndimage.median_filter(area[time], _STRIDE_FRAMES, mode="mirror")
    return time[(ratio > _AREA_OF_NEIGHBOURS[0]) & (ratio < _AREA_OF_NEIGHBOURS[1])]


def _top_and_height(
    time: Ints, top: Ints, bottom: Ints, area: Floats
) -> tuple[Floats, Floats, Bools]:
    """The body's smoothed top and height, and which frames show both its head and its feet."""
    # The distance from the camera changes linearly, and the height is proportional to its inverse.
    height = 1 / _robust_trend(time, 1 / _mend_heights(time, bottom - top, area))
    error = np.abs((bottom - top) / height - 1)
    intact = error <= max(_INTACT_TOLERANCE, error.min())

    # Under perspective the top is a linear function of the height, which a regression finds.
    growth = height - height[intact].mean()
    shift = growth * (growth[intact] @ top[intact]) / ((growth**2 + _RIDGE)[intact].sum())
    expected = shift + np.interp(time, time[intact], (top - shift)[intact])

    # Trust the head or the feet, whichever agrees better with the expected top.
    from_feet = bottom - height
    nearer = np.where(np.abs(top - expected) <= np.abs(from_feet - expected), top, from_feet)
    is_in_place = np.abs(nearer - expected) < _POSITION_TOLERANCE * height
    return np.where(is_in_place, nearer, expected), height, intact


def _body_axis(runs: Runs, time: Ints, top: Floats, height: Floats, intact: Bools) -> Floats:
    """The mean column of the upper body."""
    is_upper = runs.row < (top + _UPPER_BODY * height)[runs.frame]
    length = (runs.stop - runs.start) * np.where(is_upper, 1, 1e-6)
    area = np.bincount(runs.frame, length)
    centre = np.bincount(runs.frame, length * (runs.start + runs.stop) / 2) / area
    relative_area = area / height**2
    whole = relative_area >= _MIN_UPPER_AREA * np.median(relative_area[intact])
    return np.where(whole, centre, np.interp(time, time[whole], centre[whole]))


def _mend_heights(time: Ints, height: Ints, area: Floats) -> Floats:
    """Replace the heights that disagree both with a straight path and with the body's area.

    This bridges damage that lasts too long for a local trend to ignore.
    """
    tried = slice(None, None, len(time) // _MAX_LINE_POINTS + 1)
    if len(time[tried]) < 3:
        return height.astype(np.float64)
    distance = _best_line(time[tried], 1 / height[tried], time)
    on_path = 1 / np.maximum(distance, 0.5 / height.max())
    from_area = np.sqrt(area) * np.median(height / np.sqrt(area))
    is_off_path = np.abs(height / on_path - 1) > _OUTLIER_TOLERANCE
    area_agrees_with_path = np.abs(on_path - from_area) < np.abs(height - from_area)
    return np.where(is_off_path & area_agrees_with_path, on_path, height)


def _best_line(time: Ints, values: Floats, at: Ints) -> Floats:
    """Fit a line as RANSAC does, but trying every pair of points, and evaluate it ``at`` times."""
    first, second = np.triu_indices(len(time), 1)
    slopes = (values[second] - values[first]) / (time[second] - time[first])
    lines = values[first, None] + slopes[:, None] * (time - time[first, None])
    best = np.minimum(np.abs(lines / values - 1), _INLIER_TOLERANCE).sum(axis=1).argmin()
    return values[first[best]] + slopes[best] * (at - time[first[best]])


def _robust_trend(time: Ints, values: Floats) -> Floats:
    """A local linear regression of positive values, with Tukey's biweight against outliers."""
    trend = ndimage.median_filter(values, _STRIDE_FRAMES, mode="mirror")
    t = time - time.mean()
    for tolerance in _TREND_TOLERANCES:
        weight = np.maximum(1 - ((values / trend - 1) / tolerance) ** 2, 0) ** 2 + 1e-6
        terms = weight * np.stack([np.ones_like(t), t, t * t, values, t * values])
        sums = ndimage.gaussian_filter1d(terms, _STRIDE_FRAMES / 2, mode="constant", truncate=3)
        mean_time, mean_square_time, mean_value, mean_product = sums[1:] / sums[0]
        covariance = mean_product - mean_time * mean_value
        slope = covariance / (mean_square_time - mean_time**2 + _RIDGE)
        trend = (mean_value + slope * (t - mean_time)).clip(values.min(), values.max())
    return trend
