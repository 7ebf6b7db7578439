"""The pixels of a Pillow image, whether it comes as a file or as an object."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "F"}
_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0


def pixels(image: Image.Image, max_size: int | None = None) -> NDArray[Any]:
    """The image as a viewer shows it, of shape (height, width) or (height, width, channels)."""
    tags = getattr(image, "tag_v2", {})
    is_negative = image.mode.startswith("I;16") and tags.get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO
    if tags:
        _load_unmapped(image)
    plain = _in_plain_mode(ImageOps.exif_transpose(image))
    if max_size is not None:
        plain.thumbnail((max_size, max_size))
    array = np.array(plain)
    # Pillow widens 16-bit files to int32, whose range would make them look black.
    if plain.mode == "I" and array.min() >= 0 and array.max() < 2**16:
        array = array.astype(np.uint16)
    return ~array if is_negative else array


def _load_unmapped(tiff: Any) -> None:
    """Load a TIFF without memory mapping, with which Pillow scrambles a rotated picture."""
    name, tiff.filename = tiff.filename, ""
    try:
        tiff.load()
    finally:
        tiff.filename = name


def _in_plain_mode(image: Image.Image) -> Image.Image:
    if image.mode in _PLAIN_MODES:
        return image
    if image.mode.startswith("I"):
        return image.convert("I")
    if image.has_transparency_data:
        return image.convert("RGBA")
    palette = image.getpalette() or []
    is_grey = image.mode in ("1", "P") and palette[0::3] == palette[1::3] == palette[2::3]
    return image.convert("L" if is_grey else "RGB")
