"""Load faces from photographs and videos."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skseqbio._pixels import pixels
from skseqbio.datasets._folders import Source, existing_folder, files_by_folder, source_at
from skseqbio.datasets._images import UNREAD_SUFFIXES, open_image, read_photo, select_images
from skseqbio.datasets._layout import LabelRule, Layout, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.datasets.face_videos import track_faces
from skseqbio.face import FaceFinder, FoundFace
from skseqbio.face.finder import RIVALRY
from skseqbio.video import VIDEO_SUFFIXES

FACE_LAYOUT = Layout("images", "person/image.png or person/clip.mp4", takes_label_rule=True)
#: The longer side, in pixels, to which the commands shrink a photograph of one or several people.
LARGEST_PORTRAIT, _LARGEST_GROUP_PHOTO = 512, 1024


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
    """Load faces from person folders, or from files whose names tell the person.

    Any file that Pillow recognises is read, whatever its extension, and turned upright by its
    EXIF tag. `FaceFinder`, which the face recipe uses, finds the face in each.

    A video gives up to five faces of its main person, as `extract_faces` finds them. They are named
    ``ann/clip.mp4#1`` and so on, and share an entry in ``groups``. Other people are left out, and
    so is a video of nobody, or of two people equally.

    Parameters
    ----------
    path : path-like
        The folder whose subfolders are people or, with ``label_rule``, any folder of images.
    pattern : str, optional
        Keep the images whose name, or a folder above them, matches this shell-style pattern, such
        as ``"*/[1-5].pgm"``. ``*`` also matches ``/``.
    label_rule : str or callable, optional
        Take the label from the file name, not from the first folder. A regular expression is
        searched for in the name, and gives its first group or else the whole match: ``"^[^.]+"``
        labels ``subject01.happy`` as ``subject01``. A function gets the name and returns the label.
    max_size : int, optional
        Shrink images that are wider or higher than this, to save memory on large photographs.
    skip_unreadable : bool, default=False
        Leave out and list damaged files, instead of raising an error at the first.
    n_jobs : int, optional
        Number of processes that decode, as in joblib.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Bunch
        ``data``, a list of arrays of shape (height, width) or (height, width, channels), and a
        `FoundFace` for each face from a video;
        ``target``, the labels as text; ``names``, relative paths such as ``s1/1.pgm``, in natural
        order; ``groups``, equal for samples of one recording; and ``skipped``, a dict from the
        name of anything left out to the reason.
    """
    if max_size is not None and max_size < 1:
        raise ValueError(f"max_size must be at least 1 pixel, but is {max_size}.")
    root = existing_folder(path, FACE_LAYOUT.expected)
    return read_all(
        partial(read_face, max_size=max_size, verbose=verbose and not n_jobs),
        *labelled(find_faces(root), root, pattern, FACE_LAYOUT, label_rule),
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def find_faces(root: Path) -> list[Source]:
    """Every image and video from ``root`` down, and the raw photographs among them."""
    found = []
    for _, files in files_by_folder(root):
        others = [file for file in files if _is_raw(file) or _is_video(file)]
        images = select_images([f for f in files if not (_is_raw(f) or _is_video(f))])
        repeats = live_photo_videos(others, images)
        for file in images + others:
            reason = "the video of a Live Photo" if file in repeats else ""
            found.append(replace(source_at(file, root), skip_reason=reason))
    return found


def live_photo_videos(files: list[Path], images: list[Path]) -> set[Path]:
    """A Live Photo is a picture with a ``.mov`` file of its name, which shows nothing more."""
    stills = {image.with_suffix("") for image in images}
    return {f for f in files if f.suffix.lower() == ".mov" and f.with_suffix("") in stills}


def read_face(source: Source, max_size: int | None, verbose: bool = False) -> Reading:
    """One photograph, or the faces of a video's main person."""
    if _is_raw(source.path):
        return Reading(skipped={source.name: "export it as JPEG or PNG"})
    if not _is_video(source.path):
        return Reading({source.name: read_photo(source.path, max_size)})
    try:
        tracks = track_faces(source.path, None, verbose)
    except ImportError as error:
        return Reading(skipped={source.name: str(error).rstrip(".")})
    if not tracks:
        return Reading(skipped={source.name: "no face"})
    main, *others = tracks
    if others and others[0].prominence >= RIVALRY * main.prominence:
        reason = f"it is unclear which of its {len(tracks)} faces is meant; cut it to one person"
        return Reading(skipped={source.name: reason})
    own = {f"{source.name}#{number}": face for number, face in enumerate(main.faces, start=1)}
    passers_by = {
        f"{source.name}, face {number}": f"seemingly another person, from {track.start[0]:.1f} s"
        for number, track in enumerate(others, start=2)
    }
    return Reading(own, passers_by, dict.fromkeys(own, source.name))


def read_every_face(source: Source, finder: FaceFinder | None, verbose: bool) -> Reading:
    """The faces of everyone in a photograph or a video, in groups named ``file#number``.

    A file without a face gives a picture of NaN. Without a finder, a photograph is one face.
    """
    people: list[list[Any]]
    if _is_raw(source.path):
        return read_face(source, None)
    if _is_video(source.path):
        tracks = track_faces(source.path, finder, verbose)
        people = [track.faces for track in sorted(tracks, key=lambda track: track.start)]
    elif finder is None:
        people = [[read_photo(source.path, LARGEST_PORTRAIT)]]
    else:
        people = [[face] for face in _faces_of_photo(source.path, finder)]
    reading = Reading()
    for number, faces in enumerate(people or [[np.full(FaceFinder().size, np.nan)]], start=1):
        for face in faces:
            name = f"{source.name}#{len(reading.samples) + 1}"
            reading.samples[name], reading.groups[name] = face, f"{source.name}#{number}"
    return reading


def _faces_of_photo(file: Path, finder: FaceFinder) -> list[FoundFace]:
    with open_image(file) as image:
        longer_side, photo = max(image.size), pixels(image, _LARGEST_GROUP_PHOTO)
    scale = max(photo.shape[:2]) / longer_side
    return [face.in_original(scale) for face in finder.find_all([photo])[0]]


def _is_raw(file: Path) -> bool:
    return file.suffix.lower() in UNREAD_SUFFIXES


def _is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES
