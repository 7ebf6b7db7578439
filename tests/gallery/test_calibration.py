import numpy as np
import pytest

from tests.gallery.people import gallery_of, people


@pytest.mark.parametrize("scale", [10, 1e6])
def test_noise_far_from_everyone_is_refused(scale):
    noise = scale * np.random.default_rng(0).normal(size=(20, 12, 8))
    assert gallery_of(range(20)).identify(noise) == [None] * 20


@pytest.mark.parametrize("n_people", [5, 10])
def test_a_few_clearly_different_people_are_accepted(n_people):
    X, y = people(range(n_people), seed=1)
    assert np.mean(np.array(gallery_of(range(n_people)).identify(X)) == y) >= 0.9
