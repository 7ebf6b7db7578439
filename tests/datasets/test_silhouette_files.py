import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

from skseqbio.datasets import (
    SkippedDataWarning,
    UnreadableFileError,
    find_duplicates,
    load_silhouettes,
)
from tests.files import block_walk, png_header, save_image, save_walk, save_walks

WALK = block_walk()


def painted(background, person, dtype=np.uint8):
    return lambda mask: np.array([background, person], dtype=dtype)[mask.astype(int)]


def with_palette(colours):
    def convert(mask):
        image = Image.fromarray(mask.astype(np.uint8))
        image.putpalette(colours)
        return image

    return convert


def with_grey_edges(mask):
    return (255 * gaussian_filter(mask.astype(float), 0.5)).astype(np.uint8)


STORED_FORMS = {
    "bool": ("png", np.asarray),
    "0/1": ("png", painted(0, 1)),
    "0/255": ("png", painted(0, 255)),
    "float": ("tif", painted(0, 1, np.float32)),
    "16-bit": ("png", painted(0, 65535, np.uint16)),
    "16-bit above 255": ("png", painted(300, 40000, np.uint16)),
    "16-bit PGM": ("pgm", painted(0, 65535, np.uint16)),
    "palette": ("png", with_palette([0, 0, 0, 128, 0, 0])),
    "reversed palette": ("gif", with_palette([255, 255, 255, 0, 0, 0])),
    "RGB": ("png", painted([0, 0, 0], [255, 255, 255])),
    "colour map": ("png", painted([68, 1, 84, 255], [253, 231, 37, 255])),
    "red on white": ("png", painted([255, 255, 255], [255, 0, 0])),
    "RGBA": ("png", painted([0, 0, 0, 255], [255, 255, 255, 255])),
    "alpha only": ("png", painted([0, 0, 0, 0], [0, 0, 0, 255])),
    "unused alpha": ("png", painted([0, 0, 0, 0], [255, 255, 255, 0])),
    "BMP": ("bmp", painted(0, 255)),
    "JPEG": ("jpg", painted([0, 0, 0], [255, 255, 255])),
    "grey edges": ("png", with_grey_edges),
    "black on white": ("png", painted(255, 0)),
}


@pytest.mark.parametrize(("suffix", "convert"), STORED_FORMS.values(), ids=STORED_FORMS)
def test_every_way_to_store_a_mask_gives_the_same_walk(tmp_path, suffix, convert):
    walk = WALK.copy()
    walk[0] = False
    save_walk(tmp_path / "ann/1", walk, "{}." + suffix, convert)
    assert_array_equal(load_silhouettes(tmp_path).data[0], walk)


def test_frames_of_one_walk_may_differ_in_mode(tmp_path):
    forms = [STORED_FORMS[form][1] for form in ("bool", "0/255", "16-bit", "RGBA")]
    for t, frame in enumerate(WALK):
        save_image(tmp_path / f"ann/1/{t}.png", forms[t % 4](frame))
    assert_array_equal(load_silhouettes(tmp_path).data[0], WALK)


@pytest.mark.parametrize("name", ["{}.png", "{}.PNG", "{}", "frame {}.happy", "é-{}.txt"])
def test_frames_are_read_in_natural_order_whatever_their_names(tmp_path, name):
    save_walk(tmp_path / "Zoë Ñ/walk [1]", WALK, name, format="PNG")
    walks = load_silhouettes(str(tmp_path))
    assert list(walks.target) == ["Zoë Ñ"]
    assert_array_equal(walks.data[0], WALK)


def test_people_are_the_first_level_at_any_depth_and_stay_text(tmp_path):
    names = ["001/nm-2/090", "001/nm-10/090", "2/a", "010/x/y/z"]
    walks = load_silhouettes(save_walks(tmp_path, names))
    assert list(walks.names) == names
    assert list(walks.target) == ["001", "001", "2", "010"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*/nm-*/090", ["a/nm-1/090", "b/nm-1/090"]),
        ("*/bg-1", ["a/bg-1/090"]),
        ("*000", ["a/nm-1/000"]),
        ("./b/", ["b/nm-1/090"]),
    ],
)
def test_a_pattern_selects_by_name_or_by_a_folder_above(tmp_path, pattern, expected):
    save_walks(tmp_path, ["a/bg-1/090", "a/nm-1/000", "a/nm-1/090", "b/nm-1/090"])
    assert list(load_silhouettes(tmp_path, pattern).names) == expected


