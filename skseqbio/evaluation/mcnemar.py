"""McNemar's test of two classifiers on the same probes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

_CORRECT_CONTINUITY_BELOW = 40


class McNemarResult(NamedTuple):
    """The result of `mcnemar_test`."""

    table: NDArray[np.int64]
    z: float
    confidence: float
    p_value: float


def mcnemar_test(y_true: ArrayLike, pred_a: ArrayLike, pred_b: ArrayLike) -> McNemarResult:
    r"""Test whether two classifiers differ in accuracy on the same probes.

    With :math:`a` probes that only A gets right and :math:`b` that only B does,
    :math:`Z = |a - b| / \sqrt{a + b}`. Below 40 disagreements the numerator is lessened by one,
    though not below zero, as a correction for continuity.

    Parameters
    ----------
    y_true : array-like of shape (n_probes,)
        True labels.
    pred_a, pred_b : array-like of shape (n_probes,)
        The two classifiers' answers.

    Returns
    -------
    table : ndarray of shape (2, 2)
        ``[[both right, only A right], [only B right, both wrong]]``.
    z : float
        Never negative: ``table`` shows which classifier is ahead.
    confidence : float
        The one-sided :math:`\Phi(Z)` of Chen et al., from 0.5 to 1.
    p_value : float
        Of the exact, two-sided binomial test.

    References
    ----------
    C. Chen, J. Liang, H. Zhao, H. Hu and J. Tian, IEEE Transactions on Systems, Man, and
    Cybernetics, Part C, doi:10.1109/TSMCC.2008.2001716, equations 9 to 11.
    """
    truth, first, second = (np.asarray(labels, dtype=object) for labels in (y_true, pred_a, pred_b))
    if truth.ndim != 1 or not truth.size or not truth.shape == first.shape == second.shape:
        raise ValueError(
            f"y_true, pred_a and pred_b have shapes {truth.shape}, {first.shape} and "
            f"{second.shape}. Each must hold one label for each probe."
        )
    table = np.bincount(2 * (first != truth) + (second != truth), minlength=4).reshape(2, 2)
    only_a, only_b = int(table[0, 1]), int(table[1, 0])
    disagreements = only_a + only_b
    if disagreements == 0:
        return McNemarResult(table, 0.0, 0.5, 1.0)
    correction = 1 if disagreements < _CORRECT_CONTINUITY_BELOW else 0
    z = max(abs(only_a - only_b) - correction, 0) / disagreements**0.5
    p_value = stats.binomtest(only_a, disagreements).pvalue
    return McNemarResult(table, z, float(stats.norm.cdf(z)), float(p_value))
