import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skseqbio import CosineClassifier, Gallery
from skseqbio.gallery import GalleryTooSmallError
from skseqbio.gallery.calibration import Trial, conformal_bound, student_bound
from skseqbio.gallery.scorers import margins
from tests.gallery.people import gallery_of, people, shared, vectors


def test_margins_equal_the_case_on_paper():
    # The runners-up average 4, so the best has a margin of 6. It lies 2 from the typical best.
    assert_allclose(
        margins(np.array([[10.0, 5, 3, 0]]), 12, np.r_[7, 99, 99, 99]),
        [[6 / 8, 1 / 8, -1 / 8, -4 / 8]],
    )
    assert_allclose(
        margins(np.array([[10.0, 5, 3, 0]]), 12, np.r_[20, 1, 1, 1]), [[0.3, 0.05, -0.05, -0.2]]
    )
    assert_allclose(
        margins(np.array([[3, -np.inf, 1], [-np.inf] * 3]), 3, np.ones(3)),
        [[1, -np.inf, 0], [-np.inf] * 3],
    )


def test_a_rate_that_cannot_be_shown_is_not_stated():
    gallery = shared(range(24), false_accept_rate=0.01)
    assert gallery.threshold is None
    with pytest.raises(GalleryTooSmallError, match="takes 25 people"):
        gallery.identify(people([0])[0])
    assert gallery.enroll(*people([24])).threshold > 0


@pytest.mark.filterwarnings("ignore:These seem to be one person")
@pytest.mark.parametrize(("n_enrolled", "n_background"), [(8, 0), (150, 20), (1, 20)])
@pytest.mark.filterwarnings("ignore::skseqbio.datasets.OutOfRangeWarning")
def test_strangers_pass_at_most_at_about_the_rate(n_enrolled, n_background):
    strangers, accepted, own = people(range(1000, 1300), n_each=1)[0], [], []
    for first in range(0, 800, 160):
        enrolled = range(first, first + n_enrolled)
        gallery = shared(enrolled, range(900, 900 + n_background))
        accepted += [answer is not None for answer in gallery.identify(strangers)]
        own += gallery.identify(people(enrolled, seed=1)[0])
    assert np.mean(accepted) < 0.07
    assert own.count(None) < len(own) / 4


@pytest.mark.parametrize("scale", [10, 1e6])
@pytest.mark.filterwarnings("ignore::skseqbio.datasets.OutOfRangeWarning")
def test_noise_far_from_everyone_is_refused(scale):
    noise = scale * np.random.default_rng(0).normal(size=(20, 12, 8))
    assert gallery_of(range(20)).identify(noise) == [None] * 20


@pytest.mark.parametrize("n_people", [5, 10])
def test_a_few_clearly_different_people_are_accepted(n_people):
    X, y = people(range(n_people), seed=1)
    assert np.mean(np.array(gallery_of(range(n_people)).identify(X)) == y) >= 0.9


def test_the_conformal_bound_equals_the_case_on_paper():
    # Nine people at 30%: the level is 0.7 * 10 / 9, or seven people's weight. The last has half.
    scores = [np.array([n]) for n in range(1, 9)] + [np.array([0.0, 9.0])]
    assert conformal_bound(scores, 0.3) == 7
    assert conformal_bound(scores, 0.17) == 8
    assert conformal_bound(scores, 0.01) == 9


def test_the_conformal_bound_holds_although_one_persons_scores_agree():
    rng, accepted = np.random.default_rng(0), []
    for _ in range(500):
        known, strangers = np.split(rng.exponential(size=(75, 1)) + rng.random((75, 8)) / 9, [25])
        accepted.append(np.mean(strangers > conformal_bound(list(known), 0.05)))
    assert 0.03 < np.mean(accepted) <= 0.052


def test_the_extrapolation_equals_the_formula():
    z = np.random.default_rng(0).normal(
        0, 0.1, (6, 3, 5)
    )  # People, their samples, and impostor scores.
    results = [[Trial("", "", 0, 5, row.mean(), row.var()) for row in own] for own in z]
    expected = np.tanh(stats.t.isf(0.01, 14, z.mean(), z.std() * np.sqrt(7 / 6)))
    assert student_bound(results, 0.01, 14) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:These seem to be one person")
@pytest.mark.parametrize(("n_people", "n_each"), [(5, 1), (10, 3), (20, 1), (60, 1), (60, 3)])
def test_the_rate_holds_over_many_galleries_of_vectors(n_people, n_each):
    strangers, accepted = vectors(range(9000, 9400), n_each=1, width=24)[0], []
    for first in range(0, 30 * n_people, n_people):
        enrolment = vectors(range(first, first + n_people), n_each, width=24)
        accepted += Gallery(CosineClassifier()).enroll(*enrolment).identify(strangers)
    assert 1 - accepted.count(None) / len(accepted) <= 0.06


@pytest.mark.filterwarnings("ignore:These seem to be one person")
def test_a_background_from_another_camera_does_not_set_the_threshold():
    def gallery_of_vectors(n_people, camera):
        gallery = Gallery(CosineClassifier()).learn_background(*vectors(range(50, 62)))
        return gallery.enroll(*vectors(range(n_people), camera=camera))

    assert gallery_of_vectors(3, camera=0).threshold > 0
    with pytest.raises(GalleryTooSmallError, match=r"ranks only.*another camera"):
        gallery_of_vectors(3, camera=2).check_calibrated()
    answers = gallery_of_vectors(8, camera=2).identify(vectors(range(100, 300), 1, camera=2)[0])
    assert answers.count(None) >= 190
