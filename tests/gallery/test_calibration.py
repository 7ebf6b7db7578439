import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skseqbio.gallery import GalleryTooSmallError
from skseqbio.gallery.calibration import Closest, threshold_for
from skseqbio.gallery.leads import leads
from skseqbio.gallery.trials import Trials
from skseqbio.gallery.vectors import PersonWhitener, templates
from tests.gallery.people import gallery_of, people, shared

NOBODY = Closest(np.empty(0), 0)
TRIALS = Trials(10, 1000, 1, 0.0, 0.1, np.zeros(50), 0.1, 1.0, None, [])


def test_leads_equal_the_case_on_paper():
    # The runners-up average 4, so the best leads by 6, and it lies 2 from the usual best.
    assert_allclose(
        leads(np.array([[10.0, 5, 3, 0]]), 12, np.r_[7, 99, 99, 99]),
        [[6 / 8, 1 / 8, -1 / 8, -4 / 8]],
    )
    assert_allclose(
        leads(np.array([[10.0, 5, 3, 0]]), 12, np.r_[20, 1, 1, 1]), [[0.3, 0.05, -0.05, -0.2]]
    )
    assert_allclose(
        leads(np.array([[3, -np.inf, 1], [-np.inf] * 3]), 3, np.ones(3)),
        [[1, -np.inf, 0], [-np.inf] * 3],
    )


def test_whitening_equals_the_inverse_root_of_the_covariance():
    rng = np.random.default_rng(0)
    y = np.repeat(range(4), 3)
    X, probes = (
        rng.normal(size=(12, 20)) + 3 * rng.normal(size=(4, 20))[y],
        rng.normal(size=(5, 20)),
    )
    means = X.reshape(4, 3, 20).mean(axis=1)
    centre = means.mean(axis=0)
    within, between = X - means[y], (means - centre)[y]
    floor = 0.1 * np.square(X - centre).sum(axis=1).mean()
    values, axes = np.linalg.eigh(
        within.T @ within + 0.1 * between.T @ between + floor * np.eye(20)
    )
    expected = (probes - centre) @ axes / np.sqrt(values) @ axes.T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert_allclose(PersonWhitener().fit(X, y).transform(probes), expected, atol=1e-5)


def test_a_template_is_the_mean_direction_over_all_blocks():
    blocks = [np.float32([[1, 0], [0, 1]]), np.float32([[0, 1], [-1, 0]])]
    assert_allclose(templates(blocks, np.array([0, 1, 0, 2])), [[0.5**0.5] * 2, [0, 1], [-1, 0]])


def test_the_threshold_is_the_highest_of_its_bars():
    def threshold(closest=NOBODY, **changes):
        return threshold_for(TRIALS._replace(**changes), closest, 5, 0.05)

    assert threshold() == pytest.approx(np.tanh(0.1 * stats.t.isf(0.01, 14)))
    far_apart = threshold(genuine=0.9, deviation=0.2)
    assert far_apart == pytest.approx(np.tanh(0.2 * stats.t.isf(0.01, 20)))
    assert threshold(genuine=None) == pytest.approx(np.tanh(0.1 * 1.1**0.5 * stats.t.isf(0.01, 9)))
    assert threshold(genuine=1.0) == pytest.approx(0.39 + 0.055)
    assert threshold(genuine=1.0, mean=np.arctanh(0.2)) == pytest.approx(0.2 + 0.445 * 0.8)
    assert threshold(tail=np.linspace(0.9, 0.41, 50)) == pytest.approx(0.8)  # Ten in 1,000 pass.
    # Of 99 people and the next stranger, who may pass, four more may, less a standard error of 2.2.
    assert threshold(Closest(np.linspace(0, 0.1, 101), 99)) == pytest.approx(0.099)


def test_a_rate_that_cannot_be_shown_is_not_stated():
    gallery = shared(range(24), false_accept_rate=0.01)
    assert gallery.threshold is None
    with pytest.raises(GalleryTooSmallError, match="takes 25 people"):
        gallery.identify(people([0])[0])
    assert gallery.enroll(*people([24])).threshold > 0


@pytest.mark.filterwarnings("ignore:These seem to be one person")
@pytest.mark.parametrize(("n_enrolled", "n_background"), [(8, 0), (150, 20), (1, 20)])
def test_strangers_pass_at_most_at_about_the_rate(n_enrolled, n_background):
    strangers, accepted = people(range(1000, 1300), n_each=1)[0], []
    for first in range(0, 800, 160):
        enrolled = range(first, first + n_enrolled)
        gallery = shared(enrolled, range(900, 900 + n_background))
        accepted += [answer is not None for answer in gallery.identify(strangers)]
        assert gallery.identify(people(enrolled, seed=1)[0]).count(None) < 2 * n_enrolled
    assert np.mean(accepted) < 0.07


@pytest.mark.parametrize("scale", [10, 1e6])
def test_noise_far_from_everyone_is_refused(scale):
    noise = scale * np.random.default_rng(0).normal(size=(20, 12, 8))
    assert gallery_of(range(20)).identify(noise) == [None] * 20


@pytest.mark.parametrize("n_people", [5, 10])
def test_a_few_clearly_different_people_are_accepted(n_people):
    X, y = people(range(n_people), seed=1)
    assert np.mean(np.array(gallery_of(range(n_people)).identify(X)) == y) >= 0.9
