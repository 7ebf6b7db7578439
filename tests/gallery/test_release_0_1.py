"""Galleries that release 0.1.0 wrote keep their features and their ranks.

`write_files` made the files in ``release_0_1`` with that release, from generated people. Never
write them again to make these tests pass.
"""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import skseqbio as bio
from skseqbio.datasets import make_faces, make_walkers
from skseqbio.gallery.people import People
from tests.generated import make_sequences

FOLDER = Path(__file__).with_name("release_0_1")
PEOPLE = [0, 0, 1, 1, 2, 2]


def write_files():
    """The first two samples of three people are enrolled. Their third ones are the probes."""
    assert bio.__version__ == "0.1.0"
    faces = np.array(make_faces(3, 3, size=(44, 40)).data)
    walks = np.array([np.asarray(walk)[:14] for walk in make_walkers(3, 3).data])
    series = np.array(make_sequences(3, 3, n_features=6, lengths=(20, 21))[0])
    scans = bio.SaliencyScanpath(), bio.PatchDCT(), bio.HMMClassifier()
    cases = {
        "face_recipe": (bio.make_face_pipeline(), faces),
        "face_defaults": (make_pipeline(*scans), faces),
        "gait_recipe": (bio.make_gait_pipeline(), walks),
        "sequence_defaults": (bio.HMMClassifier(), series),
    }
    for name, (pipeline, X) in cases.items():
        gallery = bio.Gallery(pipeline).enroll(X[np.arange(9) % 3 < 2], PEOPLE)
        gallery.save(FOLDER / f"{name}.gallery", overwrite=True)
        scores = gallery.scores(X[2::3])
        np.savez_compressed(FOLDER / f"{name}.npz", first=X[0], probes=X[2::3], scores=scores)


@pytest.mark.parametrize(
    "name", ["face_recipe", "face_defaults", "gait_recipe", "sequence_defaults"]
)
def test_a_stored_gallery_gives_the_same_features_and_ranks(name, tmp_path):
    with np.load(FOLDER / f"{name}.npz") as arrays:
        stored = dict(arrays)
    released = bio.Gallery.load(FOLDER / f"{name}.gallery")
    released.save(tmp_path / "again")
    for gallery in (released, bio.Gallery.load(tmp_path / "again")):
        # A probe's scores have another unit now, and are otherwise as they were.
        now, then = gallery.scores(stored["probes"]), stored["scores"]
        units = now.max(axis=1, keepdims=True) / then.max(axis=1, keepdims=True)
        assert_allclose(now / units, then, atol=1e-4)
        assert gallery.counts == {0: 2, 1: 2, 2: 2}
        (again,) = gallery._preprocessor.probes([stored["first"]], People())
        for stream, values in gallery._people.entries[0].sample.arrays().items():
            assert_allclose(again[stream], values, atol=1e-4)
