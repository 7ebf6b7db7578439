"""Save a gallery without losing what others have saved in its file meanwhile."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skseqbio.gallery import disk, storage
from skseqbio.gallery.blueprint import build, describe
from skseqbio.gallery.errors import GalleryFileError
from skseqbio.gallery.merging import Base, ConflictError, holds_more, merge
from skseqbio.gallery.people import FEWEST_PEOPLE
from skseqbio.gallery.storage import Contents


def save(
    path: Path, ours: Contents, last_seen: Mapping[Path, Base], n_jobs: int | None, overwrite: bool
) -> Contents:
    """Merge, fit and write, under the file's lock. Returns what the file then holds."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    with disk.writer_lock(path):
        stored = None
        if not overwrite and path.exists() and path.stat().st_size:
            try:
                stored = storage.read(path, n_jobs, ours.fit.verbose)
                ours = _reconciled(ours, stored, last_seen.get(path), last_seen)
            except GalleryFileError as error:
                message = f"Nothing was saved, so as not to replace this: {error}"
                raise FileExistsError(message) from None
            except ConflictError as error:
                raise FileExistsError(
                    f"{path} holds {error}. Load it and enrol there, choose another path, or pass "
                    "overwrite=True."
                ) from None
        if ours.fit.n_known >= FEWEST_PEOPLE:
            # Samples that the classifier cannot fit yet are saved too. The next answer says why.
            with suppress(ValueError):
                ours.fit.complete()
        storage.write(path, ours, stored)
    return ours


def _reconciled(
    ours: Contents, theirs: Contents, base: Base | None, last_seen: Mapping[Path, Base]
) -> Contents:
    people = ours.fit.people
    if base is None or describe(build(theirs.blueprint)) != describe(build(ours.blueprint)):
        seen = [keys for each in last_seen.values() for keys in each[:2]]
        if holds_more(theirs.fit.people, [people.keys, people.background_keys, *seen]):
            raise ConflictError("another gallery's samples")
        return ours
    merged = merge(base, people, theirs.fit.people)
    is_rate_new = ours.false_accept_rate != base.false_accept_rate
    return Contents(
        ours.blueprint,
        (ours if is_rate_new else theirs).false_accept_rate,
        ours.fit if merged is people else theirs.fit.for_people(merged),
    )
