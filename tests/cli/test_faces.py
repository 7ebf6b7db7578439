"""Group photographs and videos of faces, through the commands and the gallery."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from benchmarks.face_scenes import SCENES, filmed, group_photo, save_video
from skseqbio import FaceFinder, Gallery
from skseqbio.datasets import make_faces
from tests.files import save_image

# The cascade seldom finds the first two of these drawn people.
PEOPLE = np.reshape(make_faces(10, 5, variation=0.4, random_state=1).data[10:], (8, 5, 112, 92))
ANN, BOB, STRANGER = PEOPLE[[0, 2, 7], 4]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Two videos each of six people."""
    root = tmp_path_factory.mktemp("clips")
    for name, own in zip(["ann", "p1", "bob", "p3", "p4", "p5"], PEOPLE, strict=False):
        for number in (0, 1):
            shots = [[face] for face in own[2 * number : 2 * number + 2]]
            save_video(root / name / f"{number}.mp4", filmed(shots, 0.7, 3), 3)
    return root


@pytest.fixture(scope="module")
def gallery(run, clips, tmp_path_factory):
    file = tmp_path_factory.mktemp("gallery") / "faces.gallery"
    assert len(run("enroll", file, clips, "--kind", "face", "--json")["added"]) == 6
    return file


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    """Three people, in a large photograph that lies on its side with a tag that says so."""
    file, exif = tmp_path_factory.mktemp("photos") / "group.jpg", Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(group_photo([BOB, STRANGER, ANN], width=400))).save(file, exif=exif)
    return file


def test_each_face_gets_an_answer_and_its_box_in_the_upright_photograph(run, gallery, group):
    answers = run("identify", gallery, group, "--json")["probes"]
    assert [answer["person"] for answer in answers] == ["bob", None, "ann"]
    boxes = np.array([answer["box"] for answer in answers])
    assert_allclose(boxes[:, :2] + boxes[:, 2:] / 2, [[300, 470], [900, 370], [1500, 470]], atol=45)
    assert "group.jpg, face 3" in run("identify", gallery, group).stdout


def test_a_claim_holds_if_the_person_is_among_the_faces(run, gallery, group):
    loaded, photo = Gallery.load(gallery), group_photo([BOB, STRANGER, ANN])
    for name, status in {"ann": 0, "bob": 0, "p1": 3}.items():
        (answer,) = run("verify", gallery, name, group, "--json", status=status)["probes"]
        assert answer["threshold"] == loaded.threshold_for(3) > loaded.threshold
        assert bool(loaded.verify([photo], name)) == (status == 0)
    assert loaded.identify(FaceFinder().find_all([photo])[0]) == ["bob", None, "ann"]


def test_a_score_that_passes_alone_can_fail_in_a_crowd(gallery, monkeypatch):
    loaded = Gallery.load(gallery)
    score = (loaded.threshold + loaded.threshold_for(3)) / 2
    monkeypatch.setattr(loaded, "scores", lambda faces: np.full((len(faces), 6), score))
    verdicts = loaded.verify([group_photo([BOB, STRANGER, ANN]), ANN], "ann")
    assert [verdict.accepted for verdict in verdicts] == [False, True]


def test_a_video_gets_one_verdict_for_each_person(run, gallery, tmp_path):
    shots = [[ANN, None, STRANGER], [None, BOB, None], [], [None, None, PEOPLE[0, 1]]]
    clip = save_video(tmp_path / "a.mp4", filmed(shots))
    answers = run("identify", gallery, clip, "--json")["probes"]
    assert [answer["person"] for answer in answers] == ["ann", None, "bob"]
    assert 1 <= answers[2]["time"] < 2
    run("verify", gallery, "bob", clip)
    run("verify", gallery, "p1", clip, status=3)


def test_a_file_without_a_face_is_rejected_and_not_passed_over(run, gallery, group, tmp_path):
    save_image(tmp_path / "wall.png", SCENES[2])
    for file in (tmp_path / "wall.png", save_video(tmp_path / "a.mp4", filmed([[]]))):
        assert "(no face)" in run("identify", gallery, file).stdout
        assert "(no face)" in run("verify", gallery, "ann", group, file, status=3).stdout


def test_the_faces_of_one_video_share_a_fold(run, clips):
    result = run("evaluate", "face", clips, "--json")
    assert (result["n_folds"], result["n_probes"] > 12) == (2, True)
    assert "one video" in run("evaluate", "face", clips, "--pattern", "*/0.*", status=1).stderr


def test_videos_of_faces_without_their_kind_get_advice_that_works(run, clips, tmp_path):
    result = run("enroll", tmp_path / "g", clips / "ann/0.mp4", "--name", "ann", status=1)
    assert "--kind face" in result.stderr


def test_inspect_draws_a_box_around_each_face(run, group, clips, tmp_path):
    picture = tmp_path / "a.png"
    photo, video = run("inspect", group, clips / "ann/0.mp4", "-o", picture, "--json")["samples"]
    assert (photo["width"], photo["height"], len(photo["boxes"])) == (1800, 800, 3)
    assert video["face"].endswith("0.mp4, face 1")
    with Image.open(picture) as drawn:
        assert (np.asarray(drawn)[..., :3] == (0, 255, 0)).all(axis=2).sum() > 300


def test_evaluation_names_the_file_that_has_no_face(run, faces, tmp_path):
    folder = shutil.copytree(faces, tmp_path / "set")
    save_image(folder / "person02/4.png", SCENES[2])
    notes = run("evaluate", "face", folder, "--compare").stderr
    assert re.findall(r"No face is in ([^,]*)", notes) == ["person02/4.png"]
