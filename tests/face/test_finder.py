import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data

from skseqbio import FaceFinder, FaceNormalizer, Gallery, HMMClassifier, make_face_pipeline
from skseqbio._samples import NoFace
from skseqbio.datasets import SkippedDataWarning, load_faces, make_faces
from skseqbio.face.cascade import detect, likeness
from tests.transformer_contract import check_transformer_contract

FACES = make_faces(6, 4, variation=0.3, random_state=1)
SCENES = [
    np.asarray(Image.fromarray(getattr(data, name)()).convert("L").resize((256, 176)))
    for name in ("coffee", "rocket", "brick", "page", "moon", "gravel")
]


def pasted(scene, face, left=90, top=35, width=85, tilt=0):
    face = Image.fromarray(face).resize((width, width * len(face) // face.shape[1]))
    face = face.convert("LA").rotate(tilt, Image.Resampling.BILINEAR, expand=True)
    photo = Image.fromarray(scene).copy()
    photo.paste(face, (left, top), face)
    return np.asarray(photo)


def correlation(one, other):
    return np.corrcoef(one[15:-15, 15:-15].ravel(), other[15:-15, 15:-15].ravel())[0, 1]


@pytest.fixture(scope="module")
def photos():
    """Each person before a scene of their own."""
    return [pasted(SCENES[i // 4], face, left=58 + 5 * i) for i, face in enumerate(FACES.data)]


def test_the_contract_holds(photos):
    X = [photos[0], FACES.data[0], SCENES[0], np.zeros((3, 2))]
    check_transformer_contract(FaceFinder(), X)
    check_transformer_contract(FaceNormalizer(finder=FaceFinder(n_jobs=2)), X)


def test_the_graded_score_agrees_with_the_cascade():
    window = np.asarray(Image.fromarray(data.astronaut()).convert("F").reduce(4))
    ((row, column),) = [face for face in detect(window) if face[0] < 40]
    face = window[int(row) - 12 :, int(column) - 12 :][:24, :24]
    scores = likeness(np.array([face, face[::-1], window[80:104, 10:34]]))
    assert scores[0] > 20 > 0 > scores[1:].max()


@pytest.mark.parametrize(("zoom", "tilt"), [(0.5, 0), (2, 0), (1, 15), (1, -30), (0.7, 33)])
def test_a_face_is_framed_alike_at_any_size_and_tilt(zoom, tilt):
    photo = Image.fromarray(data.astronaut())
    changed = photo.rotate(tilt, expand=True)
    changed = changed.resize([round(zoom * side) for side in changed.size])
    assert correlation(*FaceFinder().transform([np.asarray(photo), np.asarray(changed)])) > 0.7


def test_the_format_does_not_move_the_frame(photos):
    plain, deep, scaled = FaceFinder().transform(
        [photos[0], photos[0].astype(np.uint16) * 257, np.dstack([photos[0] / 255] * 3)]
    )
    assert min(correlation(plain, deep), correlation(plain, scaled)) > 0.98


def test_cropped_faces_are_left_as_they_are(real_folder):
    crops = [*load_faces(real_folder("orl")).data, *make_faces().data]
    assert all(map(np.array_equal, FaceFinder().fit_transform(crops), crops))


def test_scenes_in_the_shape_of_a_portrait_seldom_pass_for_crops():
    views = [view for scene in SCENES for view in (scene, scene[::-1], scene.T, scene.T[::-1])]
    shaped = [Image.fromarray(v).resize(size) for v in views for size in ((90, 120), (100, 100))]
    assert sum(not isinstance(found, NoFace) for found in FaceFinder().transform(shaped)) <= 6


def test_no_face_of_a_thousand_small_crops_is_taken_for_a_scene():
    found = FaceFinder().transform(make_faces(1000, 1, size=(56, 48)).data)
    assert not any(isinstance(face, NoFace) for face in found)


def test_the_larger_or_more_central_face_is_taken():
    one, other = FACES.data[8], FACES.data[4]
    alone, rival = FaceFinder().transform([pasted(SCENES[4], face) for face in (one, other)])
    larger = pasted(pasted(SCENES[4], one, left=5, width=100), other, left=130, width=55)
    central = pasted(pasted(SCENES[4], one, left=85, width=90), other, left=-8, top=80, width=76)
    for found in FaceFinder().fit_transform([larger, central]):
        assert abs(found - alone).mean() < 0.6 * abs(found - rival).mean()


def test_a_group_cannot_be_learned_from_but_can_be_a_probe(photos):
    group = pasted(pasted(SCENES[4], FACES.data[0], left=25), FACES.data[8], left=145)
    gallery = Gallery(make_face_pipeline()).enroll(photos[:12], FACES.target[:12])
    for learn in (gallery.enroll, make_face_pipeline().fit):
        with pytest.raises(ValueError, match=r"X\[1\] shows 2 equally prominent faces"):
            learn([photos[0], group], ["ann", "bob"])
    assert gallery.rank([group])[0][0].label in FACES.target[[0, 8]]


@pytest.mark.parametrize(("labels", "nobody"), [(FACES.target, ""), (np.arange(24) // 4, -1)])
def test_only_the_face_counts_and_a_scene_gets_no_name(photos, labels, nobody):
    with pytest.warns(SkippedDataWarning, match=r"No face is in X\[0\]"):
        recipe = make_face_pipeline().fit([SCENES[0], *photos], np.r_[labels[:1], labels])
    swapped = [pasted(SCENES[-1 - i], FACES.data[4 * i]) for i in range(6)]
    assert_array_equal(recipe.predict(swapped + SCENES), [*labels[::4], *[nobody] * 6])
    assert_allclose(recipe.predict_proba(SCENES[:1]), np.full((1, 6), 1 / 6))


def test_a_classifier_that_cannot_abstain_names_the_scene_in_its_error(photos):
    with pytest.raises(ValueError, match=r"No face is in X\[1\]"):
        make_face_pipeline().set_params(hmm=HMMClassifier()).fit([photos[0], SCENES[0]], [0, 1])


def test_a_gallery_neither_enrols_nor_names_a_scene(photos):
    gallery = Gallery(make_face_pipeline()).enroll(photos, FACES.target)
    assert gallery.identify([*SCENES, photos[0]]) == [None] * 6 + [FACES.target[0]]
    assert not gallery.verify(SCENES[:1], FACES.target[0])
    with pytest.raises(ValueError, match=r"No face is in X\[0\]"):
        gallery.enroll(SCENES[:1], "ann")
    with pytest.warns(SkippedDataWarning, match=r"X\[1\]"):
        gallery.enroll([make_faces(7, 1).data[6], SCENES[0]], "ann")
    assert gallery.counts["ann"] == 1


def test_a_detector_of_ones_own_sets_the_frame():
    ramp = np.tile(np.arange(200.0), (100, 1))
    (face,) = FaceFinder(detector=lambda photo: [(120, 20, 40, 40)]).transform([ramp])
    assert face.mean() == pytest.approx(139.5, abs=0.1)
    assert np.ptp(face) == pytest.approx(36, abs=1)
    assert isinstance(FaceFinder(detector=lambda photo: ()).transform([ramp])[0], NoFace)
    for wrong in ([(1, 2, 3)], [(0.1, 0.1, 0.5, 0.5)], [(300, 0, 50, 50)], [{"r": 1}]):
        with pytest.raises(ValueError, match=r"\(left, top, width, height\) in pixels"):
            FaceFinder(detector=lambda photo, boxes=wrong: boxes).transform([ramp])
