"""A fit that gives each sample a vector, so that enrolling need not change it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.base import clone

from skseqbio._stateless import split_stateless
from skseqbio._types import Floats, Ints
from skseqbio.gallery import trials as held_out
from skseqbio.gallery.calibration import (
    MOST_PEOPLE_TESTED,
    Closest,
)
from skseqbio.gallery.entries import Entry, by_person, evenly, samples_of, turns
from skseqbio.gallery.fit import Fit
from skseqbio.gallery.people import Pair, People
from skseqbio.gallery.suspects import are_among
from skseqbio.gallery.trials import Trials
from skseqbio.gallery.vectors import Vectors, as_embedding, templates

#: A model that learned from the enrolled people is kept until they have grown by this share.
_GROWTH = 0.1
# More people or samples than these would slow learning, and every probe after it.
_MOST_TEACHERS, _MOST_TAUGHT = 200, 1000
_SAMPLES_AT_ONCE = 500


def new_fit(pipeline: Any, people: People, verbose: bool, use_vectors: bool = True) -> Fit:
    """The fit of a pipeline's learning steps, with nothing worked out yet."""
    learner = split_stateless(pipeline)[1]
    if use_vectors and (embedding := as_embedding(learner)):
        return VectorFit(embedding, people, verbose, n_learned=len(people.entries))
    return Fit(learner, people, verbose)


