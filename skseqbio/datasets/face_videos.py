"""Get faces out of videos."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer

from skseqbio._types import Floats
from skseqbio.classifiers import HMMSupervector
from skseqbio.datasets.generated.faces import make_faces
from skseqbio.face import FaceFinder, FaceNormalizer, FoundFace, PatchDCT, RasterScan
from skseqbio.video import require_video_extra
from skseqbio.video.face_tracks import Track, follow_faces

# These trade the time that a video takes against brief, and small, faces.
_SECONDS_BETWEEN_FRAMES = 0.32
_SMALLEST_FACE = 1 / 12  # Of the frame's shorter side.
_RESOLUTION = 720


def extract_faces(
    video: str | os.PathLike[str], *, finder: FaceFinder | None = None, verbose: bool = False
) -> list[list[FoundFace]]:
    """Find the people in one video, and keep the clearest distinct faces of each.

    Three frames per second are searched, and only one is in memory at a time. The camera may move.
    Faces are grouped by their likeness and their place, so someone who returns looking very
    different counts as another person. Needs the ``video`` extra.

    Parameters
    ----------
    video : path-like
        A video file.
    finder : FaceFinder, optional
        Finds the faces of each frame. By default, ``FaceFinder()``.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    list of list of FoundFace
        One to five faces for each person. The person who is seen largest and longest comes first.
        The list is empty if the video shows no face.

    Raises
    ------
    UnreadableFileError
        If the file is damaged, or past the limits of size and length.
    """
    file = Path(video).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"{file} is not a file. For a folder of videos, use load_faces.")
    return [track.faces for track in track_faces(file, finder, verbose)]


def track_faces(file: Path, finder: FaceFinder | None, verbose: bool) -> list[Track]:
    """The people of a video, the most prominent first."""
    require_video_extra()
    tracks = follow_faces(_faces_by_frame(file, finder or FaceFinder(), verbose))
    return sorted(tracks, key=lambda track: -track.prominence)


def _faces_by_frame(
    file: Path, finder: FaceFinder, verbose: bool
) -> Iterator[tuple[float, list[FoundFace], Floats]]:
    from skseqbio.video.frames import read_timed_frames

    for frame in read_timed_frames(file, _RESOLUTION, _SECONDS_BETWEEN_FRAMES, verbose):
        (found,) = finder.find_all([frame.pixels], smallest=_SMALLEST_FACE)
        faces = [face.in_original(frame.scale, frame.time) for face in found]
        if faces:
            yield frame.time, faces, _describer().transform(faces).astype(np.float32)


@cache
def _describer() -> Pipeline:
    """Turns faces into vectors of unit length.

    It learns from generated faces, so a cosine between two vectors means the same in every video.
    It sees them at the size of the smallest, so that blur does not make two people look alike.
    """
    pipeline = make_pipeline(
        FaceNormalizer((32, 28), gamma=0.05),
        RasterScan(7, positions="rows", fold=True),
        PatchDCT(28, contrast_power=0, frequency_power=1.5, detrend=True),
        HMMSupervector(48, n_views=0, transitions=False, relative_variances=True, random_state=0),
        Normalizer(),
    )
    return pipeline.set_output(transform="default").fit(make_faces(40, 1).data)
