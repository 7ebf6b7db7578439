"""Tell whether a whole picture is one cropped face. A detector misses those, as it needs a margin.

Two scores are combined. The cascade has learned from real faces, but fails in side light. A small
convolutional network copes with side light, but has learned from generated pictures only, by
``benchmarks.training.crop_network``.
"""

from collections.abc import Iterable
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from skseqbio.face._images import resize
from skseqbio.face.search import SIDE, cascade_score

WEIGHTS = Path(__file__).with_name("crop_network.npz")
SHAPE = (32, 28)  # The size at which the network reads a picture.
THUMBNAIL = (56, 48)  # The size at which the cascade does.

#: The values of `crop_scores` from which a picture is surely, and probably, a cropped face.
SURE_CROP, PROBABLE_CROP = 22, 12
_CASCADE_WEIGHT = 0.4  # The log-odds that one point of the cascade's score is worth.
_MIN_LOG_ODDS = -3  # More refuses faces in hard light, and less accepts other things.
_PORTRAIT_MARGINS = (0.16, 0.27)  # Around the face of a loose portrait, as fractions of its sides.
_MAX_ASPECT = 1.25  # Width over height. No face fills a wider picture.
_MIN_CONTRAST = 0.05  # Added before dividing by the contrast, so that noise is not magnified.

# Where the cascade's window may lie in a cropped face: its width, and the row and column of its
# centre, as fractions of the picture. The usual framings are tried first, to save time.
_USUAL_FRAMINGS = (
    *product([0.88], [0.57], [0.46, 0.5, 0.54]),
    *product([1.04], [0.54], [0.41, 0.5, 0.59]),
    *((1.04, 0.6, 0.5), (1.15, 0.48, 0.5), (1.4, 0.41, 0.5)),
)
_OTHER_FRAMINGS = tuple(
    product([0.88, 1, 1.17], [0.45, 0.5, 0.55, 0.61], [0.41, 0.46, 0.5, 0.54, 0.59])
)
_TIGHT_FRAMINGS = tuple(product([1.25, 1.4, 1.55], [0.38, 0.43, 0.48], [0.47, 0.5, 0.53]))


def crop_scores(pictures: Iterable[NDArray[np.float64]]) -> NDArray[np.float32]:
    """Each grey picture's best `cascade_score` over the framings, or −inf if it is too wide."""
    shrunk = [(resize(grey, THUMBNAIL), grey.shape[1] / grey.shape[0]) for grey in pictures]
    thumbnails = np.array([small / (abs(small).max() or 1) for small, _ in shrunk], np.float32)
    is_narrow = np.array([aspect <= _MAX_ASPECT for _, aspect in shrunk])
    best = np.where(is_narrow, _best_scores(thumbnails, _USUAL_FRAMINGS), -np.inf)
    for index in np.flatnonzero(is_narrow & (best < SURE_CROP)):
        thumbnail = thumbnails[index : index + 1]
        # Side light hides half a face. Multiplying by the mirror image evens that out.
        log_face = _logarithm(thumbnail, offset=0.02)
        symmetric = log_face + log_face[..., ::-1]
        tight, evened = _best_scores(np.vstack([thumbnail, symmetric]), _TIGHT_FRAMINGS)
        (other,) = _best_scores(thumbnail, _OTHER_FRAMINGS)
        best[index] = max(best[index], tight, (tight + evened) / 2, other)
    return best


def is_crop(grey: NDArray[Any], crop_score: float) -> bool:
    """Whether a picture in which the search found nothing is itself a face, or a loose portrait."""
    if crop_score == -np.inf:
        return False
    height, width = grey.shape
    margins = np.outer(_PORTRAIT_MARGINS, grey.shape).astype(int)
    middles = [
        resize(grey[top : height - top, left : width - left], SHAPE) for top, left in margins
    ]
    return is_face(grey, crop_score) or bool(face_log_odds(np.array(middles)).max() > 0)


def is_face(grey: NDArray[Any], score: float) -> bool:
    """Whether a picture is one face, judging by the network and by the cascade's ``score``."""
    log_odds = face_log_odds(resize(grey, SHAPE)[None])[0]
    return bool(np.ptp(grey) and log_odds + _CASCADE_WEIGHT * score >= _MIN_LOG_ODDS)


def _best_scores(thumbnails: NDArray[Any], framings: tuple[tuple[float, ...], ...]) -> NDArray[Any]:
    down, across = _samplers(framings)
    windows = down @ thumbnails[:, None] @ across
    scores = cascade_score(windows.reshape(-1, SIDE, SIDE))
    return scores.reshape(len(thumbnails), -1).max(axis=1)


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


def _logarithm(thumbnails: NDArray[Any], offset: float) -> NDArray[np.float32]:
    """``log(x + offset * mean(x))`` of each thumbnail. The offset keeps noise in black small."""
    levels = abs(thumbnails).astype(np.float32)
    return np.log(levels + offset * levels.mean(axis=(1, 2), keepdims=True) + 1e-30)


def network_input(thumbnails: NDArray[Any]) -> NDArray[np.float32]:
    """Normalise the local contrast of thumbnails (n, height, width), to discount the lighting."""
    log_faces = _logarithm(thumbnails, offset=0.05)
    detail = log_faces - gaussian_filter(log_faces, 2.5, axes=(1, 2))
    return detail / (np.sqrt(gaussian_filter(detail**2, 4, axes=(1, 2))) + _MIN_CONTRAST)


def face_log_odds(thumbnails: NDArray[Any]) -> NDArray[np.float32]:
    """For each thumbnail of shape `SHAPE`, the log-odds that it is filled by one face."""
    *convolutions, (last_weights, last_bias) = _layers()
    maps = network_input(thumbnails)[..., None]
    for weights, bias in convolutions:
        padded = np.pad(maps, [(0, 0), (1, 1), (1, 1), (0, 0)])
        windows = sliding_window_view(padded, (3, 3), axis=(1, 2))
        stride = stride_of(maps.shape[-1], len(weights))
        sums = np.tensordot(windows[:, ::stride, ::stride], weights, ((3, 4, 5), (1, 2, 3)))
        maps = np.maximum(sums + bias, 0)
    return np.einsum("nijc,cij->n", maps, last_weights[0]) + last_bias


def stride_of(n_inputs: int, n_outputs: int) -> int:
    """A convolution's stride: 2 if it adds channels, except in the first layer."""
    return 2 if n_outputs > n_inputs > 1 else 1


@cache
def _layers() -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """Each layer's weights, of shape (n_outputs, n_inputs, height, width), and its biases."""
    with np.load(WEIGHTS) as stored:
        arrays = [stored[name].astype(np.float32) for name in stored.files]
    return list(zip(arrays[::2], arrays[1::2], strict=True))
