"""Extract walks from videos."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skseqbio._errors import NoWalkerError
from skseqbio.datasets._folders import (
    Contents,
    FileType,
    LabelRule,
    Source,
    all_files,
    load_files,
    source_at,
)
from skseqbio.datasets.packed_walk import PackedWalk
from skseqbio.video import VIDEO_SUFFIXES, Segmenter, require_video_extra
from skseqbio.video.walkers import Crossing, main_walker, number_walkers

_RESOLUTION = 288  # More pixels find smaller walkers, but take longer.


def extract_walks(
    video: str | os.PathLike[str],
    *,
    segmenter: Segmenter | None = None,
    resolution: int = _RESOLUTION,
    verbose: bool = False,
) -> list[PackedWalk]:
    """Find the walks in one video: one for each time that somebody crosses the picture.

    The camera must be fixed. Each frame is compared with a running median of the scene, and a small
    network cuts out the bodies, without their shadows and reflections. Frames in which a body is
    cut by the picture's edge, or overlaps another, are dropped. Only a few seconds of frames are in
    memory at once. Needs the ``video`` extra.

    Parameters
    ----------
    video : path-like
        A video file.
    segmenter : callable, optional
        Replaces background subtraction. It gets each upright frame, as RGB ``uint8`` of shape
        (height, width, 3), and returns a mask of shape (height, width): booleans, probabilities,
        or integers that are high on the person.
    resolution : int, default=288
        Larger frames are shrunk until their shorter side has this many pixels. Raise it if the
        walker is less than a fifth as high as the picture.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    list of PackedWalk
        The masks of each crossing by each person, in the order in which the crossings begin.

    Raises
    ------
    NoWalkerError
        If nobody walks in the video.
    UnreadableFileError
        If the file is damaged, or exceeds the limits on frame size or duration.
    """
    file = Path(video).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"{file} is not a file. For a folder of videos, use load_videos.")
    if resolution < 32:
        raise ValueError(f"resolution must be at least 32 pixels, but is {resolution}.")
    extractor, walks = run_extractor(file, segmenter, resolution, verbose)
    if not walks:
        advice = "`skseqbio inspect` draws what was found, and `--kind face` reads faces instead"
        raise NoWalkerError(file, f"{extractor.describe_frames()}; {advice}")
    return walks


def run_extractor(
    file: Path,
    segmenter: Segmenter | None = None,
    resolution: int = _RESOLUTION,
    verbose: bool = False,
) -> tuple[Any, list[PackedWalk]]:
    """Return a video's `WalkExtractor` and its walks, also if there are none."""
    require_video_extra()
    from skseqbio.video.extraction import WalkExtractor
    from skseqbio.video.frames import read_frames

    def read(turns: int) -> tuple[WalkExtractor, list[tuple[Crossing, PackedWalk]]]:
        extractor = WalkExtractor(segmenter)
        found = [
            (_crossing(track), PackedWalk(each.paste(extractor.shape) for each in track.detections))
            for track in extractor.walks(read_frames(file, resolution, turns, verbose))
        ]
        found.sort(key=lambda pair: pair[0].first_frame)
        return extractor, [pair for pair in found if pair[1].find_track()]

    extractor, found = read(0)
    if turns := extractor.turns_to_upright():  # The video lies on its side, with no rotation tag.
        extractor, found = read(turns)
    if not found:
        return extractor, []
    crossings, walks = zip(*found, strict=True)
    for walk, walker in zip(walks, number_walkers(crossings, walks), strict=True):
        walk.video, walk.walker = str(file.absolute()), walker
    return extractor, list(walks)


def _crossing(track: Any) -> Crossing:
    goes_right = track.detections[-1].axis > track.detections[0].axis
    clothes = np.median([each.colours for each in track.detections], axis=0)
    return Crossing(track.times[0], track.times[-1], goes_right, clothes)


def load_videos(
    path: str | os.PathLike[str],
    pattern: str | None = None,
    *,
    label_rule: LabelRule | None = None,
    segmenter: Segmenter | None = None,
    resolution: int = _RESOLUTION,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Extract the walks of every video in a folder that has one subfolder per person.

    A video belongs to the person who crosses it most often. Passers-by are left out, as are videos
    that show nobody, or two people equally often. One `SkippedDataWarning` reports them all.

    Parameters
    ----------
    path, pattern, label_rule, skip_unreadable, n_jobs, verbose
        As in `load_faces`.
    segmenter, resolution
        As in `extract_walks`.

    Returns
    -------
    Bunch
        As from `load_silhouettes`. The second crossing in ``ann/hall.mp4`` is named
        ``ann/hall.mp4#2``, and its entry in ``groups`` is ``ann/hall.mp4``.
    """
    videos = FileType(find_videos, "videos", "person/clip.mp4")
    return load_files(
        videos,
        partial(
            read_video, segmenter=segmenter, resolution=resolution, verbose=verbose and not n_jobs
        ),
        [videos.folder(path)],
        pattern,
        label_rule=label_rule,
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def find_videos(root: Path) -> list[Source]:
    return [source_at(file, root) for file in all_files(root) if is_video(file)]


def read_video(source: Source, *, every_walker: bool = False, **options: Any) -> Contents:
    """Read the walks of a video's main walker or, with ``every_walker``, a group for each one."""
    try:
        walks = extract_walks(source.path, **options)
    except NoWalkerError as error:
        return Contents(skipped={source.name: f"nobody walks: {error.reason}"})
    named = {f"{source.name}#{n}": walk for n, walk in enumerate(walks, start=1)}
    walkers = [walk.walker for walk in walks]
    if every_walker and max(walkers) > 1:
        groups = {name: f"{source.name}, walker {walk.walker}" for name, walk in named.items()}
        return Contents(named, groups=groups)
    if (main := main_walker(walkers)) is None:
        reason = f"it is unclear which of its {max(walkers)} walkers is meant; cut it to one person"
        return Contents(skipped={source.name: reason})
    kept = {name: walk for name, walk in named.items() if walk.walker == main}
    passers_by = {name: "a passer-by" for name in named if name not in kept}
    return Contents(kept, passers_by, dict.fromkeys(kept, source.name))
