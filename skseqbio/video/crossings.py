"""Cut a person's path into crossings, and keep the frames in which they walk."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio.video.figures import Figure
from skseqbio.video.paths import Path

FEWEST_FRAMES = 12
_STEP = 13  # Frames in which a walker bobs up and down once.
# In body heights. Walking covers about 0.03 a frame.
_SHORTEST_CROSSING = 0.4
_SLOWEST_STEP = 0.004
# How far a frame may depart from its neighbours before it counts as a faulty mask.
_MOST_HEIGHT_CHANGE, _MOST_AREA_CHANGE = 0.1, 0.35
# The legs' width varies by this share of the height at least. That of a thing does not.
_LEAST_LEG_MOTION = 0.008


def crossings(path: Path, keep_stationary: bool) -> list[Path]:
    """Cut a path where the walker turns back, and drop the frames spent standing."""
    path = _without_faults(path)
    if len(path.times) < FEWEST_FRAMES:
        return []
    heights = ndimage.median_filter(
        [1.0 * f.box.height for f in path.figures], _STEP, mode="nearest"
    )
    axes = ndimage.median_filter([f.axis for f in path.figures], 5, mode="nearest")
    across = axes / np.median(heights)
    # Someone who walks at the camera from a few metres grows by about a third a body height.
    along = 3 * np.log(ndimage.uniform_filter1d(heights, _STEP, mode="nearest"))
    growth = np.ptp(np.quantile(along, [0.2, 0.8]))
    if np.ptp(across) >= max(_SHORTEST_CROSSING, growth / 2):
        pace = ndimage.uniform_filter1d(np.gradient(across, path.times), 9, mode="nearest")
        legs = [_while_moving(leg, abs(pace[leg])) for leg in _one_way_legs(across)]
    elif growth >= _SHORTEST_CROSSING:
        legs = _one_way_legs(along)
    else:
        legs = [np.arange(len(heights))] if keep_stationary else []
    parts = [path.select(leg) for leg in legs if len(leg) >= FEWEST_FRAMES]
    return [part for part in parts if _leg_motion(part.figures) >= _LEAST_LEG_MOTION]


def _leg_motion(figures: list[Figure]) -> float:
    """How much the spread of the shins varies, in body heights."""
    shins = (np.nonzero(figure.pixels[3 * figure.box.height // 4 :])[1] for figure in figures)
    heights = [figure.box.height for figure in figures]
    return float(np.std(np.array([columns.std() for columns in shins]) / heights))


def _without_faults(path: Path) -> Path:
    def change(values: list[int]) -> NDArray[np.float64]:
        return abs(values / ndimage.median_filter(values, 2 * _STEP + 1, mode="mirror") - 1)

    is_sound = change([f.box.height for f in path.figures]) < _MOST_HEIGHT_CHANGE
    is_sound &= change([int(f.pixels.sum()) for f in path.figures]) < _MOST_AREA_CHANGE
    return path.select(np.flatnonzero(is_sound))


def _one_way_legs(position: NDArray[np.float64]) -> list[NDArray[np.intp]]:
    return np.split(np.arange(len(position)), [i + 1 for i in _turning_points(position)[1:]])


def _while_moving(leg: NDArray[np.intp], speed: NDArray[np.float64]) -> NDArray[np.intp]:
    return leg[speed > max(_SLOWEST_STEP, 0.3 * np.quantile(speed, 0.95))]


def _turning_points(position: NDArray[np.float64]) -> list[int]:
    """The extremes from which the position goes one way for at least a shortest crossing."""
    turns: list[int] = []
    lowest = highest = direction = 0
    for index, value in enumerate(position):
        lowest = index if value < position[lowest] else lowest
        highest = index if value > position[highest] else highest
        if direction <= 0 and value - position[lowest] >= _SHORTEST_CROSSING:
            turns.append(lowest)
            direction, highest = 1, index
        elif direction >= 0 and position[highest] - value >= _SHORTEST_CROSSING:
            turns.append(highest)
            direction, lowest = -1, index
    return turns
