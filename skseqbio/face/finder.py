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
from skseqbio._types import Samples
from skseqbio.face._images import as_grey, check_size
from skseqbio.face.crops import (
    PROBABLE_CROP,
    SURE_CROP,
    THUMBNAIL,
    crop_scores,
    is_crop,
    is_face,
)
from skseqbio.face.search import CERTAIN_SCORE, Face, cut_out, find_every_face, find_largest_faces

_CUT_WIDTH = 0.9  # The detector's square holds some background, so only this much of it is kept.
_FILLING_FRACTION = 0.6  # A face of this fraction of the picture's mean side is cropped already.
_MIN_SCORE_MARGIN = 10  # By how much a face within a picture must outscore the whole picture.
_DOUBTFUL_SCORE = 31  # Things that are not faces sometimes reach this score.
_CENTRE_RADIUS = 0.15  # The middle of a picture, as a fraction of its width and height.
#: If a second face has this fraction of the first one's prominence, it is unclear who is meant.
AMBIGUOUS_PROMINENCE = 0.75
_N_LEVELS = 1000.3  # Not a whole number, so that no 8-bit grey level rounds from half-way.
_BATCH_SIZE = 8  # Pictures whose `crop_scores` are computed together, in one joblib task.


@dataclass(frozen=True, eq=False)
class FoundFace:
    """A face that has been cut out of a photograph or a video.

    Any face pipeline accepts it as a sample, and a `FaceFinder` does not search it again.

    Attributes
    ----------
    image : ndarray of shape (height, width)
        The face, grey and upright. ``np.asarray(face)`` also returns it.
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
    """Cut the main face out of each photograph, upright and consistently framed.

    The main face is the largest, or the more central of two. It must look roughly at the camera,
    be tilted by 35° at most, and be at least 24 pixels wide and a sixteenth of the shorter side.
    A picture that is already a cropped face is only converted to grey.

    A picture without a face becomes an array of NaN. The other face transformers pass that on, and
    the HMM classifiers and `Gallery` predict nobody for it. `find_all` returns every face.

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

    def transform(self, X: Samples) -> list[NDArray[Any]]:
        """Find the main face of each photograph.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)

        Returns
        -------
        list of ndarray
            Grey pictures, each with the range of values of its photograph.
        """
        return self._for_each(X, partial(self._main_face, refuse_groups=False))

    def fit_transform(self, X: Samples, y: ArrayLike | None = None) -> list[NDArray[Any]]:
        """Like `transform`, but raise ValueError for a photograph of equally prominent people.

        The label of such a training photograph could belong to any of them.
        """
        return self._for_each(X, partial(self._main_face, refuse_groups=True))

    def find_all(self, X: Samples, *, smallest: float = 1 / 24) -> list[list[FoundFace]]:
        """Find every face of each photograph, with its box.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)
        smallest : float, default=1 / 24
            The width of the smallest face to look for, as a fraction of the picture's shorter side.
            Halving it takes four times as long. No face under 24 pixels is found, and one of less
            than about three times the smallest width must be upright.

        Returns
        -------
        list of list of FoundFace
            For each photograph, its faces from left to right. There may be none.
        """
        check_scalar(smallest, "smallest", Real, min_val=0, max_val=1, include_boundaries="right")
        return self._for_each(X, partial(self._every_face, smallest=smallest))

    def _for_each(self, X: Samples, find: Callable[["_Picture"], Any]) -> list[Any]:
        check_size(self.size)
        samples = as_samples(X)
        batches = Parallel(n_jobs=self.n_jobs, prefer="threads")(
            delayed(_find_in_batch)(find, samples[start : start + _BATCH_SIZE], start)
            for start in range(0, len(samples), _BATCH_SIZE)
        )
        return [result for batch in batches for result in batch]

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
        if is_crop(picture.grey, picture.crop_score):
            return picture.grey
        return np.full(self.size, np.nan)

    def _every_face(self, picture: "_Picture", smallest: float) -> list[FoundFace]:
        if isinstance(picture.sample, FoundFace):
            return [picture.sample]
        whole = FoundFace(picture.grey, (0, 0, *picture.grey.shape[::-1]))
        if self._needs_no_search(picture):
            return [] if is_absent(picture.grey) else [whole]
        if faces := sorted(self._search(picture, smallest), key=lambda face: face.column):
            return [FoundFace(self._cut(picture, f), _box(f, picture.photo)) for f in faces]
        return [whole] if is_crop(picture.grey, picture.crop_score) else []

    def _needs_no_search(self, picture: "_Picture") -> bool:
        is_sure_crop = self.detector is None and picture.crop_score >= SURE_CROP
        return is_sure_crop or isinstance(picture.sample, FoundFace) or is_absent(picture.grey)

    def _search(self, picture: "_Picture", smallest: float | None) -> list[Face]:
        """All faces down to the ``smallest``, or only the largest ones if that is None."""
        photo = picture.photo
        if self.detector is not None:
            return _as_faces(self.detector(as_face(picture.sample, picture.index)), photo)
        is_probable_crop = picture.crop_score >= PROBABLE_CROP
        largest = picture.filling_side if is_probable_crop else min(photo.size)
        if smallest is None:
            faces = find_largest_faces(photo, largest, tilted=not is_probable_crop)
        else:
            faces = find_every_face(photo, largest, smallest, tilted=not is_probable_crop)
        faces = [face for face in faces if _outscores_picture(face, photo, picture.crop_score)]
        return _without_overlaps([face for face in faces if _is_confirmed(face, photo)])

    def _cut(self, picture: "_Picture", face: Face) -> NDArray[Any]:
        fills_picture = picture.crop_score > -np.inf and face.side >= picture.filling_side
        if self.detector is None and fills_picture:
            return picture.grey
        levels = cut_out(picture.photo, face, check_size(self.size), _CUT_WIDTH)
        return picture.level_step * levels.astype(np.float64)


