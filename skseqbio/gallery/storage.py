"""The gallery file, format 3. Its samples are the truth, and its fit is a cache for one release."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray

import skseqbio
from skseqbio.gallery import database as sql
from skseqbio.gallery.errors import GalleryFileError
from skseqbio.gallery.old_formats import read_old_format
from skseqbio.gallery.people import Entry, People
from skseqbio.gallery.samples import Packed, checksum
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
#: The small tables, which one checksum covers. Each array has its own.
_CATALOGUE = ("settings", "people", "samples", "removed")
#: In a larger file, each sample is read and checked only when it is needed.
_MOST_BYTES_READ_AT_ONCE = 2**28


class Contents(NamedTuple):
    """A gallery as its file holds it."""

    specification: Any  #: Of the pipeline.
    false_accept_rate: float
    people: People
    scorer: Any = None
    trials: Any = None
    ranges: Any = None


class _NotADatabaseError(GalleryFileError):
    """The file may still be a gallery of an earlier format."""


def read(path: Path, n_jobs: int | None) -> Contents | None:
    """Read and check a gallery of any format. None if the file is empty. Nothing in it runs."""
    with suppress(_NotADatabaseError), _reporting_damage(path), sql.reading(path) as database:
        return _read(database, path, n_jobs, with_fit=True)
    with _reporting_damage(path):
        try:
            return Contents(*read_old_format(path))
        except Exception:
            # Another writer may have converted the file since it was first looked at.
            with suppress(sqlite3.Error), sql.reading(path) as database:
                return _read(database, path, n_jobs, with_fit=True)
            raise


def update(path: Path, change: Callable[[Contents | None], Contents], overwrite: bool) -> Contents:
    """Replace the file's contents by ``change(contents)``, while other writers wait.

    With ``overwrite``, a file that cannot be read counts as empty.
    """
    unreadable = GalleryFileError if overwrite else _NotADatabaseError
    with suppress(unreadable):
        return _update_in_place(path, change)
    with sql.replacement_lock(path):
        with suppress(unreadable):  # Another writer may have replaced the file meanwhile.
            return _update_in_place(path, change)
        stored = None
        with suppress(unreadable):
            stored = read(path, None)
        contents = change(stored)
        with sql.replacing(path) as database:
            _write(database, contents, None)
    return contents


def _update_in_place(path: Path, change: Callable[[Contents | None], Contents]) -> Contents:
    with _reporting_damage(path, sqlite3.Error), sql.writing(path) as database:
        with _reporting_damage(path):
            stored = _read(database, path, None, with_fit=False)
        contents = change(stored)
        path.chmod(sql.OWNER_ONLY)  # SQLite gives its journal the same permissions.
        sql.discard_draft(path)
        _write(database, contents, stored)
    return contents


def _read(
    database: sqlite3.Connection, path: Path, n_jobs: int | None, with_fit: bool
) -> Contents | None:
    schema = [text for (text,) in database.execute("SELECT sql FROM sqlite_master") if text]
    application, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    )
    if not schema and not application:
        return None
    if application == _APPLICATION_ID and version > _VERSION:
        raise GalleryFileError(
            f"{path} is a gallery of version {version}, from a newer release. This one reads up to "
            f"version {_VERSION}: upgrade skseqbio."
        )
    # A view or a trigger would be a program, so the schema must be exactly ours.
    if (application, version, schema) != (_APPLICATION_ID, _VERSION, _SCHEMA):
        raise ValueError("it is a database with other tables")
    rows = {n: database.execute(f"SELECT * FROM {n} ORDER BY rowid").fetchall() for n in _CATALOGUE}
    if database.execute("SELECT * FROM checksum").fetchall() != [(checksum(json.dumps(rows)),)]:
        raise ValueError("a checksum does not match")
    settings = dict(rows["settings"])

    def fetch(digest: str, layout: str) -> Packed:
        packed = Packed(digest, layout, _read_array(database, digest))
        packed.content()
        return packed

    def fetch_later(digest: str, layout: str) -> Packed:
        return Packed(digest, layout, partial(_read_array_later, path.resolve()))

    def fetch_array(reference: Any) -> NDArray[Any]:
        digest, layout, is_transposed = reference
        (array,) = Packed(digest, layout, _read_array(database, digest)).parts().values()
        return array.T if is_transposed else array

    sample = fetch if path.stat().st_size <= _MOST_BYTES_READ_AT_ONCE else fetch_later
    people = People(
        {person: json.loads(name) for person, name in rows["people"]},
        [Entry(person, sample(digest, layout)) for person, digest, layout in rows["samples"]],
        json.loads(settings["columns"]),
        frozenset(person for (person,) in rows["removed"]),
        json.loads(settings.get("timing", "{}")),
    )
    fit = ()
    if with_fit and json.loads(settings["fitted_with"]) == _releases():
        # A fit that this code cannot rebuild is learned again.
        with suppress(AttributeError, ImportError, TypeError):
            fit = from_data(json.loads(settings["fit"]), fetch_array, n_jobs)
    specification, rate = (json.loads(settings[key]) for key in ("pipeline", "false_accept_rate"))
    return Contents(specification, rate, people, *fit)


def _write(database: sqlite3.Connection, contents: Contents, stored: Contents | None) -> None:
    people = contents.people
    arrays = {sample.digest: sample for _, sample in people.entries}
    fit = [_as_data(part, arrays) for part in (contents.scorer, contents.trials, contents.ranges)]
    settings = {
        "pipeline": contents.specification,
        "false_accept_rate": contents.false_accept_rate,
        "columns": people.columns,
        "timing": people.timing,
        "fitted_with": _releases(),
        "fit": {"tuple": fit},
    }
    rows: dict[str, list[Any]] = {
        "settings": [(name, json.dumps(value)) for name, value in settings.items()],
        "people": [(person, json.dumps(name)) for person, name in people.names.items()],
        "samples": [(person, sample.digest, sample.layout) for person, sample in people.entries],
        "removed": [(person,) for person in sorted(people.removed)],
    }
    rows["checksum"] = [(checksum(json.dumps(rows)),)]

    # Even under secure_delete, SQLite leaves copies of rows that it has moved between pages. It
    # leaves none of a table that is emptied. So a removal writes all the arrays anew.
    only_adds = stored is not None and stored.people.names.keys() <= people.names.keys()
    kept = {d for (d,) in database.execute("SELECT digest FROM arrays")} if only_adds else set()
    # Samples may still lie in this very file, where they cannot be read once writing has begun.
    new = [(digest, packed.content()) for digest, packed in arrays.items() if digest not in kept]
    if stored is None:
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {_VERSION}")
        for statement in _SCHEMA:
            database.execute(statement)
    if not only_adds:
        database.execute("DELETE FROM arrays")
    database.executemany("DELETE FROM arrays WHERE digest = ?", zip(kept - arrays.keys()))
    database.executemany("INSERT INTO arrays VALUES (?, ?)", new)
    for name, own in rows.items():
        database.execute(f"DELETE FROM {name}")
        marks = ", ".join("?" for _ in _TABLES[name].split(","))
        database.executemany(f"INSERT INTO {name} VALUES ({marks})", own)


def _as_data(fitted: Any, arrays: dict[str, Packed]) -> Any:
    """A fitted object as JSON data, or None if it cannot be stored. Its arrays join ``arrays``."""
    own = {}

    def store(array: NDArray[Any]) -> Any:
        is_transposed = array.flags.f_contiguous  # The order in memory decides the rounding.
        packed = Packed.of({"": np.asarray(array.T if is_transposed else array)})
        own[packed.digest] = packed
        return packed.digest, packed.layout, is_transposed

    try:
        data = to_data(fitted, store)
    except TypeError:
        return None
    arrays |= own
    return data


def _read_array(database: sqlite3.Connection, digest: str) -> bytes:
    row = database.execute("SELECT rowid FROM arrays WHERE digest = ?", [digest]).fetchone()
    if row is None:
        raise ValueError("a sample is missing. If someone has changed the file, load it again")
    with database.blobopen("arrays", "content", row[0], readonly=True) as blob:
        return blob.read()


def _read_array_later(path: Path, digest: str) -> bytes:
    with _reporting_damage(path), sql.reading(path) as database:
        return _read_array(database, digest)


@contextmanager
def _reporting_damage(path: Path, errors: type[Exception] = Exception) -> Iterator[None]:
    """Damage surfaces as nearly any error of sqlite3, zipfile, json or NumPy."""
    try:
        yield
    except errors as error:
        if (isinstance(error, OSError) and error.filename) or str(path) in str(error):
            raise
        is_other_kind = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise (_NotADatabaseError if is_other_kind else GalleryFileError)(
            f"{path} is damaged, or is not a gallery that this release can read: {cause}"
        ) from error


def _releases() -> dict[str, str]:
    return {"skseqbio": skseqbio.__version__, "scikit-learn": sklearn.__version__}
