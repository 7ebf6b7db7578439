import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.face_scenes import SCENES, group_photo, pasted
from skseqbio import (
    FaceFinder,
    FaceNormalizer,
    Gallery,
    HMMClassifier,
    HMMSupervector,
    PatchDCT,
    PatchHaar,
    PatchPixels,
    SaliencyScanpath,
    SharedHMMClassifier,
    make_face_pipeline,
)
from skseqbio._samples import is_absent
from skseqbio.datasets import SkippedDataWarning, load_faces, make_faces
from skseqbio.face import search
from skseqbio.face.search import cascade_score, detect
from tests.transformer_contract import check_transformer_contract

FACES = make_faces(6, 4, variation=0.3, random_state=1)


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
    scores = cascade_score(np.array([face, face[::-1], window[80:104, 10:34]]))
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
    assert sum(not is_absent(found) for found in FaceFinder().transform(shaped)) <= 1


def test_no_face_of_a_thousand_small_crops_is_taken_for_a_scene():
    found = FaceFinder().transform(make_faces(1000, 1, size=(56, 48)).data)
    assert not any(is_absent(face) for face in found)


def test_the_larger_or_more_central_face_is_taken():
    one, other = FACES.data[8], FACES.data[4]
    alone, other_alone = FaceFinder().transform([pasted(SCENES[4], face) for face in (one, other)])
    larger = pasted(pasted(SCENES[4], one, left=5, width=100), other, left=130, width=55)
    central = pasted(pasted(SCENES[4], one, left=85, width=90), other, left=-8, top=80, width=76)
    for found in FaceFinder().fit_transform([larger, central]):
        assert abs(found - alone).mean() < 0.6 * abs(found - other_alone).mean()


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


@pytest.mark.parametrize("last", [SharedHMMClassifier(8), HMMClassifier(16, tol=0.1)], ids=repr)
@pytest.mark.parametrize("kind", [bool, int])
def test_a_scene_is_never_the_owner(last, kind):
    is_owner = (FACES.target[:8] == FACES.target[0]).astype(kind)
    recipe = make_face_pipeline().set_params(hmm=last, hmm__random_state=0)
    recipe.fit(FACES.data[:8], is_owner)
    assert recipe.predict([*SCENES[:2], FACES.data[0]]).tolist() == [False, False, True]
    assert (recipe.predict_proba(SCENES[:2])[:, 1] < 0.5).all()


@pytest.mark.parametrize("code", [PatchDCT(5, frequency_power=1), PatchHaar(), PatchPixels()])
def test_no_face_survives_a_copy_between_any_two_steps(code):
    steps = [FaceFinder(), FaceNormalizer(equalize=True), SaliencyScanpath(), code]
    copying = [part for step in steps for part in (step, FunctionTransformer(np.array))]
    pipeline = make_pipeline(*copying, FunctionTransformer(list), SharedHMMClassifier(4, n_views=0))
    pipeline.fit(FACES.data[:8], FACES.target[:8])
    assert pipeline.predict([SCENES[2], FACES.data[0]]).tolist() == ["", FACES.target[0]]


def test_a_step_that_cannot_abstain_names_the_scene_in_its_error():
    vectors = make_face_pipeline().set_params(hmm=HMMSupervector(4)).fit(FACES.data[:2])
    with pytest.raises(ValueError, match=r"No face is in X\[1\]"):
        vectors.transform([FACES.data[0], SCENES[0]])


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
    assert is_absent(FaceFinder(detector=lambda photo: ()).transform([ramp])[0])
    for wrong in ([(1, 2, 3)], [(0.1, 0.1, 0.5, 0.5)], [(300, 0, 50, 50)], [{"r": 1}]):
        with pytest.raises(ValueError, match=r"\(left, top, width, height\) in pixels"):
            FaceFinder(detector=lambda photo, boxes=wrong: boxes).transform([ramp])


def test_every_face_is_found_once_from_left_to_right():
    group = group_photo(FACES.data[8:18:2])
    group = pasted(np.pad(group, [(0, 200), (0, 0)], "edge"), FACES.data[20], 690, 300, 45)
    faces, crop, none = FaceFinder().find_all([group, FACES.data[0], SCENES[0]])
    centres = [left + width / 2 for left, _, width, _ in (face.box for face in faces)]
    assert_allclose(centres, [75, 225, 375, 525, 675, 712], atol=8)
    assert ([face.box for face in crop], none) == ([(0, 0, 92, 112)], [])


def test_of_two_overlapping_finds_only_the_better_is_kept(monkeypatch):
    monkeypatch.setattr(search, "_refined", lambda photo, face: face)
    worse, better = search.Face(50, 50, 60, 0, 29), search.Face(55, 45, 64, 0, 32)
    elsewhere, photo = search.Face(50, 150, 60, 0, 29), Image.new("F", (200, 100))
    for candidates in ([worse, elsewhere, better], [better, elsewhere, worse]):
        assert sorted(search._add_faces([], candidates, photo)) == [elsewhere, better]


def test_a_found_face_is_the_main_face_and_is_not_searched_again(photos):
    ((face,),) = FaceFinder().find_all(photos[:1])
    assert_array_equal(face, FaceFinder().transform(photos[:1])[0])
    assert_array_equal(FaceFinder(detector=lambda photo: ()).transform([face])[0], face)


def test_a_crowd_loses_no_face():
    people = make_faces(40, 1, variation=0.3).data
    crowd = np.vstack([group_photo(people[row::5], width=50) for row in range(5)])
    assert len(FaceFinder().find_all([crowd])[0]) >= 38


def test_a_long_picture_takes_work_in_proportion_to_its_length(monkeypatch):
    searched = []
    monkeypatch.setattr(search, "detect", lambda image: searched.append(image.size) or [])

    def work(length):
        searched.clear()
        FaceFinder().transform([np.random.default_rng(0).integers(256, size=(60, length))])
        return sum(searched)

    assert work(8000) < 4.4 * work(2000)


@pytest.mark.parametrize("is_tall", [False, True])
def test_a_face_is_found_anywhere_along_a_long_picture(is_tall):
    strip = np.full((1400, 120) if is_tall else (120, 1400), 128, np.uint8)
    for place in (445, 560, 1280):
        left, top = (25, place) if is_tall else (place, 15)
        ((face,),) = FaceFinder().find_all([pasted(strip, FACES.data[8], left, top, 70)])
        assert_allclose(np.add(face.box[:2], face.box[2] / 2), [left + 35, top + 48], atol=8)
