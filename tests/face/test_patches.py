import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dctn

from skseqbio.face import PatchDCT, PatchHaar, PatchPixels
from tests.transformer_contract import check_transformer_contract

CODERS = [
    PatchPixels(),
    PatchDCT(),
    PatchDCT(contrast_power=0.4, mirror_invariant=True),
    PatchHaar(),
]

#: Each coefficient's place in JPEG's zig-zag sequence.
JPEG_ZIGZAG = np.array(
    [
        [0, 1, 5, 6, 14, 15, 27, 28],
        [2, 4, 7, 13, 16, 26, 29, 42],
        [3, 8, 12, 17, 25, 30, 41, 43],
        [9, 11, 18, 24, 31, 40, 44, 53],
        [10, 19, 23, 32, 39, 45, 52, 54],
        [20, 22, 33, 38, 46, 51, 55, 60],
        [21, 34, 37, 47, 50, 56, 59, 61],
        [35, 36, 48, 49, 57, 58, 62, 63],
    ]
)


def random_patches(size, n_frames=6):
    return np.random.default_rng(size).normal(size=(n_frames, size, size))


@pytest.mark.parametrize("coder", CODERS, ids=repr)
def test_contract(coder):
    check_transformer_contract(coder, [random_patches(9), random_patches(9, n_frames=1)])


@pytest.mark.parametrize("coder", CODERS, ids=repr)
def test_what_is_coded_and_where_is_passed_on(coder):
    patches, where = random_patches(9), np.arange(12.0).reshape(6, 2)
    coded = coder.transform([{"what": patches, "where": where}])[0]
    assert list(coded) == ["what", "where"]
    assert_array_equal(coded["what"], coder.transform([patches])[0])
    assert_array_equal(coded["where"], where)


@pytest.mark.parametrize("coder", CODERS, ids=repr)
def test_bytes_are_coded_as_numbers(coder):
    patches = np.random.default_rng(0).integers(0, 256, (3, 9, 9), dtype=np.uint8)
    assert_array_equal(*coder.transform([patches, patches.astype(float)]))


def test_pixels_are_read_row_by_row():
    assert_array_equal(PatchPixels().transform([[[[1, 2], [3, 4]]]])[0], [[1, 2, 3, 4]])


@pytest.mark.parametrize("n_coefficients", [1, 4, 15, 64])
def test_dct_is_scipys_in_jpeg_order(n_coefficients):
    patches = random_patches(8)
    spectra = dctn(patches, axes=(1, 2), norm="ortho").reshape(-1, 64)
    expected = spectra[:, np.argsort(JPEG_ZIGZAG, axis=None)[:n_coefficients]]
    assert_allclose(PatchDCT(n_coefficients).transform([patches])[0], expected, atol=1e-12)


def test_the_zigzag_of_an_odd_window():
    patches = random_patches(3)
    rows, columns = [0, 0, 1, 2, 1, 0, 1, 2, 2], [0, 1, 0, 0, 1, 2, 2, 1, 2]
    expected = dctn(patches, axes=(1, 2), norm="ortho")[:, rows, columns]
    assert_allclose(PatchDCT(9).transform([patches])[0], expected, atol=1e-12)


def test_contrast_power_keeps_the_mean_and_the_pattern():
    # The coefficients of this patch are 20, 0, 16 and 0.
    patches = [[[18, 18], [2, 2]], [[5, 5], [5, 5]], [[0, 0], [0, 0]]]
    coded = PatchDCT(4, contrast_power=0.25).transform([patches])[0]
    assert_allclose(coded, [[20, 0, 2, 0], [10, 0, 0, 0], [0, 0, 0, 0]], atol=1e-12)


