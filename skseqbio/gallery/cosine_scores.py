"""The score of a pipeline that gives vectors: the cosine to each person's mean vector.

Such a pipeline's last step has the method ``_as_cosine_steps``. It returns the step's transformer
to vectors, if there is one, followed by a `CosineClassifier`.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import gen_batches, get_tags

from skseqbio._types import Floats
from skseqbio.classifiers.cosine import class_means
from skseqbio.gallery.people import (
    Compare,
    People,
    Person,
    evenly,
    in_content_order,
    samples_and_owners,
)
from skseqbio.gallery.samples import Packed, steps_of, unpacked

# These limits trade the time that a change takes against how closely the model follows it.
#: A gallery with more enrolled people is large: it keeps its whole model across changes.
MOST_PEOPLE_RELEARNED = 300
#: From this many people on, a model that needs no labels hardly depends on any one of them.
_FEWEST_PEOPLE_TO_REUSE = 30
#: What is kept across changes is learned again once the samples have grown by this factor.
GROWTH = 1.1
_MOST_TRAINING_SAMPLES = 1000
_BATCH_SIZE = 500


def gives_vectors(learner: Any) -> bool:
    """Whether a pipeline's last step compares vectors."""
    return hasattr(steps_of(learner)[-1], "_as_cosine_steps")


@dataclass(frozen=True, eq=False)
class Embedding:
    """The fitted steps that turn samples into vectors, and the vectors of some stored samples."""

    steps: Any  #: None if the samples are vectors already.
    vectors: dict[str, Floats] = field(default_factory=dict)  #: By the samples' digests.
    #: After `in_span`: those vectors' coordinates, which are the Cholesky factor of their products.
    coordinates: Floats | None = None

    @classmethod
    def learn(cls, learner: Any, people: list[Person]) -> Self:
        """Fit every step before the `CosineClassifier`."""
        if not (steps := _cosine_steps(learner)[:-1]):
            return cls(None)
        samples, owners = samples_and_owners(people)
        return cls(make_pipeline(*steps).fit(unpacked(samples), owners))

    def transform(self, X: list[Any]) -> Floats:
        """One row for each sample."""
        vectors = self._vectors_of(X)
        if self.coordinates is None:
            return vectors
        inside = solve_triangular(self.coordinates, self._table @ vectors.T, lower=True).T
        outside = np.square(vectors).sum(axis=1) - np.square(inside).sum(axis=1)
        return np.column_stack([inside, np.sqrt(outside.clip(0))])

    def of_stored(self, samples: list[Packed]) -> Floats:
        """`transform` for stored samples, whose vectors may be known."""
        if self.coordinates is None:
            vectors = self._including(samples)
        else:
            vectors = dict(
                zip(self.vectors, np.pad(self.coordinates, [(0, 0), (0, 1)]), strict=True)
            )
        return np.array([vectors[sample.digest] for sample in samples])

    def remembering(self, people: list[Person]) -> Self:
        """With the vectors of these people's samples, and of no others."""
        known = {} if self.steps is None else self._including(samples_and_owners(people)[0])
        return type(self)(self.steps, dict(sorted(known.items())))

    def in_span(self) -> Self:
        """Give wide vectors as their coordinates in the span of the known ones, and one more.

        That one is the length of what lies outside the span. All scores stay the same, and the
        normalisation is fitted many times quicker.
        """
        is_wide = 0 < len(self.vectors) < min(self._table.shape[-1], 2 * _MOST_TRAINING_SAMPLES)
        if self.coordinates is not None or not is_wide:
            return self
        products = self._table @ self._table.T
        # Rounding errors must not make the products indefinite.
        rounding = np.finfo(products.dtype).eps * np.trace(products)
        products[np.diag_indices(len(products))] += rounding or 1.0
        return replace(self, coordinates=np.linalg.cholesky(products))

    @cached_property
    def _table(self) -> Floats:
        return np.array(list(self.vectors.values()))

    def _vectors_of(self, X: list[Any]) -> Floats:
        return np.array(X) if self.steps is None else np.asarray(self.steps.transform(X), "float32")

    def _including(self, samples: list[Packed]) -> dict[str, Floats]:
        vectors = {s.digest: self.vectors[s.digest] for s in samples if s.digest in self.vectors}
        new = sorted({s.digest: s for s in samples if s.digest not in vectors}.values())
        for batch in _batches(new):
            found = self._vectors_of(unpacked(batch))
            vectors |= zip((sample.digest for sample in batch), found, strict=True)
        return vectors


