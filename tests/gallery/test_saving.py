"""A crash, a full disk or another writer loses nothing."""

import errno
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skseqbio.gallery import Gallery
from tests.gallery.people import PROBES, classifier, gallery_of, people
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


def enrol_and_be_killed(path, n_each=4):
    """Save person 77 in a process that dies before the save counts."""
    code = (
        "os.fsync = lambda file: os.kill(os.getpid(), 9)\n"
        f"Gallery.load(path).enroll(*people([77], {n_each})).save(path)"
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
def test_a_kill_during_save_loses_nothing_and_the_next_save_clears_its_traces(path):
    enrol_and_be_killed(path)
    assert b"person077" in all_bytes(path.parent)
    assert numbers(Gallery.load(path)) == [0, 1, 2]
    Gallery.load(path).enroll(*people([3])).save(path)
    assert numbers(Gallery.load(path)) == [0, 1, 2, 3]
    assert b"person077" not in all_bytes(path.parent)


def test_a_full_disk_loses_nothing_and_saving_can_be_tried_again(path, monkeypatch):
    def full(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    gallery, before = Gallery.load(path).enroll(*people([3])), all_bytes(path.parent)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            gallery.save(path)
    assert all_bytes(path.parent) == before
    gallery.save(path)
    assert numbers(Gallery.load(path)) == [0, 1, 2, 3]


def test_two_processes_that_enrol_at_once_lose_nothing(path):
    code = (
        "g = Gallery.load(path); print(flush=True); input()\n"
        "for n in range(int(sys.argv[2]), 9, 2): g.enroll(*people([n])).save(path)"
    )
    with start(code, path, 3) as odd, start(code, path, 4) as even:
        for process in (odd, even):
            process.stdout.readline()
        for process in (odd, even):
            print(file=process.stdin, flush=True)
        assert (odd.wait(), even.wait()) == (0, 0)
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
