"""One table of numbers, from a text or ``.npy`` file."""

import re
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import webencodings

from skseqbio._errors import UnreadableFileError
from skseqbio._types import Floats
from skseqbio.datasets._columns import numbered
from skseqbio.datasets._dialect import MISSING, find_dialect

MAX_TABLE_BYTES = 100_000_000

_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}([ T].*)?|\d+:\d\d.*")


class Table(NamedTuple):
    """A file's columns. Those of text are NaN."""

    file: Path
    values: Floats
    names: list[str]
    has_header: bool
    #: For each column of text, by its place, a value that is no number, and if possible no date.
    texts: dict[int, str]

    @property
    def dates(self) -> list[str]:
        """The names of the columns that hold dates or times of day."""
        return [self.names[at] for at, text in self.texts.items() if _DATE_OR_TIME.fullmatch(text)]


def read_table(file: Path) -> Table:
    """Read a table, or say what keeps it from being one."""
    try:
        if file.stat().st_size > MAX_TABLE_BYTES:
            raise ValueError(f"it is past the limit of {MAX_TABLE_BYTES:,} bytes")
        return _read_array(file) if file.suffix.lower() == ".npy" else _read_text(file)
    except (OSError, ValueError, EOFError) as error:
        raise UnreadableFileError(file, str(error)) from error


def _read_array(file: Path) -> Table:
    array = np.lib.format.open_memmap(file, mode="r")
    names = list(array.dtype.names or ())
    values = np.column_stack([array[name] for name in names]) if names else np.asarray(array)
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"it holds {array.dtype} of shape {array.shape}, but a sequence is numbers of shape "
            "(n_frames, n_features)"
        )
    values = values.reshape(len(values), -1).astype(np.float64)
    return Table(file, values, names or numbered(values.shape[1]), bool(names), {})


def _read_text(file: Path) -> Table:
    import pandas as pd  # Slow to import, and needless for walks and faces.

    separator, decimal, header, body = find_dialect(
        webencodings.decode(file.read_bytes(), "utf-8")[0]
    )
    frame = pd.read_csv(
        StringIO(body),
        sep=separator or r"\s+",
        decimal=decimal,
        header=None,
        na_values=MISSING,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    values, texts = frame.to_numpy(), {}
    if values.dtype == object:
        for place in frame.select_dtypes(exclude=["number", "bool"]):
            given = frame[place].dropna().astype(str).str.strip()
            numbers = pd.to_numeric(given.str.replace(decimal, "."), errors="coerce")
            words = given[numbers.isna()] if numbers.isna().any() else given
            texts[place] = str(words[words.str.fullmatch(_DATE_OR_TIME.pattern).idxmin()])
            frame[place] = np.nan
        values = frame.to_numpy(np.float64)
    if values.shape[1] > 1 and body.rstrip(" ")[-1] == separator:
        is_trailing = values.shape[1] - 1 not in texts and not (header and header[-1])
        values = values[:, :-1] if is_trailing and np.isnan(values[:, -1]).all() else values
    names = [name or f"Unnamed: {at}" for at, name in enumerate((header or [])[: values.shape[1]])]
    if len(set(names)) < len(names):
        raise ValueError(f"two of its columns have one name: {', '.join(names)}")
    return Table(
        file, values.astype(np.float64), names or numbered(values.shape[1]), bool(names), texts
    )
