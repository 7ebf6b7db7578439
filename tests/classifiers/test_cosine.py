import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.utils.estimator_checks import parametrize_with_checks

from skseqbio import CosineClassifier, StanceClassifier


@parametrize_with_checks([CosineClassifier(), CosineClassifier(None), StanceClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def problem(n_features, seed=0):
    rng, y = np.random.default_rng(seed), np.repeat(range(4), [2, 3, 3, 4])
    X = rng.normal(size=(12, n_features)) + 3 * rng.normal(size=(4, n_features))[y]
    return (
        X,
        y,
        np.array([X[y == c].mean(axis=0) for c in range(4)]),
        rng.normal(size=(5, n_features)),
    )


@pytest.mark.parametrize("n_features", [3, 20])
def test_scores_equal_the_formula(n_features):
    X, y, means, probes = problem(n_features)
    centre = means.mean(axis=0)
    within, between = X - means[y], (means - centre)[y]
    ridge = 0.05 * np.square(X - centre).sum(axis=1).mean() * np.eye(n_features)
    values, axes = np.linalg.eigh(within.T @ within + 0.3 * between.T @ between + ridge)
    root = axes / np.sqrt(values) @ axes.T
    expected = cosine_similarity((probes - centre) @ root, (means - centre) @ root)
    model = CosineClassifier(0.05, between_weight=0.3).fit(X, y)
    assert_allclose(model.decision_function(probes), expected, atol=1e-9)


def test_without_shrinkage_it_is_the_plain_cosine():
    X, y, means, probes = problem(5)
    scores = CosineClassifier(None).fit(X, y).decision_function(probes)
    assert_allclose(scores, cosine_similarity(probes, means))


@pytest.mark.parametrize("scale", [1e-20, 1e20])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_unit_does_not_matter(scale, dtype):
    X, y, _, probes = problem(20)
    scaled = CosineClassifier().fit((scale * X).astype(dtype), y)
    expected = CosineClassifier().fit(X, y).decision_function(probes)
    assert_allclose(scaled.decision_function((scale * probes).astype(dtype)), expected, atol=1e-4)


def test_a_single_class_has_no_direction():
    X, _, _, probes = problem(5)
    assert_array_equal(CosineClassifier().fit(X, [0] * 12).decision_function(probes), 0)


def test_stances_tell_apart_walks_whose_mean_frames_are_the_same():
    rng = np.random.default_rng(0)

    def walk(sign):
        phase = np.arange(60) * np.pi / 6 + rng.uniform(0, 7)
        frames = np.c_[3 * np.sin(phase), 3 * np.cos(phase), sign * np.sin(phase)]
        return frames + rng.normal(0, 0.1, frames.shape)

    y = np.tile([-1, 1], 20)
    X = list(map(walk, y))
    assert StanceClassifier(4, random_state=0).fit(X[:10], y[:10]).score(X[10:], y[10:]) == 1
    assert StanceClassifier(1).fit(X[:10], y[:10]).score(X[10:], y[10:]) < 0.8
