"""What the transformers of cleaned walks share."""

from typing import Any

from numpy.typing import NDArray

from skseqbio._samples import as_walks
from skseqbio._stateless import StatelessTransformer
from skseqbio._types import Samples


class WalkTransformer(StatelessTransformer):
    """Base of the transformers that turn each cleaned walk into an array with as many frames."""

    def transform(self, X: Samples) -> list[NDArray[Any]]:
        """Transform each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, height, width)
            Walks, as `SilhouetteCleaner` returns them.

        Returns
        -------
        list of ndarray
            One array per walk. The description of the class gives its shape.
        """
        return [self._transform_walk(walk) for walk in as_walks(X)]

    def _transform_walk(self, walk: NDArray[Any]) -> NDArray[Any]:
        raise NotImplementedError


def band_rows(top: float, bottom: float, n_rows: int) -> slice:
    """The rows between two fractions of the frame's height. There is always at least one."""
    if not 0 <= top < bottom <= 1:
        raise ValueError(f"A band needs 0 <= top < bottom <= 1, but top={top} and bottom={bottom}.")
    first = min(round(top * n_rows), n_rows - 1)
    return slice(first, max(round(bottom * n_rows), first + 1))
