"""Read and write the gallery file: an SQLite database that only its owner can read.

A save changes the file completely or not at all, and writers take turns. The samples are the
lasting content. The fit is a cache, which only the release that wrote it uses.
"""

import errno
import json
import os
import sqlite3
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray

import skseqbio
from skseqbio.datasets._columns import Timing
from skseqbio.gallery.old_formats import read_old_format
from skseqbio.gallery.people import Entry, GalleryFileError, People, StoredSample, checksum
from skseqbio.gallery.serialisation import from_data, to_data

_APPLICATION_ID, _VERSION = int.from_bytes(b"sksq"), 3
_TABLES = {
    "settings": "name TEXT NOT NULL, json TEXT NOT NULL",
    "people": "id TEXT NOT NULL, name_json TEXT NOT NULL",
    "samples": "person TEXT NOT NULL, digest TEXT NOT NULL, layout_json TEXT NOT NULL",
    "removed": "person TEXT NOT NULL",
    "checksum": "digest TEXT NOT NULL",
    "arrays": "digest TEXT PRIMARY KEY, content BLOB NOT NULL",
}
_SCHEMA = [f"CREATE TABLE {name} ({columns})" for name, columns in _TABLES.items()]
#: The small tables, which share one checksum. Each array has its own.
_CATALOGUE = ("settings", "people", "samples", "removed")
#: In a larger file, each sample is read and checked only when it is needed, to save memory.
_MAX_BYTES_READ_AT_ONCE = 2**28
_OWNER_ONLY = 0o600
_TIMEOUT = 24 * 3600  # Seconds to wait for another writer, who may be fitting a large gallery.
_ERRNO = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EACCES,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
}
# Closing any handle of a file drops all of the process's locks on it. So only SQLite may open a
# database, and no thread may connect while another has the file open to create it.
_CREATING = threading.Lock()


class Contents(NamedTuple):
    """A gallery as its file holds it."""

    specification: Any  #: Of the pipeline.
    false_accept_rate: float
    people: People
    scorer: Any = None
    calibration: Any = None
    ranges: Any = None


class _NotADatabaseError(GalleryFileError):
    """The file may still be a gallery in an earlier format."""


def read(path: Path, n_jobs: int | None) -> Contents | None:
    """Read and check a gallery of any format. Return None if the file is empty."""
    with suppress(_NotADatabaseError), _reporting_damage(path), _reading(path) as database:
        return _read(database, path, n_jobs, with_fit=True)
    with _reporting_damage(path):
        try:
            return Contents(*read_old_format(path))
        except Exception:
            # Another writer may have converted the file since the first attempt.
            with suppress(sqlite3.Error), _reading(path) as database:
                return _read(database, path, n_jobs, with_fit=True)
            raise


def update(path: Path, change: Callable[[Contents | None], Contents], overwrite: bool) -> Contents:
    """Replace the file's contents by ``change(contents)``, while other writers wait.

    With ``overwrite``, a file that cannot be read counts as empty.
    """
    unreadable = GalleryFileError if overwrite else _NotADatabaseError
    with suppress(unreadable):
        return _update_in_place(path, change)
    # The file must be replaced. SQLite cannot lock it, so writers lock an empty database beside it.
    with _writing(_beside(path, "lock")):
        with suppress(unreadable):  # Another writer may have replaced the file in the meantime.
            return _update_in_place(path, change)
        stored = None
        with suppress(unreadable):
            stored = read(path, None)
        contents = change(stored)
        _replace_file(path, contents)
    return contents


def _update_in_place(path: Path, change: Callable[[Contents | None], Contents]) -> Contents:
    with _reporting_damage(path, sqlite3.Error), _writing(path) as database:
        with _reporting_damage(path):
            stored = _read(database, path, None, with_fit=False)
        contents = change(stored)
        path.chmod(_OWNER_ONLY)  # SQLite gives its journal the same permissions.
        _discard_draft(path)
        _write(database, contents, stored)
    return contents


