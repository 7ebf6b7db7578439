"""Leave-one-out that repeats only the work that a fold changes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import LeaveOneOut

from skseqbio._samples import as_samples, is_absent
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio._two_classes import as_columns, as_decision
from skseqbio._types import Floats
from skseqbio.classifiers import FactorialHMMClassifier, HMMClassifier, ParallelHMMClassifier
from skseqbio.evaluation.folds import labels_and_folds, score_folds


def leave_one_out_scores(
    estimator: Any, X: Any, y: ArrayLike, *, n_jobs: int | None = None, verbose: bool = False
) -> Floats:
    """Each sample's ``decision_function`` after a fit on all the other samples.

    For a fixed ``random_state`` the result equals that of stock folds, to rounding. A pipeline's
    leading stateless steps run once. If a classifier with a model for each class is all that is
    left, a fold retrains only the model that loses the sample. Whatever learns from all classes,
    such as LDA, ``covariance_pooling`` or `SharedHMMClassifier`, is refitted in every fold.

    Parameters
    ----------
    estimator : classifier or Pipeline
    X : list of samples
    y : array-like of shape (n_samples,)
    n_jobs : int, optional
        joblib workers.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        Columns follow ``np.unique(y)``. A sample that is alone in its class scores ``-inf`` there,
        and so counts as wrong. A fold with two classes, whose ``decision_function`` is one number
        ``d``, gives ``[-d, d]``.
    """
    labels, folds = labels_and_folds(X, y, LeaveOneOut(), groups=None)
    head, learner = split_stateless(estimator)
    X = apply_stateless(head, X)
    # A subclass may fit or score in a way of its own, so only these exact types take the short cut.
    has_short_cut = type(learner) in (HMMClassifier, FactorialHMMClassifier, ParallelHMMClassifier)
    if not has_short_cut or any(map(is_absent, as_samples(X))):
        return score_folds(learner, X, labels, folds, n_jobs, "Folds" if verbose else None)

    learner.set_params(n_jobs=n_jobs or learner.n_jobs, verbose=verbose or learner.verbose)
    scores = learner._leave_one_out(X, labels)
    for row in scores:
        known = np.flatnonzero(np.isfinite(row))
        row[known] = as_columns(as_decision(row[None, known]))[0] if len(known) > 1 else 0
    return scores
