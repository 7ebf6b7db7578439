"""From raw masks to aligned walks of one size."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from skseqbio._samples import as_samples, as_walk
from skseqbio._stateless import StatelessTransformer
from skseqbio.gait.direction import needs_mirroring
from skseqbio.gait.masks import as_masks
from skseqbio.gait.runs import paint
from skseqbio.gait.tracking import MIN_HEIGHT, track_walker

#: Room above the head and below the feet, as shares of the body's mean height, which bobs.
_HEADROOM, _FOOTROOM = 0.01, 0.03


class SilhouetteCleaner(StatelessTransformer):
    """Cut the walker out of each frame, at one size and facing right.

    The body is the largest region with the pieces in line with it, such as a detached head.
    Specks, clutter away from the body and scenery that stays put are removed. The scale comes from
    the whole track, and so does the position of a damaged frame, so a missing head stretches
    nothing. Frames that are blank, or in which the border cuts the body, are dropped; walks that
    are already cropped to the body keep all theirs.

    Parameters
    ----------
    size : (int, int), default=(64, 44)
        Height and width of the cleaned frames. The body fills the height and keeps its proportions.
    zoom : float, default=None
        If given, one scale for everybody, in cleaned pixels for each pixel of the masks. The feet
        stand on the bottom row, so stature is kept; but so is the distance from the camera. A body
        that is then too tall for the frame is an error.
    closing : int, default=0
        Radius, in pixels of the cleaned frame, of the morphological closing that mends holes and
        cracks. 0 leaves them.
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

    def transform(self, X: Any) -> list[NDArray[np.float32]]:
        """Clean each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, frame_height, frame_width)
            Two-tone frames of any dtype, light on dark or dark on light. Lazy walks are read one
            at a time.

        Returns
        -------
        list of ndarray of shape (n_kept_frames, height, width)
            The share of each pixel that the body covers, from 0 to 1.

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
        if hasattr(sample, "find_track"):  # a loader's walk, which remembers it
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
                    f"zoom={self.zoom} passes the {height} of size. Lower the zoom."
                )
            top += height / zoom - height / self.zoom
            zoom = np.full_like(zoom, self.zoom)
        frames = paint(track.runs, top, track.centre - width / 2 / zoom, zoom, (height, width))
        if self.closing:
            frames = close_holes(frames, self.closing)
        if self.mirror and needs_mirroring(track, frames):
            frames = frames[:, :, ::-1]
        return np.ascontiguousarray(frames)


def close_holes(frames: NDArray[np.float32], radius: int) -> NDArray[np.float32]:
    """Grey closing of each frame with a square, on an empty surround.

    Shifting whole walks is several times faster than a general filter on frames this small.
    """
    padded = np.pad(frames, [(0, 0), (2 * radius, 2 * radius), (2 * radius, 2 * radius)])
    return _sweep(_sweep(padded, radius, np.maximum), radius, np.minimum)


def _sweep(
    frames: NDArray[np.float32], radius: int, pick: Callable[..., NDArray[np.float32]]
) -> NDArray[np.float32]:
    for _ in range(2 * radius):
        frames = pick(frames[:, 1:], frames[:, :-1])
        frames = pick(frames[:, :, 1:], frames[:, :, :-1])
    return frames
