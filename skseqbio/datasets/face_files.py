"""Load faces from photographs and videos."""

import os
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import Bunch

from skseqbio._pixels import pixels
from skseqbio._types import Floats
from skseqbio.classifiers import HMMSupervector
from skseqbio.datasets._folders import (
    Contents,
    FileType,
    LabelRule,
    Source,
    files_by_folder,
    load_files,
    source_at,
)
from skseqbio.datasets._images import open_image, read_photo, select_images
from skseqbio.datasets.generated.faces import make_faces
from skseqbio.datasets.videos import is_video
from skseqbio.face import FaceFinder, FaceNormalizer, FoundFace, PatchDCT, RasterScan
from skseqbio.face.finder import AMBIGUOUS_PROMINENCE
from skseqbio.video import require_video_extra
from skseqbio.video.face_tracks import Track, follow_faces

#: The commands shrink a photograph until its longer side has this many pixels: the first for one
#: face, the second to find every face. Larger sizes find smaller faces, but take longer.
PORTRAIT_SIZE, _GROUP_PHOTO_SIZE = 512, 1024

# These trade the time spent on a video against finding faces that are brief or small.
_SECONDS_BETWEEN_FRAMES = 0.32
_SMALLEST_FACE = 1 / 12  # As a fraction of the frame's shorter side.
_VIDEO_RESOLUTION = 720

#: Photographs that Pillow cannot decode. They are reported as skipped, instead of being ignored.
_RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".jxl", ".jxr", ".nef", ".nrw", ".orf"),
    *(".pef", ".raf", ".raw", ".rw2", ".srw", ".x3f", ".xcf"),
}


