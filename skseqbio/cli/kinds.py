"""The three kinds of sample (walks, faces and sequences): how each is recognised and loaded."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from scipy import ndimage
from sklearn.utils import Bunch

from skseqbio._errors import UnreadableFileError
from skseqbio._samples import ONLY_STREAM, is_same_rate
from skseqbio.classifiers import SharedHMMClassifier
from skseqbio.cli.messages import shows_progress
from skseqbio.datasets import cut_windows, face_files, make_faces, make_signatures, make_walkers
from skseqbio.datasets import sequence_files as tables
from skseqbio.datasets._folders import Contents, FileType, Source, all_files, load_files
from skseqbio.datasets._images import one_channel, read_photo, select_images
from skseqbio.datasets._table_files import MAX_COORDINATES
from skseqbio.datasets.silhouette_files import ARRAY_SUFFIXES, find_walks, read_walk
from skseqbio.datasets.videos import find_videos, is_video, read_video
from skseqbio.recipes import baselines, make_face_pipeline, make_gait_pipeline
from skseqbio.recipes.pipelines import finder_of, kind_of

_TABLE_OPTIONS = ("columns", "time_unit", "rate", "window")
_IMAGES_INSPECTED = 9  # Enough to outvote a few odd images; each one must be decoded.

#: For each guess of `guess_kind`, a path for which it was made.
Guesses = dict[str | None, Path]


class Kind(NamedTuple):
    """A kind of sample, with its default pipeline and the baselines to compare that with."""

    name: str
    noun: str
    generate: Callable[[], Bunch]
    recipe: Callable[[], Any]
    baselines: Callable[[Any], dict[str, Any]]

    def load(self, paths: Sequence[Path], gallery: Any = None, **options: Any) -> Bunch:
        """Load samples with a command's options, and in the form that ``gallery`` needs."""
        options["verbose"] = shows_progress()
        if self.name == "sequence":
            return _load_sequences(paths, gallery, **options)
        if any(options.get(name) for name in _TABLE_OPTIONS):
            raise click.UsageError(
                "--columns, --time-unit, --rate and --window are only for tables."
            )
        options = {name: value for name, value in options.items() if name not in _TABLE_OPTIONS}
        # The progress bars of videos that are read in parallel would overwrite each other.
        video_progress = options["verbose"] and not options["n_jobs"]
        if self.name == "gait":
            return _load_walks(paths, video_progress, **options)
        return _load_faces(paths, gallery, video_progress, **options)


_shared_model = partial(SharedHMMClassifier, random_state=0)
KINDS = {
    kind.name: kind
    for kind in [
        Kind("gait", "walk", make_walkers, make_gait_pipeline, baselines.gait_baselines),
        Kind("face", "face", make_faces, make_face_pipeline, baselines.face_baselines),
        Kind("sequence", "sequence", make_signatures, _shared_model, baselines.sequence_baselines),
    ]
}


def _load_walks(paths: Sequence[Path], video_progress: bool, **options: Any) -> Bunch:
    """Load videos and silhouettes alike. In a probe's video, each walker forms a group."""
    for path in paths:
        if not (path.is_dir() or is_video(path) or path.suffix.lower() in ARRAY_SUFFIXES):
            raise ValueError(f"{path} is not a walk: pass a video, an array or a folder of frames.")

    def find(root: Path) -> list[Source]:
        videos = find_videos(root)
        # Images next to videos are thumbnails or snapshots, not the frames of a walk.
        with_videos = {video.path.parent for video in videos}
        return videos + [walk for walk in find_walks(root) if walk.path not in with_videos]

    def read(source: Source) -> Contents:
        if source.frames or not is_video(source.path):
            return read_walk(source, options["skip_unreadable"])
        return read_video(source, every_walker=options.get("label") == "", verbose=video_progress)

    layout = "person/walk/frame.png, person/walk.npy or person/clip.mp4"
    return load_files(FileType(find, "walks", layout), read, paths, **options)


def _load_faces(
    paths: Sequence[Path],
    gallery: Any,
    video_progress: bool,
    every_face: bool = False,
    with_preview: bool = False,
    **options: Any,
) -> Bunch:
    """Load the main faces or, with ``every_face``, one `FacesInFile` per file."""
    read = partial(face_files.read_main_face, max_size=face_files.PORTRAIT_SIZE)
    if every_face:
        finder = finder_of(gallery.pipeline if gallery else make_face_pipeline())
        read = partial(face_files.read_every_face, finder=finder, with_preview=with_preview)
    read = partial(read, verbose=video_progress)
    return load_files(face_files.FACE_FILES, read, paths, **options)


