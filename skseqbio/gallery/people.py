"""The people in a gallery, their stored samples, and the changes that users make to them.

Each person has a permanent random id, and their name is an attribute of that id. When two names
are merged, both ids remain and get the same name.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from math import isfinite, prod
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from skseqbio._samples import ONLY_STREAM, Columns
from skseqbio._types import Ints
from skseqbio.datasets._columns import Timing

Label = str | int | float
#: One sample's arrays by stream name. A plain sample has the single stream ``ONLY_STREAM``.
Arrays = dict[str, NDArray[Any]]
Shapes = dict[str, list[int]]
Pair = tuple[Label, Label]

#: The smallest number of people, enrolled or in a background, from which a threshold is estimated.
MIN_PEOPLE = 5
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


class GalleryFileError(ValueError):
    """A file is damaged, is not a gallery, or comes from a newer release."""


class StoredSample(NamedTuple):
    """A sample's arrays as bytes, with a checksum."""

    digest: str  #: The checksum, which also identifies the sample.
    layout: str  #: JSON with each stream's dtype and shape.
    source: Any  #: The bytes or, for a large file, a function that reads them given the digest.

    @classmethod
    def of(cls, arrays: Arrays) -> "StoredSample":
        """Store arrays. A single contiguous array is not copied."""
        layout = json.dumps({name: [part.dtype.str, part.shape] for name, part in arrays.items()})
        pieces = [part.ravel().view(np.uint8) for part in arrays.values()]
        content = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return cls(checksum(layout, content), layout, content)

    def content(self) -> Any:
        """The bytes, checked against the digest."""
        content = self.source(self.digest) if callable(self.source) else self.source
        if checksum(self.layout, content) != self.digest:
            raise GalleryFileError("A stored sample or model is damaged.")
        return content

    def arrays(self) -> Arrays:
        """The arrays. They share their memory with the bytes."""
        return unpack(json.loads(self.layout), self.content())

    @property
    def shapes(self) -> Shapes:
        return {name: shape for name, (_, shape) in json.loads(self.layout).items()}


class Entry(NamedTuple):
    """A stored sample, and the id of its person."""

    person: str
    sample: StoredSample


class Person(NamedTuple):
    """A person as the models see them: merged ids count as one, and so do repeated samples."""

    id: str
    label: Label | None  #: None for a person in the background.
    samples: list[StoredSample]  #: Sorted by digest, so the order of enrolment has no effect.

    @property
    def digest(self) -> str:
        """A checksum of all the person's samples."""
        return checksum("".join(sample.digest for sample in self.samples))

    def limited_to(self, max_samples: int) -> "Person":
        return self._replace(samples=subsample(self.samples, max_samples))

    def excluding(self, digests: Container[str]) -> "Person":
        return self._replace(samples=[s for s in self.samples if s.digest not in digests])


@dataclass(frozen=True, eq=False)
class People:
    """The contents of a gallery. It is immutable: each change returns a new object."""

    #: The name of each id, or None for a person in the background.
    names: dict[str, Label | None] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    columns: Columns = field(default_factory=dict)
    #: The ids of removed people are kept, so that an older copy cannot bring those people back.
    removed: frozenset[str] = frozenset()
    timing: Timing = field(default_factory=Timing)

    @cached_property
    def ids_by_name(self) -> dict[Label, list[str]]:
        """The ids under each `canonical` name. The first id has the spelling that is shown."""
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
        people = (self._person([person]) for person, name in self.names.items() if name is None)
        return shuffled(person for person in people if person.samples)

    @cached_property
    def labels(self) -> list[Label]:
        return [person.label for person in self.enrolled if person.label is not None]

    @cached_property
    def shared_samples(self) -> dict[str, list[Label]]:
        """The digests of samples that are enrolled under several names, with those names."""
        holders = defaultdict(list)
        for label, person in zip(self.labels, self.enrolled, strict=True):
            for sample in person.samples:
                holders[sample.digest].append(label)
        return {digest: labels for digest, labels in holders.items() if len(labels) > 1}

    @property
    def sharing_a_sample(self) -> list[Pair]:
        """Pairs of people who have an identical sample, for up to three names per sample."""
        groups = self.shared_samples.values()
        return list(dict.fromkeys(pair for names in groups for pair in combinations(names[:3], 2)))

    @property
    def shapes(self) -> Shapes | None:
        """The shapes of the first stored sample, which new samples are checked against."""
        return self.entries[0].sample.shapes if self.entries else None

    def ids_of(self, label: Label) -> list[str]:
        """The ids of an enrolled person, however the name is spelled."""
        if (name := canonical(as_label(label))) not in self.ids_by_name:
            raise ValueError(f"{label!r} is not enrolled in the gallery.")
        return self.ids_by_name[name]

    def count(self, label: Label) -> int:
        """A person's number of samples, including repeated ones."""
        return sum(len(self._samples_by_id[person]) for person in self.ids_of(label))

    def with_samples(
        self, labelled: list[tuple[Label, StoredSample]], skip_known: bool
    ) -> "People":
        """Enrol samples. A new name gets a new id."""
        names, entries = dict(self.names), list(self.entries)
        id_of = {name: ids[0] for name, ids in self.ids_by_name.items()}
        known = {(person.id, s.digest) for person in self.enrolled for s in person.samples}
        for label, sample in labelled:
            person = id_of.setdefault(canonical(label), _new_id())
            names.setdefault(person, label)
            if not skip_known or (person, sample.digest) not in known:
                entries.append(Entry(person, sample))
                known.add((person, sample.digest))
        return replace(self, names=names, entries=entries).prune_background()

    def with_background(self, labelled: list[tuple[Label, StoredSample]]) -> "People":
        """Replace the background. The names of its people are not kept."""
        id_of: dict[Label, str] = defaultdict(_new_id)
        added = [Entry(id_of[canonical(label)], sample) for label, sample in labelled]
        names = self.names | dict.fromkeys(id_of.values())
        both = replace(self, names=names, entries=self.entries + added)
        return both.without(person.id for person in self.background).prune_background()

    def without(self, ids: Iterable[str]) -> "People":
        """Remove these ids and their samples."""
        gone = self.names.keys() & set(ids)
        if not gone:
            return self
        names = {person: name for person, name in self.names.items() if person not in gone}
        entries = [entry for entry in self.entries if entry.person not in gone]
        columns, timing = (self.columns, self.timing) if entries else ({}, Timing())
        return People(names, entries, columns, self.removed | gone, timing)

    def renamed(self, old: Label, new: Label) -> "People":
        """Rename a person. If someone else has the new name, the two become one person."""
        ids, new = self.ids_of(old), as_label(new)
        holders = self.ids_by_name.get(canonical(new), ids)
        name = new if holders == ids else self.names[holders[0]]
        return replace(self, names=self.names | dict.fromkeys(ids, name))

    def prune_background(self) -> "People":
        """Take enrolled people out of the background, and drop it if too few people remain.

        Otherwise, removing an enrolled person would leave their samples in the background.
        """
        enrolled = {s.digest for person, s in self.entries if self.names[person] is not None}
        leaving = [p for p in self.background if any(s.digest in enrolled for s in p.samples)]
        if len(self.background) - len(leaving) < MIN_PEOPLE:
            leaving = self.background
        return self.without(person.id for person in leaving)

    @cached_property
    def _samples_by_id(self) -> dict[str, list[StoredSample]]:
        samples: dict[str, list[StoredSample]] = {person: [] for person in self.names}
        for person, sample in self.entries:
            samples[person].append(sample)
        return samples

    def _person(self, ids: list[str]) -> Person:
        distinct = {s.digest: s for person in ids for s in self._samples_by_id[person]}
        return Person(ids[0], self.names[ids[0]], [distinct[key] for key in sorted(distinct)])


