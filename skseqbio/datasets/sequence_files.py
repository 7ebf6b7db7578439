"""Load sequences from a table or ``.npy`` file each."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sklearn.utils import Bunch

from skseqbio.datasets._clocks import TimeUnit
from skseqbio.datasets._folders import Source, existing_folder, files_by_folder, some, source_at
from skseqbio.datasets._layout import LabelRule, Layout, labelled
from skseqbio.datasets._reading import Reading, read_all
from skseqbio.datasets._table_features import TableOptions, as_sequences
from skseqbio.datasets._table_files import TableReader, read_table
from skseqbio.datasets.resampling import check_timing

TABLE_SUFFIXES = {".csv", ".dat", ".npy", ".tab", ".tsv", ".txt"}
SEQUENCE_LAYOUT = Layout("tables", "person/sample.csv", takes_label_rule=True)
_SPREADSHEET_SUFFIXES = {".numbers", ".ods", ".parquet", ".xls", ".xlsx"}
_NOTES = ("readme", "license", "licence", "notes")
_SENSOR = re.compile(r"(?<![a-z])(acc|gyr|mag|grav)(el|o|net|ity|(?![a-z]))", re.IGNORECASE)


def load_sequences(
    path: str | os.PathLike[str],
    pattern: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    rate: float | None = None,
    time_unit: TimeUnit | None = None,
    reader: TableReader | None = None,
    label_rule: LabelRule | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Load a folder for each person, with a CSV, TSV, text or ``.npy`` file for each sample.

    A row is a frame. Every line that holds data becomes a frame, or is listed in ``skipped``, or
    the file is refused. Columns are matched by name. A clock orders the rows and gives the sampling
    rate. It would identify the recording, so it is no feature, and a `SkippedDataWarning` says so.

    Parameters
    ----------
    path, pattern, label_rule, skip_unreadable, n_jobs, verbose
        As in `load_faces`.
    columns : list of str, optional
        Exactly the columns to read, in this order. Without a header, their names are
        ``"column 1"``, ``"column 2"`` and so on.
    rate : float, optional
        The frames per second to which recordings are resampled. By default, their most common
        rate. Events at uneven times, and files without a clock, stay as they are.
    time_unit : {"s", "ms", "us", "ns", "min"}, optional
        The unit of a clock whose file does not state it. By default, the one that gives a rate
        between 1 and 1,000 Hz.
    reader : callable, optional
        Replaces the reading of files. It gets the ``pathlib.Path`` of each file that ``pattern``
        matches, whatever its type, and returns a pandas or Polars DataFrame.

    Returns
    -------
    Bunch
        As from `load_faces`, with the names of the features as ``columns``, and the frames per
        second as ``rate``, which is None without a steady clock. Each sample is an array of shape
        (n_frames, n_features).
    """
    check_timing(rate, time_unit)
    root = existing_folder(path, SEQUENCE_LAYOUT.expected)
    sources = find_sequences(root, of_any_type=reader is not None)
    tables = read_all(
        partial(read_sequence, reader=reader),
        *labelled(sources, root, pattern, SEQUENCE_LAYOUT, label_rule),
        skip_unreadable=skip_unreadable,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    loaded = as_sequences(tables, TableOptions(columns, rate, time_unit), skip_unreadable)
    warn_of_a_file_per_sensor(loaded.names)
    return loaded


def find_sequences(root: Path, of_any_type: bool = False) -> list[Source]:
    """Every table from ``root`` down."""
    files = (file for _, files in files_by_folder(root) for file in files)
    return [
        source_at(file, root)
        for file in files
        if (of_any_type or file.suffix.lower() in TABLE_SUFFIXES | _SPREADSHEET_SUFFIXES)
        and file.stem.lower() not in _NOTES
    ]


def read_sequence(source: Source, reader: TableReader | None = None) -> Reading:
    """One file's `Table`."""
    if reader is None and source.path.suffix.lower() in _SPREADSHEET_SUFFIXES:
        return Reading(skipped={source.name: "save it as CSV"})
    table = read_table(source.path, reader)
    lines = {
        f"{source.name}, line {number}": f"it is no row of the table: {line.strip()[:40]!r}"
        for number, line in table.left_out.items()
    }
    return Reading({source.name: table}, lines)


def warn_of_a_file_per_sensor(names: Sequence[str]) -> None:
    """The files of two sensors may have the same columns, and would pass for two recordings."""
    sensors: dict[str, dict[str, str]] = defaultdict(dict)
    for name in map(str, names):
        folder, _, file = name.rpartition("/")
        if found := _SENSOR.search(file):
            sensors[folder][found[1].lower()] = name
    if mixed := next((own for own in sensors.values() if len(own) > 1), None):
        message = (
            f"{some(mixed.values())} seem to be from different sensors, but were loaded as samples "
            "of one kind. Choose one with a pattern, or join them with load_sequences(reader=...)."
        )
        warnings.warn(message, stacklevel=3)
