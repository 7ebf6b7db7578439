"""Parse a table from text, and account for every line.

Each line that holds data becomes a row, or is reported, or the text is refused.
"""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from skseqbio.datasets._dialect import (
    MISSING,
    READER_ADVICE,
    Dialect,
    count_filled,
    count_numbers,
    count_up,
    find_dialect,
    is_comment,
    split_fields,
)

_PLAIN_SEPARATOR = "\x1f"  # Between the fields of lines that have been checked one by one.
_DECIMAL = re.compile(r"[-+]?\d+[.,]\d+(?![\d.])")
_MISSING_MARKS = sorted(MISSING)


class ParsedText(NamedTuple):
    """The rows of a text, as a pandas DataFrame with numbered columns."""

    frame: Any
    dialect: Dialect
    line_numbers: Sequence[int]  #: Of each row, from 1.
    left_out: dict[int, str]  #: The other lines that hold data, by their numbers.


def parse_text(text: str) -> ParsedText:
    """Read the rows of a table. A ValueError names the line that keeps the text from being one."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("−", "-").rstrip("\n\x1a")
    dialect = find_dialect(text)
    body, first = text[sum(map(len, dialect.above)) :], len(dialect.above) + 1
    others = dict(enumerate(dialect.above, start=1))
    line_numbers: Sequence[int] = range(first, first + body.count("\n") + 1)
    frame = None
    if "#" not in body:
        with suppress(ValueError):
            frame = _read(body, dialect.separator or r"\s+", dialect.decimal, csv.QUOTE_MINIMAL)
    # pandas joins lines between stray quotation marks, and fills up a short line with NaN.
    if frame is None or len(frame) != len(line_numbers) or frame[frame.columns[-1]].hasnans:
        rows, comments = _checked_rows(body, first, dialect)
        body = "\n".join(map(_PLAIN_SEPARATOR.join, rows.values())) + "\n"
        frame = _read(body, _PLAIN_SEPARATOR, dialect.decimal, csv.QUOTE_NONE)
        line_numbers, others = list(rows), others | comments
    left_out = {n: line for n, line in others.items() if _holds_data(line, dialect, frame)}
    # Several lines of numbers alone are the table's first rows, or another table.
    above = [n for n, line in left_out.items() if n < first and not re.search(r"[^\W\deE]", line)]
    if len(above) > 1:
        raise ValueError(
            f"lines {above[0]} to {above[-1]} hold numbers, but are unlike the rows from line "
            f"{first} on; {READER_ADVICE}"
        )
    return ParsedText(frame, dialect, line_numbers, left_out)


def _read(body: str, separator: str, decimal: str, quoting: Any) -> Any:
    import pandas as pd  # Slow to import, and needless for walks and faces.

    return pd.read_csv(
        BytesIO(body.encode()),
        sep=separator,
        decimal=decimal,
        quoting=quoting,
        header=None,
        # pandas prepares each mark anew for each file, which is slow beside a small one.
        na_values=_MISSING_MARKS if any(letter in body for letter in "nN#") else [""],
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )


def _checked_rows(
    body: str, first: int, dialect: Dialect
) -> tuple[dict[int, list[str]], dict[int, str]]:
    """The fields of each row, all equally many, and the comments. Both are by line number."""
    rows, comments, blanks = {}, {}, []
    for number, line in enumerate(body.split("\n"), start=first):
        fields = split_fields(line, dialect.separator)
        if not line.strip(" \xa0") or not fields:
            blanks.append(number)
        elif line.startswith("#") and is_comment(fields):
            comments[number] = line
        else:
            rows[number] = fields
    filled = {number: count_filled(fields) for number, fields in rows.items()}
    # Separators alone are a missing frame. Beside a blank line or the end, they are only layout.
    for blank in [*blanks, first + body.count("\n") + 1]:
        for direction in (-1, 1):
            number = blank + direction
            while filled.get(number) == 0:
                del rows[number], filled[number]
                number += direction
    widest = max(filled, key=filled.__getitem__)
    width = max(filled[widest], count_filled(dialect.header or []))
    for number, fields in rows.items():
        if len(fields) < width and filled[number]:
            other = f"line {widest} has" if filled[widest] == width else "the header has"
            raise ValueError(
                f"line {number} has {len(fields)} value{'s' * (len(fields) > 1)}, but {other} "
                f"{width}; {READER_ADVICE}"
            )
    return {n: row[:width] if filled[n] else ["NA"] * width for n, row in rows.items()}, comments


def _holds_data(line: str, dialect: Dialect, frame: Any) -> bool:
    """Whether a line that is no row is mostly numbers, and neither counts nor names the rows."""
    fields = split_fields(line.lstrip("#% ").replace('"', ""), dialect.separator)
    n_numbers, width = count_numbers(fields), frame.shape[1]
    if not n_numbers or (2 * n_numbers < width and n_numbers < count_filled(fields)):
        return bool(_DECIMAL.match(line))  # A title does not begin so, but a garbled row does.
    is_count = width > 1 and count_filled(fields) == 1 and fields[0].strip() == str(len(frame))
    # Above whole numbers 0,1,2 could also be the first frame, and so could 0,1 above anything.
    has_decimals = any(map(_is_fractional, frame.iloc[:50].to_numpy().flat))
    is_header = count_up(fields) and (n_numbers < len(fields) or (n_numbers > 2 and has_decimals))
    return not is_count and not is_header


def _is_fractional(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(np.isfinite(value) and value % 1)
