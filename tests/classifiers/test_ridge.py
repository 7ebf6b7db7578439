import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import Ridge, RidgeCV

from skseqbio.classifiers import ridge
from skseqbio.classifiers.calibration import calibrate

SHAPES = {"wide": (30, 80), "tall": (80, 12)}


def problem(n_samples, width, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.arange(n_samples) % 5 % 3
    vectors = 1 + np.random.default_rng(9).normal(size=(3, width))[classes]
    return vectors + 2 * rng.normal(size=vectors.shape), classes, rng.uniform(1, 3, n_samples)


def fit(vectors, classes, weights, penalty=None):
    return ridge.fit_ridge(np.array_split(vectors, 3), vectors.shape[1], classes, weights, penalty)


def total_variance(vectors, weights):
    return np.trace(np.cov(vectors.T, aweights=weights, bias=True))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_rule_and_its_left_out_scores_are_scikit_learns_at_equal_lengths(shape):
    vectors, classes, weights = problem(*SHAPES[shape])
    rule, left_out = fit(vectors, classes, weights, penalty=0.7)
    targets, alpha = np.eye(3)[classes], 0.7 * total_variance(vectors, weights)
    shares = np.average(targets, axis=0, weights=weights)

    stock = Ridge(alpha).fit(vectors, targets, weights)
    lengths = np.linalg.norm(stock.coef_, axis=1)
    gains = lengths.mean() / lengths
    assert_allclose(rule.scores(vectors), shares + gains * (stock.predict(vectors) - shares))
    for index in (0, 7, 29):
        kept = np.arange(len(classes)) != index
        refit = Ridge(alpha).fit(vectors[kept], targets[kept], weights[kept])
        expected = shares + gains * (refit.predict(vectors[[index]])[0] - shares)
        assert_allclose(left_out.scores[index], expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_penalty_is_the_one_that_ridge_cv_takes(shape):
    vectors, classes, _ = problem(*SHAPES[shape])
    weights = np.ones(len(classes))
    unit = total_variance(vectors, weights)
    stock = RidgeCV(ridge._PENALTIES * unit).fit(vectors, np.eye(3)[classes])
    assert_allclose(fit(vectors, classes, weights)[0].penalty, stock.alpha_ / unit)


@pytest.mark.parametrize(
    "limit", [{"_MAX_STORED_VALUES": 60 * 300}, {"_MAX_MATRIX_SIDE": 50}], ids=str
)
def test_past_a_limit_vectors_are_hashed_and_still_classified(limit, monkeypatch):
    for name, value in {"_MIN_WIDTH": 1, **limit}.items():
        monkeypatch.setattr(ridge, name, value)
    vectors, classes, weights = problem(60, 2000)
    rule, _ = fit(vectors, classes, weights)
    assert len(rule.coefficients) <= 300
    probes, truth, _ = problem(200, 2000, seed=1)
    scores = rule.scores(probes)
    assert np.mean(scores.argmax(axis=1) == truth) > 0.9
    own = (rule.coefficients_of(truth) * probes).sum(axis=1) + rule.intercepts[truth]
    assert_allclose(own, scores[np.arange(200), truth])


def test_hashing_keeps_the_products_of_vectors_that_are_all_positive():
    vectors = np.random.default_rng(0).random((6, 20_000))
    hashed = vectors @ ridge._hashing_matrix(20_000, 4000)
    assert_allclose(hashed @ hashed.T, vectors @ vectors.T, rtol=0.1)


def test_a_rare_class_is_left_out_too_among_very_many_samples():
    classes = np.repeat([0, 1, 0], [10_001, 5, 30_000])
    assert np.bincount(classes[ridge._choose_tested(classes)])[1] == 5


def test_the_calibration_is_that_which_drew_the_labels():
    rng = np.random.default_rng(0)
    sizes, classes = np.array([100, 400, 200, 800]), rng.choice(4, 8000, p=[0.1, 0.4, 0.2, 0.3])
    # With unit means and a variance of 1/7, seven times a score is the log-likelihood ratio.
    scores = np.eye(4)[classes] + rng.normal(size=(8000, 4)) / 7**0.5 + 3 * np.log(sizes) / 7
    found = calibrate(ridge.LeftOut(scores, classes, np.ones(8000)), sizes)
    assert_allclose(found, (7, 3), rtol=0.07)


def test_a_few_samples_that_are_all_right_give_no_certainty():
    left_out = ridge.LeftOut(np.eye(2)[[0, 1, 0, 1]], np.arange(4) % 2, np.ones(4))
    sharpness, _ = calibrate(left_out, np.array([2, 2]))
    assert_allclose(softmax([sharpness, 0])[0], 0.9, atol=1e-3)
