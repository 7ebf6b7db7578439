"""A crash, a full disk or another writer loses nothing."""

import copy
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio import CosineClassifier
from skseqbio.datasets import SkippedDataWarning
from skseqbio.gallery import Gallery, storage
from tests.gallery.people import PROBES, classifier, gallery_of, people, shared
from tests.generated import as_frames

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")


@pytest.fixture
def path(tmp_path):
    gallery_of(range(3)).save(tmp_path / "people.gallery")
    return tmp_path / "people.gallery"


def numbers(gallery):
    return [int(label[-3:]) for label in gallery.labels]


def start(code, *arguments):
    prelude = "import os, sys\nfrom tests.gallery.people import *\npath = sys.argv[1]\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run_writers_together(path, change, numbers):
    """Two processes load the gallery as ``g``, and then run ``change`` with their ``number``."""
    code = f"number, g = int(sys.argv[2]), Gallery.load(path); print(flush=True); input()\n{change}"
    with start(code, path, numbers[0]) as first, start(code, path, numbers[1]) as second:
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            print(file=process.stdin, flush=True)
        assert (first.wait(), second.wait()) == (0, 0)


def enrol_and_be_killed(path, change):
    """Save in a process that dies just before the commit. So much data has reached the file."""
    code = (
        "from skseqbio.gallery import storage\n"
        "write = storage._write\n"
        "storage._write = lambda *args: (write(*args), os.kill(os.getpid(), 9))\n"
        f"Gallery.load(path).{change}.save(path)"
    )
    with start(code, path) as process:
        assert process.wait() == -signal.SIGKILL


def all_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def test_a_new_process_gives_the_same_scores_and_threshold(tmp_path):
    gallery = Gallery(classifier(random_state=None)).enroll(*people(range(6)))
    gallery.save(tmp_path / "g")
    code = "g = Gallery.load(path); print(g.threshold, *g.scores(PROBES).ravel().tolist())"
    printed = np.array(start(code, tmp_path / "g").communicate()[0].split(), dtype=float)
    assert_array_equal(printed, [gallery.threshold, *gallery.scores(PROBES).ravel()])


@posix_only
def test_only_the_owner_can_read_whatever_the_umask_and_the_old_mode(path):
    path.chmod(0o666)
    previous = os.umask(0)
    try:
        Gallery.load(path).save(path)
    finally:
        os.umask(previous)
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}


@posix_only
@pytest.mark.parametrize("also", ["", ".remove('person001')"])
def test_a_kill_during_save_loses_nothing_and_leaves_no_trace(path, also):
    before, trace = path.read_bytes(), people([77], 1)[0][0][0].tobytes()
    enrol_and_be_killed(path, "enroll(*people([77], 3000))" + also)
    assert trace in path.read_bytes()
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    assert numbers(Gallery.load(path)) == [0, 1, 2]
    assert all_bytes(path.parent) == before


@posix_only
def test_a_full_disk_loses_nothing_and_saving_can_be_tried_again(path):
    code = (
        "import resource as r\n"
        "g = Gallery.load(path).enroll(*people([3], 300)); old = open(path, 'rb').read()\n"
        "r.setrlimit(r.RLIMIT_FSIZE, (len(old) + 20000, r.RLIM_INFINITY))\n"
        "try: g.save(path)\n"
        "except OSError: print(len(Gallery.load(path).labels), open(path, 'rb').read() == old)\n"
        "r.setrlimit(r.RLIMIT_FSIZE, (r.RLIM_INFINITY,) * 2); g.save(path)"
    )
    assert start(code, path).communicate()[0] == "3 True\n"
    assert numbers(Gallery.load(path)) == [0, 1, 2, 3]


def test_sqlite_is_told_to_flush_to_the_disk_itself(path):
    with storage._writing(path) as connection:
        asked = [connection.execute(f"PRAGMA {p}").fetchone() for p in ("fullfsync", "synchronous")]
    assert asked == [(1,), (3,)]


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("is_old_format", [False, True])
def test_a_read_only_file_opens_and_is_never_changed(path, overwrite, is_old_format):
    if is_old_format:
        shutil.copy(Path(__file__).with_name("release_0_2") / "per_class.gallery", path)
    path.chmod(0o400)
    before, gallery = path.read_bytes(), Gallery.load(path)
    with pytest.raises(PermissionError, match="read-only"):
        gallery.remove(gallery.labels[0]).save(path, overwrite=overwrite)
    assert path.read_bytes() == before


def test_two_processes_that_enrol_at_once_lose_nothing(path):
    change = "for n in range(number, 9, 2): g.enroll(*people([n])).save(path)"
    run_writers_together(path, change, numbers=[3, 4])
    assert Gallery.load(path).counts == gallery_of(range(9)).counts


def test_a_merge_is_calibrated_on_everyone_and_reaches_the_gallery_that_saved(path):
    first, second = Gallery.load(path), Gallery.load(path)
    first.false_accept_rate = 0.1
    first.enroll(*people([3, 4])).save(path)
    second.enroll(*people([5, 6])).identify(PROBES)
    second.save(path)
    fresh = gallery_of(range(7), false_accept_rate=0.1)
    assert Gallery.load(path).threshold == second.threshold == fresh.threshold
    assert_array_equal(second.scores(PROBES), fresh.scores(PROBES))


