"""The rates of benchmarks/open_set.py, over ten draws each."""

import numpy as np
import pytest

from benchmarks.open_set import features, forgery_rates, measure, with_a_mistake
from skseqbio import Gallery, make_face_pipeline
from skseqbio.datasets import load_faces

pytestmark = pytest.mark.filterwarnings("ignore:These seem to be one person")


@pytest.mark.parametrize(
    ("name", "n_enrolled", "n_background", "most_strangers", "least_named"),
    [
        ("ORL", 5, 0, 0.06, 0.85),
        ("ORL", 30, 0, 0.05, 0.97),
        ("ORL", 3, 10, 0.06, 0.9),
        ("CASIA-C", 5, 0, 0.06, 0.85),
        ("CASIA-C", 1, 12, 0.06, 0.9),
        ("ORL, an HMM each", 5, 0, 0.07, 0.7),
    ],
)
def test_the_rate_holds(real_folder, name, n_enrolled, n_background, most_strangers, least_named):
    real_folder(name.split(",")[0].lower().replace("-", "_"))
    report = measure(name, n_enrolled, n_background)
    assert report.figures["all"].strangers_accepted.rate <= most_strangers
    assert max(draw.strangers_accepted.rate for draw in report.draws) <= 0.2
    assert report.figures["all"].named.rate >= least_named
    if name == "CASIA-C":
        assert report.figures["fb"].named.rate >= least_named


def test_skilled_forgeries_are_refused(real_folder):
    real_folder("svc2004")
    forged, genuine, equal_errors = forgery_rates()
    assert forged <= 0.2
    assert genuine >= 0.87
    assert equal_errors <= 0.16


@pytest.mark.parametrize("n_background", [0, 12])
def test_a_mistake_is_reported_and_the_others_are_still_named(real_folder, n_background):
    real_folder("orl")
    *_, named_without = with_a_mistake("None", 3, n_background)
    for mistake in ("One photo in both folders", "One person under two names"):
        is_reported, are_others_reported, named = with_a_mistake(mistake, 3, n_background)
        assert (is_reported, are_others_reported) == (True, False)
        assert named >= named_without - 0.02


def test_noise_is_nobody(real_folder):
    faces = load_faces(real_folder("orl"))
    gallery = Gallery(make_face_pipeline()).enroll(faces.data[:100:2], faces.target[:100:2])
    noise = np.random.default_rng(0).integers(256, size=(5, 112, 92), dtype=np.uint8)
    assert gallery.identify(noise) == [None] * 5


def test_strangers_match_newcomers_no_better_than_people_whom_the_model_has_seen(real_folder):
    real_folder("orl")
    learner, X, y, _, enrolment = features("ORL")
    first, new = (
        np.flatnonzero(enrolment & (np.arange(400) < 220))[part] for part in np.s_[:100, 100:]
    )
    gallery = Gallery(learner).enroll([X[i] for i in first], y[first])
    gallery.rank(X[:1])
    scores = gallery.enroll([X[i] for i in new], y[new]).scores(X[220:])
    is_new = np.isin(gallery.labels, y[new])
    assert np.quantile(scores[:, is_new], 0.98) < 1.15 * np.quantile(scores[:, ~is_new], 0.98)