def _replace_file(path: Path, contents: Contents) -> None:
    """Write a new database as a draft, and rename it to ``path``."""
    _discard_draft(path)
    try:
        with _writing(_beside(path, "draft")) as database:
            _write(database, contents, None)
        _journal(path).unlink(missing_ok=True)  # SQLite would apply it to the new file.
        _beside(path, "draft").replace(path)
    finally:
        _discard_draft(path)
    if os.name == "posix":
        # The rename survives a power cut only once the folder has been flushed too.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _read(
    database: sqlite3.Connection, path: Path, n_jobs: int | None, with_fit: bool
) -> Contents | None:
    schema = [text for (text,) in database.execute("SELECT sql FROM sqlite_master") if text]
    (application,) = database.execute("PRAGMA application_id").fetchone()
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if not schema and not application:
        return None
    if application == _APPLICATION_ID and version > _VERSION:
        raise GalleryFileError(
            f"{path} is a gallery of version {version}, from a newer release. This one reads up to "
            f"version {_VERSION}: upgrade skseqbio."
        )
    # An SQL view or trigger could run code, so the schema must be exactly ours.
    if (application, version, schema) != (_APPLICATION_ID, _VERSION, _SCHEMA):
        raise ValueError("it is a database with other tables")
    rows = {n: database.execute(f"SELECT * FROM {n} ORDER BY rowid").fetchall() for n in _CATALOGUE}
    if database.execute("SELECT * FROM checksum").fetchall() != [(checksum(json.dumps(rows)),)]:
        raise ValueError("a checksum does not match")
    settings = dict(rows["settings"])
    is_large = path.stat().st_size > _MAX_BYTES_READ_AT_ONCE
    read_later = partial(_read_bytes_later, path.resolve())

    def read_sample(digest: str, layout: str) -> StoredSample:
        if is_large:
            return StoredSample(digest, layout, read_later)
        sample = StoredSample(digest, layout, _read_bytes(database, digest))
        sample.content()  # Raises an error if the bytes are damaged.
        return sample

    def fetch(digest: str, layout: str, is_transposed: bool) -> NDArray[Any]:
        (array,) = StoredSample(digest, layout, _read_bytes(database, digest)).arrays().values()
        return array.T if is_transposed else array

    people = People(
        {person: json.loads(name) for person, name in rows["people"]},
        [Entry(person, read_sample(digest, layout)) for person, digest, layout in rows["samples"]],
        json.loads(settings["columns"]),
        frozenset(person for (person,) in rows["removed"]),
        Timing(**json.loads(settings["timing"])),
    )
    fit = ()
    if with_fit and json.loads(settings["fitted_with"]) == _releases():
        # A fit that this code cannot rebuild is learned again.
        with suppress(AttributeError, ImportError, TypeError):
            fit = from_data(json.loads(settings["fit"]), n_jobs, fetch)
    specification, rate = (json.loads(settings[key]) for key in ("pipeline", "false_accept_rate"))
    return Contents(specification, rate, people, *fit)


def _write(database: sqlite3.Connection, contents: Contents, stored: Contents | None) -> None:
    people = contents.people
    arrays = {sample.digest: sample for _, sample in people.entries}
    fit = contents.scorer, contents.calibration, contents.ranges
    settings = {
        "pipeline": contents.specification,
        "false_accept_rate": contents.false_accept_rate,
        "columns": people.columns,
        "timing": {"rate": people.timing.rate, "window": people.timing.window},
        "fitted_with": _releases(),
        "fit": [_fit_to_data(part, arrays) for part in fit],
    }
    rows: dict[str, list[Any]] = {
        "settings": [(name, json.dumps(value)) for name, value in settings.items()],
        "people": [(person, json.dumps(name)) for person, name in people.names.items()],
        "samples": [(person, sample.digest, sample.layout) for person, sample in people.entries],
        "removed": [(person,) for person in sorted(people.removed)],
    }
    rows["checksum"] = [(checksum(json.dumps(rows)),)]

    # Even under secure_delete, SQLite leaves copies of rows that it has moved between pages, unless
    # the whole table is emptied. So removing a person rewrites all the arrays.
    only_adds = stored is not None and stored.people.names.keys() <= people.names.keys()
    kept = {d for (d,) in database.execute("SELECT digest FROM arrays")} if only_adds else set()
    # Read the samples now: some may still be in this file, which is locked once writing begins.
    new = [(digest, array.content()) for digest, array in arrays.items() if digest not in kept]
    if stored is None:
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {_VERSION}")
        for statement in _SCHEMA:
            database.execute(statement)
    if not only_adds:
        database.execute("DELETE FROM arrays")
    database.executemany("DELETE FROM arrays WHERE digest = ?", zip(kept - arrays.keys()))
    database.executemany("INSERT INTO arrays VALUES (?, ?)", new)
    for name, table in rows.items():
        database.execute(f"DELETE FROM {name}")
        placeholders = ", ".join("?" for _ in _TABLES[name].split(","))
        database.executemany(f"INSERT INTO {name} VALUES ({placeholders})", table)


