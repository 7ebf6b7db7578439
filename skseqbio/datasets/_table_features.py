"""From the tables of many files to sequences with the same features, in order of time."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from sklearn.utils import Bunch

from skseqbio._errors import SkippedDataWarning, UnreadableFileError
from skseqbio._types import Floats
from skseqbio.datasets import _clocks
from skseqbio.datasets._dialect import READER_ADVICE
from skseqbio.datasets._folders import some
from skseqbio.datasets._reading import summarize
from skseqbio.datasets._table_files import Table, numbered
from skseqbio.datasets.resampling import at_one_rate, unit_remark

_BRACKETED_UNIT = re.compile(r" ?[(\[].*[)\]]$")
#: Without a header, a table this wide whose first column holds a few labels has a series per row.
_SHORTEST_SERIES = 15
_OTHER_FILES_ADVICE = (
    "choose one kind of file with a pattern such as '*/{name}', or join a recording's files with "
    "load_sequences(reader=...)"
)


class TableOptions(NamedTuple):
    """The arguments of `load_sequences` that say what to make of the tables."""

    columns: Sequence[str] | None = None
    rate: float | None = None
    time_unit: str | None = None
    #: Whether, without a ``rate``, each recording keeps its own.
    keeps_rates: bool = False
    #: Whether a file without a header may have no other signals than the ``columns``.
    has_only_those: bool = False


class _Clocks(NamedTuple):
    """The places of some columns, in the tables that have one header."""

    clocks: list[int]
    one_way: list[int]  #: Those that are kept, though they run one way.


def as_sequences(loaded: Bunch, options: TableOptions, skip_unreadable: bool) -> Bunch:
    """Turn loaded tables into arrays of the same features, at one sampling rate."""
    tables = _with_borrowed_names(loaded.data, options.columns)
    by_header = defaultdict(list)
    for table in tables:
        by_header[tuple(table.names)].append(table)
    found = {names: _find_clocks(own, options.columns) for names, own in by_header.items()}
    # By rows, since an export may have more files about the device than of its signals.
    usual = max(by_header, key=lambda names: sum(len(table.values) for table in by_header[names]))
    signals = [name for place, name in enumerate(usual) if place not in found[usual].clocks]
    columns = list(signals if options.columns is None else options.columns)

    results, errors = {}, {}
    for index, table in enumerate(tables):
        clocks = found[tuple(table.names)].clocks
        try:
            places = _feature_places(table, clocks, columns, options, by_header[usual][0])
            results[index] = _frames_and_rate(table, clocks, places, options)
        except UnreadableFileError as error:
            if not skip_unreadable:
                raise
            errors[str(loaded.names[index])] = error.reason
    if errors and not results:
        raise ValueError(f"Nothing is left to use. {summarize(errors)}")
    if errors:
        warnings.warn(summarize(errors), SkippedDataWarning, stacklevel=3)
    loaded.skipped |= errors
    for key in ("target", "names", "groups"):
        loaded[key] = loaded[key][list(results)]
    loaded.data, rates = map(list, zip(*results.values(), strict=True))
    loaded.columns, remark = columns, ""
    if options.columns is None:
        left_out, one_way = ([usual[place] for place in own] for own in found[usual])
        remark = unit_remark(rates) if left_out else ""
        advice = f"To keep a column, name the columns to read. {remark}"
        loaded.skipped |= report_clocks(left_out, one_way, advice)
    return at_one_rate(loaded, rates, options.rate, keep_rates=options.keeps_rates, said=remark)


def report_clocks(clocks: list[str], one_way: list[str], advice: str = "") -> dict[str, str]:
    """Warn of the columns that are left out, and of those that may be clocks but are kept."""
    if clocks:
        message = (
            f"Left out {some(clocks, 5)}: a clock or a row number would identify the recording."
        )
        warnings.warn(f"{message} {advice}".strip(), SkippedDataWarning, stacklevel=4)
    if one_way:
        message = (
            f"Kept {some(one_way, 5)}, which runs one way only. A clock would identify the "
            "recording, so if it is one, rename it to 'time'."
        )
        warnings.warn(message, stacklevel=4)
    return dict.fromkeys(clocks, "a column that is a clock or a row number")


def _with_borrowed_names(tables: list[Table], columns: Sequence[str] | None) -> list[Table]:
    """The tables, of which those without a header take the only names that suit their width."""
    headers = {tuple(table.names) for table in tables if table.has_header}
    if not headers and columns and not all(re.fullmatch(r"column \d+", name) for name in columns):
        headers = {tuple(columns)}

    def named(table: Table) -> Table:
        fitting = [list(header) for header in headers if len(header) == len(table.names)]
        return replace(table, names=fitting[0]) if len(fitting) == 1 else table

    return [table if table.has_header else named(table) for table in tables]


def _find_clocks(tables: list[Table], columns: Sequence[str] | None) -> _Clocks:
    names, dates = tables[0].names, {place for table in tables for place in table.dates}
    clocks, one_way = _clocks.find_clocks(
        names, [table.values for table in tables], dates, are_named=names != numbered(len(names))
    )
    # A column that is asked for is a signal, unless its name says otherwise.
    signals = {p for p in clocks if names[p] in (columns or ()) and not _clocks.is_time(names[p])}
    return _Clocks([place for place in clocks if place not in signals - dates], one_way)


def _feature_places(
    table: Table, clocks: list[int], columns: list[str], options: TableOptions, usual: Table
) -> list[int]:
    """Where a table has each of the columns. Unless they were named, it may have no others."""
    if not columns:
        raise UnreadableFileError(table.file, "it holds nothing but a clock")
    places = [_place_of(name, table.names) for name in columns]
    lacking = [name for name, place in zip(columns, places, strict=True) if place is None]
    used = {*places, *clocks}
    others = [name for place, name in enumerate(table.names) if place not in used]
    takes_all = options.columns is None or (options.has_only_those and not table.has_header)
    reason = None
    if not table.has_header and (lacking or (others and takes_all)):
        reason = (
            f"it has no header, so its {len(table.names)} columns cannot be matched with "
            f"{', '.join(columns)}; give it one, or name the columns to read"
        )
    elif others and takes_all:
        reason = (
            f"it has the columns {', '.join(others)}, but {usual.file.name} has "
            f"{', '.join(usual.names)}; {_OTHER_FILES_ADVICE.format(name=usual.file.name)}"
        )
    elif lacking:
        reason = f"it lacks {', '.join(lacking)}: its columns are {', '.join(table.names)}"
    elif options.columns is None and _has_a_series_per_row(table):
        reason = (
            "each row seems to be a label and a whole series, as in the UCR archive; if so, pass "
            "np.loadtxt(file)[:, 1:] to the estimator, and if not, name the columns to read"
        )
    if reason:
        raise UnreadableFileError(table.file, reason)
    return [place for place in places if place is not None]


def _place_of(name: str, names: list[str]) -> int | None:
    """Case and spaces do not matter. Nor does a unit in brackets, if only one name has it."""
    if name in names:
        return names.index(name)
    wanted, *keys = (" ".join(normalize("NFC", n).casefold().split()) for n in [name, *names])
    bare = _BRACKETED_UNIT.sub("", wanted)
    found = [p for p, key in enumerate(keys) if key == wanted] or [
        p for p, key in enumerate(keys) if key == bare or _BRACKETED_UNIT.sub("", key) == wanted
    ]
    return found[0] if len(found) == 1 else None


def _has_a_series_per_row(table: Table) -> bool:
    if table.has_header or table.line_numbers is None or len(table.names) <= _SHORTEST_SERIES:
        return False
    n_labels, n_values = (len(np.unique(table.values[:, p])) for p in (0, len(table.names) // 2))
    return not (table.values[:, 0] % 1).any() and 2 * n_labels <= n_values


def _frames_and_rate(
    table: Table, clocks: list[int], places: list[int], options: TableOptions
) -> tuple[Floats, _clocks.Rate | None]:
    """The features in order of time, and what the clock shows."""
    # A word in a clock's column marks a row that is no frame, such as a total.
    if wordy := table.texts.keys() & {*places, *clocks}:
        row, text = table.texts[place := min(wordy)]
        is_all_text = np.isnan(table.values[:, place]).all() and place not in clocks
        advice = "name the columns to read, or " if is_all_text and options.columns is None else ""
        raise UnreadableFileError(
            table.file,
            f"its column {table.names[place]} holds {text[:40]!r} in {table.locate(row)}, which is "
            f"no {'time' if place in table.dates else 'number'}; {advice}{READER_ADVICE}",
        )
    frames = table.values.take(places, axis=1)
    if not clocks:
        return frames, None
    place = _clocks.finest_clock(table.values, clocks)
    clock, name = table.values[:, place], table.names[place]
    direction = -1 if _clocks.runs_backward(clock) else 1
    if _clocks.is_time(name) or place in table.dates:
        for row in np.flatnonzero(direction * np.diff(clock) < 0)[:1] + 1:
            reason = f"its column {name} runs backward in {table.locate(row)}; sort the rows"
            raise UnreadableFileError(table.file, reason)
    stated = _clocks.stated_unit(" ".join([name, *table.units[place : place + 1]]))
    unit = "s" if place in table.dates else stated or options.time_unit
    return frames[::direction], _clocks.rate_of(clock[::direction], unit)
