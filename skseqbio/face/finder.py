"""Cut the main face, or all the faces, out of each photograph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from sklearn.utils import check_scalar

from skseqbio._samples import as_face, as_samples, is_absent
from skseqbio._stateless import StatelessTransformer
from skseqbio.face import crops
from skseqbio.face._images import as_grey, check_size
from skseqbio.face.search import CERTAIN, Face, cut_out, find_every_face, find_largest_faces

_WIDTH = 0.9  # Of the result, in widths of the detector's square, which holds some background.
_FILLS = 0.6  # A face with this share of a picture's mean side is cropped already.
_LEAD = 10  # In `likeness`, by which a face within a picture must beat the picture as a whole.
_DOUBTFUL = 31  # A `likeness` that other things than faces sometimes reach.
RIVALRY = 0.75  # A second face with this share of the first's prominence could be the one meant.
_MIDDLE = 0.15  # From the picture's centre, in its widths and heights.
_N_TONES = 1000.3  # Not a whole number, so that no tone of an 8-bit image falls between two.
_PICTURES_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class FoundFace:
    """A face that has been cut out of a photograph or a video.

    It is a sample for any face pipeline, whose `FaceFinder` does not search it again.

    Attributes
    ----------
    image : ndarray of shape (height, width)
        The face, grey and upright. ``np.asarray`` gives it too.
    box : (int, int, int, int)
        Its ``(left, top, width, height)``, in pixels of the upright photograph or frame.
    time : float or None
        For a video, the seconds from its start.
    """

    image: NDArray[Any]
    box: tuple[int, ...]
    time: float | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.image, dtype=dtype, copy=copy)

    def in_original(self, scale: float, time: float | None = None) -> "FoundFace":
        """The same face, with its box as it was before the picture was shrunk by ``scale``."""
        return FoundFace(self.image, tuple(round(edge / scale) for edge in self.box), time)


class FaceFinder(StatelessTransformer):
    """Cut the main face out of each photograph, upright and framed alike each time.

    The main face is the largest, or the more central of two. It must look roughly at the camera,
    be tilted by 35° at most, and be at least 24 pixels and a sixteenth of the shorter side wide.
    A picture that is a cropped face already is only turned grey.

    A picture without a face becomes one that is NaN throughout. The other face steps pass that on,
    and the HMM classifiers and a `Gallery` name nobody for it. `find_all` gives every face.

    Parameters
    ----------
    size : (int, int), default=(112, 92)
        Height and width of a face that is cut out.
    detector : callable, optional
        Replaces scikit-image's cascade. It gets each photograph as an array, and returns a box
        ``(left, top, width, height)`` in pixels for each face, as OpenCV's detectors do.
    n_jobs : int, optional
        The number of photographs searched at once, as in joblib.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> FaceFinder().transform([astronaut()])[0].shape
    (112, 92)
    """

    def __init__(
        self,
        size: tuple[int, int] = (112, 92),
        *,
        detector: Callable[[NDArray[Any]], ArrayLike] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.detector = detector
        self.n_jobs = n_jobs

    def transform(self, X: Any) -> list[NDArray[Any]]:
        """Find the main face of each photograph.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)

        Returns
        -------
        list of ndarray
            Grey pictures, each on its photograph's scale of values.
        """
        return self._for_each(X, partial(self._main_face, refuse_groups=False))

    def fit_transform(self, X: Any, y: Any = None) -> list[NDArray[Any]]:
        """`transform` for training photographs, whose label must belong to one face.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)
        y : ignored

        Returns
        -------
        list of ndarray

        Raises
        ------
        ValueError
            If a photograph shows several equally prominent people.
        """
        return self._for_each(X, partial(self._main_face, refuse_groups=True))

    def find_all(self, X: Any, *, smallest: float = 1 / 24) -> list[list[FoundFace]]:
        """Find every face of each photograph, with its box.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)
        smallest : float, default=1 / 24
            The width of the smallest face to look for, as a share of the picture's shorter side.
            Halving it takes four times as long. No face under 24 pixels is found, and one of less
            than about three times the smallest width must be upright.

        Returns
        -------
        list of list of FoundFace
            For each photograph, its faces from left to right. There may be none.
        """
        check_scalar(smallest, "smallest", Real, min_val=0, max_val=1, include_boundaries="right")
        return self._for_each(X, partial(self._every_face, smallest=smallest))

    def _for_each(self, X: Any, find: Callable[["_Picture"], Any]) -> list[Any]:
        check_size(self.size)
        samples = as_samples(X)
        blocks = Parallel(n_jobs=self.n_jobs, prefer="threads")(
            delayed(_find_in_block)(find, samples[start : start + _PICTURES_AT_ONCE], start)
            for start in range(0, len(samples), _PICTURES_AT_ONCE)
        )
        return [result for block in blocks for result in block]

    def _main_face(self, picture: "_Picture", refuse_groups: bool) -> NDArray[Any]:
        if self._needs_no_search(picture):
            return picture.grey
        faces = _most_prominent(self._search(picture, smallest=None), picture.photo)
        if refuse_groups and len(faces) > 1:
            raise ValueError(
                f"X[{picture.index}] shows {len(faces)} equally prominent faces, so it is unclear "
                "who is meant. Crop it to one person."
            )
        if faces:
            return self._cut(picture, faces[0])
        return picture.grey if picture.is_crop else np.full(self.size, np.nan)

    def _every_face(self, picture: "_Picture", smallest: float) -> list[FoundFace]:
        if isinstance(picture.sample, FoundFace):
            return [picture.sample]
        whole = FoundFace(picture.grey, (0, 0, *picture.grey.shape[::-1]))
        if self._needs_no_search(picture):
            return [] if is_absent(picture.grey) else [whole]
        if faces := sorted(self._search(picture, smallest), key=lambda face: face.column):
            return [FoundFace(self._cut(picture, f), _box(f, picture.photo)) for f in faces]
        return [whole] if picture.is_crop else []

    def _needs_no_search(self, picture: "_Picture") -> bool:
        is_sure_crop = self.detector is None and picture.as_crop >= crops.SURE
        return is_sure_crop or isinstance(picture.sample, FoundFace) or is_absent(picture.grey)

    def _search(self, picture: "_Picture", smallest: float | None) -> list[Face]:
        """The faces down to the ``smallest``, or without that the largest ones."""
        photo, is_probable_crop = picture.photo, picture.as_crop >= crops.PROBABLE
        largest = picture.filling_side if is_probable_crop else min(photo.size)
        if self.detector is not None:
            return _as_faces(self.detector(as_face(picture.sample, picture.index)), photo)
        if smallest is None:
            faces = find_largest_faces(photo, largest, tilted=not is_probable_crop)
        else:
            faces = find_every_face(photo, largest, smallest, tilted=not is_probable_crop)
        faces = [face for face in faces if _beats_the_whole(face, photo, picture.as_crop)]
        return _without_overlaps([face for face in faces if _is_confirmed(face, photo)])

    def _cut(self, picture: "_Picture", face: Face) -> NDArray[Any]:
        fills_picture = picture.as_crop > -np.inf and face.side >= picture.filling_side
        if self.detector is None and fills_picture:
            return picture.grey
        tones = cut_out(picture.photo, face, check_size(self.size), _WIDTH)
        return picture.tone_step * tones.astype(np.float64)


@dataclass(frozen=True, eq=False)
class _Picture:
    """``X[index]``, in the forms that the search needs."""

    sample: Any
    index: int
    grey: NDArray[Any]
    as_crop: float  #: Its `crop_likeness`.

    @cached_property
    def tone_step(self) -> float:
        """The difference in ``grey`` that is a difference of 1 in ``photo``."""
        return max(float(self.grey.max()), -float(self.grey.min()), 1e-300) / _N_TONES

    @cached_property
    def photo(self) -> Image.Image:
        """With whole numbers for tones. The cascade compares them, so equal ones must be equal."""
        return Image.fromarray(np.rint(self.grey / np.float64(self.tone_step)).astype(np.float32))

    @property
    def filling_side(self) -> float:
        """The size from which a face fills the picture."""
        return _FILLS * sum(self.grey.shape) / 2

    @property
    def is_crop(self) -> bool:
        """Whether the picture is itself a face, given that none was found within it."""
        return crops.is_crop(self.grey, self.as_crop)


def _find_in_block(find: Callable[[_Picture], Any], samples: list[Any], start: int) -> list[Any]:
    # The grey copies are made twice, so that only one large one is in memory at a time.
    as_crops = crops.crop_likeness(as_grey(x, index) for index, x in enumerate(samples, start))
    results = []
    for index, (sample, as_crop) in enumerate(zip(samples, as_crops, strict=True), start):
        # An 8-bit crop stays as it is, in an eighth of the memory.
        is_grey = type(sample) is np.ndarray and sample.ndim == 2
        grey = sample if is_grey else as_grey(sample, index)
        results.append(find(_Picture(sample, index, grey, as_crop)))
    return results


def _box(face: Face, photo: Image.Image) -> tuple[int, ...]:
    """The part of a face's square that lies in the picture, as (left, top, width, height)."""
    centre = np.array([face.column, face.row])
    first, last = (np.rint(centre + s * face.side / 2).clip(0, photo.size) for s in (-1, 1))
    return tuple(np.r_[first, last - first].astype(int).tolist())


