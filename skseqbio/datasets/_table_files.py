"""Read one table of numbers from a text file, from a ``.npy`` file, or with the user's reader."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import webencodings

from skseqbio._errors import UnreadableFileError
from skseqbio._types import Floats
from skseqbio.datasets._table_text import READER_ADVICE, parse_text

MAX_COORDINATES = 4  # Per keypoint of a pose. If both axes of a frame are longer, it is an image.
_MAX_BYTES = 100_000_000  # Parsing takes several times the file's size in memory.
#: Without a header, a first row this many times larger than all others is taken for metadata, such
#: as a start time. A lower ratio would refuse signals that begin with a spike.
_METADATA_RATIO = 1000
_DATE = re.compile(
    r"(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})|[A-Za-z]{3,9} \d\d?,?)[-/. ]\d{1,4}([ T,].*)?"
)
_TIME_OF_DAY = re.compile(r"(\d+ days? )?\d+:\d\d.*")

TableReader = Callable[[Path], Any]


@dataclass(frozen=True, eq=False)
class Table:
    """A file's columns. Dates and times are in seconds, and other text is NaN."""

    file: Path
    values: Floats
    names: list[str]
    has_header: bool
    dates: frozenset[int] = frozenset()  #: The indices of the columns of dates or times.
    #: For the index of each column with text: the row and the value of its first such cell.
    texts: dict[int, tuple[int, str]] = field(default_factory=dict)
    # Only text files have these. See `ParsedText`.
    line_numbers: Sequence[int] | None = None
    units: list[str] = field(default_factory=list)
    left_out: dict[int, str] = field(default_factory=dict)

    def locate(self, row: int) -> str:
        """How a message refers to a row."""
        line = "" if self.line_numbers is None else f" (line {self.line_numbers[row]})"
        return f"row {row + 1}{line}"


def numbered(n_columns: int) -> list[str]:
    """The names of columns that have no header."""
    return [f"column {number}" for number in range(1, n_columns + 1)]


def read_table(file: Path, reader: TableReader | None = None) -> Table:
    """Read a table, or raise an `UnreadableFileError` that says why the file is not one."""
    try:
        if reader is not None:
            return _read_with(reader, file)
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it exceeds the limit of {_MAX_BYTES:,} bytes")
        return _read_array(file) if file.suffix.lower() == ".npy" else _read_text(file)
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise UnreadableFileError(file, str(error)) from error


def _read_array(file: Path) -> Table:
    array = np.lib.format.open_memmap(file, mode="r")
    names = list(array.dtype.names or ())
    values = np.column_stack([array[name] for name in names]) if names else np.asarray(array)
    are_poses = values.ndim == 3 and min(values.shape[1:]) <= MAX_COORDINATES
    is_sequence = values.size > 0 and (values.ndim in (1, 2) or are_poses)
    if values.dtype.kind not in "biuf" or not is_sequence:
        raise ValueError(
            f"it holds {array.dtype} of shape {array.shape}, but a sequence must be a numeric "
            "array of shape (n_frames, n_features) or (n_frames, n_points, n_coordinates)"
        )
    values = values.reshape(len(values), -1).astype(np.float64)
    return Table(file, values, names or numbered(values.shape[1]), bool(names))


def _read_text(file: Path) -> Table:
    text = webencodings.decode(file.read_bytes(), "utf-8")[0]
    rows, header, units, decimal, line_numbers, left_out = parse_text(text)
    table = _as_table(file, rows, header, decimal)
    if not header:
        # The largest magnitudes, ignoring NaN.
        first, rest = (np.fmax.reduce(abs(x), None, initial=0) for x in np.split(table.values, [1]))
        if first > _METADATA_RATIO * rest > 0:
            raise ValueError(
                f"line {line_numbers[0]} holds {first:g}, which is far larger than all other "
                f"values and may be a start time; {READER_ADVICE}"
            )
    return replace(table, line_numbers=line_numbers, units=units, left_out=left_out)


