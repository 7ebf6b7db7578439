"""Arguments and options that several commands share."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

KIND_NAMES = click.Choice(["gait", "face", "sequence"])

existing_gallery = click.argument(
    "file", metavar="GALLERY", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
paths = click.argument("paths", nargs=-1, required=True, type=click.Path(True, path_type=Path))
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
kind = click.option(
    "--kind",
    "kind_name",
    type=KIND_NAMES,
    help="What the files show. By default, silhouettes are gait, photographs faces, and tables "
    "sequences. Videos are gait, except for a gallery of faces.",
)
label_rule = click.option(
    "--label-rule",
    metavar="REGEX",
    help="Take each person from the file name, not the folder: '^[^_]+' reads ann_01.png as ann.",
)
false_accept_rate = click.option(
    "--false-accept-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="RATE",
    help="The share of strangers that may be accepted. By default the gallery's, at first 0.05.",
)
together = click.option(
    "--together", is_flag=True, help="PATHS show one person: give one verdict for all of them."
)


def reading(command: Command) -> Command:
    """Add the options that say how files are read."""
    options = [
        click.option("--columns", metavar="A,B", help="For tables: the columns to read."),
        click.option(
            "--time-unit",
            type=click.Choice(["s", "ms", "us", "ns", "min"]),
            help="For tables: the clock's unit, if the files do not state it.",
        ),
        click.option("--pattern", metavar="GLOB", help="Use only matching names, as '*/00_*'."),
        click.option("--skip-unreadable", is_flag=True, help="Leave out damaged files; list them."),
        click.option(
            "--jobs", "n_jobs", type=int, metavar="N", help="Processes to use; -1 for every core."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def timing(command: Command) -> Command:
    """Add the options that say into which samples recordings are made."""
    rate = click.option(
        "--rate",
        type=click.FloatRange(0, 1e9, min_open=True),
        metavar="HZ",
        help="For tables: resample to this rate. By default, to the files' most common one.",
    )
    window = click.option(
        "--window",
        metavar="LENGTH",
        help="For tables: cut each file into windows of so many frames (128) or seconds (2.5s).",
    )
    return rate(window(command))


def require_matplotlib(purpose: str) -> None:
    """Fail before the work, not after it."""
    if find_spec("matplotlib") is None:
        raise ImportError(
            f"{purpose} needs matplotlib: install skseqbio's plot extra, or run "
            "`pip install matplotlib`."
        )
