import json
import os
import pickle
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skseqbio import FrameWise, make_face_pipeline
from skseqbio.datasets import make_faces
from skseqbio.gallery import Gallery, GalleryFileError
from tests.gallery.people import PROBES, classifier, gallery_of, people


@pytest.fixture(scope="module")
def good_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "g"
    gallery_of(range(5)).save(path)
    return path.read_bytes()


@pytest.fixture
def path(good_bytes, tmp_path):
    (tmp_path / "g").write_bytes(good_bytes)
    return tmp_path / "g"


def rewrite(path, header=(), **fields):
    payload = skops.io.load(path)
    payload["header"] = json.dumps(json.loads(payload["header"]) | dict(header))
    skops.io.dump(payload | fields, path)


class Trap:
    """Leaves a folder behind if it is ever unpickled or rebuilt."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __setstate__(self, state):
        os.makedirs(state["folder"])  # noqa: PTH103


@pytest.mark.parametrize("dumps", [pickle.dumps, skops.io.dumps])
def test_nothing_in_a_foreign_file_runs(path, dumps):
    payload = skops.io.load(path) | {"extra": Trap(path.with_name("ran"))}
    path.write_bytes(dumps(payload))
    with pytest.raises(GalleryFileError):
        Gallery.load(path)
    assert not path.with_name("ran").exists()


@pytest.mark.parametrize("extra", [StandardScaler(), np.exp, np.array([None]), {1, 2}])
def test_even_types_that_skops_trusts_are_refused(path, extra):
    rewrite(path, extra=extra)
    with pytest.raises(GalleryFileError, match="not trusted"):
        Gallery.load(path)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"pipeline": {"class": "subprocess.Popen", "parameters": {}}}, "not trusted"),
        ({"pipeline": {"class": "sklearn.Pipeline", "parameters": {"memory": "."}}}, "not trusted"),
        ({"pipeline": {"class": "sklearn.SVC", "parameters": {"n_jobs": 999}}}, "not trusted"),
        ({"pipeline": {"class": "sklearn.Pipeline", "parameters": {"steps": [1]}}}, "damaged"),
        ({"pipeline": None}, "damaged"),
        ({"false_accept_rate": 2}, "between 0 and 1"),
        ({"impostor_scores": []}, "calibration"),
        ({"labels": ["one"]}, "damaged"),
        ({"labels": [None] * 20}, "label"),
        ({"samples": [{"sequence": ["float64", [10**12, 8]]}] * 20}, "damaged"),
        ({"samples": [{"sequence": ["float64", [1, 8]]}] * 20}, "do not match"),
    ],
)
def test_a_header_with_unexpected_content_is_refused(path, header, message):
    rewrite(path, header)
    with pytest.raises(GalleryFileError, match=message):
        Gallery.load(path)


def test_a_newer_file_says_to_upgrade_whatever_it_holds(path):
    rewrite(path, version=2, extra={1, 2})
    with pytest.raises(GalleryFileError, match=r"version 2, from a newer release.*upgrade"):
        Gallery.load(path)


def test_a_file_that_would_unpack_beyond_its_size_is_refused(path):
    rewrite(path, extra=[np.zeros(10**4)] * 50)
    with pytest.raises(GalleryFileError, match="larger than the file"):
        Gallery.load(path)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", " " * 10**6)
    with pytest.raises(GalleryFileError, match="compressed"):
        Gallery.load(path)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_gets_a_one_line_error_that_names_it(path, good_bytes, share):
    path.write_bytes(good_bytes[: int(share * len(good_bytes))])
    with pytest.raises(GalleryFileError, match=r"g is damaged[^\n]*$"):
        Gallery.load(path)


def test_a_flipped_bit_is_refused_or_harmless(path, good_bytes):
    expected, refused = Gallery.load(path).scores(PROBES), 0
    for position in np.r_[0:60:3, 60 : len(good_bytes) : 500, -150:0:4]:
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


def test_the_stored_calibration_is_used_only_by_the_release_that_made_it(path):
    threshold = Gallery.load(path).threshold
    rewrite(path, {"impostor_scores": [123.0] * 20})
    assert Gallery.load(path).threshold == pytest.approx(123)
    rewrite(path, {"written_with": {"skseqbio": "0.0.1"}})
    assert Gallery.load(path).threshold == threshold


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
    payload = skops.io.load(tmp_path / "g")
    assert "uint8" not in payload["values"]
    assert faces.data[0][50].tobytes() not in (tmp_path / "g").read_bytes()
    steps = json.loads(payload["header"])["pipeline"]["parameters"]["steps"]
    stored = steps[-1]["tuple"][1]["parameters"]
    assert stored.keys() == pipeline[-1].get_params(deep=False).keys() - {"n_jobs", "verbose"}