@dataclass(eq=False)
class VectorFit(Fit):
    """A transformer to vectors, which new samples pass through without changing it."""

    #: How many entries there were when the model learned from them.
    n_learned: int = 0
    #: Blocks of the first entries' vectors.
    vectors: list[Vectors] = field(default_factory=list)
    #: For the first entries: the best score against someone else, or NaN if it was not tested,
    #: and an entry of that other person.
    best_scores: Floats = field(default_factory=lambda: np.empty(0))
    best_rivals: Ints = field(default_factory=lambda: np.empty(0, np.intp))

    def for_people(self, people: People) -> "VectorFit":
        """The fit for changed people, with all that still holds of this one."""
        fresh = VectorFit(self.learner, people, self.verbose, n_learned=len(people.entries))
        if self.model is None and self.trials is None:
            return fresh
        if people.extends(self.people) and (people.background or not self._is_outgrown(people)):
            return replace(self, people=people)
        if not people.background or people.background_keys != self.people.background_keys:
            return fresh
        rows = (row for block in self.vectors for row in block)
        known = {digest: row for (_, digest), row in zip(self.people.keys, rows, strict=False)}
        kept = list(takewhile(lambda key: key[1] in known, people.keys))
        vectors = [np.array([known[digest] for _, digest in kept])] if kept else []
        return replace(fresh, model=self.model, trials=self.trials, vectors=vectors)

    def complete(self) -> None:
        """Work out all that answers need."""
        super().complete()
        self._test_new_entries()

    def parts_from(self, start: int) -> dict[str, Any]:
        """What a file keeps of a complete fit beside the model and trials, from an entry on."""
        rows = np.arange(start, sum(map(len, self.vectors)))
        vectors = [_take_rows(self.vectors, rows)] if len(rows) else []
        tested = {"best_scores": self.best_scores, "best_rivals": self.best_rivals}
        return {"n_learned": self.n_learned, "vectors": vectors, **tested}

    def scores(self, X: list[Any]) -> Floats:
        """Shape (n_probes, n_people)."""
        return self._against(self._model().transform(X), slice(None))

    def _is_outgrown(self, people: People) -> bool:
        n_people = len({label for label, _ in people.keys[: self.n_learned]})
        most = 1 + _GROWTH
        return len(people.entries) > most * self.n_learned or len(people.labels) > most * n_people

    def _teachers(self) -> list[Entry]:
        everyone = by_person(self.people.background or self.people.entries[: self.n_learned])
        chosen = evenly(list(everyone.values()), _MOST_TEACHERS)
        return [entry for own in chosen for entry in evenly(own, _MOST_TAUGHT // len(chosen))]

    def _learn(self, teachers: list[Entry]) -> Any:
        return clone(self.learner).fit(samples_of(teachers), People(teachers).owners)

    def _compare(self, teachers: list[Entry], enrolled: list[Entry], probes: list[Entry]) -> Floats:
        model = self._learn(teachers)
        known = templates([model.transform(samples_of(enrolled))], People(enrolled).owners)
        return model.transform(samples_of(probes)) @ known.T

    def _hold_out(self) -> Trials:
        if self.people.background:
            return held_out.background_as_strangers(self._compare, self._teachers(), self.verbose)
        return held_out.teachers_as_strangers(
            self._compare, self._teachers(), is_one_to_one=True, verbose=self.verbose
        )

    @cached_property
    def _is_unseen(self) -> Any:
        """For each enrolled person, whether the model learned without them."""
        seen = set() if self.people.background else {entry.label for entry in self._teachers()}
        return np.array([label not in seen for label in self.people.labels], dtype=bool)

    def _vectors(self) -> list[Vectors]:
        entries, done = self.people.entries, sum(map(len, self.vectors))
        starts = range(done, len(entries), _SAMPLES_AT_ONCE)
        added = [
            self._model().transform(samples_of(entries[start : start + _SAMPLES_AT_ONCE]))
            for start in starts
        ]
        self.vectors = self.vectors + ([np.concatenate(added)] if added else [])
        return self.vectors

    @cached_property
    def _templates(self) -> Vectors:
        return templates(self._vectors(), self.people.owners)

    def _against(self, vectors: Vectors, people: Any) -> Floats:
        scores = (vectors @ self._templates[people].T).astype(np.float64)
        if not self.people.background and self._is_unseen.any():
            scores[:, self._is_unseen[people]] *= self._trials().newcomer_scale
        return scores

    def _test_new_entries(self) -> None:
        """Score the new entries against everyone, and the earlier ones against their people."""
        owners, n_done = self.people.owners, len(self.best_scores)
        if n_done == len(owners):
            return
        is_early = np.array(turns(owners.tolist())) < held_out.MOST_PROBES_EACH
        is_able = self._is_unseen[owners] & is_early
        new = evenly(n_done + np.flatnonzero(is_able[n_done:]), MOST_PEOPLE_TESTED)
        best = np.r_[self.best_scores, np.full(len(owners) - n_done, np.nan)]
        rivals = np.r_[self.best_rivals, np.zeros(len(owners) - n_done, np.intp)]
        earlier = np.flatnonzero(~np.isnan(best))
        best[new] = -np.inf
        first_entries = np.unique(owners, return_index=True)[1]
        for rows, people in (
            (np.array(new, np.intp), slice(None)),
            (earlier, np.unique(owners[n_done:])),
        ):
            scores = self._against(_take_rows(self._vectors(), rows), people)
            scores[owners[rows, None] == owners[first_entries[people]]] = -np.inf
            is_closer = scores.max(axis=1) > best[rows]
            best[rows[is_closer]] = scores.max(axis=1)[is_closer]
            rivals[rows[is_closer]] = first_entries[people][scores.argmax(axis=1)[is_closer]]
        self.best_scores, self.best_rivals = best, rivals

    def _tested_pairs(self) -> tuple[Ints, Floats]:
        """Each tested entry's person and their closest rival, shape (n, 2), and the score."""
        self._test_new_entries()
        owners, tested = self.people.owners, np.isfinite(self.best_scores)
        return np.column_stack([owners, owners[self.best_rivals]])[tested], self.best_scores[tested]

    def _closest(self) -> Closest:
        pairs, scores = self._tested_pairs()
        excused = [(self.people.place_of(a), self.people.place_of(b)) for a, b in self.suspects()]
        is_fair = ~are_among(pairs, excused)
        return Closest(scores[is_fair], len(np.unique(pairs[is_fair, 0])))

    def _suspects(self) -> list[Pair]:
        labels, trials = self.people.labels, self._trials()
        found = trials.suspicion.among(*self._tested_pairs(), len(labels))
        among_teachers = [] if self.people.background else trials.suspects
        return among_teachers + [(labels[a], labels[b]) for a, b in found]


def _take_rows(blocks: list[Vectors], rows: Ints) -> Vectors:
    """Rising rows of the blocks, without joining them."""
    starts = np.cumsum([0, *map(len, blocks)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return np.concatenate(
        [b[part - at] for b, part, at in zip(blocks, parts, starts, strict=False)]
    )
