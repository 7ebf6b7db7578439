"""A file of version 1 must open, whole, in every later release.

``version_1.gallery`` was written by `write_files` from generated faces. Never write it again to
make these tests pass: users' files stay as they are.
"""

import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skseqbio import FaceNormalizer, FrameWise, Gallery, ParallelHMMClassifier, PatchDCT, RasterScan
from skseqbio.datasets import make_faces

GALLERY = Path(__file__).with_name("version_1.gallery")
FACES = Path(__file__).with_name("version_1_faces.npz")
LABELS = [1, 257, "001", "010", "Zoë"]


def write_files():
    faces = np.reshape(
        make_faces(6, 4, size=(56, 48), variation=0.05, random_state=1).data, (6, 4, 56, 48)
    )
    pipeline = make_pipeline(
        FaceNormalizer(size=(28, 24)),
        RasterScan(window_size=8, overlap=0.5, positions=True),
        PatchDCT(n_coefficients=12),
        FrameWise(StandardScaler(with_mean=False)),
        ParallelHMMClassifier(
            n_states=9,
            fusion="sum",
            topology=np.triu(np.ones((9, 9), dtype=bool)),
            stream_weights={"where": 0.5},
            variance_floor=0.05,
        ),
    )
    gallery = Gallery(pipeline, false_accept_rate=0.1)
    for label, own in zip(LABELS, faces, strict=False):
        gallery.enroll(own[:3], label)
    gallery.save(GALLERY, overwrite=True)
    np.savez_compressed(FACES, first_enrolled=faces[0, 0], probes=faces[:, 3])


@pytest.fixture(scope="module")
def faces():
    with np.load(FACES) as arrays:
        return dict(arrays)


def test_it_holds_its_people_and_settings():
    gallery = Gallery.load(GALLERY)
    assert gallery.counts == dict.fromkeys(LABELS, 3)
    assert gallery.false_accept_rate == 0.1
    assert gallery.pipeline[0].size == (28, 24)
    assert gallery.pipeline[-2].transformer.with_mean is False
    assert gallery.pipeline[-1].stream_weights == {"where": 0.5}


def test_it_names_its_people_and_refuses_a_stranger(faces):
    assert Gallery.load(GALLERY).identify(faces["probes"]) == [*LABELS, None]


def test_its_stateless_steps_still_give_the_stored_features(faces):
    (sample,) = Gallery.load(GALLERY).pipeline[:3].transform([faces["first_enrolled"]])
    values = np.concatenate([sample["what"].ravel(), sample["where"].ravel()])
    with ZipFile(GALLERY) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith(".npy"))
        assert_allclose(values, np.load(archive.open(member))[: len(values)], atol=1e-5)


def test_it_takes_changes_and_saves_again(faces, tmp_path):
    path = shutil.copy(GALLERY, tmp_path)
    Gallery.load(path).remove(257).enroll(faces["probes"][-1:], "new").save(path)
    assert Gallery.load(path).counts == {1: 3, "001": 3, "010": 3, "Zoë": 3, "new": 1}
