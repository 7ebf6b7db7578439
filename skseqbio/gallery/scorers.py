"""The two ways in which a gallery scores probes against its enrolled people.

`CosineScorer` serves a pipeline whose last step has the method ``_as_cosine_steps``. That method
returns the step's transformer to vectors, if it has one, followed by a `CosineClassifier`.
`MarginScorer` serves any other classifier.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from skseqbio._stateless import flat_steps
from skseqbio._types import Floats, Ints
from skseqbio._vectors import class_means
from skseqbio.evaluation.folds import class_scores
from skseqbio.gallery.people import (
    People,
    Person,
    StoredSample,
    load_samples,
    samples_and_owners,
    shuffled,
    subsample,
)

# These limits trade the time that a change takes against how closely the model follows it.
#: A gallery with more enrolled people than this is "large": it keeps its model across changes.
MAX_TRAINING_PEOPLE = 300
_MAX_TRAINING_SAMPLES = 1000
#: From this many people on, an unsupervised embedding hardly depends on any one of them.
_MIN_PEOPLE_TO_REUSE = 30
#: Whatever is kept across changes is learned again once the samples have grown by this factor.
MAX_GROWTH = 1.1
#: The typical score and margin are medians over this many training samples.
_N_REFERENCE_SAMPLES = 100
#: Samples, or people, are transformed this many at a time, to limit the memory.
_CHUNK_SIZE = 500

#: ``score(enrolled, background, probes)`` scores stored samples as a gallery of only those people
#: would. The result has shape (n_probes, n_enrolled).
SubsetScorer = Callable[[list[Person], list[Person], list[StoredSample]], Floats]


@dataclass(frozen=True, eq=False)
class Embedding:
    """The fitted steps that turn samples into vectors, and a cache of stored samples' vectors."""

    steps: Any  #: None if the samples are vectors already.
    vectors: dict[str, Floats] = field(default_factory=dict)  #: By the samples' digests.
    #: Set by `reduced`: the cached vectors in an orthonormal basis of their span. This is the
    #: Cholesky factor of their Gram matrix.
    coordinates: Floats | None = None

    @classmethod
    def learn(cls, learner: BaseEstimator, people: list[Person]) -> Self:
        """Fit every step before the `CosineClassifier`."""
        if not (steps := _cosine_steps(learner)[:-1]):
            return cls(None)
        samples, owners = samples_and_owners(people)
        return cls(make_pipeline(*steps).fit(load_samples(samples), owners))

    def transform(self, X: list[Any]) -> Floats:
        vectors = self._apply_steps(X)
        if self.coordinates is None:
            return vectors
        inside = solve_triangular(self.coordinates, self._matrix @ vectors.T, lower=True).T
        outside = np.square(vectors).sum(axis=1) - np.square(inside).sum(axis=1)
        return np.column_stack([inside, np.sqrt(outside.clip(0))])

    def transform_stored(self, samples: list[StoredSample]) -> Floats:
        """Like `transform`, but uses the cache. After `reduced`, the samples must all be in it."""
        if self.coordinates is None:
            vectors = self._vectors_by_digest(samples)
        else:
            padded = np.pad(self.coordinates, [(0, 0), (0, 1)])
            vectors = dict(zip(self.vectors, padded, strict=True))
        return np.array([vectors[sample.digest] for sample in samples])

    def with_cache(self, people: list[Person]) -> Self:
        """Cache the vectors of these people's samples, and forget all others."""
        samples = [] if self.steps is None else samples_and_owners(people)[0]
        return type(self)(self.steps, dict(sorted(self._vectors_by_digest(samples).items())))

    def reduced(self) -> Self:
        """Represent long vectors by their coordinates in the span of the cached ones.

        One more coordinate holds the length of the part outside the span. The scores stay the
        same, and the normalisation is many times quicker to fit.
        """
        is_shorter = 0 < len(self.vectors) < min(self._matrix.shape[-1], 2 * _MAX_TRAINING_SAMPLES)
        if self.coordinates is not None or not is_shorter:
            return self
        gram = self._matrix @ self._matrix.T
        # Rounding errors must not make the matrix indefinite.
        gram[np.diag_indices(len(gram))] += np.finfo(gram.dtype).eps * np.trace(gram) or 1.0
        return replace(self, coordinates=np.linalg.cholesky(gram))

    @cached_property
    def _matrix(self) -> Floats:
        return np.array(list(self.vectors.values()))

    def _apply_steps(self, X: list[Any]) -> Floats:
        return np.array(X) if self.steps is None else np.asarray(self.steps.transform(X), "float32")

    def _vectors_by_digest(self, samples: list[StoredSample]) -> dict[str, Floats]:
        vectors = {s.digest: self.vectors[s.digest] for s in samples if s.digest in self.vectors}
        new = sorted({s.digest: s for s in samples if s.digest not in vectors}.values())
        for chunk in _chunks(new):
            found = self._apply_steps(load_samples(chunk))
            vectors |= zip((sample.digest for sample in chunk), found, strict=True)
        return vectors


