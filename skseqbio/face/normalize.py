"""Bring faces to one size, one range of grey levels and, given their eyes, one pose."""

from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.stats import rankdata
from sklearn.utils import check_scalar

from skseqbio._samples import as_samples
from skseqbio._stateless import StatelessTransformer
from skseqbio._types import Samples
from skseqbio.face._images import as_grey, check_dtype, check_size, resize
from skseqbio.face.finder import FaceFinder

# These fractions of the mean grey level are added before the logarithm and before the gamma. More
# keeps the noise in dark areas smaller, but leaves less contrast in shadows.
_LOG_OFFSET, _GAMMA_OFFSET = 0.1, 0.005
_PADDING_LEVEL = 0.02  # A border line is padding if it is below this fraction of the maximum.
_DECIMALS = 10  # Grey levels that agree to this many decimals differ only by rounding errors.


class FaceNormalizer(StatelessTransformer):
    """Convert faces to grey, and bring them to one size and one range of grey levels.

    Each face is scaled so that its brightest pixel is 1. So neither its exposure nor its
    format (8 or 16 bits, floats of any range, colour) matters.

    Parameters
    ----------
    size : (int, int), default=(55, 50)
        Height and width of the result. The whole image is stretched to it.
    equalize : bool, default=False
        Whether to equalise the histogram: each pixel becomes the fraction of pixels that are no
        brighter.
    light_scale : float or None, default=None
        If given, uneven lighting is removed, by taking the logarithm and subtracting its Gaussian
        blur. This is the blur's standard deviation, as a fraction of the face's height. Smaller
        values remove sharper shadows, but also more of the face. The result has mean 0 and standard
        deviation 1, unless it is equalised. Black padding is first filled in from the picture.
    gamma : float, default=1.0
        Grey levels are raised to this power, in (0, 1]. Near 0 the result resembles their
        logarithm, in which a pattern has the same contrast in shadow as in light.
    dtype : {"float64", "float32"}, default="float64"
        The type of the result. "float32" halves the memory of the windows that a scan cuts from it.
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
        dtype: Literal["float64", "float32"] = "float64",
        finder: FaceFinder | None = None,
    ):
        self.size = size
        self.equalize = equalize
        self.light_scale = light_scale
        self.gamma = gamma
        self.dtype = dtype
        self.finder = finder

    def fit_transform(self, X: Samples, y: ArrayLike | None = None) -> list[NDArray[np.floating]]:
        """Like `transform`, but the finder raises an error for a photograph of a group."""
        return self._normalize_all(X if self.finder is None else self.finder.fit_transform(X))

    def transform(self, X: Samples) -> list[NDArray[np.floating]]:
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

    def _normalize_all(self, X: Samples) -> list[NDArray[np.floating]]:
        size, dtype = check_size(self.size), check_dtype(self.dtype)
        unit_interval = {"min_val": 0, "max_val": 1, "include_boundaries": "right"}
        check_scalar(self.gamma, "gamma", Real, **unit_interval)
        if self.light_scale is not None:
            check_scalar(self.light_scale, "light_scale", Real, **unit_interval)
        return [
            self._normalize(as_grey(face, index), size).astype(dtype, copy=False)
            for index, face in enumerate(as_samples(X))
        ]

    def _normalize(self, face: NDArray[np.float64], size: tuple[int, int]) -> NDArray[np.float64]:
        if self.light_scale is not None:
            face = _fill_padding(face)
        face = resize(face, size)
        face = np.round(face / float(np.abs(face).max() or 1), _DECIMALS)
        if face.min() < 0:
            face = (face - face.min()) / float(np.ptp(face) or 1)
        if self.gamma != 1:
            black = _GAMMA_OFFSET * face.mean()
            face = ((face + black) / (1 + black)) ** self.gamma
        if self.light_scale is not None:
            face = _remove_light(face, self.light_scale * len(face))
        if self.equalize:
            return rankdata(face, "max").reshape(face.shape) / face.size
        return face


def _fill_padding(face: NDArray[np.float64]) -> NDArray[np.float64]:
    """Repeat the picture's edge over black padding, whose logarithm would outweigh the face."""
    is_lit = np.abs(face) > _PADDING_LEVEL * face.max()
    if not is_lit.any():
        return face
    for axis in (0, 1):
        first, last = np.flatnonzero(is_lit.any(axis=1 - axis))[[0, -1]]
        face = face.take(np.arange(face.shape[axis]).clip(first, last), axis)
    return face


def _remove_light(face: NDArray[np.float64], blur: float) -> NDArray[np.float64]:
    if face.min() == face.max():
        return np.zeros_like(face)
    log_face = np.log(face / face.mean() + _LOG_OFFSET)
    detail = log_face - ndimage.gaussian_filter(log_face, blur)
    return (detail - detail.mean()) / (detail.std() or 1)


def align_eyes(
    image: ArrayLike,
    left_eye: ArrayLike,
    right_eye: ArrayLike,
    size: tuple[int, int] = (55, 50),
    *,
    eye_height: float = 0.35,
    eye_distance: float = 0.45,
) -> NDArray[np.float64]:
    """Rotate, scale and crop a face so that its eyes land on fixed positions.

    The two eyes determine a similarity transform, after which they are level and centred.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        Colour is converted to grey.
    left_eye, right_eye : array-like of shape (2,)
        The (row, column) of the eyes that are on the viewer's left and right when the face is
        upright. Landmark detectors mostly give (x, y), which is the reverse.
    size : (int, int), default=(55, 50)
        Height and width of the result.
    eye_height : float, default=0.35
        The eyes land on row ``eye_height * (height - 1)``.
    eye_distance : float, default=0.45
        The eyes land ``eye_distance * (width - 1)`` columns apart.

    Returns
    -------
    ndarray of shape ``size``
        The image's range of values is kept. Beyond the image, its edge is repeated.
    """
    grey = as_grey(image, 0)
    height, width = check_size(size)
    if not (0 < eye_height < 1 and 0 < eye_distance < 1 and width > 1):
        raise ValueError(
            "The eyes must land on the result, with eye_height and eye_distance between 0 and 1, "
            f"but eye_height={eye_height}, eye_distance={eye_distance} and size={size}."
        )
    left = _as_point(left_eye, "left_eye", grey.shape)
    right = _as_point(right_eye, "right_eye", grey.shape)
    if np.array_equal(left, right):
        raise ValueError(f"left_eye and right_eye are the same point, {left_eye!r}.")

    down, across = (right - left) / (eye_distance * (width - 1))
    to_image = np.array([[across, down], [-down, across]])
    offset = (left + right) / 2 - to_image @ [eye_height * (height - 1), (width - 1) / 2]
    # Without a blur, shrinking would turn fine texture into false coarse patterns.
    blurred = ndimage.gaussian_filter(grey, max(np.hypot(down, across) - 1, 0) / 2, mode="nearest")
    return ndimage.affine_transform(
        blurred, to_image, offset, output_shape=(height, width), order=1, mode="nearest"
    )


def _as_point(eye: ArrayLike, name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    point = np.asarray(eye, dtype=np.float64)
    if point.shape != (2,) or not np.all((point >= 0) & (point < shape)):
        raise ValueError(
            f"{name} must be a (row, column) within the image of shape {shape}, but is {eye!r}."
        )
    return point