def test_frequency_power_weighs_each_coefficient_before_the_contrast_is_set():
    patches = [*random_patches(3), np.full((3, 3), 0.7)]
    weighted = PatchDCT(6).transform([patches])[0] * [0, 1, 1, 4, 2, 4]
    assert_allclose(PatchDCT(6, frequency_power=2).transform([patches])[0], weighted, atol=1e-12)
    (unit,) = PatchDCT(6, frequency_power=2, contrast_power=0).transform([patches])
    assert_allclose(unit[:-1], weighted[:-1] / np.linalg.norm(weighted[:-1], axis=1, keepdims=True))
    assert_allclose(unit[-1], 0, atol=1e-12)


@pytest.mark.parametrize("n_coefficients", [1, 2, 21])
def test_a_mirror_invariant_code_is_that_of_the_patch_turned_bright_side_left(n_coefficients):
    patches = random_patches(9) + np.linspace(3, -3, 9)
    expected = PatchDCT(n_coefficients).transform([patches])[0]
    coder = PatchDCT(n_coefficients, mirror_invariant=True)
    assert_allclose(coder.transform([patches, patches[:, :, ::-1]]), [expected] * 2, atol=1e-12)


@pytest.mark.parametrize("size", [2, 8, 16])
def test_haar_is_pywavelets_full_decomposition_with_signs_largest_first(size):
    patches = random_patches(size)
    coded = PatchHaar(size**2).transform([patches])[0]
    for patch, coefficients in zip(patches, coded, strict=True):
        expected = pywt.ravel_coeffs(pywt.wavedec2(patch, "haar"))[0]
        assert_allclose(coefficients, sorted(expected, key=abs, reverse=True), atol=1e-12)
    assert_array_equal(PatchHaar(3).transform([patches])[0], coded[:, :3])


def test_haar_of_an_odd_window_worked_out_on_paper():
    # Three equal rows (1, 3, 8): the mean 4, (1, 3) against 8, and 1 against 3 in the upper two
    # rows and in the last.
    coded = PatchHaar(5).transform([[[[1, 3, 8]] * 3]])[0]
    assert_allclose(coded, [[12, -np.sqrt(72), -2, -np.sqrt(2), 0]], atol=1e-12)


@pytest.mark.parametrize("size", range(1, 18))
def test_haar_keeps_the_energy_of_any_window_in_one_coefficient_a_pixel(size):
    patches = random_patches(size)
    coded, flat = PatchHaar(size**2).transform([patches, np.full((1, size, size), -2.0)])
    assert_allclose((coded**2).sum(axis=1), (patches**2).sum(axis=(1, 2)))
    assert_allclose(flat[0], [-2 * size] + [0] * (size**2 - 1), atol=1e-12)


@pytest.mark.parametrize(
    ("coder", "sample", "message"),
    [
        (PatchDCT(10), random_patches(3), "3×3 has only 9"),
        (PatchHaar(10), random_patches(3), "3×3 has only 9"),
        (PatchDCT(0), random_patches(3), "n_coefficients"),
        (PatchDCT(contrast_power=-1), random_patches(9), "contrast_power"),
        (PatchDCT(frequency_power=-1), random_patches(9), "frequency_power"),
        (PatchDCT(), np.ones((55, 50)), r"X\[0\] has shape \(55, 50\).*SaliencyScanpath"),
        (PatchDCT(), {"patches": random_patches(9)}, "under 'what'"),
    ],
)
def test_bad_input_is_explained(coder, sample, message):
    with pytest.raises(ValueError, match=message):
        coder.transform([sample])


def test_detrending_removes_any_plane_and_nothing_else():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((9, 9))
    patches = rng.normal(size=(6, 9, 9))
    design = np.column_stack([np.ones(81), rows.ravel(), columns.ravel()])
    planes = (design @ np.linalg.lstsq(design, patches.reshape(6, 81).T)[0]).T.reshape(6, 9, 9)
    (detrended,) = PatchDCT(20, detrend=True).transform([patches + 3 * rows - columns])
    assert_allclose(detrended[:, 1:], PatchDCT(20).transform([patches - planes])[0][:, 1:])