def test_two_first_enrolments_at_once_lose_nothing(tmp_path):
    galleries = [Gallery.load_or_create(tmp_path / "g", classifier()) for _ in range(2)]
    for number, gallery in enumerate(galleries):
        gallery.enroll(*people([number])).save(tmp_path / "g")
    assert numbers(Gallery.load_or_create(tmp_path / "g", classifier())) == [0, 1]


def test_a_stale_copy_does_not_bring_back_a_removed_person(path):
    stale = Gallery.load(path)
    stale.save(path.with_name("backup"))
    Gallery.load(path).remove("person001").save(path)
    stale.enroll(*people([3])).save(path)
    stale.save(path.with_name("backup"))
    assert b"person001" not in all_bytes(path.parent)
    assert numbers(Gallery.load(path)) == [0, 2, 3]


def test_removal_takes_samples_added_meanwhile_but_not_a_new_enrolment(path):
    remover = Gallery.load(path).remove("person001").enroll(*people([1], n_each=1))
    Gallery.load(path).enroll(*people([1, 2], seed=9)).save(path)
    remover.save(path)
    assert Gallery.load(path).counts == {"person000": 4, "person001": 1, "person002": 8}


def test_remove_leaves_nothing_of_the_person(tmp_path):
    path, trace = tmp_path / "g", people([6])[0][0][0].tobytes()
    gallery_of(range(7)).save(path)
    assert trace in all_bytes(tmp_path)
    Gallery.load(path).remove("person006").save(path)
    assert trace not in all_bytes(tmp_path)
    assert b"person006" not in all_bytes(tmp_path)
    assert Gallery.load(path).threshold == gallery_of(range(6)).threshold


def test_a_gallery_can_be_emptied_and_used_again(tmp_path):
    gallery_of([0]).remove("person000").save(tmp_path / "g")
    assert numbers(Gallery.load(tmp_path / "g").enroll(*people([1]))) == [1]


def test_repeated_samples_stay_repeated(path):
    Gallery.load(path).enroll(*people([0])).save(path)
    assert Gallery.load(path).counts["person000"] == 8


def test_another_gallery_is_replaced_only_if_nothing_is_lost_or_on_request(path):
    gallery_of(range(4)).save(path)
    with pytest.raises(FileExistsError, match="another gallery's samples"):
        gallery_of([7]).save(path)
    assert numbers(Gallery.load(path)) == [0, 1, 2, 3]
    gallery_of([7]).save(path, overwrite=True)
    assert numbers(Gallery.load(path)) == [7]


def test_a_file_that_is_no_gallery_is_not_replaced(tmp_path):
    (tmp_path / "notes").write_text("keep me")
    with pytest.raises(FileExistsError, match="Nothing was saved"):
        gallery_of([0]).save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "keep me"


def test_samples_that_cannot_share_a_model_are_not_merged(tmp_path):
    wide, narrow = (Gallery.load_or_create(tmp_path / "g", classifier()) for _ in range(2))
    wide.enroll(*people([0])).save(tmp_path / "g")
    with pytest.raises(FileExistsError, match="another layout"):
        narrow.enroll([np.ones((5, 2))], "other").save(tmp_path / "g")
    assert numbers(Gallery.load(tmp_path / "g")) == [0]


def test_named_columns_keep_their_order_across_saving_and_merging(tmp_path):
    X, y = people([0, 1])
    frames, path = as_frames(X), tmp_path / "g"
    swapped = [frames[0].iloc[:, ::-1]]
    first, second = (Gallery.load_or_create(path, classifier()) for _ in range(2))
    first.enroll(frames, y).save(path)
    with pytest.raises(FileExistsError, match="another layout"):
        second.enroll(swapped, "other").save(path)
    loaded = Gallery.load(path)
    assert loaded.rank(frames[:1])[0][0].label == y[0]
    with pytest.raises(ValueError, match="same order"):
        loaded.rank(swapped)
    with pytest.raises(ValueError, match="same order"):
        loaded.enroll(swapped, "other")


@posix_only
def test_saving_through_a_link_updates_the_real_file(path):
    link = path.with_name("link")
    link.symlink_to(path)
    Gallery.load(link).remove("person000").save(link)
    assert link.is_symlink()
    assert numbers(Gallery.load(path)) == [1, 2]


def owners(path):
    """For each name in the file, the numbers of the generated people whose samples it has."""
    number_of = {x[0, 0]: n for n in range(10) for seed in (0, 1) for x in people([n], 4, seed)[0]}
    return {
        person.label: {number_of[one.arrays()["sequence"][0, 0]] for one in person.samples}
        for person in Gallery.load(path)._people.enrolled
    }


