"""How a table was saved as text: its separator, its decimal mark, and where its rows begin.

Only the first and the last lines are looked at. `_table_text` then checks every line.
"""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

#: What programs write for a missing value. A spreadsheet fills a cell that is too narrow with #.
MISSING = {
    *("", "NA", "N/A", "n/a", "<NA>", "null", "NULL", "None", "#N/A", "#NV", "#N/B", "#N/D"),
    *(sign + nan for sign in ("", "-", "+") for nan in ("nan", "NaN", "NAN", "Nan", "nan(ind)")),
    *("#" * length for length in range(1, 21)),
}
READER_ADVICE = "correct it, or read such files with load_sequences(reader=...)"

_SEPARATORS = (";", "\t", "|", None, ",")  # A tie goes to the first.
_NUMBER = re.compile(r"\s*[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf)\s*", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_UNIT = re.compile(r"[(\[].*|.*[/^°%µ].*|[mnuck]?(s|sec|m|g|G|N|V|T|Pa|Hz)|deg|rad|-|no.units")
_LINES_INSPECTED = 3


class Dialect(NamedTuple):
    """What a table library needs to be told."""

    separator: str | None  #: None for runs of spaces.
    decimal: str
    header: list[str] | None
    units: list[str]  #: From a row of units, if there is one.
    above: list[str]  #: The lines above the rows, with their line ends.


def find_dialect(text: str) -> Dialect:
    """Judge from the last rows, since titles stand above. A ValueError says what is ambiguous."""
    last_lines = list(islice(_lines_with_digits_backward(text), _LINES_INSPECTED))
    separator = _separator(last_lines)
    split = partial(split_fields, separator=separator)
    rows = [row for row in map(split, last_lines) if count_numbers(row)]
    if not rows:
        last = text.rstrip().rpartition("\n")[2][:60]
        raise ValueError(
            f"it holds no table of numbers, and ends with {last!r}" if last else "it is empty"
        )
    usual = max(rows, key=count_numbers)
    lines: list[str] = []
    for line in re.finditer(r".*\n|.+", text):
        lines.append(line[0])
        if _is_row(split(line[0]), usual):
            is_first = not any(_could_be_header(split(own), usual) for own in lines[:-1])
            if not (is_first and _is_numbering(split(line[0]), rows) and line.end() < len(text)):
                break
    above = [split(line.lstrip("#% ")) for line in lines[:-1]]
    place = _header_place(above, usual, separator)
    header = None if place is None else [name.strip() for name in above[place]]
    # Below a header, a faulty row is still a row. Without one, only a row of missing values is.
    start = len(above)
    while start - 1 != (-1 if place is None else place) and (
        is_missing(split(lines[start - 1]))
        or (header and (count_numbers(above[start - 1]) or _NUMBER.match(lines[start - 1])))
    ):
        start -= 1
    units = next((own for own in above[:start] if header and _are_units(own)), [])
    if (
        separator == ","
        and not header
        and all(re.fullmatch(r"-?\d+,\d+", r.strip()) for r in last_lines)
    ):
        return _one_column_or_two(text, last_lines[0], lines[:start])
    return Dialect(separator, _decimal_mark(text, separator), header, units, lines[:start])


def split_fields(line: str, separator: str | None) -> list[str]:
    """A line's fields. A quotation mark that is not closed reaches no further than the line."""
    line = line.rstrip("\n")
    if '"' not in line:
        return line.split(separator)
    spaced = line if separator else " ".join(line.split())
    return next(csv.reader([spaced], delimiter=separator or " ", skipinitialspace=True))


def count_numbers(fields: list[str]) -> int:
    """How many of the fields are numbers."""
    return sum(map(bool, map(_NUMBER.fullmatch, fields)))


def count_filled(fields: list[str]) -> int:
    """The number of fields without the empty ones at the end."""
    return next((n for n in range(len(fields), 0, -1) if fields[n - 1].strip()), 0)


def is_missing(fields: list[str]) -> bool:
    """Whether every field is empty, or marks a missing value."""
    return all(field.strip() in MISSING for field in fields)


def is_comment(fields: list[str]) -> bool:
    """Whether a line begins with a #, other than that of a spreadsheet's error."""
    first = fields[0].strip() if fields else ""
    is_error = re.fullmatch(r"#{2,}|#[A-Z][A-Z/0]+[!?]?", first) and (fields[1:] or first[1] != "#")
    return first.startswith("#") and not is_error


def count_up(fields: list[str]) -> bool:
    """Whether the numbers among the fields count up from 0 or 1, as programs name their columns."""
    numbers = [field.strip() for field in fields if _NUMBER.fullmatch(field)]
    return any(numbers == [str(n + first) for n in range(len(numbers))] for first in (0, 1))


def _lines_with_digits_backward(text: str) -> Iterator[str]:
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end)
        line, end = text[start + 1 : end], start
        if re.search(r"\d", line) and not line.startswith("# "):
            yield line


