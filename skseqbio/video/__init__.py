"""Extract walks and faces from video files.

For walks, `frames` decodes the file and `background` estimates the empty scene. `bodies` detects
the people in each frame, and `tracks` follows them and cuts their tracks into crossings of the
picture. `extraction` runs these steps, and `walkers` groups the crossings by person.

Only this module, `walkers` and `face_tracks` can be imported without the ``video`` extra.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Frame = NDArray[np.uint8]  # RGB, of shape (height, width, 3)
Segmenter = Callable[[Frame], ArrayLike]

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
}


class Box(NamedTuple):
    """A rectangle of pixels. ``right`` and ``bottom`` are exclusive, and ``&`` intersects."""

    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.width, self.height)

    def __and__(self, other: "Box") -> "Box":
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, max(0, right - left), max(0, bottom - top))

    def overlap(self, other: "Box") -> float:
        """The fraction of the smaller box that lies in the other."""
        return (self & other).area / min(self.area, other.area)


def require_video_extra() -> None:
    """Raise an ImportError that says what to install, if videos cannot be read."""
    try:
        import av  # noqa: F401
        import cv2  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "Reading videos needs PyAV and OpenCV: install skseqbio's video extra, or run "
            "`pip install av opencv-python-headless`."
        ) from error
