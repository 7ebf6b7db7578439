"""Follow each person from frame to frame, and cut their track into crossings.

A crossing is a part of a track in which the person walks in one direction. Each becomes one walk.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from skseqbio._types import Floats, Ints
from skseqbio.video.bodies import Detection

_STEP_FRAMES = 13  # The length of one step. Sizes and speeds are smoothed over this many frames.
_MAX_TRACK_FRAMES = 1500  # Bounds the memory that someone who never leaves can take.
_MAX_ABSENCE = 40  # In frames. Passing behind someone takes about a second.
# Each of these alone makes a detection someone else's. Looser limits break fewer tracks, but
# join different people more often.
_MAX_DISTANCE = 0.6  # From the expected position, in body heights.
_MAX_GROWTH = 0.4  # The change in the logarithm of the height.
_MAX_COLOUR_CHANGE = 90  # In grey levels.

MIN_CROSSING_FRAMES = 12
# In body heights. Lower limits keep more walks, but also people who shuffle and things that move.
_MIN_CROSSING_LENGTH = 0.4
_MIN_SPEED = 0.004  # Per frame. Walking covers about 0.03.
_MIN_LEG_MOTION = 0.008  # The standard deviation over time of the spread of the shins.
# A mask is faulty if it differs from the running median by more than these fractions.
_MAX_HEIGHT_ERROR, _MAX_AREA_ERROR = 0.1, 0.35


@dataclass(eq=False)
class Track:
    """The detections of one person, and the numbers of their frames."""

    times: list[int] = field(default_factory=list)
    detections: list[Detection] = field(default_factory=list)

    def select(self, indices: Ints) -> "Track":
        return Track([self.times[i] for i in indices], [self.detections[i] for i in indices])

    def has_ended(self, time: int) -> bool:
        # A short track ends sooner, so that a few false detections do not claim a real walker.
        patience = min(_MAX_ABSENCE, 3 * len(self.times))
        return time - self.times[-1] > patience or len(self.times) == _MAX_TRACK_FRAMES

    def expected_axis(self, time: int) -> float:
        """The column that the person reaches by then, if they keep their speed."""
        first = max(0, len(self.times) - _STEP_FRAMES)
        travel = self.detections[-1].axis - self.detections[first].axis
        speed = travel / max(self.times[-1] - self.times[first], 1)
        return self.detections[-1].axis + speed * (time - self.times[-1])

    def cost(self, detection: Detection, time: int) -> float:
        """How unlike this person a detection is. From 1 upward, it is someone else."""
        recent = self.detections[-_STEP_FRAMES:]
        height = sorted(each.box.height for each in recent)[len(recent) // 2]
        across = detection.axis - self.expected_axis(time)
        down = detection.box.top - recent[-1].box.top
        terms = (
            np.hypot(across, down) / height / _MAX_DISTANCE,
            np.log(detection.box.height / height) / _MAX_GROWTH,
            np.abs(detection.colours - recent[-1].colours).mean(axis=1).max() / _MAX_COLOUR_CHANGE,
        )
        return float(np.linalg.norm(terms))

    def is_expected_in(self, detection: Detection, time: int) -> bool:
        """Whether the person should be within a detection's box, if the track is long enough."""
        box, last = detection.box, self.detections[-1].box
        return (
            len(self.times) >= _STEP_FRAMES // 2
            and box.left <= self.expected_axis(time) < box.right
            and box.top <= last.top + last.height / 2 < box.bottom
        )


def follow(frames: Iterable[list[Detection]]) -> Iterator[Track]:
    """Link the flawless detections of successive frames, and yield each track once it has ended."""
    tracks: list[Track] = []
    for time, detections in enumerate(frames):
        yield from (track for track in tracks if track.has_ended(time))
        tracks = [track for track in tracks if not track.has_ended(time)]
        usable = [d for d in detections if d.flaw is None and not _is_two_people(d, tracks, time)]
        owners = _assign(usable, tracks, time)
        for index, detection in enumerate(usable):
            if index not in owners:
                owners[index] = Track()
                tracks.append(owners[index])
            owners[index].times.append(time)
            owners[index].detections.append(detection)
    yield from tracks


