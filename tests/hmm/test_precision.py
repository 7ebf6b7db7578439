"""The single-precision scores behind `predict`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio import FactorialHMMClassifier, HMMClassifier, ParallelHMMClassifier
from skseqbio.hmm import scoring
from tests.generated import as_two_streams, make_sequences, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::skseqbio.datasets.OutOfRangeWarning")

X, y = make_sequences(n_classes=6, n_each=3, n_features=20)
PROBES, _ = make_sequences(n_classes=6, n_features=20, noise=3, seed=1)


@pytest.fixture(autouse=True)
def single_precision_for_small_work_too(monkeypatch):
    monkeypatch.setattr(scoring, "_FLOAT32_MIN_DENSITIES", 0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"covariance_pooling": 0, "n_mix": 2},
        {"covariance_pooling": 0, "topology": "left-right", "variance_floor": 1e-9},
        {"covariance_type": "spherical", "topology": "cyclic", "alignment": "viterbi"},
        {"topology": "left-right", "alignment": "uniform"},
    ],
    ids=str,
)
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-6, 0), (1e6, 1e12)])
def test_the_bounds_hold_the_exact_scores(options, gain, offset):
    model = HMMClassifier(3, random_state=0, **options).fit([x * gain + offset for x in X], y)
    probes = [*PROBES, *with_gaps(PROBES[:3]), np.tile(PROBES[0], (40, 1)), 1e4 * PROBES[1]]
    probes = [x * gain + offset for x in [*probes, 1e30 * PROBES[2]]]
    low, high = scoring.score_bounds(*model._models.values(), probes)
    exact = model.log_likelihood(probes)
    assert ((low <= exact) & (exact <= high)).all()
    assert np.median((high - low) / np.abs(exact)) < 0.01


@pytest.mark.parametrize(
    "model",
    [
        HMMClassifier(3),
        HMMClassifier(3, model_per="sequence", class_prior=[1, 2, 3, 4, 5, 6]),
        FactorialHMMClassifier(3, stream_weights=[3, 0.1]),
        ParallelHMMClassifier(3),
        ParallelHMMClassifier(3, fusion="sum", normalization="size"),
    ],
    ids=repr,
)
def test_predict_gives_the_labels_of_the_exact_scores(model):
    model.set_params(random_state=0).fit(as_two_streams(X), y)
    probes = as_two_streams([*PROBES, 1e30 * PROBES[0], np.full((4, 20), np.nan)])
    labels, scores = model.predict(probes), model.decision_function(probes)
    assert_array_equal(labels[:-2], scores[:-2].argmax(axis=1))
    # Under pooled variances the huge probe's scores differ only in their last bit, which depends on
    # the number of BLAS threads. The empty probe ties too. Any of the tied classes is right.
    assert_allclose(scores[[-2, -1], labels[-2:]], scores[-2:].max(axis=1), rtol=1e-12, atol=1e-12)


def test_calls_too_close_for_single_precision_are_scored_again():
    model = HMMClassifier(3, random_state=0).fit(X, y)
    for name in ("startprob_", "transmat_", "means_", "covariances_"):
        getattr(model, name)[1] = getattr(model, name)[0]
    model.means_[1] += 1e-9 * np.random.default_rng(0).normal(size=(3, 20))
    expected = model.decision_function(PROBES).argmax(axis=1)
    assert {0, 1} <= set(expected)
    assert_array_equal(model.predict(PROBES), expected)
    is_settled = model._clear_winners(model._read_probes(PROBES)) >= 0
    assert not is_settled[expected < 2].any()
    assert is_settled[expected >= 2].mean() > 0.8