def as_label(label: Any) -> Label:
    """Check a label, and return it as a plain string or number."""
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, Label) or (isinstance(label, float) and not isfinite(label)):
        raise ValueError(f"A label must be text or a finite number, but one is {label!r}.")
    return label


def as_labels(y: Any, n_samples: int, what: str = "label") -> list[Label]:
    """One label for each sample. A single label stands for all."""
    labels = np.asarray(y, dtype=object)
    if labels.shape not in ((), (n_samples,)):
        raise ValueError(
            f"X holds {n_samples} samples, but the {what}s have shape {labels.shape}. "
            f"Give one {what} for each sample, or one for all. For a single sample, pass [sample]."
        )
    return [as_label(label) for label in np.broadcast_to(labels, n_samples)]


def canonical(label: Any) -> Any:
    """Give one form to names that differ only in spaces or in how an accent is encoded."""
    if not isinstance(label, str):
        return label
    return " ".join(normalize("NFC", label.translate(_INVISIBLE)).split())


def checksum(text: str, content: Any = b"") -> str:
    """The XXH3 hash of text and bytes. It detects damage, not tampering."""
    digest = xxh3_128(text.encode())
    digest.update(content)
    return digest.hexdigest()


def unpack(layout: dict[str, Any], content: Any) -> Arrays:
    """Read arrays of the given dtypes and shapes from the start of some bytes."""
    arrays, start = {}, 0
    for name, (dtype, shape) in layout.items():
        arrays[name] = np.frombuffer(content, dtype, prod(shape), start).reshape(shape)
        start += arrays[name].nbytes
    return arrays


def as_input(samples: Iterable[Arrays]) -> list[Any]:
    """The samples in the form that estimators take: plain arrays, or dicts of streams."""
    return [arrays[ONLY_STREAM] if list(arrays) == [ONLY_STREAM] else arrays for arrays in samples]


def load_samples(samples: Iterable[StoredSample]) -> list[Any]:
    """Stored samples as an estimator's ``X``. They are copies, which the estimator may change."""
    return as_input({name: part.copy() for name, part in s.arrays().items()} for s in samples)


def shuffled(people: Iterable[Person]) -> list[Person]:
    """A pseudo-random order that depends on the samples, not on names or the time of enrolment."""
    return sorted(people, key=lambda person: person.samples[-1].digest[::-1])


def subsample(items: Sequence[Any], max_items: int) -> list[Any]:
    """At most ``max_items`` evenly spaced items."""
    count = min(len(items), max_items)
    return [items[number * len(items) // count] for number in range(count)]


def samples_and_owners(people: list[Person]) -> tuple[list[StoredSample], Ints]:
    """All the people's samples, and for each sample the index of its person."""
    owners = np.repeat(np.arange(len(people)), [len(person.samples) for person in people])
    return [sample for person in people for sample in person.samples], owners


def _new_id() -> str:
    return secrets.token_hex(8)
