"""Enrolled samples, and how two diverged lists of them are merged."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._samples import (
    ONLY_STREAM,
    as_samples,
    as_streams,
    as_walks,
    split_streams,
)

Label = str | int | float
#: A sample's arrays by stream name; a plain sample has the one stream ``ONLY_STREAM``.
Parts = dict[str, NDArray[Any]]
#: Label, digest of the content, and how many equal entries came before.
Key = tuple[Label, bytes, int]


@dataclass(frozen=True, eq=False)
class Entry:
    """One enrolled sample, as it left the stateless steps."""

    label: Label
    parts: Parts

    @cached_property
    def digest(self) -> bytes:
        """Equal for equal samples."""
        digest = hashlib.sha256()
        for name, part in self.parts.items():
            digest.update(ascii((name, part.dtype.name, part.shape)).encode() + part.tobytes())
        return digest.digest()


def as_label(label: Any) -> Label:
    """A label as plain text or a plain number."""
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, Label) or (isinstance(label, float) and not math.isfinite(label)):
        raise ValueError(f"A label must be text or a finite number, but one is {label!r}.")
    return label


def as_labels(y: Any, n_samples: int) -> list[Label]:
    """One label for each sample; a single label stands for all."""
    labels = np.asarray(y, dtype=object)
    if labels.shape not in ((), (n_samples,)):
        raise ValueError(
            f"X holds {n_samples} samples, but the labels have shape {labels.shape}. "
            "Give one label for each sample, or one for all. For a single sample, pass [sample]."
        )
    return [as_label(label) for label in np.broadcast_to(labels, n_samples)]


def sorted_labels(entries: Iterable[Entry]) -> list[Label]:
    """The distinct labels: numbers, then text."""
    return sorted({entry.label for entry in entries}, key=lambda x: (isinstance(x, str), x))


def as_parts(X: Any, like: Parts | None) -> list[Parts]:
    """Checked copies of the samples, which must fit one model with each other and ``like``."""
    samples = as_samples(X)
    streams = split_streams(samples, like)
    if not all(isinstance(name, str) for name in streams):
        raise ValueError(f"Streams must be named by text, but X[0] has {list(streams)}.")
    for name, given in streams.items():
        # Frames are still images where a StreamUnion that learns comes next.
        if np.ndim(given[0] if like is None else like[name]) == 3:
            checked = list(as_walks(given))
        else:
            widths = None if like is None else {name: layout(like)[name]}
            checked = as_streams([{name: part} for part in given], widths)[name]
        streams[name] = list(map(_copy, given, checked))
    return [dict(zip(streams, parts, strict=True)) for parts in zip(*streams.values(), strict=True)]


def as_input(samples: list[Parts]) -> list[Any]:
    """The samples as a pipeline's steps take them."""
    return [parts[ONLY_STREAM] if list(parts) == [ONLY_STREAM] else parts for parts in samples]


def layout(parts: Parts) -> dict[str, int]:
    """Each stream's number of features, which all samples of a gallery share."""
    return {name: part.shape[1] if part.ndim == 2 else 1 for name, part in parts.items()}


def by_key(entries: Iterable[Entry]) -> dict[Key, Entry]:
    """The entries under keys that are the same in every process."""
    seen: Counter[tuple[Label, bytes]] = Counter()
    keyed = {}
    for entry in entries:
        keyed[entry.label, entry.digest, seen[entry.label, entry.digest]] = entry
        seen[entry.label, entry.digest] += 1
    return keyed


def merge(base: set[Key], ours: Mapping[Key, Entry], theirs: Mapping[Key, Entry]) -> list[Entry]:
    """Apply to ``theirs`` the removals and enrolments that led from ``base`` to ``ours``."""
    removed = {label for label, _, _ in base - ours.keys()}
    kept = {key: entry for key, entry in theirs.items() if entry.label not in removed}
    added = {key: entry for key, entry in ours.items() if key not in base or entry.label in removed}
    return list((kept | added).values())


def _copy(given: Any, checked: NDArray[Any]) -> NDArray[Any]:
    """The checked values in the given dtype, if it is a plain one; a series stays flat."""
    is_plain = type(given) is np.ndarray and given.dtype.kind in "biuf" and given.itemsize <= 8
    part = checked.astype(given.dtype.name if is_plain else checked.dtype.name, order="C")
    return part.ravel() if np.ndim(given) == 1 else part
