"""Several classifiers on the same folds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm.auto import tqdm

from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio._tables import aligned
from skseqbio._types import Floats
from skseqbio.classifiers.absence import abstaining_labels
from skseqbio.evaluation.folds import labels_and_folds, score_folds
from skseqbio.evaluation.intervals import wilson
from skseqbio.evaluation.mcnemar import McNemarResult, mcnemar_test


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_estimators`. Printing it gives two tables.

    Attributes
    ----------
    accuracy : dict of name to float
        The share of probes whose best-scoring class is the true one.
    interval : dict of name to (float, float)
        Wilson's interval for that share.
    mcnemar : dict of (name, name) to McNemarResult
        One test for each pair, in the order given.
    scores : dict of name to ndarray of shape (n_probes, n_classes)
        As `out_of_fold_scores` gives them.
    predictions : dict of name to ndarray of shape (n_probes,)
        Each probe's best-scoring class. One whose scores are all 0 gets no name.
    probes : ndarray of shape (n_probes,)
        The rising indices of the samples that were tested.
    y_true : ndarray of shape (n_probes,)
        Their labels.
    classes : ndarray of shape (n_classes,)
        The label of each column of scores.
    confidence_level : float
        Of the intervals.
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
    estimators: Mapping[str, Any] | Iterable[tuple[str, Any]],
    X: Any,
    y: ArrayLike,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate several classifiers on the same folds, and test each pair.

    Leading stateless steps run once for all folds, and once for all pipelines that begin alike.

    Parameters
    ----------
    estimators : dict of name to estimator, or list of (name, estimator)
        Classifiers or pipelines.
    X, y, cv, groups
        As for `out_of_fold_scores`.
    confidence_level : float, default=0.95
        Of the interval round each accuracy.
    n_jobs, verbose
        As for `out_of_fold_scores`.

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
    labels, folds = labels_and_folds(X, y, cv, groups)
    probes = np.sort(np.concatenate([test for _, test in folds]))
    classes, y_true = np.unique(labels), labels[probes]

    parts = {name: split_stateless(estimator) for name, estimator in named}
    scores: dict[str, Floats] = dict.fromkeys(parts, np.empty(0))
    heads = {name: head for name, (head, _) in parts.items()}
    for name, features in _share_steps(heads, X, verbose):
        title = str(name) if verbose else None
        scores[name] = score_folds(parts[name][1], features, labels, folds, n_jobs, title)[probes]

    predictions = {name: _best_classes(matrix, classes) for name, matrix in scores.items()}
    accuracy = {name: float(np.mean(answers == y_true)) for name, answers in predictions.items()}
    return Comparison(
        accuracy=accuracy,
        interval={
            name: wilson(share, len(probes), confidence_level) for name, share in accuracy.items()
        },
        mcnemar={
            (a, b): mcnemar_test(y_true, predictions[a], predictions[b])
            for a, b in combinations(parts, 2)
        },
        scores=scores,
        predictions=predictions,
        probes=probes,
        y_true=y_true,
        classes=classes,
        confidence_level=confidence_level,
    )


def _share_steps(heads: dict[str, list[Any]], X: Any, verbose: bool) -> Iterator[tuple[str, Any]]:
    """Each name with ``X`` after its steps; lists that begin alike share that work."""
    yield from ((name, X) for name, steps in heads.items() if not steps)
    waiting = {name: steps for name, steps in heads.items() if steps}
    while waiting:
        step = next(iter(waiting.values()))[0]
        alike = [name for name, steps in waiting.items() if _same(steps[0], step)]
        rests = {name: waiting.pop(name)[1:] for name in alike}
        with tqdm(desc=type(step).__name__, total=1, unit="step", leave=False, disable=not verbose):
            features = apply_stateless([step], X)
        yield from _share_steps(rests, features, verbose)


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
