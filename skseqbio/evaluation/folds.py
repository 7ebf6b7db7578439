"""Any classifier's score matrix under cross-validation."""

from collections import Counter
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import column_or_1d
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skseqbio._samples import as_samples, check_one_label_each
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio._two_classes import as_columns
from skseqbio._types import Floats
from skseqbio.classifiers import drift
from skseqbio.hmm.workers import results_as

Folds = list[tuple[NDArray[np.intp], NDArray[np.intp]]]


def out_of_fold_scores(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Floats:
    """Score each sample against every class, with a model that was fitted without it.

    A pipeline's leading stateless steps run once, not once a fold.

    Parameters
    ----------
    estimator : classifier or Pipeline
        Its scores are ``decision_function``, or else ``predict_proba``, or else 1 for the class
        that ``predict`` names and 0 for the others.
    X : list of samples
        Whatever the estimator takes.
    y : array-like of shape (n_samples,)
        Labels.
    cv : int, splitter or iterable of (train, test) indices, default=None
        As in scikit-learn: five stratified folds by default. No sample may be tested twice.
    groups : array-like of shape (n_samples,), default=None
        Passed to the splitter.
    n_jobs : int, default=None
        Folds fitted at once.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        Columns follow ``np.unique(y)``, also for two classes. A class that a fold did not train on
        scores ``-inf``. The row of a sample that no fold tests is NaN.
    """
    labels, folds = labels_and_folds(X, y, cv, groups)
    head, learner = split_stateless(estimator)
    for step in tqdm(head, desc="Features", unit="step", leave=False, disable=not verbose):
        X = apply_stateless([step], X)
    return score_folds(learner, X, labels, folds, n_jobs, "Folds" if verbose else None)


def labels_and_folds(
    X: Any, y: ArrayLike, cv: Any, groups: ArrayLike | None
) -> tuple[NDArray[Any], Folds]:
    """Check the labels, and draw the folds once, so that a shuffling splitter cannot vary."""
    labels, samples = column_or_1d(y), as_samples(X)
    check_one_label_each(len(samples), len(labels), getattr(samples[0], "shape", ()))
    index = np.arange(len(labels))
    splits = check_cv(cv, labels, classifier=True).split(index[:, None], labels, groups)
    folds = [(index[train], index[test]) for train, test in splits if len(test)]
    if not folds:
        raise ValueError("cv gives no sample to test.")
    for number, (train, test) in enumerate(folds):
        if not len(train) or np.isin(test, train).any():
            raise ValueError(f"Fold {number} must train on some samples, and on none it tests.")
    times_tested = np.bincount(np.concatenate([test for _, test in folds]))
    if times_tested.max() > 1:
        raise ValueError(
            f"cv tests X[{times_tested.argmax()}] {times_tested.max()} times. "
            "Use folds whose test sets do not overlap, such as StratifiedKFold's."
        )
    return labels, folds


def deal_folds(y: Iterable[Any], n_folds: int = 5, groups: Any = None) -> NDArray[np.intp]:
    """Deal each person's samples out to the folds in turn, for scikit-learn's `PredefinedSplit`.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    n_folds : int, default=5
        At most. With four samples each, there are four.
    groups : array-like of shape (n_samples,), optional
        Samples of one group, such as a loader's ``groups``, share a fold.

    Returns
    -------
    ndarray of shape (n_samples,)
        Each sample's fold.

    Examples
    --------
    >>> deal_folds(["ann", "ann", "ann", "bob", "bob"], groups=[1, 1, 2, 3, 4]).tolist()
    [0, 0, 1, 0, 1]
    """
    dealt: Counter[Any] = Counter()
    fold_of: dict[Any, int] = {}
    folds = []
    for label, group in zip(y, count() if groups is None else groups, strict=False):
        if group not in fold_of:
            fold_of[group] = dealt[label] % n_folds
            dealt[label] += 1
        folds.append(fold_of[group])
    return np.array(folds, dtype=np.intp)


def score_folds(
    learner: Any, X: Any, y: NDArray[Any], folds: Folds, n_jobs: int | None, title: str | None
) -> Floats:
    """Fit and score each fold, under a progress bar if there is a title for it."""
    classes = np.unique(y)
    results = Parallel(n_jobs=n_jobs, return_as=results_as())(
        delayed(held_out_scores)(learner, take(X, train), y[train], take(X, test), classes)
        for train, test in folds
    )
    progress = tqdm(results, title, len(folds), leave=False, unit="fold", disable=title is None)
    scores = np.full((len(y), len(classes)), np.nan)
    for rows, (_, test) in zip(progress, folds, strict=True):
        scores[test] = rows
    return scores


def held_out_scores(
    learner: Any, X_train: Any, y_train: NDArray[Any], X_test: Any, classes: NDArray[Any]
) -> Floats:
    """Scores of a freshly fitted clone, with ``-inf`` for the classes that it has not seen."""
    scores = np.full((len(X_test), len(classes)), -np.inf)
    seen = np.isin(classes, y_train)
    # Most classifiers refuse to fit one class, and there is only one answer then.
    if seen.sum() == 1:
        scores[:, seen] = 0.0
        return scores
    with drift.silenced():  # Its warnings would number the samples of this fold, not those of X.
        scores[:, seen] = class_scores(clone(learner).fit(X_train, y_train), X_test)
    return scores


def class_scores(classifier: Any, X: Any) -> Floats:
    """A fitted classifier's scores, with a column for each class even if there are only two."""
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
    elif hasattr(classifier, "predict_proba"):
        scores = classifier.predict_proba(X)
    else:
        scores = classifier.predict(X)[:, None] == classifier.classes_
    scores = as_columns(np.asarray(scores, dtype=np.float64))
    if scores.shape[1] != len(classifier.classes_):
        raise ValueError(
            f"The classifier gives {scores.shape[1]} scores a sample for "
            f"{len(classifier.classes_)} classes, but must give one for each class."
        )
    return scores


def take(X: Any, indices: NDArray[np.intp]) -> Any:
    """The samples of ``X`` at these positions; a table stays a table."""
    if hasattr(X, "iloc"):
        return X.iloc[indices]
    return X[indices] if isinstance(X, np.ndarray) else [X[i] for i in indices]
