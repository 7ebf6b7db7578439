import shutil
import subprocess
import sys

import numpy as np
import pytest

from skseqbio import Gallery, HMMClassifier
from tests.clips import film, nobody, save_clip, walker_masks
from tests.files import save_walk


@pytest.fixture(scope="module")
def enrolled(run, walks, tmp_path_factory):
    """Walks 1 to 4 of the first five people."""
    file = tmp_path_factory.mktemp("gallery") / "team.gallery"
    pattern = "person0[1-5]/walk[1-4].npy"
    run("enroll", file, walks, "--pattern", pattern, "--false-accept-rate", 0.2)
    return file


@pytest.fixture
def gallery(enrolled, tmp_path):
    return shutil.copy(enrolled, tmp_path / "copy.gallery")


def test_identify_answers_as_the_library_does_and_refuses_a_stranger(run, gallery, walks):
    answers = run("identify", gallery, walks, "--pattern", "*1.npy", "--top", 2, "--json")["probes"]
    expected = Gallery.load(gallery).identify([np.load(answer["probe"]) for answer in answers])
    assert [answer["person"] for answer in answers] == expected
    assert (expected[0], expected[5]) == ("person01", None)
    assert [len(answer["ranking"]) for answer in answers] == [2] * 6
    assert "(stranger)" in run("identify", gallery, walks / "person06/walk1.npy").stdout


def test_a_folder_of_frames_is_one_probe(run, gallery, walks, tmp_path):
    save_walk(tmp_path / "frames", np.load(walks / "person01/walk1.npy"))
    (answer,) = run("identify", gallery, tmp_path / "frames", "--json")["probes"]
    assert (answer["probe"], answer["person"]) == ((tmp_path / "frames").as_posix(), "person01")


def test_verify_tells_its_verdict_by_exit_status(run, gallery, walks):
    own, other = walks / "person01/walk1.npy", walks / "person02/walk5.npy"
    assert "accepted" in run("verify", gallery, "person01", own).stdout
    result = run("verify", gallery, "person01", own, other, "--json", status=3)
    assert [probe["accepted"] for probe in result["probes"]] == [True, False]
    assert "Did you mean" in run("verify", gallery, "Person01", own, status=1).stderr


def test_enrolling_a_grown_folder_adds_only_what_is_new(run, gallery, walks):
    result = run("enroll", gallery, walks, "--pattern", "person01", "--json")
    assert (result["added"], result["already_enrolled"]) == ({"person01": 1}, 4)
    assert run("list", gallery, "--json")["people"]["person01"] == 5


def test_remove_erases_all_the_people_named_or_none(run, gallery):
    before = gallery.read_bytes()
    run("remove", gallery, "person01", "nobody", status=1)
    assert gallery.read_bytes() == before
    run("remove", gallery, "person01", "person02")
    assert Gallery.load(gallery).labels == ["person03", "person04", "person05"]


def test_a_small_gallery_gives_ranks_only_and_verifies_nobody(run, faces, tmp_path):
    file, person = tmp_path / "faces.gallery", min(faces.iterdir())
    assert "too small" in run("enroll", file, faces, "--pattern", "*[12].png").stderr
    (answer,) = run("identify", file, person / "3.png", "--json")["probes"]
    assert (answer["accepted"], answer["ranking"][0]["person"]) == (None, person.name)
    assert "too small" in run("verify", file, person.name, person / "3.png", status=1).stderr


def test_people_are_enrolled_and_found_from_videos(run, tmp_path):
    for person in (0, 1):
        first, second, third = (walker_masks(person, walk, n_frames=36) for walk in range(3))
        clip = film(np.concatenate([first, nobody(12), second]))
        save_clip(tmp_path / f"people/p{person}/hall.mp4", clip)
    probe = save_clip(tmp_path / "who.mov", film(third, shirt=(30, 90, 160), drift=0.2), turn=90)
    assert run("enroll", tmp_path / "g", tmp_path / "people", "--json")["added"] == {
        "p0": 2,
        "p1": 2,
    }
    (answer,) = run("identify", tmp_path / "g", probe, "--json")["probes"]
    assert answer["ranking"][0]["person"] == "p1"
    empty = save_clip(tmp_path / "empty.mp4", film(nobody(20)))
    assert "of 20 frames" in run("identify", tmp_path / "g", empty, status=1).stderr


def test_names_stay_text_and_cannot_break_a_table(run, walks, tmp_path):
    names = ["001", "Zoe\u0308", "a\nb\x1b[2J"]
    for name in names:
        run("enroll", tmp_path / "g", walks / "person01/walk1.npy", "--name", name)
    assert list(run("list", tmp_path / "g", "--json")["people"]) == names
    assert r"a\nb\x1b[2J" in run("list", tmp_path / "g").stdout
    assert run("remove", tmp_path / "g", "Zoë", "--json")["removed"] == [names[1]]


def test_bad_input_gets_one_line_and_changes_nothing(run, gallery, walks, faces, tmp_path):
    before = gallery.read_bytes()
    (tmp_path / "cut.npy").write_bytes(b"\x93NUMPY")
    for arguments, message in [
        ([faces], "gallery of walks"),
        ([walks, faces], "one kind"),
        ([walks / "person06"], "--name"),
        ([walks / "person06/walk1.npy"], "--name"),
        ([walks / "person06", tmp_path / "cut.npy", "--name", "x"], "--skip-unreadable"),
    ]:
        assert message in run("enroll", gallery, *arguments, status=1).stderr
    assert gallery.read_bytes() == before


def test_a_file_that_is_no_gallery_is_never_replaced(run, walks, tmp_path):
    (tmp_path / "notes").write_text("keep me")
    run("enroll", tmp_path / "notes", walks, status=1)
    assert (tmp_path / "notes").read_text() == "keep me"


def test_a_gallery_of_plain_sequences_can_be_listed_and_edited(run, walks, tmp_path):
    Gallery(HMMClassifier()).enroll([np.eye(3), -np.eye(3)], [1, 257]).save(tmp_path / "g")
    assert "gallery of sequences" in run("identify", tmp_path / "g", walks, status=1).stderr
    assert run("remove", tmp_path / "g", 257, "--json")["people"] == {"1": 1}


def test_two_enrolments_at_once_lose_nothing(walks, tmp_path):
    command = [sys.executable, "-m", "skseqbio", "enroll", tmp_path / "g", walks, "--pattern"]
    processes = [subprocess.Popen([*command, person]) for person in ("person01", "person02")]
    assert [process.wait() for process in processes] == [0, 0]
    assert Gallery.load(tmp_path / "g").counts == {"person01": 5, "person02": 5}


def test_a_name_cannot_pass_for_a_refusal(run, gallery, walks):
    run("rename", gallery, "person01", "(stranger)")
    assert '"(stranger)"' in run("identify", gallery, walks / "person01/walk1.npy").stdout
    assert '"(stranger)"' not in run("identify", gallery, walks / "person06/walk1.npy").stdout
