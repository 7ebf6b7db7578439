"""SQLite as a private file that changes wholly or not at all, one writer at a time."""

import errno
import os
import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

OWNER_ONLY = 0o600
_LONGEST_WAIT = 24 * 3600  # Seconds. Another writer may be fitting a large gallery.
_ERRNO = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EACCES,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
}
# Closing any handle of a file drops all of the process's locks on it. So only SQLite may open a
# database, and no thread may connect while another has it open to create it.
_CREATING = threading.Lock()


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that sees one state of the file. It first undoes a save that was cut short."""
    path.stat()  # SQLite's error would not say that the file is missing.
    with _connected(path) as database:
        database.execute("BEGIN")
        yield database


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction that other writers wait for. The file is created if need be."""
    with _CREATING, suppress(FileExistsError):
        path.touch(OWNER_ONLY, exist_ok=False)
    # The system would let the superuser write to it.
    if not path.stat().st_mode & stat.S_IWUSR:
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    with _connected(path) as database:
        database.execute("PRAGMA secure_delete = ON")  # Overwrite freed pages with zeros.
        database.execute("PRAGMA synchronous = EXTRA")  # Also flush the journal's deletion.
        database.execute("PRAGMA fullfsync = ON")  # On macOS, fsync alone does not order writes.
        if not path.stat().st_size:
            database.execute("PRAGMA page_size = 32768")  # Samples are large.
            # Free pages would keep what a killed writer put in them, as they are not journalled.
            database.execute("PRAGMA auto_vacuum = FULL")
        database.execute("BEGIN IMMEDIATE")
        yield database
        database.execute("COMMIT")


@contextmanager
def replacing(path: Path) -> Iterator[sqlite3.Connection]:
    """A new database that takes the place of a file of another kind. Hold `replacement_lock`."""
    discard_draft(path)
    try:
        with writing(_beside(path, "draft")) as database:
            yield database
        _journal(path).unlink(missing_ok=True)  # SQLite would apply it to the new file.
        _beside(path, "draft").replace(path)
    finally:
        discard_draft(path)
    if os.name == "posix":
        # The new name survives a power cut only once the folder is on disk too.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def replacement_lock(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    """Makes writers take turns while ``path`` is not a database that could be locked itself."""
    return writing(_beside(path, "lock"))


def discard_draft(path: Path) -> None:
    """Delete the biometric data that a killed writer may have left beside the file."""
    draft = _beside(path, "draft")
    for file in (draft, _journal(draft)):
        file.unlink(missing_ok=True)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Closing rolls back what is not committed. The system's failures are raised as `OSError`."""
    try:
        with _CREATING:
            address = f"{path.absolute().as_uri()}?mode=rw"
            database = sqlite3.connect(address, _LONGEST_WAIT, isolation_level=None, uri=True)
        with closing(database):
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("PRAGMA cell_size_check = ON")
            yield database
    except sqlite3.Error as error:
        if (code := getattr(error, "sqlite_errorcode", 0) & 0xFF) not in _ERRNO:
            raise
        raise OSError(_ERRNO[code], f"{os.strerror(_ERRNO[code])}: {error}", str(path)) from error


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


def _journal(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")
