"""The stored fit, and damage to the file."""

import json
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import skseqbio
from skseqbio import (
    FrameWise,
    HMMClassifier,
    HMMSupervector,
    make_face_pipeline,
    make_gait_pipeline,
)
from skseqbio.datasets import make_faces, make_walkers
from skseqbio.gallery import Gallery, GalleryFileError, storage
from skseqbio.gallery.serialisation import from_data, to_data
from tests.gallery.people import PROBES, classifier, gallery_of, people, shared
from tests.gallery.test_saving import all_bytes

BACKGROUND = range(50, 62)


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


@pytest.fixture(scope="module")
def good_bytes(tmp_path_factory):
    """A file that was saved twice."""
    path = tmp_path_factory.mktemp("good") / "g"
    shared(range(2), BACKGROUND).save(path)
    Gallery.load(path).enroll(*people([2])).save(path)
    return path.read_bytes()


@pytest.fixture
def path(good_bytes, tmp_path):
    (tmp_path / "g").write_bytes(good_bytes)
    return tmp_path / "g"


def forbid_fitting(monkeypatch):
    for kind in (HMMClassifier, HMMSupervector):
        monkeypatch.setattr(kind, "fit", lambda *_: pytest.fail("It fitted."))


@pytest.mark.parametrize("make", [gallery_of, shared])
def test_a_loaded_gallery_answers_without_fitting(make, tmp_path, monkeypatch):
    gallery = make(range(6))
    gallery.save(tmp_path / "g")
    forbid_fitting(monkeypatch)
    loaded = Gallery.load(tmp_path / "g")
    assert_array_equal(loaded.scores(PROBES), gallery.scores(PROBES))
    assert loaded.threshold == gallery.threshold
    assert pickle.loads(pickle.dumps(loaded)).identify(PROBES) == gallery.labels[:3]


@pytest.mark.parametrize(
    ("recipe", "make_data"), [(make_face_pipeline, make_faces), (make_gait_pipeline, make_walkers)]
)
def test_the_fit_of_each_recipe_is_stored(recipe, make_data, tmp_path):
    """A fitted class outside the trusted modules would silently cause a refit on every load."""
    samples = make_data(2, 2)
    Gallery(recipe()).enroll(samples.data, samples.target).save(tmp_path / "g")
    assert Gallery.load(tmp_path / "g")._scorer is not None


def test_enrolling_beside_a_background_needs_no_new_model(path, monkeypatch):
    at_once = shared(range(45), BACKGROUND)
    expected = at_once.scores(PROBES), at_once.threshold
    forbid_fitting(monkeypatch)
    for more in (range(3, 44), [44]):
        Gallery.load(path).enroll(*people(more)).save(path)
    assert_allclose(Gallery.load(path).scores(PROBES), expected[0], atol=1e-5)
    assert Gallery.load(path).threshold == pytest.approx(expected[1], abs=1e-5)


def test_another_release_rebuilds_the_fit_from_the_samples(path, monkeypatch):
    expected = Gallery.load(path).scores(PROBES)
    monkeypatch.setattr(skseqbio, "__version__", "9.0")
    later = Gallery.load(path)
    assert later._scorer is None
    assert_allclose(later.scores(PROBES), expected, atol=1e-5)
    later.save(path)
    assert Gallery.load(path)._scorer is not None


def test_a_model_that_cannot_be_stored_is_refitted(tmp_path):
    X, y = people(range(6))
    X = [x[0] for x in X]
    gallery = Gallery(SVC()).enroll(X, y)
    gallery.save(tmp_path / "g")
    assert Gallery.load(tmp_path / "g").identify(X) == gallery.identify(X)


def test_samples_that_cannot_be_fitted_yet_are_saved(tmp_path):
    Gallery(LinearDiscriminantAnalysis()).enroll(np.eye(5), list("abcde")).save(tmp_path / "g")
    assert Gallery.load(tmp_path / "g").labels == list("abcde")


@pytest.mark.parametrize(
    "name", [["os", "system"], ["skseqbio.__main__", "main"], ["skseqbio.gallery.storage", "Path"]]
)
def test_a_stored_fit_builds_no_foreign_class(name):
    with pytest.raises(ValueError, match="not trusted"):
        from_data({"class": name, "state": {"dict": []}}, fetch=np.asarray)


def test_a_pipeline_specification_cannot_hold_fitted_state():
    data = to_data(classifier(), store=lambda array: [array])
    assert isinstance(from_data(data, fetch=np.asarray), HMMClassifier)
    with pytest.raises(ValueError, match="malformed"):
        from_data(data)


def test_a_stored_fit_chooses_no_setting_of_the_machine():
    data = to_data(make_pipeline(classifier(n_jobs=999), memory="."), lambda array: [array])
    rebuilt = from_data(data, 2, np.asarray)
    assert (rebuilt.memory, rebuilt[-1].n_jobs) == (None, 2)


def test_two_writers_who_add_lose_nothing(path):
    first, second = Gallery.load(path), Gallery.load(path)
    first.enroll(*people([3])).save(path)
    second.enroll(*people([4])).save(path)
    expected = shared(range(5), BACKGROUND).scores(PROBES)
    assert_allclose(Gallery.load(path).scores(PROBES), expected, atol=1e-5)


