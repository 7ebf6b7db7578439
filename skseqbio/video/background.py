"""Estimate what a fixed camera would show if nobody were there."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio.video import Frame
from skseqbio.video.boxes import Box
from skseqbio.video.steadying import steadied

_FRAMES_PER_BLOCK = 125
_FRAMES_PER_BACKGROUND = 21
_NOISE_MULTIPLE = 4.0
_LEAST_CONTRAST = (4, 10)  # Grey levels, in a dark scene and in a bright one.
_CLEAR_CHANGE = 20
_BLACK, _WHITE = 3, 250
_DARK = 8.0  # Added to both sides of a ratio, which would be noise alone near black.
_LEVELS = np.arange(256, dtype=np.float32)[:, None, None]


class Shot(NamedTuple):
    """A frame, the empty scene under the same exposure, and where the two clearly differ."""

    frame: Frame
    background: Frame
    changed: NDArray[np.bool_]
    picture: Box  # Steadying fills the rest of the frame from this part's edge.


class _Scene(NamedTuple):
    colours: Frame
    threshold: NDArray[np.uint8]  # For each pixel, the distance that its noise does not reach.
    overexposed: NDArray[np.uint8]  # 255 where the true colour may be any brighter one, else 0.


def with_backgrounds(frames: Iterable[Frame]) -> Iterator[Shot]:
    """Pair each frame with its background, holding three blocks of frames at most.

    A block's background is the median over it and its two neighbours, so it follows slow changes
    of the scene and needs no empty frame to start from.
    """
    steady = steadied(frames)
    before: list[tuple[Frame, Box]] = []
    block = list(islice(steady, _FRAMES_PER_BLOCK))
    while block:
        after = list(islice(steady, _FRAMES_PER_BLOCK))
        scene = _learn_scene([frame for frame, _ in before + block + after])
        for frame, picture in block:
            background = _exposed_like(scene.colours, frame)
            background = np.maximum(background, frame & scene.overexposed)
            yield Shot(frame, background, _distance(frame, background) > scene.threshold, picture)
        before, block = block, after


def _learn_scene(frames: list[Frame]) -> _Scene:
    shares = np.linspace(0, 1, min(len(frames), _FRAMES_PER_BACKGROUND))
    by_time = [frames[i] for i in (shares * (len(frames) - 1)).astype(int)]
    coarse = [_coarse(frame) for frame in frames]
    moved = [np.count_nonzero(cv2.absdiff(a, b) > _CLEAR_CHANGE) for a, b in pairwise(coarse)]
    motion = np.cumsum([0, *moved])
    by_motion = [frames[i] for i in np.searchsorted(motion, shares * motion[-1])]

    reference = _median(by_time)
    samples = [_exposed_like(frame, reference) for frame in by_time]
    usual = _median(samples)
    during_motion = _median([_exposed_like(frame, reference) for frame in by_motion])
    noise = cv2.blur(_median([_distance(frame, usual) for frame in samples]), (3, 3))
    # Compression can make a still scene look free of noise.
    least_contrast = np.clip(usual.mean() / 10, *_LEAST_CONTRAST)
    return _Scene(
        _without_ghosts(usual, during_motion),
        (_NOISE_MULTIPLE * noise).clip(least_contrast, 255).astype(np.uint8),
        np.where(np.mean(np.stack(by_time) >= _WHITE, axis=0) > 0.4, 255, 0).astype(np.uint8),
    )


def _without_ghosts(usual: Frame, during_motion: Frame) -> Frame:
    """Merge two medians of a scene, taking for each patch where they differ the one that blends in.

    Someone who stands for long is part of the first; one who walks at the camera, of the second.
    """
    differs = ndimage.maximum_filter(_distance(usual, during_motion) > _CLEAR_CHANGE, 3)
    patches, count = ndimage.label(differs)
    rims = differs & ~ndimage.minimum_filter(differs, 7)

    def edge_along_rims(scene: Frame) -> NDArray[Any]:
        edges = cv2.morphologyEx(scene, cv2.MORPH_GRADIENT, np.ones((3, 3)))
        return np.bincount(patches[rims], edges[rims].sum(axis=1), count + 1)

    blends_in = edge_along_rims(during_motion) < edge_along_rims(usual)
    return np.where(blends_in[patches, None], during_motion, usual)


def _exposed_like(image: Frame, model: Frame) -> Frame:
    """Give an image the exposure and white balance of another of the same scene."""
    own, wanted = (_coarse(each).reshape(-1, 3).T for each in (image, model))
    ratios = (wanted + np.float32(_DARK)) / (own + np.float32(_DARK))
    # Black bars and a white sky stay as they are, whatever the exposure.
    telling = (own > _BLACK) & (np.maximum(own, wanted) < _WHITE)
    gains = [
        np.sort(ratio[tells])[tells.sum() // 2] if tells.mean() > 0.15 else 1
        for ratio, tells in zip(ratios, telling, strict=True)
    ]
    table = np.where(_LEVELS > _BLACK, (_LEVELS + _DARK) * gains - _DARK, _LEVELS)
    return cv2.LUT(image, np.rint(table).clip(0, 255).astype(np.uint8))  # type: ignore[return-value]


def _coarse(image: Frame) -> NDArray[Any]:
    return cv2.resize(image, (48, 48), interpolation=cv2.INTER_NEAREST)


def _distance(frame: Frame, background: Frame) -> NDArray[Any]:
    """The largest difference in any colour, after smoothing away noise."""
    red, green, blue = cv2.split(cv2.absdiff(cv2.blur(frame, (3, 3)), cv2.blur(background, (3, 3))))
    return np.maximum(np.maximum(red, green), blue)


def _median(images: list[Frame]) -> Frame:
    """Each pixel's median, found bit by bit, which is far quicker than sorting."""
    stack = np.stack(images)
    median = np.zeros_like(images[0])
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        n_below = (stack < median + bit).sum(axis=0, dtype=np.uint8)
        median += np.uint8(bit) * (n_below <= len(images) // 2)
    return median
