"""Energy images: a walk's mean silhouette, and how each frame differs from it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer
from skseqbio.gait.cycles import estimate_period


class GaitEnergyImage(StatelessTransformer):
    """The mean silhouette of each walk, as one row of a table for any scikit-learn classifier.

    References
    ----------
    Chen, Liang, Zhao, Hu and Tian, "Factorial HMM and parallel HMM for gait recognition",
    doi:10.1109/TSMCC.2008.2001716, eq. 7, after Han and Bhanu.
    """

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Average each walk over time.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        ndarray of shape (n_walks, height * width)
        """
        images = [walk.mean(axis=0, dtype=np.float64) for walk in as_walks(X)]
        for index, image in enumerate(images):
            if image.shape != images[0].shape:
                raise ValueError(
                    f"X[{index}] has frames of shape {image.shape}, but X[0] of {images[0].shape}. "
                    "Pass the walks through SilhouetteCleaner first."
                )
        return np.reshape(images, (len(images), -1))


class FDEITransformer(StatelessTransformer):
    """Frame difference energy images, which fill in what a damaged silhouette lacks.

    Frame ``t`` becomes ``B(t) − B(t − 1) + G``, where ``B`` is the silhouette and ``G`` the mean
    of its cycle. The first frame of a cycle follows the last. The result is signed.

    Parameters
    ----------
    span : {"cycle", "walk"}, default="cycle"
        What ``G`` is the mean of. Cycles are counted from the first frame, and frames left over at
        the end take the mean of the last period. A walk with no period counts as one cycle.

    References
    ----------
    Chen, Liang, Zhao, Hu and Tian, "Factorial HMM and parallel HMM for gait recognition",
    doi:10.1109/TSMCC.2008.2001716, eq. 8.
    """

    def __init__(self, span: str = "cycle") -> None:
        self.span = span

    def transform(self, X: Any) -> list[NDArray[np.float32]]:
        """Replace each frame by its frame difference energy image.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        list of ndarray of shape (n_frames, height, width)
        """
        if self.span not in ("cycle", "walk"):
            raise ValueError(f"span must be 'cycle' or 'walk', but is {self.span!r}.")
        return [
            difference_energy(walk, estimate_period(walk) if self.span == "cycle" else None)
            for walk in as_walks(X)
        ]


def difference_energy(walk: NDArray[Any], period: float | None) -> NDArray[np.float32]:
    """The frame difference energy images of a walk whose cycles last ``period`` frames."""
    walk = walk.astype(np.float32, copy=False)
    # A walk little longer than its period is one cycle, measured a little short.
    length = len(walk) if period is None or len(walk) < 1.2 * period else round(period)
    images = np.empty_like(walk)
    for start in range(0, len(walk), length):
        stop = min(start + length, len(walk))
        cycle = walk[stop - length : stop]
        images[start:stop] = (cycle - np.roll(cycle, 1, axis=0) + cycle.mean(axis=0))[
            start - stop :
        ]
    return images


class MotionImages(StatelessTransformer):
    """How far each frame is from the walk's mean silhouette: ``|B(t) − G|``.

    Whatever rides still on the body, such as a backpack, is in every frame and cancels. The
    swing of the arms and legs remains.
    """

    def transform(self, X: Any) -> list[NDArray[np.float32]]:
        """Replace each frame by its absolute difference from the walk's mean.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Cleaned walks.

        Returns
        -------
        list of ndarray of shape (n_frames, height, width)
        """
        return [
            np.abs(walk - walk.mean(axis=0, dtype=np.float32), dtype=np.float32)
            for walk in as_walks(X)
        ]
