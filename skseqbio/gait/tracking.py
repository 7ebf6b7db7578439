"""Follow one walker through a walk's masks, among clutter and in pieces."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio.gait.runs import Blobs, Indices, Runs, Values, extent, find_blobs, find_runs

Flags = NDArray[np.bool_]

#: Anything shorter, in pixels, is a speck and no person.
MIN_HEIGHT = 12
#: Frames over which the walker's size is judged: about one stride of ordinary video.
_WINDOW = 25


class Track(NamedTuple):
    """The walker in each usable frame. ``runs.frame`` counts those frames alone."""

    runs: Runs
    time: Indices
    top: Values
    height: Values
    centre: Values


class _Boxes(NamedTuple):
    top: Indices
    bottom: Indices
    left: Indices
    right: Indices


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
    movable = ~_is_scenery(blobs, len(masks))
    parts = _gather_parts(blobs, movable, len(masks))
    boxes = _boxes(blobs, parts, len(masks))
    area = np.bincount(blobs.frame[parts], blobs.area[parts], minlength=len(masks))
    time = _usable_frames(boxes, area, masks.shape[1:])
    if not len(time):
        return None
    top, height, intact = _vertical_track(time, boxes.top[time], boxes.bottom[time], area[time])

    # Now that the body's place is known, its parts are whatever lies there.
    slot = np.full(len(masks), -1)
    slot[time] = np.arange(len(time))
    at = slot[blobs.frame]
    middle = ((blobs.top + blobs.bottom) / 2 - top[at]) / height[at]
    gap = _gap(blobs.left, blobs.right, boxes.left[blobs.frame], boxes.right[blobs.frame])
    near = (middle > 0) & (middle < 1) & (gap < 0.08 * height[at])
    large = blobs.area > (0.025 * height[at]) ** 2
    kept = (at >= 0) & movable & ((near & large) | _is_largest(blobs, movable, len(masks)))
    runs = runs.select(kept[blob_of_run])
    runs = runs._replace(frame=slot[runs.frame])
    return Track(runs, time, top, height, _centre(runs, time, top, height, intact))


def _is_largest(blobs: Blobs, among: Flags, n_frames: int) -> Flags:
    rank = (blobs.area * len(among) + np.arange(len(among))) * among
    best = np.zeros(n_frames)
    np.maximum.at(best, blobs.frame, rank)
    return among & (rank == best[blobs.frame])


def _is_scenery(blobs: Blobs, n_frames: int) -> Flags:
    """Blobs that stay put while something of a person's size travels."""
    sides = (blobs.top, blobs.bottom, blobs.left, blobs.right)
    box = np.ravel_multi_index(sides, [side.max() + 1 for side in sides])
    _, same_box, count = np.unique(box, return_inverse=True, return_counts=True)
    still = count[same_box] > max(n_frames / 3, 3)
    mover = _is_largest(blobs, ~still, n_frames)
    mover &= blobs.area > 0.1 * blobs.area[still].max(initial=0)
    if not still.any() or mover.sum() < max(n_frames / 4, 3):
        return np.zeros_like(still)
    low, high = np.percentile([side[mover] for side in sides], [10, 90], axis=1)
    height = np.median((blobs.bottom - blobs.top)[mover])
    moved_down, moved_across = (high - low)[1] / height, (high - low)[2:].min() / height
    return still & (moved_across > 0.5 or moved_down > 0.25)


def _gather_parts(blobs: Blobs, movable: Flags, n_frames: int) -> Flags:
    """Each frame's largest blob, with those that continue it upward or downward."""
    parts = _is_largest(blobs, movable, n_frames)
    main = np.zeros(n_frames, dtype=np.intp)
    main[blobs.frame[parts]] = np.flatnonzero(parts)
    main = main[blobs.frame]
    candidates = movable & (blobs.area > 0.015 * blobs.area[main])
    # Feet may be far to one side, but a chest or a head is on the body's axis.
    off_axis = np.maximum(blobs.left - blobs.centre[main], blobs.centre[main] - blobs.right)
    candidates &= (blobs.top >= blobs.top[main]) | (off_axis < 0.1 * np.sqrt(blobs.area[main]))
    # The larger a piece, the further off it may lie: a head across a neck, a chest across a waist.
    reach = 1.5 * np.sqrt(blobs.area)
    for _ in range(3):
        top, bottom, left, right = (side[blobs.frame] for side in _boxes(blobs, parts, n_frames))
        in_line = _gap(blobs.left, blobs.right, left, right) < 0.02 * (bottom - top)
        parts |= candidates & in_line & (_gap(blobs.top, blobs.bottom, top, bottom) < reach)
    return parts


def _gap(low: Indices, high: Indices, other_low: Indices, other_high: Indices) -> Indices:
    return np.maximum(low - other_high, other_low - high)


def _boxes(blobs: Blobs, parts: Flags, n_frames: int) -> _Boxes:
    frame = blobs.frame[parts]
    return _Boxes(
        *extent(frame, n_frames, blobs.top[parts], blobs.bottom[parts]),
        *extent(frame, n_frames, blobs.left[parts], blobs.right[parts]),
    )


