"""Masks as horizontal runs of pixels.

A silhouette has a few hundred runs in a frame of some 100,000 pixels, so labelling, measuring and
resizing the runs of a whole walk at once costs far less than doing so frame by frame.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from skseqbio._types import Floats, Ints

_PIXELS_PER_BLOCK = 2**19  # Keeps the temporary arrays small.


class Runs(NamedTuple):
    """Stretches ``masks[frame, row, start:stop]`` of true pixels, in reading order."""

    frame: Ints
    row: Ints
    start: Ints
    stop: Ints

    def select(self, chosen: NDArray[np.bool_] | slice) -> "Runs":
        return Runs(*(field[chosen] for field in self))


class Blobs(NamedTuple):
    """Connected regions. ``centre`` is the mean column. ``bottom`` and ``right`` are exclusive."""

    frame: Ints
    area: Floats
    centre: Floats
    top: Ints
    bottom: Ints
    left: Ints
    right: Ints


def find_runs(masks: NDArray[np.bool_]) -> Runs:
    """The runs of masks of shape (n_frames, height, width)."""
    _, height, width = masks.shape
    rows = masks.reshape(-1, width)
    block_size = min(len(rows), max(1, _PIXELS_PER_BLOCK // width))
    # With a false pixel at both ends of each row, the changes of value alternate: start, stop.
    padded = np.zeros((block_size, width + 2), dtype=bool)
    edges = []
    for first in range(0, len(rows), block_size):
        block = rows[first : first + block_size]
        padded[: len(block), 1:-1] = block
        flat = padded[: len(block)].ravel()
        edges.append(np.flatnonzero(flat[1:] != flat[:-1]) + first * (width + 2))
    starts, stops = np.concatenate(edges).reshape(-1, 2).T
    line = starts // (width + 2)
    frame, origin = line // height, line * (width + 2)
    return Runs(frame, line - frame * height, starts - origin, stops - origin)


def find_blobs(runs: Runs) -> tuple[Blobs, Ints]:
    """The 8-connected regions of each frame, and the region that each run belongs to."""
    # Frames are laid end to end with a gap, so that a run meets only those of its own frame.
    pitch = runs.stop.max() + 2
    origin = (runs.frame * (runs.row.max() + 2) + runs.row) * pitch
    starts, stops = origin + runs.start, origin + runs.stop
    # Link each run to the consecutive runs that it touches in the row below.
    first_below = np.searchsorted(stops, starts + pitch)
    n_below = np.searchsorted(starts, stops + pitch, side="right") - first_below
    offsets = np.concatenate([[0], np.cumsum(n_below)])
    below = np.arange(offsets[-1]) + np.repeat(first_below - offsets[:-1], n_below)
    graph = csr_array(
        (np.ones(len(below)), below.astype(np.int32), offsets.astype(np.int32)),
        shape=(len(starts), len(starts)),
    )
    n_blobs, labels = connected_components(graph, directed=False)
    labels = labels.astype(np.intp)
    frame = np.empty(n_blobs, dtype=np.intp)
    frame[labels] = runs.frame
    area = np.bincount(labels, runs.stop - runs.start).astype(np.float64)
    centre = np.bincount(labels, (runs.stop**2 - runs.start**2) / 2) / area
    top, bottom = extent(labels, n_blobs, runs.row, runs.row + 1)
    left, right = extent(labels, n_blobs, runs.start, runs.stop)
    return Blobs(frame, area, centre, top, bottom, left, right), labels


def extent(groups: Ints, n_groups: int, low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Each group's minimum of ``low`` and maximum of ``high``. An empty group has low > high."""
    least = np.full(n_groups, np.iinfo(np.int32).max, dtype=np.intp)
    greatest = np.zeros(n_groups, dtype=np.intp)
    np.minimum.at(least, groups, low)
    np.maximum.at(greatest, groups, high)
    return least, greatest


def paint(
    runs: Runs, top: Floats, left: Floats, zoom: Floats, size: tuple[int, int]
) -> NDArray[np.float32]:
    """Resample a window of each frame: the fraction of each new pixel that the runs cover.

    Parameters
    ----------
    runs : Runs
    top, left : ndarray of shape (n_frames,)
        The window's corner, in pixels of the masks.
    zoom : ndarray of shape (n_frames,)
        The scale factor.
    size : (height, width)

    Returns
    -------
    ndarray of shape (n_frames, height, width)
    """
    height, width = size
    frames = np.empty((len(top), height, width), dtype=np.float32)
    block_size = max(1, _PIXELS_PER_BLOCK // (16 * height * width))
    for first in range(0, len(top), block_size):
        block = frames[first : first + block_size]
        part = runs.select(slice(*np.searchsorted(runs.frame, [first, first + block_size])))
        y = (np.stack([part.row, part.row + 1]) - top[part.frame]) * zoom[part.frame]
        x = (np.stack([part.start, part.stop]) - left[part.frame]) * zoom[part.frame]
        # A run is a rectangle. It is drawn by putting signed marks at its corners, and then taking
        # cumulative sums down and across.
        rows, row_marks = _edge_marks(y, height)
        columns, column_marks = _edge_marks(x, width)
        cells = ((rows * len(block) + part.frame - first) * (width + 2))[:, None] + columns
        marks = np.bincount(
            cells.ravel(),
            (row_marks[:, None] * column_marks).ravel(),
            minlength=(height + 2) * len(block) * (width + 2),
        ).reshape(height + 2, len(block), width + 2)
        # A loop and a matrix product are several times faster than NumPy's cumsum.
        for row in range(1, height):
            marks[row] += marks[row - 1]
        cover = marks[:height].reshape(-1, width + 2) @ np.tri(width, width + 2).T
        block[:] = cover.reshape(height, -1, width).swapaxes(0, 1)
    frames[frames < 1e-6] = 0
    return np.minimum(frames, 1, out=frames)


def _edge_marks(edges: Floats, length: int) -> tuple[Ints, Floats]:
    """For intervals of shape (2, n), four cells and four marks each, as arrays of shape (4, n).

    The cumulative sum of an interval's marks is the fraction of each cell that it covers.
    """
    edges = edges.clip(0, length)
    cells = edges.astype(np.intp)
    fraction = edges - cells
    marks = np.concatenate([1 - fraction, fraction])
    marks[1::2] *= -1
    return np.concatenate([cells, cells + 1]), marks
