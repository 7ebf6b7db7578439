"""Cross-validation that returns the full matrix of scores, for any classifier.

A fold is a set of samples that are tested together. A split pairs it with its training samples.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import BaseCrossValidator, LeaveOneOut, check_cv
from sklearn.utils import column_or_1d
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skseqbio._samples import as_samples, check_one_label_each, is_absent
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio._types import Floats, Ints, Samples
from skseqbio._vectors import as_columns, as_decision
from skseqbio.classifiers import FactorialHMMClassifier, HMMClassifier, ParallelHMMClassifier, drift
from skseqbio.hmm.workers import results_as

CV: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
Splits = list[tuple[Ints, Ints]]


def out_of_fold_scores(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike,
    *,
    cv: CV = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Floats:
    """Score each sample against every class, with a model that was fitted without it.

    A pipeline's leading stateless steps run once, not once per fold.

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
        The number of folds that are fitted in parallel.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        Columns follow ``np.unique(y)``, also for two classes. A class that had no training
        sample scores ``-inf``. The row of a sample that is never tested is NaN.
    """
    labels, splits = labels_and_splits(X, y, cv, groups)
    steps, learner = split_stateless(estimator)
    for step in tqdm(steps, desc="Features", unit="step", leave=False, disable=not verbose):
        X = apply_stateless([step], X)
    return score_splits(learner, X, labels, splits, n_jobs, "Folds" if verbose else None)


def leave_one_out_scores(
    estimator: BaseEstimator,
    X: Samples,
    y: ArrayLike,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Floats:
    """Each sample's ``decision_function`` after a fit on all the other samples.

    For a fixed ``random_state``, the result equals that of scikit-learn's `LeaveOneOut` up to
    rounding. A pipeline's leading stateless steps run once. If the only other step has one model
    per class, only the model of the held-out sample's class is retrained. Anything that learns from
    all classes, such as LDA, ``covariance_pooling`` or `SharedHMMClassifier`, is always refitted.

    Parameters
    ----------
    estimator, X, y, n_jobs, verbose
        As for `out_of_fold_scores`.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        Columns follow ``np.unique(y)``. A sample that is alone in its class scores ``-inf`` there,
        and so counts as wrong. Where only two classes remain for training, their
        ``decision_function`` is one number ``d``, and their scores are ``[-d, d]``.
    """
    labels, splits = labels_and_splits(X, y, LeaveOneOut(), groups=None)
    steps, learner = split_stateless(estimator)
    X = apply_stateless(steps, X)
    # A subclass may fit or score in a way of its own, so only these exact types take the short cut.
    has_short_cut = type(learner) in (HMMClassifier, FactorialHMMClassifier, ParallelHMMClassifier)
    if not has_short_cut or any(map(is_absent, as_samples(X))):
        return score_splits(learner, X, labels, splits, n_jobs, "Folds" if verbose else None)

    learner.set_params(n_jobs=n_jobs or learner.n_jobs, verbose=verbose or learner.verbose)
    scores = learner._leave_one_out(X, labels)
    for row in scores:
        known = np.flatnonzero(np.isfinite(row))
        row[known] = as_columns(as_decision(row[None, known]))[0] if len(known) > 1 else 0
    return scores


def deal_folds(
    y: Iterable[Hashable], n_folds: int = 5, groups: Iterable[Hashable] | None = None
) -> Ints:
    """Assign each person's samples to the folds in turn, for scikit-learn's `PredefinedSplit`.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    n_folds : int, default=5
        The maximum number of folds. With four samples per person, there are four.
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


def labels_and_splits(
    X: Any, y: ArrayLike, cv: CV, groups: ArrayLike | None
) -> tuple[NDArray[Any], Splits]:
    """Check the labels, and draw the splits once, so that a shuffling splitter cannot vary them."""
    labels, samples = column_or_1d(y), as_samples(X)
    check_one_label_each(len(samples), len(labels), getattr(samples[0], "shape", ()))
    index = np.arange(len(labels))
    drawn = check_cv(cv, labels, classifier=True).split(index[:, None], labels, groups)
    splits = [(index[train], index[test]) for train, test in drawn if len(test)]
    if not splits:
        raise ValueError("cv gives no sample to test.")
    for number, (train, test) in enumerate(splits):
        if not len(train) or np.isin(test, train).any():
            raise ValueError(f"Fold {number} must train on some samples, and on none it tests.")
    times_tested = np.bincount(np.concatenate([test for _, test in splits]))
    if times_tested.max() > 1:
        raise ValueError(
            f"cv tests X[{times_tested.argmax()}] {times_tested.max()} times. "
            "Use folds whose test sets do not overlap, such as StratifiedKFold's."
        )
    return labels, splits


def score_splits(
    learner: Any, X: Any, y: NDArray[Any], splits: Splits, n_jobs: int | None, title: str | None
) -> Floats:
    """Fit and score each split. A ``title`` turns on a progress bar."""
    classes = np.unique(y)
    results = Parallel(n_jobs=n_jobs, return_as=results_as())(
        delayed(_score_split)(learner, take(X, train), y[train], take(X, test), classes)
        for train, test in splits
    )
    progress = tqdm(results, title, len(splits), leave=False, unit="fold", disable=title is None)
    scores = np.full((len(y), len(classes)), np.nan)
    for rows, (_, test) in zip(progress, splits, strict=True):
        scores[test] = rows
    return scores


def _score_split(
    learner: Any, X_train: Any, y_train: NDArray[Any], X_test: Any, classes: NDArray[Any]
) -> Floats:
    """Fit a clone and score with it. A class without training samples scores ``-inf``."""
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
            f"The classifier gives {scores.shape[1]} scores per sample for "
            f"{len(classifier.classes_)} classes, but must give one for each class."
        )
    return scores


def take(X: Any, indices: Ints) -> Any:
    """The samples of ``X`` at these indices. A DataFrame stays a DataFrame."""
    if hasattr(X, "iloc"):
        return X.iloc[indices]
    return X[indices] if isinstance(X, np.ndarray) else [X[i] for i in indices]
