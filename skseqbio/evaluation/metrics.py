"""Biometric metrics as functions of scores, where higher is better.

Two rules hold in all of them: a tie with another class counts against the probe, and a score
equal to a threshold is accepted.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from skseqbio._types import Floats
from skseqbio._vectors import as_columns

# cross_val_predict gives this score to a class without training samples. Our functions give -inf.
_NO_SCORE = np.finfo(np.float64).min


class EqualErrorRate(NamedTuple):
    """The result of `equal_error_rate`."""

    rate: float
    threshold: float


class OpenSetCurve(NamedTuple):
    """The result of `open_set_curve`."""

    false_accept_rate: Floats
    identification_rate: Floats
    thresholds: Floats


def probe_ranks(y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> Floats:
    """The rank of each probe's true class, where 1 is the best.

    Parameters
    ----------
    y_true : array-like of shape (n_probes,)
        True labels.
    scores : array-like of shape (n_probes, n_classes)
        Higher is better. For two classes, a ``decision_function`` of shape (n_probes,) will do.
    classes : array-like of shape (n_classes,)
        The label of each column.

    Returns
    -------
    ndarray of shape (n_probes,)
        The number of classes that score at least as high as the true one. It is infinite where
        the true class is not in ``classes`` or scores ``-inf``, as when it had no training samples.
    """
    return _ranks(*_read_scores(y_true, scores, classes))


def cms_curve(y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> Floats:
    """Cumulative match scores: the fraction of probes whose true class is among the best k.

    Parameters
    ----------
    y_true, scores, classes : array-like
        As for `probe_ranks`.

    Returns
    -------
    ndarray of shape (n_classes,)
        Rank 1 first. A tie counts against the probe.

    Examples
    --------
    >>> cms_curve(["a", "b"], [[2, 1], [5, 5]], ["a", "b"])
    array([0.5, 1. ])
    """
    matrix, is_true = _read_scores(y_true, scores, classes)
    ranks = np.sort(_ranks(matrix, is_true))
    return np.searchsorted(ranks, np.arange(1, matrix.shape[1] + 1), side="right") / len(ranks)


def genuine_and_impostor(
    y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike
) -> tuple[Floats, Floats]:
    """Split a score matrix into the scores of true classes and those of all others.

    Parameters
    ----------
    y_true, scores, classes : array-like
        As for `probe_ranks`.

    Returns
    -------
    genuine, impostor : ndarray
        Flat arrays, as `equal_error_rate` takes them.
    """
    matrix, is_true = _read_scores(y_true, scores, classes)
    return matrix[is_true], matrix[~is_true]


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> EqualErrorRate:
    """The error rate at which false accepts and false rejects are equally likely.

    A score is accepted if it is at least the threshold. Each distinct score gives one operating
    point, so tied scores change sides together. Neighbouring points are joined by straight lines,
    and the rate is where that curve crosses equality.

    Parameters
    ----------
    genuine : array-like
        Scores of true claims.
    impostor : array-like
        Scores of false claims.

    Returns
    -------
    rate : float
        Between 0 and 1.
    threshold : float
        The observed score at which the two rates are closest; the higher if two are equally close.

    Examples
    --------
    >>> equal_error_rate([2, 4, 5, 6], [0, 1, 1, 3])
    EqualErrorRate(rate=0.25, threshold=3.0)
    """
    true, false = _read_flat(genuine, "genuine"), _read_flat(impostor, "impostor")
    thresholds = np.unique(np.concatenate([true, false]))[::-1]
    false_accepts = _count_accepted(false, thresholds)
    false_rejects = len(true) - _count_accepted(true, thresholds)
    # The difference of the two rates, scaled to whole numbers so that equality is exact.
    gap = false_accepts * len(true) - false_rejects * len(false)
    refuse_all_gap = -len(true) * len(false)
    rate = np.interp(0, np.r_[refuse_all_gap, gap], np.r_[0, false_accepts / len(false)])
    if rate > 0.5 and np.median(true) < np.median(false):
        message = (
            "Most genuine scores lie below the impostors', but higher must mean more alike. "
            "If these are distances, negate them."
        )
        warnings.warn(message, stacklevel=2)
    return EqualErrorRate(float(rate), float(thresholds[np.abs(gap).argmin()]))


def open_set_curve(y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> OpenSetCurve:
    """The identification rate against the false accept rate, at every threshold.

    The threshold applies to a probe's best score. Scores must be comparable between probes, as
    those of ``Gallery.scores`` are.

    Parameters
    ----------
    y_true, scores, classes : array-like
        As for `probe_ranks`. A probe whose label is not in ``classes`` is a stranger's.

    Returns
    -------
    false_accept_rate : ndarray of shape (n_thresholds,)
        The fraction of strangers' probes whose best score is at least the threshold.
    identification_rate : ndarray of shape (n_thresholds,)
        The fraction of enrolled people's probes that are both accepted and at rank 1.
    thresholds : ndarray of shape (n_thresholds,)
        Infinity, then each distinct best score in decreasing order.
    """
    matrix, is_true = _read_scores(y_true, scores, classes)
    enrolled = is_true.any(axis=1)
    if enrolled.all():
        raise ValueError(
            "Every label of y_true is in classes. "
            "An open-set curve needs probes of both enrolled people and strangers."
        )
    best = matrix.max(axis=1)
    thresholds = np.unique(np.r_[best, np.inf])[::-1]
    return OpenSetCurve(
        _count_accepted(best[~enrolled], thresholds) / (~enrolled).sum(),
        _count_accepted(best[_ranks(matrix, is_true) == 1], thresholds) / enrolled.sum(),
        thresholds,
    )


def wilson_interval(rate: float, n_trials: float, level: float = 0.95) -> tuple[float, float]:
    """Wilson's confidence interval for the success rate of independent trials."""
    weight = ndtri((1 + level) / 2) ** 2 / n_trials
    centre, half_width = rate + weight / 2, np.sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    low, high = np.clip(np.array([centre - half_width, centre + half_width]) / (1 + weight), 0, 1)
    return float(low), float(high)


