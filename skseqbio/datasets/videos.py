"""Get walks out of videos."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skseqbio._errors import NoWalkerError
from skseqbio.datasets._folders import Source, existing_folder, files_by_folder, source_at
from skseqbio.datasets._layout import LabelRule, Layout, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.datasets.packed_walk import PackedWalk
from skseqbio.video import VIDEO_SUFFIXES, Segmenter, require_video_extra
from skseqbio.video.walkers import Crossing, main_walker, number_walkers

_RESOLUTION = 288
_ADVICE = "`skseqbio inspect` draws what was found, and `--kind face` reads faces instead"
_LAYOUT = Layout("videos", "person/clip.mp4", takes_label_rule=True)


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
        The walker's masks in each crossing, in the order in which they begin. Two people give a
        walk each.

    Raises
    ------
    NoWalkerError
        If nobody walks in the video.
    UnreadableFileError
        If the file is damaged, or past the limits of size and length.
    """
    file = Path(video).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"{file} is not a file. For a folder of videos, use load_videos.")
    if resolution < 32:
        raise ValueError(f"resolution must be at least 32 pixels, but is {resolution}.")
    survey, walks = survey_video(file, segmenter, resolution, verbose)
    if not walks:
        raise NoWalkerError(file, f"{survey.account()}; {_ADVICE}")
    return walks


def survey_video(
    file: Path,
    segmenter: Segmenter | None = None,
    resolution: int = _RESOLUTION,
    verbose: bool = False,
) -> tuple[Any, list[PackedWalk]]:
    """A video's `Survey` and its walks. One that lies on its side with no tag is read again."""
    require_video_extra()
    from skseqbio.video.frames import read_frames
    from skseqbio.video.survey import Survey

    def read(turns: int) -> tuple[Survey, list[tuple[Crossing, PackedWalk]]]:
        survey = Survey(segmenter)
        found = [
            (_crossing(path), PackedWalk(figure.paste(survey.shape) for figure in path.figures))
            for path in survey.walks(read_frames(file, resolution, turns, verbose))
        ]
        found.sort(key=lambda pair: pair[0].first_frame)
        return survey, [pair for pair in found if pair[1].find_track()]

    survey, found = read(0)
    if turns := survey.turns_to_upright():
        survey, found = read(turns)
    if not found:
        return survey, []
    crossings, walks = zip(*found, strict=True)
    for walk, walker in zip(walks, number_walkers(crossings, walks), strict=True):
        walk.video, walk.walker = str(file.absolute()), walker
    return survey, list(walks)


def _crossing(path: Any) -> Crossing:
    goes_right = path.figures[-1].axis > path.figures[0].axis
    clothes = np.median([figure.tones for figure in path.figures], axis=0)
    return Crossing(path.times[0], path.times[-1], goes_right, clothes)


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
    """Extract the walks of every video in a folder that has one subfolder for each person.

    A video belongs to the person who crosses most often. Passers-by are left out, as are videos of
    nobody or of two people equally, with one `SkippedDataWarning` for all.

    Parameters
    ----------
    path : path-like
        The folder whose subfolders are people or, with ``label_rule``, any folder of videos.
    pattern : str, optional
        Keep the videos whose name, or a folder above them, matches this shell-style pattern.
    label_rule : str or callable, optional
        Take the label from the file name, as in `load_faces`.
    segmenter : callable, optional
        As in `extract_walks`.
    resolution : int, default=288
        As in `extract_walks`.
    skip_unreadable : bool, default=False
        Leave out and list damaged videos, instead of raising an error at the first.
    n_jobs : int, optional
        Number of videos read at once, as in joblib.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Bunch
        As from `load_silhouettes`. The second crossing in ``ann/hall.mp4`` is named
        ``ann/hall.mp4#2``, and its entry in ``groups`` is ``ann/hall.mp4``.
    """
    root = existing_folder(path, _LAYOUT.expected)
    return read_all(
        partial(
            read_video, segmenter=segmenter, resolution=resolution, verbose=verbose and not n_jobs
        ),
        *labelled(find_videos(root), root, pattern, _LAYOUT, label_rule),
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def find_videos(root: Path) -> list[Source]:
    """Every video from ``root`` down."""
    files = (file for _, files in files_by_folder(root) for file in files)
    return [source_at(file, root) for file in files if file.suffix.lower() in VIDEO_SUFFIXES]


def read_video(source: Source, *, of_one_person: bool = True, **options: Any) -> Reading:
    """The walks of one video's main walker, or else of everyone in it."""
    try:
        walks = extract_walks(source.path, **options)
    except NoWalkerError as error:
        return Reading(skipped={source.name: f"nobody walks: {error.reason}"})
    named = {f"{source.name}#{n}": walk for n, walk in enumerate(walks, start=1)}
    walkers = [walk.walker for walk in walks]
    if max(walkers) > 1 and not of_one_person:
        groups = {name: f"{source.name}, walker {walk.walker}" for name, walk in named.items()}
        return Reading(named, groups=groups)
    if (main := main_walker(walkers)) is None:
        reason = f"it is unclear which of its {max(walkers)} walkers is meant; cut it to one"
        return Reading(skipped={source.name: reason})
    own = {name: walk for name, walk in named.items() if walk.walker == main}
    others = {name: "a passer-by" for name in named if name not in own}
    return Reading(own, others, dict.fromkeys(own, source.name))
