"""The saliency map of a face: the sum of eight Gabor energy maps."""

from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from skseqbio.face._images import as_grey, resampling_matrix

#: The Gabor envelope's width, in radians of the wave: half a wavelength.
_SIGMA = np.pi
#: The eight wave vectors (vertical, horizontal), for scales v and orientations w.
_WAVE_VECTORS = np.array(
    [
        2 ** (-(v + 2) / 2) * np.pi * np.array([np.sin(w * np.pi / 8), np.cos(w * np.pi / 8)])
        for v in (0, 1)
        for w in (0, 2, 4, 6)
    ]
)
#: A response this far below the image's values is rounding error, and must not be scaled up.
_ROUNDING = 1e-10


def saliency_map(image: ArrayLike, *, downsample: int = 2) -> NDArray[np.float64]:
    r"""How strongly each pixel of an image draws attention.

    The image is downsampled and convolved with the eight Gabor wavelets

    .. math::
        \Psi(x) = \frac{|k|^2}{\sigma^2} \exp\left(-\frac{|k|^2 |x|^2}{2 \sigma^2}\right)
        \left[e^{i k \cdot x} - e^{-\sigma^2 / 2}\right],
        \quad |k| = 2^{-(v + 2) / 2} \pi, \quad \angle k = w \pi / 8,

    for :math:`\sigma = \pi`, v in {0, 1} and w in {0, 2, 4, 6}. Each response's magnitude is
    scaled to unit mean square, and the eight are added.

    So that the border does not look salient, the image's overall slope is removed, it is
    mirrored at its edges, and a response is weighted by the fraction of its wavelet that lies on
    the image.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        Gain and offset do not matter.
    downsample : int, default=2
        Factor by which the image is shrunk. The wavelengths are 4 and 5.7 times this, in pixels.

    Returns
    -------
    ndarray of shape (height, width)
        Non-negative, and zero for a flat image.

    References
    ----------
    Salah, Bicego, Akarun, Grosso and Tistarelli, "Hidden Markov Model-based face recognition
    using selective attention", eq. 2.
    """
    check_scalar(downsample, "downsample", Integral, min_val=1)
    return grey_saliency(as_grey(image, 0), downsample)


def grey_saliency(grey: NDArray[np.float64], downsample: int) -> NDArray[np.float64]:
    """`saliency_map` of an image that is known to be valid."""
    down, across = (_axis_filters(n, downsample, axis) for axis, n in enumerate(grey.shape))
    small = down.shrink @ (grey / (np.abs(grey).max() or 1)) @ across.shrink.T
    small -= down.trend @ small @ across.trend.T
    # A Gabor wavelet is a difference of two separable kernels, so filtering is matrix products.
    waves = down.wave @ small @ across.wave.mT
    blurs = down.envelope @ (np.exp(-(_SIGMA**2) / 2) * small) @ across.envelope.mT
    squares = (waves.real - blurs) ** 2 + waves.imag**2
    maps, energies = np.sqrt(squares), np.sqrt(squares.mean(axis=(1, 2)))
    weights = 1 / np.where(energies > _ROUNDING, energies, np.inf)
    return down.enlarge @ np.einsum("k,kij->ij", weights, maps) @ across.enlarge.T


class _AxisFilters(NamedTuple):
    """Matrices that act along one axis. ``wave`` and ``envelope`` hold one per wavelet."""

    shrink: NDArray[np.float64]
    trend: NDArray[np.float64]
    wave: NDArray[np.complex128]
    envelope: NDArray[np.float64]
    enlarge: NDArray[np.float64]


@lru_cache(maxsize=8)
def _axis_filters(length: int, downsample: int, axis: int) -> _AxisFilters:
    small = -(-length // downsample)
    widths = _SIGMA / np.linalg.norm(_WAVE_VECTORS, axis=1, keepdims=True)
    reach = int(np.ceil(5 * widths.max()))
    offsets = np.arange(-reach, reach + 1)
    envelopes = np.exp(-((offsets / widths) ** 2) / 2) / widths
    waves = envelopes * np.exp(1j * _WAVE_VECTORS[:, [axis]] * offsets)

    pixels = np.arange(small)
    sources = pixels[:, None] - offsets
    coverage = envelopes @ ((sources >= 0) & (sources < small)).T / envelopes.sum(1, keepdims=True)
    mirrored = np.pad(pixels, reach, mode="symmetric")[sources + reach]

    def convolution(kernels: NDArray[Any]) -> NDArray[Any]:
        matrices = np.zeros((len(kernels), small, small), kernels.dtype)
        for taps, source in zip(kernels.T, mirrored.T, strict=True):
            matrices[:, pixels, source] += taps[:, None]
        return matrices * coverage[:, :, None]

    shrink = resampling_matrix(length, small)
    # Shrinking bends a ramp slightly at its ends, so the trend is a ramp shrunk in the same way.
    lines = shrink @ np.vander(np.linspace(-1, 1, length), 2)
    return _AxisFilters(
        shrink=shrink,
        trend=lines @ np.linalg.pinv(lines),
        wave=convolution(waves),
        envelope=convolution(envelopes),
        enlarge=resampling_matrix(small, length),
    )
