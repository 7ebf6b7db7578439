"""How a table was saved as text: its separator, its decimal mark, and where its rows begin."""

import csv
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "None"]

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_DECIMAL_COMMA, _THOUSANDS = re.compile(r"-?\d+,\d+"), re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's errors begin alike.
_ROWS_INSPECTED = 50


class Dialect(NamedTuple):
    """What a table library needs to be told."""

    separator: str | None  #: None for runs of spaces.
    decimal: str
    header: list[str] | None
    body: str  #: The rows of numbers.


def find_dialect(text: str) -> Dialect:
    """Judge from the last rows, since titles stand above. A ValueError says what is ambiguous."""
    lines = [line for line in text.replace("−", "-").splitlines() if line.strip(' \t,;|"\x1a\xa0')]
    while lines and _COMMENT.match(lines[-1]):
        lines.pop()
    if not lines:
        raise ValueError("it is empty")
    separator = _separator(lines)
    split = partial(_fields, separator=separator)
    last = max((split(line) for line in lines[-2:][::-1]), key=_n_numbers)
    if not _n_numbers(last):
        raise ValueError(f"it holds no table of numbers: it ends with {lines[-1][:60]!r}")
    start = next((n for n, line in enumerate(lines) if _is_row(split(line), last, line)), 0)
    start += _is_heading(split(lines[start]), last, lines[start + 1 :])
    rows = lines[start:]
    if "#" in text:
        rows = [line for line in rows if not _COMMENT.match(line)]
    body = "\n".join(rows)
    # A row that is too long is refused by the table library, so the total tells of a short one.
    if separator is None or body.count(separator) != (len(last) - 1) * len(rows):
        _check_widths(rows, separator, len(last))
    above = [split(line.lstrip("#% ")) for line in lines[max(start - 2, 0) : start]]
    header = _header(above, len(last), separator)
    if separator == "," and header is None and all(map(_DECIMAL_COMMA.fullmatch, rows)):
        raise ValueError(
            f"{rows[0]!r} may be two numbers, or one with a decimal comma; give the columns a "
            "header, or save numbers with a decimal point"
        )
    may_have_commas = ('"' if separator == "," else ",") in body
    return Dialect(
        separator, _decimal_mark(rows, separator) if may_have_commas else ".", header, body
    )


def _separator(lines: list[str]) -> str | None:
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines[-2:]]
    for mark in ";\t|":
        if any(mark in line.strip() for line in unquoted):
            return mark
    if "," not in unquoted[-1] or re.search(r"\d,\d+ +[-+]?\d+(,| |$)", unquoted[-1]):
        return None
    # Nobody writes a whole number with a leading zero.
    ends = lines[-_ROWS_INSPECTED:]
    is_one_column = _DECIMAL_COMMA.fullmatch(ends[-1]) and any(re.search(r",0\d", r) for r in ends)
    return None if is_one_column else ","


def _fields(line: str, separator: str | None) -> list[str]:
    if '"' in line:
        spaced = line if separator else " ".join(line.split())
        return next(csv.reader([spaced], delimiter=separator or " ", skipinitialspace=True))
    return line.split(separator)


def _is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field.strip()))


def _n_numbers(fields: Sequence[str]) -> int:
    return sum(map(_is_number, fields))


def _is_row(fields: list[str], last: list[str], line: str) -> bool:
    """Whether a line is data, if perhaps faulty, and no title that has a number in it."""
    if _COMMENT.match(line):
        return False
    if len(fields) != len(last):
        return len(fields) > 1 and _n_numbers(fields) == len(fields) > len(last) / 2
    if any(_is_number(field) and not field.strip().isdigit() for field in fields):
        return True
    is_text = [not _is_number(field) and field.strip() not in MISSING for field in fields]
    n_typos = sum(text and _is_number(usual) for text, usual in zip(is_text, last, strict=True))
    begins_in_words = is_text[0] and _is_number(last[0]) and not line.startswith("#")
    has_numbers = _n_numbers(fields) >= max(n_typos + begins_in_words, 1)
    return has_numbers or not any(is_text)


def _is_heading(first: list[str], last: list[str], rest: list[str]) -> bool:
    """Whether a row of numbers counts the rows, or numbers the columns as pandas does."""
    given = [field.strip() for field in first if _is_number(field)]
    if not rest or not given:
        return False
    if len(given) == 1 and given == [first[0].strip()] == [str(len(rest))]:
        return not any(field.strip() for field in first[1:])
    are_numbered = any(given == list(map(str, range(at, at + len(given)))) for at in (0, 1))
    stands_out = not _is_number(first[0]) and _is_number(last[0])
    has_decimals = all("." in field for field in last[-len(given) :])
    return are_numbered and (stands_out or (has_decimals and all("." in r for r in rest[:2])))


def _check_widths(rows: list[str], separator: str | None, width: int) -> None:
    for row in rows:
        if (found := len(_fields(row, separator))) != width:
            raise ValueError(f"the row {row[:60]!r} has {found} values, but others have {width}")


def _header(above: list[list[str]], width: int, separator: str | None) -> list[str] | None:
    """The names in the lines above the rows, unless those are a title, a count or numbers."""
    if not above:
        return None
    names = [name.strip() for name in above[-1]]
    are_units = len(set(names)) < len(names) or all(name[:1] in "([" for name in names)
    if are_units and len(above) > 1 and len(above[0]) == width and all(above[0][1:]):
        names = [name.strip() for name in above[0]]
    given = [name for name in names if name]
    is_title = width > 1 and given == names[:1]
    if is_title or len(given) == _n_numbers(given):
        return None
    if len(names) == width:
        return names
    if separator is None or any(name.startswith(" ") for name in above[-1]):
        return None
    raise ValueError(
        f"its header has {len(names)} names for {width} values a row; name each column, and if "
        "numbers have decimal commas, separate them by semicolons"
    )


def _decimal_mark(rows: list[str], separator: str | None) -> str:
    marked = [row for row in rows if "," in row and (separator != "," or '"' in row)]
    fields = (f.strip() for row in marked[:_ROWS_INSPECTED] for f in _fields(row, separator))
    with_commas = [
        field for field in fields if "," in field and "." not in field and _is_number(field)
    ]
    if with_commas and separator != ";" and all(map(_THOUSANDS.fullmatch, with_commas)):
        raise ValueError(
            f"the comma of {with_commas[0]!r} may mark decimals or thousands; save numbers with a "
            "decimal point, and without a thousands separator"
        )
    return "," if with_commas else "."
