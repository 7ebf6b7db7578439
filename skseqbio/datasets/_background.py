"""Tell what moves from the background of a fixed camera."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio.datasets._steadying import steadied

Planes = NDArray[np.float32]  # (3, height, width)

_FRAMES_PER_BLOCK = 125
_FRAMES_PER_BACKGROUND = 21
_NOISE_MULTIPLE = 4.0
_LEAST_CONTRAST = (4, 8)  # Grey levels, in a dark scene and in a bright one.
_BLOCK_REACH = 33  # Pixels: a macroblock to either side.
_CLEAR_CHANGE = 20.0
_BLACK, _WHITE = 3, 250
_DARK = 8.0  # Added to both sides of a ratio, which would be noise alone near black.


@dataclass(frozen=True)
class Foreground:
    """The pixels of a frame that differ from the background, and the colours of both."""

    mask: NDArray[np.bool_]
    frame: NDArray[np.uint8]
    background: Planes

    def light_ratio(self, window: tuple[slice, slice]) -> Planes:
        """Frame over background, for each colour, in a part of the frame."""
        return (self.frame[:, *window] + np.float32(_DARK)) / (self.background[:, *window] + _DARK)


class _Scene(NamedTuple):
    colours: Planes
    noise: NDArray[np.float32]  # Each pixel's usual distance from those colours.
    overexposed: NDArray[np.bool_]  # Where the true colour may be any brighter one.


def subtract_background(frames: Iterable[NDArray[np.uint8]]) -> Iterator[Foreground]:
    """The foreground of each RGB frame, with three blocks of frames in memory at most.

    A block's background is the median over it and its two neighbours, so it follows slow changes
    of the scene and needs no empty frame to start from.
    """
    planar = steadied(np.ascontiguousarray(np.moveaxis(frame, -1, 0)) for frame in frames)
    before: list[NDArray[np.uint8]] = []
    block = list(islice(planar, _FRAMES_PER_BLOCK))
    while block:
        after = list(islice(planar, _FRAMES_PER_BLOCK))
        scene = _learn_scene(before + block + after)
        for frame in block:
            yield _foreground(frame, scene)
        before, block = block, after


def _learn_scene(frames: list[NDArray[np.uint8]]) -> _Scene:
    coarse = [frame[:, ::4, ::4].astype(np.float32) for frame in frames]
    shares = np.linspace(0, 1, min(len(frames), _FRAMES_PER_BACKGROUND))
    by_time = (shares * (len(frames) - 1)).astype(int)
    motion = np.cumsum([0, *(np.sum(abs(b - a) > _CLEAR_CHANGE) for a, b in pairwise(coarse))])
    by_motion = np.searchsorted(motion, shares * motion[-1])
    reference = _median([coarse[i] for i in by_time])

    def exposed_alike(indices: NDArray[np.intp]) -> list[Planes]:
        gains = [_gain(coarse[i], reference) for i in indices]
        return [_expose(frames[i], np.reciprocal(g)) for i, g in zip(indices, gains, strict=True)]

    samples = exposed_alike(by_time)
    usual = _median(samples)
    noise = ndimage.uniform_filter(_median([_distance(frame, usual) for frame in samples]), 3)
    overexposed = np.mean([frames[i] >= _WHITE for i in by_time], axis=0) > 0.4
    return _Scene(_without_ghosts(usual, _median(exposed_alike(by_motion))), noise, overexposed)


def _without_ghosts(usual: Planes, during_motion: Planes) -> Planes:
    """Merge two medians of a scene, taking for each patch where they differ the one that blends in.

    Someone who stands for long is part of the first; one who walks at the camera, of the second.
    """
    differs = ndimage.maximum_filter(_distance(usual, during_motion) > _CLEAR_CHANGE, 3)
    patches, count = ndimage.label(differs)
    rims = differs & ~ndimage.minimum_filter(differs, 7)
    edges = [
        np.bincount(
            patches[rims], np.hypot(*np.gradient(scene, axis=(1, 2))).sum(0)[rims], count + 1
        )
        for scene in (usual, during_motion)
    ]
    return np.where((edges[1] < edges[0])[patches], during_motion, usual)


def _foreground(frame: NDArray[np.uint8], scene: _Scene) -> Foreground:
    gain = _gain(frame[:, ::4, ::4], scene.colours[:, ::4, ::4])
    background = _expose(scene.colours, gain).clip(0, 255)
    np.maximum(background, frame, out=background, where=scene.overexposed)
    distance = _distance(frame, background)
    # A key frame or a shaken camera makes one whole frame noisier than the rest.
    unrest = max(1, float(np.median(distance[::4, ::4]) / np.median(scene.noise[::4, ::4]).clip(1)))
    # Compression can make a still scene look free of noise.
    least_contrast = np.clip(background[:, ::4, ::4].mean() / 10, *_LEAST_CONTRAST)
    threshold = np.maximum(_NOISE_MULTIPLE * unrest * scene.noise, least_contrast)
    mask = distance > threshold
    sure = distance > 2 * threshold
    if sure.any():
        # Blur and compression spread an edge in proportion to its contrast.
        mask &= distance > 0.35 * ndimage.maximum_filter(distance, 5)
        # Compression also leaves faint blocks beside a body. Faint clothes are above or below.
        beside = ndimage.maximum_filter1d(ndimage.uniform_filter(distance, 5), _BLOCK_REACH)
        mask &= distance > 0.3 * beside
        labels, count = ndimage.label(mask)
        is_kept = np.bincount(labels[sure & mask], minlength=count + 1) > 0
        return Foreground(is_kept[labels], frame, background)
    return Foreground(sure, frame, background)


def _gain(frame: NDArray[np.uint8] | Planes, reference: Planes) -> Planes:
    """The change of exposure and white balance, which most pixels share."""
    ratio = (frame + np.float32(_DARK)) / (reference + _DARK)
    # Black bars and a white sky stay as they are, whatever the exposure.
    telling = (reference > _BLACK) & (np.maximum(frame, reference) < _WHITE)
    gains = [np.median(r[t]) if t.mean() > 0.15 else 1 for r, t in zip(ratio, telling, strict=True)]
    return np.array(gains, dtype=np.float32)[:, None, None]


def _expose(planes: NDArray[np.uint8] | Planes, gain: Planes) -> Planes:
    return np.where(planes > _BLACK, planes * gain + _DARK * (gain - 1), planes)


def _distance(frame: NDArray[np.uint8] | Planes, background: Planes) -> NDArray[np.float32]:
    """Root mean square over the colours of the difference, smoothed to average out noise."""
    difference = frame - background
    difference[:, 1:-1] += (difference[:, :-2] + difference[:, 2:]) / 2
    difference[:, :, 1:-1] += (difference[:, :, :-2] + difference[:, :, 2:]) / 2
    return np.sqrt(np.einsum("cij,cij->ij", difference, difference) / 3) / 4


def _median(arrays: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    stack = np.stack(arrays, axis=-1)
    stack.sort(axis=-1)
    return stack[..., len(arrays) // 2].copy()
