"""Cut the main face out of each photograph."""

from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from skseqbio._samples import NoFace, as_face, as_samples
from skseqbio._stateless import StatelessTransformer
from skseqbio.face import crops
from skseqbio.face._images import as_grey, check_size
from skseqbio.face.search import CERTAIN, Face, cut_out, find_faces

_WIDTH = 0.9  # Of the result, in widths of the detector's square, which holds some background.
_FILLS = 0.6  # A face with this share of a picture's mean side is cropped already.
_LEAD = 10  # In `likeness`, by which a face within a picture must beat the picture as a whole.
_DOUBTFUL = 31  # A `likeness` that other things than faces sometimes reach.
_RIVALRY = 0.75  # A second face with this share of the first's prominence could be the one meant.
_MIDDLE = 0.15  # From the picture's centre, in its widths and heights.
_N_TONES = 1000.3  # Not a whole number, so that no tone of an 8-bit image falls between two.
_PICTURES_AT_ONCE = 8


class FaceFinder(StatelessTransformer):
    """Cut the main face out of each photograph, upright and framed alike each time.

    The main face is the largest, or the more central of two. It must look roughly at the camera,
    be tilted by 35° at most, and be at least 24 pixels and a sixteenth of the shorter side wide.
    A picture that is a cropped face already is only turned grey.

    A scene without a face becomes a black picture that later steps recognise: the face recipe and
    a `Gallery` name nobody for it, and other classifiers raise an error.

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
        return self._find_all(X, refuse_groups=False)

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
        return self._find_all(X, refuse_groups=True)

    def _find_all(self, X: Any, refuse_groups: bool) -> list[NDArray[Any]]:
        check_size(self.size)
        samples = as_samples(X)
        blocks = Parallel(n_jobs=self.n_jobs, prefer="threads")(
            delayed(self._find_some)(samples, start, refuse_groups)
            for start in range(0, len(samples), _PICTURES_AT_ONCE)
        )
        return [face for block in blocks for face in block]

    def _find_some(self, samples: list[Any], start: int, refuse_groups: bool) -> list[Any]:
        indices = range(len(samples))[start : start + _PICTURES_AT_ONCE]
        as_crops = crops.crop_likeness(as_grey(samples[index], index) for index in indices)
        return [
            self._find(samples[index], index, as_crop, refuse_groups)
            for index, as_crop in zip(indices, as_crops, strict=True)
        ]

    def _find(self, sample: Any, index: int, as_crop: float, refuse_groups: bool) -> NDArray[Any]:
        # An 8-bit crop stays as it is, in an eighth of the memory.
        is_grey = type(sample) is np.ndarray and sample.ndim == 2
        grey = sample if is_grey else as_grey(sample, index)
        if self.detector is None and as_crop >= crops.SURE:
            return grey
        # Equal tones must be equal in any format, as the cascade compares them.
        unit = max(float(grey.max()), -float(grey.min()), 1e-300) / _N_TONES
        photo = Image.fromarray(np.rint(grey / np.float64(unit)).astype(np.float32))
        filling = _FILLS * (photo.width + photo.height) / 2
        if self.detector is not None:
            faces = _as_faces(self.detector(as_face(sample, index)), photo)
        elif as_crop >= crops.PROBABLE:
            faces = find_faces(photo, filling, tilted=False)
        else:
            faces = find_faces(photo, min(photo.size), tilted=True)
        faces = _most_prominent([f for f in faces if _beats_the_whole(f, photo, as_crop)], photo)
        if not faces:
            return grey if crops.is_crop(grey, as_crop) else np.zeros(self.size).view(NoFace)
        if refuse_groups and len(faces) > 1:
            raise ValueError(
                f"X[{index}] shows {len(faces)} equally prominent faces, so it is unclear who is "
                "meant. Crop it to one person."
            )
        if self.detector is None and as_crop > -np.inf and faces[0].side >= filling:
            return grey
        return unit * cut_out(photo, faces[0], check_size(self.size), _WIDTH).astype(np.float64)


def _beats_the_whole(face: Face, photo: Image.Image, as_crop: float) -> bool:
    """Whether a face is more than the nose or mouth of one that fills the picture."""
    is_centred = _off_centre(face, photo) < _MIDDLE / 3
    is_clear = face.likeness > _DOUBTFUL + min(as_crop, 4)
    return face.likeness >= as_crop + _LEAD and (is_centred or is_clear)


def _off_centre(face: Face, photo: Image.Image) -> float:
    return float(np.hypot(face.column / photo.width - 0.5, face.row / photo.height - 0.5))


def _most_prominent(faces: list[Face], photo: Image.Image) -> list[Face]:
    """The face that is meant, followed by any that could be meant as well."""
    if not faces:
        return []
    rows, columns, sides, _, likeness = np.array(faces).T
    off_centre = np.array([_off_centre(face, photo) for face in faces])
    # A portrait is of the one in the middle, however near a bystander stands.
    is_portrait = (off_centre < _MIDDLE) & (sides > photo.width / 3)
    prominence = sides / (1 + off_centre) * (1 + is_portrait)
    # A doubtful face that overlaps a clear one is a shoulder or a piece of the furniture.
    overlap = np.hypot(rows[:, None] - rows, columns[:, None] - columns) < 0.45 * (
        sides[:, None] + sides
    )
    prominence[(likeness <= _DOUBTFUL) & overlap[:, likeness >= CERTAIN].any(axis=1)] = 0
    order = np.argsort(-prominence)
    return [faces[i] for i in order if prominence[i] >= _RIVALRY * prominence.max()]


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
