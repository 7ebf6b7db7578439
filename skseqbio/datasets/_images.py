"""Image files."""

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

MAX_IMAGE_PIXELS = 80_000_000

# Pillow recognises these but cannot decode them, or would start another program to do so.
_UNDECODED_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# These are images even where no decoder for them is installed.
_PLUGIN_SUFFIXES = {".avif", ".heic", ".heif", ".hif"}
_HEIF_HEADER = re.compile(rb"....ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)
_FILTER_LOCK = threading.Lock()
#: Photographs that Pillow cannot develop. They are listed as skipped, not passed over.
UNREAD_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".jxl", ".jxr", ".nef", ".nrw", ".orf"),
    *(".pef", ".raf", ".raw", ".rw2", ".srw", ".x3f", ".xcf"),
}


def select_images(files: list[Path]) -> list[Path]:
    """The files that are images, or that were meant to be and are damaged."""
    images = {file for file in files if has_image_suffix(file) or _has_image_header(file)}
    suffixes = {image.suffix for image in images}
    return [f for f in files if f in images or (f.suffix in suffixes and f.stat().st_size == 0)]


def has_image_suffix(file: Path) -> bool:
    """Whether the file's name says that it is an image."""
    suffix = file.suffix.lower()
    name = Image.registered_extensions().get(suffix)
    return suffix in _PLUGIN_SUFFIXES or (name in Image.OPEN and name not in _UNDECODED_FORMATS)


def read_photo(file: Path, max_size: int | None = None) -> NDArray[Any]:
    """Decode an image upright, as (height, width) or (height, width, channels)."""
    with open_image(file) as image:
        return pixels(image, max_size)


def read_mask_frame(file: Path) -> NDArray[Any]:
    """Decode one frame of a walk to a single channel, not yet thresholded."""
    with open_image(file) as image:
        if getattr(image, "is_animated", False):
            raise ValueError("it holds several frames; save them as one file each, or as .npy")
        return one_channel(pixels(image))


def one_channel(frame: NDArray[Any]) -> NDArray[Any]:
    """The channel that shows a mask: alpha where it cuts out a shape, else the mean colour."""
    if frame.ndim == 2:
        return frame
    channels = list(np.moveaxis(frame, -1, 0))
    if len(channels) in (2, 4):
        alpha = channels.pop()
        if alpha.min() != alpha.max() or not (alpha.any() or _shows_something(channels)):
            return alpha
    mean = sum(channel.astype(np.float32) for channel in channels) / np.float32(len(channels))
    # Rounding up keeps a person stored as (1, 0, 0).
    return (mean if frame.dtype.kind == "f" else np.ceil(mean)).astype(frame.dtype)


@contextmanager
def open_image(file: Path) -> Iterator[Image.Image]:
    """Open an image of an allowed size. Any failure to decode it names the file."""
    try:
        with _without_pillows_warnings(), _open(file) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise ValueError(
                    f"it has {image.width} × {image.height} pixels, past the limit of "
                    f"{MAX_IMAGE_PIXELS:,}"
                )
            yield image
    except Image.UnidentifiedImageError as error:
        reason = "it is damaged, or in a format that Pillow does not read; save it as PNG or JPEG"
        raise UnreadableFileError(file, reason if file.stat().st_size else "it is empty") from error
    except MemoryError:
        raise
    except Exception as error:  # Each decoder has errors of its own.
        raise UnreadableFileError(file, str(error)) from error


@contextmanager
def _without_pillows_warnings() -> Iterator[None]:
    """Pillow warns of flaws in metadata that we do not use, and of sizes that we refuse.

    All threads share the filters, so they take turns. Otherwise one could restore another's.
    """
    with _FILTER_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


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


def _shows_something(channels: list[NDArray[Any]]) -> bool:
    return any(channel.min() != channel.max() for channel in channels)