def _read_with(reader: TableReader, file: Path) -> Table:
    import pandas as pd

    try:
        frame = reader(file)
    except Exception as error:  # The user's function can raise anything.
        raise ValueError(f"the reader raised {error!r}") from error
    if not hasattr(frame, "columns") or not len(frame):
        raise ValueError(f"the reader must return a DataFrame with rows, but gave {frame!r:.60}")
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    elif any(frame.index.names) or frame.index.dtype.kind in "mM":
        frame = frame.reset_index(names=[name or "time" for name in frame.index.names])
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    has_header = list(frame.columns) != list(range(len(names)))
    return _as_table(file, frame, names if has_header else None, ".")


def _as_table(file: Path, frame: Any, header: list[str] | None, decimal: str) -> Table:
    names = [name or f"Unnamed: {index}" for index, name in enumerate(header or [])]
    if len(set(names)) < len(names):
        raise ValueError(f"two columns have the same name in {', '.join(names)}; {READER_ADVICE}")
    dates, texts = set(), {}
    if all(dtype.kind in "biuf" for dtype in frame.dtypes.to_numpy()):
        values = frame.to_numpy(np.float64)
    else:
        values = np.empty(frame.shape, order="F")
        for index, (_, column) in enumerate(frame.items()):
            values[:, index], is_date = _as_numbers(column, decimal)
            if is_date:
                dates.add(index)
            is_text = np.isnan(values[:, index]) & column.notna().to_numpy()
            if is_text.any():
                row = int(is_text.argmax())
                texts[index] = row, str(column.iloc[row])
    names = names or numbered(frame.shape[1])
    return Table(file, values, names, bool(header), frozenset(dates), texts)


def _as_numbers(column: Any, decimal: str) -> tuple[Floats, bool]:
    """A column's values, with NaN for text, and whether they are dates or times in seconds."""
    import pandas as pd

    if column.dtype.kind in "mM":
        return _seconds(column), True
    if column.dtype.kind not in "biuf":
        column = column.astype("string").str.strip()
        middle = "".join(column.dropna().iloc[column.count() // 2 :][:1])
        if _TIME_OF_DAY.fullmatch(middle) or _DATE.fullmatch(middle):
            return _parse_times(column, middle), True
        if decimal == ",":  # A point may then mark thousands, so it must not be read as a number.
            column = column.str.replace(".", "x")
        column = pd.to_numeric(column.str.replace(decimal, "."), errors="coerce")
    return column.to_numpy(np.float64, na_value=np.nan), False


def _parse_times(column: Any, example: str) -> Floats:
    import pandas as pd

    if re.search(r":\d\d,|(:\d\d){2}:", example):  # As in 12:30:05,250 or 12:30:05:250.
        column = column.str.replace(r"[,:](\d+)$", r".\1", regex=True)
    if _TIME_OF_DAY.fullmatch(example):
        with suppress(ValueError):
            seconds = _seconds(pd.to_timedelta(column if example.count(":") > 1 else "0:" + column))
            return np.unwrap(seconds, period=24 * 3600)  # The time may pass midnight.
    options: dict[str, Any] = {"errors": "coerce", "utc": True}
    if re.match(r"\d{4}-\d\d-", example):
        return _seconds(pd.to_datetime(column, format="ISO8601", **options))
    # Whether the day or the month comes first matters only where the date changes. There the
    # wrong order jumps by a month, so the one with the smaller steps is right.
    candidates = [
        _seconds(pd.to_datetime(column, format="mixed", dayfirst=is_day_first, **options))
        for is_day_first in (False, True)
    ]
    return min(candidates, key=lambda seconds: np.nansum(abs(np.diff(seconds))))


def _seconds(times: Any) -> Floats:
    """The seconds since the earliest of some dates or durations."""
    return (times - times.min()).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
