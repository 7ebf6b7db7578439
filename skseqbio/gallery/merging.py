"""Apply one gallery object's changes to a file that others may have changed meanwhile."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from skseqbio._errors import SkippedDataWarning
from skseqbio._samples import is_same_rate
from skseqbio.gallery.labels import Label, canonical
from skseqbio.gallery.people import People

_REMOVED = object()


class Snapshot(NamedTuple):
    """What a file held when a gallery last read or wrote it. The gallery's changes start here."""

    names: dict[str, Label | None]
    samples: list[tuple[str, str]]  #: Each sample's person and digest.
    removed: frozenset[str]
    false_accept_rate: float

    @classmethod
    def of(cls, people: People, false_accept_rate: float) -> "Snapshot":
        """Note the people, without keeping their samples in memory."""
        return cls(people.names, _samples(people), people.removed, false_accept_rate)


class ConflictError(ValueError):
    """Saving would lose samples or mix up people. The message completes "the file holds ..."."""


def apply_changes(before: Snapshot, ours: People, stored: People) -> People:
    """The ``stored`` people, after the changes that led from ``before`` to ``ours``."""
    if Snapshot.of(stored, before.false_accept_rate) == before:
        return ours
    named = {id_: name for id_, name in ours.names.items() if before.names.get(id_, ...) != name}
    enrolled = {id_ for id_, _ in Counter(_samples(ours)) - Counter(before.samples)}
    removed = ours.removed - before.removed
    changed = (named.keys() | enrolled | removed) & before.names.keys()
    if changed - stored.names.keys() - stored.removed:
        raise ConflictError("another gallery than the one that was loaded")
    removed |= stored.removed
    names = {id_: name for id_, name in (stored.names | named).items() if id_ not in removed}

    # A sample that both writers have added is stored once.
    earlier, theirs = _numbered(before.samples, names), _numbered(_samples(stored), names)
    entries = [stored.entries[index] for index in theirs.values()]
    entries += [
        ours.entries[index]
        for key, index in _numbered(_samples(ours), names).items()
        if key not in earlier and key not in theirs
    ]
    columns = ours.columns | stored.columns
    if columns != stored.columns | ours.columns:
        raise ConflictError("samples of another layout")
    timing = ours.timing | stored.timing
    if "rate" in timing and not is_same_rate(
        ours.timing.get("rate", timing["rate"]), timing["rate"]
    ):
        raise ConflictError("samples of another sampling rate")
    merged = People(names, entries, columns, removed, timing)
    _check_identities(before, ours, stored, merged)
    if lost := [str(ours.names[id_]) for id_ in enrolled & removed]:
        message = f"The new samples of {', '.join(lost)} were not saved: someone has removed them."
        warnings.warn(message, SkippedDataWarning, stacklevel=2)
    return merged.settled()


def replace_without_loss(ours: People, stored: People, seen: list[Snapshot]) -> People:
    """Our people in place of those of a file that we did not load, if that loses no sample.

    The file may be a copy of ours. Whoever was removed from either stays removed.
    """
    kept = ours.without(stored.removed).settled()
    known = {
        (canonical(snapshot.names[person]), digest)
        for snapshot in [Snapshot.of(ours, 0), *seen]
        for person, digest in snapshot.samples
    }
    for person, sample in stored.without(ours.removed).entries:
        if (canonical(stored.names[person]), sample.digest) not in known:
            raise ConflictError("another gallery's samples")
    return replace(kept, removed=kept.removed | stored.removed)


def _check_identities(before: Snapshot, ours: People, stored: People, merged: People) -> None:
    """Refuse changes that would together split one person, or make one of two."""
    for writer in (ours, stored):
        for name, ids in writer.ids_by_name.items():
            if len({canonical(merged.names.get(id_, _REMOVED)) for id_ in ids}) > 1:
                raise ConflictError(f"a change to {name!r} that conflicts with a merge of names")
    for name, ids in merged.ids_by_name.items():
        was_renamed = any(canonical(before.names.get(id_, name)) != name for id_ in ids)
        if was_renamed and not any(
            set(ids) <= set(writer.ids_by_name.get(name, ())) for writer in (ours, stored)
        ):
            raise ConflictError(f"another person named {name!r}")
    if not any(_background(merged) <= _background(writer) for writer in (ours, stored)):
        raise ConflictError("another background")


def _samples(people: People) -> list[tuple[str, str]]:
    return [(person, sample.digest) for person, sample in people.entries]


def _background(people: People) -> set[str]:
    return {sample.digest for person in people.background for sample in person.samples}


def _numbered(samples: list[tuple[str, str]], names: dict[str, Any]) -> dict[Any, int]:
    """The index of each sample whose person remains, by name, digest and number of the repeat."""
    repeats: Counter[Any] = Counter()
    indices = {}
    for index, (person, digest) in enumerate(samples):
        if person in names:
            key = canonical(names[person]), digest
            indices[key, repeats[key]] = index
            repeats[key] += 1
    return indices