def _is_two_people(detection: Detection, tracks: list[Track], time: int) -> bool:
    """Whether two people who have been seen at the same time are both expected in one detection."""
    expected = [track for track in tracks if track.is_expected_in(detection, time)]
    return any(
        max(one.times[0], other.times[0]) < min(one.times[-1], other.times[-1])
        for one, other in combinations(expected, 2)
    )


def _assign(detections: list[Detection], tracks: list[Track], time: int) -> dict[int, Track]:
    """Match detections, by their indices, to different tracks at the least total cost."""
    costs = np.array([[track.cost(each, time) for track in tracks] for each in detections])
    costs = costs.reshape(len(detections), len(tracks)).clip(max=1)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {int(row): tracks[column] for row, column in pairs if costs[row, column] < 1}


def crossings(track: Track, keep_stationary: bool) -> list[Track]:
    """Cut a track where the walker turns back, and drop the frames spent standing."""
    track = _without_faulty_masks(track)
    if len(track.times) < MIN_CROSSING_FRAMES:
        return []
    heights = np.array([each.box.height for each in track.detections], dtype=float)
    across = np.array([each.axis for each in track.detections]) / np.median(heights)
    # From a few metres away, the logarithm of the height grows by about a third for each body
    # height that a person walks toward the camera.
    toward = 3 * np.log(_smoothed(heights))
    travel_toward = np.ptp(np.quantile(toward, [0.2, 0.8]))

    if np.ptp(across) >= max(_MIN_CROSSING_LENGTH, travel_toward / 2):
        speed = abs(_smoothed(np.gradient(across, track.times)))
        parts = [_while_moving(part, speed[part]) for part in _split_at_turns(across)]
    elif travel_toward >= _MIN_CROSSING_LENGTH:
        parts = _split_at_turns(toward)
    else:
        parts = [np.arange(len(heights))] if keep_stationary else []
    long_enough = [track.select(part) for part in parts if len(part) >= MIN_CROSSING_FRAMES]
    return [part for part in long_enough if _leg_motion(part) >= _MIN_LEG_MOTION]


def _smoothed(values: Floats) -> Floats:
    return ndimage.uniform_filter1d(values, _STEP_FRAMES, mode="nearest")


def _without_faulty_masks(track: Track) -> Track:
    def error(values: list[int]) -> NDArray[np.float64]:
        return abs(values / ndimage.median_filter(values, 2 * _STEP_FRAMES + 1, mode="mirror") - 1)

    is_sound = error([each.box.height for each in track.detections]) < _MAX_HEIGHT_ERROR
    is_sound &= error([int(each.pixels.sum()) for each in track.detections]) < _MAX_AREA_ERROR
    return track.select(np.flatnonzero(is_sound))


def _split_at_turns(position: Floats) -> list[Ints]:
    """Split the indices at each extreme from which the position goes back a crossing's length."""
    turns: list[int] = []
    lowest = highest = direction = 0
    for index, value in enumerate(position):
        lowest = index if value < position[lowest] else lowest
        highest = index if value > position[highest] else highest
        if direction <= 0 and value - position[lowest] >= _MIN_CROSSING_LENGTH:
            turns.append(lowest)
            direction, highest = 1, index
        elif direction >= 0 and position[highest] - value >= _MIN_CROSSING_LENGTH:
            turns.append(highest)
            direction, lowest = -1, index
    # The first extreme is where the walk starts.
    return np.split(np.arange(len(position)), [turn + 1 for turn in turns[1:]])


def _while_moving(indices: Ints, speed: Floats) -> Ints:
    walking_speed = float(np.quantile(speed, 0.95))
    return indices[speed > max(_MIN_SPEED, 0.3 * walking_speed)]


def _leg_motion(track: Track) -> float:
    """How much the spread of the shins varies, in body heights."""
    spreads = []
    for detection in track.detections:
        _, columns = np.nonzero(detection.pixels[3 * detection.box.height // 4 :])
        spreads.append(columns.std() / detection.box.height)
    return float(np.std(spreads))
