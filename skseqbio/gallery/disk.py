"""Change a private file whole or not at all, one writer at a time."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

_OWNER_ONLY = 0o600


def writer_lock(path: Path) -> BaseFileLock:
    """The lock that every writer of ``path`` holds. The system frees it if its holder dies."""
    return FileLock(path.with_name(f".{path.name}.lock"), mode=_OWNER_ONLY)


def replace_file(path: Path, content: Iterable[Any]) -> None:
    """Put these buffers at ``path``, for its owner only. The caller holds `writer_lock`."""
    draft = _clear_draft(path)
    try:
        with open(
            draft, "xb", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY)
        ) as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        # The new name survives a power cut only once the folder is on disk too.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def extend_file(path: Path, end: int, content: Iterable[Any], head: bytes) -> None:
    """Write these buffers from ``end`` on, and only then the ``head`` that makes them count.

    The head lies within one sector, which a disk writes whole. The caller holds `writer_lock`.
    """
    _clear_draft(path)
    path.chmod(_OWNER_ONLY)
    with path.open("r+b", buffering=0) as file:
        old_head = file.read(len(head))
        try:
            file.truncate(end)  # Clears what a killed writer left behind.
            with path.open("ab") as tail:
                tail.writelines(content)
            os.fsync(file.fileno())
            file.seek(0)
            file.write(head)
            os.fsync(file.fileno())
        except BaseException:
            file.seek(0)
            file.write(old_head)
            file.truncate(end)
            raise


def _clear_draft(path: Path) -> Path:
    """Drafts have one name, so that each save clears the biometric data that a killed one left."""
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    return draft
