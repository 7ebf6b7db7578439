"""Turn raw masks into walks that are aligned, have one size and face right."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from skseqbio._samples import as_samples, as_walk
from skseqbio._stateless import StatelessTransformer
from skseqbio._types import Samples
from skseqbio.gait.masks import as_masks
from skseqbio.gait.runs import paint
from skseqbio.gait.tracking import MIN_HEIGHT, Track, track_walker

# Room above the head and below the feet, in body heights, so that the bobbing body is not cut.
_HEADROOM, _FOOTROOM = 0.01, 0.03

# The direction of a walk is read from the first of three cues that is clear enough.
_MIN_TRAVEL = 0.25  # Sideways travel, in body heights. It must also outweigh the growth:
_MIN_TRAVEL_PER_GROWTH = 1.8
_MIN_GROWTH = 0.15  # The change in the logarithm of the height.
_FACES_LEFT = -0.015  # The posture scores about ±0.1 from the side, and 0 from the front.


class SilhouetteCleaner(StatelessTransformer):
    """Cut the walker out of each frame, at one size and facing right.

    The body is the largest region, together with the pieces in line with it, such as a detached
    head. Specks, clutter away from the body and static scenery are removed. The scale, and the
    position in damaged frames, are estimated from the whole walk, so a frame with a missing head is
    not stretched. Frames are dropped if they are blank or if the border cuts the body, but walks
    that are already cropped to the body may touch the border.

    Parameters
    ----------
    size : (int, int), default=(64, 44)
        Height and width of the cleaned frames. The body fills the height and keeps its proportions.
    zoom : float, default=None
        If given, all walks are scaled by this factor, with the feet on the bottom row. The size of
        a body then shows the person's stature, but also their distance from the camera. A body
        that is too tall for the frame raises an error.
    closing : int, default=0
        Radius, in pixels of the cleaned frame, of the morphological closing that fills holes and
        cracks. 0 turns it off.
    mirror : bool, default=True
        Whether to mirror walks that go to the left or straight away from the camera. The direction
        comes from the motion, or from the feet and knees where the frames are already centred.
    n_jobs : int, default=None
        The number of walks to clean at once, as in joblib.

    Examples
    --------
    >>> from skseqbio.datasets import make_walkers
    >>> SilhouetteCleaner().transform(make_walkers(1, 1).data)[0].shape[1:]
    (64, 44)
    """

    def __init__(
        self,
        size: tuple[int, int] = (64, 44),
        *,
        zoom: float | None = None,
        closing: int = 0,
        mirror: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.zoom = zoom
        self.closing = closing
        self.mirror = mirror
        self.n_jobs = n_jobs

    def transform(self, X: Samples) -> list[NDArray[np.float32]]:
        """Clean each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, frame_height, frame_width)
            Two-tone frames of any dtype, light on dark or dark on light. Lazy walks are read one
            at a time.

        Returns
        -------
        list of ndarray of shape (n_kept_frames, height, width)
            The fraction of each pixel that the body covers, from 0 to 1.

        Raises
        ------
        ValueError
            If a walk is made of photographs, or has no frame left.
        """
        if np.shape(self.size) != (2,):
            raise ValueError(f"size must be (height, width), but is {self.size!r}.")
        for side in self.size:
            check_scalar(side, "size", Integral, min_val=8)
        if self.zoom is not None:
            check_scalar(self.zoom, "zoom", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.closing, "closing", Integral, min_val=0)
        return Parallel(n_jobs=self.n_jobs, prefer="threads")(
            delayed(self._clean)(sample, index) for index, sample in enumerate(as_samples(X))
        )

    def _clean(self, sample: Any, index: int) -> NDArray[np.float32]:
        if hasattr(sample, "find_track"):  # A PackedWalk, which caches its track.
            track = sample.find_track()
        else:
            sample = as_masks(as_walk(sample, index), f"X[{index}]")
            track = track_walker(sample)
        if track is None:
            raise ValueError(
                f"X[{index}] has no usable frame: each of its {len(sample)} frames is blank, shows "
                f"nothing {MIN_HEIGHT} pixels tall, or has the body cut by the border. "
                "Leave this walk out."
            )
        height, width = self.size
        zoom = height / ((1 + _HEADROOM + _FOOTROOM) * track.height)
        top = track.top - _HEADROOM * track.height
        if self.zoom is not None:
            if self.zoom * np.median(track.height) > height:
                raise ValueError(
                    f"X[{index}] is {np.median(track.height):.0f} pixels tall, which at "
                    f"zoom={self.zoom} exceeds the height of {height} in size. Lower the zoom."
                )
            top += height / zoom - height / self.zoom
            zoom = np.full_like(zoom, self.zoom)
        frames = paint(track.runs, top, track.centre - width / 2 / zoom, zoom, (height, width))
        if self.closing:
            frames = close_holes(frames, self.closing)
        if self.mirror and _needs_mirroring(track, frames):
            frames = frames[:, :, ::-1]
        return np.ascontiguousarray(frames)


def close_holes(frames: NDArray[np.float32], radius: int) -> NDArray[np.float32]:
    """The grey-level closing of each frame with a square, taking the surroundings to be empty.

    On frames this small, comparing shifted walks is several times faster than SciPy's filter.
    """
    frames = np.pad(frames, [(0, 0), (2 * radius, 2 * radius), (2 * radius, 2 * radius)])
    for extreme in (np.maximum, np.minimum):  # A dilation, and then an erosion.
        for _ in range(2 * radius):
            frames = extreme(frames[:, 1:], frames[:, :-1])
            frames = extreme(frames[:, :, 1:], frames[:, :, :-1])
    return frames


def _needs_mirroring(track: Track, frames: NDArray[np.float32]) -> bool:
    """Whether a walk goes to the left, or straight away from the camera.

    A silhouette from behind is the mirror image of one from the front. If the walker stays in
    place, the posture in the aligned ``frames`` decides.
    """
    tenth = max(1, len(frames) // 10)
    start, end = np.median(track.centre[:tenth]), np.median(track.centre[-tenth:])
    travel = (end - start) / track.height.mean()
    growth = np.log(track.height[-1] / track.height[0])
    if abs(travel) > max(_MIN_TRAVEL, _MIN_TRAVEL_PER_GROWTH * abs(growth)):
        return bool(travel < 0)
    if abs(growth) > _MIN_GROWTH:
        return bool(growth < 0)
    return _foot_slip(frames) + _knee_bend(frames.mean(axis=0)) < _FACES_LEFT


def _foot_slip(frames: NDArray[np.float32]) -> float:
    """How much the soles drift to the left: a planted foot moves backward under the body."""
    soles = frames[:, int(0.9 * frames.shape[1]) :].sum(axis=1)
    before, after = soles[:-1], soles[1:]
    match_one_left = (after[:, :-1] * before[:, 1:]).sum()
    match_one_right = (after[:, 1:] * before[:, :-1]).sum()
    return float((match_one_left - match_one_right) / max((soles**2).sum(), 1e-6))


def _knee_bend(energy: NDArray[np.float32]) -> float:
    """How far the knees lie right of the line from hips to shins, in the mean silhouette."""
    height, width = energy.shape

    def mean_column(top: float, bottom: float) -> float:
        profile = energy[int(top * height) : int(bottom * height)].sum(axis=0) + 1e-6
        return float(np.average(np.arange(width), weights=profile)) / height

    hips, knees, shins = mean_column(0.4, 0.53), mean_column(0.6, 0.72), mean_column(0.8, 0.92)
    return 2 * knees - hips - shins
