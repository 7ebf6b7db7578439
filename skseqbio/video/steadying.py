"""Undo the small shifts of a camera that is nudged, or trembles."""

from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skseqbio.video import Frame
from skseqbio.video.boxes import Box

Grey = NDArray[np.float32]

_FRAMES_PER_REFERENCE = 50
_LARGEST_SHIFT = 0.1  # Of the frame's shorter side.
_SMALLEST_SHIFT = 0.15  # Pixels.


def steadied(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Box]]:
    """Shift frames so that the scene stays in place. Each box is the part that was filmed."""
    reference, shift = None, np.zeros(2)
    for index, frame in enumerate(frames):
        if reference is not None:
            shift = _next_shift(frame[..., 1].astype(np.float32), shift, *reference)
        if shift.any():
            frame = _shifted(frame, shift)
        if index % _FRAMES_PER_REFERENCE == 0 or reference is None or reference[0].std() < 1:
            grey = frame[..., 1].astype(np.float32)
            reference = grey, _spectrum(grey)
        whole = Box(0, 0, frame.shape[1], len(frame))
        yield frame, whole & whole.moved(round(shift[1]), round(shift[0]))


def _next_shift(
    grey: Grey, last: NDArray[np.float64], reference: Grey, spectrum: NDArray[np.complex64]
) -> NDArray[np.float64]:
    """The shift that lays a frame on the reference: the last one, unless another is better."""
    shift = _phase_correlation(spectrum, _spectrum(grey), grey.shape)
    if abs(shift - last).max() < _SMALLEST_SHIFT or abs(shift).max() > _LARGEST_SHIFT * min(
        grey.shape
    ):
        return last
    # Against a bare wall it is the walker who is matched. Only a shift of the scene fits it better.
    # Interpolation alone improves the fit, by blurring noise, so the opposite move is a rival too.
    fit, still, opposite = (
        _misfit(_shifted(grey, rival), reference) for rival in (shift, last, 2 * last - shift)
    )
    return shift if fit < min(still, 0.9 * opposite) else last


def _spectrum(grey: Grey) -> NDArray[np.complex64]:
    rows, columns = (np.hanning(size).astype(np.float32) for size in grey.shape)
    return fft.rfft2((grey - grey.mean()) * rows[:, None] * columns)


def _phase_correlation(
    fixed: NDArray[np.complex64], moved: NDArray[np.complex64], shape: tuple[int, ...]
) -> NDArray[np.float64]:
    """The shift that lays one image on another, from their spectra, to a part of a pixel."""
    product = fixed * moved.conj()
    # Half whitening: the whole would weigh the blocks of compression as much as the scene.
    match = fft.fftshift(fft.irfft2(product / np.sqrt(np.abs(product) + 1e-3), shape))
    row, column = np.unravel_index(match[1:-1, 1:-1].argmax(), (shape[0] - 2, shape[1] - 2))
    peak = match[row : row + 3, column : column + 3]
    fractions = [(c - a) / (2 * (2 * b - a - c) + 1e-9) for a, b, c in (peak[:, 1], peak[1])]
    return np.array([row, column]) + 1 + fractions - np.array(shape) // 2


def _shifted(image: NDArray[Any], shift: NDArray[np.float64]) -> NDArray[Any]:
    """Move an image by (rows, columns), interpolating linearly and repeating its edges."""
    matrix = np.c_[np.eye(2), shift[::-1]]
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _misfit(grey: Grey, reference: Grey) -> float:
    """How much the edges of two images differ, in the median column, which the walker is not in."""
    difference = grey - reference
    edges = np.abs(np.diff(difference, axis=0)[:, 1:]) + np.abs(np.diff(difference, axis=1)[1:])
    return float(np.median(edges.mean(axis=0)))