def _separator(lines: list[str]) -> str | None:
    """Of the marks that the lines hold, the one that cuts them into the most numbers."""

    def merit(mark: str | None) -> int:
        fields = [field for line in lines for field in split_fields(line, mark)]
        # Spaces also stand within dates, beside another separator.
        if mark is None and any(re.search("[,;|]", f) and not _NUMBER.fullmatch(f) for f in fields):
            return 0
        return count_numbers(fields)

    marks = [mark for mark in _SEPARATORS if (mark or " ") in "".join(lines)] or [None]
    return marks[0] if len(marks) == 1 else max(marks, key=merit)


def _is_row(fields: list[str], usual: list[str]) -> bool:
    """Whether a line is as wide as a usual row, and has numbers or gaps where that has numbers."""
    own = [field for field, known in zip(fields, usual, strict=False) if _NUMBER.fullmatch(known)]
    n_numbers, n_gaps = count_numbers(own), sum(field.strip() in MISSING for field in own)
    is_whole = len(fields) >= count_filled(usual) and n_numbers + n_gaps == len(own)
    return is_whole and n_numbers > 0 and not is_comment(fields)


def _is_numbering(fields: list[str], rows: list[list[str]]) -> bool:
    """Whether a line numbers the columns: as pandas does, or in any way above decimals."""
    are_decimals = all(re.search("[.,]", row[count_filled(row) - 1]) for row in rows)
    return count_up(fields) and (are_decimals or fields[:2] in (["0", "1"], ["", "0"]))


def _are_units(fields: list[str]) -> bool:
    given = [field.strip() for field in fields if field.strip()]
    return 2 * sum(1 for field in given if _UNIT.fullmatch(field)) > len(given)


def _count_names(fields: list[str]) -> int:
    return len({field.strip() for field in fields if not _NUMBER.fullmatch(field)} - MISSING)


def _could_be_header(fields: list[str], usual: list[str]) -> bool:
    is_title = count_filled(fields) == 1 < count_filled(usual)
    has_values = any(_NUMBER.fullmatch(f) and not f.strip().isdigit() for f in fields)
    is_as_wide = count_filled(usual) <= len(fields) and 0 < count_filled(fields) <= len(usual)
    return is_as_wide and not is_title and not has_values


def _header_place(above: list[list[str]], usual: list[str], separator: str | None) -> int | None:
    """Of the lines that could name every column, the last of those with the most distinct names."""
    ranked = [
        (not _are_units(fields), _count_names(fields), place)
        for place, fields in enumerate(above)
        if _count_names(fields) and _could_be_header(fields, usual)
    ]
    if ranked:
        return max(ranked)[-1]
    names = next((fields for fields in reversed(above) if count_filled(fields)), [])
    is_prose = separator is None or any(name.startswith(" ") for name in names)
    if _count_names(names) > 1 and not count_numbers(names) and not is_prose:
        raise ValueError(
            f"its header has {len(names)} names for {len(usual)} values per row; name each column, "
            "and if numbers have decimal commas, separate them by semicolons"
        )
    return None


def _one_column_or_two(text: str, line: str, above: list[str]) -> Dialect:
    if not re.search(r",0\d", text):  # Nobody writes a whole number with a leading zero.
        raise ValueError(
            f"{line!r} may be two numbers, or one with a decimal comma; give the columns a header, "
            "or save numbers with a decimal point"
        )
    name = above[-1].strip() if above else ""
    return Dialect(";", ",", [name] if name and not count_numbers([name]) else None, [], above)


def _decimal_mark(text: str, separator: str | None) -> str:
    if ('"' if separator == "," else ",") not in text:
        return "."
    edge = '"' if separator == "," else r"[\s;|\"]"
    found = re.finditer(rf"{edge}[-+]?(\d+(?:,\d+)+)(?:[eE][-+]?\d+)?(?={edge})", f"\n{text}\n")
    with_commas = [match[1] for match in islice(found, 50)]
    if with_commas and separator != ";" and all(map(_THOUSANDS.fullmatch, with_commas)):
        raise ValueError(
            f"the comma of {with_commas[0]!r} may mark decimals or thousands; save numbers with a "
            "decimal point, and without a thousands separator"
        )
    return "," if with_commas else "."
