"""`HMM`, against hmmlearn, enumeration and the sources that made the data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm as hmmlearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.one_sequence import REGIMES, activity_accuracy, regime_scores
from benchmarks.sources import regimes
from skseqbio import HMM, HMMClassifier
from tests.hmm.enumeration import enumerate_paths, flatten, flatten_means, path_log_probability

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CHAIN = {
    "startprob": np.array([0.5, 0.3, 0.2]),
    "transmat": np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]]),
}
MEANS = np.array([[0.0, 0], [4, 1], [1, 5]])
MATRIX = np.array([[1.0, 0.4], [0.4, 0.8]])
COVARIANCES = {
    "diag": np.array([[1, 0.5], [0.7, 1.2], [0.4, 1]]),
    "spherical": np.array([1, 0.5, 0.8]),
    "full": np.array([MATRIX, 0.5 * np.eye(2), MATRIX * [[1, -1], [-1, 1]]]),
    "tied": MATRIX,
}
MIXTURE = {
    "means": np.stack([MEANS - 0.9, MEANS + 0.9], axis=1),
    "covariances": np.full((3, 2, 2), 0.3),
    "weights": np.array([[0.3, 0.7], [0.5, 0.5], [0.6, 0.4]]),
}
SYMBOLS = np.array([[0.8, 0.1, 0.05, 0.05], [0.05, 0.8, 0.1, 0.05], [0.05, 0.05, 0.3, 0.6]])
#: For each kind of model: its settings, and its emission's parameters.
KINDS = {
    **{
        name: ({"covariance_type": name}, {"means": MEANS, "covariances": covariances})
        for name, covariances in COVARIANCES.items()
    },
    "mixture": ({"n_mix": 2}, MIXTURE),
    "categorical": ({"emission": "categorical"}, {"emissionprob": SYMBOLS}),
    "poisson": ({"emission": "poisson"}, {"means": 1 + 3 * MEANS}),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def model(kind, **parameters):
    settings, emission = KINDS[kind]
    return HMM(3, **{"init": CHAIN | emission, "random_state": 0} | settings | parameters)


def source(kind):
    return model(kind, max_iter=0).fit(np.zeros((1, 1 if kind == "categorical" else 2)))


def draw(kind, lengths=(300, 200, 41), seed=0):
    drawn = [source(kind).sample(n, random_state=seed + i) for i, n in enumerate(lengths)]
    return [frames for frames, _ in drawn], [states for _, states in drawn]


def peer(kind, **options):
    """hmmlearn's model with the same parameters, and no priors."""
    options |= {"init_params": "", "tol": -np.inf}
    if kind in COVARIANCES:
        theirs = hmmlearn.GaussianHMM(3, kind, covars_prior=0, **options)
        theirs.means_, theirs.covars_ = MEANS.copy(), COVARIANCES[kind]
    elif kind == "mixture":
        theirs = hmmlearn.GMMHMM(3, 2, **options)
        theirs.means_, theirs.covars_, theirs.weights_ = (a.copy() for a in MIXTURE.values())
    elif kind == "categorical":
        theirs = hmmlearn.CategoricalHMM(3, **options)
        theirs.emissionprob_ = SYMBOLS.copy()
    else:
        theirs = hmmlearn.PoissonHMM(3, **options)
        theirs.lambdas_ = 1 + 3 * MEANS
    theirs.startprob_, theirs.transmat_ = CHAIN.values()
    return theirs


def joined(X):
    return np.concatenate(X), list(map(len, X))


ORDER_MATTERS = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "Rows are frames, whose order matters.",
)


