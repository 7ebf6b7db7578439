"""One table of numbers, from a text file, a ``.npy`` file, or the user's own function."""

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
from skseqbio.datasets._dialect import READER_ADVICE, count_filled
from skseqbio.datasets._table_text import parse_text

MAX_TABLE_BYTES = 100_000_000
MOST_COORDINATES = 4  # Of a pose's keypoint. An array with a longer last axis holds images.

TableReader = Callable[[Path], Any]

_DATE = re.compile(
    r"(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})|[A-Za-z]{3,9} \d\d?,?)[-/. ]\d{1,4}([ T,].*)?"
)
_TIME_OF_DAY = re.compile(r"(\d+ days? )?\d+:\d\d.*")
_DAY = 86_400
#: Without a header, a first row this many times larger than all others is a start time or the like.
_ODD_FIRST_ROW = 1000


@dataclass(frozen=True, eq=False)
class Table:
    """A file's columns. Dates and times are in seconds, and other text is NaN."""

    file: Path
    values: Floats
    names: list[str]
    has_header: bool
    #: The file's line for each row, if it has lines.
    line_numbers: Sequence[int] | None = None
    units: list[str] = field(default_factory=list)
    dates: frozenset[int] = frozenset()  #: The places of the columns of dates or times.
    #: For each column with text, by its place, the row and the value of the first such cell.
    texts: dict[int, tuple[int, str]] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)  #: Lines with data that are no rows.

    def locate(self, row: int) -> str:
        """How a message refers to a row."""
        line = "" if self.line_numbers is None else f" (line {self.line_numbers[row]})"
        return f"row {row + 1}{line}"


def numbered(n_columns: int) -> list[str]:
    """The names of columns that have no header."""
    return [f"column {number}" for number in range(1, n_columns + 1)]


def read_table(file: Path, reader: TableReader | None = None) -> Table:
    """Read a table, or say what keeps it from being one."""
    try:
        if reader is not None:
            return _read_with(reader, file)
        if file.stat().st_size > MAX_TABLE_BYTES:
            raise ValueError(f"it is past the limit of {MAX_TABLE_BYTES:,} bytes")
        return _read_array(file) if file.suffix.lower() == ".npy" else _read_text(file)
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise UnreadableFileError(file, str(error)) from error


def _read_array(file: Path) -> Table:
    array = np.lib.format.open_memmap(file, mode="r")
    names = list(array.dtype.names or ())
    values = np.column_stack([array[name] for name in names]) if names else np.asarray(array)
    are_poses = values.ndim == 3 and min(values.shape[1:]) <= MOST_COORDINATES
    if (
        values.dtype.kind not in "biuf"
        or not values.size
        or not (values.ndim in (1, 2) or are_poses)
    ):
        raise ValueError(
            f"it holds {array.dtype} of shape {array.shape}, but a sequence is numbers of shape "
            "(n_frames, n_features) or (n_frames, n_points, n_coordinates)"
        )
    values = values.reshape(len(values), -1).astype(np.float64)
    return Table(file, values, names or numbered(values.shape[1]), bool(names))


def _read_text(file: Path) -> Table:
    text = webencodings.decode(file.read_bytes(), "utf-8")[0]
    frame, dialect, line_numbers, left_out = parse_text(text)
    header, width = dialect.header, frame.shape[1]
    if header and not count_filled(header) <= width <= len(header):
        raise ValueError(
            f"its header has {len(header)} names for {width} values per row; {READER_ADVICE}"
        )
    table = _as_table(file, frame, header and header[:width], dialect.decimal)
    table = replace(table, line_numbers=line_numbers, units=dialect.units, left_out=left_out)
    if not header:
        first, rest = (np.fmax.reduce(abs(x), None, initial=0) for x in np.split(table.values, [1]))
        if first > _ODD_FIRST_ROW * rest > 0:
            raise ValueError(
                f"line {line_numbers[0]} holds {first:g}, which is far beyond all other values, as "
                f"a start time would be; {READER_ADVICE}"
            )
    return table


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
    names = [name or f"Unnamed: {place}" for place, name in enumerate(header or [])]
    if len(set(names)) < len(names):
        raise ValueError(f"two of its columns have one name: {', '.join(names)}; {READER_ADVICE}")
    dates, texts = set(), {}
    if all(dtype.kind in "biuf" for dtype in frame.dtypes.to_numpy()):
        values = frame.to_numpy(np.float64)
    else:
        values = np.empty(frame.shape, order="F")
        for place, (_, column) in enumerate(frame.items()):
            values[:, place], is_date = _as_numbers(column, decimal)
            dates |= {place} if is_date else set()
            for row in np.flatnonzero(np.isnan(values[:, place]) & column.notna().to_numpy())[:1]:
                texts[place] = int(row), str(column.iloc[row])
    return Table(
        file,
        values,
        names or numbered(frame.shape[1]),
        bool(names),
        None,
        [],
        frozenset(dates),
        texts,
    )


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
        column = column.str.replace(".", "x") if decimal == "," else column
        column = pd.to_numeric(column.str.replace(decimal, "."), errors="coerce")
    return column.to_numpy(np.float64, na_value=np.nan), False


def _parse_times(column: Any, example: str) -> Floats:
    import pandas as pd

    if re.search(r":\d\d,|(:\d\d){2}:", example):  # A comma or a colon before parts of a second.
        column = column.str.replace(r"[,:](\d+)$", r".\1", regex=True)
    if _TIME_OF_DAY.fullmatch(example):
        with suppress(ValueError):
            seconds = _seconds(pd.to_timedelta(column if example.count(":") > 1 else "0:" + column))
            return np.unwrap(seconds, period=_DAY)
    options: dict[str, Any] = {"errors": "coerce", "utc": True}
    if re.match(r"\d{4}-\d\d-", example):
        return _seconds(pd.to_datetime(column, format="ISO8601", **options))
    # Day and month can be confused only where the date changes, and then the wrong order leaps.
    readings = [
        _seconds(pd.to_datetime(column, format="mixed", dayfirst=is_day_first, **options))
        for is_day_first in (False, True)
    ]
    return min(readings, key=lambda seconds: np.nansum(abs(np.diff(seconds))))


def _seconds(times: Any) -> Floats:
    """The seconds since the earliest of some dates or durations."""
    return (times - times.min()).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
