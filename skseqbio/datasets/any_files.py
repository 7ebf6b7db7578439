"""Load walks, faces or sequences from whatever files and folders a user names."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from sklearn.utils import Bunch

from skseqbio._errors import LayoutError, UnreadableFileError
from skseqbio.datasets._arrays import ARRAY_SUFFIXES
from skseqbio.datasets._folders import Source, files_by_folder, matching
from skseqbio.datasets._images import one_channel, read_photo, select_images
from skseqbio.datasets._layout import LabelRule, Layout, check_not_empty, label_of, labelled
from skseqbio.datasets._reading import Reader, Reading, read_all
from skseqbio.datasets._table_features import TableOptions, as_sequences
from skseqbio.datasets._table_files import MOST_COORDINATES
from skseqbio.datasets.face_files import (
    FACE_LAYOUT,
    LARGEST_PORTRAIT,
    find_faces,
    live_photo_videos,
    read_every_face,
    read_face,
)
from skseqbio.datasets.sequence_files import (
    SEQUENCE_LAYOUT,
    TABLE_SUFFIXES,
    find_sequences,
    read_sequence,
    warn_of_a_file_per_sensor,
)
from skseqbio.datasets.silhouette_files import find_walks, read_walk
from skseqbio.datasets.videos import find_videos, read_video
from skseqbio.face import FaceFinder
from skseqbio.video import VIDEO_SUFFIXES

_LAYOUTS = {
    "gait": Layout("walks", "person/walk/frame.png, person/walk.npy or person/clip.mp4", True),
    "face": FACE_LAYOUT,
    "sequence": SEQUENCE_LAYOUT,
}
_IMAGES_INSPECTED = 9


def load_any(
    kind: str,
    paths: Sequence[Path],
    pattern: str | None = None,
    *,
    label: str | None = None,
    label_rule: LabelRule | None = None,
    tables: TableOptions | None = None,
    limit: int | None = None,
    every_face: bool = False,
    finder: FaceFinder | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load samples of the kind "gait", from silhouettes and videos alike, "face" or "sequence".

    Every sample gets ``label`` if there is one; "" is for probes, of anybody. Else labels come
    from ``label_rule`` or from person folders, as in the other loaders. With several paths, each
    name begins with its path. Only the first ``limit`` files or walks are read. With
    ``every_face``, the samples are those of `read_every_face` with this ``finder``.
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
    shows_videos = verbose and not n_jobs
    readers: dict[str, Reader] = {
        "gait": partial(
            _read_gait,
            skip_unreadable=skip_unreadable,
            of_one_person=label != "",
            verbose=shows_videos,
        ),
        "face": partial(read_every_face, finder=finder, verbose=shows_videos)
        if every_face
        else partial(read_face, max_size=LARGEST_PORTRAIT, verbose=shows_videos),
        "sequence": read_sequence,
    }
    loaded = read_all(
        readers[kind],
        list(sources.values())[:limit],
        list(labels.values())[:limit],
        skipped,
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    if kind == "sequence":
        loaded = as_sequences(loaded, tables or TableOptions(), skip_unreadable)
        warn_of_a_file_per_sensor(loaded.names)
    return loaded


def guess_kind(path: Path) -> str | None:
    """The kind of sample that most files under a path are, or None if there is none.

    Videos can show walks or faces, so they give "video".
    """
    files = [f for _, own in files_by_folder(path) for f in own] if path.is_dir() else [path]
    tables = [source.path for source in find_sequences(path)] if path.is_dir() else files
    arrays = {file for file in files if file.suffix.lower() == ".npy"}
    holds_frames = bool(arrays) and _holds_frames(min(arrays))
    tables = [f for f in tables if f.suffix.lower() in TABLE_SUFFIXES and f not in arrays]
    walks = [file for file in files if _is_walk_file(file) and file not in arrays]
    others = set(files).difference(tables, walks, arrays)
    images = select_images(sorted(others))
    verdicts = [_kind_of_image(file) for file in images[:: len(images) // _IMAGES_INSPECTED + 1]]
    videos = {file for file in walks if file.suffix.lower() in VIDEO_SUFFIXES}
    videos -= live_photo_videos(walks, images)
    n_pickles = sum(file.suffix.lower() in ARRAY_SUFFIXES for file in walks)
    # A tie goes to the first: a picture beside each video is its thumbnail, and a table its log.
    votes = {"video": len(videos), "gait": n_pickles, "face": 0, "sequence": len(tables)}
    votes["gait" if holds_frames else "sequence"] += len(arrays)
    if any(verdicts):
        votes[max(("face", "gait"), key=verdicts.count)] += len(images)
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _select(
    kind: str, path: Path, pattern: str | None, label: str | None, rule: LabelRule | None
) -> tuple[list[Source], list[str], dict[str, str]]:
    if not path.is_dir():
        if kind == "gait" and not _is_walk_file(path):
            raise ValueError(f"{path} is no walk: pass a video, an array or a folder of frames.")
        if label is None:
            if rule is None:
                raise LayoutError(f"{path} is a file, so no folder tells whose it is.")
            label = label_of(path.name, rule)
        return [Source(path.as_posix(), path)], [label], {}
    found = {"gait": _find_gait, "face": find_faces, "sequence": find_sequences}[kind](path)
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


def _read_gait(source: Source, skip_unreadable: bool, **for_videos: Any) -> Reading:
    if not source.frames and source.path.suffix.lower() in VIDEO_SUFFIXES:
        return read_video(source, **for_videos)
    return read_walk(source, skip_unreadable)


def _holds_frames(array: Path) -> bool:
    try:
        shape = np.lib.format.open_memmap(array, mode="r").shape
    except (OSError, ValueError):
        return True  # Reading it as a walk will say what is wrong.
    return len(shape) > 2 and min(shape[1:3]) > MOST_COORDINATES


def _kind_of_image(file: Path) -> str | None:
    try:
        image = read_photo(file, LARGEST_PORTRAIT)
    except UnreadableFileError:
        return None
    # A face cut out of its background has a mask for its alpha, so colour is judged alone.
    tones = one_channel(image if image.ndim == 2 else image[..., : 3 if image.shape[2] > 2 else 1])
    if not np.ptp(tones):
        return None
    # In a mask, all but the rim of the person has one of two tones.
    tones = (tones - tones.min()) / np.ptp(tones)
    inside = ndimage.binary_erosion(abs(tones - np.median(tones)) > 0.15, iterations=2)
    is_flat = not inside.any() or np.ptp(np.quantile(tones[inside], [0.15, 0.85])) < 0.12
    return "gait" if is_flat and np.mean((tones > 0.15) & (tones < 0.85)) < 0.3 else "face"
