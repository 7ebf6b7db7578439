"""Parse a table from text, whatever its separator, decimal mark and header.

`_find_dialect` guesses the format from the first and last lines. A wrong guess must not lose data
silently, so `parse_text` then accounts for the whole text: every line that holds data becomes a
row, or is reported, or the text is refused.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

READER_ADVICE = "correct it, or read such files with load_sequences(reader=...)"

#: What programs write for a missing value. A spreadsheet fills a cell that is too narrow with #.
_MISSING = {
    *("", "NA", "N/A", "n/a", "<NA>", "null", "NULL", "None", "#N/A", "#NV", "#N/B", "#N/D"),
    *(sign + nan for sign in ("", "-", "+") for nan in ("nan", "NaN", "NAN", "Nan", "nan(ind)")),
    *("#" * length for length in range(1, 21)),
}
_SEPARATORS = (";", "\t", "|", None, ",")  # None is any run of spaces. A tie goes to the first.
_NUMBER = re.compile(r"\s*[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf)\s*", re.IGNORECASE)
_DECIMAL_NUMBER = re.compile(r"[-+]?\d+[.,]\d+(?![\d.])")
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_UNIT = re.compile(r"[(\[].*|.*[/^°%µ].*|[mnuck]?(s|sec|m|g|G|N|V|T|Pa|Hz)|deg|rad|-|no.units")
_LAST_LINES_INSPECTED = 3  # Outvotes one damaged line, yet seldom reaches a short table's title.


class _Dialect(NamedTuple):
    separator: str | None
    decimal: str
    header: list[str] | None
    units: list[str]
    preamble: list[str]  #: All lines above the rows, with their line ends.


class ParsedText(NamedTuple):
    """The rows of a text, and what else was found in it."""

    rows: Any  #: A pandas DataFrame with numbered columns.
    header: list[str] | None
    units: list[str]  #: From a row of units, if there is one.
    decimal: str
    line_numbers: Sequence[int]  #: The line of each row, counted from 1.
    left_out: dict[int, str]  #: The lines that hold data but are not rows, by line number.


def parse_text(text: str) -> ParsedText:
    """Parse a table, or raise a ValueError that names the offending line."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("−", "-").rstrip("\n\x1a")
    separator, decimal, header, units, preamble = _find_dialect(text)
    body, first_line = text[sum(map(len, preamble)) :], len(preamble) + 1
    other_lines = dict(enumerate(preamble, start=1))
    line_numbers: Sequence[int] = range(first_line, first_line + body.count("\n") + 1)
    rows = None
    if "#" not in body:
        with suppress(ValueError):
            rows = _read_csv(body, separator or r"\s+", decimal, csv.QUOTE_MINIMAL)
    # pandas joins the lines between stray quotation marks, and pads a short line with NaN. If
    # either may have happened, each line is split and checked in Python, which is much slower.
    if rows is None or len(rows) != len(line_numbers) or rows[rows.columns[-1]].hasnans:
        fields, comments = _split_lines(body, first_line, separator, header)
        body = "\n".join(map("\x1f".join, fields.values())) + "\n"
        rows = _read_csv(body, "\x1f", decimal, csv.QUOTE_NONE)
        line_numbers, other_lines = list(fields), other_lines | comments

    left_out = {n: line for n, line in other_lines.items() if _holds_data(line, separator, rows)}
    # Several lines without any words are the table's first rows, or another table.
    numeric = [n for n in left_out if n < first_line and not re.search(r"[^\W\deE]", left_out[n])]
    if len(numeric) > 1:
        raise ValueError(
            f"lines {numeric[0]} to {numeric[-1]} hold numbers, but do not match the rows from "
            f"line {first_line} on; {READER_ADVICE}"
        )
    width = rows.shape[1]
    if header and not _n_filled(header) <= width <= len(header):
        raise ValueError(
            f"its header has {len(header)} names for {width} values per row; {READER_ADVICE}"
        )
    return ParsedText(rows, header and header[:width], units, decimal, line_numbers, left_out)


def _read_csv(body: str, separator: str, decimal: str, quoting: Any) -> Any:
    import pandas as pd  # Slow to import, and not needed for walks and faces.

    return pd.read_csv(
        BytesIO(body.encode()),
        sep=separator,
        decimal=decimal,
        quoting=quoting,
        header=None,
        # Each marker slows the reading of a small file, so they are passed only if one may occur.
        na_values=list(_MISSING) if any(letter in body for letter in "nN#") else [""],
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )


