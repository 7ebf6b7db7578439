"""Compare classifiers on the same probes, and test whether they differ."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.base import BaseEstimator
from tqdm.auto import tqdm

from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio._tables import aligned
from skseqbio._types import Floats, Samples
from skseqbio.classifiers.absence import abstaining_labels
from skseqbio.evaluation.folds import CV, labels_and_splits, score_splits
from skseqbio.evaluation.metrics import wilson_interval

_CORRECT_CONTINUITY_BELOW = 40  # The number of disagreements, as in Chen et al.


class McNemarResult(NamedTuple):
    """The result of `mcnemar_test`."""

    table: NDArray[np.int64]
    z: float
    confidence: float
    p_value: float


def mcnemar_test(y_true: ArrayLike, pred_a: ArrayLike, pred_b: ArrayLike) -> McNemarResult:
    r"""Test whether two classifiers differ in accuracy on the same probes.

    With :math:`a` probes that only A gets right and :math:`b` that only B does,
    :math:`Z = |a - b| / \sqrt{a + b}`. Below 40 disagreements the numerator is reduced by one,
    but not below zero, as a continuity correction.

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
        The p-value of the exact, two-sided binomial test.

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


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_estimators`. Printing it gives two tables.

    Attributes
    ----------
    accuracy : dict of name to float
        The fraction of probes whose best-scoring class is the true one.
    interval : dict of name to (float, float)
        Wilson's confidence interval for the accuracy.
    mcnemar : dict of (name, name) to McNemarResult
        One test for each pair, in the order given.
    scores : dict of name to ndarray of shape (n_probes, n_classes)
        As `out_of_fold_scores` gives them.
    predictions : dict of name to ndarray of shape (n_probes,)
        Each probe's best-scoring class. A probe whose scores are all 0 gets no class.
    probes : ndarray of shape (n_probes,)
        The sorted indices of the samples that were tested.
    y_true : ndarray of shape (n_probes,)
        Their labels.
    classes : ndarray of shape (n_classes,)
        The label of each column of scores.
    confidence_level : float
        The level of the intervals.
    """

    accuracy: dict[str, float]
    interval: dict[str, tuple[float, float]]
    mcnemar: dict[tuple[str, str], McNemarResult]
    scores: dict[str, Floats]
    predictions: dict[str, NDArray[Any]]
    probes: NDArray[np.intp]
    y_true: NDArray[Any]
    classes: NDArray[Any]
    confidence_level: float

    def __str__(self) -> str:
        rows = [[f"{len(self.probes)} probes", "accuracy", f"{self.confidence_level:.0%} interval"]]
        for name, (low, high) in self.interval.items():
            rows.append([str(name), f"{self.accuracy[name]:.1%}", f"{low:.1%} to {high:.1%}"])
        pairs = [["A against B", "only A right", "only B right", "Z", "p"]]
        for (a, b), (table, z, _, p_value) in self.mcnemar.items():
            counts = [str(table[0, 1]), str(table[1, 0])]
            pairs.append([f"{a} against {b}", *counts, f"{z:.2f}", f"{p_value:.3g}"])
        return "\n\n".join("\n".join(aligned(table)) for table in (rows, pairs) if len(table) > 1)


def compare_estimators(
    estimators: Mapping[str, BaseEstimator] | Iterable[tuple[str, BaseEstimator]],
    X: Samples,
    y: ArrayLike,
    *,
    cv: CV = None,
    groups: ArrayLike | None = None,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate several classifiers on the same folds, and test each pair.

    Leading stateless steps run once for all folds, even if several pipelines begin with them.

    Parameters
    ----------
    estimators : dict of name to estimator, or list of (name, estimator)
        Classifiers or pipelines.
    X, y, cv, groups, n_jobs, verbose
        As for `out_of_fold_scores`.
    confidence_level : float, default=0.95
        The level of each accuracy's confidence interval.

    Returns
    -------
    Comparison
        Accuracies with intervals, pairwise McNemar tests, and all scores.
    """
    named = list(estimators.items() if isinstance(estimators, Mapping) else estimators)
    if not named or not all(isinstance(p, tuple) for p in named) or len(dict(named)) < len(named):
        raise ValueError("estimators must be a dict, or (name, estimator) pairs with unique names.")
    if not 0 < confidence_level < 1:
        raise ValueError(f"confidence_level is {confidence_level}, but must be between 0 and 1.")
    labels, splits = labels_and_splits(X, y, cv, groups)
    probes = np.sort(np.concatenate([test for _, test in splits]))
    classes, y_true = np.unique(labels), labels[probes]

    steps, learners = {}, {}
    for name, estimator in named:
        steps[name], learners[name] = split_stateless(estimator)
    scores: dict[str, Floats] = dict.fromkeys(steps, np.empty(0))  # In the order given.
    for name, features in _apply_steps(steps, X, verbose):
        title = str(name) if verbose else None
        scores[name] = score_splits(learners[name], features, labels, splits, n_jobs, title)[probes]

    predictions = {name: _best_classes(matrix, classes) for name, matrix in scores.items()}
    accuracy = {name: float(np.mean(answers == y_true)) for name, answers in predictions.items()}
    return Comparison(
        accuracy=accuracy,
        interval={n: wilson_interval(accuracy[n], len(probes), confidence_level) for n in scores},
        mcnemar={
            (a, b): mcnemar_test(y_true, predictions[a], predictions[b])
            for a, b in combinations(scores, 2)
        },
        scores=scores,
        predictions=predictions,
        probes=probes,
        y_true=y_true,
        classes=classes,
        confidence_level=confidence_level,
    )


def _apply_steps(steps: dict[str, list[Any]], X: Any, verbose: bool) -> Iterator[tuple[str, Any]]:
    """Yield each name with ``X`` after its steps. Equal leading steps run only once."""
    yield from ((name, X) for name, own in steps.items() if not own)
    waiting = {name: own for name, own in steps.items() if own}
    while waiting:
        step = next(iter(waiting.values()))[0]
        alike = [name for name, own in waiting.items() if _same(own[0], step)]
        remaining = {name: waiting.pop(name)[1:] for name in alike}
        with tqdm(desc=type(step).__name__, total=1, unit="step", leave=False, disable=not verbose):
            features = apply_stateless([step], X)
        yield from _apply_steps(remaining, features, verbose)


def _same(a: Any, b: Any) -> bool:
    """Whether two unfitted steps, or two of their parameters, are equal."""
    if type(a) is not type(b):
        return False
    if hasattr(a, "get_params") and not isinstance(a, type):
        return _same(a.get_params(deep=False), b.get_params(deep=False))
    if isinstance(a, dict):
        return _same(list(a.items()), list(b.items()))
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return a is b or np.array_equal(a, b)


def _best_classes(scores: Floats, classes: NDArray[Any]) -> NDArray[Any]:
    abstains = ~scores.any(axis=1) & (len(classes) > 1)
    return abstaining_labels(scores.argmax(axis=1), np.flatnonzero(abstains), classes)