@parametrize_with_checks([HMM()], expected_failed_checks=lambda _: ORDER_MATTERS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_kind
def test_inference_equals_hmmlearns(kind):
    (X, _), ours, theirs = draw(kind, (3000, 200, 1)), source(kind), peer(kind)
    assert_allclose(ours.log_likelihood(X), [theirs.score(x) for x in X], rtol=1e-11)
    assert ours.score(X) == pytest.approx(theirs.score(*joined(X)) / 3201)
    for x, path in zip(X, ours.predict(X), strict=True):  # With symbols, best paths can tie.
        found = path_log_probability(*CHAIN.values(), theirs._compute_log_likelihood(x), path)
        assert found == pytest.approx(theirs.decode(x)[0], rel=1e-12)
    assert_allclose(np.vstack(ours.predict_proba(X)), theirs.predict_proba(*joined(X)), atol=1e-9)
    if kind != "mixture":  # hmmlearn counts one weight too many in each state.
        assert ours.bic(X) == pytest.approx(theirs.bic(*joined(X)))


@pytest.mark.parametrize("kind", [*COVARIANCES, "categorical", "poisson"])
def test_training_equals_hmmlearns_iteration_by_iteration(kind):
    X, _ = draw(kind)
    ours = model(kind, prior_weight=1e-12, tol=0, max_iter=8).fit(X)
    theirs = peer(kind, n_iter=8).fit(*joined(X))
    assert_allclose(ours.history_, theirs.monitor_.history, rtol=1e-9)
    assert_allclose(ours.transmat_, theirs.transmat_, atol=1e-8)
    assert_allclose(ours.startprob_, theirs.startprob_, atol=1e-8)
    assert ours.log_likelihood(X).sum() == pytest.approx(theirs.score(*joined(X)), rel=1e-9)


def test_a_mixtures_iteration_equals_hmmlearns():
    X, _ = draw("mixture")
    ours = model("mixture", prior_weight=1e-12, max_iter=1).fit(X)
    theirs = peer("mixture", n_iter=1).fit(*joined(X))
    assert_allclose(ours.weights_, theirs.weights_, atol=1e-8)
    assert_allclose(ours.means_, theirs.means_, atol=1e-8)
    # hmmlearn takes these squares about the earlier means.
    about_earlier = ours.covariances_ + (ours.means_ - MIXTURE["means"]) ** 2
    assert_allclose(about_earlier, theirs.covars_, atol=1e-8)


@pytest.mark.parametrize(
    ("fixed", "letters"),
    [(("covariances", "startprob"), "tm"), (("transmat",), "smc")],
)
@pytest.mark.parametrize("kind", ["diag", "full"])
def test_fixed_parameters_stay_and_the_others_follow_hmmlearn(kind, fixed, letters):
    X, _ = draw(kind)
    ours = model(kind, fixed=fixed, prior_weight=1e-12, tol=0, max_iter=5).fit(X)
    theirs = peer(kind, n_iter=5, params=letters).fit(*joined(X))
    assert_allclose(ours.history_, theirs.monitor_.history, rtol=1e-9)
    for name in fixed:
        assert_array_equal(getattr(ours, f"{name}_"), ours.init[name])


def test_variances_are_taken_about_fixed_means():
    (x,), _ = draw("diag", [300])
    posteriors = source("diag").predict_proba(x)[:, :, None]
    expected = (posteriors * (x[:, None] - MEANS) ** 2).sum(axis=0) / posteriors.sum(axis=0)
    fitted = model("diag", fixed=("means",), prior_weight=1e-12, max_iter=1).fit(x)
    assert_allclose(fitted.covariances_, expected)
    assert_array_equal(fitted.means_, MEANS)


@each_kind
def test_with_everything_fixed_nothing_moves_and_nothing_counts(kind):
    X, _ = draw(kind)
    held = model(kind, fixed=(*CHAIN, *KINDS[kind][1])).fit(X)
    assert_allclose(held.log_likelihood(X), source(kind).log_likelihood(X))
    assert held.bic(X) == pytest.approx(-2 * held.log_likelihood(X).sum())


@each_kind
def test_a_default_fit_never_falls_and_finds_the_source(kind):
    X, states = draw(kind, (1500, 1000))
    fitted = model(kind, init=None).fit(X)
    assert fitted.converged_
    assert np.diff(fitted.history_).min() > -1e-7
    assert fitted.score(X) >= source(kind).score(X)
    found = np.concatenate(fitted.predict(X))
    assert adjusted_rand_score(np.concatenate(states), found) > (0.5 if "cat" in kind else 0.9)


@each_kind
def test_warm_starts_equal_one_longer_fit(kind):
    X, _ = draw(kind)
    stepwise = model(kind, tol=0, max_iter=2, warm_start=True).fit(X).fit(X)
    assert_allclose(stepwise.score(X), model(kind, tol=0, max_iter=4).fit(X).score(X), rtol=1e-9)


@each_kind
def test_filtering_equals_smoothing_at_the_last_frame_in_any_portions(kind):
    fitted, ((x,), _) = source(kind), draw(kind, [400])
    x = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x)
    stream = fitted.stream()
    filtered = np.vstack([stream.update(part) for part in np.split(x, [1, 2, 9, 300])])
    for n_frames in (1, 5, 9, 10, 200, 400):
        assert_allclose(filtered[n_frames - 1], fitted.predict_proba(x[:n_frames])[-1], atol=1e-9)
    assert stream.log_likelihood == pytest.approx(fitted.log_likelihood(x))


