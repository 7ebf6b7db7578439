"""One stored sample, as it left the pipeline's stateless steps."""

from collections import Counter
from collections.abc import Iterable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from skseqbio._samples import (
    ONLY_STREAM,
    as_dicts,
    as_samples,
    as_streams,
    as_symbols,
    as_walks,
    holds_text,
    split_streams,
)
from skseqbio.gallery.errors import GalleryFileError
from skseqbio.gallery.names import Label

#: A sample's arrays by stream name; a plain sample has the one stream ``ONLY_STREAM``.
Parts = dict[str, NDArray[Any]]
#: Each stream's dtype and shape.
Layout = dict[str, tuple[str, list[int]]]


class Entry(NamedTuple):
    """A sample as bytes, which may still lie on disk."""

    label: Label
    layout: Layout
    content: NDArray[np.uint8]
    digest: str  #: Equal for equal samples.

    @classmethod
    def of(cls, label: Label, parts: Parts) -> "Entry":
        """Pack a sample."""
        layout = {name: (part.dtype.str, list(part.shape)) for name, part in parts.items()}
        content = np.concatenate([part.reshape(-1).view(np.uint8) for part in parts.values()])
        return cls(label, layout, content, _digest(layout, content))

    def check(self) -> None:
        """Raise `GalleryFileError` if the bytes are not those that were enrolled."""
        if _digest(self.layout, self.content) != self.digest:
            raise GalleryFileError(f"A stored sample of {self.label!r} is damaged.")

    def parts(self) -> Parts:
        """A copy of the sample's arrays."""
        self.check()
        parts, start = {}, 0
        for name, (dtype, shape) in self.layout.items():
            parts[name] = (
                np.frombuffer(self.content, dtype, prod(shape), start).reshape(shape).copy()
            )
            start += parts[name].nbytes
        return parts


def as_parts(X: Any, like: Layout | None) -> list[Parts]:
    """The samples, checked to fit one model with each other and with ``like``."""
    streams = split_streams(as_samples(X), like)
    if not all(isinstance(name, str) for name in streams):
        raise ValueError(f"Streams must be named by text, but X[0] has {list(streams)}.")
    for name, given in streams.items():
        if holds_text(given[0]):
            streams[name] = list(map(as_symbols, given))
            continue
        # Frames are still images where a StreamUnion that learns comes next.
        if (np.ndim(given[0]) if like is None else len(like[name][1])) == 3:
            checked = list(as_walks(given))
        else:
            width = None if like is None else {name: widths(like)[name]}
            checked = as_streams([{name: part} for part in given], width, keep_float32=True)[name]
        streams[name] = list(map(_as_given, given, checked))
    return as_dicts(streams)


def as_input(samples: Iterable[Parts]) -> list[Any]:
    """The samples as a pipeline's steps take them."""
    return [parts[ONLY_STREAM] if list(parts) == [ONLY_STREAM] else parts for parts in samples]


def samples_of(entries: Iterable[Entry]) -> list[Any]:
    """The entries as a pipeline's steps take them."""
    return as_input(entry.parts() for entry in entries)


def widths(layout: Layout) -> dict[str, int]:
    """Each stream's number of features, which all samples of a gallery share."""
    return {name: shape[1] if len(shape) == 2 else 1 for name, (_, shape) in layout.items()}


def turns(values: Iterable[Any]) -> list[int]:
    """For each value, how many equal ones came before it."""
    seen: Counter[Any] = Counter()
    found = []
    for value in values:
        found.append(seen[value])
        seen[value] += 1
    return found


def evenly(items: Any, most: int) -> list[Any]:
    """At most so many items, evenly spaced."""
    count = min(len(items), most)
    return [items[number * len(items) // count] for number in range(count)]


def by_person(entries: Iterable[Entry]) -> dict[Label, list[Entry]]:
    """Each person's distinct samples."""
    people: dict[Label, dict[str, Entry]] = {}
    for entry in entries:
        people.setdefault(entry.label, {})[entry.digest] = entry
    return {label: list(own.values()) for label, own in people.items()}


def _digest(layout: Layout, content: NDArray[np.uint8]) -> str:
    digest = xxh3_128(ascii([(name, *form) for name, form in layout.items()]).encode())
    digest.update(content.data)
    return digest.hexdigest()


def _as_given(given: Any, checked: NDArray[Any]) -> NDArray[Any]:
    """The checked values in the given dtype, if it is a plain one; a series stays flat."""
    is_plain = type(given) is np.ndarray and given.dtype.kind in "biuf" and given.itemsize <= 8
    part = np.ascontiguousarray(checked, given.dtype.name if is_plain else checked.dtype.name)
    return part.ravel() if np.ndim(given) == 1 else part
