"""From a video file to walks: frames, background, bodies, paths, crossings.

The modules need the ``video`` extra, except this one and `walkers`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Frame = NDArray[np.uint8]  # RGB, of shape (height, width, 3)
Segmenter = Callable[[Frame], ArrayLike]

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dv", ".flv", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
}


def require_video_extra() -> None:
    """Say what to install, if videos cannot be read."""
    try:
        import av  # noqa: F401
        import cv2  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "Reading videos needs PyAV and OpenCV: install skseqbio's video extra, or run "
            "`pip install av opencv-python-headless`."
        ) from error
