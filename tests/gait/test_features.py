import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio.gait import (
    BodyBand,
    FDEITransformer,
    FriezeTransformer,
    GaitEnergyImage,
    MotionImages,
    WalkStraightener,
    WaveletApprox,
    estimate_period,
    split_cycles,
)
from tests.transformer_contract import check_transformer_contract

TRANSFORMERS = [
    BodyBand(0.2, 0.6),
    FDEITransformer(),
    FriezeTransformer("both", noise_threshold=0.1),
    GaitEnergyImage(),
    MotionImages(),
    WalkStraightener(),
    WaveletApprox(),
]
TINY = np.array([[[1, 0, 0], [1, 1, 1]], [[0, 0, 0], [0, 1, 1]]], dtype=np.uint8)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_it_keeps_the_transformer_contract(transformer, cleaned_walks):
    check_transformer_contract(transformer, [walk[:35] for walk in cleaned_walks[:2]])


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_the_dtype_of_the_frames_does_not_matter(transformer, cleaned_walks):
    masks = cleaned_walks[0] > 0.5
    expected = transformer.transform([masks.astype(float)])[0]
    for dtype in (bool, np.uint8, np.int64):
        assert_allclose(transformer.transform([masks.astype(dtype)])[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("transformer", "name"),
    [
        (BodyBand(0.6, 0.2), "top"),
        (FDEITransformer("stride"), "span"),
        (FriezeTransformer("diagonal"), "axis"),
        (FriezeTransformer(noise_threshold=2), "noise_threshold"),
        (WalkStraightener(0), "smoothing"),
        (WaveletApprox(level=-1), "level"),
        (WaveletApprox(level=(1, 2, 3)), "level"),
        (WaveletApprox("ripple"), "wavelet"),
    ],
)
def test_senseless_settings_are_refused_by_name(transformer, name):
    with pytest.raises(ValueError, match=name):
        transformer.transform([TINY])


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("rows", [[1, 3], [0, 2]]),
        ("columns", [[2, 1, 1], [0, 1, 1]]),
        ("both", [[1, 3, 2, 1, 1], [0, 2, 0, 1, 1]]),
    ],
)
def test_the_frieze_counts_pixels(axis, expected):
    assert_array_equal(FriezeTransformer(axis).transform([TINY])[0], expected)


def test_the_noise_filter_clears_sums_that_are_small_for_their_frame():
    assert_array_equal(
        FriezeTransformer(noise_threshold=0.4).transform([TINY])[0], [[0, 3], [0, 2]]
    )


@pytest.mark.parametrize("wavelet", ["haar", "db2", "bior2.2"])
@pytest.mark.parametrize("level", [0, 1, 3])
def test_wavelet_features_are_the_approximation_of_pywavelets(wavelet, level):
    walk = np.random.default_rng(0).random((3, 64, 45))
    expected = pywt.wavedec2(walk, wavelet, mode="periodization", level=level)[0]
    assert_allclose(WaveletApprox(wavelet, level).transform([walk])[0], expected.reshape(3, -1))


def test_a_pair_of_haar_levels_sums_oblong_cells():
    walk = np.random.default_rng(0).random((3, 8, 12))
    expected = walk.reshape(3, 4, 2, 3, 4).sum(axis=(2, 4)) / np.sqrt(8)
    assert_allclose(WaveletApprox(level=(1, 2)).transform([walk])[0], expected.reshape(3, -1))


def test_the_energy_image_is_the_flat_mean():
    assert_array_equal(GaitEnergyImage().transform([TINY]), [[0.5, 0, 0, 0.5, 1, 1]])


def test_energy_images_of_different_sizes_point_to_the_cleaner():
    with pytest.raises(ValueError, match=r"X\[1\].*SilhouetteCleaner"):
        GaitEnergyImage().transform([TINY, TINY[:, :, :2]])


@pytest.mark.parametrize("span", ["walk", "cycle"])
def test_fdei_is_signed_and_the_first_frame_follows_the_last(span):
    expected = [[[1.5, 0, 0], [1.5, 1, 1]], [[-0.5, 0, 0], [-0.5, 1, 1]]]
    assert_array_equal(FDEITransformer(span).transform([TINY])[0], expected)


def test_fdei_takes_the_mean_of_each_cycle(cleaned_walks):
    walk = cleaned_walks[0]
    n = round(estimate_period(walk))
    assert 2 * n < len(walk) < 3 * n
    (images,) = FDEITransformer().transform([walk])
    for time, before, cycle in [
        (0, n - 1, walk[:n]),
        (5, 4, walk[:n]),
        (n, 2 * n - 1, walk[n : 2 * n]),
        (2 * n, 2 * n - 1, walk[-n:]),
    ]:
        assert_allclose(images[time], walk[time] - walk[before] + cycle.mean(axis=0), atol=1e-6)


def test_a_single_cycle_is_its_own_span(cleaned_walks):
    cycles = split_cycles(cleaned_walks).data
    for cycle, whole in zip(
        *(FDEITransformer(span).transform(cycles) for span in ("cycle", "walk")), strict=True
    ):
        assert_array_equal(cycle, whole)


def test_motion_images_keep_only_what_moves():
    assert_array_equal(MotionImages().transform([TINY])[0], [[[0.5, 0, 0], [0.5, 0, 0]]] * 2)


def test_neighbouring_bands_tile_the_frame(cleaned_walks):
    bands = [
        BodyBand(*ends).transform(cleaned_walks)[0] for ends in [(0, 0.16), (0.16, 0.55), (0.55, 1)]
    ]
    assert [band.shape[1] for band in bands] == [10, 25, 29]
    assert_array_equal(np.concatenate(bands, axis=1), cleaned_walks[0])


def test_straightening_undoes_a_lean_and_keeps_the_widths(cleaned_walks):
    walk = np.pad(cleaned_walks[0], [(0, 0), (0, 0), (8, 8)])
    leaning = np.stack(
        [np.roll(walk[:, row], (row - 32) // 8, axis=1) for row in range(64)], axis=1
    )
    one, other = WalkStraightener().transform([walk, leaning])
    assert np.abs(one - other).sum() < 0.2 * np.abs(walk - leaning).sum()
    assert_allclose(other.sum(axis=2), walk.sum(axis=2), atol=1e-4)


def test_chained_features_are_pointed_to_stream_union():
    friezes = FriezeTransformer().transform([np.ones((5, 8, 6))])
    with pytest.raises(ValueError, match="StreamUnion"):
        WaveletApprox().transform(friezes)
