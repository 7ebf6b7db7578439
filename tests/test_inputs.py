"""Samples and files as users hold them."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skseqbio as bio
from skseqbio.datasets import SkippedDataWarning, UnreadableFileError, load_faces, make_faces
from skseqbio.evaluation import out_of_fold_scores
from tests.generated import as_two_streams, make_sequences

X, Y = make_sequences()
FACE = make_faces(1, 1).data[0]
LONG = pd.concat({n: pd.DataFrame(x, columns=list("wxyz")) for n, x in enumerate(X)})
each_classifier = pytest.mark.parametrize(
    "kind", [bio.SharedHMMClassifier, bio.HMMClassifier, bio.ParallelHMMClassifier]
)


@each_classifier
@pytest.mark.parametrize("form", [list, as_two_streams])
def test_padding_with_nan_changes_nothing(kind, form):
    padded = form([np.vstack([x, np.full((60 - len(x), 4), np.nan)]) for x in X])
    expected = kind(3, random_state=0).fit(form(X), Y).decision_function(form(X))
    assert_allclose(kind(3, random_state=0).fit(padded, Y).decision_function(padded), expected)


@pytest.mark.parametrize("shape", [(18, 24, 51), (18, 10, 64)])
@pytest.mark.parametrize(
    "fit",
    [
        bio.HMMClassifier(2).fit,
        bio.FrameWise(StandardScaler()).fit,
        lambda *data: bio.Gallery(bio.SharedHMMClassifier()).enroll(*data),
    ],
    ids=["classifier", "frame-wise", "gallery"],
)
def test_an_array_with_more_features_than_frames_gets_two_remedies_that_work(fit, shape):
    samples = np.random.default_rng(0).normal(size=shape)
    with pytest.warns(UserWarning, match=r"np.transpose\(X, \(0, 2, 1\)\).*list\(X\)"):
        fit(samples, Y)
    fit(np.transpose(samples, (0, 2, 1)), Y)
    fit(list(samples), Y)


@each_classifier
@pytest.mark.parametrize(
    ("given", "labels", "message"),
    [
        (np.zeros((18, 1, 100)), Y, "transpose"),
        (np.zeros((18, 3, 100)), Y, "transpose"),
        ([np.zeros((1, 100))] * 18, Y, "transpose"),
        (LONG.reset_index(drop=True), np.repeat(Y, [len(x) for x in X]), "sequences_from_table"),
        (np.vstack(X).cumsum(axis=0), np.repeat(Y, [len(x) for x in X]), "sequences_from_table"),
        (LONG, Y, "sequences_from_table"),
        (LONG.groupby(level=0), Y, "sequences_from_table"),
        (list(LONG.groupby(level=0)), Y, "sequences_from_table"),
    ],
)
def test_a_layout_that_means_something_else_is_refused(kind, given, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kind().fit(given, labels)


@each_classifier
def test_one_bare_sequence_is_refused(kind):
    model = kind(2).fit([x[:, :1] for x in X], Y)
    with pytest.raises(ValueError, match=r"pass \[sequence\]"):
        model.predict(X[0][:, :1])


def test_a_nested_frame_and_pandas_missing_value_are_read():
    model = bio.HMMClassifier(3, random_state=0).fit(X, Y)
    nested = pd.DataFrame([[pd.Series(column) for column in x.T] for x in X])
    assert_allclose(model.log_likelihood(nested), model.log_likelihood(X))
    frame, values = pd.DataFrame(X[0], dtype="Float64"), X[0].copy()
    frame.iloc[2, 1], values[2, 1] = pd.NA, np.nan
    assert_allclose(model.log_likelihood([frame]), model.log_likelihood([values]))


@pytest.mark.parametrize("form", ["".join, list, np.array, pd.Series, lambda s: [c * 2 for c in s]])
def test_letters_are_read_as_numbers_would_be(form):
    codes = [np.random.default_rng(n).integers(0, 3 + n % 2, 30) for n in range(8)]
    letters, y = [form([*np.array(list("ACGT"))[each].tolist()]) for each in codes], [0, 1] * 4
    by_number, by_letter = (
        bio.HMMClassifier(2, emission="categorical", random_state=0).fit(given, y)
        for given in (codes, letters)
    )
    assert_allclose(by_letter.log_likelihood(letters), by_number.log_likelihood(codes))
    assert [symbol[0] for symbol in by_letter.symbols_] == list("ACGT")
    assert set(by_letter.sample(1, 50)[0].flat) <= set(by_letter.symbols_)
    with pytest.raises(ValueError, match="categorical"):
        bio.HMMClassifier().fit(letters, y)


def test_set_output_works_on_the_recipes():
    faces = make_faces(2, 2)
    bio.make_gait_pipeline().set_output(transform="pandas")
    recipe = bio.make_face_pipeline().set_output(transform="pandas")
    assert recipe.fit(faces.data, faces.target).score(faces.data, faces.target) == 1


def test_weights_are_routed_through_frame_wise():
    weights = np.arange(len(X))
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        hmm = bio.HMMClassifier(2).set_fit_request(sample_weight=True)
        fitted = make_pipeline(bio.FrameWise(scaler), hmm).fit(X, Y, sample_weight=weights)
    expected = np.average(np.vstack(X), axis=0, weights=np.repeat(weights, [len(x) for x in X]))
    assert_allclose(fitted[0].transformers_["sequence"].mean_, expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_loaders_and_folds_run_on_the_multiprocessing_backend(tmp_path):
    save(tmp_path, Image.fromarray(FACE), "1.png")
    with joblib.parallel_config(backend="multiprocessing"):
        assert_array_equal(load_faces(tmp_path, n_jobs=2).data[0], FACE)
        assert out_of_fold_scores(bio.HMMClassifier(2), X, Y, cv=2, n_jobs=2).shape == (18, 3)


def save(folder, image, name, **options):
    (folder / "p").mkdir(exist_ok=True)
    image.save(folder / "p" / name, **options)
    return folder / "p" / name


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    stored = {5: FACE.T, 6: np.rot90(FACE)}[orientation]
    return Image.fromarray(np.ascontiguousarray(stored)), {"exif": exif}


def with_shuffled_palette():
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(order[FACE])
    image.putpalette(np.repeat(np.argsort(order), 3).astype(np.uint8).tobytes())
    return image, {}


PICTURES = {
    "palette.png": with_shuffled_palette(),
    "cmyk.tif": (Image.fromarray(FACE).convert("CMYK"), {}),
    "turned.png": turned(6),
    "transposed.tif": turned(5),
    "turned.tif": turned(6),
    "negative.tif": (Image.fromarray(~(257 * FACE.astype(np.uint16))), {"tiffinfo": {262: 0}}),
    "phone.heic": (Image.fromarray(FACE), {"quality": 100}),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_gives_the_same_face_as_a_file_and_as_an_object(name, tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    file = save(tmp_path, PICTURES[name][0], name, **PICTURES[name][1])
    with Image.open(file) as image:
        expected, *found = bio.FaceNormalizer().transform([FACE, image, *load_faces(tmp_path).data])
    assert_allclose(found, [expected] * 2, atol=0.02)


def test_one_bare_colour_picture_is_refused():
    with pytest.raises(ValueError, match=r"pass \[face\]"):
        bio.Gallery(bio.make_face_pipeline()).enroll(np.dstack([FACE] * 3), "ann")


def test_raw_photographs_are_listed_and_a_damaged_avif_is_named(tmp_path):
    save(tmp_path, Image.fromarray(FACE), "1.png")
    for name in ("2.jxl", "3.CR3"):
        (tmp_path / "p" / name).write_bytes(b"raw")
    damaged = b"\0\0\0\x1cftypavif\0\0\0\0avifmif1miaf"
    if ".avif" in Image.registered_extensions():
        whole = save(tmp_path, Image.fromarray(FACE), "4.avif").read_bytes()
        damaged = whole[: whole.index(b"mdat") + 4].ljust(len(whole), b"\xff")
    (tmp_path / "p/4.avif").write_bytes(damaged)
    with pytest.raises(UnreadableFileError, match=r"4\.avif"):
        load_faces(tmp_path)
    with pytest.warns(SkippedDataWarning):
        assert len(load_faces(tmp_path, skip_unreadable=True).skipped) == 3
