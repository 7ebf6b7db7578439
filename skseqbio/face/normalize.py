"""Bring faces to one size and one range of tones."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.stats import rankdata
from sklearn.utils import check_scalar

from skseqbio._samples import as_samples
from skseqbio._stateless import StatelessTransformer
from skseqbio.face._images import as_grey, check_dtype, check_size, resize

#: Added before the logarithm, as a share of the mean tone, so that noise in black stays small.
_BLACK_LEVEL = 0.1
#: The same before a gamma. It is lower, since no blur spreads that noise.
_GAMMA_BLACK_LEVEL = 0.005
#: A line at the border is padding if it stays below this share of the brightest pixel.
_BAR_LEVEL = 0.02
#: Tones that agree to this many decimals differ only by the rounding errors of resizing.
_DECIMALS = 10


class FaceNormalizer(StatelessTransformer):
    """Turn faces grey, and bring them to one size and one range of tones.

    Each face is scaled so that its brightest pixel is 1. So neither its exposure nor its
    format (8 or 16 bits, floats of any range, colour) matters.

    Parameters
    ----------
    size : (int, int), default=(55, 50)
        Height and width of the result. The whole image is stretched to it.
    equalize : bool, default=False
        Whether to equalise the histogram: each pixel becomes the share of pixels that are no
        brighter.
    light_scale : float or None, default=None
        If given, uneven light is removed. Light multiplies a face, so the logarithm is taken and
        its Gaussian blur subtracted. This is the blur's standard deviation, as a share of the
        face's height: smaller values remove sharper shadows, and more of the face with them.
        The result then has mean 0 and standard deviation 1, unless it is equalised afterwards.
        Black bars along the border, as from padding a crop, are first filled from the picture.
    gamma : float, default=1.0
        Tones are raised to this power, above 0 and up to 1. Near 0 that is almost their logarithm,
        in which a pattern has the same contrast in shadow as in light.
    dtype : {"float64", "float32"}, default="float64"
        Of the result. "float32" halves the memory of the windows that a scan cuts from it.
    finder : FaceFinder, optional
        First cuts the face out of each photograph. Without one, pictures must be cropped faces.
    """

    def __init__(
        self,
        size: tuple[int, int] = (55, 50),
        equalize: bool = False,
        light_scale: float | None = None,
        *,
        gamma: float = 1.0,
        dtype: Any = "float64",
        finder: Any = None,
    ):
        self.size = size
        self.equalize = equalize
        self.light_scale = light_scale
        self.gamma = gamma
        self.dtype = dtype
        self.finder = finder

    def fit_transform(self, X: Any, y: Any = None) -> list[NDArray[np.floating]]:
        """`transform` for training pictures, in which a finder refuses a group of people."""
        return self._normalize_all(X if self.finder is None else self.finder.fit_transform(X))

    def transform(self, X: Any) -> list[NDArray[np.floating]]:
        """Normalise each face.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)
            Faces of any sizes and types. An alpha channel is ignored.

        Returns
        -------
        list of ndarray of shape ``size``
        """
        return self._normalize_all(X if self.finder is None else self.finder.transform(X))

    def _normalize_all(self, X: Any) -> list[NDArray[np.floating]]:
        size, dtype = check_size(self.size), check_dtype(self.dtype)
        share = {"min_val": 0, "max_val": 1, "include_boundaries": "right"}
        check_scalar(self.gamma, "gamma", Real, **share)
        if self.light_scale is not None:
            check_scalar(self.light_scale, "light_scale", Real, **share)
        return [
            self._normalize(as_grey(face, index), size).astype(dtype, copy=False)
            for index, face in enumerate(as_samples(X))
        ]

    def _normalize(self, face: NDArray[np.float64], size: tuple[int, int]) -> NDArray[np.float64]:
        if self.light_scale is not None:
            face = _fill_black_bars(face)
        face = resize(face, size)
        face = np.round(face / float(np.abs(face).max() or 1), _DECIMALS)
        if face.min() < 0:
            face = (face - face.min()) / float(np.ptp(face) or 1)
        if self.gamma != 1:
            black = _GAMMA_BLACK_LEVEL * face.mean()
            face = ((face + black) / (1 + black)) ** self.gamma
        if self.light_scale is not None:
            face = _remove_light(face, self.light_scale * len(face))
        if self.equalize:
            return rankdata(face, "max").reshape(face.shape) / face.size
        return face


def _fill_black_bars(face: NDArray[np.float64]) -> NDArray[np.float64]:
    """Repeat the picture's edge over black padding, whose logarithm would outweigh the face."""
    is_lit = np.abs(face) > _BAR_LEVEL * face.max()
    if not is_lit.any():
        return face
    for axis in (0, 1):
        first, last = np.flatnonzero(is_lit.any(axis=1 - axis))[[0, -1]]
        face = face.take(np.arange(face.shape[axis]).clip(first, last), axis)
    return face


def _remove_light(face: NDArray[np.float64], blur: float) -> NDArray[np.float64]:
    if face.min() == face.max():
        return np.zeros_like(face)
    tones = np.log(face / face.mean() + _BLACK_LEVEL)
    detail = tones - ndimage.gaussian_filter(tones, blur)
    return (detail - detail.mean()) / (detail.std() or 1)
