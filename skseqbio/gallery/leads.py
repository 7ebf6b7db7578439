"""The score of a classifier that gives no vectors: a person's lead over the other people."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from skseqbio._types import Floats
from skseqbio.evaluation.folds import class_scores
from skseqbio.gallery.entries import Entry, evenly, samples_of
from skseqbio.gallery.names import sorted_labels

_N_REFERENCE_SAMPLES = 100


class LeadScorer(NamedTuple):
    """A fitted classifier, and what it usually gives the samples that it was fitted on."""

    classifier: Any
    usual_best: float
    usual_leads: Floats  #: For each person.

    @classmethod
    def learn(cls, learner: Any, entries: Sequence[Entry]) -> "LeadScorer":
        """Fit a copy of ``learner``. Its columns follow the sorted labels."""
        labels = [entry.label for entry in entries]
        code = {label: number for number, label in enumerate(sorted_labels(labels))}
        if len(code) == 1:
            return cls(None, 0.0, np.zeros(1))
        # Parameters such as class_weight name the labels, so keep those that NumPy leaves whole.
        targets = np.array(labels)
        if targets.dtype.kind not in "Ui" or targets.tolist() != labels:
            targets = np.array([code[label] for label in labels])
        X = samples_of(entries)
        classifier = clone(learner).fit(X, targets)
        reference = class_scores(classifier, evenly(X, _N_REFERENCE_SAMPLES))
        best, cohort = _best_and_cohort(reference)
        found, winners = (best - cohort)[:, 0], reference.argmax(axis=1)
        usual_leads = np.full(len(code), np.median(found))
        for person in np.unique(winners):
            usual_leads[person] = np.median(found[winners == person])
        return cls(classifier, float(np.median(best)), usual_leads)

    def scores(self, X: list[Any]) -> Floats:
        """Shape (n_probes, n_people)."""
        if self.classifier is None:
            return np.zeros((len(X), 1))
        return leads(class_scores(self.classifier, X), self.usual_best, self.usual_leads)


def leads(scores: Floats, usual_best: float, usual_leads: Floats) -> Floats:
    """Each score's lead over the probe's two runners-up, as a share of the best match's usual one.

    The divisor is at least the best lead plus that score's distance from an enrolled sample's. So
    the scale ends at 1, and noise, with its wide margins, scores low.
    """
    best, cohort = _best_and_cohort(scores)
    usual_lead = usual_leads[scores.argmax(axis=1), None]
    scale = np.maximum(usual_lead, best - cohort + abs(usual_best - best))
    return (scores - cohort) / np.where(scale > 0, scale, 1)


def _best_and_cohort(scores: Floats) -> tuple[Floats, Floats]:
    """Each row's highest score, and the mean of the next two. Both have shape (n_rows, 1)."""
    possible = scores > -np.inf
    worst = scores.min(axis=1, where=possible, initial=np.inf, keepdims=True)
    ordered = np.sort(np.where(possible, scores, np.nan_to_num(worst, posinf=0.0)), axis=1)
    return ordered[:, -1:], ordered[:, -3:-1].mean(axis=1, keepdims=True)