@dataclass(frozen=True, eq=False)
class CosineScorer:
    """Scores a probe by the cosine between its normalised vector and each person's template.

    A normaliser lowers the scores of the people whom it was trained on. To treat all enrolled
    people alike, it is trained on all of them or on none. A large gallery without a background has
    two normalisers, trained on different people, and the second scores those whom the first saw.
    """

    embedding: Embedding
    normalisers: list[Any]  #: Fitted `CosineClassifier`s.
    #: The digests of each normaliser's training samples, and the gallery's number of samples, at
    #: the time when the embedding was fitted. It was fitted on the first normaliser's samples.
    trained_on: list[list[str]]
    n_samples_at_fit: int
    #: Each enrolled person's `Person.digest`, normaliser index, and normalised mean vector.
    digests: list[str] = field(default_factory=list)
    normaliser_of: list[int] = field(default_factory=list)
    templates: list[Floats] = field(default_factory=list)

    @classmethod
    def learn(cls, learner: BaseEstimator, people: People, earlier: Self | None) -> Self:
        """Fit on the people, reusing the parts of an earlier scorer that are still valid."""
        groups = _training_groups(people.enrolled, people.background)
        trained_on = [[s.digest for s in samples_and_owners(group)[0]] for group in groups]
        scorer = earlier
        if scorer is None or not scorer._can_keep_embedding(learner, people, trained_on):
            scorer = cls(Embedding.learn(learner, groups[0]), [], trained_on, len(people.entries))
        cached = [] if is_large(people) else people.enrolled + people.background
        embedding = scorer.embedding.with_cache(cached)
        if _is_reusable(learner, people) and not people.background:
            embedding = embedding.reduced()
        scorer = replace(scorer, embedding=embedding)
        if not scorer.normalisers or _trains_on_everyone(people):
            scorer = scorer._with_normalisers(learner, groups)
        return scorer._with_templates(people.enrolled)

    def scores(self, X: list[Any]) -> Floats:
        """Shape (n_probes, n_people), in the order of the labels."""
        return self._cosines(self.embedding.transform(X))

    def for_subsets(self, learner: BaseEstimator, people: People) -> SubsetScorer:
        """The scoring function for calibration. It refits what has seen the held-out people."""
        reduced, is_reusable = cache(self.embedding.reduced), _is_reusable(learner, people)

        def score(enrolled: list[Person], background: list[Person], probes: Any) -> Floats:
            scorer = self
            if _trains_on_everyone(people) or len(background) < len(people.background):
                (group,) = _training_groups(enrolled, background)
                if is_reusable:
                    embedding = reduced()
                else:
                    embedding = Embedding.learn(learner, group).with_cache(group + enrolled)
                scorer = replace(self, embedding=embedding)._with_normalisers(learner, [group])
            vectors = scorer.embedding.transform_stored(probes)
            return scorer._with_templates(enrolled)._cosines(vectors)

        return score

    def _can_keep_embedding(
        self, learner: BaseEstimator, people: People, trained_on: list[list[str]]
    ) -> bool:
        is_unchanged = trained_on == self.trained_on
        if people.background or len(trained_on) != len(self.trained_on):
            return is_unchanged and self.embedding.coordinates is None
        present = {sample.digest for _, sample in people.entries}
        return (
            (is_unchanged or is_large(people) or _is_reusable(learner, people))
            # Nothing that was learned from a removed person may be kept.
            and all(map(present.issuperset, self.trained_on))
            and len(people.entries) <= MAX_GROWTH * self.n_samples_at_fit
        )

    def _with_normalisers(self, learner: BaseEstimator, groups: list[list[Person]]) -> Self:
        normalisers = [
            _cosine_steps(learner)[-1].fit(self.embedding.transform_stored(samples), owners)
            for samples, owners in map(samples_and_owners, groups)
        ]
        return replace(self, normalisers=normalisers, digests=[], normaliser_of=[], templates=[])

    def _with_templates(self, enrolled: list[Person]) -> Self:
        """Keep the templates of people whose samples are unchanged, and compute the others."""
        seen_by_first = set(self.trained_on[0] if len(self.normalisers) > 1 else ())
        normaliser_of = [int(any(s.digest in seen_by_first for s in p.samples)) for p in enrolled]
        digests = [person.digest for person in enrolled]
        known = dict(zip(self.digests, self.templates, strict=True))
        for index, normaliser in enumerate(self.normalisers):
            new = (
                person
                for person, digest, own_index in zip(enrolled, digests, normaliser_of, strict=True)
                if own_index == index and digest not in known
            )
            for chunk in _chunks(shuffled(new)):
                samples, owners = samples_and_owners(chunk)
                means = class_means(self.embedding.transform_stored(samples), owners)
                known |= zip((p.digest for p in chunk), normaliser.transform(means), strict=True)
        templates = [known[digest] for digest in digests]
        return replace(self, digests=digests, normaliser_of=normaliser_of, templates=templates)

    @cached_property
    def _template_matrix(self) -> Floats:
        return np.array(self.templates)

    def _cosines(self, vectors: Floats) -> Floats:
        scores = self.normalisers[0].transform(vectors) @ self._template_matrix.T
        if len(self.normalisers) > 1:
            columns = np.flatnonzero(self.normaliser_of)
            normalised = self.normalisers[1].transform(vectors)
            scores[:, columns] = normalised @ self._template_matrix[columns].T
        return scores.astype(np.float64)


