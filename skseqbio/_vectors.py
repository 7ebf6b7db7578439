"""Operations on tables with one vector per row, and on tables of class scores."""

import numpy as np
from scipy import sparse

from skseqbio._types import Floats, Ints


def class_means(vectors: Floats, class_of: Ints) -> Floats:
    """The mean vector of each class, where the classes are numbered from zero."""
    shares = (1 / np.bincount(class_of)[class_of]).astype(vectors.dtype)
    return sparse.csr_array((shares, (class_of, np.arange(len(class_of))))) @ vectors


def unit_length(vectors: Floats, tolerance: float = 0.0) -> Floats:
    """Divide each row by its length. A row that is no longer than ``tolerance`` becomes zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))[:, None]
    return vectors / np.where(lengths > tolerance, lengths, np.inf).astype(vectors.dtype)
