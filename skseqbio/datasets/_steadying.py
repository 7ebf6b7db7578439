"""Undo the small shifts of a camera that is nudged, or trembles."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Grey = NDArray[np.float32]

_FRAMES_PER_REFERENCE = 50
_LARGEST_SHIFT = 0.1  # Of the frame's shorter side.
_SMALLEST_SHIFT = 0.15  # Pixels.


def steadied(frames: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
    """Shift frames of shape (3, height, width) so that the scene stays in place."""
    reference, shift = None, np.zeros(2)
    for index, frame in enumerate(frames):
        if reference is not None:
            shift = _next_shift(frame[1].astype(np.float32), shift, *reference)
        if shift.any():
            frame = np.rint(_shifted(frame.astype(np.float32), shift)).astype(np.uint8)
        if index % _FRAMES_PER_REFERENCE == 0 or reference is None or reference[0].std() < 1:
            grey = frame[1].astype(np.float32)
            reference = grey, _spectrum(grey)
        yield frame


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


def _shifted(image: Grey, shift: NDArray[np.float64]) -> Grey:
    """Move an image along its last two axes, interpolating linearly and repeating its edges."""
    for axis, distance in zip((-2, -1), shift.tolist(), strict=True):
        whole, part = divmod(distance, 1)
        source = np.arange(image.shape[axis]) - int(whole)
        near, far = (image.take(source - step, axis, mode="clip") for step in (0, 1))
        image = near + part * (far - near)
    return image


def _misfit(grey: Grey, reference: Grey) -> float:
    """How much the edges of two images differ, in the median column, which the walker is not in."""
    difference = grey - reference
    edges = np.abs(np.diff(difference, axis=0)[:, 1:]) + np.abs(np.diff(difference, axis=1)[1:])
    return float(np.median(edges.mean(axis=0)))
