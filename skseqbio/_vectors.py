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


def as_decision(scores: Floats) -> Floats:
    """Turn scores with a column for each class into the result of ``decision_function``.

    scikit-learn scores two classes with one number, the second's margin over the first.
    """
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


def as_columns(decision: Floats) -> Floats:
    """Undo `as_decision`: a margin ``d`` becomes ``[-d, d]``."""
    return np.column_stack([-decision, decision]) if decision.ndim == 1 else decision
