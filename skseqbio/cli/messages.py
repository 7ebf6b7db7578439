"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import click

from skseqbio._errors import UnreadableFileError
from skseqbio._tables import aligned


def shows_progress() -> bool:
    """Whether to show progress bars, which would only clutter a log."""
    return sys.stderr.isatty()


def printable(text: object) -> str:
    """Escape control characters, so that a name cannot break a line or control the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(text: str = "") -> None:
    """Print one line of the result."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def note(text: object) -> None:
    """Print a remark that is not the result."""
    click.echo(f"Note: {printable(text)}", err=True)


def say_json(result: Any) -> None:
    """Print the result for a program to read."""
    click.echo(json.dumps(result, indent=2, allow_nan=False))


def say_table(rows: Iterable[Sequence[object]], sides: str = "<") -> None:
    """Print a table. For ``sides``, see `aligned`."""
    for line in aligned(([printable(cell) for cell in row] for row in rows), sides):
        say(line)


def counted(count: int, noun: str) -> str:
    """``1 walk``, ``2 walks``, ``2 people``."""
    plural = "people" if noun == "person" else f"{noun}s"
    return f"{count} {noun if count == 1 else plural}"


def require_matplotlib(purpose: str) -> None:
    """Raise an error if matplotlib is missing, so that a command can fail before its slow part."""
    if find_spec("matplotlib") is None:
        raise ImportError(
            f"{purpose} needs matplotlib: install skseqbio's plot extra, or run "
            "`pip install matplotlib`."
        )


@contextmanager
def naming_samples(names: Sequence[str]) -> Iterator[dict[str, str]]:
    """Replace ``X[i]`` by ``names[i]`` in errors and warnings.

    Yields a dict that collects the names of the samples that are left out, with the reasons.
    """
    left_out: dict[str, str] = {}

    def named(message: object) -> str:
        return re.sub(r"X\[(\d+)\]", lambda found: names[int(found[1])], str(message))

    def show_named(message: Any, *where: Any, show: Any = warnings.showwarning) -> None:
        reasons = getattr(message, "reasons", {})
        left_out.update({str(names[index]): reason for index, reason in reasons.items()})
        show(named(message), *where)

    with warnings.catch_warnings():
        warnings.showwarning = show_named  # type: ignore[assignment]
        try:
            yield left_out
        except ValueError as error:
            raise ValueError(named(error)) from error


@contextmanager
def one_line_messages() -> Iterator[None]:
    """Turn each warning, and any error that the user can correct, into one line."""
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
            message = _one_line(error.format_message()).rstrip(".")
            raise click.UsageError(f"{message}.{hint}") from None
        except UnreadableFileError as error:
            hint = " To continue without it, pass --skip-unreadable."
            raise click.ClickException(_one_line(error) + hint) from error
        except (ValueError, OSError, ImportError, MemoryError) as error:
            raise click.ClickException(_one_line(error) or "Out of memory.") from error


def _one_line(message: object) -> str:
    return printable(re.sub(r"\s*\n\s*", " ", str(message)))
