"""Follow one walker through a walk's masks, among clutter and in pieces."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio._types import Bools, Floats, Ints
from skseqbio.gait.body_line import STRIDE_FRAMES, body_axis, vertical_track
from skseqbio.gait.runs import Blobs, Runs, extent, find_blobs, find_runs

#: Anything shorter, in pixels, is a speck and no person.
MIN_HEIGHT = 12
# The rest trade lost heads and feet against clutter that is taken for body.
# A piece belongs to a body whose place is known if it is this near and large, in body heights.
_NEAR, _SMALLEST_PIECE = 0.08, 0.025
# Before that, it must have this share of the main blob's area, and lie this near its line. A piece
# may be this many times its own side away: a head across a neck, a chest across a waist.
_SMALLEST_PART, _IN_LINE, _ON_AXIS, _REACH = 0.015, 0.02, 0.1, 1.5
_MOST_PIECES_IN_A_ROW = 3
# Something is a walker if it has this share of the scenery's area, and travels so many heights.
_SMALLEST_MOVER, _TRAVEL_ACROSS, _TRAVEL_DOWN = 0.1, 0.5, 0.25
# A usable frame's area, as shares of the picture, of the usual area, and of its neighbours'.
_FULLEST, _EMPTIEST, _AREA_CHANGE = 0.9, 0.08, (0.35, 2.5)
# Frames are cropped already if the body has this share of their height, and stays near the middle.
_CROPPED_HEIGHT, _CROPPED_OFFSET = 0.85, 0.2
_MOSTLY = 0.75


class Track(NamedTuple):
    """The walker in each usable frame. ``runs.frame`` counts those frames alone."""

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
    movable = ~_is_scenery(blobs, len(masks))
    parts = _gather_parts(blobs, movable, len(masks))
    boxes = _boxes(blobs, parts, len(masks))
    area = np.bincount(blobs.frame[parts], blobs.area[parts], minlength=len(masks))
    time = _usable_frames(boxes, area, masks.shape[1:])
    if not len(time):
        return None
    top, height, intact = vertical_track(
        time, boxes.top[time], boxes.bottom[time], 1.0 * area[time]
    )

    # Now that the body's place is known, its parts are whatever lies there.
    new_number = np.full(len(masks), -1)
    new_number[time] = np.arange(len(time))
    frame = new_number[blobs.frame]
    level = ((blobs.top + blobs.bottom) / 2 - top[frame]) / height[frame]
    gap = _gap(blobs.left, blobs.right, boxes.left[blobs.frame], boxes.right[blobs.frame])
    is_near = (level > 0) & (level < 1) & (gap < _NEAR * height[frame])
    is_large = blobs.area > (_SMALLEST_PIECE * height[frame]) ** 2
    is_body = (is_near & is_large) | _is_largest(blobs, movable, len(masks))
    runs = runs.select(((frame >= 0) & movable & is_body)[blob_of_run])
    runs = runs._replace(frame=new_number[runs.frame])
    return Track(runs, time, top, height, body_axis(runs, time, top, height, intact))


def _is_largest(blobs: Blobs, among: Bools, n_frames: int) -> Bools:
    """Each frame's largest blob, of these. A tie goes to the last."""
    rank = (blobs.area * len(among) + np.arange(len(among))) * among
    best = np.zeros(n_frames)
    np.maximum.at(best, blobs.frame, rank)
    return among & (rank == best[blobs.frame])


def _is_scenery(blobs: Blobs, n_frames: int) -> Bools:
    """Blobs that stay put while something of a person's size travels."""
    sides = (blobs.top, blobs.bottom, blobs.left, blobs.right)
    box = np.ravel_multi_index(sides, [side.max() + 1 for side in sides])
    _, same_box, count = np.unique(box, return_inverse=True, return_counts=True)
    still = count[same_box] > max(n_frames / 3, 3)
    mover = _is_largest(blobs, ~still, n_frames)
    mover &= blobs.area > _SMALLEST_MOVER * blobs.area[still].max(initial=0)
    if not still.any() or mover.sum() < max(n_frames / 4, 3):
        return np.zeros_like(still)
    low, high = np.percentile([side[mover] for side in sides], [10, 90], axis=1)
    _, down, left, right = (high - low) / np.median((blobs.bottom - blobs.top)[mover])
    return still & (min(left, right) > _TRAVEL_ACROSS or down > _TRAVEL_DOWN)


def _gather_parts(blobs: Blobs, movable: Bools, n_frames: int) -> Bools:
    """Each frame's largest blob, with those that continue it upward or downward."""
    parts = _is_largest(blobs, movable, n_frames)
    main = np.zeros(n_frames, dtype=np.intp)
    main[blobs.frame[parts]] = np.flatnonzero(parts)
    main = main[blobs.frame]
    candidates = movable & (blobs.area > _SMALLEST_PART * blobs.area[main])
    # Feet may be far to one side, but a chest or a head is on the body's axis.
    off_axis = np.maximum(blobs.left - blobs.centre[main], blobs.centre[main] - blobs.right)
    candidates &= (blobs.top >= blobs.top[main]) | (off_axis < _ON_AXIS * np.sqrt(blobs.area[main]))
    reach = _REACH * np.sqrt(blobs.area)
    for _ in range(_MOST_PIECES_IN_A_ROW):
        top, bottom, left, right = (side[blobs.frame] for side in _boxes(blobs, parts, n_frames))
        in_line = _gap(blobs.left, blobs.right, left, right) < _IN_LINE * (bottom - top)
        parts |= candidates & in_line & (_gap(blobs.top, blobs.bottom, top, bottom) < reach)
    return parts


def _gap(low: Ints, high: Ints, other_low: Ints, other_high: Ints) -> Ints:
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
    usable = (height >= MIN_HEIGHT) & (area < _FULLEST * shape[0] * shape[1])
    if not usable.any():
        return np.flatnonzero(usable)
    # Weighting by area finds the person's size even if most frames hold only clutter.
    usual = np.quantile(area[usable], 0.5, weights=height[usable] ** 2, method="inverted_cdf")
    usable &= area > _EMPTIEST * usual

    off_centre = np.abs((boxes.left + boxes.right) / 2 - shape[1] / 2)[usable]
    is_cropped = np.median(height[usable]) > _CROPPED_HEIGHT * shape[0]
    if not (is_cropped and np.quantile(off_centre, _MOSTLY) < _CROPPED_OFFSET * shape[1]):
        usable &= (boxes.left > 0) & (boxes.right < shape[1])
        for touches in (boxes.top == 0, boxes.bottom == shape[0]):
            # A head or feet at the edge nearly throughout is how the camera was aimed.
            if (usable & touches).sum() < _MOSTLY * usable.sum():
                usable &= ~touches
    time = np.flatnonzero(usable)
    if not len(time):
        return time
    share = area[time] / ndimage.median_filter(area[time], STRIDE_FRAMES, mode="mirror")
    return time[(share > _AREA_CHANGE[0]) & (share < _AREA_CHANGE[1])]