def _usable_frames(boxes: _Boxes, area: NDArray[np.number], shape: tuple[int, ...]) -> Indices:
    """The frames that hold a person whom the border does not cut."""
    height = boxes.bottom - boxes.top
    usable = (height >= MIN_HEIGHT) & (area < 0.9 * shape[0] * shape[1])
    if not usable.any():
        return np.flatnonzero(usable)
    # Weighting by area finds the person's size even if most frames hold only clutter.
    usual = np.quantile(area[usable], 0.5, weights=height[usable] ** 2, method="inverted_cdf")
    usable &= area > 0.08 * usual

    off_centre = np.abs((boxes.left + boxes.right) / 2 - shape[1] / 2)[usable]
    is_cropped = np.median(height[usable]) > 0.85 * shape[0]
    if not (is_cropped and np.quantile(off_centre, 0.75) < 0.2 * shape[1]):
        usable &= (boxes.left > 0) & (boxes.right < shape[1])
        for touches in (boxes.top == 0, boxes.bottom == shape[0]):
            # A head or feet at the edge nearly throughout is how the camera was aimed.
            if (usable & touches).sum() < 0.75 * usable.sum():
                usable &= ~touches
    time = np.flatnonzero(usable)
    if not len(time):
        return time
    share = area[time] / ndimage.median_filter(area[time], _WINDOW, mode="mirror")
    return time[(share > 0.35) & (share < 2.5)]


def _vertical_track(
    time: Indices, top: Indices, bottom: Indices, area: NDArray[np.number]
) -> tuple[Values, Values, Flags]:
    """The top and height of the body, bridged over frames that lack its head or feet."""
    height = 1 / _robust_trend(time, 1 / _mend_heights(time, bottom - top, area))
    error = np.abs((bottom - top) / height - 1)
    intact = error <= max(0.05, error.min())
    # Under perspective the top moves in step with the height.
    growth = height - height[intact].mean()
    shift = growth * (growth[intact] @ top[intact]) / ((growth**2 + 4)[intact].sum())
    expected = shift + np.interp(time, time[intact], (top - shift)[intact])
    from_feet = bottom - height
    nearer = np.where(np.abs(top - expected) <= np.abs(from_feet - expected), top, from_feet)
    return np.where(np.abs(nearer - expected) < 0.08 * height, nearer, expected), height, intact


def _mend_heights(time: Indices, height: Indices, area: NDArray[np.number]) -> Values:
    """Replace heights that a straight path and the body's area both speak against.

    This bridges damage that lasts too long for a local trend to ignore.
    """
    some = slice(None, None, len(time) // 32 + 1)
    if len(time[some]) < 3:
        return height.astype(np.float64)
    # On a straight path the distance, and so the inverse of the height, is linear in time.
    t, distance = time[some], 1 / height[some]
    first, second = np.triu_indices(len(t), 1)
    slopes = (distance[second] - distance[first]) / (t[second] - t[first])
    # Of the lines through two frames, take the one that most others agree with.
    lines = distance[first, None] + slopes[:, None] * (t - t[first, None])
    best = np.minimum(np.abs(lines / distance - 1), 0.04).sum(axis=1).argmin()
    line = distance[first[best]] + slopes[best] * (time - t[first[best]])
    straight = 1 / np.maximum(line, 0.5 / height.max())
    from_area = np.sqrt(area) * np.median(height / np.sqrt(area))
    is_wrong = np.abs(height / straight - 1) > 0.07
    is_wrong &= np.abs(straight - from_area) < np.abs(height - from_area)
    return np.where(is_wrong, straight, height)


def _robust_trend(time: Indices, values: Values) -> Values:
    """A local straight line through positive values, which ignores those far from the rest."""
    trend = ndimage.median_filter(values, _WINDOW, mode="mirror")
    t = time - time.mean()
    for tolerance in (0.2, 0.1, 0.07):
        weight = np.maximum(1 - ((values / trend - 1) / tolerance) ** 2, 0) ** 2 + 1e-6
        moments = weight * np.stack([np.ones_like(t), t, t * t, values, t * values])
        sums = ndimage.gaussian_filter1d(moments, _WINDOW / 2, mode="constant", truncate=3)
        mean_t, mean_tt, mean, mean_tv = sums[1:] / sums[0]
        # The added constant keeps the bobbing of a few frames from passing for a trend.
        slope = (mean_tv - mean_t * mean) / (mean_tt - mean_t**2 + 4)
        trend = (mean + slope * (t - mean_t)).clip(values.min(), values.max())
    return trend


def _centre(runs: Runs, time: Indices, top: Values, height: Values, intact: Flags) -> Values:
    """The column of the upper body, bridged over frames in which much of that is missing."""
    upper = runs.row < (top + 0.55 * height)[runs.frame]
    length = (runs.stop - runs.start) * np.where(upper, 1, 1e-6)
    area = np.bincount(runs.frame, length)
    centre = np.bincount(runs.frame, length * (runs.start + runs.stop) / 2) / area
    build = area / height**2
    whole = build >= 0.6 * np.median(build[intact])
    return np.where(whole, centre, np.interp(time, time[whole], centre[whole]))
