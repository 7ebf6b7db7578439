"""Tell which way a walker faces."""

import numpy as np
from numpy.typing import NDArray

from skseqbio.gait.tracking import Track

# Travel across the picture decides from this many body heights on, if it is this many times the
# growth. Else growth decides, from this change of the height's logarithm on.
_LEAST_TRAVEL, _TRAVEL_OVER_GROWTH, _LEAST_GROWTH = 0.25, 1.8, 0.15
#: The posture's cues are near ±0.1 from the side and 0 from the front, which is left as it is.
_FACES_LEFT = -0.015
# Rows, as shares of the height.
_HIPS, _KNEES, _SHINS, _SOLES = (0.4, 0.53), (0.6, 0.72), (0.8, 0.92), 0.9


def needs_mirroring(track: Track, frames: NDArray[np.float32]) -> bool:
    """Whether a walk goes to the left, or straight away from the camera.

    A silhouette from behind is the mirror image of one from the front, so both are turned round.
    ``frames`` are the track's aligned frames, which decide where the walker stays in place.
    """
    tenth = max(1, len(frames) // 10)
    start, end = np.median(track.centre[:tenth]), np.median(track.centre[-tenth:])
    travel = (end - start) / track.height.mean()
    growth = np.log(track.height[-1] / track.height[0])
    if abs(travel) > max(_LEAST_TRAVEL, _TRAVEL_OVER_GROWTH * abs(growth)):
        return bool(travel < 0)
    if abs(growth) > _LEAST_GROWTH:
        return bool(growth < 0)
    return _foot_slip(frames) + _knee_lead(frames.mean(axis=0)) < _FACES_LEFT


def _foot_slip(frames: NDArray[np.float32]) -> float:
    """How much the soles drift to the left: a planted foot moves backward under the body."""
    soles = frames[:, int(_SOLES * frames.shape[1]) :].sum(axis=1)
    before, after = soles[:-1], soles[1:]
    match_one_left = (after[:, :-1] * before[:, 1:]).sum()
    match_one_right = (after[:, 1:] * before[:, :-1]).sum()
    return float((match_one_left - match_one_right) / max((soles**2).sum(), 1e-6))


def _knee_lead(energy: NDArray[np.float32]) -> float:
    """How far the knees lie right of the line from hips to shins, in heights."""
    height, width = energy.shape

    def column(top: float, bottom: float) -> float:
        profile = energy[int(top * height) : int(bottom * height)].sum(axis=0) + 1e-6
        return float(np.average(np.arange(width), weights=profile)) / height

    return 2 * column(*_KNEES) - column(*_HIPS) - column(*_SHINS)