def test_a_stream_keeps_no_frames_and_survives_a_bad_update():
    stream, ((x,), _) = source("diag").stream(), draw("diag", [50])
    first, size = stream.update(x[0]), len(pickle.dumps(stream))
    with pytest.raises(ValueError, match="features"):
        stream.update(np.ones((4, 3)))
    rest = [stream.update(frame) for frame in x[1:]]
    assert len(pickle.dumps(stream)) == size
    assert_allclose(np.vstack([first, *rest]), source("diag").stream().update(x))


def test_a_factorial_model_equals_enumeration():
    rng = np.random.default_rng(0)
    start, moves = rng.dirichlet([3, 3], 2), rng.dirichlet([3, 3], (2, 2))
    means, x = rng.normal(size=(2, 2, 3)), rng.normal(size=(5, 3))
    init = {"startprob": start, "transmat": moves, "means": means, "covariances": np.ones(3)}
    fitted = HMM(2, n_layers=2, init=init, max_iter=0).fit(x)
    table = stats.norm.logpdf(x[:, None], flatten_means(means)).sum(axis=2)
    expected = enumerate_paths(flatten(start), flatten(moves), table)
    assert fitted.log_likelihood(x) == pytest.approx(expected.log_likelihood)
    assert_array_equal(fitted.predict(x) @ [2, 1], expected.best_path)
    first_layer = expected.posteriors.reshape(5, 2, 2).sum(axis=2)
    assert_allclose(fitted.predict_proba(x)[:, 0], first_layer)
    assert_allclose(fitted.stream().update(x)[-1, 0], first_layer[-1])
    ahead = expected.posteriors[-1] @ flatten(moves) @ flatten_means(means)
    assert_allclose(fitted.forecast(x).frames, [ahead])
    assert_array_equal(HMM(2, n_layers=2, init=init, fixed=("means",)).fit(x).means_, means)


@pytest.mark.parametrize("kind", ["diag", "mixture", "poisson", "categorical"])
def test_a_forecast_equals_the_mean_of_simulated_futures(kind):
    fitted, ((x,), _) = source(kind), draw(kind, [30])
    states, frames = fitted.forecast(x, 3)
    with_a_gap = np.vstack([x, np.full((3, x.shape[1]), np.nan)])
    assert_allclose(states, fitted.predict_proba(with_a_gap)[-3:])
    fitted.startprob_ = states[0]
    futures = np.array([fitted.sample(3, random_state=seed)[0] for seed in range(1500)])
    futures = np.eye(4)[futures[:, :, 0]] if kind == "categorical" else futures
    assert (abs(frames - futures.mean(axis=0)) < 4 * futures.std(axis=0) / 1500**0.5).all()


def test_known_states_for_all_frames_give_the_counts():
    X, y = draw("full")
    fitted, x, states = HMM(3, covariance_type="full").fit(X, y), np.vstack(X), np.concatenate(y)
    moves = sum(np.eye(3)[own[:-1]].T @ np.eye(3)[own[1:]] for own in y)
    assert_allclose(fitted.transmat_, moves / moves.sum(axis=1, keepdims=True), atol=1e-4)
    for state in range(3):
        assert_allclose(fitted.means_[state], x[states == state].mean(axis=0))
        assert_allclose(fitted.covariances_[state], np.cov(x[states == state].T, ddof=0), atol=1e-4)