@dataclass(frozen=True, eq=False)
class MarginScorer:
    """Scores a probe by the `margins` of a classifier that is refitted after every change."""

    classifier: Any  #: None if only one person is known.
    columns: Ints  #: The class of each enrolled person, in the order of the labels.
    typical_best: float  #: The median best score of the training samples.
    typical_margins: Floats  #: For each class, the median margin of the training samples it wins.

    @classmethod
    def learn(
        cls,
        learner: BaseEstimator,
        people: People,
        enrolled: list[Person],
        background: list[Person],
    ) -> Self:
        """Fit on ``enrolled`` and ``background``, which are all or some of the ``people``."""
        everyone = shuffled(enrolled + background)
        class_of = {person.id: number for number, person in enumerate(everyone)}
        columns = np.array([class_of[person.id] for person in enrolled])
        if len(everyone) == 1:
            return cls(None, columns, 0.0, np.zeros(1))
        samples, owners = samples_and_owners(everyone)
        X = load_samples(samples)
        classifier = _with_numbered_classes(learner, people.labels, everyone).fit(X, owners)
        reference = class_scores(classifier, subsample(X, _N_REFERENCE_SAMPLES))
        best, runners_up = _best_and_runners_up(reference)
        found, winners = (best - runners_up)[:, 0], reference.argmax(axis=1)
        typical_margins = np.full(len(everyone), np.median(found))
        for winner in np.unique(winners):
            typical_margins[winner] = np.median(found[winners == winner])
        return cls(classifier, columns, float(np.median(best)), typical_margins)

    def scores(self, X: list[Any]) -> Floats:
        """Shape (n_probes, n_people), in the order of the labels."""
        if self.classifier is None:
            return np.zeros((len(X), 1))
        scores = class_scores(self.classifier, X)
        return margins(scores, self.typical_best, self.typical_margins)[:, self.columns]

    def for_subsets(self, learner: BaseEstimator, people: People) -> SubsetScorer:
        """The scoring function for calibration. It refits the classifier on each call."""

        def score(enrolled: list[Person], background: list[Person], probes: Any) -> Floats:
            return self.learn(learner, people, enrolled, background).scores(load_samples(probes))

        return score


Scorer = CosineScorer | MarginScorer


