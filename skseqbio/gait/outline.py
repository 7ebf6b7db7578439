"""Which way the body's outline faces, at each height."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer
from skseqbio.gait.posture import check_band

N_DIRECTIONS = 12
_GRID = (32, 22)  # Where the gradient is taken, whatever the frames' size.
_FAINTEST_EDGE = 0.01
_ROOT_OFFSET = 0.02  # Keeps the root from magnifying the noise of directions that hardly occur.


class EdgeFrieze(StatelessTransformer):
    """For each of 32 heights, how much of the outline faces in each of 12 directions.

    It is a histogram of oriented gradients whose cells span the frame's width. So it records the
    slopes of the shoulders, back and legs, and ignores how far apart front and back are, which a
    coat, a change of view or a looser mask alters.

    Parameters
    ----------
    top, bottom : float, default=0.0 and 1.0
        The heights to keep, as shares of the frame from the top.
    """

    def __init__(self, top: float = 0.0, bottom: float = 1.0) -> None:
        self.top = top
        self.bottom = bottom

    def transform(self, X: Any) -> list[NDArray[np.float32]]:
        """Describe the outline in each frame.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        list of ndarray of shape (n_frames, 12 * n_heights)
            The square roots of the histograms, from the top down.
        """
        rows = check_band(self.top, self.bottom, _GRID[0])
        return [_edge_frieze(walk.astype(np.float32, copy=False), rows) for walk in as_walks(X)]


def _edge_frieze(walk: NDArray[np.float32], rows: slice) -> NDArray[np.float32]:
    blur_down, slope_down = (m[rows] for m in gaussian_samplers(walk.shape[1], _GRID[0], 0.62))
    blur_across, slope_across = gaussian_samplers(walk.shape[2], _GRID[1], 0.5)
    down, across = slope_down @ walk @ blur_across.T, blur_down @ walk @ slope_across.T
    edges = np.flatnonzero(down * down + across * across > _FAINTEST_EDGE**2)
    down, across = down.take(edges), across.take(edges)
    strength = np.sqrt(down * down + across * across)
    # Each edge is shared between the two nearest directions.
    turn = (np.arctan2(down, across) / np.float32(2 * np.pi) + 1) * N_DIRECTIONS
    lower = turn.astype(np.intp)
    upper_part = strength * (turn - lower)
    cells, shape = edges // _GRID[1] * N_DIRECTIONS, (len(walk), len(blur_down) * N_DIRECTIONS)
    counts = sum(
        np.bincount(cells + direction % N_DIRECTIONS, part, shape[0] * shape[1])
        for direction, part in ((lower, strength - upper_part), (lower + 1, upper_part))
    )
    return np.sqrt(np.reshape(counts, shape) / 4 + _ROOT_OFFSET, dtype=np.float32)


@lru_cache(maxsize=32)
def gaussian_samplers(length: int, n_cells: int, blur: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Matrices (n_cells, length) that give a line's value and slope, blurred by so many cells."""
    cells_per_pixel = n_cells / length
    offsets = (np.arange(length) + 0.5) * cells_per_pixel - np.arange(n_cells)[:, None] - 0.5
    blur = max(blur, cells_per_pixel / 2)
    weights = np.exp(-0.5 * (offsets / blur) ** 2) * cells_per_pixel / (blur * np.sqrt(2 * np.pi))
    return weights.astype(np.float32), (weights * offsets / blur**2).astype(np.float32)
