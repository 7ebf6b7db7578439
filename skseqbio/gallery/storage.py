"""What a gallery file holds. Samples are the truth; the fit is a cache for one release."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import sklearn

import skseqbio
from skseqbio.gallery import disk
from skseqbio.gallery.blueprint import build
from skseqbio.gallery.entries import Entry
from skseqbio.gallery.errors import GalleryFileError
from skseqbio.gallery.fit import Fit
from skseqbio.gallery.fitted import from_data, to_data
from skseqbio.gallery.format_1 import read_format_1
from skseqbio.gallery.names import as_label
from skseqbio.gallery.people import People
from skseqbio.gallery.records import HEAD_LENGTH, MAGIC, NewRecord, Record, head, read_records
from skseqbio.gallery.vector_fit import VectorFit, new_fit

#: A file of more records is written anew, as each holds some bytes that the next outdates.
_MOST_RECORDS = 100


@dataclass(frozen=True)
class Contents:
    """A gallery as its file has it."""

    blueprint: Any
    false_accept_rate: float
    fit: Fit
    #: The file's length, if a record can be added to it.
    open_end: int | None = None


def read(path: Path, n_jobs: int | None = None, verbose: bool = False) -> Contents:
    """Read and check a gallery file. Nothing in it runs."""
    with path.open("rb") as file:
        try:
            return _read(file, n_jobs, verbose)
        # Damage surfaces as nearly any error of zipfile, json, NumPy or skops.
        except Exception as error:
            if isinstance(error, GalleryFileError) and str(path) in str(error):
                raise
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise GalleryFileError(
                f"{path} is damaged, or is not a gallery that this release can read: {cause}"
            ) from error


def write(path: Path, contents: Contents, stored: Contents | None) -> None:
    """Save, by adding to the ``stored`` contents where possible. The caller holds the lock."""
    if stored and stored.open_end and _only_adds(contents, stored):
        buffers = _record(contents, len(stored.fit.people.entries), is_first=False)
        disk.extend_file(path, stored.open_end, buffers, head(stored.open_end + _length(buffers)))
    else:
        buffers = _record(contents, 0, is_first=True)
        disk.replace_file(path, [head(HEAD_LENGTH + _length(buffers)), *buffers])


def _read(file: BinaryIO, n_jobs: int | None, verbose: bool) -> Contents:
    is_format_1 = file.read(len(MAGIC)) != MAGIC
    file.seek(0)
    records: list[Record] = []
    if is_format_1:
        header, entries = read_format_1(file)
        # Its people keep the ranks that their classifier gives them.
        header["compares_vectors"], background = False, []
    else:
        records, length, is_whole = read_records(file)
        header = records[0].header | records[-1].header
        entries = [entry for record in records for entry in _entries(record)]
        for entry in entries if is_whole else []:
            entry.check()
        background, entries = entries[: header["n_background"]], entries[header["n_background"] :]
    columns = {stream: list(names) for stream, names in header["columns"].items()}
    people = People([], background, columns).holding(entries)
    fit = new_fit(build(header["pipeline"], n_jobs), people, verbose, header["compares_vectors"])
    contents = Contents(header["pipeline"], header["false_accept_rate"], fit)
    if header.get("fitted_with") == _releases():
        with suppress(AttributeError, ImportError, TypeError, ValueError):  # It is only a cache.
            open_end = length if len(records) < _MOST_RECORDS else None
            return replace(contents, fit=_restored(fit, records, n_jobs), open_end=open_end)
    return contents


def _entries(record: Record) -> list[Entry]:
    entries, start = [], 0
    for label, layout, digest in record.header["samples"]:
        size = sum(np.dtype(dtype).itemsize * prod(shape) for dtype, shape in layout.values())
        entries.append(Entry(as_label(label), layout, record.samples[start : start + size], digest))
        start += size
    return entries


def _restored(fit: Fit, records: list[Record], n_jobs: int | None) -> Fit:
    parts: dict[str, Any] = {}
    for record in records:
        own = from_data(record.header["fit"], record.fetch, n_jobs)
        if "vectors" in parts:
            own["vectors"] = parts["vectors"] + own["vectors"]
        parts |= own
    return fit.with_parts(**parts)


def _only_adds(contents: Contents, stored: Contents) -> bool:
    new, old = contents.fit, stored.fit
    if not (
        isinstance(new, VectorFit) and isinstance(old, VectorFit) and new.trials and old.trials
    ):
        return False
    if len(old.best_scores) != len(old.people.entries):  # The stored fit is not complete.
        return False
    same_model = bool(new.people.background) or new.n_learned == old.n_learned
    return contents.blueprint == stored.blueprint and same_model and new.people.extends(old.people)


def _record(contents: Contents, n_stored: int, *, is_first: bool) -> list[Any]:
    """The record that holds all but the first ``n_stored`` entries."""
    fit, people, record = contents.fit, contents.fit.people, NewRecord()
    entries = (people.background if is_first else []) + people.entries[n_stored:]
    header = {
        "false_accept_rate": contents.false_accept_rate,
        "columns": people.columns,
        "samples": [[entry.label, entry.layout, entry.digest] for entry in entries],
    }
    parts = fit.parts_from(n_stored) if fit.trials else {}
    if is_first:
        header["pipeline"], header["n_background"] = contents.blueprint, len(people.background)
        header["compares_vectors"], header["fitted_with"] = isinstance(fit, VectorFit), _releases()
        if fit.trials:
            parts |= {"trials": fit.trials, "model": fit.model if _can_store(fit.model) else None}
    header["fit"] = to_data(parts, record.store)
    return record.buffers(header, [entry.content for entry in entries])


def _can_store(model: Any) -> bool:
    try:
        to_data(model, lambda array: None)
    except TypeError:
        return False
    return True


def _length(buffers: list[Any]) -> int:
    return sum(map(len, buffers))


def _releases() -> dict[str, str]:
    return {"skseqbio": skseqbio.__version__, "scikit-learn": sklearn.__version__}