def _ranks(matrix: Floats, is_true: NDArray[np.bool_]) -> Floats:
    own = matrix.max(axis=1, where=is_true, initial=-np.inf)
    return np.where(own > -np.inf, (matrix >= own[:, None]).sum(axis=1), np.inf)


def _count_accepted(scores: Floats, thresholds: NDArray[Any]) -> NDArray[np.intp]:
    return len(scores) - np.searchsorted(np.sort(scores), thresholds, side="left")


def _read_flat(scores: ArrayLike, name: str) -> Floats:
    flat = np.asarray(scores, dtype=np.float64).ravel()
    if flat.size == 0 or np.isnan(flat).any():
        raise ValueError(f"{name} must hold at least one score, and no NaN.")
    return flat


def _read_scores(
    y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike
) -> tuple[Floats, NDArray[np.bool_]]:
    """The score matrix, and a mask of each probe's true class."""
    labels, columns = np.asarray(y_true, dtype=object), np.asarray(classes, dtype=object)
    matrix: Floats = np.asarray(scores, dtype=np.float64)
    matrix = as_columns(matrix) if columns.size == 2 else matrix
    if matrix.ndim != 2 or matrix.shape != labels.shape + columns.shape or not matrix.size:
        raise ValueError(
            f"scores has shape {matrix.shape}, y_true {labels.shape} and classes {columns.shape}. "
            "scores needs a row for each probe and a column for each class, at least one of each."
        )
    if np.isnan(matrix).any():
        row = np.isnan(matrix).any(axis=1).argmax()
        raise ValueError(f"scores[{row}] contains NaN. Leave out the probes that were not scored.")
    column_of = {label: column for column, label in enumerate(columns)}
    if len(column_of) < len(columns):
        raise ValueError("classes holds a label twice. Give one label for each column of scores.")
    true_columns = np.array([column_of.get(label, -1) for label in labels])
    if (true_columns < 0).all():
        raise ValueError(
            f"No label of y_true (such as {labels[0]!r}) is in classes (such as {columns[0]!r})."
        )
    is_true = true_columns[:, None] == np.arange(len(columns))
    return np.where(matrix <= _NO_SCORE, -np.inf, matrix), is_true
