"""Features of the body's outline: the direction of its edges, and how it changes over a step."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio.gait._base import WalkTransformer, band_rows

N_DIRECTIONS = 12
# The (rows, columns) at which a frame is sampled, whatever its size.
_EDGE_GRID, _STANCE_GRID = (32, 22), (16, 9)
_MIN_GRADIENT = 0.01  # Weaker gradients are skipped, which saves time.
_ROOT_OFFSET = 0.02  # Keeps the square root from magnifying the noise of almost empty bins.
_LOWER_LEGS = (0.62, 0.9)  # The band whose spread gives the phase of a step.
_DRIFT_FRAMES = 8  # Slower changes of that spread come from the camera angle, not from the steps.


class EdgeFrieze(WalkTransformer):
    """For each of 32 heights, how much of the outline faces in each of 12 directions.

    This is a histogram of oriented gradients whose cells span the width of the frame. It records
    the slopes of the shoulders, back and legs. It ignores the distance from front to back, which
    changes with a coat, the camera angle or a looser mask.

    Each walk becomes a sequence of shape (n_frames, 12 * n_heights), which holds the square roots
    of the histograms from the top down.

    Parameters
    ----------
    top, bottom : float, default=0.0 and 1.0
        The band to keep, as fractions of the frame's height, measured from the top.
    """

    def __init__(self, top: float = 0.0, bottom: float = 1.0) -> None:
        self.top = top
        self.bottom = bottom

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[np.float32]:
        n_rows, n_columns = _EDGE_GRID
        rows = band_rows(self.top, self.bottom, n_rows)
        walk = walk.astype(np.float32, copy=False)
        blur_down, slope_down = _gaussian_filters(walk.shape[1], n_rows, sigma=0.62)
        blur_across, slope_across = _gaussian_filters(walk.shape[2], n_columns, sigma=0.5)
        down = slope_down[rows] @ walk @ blur_across.T
        across = blur_down[rows] @ walk @ slope_across.T
        n_bins = down.shape[0] * down.shape[1] * N_DIRECTIONS

        edges = np.flatnonzero(down * down + across * across > _MIN_GRADIENT**2)
        down, across = down.take(edges), across.take(edges)
        strength = np.sqrt(down * down + across * across)
        direction = (np.arctan2(down, across) / np.float32(2 * np.pi) + 1) * N_DIRECTIONS

        # Each edge is divided between the two nearest directions in the histogram of its row.
        lower = direction.astype(np.intp)
        upper_part = strength * (direction - lower)
        first_bin = edges // n_columns * N_DIRECTIONS
        in_lower = np.bincount(first_bin + lower % N_DIRECTIONS, strength - upper_part, n_bins)
        in_upper = np.bincount(first_bin + (lower + 1) % N_DIRECTIONS, upper_part, n_bins)
        histograms = (in_lower + in_upper).reshape(len(walk), -1)
        return np.sqrt(histograms / 4 + _ROOT_OFFSET, dtype=np.float32)


class StanceHarmonics(WalkTransformer):
    """How each part of the frame changes in time with the legs.

    The spread of the legs gives each frame a phase φ within the step. The frame's difference from
    the walk's mean, on a grid of 16 × 9, is multiplied by the cosine and sine of φ and of 2φ.
    Averaged over a walk, these are the first two Fourier harmonics of the silhouette, whatever the
    pace and the frame rate. Clothes that do not swing cancel out.

    Each walk becomes a sequence of shape (n_frames, 36 * n_heights).

    Parameters
    ----------
    top, bottom : float, default=0.0 and 1.0
        The band to keep, as fractions of the frame's height, measured from the top.
    """

    def __init__(self, top: float = 0.0, bottom: float = 1.0) -> None:
        self.top = top
        self.bottom = bottom

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[np.float32]:
        n_rows, n_columns = _STANCE_GRID
        rows = band_rows(self.top, self.bottom, n_rows)
        walk = walk.astype(np.float32, copy=False)
        down, _ = _gaussian_filters(walk.shape[1], n_rows, sigma=0.5)
        across, _ = _gaussian_filters(walk.shape[2], n_columns, sigma=0.45)
        coarse = down[rows] @ walk @ across.T
        # Viewed as floats, exp(iφ) and exp(2iφ) are cos φ, sin φ, cos 2φ and sin 2φ.
        waves = (step_phase(walk)[:, None] ** [1, 2]).view(np.float64).astype(np.float32)
        products = (coarse - coarse.mean(axis=0))[..., None] * waves[:, None, None]
        return products.reshape(len(walk), -1)


def step_phase(walk: NDArray[Any]) -> NDArray[np.complex128]:
    """``exp(iφ)`` for each frame, where φ is 0 at the widest stride and π as the legs pass."""
    profiles = walk[:, band_rows(*_LOWER_LEGS, walk.shape[1])].sum(axis=1, dtype=np.float64) + 1e-9
    profiles /= profiles.sum(axis=1, keepdims=True)
    columns = np.linspace(0, 1, walk.shape[2])
    spread = np.sqrt((profiles * (columns - (profiles @ columns)[:, None]) ** 2).sum(axis=1))
    spread -= ndimage.gaussian_filter1d(spread, _DRIFT_FRAMES)
    derivative = ndimage.gaussian_filter1d(spread, 0.8, order=1)
    # For a spread of cos φ, the derivative is proportional to −sin φ.
    phase = spread / (spread.std() + 1e-6) - 1j * derivative / (derivative.std() + 1e-6)
    return phase / (abs(phase) + 1e-3)


@lru_cache(maxsize=32)
def _gaussian_filters(length: int, n_cells: int, sigma: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Two matrices of shape (n_cells, length), which sample a line's value and its derivative.

    Both blur the line with a Gaussian whose standard deviation is ``sigma`` cells.
    """
    cells_per_pixel = n_cells / length
    offsets = (np.arange(length) + 0.5) * cells_per_pixel - np.arange(n_cells)[:, None] - 0.5
    sigma = max(sigma, cells_per_pixel / 2)
    gaussian = np.exp(-0.5 * (offsets / sigma) ** 2)
    weights = gaussian * cells_per_pixel / (sigma * np.sqrt(2 * np.pi))
    return weights.astype(np.float32), (weights * offsets / sigma**2).astype(np.float32)
