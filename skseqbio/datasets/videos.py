"""Get walks out of videos."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from skseqbio._errors import NoWalkerError
from skseqbio.datasets._folders import Source, existing_folder, files_by_folder, source_at
from skseqbio.datasets._layout import LabelRule, Layout, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.datasets.packed_walk import PackedWalk
from skseqbio.video import VIDEO_SUFFIXES, Segmenter, require_video_extra

_RESOLUTION = 288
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
        raise NoWalkerError(file, f"{survey.account()}; `skseqbio inspect` draws what was found")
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

    def read(turns: int) -> tuple[Survey, list[PackedWalk]]:
        survey = Survey(segmenter)
        found = [
            (path.times[0], PackedWalk(figure.paste(survey.shape) for figure in path.figures))
            for path in survey.walks(read_frames(file, resolution, turns, verbose))
        ]
        found.sort(key=lambda pair: pair[0])
        return survey, [walk for _, walk in found if walk.find_track()]

    survey, walks = read(0)
    turns = survey.turns_to_upright()
    return read(turns) if turns else (survey, walks)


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

    Videos in which nobody walks are left out, with one `SkippedDataWarning` for all of them.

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
        ``data``, ``target``, ``names`` and ``skipped``, as from `load_silhouettes`. The second
        crossing in ``ann/hall.mp4`` is named ``ann/hall.mp4#2``.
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


def read_video(source: Source, **options: Any) -> Reading:
    """The walks of one video, unless nobody is in it."""
    try:
        walks = extract_walks(source.path, **options)
    except NoWalkerError as error:
        return Reading(skipped={source.name: f"nobody walks: {error.reason}"})
    return Reading({f"{source.name}#{n}": walk for n, walk in enumerate(walks, start=1)})
