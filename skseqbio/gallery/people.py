"""Who is in a gallery, and the changes that users make to that.

Each person has a random id for life, and their name is only an attribute of it. When two names are
merged both ids remain, under one name.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from skseqbio._samples import Columns
from skseqbio._types import Floats, Ints
from skseqbio.gallery.labels import Label, as_label, canonical
from skseqbio.gallery.samples import Packed, Shapes, checksum

Pair = tuple[Label, Label]

#: The fewest people, enrolled or in a background, from whom a threshold is set.
FEWEST_PEOPLE = 5


class Entry(NamedTuple):
    """A stored sample, and the id of its person."""

    person: str
    sample: Packed


class Person(NamedTuple):
    """A person as the models see them."""

    id: str
    label: Label | None  #: None for a person of the background.
    #: Their distinct samples, in the order of the digests and so not in that of enrolment.
    samples: list[Packed]

    @property
    def key(self) -> str:
        """Text that changes when, and only when, the samples do."""
        return checksum("".join(sample.digest for sample in self.samples))


#: Scores stored samples, the third argument, as a gallery would that had only the given enrolled
#: and background people. The result has a column for each of those enrolled people.
Compare = Callable[[list[Person], list[Person], list[Packed]], Floats]


@dataclass(frozen=True, eq=False)
class People:
    """The contents of a gallery. It never changes: each method returns a new one."""

    #: The name of each id, or None for the background.
    names: dict[str, Label | None] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    columns: Columns = field(default_factory=dict)
    #: The ids of removed people, by which an older copy of the gallery cannot bring them back.
    removed: frozenset[str] = frozenset()
    #: The samples' ``"rate"`` in frames per second, and their ``"window"`` in frames, if known.
    timing: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def ids_by_name(self) -> dict[Label, list[str]]:
        """The ids under each `canonical` name. The first one has the spelling that is shown."""
        ids: dict[Label, list[str]] = {}
        for person, name in self.names.items():
            if name is not None:
                ids.setdefault(canonical(name), []).append(person)
        return ids

    @cached_property
    def enrolled(self) -> list[Person]:
        """The people who have a name, sorted by it: numbers first, and then text."""
        people = [self._person(ids) for ids in self.ids_by_name.values()]
        return sorted(people, key=lambda person: (isinstance(person.label, str), person.label))

    @cached_property
    def background(self) -> list[Person]:
        """The people of the background."""
        people = (self._person([person]) for person, name in self.names.items() if name is None)
        return in_content_order(person for person in people if person.samples)

    @cached_property
    def labels(self) -> list[Label]:
        """The names of the `enrolled` people."""
        return [person.label for person in self.enrolled if person.label is not None]

    @cached_property
    def shared_samples(self) -> dict[str, list[Label]]:
        """The digests of samples that are enrolled under several names, and those names."""
        holders: dict[str, list[Label]] = {}
        for label, person in zip(self.labels, self.enrolled, strict=True):
            for sample in person.samples:
                holders.setdefault(sample.digest, []).append(label)
        return {digest: labels for digest, labels in holders.items() if len(labels) > 1}

    @property
    def sharing_a_sample(self) -> list[Pair]:
        """The pairs of enrolled people who have the very same sample."""
        groups = self.shared_samples.values()
        return list(dict.fromkeys(pair for own in groups for pair in combinations(own[:3], 2)))

    @property
    def shapes(self) -> Shapes | None:
        """The shapes of any one sample."""
        return self.entries[0].sample.shapes if self.entries else None

    def ids_of(self, label: Label) -> list[str]:
        """The ids of an enrolled person, however the name is spelled."""
        if (name := canonical(as_label(label))) not in self.ids_by_name:
            raise ValueError(f"{label!r} is not enrolled in the gallery.")
        return self.ids_by_name[name]

    def count(self, label: Label) -> int:
        """A person's number of samples, repeated ones included."""
        return sum(len(self._samples_by_id[person]) for person in self.ids_of(label))

    def adding(self, labelled: Iterable[tuple[Label, Packed]], skip_known: bool) -> "People":
        """With more samples. A name that is new gets a new id."""
        names, entries = dict(self.names), list(self.entries)
        ids = {name: own[0] for name, own in self.ids_by_name.items()}
        known = {(person.id, one.digest) for person in self.enrolled for one in person.samples}
        for label, sample in labelled:
            person = ids.setdefault(canonical(label), _new_id())
            names.setdefault(person, label)
            if not skip_known or (person, sample.digest) not in known:
                entries.append(Entry(person, sample))
                known.add((person, sample.digest))
        return replace(self, names=names, entries=entries).settled()

    def with_background(self, labelled: Iterable[tuple[Label, Packed]]) -> "People":
        """With another background, whose names are forgotten."""
        ids: dict[Label, str] = {}
        added = [Entry(ids.setdefault(canonical(name), _new_id()), one) for name, one in labelled]
        names = self.names | dict.fromkeys(ids.values())
        both = replace(self, names=names, entries=self.entries + added)
        return both.without(person.id for person in self.background).settled()

    def without(self, ids: Iterable[str]) -> "People":
        """Without these ids and their samples."""
        gone = self.names.keys() & set(ids)
        if not gone:
            return self
        names = {person: name for person, name in self.names.items() if person not in gone}
        entries = [entry for entry in self.entries if entry.person not in gone]
        columns, timing = (self.columns, self.timing) if entries else ({}, {})
        return People(names, entries, columns, self.removed | gone, timing)

    def renamed(self, old: Label, new: Label) -> "People":
        """With a person under another name. If that is someone's already, the two become one."""
        ids, new = self.ids_of(old), as_label(new)
        holders = self.ids_by_name.get(canonical(new), ids)
        name = new if holders == ids else self.names[holders[0]]
        return replace(self, names=self.names | dict.fromkeys(ids, name))

    def settled(self) -> "People":
        """Without background people who are enrolled, and without a background that is too small.

        Removing an enrolled person would otherwise leave their samples in the background.
        """
        enrolled = {one.digest for person, one in self.entries if self.names[person] is not None}
        leaving = [p for p in self.background if any(s.digest in enrolled for s in p.samples)]
        if len(self.background) - len(leaving) < FEWEST_PEOPLE:
            leaving = self.background
        return self.without(person.id for person in leaving)

    @cached_property
    def _samples_by_id(self) -> dict[str, list[Packed]]:
        samples: dict[str, list[Packed]] = {person: [] for person in self.names}
        for person, sample in self.entries:
            samples[person].append(sample)
        return samples

    def _person(self, ids: list[str]) -> Person:
        distinct = {one.digest: one for person in ids for one in self._samples_by_id[person]}
        return Person(ids[0], self.names[ids[0]], [distinct[key] for key in sorted(distinct)])


def in_content_order(people: Iterable[Person]) -> list[Person]:
    """An order that is as good as random, and depends on neither names nor time of enrolment."""
    return sorted(people, key=lambda person: person.samples[-1].digest[::-1])


def evenly(items: Sequence[Any], most: int) -> list[Any]:
    """At most so many items, evenly spaced."""
    count = min(len(items), most)
    return [items[number * len(items) // count] for number in range(count)]


def samples_and_owners(people: list[Person]) -> tuple[list[Packed], Ints]:
    """All the people's samples, and for each the position of its person."""
    owners = np.repeat(np.arange(len(people)), [len(person.samples) for person in people])
    return [sample for person in people for sample in person.samples], owners


def _new_id() -> str:
    return secrets.token_hex(8)
