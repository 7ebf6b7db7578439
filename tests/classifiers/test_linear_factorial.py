import tracemalloc

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.sources import overlapping_sources
from skseqbio import FactorialHMMClassifier, HMMClassifier
from tests.generated import make_sequences, with_gaps
from tests.hmm.enumeration import enumerate_paths, flatten, flatten_means


def linear(n_states, n_layers, **options):
    return FactorialHMMClassifier(
        n_states, combination="linear", n_layers=n_layers, random_state=0, **options
    )


def planted(n_layers, n_states, n_features, noise=0.3, n_sequences=10, n_frames=100, seed=0):
    rng = np.random.default_rng(seed)
    layers = rng.normal(size=(n_layers, n_states, n_features))
    X = overlapping_sources(layers, n_sequences, n_frames, noise, 0.9, rng)
    return layers, X, np.zeros(n_sequences, int)


def flattened(model):
    covariance = model.covariances_[0]
    means = flatten_means(model.means_[0])
    peer = GaussianHMM(len(means), "tied", implementation="log")
    peer.startprob_, peer.transmat_ = flatten(model.startprob_[0]), flatten(model.transmat_[0])
    peer.means_ = means
    peer.covars_ = covariance if covariance.ndim == 2 else covariance * np.eye(means.shape[1])
    return peer


@pytest.mark.parametrize("covariance_type", ["diag", "spherical", "full"])
@pytest.mark.parametrize("topology", ["ergodic", "left-right", "cyclic"])
def test_equals_the_flattened_hmm(covariance_type, topology):
    _, X, y = planted(3, 3, 4, noise=1, n_sequences=4, n_frames=30)
    model = linear(3, 3, covariance_type=covariance_type, topology=topology).fit(X, y)
    assert model.startprob_.shape == (1, 3, 3)
    assert model.transmat_.shape == (1, 3, 3, 3)
    assert model.means_.shape == (1, 3, 3, 4)
    peer, probe = flattened(model), X[0][::-1]
    assert_allclose(model.log_likelihood([probe]), peer.score(probe), rtol=1e-9)
    assert_array_equal(model.decode([probe])[0] @ [9, 3, 1], peer.predict(probe))
    joint = peer.predict_proba(probe).reshape(-1, 3, 3, 3)
    expected = np.stack([joint.sum(axis=others) for others in [(2, 3), (1, 3), (1, 2)]], axis=1)
    assert_allclose(model.state_posteriors([probe])[0], expected, atol=1e-9)


def test_missing_values_equal_enumeration():
    _, X, y = planted(2, 2, 3)
    model = linear(2, 2).fit(with_gaps(X), y)
    probe = with_gaps([X[0][:5]], 0.4)[0]
    densities = stats.norm(flatten_means(model.means_[0]), model.covariances_[0] ** 0.5)
    table = np.nansum(densities.logpdf(probe[:, None]), axis=2)
    expected = enumerate_paths(flatten(model.startprob_[0]), flatten(model.transmat_[0]), table)
    assert_allclose(model.log_likelihood([probe]), expected.log_likelihood)


@pytest.mark.parametrize("inference", ["exact", "variational"])
@pytest.mark.parametrize("topology", ["ergodic", "left-right"])
def test_one_layer_is_the_tied_hmm(inference, topology):
    X, y = make_sequences(noise=1)
    options = {"covariance_type": "tied", "topology": topology}
    tied = HMMClassifier(4, random_state=0, **options).fit(X, y)
    model = linear(4, 1, inference=inference, **options).fit(X, y)
    assert_allclose(model.log_likelihood(X), tied.log_likelihood(X), rtol=1e-9)
    assert_allclose(model.means_[:, 0], tied.means_, atol=1e-9)
    assert_allclose(model.bic(X, y), tied.bic(X, y), rtol=1e-9)


@pytest.mark.parametrize("covariance_type", ["diag", "full"])
@pytest.mark.parametrize("noise", [0.2, 1, 3])
def test_the_variational_score_is_a_close_lower_bound(covariance_type, noise):
    _, X, y = planted(3, 3, 8, noise, n_sequences=12, n_frames=40)
    model = linear(3, 3, inference="variational", covariance_type=covariance_type).fit(X[:8], y[:8])
    probes = [*X[8:], X[0][:1], -X[1]]
    peer = flattened(model)
    gaps = [peer.score(probe) for probe in probes] - model.log_likelihood(probes)[:, 0]
    assert gaps.min() >= -1e-9
    assert gaps[:4].mean() / 40 < 0.3


def test_the_variational_bound_holds_with_missing_values():
    _, X, y = planted(2, 3, 6, noise=0.5, n_frames=40)
    X = with_gaps(X)
    exact, bound = (linear(3, 2, inference=kind).fit(X, y) for kind in ("exact", "variational"))
    for name in ("startprob_", "transmat_", "means_", "covariances_"):
        setattr(exact, name, getattr(bound, name))
    gaps = exact.log_likelihood(X) - bound.log_likelihood(X)
    assert 0 <= gaps.min() <= gaps.max() < 0.3 * 40
    assert np.mean(np.equal(exact.decode(X), bound.decode(X))) > 0.95


@pytest.mark.parametrize("inference", ["exact", "variational"])
@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 2, 4), (4, 3, 12)])
@pytest.mark.parametrize("seed", range(3))
def test_planted_layers_are_recovered_up_to_order_and_offset(inference, shape, seed):
    layers, X, y = planted(*shape, seed=seed)
    model = linear(shape[1], shape[0], inference=inference).fit(X, y)

    def mismatch(true, found):
        distances = cdist(true - true.mean(axis=0), found - found.mean(axis=0), "chebyshev")
        return distances[linear_sum_assignment(distances)].max()

    errors = np.array([[mismatch(true, found) for found in model.means_[0]] for true in layers])
    assert errors[linear_sum_assignment(errors)].max() < 0.1
    assert_allclose(model.covariances_, 0.3**2, rtol=0.2)
    assert_allclose(np.diagonal(model.transmat_, axis1=2, axis2=3), 0.9, atol=0.07)


def test_samples_are_the_sum_of_their_layers_plus_noise():
    model = linear(3, 2).fit(*planted(2, 3, 4)[1:])
    frames, states = model.sample(0, 4000, random_state=0)
    noise = frames - model.means_[0, [0, 1], states].sum(axis=1)
    assert_allclose(noise.mean(axis=0), 0, atol=0.02)
    assert_allclose(noise.var(axis=0), model.covariances_[0], rtol=0.1)


def test_ten_layers_of_three_states_run_in_modest_memory():
    X, y = make_sequences(2, lengths=(20, 21))
    tracemalloc.start()
    try:
        model = linear(3, 10).fit(X, y)
        assert model.score(X, y) == 1
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert model.inference_ == "variational"
    assert linear(3, 4).fit(X, y).inference_ == "exact"


@pytest.mark.parametrize(("n_layers", "n_frames"), [(40, 20), (7, 50_000)])
def test_exact_inference_refuses_what_it_cannot_hold(n_layers, n_frames):
    with pytest.raises(ValueError, match=rf"inference='exact' cannot hold .* 3 \*\* {n_layers}"):
        linear(3, n_layers, inference="exact").fit([np.arange(n_frames)], [0])


def test_variational_inference_names_a_gap_that_it_cannot_marginalise():
    X, y = make_sequences()
    X[4][0, 0] = np.nan
    with pytest.raises(ValueError, match=r"X\[4\] has NaN in part of a frame"):
        linear(2, 2, inference="variational", covariance_type="full").fit(X, y)
