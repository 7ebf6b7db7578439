"""Merge a gallery's changes into a file that other writers may have changed in the meantime."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from skseqbio._errors import SkippedDataWarning
from skseqbio._samples import is_same_rate
from skseqbio.datasets._columns import Timing
from skseqbio.gallery.people import Label, People, canonical

_ABSENT = object()  # In place of the name of an unknown id, since None means the background.


class Snapshot(NamedTuple):
    """What a file held when a gallery last read or wrote it, without the samples' contents."""

    names: dict[str, Label | None]
    samples: list[tuple[str, str]]  #: Each sample's person and digest.
    removed: frozenset[str]
    false_accept_rate: float

    @classmethod
    def of(cls, people: People, false_accept_rate: float) -> "Snapshot":
        return cls(people.names, _samples(people), people.removed, false_accept_rate)


class ConflictError(ValueError):
    """Saving would lose samples or mix up people. The message completes "the file holds ..."."""


def merge(before: Snapshot, ours: People, stored: People) -> People:
    """A three-way merge: apply the changes from ``before`` to ``ours`` to the ``stored`` people."""
    if Snapshot.of(stored, before.false_accept_rate) == before:
        return ours
    named = {id_: n for id_, n in ours.names.items() if before.names.get(id_, _ABSENT) != n}
    with_new_samples = {id_ for id_, _ in Counter(_samples(ours)) - Counter(before.samples)}
    removed = ours.removed - before.removed
    changed = (named.keys() | with_new_samples | removed) & before.names.keys()
    if changed - stored.names.keys() - stored.removed:
        raise ConflictError("another gallery than the one that was loaded")
    removed |= stored.removed
    names = {id_: name for id_, name in (stored.names | named).items() if id_ not in removed}

    # A sample that both writers have added is stored once.
    earlier, theirs = _index_samples(before.samples, names), _index_samples(_samples(stored), names)
    entries = [stored.entries[index] for index in theirs.values()]
    for key, index in _index_samples(_samples(ours), names).items():
        if key not in earlier and key not in theirs:
            entries.append(ours.entries[index])

    columns = ours.columns | stored.columns
    if columns != stored.columns | ours.columns:
        raise ConflictError("samples of another layout")
    rate = stored.timing.rate or ours.timing.rate
    if ours.timing.rate and not is_same_rate(ours.timing.rate, rate):
        raise ConflictError("samples of another sampling rate")
    timing = Timing(rate=rate, window=stored.timing.window or ours.timing.window)
    merged = People(names, entries, columns, removed, timing)
    _check_identities(before, ours, stored, merged)
    if lost := [str(ours.names[id_]) for id_ in with_new_samples & removed]:
        message = f"The new samples of {', '.join(lost)} were not saved: someone has removed them."
        warnings.warn(message, SkippedDataWarning, stacklevel=2)
    return merged.prune_background()


def replace_without_loss(ours: People, stored: People, seen: list[Snapshot]) -> People:
    """Replace the people of a file that we did not load, provided that no sample is lost.

    The file may be a copy of ours. Anyone who was removed from either stays removed.
    """
    known = {
        (canonical(snapshot.names[person]), digest)
        for snapshot in [Snapshot.of(ours, 0), *seen]
        for person, digest in snapshot.samples
    }
    for person, sample in stored.without(ours.removed).entries:
        if (canonical(stored.names[person]), sample.digest) not in known:
            raise ConflictError("another gallery's samples")
    kept = ours.without(stored.removed).prune_background()
    return replace(kept, removed=kept.removed | stored.removed)


def _check_identities(before: Snapshot, ours: People, stored: People, merged: People) -> None:
    """Refuse changes that together would split a person, join two, or mix two backgrounds."""
    writers = ours, stored
    for writer in writers:
        for name, ids in writer.ids_by_name.items():
            if len({canonical(merged.names.get(id_, _ABSENT)) for id_ in ids}) > 1:
                raise ConflictError(f"a change to {name!r} that conflicts with a merge of names")
    for name, ids in merged.ids_by_name.items():
        was_renamed = any(canonical(before.names.get(id_, name)) != name for id_ in ids)
        if was_renamed and not any(set(ids) <= set(w.ids_by_name.get(name, ())) for w in writers):
            raise ConflictError(f"another person named {name!r}")
    if not any(_background(merged) <= _background(writer) for writer in writers):
        raise ConflictError("another background")


def _samples(people: People) -> list[tuple[str, str]]:
    return [(person, sample.digest) for person, sample in people.entries]


def _background(people: People) -> set[str]:
    return {sample.digest for person in people.background for sample in person.samples}


def _index_samples(samples: list[tuple[str, str]], names: dict[str, Any]) -> dict[Any, int]:
    """Map ``((name, digest), n_earlier_repeats)`` to the index, for the people in ``names``."""
    repeats: Counter[Any] = Counter()
    indices = {}
    for index, (person, digest) in enumerate(samples):
        if person in names:
            key = canonical(names[person]), digest
            indices[key, repeats[key]] = index
            repeats[key] += 1
    return indices
