"""Find the faces of a photograph: where each is, how large, and how tilted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.special import softmax

from skseqbio.face.cascade import SIDE, detect, likeness

#: The smallest face of each pass, as a share of the shorter side. Each takes four times as long.
_PASSES = (1 / 4, 1 / 8, 1 / 16)
_SIZE_STEP = 1.12
#: The least `likeness` of a face, by its share of the shorter side. There are more places where a
#: small one can be seen by mistake.
_SHARES, _LEAST_LIKENESS = (0.1, 0.3, 0.4), (30, 28, 24)
CERTAIN = 34
_TILTS = (-24, 24)  # Degrees. The cascade itself bears about 12 either way.
_MOST_CANDIDATES = 30
_LONGEST_TILE = 5  # In shorter sides of the picture.
#: Rows, columns, log size and angle by which a detection may be off; the first two in face widths.
_DOUBT = np.array([0.05, 0.05, 0.09, 0.14])
_TRIES = np.random.default_rng(0).normal(size=(20, 4))
_TRIES = np.vstack([_TRIES, -_TRIES])


class Face(NamedTuple):
    """A square around a face: its centre and side in pixels, and its tilt in radians."""

    row: float
    column: float
    side: float
    angle: float = 0.0
    likeness: float = np.inf


def find_largest_faces(photo: Image.Image, largest: float, tilted: bool) -> list[Face]:
    """The largest faces of a grey photograph, up to ``largest`` pixels, and any near that size."""
    faces: list[Face] = []
    for share in _PASSES:
        smallest = max(SIDE, share * min(photo.size), *(0.7 * face.side for face in faces))
        sides = _sides(largest, smallest)
        for tilt in (0, *_TILTS) if tilted else (0,):
            faces = _with_new(faces, _candidates(photo, sides, tilt)[:_MOST_CANDIDATES], photo)
            if tilt == 0 and any(face.likeness >= CERTAIN for face in faces):
                break
        largest /= _SIZE_STEP ** len(sides)
    return faces


def find_every_face(
    photo: Image.Image, largest: float, least_share: float, tilted: bool
) -> list[Face]:
    """The faces from ``largest`` pixels down to a share of the shorter side."""
    faces: list[Face] = []
    for share in (*_PASSES, 0):
        sides = _sides(largest, max(SIDE, max(share, least_share) * min(photo.size)))
        # Each pass looks at four times the pixels, so only large faces are sought at a tilt.
        for tilt in (0, *_TILTS) if tilted and share >= 2 * least_share else (0,):
            faces = _with_new(faces, _candidates(photo, sides, tilt), photo)
        largest /= _SIZE_STEP ** len(sides)
    return faces


def cut_out(photo: Image.Image, face: Face, shape: tuple[int, int], width: float) -> NDArray[Any]:
    """An upright picture around a face's centre, ``width`` times as wide as its square."""
    pixels, pose = _surroundings(photo, face, 2 * shape[1] / width)
    return _windows(pixels, pose[None], shape, width)[0]


def _sides(largest: float, smallest: float) -> NDArray[Any]:
    return largest / _SIZE_STEP ** np.arange(np.log(largest / smallest) / np.log(_SIZE_STEP))


def _candidates(photo: Image.Image, sides: NDArray[Any], tilt: float) -> list[Face]:
    """What the cascade finds at one tilt, for each of some falling sizes."""
    if not len(sides):
        return []
    zoom = min(1, 1.5 * SIDE / sides[-1])
    faces = []
    for corner, tile in _tiles(_shrunk(photo, zoom)):
        turned = tile.rotate(tilt, Image.Resampling.BILINEAR, expand=True)
        middle = corner + complex(*tile.size) / 2
        for side in sides:
            for row, column in detect(np.asarray(_shrunk(turned, SIDE / side / zoom))):
                offset = complex(column, row) * side * zoom / SIDE - complex(*turned.size) / 2
                centre = (offset * np.exp(1j * np.radians(tilt)) + middle) / zoom
                faces.append(Face(centre.imag, centre.real, side, np.radians(tilt)))
    return faces


def _tiles(photo: Image.Image) -> Iterator[tuple[complex, Image.Image]]:
    """Overlapping parts of a long picture, each with its top left corner as column + i·row.

    The box around a turned picture grows with the square of its length.
    """
    short, long = sorted(photo.size)
    for start in range(0, max(long - short, 1), (_LONGEST_TILE - 1) * short):
        stop = min(start + _LONGEST_TILE * short, long)
        box = (start, 0, stop, short) if photo.width == long else (0, start, short, stop)
        yield complex(*box[:2]), photo.crop(box)


def _with_new(faces: list[Face], candidates: list[Face], photo: Image.Image) -> list[Face]:
    """Add the candidates that are faces. Of two in one place, the better stays."""
    for candidate in candidates:
        if any(_coincide(candidate, face) and face.likeness >= CERTAIN for face in faces):
            continue
        new = _refined(photo, candidate)
        least = np.interp(new.side / min(photo.size), _SHARES, _LEAST_LIKENESS)
        rivals = [face for face in faces if _coincide(new, face)]
        if new.likeness >= max([least, *(face.likeness for face in rivals)]):
            faces = [new, *(face for face in faces if face not in rivals)]
    return faces


def _coincide(one: Face, other: Face) -> bool:
    return np.hypot(one.row - other.row, one.column - other.column) < max(one.side, other.side) / 2


def _refined(photo: Image.Image, face: Face) -> Face:
    """Move to the weighted mean of nearby framings, a few times. The best one alone is noisy."""
    pixels, start = _surroundings(photo, face, 1.2 * SIDE)
    pose, side = start, np.exp(start[2])
    for reach in (1.4, 1.1, 0.9, 0.7, 0.5):
        poses = pose + reach * _TRIES * _DOUBT * (side, side, 1, 1)
        windows = _windows(pixels, poses, (SIDE, SIDE), 1)
        # With its mirror image, a face is not turned toward the cascade's own lean.
        scores = (likeness(windows) + likeness(windows[..., ::-1])) / 2
        pose = softmax(scores / 5) @ poses
        if scores.max() < CERTAIN / 3:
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
    # Leaving out a part of a pixel keeps the zoom exact.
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
