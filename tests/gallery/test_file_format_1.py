"""Files of format 1 are checked before skops builds anything."""

import json
import os
import pickle
import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
import skops.io
from sklearn.preprocessing import StandardScaler

from skseqbio.gallery import Gallery, GalleryFileError


@pytest.fixture
def path(tmp_path):
    stored = Path(__file__).with_name("release_0_1") / "sequence_defaults.gallery"
    return Path(shutil.copy(stored, tmp_path / "g"))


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
        ({"labels": ["one"]}, "damaged"),
        ({"labels": [None] * 6}, "label"),
        ({"samples": [{"sequence": ["float64", [10**12, 6]]}] * 6}, "damaged"),
        ({"samples": [{"sequence": ["float64", [1, 6]]}] * 6}, "do not match"),
    ],
)
def test_a_header_with_unexpected_content_is_refused(path, header, message):
    rewrite(path, header)
    with pytest.raises(GalleryFileError, match=message):
        Gallery.load(path)


def test_a_file_that_would_unpack_beyond_its_size_is_refused(path):
    rewrite(path, extra=[np.zeros(10**4)] * 50)
    with pytest.raises(GalleryFileError, match="larger than the file"):
        Gallery.load(path)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", " " * 10**6)
    with pytest.raises(GalleryFileError, match="compressed"):
        Gallery.load(path)


def test_names_that_look_alike_are_one_person_who_is_wholly_removed(path):
    rewrite(path, {"labels": ["Zoe\u0308", "Zoë", "ann", "ann ", "bob", "bob"]})
    assert Gallery.load(path).counts == {"Zoe\u0308": 2, "ann": 2, "bob": 2}
    Gallery.load(path).remove("Zoë").remove(" ann").save(path)
    assert Gallery.load(path).counts == {"bob": 2}
    assert b"Zo" not in path.read_bytes()
