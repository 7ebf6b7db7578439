"""Tell which way a walker faces."""

import numpy as np
from numpy.typing import NDArray

from skseqbio.gait.tracking import Track


def needs_mirroring(track: Track, frames: NDArray[np.float32]) -> bool:
    """Whether a walk goes to the left, or straight away from the camera.

    A silhouette from behind is the mirror image of one from the front, so both are turned round.
    ``frames`` are the track's aligned frames, which decide where the walker stays in place.
    """
    end = max(1, len(frames) // 10)
    travel = np.median(track.centre[-end:]) - np.median(track.centre[:end])
    travel /= track.height.mean()
    approach = np.log(track.height[-1] / track.height[0])
    if abs(travel) > max(0.25, 1.8 * abs(approach)):
        return bool(travel < 0)
    if abs(approach) > 0.15:
        return bool(approach < 0)
    # Both cues are near 0.1 from the side and 0 from the front, where the walk is left as it is.
    return _foot_slip(frames) + _knee_lead(frames.mean(axis=0)) < -0.015


def _foot_slip(frames: NDArray[np.float32]) -> float:
    """How much the soles drift to the left: a planted foot moves backward under the body."""
    soles = frames[:, int(0.9 * frames.shape[1]) :].sum(axis=1)
    leftward = (soles[1:, :-1] * soles[:-1, 1:]).sum() - (soles[1:, 1:] * soles[:-1, :-1]).sum()
    return float(leftward / max((soles**2).sum(), 1e-6))


def _knee_lead(energy: NDArray[np.float32]) -> float:
    """How far the knees lie right of the line from hips to shins, in heights."""
    height, width = energy.shape

    def column(top: float, bottom: float) -> float:
        profile = energy[int(top * height) : int(bottom * height)].sum(axis=0) + 1e-6
        return float(np.average(np.arange(width), weights=profile)) / height

    return 2 * column(0.6, 0.72) - column(0.4, 0.53) - column(0.8, 0.92)