def test_system_files_notes_and_empty_folders_are_passed_over(tmp_path):
    save_walks(tmp_path, ["ann/1", "__MACOSX/ann/1", "ann/.ipynb_checkpoints"])
    for folder in (tmp_path, tmp_path / "ann", tmp_path / "ann/1"):
        for name in (".DS_Store", "Thumbs.db", "._1.png", "README", "notes.pdf"):
            (folder / name).write_text("Python: filmed in May\n")
        (folder / "empty").mkdir()
        (folder / "done.txt").touch()
    walks = load_silhouettes(tmp_path)
    assert (list(walks.names), walks.skipped) == (["ann/1"], {})
    assert_array_equal(walks.data[0], WALK)


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    save_walks(tmp_path, ["store/1", "set/ann/1"])
    (tmp_path / "set/bob").symlink_to(tmp_path / "store")
    (tmp_path / "set/ann/back").symlink_to(tmp_path / "set")
    assert list(load_silhouettes(tmp_path / "set").names) == ["ann/1", "bob/1"]


@pytest.mark.parametrize("n_bytes", [0, 10, 60])
def test_a_damaged_frame_is_named_or_on_request_skipped_and_listed(tmp_path, n_bytes):
    file = save_walks(tmp_path, ["ann/1"]) / "ann/1/3.png"
    file.write_bytes(file.read_bytes()[:n_bytes])
    with pytest.raises(UnreadableFileError, match=r"3\.png"):
        load_silhouettes(tmp_path)
    with pytest.warns(SkippedDataWarning, match=r"ann/1/3\.png"):
        walks = load_silhouettes(tmp_path, skip_unreadable=True)
    assert list(walks.skipped) == ["ann/1/3.png"]
    assert_array_equal(walks.data[0], np.delete(WALK, 2, axis=0))


def test_empty_walks_and_stray_images_are_left_out_with_one_summary(tmp_path):
    save_walks(tmp_path, ["ann/1"])
    save_walk(tmp_path / "ann/2", np.zeros_like(WALK))
    save_walk(tmp_path / "bob/1", np.ones_like(WALK))
    save_image(tmp_path / "ann/portrait.png", WALK[0])
    (tmp_path / "cat/1").mkdir(parents=True)
    with pytest.warns(SkippedDataWarning, match="Left out 4") as caught:
        walks = load_silhouettes(tmp_path)
    assert len(caught) == 1
    assert list(walks.names) == ["ann/1"]
    assert sorted(walks.skipped) == ["ann", "ann/2", "bob/1", "cat/1"]
    with pytest.raises(ValueError, match=r"Nothing is left.*bob/1"):
        load_silhouettes(tmp_path, "bob")


def test_photographs_are_refused_with_a_pointer_to_extract_walks(tmp_path):
    photos = np.random.default_rng(0).integers(256, size=(4, 60, 90, 3), dtype=np.uint8)
    save_walk(tmp_path / "ann/1", photos)
    with pytest.raises(ValueError, match=r"ann.1.*extract_walks"):
        load_silhouettes(tmp_path)


def test_frames_of_two_sizes_are_refused_by_name(tmp_path):
    save_image(save_walks(tmp_path, ["ann/1"]) / "ann/1/4.png", WALK[3, :50])
    with pytest.raises(UnreadableFileError, match=r"4\.png has shape \(50, 90\)"):
        load_silhouettes(tmp_path)


def test_an_animation_is_not_mistaken_for_one_frame(tmp_path):
    first, *rest = map(Image.fromarray, WALK)
    save_image(tmp_path / "ann/1/walk.gif", first, save_all=True, append_images=rest)
    with pytest.raises(UnreadableFileError, match="several frames"):
        load_silhouettes(tmp_path)


@pytest.mark.parametrize("side", [9_500, 60_000])
def test_an_oversized_image_is_refused_before_decoding(tmp_path, side):
    (save_walks(tmp_path, ["ann/1"]) / "ann/1/1.png").write_bytes(png_header(side, side))
    with pytest.raises(UnreadableFileError, match=r"1\.png.*limit"):
        load_silhouettes(tmp_path)


def test_an_oversized_walk_is_refused_before_the_rest_is_decoded(tmp_path):
    save_image(tmp_path / "ann/1/0.png", np.zeros((3000, 4000), dtype=bool))
    for number in range(1, 200):
        (tmp_path / f"ann/1/{number}.png").touch()
    with pytest.raises(UnreadableFileError, match=r"200 frames.*limit"):
        load_silhouettes(tmp_path)


