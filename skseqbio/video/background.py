"""Estimate the background of a video: what a fixed camera would show if nobody were there.

The frames are first stabilised. The background is then their running median, matched to the
exposure of each frame.
"""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio.video import Box, Frame
from skseqbio.video.network import LOG_OFFSET

Grey = NDArray[np.float32]

_FRAMES_PER_BLOCK = 125  # Longer blocks ignore slower walkers, but take more memory.
_FRAMES_PER_MEDIAN = 21  # More give a cleaner background, but take more time.
# A pixel has changed if it differs by this many times its noise. Compression can hide the noise, so
# the threshold is at least a tenth of the mean grey level, limited to this range.
_NOISE_MULTIPLE, _MIN_THRESHOLD = 4.0, (4, 10)
_CLEAR_CHANGE = 20  # A difference in grey level that noise hardly ever causes.
_BLACK, _WHITE = 3, 250  # Levels beyond these are clipped, and do not follow the exposure.

_FRAMES_PER_REFERENCE = 50  # Renewing the reference sooner follows the scene, but adds up errors.
_MIN_SHIFT = 0.15  # In pixels. A smaller movement is not worth the time to check it.
_MAX_SHIFT = 0.1  # As a fraction of the shorter side. A larger one is taken for the walker's.


class FramePair(NamedTuple):
    """A frame and its background under the same exposure."""

    frame: Frame
    background: Frame
    changed: NDArray[np.bool_]  #: Where the two clearly differ.
    filmed: Box  #: The part that the camera saw. Stabilising fills the rest from its edge.


def with_backgrounds(frames: Iterable[Frame]) -> Iterator[FramePair]:
    """Pair each frame with its background, holding three blocks of frames at most.

    A block's background is the median over it and its two neighbours, so it follows slow changes
    of the scene and needs no empty frame to start from.
    """
    steady = stabilised(frames)
    before: list[tuple[Frame, Box]] = []
    block = list(islice(steady, _FRAMES_PER_BLOCK))
    while block:
        after = list(islice(steady, _FRAMES_PER_BLOCK))
        scene, threshold = _learn_scene([frame for frame, _ in before + block + after])
        for frame, filmed in block:
            background = _match_exposure(scene, frame)
            yield FramePair(frame, background, _distance(frame, background) > threshold, filmed)
        before, block = block, after


def _learn_scene(frames: list[Frame]) -> tuple[Frame, NDArray[np.uint8]]:
    """The empty scene, and for each pixel the `_distance` above which it has changed."""
    # One sample of the frames is spread evenly over time, and another over the cumulative motion.
    fractions = np.linspace(0, 1, min(len(frames), _FRAMES_PER_MEDIAN))
    by_time = [frames[i] for i in (fractions * (len(frames) - 1)).astype(int)]
    coarse = [_coarse(frame) for frame in frames]
    moved = [np.count_nonzero(cv2.absdiff(a, b) > _CLEAR_CHANGE) for a, b in pairwise(coarse)]
    motion = np.cumsum([0, *moved])
    by_motion = [frames[i] for i in np.searchsorted(motion, fractions * motion[-1])]

    reference = _median(by_time)
    matched = [_match_exposure(frame, reference) for frame in by_time]
    usual = _median(matched)
    during_motion = _median([_match_exposure(frame, reference) for frame in by_motion])
    noise = cv2.blur(_median([_distance(frame, usual) for frame in matched]), (3, 3))
    min_threshold = np.clip(usual.mean() / 10, *_MIN_THRESHOLD)
    threshold = (_NOISE_MULTIPLE * noise).clip(min_threshold, 255).astype(np.uint8)
    return _without_ghosts(usual, during_motion), threshold


def _without_ghosts(usual: Frame, during_motion: Frame) -> Frame:
    """Merge two medians of a scene, either of which may contain a person.

    Someone who stands for long is part of the first, and someone who walks toward the camera is
    part of the second. Each patch in which they differ is taken from the one with weaker edges
    along the patch's rim.
    """
    differs = ndimage.maximum_filter(_distance(usual, during_motion) > _CLEAR_CHANGE, 3)
    patches, count = ndimage.label(differs)
    rims = differs & ~ndimage.minimum_filter(differs, 7)

    def edge_along_rims(scene: Frame) -> NDArray[Any]:
        edges = cv2.morphologyEx(scene, cv2.MORPH_GRADIENT, np.ones((3, 3)))
        return np.bincount(patches[rims], edges[rims].sum(axis=1), count + 1)

    blends_in = edge_along_rims(during_motion) < edge_along_rims(usual)
    return np.where(blends_in[patches, None], during_motion, usual)


