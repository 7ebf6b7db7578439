"""Bring faces to one size and one range of tones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from skseqbio._samples import as_samples
from skseqbio._stateless import StatelessTransformer
from skseqbio.face._images import as_grey, check_size, resize


class FaceNormalizer(StatelessTransformer):
    """Turn faces grey, and bring them to one size and one range of tones.

    Parameters
    ----------
    size : (int, int), default=(55, 50)
        Height and width of the result. The whole image is stretched to it.
    equalize : bool, default=False
        Whether to equalise each face's histogram.
    """

    def __init__(self, size: tuple[int, int] = (55, 50), equalize: bool = False):
        self.size = size
        self.equalize = equalize

    def transform(self, X: Any) -> list[NDArray[np.float64]]:
        """Normalise each face."""
        size = check_size(self.size)
        faces = [resize(as_grey(face, i), size) for i, face in enumerate(as_samples(X))]
        if self.equalize:
            return [rankdata(face, "max").reshape(size) / face.size for face in faces]
        return [face / (np.abs(face).max() or 1) for face in faces]
