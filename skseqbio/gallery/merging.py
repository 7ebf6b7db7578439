"""Join the changes that two writers have made to one gallery."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from skseqbio.gallery.entries import Entry, turns, widths
from skseqbio.gallery.names import Label, identity
from skseqbio.gallery.people import People

Keys = list[tuple[Label, str]]


class Base(NamedTuple):
    """What a file held when a gallery last read or wrote it."""

    keys: Keys
    background_keys: Keys
    false_accept_rate: float


class ConflictError(ValueError):
    """Merging would lose samples. The message completes "the file holds ..."."""


def merge(base: Base, ours: People, theirs: People) -> People:
    """Apply to ``theirs`` the changes that led from ``base`` to ``ours``."""
    if (theirs.keys, theirs.background_keys) == base[:2]:
        return ours
    background = theirs.background
    if ours.background_keys != base.background_keys:
        if theirs.background_keys not in (base.background_keys, ours.background_keys):
            raise ConflictError("another background")
        background = ours.background
    columns = ours.columns | theirs.columns
    merged = People([], background, columns).holding(_merge_entries(base.keys, ours, theirs))
    ends = merged.entries[:1] + merged.entries[-1:] + merged.background[:1]
    fit_together = all(widths(entry.layout) == widths(ends[0].layout) for entry in ends)
    if ends and not (fit_together and columns == theirs.columns | ours.columns):
        raise ConflictError("samples of another layout")
    return merged


def holds_more(theirs: People, known: Iterable[Keys]) -> bool:
    """Whether replacing ``theirs`` would lose a sample that is in none of the ``known`` lists."""
    return bool(set(theirs.keys + theirs.background_keys).difference(*known))


def _merge_entries(base: Keys, ours: People, theirs: People) -> list[Entry]:
    new_names = _renames(base, ours)

    def numbered(keys: Keys) -> list[tuple[Label, str, int]]:
        keys = [(identity(new_names.get(identity(label), label)), digest) for label, digest in keys]
        return [(*key, turn) for key, turn in zip(keys, turns(keys), strict=True)]

    before, our_entries = (
        set(numbered(base)),
        dict(zip(numbered(ours.keys), ours.entries, strict=True)),
    )
    lost = before - our_entries.keys()
    removed = {name for name, _, _ in lost}
    # The other writer may have renamed someone whom we removed.
    erased = {digest for _, digest, _ in lost} - {digest for _, digest in ours.keys}
    kept = {
        key: entry._replace(label=new_names.get(identity(entry.label), entry.label))
        for key, entry in zip(numbered(theirs.keys), theirs.entries, strict=True)
        if key[0] not in removed and (entry.digest not in erased or key in before)
    }
    added = {key: e for key, e in our_entries.items() if key not in before or key[0] in removed}
    return list((kept | added).values())


def _renames(base: Keys, ours: People) -> dict[Label, Label]:
    """The new label of each name that is gone, if all its samples are now one other person's."""
    known = set(base)
    moved_to = {digest: label for label, digest in ours.keys if (label, digest) not in known}
    homes = defaultdict(set)
    for label, digest in base:
        if identity(label) not in ours.places:
            homes[identity(label)].add(moved_to.get(digest))
    return {name: new for name, (new, *others) in homes.items() if new is not None and not others}
