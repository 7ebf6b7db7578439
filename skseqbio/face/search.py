"""Search a photograph for faces with scikit-image's cascade of local binary patterns.

The cascade proposes candidates at several sizes and tilts. Its own answer is only yes or no, so
`cascade_score` sums the votes of all its weak classifiers. That score is used to refine each
candidate's position, size and tilt, and to reject the poor ones.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.special import softmax

SIDE = 24  # The side of the cascade's window, in pixels.
#: The bit that each block around the centre sets in a local binary pattern.
_BITS = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]], dtype=np.uint8)[..., None, None]

# These trade the time of a search against the faces that it misses.
_PASSES = (1 / 4, 1 / 8, 1 / 16)  # The smallest face of each pass, relative to the shorter side.
_SIZE_STEP = 1.12
_TILTS = (-24, 24)  # In degrees. The cascade itself tolerates about 12 either way.
_MAX_CANDIDATES = 30
_MAX_TILE_ASPECT = 5

CERTAIN_SCORE = 34  # A candidate with this `cascade_score` is surely a face.
#: The lowest accepted score, by a face's size relative to the shorter side. Small faces need more,
#: because there are more places where one can be found by mistake.
_SIZES, _MIN_SCORES = (0.1, 0.3, 0.4), (30, 28, 24)

#: The typical error of a candidate's pose: row and column (in face widths), log side and angle.
_POSE_ERROR = np.array([0.05, 0.05, 0.09, 0.14])
_PERTURBATIONS = np.random.default_rng(0).normal(size=(20, 4))
_PERTURBATIONS = np.vstack([_PERTURBATIONS, -_PERTURBATIONS])


class Face(NamedTuple):
    """A square around a face: its centre and side in pixels, and its tilt in radians."""

    row: float
    column: float
    side: float
    angle: float = 0.0
    score: float = np.inf

    def distance(self, other: "Face") -> float:
        """The distance between the centres, in pixels."""
        return np.hypot(self.row - other.row, self.column - other.column)


def find_largest_faces(photo: Image.Image, largest: float, tilted: bool) -> list[Face]:
    """The largest face of up to ``largest`` pixels, and any nearly as large."""
    faces: list[Face] = []
    for fraction in _PASSES:
        smallest = max(SIDE, fraction * min(photo.size), *(0.7 * face.side for face in faces))
        sides = _sides(largest, smallest)
        for tilt in (0, *_TILTS) if tilted else (0,):
            faces = _add_faces(faces, _candidates(photo, sides, tilt)[:_MAX_CANDIDATES], photo)
            if tilt == 0 and any(face.score >= CERTAIN_SCORE for face in faces):
                break
        largest /= _SIZE_STEP ** len(sides)
    return faces


def find_every_face(
    photo: Image.Image, largest: float, min_fraction: float, tilted: bool
) -> list[Face]:
    """The faces from ``largest`` pixels down to a fraction of the shorter side."""
    faces: list[Face] = []
    for fraction in (*_PASSES, 0):
        sides = _sides(largest, max(SIDE, max(fraction, min_fraction) * min(photo.size)))
        # Each pass takes four times as long as the last, so only large faces are sought at a tilt.
        for tilt in (0, *_TILTS) if tilted and fraction >= 2 * min_fraction else (0,):
            faces = _add_faces(faces, _candidates(photo, sides, tilt), photo)
        largest /= _SIZE_STEP ** len(sides)
    return faces


def cut_out(photo: Image.Image, face: Face, shape: tuple[int, int], width: float) -> NDArray[Any]:
    """An upright picture around a face's centre, ``width`` times as wide as its square."""
    pixels, pose = _surroundings(photo, face, 2 * shape[1] / width)
    return _windows(pixels, pose[None], shape, width)[0]


def _sides(largest: float, smallest: float) -> NDArray[Any]:
    return largest / _SIZE_STEP ** np.arange(np.log(largest / smallest) / np.log(_SIZE_STEP))


def _candidates(photo: Image.Image, sides: NDArray[Any], tilt: float) -> list[Face]:
    """The cascade's detections at one tilt, for each of the decreasing face sizes."""
    if not len(sides):
        return []
    zoom = min(1, 1.5 * SIDE / sides[-1])
    faces = []
    # Points are complex numbers, column + i·row, so that a rotation is a product.
    for corner, tile in _tiles(_shrunk(photo, zoom)):
        rotated = tile.rotate(tilt, Image.Resampling.BILINEAR, expand=True)
        middle = corner + complex(*tile.size) / 2
        for side in sides:
            for row, column in detect(np.asarray(_shrunk(rotated, SIDE / side / zoom))):
                offset = complex(column, row) * side * zoom / SIDE - complex(*rotated.size) / 2
                centre = (offset * np.exp(1j * np.radians(tilt)) + middle) / zoom
                faces.append(Face(centre.imag, centre.real, side, np.radians(tilt)))
    return faces


def _tiles(photo: Image.Image) -> Iterator[tuple[complex, Image.Image]]:
    """Overlapping parts of a long picture, each with its top left corner.

    Rotating the whole would be slow, as the area of the result grows with the square of its length.
    """
    short, long = sorted(photo.size)
    for start in range(0, max(long - short, 1), (_MAX_TILE_ASPECT - 1) * short):
        stop = min(start + _MAX_TILE_ASPECT * short, long)
        box = (start, 0, stop, short) if photo.width == long else (0, start, short, stop)
        yield complex(*box[:2]), photo.crop(box)


