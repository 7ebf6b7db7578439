import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio.datasets import load_silhouettes, make_walkers
from skseqbio.gait import SilhouetteCleaner, estimate_period, split_cycles


def stick_figure(left_foot, right_foot):
    """A trunk on two straight legs, whose feet are so many columns from the centre."""
    rows, columns = np.ogrid[:64, -22:22]
    reach = np.maximum(rows - 32, 0) / 32
    return np.array(
        [
            (np.abs(columns - reach * one) < 3) | (np.abs(columns - reach * other) < 3)
            for one, other in zip(left_foot, right_foot, strict=True)
        ]
    )


def side_view(period, n_frames, start=0):
    swing = 14 * np.sin(2 * np.pi * (np.arange(n_frames) + start) / period)
    return stick_figure(swing, -swing)


@pytest.mark.parametrize("period", [10, 17.5, 26, 61])
@pytest.mark.parametrize("n_cycles", [1.3, 2, 7])
def test_the_period_is_two_steps(period, n_cycles):
    walk = side_view(period, round(n_cycles * period), start=3)
    assert estimate_period(walk) == pytest.approx(period, rel=0.06)


def test_unequal_steps_of_an_oblique_view_give_the_same_period():
    swing = 9 * np.sin(2 * np.pi * np.arange(100) / 26) + 4
    assert estimate_period(stick_figure(swing, -swing)) == pytest.approx(26, rel=0.03)


def test_from_the_front_the_sway_gives_the_period():
    sway = 4 * np.sin(2 * np.pi * np.arange(80) / 26)
    assert estimate_period(stick_figure(sway - 2, sway + 2)) == pytest.approx(26, rel=0.03)


def test_raw_masks_give_the_period_of_the_cleaned_walk(flawless_walk):
    (cleaned,) = SilhouetteCleaner().transform([flawless_walk])
    assert estimate_period(flawless_walk) == pytest.approx(estimate_period(cleaned), rel=0.02)


@pytest.mark.parametrize("n_frames", [1, 2, 6, 13])
def test_half_a_stride_or_less_has_no_period(n_frames):
    assert {estimate_period(side_view(26, n_frames, start)) for start in range(13)} == {None}


@pytest.mark.parametrize("noise", [0, 0.02, 0.2])
def test_a_person_standing_has_no_period(cleaned_walks, noise):
    rng = np.random.default_rng(0)
    for frame in cleaned_walks[0][:12]:
        assert estimate_period(frame * (rng.random((60, *frame.shape)) >= noise)) is None


def test_blank_frames_have_no_period():
    assert estimate_period(np.zeros((40, 64, 44))) is None


def test_cycles_start_where_the_legs_pass_and_know_their_walk():
    walks = [side_view(20, 70, start=16), side_view(24, 40, start=7), side_view(24, 9)]
    cycles, target, groups = split_cycles(walks, ["ann", "bob", "ann"])
    assert_array_equal(groups, [0, 0, 0, 1, 2])
    assert_array_equal(target, ["ann", "ann", "ann", "bob", "ann"])
    expected = [walks[0][4:24], walks[0][24:44], walks[0][44:64], walks[1][5:29], walks[2]]
    for cycle, frames in zip(cycles, expected, strict=True):
        assert_array_equal(cycle, frames)


@pytest.mark.parametrize("start", [0, 7, 14, 21])
def test_oblique_cycles_start_with_the_wider_step(start):
    swing = 9 * np.sin(2 * np.pi * (np.arange(100) + start) / 26) + 4
    for cycle in split_cycles([stick_figure(swing, -swing)]).data:
        feet_apart = [np.ptp(np.flatnonzero(frame[-1])) for frame in cycle]
        assert np.argmax(feet_apart) < len(cycle) / 2


def test_noisy_walks_give_cycles_of_about_one_period():
    walks = SilhouetteCleaner().transform(make_walkers(4, 1, n_frames=80, noise=2).data)
    cycles = split_cycles(walks)
    assert cycles.target is None
    assert np.bincount(cycles.groups).min() >= 2
    periods = [estimate_period(walks[group]) for group in cycles.groups]
    assert_allclose([len(cycle) for cycle in cycles.data], periods, atol=1.5)


def test_labels_must_pair_with_walks(cleaned_walks):
    with pytest.raises(ValueError, match="inconsistent numbers"):
        split_cycles(cleaned_walks, ["ann"])


def test_three_real_views_of_a_person_agree_on_the_period(real_folder):
    walks = load_silhouettes(real_folder("casia_a"), pattern="fyc/*").data
    periods = [estimate_period(walk) for walk in SilhouetteCleaner().transform(walks)]
    # At 25 frames a second, a stride takes a little over a second.
    assert_allclose(periods, 27, rtol=0.12)
