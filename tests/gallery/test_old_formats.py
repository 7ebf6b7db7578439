"""Files of formats 1 and 2 open whole, and damaged or foreign ones are refused.

The files in ``release_0_2`` were written by that release. Never write them again.
"""

import json
import pickle
import shutil
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio import ParallelHMMClassifier, StanceClassifier
from skseqbio.datasets import make_signatures
from skseqbio.gallery import Gallery, GalleryFileError
from skseqbio.gallery.people import People
from tests.gallery.test_saving import all_bytes, posix_only, run_writers_together

HERE = Path(__file__).parent
FORMAT_1 = HERE / "release_0_1/sequence_defaults.gallery"
FORMAT_2 = HERE / "release_0_2/background.gallery"
NAMES = [file.stem for file in sorted(HERE.glob("release_0_2/*.npz"))]


def stored(name):
    with np.load(HERE / f"release_0_2/{name}.npz") as arrays:
        return dict(arrays)


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(FORMAT_1, tmp_path / "g"))


@pytest.mark.filterwarnings("ignore:These seem to be one person")
@pytest.mark.parametrize("name", NAMES)
def test_format_2_opens_whole_ranks_alike_and_is_converted_on_save(name, tmp_path):
    then, path = stored(name), Path(shutil.copy(HERE / f"release_0_2/{name}.gallery", tmp_path))
    released = Gallery.load(path)
    Gallery.load(path).save(path)
    assert path.read_bytes().startswith(b"SQLite format 3")
    for gallery in (released, Gallery.load(path)):
        assert gallery.counts == dict(zip(then["labels"].tolist(), then["counts"], strict=True))
        assert gallery.n_background == (8 if name == "background" else 0)
        assert_array_equal(gallery.scores(then["probes"]).argmax(1), then["scores"].argmax(1))
        (again,) = gallery._preprocessor.probes([then["first"]], People())
        first = gallery._people.entries[4 * gallery.n_background].sample.arrays()
        for stream, values in first.items():
            assert_allclose(again[stream], values, atol=5e-4)  # Rounding in float32.


@pytest.mark.parametrize("name", ["gait_recipe", "gait_other_last_step"])
def test_a_gait_gallery_gets_the_explicit_last_step_that_gives_its_scores(name):
    gallery, then = Gallery.load(HERE / f"release_0_2/{name}.gallery"), stored(name)
    assert isinstance(gallery.pipeline["hmm"], StanceClassifier)
    assert_allclose(gallery.scores(then["probes"]), then["scores"], atol=1e-4)


def test_a_stored_sample_without_a_single_value_is_dropped_and_the_rest_answer():
    gallery = Gallery.load(HERE / "release_0_2/empty_sample.gallery")
    assert gallery.counts == {"person01": 2, "person02": 2}
    assert gallery.rank(make_signatures(2, 2).data[3:])[0][0].label == "person02"


def test_a_gait_gallery_that_used_its_last_step_keeps_it():
    gallery = Gallery.load(HERE / "release_0_2/gait_from_0_1.gallery")
    assert isinstance(gallery.pipeline[-1], ParallelHMMClassifier)


def test_the_rate_and_the_column_names_are_kept():
    assert Gallery.load(FORMAT_2).false_accept_rate == 0.1
    columns = Gallery.load(HERE / "release_0_2/columns.gallery").columns
    assert columns == {"sequence": ["dx", "dy", "pressure"]}


@posix_only
@pytest.mark.parametrize("source", [FORMAT_1, FORMAT_2], ids=["format 1", "format 2"])
def test_writers_who_all_convert_one_file_lose_nothing(source, tmp_path):
    path = Path(shutil.copy(source, tmp_path / "g"))
    before = Gallery.load(path).counts
    change = (
        "import warnings; warnings.simplefilter('ignore')\n"
        "x = g._people.entries[-1].sample.arrays()['sequence']\n"
        "g.enroll([x * number], str(number)).save(path)"
    )
    run_writers_together(path, change, numbers=[2, 3])
    assert Gallery.load(path).counts == before | {"2": 1, "3": 1}


def test_a_copy_in_the_old_format_brings_nobody_back(tmp_path):
    path = Path(shutil.copy(FORMAT_2, tmp_path / "g"))
    stale = Gallery.load(path)
    Gallery.load(path).remove("p01").save(path)
    for other in (Gallery.load(FORMAT_2), stale):
        other.save(path)
        assert Gallery.load(path).labels == ["p00", "p02"]
    assert b"p01" not in all_bytes(tmp_path)


