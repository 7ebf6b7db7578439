"""Load walks that are stored as silhouettes."""

import os
from collections import defaultdict
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skseqbio._errors import UnreadableFileError
from skseqbio.datasets._arrays import ARRAY_SUFFIXES, MAX_WALK_PIXELS, read_array
from skseqbio.datasets._folders import Source, existing_folder, files_by_folder, source_at
from skseqbio.datasets._images import one_channel, read_mask_frame, select_images
from skseqbio.datasets._layout import Layout, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.datasets.packed_walk import PackedWalk
from skseqbio.gait.masks import as_masks

_LAYOUT = Layout("walks", "person/walk/frame.png or person/walk.npy")


def load_silhouettes(
    path: str | os.PathLike[str],
    pattern: str | None = None,
    *,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load walks from a folder that has one subfolder for each person.

    A walk is a folder of images, a ``.npy`` file or an OpenGait ``.pkl`` file, at any depth below
    its person. Each file is decoded once, and its masks are kept compressed. Walks in which
    nobody can be seen are left out, with one `SkippedDataWarning` for all of them.

    Parameters
    ----------
    path : path-like
        The folder whose subfolders are people.
    pattern : str, optional
        Keep the walks whose name, or a folder above them, matches this shell-style pattern, such
        as ``"*/00_*"``. ``*`` also matches ``/``.
    skip_unreadable : bool, default=False
        Leave out and list damaged files, instead of raising an error at the first.
    n_jobs : int, optional
        Number of processes that decode, as in joblib.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Bunch
        As from `load_faces`. Each sample is a `PackedWalk`, with a name such as ``fyc/00_1``.
    """
    root = existing_folder(path, _LAYOUT.expected)
    return read_all(
        partial(read_walk, skip_unreadable=skip_unreadable),
        *labelled(find_walks(root), root, pattern, _LAYOUT),
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def find_walks(root: Path) -> list[Source]:
    """Every folder of images and array file from ``root`` down, and walks that are missing."""
    sources, fileless, parents = [], [], set()
    for folder, files in files_by_folder(root):
        parents.add(folder.parent)
        arrays = [file for file in files if file.suffix.lower() in ARRAY_SUFFIXES]
        sources += [source_at(file, root) for file in arrays]
        if frames := select_images([f for f in files if f.suffix.lower() not in ARRAY_SUFFIXES]):
            sources.append(source_at(folder, root, frames))
        elif not files:
            fileless.append(source_at(folder, root))
    # An empty folder is a lost walk if others of its name and depth hold walks. Else it is litter.
    places = {(len(walk.parts), walk.path.name) for walk in sources if walk.frames}
    leaves = (folder for folder in fileless if folder.path not in parents)
    return sources + [leaf for leaf in leaves if (len(leaf.parts), leaf.path.name) in places]


def read_walk(source: Source, skip_unreadable: bool) -> Reading:
    """Decode one walk, unless nobody is in it."""
    if source.frames:
        frames, skipped = _read_frames(source, skip_unreadable)
    elif source.path.is_dir():
        return Reading(skipped={source.name: "no frames"})
    else:
        frames, skipped = [one_channel(frame) for frame in read_array(source.path)], {}
    if frames:
        walk = PackedWalk(_threshold(frames, str(source.path)))
        if walk.find_track():
            return Reading({source.name: walk}, skipped)
    return Reading(skipped=skipped | {source.name: "no usable frame"})


def _read_frames(source: Source, skip_unreadable: bool) -> tuple[list[Any], dict[str, str]]:
    frames: dict[Path, NDArray[Any]] = {}
    skipped = {}
    for file in source.frames:
        try:
            frame = frames[file] = read_mask_frame(file)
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
                "but the frames of a walk must have one size",
            )
        if frame.size * len(source.frames) > MAX_WALK_PIXELS:
            raise UnreadableFileError(
                source.path,
                f"{len(source.frames)} frames of shape {frame.shape} are past the limit of "
                f"{MAX_WALK_PIXELS:,} pixels a walk",
            )
    return list(frames.values()), skipped


def _threshold(frames: list[NDArray[Any]], name: str) -> NDArray[np.bool_]:
    # Frames of different bit depths have different whites.
    by_dtype = defaultdict(list)
    for index, frame in enumerate(frames):
        by_dtype[frame.dtype].append(index)
    masks = np.empty((len(frames), *frames[0].shape), dtype=bool)
    for indices in by_dtype.values():
        masks[indices] = as_masks(np.stack([frames[index] for index in indices]), name)
    return masks
