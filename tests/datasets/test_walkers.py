import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import ndimage

from benchmarks.training.people import draw_person
from skseqbio.datasets import make_walkers
from skseqbio.datasets.generated.bodies import Material


def test_each_walk_has_a_person_and_a_name():
    walks = make_walkers(2, 3, n_frames=20)
    assert list(walks.target) == ["person01"] * 3 + ["person02"] * 3
    assert walks.names[4] == "person02/walk2"
    assert {walk.dtype for walk in walks.data} == {np.dtype(bool)}
    assert len({walk.shape[1:] for walk in walks.data}) == 1
    assert len({len(walk) for walk in walks.data}) > 1


def test_a_seed_fixes_each_walk_however_many_are_asked_for():
    few, many = make_walkers(1, 2, n_frames=5), make_walkers(2, 3, n_frames=5)
    assert_equal(few.data, many.data[:2])
    other = make_walkers(1, 1, n_frames=5, random_state=1)
    assert not np.array_equal(other.data[0], few.data[0])


def test_walks_alternate_in_direction():
    walks = make_walkers(1, 4, n_frames=10, noise=0).data
    travel = [np.nonzero(walk[-1])[1].mean() - np.nonzero(walk[0])[1].mean() for walk in walks]
    assert_array_equal(np.sign(travel), [1, -1, 1, -1])


@pytest.mark.parametrize("height", [40, 100])
def test_without_noise_each_frame_holds_one_whole_figure_of_the_height_asked(height):
    for walk in make_walkers(4, 1, n_frames=24, height=height, noise=0).data:
        assert all(ndimage.label(frame, np.ones((3, 3)))[1] == 1 for frame in walk)
        assert not walk[:, [0, -1]].any()
        assert not walk[:, :, [0, -1]].any()
        assert walk.any(axis=2).sum(axis=1).max() == pytest.approx(height, rel=0.12)


def test_a_bag_adds_to_the_figure():
    plain, laden = (make_walkers(3, 1, n_frames=24, noise=0, bag=bag).data for bag in (False, True))
    for one, other in zip(plain, laden, strict=True):
        assert other.sum() / len(other) > 1.03 * one.sum() / len(one)


@pytest.mark.parametrize("name", ["n_people", "n_walks", "n_frames", "height", "noise", "angle"])
def test_senseless_settings_are_refused_by_name(name):
    with pytest.raises(ValueError, match=name):
        make_walkers(**{name: np.nan if name == "angle" else -1})


def test_from_the_front_a_walker_stays_in_place_and_shows_wider_shoulders():
    side, front = (make_walkers(1, 1, noise=0, angle=angle).data[0] for angle in (0, 90))
    assert np.ptp([np.nonzero(frame)[1].mean() for frame in front]) < 4
    assert front[:, 30:36].sum() > 1.4 * side[:, 30:36].sum()


@pytest.mark.parametrize(
    "option", [{"vary_clothes": True}, {"vary_scene": True}, {"angle": (0, 60)}]
)
def test_each_option_makes_one_persons_walks_differ_more(option):
    def spread(**options):
        walks = make_walkers(1, 12, n_frames=24, noise=0, **options).data
        return np.std([walk.sum() / len(walk) for walk in walks])

    assert spread(**option) > 1.5 * spread()


def test_the_body_networks_scenes_draw_the_same_bodies():
    materials = draw_person(np.random.default_rng(0), (100, 80), np.array([40, 95]), 90)
    assert materials.any(axis=1).sum() == pytest.approx(90, abs=2)
    assert {Material.HAIR, Material.TOP, Material.SHOE} <= set(materials.flat)
