"""Read silhouettes as masks, however they were stored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FRAMES_INSPECTED = 8  # This many are enough to tell photographs from silhouettes.


def as_masks(frames: NDArray[Any], name: str) -> NDArray[np.bool_]:
    """Turn two-tone frames into masks that are true on the person.

    The two tones are the darkest and brightest values of all the frames, so pass a whole walk
    where you can. The threshold lies half-way. The tone that fills the border is the background.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, height, width)
        Of any real dtype and range. It is never changed, but a boolean array may be returned as is.
    name : str
        The name of the frames in error messages.

    Returns
    -------
    ndarray of bool, of shape (n_frames, height, width)
        All false if the frames hold only one value.

    Raises
    ------
    ValueError
        If the frames are photographs, or hold NaN or infinity.
    """
    masks = frames if frames.dtype == bool else _threshold(frames, name)
    border = np.concatenate([masks[:, 0], masks[:, -1], masks[:, :, 0], masks[:, :, -1]], axis=1)
    return ~masks if 2 * np.count_nonzero(border) > border.size else masks


def _threshold(frames: NDArray[Any], name: str) -> NDArray[np.bool_]:
    dark, bright = float(frames.min()), float(frames.max())
    if not np.isfinite(bright - dark):
        raise ValueError(f"{name} contains NaN or infinity, which an image cannot hold.")
    if dark == bright:
        return np.zeros(frames.shape, dtype=bool)
    inspected = frames[:: -(-len(frames) // _FRAMES_INSPECTED)]
    _refuse_photographs(inspected, dark, bright, name)
    return frames > _level(frames, dark, bright, 0.5)


def _level(frames: NDArray[Any], dark: float, bright: float, fraction: float) -> float:
    """The grey level at a fraction of the way from dark to bright."""
    # An integer keeps the comparison in the frames' own dtype, which is several times faster.
    level = dark + fraction * (bright - dark)
    return level if frames.dtype.kind == "f" else int(level // 1)


def _refuse_photographs(frames: NDArray[Any], dark: float, bright: float, name: str) -> None:
    n_dark = frames.size - int(np.count_nonzero(frames > _level(frames, dark, bright, 0.15)))
    n_bright = int(np.count_nonzero(frames > _level(frames, dark, bright, 0.85)))
    n_grey = frames.size - n_dark - n_bright
    # In a mask, only the person's rim is grey. A few grey specks in blank frames are harmless.
    if n_grey > 0.3 * frames.size or n_grey > max(3 * min(n_dark, n_bright), 0.005 * frames.size):
        raise ValueError(
            f"{name} looks like photographs, not silhouettes: {n_grey / frames.size:.0%} of its "
            "pixels are neither background nor person. Silhouettes have two tones. To get them "
            "from a video, use skseqbio.datasets.extract_walks."
        )