def test_removal_leaves_neither_the_samples_nor_the_vectors_of_a_person(path):
    gallery = Gallery.load(path)
    vector = gallery._scorer.embedding.vectors[gallery._people.entries[-1].sample.digest]
    arrays = vector, gallery._scorer.templates[2], people([2])[0][0]
    traces = [*(array.tobytes()[:32] for array in arrays), b"person002"]
    assert all(trace in path.read_bytes() for trace in traces)
    gallery.remove("person002").save(path)
    assert not any(trace in all_bytes(path.parent) for trace in traces)
    expected = shared(range(2), BACKGROUND).scores(PROBES)
    assert_allclose(Gallery.load(path).scores(PROBES), expected, atol=1e-5)


def test_a_newer_file_says_to_upgrade(path):
    execute(path, "PRAGMA user_version = 4")
    with pytest.raises(GalleryFileError, match=r"version 4, from a newer release.*upgrade"):
        Gallery.load(path)


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TRIGGER t AFTER INSERT ON people BEGIN DELETE FROM samples; END",
        "DELETE FROM samples WHERE rowid = 3",
        "DELETE FROM arrays WHERE digest IN (SELECT digest FROM samples LIMIT 1)",
        "UPDATE samples SET person = (SELECT max(id) FROM people)",
        "PRAGMA application_id = 7",
    ],
)
def test_a_database_that_something_else_has_changed_is_refused_and_left_alone(path, statement):
    gallery = Gallery.load(path)
    execute(path, statement)
    changed = path.read_bytes()
    with pytest.raises(GalleryFileError):
        Gallery.load(path)
    with pytest.raises(FileExistsError, match="Nothing was saved"):
        gallery.save(path)
    assert path.read_bytes() == changed
    gallery.save(path, overwrite=True)
    assert Gallery.load(path).counts == gallery.counts


def test_a_large_file_is_read_as_needed_and_its_damage_is_noticed(path, good_bytes, monkeypatch):
    expected = Gallery.load(path).scores(PROBES)
    damaged = bytearray(good_bytes)
    damaged[good_bytes.index(people([1])[0][0][0].tobytes())] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(GalleryFileError, match="damaged"):
        Gallery.load(path)
    monkeypatch.setattr(storage, "_MAX_BYTES_READ_AT_ONCE", 0)
    assert_array_equal(Gallery.load(path).scores(PROBES), expected)
    with pytest.raises(GalleryFileError, match="damaged"):
        Gallery.load(path).learn_background(*people(range(70, 76))).scores(PROBES)


def test_a_large_file_can_be_changed_and_saved_elsewhere(path, monkeypatch):
    monkeypatch.setattr(storage, "_MAX_BYTES_READ_AT_ONCE", 0)
    stale, gallery = Gallery.load(path), Gallery.load(path).remove("person000")
    gallery.enroll(*people([3])).save(path)
    gallery.save(path.with_name("other"))
    expected = shared([1, 2, 3], BACKGROUND).scores(PROBES)
    assert_allclose(Gallery.load(path.with_name("other")).scores(PROBES), expected, atol=1e-5)
    with pytest.raises((GalleryFileError, FileExistsError), match="load it again"):
        stale.save(path.with_name("third"))
    stale.save(path)
    assert stale.labels == gallery.labels


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_gets_a_one_line_error_that_names_it(path, good_bytes, share):
    path.write_bytes(good_bytes[: int(share * len(good_bytes))])
    with pytest.raises(GalleryFileError, match=r"g is damaged[^\n]*$"):
        Gallery.load(path)


def test_a_flipped_bit_is_refused_or_harmless(path, good_bytes):
    expected, refused = Gallery.load(path).scores(PROBES), 0
    for position in np.r_[0:100:3, 100 : len(good_bytes) : 1499, -150:0:4]:
        damaged = bytearray(good_bytes)
        damaged[position] ^= 1
        path.write_bytes(damaged)
        try:
            gallery = Gallery.load(path)
        except GalleryFileError:
            refused += 1
        else:
            assert_array_equal(gallery.scores(PROBES), expected)
    assert refused > 40


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        Gallery.load(tmp_path / "g")


def test_settings_of_the_machine_are_neither_stored_nor_used_to_cache_samples(tmp_path):
    steps = FrameWise(StandardScaler()), classifier(n_jobs=1)
    gallery = Gallery(make_pipeline(*steps, memory=str(tmp_path / "cache")))
    gallery.enroll(*people(range(5))).save(tmp_path / "g")
    assert not (tmp_path / "cache").exists()
    assert gallery.pipeline[-1].n_jobs == 1
    assert Gallery.load(tmp_path / "g").pipeline[-1].n_jobs is None
    assert Gallery.load(tmp_path / "g", n_jobs=2).pipeline[-1].n_jobs == 2


def test_the_file_holds_features_and_every_parameter_of_ours(tmp_path):
    faces, pipeline = make_faces(1, 1), make_face_pipeline()
    Gallery(pipeline).enroll(faces.data, faces.target).save(tmp_path / "g")
    ((text,),) = execute(tmp_path / "g", "SELECT json FROM settings WHERE name = 'pipeline'")
    assert faces.data[0][50].tobytes() not in (tmp_path / "g").read_bytes()
    stored = json.loads(text)["parameters"]["steps"][-1]["tuple"][1]["parameters"]
    assert stored.keys() == pipeline[-1].get_params(deep=False).keys() - {"n_jobs", "verbose"}
