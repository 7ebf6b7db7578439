import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

from skseqbio.video.steadying import steadied


def test_a_shifted_scene_is_put_back_to_a_part_of_a_pixel():
    scene = ndimage.gaussian_filter(data.astronaut()[::2, ::2].astype(float), (1, 1, 0))
    frames = [ndimage.shift(scene, (*shift, 0)) for shift in [(0, 0), (3, -5), (-1.5, 2.5)]]
    inner = slice(10, -10), slice(10, -10)
    for frame, _ in steadied(frame.clip(0, 255).astype(np.uint8) for frame in frames):
        assert_allclose(np.abs(frame - scene)[inner].mean(), 0, atol=1.5)


def test_a_walker_before_a_bare_and_noisy_wall_is_not_taken_for_a_shift_of_the_camera():
    rng, frames = np.random.default_rng(0), []
    for step in range(6):
        frame = np.full((120, 160), 170.0)
        frame[20:100, 70:90] = 40
        frame = ndimage.shift(frame, (0, 1.5 * step), order=1, mode="nearest")
        frames.append(np.dstack([frame + rng.normal(0, 5, frame.shape)] * 3).astype(np.uint8))
    assert_array_equal([frame for frame, _ in steadied(frames)], frames)
