import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseqbio.evaluation import choose_n_states


@pytest.mark.parametrize("n_states", [2, 4, 7])
@pytest.mark.parametrize("labelled", [True, False])
def test_the_elbow_is_the_planted_number_of_states(n_states, labelled):
    rng = np.random.default_rng(0)
    means, y = rng.normal(size=(3, n_states, 6)), np.arange(9) % 3
    X = [means[label, np.arange(80) % n_states] + 0.2 * rng.normal(size=(80, 6)) for label in y]
    assert choose_n_states(X, y if labelled else None).n_states == n_states


def test_distortion_is_the_mean_squared_distance_to_the_centres():
    curve = choose_n_states([[0, 2, 10, 12.0]], candidates=[4, 1, 2])
    assert curve.candidates.tolist() == [1, 2, 4]
    assert_allclose(curve.distortion, [(36 + 16 + 16 + 36) / 4, 1, 0], atol=1e-12)


def test_too_few_candidates_are_refused():
    with pytest.raises(ValueError, match="three or more"):
        choose_n_states([[1.0, 2.0]], candidates=[1, 2])


@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize("gap", [6, 20])
def test_three_states_in_few_features_give_three(n_features, gap):
    rng = np.random.default_rng(0)
    x = gap * (np.arange(900)[:, None] // 30 % 3) + rng.normal(size=(900, n_features))
    assert choose_n_states([x]).n_states == 3