@each_kind
@pytest.mark.parametrize("unseen", [None, 0, 2])
def test_a_few_known_states_name_the_states(kind, unseen):
    (x,), (states,) = draw(kind, [1500])
    is_known = (np.random.default_rng(0).random(1500) < 0.05) & (states != unseen)
    found = model(kind, init=None).fit(x, np.where(is_known, states, -1)).predict(x)
    assert np.mean(found == states) > np.mean(source(kind).predict(x) == states) - 0.04


def test_the_likelihood_with_some_known_states_equals_enumeration():
    (x,), _ = draw("diag", [6])
    table = stats.norm.logpdf(x[:, None], MEANS, COVARIANCES["diag"] ** 0.5).sum(axis=2)
    table[1, [0, 1]] = table[4, [1, 2]] = -np.inf
    fitted = model("diag", max_iter=1, prior_weight=1e-12).fit(x, [-1, 2, -1, -1, 0, -1])
    assert fitted.history_[0] == pytest.approx(enumerate_paths(*CHAIN.values(), table)[0])


def test_activities_are_recognised_from_known_states(real_file):
    real_file("activities.npz")
    assert activity_accuracy() >= 77.5


@pytest.mark.parametrize("name", REGIMES)
def test_weak_regimes_are_found_as_by_hmmlearn_run_to_convergence(name):
    ours, _, converged = np.mean([regime_scores(*REGIMES[name], seed) for seed in range(3)], axis=0)
    assert ours >= max(converged - 0.01, 0.5)


@pytest.mark.parametrize("name", list(REGIMES)[:2])
def test_a_classifier_finds_weak_regimes_too(name):
    rng = np.random.default_rng(0)
    X, states = zip(*(regimes(*REGIMES[name], rng) for _ in range(4)), strict=True)
    paths = HMMClassifier(2, random_state=0).fit(X, range(4)).decode(X, range(4))
    assert np.mean(list(map(adjusted_rand_score, states, paths))) > 0.5


def test_a_plateau_is_not_called_convergence():
    x, states = regimes([0, 0], [1, 2], np.random.default_rng(0))
    start = {"means": [[0], [0]], "covariances": [[1.5], [3.5]]}
    assert adjusted_rand_score(states, HMM(2, init=start, tol=1e-3).fit(x).predict(x)) < 0.3
    assert adjusted_rand_score(states, HMM(2, init=start).fit(x).predict(x)) > 0.7
    with pytest.warns(ConvergenceWarning):
        assert not HMM(2, init=start, max_iter=8).fit(x).converged_


def test_a_stock_grid_search_and_the_bic_choose_the_number_of_states():
    (x,), _ = draw("diag", [900])
    grid = {"n_states": [1, 2, 3, 8]}
    for X in (x, np.split(x, 9)):
        assert GridSearchCV(HMM(random_state=0), grid, cv=3).fit(X).best_params_["n_states"] == 3
    assert np.argmin([HMM(n, random_state=0).fit(x).bic(x) for n in (2, 3, 4)]) == 1


def test_a_narrow_state_beside_a_wide_one_keeps_its_variance():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 0.1, (1000, 1)), rng.normal(100, 10, (1000, 1))]
    assert_allclose(np.sort(HMM(2).fit(x).covariances_[:, 0]), [0.01, 100], rtol=0.15)


