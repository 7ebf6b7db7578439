"""Load walks or faces from whatever files and folders a user names."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from skseqbio._errors import LayoutError, UnreadableFileError
from skseqbio.datasets._arrays import ARRAY_SUFFIXES
from skseqbio.datasets._folders import Source, matching
from skseqbio.datasets._images import one_channel, read_photo
from skseqbio.datasets._layout import LabelRule, Layout, check_not_empty, label_of, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.datasets.face_files import find_faces, read_face
from skseqbio.datasets.silhouette_files import find_walks, read_walk
from skseqbio.datasets.videos import find_videos, read_video
from skseqbio.gait.masks import as_masks
from skseqbio.video import VIDEO_SUFFIXES

_LAYOUTS = {
    "gait": Layout("walks", "person/walk/frame.png, person/walk.npy or person/clip.mp4", True),
    "face": Layout("images", "person/image.png", True),
}
_LARGEST_FACE = 512
_IMAGES_INSPECTED = 9


def load_any(
    kind: str,
    paths: Sequence[Path],
    pattern: str | None = None,
    *,
    label: str | None = None,
    label_rule: LabelRule | None = None,
    limit: int | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load walks (``kind="gait"``), from silhouettes and videos alike, or faces (``"face"``).

    Every sample gets ``label`` if there is one. Else labels come from ``label_rule`` or from person
    folders, as in the other loaders. With several paths, each name begins with its path. Only
    the first ``limit`` walks, videos or images are read.
    """
    sources: dict[Path, Source] = {}
    labels: dict[Path, str] = {}
    skipped: dict[str, str] = {}
    for path in paths:
        found, people, strays = _select(kind, path, pattern, label, label_rule)
        prefix = path if path.is_dir() and (len(paths) > 1 or label is not None) else Path()
        skipped |= {(prefix / name).as_posix(): reason for name, reason in strays.items()}
        for source, person in zip(found, people, strict=True):
            key = source.path.absolute()  # A file that is named twice is read once.
            sources[key] = replace(source, name=(prefix / source.name).as_posix())
            labels[key] = person
    return read_all(
        partial(_read, kind=kind, skip_unreadable=skip_unreadable, verbose=verbose and not n_jobs),
        list(sources.values())[:limit],
        list(labels.values())[:limit],
        skipped,
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def guess_kind(path: Path) -> str | None:
    """Whether a path holds "gait" (videos, arrays, two-tone images) or "face"; None if unclear."""
    sources = _find_gait(path) if path.is_dir() else [Source(path.name, path)]
    if any(_is_walk_file(source.path) and not source.frames for source in sources):
        return "gait"
    files = [file for source in sources for file in source.frames or [source.path]]
    verdicts = [_kind_of_image(file) for file in files[:: len(files) // _IMAGES_INSPECTED + 1]]
    return max(("face", "gait"), key=verdicts.count) if any(verdicts) else None


def _select(
    kind: str, path: Path, pattern: str | None, label: str | None, rule: LabelRule | None
) -> tuple[list[Source], list[str], dict[str, str]]:
    if not path.is_dir():
        if kind == "gait" and not _is_walk_file(path):
            raise ValueError(f"{path} is no walk: pass a video, an array or a folder of frames.")
        if label is None:
            if rule is None:
                raise LayoutError(f"{path} is a file, so no folder tells whose it is.")
            label = label_of(path, rule)
        return [Source(path.as_posix(), path)], [label], {}
    found = _find_gait(path) if kind == "gait" else find_faces(path)
    if label is None:
        return labelled(found, path, pattern, _LAYOUTS[kind], rule)
    check_not_empty(found, path, _LAYOUTS[kind])
    chosen = matching(found, pattern, path)
    return chosen, [label] * len(chosen), {}


def _find_gait(root: Path) -> list[Source]:
    videos = find_videos(root)
    # Images beside videos are thumbnails or snapshots, not the frames of a walk.
    with_videos = {video.path.parent for video in videos}
    return videos + [walk for walk in find_walks(root) if walk.path not in with_videos]


def _is_walk_file(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES | ARRAY_SUFFIXES


def _read(source: Source, kind: str, skip_unreadable: bool, verbose: bool) -> Reading:
    if kind == "face":
        return read_face(source, _LARGEST_FACE)
    if not source.frames and source.path.suffix.lower() in VIDEO_SUFFIXES:
        return read_video(source, verbose=verbose)
    return read_walk(source, skip_unreadable)


def _kind_of_image(file: Path) -> str | None:
    try:
        image = read_photo(file)
        # A face cut out of its background has a mask for its alpha, so colour is judged alone.
        colour = image if image.ndim == 2 else image[..., : 3 if image.shape[2] > 2 else 1]
        return "gait" if as_masks(one_channel(colour)[np.newaxis], str(file)).any() else None
    except UnreadableFileError:
        return None
    except ValueError:
        return "face"
