import numpy as np
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, spatial, stats
from scipy.special import logsumexp

from skseqbio import FactorialHMMClassifier, HMMClassifier
from tests.generated import make_sequences, with_gaps
from tests.hmm.enumeration import enumerate_paths

COVARIANCE_TYPES = ["diag", "spherical", "full", "tied"]


def covariance_matrix(model, label, index):
    n_features = model.means_.shape[-1]
    if model.covariance_type == "tied":
        return model.covariances_[label]
    own = model.covariances_[label][index]
    return own if model.covariance_type == "full" else np.eye(n_features) * own


def scipy_log_density(model, label, state, frame):
    seen = ~np.isnan(frame)
    if not seen.any():
        return 0.0
    terms = []
    for component in range(model.n_mix):
        index = (state, component) if model.n_mix > 1 else state
        mean = model.means_[label][index][seen]
        matrix = covariance_matrix(model, label, index)[np.ix_(seen, seen)]
        if model.emission == "student":
            density = stats.multivariate_t(mean, matrix, df=model.dof)
        else:
            density = stats.multivariate_normal(mean, matrix)
        weight = model.weights_[label][index] if model.n_mix > 1 else 1
        terms.append(np.log(weight) + density.logpdf(frame[seen]))
    return logsumexp(terms)


def assert_equals_enumeration(model, probes, log_density):
    found = model.log_likelihood(probes)
    for label in model.classes_:
        paths = model.decode(probes, [label] * len(probes))
        posteriors = model.state_posteriors(probes, [label] * len(probes))
        for index, probe in enumerate(probes):
            table = [
                [log_density(model, label, k, x) for k in range(model.n_states)] for x in probe
            ]
            expected = enumerate_paths(
                model.startprob_[label], model.transmat_[label], np.array(table)
            )
            assert_allclose(found[index, label], expected.log_likelihood, rtol=1e-10)
            assert_allclose(posteriors[index], expected.posteriors, atol=1e-10)
            assert_array_equal(paths[index], expected.best_path)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("emission", ["gaussian", "student"])
@pytest.mark.parametrize("n_mix", [1, 2])
@pytest.mark.parametrize("missing", [0, 0.4])
def test_continuous_emissions_equal_scipy(covariance_type, emission, n_mix, missing):
    X, y = make_sequences(2, n_features=3)
    model = HMMClassifier(
        3, emission=emission, covariance_type=covariance_type, n_mix=n_mix, random_state=0
    ).fit(with_gaps(X, missing / 4), y)
    probes = with_gaps([X[0][::7], X[-1][::9], X[3][:2]], missing)
    assert_equals_enumeration(model, probes, scipy_log_density)


def test_exemplar_emission_is_the_papers_equation_3():
    def log_density(model, label, state, frame):
        rate = model.rates_[label, state]
        return np.log(rate) - rate * spatial.distance.cosine(frame, model.means_[label, state])

    X, y = make_sequences(2)
    model = HMMClassifier(3, emission="exemplar", topology="left-right", random_state=0).fit(X, y)
    assert_equals_enumeration(model, [X[0][::7], X[-1][::9]], log_density)


def test_exemplars_are_the_means_of_their_viterbi_clusters_with_equation_4s_rates():
    X, y = make_sequences(1, n_each=40, noise=0.2)
    model = HMMClassifier(3, emission="exemplar", topology="left-right", tol=1e-9).fit(X, y)
    frames, states = np.concatenate(X), np.concatenate(model.decode(X))
    for state in range(3):
        cluster = frames[states == state]
        assert_allclose(model.means_[0, state], cluster.mean(axis=0))
        distances = spatial.distance.cdist(cluster, [cluster.mean(axis=0)], "cosine")
        assert_allclose(model.rates_[0, state], len(cluster) / distances.sum(), rtol=0.02)