@pytest.mark.parametrize("emission", ["gaussian", "student", "exemplar", "categorical", "poisson"])
@pytest.mark.parametrize("topology", ["ergodic", "left-right", "cyclic"])
@pytest.mark.parametrize(
    "x", [np.zeros((1, 2)), np.ones((200, 2)), np.eye(2)[np.arange(300) // 100 % 2]]
)
def test_degenerate_data_gives_finite_results(emission, topology, x):
    fitted = HMM(3, emission=emission, topology=topology, random_state=0).fit(x)
    assert np.isfinite(fitted.score(x))
    assert_allclose(fitted.predict_proba(x).sum(axis=1), 1)


def test_given_zeros_stay_zero():
    (x,), _ = draw("diag", [200])
    init = {"startprob": [0, 1, 0], "transmat": [[1, 0, 0], [0, 0.9, 0.1], [0.1, 0, 0.9]]}
    fitted = HMM(3, init=init, random_state=0).fit(x)
    assert_array_equal(fitted.transmat_ > 0, np.array(init["transmat"]) > 0)
    assert_array_equal(fitted.startprob_, init["startprob"])


def test_results_have_the_form_of_the_input():
    X, _ = draw("diag", (20, 20))
    fitted = source("diag")
    for one in (X[0], X[0].tolist(), X[0].astype(np.float32)):
        assert fitted.predict(one).shape == (20,)
    for several in (X, tuple(X), np.array(X), [x.tolist() for x in X]):
        assert [path.shape for path in fitted.predict(several)] == [(20,)] * 2
    table = pd.DataFrame(X[0], columns=["a", "b"])
    for fitted in (HMM(2).fit(table), HMM(2).fit([table])):
        for swapped in (table[["b", "a"]], [table[["b", "a"]]]):
            with pytest.raises(ValueError, match="order"):
                fitted.score(swapped)
        assert fitted.score(table) == fitted.score([table])
    with pytest.raises(NotFittedError):
        HMM().stream()


def test_letters_are_symbols():
    text = "ACACACACACAC" * 3 + "GTTGGTGT" * 4
    fitted = HMM(2, emission="categorical", n_init=4, random_state=0).fit(text)
    assert fitted.symbols_.tolist() == list("ACGT")
    assert fitted.predict(text).shape == (68,)
    assert set(fitted.sample(9)[0].ravel()) <= set("ACGT")
    assert fitted.stream().update("GT").shape == (2, 2)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"init": {"mean": MEANS}}, r"init has \['mean'\]"),
        ({"init": {"means": MEANS.T}}, r"means_ has shape \(2, 3\).*\(3, 2\)"),
        ({"init": {"means": MEANS * np.nan}}, "means_ holds NaN"),
        ({"init": {"means": "three"}}, "init's means"),
        ({"init": {"startprob": [0.5, 0.5, 0.5]}}, "startprob_ must hold probabilities"),
        ({"init": {"startprob": [0, 0, 0]}}, "startprob_ must hold probabilities"),
        ({"init": {"transmat": np.ones((2, 2)) / 2}}, "transmat_ has shape"),
        ({"init": {"covariances": -np.ones((3, 2))}}, "covariances_ must be positive"),
        ({"init": {"covariances": [[1, 2], [2, 1]]}, "covariance_type": "tied"}, "definite"),
        ({"init": {"covariances": [[1, 0.5], [0, 1]]}, "covariance_type": "tied"}, "symmetric"),
        ({"init": CHAIN, "topology": "left-right"}, "transmat has a move that the topology"),
        ({"init": CHAIN, "fixed": ("means",)}, r"fixed names \['means'\]"),
        ({"emission": "poisson"}, "reads counts"),
        ({"max_iter": -1}, "max_iter"),
    ],
)
def test_an_invalid_parameter_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        HMM(3, **parameters).fit(draw("diag")[0])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1], "4 frames"),
        ([0, 1, 3, 0], "holds 3"),
        ([0, 0.5, 1, 1], "0.5"),
        ([0, 1, -1, 0], "forbids"),
    ],
)
def test_invalid_states_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        HMM(3, topology="left-right").fit(np.eye(4), y)


def test_an_impossible_sequence_has_no_path():
    init = {"emissionprob": [[1, 0, 0], [0, 1, 0]]}
    fitted = HMM(2, emission="categorical", init=init, max_iter=0).fit([[0]])
    assert fitted.log_likelihood([[0], [2]]) == -np.inf
    with pytest.raises(ValueError, match="impossible"):
        fitted.predict([[0], [2]])
    with pytest.raises(ValueError, match="3 columns"):
        fitted.fit([[0], [7]])