def _match_exposure(image: Frame, target: Frame) -> Frame:
    """Give an image the exposure and white balance of another image of the same scene.

    Each channel is multiplied by the median ratio of the two, if enough pixels are not clipped.
    """
    own, wanted = (_coarse(each).reshape(-1, 3).T for each in (image, target))
    ratios = (wanted + np.float32(LOG_OFFSET)) / (own + np.float32(LOG_OFFSET))
    unclipped = (own > _BLACK) & (np.maximum(own, wanted) < _WHITE)
    gains = [
        np.sort(ratio[usable])[usable.sum() // 2] if usable.mean() > 0.15 else 1
        for ratio, usable in zip(ratios, unclipped, strict=True)
    ]
    levels = np.arange(256, dtype=np.float32)[:, None, None]
    table = np.where(levels > _BLACK, (levels + LOG_OFFSET) * gains - LOG_OFFSET, levels)
    return cv2.LUT(image, np.rint(table).clip(0, 255).astype(np.uint8))  # type: ignore[return-value]


def _coarse(image: Frame) -> NDArray[Any]:
    return cv2.resize(image, (48, 48), interpolation=cv2.INTER_NEAREST)


def _distance(frame: Frame, background: Frame) -> NDArray[Any]:
    """The largest difference in any colour channel, after smoothing away noise."""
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


def stabilised(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Box]]:
    """Undo the small shifts of a shaking camera. Each frame comes with the part that was filmed."""
    reference, shift = None, np.zeros(2)
    for index, frame in enumerate(frames):
        if reference is not None:
            shift = _next_shift(frame[..., 1].astype(np.float32), reference, shift)
        if shift.any():
            frame = _shifted(frame, shift)
        if index % _FRAMES_PER_REFERENCE == 0 or reference is None or reference.std() < 1:
            reference = frame[..., 1].astype(np.float32)
        whole = Box(0, 0, frame.shape[1], frame.shape[0])
        yield frame, whole & whole.moved(round(shift[0]), round(shift[1]))


def _next_shift(grey: Grey, reference: Grey, last: NDArray[np.float64]) -> NDArray[np.float64]:
    """The shift (x, y) that aligns a frame with the reference: the last, unless one fits better."""
    shift = np.array(cv2.phaseCorrelate(_padded_detail(grey), _padded_detail(reference))[0])
    if abs(shift - last).max() < _MIN_SHIFT or abs(shift).max() > _MAX_SHIFT * min(grey.shape):
        return last
    # In front of a bare wall the correlation follows the walker, so the shift is checked on the
    # scene. Any shift by a fraction of a pixel blurs the noise and so lowers the error. A true one
    # must therefore also fit clearly better than the opposite movement.
    error, error_unmoved, error_opposite = (
        _alignment_error(_shifted(grey, candidate), reference)
        for candidate in (shift, last, 2 * last - shift)
    )
    return shift if error < min(error_unmoved, 0.9 * error_opposite) else last


def _padded_detail(grey: Grey) -> Grey:
    """Prepare an image for ``cv2.phaseCorrelate``.

    Removing the local mean keeps the image's borders from being matched. OpenCV's result is off by
    half a pixel if its transform has an odd size, so the image is padded to an even, fast size.
    """
    padding = [(0, 2 * cv2.getOptimalDFTSize((size + 1) // 2) - size) for size in grey.shape]
    return np.pad(grey - cv2.blur(grey, (9, 9)), padding)


def _shifted(image: NDArray[Any], shift: NDArray[np.float64]) -> NDArray[Any]:
    """Move an image by (x, y), interpolating linearly and repeating its edges."""
    matrix = np.c_[np.eye(2), shift]
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _alignment_error(grey: Grey, reference: Grey) -> float:
    """How much the gradients of two images differ. The median over columns ignores the walker."""
    difference = grey - reference
    edges = np.abs(np.diff(difference, axis=0)[:, 1:]) + np.abs(np.diff(difference, axis=1)[1:])
    return float(np.median(edges.mean(axis=0)))