def test_categorical_emission_multiplies_features_and_skips_missing_and_new_symbols():
    def log_density(model, label, state, frame):
        return sum(
            stats.multinomial(1, model.emissionprob_[label, state, feature]).logpmf(
                model.symbols_ == value
            )
            for feature, value in enumerate(frame)
            if value in model.symbols_
        )

    X, y = make_sequences(2, n_features=2)
    X = [10 * np.round(x) for x in X]
    model = HMMClassifier(3, emission="categorical", random_state=0).fit(with_gaps(X), y)
    probes = [X[0][::7], np.array([[0, np.nan], [77, 10], [np.nan, np.nan], [-10, 0]])]
    assert_equals_enumeration(model, probes, log_density)


def as_hmmlearn(model, label):
    options = {"n_components": model.n_states, "implementation": "log"}
    if model.emission == "categorical":
        peer = hmm.CategoricalHMM(**options)
        peer.emissionprob_ = model.emissionprob_[label]
    else:
        kind = {"covariance_type": model.covariance_type, **options}
        peer = hmm.GMMHMM(n_mix=model.n_mix, **kind) if model.n_mix > 1 else hmm.GaussianHMM(**kind)
        peer.n_features = model.means_.shape[-1]
        peer.means_, covariances = model.means_[label], model.covariances_[label]
        if model.n_mix > 1:
            peer.weights_ = model.weights_[label]
            if model.covariance_type == "tied":
                covariances = np.array([covariances] * model.n_states)
        peer.covars_ = covariances
    peer.startprob_, peer.transmat_ = model.startprob_[label], model.transmat_[label]
    return peer


@pytest.mark.parametrize("topology", ["ergodic", "left-right", "cyclic"])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("n_mix", [1, 2])
def test_likelihoods_equal_hmmlearn_with_an_outlier_frame(topology, covariance_type, n_mix):
    X, y = make_sequences(2)
    model = HMMClassifier(
        4, topology=topology, covariance_type=covariance_type, n_mix=n_mix, random_state=0
    ).fit(X, y)
    outlier = X[0].copy()
    outlier[1] += 50 * np.concatenate(X).std(axis=0)
    probes = [*X[::3], outlier, np.concatenate(X)]
    for label in model.classes_:
        peer = as_hmmlearn(model, label)
        expected = [peer.score(probe) for probe in probes]
        assert_allclose(model.log_likelihood(probes)[:, label], expected, rtol=1e-9)


@pytest.mark.parametrize("topology", ["ergodic", "left-right"])
def test_a_long_sequence_decodes_as_in_hmmlearn(topology):
    X, y = make_sequences(1)
    model = HMMClassifier(4, topology=topology, random_state=0).fit(X, y)
    probe, peer = np.concatenate(X * 10), as_hmmlearn(model, 0)
    assert_allclose(model.state_posteriors([probe])[0], peer.predict_proba(probe), atol=1e-8)
    assert_array_equal(model.decode([probe])[0], peer.predict(probe))
    best = HMMClassifier(4, topology=topology, alignment="viterbi", random_state=0).fit(X, y)
    assert_allclose(best.log_likelihood([probe]), peer.decode(probe)[0], rtol=1e-9)


