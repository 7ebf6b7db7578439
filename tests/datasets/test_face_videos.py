"""A video gives a few clear faces of each person in it."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from benchmarks.face_scenes import filmed, save_video
from skseqbio import FaceFinder, make_face_pipeline
from skseqbio.datasets import SkippedDataWarning, extract_faces, load_faces, make_faces
from skseqbio.face import FoundFace
from skseqbio.video.face_tracks import follow_faces

FACES = make_faces(5, 4, variation=0.5, random_state=1)
ANN, BOB = FACES.data[16:], FACES.data[8:12]


@pytest.fixture(scope="module")
def names_of():
    recipe = make_face_pipeline().fit(FACES.data, FACES.target)
    return lambda people: [set(recipe.predict(faces).tolist()) for faces in people]


@pytest.mark.parametrize(
    ("shots", "names"),
    [
        ([[face] for face in ANN[:3]], ["person05"]),
        ([[ANN[0], None], [], [], [None, ANN[0]]], ["person05"]),
        ([[BOB[0], ANN[0]], [None, ANN[0]]], ["person05", "person03"]),
        ([[ANN[0]], [BOB[0]], [BOB[1]]], ["person03", "person05"]),
        ([[ANN[0], ANN[0]]], ["person05", "person05"]),
        ([[]], []),
    ],
    ids=["one", "one who returns", "side by side", "a cut to another", "twins", "nobody"],
)
def test_each_person_comes_once_and_the_most_seen_first(shots, names, names_of, tmp_path):
    people = extract_faces(save_video(tmp_path / "a.mp4", filmed(shots)))
    assert names_of(people) == [{name} for name in names]


def test_boxes_and_times_are_those_of_the_video_as_it_plays(tmp_path):
    clip = save_video(
        tmp_path / "a.mp4", filmed([[], [None, ANN[0]]], rate=3, size=(1920, 1080)), 3
    )
    ((face, *_),) = extract_faces(clip)
    left, _, width, _ = face.box
    assert left + width / 2 == pytest.approx(1440, abs=90)
    assert width == pytest.approx(360, rel=0.2)
    assert 1 <= face.time < 2


def test_the_sharp_faces_are_kept_and_copies_are_not(tmp_path):
    blurred = gaussian_filter(ANN[0], 1.5)
    clip = save_video(tmp_path / "a.mp4", filmed([[blurred], [ANN[0]], [blurred]]))
    assert all(1 <= face.time < 2 for face in extract_faces(clip)[0])
    still = save_video(tmp_path / "b.mp4", [next(filmed([[ANN[0]]]))] * 45)
    assert list(map(len, extract_faces(still))) == [1]


def test_a_few_frames_per_second_are_searched(tmp_path):
    searched = []
    finder = FaceFinder(detector=lambda frame: searched.append(1))
    extract_faces(save_video(tmp_path / "a.mp4", filmed([[]], 4, 60), 60), finder=finder)
    assert 8 <= len(searched) <= 16


def test_what_is_kept_does_not_grow_with_the_length_of_the_video():
    rng, face = np.random.default_rng(0), FoundFace(ANN[0], (0, 0, 90, 90))

    def frames():
        for number in range(300):
            vectors = rng.normal(size=(2, 500))
            vectors[0] = 0.55 * vectors[0] + 1  # One person in many poses, and a new mistake.
            yield number / 3, [face] * 2, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    (track,) = follow_faces(frames())
    assert (track.n_frames, len(track.kept)) == (300, 5)


def test_the_loader_takes_the_main_person_and_lists_the_rest(names_of, tmp_path):
    save_video(tmp_path / "ann/a.mp4", filmed([[ANN[0], BOB[0]], [ANN[1], None], [ANN[2], None]]))
    save_video(tmp_path / "ann/both.mp4", filmed([[ANN[0], BOB[0]]]))
    save_video(tmp_path / "ann/empty.mp4", filmed([[]]))
    with pytest.warns(SkippedDataWarning):
        faces = load_faces(tmp_path)
    assert names_of([faces.data]) == [{"person05"}]
    assert len(faces.data) > 1
    assert set(faces.groups) == {"ann/a.mp4"}
    assert list(faces.skipped) == ["ann/a.mp4, face 2", "ann/both.mp4", "ann/empty.mp4"]
