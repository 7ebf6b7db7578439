"""Load sequences from a table or ``.npy`` file each."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np
from sklearn.utils import Bunch

from skseqbio._errors import SkippedDataWarning, UnreadableFileError
from skseqbio._types import Floats
from skseqbio.datasets._columns import find_clocks, is_time, numbered, with_columns
from skseqbio.datasets._folders import Source, existing_folder, files_by_folder, some, source_at
from skseqbio.datasets._layout import LabelRule, Layout, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.datasets._table_files import Table, read_table

TABLE_SUFFIXES = {".csv", ".dat", ".npy", ".tab", ".tsv", ".txt"}
SEQUENCE_LAYOUT = Layout("tables", "person/sample.csv", takes_label_rule=True)
_SPREADSHEET_SUFFIXES = {".numbers", ".ods", ".parquet", ".xls", ".xlsx"}
_NOTES = ("readme", "license", "licence", "notes")


def load_sequences(
    path: str | os.PathLike[str],
    pattern: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    label_rule: LabelRule | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load a folder for each person, with a CSV, TSV, text or ``.npy`` file for each sample.

    A row is a frame. Columns are matched by name. A clock or a row number would identify the
    recording, so it is left out, with a `SkippedDataWarning`.

    Parameters
    ----------
    path, pattern, label_rule, skip_unreadable, n_jobs, verbose
        As in `load_faces`.
    columns : list of str, optional
        Exactly the columns to read, in this order. Without a header, their names are
        ``"column 1"``, ``"column 2"`` and so on.

    Returns
    -------
    Bunch
        As from `load_faces`, with the names of the features as ``columns``. Each sample is an array
        of shape (n_frames, n_features).
    """
    root = existing_folder(path, SEQUENCE_LAYOUT.expected)
    tables = read_all(
        read_sequence,
        *labelled(find_sequences(root), root, pattern, SEQUENCE_LAYOUT, label_rule),
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    return with_matched_columns(tables, columns)


def find_sequences(root: Path) -> list[Source]:
    """Every table from ``root`` down."""
    files = (file for _, files in files_by_folder(root) for file in files)
    return [
        source_at(file, root)
        for file in files
        if file.suffix.lower() in TABLE_SUFFIXES | _SPREADSHEET_SUFFIXES
        and file.stem.lower() not in _NOTES
    ]


def read_sequence(source: Source) -> Reading:
    """One file's `Table`."""
    if source.path.suffix.lower() in _SPREADSHEET_SUFFIXES:
        return Reading(skipped={source.name: "save it as CSV"})
    return Reading({source.name: read_table(source.path)})


def with_matched_columns(loaded: Bunch, columns: Sequence[str] | None) -> Bunch:
    """Turn loaded tables into arrays of the same features."""
    tables = _with_names(loaded.data, columns)
    if columns is None:
        names = _common_names(tables)
        dates = {name for table in tables for name in table.dates}
        clocks = find_clocks(names, [_in_time_order(t)[:, _places(t, names)] for t in tables])
        columns = [name for name in names if name not in dates and name not in clocks]
        if not columns:
            raise UnreadableFileError(tables[0].file, "it holds nothing but a clock")
        if left_out := [name for name in names if name not in columns]:
            message = (
                f"Left out {some(left_out, 5)}: a clock or a row number would identify the "
                "recording. To keep a column, name the columns to read."
            )
            warnings.warn(message, SkippedDataWarning, stacklevel=3)
            loaded.skipped |= dict.fromkeys(left_out, "a column that is a clock or a row number")
    loaded.columns = columns = list(columns)
    loaded.data = [with_columns(_features(table, columns), columns) for table in tables]
    return loaded


def _key(name: str) -> str:
    return " ".join(normalize("NFC", name).casefold().split())


def _with_names(tables: list[Table], columns: Sequence[str] | None) -> list[Table]:
    """The tables, of which those without a header take the names that all others agree on."""
    if all(table.has_header for table in tables):
        return tables
    headers = {tuple(table.names) for table in tables if table.has_header}
    if (
        not headers
        and columns
        and not set(columns) <= set(numbered(max(len(t.names) for t in tables)))
    ):
        headers = {tuple(columns)}
    named = []
    for table in tables:
        fitting = [list(header) for header in headers if len(header) == len(table.names)]
        if headers and not table.has_header and len(fitting) != 1:
            raise UnreadableFileError(
                table.file,
                f"it has no header, so its {len(table.names)} columns cannot be matched with "
                f"{', '.join(min(headers))}",
            )
        named.append(
            table._replace(names=fitting[0]) if fitting and not table.has_header else table
        )
    return named


def _common_names(tables: list[Table]) -> list[str]:
    """The usual header. Another table may have a clock more, but no feature."""
    headers = Counter(tuple(table.names) for table in tables)
    usual = headers.most_common(1)[0][0]
    known = set(map(_key, usual))
    for table in {tuple(table.names): table for table in tables}.values():
        clocks = find_clocks(table.names, [table.values]) + table.dates
        if extra := [n for n in table.names if _key(n) not in known and n not in clocks]:
            reason = (
                f"it has the columns {', '.join(extra)}, but other files have {', '.join(usual)}"
            )
            raise UnreadableFileError(table.file, reason)
    return list(usual)


def _places(table: Table, columns: list[str]) -> list[int] | slice:
    if table.names == columns:
        return slice(None)
    place = {_key(name): at for at, name in enumerate(table.names)}
    place |= {name: at for at, name in enumerate(table.names)}
    if missing := [name for name in columns if name not in place and _key(name) not in place]:
        reason = f"it lacks {', '.join(missing)}: its columns are {', '.join(table.names)}"
        raise UnreadableFileError(table.file, reason)
    return [place[name if name in place else _key(name)] for name in columns]


def _in_time_order(table: Table) -> Floats:
    """The rows, reversed if the newest comes first."""
    for place, name in enumerate(table.names):
        if is_time(name) and ((steps := np.diff(table.values[:, place])) < 0).any():
            if not (steps > 0).any():
                return table.values[::-1]
            row = (steps < 0).argmax() + 2
            reason = f"its column {name} runs backward in row {row}; sort the rows"
            raise UnreadableFileError(table.file, reason)
    return table.values


def _features(table: Table, columns: list[str]) -> Floats:
    places = np.arange(len(table.names))[_places(table, columns)].tolist()
    # A word in a clock's column marks a row that is no frame, such as a total.
    clocks = [
        at for at, name in enumerate(table.names) if is_time(name) and name not in table.dates
    ]
    if wordy := table.texts.keys() & {*places, *clocks}:
        place = min(wordy)
        raise UnreadableFileError(
            table.file,
            f"its column {table.names[place]} holds {table.texts[place][:40]!r}, which is no "
            "number; correct it, or name the columns to read",
        )
    return (table.values if any(map(is_time, columns)) else _in_time_order(table)).take(places, 1)