@pytest.mark.parametrize(
    ("folder", "pattern", "message"),
    [
        (".", None, r"person/walk/frame.*casia_a/fyc/00_1/1.png.*too high.*subfolder casia_a"),
        (".", "*/00_*", "too high"),
        ("casia_a/fyc", None, r"person/walk/frame.*00_1/1.png.*folder above"),
        ("casia_a/fyc/00_1", None, r"person/walk/frame.*1.png.*folder above"),
        ("casia_a", "*/90_*", r"'\*/90_\*' matches nothing.*person/sample.*fyc/00_1"),
        ("notes", None, r"no walks.*only a.txt.*person/walk/frame"),
    ],
)
def test_a_wrong_path_shows_what_was_found_and_expected(tmp_path, folder, pattern, message):
    save_walks(tmp_path / "casia_a", ["fyc/00_1", "fyc/00_2", "hy/00_1"])
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("a")
    with pytest.raises(ValueError, match=message):
        load_silhouettes(tmp_path / folder, pattern)


def test_a_folder_of_data_sets_is_not_a_few_people(tmp_path):
    save_walks(tmp_path, [f"big/{person}/1" for person in range(8)] + ["small/ann/1"])
    with pytest.raises(ValueError, match="too high"):
        load_silhouettes(tmp_path)
    assert set(load_silhouettes(tmp_path, "*/*/*").target) == {"big", "small"}


def test_one_persons_conditions_are_not_people(tmp_path):
    with pytest.raises(ValueError, match="too low"):
        load_silhouettes(save_walks(tmp_path, ["nm-01/090", "bg-01/090"]))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load_silhouettes(tmp_path / "nowhere")


def test_two_jobs_load_the_same_and_report_the_same_error(tmp_path):
    save_walks(tmp_path, ["ann/1", "ann/2", "bob/1"])
    for seed, walk in enumerate(load_silhouettes(tmp_path, n_jobs=2).data):
        assert_array_equal(walk, block_walk(seed))
    (tmp_path / "bob/1/2.png").write_bytes(b"")
    with pytest.raises(UnreadableFileError, match=r"2\.png: it is empty"):
        load_silhouettes(tmp_path, n_jobs=2)


ARRAYS = {
    "bool": WALK,
    "uint8": WALK * np.uint8(255),
    "big-endian": WALK.astype(">f4"),
    "Fortran order": np.asfortranarray(WALK),
    "permuted": np.ascontiguousarray(WALK.transpose(1, 0, 2)).transpose(1, 0, 2),
    "last channel": WALK[..., None],
}


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_arrays_are_read_from_npy_and_every_pickle_protocol(tmp_path, array):
    (tmp_path / "ann").mkdir()
    np.save(tmp_path / "ann/walk.npy", array)
    for protocol in range(6):
        (tmp_path / f"ann/{protocol}.pkl").write_bytes(pickle.dumps(array, protocol))
    walks = load_silhouettes(tmp_path)
    assert len(walks.data) == 7
    for walk in walks.data:
        assert_array_equal(walk, WALK)


class LeavesAMark:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


@pytest.mark.parametrize("suffix", [".pkl", ".npy"])
def test_nothing_in_an_array_file_runs(tmp_path, suffix):
    (tmp_path / "ann").mkdir()
    content = np.array([LeavesAMark(tmp_path / "mark")])
    with (tmp_path / f"ann/1{suffix}").open("wb") as stream:
        pickle.dump(content, stream) if suffix == ".pkl" else np.save(stream, content)
    with pytest.raises(UnreadableFileError, match=f"1{suffix}"):
        load_silhouettes(tmp_path)
    assert not (tmp_path / "mark").exists()


NOT_WALKS = {
    "dict": pickle.dumps({"walk": WALK}),
    "objects": pickle.dumps(np.zeros((8, 8, 8), dtype=object)),
    "text": pickle.dumps(np.full((8, 8, 8), "a")),
    "keypoints": pickle.dumps(np.ones((30, 17, 3))),
    "one frame": pickle.dumps(WALK[0]),
    "truncated": pickle.dumps(WALK)[:-99],
    "empty": b"",
}


@pytest.mark.parametrize("content", NOT_WALKS.values(), ids=NOT_WALKS)
def test_a_pickle_of_anything_but_a_walk_is_refused(tmp_path, content):
    (tmp_path / "ann").mkdir()
    (tmp_path / "ann/1.pkl").write_bytes(content)
    with pytest.raises(UnreadableFileError, match=r"1\.pkl"):
        load_silhouettes(tmp_path)


def test_opengaits_own_file_loads(real_folder):
    walks = load_silhouettes(real_folder("opengait_pkl"))
    assert (list(walks.target), walks.data[0].shape) == (["000"], (214, 64, 64))


def test_the_copied_walk_of_casia_c_is_found(real_folder):
    walks = load_silhouettes(real_folder("casia_c"), "005")
    assert [list(walks.names[group]) for group in find_duplicates(walks.data)] == [
        ["005/fb00", "005/fb01"]
    ]
