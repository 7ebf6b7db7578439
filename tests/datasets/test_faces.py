import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from skseqbio.datasets import make_faces


def pixel_accuracy(faces):
    pixels = np.reshape(faces.data, (len(faces.data), -1)).astype(float)
    return cross_val_score(KNeighborsClassifier(1), pixels, faces.target, cv=2).mean()


def test_every_picture_has_a_label_and_a_name():
    faces = make_faces(2, 2, size=(40, 30), random_state=0)
    assert [(face.shape, face.dtype) for face in faces.data] == [((40, 30), np.uint8)] * 4
    assert list(faces.target) == ["person01", "person01", "person02", "person02"]
    assert list(faces.names) == ["person01/1", "person01/2", "person02/1", "person02/2"]


def test_a_seed_fixes_each_picture_however_many_are_drawn():
    few, many = make_faces(2, 1, random_state=3), make_faces(3, 2, random_state=3)
    assert_array_equal(few.data, many.data[:4:2])
    assert not np.array_equal(few.data, make_faces(2, 1, random_state=4).data)


def test_the_stated_eye_positions_are_the_dark_pupils():
    faces = make_faces(4, 2, size=(224, 184), variation=2, random_state=0)
    for face, eyes in zip(faces.data, faces.eyes, strict=True):
        rows, columns = np.rint(eyes).astype(int).T
        assert columns[0] < columns[1]
        assert face[rows, columns].max() < 45


def test_people_differ_but_variation_makes_raw_pixels_a_poor_guide():
    assert pixel_accuracy(make_faces(12, 4, size=(56, 46), variation=0, random_state=0)) == 1
    assert 0.3 < pixel_accuracy(make_faces(12, 4, size=(56, 46), random_state=0)) < 0.95


@pytest.mark.parametrize(
    "bad", [{"n_people": 0}, {"n_images": 0}, {"variation": -1}, {"size": 64}, {"size": (2, 64)}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_faces(**bad)
