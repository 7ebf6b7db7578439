"""What a gallery has learned from its people. Each part is worked out when first needed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skseqbio._types import Floats
from skseqbio.gallery import trials as held_out
from skseqbio.gallery.calibration import (
    MOST_PEOPLE_TESTED,
    Closest,
    people_needed,
    threshold_for,
)
from skseqbio.gallery.entries import Entry, samples_of
from skseqbio.gallery.leads import LeadScorer
from skseqbio.gallery.people import FEWEST_PEOPLE, Pair, People
from skseqbio.gallery.trials import Trials


@dataclass(eq=False)
class Fit:
    """A classifier that is fitted afresh, on everyone, after every change."""

    learner: Any  #: unfitted
    people: People
    verbose: bool = False
    model: Any = None
    trials: Trials | None = None

    @property
    def n_known(self) -> int:
        """The number of people who can stand in for strangers."""
        return min(max(len(self.people.labels), self.people.n_background), MOST_PEOPLE_TESTED)

    def keeps(self, rate: float) -> bool:
        """Whether there can be a threshold for this false accept rate."""
        return bool(self.people.entries) and self.n_known >= people_needed(rate)

    def threshold(self, rate: float) -> float:
        """The lowest score to accept."""
        return threshold_for(self._trials(), self._closest(), len(self.people.labels), rate)

    def suspects(self) -> list[Pair]:
        """The pairs of enrolled names that seem to be one person."""
        found = self._suspects() if self.n_known >= FEWEST_PEOPLE and self.people.entries else []
        pairs = {frozenset(pair): pair for pair in found + self.people.sharing_a_sample}
        return list(pairs.values())

    def for_people(self, people: People) -> "Fit":
        """The fit for changed people, with all that still holds of this one."""
        if people.extends(self.people) and self.people.extends(people):
            return replace(self, people=people)
        return type(self)(self.learner, people, self.verbose)

    def complete(self) -> None:
        """Work out all that answers need."""
        self._model()
        self._trials()

    def parts_from(self, start: int) -> dict[str, Any]:
        """What a file keeps of a complete fit beside the model and trials, from an entry on."""
        return {}

    def with_parts(self, **parts: Any) -> "Fit":
        """With what a file has kept."""
        if parts.keys() & {"learner", "people", "verbose"}:
            raise ValueError("These are not parts of a fit.")
        return replace(self, **parts)

    def scores(self, X: list[Any]) -> Floats:
        """Shape (n_probes, n_people)."""
        return self._model().scores(X)[:, : len(self.people.labels)]

    def _teachers(self) -> list[Entry]:
        people = self.people
        if not people.background:
            return people.entries
        numbers = [
            *people.owners.tolist(),
            *(len(people.labels) + int(e.label) for e in people.background),
        ]
        everyone = people.entries + people.background
        return [entry._replace(label=n) for entry, n in zip(everyone, numbers, strict=True)]

    def _model(self) -> Any:
        if self.model is None:
            self.model = self._learn(self._teachers())
        return self.model

    def _trials(self) -> Trials:
        if self.trials is None:
            self.trials = self._hold_out()
        return self.trials

    def _learn(self, teachers: list[Entry]) -> Any:
        return LeadScorer.learn(self.learner, teachers)

    def _compare(self, teachers: list[Entry], enrolled: list[Entry], probes: list[Entry]) -> Floats:
        return self._learn(teachers).scores(samples_of(probes))

    def _hold_out(self) -> Trials:
        return held_out.teachers_as_strangers(
            self._compare, self._teachers(), is_one_to_one=False, verbose=self.verbose
        )

    def _closest(self) -> Closest:
        return Closest(np.empty(0), 0)

    def _suspects(self) -> list[Pair]:
        pairs, labels = self._trials().suspects, self.people.labels
        if not self.people.background:
            return pairs
        return [(labels[int(a)], labels[int(b)]) for a, b in pairs if int(b) < len(labels)]