@dataclass(frozen=True, eq=False)
class _Picture:
    """``X[index]``, in the forms that the search needs."""

    sample: Any
    index: int
    grey: NDArray[Any]
    crop_score: float

    @cached_property
    def level_step(self) -> float:
        """The difference in ``grey`` that is a difference of 1 in ``photo``."""
        return max(float(self.grey.max()), -float(self.grey.min()), 1e-300) / _N_LEVELS

    @cached_property
    def photo(self) -> Image.Image:
        """The picture in whole numbers, so that rounding errors cannot sway the cascade."""
        return Image.fromarray(np.rint(self.grey / np.float64(self.level_step)).astype(np.float32))

    @property
    def filling_side(self) -> float:
        """The size from which a face fills the picture."""
        return _FILLING_FRACTION * sum(self.grey.shape) / 2


def _find_in_batch(find: Callable[[_Picture], Any], samples: list[Any], start: int) -> list[Any]:
    # The grey copies are made twice, so that only one large one is in memory at a time.
    scores = crop_scores(as_grey(x, index) for index, x in enumerate(samples, start))
    results = []
    for index, (sample, crop_score) in enumerate(zip(samples, scores, strict=True), start):
        # A grey array is used as it is, since an 8-bit crop would grow eightfold as floats.
        is_grey = type(sample) is np.ndarray and sample.ndim == 2
        grey = sample if is_grey else as_grey(sample, index)
        results.append(find(_Picture(sample, index, grey, crop_score)))
    return results


def _box(face: Face, photo: Image.Image) -> tuple[int, ...]:
    """The part of a face's square that lies in the picture, as (left, top, width, height)."""
    centre = np.array([face.column, face.row])
    first, last = (np.rint(centre + s * face.side / 2).clip(0, photo.size) for s in (-1, 1))
    return tuple(np.r_[first, last - first].astype(int).tolist())


def _outscores_picture(face: Face, photo: Image.Image, crop_score: float) -> bool:
    """Whether a detection is a face, and not the nose or mouth of one that fills the picture."""
    is_centred = _off_centre(face, photo) < _CENTRE_RADIUS / 3
    is_clear = face.score > _DOUBTFUL_SCORE + min(crop_score, 4)
    return face.score >= crop_score + _MIN_SCORE_MARGIN and (is_centred or is_clear)


def _is_confirmed(face: Face, photo: Image.Image) -> bool:
    """Whether the network agrees with the cascade, which sees faces in foliage and noise too."""
    # The score is the best of many places, so it is discounted by that of a sure crop.
    return is_face(cut_out(photo, face, THUMBNAIL, _CUT_WIDTH), face.score - SURE_CROP)


def _off_centre(face: Face, photo: Image.Image) -> float:
    return float(np.hypot(face.column / photo.width - 0.5, face.row / photo.height - 0.5))


def _without_overlaps(faces: list[Face]) -> list[Face]:
    """Drop doubtful faces that overlap a certain one. They are usually shoulders or furniture."""
    certain = [face for face in faces if face.score >= CERTAIN_SCORE]

    def overlaps_certain(face: Face) -> bool:
        return any(face.distance(other) < 0.45 * (face.side + other.side) for other in certain)

    return [face for face in faces if face.score > _DOUBTFUL_SCORE or not overlaps_certain(face)]


def _most_prominent(faces: list[Face], photo: Image.Image) -> list[Face]:
    """The most prominent face, followed by any that are nearly as prominent."""
    sides = np.array([face.side for face in faces])
    off_centre = np.array([_off_centre(face, photo) for face in faces])
    # A large face in the middle is the subject of a portrait, even if a bystander is larger.
    is_portrait = (off_centre < _CENTRE_RADIUS) & (sides > photo.width / 3)
    prominence = sides / (1 + off_centre) * (1 + is_portrait)
    order = np.argsort(-prominence)
    return [faces[i] for i in order if prominence[i] >= AMBIGUOUS_PROMINENCE * prominence.max()]


def _as_faces(found: ArrayLike, photo: Image.Image) -> list[Face]:
    expected = "The detector must return a box (left, top, width, height) in pixels for each face"
    try:
        boxes = np.array([] if found is None else found, dtype=float).reshape(-1, 4)
    except (TypeError, ValueError):
        raise ValueError(f"{expected}, but returned {found!r}.") from None
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    if not np.all((boxes[:, 2:] > 1) & (centres >= 0) & (centres < photo.size)):
        raise ValueError(
            f"{expected}, but returned {found!r} for a picture of {photo.size} pixels."
        )
    sides = np.sqrt(boxes[:, 2] * boxes[:, 3])
    return [Face(row, column, side) for (column, row), side in zip(centres, sides, strict=True)]