def load_faces(
    path: str | os.PathLike[str],
    pattern: str | None = None,
    *,
    label_rule: LabelRule | None = None,
    max_size: int | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load faces from one folder per person, or from files whose names identify the person.

    Any file that Pillow recognises is read, whatever its extension, and turned upright according to
    its EXIF tag. Photographs are returned whole: the face recipe's `FaceFinder` crops them.

    A video gives up to five faces of its main person, as found by `extract_faces`. They are named
    ``ann/clip.mp4#1`` and so on, and belong to one group. Other people in the video are left out.
    So is a video that shows nobody, or two people about equally.

    Parameters
    ----------
    path : path-like
        A folder with one subfolder per person. With ``label_rule``, any folder.
    pattern : str, optional
        Keep only the samples whose name, or a folder above them, matches this shell-style pattern,
        such as ``"*/[1-5].pgm"``. ``*`` also matches ``/``.
    label_rule : str or callable, optional
        Take the label from the file name instead of the folder. A string is a regular expression,
        whose first group, or else whole match, is the label: ``"^[^.]+"`` labels
        ``subject01.happy`` as ``subject01``. A function gets the name and returns the label.
    max_size : int, optional
        Shrink images that are wider or higher than this, to save memory on large photographs.
    skip_unreadable : bool, default=False
        Leave out damaged files and list them in ``skipped``, instead of raising an error.
    n_jobs : int, optional
        The number of files to read in parallel, as in joblib.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Bunch
        - ``data``: a list with an array of shape (height, width) or (height, width, channels) for
          each photograph, and a `FoundFace` for each face from a video.
        - ``target``: the labels, as strings.
        - ``names``: relative paths such as ``s1/1.pgm``, in natural order.
        - ``groups``: equal for the samples of one recording.
        - ``skipped``: a dict from the name of anything left out to the reason.
    """
    if max_size is not None and max_size < 1:
        raise ValueError(f"max_size must be at least 1 pixel, but is {max_size}.")
    return load_files(
        FACE_FILES,
        partial(read_main_face, max_size=max_size, verbose=verbose and not n_jobs),
        [FACE_FILES.folder(path)],
        pattern,
        label_rule=label_rule,
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def extract_faces(
    video: str | os.PathLike[str], *, finder: FaceFinder | None = None, verbose: bool = False
) -> list[list[FoundFace]]:
    """Find the people in one video, and keep the clearest distinct faces of each.

    Three frames per second are searched, and only one is in memory at a time. The camera may move.
    Faces are grouped by their similarity and their position, so someone who returns looking very
    different counts as another person. Needs the ``video`` extra.

    Parameters
    ----------
    video : path-like
        A video file.
    finder : FaceFinder, optional
        Finds the faces in each frame. By default, ``FaceFinder()``.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    list of list of FoundFace
        One to five faces per person. The person who is seen largest and longest comes first.
        The list is empty if the video shows no face.

    Raises
    ------
    UnreadableFileError
        If the file is damaged, or exceeds the limits on frame size or duration.
    """
    file = Path(video).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"{file} is not a file. For a folder of videos, use load_faces.")
    return [track.faces for track in _track_faces(file, finder, verbose)]


def _find_faces(root: Path) -> list[Source]:
    found = []
    for _, files in files_by_folder(root):
        others = [file for file in files if _is_raw(file) or is_video(file)]
        images = select_images([f for f in files if not (_is_raw(f) or is_video(f))])
        redundant = live_photo_videos(others, images)
        for file in images + others:
            reason = "the video of a Live Photo" if file in redundant else ""
            found.append(source_at(file, root)._replace(skip_reason=reason))
    return found


FACE_FILES = FileType(_find_faces, "images", "person/image.png or person/clip.mp4")


def live_photo_videos(files: list[Path], images: list[Path]) -> set[Path]:
    """The ``.mov`` files that have an image of the same name, and so show nothing new."""
    stills = {image.with_suffix("") for image in images}
    return {f for f in files if f.suffix.lower() == ".mov" and f.with_suffix("") in stills}


def read_main_face(source: Source, max_size: int | None, verbose: bool = False) -> Contents:
    """Read one photograph, or the faces of a video's main person."""
    if _is_raw(source.path):
        return Contents(skipped={source.name: "export it as JPEG or PNG"})
    if not is_video(source.path):
        return Contents({source.name: read_photo(source.path, max_size)})
    try:
        tracks = _track_faces(source.path, None, verbose)
    except ImportError as error:
        return Contents(skipped={source.name: str(error).rstrip(".")})
    if not tracks:
        return Contents(skipped={source.name: "no face"})
    main, *others = tracks
    if others and others[0].prominence >= AMBIGUOUS_PROMINENCE * main.prominence:
        reason = f"it is unclear which of its {len(tracks)} faces is meant; cut it to one person"
        return Contents(skipped={source.name: reason})
    faces = {f"{source.name}#{number}": face for number, face in enumerate(main.faces, start=1)}
    passers_by = {
        f"{source.name}, face {number}": f"probably another person, from {track.start[0]:.1f} s"
        for number, track in enumerate(others, start=2)
    }
    return Contents(faces, passers_by, dict.fromkeys(faces, source.name))


class FacesInFile(NamedTuple):
    """Everyone in one photograph or video."""

    people: list[list[Any]]  #: The faces of each person. In a photograph, each has one.
    is_video: bool = False
    preview: NDArray[Any] | None = None  #: A small copy of the photograph, if it was asked for.
    size: tuple[int, ...] = ()  #: With a preview: the upright photograph's height and width.


def read_every_face(
    source: Source, finder: FaceFinder | None, verbose: bool, with_preview: bool = False
) -> Contents:
    """Read a file as one `FacesInFile`. Without a finder, a whole photograph counts as one face."""
    if _is_raw(source.path):
        return read_main_face(source, None)
    if is_video(source.path):
        tracks = sorted(_track_faces(source.path, finder, verbose), key=lambda track: track.start)
        found = FacesInFile([track.faces for track in tracks], is_video=True)
    elif finder is None:
        found = FacesInFile([[read_photo(source.path, PORTRAIT_SIZE)]])
    else:
        with open_image(source.path) as image:
            longer_side, photo = max(image.size), pixels(image, _GROUP_PHOTO_SIZE)
            preview = pixels(image, PORTRAIT_SIZE) if with_preview else None
            size = pixels(image).shape[:2] if with_preview else ()
        scale = max(photo.shape[:2]) / longer_side
        people = [[face.in_original(scale)] for face in finder.find_all([photo])[0]]
        found = FacesInFile(people, preview=preview, size=size)
    return Contents({source.name: found})


def _is_raw(file: Path) -> bool:
    return file.suffix.lower() in _RAW_SUFFIXES


def _track_faces(file: Path, finder: FaceFinder | None, verbose: bool) -> list[Track]:
    """One track per person in a video, the most prominent first."""
    require_video_extra()
    tracks = follow_faces(_faces_by_frame(file, finder or FaceFinder(), verbose))
    return sorted(tracks, key=lambda track: -track.prominence)


def _faces_by_frame(
    file: Path, finder: FaceFinder, verbose: bool
) -> Iterator[tuple[float, list[FoundFace], Floats]]:
    from skseqbio.video.frames import read_timed_frames

    for frame in read_timed_frames(file, _VIDEO_RESOLUTION, _SECONDS_BETWEEN_FRAMES, verbose):
        (found,) = finder.find_all([frame.pixels], smallest=_SMALLEST_FACE)
        faces = [face.in_original(frame.scale, frame.time) for face in found]
        if faces:
            yield frame.time, faces, _face_embedding().transform(faces).astype(np.float32)


@cache
def _face_embedding() -> Pipeline:
    """A pipeline that turns faces into unit vectors, by which they are grouped into people.

    It is fitted on generated faces, so a cosine similarity means the same in every video. All faces
    are shrunk to about the smallest size, so that shared blur does not make two people look alike.
    """
    pipeline = make_pipeline(
        FaceNormalizer((32, 28), gamma=0.05),
        RasterScan(7, positions="rows", fold=True),
        PatchDCT(28, contrast_power=0, frequency_power=1.5, detrend=True),
        HMMSupervector(48, n_views=0, transitions=False, relative_variances=True, random_state=0),
        Normalizer(),
    )
    return pipeline.set_output(transform="default").fit(make_faces(40, 1).data)