def _fit_to_data(fitted: Any, arrays: dict[str, StoredSample]) -> Any:
    """A fitted object as JSON data, or None if it cannot be stored. Its arrays join ``arrays``."""
    new = {}

    def store(array: NDArray[Any]) -> tuple[str, str, bool]:
        is_transposed = array.flags.f_contiguous  # The order in memory affects later rounding.
        stored = StoredSample.of({"": np.asarray(array.T if is_transposed else array)})
        new[stored.digest] = stored
        return stored.digest, stored.layout, is_transposed

    try:
        data = to_data(fitted, store)
    except (TypeError, ValueError):
        return None
    arrays |= new
    return data


def _read_bytes(database: sqlite3.Connection, digest: str) -> bytes:
    row = database.execute("SELECT rowid FROM arrays WHERE digest = ?", [digest]).fetchone()
    if row is None:
        raise ValueError("a sample is missing. If someone has changed the file, load it again")
    with database.blobopen("arrays", "content", row[0], readonly=True) as blob:
        return blob.read()


def _read_bytes_later(path: Path, digest: str) -> bytes:
    with _reporting_damage(path), _reading(path) as database:
        return _read_bytes(database, digest)


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that sees one state of the file. SQLite first undoes any interrupted save."""
    path.stat()  # SQLite's own error would not say that the file is missing.
    with _connected(path) as database:
        database.execute("BEGIN")
        yield database


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction that other writers wait for. The file is created if it does not exist."""
    with _CREATING, suppress(FileExistsError):
        path.touch(_OWNER_ONLY, exist_ok=False)
    # Check the mode here, because the system lets the superuser write to any file.
    if not path.stat().st_mode & stat.S_IWUSR:
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    with _connected(path) as database:
        database.execute("PRAGMA secure_delete = ON")  # Overwrite freed pages with zeros.
        database.execute("PRAGMA synchronous = EXTRA")  # Also flush the journal's deletion.
        database.execute("PRAGMA fullfsync = ON")  # On macOS, fsync alone does not order writes.
        if not path.stat().st_size:
            database.execute("PRAGMA page_size = 32768")  # Samples are large.
            # Free pages are not journalled, so they would keep what a killed writer put in them.
            database.execute("PRAGMA auto_vacuum = FULL")
        database.execute("BEGIN IMMEDIATE")
        yield database
        database.execute("COMMIT")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that rolls back what is not committed, and raises I/O errors as `OSError`."""
    try:
        with _CREATING:
            address = f"{path.absolute().as_uri()}?mode=rw"
            database = sqlite3.connect(address, _TIMEOUT, isolation_level=None, uri=True)
        with closing(database):
            database.execute("PRAGMA trusted_schema = OFF")
            database.execute("PRAGMA cell_size_check = ON")
            yield database
    except sqlite3.Error as error:
        if (code := getattr(error, "sqlite_errorcode", 0) & 0xFF) not in _ERRNO:
            raise
        raise OSError(_ERRNO[code], f"{os.strerror(_ERRNO[code])}: {error}", str(path)) from error


@contextmanager
def _reporting_damage(path: Path, errors: type[Exception] = Exception) -> Iterator[None]:
    """Raise `GalleryFileError` for damage, which can cause nearly any error in the parsers."""
    try:
        yield
    except errors as error:
        if (isinstance(error, OSError) and error.filename) or str(path) in str(error):
            raise
        is_no_database = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise (_NotADatabaseError if is_no_database else GalleryFileError)(
            f"{path} is damaged, or is not a gallery that this release can read: {cause}"
        ) from error


def _discard_draft(path: Path) -> None:
    """Delete the biometric data that a killed writer may have left beside the file."""
    draft = _beside(path, "draft")
    draft.unlink(missing_ok=True)
    _journal(draft).unlink(missing_ok=True)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


def _journal(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def _releases() -> dict[str, str]:
    return {"skseqbio": skseqbio.__version__, "scikit-learn": sklearn.__version__}
