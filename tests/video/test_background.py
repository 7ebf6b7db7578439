import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data

from skseqbio.video.background import _median, stabilised, with_backgrounds


def test_a_shifted_scene_is_put_back_to_within_a_quarter_of_a_pixel():
    scene = ndimage.gaussian_filter(data.astronaut()[::2, ::2].astype(float), (1, 1, 0))
    frames = [ndimage.shift(scene, (*shift, 0)) for shift in [(0, 0), (3, -5), (-1.5, 2.5)]]
    inner = slice(10, -10), slice(10, -10)
    off_by_a_quarter = np.abs(ndimage.shift(scene, (0.25, 0.25, 0)) - scene)[inner].mean()
    for frame, _ in stabilised(frame.clip(0, 255).astype(np.uint8) for frame in frames):
        assert np.abs(frame - scene)[inner].mean() < off_by_a_quarter


@pytest.mark.parametrize("shape", [(135, 225), (130, 220), (128, 192)])
def test_a_shift_is_measured_without_bias_at_any_frame_size(shape):
    scene = data.astronaut()[::2, ::2]
    first, second = (scene[top:, left:][: shape[0], : shape[1]] for top, left in [(0, 0), (2, 3)])
    _, (restored, filmed) = stabilised([first, second])
    assert (filmed.left, filmed.top) == (3, 2)
    assert np.abs(restored - first.astype(float))[filmed.slices].mean() < 2


def test_a_faint_walker_is_noticed_in_a_dark_scene():
    frames = np.full((9, 60, 90, 3), 15, np.uint8)
    for step, frame in enumerate(frames):
        frame[10:50, 10 * step : 10 * step + 8] = 7
    for step, pair in enumerate(with_backgrounds(frames)):
        assert pair.changed[30, 10 * step + 4]


def test_a_walker_before_a_bare_and_noisy_wall_is_not_taken_for_a_shift_of_the_camera():
    rng, frames = np.random.default_rng(0), []
    for step in range(6):
        frame = np.full((120, 160), 170.0)
        frame[20:100, 70:90] = 40
        frame = ndimage.shift(frame, (0, 1.5 * step), order=1, mode="nearest")
        frames.append(np.dstack([frame + rng.normal(0, 5, frame.shape)] * 3).astype(np.uint8))
    assert_array_equal([frame for frame, _ in stabilised(frames)], frames)


@pytest.mark.parametrize("count", [1, 2, 21])
def test_the_median_is_the_middle_of_the_sorted_values(count):
    images = np.random.default_rng(0).integers(256, size=(count, 9, 7, 3), dtype=np.uint8)
    assert np.array_equal(_median(list(images)), np.sort(images, axis=0)[count // 2])
