"""The score of a classifier that gives no vectors: a person's lead over the other people."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skseqbio._types import Floats, Ints
from skseqbio.evaluation.folds import class_scores
from skseqbio.gallery.people import (
    Compare,
    People,
    Person,
    evenly,
    in_content_order,
    samples_and_owners,
)
from skseqbio.gallery.samples import unpacked

_N_REFERENCE_SAMPLES = 100


@dataclass(frozen=True, eq=False)
class LeadScorer:
    """A classifier that is fitted afresh, on everyone, after every change."""

    classifier: Any  #: None if only one person is known.
    #: The classes of the enrolled people, in the order of the labels.
    columns: Ints
    #: The median best score of the training samples, and each class's median lead.
    usual_best: float
    usual_leads: Floats

    @classmethod
    def learn(
        cls, learner: Any, labels: list[Any], enrolled: list[Person], background: list[Person]
    ) -> Self:
        """Fit on everyone. ``labels`` are the classes that the learner's parameters refer to."""
        everyone = in_content_order(enrolled + background)
        classes = {person.id: number for number, person in enumerate(everyone)}
        columns = np.array([classes[person.id] for person in enrolled])
        if len(everyone) == 1:
            return cls(None, columns, 0.0, np.zeros(1))
        samples, owners = samples_and_owners(everyone)
        X = unpacked(samples)
        classifier = _for_classes(learner, labels, [p.label for p in everyone]).fit(X, owners)
        reference = class_scores(classifier, evenly(X, _N_REFERENCE_SAMPLES))
        best, runners_up = _best_and_runners_up(reference)
        found, winners = (best - runners_up)[:, 0], reference.argmax(axis=1)
        usual_leads = np.full(len(everyone), np.median(found))
        for person in np.unique(winners):
            usual_leads[person] = np.median(found[winners == person])
        return cls(classifier, columns, float(np.median(best)), usual_leads)

    def scores(self, X: list[Any]) -> Floats:
        """Shape (n_probes, n_people), in the order of the labels."""
        if self.classifier is None:
            return np.zeros((len(X), 1))
        scores = class_scores(self.classifier, X)
        return leads(scores, self.usual_best, self.usual_leads)[:, self.columns]

    def comparison(self, learner: Any, people: People) -> Compare:
        """A function that scores stored samples as a gallery of only some people would."""
        return lambda enrolled, background, probes: self.learn(
            learner, people.labels, enrolled, background
        ).scores(unpacked(probes))


def leads(scores: Floats, usual_best: float, usual_leads: Floats) -> Floats:
    """``(score - runners_up) / max(usual_lead, best - runners_up + abs(usual_best - best))``.

    ``runners_up`` is the mean of a probe's second and third scores, and ``usual_lead`` is that of
    its best match. The result is at most 1. Noise has wide margins but an unusual best score, so
    its result is low.
    """
    best, runners_up = _best_and_runners_up(scores)
    usual_lead = usual_leads[scores.argmax(axis=1), None]
    scale = np.maximum(usual_lead, best - runners_up + abs(usual_best - best))
    return (scores - runners_up) / np.where(scale > 0, scale, 1)


def _best_and_runners_up(scores: Floats) -> tuple[Floats, Floats]:
    """Each row's highest score, and the mean of the next two. Both have shape (n_rows, 1)."""
    possible = scores > -np.inf
    worst = scores.min(axis=1, where=possible, initial=np.inf, keepdims=True)
    ordered = np.sort(np.where(possible, scores, np.nan_to_num(worst, posinf=0.0)), axis=1)
    return ordered[:, -1:], ordered[:, -3:-1].mean(axis=1, keepdims=True)


def _for_classes(learner: Any, labels: list[Any], classes: list[Any]) -> Any:
    """A copy of the learner for classes numbered from zero, which stand for these labels.

    Weights and priors refer to the enrolled people, of whom some may be held out. A class that they
    do not name, such as one of the background, gets a weight of 1 or the mean prior.
    """
    changes: dict[str, Any] = {}
    for key, value in learner.get_params().items():
        name = key.rpartition("__")[2]
        if name == "class_weight" and isinstance(value, Mapping):
            changes[key] = {number: value.get(label, 1.0) for number, label in enumerate(classes)}
        elif name in ("class_prior", "priors") and not isinstance(value, str | None):
            if not isinstance(value, Mapping) and len(value) != len(labels):
                raise ValueError(f"{name} has {len(value)} values for {len(labels)} people.")
            given = value if isinstance(value, Mapping) else dict(zip(labels, value, strict=True))
            priors = np.array([given.get(label, np.mean([*given.values()])) for label in classes])
            changes[key] = priors / priors.sum()
    return clone(learner).set_params(**changes)
