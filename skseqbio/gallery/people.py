"""Who is in a gallery, and the changes that users make to that."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from skseqbio._samples import Columns
from skseqbio._types import Ints
from skseqbio.gallery.entries import Entry, Layout, turns
from skseqbio.gallery.names import Label, as_label, identity, sorted_labels

Pair = tuple[Label, Label]

#: With fewer, no one can be held out to play the stranger.
FEWEST_PEOPLE = 5


@dataclass(frozen=True, eq=False)
class People:
    """The samples of the enrolled people, and of the background, whose labels are numbers."""

    entries: list[Entry] = field(default_factory=list)
    background: list[Entry] = field(default_factory=list)
    columns: Columns = field(default_factory=dict)

    @cached_property
    def labels(self) -> list[Label]:
        """The enrolled people, in sorted order."""
        return sorted_labels(entry.label for entry in self.entries)

    @cached_property
    def places(self) -> dict[Label, int]:
        """The place of each person's `identity` among the `labels`."""
        return {identity(label): place for place, label in enumerate(self.labels)}

    @cached_property
    def owners(self) -> Ints:
        """The place of each entry's person."""
        places = {label: place for place, label in enumerate(self.labels)}
        return np.array([places[entry.label] for entry in self.entries], dtype=np.intp)

    @cached_property
    def keys(self) -> list[tuple[Label, str]]:
        """Each entry's label and digest."""
        return [(entry.label, entry.digest) for entry in self.entries]

    @cached_property
    def background_keys(self) -> list[tuple[Label, str]]:
        """The same for the background."""
        return [(entry.label, entry.digest) for entry in self.background]

    @cached_property
    def n_background(self) -> int:
        """The number of people in the background."""
        return len({entry.label for entry in self.background})

    @cached_property
    def sharing_a_sample(self) -> list[Pair]:
        """The pairs of people who have the very same sample."""
        holders: dict[str, dict[Label, None]] = {}
        for label, digest in self.keys:
            holders.setdefault(digest, {})[label] = None
        pairs = (pair for own in holders.values() for pair in combinations(list(own)[:3], 2))
        return list(dict.fromkeys(pairs))

    @property
    def layout(self) -> Layout | None:
        """That of any sample."""
        return next((entry.layout for entry in self.entries[:1] + self.background[:1]), None)

    def place_of(self, label: Label) -> int:
        """The place of an enrolled person among the `labels`, however the name is spelled."""
        if (name := identity(as_label(label))) not in self.places:
            raise ValueError(f"{label!r} is not enrolled in the gallery.")
        return self.places[name]

    def extends(self, other: "People") -> bool:
        """Whether these are the other's people, and perhaps more samples after theirs."""
        same_background = self.background_keys == other.background_keys
        return same_background and self.keys[: len(other.keys)] == other.keys

    def holding(self, entries: Iterable[Entry]) -> "People":
        """With these entries, each under the first spelling of its name.

        Whoever is enrolled leaves the background, or removing them would leave their samples.
        """
        spellings: dict[Label, Label] = {}
        entries = [_under(spellings.setdefault(identity(e.label), e.label), e) for e in entries]
        digests = {entry.digest for entry in entries}
        enrolled = {entry.label for entry in self.background if entry.digest in digests}
        background = [entry for entry in self.background if entry.label not in enrolled]
        if len({entry.label for entry in background}) < FEWEST_PEOPLE:
            background = []
        return People(entries, background, self.columns if entries or background else {})

    def without(self, label: Label) -> "People":
        """Without a person."""
        label = self.labels[self.place_of(label)]
        return self.holding(entry for entry in self.entries if entry.label != label)

    def without_repeats(self, start: int) -> "People":
        """Without the entries, from this one on, that their person has already."""
        repeats = turns(self.keys)
        return self.holding(e for n, e in enumerate(self.entries) if n < start or not repeats[n])

    def renamed(self, old: Label, new: Label) -> "People":
        """With a person under another name, which may be someone's already."""
        old, new = self.labels[self.place_of(old)], as_label(new)
        if identity(new) in self.places and identity(new) != identity(old):
            new = self.labels[self.place_of(new)]
        return self.holding(e._replace(label=new) if e.label == old else e for e in self.entries)

    def with_background(self, entries: list[Entry]) -> "People":
        """With another background, whose names are forgotten."""
        numbers: dict[Label, int] = {}
        background = [
            entry._replace(label=numbers.setdefault(identity(entry.label), len(numbers)))
            for entry in entries
        ]
        return replace(self, background=background).holding(self.entries)


def _under(label: Label, entry: Entry) -> Entry:
    return entry if label == entry.label else entry._replace(label=label)