def test_categorical_likelihoods_equal_hmmlearn():
    X, y = make_sequences(2, n_features=1)
    X = [np.digitize(x, [-1, 0, 1]) for x in X]
    model = HMMClassifier(3, emission="categorical", random_state=0).fit(X, y)
    expected = [[as_hmmlearn(model, label).score(x) for label in (0, 1)] for x in X]
    assert_allclose(model.log_likelihood(X), expected, rtol=1e-9)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_bic_equals_hmmlearn(covariance_type):
    X, y = make_sequences(2)
    model = HMMClassifier(3, covariance_type=covariance_type, random_state=0).fit(X, y)
    expected = 0
    for label, own in enumerate([X[:6], X[6:]]):
        expected += as_hmmlearn(model, label).bic(np.concatenate(own), [len(x) for x in own])
    assert_allclose(model.bic(X, y), expected, rtol=1e-9)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_training_ends_at_a_fixed_point_of_hmmlearns_em(covariance_type):
    X, y = make_sequences(1, n_each=200, noise=0.7)
    model = HMMClassifier(3, covariance_type=covariance_type, tol=1e-9, random_state=0).fit(X, y)
    peer = as_hmmlearn(model, 0).set_params(n_iter=1, init_params="")
    peer.fit(np.concatenate(X), [len(x) for x in X])
    assert_allclose(model.means_[0], peer.means_, atol=1e-4)
    assert_allclose(model.transmat_[0], peer.transmat_, atol=1e-3)  # our priors weigh a frame or so
    for state in range(3):
        matrix = peer.covars_[state * (4 if covariance_type == "spherical" else 1)]
        assert_allclose(covariance_matrix(model, 0, state), matrix, atol=2e-3)


@pytest.mark.parametrize("emission", ["gaussian", "student"])
@pytest.mark.parametrize("covariance_type", ["diag", "full", "tied"])
def test_one_state_with_missing_values_reaches_the_numerical_maximum(emission, covariance_type):
    rng = np.random.default_rng(0)
    frames = stats.multivariate_t([1, -1], [[1, 0.8], [0.8, 2]], df=4, seed=rng).rvs(4000)
    gaps = frames[:, 0] > 1.5  # not at random, so that dropping these frames would be wrong
    frames[gaps, 1] = np.nan

    def unpack(values):
        root = np.array([[values[2], 0], [values[4] * (covariance_type != "diag"), values[3]]])
        return values[:2], root @ root.T

    def loss(values):
        mean, matrix = unpack(values)
        df = 4 if emission == "student" else np.inf
        whole = stats.multivariate_t(mean, matrix, df=df).logpdf(frames[~gaps])
        partial = stats.t(df, mean[0], matrix[0, 0] ** 0.5).logpdf(frames[gaps, 0])
        return -(whole.sum() + partial.sum()) / len(frames)

    mean, matrix = unpack(optimize.minimize(loss, [0, 0, 1, 1, 0]).x)
    model = HMMClassifier(1, emission=emission, covariance_type=covariance_type, tol=1e-10)
    model.fit([frames], [0])
    assert_allclose(model.means_[0, 0], mean, atol=5e-3)
    assert_allclose(covariance_matrix(model, 0, 0), matrix, atol=0.02)


@pytest.mark.parametrize("pooling", [0, 0.25, 1])
def test_pooling_is_the_share_of_the_variance_of_all_classes(pooling):
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(300, 2)) * scale for scale in (1, 3)]
    own = np.array([x.var(axis=0, ddof=1) for x in X])
    model = HMMClassifier(1, covariance_pooling=pooling).fit(X, [0, 1])
    expected = (1 - pooling) * own + pooling * own.mean(axis=0)
    assert_allclose(model.covariances_[:, 0], expected, rtol=5e-3)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize(("emission", "n_mix"), [("gaussian", 1), ("gaussian", 2), ("student", 1)])
def test_samples_have_the_moments_of_the_model(covariance_type, emission, n_mix):
    X, y = make_sequences(1, n_features=2, noise=1)
    options = {"emission": emission, "covariance_type": covariance_type, "n_mix": n_mix}
    model = HMMClassifier(2, dof=10, random_state=0, **options).fit([x.cumsum(1) for x in X], y)
    model.transmat_[0] = [[0.8, 0.2], [0.4, 0.6]]
    frames, states = model.sample(0, 15_000, random_state=0)

    assert_allclose([states[1:][states[:-1] == k].mean() for k in (0, 1)], [0.2, 0.6], atol=0.02)
    for state in (0, 1):
        indices = [(state, c) for c in range(n_mix)] if n_mix > 1 else [state]
        weights = model.weights_[0, state] if n_mix > 1 else [1]
        means = np.array([model.means_[0][index] for index in indices])
        within = np.average([covariance_matrix(model, 0, i) for i in indices], 0, weights)
        between = np.cov(means.T, aweights=weights, ddof=0) if n_mix > 1 else 0
        expected = within * (10 / 8 if emission == "student" else 1) + between
        own = frames[states == state]
        assert_allclose(own.mean(axis=0), np.average(means, 0, weights), atol=0.07)
        assert_allclose(np.cov(own.T), expected, atol=0.07 * expected.max())


