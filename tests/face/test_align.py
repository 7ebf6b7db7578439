import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.transform import rotate

from skseqbio.datasets import make_faces
from skseqbio.face import align_eyes


@pytest.mark.parametrize("seed", range(5))
def test_the_eyes_land_on_the_stated_places_and_angles_are_kept(seed):
    rng = np.random.default_rng(seed)
    left, right = np.array([[90, 80], [90, 120]]) + rng.uniform(-12, 12, (2, 2))
    # Images of each pixel's own coordinates show where every output pixel was read.
    source = np.dstack(
        [
            align_eyes(coordinate, left, right, (41, 41), eye_height=0.25, eye_distance=0.5)
            for coordinate in np.indices((240, 200))
        ]
    )
    assert_allclose(source[10, [10, 30]], [left, right])
    down, across = right - left
    assert_allclose(source[30, 10], left + np.array([across, -down]))


def test_a_face_on_its_side_comes_out_upright():
    faces = make_faces(1, 1)
    face, eyes = faces.data[0], faces.eyes[0]
    turned = rotate(face, 90, resize=True, order=0, preserve_range=True)
    turned_eyes = [(face.shape[1] - 1 - column, row) for row, column in eyes]
    assert_allclose(align_eyes(turned, *turned_eyes), align_eyes(face, *eyes), atol=1e-9)


def test_pictures_of_one_person_become_more_alike():
    faces = make_faces(1, 6, variation=2)
    eyes_of_the_first = [align_eyes(face, *faces.eyes[0]) for face in faces.data]
    own_eyes = [align_eyes(face, *eyes) for face, eyes in zip(faces.data, faces.eyes, strict=True)]

    def unlikeness(images):
        return 1 - np.corrcoef(np.reshape(images, (6, -1))).mean()

    assert unlikeness(own_eyes) < 0.7 * unlikeness(eyes_of_the_first)


def test_fine_texture_does_not_alias():
    stripes = np.indices((600, 600))[1] % 2
    assert_allclose(align_eyes(stripes, (250, 220), (250, 380)), 0.5, atol=0.01)


@pytest.mark.parametrize(
    ("eyes", "options", "message"),
    [
        ([(5, 5), (5, 5)], {}, "same point"),
        ([(5, 5), (5, 70)], {}, "right_eye must be a .row, column. within"),
        ([(np.nan, 5), (5, 9)], {}, "left_eye"),
        ([(5,), (5, 9)], {}, "left_eye"),
        ([(5, 5), (5, 9)], {"eye_distance": 0}, "eye_distance=0"),
    ],
)
def test_impossible_eyes_are_refused(eyes, options, message):
    with pytest.raises(ValueError, match=message):
        align_eyes(np.ones((80, 60)), *eyes, **options)
