"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from skseqbio.datasets import UnreadableFileError


def shows_progress() -> bool:
    """Whether somebody is watching; in a log, progress bars are noise."""
    return sys.stderr.isatty()


def plain(text: object) -> str:
    """Text in which a name cannot break a line or steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(text: str = "") -> None:
    """Print one line of the result."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(plain(text).encode(encoding, "backslashreplace").decode(encoding))


def note(text: object) -> None:
    """Print a remark that is not the result."""
    click.echo(f"Note: {plain(text)}", err=True)


def say_json(result: Any) -> None:
    """Print the result for a program to read."""
    click.echo(json.dumps(result, indent=2, allow_nan=False))


def say_table(rows: Iterable[Sequence[object]], align: str) -> None:
    """Print columns; ``align`` has a ``<`` or ``>`` for each."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (f"{c:{side}{width}}" for c, side, width in zip(row, align, widths, strict=True))
        say("  ".join(padded).rstrip())


def counted(count: int, noun: str) -> str:
    """``1 walk``, ``2 walks``, ``2 people``."""
    plural = "people" if noun == "person" else f"{noun}s"
    return f"{count} {noun if count == 1 else plural}"


@contextmanager
def naming_samples(names: Sequence[str]) -> Iterator[None]:
    """In an error or a warning, call a sample by its file and not by its index."""

    def named(message: object) -> str:
        return re.sub(r"X\[(\d+)\]", lambda found: names[int(found[1])], str(message))

    show = warnings.showwarning
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *where: show(named(message), *where)
        try:
            yield
        except ValueError as error:
            raise ValueError(named(error)) from error


@contextmanager
def one_line_messages() -> Iterator[None]:
    """Turn each warning, and any error that the user can mend, into one line."""
    shown: set[str] = set()

    def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(message)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show_once
        try:
            yield
        except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
            raise
        except click.UsageError as error:
            hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
            raise click.UsageError(
                _one_line(error.format_message()).rstrip(".") + "." + hint
            ) from None
        except UnreadableFileError as error:
            hint = " To go on without it, pass --skip-unreadable."
            raise click.ClickException(_one_line(error) + hint) from error
        except (ValueError, OSError, ImportError, MemoryError) as error:
            raise click.ClickException(_one_line(error) or "Out of memory.") from error


def _one_line(message: object) -> str:
    return plain(re.sub(r"\s*\n\s*", " ", str(message)))
