import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseqbio.gallery.calibration import threshold_for
from skseqbio.gallery.matcher import normalise
from tests.gallery.people import gallery_of, people


def test_normalised_scores_equal_the_case_on_paper():
    # Usually the best is 10 ± 1, the rivals 8, the lead 2 and the spread 1.
    reference = np.array([[9.0, 8, 6], [8, 11, 10]])
    assert_allclose(normalise(np.array([[10.0, 9, 7]]), reference), [[1, 0.5, -0.5]])
    # A best of 2 is 8 deviations off, and the spread is 3, so the scale is 2 * hypot(3, 8 / 2).
    assert_allclose(normalise(np.array([[-6.0, 2, 0]]), reference), [[-0.3, 0.5, 0.3]])


def test_the_classifiers_unit_and_offset_do_not_matter():
    scores, reference = np.random.default_rng(0).normal(size=(2, 9, 6))
    assert_allclose(normalise(1e6 * scores - 7, 1e6 * reference - 7), normalise(scores, reference))


def test_impossible_classes_stay_impossible_and_spoil_no_other_score():
    scores = np.array([[3, 1, -np.inf, 0], [-np.inf] * 4])
    normalised = normalise(scores, scores[:1])
    assert (np.isfinite(normalised) == np.isfinite(scores)).all()
    assert not np.isnan(normalised).any()


def test_the_threshold_equals_the_cases_on_paper():
    scores, labels = np.arange(18.0), list(range(9)) * 2
    # A budget of 0.2 * 10 people, less the stranger, lets two half-people through: 17 and 16.
    assert threshold_for(scores, labels, 0.2) == np.nextafter(15, 16)
    assert threshold_for(scores, labels, 0.1) == np.nextafter(17, 18)
    # The peaks are 17 down to 9, and the best four exceed the fifth by 2.5 on average.
    assert threshold_for(scores, labels, 0.05) == pytest.approx(17 + 2.5 * np.log(2))


def test_a_person_with_many_samples_counts_once():
    scores, labels = np.r_[np.zeros(500), 1:10], [0] * 500 + list(range(1, 10))
    assert threshold_for(scores, labels, 0.2) == np.nextafter(8, 9)


@pytest.mark.parametrize("n_people", [5, 12, 19, 60])
@pytest.mark.parametrize("within", [0.01, 1])
def test_new_strangers_pass_at_most_at_about_the_rate_however_alike_their_samples(n_people, within):
    rng, rates = np.random.default_rng(0), []
    labels = list(np.repeat(range(n_people), 4))
    strangers = rng.normal(size=20_000) * np.hypot(1, within)
    for _ in range(400):
        scores = rng.normal(size=n_people)[labels] + within * rng.normal(size=len(labels))
        rates.append(np.mean(strangers >= threshold_for(scores, labels, 0.05)))
    assert 0.01 < np.mean(rates) < (0.08 if n_people < 19 else 0.055)


@pytest.mark.parametrize("scale", [10, 1e6])
def test_noise_far_from_everyone_is_refused(scale):
    noise = scale * np.random.default_rng(0).normal(size=(20, 12, 8))
    assert gallery_of(range(20)).identify(noise) == [None] * 20


@pytest.mark.parametrize("n_people", [5, 10])
def test_a_few_clearly_different_people_are_accepted(n_people):
    X, y = people(range(n_people), seed=1)
    assert np.mean(np.array(gallery_of(range(n_people)).identify(X)) == y) >= 0.9