@dataclass(frozen=True, eq=False)
class CosineScorer:
    """An embedding, its normalisation, and a template for each enrolled person.

    A normalisation lowers the scores of the people whom it has learned from. So either it learns
    from all the enrolled people, or from none. A large gallery without a background has two,
    learned from different people, and the second scores those whom the first has seen.
    """

    embedding: Embedding
    normalisers: list[Any]  #: Fitted `CosineClassifier`s.
    #: The digests of each normaliser's training samples when the embedding was learned, which was
    #: from the first group. And the number of samples that the gallery had then.
    trained_on: list[list[str]]
    n_samples_then: int
    #: For each enrolled person: the `Person.key`, the normaliser's index, and the normalised mean.
    keys: list[str] = field(default_factory=list)
    normaliser_of: list[int] = field(default_factory=list)
    templates: list[Floats] = field(default_factory=list)

    @classmethod
    def learn(cls, learner: Any, people: People, earlier: Self | None) -> Self:
        """Learn from the people, and keep whatever still holds of an earlier scorer."""
        groups = _training_groups(people.enrolled, people.background)
        trained_on = [[one.digest for one in samples_and_owners(group)[0]] for group in groups]
        scorer = earlier
        if scorer is None or not scorer._is_current(learner, people, trained_on):
            scorer = cls(Embedding.learn(learner, groups[0]), [], trained_on, len(people.entries))
        everyone = [] if is_large(people) else people.enrolled + people.background
        embedding = scorer.embedding.remembering(everyone)
        if _is_reusable(learner, people) and not people.background:
            embedding = embedding.in_span()
        scorer = replace(scorer, embedding=embedding)
        if not scorer.normalisers or not (people.background or is_large(people)):
            scorer = scorer._with_normalisers(learner, groups)
        return scorer._with_templates(people.enrolled)

    def scores(self, X: list[Any]) -> Floats:
        """Shape (n_probes, n_people), in the order of the labels."""
        return self._against_templates(self.embedding.transform(X))

    def unseen(self, people: list[Person]) -> list[Person]:
        """Those of the people from whom nothing was learned."""
        seen = set().union(*self.trained_on)
        return [p for p in people if seen.isdisjoint(one.digest for one in p.samples)]

    def comparison(self, learner: Any, people: People) -> Compare:
        """A function that scores stored samples as a gallery of only some people would."""
        in_span, is_reusable = cache(self.embedding.in_span), _is_reusable(learner, people)

        def compare(enrolled: list[Person], background: list[Person], probes: Any) -> Floats:
            scorer = self
            if len(background) < len(people.background) or not (background or is_large(people)):
                (group,) = _training_groups(enrolled, background)
                if is_reusable:
                    embedding = in_span()
                else:
                    embedding = Embedding.learn(learner, group).remembering(group + enrolled)
                scorer = replace(self, embedding=embedding)._with_normalisers(learner, [group])
            vectors = scorer.embedding.of_stored(probes)
            return scorer._with_templates(enrolled)._against_templates(vectors)

        return compare

    def _is_current(self, learner: Any, people: People, trained_on: list[list[str]]) -> bool:
        """Whether the embedding can be kept. It never is once it holds a removed person."""
        if people.background or len(trained_on) != len(self.trained_on):
            return trained_on == self.trained_on and self.embedding.coordinates is None
        present = {sample.digest for _, sample in people.entries}
        return (
            (is_large(people) or _is_reusable(learner, people) or trained_on == self.trained_on)
            and all(map(present.issuperset, self.trained_on))
            and len(people.entries) <= GROWTH * self.n_samples_then
        )

    def _with_normalisers(self, learner: Any, groups: list[list[Person]]) -> Self:
        normalisers = [
            _cosine_steps(learner)[-1].fit(self.embedding.of_stored(samples), owners)
            for samples, owners in map(samples_and_owners, groups)
        ]
        return replace(self, normalisers=normalisers, keys=[], normaliser_of=[], templates=[])

    def _with_templates(self, enrolled: list[Person]) -> Self:
        seen = set(self.trained_on[0] if len(self.normalisers) > 1 else ())
        indices = [int(any(one.digest in seen for one in person.samples)) for person in enrolled]
        keys = [person.key for person in enrolled]
        templates = dict(zip(self.keys, self.templates, strict=True))
        for index, normaliser in enumerate(self.normalisers):
            new = (
                person
                for person, key, own_index in zip(enrolled, keys, indices, strict=True)
                if own_index == index and key not in templates
            )
            for batch in _batches(in_content_order(new)):
                samples, owners = samples_and_owners(batch)
                means = normaliser.transform(class_means(self.embedding.of_stored(samples), owners))
                templates |= zip((person.key for person in batch), means, strict=True)
        ordered = [templates[key] for key in keys]
        return replace(self, keys=keys, normaliser_of=indices, templates=ordered)

    @cached_property
    def _template_table(self) -> Floats:
        return np.array(self.templates)

    def _against_templates(self, vectors: Floats) -> Floats:
        first, *second = (normaliser.transform(vectors) for normaliser in self.normalisers)
        scores = first @ self._template_table.T
        if second:
            columns = np.flatnonzero(self.normaliser_of)
            scores[:, columns] = second[0] @ self._template_table[columns].T
        return scores.astype(np.float64)


def is_large(people: People) -> bool:
    """Whether so many people are enrolled that the model is kept across changes."""
    return len(people.enrolled) > MOST_PEOPLE_RELEARNED


def _cosine_steps(learner: Any) -> list[Any]:
    *steps, last = steps_of(learner)
    return [
        *map(clone, steps),
        *(s.set_output(transform="default") for s in last._as_cosine_steps()),
    ]


def _is_reusable(learner: Any, people: People) -> bool:
    """Whether the embedding is the last step's own, needs no labels, and has seen many people."""
    needs_labels = any(get_tags(step).target_tags.required for step in _cosine_steps(learner)[:-1])
    n_people = len(people.background or people.enrolled)
    return len(steps_of(learner)) == 1 and not needs_labels and n_people >= _FEWEST_PEOPLE_TO_REUSE


def _training_groups(enrolled: list[Person], background: list[Person]) -> list[list[Person]]:
    """For each normaliser, the people and samples that it learns from."""
    everyone = in_content_order(background or enrolled)
    groups = [everyone]
    if not background and len(enrolled) > MOST_PEOPLE_RELEARNED:
        groups = [everyone[0::3], everyone[1::3]]  # The last third is left to play the strangers.
    groups = [evenly(group, MOST_PEOPLE_RELEARNED) for group in groups]
    return [
        [p._replace(samples=evenly(p.samples, _MOST_TRAINING_SAMPLES // len(group))) for p in group]
        for group in groups
    ]


def _batches(items: list[Any]) -> list[list[Any]]:
    return [items[part] for part in gen_batches(len(items), _BATCH_SIZE)] if items else []