P0, P1, P2 = (f"person00{number}" for number in range(3))
CHANGES = {
    "remove": lambda g: g.remove(P1),
    "rename": lambda g: g.rename(P1, "bob"),
    "reuse the name": lambda g: g.rename(P1, "ann").enroll(people([5])[0], P1),
    "swap": lambda g: g.rename(P1, "x").rename(P2, P1).rename("x", P2),
    "add": lambda g: g.enroll(people([1], seed=1)[0], P1),
    "enrol bob": lambda g: g.enroll(people([6])[0], "bob"),
    "merge": lambda g: g.rename(P2, P1),
}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("remove", "reuse the name", {P1: {5}, P2: {2}}),
        ("reuse the name", "remove", {P1: {5}, P2: {2}}),
        ("remove", "swap", {P1: {2}}),
        ("swap", "remove", {P1: {2}}),
        ("reuse the name", "rename", {"bob": {1}, P1: {5}, P2: {2}}),
        ("reuse the name", "add", {"ann": {1}, P1: {5}, P2: {2}}),
        ("swap", "add", {P1: {2}, P2: {1}}),
        ("add", "merge", {P1: {1, 2}}),
        ("enrol bob", "enrol bob", {"bob": {6}, P1: {1}, P2: {2}}),
        ("rename", "enrol bob", None),
        ("enrol bob", "rename", None),
        ("remove", "merge", None),
        ("merge", "remove", None),
        ("merge", "rename", None),
    ],
)
def test_each_change_reaches_the_person_who_was_meant_or_is_a_conflict(
    path, first, second, expected
):
    stale = CHANGES[second](Gallery.load(path))
    CHANGES[first](Gallery.load(path)).save(path)
    if expected is None:
        before = path.read_bytes(), stale.counts
        with pytest.raises(FileExistsError, match="Load it and make the change there"):
            stale.save(path)
        assert (path.read_bytes(), stale.counts) == before
    else:
        stale.save(path)
        assert owners(path) == {P0: {0}} | expected
        assert stale.counts == Gallery.load(path).counts
        assert stale.counts.get("bob", 4) == 4


def test_samples_of_someone_who_was_removed_meanwhile_are_reported_and_not_saved(path):
    stale = CHANGES["add"](Gallery.load(path))
    Gallery.load(path).remove(P1).save(path)
    with pytest.warns(SkippedDataWarning, match=P1):
        stale.save(path)
    assert numbers(Gallery.load(path)) == [0, 2]


def test_a_copy_of_the_file_brings_nobody_back_unless_it_overwrites(path):
    backup = shutil.copy(path, path.with_name("backup"))
    remover = Gallery.load(path).remove(P1)
    remover.save(path)
    Gallery.load(backup).enroll(*people([3])).save(path)
    assert numbers(Gallery.load(path)) == [0, 2, 3]
    Gallery.load(backup).save(path, overwrite=True)
    remover.enroll(*people([4])).save(path)  # Its removal is long saved, and is not made again.
    assert numbers(Gallery.load(path)) == [0, 1, 2, 4]


def test_a_removal_is_not_lost_on_a_file_that_was_built_anew(path):
    stale = Gallery.load(path).remove(P1)
    gallery_of(range(3)).save(path)
    with pytest.raises(FileExistsError, match="another gallery"):
        stale.save(path)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_the_object_has_changes_of_its_own(path, duplicate):
    first = Gallery.load(path)
    duplicate(first).enroll(*people([3])).save(path)
    assert numbers(first) == [0, 1, 2]
    first.save(path)
    assert numbers(Gallery.load(path)) == [0, 1, 2, 3]


def test_no_byte_of_many_removed_people_remains(tmp_path):
    """SQLite moves small rows between pages, and secure_delete leaves the old copies."""
    rng, path = np.random.default_rng(0), tmp_path / "g"
    vectors, names = rng.normal(size=(600, 40)), [f"name{n:03}" for n in range(600)]
    gallery = Gallery(CosineClassifier()).enroll(vectors, names)
    gallery.save(path)
    gone = rng.permutation(600)[:450]
    for some in np.split(gone, 9):
        for number in some:
            gallery.remove(names[number])
        gallery.save(path)
    content = all_bytes(tmp_path)
    assert not any(vectors[n, 9].tobytes() in content or names[n].encode() in content for n in gone)
    assert all(vectors[n, 9].tobytes() in content for n in set(range(600)) - set(gone))


@pytest.fixture
def quick_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("quick_switches")
def test_threads_that_enrol_at_once_lose_nobody():
    gallery, vectors = Gallery(CosineClassifier()), np.random.default_rng(0).normal(size=(600, 9))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: gallery.enroll([vectors[number]], number), range(600)))
    assert gallery.labels == list(range(600))


@pytest.mark.usefixtures("quick_switches")
@pytest.mark.filterwarnings("ignore:These seem to be one person")
def test_threads_that_ask_enrol_and_save_at_once_get_the_right_answers(tmp_path):
    gallery, path = shared(range(10, 14), background=range(50, 56)), tmp_path / "g"

    def work(number):
        X, y = people([number])
        gallery.enroll(X, y).save(path)
        return gallery.threshold > 0 and Gallery.load(path).rank(X)[0][0].label == y[0]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))
    at_once = shared([*range(8), *range(10, 14)], background=range(50, 56))
    assert_allclose(Gallery.load(path).scores(PROBES), at_once.scores(PROBES), atol=1e-5)