def fit_scorer(learner: BaseEstimator, people: People, earlier: Any) -> Scorer:
    """Fit the kind of scorer that suits the learner. ``earlier`` is the last one, or None."""
    if hasattr(flat_steps(learner)[-1], "_as_cosine_steps"):
        return CosineScorer.learn(learner, people, earlier)
    return MarginScorer.learn(learner, people, people.enrolled, people.background)


def is_large(people: People) -> bool:
    return len(people.enrolled) > MAX_TRAINING_PEOPLE


def margins(scores: Floats, typical_best: float, typical_margins: Floats) -> Floats:
    """``(score - runners_up) / max(typical_margin, best - runners_up + |typical_best - best|)``.

    ``runners_up`` is the mean of a probe's second and third highest scores, and ``typical_margin``
    is that of its best match. The result is at most 1. Noise can have a wide margin, but its best
    score is far from the typical one, so its result is low.
    """
    best, runners_up = _best_and_runners_up(scores)
    typical_margin = typical_margins[scores.argmax(axis=1), None]
    scale = np.maximum(typical_margin, best - runners_up + abs(typical_best - best))
    return (scores - runners_up) / np.where(scale > 0, scale, 1)


def _best_and_runners_up(scores: Floats) -> tuple[Floats, Floats]:
    """Each row's highest score, and the mean of the next two. Both have shape (n_rows, 1)."""
    is_possible = scores > -np.inf
    worst = scores.min(axis=1, where=is_possible, initial=np.inf, keepdims=True)
    ordered = np.sort(np.where(is_possible, scores, np.nan_to_num(worst, posinf=0.0)), axis=1)
    return ordered[:, -1:], ordered[:, -3:-1].mean(axis=1, keepdims=True)


def _with_numbered_classes(learner: Any, labels: list[Any], classes: list[Person]) -> Any:
    """Clone the learner, and translate its weights and priors from ``labels`` to class numbers.

    A class that they do not cover, such as a background person, gets weight 1 or the mean prior.
    """
    changes: dict[str, Any] = {}
    for key, value in learner.get_params().items():
        name = key.rpartition("__")[2]
        if name == "class_weight" and isinstance(value, Mapping):
            changes[key] = {number: value.get(p.label, 1.0) for number, p in enumerate(classes)}
        elif name in ("class_prior", "priors") and not isinstance(value, str | None):
            if not isinstance(value, Mapping) and len(value) != len(labels):
                raise ValueError(f"{name} has {len(value)} values for {len(labels)} people.")
            given = value if isinstance(value, Mapping) else dict(zip(labels, value, strict=True))
            priors = np.array([given.get(p.label, np.mean([*given.values()])) for p in classes])
            changes[key] = priors / priors.sum()
    return clone(learner).set_params(**changes)


def _cosine_steps(learner: BaseEstimator) -> list[Any]:
    """Unfitted copies of the learner's steps, which end in a `CosineClassifier`."""
    *steps, last = flat_steps(learner)
    return clone(steps) + [s.set_output(transform="default") for s in last._as_cosine_steps()]


def _trains_on_everyone(people: People) -> bool:
    """Whether the normaliser is trained on all enrolled people, and so must follow each change."""
    return not people.background and not is_large(people)


def _is_reusable(learner: BaseEstimator, people: People) -> bool:
    """Whether the embedding is the last step's own, is unsupervised, and has seen many people."""
    needs_labels = any(get_tags(step).target_tags.required for step in _cosine_steps(learner)[:-1])
    n_people = len(people.background or people.enrolled)
    return len(flat_steps(learner)) == 1 and not needs_labels and n_people >= _MIN_PEOPLE_TO_REUSE


def _training_groups(enrolled: list[Person], background: list[Person]) -> list[list[Person]]:
    """For each normaliser, the people and samples that it is trained on."""
    everyone = shuffled(background or enrolled)
    groups = [everyone]
    if not background and len(enrolled) > MAX_TRAINING_PEOPLE:
        groups = [everyone[0::3], everyone[1::3]]  # The last third is held out for calibration.
    groups = [subsample(group, MAX_TRAINING_PEOPLE) for group in groups]
    return [[p.limited_to(_MAX_TRAINING_SAMPLES // len(group)) for p in group] for group in groups]


def _chunks(items: list[Any]) -> list[list[Any]]:
    return [items[start : start + _CHUNK_SIZE] for start in range(0, len(items), _CHUNK_SIZE)]