def _beats_the_whole(face: Face, photo: Image.Image, as_crop: float) -> bool:
    """Whether a face is more than the nose or mouth of one that fills the picture."""
    is_centred = _off_centre(face, photo) < _MIDDLE / 3
    is_clear = face.likeness > _DOUBTFUL + min(as_crop, 4)
    return face.likeness >= as_crop + _LEAD and (is_centred or is_clear)


def _is_confirmed(face: Face, photo: Image.Image) -> bool:
    """Whether the network agrees with the cascade, which sees faces in foliage and noise too."""
    # The search has tried so many places that only its likeness beyond a crop's counts.
    return crops.is_face(cut_out(photo, face, crops.THUMBNAIL, _WIDTH), face.likeness - crops.SURE)


def _off_centre(face: Face, photo: Image.Image) -> float:
    return float(np.hypot(face.column / photo.width - 0.5, face.row / photo.height - 0.5))


def _without_overlaps(faces: list[Face]) -> list[Face]:
    """A doubtful face that overlaps a clear one is a shoulder or a piece of the furniture."""

    def overlap(one: Face, other: Face) -> bool:
        distance = np.hypot(one.row - other.row, one.column - other.column)
        return distance < 0.45 * (one.side + other.side)

    clear = [face for face in faces if face.likeness >= CERTAIN]
    return [f for f in faces if f.likeness > _DOUBTFUL or not any(overlap(f, c) for c in clear)]


