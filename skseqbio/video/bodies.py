"""Detect the people in a frame, and judge whether each is seen whole."""

from dataclasses import dataclass, replace
from enum import Enum

import cv2
import numpy as np
from numpy.typing import NDArray

from skseqbio.video import Box, Frame
from skseqbio.video.background import FramePair
from skseqbio.video.network import BodyNetwork, resized

Mask = NDArray[np.bool_]

# The network was trained on crops of this size, mostly with a body of this fraction of the height.
_HEIGHT, _WIDTH, _FILL = 96, 64, 0.84
# These bound the time that a frame takes.
_MAX_CROP_WIDTH = 256
_MAX_REFINEMENTS = 3
_MAX_DETECTIONS = 6
_MIN_HEIGHT_PIXELS, _MIN_HEIGHT_FRACTION = 20, 0.1  # The fraction is of the frame's shorter side.

_SAME_BODY_OVERLAP = 0.6  # Less merges people who pass each other, and more finds one body twice.
_HIDDEN_PROBABILITY = 0.85  # Less would also reject people in many-coloured clothes.
# A shadow leaves at least this fraction of the light, and that fraction varies by at most this.
_DARKEST_SHADOW, _MAX_SHADOW_RANGE = 0.4, 0.1

# In body heights. Looser limits keep more frames, including damaged ones.
_MAX_GAP = 0.12  # Between the parts of one body, where clothes match the background.
_MAX_HEAD_WIDTH = 0.27
_EDGE_MARGIN = 0.015  # A mask fades out this far before the edge of the picture.
_MAX_EDGE_CONTACT = 0.09  # The top of a head may touch the edge over this width.


class Flaw(Enum):
    """Why a detection is not used. The values complete the sentence "12 frames show ..."."""

    CUT = "a body that the picture's edge cuts"
    HIDDEN = "people who overlap or are partly hidden"
    SHADOW = "a shadow"
    SHAPELESS = "a change that is no upright person"


@dataclass(frozen=True)
class Detection:
    """One shape in a frame, which is a whole person unless it has a flaw."""

    pixels: Mask  #: The mask within the box.
    box: Box
    axis: float  #: The mean column of the upper body.
    colours: NDArray[np.float64]  #: The mean colours of the upper and the lower body.
    flaw: Flaw | None

    def paste(self, shape: tuple[int, ...]) -> Mask:
        """The mask in an otherwise empty frame."""
        mask = np.zeros(shape, dtype=bool)
        mask[self.box.slices] = self.pixels
        return mask


