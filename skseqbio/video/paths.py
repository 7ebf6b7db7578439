"""Follow each person from frame to frame, also while they pass one another."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from skseqbio.video.figures import Figure

_MOST_FRAMES = 1500  # Bounds the memory of a figure that never leaves.
_LONGEST_ABSENCE = 40  # Frames. Passing someone takes about a second.
_FRAMES_REMEMBERED = 12
# Each of these alone makes a figure someone else's.
_FARTHEST = 0.6  # From the expected place, in body heights.
_MOST_GROWTH = 0.4
_MOST_TONE_CHANGE = 90  # Grey levels.


@dataclass
class Path:
    """One person's whole figures, and the numbers of their frames."""

    times: list[int] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    def select(self, indices: Sequence[int] | NDArray[np.intp]) -> "Path":
        """Only some of its frames."""
        return Path([self.times[i] for i in indices], [self.figures[i] for i in indices])

    def expected_axis(self, time: int) -> float:
        """Where the person is by then, if they keep their pace."""
        first = max(0, len(self.times) - _FRAMES_REMEMBERED)
        travel = self.figures[-1].axis - self.figures[first].axis
        speed = travel / max(self.times[-1] - self.times[first], 3)
        return self.figures[-1].axis + speed * (time - self.times[-1])

    def misfit(self, figure: Figure, time: int) -> float:
        """How unlike this person a figure is. From 1 on, it is someone else."""
        recent = self.figures[-5:]
        height = sorted(each.box.height for each in recent)[len(recent) // 2]
        across, down = figure.axis - self.expected_axis(time), figure.box.top - recent[-1].box.top
        terms = (
            np.hypot(across, down) / height / _FARTHEST,
            np.log(figure.box.height / height) / _MOST_GROWTH,
            np.abs(figure.tones - recent[-1].tones).mean(axis=1).max() / _MOST_TONE_CHANGE,
        )
        return float(np.linalg.norm(terms))

    def is_under(self, figure: Figure, time: int) -> bool:
        """Whether a well-established person should be within a figure's box by then."""
        (rows, columns), last = figure.box.window, self.figures[-1].box
        return (
            len(self.times) >= _FRAMES_REMEMBERED // 2
            and columns.start <= self.expected_axis(time) < columns.stop
            and rows.start <= last.top + last.height / 2 < rows.stop
        )


def follow(frames: Iterable[list[Figure]]) -> Iterator[Path]:
    """Join the whole figures of successive frames into paths, and give each once it has ended."""
    paths: list[Path] = []
    for time, figures in enumerate(frames):
        for path in [path for path in paths if _has_ended(path, time)]:
            paths = [other for other in paths if other is not path]
            yield path
        whole = [f for f in figures if f.flaw is None and not _is_merger(f, paths, time)]
        for figure, owner in zip(whole, _owners(whole, paths, time), strict=True):
            if owner is None:
                paths.append(owner := Path())
            owner.times.append(time)
            owner.figures.append(figure)
    yield from paths


def _has_ended(path: Path, time: int) -> bool:
    # A few stray figures must not lie in wait for a real walker.
    patience = min(_LONGEST_ABSENCE, 3 * len(path.times))
    return time - path.times[-1] > patience or len(path.times) == _MOST_FRAMES


def _is_merger(figure: Figure, paths: list[Path], time: int) -> bool:
    """Whether two people who have been seen side by side are both expected in one figure."""
    under = [path for path in paths if path.is_under(figure, time)]
    return any(
        max(one.times[0], other.times[0]) < min(one.times[-1], other.times[-1])
        for one, other in combinations(under, 2)
    )


def _owners(figures: list[Figure], paths: list[Path], time: int) -> list[Path | None]:
    owners: list[Path | None] = [None] * len(figures)
    if figures and paths:
        misfits = np.array([[path.misfit(figure, time) for path in paths] for figure in figures])
        for row, column in zip(*linear_sum_assignment(misfits.clip(max=1)), strict=True):
            if misfits[row, column] < 1:
                owners[row] = paths[column]
    return owners
