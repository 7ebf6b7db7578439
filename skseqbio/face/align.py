"""Register a face by its eyes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from skseqbio.face._images import as_grey, check_size


def align_eyes(
    image: ArrayLike,
    left_eye: ArrayLike,
    right_eye: ArrayLike,
    size: tuple[int, int] = (55, 50),
    *,
    eye_height: float = 0.35,
    eye_distance: float = 0.45,
) -> NDArray[np.float64]:
    """Turn, scale and crop a face so that its eyes land on fixed places.

    Two points fix the affine map that keeps angles. The eyes end up level, and centred
    between the left and right edges.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        Colour is turned to grey.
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
        On the image's own scale of values. Beyond the image, its edge is repeated.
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
