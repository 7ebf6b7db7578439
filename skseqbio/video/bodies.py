"""Cut people out of a shot: glance at whatever has changed, then look closely at each body."""

import cv2
import numpy as np

from skseqbio.video.background import Shot
from skseqbio.video.boxes import Box
from skseqbio.video.figures import (
    MOST_FIGURES,
    Figure,
    Mask,
    describe,
    least_height,
    shapes_in,
    with_shadows_marked,
)
from skseqbio.video.network import BodyNetwork, resized

# The network was trained on pictures of this size, mostly with a body that fills this share.
_HEIGHT, _WIDTH, _FILL = 96, 64, 0.84
_WIDEST_GLANCE = 256
_MOST_LOOKS = 3
_SAME_BODY = 0.6  # Overlap of two boxes.
_SURELY_HIDDEN = 0.85  # Less would also refuse people in many-coloured clothes.


class BodyFinder:
    """Finds the people in each shot of one video, also where they last were."""

    def __init__(self) -> None:
        self._network = BodyNetwork()
        self._last: list[Box] = []

    def find(self, shot: Shot) -> list[Figure]:
        """The figures of the next shot."""
        figures: list[Figure] = []

        def is_new(box: Box) -> bool:
            return all(box.overlap(known.box) < _SAME_BODY for known in figures)

        regions = shapes_in(shot.changed, least_height(shot.frame), MOST_FIGURES // 2)
        glimpsed = [box for region, _ in regions for box in self._glance(shot, region)]
        # A close look tends to confirm its own size. So the last box goes first, unless it is so
        # much shorter than a glimpse that it holds half a body.
        ranked = [(box.height, box) for box in glimpsed] + [(1.4 * b.height, b) for b in self._last]
        for box in filter(is_new, (box for _, box in sorted(ranked, reverse=True))):
            figure = self._look_closely(shot, box)
            if figure and is_new(figure.box):
                figures.append(figure)
        figures = with_shadows_marked(figures, shot)
        self._last = [figure.box for figure in figures[:MOST_FIGURES] if figure.flaw is None]
        return figures

    def _glance(self, shot: Shot, region: Box) -> list[Box]:
        """Roughly where the bodies in a region are."""
        width = np.clip(_HEIGHT * _FILL * region.width / region.height + 16, _WIDTH, _WIDEST_GLANCE)
        return [box for box, _, _ in self._look(shot, _around(region, 32 * round(width / 32)))]

    def _look_closely(self, shot: Shot, box: Box) -> Figure | None:
        for _ in range(_MOST_LOOKS):
            shapes = self._look(shot, _around(box, _WIDTH))
            if not shapes:
                return None
            found, pixels, is_hidden = max(shapes, key=lambda shape: (shape[0] & box).area)
            slip = max(abs(found.top - box.top), abs(found.height - box.height)) / box.height
            was_framed = slip < 0.07 and found & _around(box, _WIDTH - 4) == found
            box = found
            if was_framed:
                break
        return describe(box, pixels, shot, is_hidden)

    def _look(self, shot: Shot, view: Box) -> list[tuple[Box, Mask, bool]]:
        """The bodies in a part of the shot, and whether each is hidden or in company."""
        seen = view & shot.picture
        if not seen.area:
            return []
        inside = seen.moved(-view.left, -view.top)
        margins = inside.top, view.bottom - seen.bottom, inside.left, view.right - seen.right
        shape = _HEIGHT, max(_WIDTH, 32 * round(_HEIGHT * view.width / view.height / 32))
        frame, background = (
            resized(cv2.copyMakeBorder(image[seen.window], *margins, cv2.BORDER_REPLICATE), shape)
            for image in (shot.frame, shot.background)
        )
        person, hidden = (
            resized(chances, (view.height, view.width))[inside.window]
            for chances in self._network(frame, background)
        )
        return [
            (box.moved(seen.left, seen.top), mask, hidden[box.window][mask].mean() > _SURELY_HIDDEN)
            for box, mask in shapes_in(person > 0.5, least_height(shot.frame), MOST_FIGURES)
        ]


def _around(box: Box, width: int) -> Box:
    """A view of a box, shaped like a network's picture of that width."""
    scale = max(box.height / _FILL / _HEIGHT, box.width / _WIDEST_GLANCE)
    left = box.left + (box.width - scale * width) / 2
    top = box.top + (box.height - scale * _HEIGHT) / 2
    return Box(round(left), round(top), round(scale * width), round(scale * _HEIGHT))
