"""Load sequences from files that hold one table each."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from unicodedata import normalize

import numpy as np
from sklearn.utils import Bunch

from skseqbio._errors import SkippedDataWarning, UnreadableFileError
from skseqbio._types import Floats
from skseqbio.datasets import _clocks
from skseqbio.datasets._folders import (
    Contents,
    FileType,
    LabelRule,
    Source,
    all_files,
    first_few,
    load_files,
    report_skipped,
    source_at,
)
from skseqbio.datasets._table_files import Table, TableReader, numbered, read_table
from skseqbio.datasets._table_text import READER_ADVICE
from skseqbio.datasets.resampling import at_one_rate, check_timing

TABLE_SUFFIXES = {".csv", ".dat", ".npy", ".tab", ".tsv", ".txt"}
NOTE_NAMES = {"readme", "license", "licence", "notes"}
_SPREADSHEET_SUFFIXES = {".numbers", ".ods", ".parquet", ".xls", ".xlsx"}
_SENSOR = re.compile(r"(?<![a-z])(acc|gyr|mag|grav)(el|o|net|ity|(?![a-z]))", re.IGNORECASE)
_BRACKETED_UNIT = re.compile(r" ?[(\[].*[)\]]$")
#: A wider table with no header and labels in its first column is taken to hold one series per row.
#: A lower number would refuse more tables of frames whose first feature is an integer.
_SHORTEST_SERIES = 15


def load_sequences(
    path: str | os.PathLike[str],
    pattern: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    rate: float | None = None,
    time_unit: _clocks.TimeUnit | None = None,
    reader: TableReader | None = None,
    label_rule: LabelRule | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load one folder per person, with a CSV, TSV, text or ``.npy`` file for each sample.

    A row is a frame. Every line that holds data becomes a frame, or is listed in ``skipped``, or
    the file is refused. Columns are matched between files by name.

    A clock, which is a column of times or row numbers, orders the rows and gives the sampling rate.
    A model could identify the recording from it, so it is left out, with a `SkippedDataWarning`.

    Parameters
    ----------
    path, pattern, label_rule, skip_unreadable, n_jobs, verbose
        As in `load_faces`.
    columns : list of str, optional
        Read exactly these columns, in this order. Without a header, the columns are named
        ``"column 1"``, ``"column 2"`` and so on.
    rate : float, optional
        The frames per second to which recordings are resampled. By default, their most common
        rate. Events at uneven times, and files without a clock, are not resampled.
    time_unit : {"s", "ms", "us", "ns", "min"}, optional
        The unit of a clock whose file does not state it. By default, the one that gives a rate
        between 1 and 1,000 Hz.
    reader : callable, optional
        A function that reads each file, in place of the built-in parser. It gets the
        ``pathlib.Path`` of each file that ``pattern`` matches, whatever its type, and returns a
        pandas or Polars DataFrame.

    Returns
    -------
    Bunch
        As from `load_faces`, where each sample is an array of shape (n_frames, n_features). It also
        has ``columns``, the names of the features, and ``rate``, the frames per second, which is
        None without a steady clock.
    """
    check_timing(rate, time_unit)
    file_type = table_files(any_suffix=reader is not None)
    tables = load_files(
        file_type,
        partial(read_sequence, reader=reader),
        [file_type.folder(path)],
        pattern,
        label_rule=label_rule,
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    return as_sequences(tables, columns, rate, time_unit, skip_unreadable)


def table_files(any_suffix: bool = False) -> FileType:
    def find(root: Path) -> list[Source]:
        suffixes = TABLE_SUFFIXES | _SPREADSHEET_SUFFIXES
        files = (file for file in all_files(root) if any_suffix or file.suffix.lower() in suffixes)
        return [source_at(file, root) for file in files if file.stem.lower() not in NOTE_NAMES]

    return FileType(find, "tables", "person/sample.csv")


def read_sequence(source: Source, reader: TableReader | None = None) -> Contents:
    """Read one file as a `Table`, which `as_sequences` later turns into a sequence."""
    if reader is None and source.path.suffix.lower() in _SPREADSHEET_SUFFIXES:
        return Contents(skipped={source.name: "save it as CSV"})
    table = read_table(source.path, reader)
    lines = {
        f"{source.name}, line {number}": f"it is not a row of the table: {line.strip()[:40]!r}"
        for number, line in table.left_out.items()
    }
    return Contents({source.name: table}, lines)


def as_sequences(
    loaded: Bunch,
    columns: Sequence[str] | None,
    rate: float | None,
    time_unit: str | None,
    skip_unreadable: bool,
    *,
    exact_width: bool = False,
    keep_rates: bool = False,
) -> Bunch:
    """Turn loaded tables into sequences that have the same features and one sampling rate.

    With ``exact_width``, a file without a header may have no features other than ``columns``. For
    ``keep_rates``, see `at_one_rate`.
    """
    tables = _name_headerless_columns(loaded.data, columns)
    by_header = defaultdict(list)
    for table in tables:
        by_header[tuple(table.names)].append(table)
    clocks, monotonic = {}, {}
    for header, alike in by_header.items():
        clocks[header], monotonic[header] = _find_clocks(alike, columns)
    # Count rows and not files, since an export may have more files about the device than of data.
    usual = max(by_header, key=lambda header: sum(len(table.values) for table in by_header[header]))
    features = [name for index, name in enumerate(usual) if index not in clocks[usual]]
    loaded.columns = features if columns is None else list(columns)
    reference = by_header[usual][0] if columns is None else None

    results, errors = {}, {}
    for number, table in enumerate(tables):
        own_clocks = clocks[tuple(table.names)]
        try:
            indices = _match_columns(table, loaded.columns, own_clocks, reference, exact_width)
            _refuse_text(table, indices, own_clocks, are_chosen=columns is not None)
            results[number] = _frames_and_rate(table, indices, own_clocks, time_unit)
        except UnreadableFileError as error:
            if not skip_unreadable:
                raise
            errors[str(loaded.names[number])] = error.reason
    report_skipped(errors, n_kept=len(results))
    loaded.skipped |= errors
    for key in ("target", "names", "groups"):
        loaded[key] = loaded[key][list(results)]
    loaded.data, rates = map(list, zip(*results.values(), strict=True))
    if columns is None:
        advice = " To keep such a column, name the columns to read."
        loaded.skipped |= report_clocks(usual, clocks[usual], monotonic[usual], advice)
    at_one_rate(loaded, rates, rate, keep_rates)
    _warn_of_a_file_per_sensor(loaded.names)
    return loaded


def report_clocks(
    names: Sequence[str], clocks: list[int], monotonic: list[int], advice: str = ""
) -> dict[str, str]:
    """Warn of what `find_clocks` found, and return the entries for ``skipped``."""
    if clocks:
        message = (
            f"Left out {first_few((names[index] for index in clocks), 5)}: a model could identify "
            f"the recording from a clock or a row number.{advice}"
        )
        warnings.warn(message, SkippedDataWarning, stacklevel=4)
    if monotonic:
        message = (
            f"Kept {first_few((names[index] for index in monotonic), 5)}, which only rises or only "
            "falls. If it is a clock, rename it to 'time', or a model could identify the recording."
        )
        warnings.warn(message, stacklevel=4)
    return {names[index]: "a column that is a clock or a row number" for index in clocks}


def _name_headerless_columns(tables: list[Table], columns: Sequence[str] | None) -> list[Table]:
    """Give a table without a header the others' names, if exactly one header has its width."""
    headers = {tuple(table.names) for table in tables if table.has_header}
    if not headers and columns and not all(re.fullmatch(r"column \d+", name) for name in columns):
        headers = {tuple(columns)}

    def named(table: Table) -> Table:
        fitting = [list(header) for header in headers if len(header) == len(table.names)]
        return replace(table, names=fitting[0]) if len(fitting) == 1 else table

    return [table if table.has_header else named(table) for table in tables]


def _find_clocks(tables: list[Table], columns: Sequence[str] | None) -> tuple[list[int], list[int]]:
    names, dates = tables[0].names, {index for table in tables for index in table.dates}
    clocks, monotonic = _clocks.find_clocks(
        names, [table.values for table in tables], dates, are_named=names != numbered(len(names))
    )
    # A column that the user asks for is not a clock, unless it holds dates or is named like one.
    features = {c for c in clocks if names[c] in (columns or ()) and not _clocks.is_time(names[c])}
    return [index for index in clocks if index not in features - dates], monotonic


def _match_columns(
    table: Table, columns: list[str], clocks: list[int], reference: Table | None, exact_width: bool
) -> list[int]:
    """The index of each of ``columns`` in a table.

    If the user named no columns, they are those of ``reference``, and a table may have no others.
    """
    indices = [_index_of(name, table.names) for name in columns]
    lacking = [name for name, index in zip(columns, indices, strict=True) if index is None]
    used = {*indices, *clocks}
    extra = [name for index, name in enumerate(table.names) if index not in used]
    if not columns:
        reason = "it holds nothing but a clock"
    elif not table.has_header and (lacking or (extra and (reference or exact_width))):
        reason = (
            f"it has no header, so its {len(table.names)} columns cannot be matched with "
            f"{', '.join(columns)}; give it one, or name the columns to read"
        )
    elif extra and reference:
        name = reference.file.name
        reason = (
            f"it has the columns {', '.join(extra)}, but {name} has {', '.join(reference.names)}; "
            f"choose one kind of file with a pattern such as '*/{name}', or join a recording's "
            "files with load_sequences(reader=...)"
        )
    elif lacking:
        reason = f"it lacks {', '.join(lacking)}: its columns are {', '.join(table.names)}"
    elif reference and _has_a_series_per_row(table):
        reason = (
            "each row seems to be a label and a whole series, as in the UCR archive; if so, pass "
            "np.loadtxt(file)[:, 1:] to the estimator, and if not, name the columns to read"
        )
    else:
        return [index for index in indices if index is not None]
    raise UnreadableFileError(table.file, reason)


def _index_of(name: str, names: list[str]) -> int | None:
    """Find a name, ignoring case, spacing, and a bracketed unit that only one side has."""
    if name in names:
        return names.index(name)
    wanted, *keys = (" ".join(normalize("NFC", n).casefold().split()) for n in [name, *names])
    bare = _BRACKETED_UNIT.sub("", wanted)
    found = [i for i, key in enumerate(keys) if key == wanted] or [
        i for i, key in enumerate(keys) if key == bare or _BRACKETED_UNIT.sub("", key) == wanted
    ]
    return found[0] if len(found) == 1 else None


def _has_a_series_per_row(table: Table) -> bool:
    if table.has_header or table.line_numbers is None or len(table.names) <= _SHORTEST_SERIES:
        return False
    first, middle = table.values[:, 0], table.values[:, len(table.names) // 2]
    return not (first % 1).any() and 2 * len(np.unique(first)) <= len(np.unique(middle))


def _refuse_text(table: Table, features: list[int], clocks: list[int], are_chosen: bool) -> None:
    # Clocks count too: a word there marks a row that is not a frame, such as a total.
    if with_text := table.texts.keys() & {*features, *clocks}:
        index = min(with_text)
        row, text = table.texts[index]
        is_all_text = np.isnan(table.values[:, index]).all() and index not in clocks
        advice = "name the columns to read, or " if is_all_text and not are_chosen else ""
        raise UnreadableFileError(
            table.file,
            f"its column {table.names[index]} holds {text[:40]!r} in {table.locate(row)}, which is "
            f"not a {'time' if index in table.dates else 'number'}; {advice}{READER_ADVICE}",
        )


def _frames_and_rate(
    table: Table, features: list[int], clocks: list[int], time_unit: str | None
) -> tuple[Floats, _clocks.Rate | None]:
    """A table's frames, oldest first, and their sampling rate."""
    frames = table.values.take(features, axis=1)
    if not clocks:
        return frames, None
    index = _clocks.finest_clock(table.values, clocks)
    clock, name = table.values[:, index], table.names[index]
    direction = _clocks.direction(clock)
    if _clocks.is_time(name) or index in table.dates:
        goes_back = direction * np.diff(clock) < 0
        if goes_back.any():
            where = table.locate(int(goes_back.argmax()) + 1)
            reason = f"its column {name} runs backward in {where}; sort the rows"
            raise UnreadableFileError(table.file, reason)
    stated = _clocks.stated_unit(" ".join([name, *table.units[index : index + 1]]))
    unit = "s" if index in table.dates else stated or time_unit
    return frames[::direction], _clocks.rate_of(clock[::direction], unit)


def _warn_of_a_file_per_sensor(names: Sequence[str]) -> None:
    """Two sensors' files may have the same columns, and would be mistaken for two recordings."""
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for name in map(str, names):
        folder, _, file = name.rpartition("/")
        if sensor := _SENSOR.search(file):
            by_folder[folder][sensor[1].lower()] = name
    if mixed := next((files for files in by_folder.values() if len(files) > 1), None):
        message = (
            f"{first_few(mixed.values())} seem to come from different sensors, but each was loaded "
            "as a sample. Choose one with a pattern, or join them with load_sequences(reader=...)."
        )
        warnings.warn(message, stacklevel=4)
