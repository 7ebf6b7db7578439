from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.signal import convolve2d

from skseqbio.datasets import make_faces
from skseqbio.face import saliency_map


def pillow_resize(image, shape):
    picture = Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize(shape[::-1], Image.Resampling.BILINEAR), float)


def saliency_by_the_formula(image, small_shape):
    rows, columns = np.indices(image.shape)
    planes = [np.ones(image.shape), rows, columns, rows * columns]
    trends = np.column_stack([pillow_resize(plane, small_shape).ravel() for plane in planes])
    small = pillow_resize(image, small_shape)
    small -= (trends @ np.linalg.lstsq(trends, small.ravel())[0]).reshape(small_shape)

    y, x = np.mgrid[-16:17, -16:17]
    sigma, total = np.pi, 0
    for v, w in product([0, 1], [0, 2, 4, 6]):
        k, angle = 2 ** (-(v + 2) / 2) * np.pi, w * np.pi / 8
        envelope = k**2 / sigma**2 * np.exp(-(k**2) * (x**2 + y**2) / (2 * sigma**2))
        wave = np.exp(1j * k * (np.cos(angle) * x + np.sin(angle) * y)) - np.exp(-(sigma**2) / 2)
        response = np.abs(convolve2d(np.pad(small, 16, "symmetric"), envelope * wave, "valid"))
        response *= convolve2d(np.ones(small_shape), envelope, "same")
        total += response / np.sqrt(np.mean(response**2))
    return pillow_resize(total, image.shape)


@pytest.mark.parametrize(
    ("shape", "downsample", "small_shape"),
    [((20, 23), 1, (20, 23)), ((55, 50), 2, (28, 25)), ((30, 17), 3, (10, 6))],
)
def test_the_map_is_the_sum_of_eight_normalised_gabor_responses(shape, downsample, small_shape):
    image = np.random.default_rng(0).random(shape)
    expected = saliency_by_the_formula(image, small_shape)
    assert_allclose(saliency_map(image, downsample=downsample), expected, rtol=1e-4)


@pytest.mark.parametrize("spot", [(12, 14), (30, 44), (50, 8)])
def test_the_peak_is_on_the_only_spot(spot):
    image = np.full((61, 53), 0.8)
    image[spot[0] - 1 : spot[0] + 2, spot[1] - 1 : spot[1] + 2] = 0
    peak = np.unravel_index(saliency_map(image).argmax(), image.shape)
    assert_allclose(peak, spot, atol=1)


@pytest.mark.parametrize("slope", [(0, 0), (3, 0), (1, -2)])
@pytest.mark.parametrize("tone", [0, 200])
def test_flat_and_evenly_shaded_images_have_no_saliency(tone, slope):
    assert not saliency_map(tone + np.tensordot(slope, np.indices((55, 50)), 1)).any()


def test_the_border_of_even_texture_is_no_more_salient_than_its_middle():
    textures = 200 + np.random.default_rng(0).normal(size=(100, 40, 40))
    mean_map = np.mean([saliency_map(texture) for texture in textures], axis=0)
    middle = np.zeros((40, 40), bool)
    middle[3:-3, 3:-3] = True
    assert mean_map[~middle].max() < 1.02 * mean_map[middle].mean()


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (-257, 0), (1, 1e4)])
def test_gain_and_offset_do_not_matter(gain, offset):
    face = make_faces(1, 1).data[0].astype(float)
    assert_allclose(saliency_map(gain * face + offset), saliency_map(face), atol=1e-8)


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (5, 4, 3)])
def test_tiny_images_have_a_finite_map(shape):
    saliency = saliency_map(np.random.default_rng(0).random(shape))
    assert saliency.shape == shape[:2]
    assert np.isfinite(saliency).all()
