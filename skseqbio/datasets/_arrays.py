"""Walks stored as one array a file: NumPy's .npy, and the pickles of OpenGait."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._errors import UnreadableFileError

ARRAY_SUFFIXES = {".npy", ".pkl"}
MAX_WALK_PIXELS = 2_000_000_000


def read_array(file: Path) -> NDArray[Any]:
    """Read frames of shape (n_frames, height, width[, channels]), running nothing in the file."""
    try:
        if file.stat().st_size > MAX_WALK_PIXELS:
            raise ValueError(f"it is past the limit of {MAX_WALK_PIXELS:,} bytes")
        if file.suffix.lower() == ".npy":
            array = np.array(np.lib.format.open_memmap(file, mode="r"))
        else:
            array = _unpickle_array(file)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UnreadableFileError(file, str(error) or type(error).__name__) from error
    in_colour = array.ndim == 4 and array.shape[3] <= 4
    # Arrays a few values wide are pose keypoints or a single colour image.
    are_frames = (array.ndim == 3 or in_colour) and min(array.shape[1:3]) > 4
    if array.dtype.kind not in "biuf" or not are_frames:
        raise UnreadableFileError(
            file,
            f"it holds {array.dtype} of shape {array.shape}, but a walk is numbers of shape "
            "(n_frames, height, width)",
        )
    return array


class _Recorded:
    """Stands in for NumPy's constructors, so that a pickle can only describe an array."""

    arguments: tuple[Any, ...] = ()
    state: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # How protocols before 3 spell bytes.
            return lambda text, _: text.encode("latin-1")
        from_numpy = module.partition(".")[0] == "numpy"
        if from_numpy and name in {"_reconstruct", "_frombuffer", "ndarray", "dtype"}:
            return type(name, (_Recorded,), {})
        raise ValueError(f"it asks for {module}.{name}, but only a plain array is accepted")


def _unpickle_array(file: Path) -> NDArray[Any]:
    with file.open("rb") as stream:
        content = _ArrayUnpickler(stream).load()
    kind = type(content).__name__
    if kind == "_reconstruct":
        _, shape, described, is_fortran, buffer = content.state
        order: Any = "F" if is_fortran else "C"
        axes = []
    elif kind == "_frombuffer":
        buffer, described, shape, order, *axes = content.arguments
    else:
        raise ValueError(f"it holds a {kind}, but only a plain array is accepted")
    dtype = np.dtype(described.state[1] + described.arguments[0])
    if dtype.hasobject:
        raise ValueError("it holds Python objects, but only a plain array is accepted")
    values = np.frombuffer(buffer, dtype=dtype)
    if order == "K":  # Contiguous, with its axes permuted.
        return values.reshape(shape).transpose(*axes)
    return values.reshape(shape, order=order)
