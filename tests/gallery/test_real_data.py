"""The rates of benchmarks/open_set.py, over a few draws each."""

import numpy as np
import pytest

from benchmarks.open_set import forgery_rates, measure, measure_foreign, with_a_mistake
from benchmarks.real_data import signatures
from skseqbio import Gallery, SharedHMMClassifier, make_face_pipeline
from skseqbio.datasets import load_faces

pytestmark = pytest.mark.filterwarnings("ignore:These seem to be one person")


@pytest.mark.parametrize(
    ("name", "n_enrolled", "n_background", "least_named"),
    [
        ("ORL", 5, 0, 0.85),
        ("ORL", 30, 0, 0.93),
        ("ORL", 3, 10, 0.9),
        ("CASIA-C", 5, 0, 0.85),
        ("CASIA-C", 1, 12, 0.9),
        ("ORL, an HMM each", 5, 0, 0.6),
    ],
)
def test_the_rate_holds(real_folder, name, n_enrolled, n_background, least_named):
    real_folder(name.split(",")[0].lower().replace("-", "_"))
    accepted, named, *_ = measure(name, n_enrolled, n_background, n_draws=10).mean(axis=0)
    assert accepted <= (0.08 if n_enrolled == 5 else 0.06)
    assert named >= least_named


def test_the_rate_holds_on_later_days_and_typists_are_seldom_taken_for_each_other(real_file):
    real_file("keystrokes.npz")
    accepted, _, _, has_suspects = measure("Keystrokes", 25, 0, n_draws=3).mean(axis=0)
    assert accepted <= 0.06
    assert has_suspects < 0.5


def test_a_background_from_another_set_keeps_the_rate_or_gives_ranks(real_folder):
    real_folder("caltech_faces")
    accepted = measure_foreign("Caltech", "ORL", 3, as_background=True, n_draws=5)[:, 0]
    assert np.isnan(accepted).any()
    assert np.nan_to_num(accepted).max() <= 0.08


def test_skilled_forgeries_are_refused(real_folder):
    real_folder("svc2004")
    forged, genuine, equal_errors = forgery_rates()
    assert forged <= 0.15
    assert genuine >= 0.8
    assert equal_errors <= 0.16


@pytest.mark.parametrize("n_background", [0, 12])
def test_a_mistake_is_reported(real_folder, n_background):
    real_folder("orl")
    for mistake in ("One photo in both folders", "One person under two names"):
        results = [with_a_mistake(mistake, seed, n_background)[:2] for seed in range(3)]
        assert results.count((True, False)) >= 2


def test_noise_is_nobody(real_folder):
    faces = load_faces(real_folder("orl"))
    gallery = Gallery(make_face_pipeline()).enroll(faces.data[:100:2], faces.target[:100:2])
    noise = np.random.default_rng(0).integers(256, size=(5, 112, 92), dtype=np.uint8)
    assert gallery.identify(noise) == [None] * 5


@pytest.mark.parametrize("newcomer", [12, 15])
def test_a_newcomer_is_accepted_as_if_all_had_been_enrolled_together(
    real_folder, newcomer, tmp_path
):
    real_folder("svc2004")
    X, y = signatures(range(1, 6))
    X = np.fromiter(X, object)
    Gallery(SharedHMMClassifier()).enroll(X[y < 12], y[y < 12]).save(tmp_path / "g")
    gallery = Gallery.load(tmp_path / "g").enroll(X[y == newcomer], newcomer)
    assert gallery.verify(X[y == newcomer], newcomer)
