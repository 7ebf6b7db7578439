import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from sklearn.metrics import roc_curve, top_k_accuracy_score

from skseqbio.evaluation import (
    cms_curve,
    equal_error_rate,
    genuine_and_impostor,
    open_set_curve,
    probe_ranks,
)

CLASSES = ["c", "a", "b"]
TRUTH = ["c", "a", "b", "b", "a"]
SCORES = [[3, 2, 1], [3, 2, 1], [1, 2, 2], [4, 4, 4], [0, 9, 0]]


def test_ranks_and_cms_equal_the_case_on_paper_with_ties_against_the_probe():
    assert_array_equal(probe_ranks(TRUTH, SCORES, CLASSES), [1, 2, 2, 3, 1])
    assert_allclose(cms_curve(TRUTH, SCORES, CLASSES), [2 / 5, 4 / 5, 1])


def test_cms_equals_top_k_accuracy_without_ties():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(6, size=200), rng.normal(size=(200, 6))
    expected = [top_k_accuracy_score(y, scores, k=k) for k in range(1, 6)]
    assert_allclose(cms_curve(y, scores, range(6)), [*expected, 1])


@pytest.mark.parametrize("no_score", [-np.inf, np.finfo(float).min])
def test_a_probe_whose_class_was_not_trained_is_wrong_at_every_rank(no_score):
    scores = [[1, 0], [1, no_score], [1, 0]]
    assert_allclose(cms_curve(["a", "b", "stranger"], scores, ["a", "b"]), [1 / 3, 1 / 3])


def test_a_two_class_decision_function_is_read_as_favouring_the_second_class():
    assert_array_equal(probe_ranks([0, 1, 1, 0], [-1, 2, -3, 0], [0, 1]), [1, 1, 2, 2])


def test_genuine_scores_are_those_of_the_true_class():
    genuine, impostor = genuine_and_impostor(["b", "x"], [[1, 2], [3, 4]], ["a", "b"])
    assert (genuine.tolist(), impostor.tolist()) == ([2], [1, 3, 4])


@pytest.mark.parametrize(
    ("genuine", "impostor", "rate", "threshold"),
    [
        ([3, 4], [1, 2], 0, 3),
        ([1, 2], [3, 4], 1, 3),
        ([2, 4, 5, 6], [0, 1, 1, 3], 1 / 4, 3),
        ([7, 7], [7, 7, 7], 1 / 2, 7),
        # The tie at 2 moves (accepts, rejects) from (0, 1/2) to (1/2, 0) in one step.
        ([2, 3], [1, 2], 1 / 4, 3),
        # From (0, 2/3) to (1/2, 0): s/2 = 2(1 - s)/3 at s = 4/7.
        ([2, 2, 3], [1, 2], 2 / 7, 2),
        # Rejects stay at 1/3 while accepts go from 0 to 1/2.
        ([1, 4, 5], [0, 3], 1 / 3, 3),
        ([-np.inf, 2], [-np.inf, 1], 1 / 2, 1),
    ],
)
@pytest.mark.filterwarnings("ignore:Most genuine scores")
def test_equal_error_rate_equals_the_cases_on_paper(genuine, impostor, rate, threshold):
    assert equal_error_rate(genuine, impostor) == pytest.approx((rate, threshold))


@pytest.mark.parametrize("seed", range(10))
def test_equal_error_rate_lies_on_scikit_learns_roc_curve(seed):
    rng = np.random.default_rng(seed)
    genuine, impostor = rng.integers(3, 12, size=17), rng.integers(9, size=40)
    accepts, hits, _ = roc_curve([1] * 17 + [0] * 40, np.r_[genuine, impostor])
    expected = brentq(lambda x: 1 - x - np.interp(x, accepts, hits), 0, 1)
    assert equal_error_rate(genuine, impostor).rate == pytest.approx(expected)


def test_open_set_curve_equals_the_case_on_paper():
    truth = ["a", "b", "a", "b", "x", "y"]
    # Right at 5; right at 3; wrong at 4; a tie at 2; strangers at 3 and 1.
    scores = [[5, 0], [0, 3], [0, 4], [2, 2], [3, 0], [0, 1]]
    curve = open_set_curve(truth, scores, ["a", "b"])
    assert_array_equal(curve.thresholds, [np.inf, 5, 4, 3, 2, 1])
    assert_allclose(curve.false_accept_rate, [0, 0, 0, 0.5, 0.5, 1])
    assert_allclose(curve.identification_rate, [0, 0.25, 0.25, 0.5, 0.5, 0.5])


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (cms_curve, (TRUTH, np.transpose(SCORES), CLASSES), r"shape \(3, 5\)"),
        (cms_curve, (["a", "b"], [[0, 1], [0, np.nan]], ["a", "b"]), r"scores\[1\] contains NaN"),
        (cms_curve, ([1], [[0, 1]], ["1", "2"]), "No label of y_true"),
        (cms_curve, (["a"], [[0, 1]], ["a", "a"]), "twice"),
        (open_set_curve, (TRUTH, SCORES, CLASSES), "strangers"),
        (equal_error_rate, ([], [1]), "genuine must hold"),
        (equal_error_rate, ([1], [np.nan]), "impostor must hold"),
    ],
)
def test_bad_input_is_refused_by_name(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        metric(*arguments)


def test_distances_in_place_of_scores_get_a_warning():
    with pytest.warns(UserWarning, match="higher must mean more alike"):
        equal_error_rate([0.1, 0.2, 0.9], [0.8, 1.0, 1.1])
