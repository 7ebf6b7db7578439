"""Recognise and decode image files."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from skseqbio._errors import UnreadableFileError
from skseqbio._pixels import pixels

_MAX_PIXELS = 80_000_000  # Admits a phone's photographs, and bounds the memory that one can take.

# Pillow recognises these but cannot decode them, or would start another program to do so.
_UNDECODED_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# These are images even where no decoder for them is installed.
_PLUGIN_SUFFIXES = {".avif", ".heic", ".heif", ".hif"}
_HEIF_HEADER = re.compile(rb"....ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)
_FILTER_LOCK = threading.Lock()


def select_images(files: list[Path]) -> list[Path]:
    """The files that are images, including damaged ones and empty ones with the same suffix."""
    images = {file for file in files if _has_image_suffix(file) or _has_image_header(file)}
    suffixes = {image.suffix for image in images}
    return [f for f in files if f in images or (f.suffix in suffixes and f.stat().st_size == 0)]


def _has_image_suffix(file: Path) -> bool:
    suffix = file.suffix.lower()
    name = Image.registered_extensions().get(suffix)
    return suffix in _PLUGIN_SUFFIXES or (name in Image.OPEN and name not in _UNDECODED_FORMATS)


def read_photo(file: Path, max_size: int | None = None) -> NDArray[Any]:
    """Decode an image upright, as (height, width) or (height, width, channels)."""
    with open_image(file) as image:
        return pixels(image, max_size)


def one_channel(frame: NDArray[Any]) -> NDArray[Any]:
    """Reduce an image of a mask to one channel: alpha if it holds the shape, or the mean colour."""
    if frame.ndim == 2:
        return frame
    channels = list(np.moveaxis(frame, -1, 0))
    if len(channels) in (2, 4):
        alpha = channels.pop()
        is_blank = not alpha.any() and all(channel.min() == channel.max() for channel in channels)
        if is_blank or alpha.min() != alpha.max():
            return alpha
    mean = sum(channel.astype(np.float32) for channel in channels) / np.float32(len(channels))
    # Rounding up keeps a person stored as (1, 0, 0).
    return (mean if frame.dtype.kind == "f" else np.ceil(mean)).astype(frame.dtype)


@contextmanager
def open_image(file: Path) -> Iterator[Image.Image]:
    """Open an image. Any error inside the ``with`` block becomes an `UnreadableFileError`."""
    try:
        # Pillow warns of flaws in metadata that we do not use, and of sizes that we refuse. All
        # threads share the warning filters, so without the lock one could restore another's.
        with _FILTER_LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            with _open(file) as image:
                if image.width * image.height > _MAX_PIXELS:
                    size = f"{image.width} × {image.height}"
                    raise ValueError(f"its {size} pixels exceed the limit of {_MAX_PIXELS:,}")
                yield image
    except Image.UnidentifiedImageError as error:
        reason = "it is damaged, or in a format that Pillow does not read; save it as PNG or JPEG"
        raise UnreadableFileError(file, reason if file.stat().st_size else "it is empty") from error
    except MemoryError:
        raise
    except Exception as error:  # Each decoder has errors of its own.
        raise UnreadableFileError(file, str(error)) from error


def _open(file: Path) -> Image.Image:
    try:
        return Image.open(file, formats=_formats())
    except Image.UnidentifiedImageError:
        with file.open("rb") as stream:
            if not _HEIF_HEADER.match(stream.read(12)):
                raise
    try:
        import pillow_heif
    except ImportError:
        raise ImportError(
            "it is a HEIC photograph; install skseqbio's heic extra, or save it as JPEG"
        ) from None
    pillow_heif.register_heif_opener()
    return Image.open(file, formats=_formats())


def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _UNDECODED_FORMATS]


def _has_image_header(file: Path) -> bool:
    try:
        with open_image(file):
            return True
    except UnreadableFileError as error:
        return not isinstance(error.__cause__, Image.UnidentifiedImageError)
