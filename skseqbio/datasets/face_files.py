"""Load faces from image files."""

import os
from functools import partial
from pathlib import Path

from sklearn.utils import Bunch

from skseqbio.datasets._folders import Source, existing_folder, files_by_folder, source_at
from skseqbio.datasets._images import UNREAD_SUFFIXES, read_photo, select_images
from skseqbio.datasets._layout import LabelRule, Layout, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.video import VIDEO_SUFFIXES

_LAYOUT = Layout("images", "person/image.png", takes_label_rule=True)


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
        ``data``, a list of arrays of shape (height, width) or (height, width, channels);
        ``target``, the labels as text; ``names``, relative paths such as ``s1/1.pgm``, in natural
        order; ``groups``, equal for samples of one recording; and ``skipped``, a dict from the
        name of anything left out to the reason.
    """
    if max_size is not None and max_size < 1:
        raise ValueError(f"max_size must be at least 1 pixel, but is {max_size}.")
    root = existing_folder(path, _LAYOUT.expected)
    return read_all(
        partial(read_face, max_size=max_size),
        *labelled(find_faces(root), root, pattern, _LAYOUT, label_rule),
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )


def find_faces(root: Path) -> list[Source]:
    """Every image from ``root`` down, and the videos and raw photographs among them."""
    found = []
    for _, files in files_by_folder(root):
        unread = [file for file in files if _is_unread(file)]
        found += select_images([file for file in files if not _is_unread(file)]) + unread
    return [source_at(file, root) for file in found]


def read_face(source: Source, max_size: int | None) -> Reading:
    """Decode one face."""
    if _is_unread(source.path):
        is_video = source.path.suffix.lower() in VIDEO_SUFFIXES
        return Reading(skipped={source.name: "a video" if is_video else "export it as JPEG or PNG"})
    return Reading({source.name: read_photo(source.path, max_size)})


def _is_unread(file: Path) -> bool:
    return file.suffix.lower() in UNREAD_SUFFIXES or file.suffix.lower() in VIDEO_SUFFIXES
