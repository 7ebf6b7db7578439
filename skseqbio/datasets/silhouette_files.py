"""Load walks that are stored as silhouettes: image files, ``.npy`` files or OpenGait's pickles."""

import os
import pickle
from collections import defaultdict
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skseqbio._errors import UnreadableFileError
from skseqbio._pixels import pixels
from skseqbio.datasets._folders import (
    Contents,
    FileType,
    Source,
    files_by_folder,
    load_files,
    source_at,
)
from skseqbio.datasets._images import one_channel, open_image, select_images
from skseqbio.datasets.packed_walk import PackedWalk
from skseqbio.gait.masks import as_masks

ARRAY_SUFFIXES = {".npy", ".pkl"}
_MAX_WALK_PIXELS = 2_000_000_000  # Bounds the memory that one damaged or crafted walk can take.


def load_silhouettes(
    path: str | os.PathLike[str],
    pattern: str | None = None,
    *,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load walks from a folder that has one subfolder per person.

    A walk is a folder of images, a ``.npy`` file or an OpenGait ``.pkl`` file, at any depth below
    its person's folder. Each file is decoded once, and its masks are kept compressed. Walks in
    which nobody can be seen are left out, with one `SkippedDataWarning` for all of them.

    Parameters
    ----------
    path, pattern, skip_unreadable, n_jobs, verbose
        As in `load_faces`. For example, the pattern ``"*/00_*"`` keeps CASIA-A's side-on walks.

    Returns
    -------
    Bunch
        As from `load_faces`. Each sample is a `PackedWalk`, with a name such as ``fyc/00_1``.
    """
    layout = "person/walk/frame.png or person/walk.npy"
    walks = FileType(find_walks, "walks", layout, takes_label_rule=False)
    return load_files(
        walks,
        partial(read_walk, skip_unreadable=skip_unreadable),
        [walks.folder(path)],
        pattern,
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def find_walks(root: Path) -> list[Source]:
    """Find every folder of images and every array file, and the folders of missing walks."""
    sources, without_files, parents = [], [], set()
    for folder, files in files_by_folder(root):
        parents.add(folder.parent)
        arrays = [file for file in files if file.suffix.lower() in ARRAY_SUFFIXES]
        sources += [source_at(file, root) for file in arrays]
        if frames := select_images([f for f in files if f.suffix.lower() not in ARRAY_SUFFIXES]):
            sources.append(source_at(folder, root, frames))
        elif not files:
            without_files.append(source_at(folder, root))
    # An empty folder is reported as a missing walk if others of its name and depth hold walks.
    usual = {(len(walk.parts), walk.path.name) for walk in sources if walk.frames}
    empty = (folder for folder in without_files if folder.path not in parents)
    return sources + [folder for folder in empty if (len(folder.parts), folder.path.name) in usual]


def read_walk(source: Source, skip_unreadable: bool) -> Contents:
    """Decode one walk, or skip it if nobody is in it."""
    if source.frames:
        frames, skipped = _read_frames(source, skip_unreadable)
    elif source.path.is_dir():
        return Contents(skipped={source.name: "no frames"})
    else:
        frames, skipped = [one_channel(frame) for frame in _read_array(source.path)], {}
    if frames:
        walk = PackedWalk(_threshold(frames, str(source.path)))
        if walk.find_track():
            return Contents({source.name: walk}, skipped)
    return Contents(skipped=skipped | {source.name: "no usable frame"})


def _read_frames(source: Source, skip_unreadable: bool) -> tuple[list[Any], dict[str, str]]:
    frames: dict[Path, NDArray[Any]] = {}
    skipped = {}
    for file in source.frames:
        try:
            with open_image(file) as image:
                if getattr(image, "is_animated", False):
                    raise ValueError("it holds several frames; save one file per frame, or a .npy")
                frame = frames[file] = one_channel(pixels(image))
        except UnreadableFileError as error:
            if not skip_unreadable:
                raise
            skipped[str(PurePosixPath(source.name, file.name))] = error.reason
            continue
        first = next(iter(frames))
        if frame.shape != frames[first].shape:
            raise UnreadableFileError(
                source.path,
                f"{file.name} has shape {frame.shape} and {first.name} has {frames[first].shape}, "
                "but all frames of a walk must have the same size",
            )
        if frame.size * len(source.frames) > _MAX_WALK_PIXELS:
            raise UnreadableFileError(
                source.path,
                f"{len(source.frames)} frames of shape {frame.shape} exceed the limit of "
                f"{_MAX_WALK_PIXELS:,} pixels per walk",
            )
    return list(frames.values()), skipped


def _threshold(frames: list[NDArray[Any]], name: str) -> NDArray[np.bool_]:
    # White has another value at each bit depth, so each dtype needs its own threshold.
    by_dtype = defaultdict(list)
    for index, frame in enumerate(frames):
        by_dtype[frame.dtype].append(index)
    masks = np.empty((len(frames), *frames[0].shape), dtype=bool)
    for indices in by_dtype.values():
        masks[indices] = as_masks(np.stack([frames[index] for index in indices]), name)
    return masks


def _read_array(file: Path) -> NDArray[Any]:
    """Read an array of shape (n_frames, height, width[, channels]), running no code of the file."""
    try:
        if file.stat().st_size > _MAX_WALK_PIXELS:
            raise ValueError(f"it exceeds the limit of {_MAX_WALK_PIXELS:,} bytes")
        if file.suffix.lower() == ".npy":
            array = np.array(np.lib.format.open_memmap(file, mode="r"))
        else:
            array = _unpickle_array(file)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UnreadableFileError(file, str(error) or type(error).__name__) from error
    in_colour = array.ndim == 4 and array.shape[3] <= 4
    # An array that is only a few values wide holds pose keypoints, or a single colour image.
    are_frames = (array.ndim == 3 or in_colour) and min(array.shape[1:3]) > 4
    if array.dtype.kind not in "biuf" or not are_frames:
        raise UnreadableFileError(
            file,
            f"it holds {array.dtype} of shape {array.shape}, but a walk must be a numeric array of "
            "shape (n_frames, height, width)",
        )
    return array


class _RecordedCall:
    """Replaces NumPy's constructors, and only records its arguments, so a pickle runs no code."""

    state: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # Protocols 0 to 2 store bytes this way.
            return lambda text, _: text.encode("latin-1")
        from_numpy = module.partition(".")[0] == "numpy"
        if from_numpy and name in {"_reconstruct", "_frombuffer", "ndarray", "dtype"}:
            return type(name, (_RecordedCall,), {})
        raise ValueError(f"it refers to {module}.{name}, but only a plain array is accepted")


def _unpickle_array(file: Path) -> NDArray[Any]:
    with file.open("rb") as stream:
        call = _ArrayUnpickler(stream).load()
    constructor = type(call).__name__
    if constructor == "_reconstruct":
        _, shape, dtype_call, is_fortran, buffer = call.state
        order: Any = "F" if is_fortran else "C"
        axes = []
    elif constructor == "_frombuffer":
        buffer, dtype_call, shape, order, *axes = call.arguments
    else:
        raise ValueError(f"it holds a {constructor}, but only a plain array is accepted")
    byte_order, type_code = dtype_call.state[1], dtype_call.arguments[0]
    dtype = np.dtype(byte_order + type_code)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, but only a plain array is accepted")
    values = np.frombuffer(buffer, dtype=dtype)
    if order == "K":  # Contiguous, with its axes permuted.
        return values.reshape(shape).transpose(*axes)
    return values.reshape(shape, order=order)