def _split_lines(
    body: str, first_line: int, separator: str | None, header: list[str] | None
) -> tuple[dict[int, list[str]], dict[int, str]]:
    """Return the rows, as equally long lists of fields, and the comments, both by line number."""
    rows, comments, blanks = {}, {}, []
    for number, line in enumerate(body.split("\n"), start=first_line):
        fields = _split(line, separator)
        if not line.strip(" \xa0") or not fields:
            blanks.append(number)
        elif line.startswith("#") and _is_comment(fields):
            comments[number] = line
        else:
            rows[number] = fields
    filled = {number: _n_filled(fields) for number, fields in rows.items()}
    # A line of bare separators is a missing frame, except next to a blank line or at the end.
    for blank in [*blanks, first_line + body.count("\n") + 1]:
        for direction in (-1, 1):
            number = blank + direction
            while filled.get(number) == 0:
                del rows[number], filled[number]
                number += direction
    widest = max(filled, key=filled.__getitem__)
    width = max(filled[widest], _n_filled(header or []))
    for number, fields in rows.items():
        if len(fields) < width and filled[number]:
            other = f"line {widest}" if filled[widest] == width else "the header"
            raise ValueError(
                f"line {number} has {len(fields)} value{'s' * (len(fields) > 1)}, but {other} has "
                f"{width}; {READER_ADVICE}"
            )
    return {n: row[:width] if filled[n] else ["NA"] * width for n, row in rows.items()}, comments


def _holds_data(line: str, separator: str | None, rows: Any) -> bool:
    """Whether a line outside the rows is mostly numbers, other than a row count or a header."""
    fields = _split(line.lstrip("#% ").replace('"', ""), separator)
    n_numbers, width = _n_numbers(fields), rows.shape[1]
    if not n_numbers or (2 * n_numbers < width and n_numbers < _n_filled(fields)):
        return bool(_DECIMAL_NUMBER.match(line))  # A garbled row may begin so, but no title does.
    if width > 1 and _n_filled(fields) == 1 and fields[0].strip() == str(len(rows)):
        return False
    # "0,1,2" above integers could also be the first frame, and so could "0,1" above anything.
    floats = (v for v in rows.iloc[:50].to_numpy().flat if isinstance(v, float | np.floating))
    has_decimals = any(np.isfinite(value) and value % 1 for value in floats)
    has_words = n_numbers < len(fields)
    return not (_counts_up(fields) and (has_words or (n_numbers > 2 and has_decimals)))


def _find_dialect(text: str) -> _Dialect:
    """Guess the format. The top may hold any title, so the last lines show what a row is like."""
    last_lines = list(islice(_lines_with_digits_backward(text), _LAST_LINES_INSPECTED))
    separator = _find_separator(last_lines)
    last_rows = [row for line in last_lines if _n_numbers(row := _split(line, separator))]
    if not last_rows:
        last = text.rstrip().rpartition("\n")[2][:60]
        raise ValueError(
            f"it holds no table of numbers, and ends with {last!r}" if last else "it is empty"
        )
    typical_row = max(last_rows, key=_n_numbers)

    preamble: list[str] = []
    for line in re.finditer(r"^.*\n", text, re.MULTILINE):
        fields = _split(line[0], separator)
        if _is_row(fields, typical_row):
            has_header = any(_could_be_header(_split(p, separator), typical_row) for p in preamble)
            if has_header or not _numbers_the_columns(fields, last_rows):
                break
        preamble.append(line[0])

    above = [_split(line.lstrip("#% "), separator) for line in preamble]
    n_through_header, header = _find_header(above, typical_row, separator)
    # Give faulty first rows back to the table: those with only missing values and, below a header,
    # those with any number.
    while len(preamble) > n_through_header:
        is_missing = all(field.strip() in _MISSING for field in _split(preamble[-1], separator))
        has_number = _n_numbers(above[-1]) or _NUMBER.match(preamble[-1])
        if not (is_missing or (header and has_number)):
            break
        del preamble[-1], above[-1]

    are_pairs = all(re.fullmatch(r"-?\d+,\d+", line.strip()) for line in last_lines)
    if separator == "," and are_pairs and not header:
        return _one_column_with_decimal_commas(text, last_lines[0], preamble)
    units = next((fields for fields in above if header and _are_units(fields)), [])
    return _Dialect(separator, _find_decimal_mark(text, separator), header, units, preamble)


def _lines_with_digits_backward(text: str) -> Iterator[str]:
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end)
        line, end = text[start + 1 : end], start
        if re.search(r"\d", line) and not line.startswith("# "):
            yield line


def _find_separator(lines: list[str]) -> str | None:
    """The separator that splits the lines into the most numbers."""

    def n_numbers(mark: str | None) -> int:
        fields = [field for line in lines for field in _split(line, mark)]
        # If another separator remains in the fields, the spaces are only those within dates.
        if mark is None and any(re.search("[,;|]", f) and not _NUMBER.fullmatch(f) for f in fields):
            return 0
        return _n_numbers(fields)

    marks = [mark for mark in _SEPARATORS if (mark or " ") in "".join(lines)] or [None]
    return marks[0] if len(marks) == 1 else max(marks, key=n_numbers)