def test_categorical_training_recovers_the_model_that_drew_the_symbols():
    model = HMMClassifier(2, emission="categorical").fit([[3, 5, 9]], [0])
    model.emissionprob_[0] = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
    model.transmat_[0] = [[0.95, 0.05], [0.1, 0.9]]
    symbols, _ = model.sample(0, 20_000, random_state=0)
    refitted = HMMClassifier(2, emission="categorical", tol=1e-6, random_state=0).fit(
        [symbols], [0]
    )
    order = np.argsort(-refitted.emissionprob_[0, :, 0])
    assert refitted.symbols_.tolist() == [3, 5, 9]
    assert_allclose(refitted.emissionprob_[0, order], model.emissionprob_[0], atol=0.02)
    assert_allclose(refitted.transmat_[0, order][:, order], model.transmat_[0], atol=0.02)


@pytest.mark.parametrize(
    "model",
    [
        HMMClassifier(3),
        HMMClassifier(3, emission="student", n_mix=2, covariance_type="full"),
        HMMClassifier(3, emission="exemplar"),
        HMMClassifier(3, emission="categorical"),
        FactorialHMMClassifier(2, combination="linear"),
    ],
    ids=repr,
)
def test_the_statistics_of_two_parts_add_up_to_the_m_step_of_the_whole(model):
    X, y = make_sequences(n_classes=1)
    X = [np.round(3 * x) for x in X]
    (models,) = model.set_params(random_state=0).fit(X, y)._models.values()
    emission, frames = models.emission, np.concatenate(X)[None]
    encoded = emission.encode(frames, np.ones(frames.shape[:2], dtype=bool))
    posteriors = np.random.default_rng(0).random(emission.log_density(encoded).shape)

    first = emission.statistics(encoded[:, :50], posteriors[:, :, :50])
    second = emission.statistics(encoded[:, 50:], posteriors[:, :, 50:])
    added = emission.maximised(list(map(np.add, first, second))).parameters()
    for name, whole in emission.updated(encoded, posteriors).parameters().items():
        assert_allclose(added[name], whole, atol=1e-7)
    assert not all(np.allclose(added[name], old) for name, old in emission.parameters().items())


def test_parts_take_equation_4s_rates_from_the_probe_and_sum_over_all_paths():
    X, y = make_sequences(2)
    options = {"emission": "exemplar", "topology": "left-right", "variance_floor": 1e-9}
    model = HMMClassifier(3, alignment="parts", random_state=0, **options).fit(X, y)
    probes = [X[0][::3][:6], X[-1][::4][:5], X[3][:2]]
    found, posteriors = model.log_likelihood(probes), model.state_posteriors(probes, [1] * 3)
    for index, parts in enumerate([[0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 2], [0, 1]]):
        distances = spatial.distance.cdist(probes[index], model.means_[1], "cosine")
        rates = model.rates_[1].copy()  # a state with no part keeps its own
        for state in set(parts):
            rates[state] = 1 / distances[np.equal(parts, state), state].mean()
        table = np.log(rates) - rates * distances
        expected = enumerate_paths(model.startprob_[1], model.transmat_[1], table)
        assert_allclose(found[index, 1], expected.log_likelihood)
        assert_allclose(posteriors[index], expected.posteriors, atol=1e-10)
    with pytest.raises(ValueError, match="Use emission='exemplar'"):
        HMMClassifier(alignment="parts").fit(X, y)
