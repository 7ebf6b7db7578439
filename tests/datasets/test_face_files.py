import subprocess
import sys
import warnings

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from skseqbio.datasets import SkippedDataWarning, UnreadableFileError, find_duplicates, load_faces
from tests.files import save_image

FACE = np.random.default_rng(0).integers(256, size=(24, 20), dtype=np.uint8)
FLAT_NAMES = [f"subject0{n}.{mood}" for n in (1, 2, 3) for mood in ("happy", "sad", "wink")]


def save_faces(root, names):
    for name in names:
        save_image(root / name, FACE, format="GIF")
    return root


def test_person_folders_give_labels_in_natural_order(tmp_path):
    names = ["s2/1.PGM", "s2/2", "s2/10.png", "s10/indoors/1.png"]
    (save_faces(tmp_path, names) / "README").write_text("Faces")
    faces = load_faces(tmp_path)
    assert (list(faces.names), list(faces.target)) == (names, ["s2", "s2", "s2", "s10"])
    assert_array_equal(faces.data[0], FACE)


@pytest.mark.parametrize("rule", [r"^[^.]+", r"(subject\d+)\.", lambda name: name[:9]])
def test_a_rule_takes_labels_from_file_names(tmp_path, rule):
    faces = load_faces(save_faces(tmp_path, FLAT_NAMES), "*.sad", label_rule=rule)
    assert list(faces.target) == ["subject01", "subject02", "subject03"]


@pytest.mark.parametrize(
    ("folder", "rule", "message"),
    [
        ("flat", None, r"person/image.*subject01.happy.*label rule"),
        ("flat", "person", r"no label.*subject01.happy"),
        ("flat", "(", "not a regular expression"),
        (".", None, "too high"),
    ],
)
def test_a_flat_folder_needs_a_rule_that_fits(tmp_path, folder, rule, message):
    save_faces(tmp_path / "flat", FLAT_NAMES)
    with pytest.raises(ValueError, match=message):
        load_faces(tmp_path / folder, label_rule=rule)


def test_a_data_set_is_never_one_person(tmp_path):
    with pytest.raises(ValueError, match=r"too high.*subfolder orl"):
        load_faces(save_faces(tmp_path, ["orl/s1/1.pgm", "orl/s2/1.pgm"]))


def test_a_phone_photo_comes_out_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be shown turned a quarter clockwise.
    smooth = np.add.outer(5 * np.arange(24), 2 * np.arange(20)).astype(np.uint8)
    save_image(tmp_path / "ann/1.jpg", np.rot90(smooth), exif=exif, quality=95)
    np.testing.assert_allclose(load_faces(tmp_path).data[0], smooth, atol=2)


@pytest.mark.parametrize("suffix", ["png", "pgm", "tif"])
def test_sixteen_bits_are_not_clipped(tmp_path, suffix):
    save_image(tmp_path / f"ann/1.{suffix}", FACE * np.uint16(257))
    assert_array_equal(load_faces(tmp_path).data[0], FACE * np.uint16(257), strict=True)
    assert load_faces(tmp_path, max_size=12).data[0].shape == (12, 10)


@pytest.mark.parametrize("mode", ["P", "CMYK", "RGB"])
def test_colour_modes_come_out_as_rgb(tmp_path, mode):
    colour = np.dstack([FACE > 99, FACE > 50, FACE < 70]) * np.uint8(255)
    save_image(tmp_path / "ann/1.tif", Image.fromarray(colour).convert(mode))
    assert_array_equal(load_faces(tmp_path).data[0], colour)


@pytest.mark.parametrize("name", ["2.png", "2.heic", "2.happy"])
def test_an_unreadable_photo_is_named_or_on_request_listed(tmp_path, name):
    (save_faces(tmp_path, ["ann/1.happy"]) / "ann" / name).touch()
    with pytest.raises(UnreadableFileError, match=name):
        load_faces(tmp_path)
    with pytest.warns(SkippedDataWarning):
        assert load_faces(tmp_path, skip_unreadable=True).skipped == {f"ann/{name}": "it is empty"}


def test_copies_are_found_across_formats_and_near_copies_are_not(tmp_path):
    other = FACE.copy()
    other[0, 0] ^= 1
    for name, image in {"1.png": FACE, "2.png": other, "3.bmp": np.dstack([FACE] * 3)}.items():
        save_image(tmp_path / "ann" / name, image)
    assert find_duplicates(load_faces(tmp_path).data) == [[0, 2]]


def test_orl_loads_as_published(real_folder):
    faces = load_faces(real_folder("orl"))
    assert (len(faces.data), len(set(faces.target)), faces.data[0].shape) == (400, 40, (112, 92))
    assert list(faces.names[8:11]) == ["s1/9.pgm", "s1/10.pgm", "s2/1.pgm"]


def test_threads_leave_the_warning_filters_alone(tmp_path):
    save_faces(tmp_path, [f"ann/{number}.png" for number in range(300)])
    before = list(warnings.filters)
    with joblib.parallel_config(backend="threading"):
        for _ in range(3):
            load_faces(tmp_path, n_jobs=4)
            assert warnings.filters == before


@pytest.mark.parametrize("name", ["2.heic", "2.jpg", "2"])
def test_heic_needs_its_extra_and_no_other_format_loads_it(tmp_path, name):
    save_faces(tmp_path, ["ann/1.png", "bob/1.png"])
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(FACE)).save(
        tmp_path / "bob" / name
    )
    code = f"""
import sys
from skseqbio.datasets import load_faces
root = {str(tmp_path)!r}
load_faces(root, "ann")
assert {name == "2"} or "pillow_heif" not in sys.modules
"""
    with_extra = code + "assert len(load_faces(root).data) == 3"
    subprocess.run([sys.executable, "-c", with_extra], check=True)
    without = "import sys; sys.modules['pillow_heif'] = None" + code.replace("assert", "#")
    result = subprocess.run(
        [sys.executable, "-c", without + "load_faces(root)"], capture_output=True
    )
    assert b"heic extra" in result.stderr
