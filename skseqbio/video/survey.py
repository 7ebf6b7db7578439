"""Read a video's walks, and keep what is needed to say why there are none."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skseqbio.video import Frame, Segmenter
from skseqbio.video.background import Shot, with_backgrounds
from skseqbio.video.bodies import BodyFinder
from skseqbio.video.boxes import Box
from skseqbio.video.crossings import FEWEST_FRAMES, crossings
from skseqbio.video.figures import (
    MOST_FIGURES,
    Figure,
    Flaw,
    Mask,
    describe,
    least_height,
    shapes_in,
)
from skseqbio.video.paths import Path, follow

_MOST_SNAPSHOTS = 16
#: If more of the picture than this differs from the background, there is no background.
_MOST_CHANGE = 0.4
_WHOLE, _MOVED = "a whole person", "a changed scene, as when the camera moves"


class Snapshot(NamedTuple):
    """A frame in which something happened, and the figures that were found in it."""

    shot: Shot
    figures: list[Figure]


class Survey:
    """One pass over a video.

    Attributes
    ----------
    shape : tuple of int
        The frames' height and width.
    snapshots : list of Snapshot
        A few, evenly spread over the frames in which something happened.
    """

    def __init__(self, segmenter: Segmenter | None) -> None:
        self._segmenter = segmenter
        self._n_frames = 0
        self._sights: Counter[str] = Counter()
        self._stride = 1
        self.shape: tuple[int, ...] = ()
        self.snapshots: list[Snapshot] = []

    def walks(self, frames: Iterable[Frame]) -> Iterator[Path]:
        """Each crossing, once its walker has gone."""
        for path in follow(self._figures(frames)):
            yield from crossings(path, keep_stationary=self._segmenter is not None)

    def account(self) -> str:
        """What the frames showed."""
        sights = [f"{count} show {sight}" for sight, count in self._sights.most_common()]
        return (
            f"of {self._n_frames} frames, {', '.join(sights) or 'none shows anybody'}; a walk "
            f"needs {FEWEST_FRAMES} frames of a whole person on the move, before a fixed camera"
        )

    def turns_to_upright(self) -> int:
        """The quarter turns, anticlockwise, after which most snapshots show a whole person."""
        if self._segmenter is not None or self._sights[_WHOLE] >= 0.3 * self._sights.total():
            return 0

        def n_whole(turns: int) -> int:
            shots = (_turned(snapshot.shot, turns) for snapshot in self.snapshots)
            return sum(any(f.flaw is None for f in BodyFinder().find(shot)) for shot in shots)

        counts = [n_whole(turns) for turns in range(4)]
        return int(np.argmax(counts)) if max(counts) > 2 * counts[0] + 1 else 0

    def _figures(self, frames: Iterable[Frame]) -> Iterator[list[Figure]]:
        if self._segmenter is not None:
            for frame in frames:
                mask = _segment(frame, self._segmenter)
                shot = Shot(frame, frame, mask, Box(0, 0, *mask.shape[::-1]))
                shapes = shapes_in(mask, least_height(frame), MOST_FIGURES)
                yield self._noted(shot, [describe(box, pixels, shot) for box, pixels in shapes])
            return
        finder = BodyFinder()
        for shot in with_backgrounds(frames):
            yield self._noted(shot, finder.find(shot))

    def _noted(self, shot: Shot, figures: list[Figure]) -> list[Figure]:
        self._n_frames += 1
        self.shape = shot.changed.shape
        flaws = [figure.flaw for figure in figures]
        change = np.count_nonzero(shot.changed)
        if None in flaws:
            self._sights[_WHOLE] += 1
        elif change > _MOST_CHANGE * shot.changed.size:
            self._sights[_MOVED] += 1
        elif flaws or change > least_height(shot.frame) ** 2 / 4:
            self._sights[next(filter(None, flaws), Flaw.SHAPELESS).value] += 1
        else:
            return figures
        if self._sights.total() % self._stride == 0:
            self.snapshots.append(Snapshot(shot, figures))
        if len(self.snapshots) == _MOST_SNAPSHOTS:
            self.snapshots, self._stride = self.snapshots[1::2], 2 * self._stride
        return figures


def _turned(shot: Shot, turns: int) -> Shot:
    frame, background = (np.rot90(image, turns).copy() for image in (shot.frame, shot.background))
    changed = np.rot90(shot.changed, turns).copy()
    return Shot(frame, background, changed, Box(0, 0, *changed.shape[::-1]))


def _segment(frame: Frame, segmenter: Segmenter) -> Mask:
    mask = np.asarray(segmenter(frame.copy()))
    if mask.shape != frame.shape[:2] or mask.dtype.kind not in "biuf":
        raise ValueError(
            f"The segmenter must return a mask of shape {frame.shape[:2]} for a frame of shape "
            f"{frame.shape}, but returned {mask.dtype} of shape {mask.shape}."
        )
    return mask > max(1, float(mask.max())) / 2