def _most_prominent(faces: list[Face], photo: Image.Image) -> list[Face]:
    """The face that is meant, followed by any that could be meant as well."""
    sides = np.array([face.side for face in faces])
    off_centre = np.array([_off_centre(face, photo) for face in faces])
    # A portrait is of the one in the middle, however near a bystander stands.
    is_portrait = (off_centre < _MIDDLE) & (sides > photo.width / 3)
    prominence = sides / (1 + off_centre) * (1 + is_portrait)
    order = np.argsort(-prominence)
    return [faces[i] for i in order if prominence[i] >= RIVALRY * prominence.max()]


def _as_faces(found: ArrayLike, photo: Image.Image) -> list[Face]:
    layout = "The detector must return a box (left, top, width, height) in pixels for each face"
    try:
        boxes = np.array([] if found is None else found, dtype=float).reshape(-1, 4)
    except (TypeError, ValueError):
        raise ValueError(f"{layout}, but returned {found!r}.") from None
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    if not np.all((boxes[:, 2:] > 1) & (centres >= 0) & (centres < photo.size)):
        raise ValueError(f"{layout}, but returned {found!r} for a picture of {photo.size} pixels.")
    sides = np.sqrt(boxes[:, 2] * boxes[:, 3])
    return [Face(row, column, side) for (column, row), side in zip(centres, sides, strict=True)]
