"""scikit-learn scores two classes with one number: the second's margin over the first."""

import numpy as np

from skseqbio._types import Floats


def as_decision(scores: Floats) -> Floats:
    """Turn scores with a column for each class into the result of ``decision_function``."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


def as_columns(decision: Floats) -> Floats:
    """A decision with a column for each class: a margin ``d`` is ``[-d, d]``."""
    return np.column_stack([-decision, decision]) if decision.ndim == 1 else decision
