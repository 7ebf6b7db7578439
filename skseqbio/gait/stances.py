"""How the body's shape changes over a step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer
from skseqbio.gait.outline import gaussian_samplers
from skseqbio.gait.posture import check_band

_GRID = (16, 9)
_SHINS = (0.62, 0.9)
_SLOW_DRIFT = 8  # Frames. Slower changes of the legs' spread come from the view.


class StanceHarmonics(StatelessTransformer):
    """What each part of the frame does in time with the legs.

    The spread of the legs gives each frame a phase φ within the step. The frame's difference from
    the walk's mean, on a grid of 16 × 9, is multiplied by the cosine and sine of φ and of 2φ.
    Averaged over a walk these are the first two Fourier harmonics of its stances, whatever the
    pace and the frame rate. Clothes that do not swing cancel.

    Parameters
    ----------
    top, bottom : float, default=0.0 and 1.0
        The heights to keep, as shares of the frame from the top.
    """

    def __init__(self, top: float = 0.0, bottom: float = 1.0) -> None:
        self.top = top
        self.bottom = bottom

    def transform(self, X: Any) -> list[NDArray[np.float32]]:
        """Give each frame's part in the harmonics.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        list of ndarray of shape (n_frames, 36 * n_heights)
        """
        rows = check_band(self.top, self.bottom, _GRID[0])
        return [_harmonics(walk.astype(np.float32, copy=False), rows) for walk in as_walks(X)]


def step_phase(walk: NDArray[Any]) -> NDArray[np.complex128]:
    """``exp(iφ)`` for each frame, where φ is 0 at the widest stride and π as the legs pass."""
    profiles = walk[:, check_band(*_SHINS, walk.shape[1])].sum(axis=1, dtype=np.float64) + 1e-9
    profiles /= profiles.sum(axis=1, keepdims=True)
    columns = np.linspace(0, 1, walk.shape[2])
    spread = np.sqrt((profiles * (columns - (profiles @ columns)[:, None]) ** 2).sum(axis=1))
    spread -= ndimage.gaussian_filter1d(spread, _SLOW_DRIFT)
    opening = ndimage.gaussian_filter1d(spread, 0.8, order=1)
    phase = spread / (spread.std() + 1e-6) - 1j * opening / (opening.std() + 1e-6)
    return phase / (abs(phase) + 1e-3)


def _harmonics(walk: NDArray[np.float32], rows: slice) -> NDArray[np.float32]:
    down, _ = gaussian_samplers(walk.shape[1], _GRID[0], 0.5)
    across, _ = gaussian_samplers(walk.shape[2], _GRID[1], 0.45)
    coarse = down[rows] @ walk @ across.T
    waves = (step_phase(walk)[:, None] ** [1, 2]).view(np.float64).astype(np.float32)
    return ((coarse - coarse.mean(axis=0))[..., None] * waves[:, None, None]).reshape(len(walk), -1)
