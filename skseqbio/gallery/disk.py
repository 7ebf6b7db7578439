"""Replace a private file whole or not at all, one writer at a time."""

import os
from pathlib import Path

from filelock import BaseFileLock, FileLock

_OWNER_ONLY = 0o600


def writer_lock(path: Path) -> BaseFileLock:
    """The lock that every writer of ``path`` holds. The system frees it if its holder dies."""
    return FileLock(path.with_name(f".{path.name}.lock"), mode=_OWNER_ONLY)


def replace_file(path: Path, content: bytes) -> None:
    """Put ``content`` at ``path``, for its owner only. The caller holds `writer_lock`."""
    # One fixed name, so that each save clears the biometric data that a killed one left behind.
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with open(
            draft, "xb", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY)
        ) as file:
            file.write(content)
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