def _add_faces(faces: list[Face], candidates: list[Face], photo: Image.Image) -> list[Face]:
    """Add the candidates that score well enough, with non-maximum suppression."""
    for candidate in candidates:
        if any(_coincide(candidate, face) and face.score >= CERTAIN_SCORE for face in faces):
            continue
        new = _refined(photo, candidate)
        min_score = np.interp(new.side / min(photo.size), _SIZES, _MIN_SCORES)
        duplicates = [face for face in faces if _coincide(new, face)]
        if new.score >= max([min_score, *(face.score for face in duplicates)]):
            faces = [new, *(face for face in faces if face not in duplicates)]
    return faces


def _coincide(one: Face, other: Face) -> bool:
    return one.distance(other) < max(one.side, other.side) / 2


def _refined(photo: Image.Image, face: Face) -> Face:
    """Move a face repeatedly to the score-weighted mean of nearby poses. The best one is noisy."""
    pixels, start = _surroundings(photo, face, 1.2 * SIDE)
    pose, side = start, np.exp(start[2])
    for reach in (1.4, 1.1, 0.9, 0.7, 0.5):
        poses = pose + reach * _PERTURBATIONS * _POSE_ERROR * (side, side, 1, 1)
        windows = _windows(pixels, poses, (SIDE, SIDE), 1)
        # The cascade prefers a slight tilt to one side, which the mirror image cancels.
        scores = (cascade_score(windows) + cascade_score(windows[..., ::-1])) / 2
        pose = softmax(scores / 5) @ poses
        if scores.max() < CERTAIN_SCORE / 3:
            break
    down, across = (pose - start)[:2] * face.side / side
    grown = face.side * np.exp(pose[2]) / side
    return Face(face.row + down, face.column + across, grown, pose[3], np.sort(scores)[-3:].mean())


def _surroundings(photo: Image.Image, face: Face, side: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """The pixels around a face, shrunk until it is ``side`` wide, and its pose among them."""
    centre, reach = np.array([face.column, face.row]), 1.1 * face.side
    first = np.clip(centre - reach, 0, np.subtract(photo.size, 1)).astype(int)
    last = np.clip(centre + reach, first + 1, photo.size).astype(int)
    zoom = min(1, side / face.side)
    column, row = (centre - first) * zoom
    box = (*first.tolist(), *last.tolist())  # Pillow 13.1 refuses NumPy integers.
    pixels = np.asarray(_shrunk(photo.crop(box), zoom))
    return pixels, np.array([row, column, np.log(face.side * zoom), face.angle])


def _shrunk(photo: Image.Image, zoom: float) -> Image.Image:
    size = [max(1, int(side * zoom)) for side in photo.size]
    # Leaving out a fraction of a pixel keeps the zoom exact.
    box = 0, 0, min(size[0] / zoom, photo.width), min(size[1] / zoom, photo.height)
    return photo.resize((size[0], size[1]), Image.Resampling.BILINEAR, box, reducing_gap=3)


def _windows(
    pixels: NDArray[Any], poses: NDArray[Any], shape: tuple[int, int], width: float
) -> NDArray[Any]:
    """Resample a window for each pose: row, column, log side and angle."""
    down, across = ((np.arange(n) - (n - 1) / 2) * width / shape[1] for n in shape)
    row, column, log_side, angle = poses.T[..., None, None]
    points = column + 1j * row + np.exp(log_side + 1j * angle) * (across + 1j * down[:, None])
    places = [points.imag - 0.5, points.real - 0.5]
    return ndimage.map_coordinates(pixels, places, order=1, mode="nearest")


def detect(image: NDArray[Any]) -> list[tuple[float, float]]:
    """The row and column of each upright face that is about `SIDE` pixels wide.

    Callers scale the image. The cascade could scale its window instead, but it would round its
    features and miss more faces.
    """
    if min(image.shape) <= SIDE:
        return []
    found = _cascade().detect_multi_scale(image, 2, 2, (SIDE, SIDE), (SIDE + 1, SIDE + 1), 1)
    return [(face["r"] + SIDE / 2, face["c"] + SIDE / 2) for face in found]


def cascade_score(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Score windows of shape (n, SIDE, SIDE): about 45 for a face, and −25 for anything else."""
    rows, columns, votes = _classifiers()
    sums = np.tri(SIDE + 1, SIDE, -1, dtype=np.float32)
    integral = np.ascontiguousarray((sums @ windows @ sums.T).transpose(1, 2, 0))
    blocks = np.diff(np.diff(integral[rows[:, None], columns], axis=0), axis=1)
    patterns = ((blocks >= blocks[1, 1]) * _BITS).sum(axis=(0, 1), dtype=np.uint8)
    return votes.take(patterns + 256 * np.arange(len(votes))[:, None]).sum(axis=0)


@cache
def _cascade() -> Any:
    from skimage.feature import Cascade  # Slow to import, and cropped faces seldom need it.

    return Cascade(_cascade_file())


@cache
def _classifiers() -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """The weak classifiers' block edges, as two (4, n) arrays, and their votes, as (n, 256)."""
    tree = ElementTree.parse(_cascade_file())
    rectangles, nodes, leaves = (
        np.array([str(element.text).split() for element in tree.iter(tag)], dtype)
        for tag, dtype in (("rect", int), ("internalNodes", np.int64), ("leafValues", np.float32))
    )
    left, top, width, height = rectangles[nodes[:, 2]].T
    takes_first_leaf = (nodes[:, 3:, None] >> np.arange(32) & 1).reshape(-1, 256)
    edges = np.arange(4)[:, None]
    votes = np.where(takes_first_leaf, leaves[:, :1], leaves[:, 1:])
    return top + edges * height, left + edges * width, votes


def _cascade_file() -> str:
    from skimage.data import lbp_frontal_face_cascade_filename

    return lbp_frontal_face_cascade_filename()
