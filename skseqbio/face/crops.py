"""Tell whether a whole picture is one face, which a detector misses for want of a margin."""

from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio.face._images import resize
from skseqbio.face.cascade import SIDE, likeness
from skseqbio.face.crop_network import SHAPE, face_log_odds

#: The `crop_likeness` from which a picture is surely, and probably, a cropped face.
SURE, PROBABLE = 22, 12
#: The cascade has learned from real faces, but fails in side light. The network is the reverse.
_LIKENESS_WEIGHT = 0.4
#: A higher value refuses more faces in hard light, and a lower one passes more other things.
_LEAST_EVIDENCE = -3
_MARGINS = (0.16, 0.27)  # Around the face of a loose portrait, as shares of the picture.
_WIDEST = 1.25  # Width over height. No face fills a wider picture.
THUMBNAIL = (56, 48)
_BLACK_LEVEL = 0.02

# The cascade's window, in shares of the picture: its width, and its centre's row and column.
_USUAL = (
    *product([0.88], [0.57], [0.46, 0.5, 0.54]),
    *product([1.04], [0.54], [0.41, 0.5, 0.59]),
    *((1.04, 0.6, 0.5), (1.15, 0.48, 0.5), (1.4, 0.41, 0.5)),
)
_OTHERS = tuple(product([0.88, 1, 1.17], [0.45, 0.5, 0.55, 0.61], [0.41, 0.46, 0.5, 0.54, 0.59]))
_TIGHT = tuple(product([1.25, 1.4, 1.55], [0.38, 0.43, 0.48], [0.47, 0.5, 0.53]))


def crop_likeness(pictures: Iterable[NDArray[np.float64]]) -> NDArray[np.float32]:
    """For a few grey pictures, the best `likeness` among the ways in which people crop a face."""
    shrunk = [(resize(grey, THUMBNAIL), grey.shape[1] / grey.shape[0]) for grey in pictures]
    thumbnails = np.array([small / (abs(small).max() or 1) for small, _ in shrunk], np.float32)
    is_narrow = np.array([aspect <= _WIDEST for _, aspect in shrunk])
    best = np.where(is_narrow, _best(thumbnails, _USUAL), -np.inf)
    for index in np.flatnonzero(is_narrow & (best < SURE)):
        thumbnail = thumbnails[index : index + 1]
        # Light from the side hides half a face. Its mirror image, multiplied in, evens that out.
        tones = np.log(abs(thumbnail) + _BLACK_LEVEL * abs(thumbnail).mean() + np.float32(1e-30))
        tight, evened = _best(np.vstack([thumbnail, tones + tones[..., ::-1]]), _TIGHT)
        best[index] = max(best[index], tight, (tight + evened) / 2, *_best(thumbnail, _OTHERS))
    return best


def is_crop(grey: NDArray[Any], as_crop: float) -> bool:
    """Whether a picture with this `crop_likeness`, in which the search found nothing, is a face.

    A loosely framed portrait, whose face the cascade has missed, counts too.
    """
    if as_crop == -np.inf:
        return False
    height, width = grey.shape
    margins = np.outer(_MARGINS, grey.shape).astype(int)
    middles = [
        resize(grey[top : height - top, left : width - left], SHAPE) for top, left in margins
    ]
    return is_face(grey, as_crop) or bool(face_log_odds(np.array(middles)).max() > 0)


def is_face(grey: NDArray[Any], likeness: float) -> bool:
    """Whether a picture is one face, by the network and by the cascade's ``likeness`` for it."""
    log_odds = face_log_odds(resize(grey, SHAPE)[None])[0]
    return bool(np.ptp(grey) and log_odds + _LIKENESS_WEIGHT * likeness >= _LEAST_EVIDENCE)


def _best(thumbnails: NDArray[Any], framings: tuple[tuple[float, ...], ...]) -> NDArray[Any]:
    down, across = _samplers(framings)
    windows = down @ thumbnails[:, None] @ across
    return likeness(windows.reshape(-1, SIDE, SIDE)).reshape(len(thumbnails), -1).max(axis=1)


@cache
def _samplers(framings: tuple[tuple[float, ...], ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Matrices that cut each framing's window from a thumbnail, whose edge is repeated."""

    def weights(length: int, centres: NDArray[Any]) -> NDArray[np.float32]:
        step = widths * THUMBNAIL[1] / SIDE
        places = centres * length + (np.arange(SIDE)[:, None] - (SIDE - 1) / 2) * step
        near = (1 - abs(places.clip(0.5, length - 0.5) - np.arange(length) - 0.5) / step).clip(0)
        return (near / near.sum(axis=2, keepdims=True)).astype(np.float32)

    widths, rows, columns = np.array(framings).T[..., None, None]
    return weights(THUMBNAIL[0], rows), weights(THUMBNAIL[1], columns).transpose(0, 2, 1).copy()