def _find_header(
    lines: list[list[str]], typical_row: list[str], separator: str | None
) -> tuple[int, list[str] | None]:
    """The header's line number and names, or (0, None). The line with the most names wins."""
    candidates = [
        (not _are_units(fields), _n_names(fields), number, fields)
        for number, fields in enumerate(lines, start=1)
        if _n_names(fields) and _could_be_header(fields, typical_row)
    ]
    if candidates:
        *_, number, names = max(candidates)
        return number, [name.strip() for name in names]
    names = next((fields for fields in reversed(lines) if _n_filled(fields)), [])
    is_prose = separator is None or any(name.startswith(" ") for name in names)
    if _n_names(names) > 1 and not _n_numbers(names) and not is_prose:
        raise ValueError(
            f"its header has {len(names)} names for {len(typical_row)} values per row; name each "
            "column, and if numbers have decimal commas, separate them by semicolons"
        )
    return 0, None


def _one_column_with_decimal_commas(text: str, example: str, preamble: list[str]) -> _Dialect:
    """Lines such as "1,5" are ambiguous, unless one is like "1,05": 05 would not be an integer."""
    if not re.search(r",0\d", text):
        raise ValueError(
            f"{example!r} may be two numbers, or one with a decimal comma; give the columns a "
            "header, or save numbers with a decimal point"
        )
    name = preamble[-1].strip() if preamble else ""
    header = [name] if name and not _NUMBER.fullmatch(name) else None
    return _Dialect(";", ",", header, [], preamble)


def _find_decimal_mark(text: str, separator: str | None) -> str:
    # Between commas, a number can have a decimal comma only if it is quoted.
    if ('"' if separator == "," else ",") not in text:
        return "."
    edge = '"' if separator == "," else r"[\s;|\"]"
    found = re.finditer(rf"{edge}[-+]?(\d+(?:,\d+)+)(?:[eE][-+]?\d+)?(?={edge})", f"\n{text}\n")
    with_commas = [match[1] for match in islice(found, 50)]
    if with_commas and separator != ";" and all(map(_WITH_THOUSANDS.fullmatch, with_commas)):
        raise ValueError(
            f"the comma in {with_commas[0]!r} may mark decimals or thousands; save numbers with a "
            "decimal point, and without a thousands separator"
        )
    return "," if with_commas else "."


def _split(line: str, separator: str | None) -> list[str]:
    """Split one line into fields, so that an unclosed quotation mark cannot reach the next."""
    line = line.rstrip("\n")
    if '"' not in line:
        return line.split(separator)
    spaced = line if separator else " ".join(line.split())
    return next(csv.reader([spaced], delimiter=separator or " ", skipinitialspace=True))


def _n_numbers(fields: list[str]) -> int:
    return sum(map(bool, map(_NUMBER.fullmatch, fields)))


def _n_names(fields: list[str]) -> int:
    return len({field.strip() for field in fields if not _NUMBER.fullmatch(field)} - _MISSING)


def _n_filled(fields: list[str]) -> int:
    """The number of fields, not counting empty ones at the end."""
    return next((n for n in range(len(fields), 0, -1) if fields[n - 1].strip()), 0)


def _is_comment(fields: list[str]) -> bool:
    """Whether a line begins with a # that is not part of a spreadsheet error, such as #N/A."""
    first = fields[0].strip() if fields else ""
    is_error = re.fullmatch(r"#{2,}|#[A-Z][A-Z/0]+[!?]?", first) and (fields[1:] or first[1] != "#")
    return first.startswith("#") and not is_error


def _is_row(fields: list[str], typical_row: list[str]) -> bool:
    """Whether a line has a number or a missing value wherever the typical row has a number."""
    pairs = zip(fields, typical_row, strict=False)
    values = [field for field, typical in pairs if _NUMBER.fullmatch(typical)]
    n_numbers, n_missing = _n_numbers(values), sum(value.strip() in _MISSING for value in values)
    is_complete = len(fields) >= _n_filled(typical_row) and n_numbers + n_missing == len(values)
    return is_complete and n_numbers > 0 and not _is_comment(fields)


def _could_be_header(fields: list[str], typical_row: list[str]) -> bool:
    n_filled, width = _n_filled(fields), _n_filled(typical_row)
    is_title = n_filled == 1 and width > 1
    has_values = any(_NUMBER.fullmatch(f) and not f.strip().isdigit() for f in fields)
    is_as_wide = width <= len(fields) and 0 < n_filled <= len(typical_row)
    return is_as_wide and not is_title and not has_values


def _counts_up(fields: list[str]) -> bool:
    """Whether the numbers among the fields are 0, 1, 2, ... or 1, 2, 3, ..."""
    numbers = [field.strip() for field in fields if _NUMBER.fullmatch(field)]
    return any(numbers == [str(n + first) for n in range(len(numbers))] for first in (0, 1))


def _numbers_the_columns(fields: list[str], rows: list[list[str]]) -> bool:
    """Whether a line is pandas' default header, or counts up above rows that have decimals."""
    have_decimals = all(re.search("[.,]", row[_n_filled(row) - 1]) for row in rows)
    return _counts_up(fields) and (have_decimals or fields[:2] in (["0", "1"], ["", "0"]))


def _are_units(fields: list[str]) -> bool:
    given = [field.strip() for field in fields if field.strip()]
    return 2 * sum(1 for field in given if _UNIT.fullmatch(field)) > len(given)