class BodyDetector:
    """Detects the people in the successive frames of one video.

    The network first runs on each region that has changed, to propose boxes. It then runs on a crop
    around each proposal, and around each box of the previous frame, to get an exact mask.
    """

    def __init__(self) -> None:
        self._network = BodyNetwork()
        self._previous: list[Box] = []

    def detect(self, pair: FramePair) -> list[Detection]:
        """The detections in the next frame."""
        detections: list[Detection] = []

        def is_new(box: Box) -> bool:
            return all(box.overlap(known.box) < _SAME_BODY_OVERLAP for known in detections)

        regions = _shapes_in(pair.changed, min_height(pair.frame), _MAX_DETECTIONS // 2)
        # Refining tends to confirm the size that it starts from. So a previous box goes first,
        # unless it is so much shorter than a proposal that it may hold only half a body.
        ranked = [(box.height, box) for region, _ in regions for box in self._propose(pair, region)]
        previous = [(1.4 * box.height, box) for box in self._previous]
        for _, box in sorted([*ranked, *previous], reverse=True):
            detection = self._refine(pair, box) if is_new(box) else None
            if detection and is_new(detection.box):
                detections.append(detection)
        detections = _mark_shadows(detections, pair)
        self._previous = [each.box for each in detections[:_MAX_DETECTIONS] if each.flaw is None]
        return detections

    def _propose(self, pair: FramePair, region: Box) -> list[Box]:
        """Approximate boxes of the bodies in a region."""
        width = _HEIGHT * _FILL * region.width / region.height + 16
        width = 32 * round(np.clip(width, _WIDTH, _MAX_CROP_WIDTH) / 32)
        return [box for box, _, _ in self._segment(pair, _crop_around(region, width))]

    def _refine(self, pair: FramePair, box: Box) -> Detection | None:
        """Segment the body in a box, and repeat with its new box until that hardly changes."""
        for _ in range(_MAX_REFINEMENTS):
            shapes = self._segment(pair, _crop_around(box, _WIDTH))
            if not shapes:
                return None
            found, pixels, is_hidden = max(shapes, key=lambda shape: (shape[0] & box).area)
            change = max(abs(found.top - box.top), abs(found.height - box.height)) / box.height
            box = found
            if change < 0.07:
                break
        return _describe(box, pixels, pair, is_hidden)

    def _segment(self, pair: FramePair, crop: Box) -> list[tuple[Box, Mask, bool]]:
        """The box and mask of each body in a crop, and whether it is hidden or overlapped."""
        seen = crop & pair.filmed
        if not seen.area:
            return []
        inside = seen.moved(-crop.left, -crop.top)
        margins = inside.top, crop.bottom - seen.bottom, inside.left, crop.right - seen.right
        shape = _HEIGHT, max(_WIDTH, 32 * round(_HEIGHT * crop.width / crop.height / 32))
        frame, background = (
            resized(cv2.copyMakeBorder(image[seen.slices], *margins, cv2.BORDER_REPLICATE), shape)
            for image in (pair.frame, pair.background)
        )
        person, hidden = (
            resized(probabilities, (crop.height, crop.width))[inside.slices]
            for probabilities in self._network(frame, background)
        )
        bodies = []
        for box, mask in _shapes_in(person > 0.5, min_height(pair.frame), _MAX_DETECTIONS):
            is_hidden = hidden[box.slices][mask].mean() > _HIDDEN_PROBABILITY
            bodies.append((box.moved(seen.left, seen.top), mask, is_hidden))
        return bodies


def detect_in_mask(pair: FramePair) -> list[Detection]:
    """The detections in a frame whose ``changed`` mask comes from the user's segmenter."""
    shapes = _shapes_in(pair.changed, min_height(pair.frame), _MAX_DETECTIONS)
    return [_describe(box, pixels, pair, is_hidden=False) for box, pixels in shapes]


def min_height(frame: Frame) -> float:
    """The height in pixels below which a body is too small to show a gait."""
    return max(_MIN_HEIGHT_PIXELS, _MIN_HEIGHT_FRACTION * min(frame.shape[:2]))


def _crop_around(box: Box, width: int) -> Box:
    """The crop around a box that becomes a network input of this width."""
    scale = max(box.height / _FILL / _HEIGHT, box.width / _MAX_CROP_WIDTH)
    left = box.left + (box.width - scale * width) / 2
    top = box.top + (box.height - scale * _HEIGHT) / 2
    return Box(round(left), round(top), round(scale * width), round(scale * _HEIGHT))


def _shapes_in(mask: Mask, shortest: float, limit: int) -> list[tuple[Box, Mask]]:
    """The largest connected shapes that are tall enough, each with the pieces above and below."""
    marks = mask.astype(np.uint8)
    gap = int(_MAX_GAP * marks.sum(axis=0, dtype=np.int32).max())
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(cv2.dilate(marks, np.ones((gap | 1, 1))))
    tall = np.flatnonzero(sizes[1:, cv2.CC_STAT_HEIGHT] >= shortest) + 1
    shapes = []
    for label in tall[np.argsort(-sizes[tall, cv2.CC_STAT_AREA])[:limit]]:
        pixels = mask & (labels == label)
        box = Box(*cv2.boundingRect(pixels.view(np.uint8)))
        if box.height >= shortest:
            shapes.append((box, pixels[box.slices].copy()))
    return shapes


def _describe(box: Box, pixels: Mask, pair: FramePair, is_hidden: bool) -> Detection:
    """Measure one shape, and check it for flaws."""
    hip = box.height // 2
    image = pair.frame[box.slices]
    halves = (np.s_[:hip], np.s_[hip:])
    colours = np.array([image[half][pixels[half]].mean(axis=0) for half in halves])
    axis = box.left + float(np.nonzero(pixels[:hip])[1].mean())
    head_width = pixels[: box.height // 9].sum(axis=1).mean() / box.height

    flaw = None
    if _is_cut(box, pixels, pair):
        flaw = Flaw.CUT
    elif is_hidden:
        flaw = Flaw.HIDDEN
    elif head_width > _MAX_HEAD_WIDTH or box.width > box.height:
        flaw = Flaw.SHAPELESS
    return Detection(pixels, box, axis, colours, flaw)


def _is_cut(box: Box, pixels: Mask, pair: FramePair) -> bool:
    """Whether a part of the body lies outside the picture."""
    margin = 1 + _EDGE_MARGIN * box.height
    if box.left - pair.filmed.left < margin or pair.filmed.right - box.right < margin:
        return True
    widths, contact = pixels.sum(axis=1), _MAX_EDGE_CONTACT * box.height
    # Two soles, or a whole head, are about twice as wide as the top of a head.
    if pair.filmed.bottom - box.bottom < margin and widths[-1] > 2 * contact:
        return True
    gap = box.top - pair.filmed.top
    has_shoulders_on_top = widths[: box.height // 9].max() > 2 * contact
    if gap < margin and (widths[0] > contact or has_shoulders_on_top):
        return True
    if gap > box.height / 4:
        return False
    # The network may round off a headless body. The picture's top row has then changed as well.
    up_to_edge = np.s_[pair.filmed.top : box.bottom, box.left : box.right]
    contrast = cv2.absdiff(pair.frame[up_to_edge], pair.background[up_to_edge]).max(axis=2)
    body_contrast = np.quantile(contrast[gap:][pixels], 0.75)
    return bool(np.count_nonzero(contrast[0] > 0.7 * body_contrast) > contact)


def _mark_shadows(detections: list[Detection], pair: FramePair) -> list[Detection]:
    """Mark the detections that dim the background evenly, as a sharp shadow on a wall does."""
    dims_evenly, is_textured = [], []
    for detection in detections:
        inside = cv2.erode(detection.pixels.view(np.uint8), np.ones((3, 3))) > 0
        inside = inside if inside.any() else detection.pixels
        now = 1.0 + pair.frame[detection.box.slices][inside]
        usual = 1.0 + pair.background[detection.box.slices][inside]
        low, middle, high = np.quantile(now / usual, [0.15, 0.5, 0.85])
        dims_evenly.append(middle > _DARKEST_SHADOW and high < 1 and high - low < _MAX_SHADOW_RANGE)
        is_textured.append(usual.std(axis=0).min() / usual.mean() > _MAX_SHADOW_RANGE / middle)
    # Grey clothes dim a bare wall evenly too. There, a shadow needs somebody else to cast it.
    has_person = not all(dims_evenly)
    return [
        replace(detection, flaw=Flaw.SHADOW) if dims and (textured or has_person) else detection
        for detection, dims, textured in zip(detections, dims_evenly, is_textured, strict=True)
    ]
