"""Follow one walker from frame to frame, and cut the path into crossings."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio.datasets._figures import Figure

FEWEST_FRAMES = 12
_MOST_FRAMES = 1500  # Bounds the memory of a figure that never leaves.
_LONGEST_ABSENCE = 8
_FRAMES_COMPARED = 4
_STEP = 13  # Frames in which a walker bobs up and down once.
# In body heights. Walking covers about 0.03 a frame.
_LONGEST_JUMP = 0.6
_SHORTEST_CROSSING = 0.4
_SLOWEST_STEP = 0.004


class WalkerFinder:
    """Picks the one moving figure out of each mask of a video, and counts what it has seen."""

    def __init__(self) -> None:
        self.n_frames = self.n_alone = self.n_crowded = 0
        self.shape: tuple[int, ...] = ()
        self._recent: deque[NDArray[np.bool_]] = deque(maxlen=_FRAMES_COMPARED)

    def choose(self, figures: list[Figure], mask: NDArray[np.bool_]) -> Figure | None:
        """The walker among the next mask's figures, or None if there is nobody or more than one."""
        changed = mask ^ self._recent[0] if self._recent else mask
        self._recent.append(mask)
        self.n_frames += 1
        self.shape = mask.shape
        if not figures:
            return None
        # Something that was put down or taken away differs from the background, but keeps still.
        motion = [np.count_nonzero(changed[f.window] & f.pixels) for f in figures]
        walker = figures[int(np.argmax(motion))]
        n_walkers = sum(
            figure.height > 0.7 * walker.height and moved > 0.4 * max(motion)
            for figure, moved in zip(figures, motion, strict=True)
        )
        if n_walkers > 1:
            self.n_crowded += 1
            return None
        self.n_alone += 1
        return walker


def follow(figures: Iterable[Figure | None]) -> Iterator[list[Figure]]:
    """Group the figures of successive frames into unbroken paths."""
    path: list[Figure] = []
    absence = 0
    for figure in figures:
        if figure is not None and path and not _continues(path[-1], figure):
            figure = None if absence < 2 else figure  # One stray frame must not cut a walk.
            ended = figure is not None
        else:
            ended = absence > _LONGEST_ABSENCE or len(path) == _MOST_FRAMES
        if ended and path:
            yield path
            path = []
        if figure is None:
            absence += 1
        else:
            path.append(figure)
            absence = 0
    if path:
        yield path


def crossings(path: list[Figure], keep_stationary: bool) -> list[list[Figure]]:
    """Cut a path where the walker turns back, and drop the frames spent standing."""
    if len(path) < FEWEST_FRAMES:
        return []
    heights = ndimage.median_filter([float(f.height) for f in path], _STEP, mode="nearest")
    axes = ndimage.median_filter([f.axis for f in path], 5, mode="nearest")
    across = axes / np.median(heights)
    # Someone who walks at the camera from a few metres grows by about a third a body height.
    along = 3 * np.log(ndimage.uniform_filter1d(heights, _STEP, mode="nearest"))
    growth = np.ptp(np.quantile(along, [0.2, 0.8]))
    if np.ptp(across) >= max(_SHORTEST_CROSSING, growth / 2):
        speed = np.abs(np.gradient(ndimage.uniform_filter1d(across, 9, mode="nearest")))
        legs = [_while_moving(leg, speed[leg]) for leg in _one_way_legs(across)]
    elif growth >= _SHORTEST_CROSSING:
        legs = _one_way_legs(along)
    else:
        legs = [np.arange(len(path))] if keep_stationary else []
    return [[path[i] for i in leg] for leg in legs if len(leg) >= FEWEST_FRAMES]


def _one_way_legs(position: NDArray[np.float64]) -> list[NDArray[np.intp]]:
    return np.split(np.arange(len(position)), [i + 1 for i in _turning_points(position)[1:]])


def _while_moving(leg: NDArray[np.intp], speed: NDArray[np.float64]) -> NDArray[np.intp]:
    return leg[speed > max(_SLOWEST_STEP, 0.3 * np.quantile(speed, 0.95))]


def _continues(last: Figure, figure: Figure) -> bool:
    return abs(figure.axis - last.axis) <= _LONGEST_JUMP * max(last.height, figure.height)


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