def test_a_failed_conversion_leaves_the_old_file(path, monkeypatch):
    gallery = Gallery.load(path).remove(0)
    monkeypatch.setattr(Path, "replace", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gallery.save(path)
    assert path.read_bytes() == FORMAT_1.read_bytes()
    assert not list(path.parent.glob("*draft*"))


def test_format_2_ignores_a_killed_writers_bytes_and_notices_damage(tmp_path):
    path, good = tmp_path / "g", FORMAT_2.read_bytes()
    path.write_bytes(good + b"half a record")
    assert Gallery.load(path).labels == ["p00", "p01", "p02"]
    sample = stored("background")["first"].tobytes()
    for position in (20, 26, 70, good.index(b"p01"), good.index(sample)):
        path.write_bytes(good[:position] + bytes([good[position] ^ 1]) + good[position + 1 :])
        with pytest.raises(GalleryFileError, match="damaged"):
            Gallery.load(path)
    path.write_bytes(good[:-100])
    with pytest.raises(GalleryFileError, match="ends early"):
        Gallery.load(path)


def rewrite(path, header=(), array=None, n_arrays=1):
    """Change a file of format 1."""
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    schema = json.loads(members["schema.json"])
    node, values = schema["content"]["header"], schema["content"]["values"]["content"]
    node["content"] = json.dumps(json.dumps(json.loads(json.loads(node["content"])) | dict(header)))
    values |= {f"copy {number}": values["float64"] for number in range(1, n_arrays)}
    members["schema.json"] = json.dumps(schema)
    if array is not None:
        np.save(buffer := BytesIO(), array)
        members[values["float64"]["file"]] = buffer.getvalue()
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


class Trap:
    """Leaves a folder behind if it is ever unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return Path.mkdir, (self.folder,)


def test_nothing_in_a_foreign_file_runs(path):
    trap = Trap(path.with_name("ran"))
    rewrite(path, array=np.array([trap]))
    for content in (path.read_bytes(), pickle.dumps(trap)):
        path.write_bytes(content)
        with pytest.raises(GalleryFileError):
            Gallery.load(path)
    assert not trap.folder.exists()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"pipeline": {"class": "subprocess.Popen", "parameters": {}}}, "not trusted"),
        ({"pipeline": {"class": "sklearn.Pipeline", "parameters": {"memory": "."}}}, "not trusted"),
        ({"pipeline": {"class": "sklearn.SVC", "parameters": {"n_jobs": 999}}}, "not trusted"),
        ({"pipeline": {"class": "sklearn.Pipeline", "parameters": {"steps": [1]}}}, "damaged"),
        ({"pipeline": None}, "damaged"),
        ({"false_accept_rate": 2}, "between 0 and 1"),
        ({"labels": ["one"]}, "damaged"),
        ({"labels": [None] * 6}, "label"),
        ({"samples": [{"sequence": ["float64", [10**12, 6]]}] * 6}, "damaged"),
        ({"samples": [{"sequence": ["float64", [1, 6]]}] * 6}, "do not match"),
    ],
)
def test_a_header_with_unexpected_content_is_refused(path, header, message):
    rewrite(path, header)
    with pytest.raises(GalleryFileError, match=message):
        Gallery.load(path)


def test_a_file_that_would_unpack_beyond_its_size_is_refused(path):
    rewrite(path, n_arrays=50)
    with pytest.raises(GalleryFileError, match="larger than the file"):
        Gallery.load(path)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", " " * 10**6)
    with pytest.raises(GalleryFileError, match="compressed"):
        Gallery.load(path)


def test_names_that_look_alike_are_one_person_who_is_wholly_removed(path):
    rewrite(path, {"labels": ["Zoe\u0308", "Zoë", "ann", "ann ", "bob", "bob"]})
    assert Gallery.load(path).counts == {"Zoe\u0308": 2, "ann": 2, "bob": 2}
    Gallery.load(path).remove("Zoë").remove(" ann").save(path)
    assert Gallery.load(path).counts == {"bob": 2}
    assert b"Zo\\u" not in path.read_bytes()
    assert b"Zoe" not in path.read_bytes()
