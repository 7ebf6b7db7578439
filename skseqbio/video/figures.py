"""The separate figures of a mask, and what keeps each from counting as a whole person."""

from dataclasses import dataclass, replace
from enum import Enum

import cv2
import numpy as np
from numpy.typing import NDArray

from skseqbio.video import Frame
from skseqbio.video.background import Shot
from skseqbio.video.boxes import Box

Mask = NDArray[np.bool_]

MOST_FIGURES = 6
_FEWEST_PIXELS = 20
_LEAST_HEIGHT = 0.1  # Of the frame's shorter side.
_DARKEST_SHADOW, _EVEN_SHADOW = 0.4, 0.1  # The share of the light that is left, and its range.
# The rest are shares of the figure's height.
_WIDEST_GAP = 0.12  # Between parts of one body, where clothes match the background.
_WIDEST_TRUNK = 0.55
_WIDEST_HEAD = 0.27
_EDGE = 0.015
_WIDEST_SKULL = 0.16
_WIDEST_CONTACT = 0.09  # With the top or bottom of the picture: a crown or a sole may graze it.


class Flaw(Enum):
    """Why a figure is of no use. The values complete "frames show ..."."""

    CUT = "a body that the picture's edge cuts"
    HIDDEN = "people who overlap or are partly hidden"
    SHADOW = "a shadow"
    SHAPELESS = "a change that is no upright person"


@dataclass(frozen=True)
class Figure:
    """One shape in a frame. ``pixels`` fills ``box``."""

    pixels: Mask
    box: Box
    axis: float  # The column of the upper body.
    tones: NDArray[np.float64]  # The mean colours of the upper and the lower body.
    flaw: Flaw | None

    def paste(self, shape: tuple[int, ...]) -> Mask:
        """The figure alone in a frame."""
        mask = np.zeros(shape, dtype=bool)
        mask[self.box.window] = self.pixels
        return mask


def least_height(frame: Frame) -> float:
    """Anything shorter is too small to show a gait."""
    return max(_FEWEST_PIXELS, _LEAST_HEIGHT * min(frame.shape[:2]))


def shapes_in(mask: Mask, least: float, limit: int) -> list[tuple[Box, Mask]]:
    """The largest shapes at least so high, each with the pieces just above and below it."""
    marks = mask.astype(np.uint8)
    gap = int(_WIDEST_GAP * marks.sum(axis=0, dtype=np.int32).max())
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(cv2.dilate(marks, np.ones((gap | 1, 1))))
    tall = np.flatnonzero(sizes[1:, cv2.CC_STAT_HEIGHT] >= least) + 1
    shapes = []
    for label in tall[np.argsort(-sizes[tall, cv2.CC_STAT_AREA])[:limit]]:
        pixels = mask & (labels == label)
        box = Box(*cv2.boundingRect(pixels.view(np.uint8)))
        if box.height >= least:
            shapes.append((box, pixels[box.window].copy()))
    return shapes


def describe(box: Box, pixels: Mask, shot: Shot, is_hidden: bool = False) -> Figure:
    """Measure and judge one shape of a frame."""
    hip = box.height // 2
    colours = shot.frame[box.window]
    halves = (np.s_[:hip], np.s_[hip:])
    tones = np.array([colours[half][pixels[half]].mean(axis=0) for half in halves])
    axis = box.left + float(np.nonzero(pixels[:hip])[1].mean())
    widths = pixels.sum(axis=1) / box.height
    head, trunk = np.mean(widths[: box.height // 9]), np.median(widths[:hip])

    flaw = None
    if _is_cut(box, pixels, shot):
        flaw = Flaw.CUT
    elif is_hidden:
        flaw = Flaw.HIDDEN
    elif head > _WIDEST_HEAD or trunk > _WIDEST_TRUNK or box.width > box.height:
        flaw = Flaw.SHAPELESS
    return Figure(pixels, box, axis, tones, flaw)


def with_shadows_marked(figures: list[Figure], shot: Shot) -> list[Figure]:
    """Refuse figures that dim the scene evenly. A sharp shadow on a wall has a person's shape."""
    dims, shows_through = [], []
    for figure in figures:
        inside = cv2.erode(figure.pixels.view(np.uint8), np.ones((3, 3))) > 0
        inside = inside if inside.any() else figure.pixels
        lit, usual = (1.0 + image[figure.box.window][inside] for image in shot[:2])
        low, middle, high = np.quantile(lit / usual, [0.15, 0.5, 0.85])
        dims.append(middle > _DARKEST_SHADOW and high < 1 and high - low < _EVEN_SHADOW)
        shows_through.append(usual.std(axis=0).min() / usual.mean() > _EVEN_SHADOW / middle)
    # Before a bare wall, grey clothes dim it evenly too. A shadow there needs someone to cast it.
    return [
        replace(figure, flaw=Flaw.SHADOW) if dim and (through or not all(dims)) else figure
        for figure, dim, through in zip(figures, dims, shows_through, strict=True)
    ]


def _is_cut(box: Box, pixels: Mask, shot: Shot) -> bool:
    picture = shot.picture
    near = 1 + _EDGE * box.height  # A mask fades out just short of the edge.
    if box.left - picture.left < near or picture.right - box.right < near:
        return True
    widths = pixels.sum(axis=1) / box.height
    # A crown is narrow, and a cut neck has shoulders beneath it.
    if box.top - picture.top < near and (
        widths[0] > _WIDEST_CONTACT or widths[: box.height // 9].max() > _WIDEST_SKULL
    ):
        return True
    has_no_feet = picture.bottom - box.bottom < near and widths[-1] > 2 * _WIDEST_CONTACT
    return has_no_feet or _goes_on_upward(box, pixels, shot)


def _goes_on_upward(box: Box, pixels: Mask, shot: Shot) -> bool:
    """Whether the picture's top row, just above a figure, has changed as much as the figure has."""
    gap = box.top - shot.picture.top
    if gap > box.height / 4:
        return False
    window = np.s_[shot.picture.top : box.bottom, box.left : box.right]
    contrast = cv2.absdiff(shot.frame[window], shot.background[window]).max(axis=2)
    strong = np.quantile(contrast[gap:][pixels], 0.75)
    return bool(np.count_nonzero(contrast[0] > 0.7 * strong) > _WIDEST_CONTACT * box.height)