def _load_sequences(
    paths: Sequence[Path],
    gallery: Any,
    columns: str | None,
    time_unit: str | None,
    rate: float | None = None,
    window: str | None = None,
    **options: Any,
) -> Bunch:
    """Load tables. A gallery that has samples sets their rate, window and default columns."""
    names = [name.strip() for name in columns.split(",")] if columns else None
    has_samples = bool(gallery and (gallery.labels or gallery.n_background))
    is_fixed = "was set by the gallery's first samples, and cannot be changed."
    if has_samples:
        if rate and not (gallery.rate and is_same_rate(rate, gallery.rate)):
            raise click.UsageError(f"--rate {is_fixed}")
        names, rate = names or gallery.columns.get(ONLY_STREAM), gallery.rate
    length = _parse_window(window) if window else {}
    samples = tables.as_sequences(
        load_files(tables.table_files(), tables.read_sequence, paths, **options),
        names,
        rate,
        time_unit,
        options["skip_unreadable"],
        exact_width=has_samples and not columns,
        keep_rates=has_samples,
    )
    if not length:
        return cut_windows(samples, gallery.window) if has_samples and gallery.window else samples
    windows = cut_windows(samples, **length)
    if has_samples and any(sample.timing.window != gallery.window for sample in windows.data):
        raise click.UsageError(f"--window {is_fixed}")
    return windows


def _parse_window(text: str) -> dict[str, Any]:
    try:
        return {"seconds": float(text[:-1])} if text.endswith("s") else {"n_frames": int(text)}
    except ValueError:
        raise click.UsageError(f"--window must be like 128 or 2.5s, but is {text}.") from None


def guess_kinds(paths: Sequence[Path], name: str | None) -> Guesses:
    """Guess the kind of each path, unless the user has given its ``name``."""
    return {name: paths[0]} if name else {guess_kind(path): path for path in paths}


def kind_of_files(guesses: Guesses, videos: str = "gait") -> Kind | None:
    """The kind on which the guesses agree, or None if there is no guess.

    Videos count as faces if there are also photographs, and otherwise as the kind ``videos``.
    """
    guesses = dict(guesses)
    if "video" in guesses:
        guesses.setdefault("face" if "face" in guesses else videos, guesses.pop("video"))
    found = [(KINDS[name], path) for name, path in guesses.items() if name]
    if len(found) > 1:
        conflict = " but ".join(f"{path} holds {kind.noun}s" for kind, path in found)
        raise ValueError(f"{conflict}. Pass files of one kind.")
    return found[0][0] if found else None


def kind_for_gallery(file: Path, gallery: Any, guesses: Guesses) -> Kind:
    """Return the gallery's kind, or raise an error if the files seem to be of another."""
    kind = KINDS[kind_of(gallery.pipeline)]
    guessed = kind_of_files(guesses, videos="face" if kind.name == "face" else "gait")
    if guessed is not None and guessed != kind:
        raise ValueError(
            f"{file} is a gallery of {kind.noun}s, but the files look like {guessed.noun}s. "
            f"If they are {kind.noun}s, pass --kind {kind.name}."
        )
    return kind


def guess_kind(path: Path) -> str | None:
    """The kind of most files under a path, or "video", which may show walks or faces, or None."""
    files = all_files(path) if path.is_dir() else [path]
    arrays = [file for file in files if file.suffix.lower() == ".npy"]
    pickles = [file for file in files if file.suffix.lower() == ".pkl"]
    videos = [file for file in files if is_video(file)]
    texts = [file for file in files if file.suffix.lower() in tables.TABLE_SUFFIXES - {".npy"}]
    texts = [file for file in texts if file == path or file.stem.lower() not in tables.NOTE_NAMES]
    images = select_images(sorted(set(files).difference(arrays, pickles, videos, texts)))

    # A tie goes to the first: an image next to each video is its thumbnail, and a table its log.
    n_videos = len(videos) - len(face_files.live_photo_videos(videos, images))
    votes = {"video": n_videos, "gait": len(pickles), "face": 0, "sequence": len(texts)}
    if arrays:
        votes[_kind_of_array(min(arrays))] += len(arrays)
    guesses = [_kind_of_image(file) for file in images[:: len(images) // _IMAGES_INSPECTED + 1]]
    if any(guesses):
        votes[max(("face", "gait"), key=guesses.count)] += len(images)
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _kind_of_array(file: Path) -> str:
    try:
        shape = np.lib.format.open_memmap(file, mode="r").shape
    except (OSError, ValueError):
        return "gait"  # Reading it as a walk will say what is wrong.
    return "gait" if len(shape) > 2 and min(shape[1:3]) > MAX_COORDINATES else "sequence"


def _kind_of_image(file: Path) -> str | None:
    """Tell a silhouette, which has two grey levels except along its outline, from a photograph."""
    try:
        image = read_photo(file, face_files.PORTRAIT_SIZE)
    except UnreadableFileError:
        return None
    # Ignore alpha: in a face that is cut out of its background, it looks like a silhouette.
    grey = one_channel(image if image.ndim == 2 else image[..., : 3 if image.shape[2] > 2 else 1])
    if not np.ptp(grey):
        return None
    grey = (grey - grey.min()) / np.ptp(grey)
    figure = ndimage.binary_erosion(abs(grey - np.median(grey)) > 0.15, iterations=2)
    is_uniform = not figure.any() or np.ptp(np.quantile(grey[figure], [0.15, 0.85])) < 0.12
    has_few_midtones = np.mean((grey > 0.15) & (grey < 0.85)) < 0.3
    return "gait" if is_uniform and has_few_midtones else "face"
