"""A fitted classifier whose scores compare between probes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from skseqbio.evaluation.folds import class_scores
from skseqbio.gallery.entries import Entry, as_input, sorted_labels

Floats = NDArray[np.float64]

_N_RIVALS = 2
_MISFIT_WEIGHT = 0.5
# As a share of the usual lead. A model can fit all its own samples almost equally well.
_LEAST_DEVIATION = 0.02
_N_REFERENCE_SAMPLES = 50


class Matcher:
    """A pipeline's learning steps, fitted on some entries."""

    def __init__(self, learner: Any, entries: list[Entry]) -> None:
        self._labels = sorted_labels(entries)
        if len(self._labels) > 1:
            X = as_input([entry.parts for entry in entries])
            self._classifier = clone(learner).fit(X, self._targets(entries))
            count = min(len(X), _N_REFERENCE_SAMPLES)
            spaced = [X[number * len(X) // count] for number in range(count)]
            self._reference = class_scores(self._classifier, spaced)

    def scores(self, X: list[Any]) -> Floats:
        """Normalised scores of shape (n_probes, n_people)."""
        if len(self._labels) == 1:
            return np.zeros((len(X), 1))
        return normalise(class_scores(self._classifier, X), self._reference)

    def _targets(self, entries: list[Entry]) -> NDArray[Any]:
        """The labels themselves, which parameters may name, or codes if NumPy would alter them."""
        labels = [entry.label for entry in entries]
        targets = np.array(labels)
        if targets.dtype.kind in "Ui" and targets.tolist() == labels:
            return targets
        code = {label: number for number, label in enumerate(self._labels)}
        return np.array([code[label] for label in labels])


def normalise(scores: Floats, reference: Floats) -> Floats:
    """Each score's lead over the probe's closest rivals, as a share of the usual lead.

    ``reference`` holds the scores of enrolled samples, which say what is usual. A lead alone would
    let in noise, whose margins are huge, and strangers who merely lie nearer one person than the
    rest. So it is discounted where the probe's other scores, or its best one, are unusual.
    """
    best, rivals, spread = _summarise(scores)
    known = _summarise(reference)
    usual_best, usual_rivals, usual_spread = np.median(known, axis=1)
    usual_lead = (usual_best - usual_rivals) or 1.0
    misfit = (best - usual_best) / max(known[0].std(), _LEAST_DEVIATION * usual_lead)
    # Two people leave one other score, which has no spread.
    excess_spread = np.maximum(1, spread / usual_spread) if usual_spread else 1
    scale = usual_lead * np.hypot(excess_spread, _MISFIT_WEIGHT * misfit)
    return (scores - rivals[:, None]) / scale[:, None]


def _summarise(scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's best score, the mean of the next few, and the spread of all but the best."""
    possible = scores > -np.inf
    lowest = scores.min(axis=1, where=possible, initial=np.inf, keepdims=True)
    ordered = -np.sort(-np.where(possible, scores, np.nan_to_num(lowest, posinf=0.0)), axis=1)
    return ordered[:, 0], ordered[:, 1 : 1 + _N_RIVALS].mean(axis=1), ordered[:, 1:].std(axis=1)
