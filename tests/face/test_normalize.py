import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from skseqbio.datasets import make_faces
from skseqbio.face import FaceNormalizer
from tests.transformer_contract import check_transformer_contract

FACE = make_faces(1, 1).data[0]
NORMALIZERS = [FaceNormalizer(), FaceNormalizer(equalize=True), FaceNormalizer(light_scale=0.2)]
COLOUR = np.dstack([FACE] * 3)


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=repr)
def test_contract_on_faces_of_mixed_sizes_and_modes(normalizer):
    faces = [FACE, COLOUR[:80, :70], FACE[::8, ::8] / 255, FACE > 100, FACE[:1, :1]]
    check_transformer_contract(normalizer, faces)
    assert {face.shape for face in normalizer.transform(faces)} == {(55, 50)}


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=repr)
@pytest.mark.parametrize(
    "same_face",
    [
        pytest.param(FACE / 255, id="unit floats"),
        pytest.param(FACE.astype(np.float32), id="floats to 255"),
        pytest.param(FACE.astype(np.uint16) * 257, id="16 bits"),
        pytest.param(FACE.astype(np.int32) * 16, id="12 of 32 bits"),
        pytest.param(FACE[..., None], id="one channel"),
        pytest.param(np.dstack([FACE, np.full_like(FACE, 255)]), id="grey and alpha"),
        pytest.param(COLOUR, id="RGB"),
        pytest.param(np.dstack([COLOUR, np.full_like(FACE, 255)]), id="RGBA"),
        pytest.param(Image.fromarray(FACE), id="Pillow"),
        pytest.param(FACE.tolist(), id="lists"),
    ],
)
def test_the_format_of_a_face_does_not_matter(normalizer, same_face):
    assert_allclose(*normalizer.transform([same_face, FACE]), atol=1e-3)


@pytest.mark.parametrize("size", [(55, 50), (20, 31), (112, 92), (200, 150)])
def test_resizing_equals_pillows_bilinear_filter(size):
    picture = Image.fromarray(FACE.astype(np.float32))
    expected = np.asarray(picture.resize(size[::-1], Image.Resampling.BILINEAR))
    assert_allclose(FaceNormalizer(size).transform([FACE])[0], expected / expected.max(), atol=1e-6)


def test_colours_are_weighted_by_their_luminance():
    primaries = np.eye(3)[None]
    expected = np.array([[0.2125, 0.7154, 0.0721]]) / 0.7154
    assert_allclose(FaceNormalizer((1, 3)).transform([primaries])[0], expected)


def test_equalising_gives_each_pixel_its_cumulative_share():
    equalised = FaceNormalizer((2, 2), equalize=True).transform([[[7, 200], [7, 9]]])[0]
    assert_allclose(equalised, [[0.5, 1], [0.5, 0.75]])


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=repr)
@pytest.mark.parametrize("tone", [0, 77, 255, -0.5])
def test_a_flat_image_stays_flat(normalizer, tone):
    face = normalizer.transform([np.full((64, 48), tone)])[0]
    assert np.ptp(face) == 0


def test_negative_tones_keep_their_order():
    face = FaceNormalizer((1, 3)).transform([[[-1.0, 0.0, 1.0]]])[0]
    assert_allclose(face, [[0, 0.5, 1]])


def test_side_light_is_mostly_removed():
    faces = [FACE, FACE * np.linspace(0.5, 1.5, FACE.shape[1])]

    def change(normalizer):
        even, lit = normalizer.transform(faces)
        return 1 - np.corrcoef(even.ravel(), lit.ravel())[0, 1]

    assert change(FaceNormalizer(light_scale=0.15)) < change(FaceNormalizer()) / 3


def test_black_padding_is_not_taken_for_a_shadow():
    bars = ((0, 7), (5, 2))
    padded = [np.pad(FACE, bars), np.pad(FACE, bars, mode="edge")]
    assert_allclose(*FaceNormalizer(light_scale=0.2).transform(padded))


@pytest.mark.parametrize(
    "bad", [{"size": 50}, {"size": (0, 5)}, {"size": (5.5, 5)}, {"light_scale": 0}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        FaceNormalizer(**bad).transform([FACE])


@pytest.mark.parametrize(
    ("faces", "message"),
    [
        (FACE, r"X\[0\] has shape \(92,\).*pass \[face\]"),
        ([FACE, np.ones((3, 20, 20))], r"X\[1\] has shape \(3, 20, 20\)"),
        ([FACE, np.where(FACE.max() == FACE, np.nan, FACE)], r"X\[1\] contains NaN"),
        ([FACE, FACE[:0]], r"X\[1\] is empty"),
    ],
)
def test_what_is_no_face_is_named(faces, message):
    with pytest.raises(ValueError, match=message):
        FaceNormalizer().transform(faces)


def test_a_low_gamma_gives_a_pattern_nearly_the_same_contrast_in_shadow():
    face = np.tile([[4.0, 5.0], [40.0, 50.0]], (2, 2))
    (toned,) = FaceNormalizer((4, 4), gamma=0.05, dtype="float32").transform([face])
    in_shadow, in_light = toned[:2, 1] - toned[:2, 0]
    assert 0.85 < in_shadow / in_light < 1
    assert (toned.max(), toned.dtype) == (1, np.float32)


@pytest.mark.parametrize("bad", [{"gamma": 0}, {"gamma": 2}, {"dtype": "uint8"}])
def test_a_bad_gamma_or_dtype_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        FaceNormalizer(**bad).transform([np.ones((9, 9))])
