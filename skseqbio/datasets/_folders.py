"""Find the files of a data set, in natural order."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

_SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Source:
    """Where a sample is stored: one file, or a folder of frames."""

    name: str
    path: Path
    frames: tuple[Path, ...] = ()
    #: Why it is to be listed as left out, and not read.
    skip_reason: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        """The levels of its name; the first is the person."""
        return tuple(self.name.split("/")) if self.name != "." else ()


def existing_folder(path: str | os.PathLike[str], layout: str) -> Path:
    """``path`` as a folder that exists."""
    folder = Path(path).expanduser()
    if not folder.exists():
        raise FileNotFoundError(f"{folder} does not exist.")
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Pass a folder laid out as {layout}.")
    return folder


def files_by_folder(root: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder from ``root`` down with its files, without hidden and system entries."""
    real = root.resolve()
    if real in above:  # A link back to a parent.
        return
    with os.scandir(root) as listing:
        entries = [
            entry
            for entry in listing
            if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_NAMES
        ]
    entries.sort(key=lambda entry: natural_key(entry.name))
    folders = [entry for entry in entries if entry.is_dir()]
    # A broken link counts as a file, so that a missing frame is reported.
    files = [e for e in entries if e.is_file() or (e.is_symlink() and not Path(e).exists())]
    yield root, [root / entry.name for entry in files]
    for entry in folders:
        yield from files_by_folder(root / entry.name, (*above, real))


def source_at(path: Path, root: Path, frames: Iterable[Path] = ()) -> Source:
    """The source at ``path``, named by its place under ``root``."""
    return Source(path.relative_to(root).as_posix(), path, tuple(frames))


def natural_key(name: str) -> list[tuple[list[str | int], str]]:
    """Sort key that puts ``2.png`` before ``10.png``, level by level."""
    return [
        ([int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", part.casefold()))], part)
        for part in name.split("/")
    ]


def matches(name: str, pattern: str) -> bool:
    """Whether a name, or a folder above it, matches a shell-style pattern."""
    wanted, parts = pattern.replace("\\", "/").removeprefix("./").rstrip("/"), name.split("/")
    return any(fnmatchcase("/".join(parts[: depth + 1]), wanted) for depth in range(len(parts)))


def matching(sources: list[Source], pattern: str | None, root: Path) -> list[Source]:
    """The sources that a pattern `matches`, in natural order."""
    ordered = sorted(sources, key=lambda source: natural_key(source.name))
    if pattern is None:
        return ordered
    chosen = [source for source in ordered if matches(source.name, pattern)]
    if not chosen:
        raise ValueError(
            f"The pattern {pattern!r} matches nothing in {root}. It is compared with names of the "
            f"form person/sample, and those found are {some(s.name for s in ordered)}."
        )
    return chosen


def some(names: Iterable[str], limit: int = 3) -> str:
    """The first few names, for a message."""
    listed = list(names)
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"
