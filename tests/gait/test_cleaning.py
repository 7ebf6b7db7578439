import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import ndimage

from skseqbio.datasets import load_silhouettes, make_walkers
from skseqbio.gait import SilhouetteCleaner, has_walker
from skseqbio.gait.cleaning import close_holes
from tests.transformer_contract import check_transformer_contract


def clean(walk, **parameters):
    return SilhouetteCleaner(**parameters).transform([walk])[0]


def overlap(one, other):
    assert one.shape == other.shape
    return np.minimum(one, other).sum() / np.maximum(one, other).sum()


def top_row(frame):
    return frame.any(axis=1).argmax()


def centred(walk, width):
    """Each frame cropped to the body's height and centred on its upper half."""
    frames = []
    for frame in np.pad(walk, [(0, 0), (0, 0), (100, 100)]):
        body = frame[frame.any(axis=1)]
        zoom = 64 / len(body)
        centre = np.nonzero(body[: len(body) // 2])[1].mean()
        offset = (0, centre - (width - 1) / 2 / zoom)
        frames.append(
            ndimage.affine_transform(255.0 * body, np.eye(2) / zoom, offset, (64, width), order=1)
        )
    return np.array(frames, dtype=np.uint8)


def test_it_keeps_the_transformer_contract():
    check_transformer_contract(SilhouetteCleaner(), make_walkers(2, 1, n_frames=12).data)


@pytest.mark.parametrize("size", [(64, 44), (120, 95), (32, 33)])
def test_the_body_fills_the_height_and_is_centred(flawless_walk, size):
    frames = clean(flawless_walk, size=size)
    assert frames.shape == (len(flawless_walk), *size)
    assert (frames.min(), frames.max()) == (0, 1)
    assert (frames.max(axis=2) > 0.1).mean(axis=1).min() > 0.9
    upper = frames[:, : size[0] // 2].sum(axis=1)
    assert_allclose(upper @ np.arange(size[1]) / upper.sum(axis=1), (size[1] - 1) / 2, atol=0.6)


FORMS = {
    "0/1": lambda walk: walk.astype(int),
    "0/255": lambda walk: walk * np.uint8(255),
    "16-bit": lambda walk: walk * np.uint16(65535),
    "float": lambda walk: walk.astype(float),
    "RGB": lambda walk: np.stack([walk * np.uint8(255)] * 3, axis=-1),
    "RGBA": lambda walk: np.stack([walk, walk, walk, walk | True], axis=-1) * np.uint8(255),
    "grey edges": lambda walk: 0.6 * walk + 0.4 * ndimage.uniform_filter(1.0 * walk, (1, 3, 3)),
    "black on white": lambda walk: ~walk * np.uint8(255),
    "list of frames": list,
    "elsewhere": lambda walk: np.pad(walk, [(0, 0), (70, 3), (11, 90)]),
    "the other way": lambda walk: walk[:, :, ::-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_masks_in_another_form_give_the_same_walk(flawless_walk, form):
    walk = flawless_walk[:20]
    assert_allclose(clean(FORMS[form](walk)), clean(walk), atol=1e-5)


def test_a_larger_walker_gives_the_same_walk(flawless_walk):
    larger = flawless_walk.repeat(3, axis=1).repeat(3, axis=2)
    assert overlap(clean(larger), clean(flawless_walk)) > 0.98


@pytest.mark.parametrize("width", [44, 64])
@pytest.mark.parametrize("way", [1, -1])
def test_an_aligned_walk_keeps_its_frames_and_is_turned_by_its_shape(flawless_walk, width, way):
    aligned = centred(flawless_walk, width)[:, :, ::way]
    assert overlap(clean(aligned), clean(flawless_walk)) > 0.85


def test_cleaning_twice_crops_nothing_twice(cleaned_walks):
    for walk in cleaned_walks:
        assert overlap(clean(walk), walk) > 0.85


def test_mirroring_can_be_turned_off(flawless_walk):
    leftward = clean(flawless_walk[:, :, ::-1], mirror=False)
    assert_allclose(leftward[:, :, ::-1], clean(flawless_walk), atol=1e-5)


def test_a_detached_head_is_kept(flawless_walk):
    walk = flawless_walk.copy()
    for frame in walk:
        frame[top_row(frame) + 14 : top_row(frame) + 19] = False
    assert overlap(clean(walk)[:, :8], clean(flawless_walk)[:, :8]) > 0.97


def test_a_missing_torso_loses_neither_head_nor_legs(flawless_walk):
    walk = flawless_walk.copy()
    for frame in walk:
        frame[top_row(frame) + 28 : top_row(frame) + 50] = False
    frames, expected = clean(walk), clean(flawless_walk)
    assert overlap(frames[:, :14].mean(axis=0), expected[:, :14].mean(axis=0)) > 0.8
    assert overlap(frames[:, 36:].mean(axis=0), expected[:, 36:].mean(axis=0)) > 0.8


@pytest.mark.parametrize("damaged", [slice(20, 23), slice(0, 16), slice(None, None, 3)])
def test_a_missing_head_stretches_nothing(flawless_walk, damaged):
    walk = flawless_walk.copy()
    for frame in walk[damaged]:
        frame[: top_row(frame) + 16] = False
    frames = clean(walk)[damaged]
    assert not frames[:, :6].any()
    kept = walk[damaged].sum(axis=(1, 2)) / flawless_walk[damaged].sum(axis=(1, 2))
    expected = kept * clean(flawless_walk)[damaged].sum(axis=(1, 2))
    assert_allclose(frames.sum(axis=(1, 2)), expected, rtol=0.05)


CLUTTER = {
    "specks": lambda shape: np.random.default_rng(0).random(shape) < 3e-4,
    "a sign above the path": lambda shape: box(shape, slice(2, 14), slice(60, 130)),
    "a wall larger than the walker": lambda shape: box(shape, slice(20, 150), slice(-60, -5)),
}


def box(shape, rows, columns):
    frames = np.zeros(shape, dtype=bool)
    frames[:, rows, columns] = True
    return frames


@pytest.mark.parametrize("clutter", CLUTTER)
def test_clutter_away_from_the_body_is_ignored(flawless_walk, clutter):
    walk = np.pad(flawless_walk, [(0, 0), (20, 0), (0, 40)])
    assert overlap(clean(walk | CLUTTER[clutter](walk.shape)), clean(walk)) > 0.99


def test_blank_speckled_and_flooded_frames_are_dropped(flawless_walk):
    walk = flawless_walk.copy()
    walk[[0, 1, 30, -1]] = False
    walk[1, 50:53, 50:53] = True
    walk[40] = True
    expected = np.delete(clean(flawless_walk), [0, 1, 30, 40, -1], axis=0)
    assert overlap(clean(walk), expected) > 0.95


def test_frames_cut_by_the_border_are_dropped(flawless_walk):
    walk = flawless_walk[:, :, 70:190]
    whole = walk.sum(axis=(1, 2)) == flawless_walk.sum(axis=(1, 2))
    whole &= ~walk[:, :, [0, -1]].any(axis=(1, 2))
    assert 10 < whole.sum() < len(walk) - 10
    assert overlap(clean(walk), clean(flawless_walk)[whole]) > 0.95


def test_a_tall_walker_who_crosses_a_narrow_frame_is_not_taken_for_aligned(flawless_walk):
    walk = flawless_walk[:, flawless_walk.any(axis=(0, 2)), 90:200]
    assert len(clean(walk)) <= (~walk[:, :, [0, -1]].any(axis=(1, 2)) & walk.any(axis=(1, 2))).sum()


def test_feet_at_the_bottom_edge_throughout_do_not_count_as_cut(flawless_walk):
    ground = np.flatnonzero(flawless_walk.any(axis=(0, 2)))[-1]
    assert len(clean(flawless_walk[:, :ground])) == len(flawless_walk)


@pytest.mark.parametrize(
    "rows_and_columns", [(0, 0), (4, 4), (40, 10)], ids=["blank", "speck", "cut"]
)
def test_a_walk_with_nothing_left_is_named(flawless_walk, rows_and_columns):
    n_rows, n_columns = rows_and_columns
    empty = box((5, 80, 120), slice(20, 20 + n_rows), slice(0, n_columns))
    assert has_walker(flawless_walk)
    assert not has_walker(empty)
    with pytest.raises(ValueError, match=r"X\[1\] has no usable frame"):
        SilhouetteCleaner().transform([flawless_walk, empty])


def test_photographs_are_named_and_refused(flawless_walk):
    photographs = np.random.default_rng(0).integers(0, 256, (4, 60, 80, 3))
    with pytest.raises(ValueError, match=r"X\[1\] looks like photographs.*extract_walks"):
        SilhouetteCleaner().transform([flawless_walk, photographs])


@pytest.mark.parametrize("frames", [[5], [5, 6], [5] * 30], ids=["one", "two", "standing"])
def test_very_short_walks_and_standing_people_are_cleaned(flawless_walk, frames):
    assert overlap(clean(flawless_walk[frames]), clean(flawless_walk)[frames]) > 0.8


def test_has_walker_agrees_with_the_cleaner_on_random_blots():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(150):
        field = ndimage.gaussian_filter(
            rng.normal(size=rng.integers(1, [30, 70, 70])), rng.uniform(0, 4, 3)
        )
        masks = field > np.quantile(field, rng.uniform(0.8, 1))
        masks[:, [0, -1]] = False
        outcomes.add(has_walker(masks))
        if has_walker(masks):
            assert np.isfinite(clean(masks)).all()
        else:
            with pytest.raises(ValueError, match="no usable frame"):
                clean(masks)
    assert outcomes == {True, False}


@pytest.mark.parametrize("radius", [1, 2])
def test_closing_is_scipys_grey_closing(radius):
    frames = np.random.default_rng(0).random((3, 12, 9), dtype=np.float32)
    padded = np.pad(frames, [(0, 0), (4, 4), (4, 4)])
    expected = ndimage.grey_closing(padded, (1, 2 * radius + 1, 2 * radius + 1))
    assert_array_equal(close_holes(frames, radius), expected[:, 4:-4, 4:-4])


def test_closing_mends_a_crack(flawless_walk):
    walk = flawless_walk.copy()
    walk[:, 58] = False
    assert clean(walk, closing=0)[:, 18:28, 22].min() < 0.7
    assert clean(walk, closing=1)[:, 18:28, 22].min() > 0.99


def test_two_jobs_give_the_same_walks():
    walks = make_walkers(2, 2, n_frames=10).data
    assert_equal(SilhouetteCleaner(n_jobs=2).transform(walks), SilhouetteCleaner().transform(walks))


@pytest.mark.parametrize("parameters", [{"size": 64}, {"size": (64, 0)}, {"closing": -1}])
def test_senseless_settings_are_refused_by_name(flawless_walk, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        clean(flawless_walk, **parameters)


def test_real_walks_face_one_way_by_motion_and_by_shape(real_folder):
    walks = load_silhouettes(real_folder("casia_a"), pattern="[wy]??/[04]*").data
    for walk in SilhouetteCleaner().transform(walks):
        assert overlap(clean(walk[:, :, ::-1]), walk) > overlap(clean(walk)[:, :, ::-1], walk)


def test_an_opengait_walk_keeps_every_frame(real_folder):
    (walk,) = load_silhouettes(real_folder("opengait_pkl")).data
    assert len(clean(walk)) == len(walk)


def test_one_zoom_for_everybody_keeps_stature():
    walks = np.zeros((2, 5, 100, 120), dtype=bool)
    for frame in range(5):
        for walk, height in zip(walks, (40, 60), strict=True):
            walk[frame, 90 - height : 90, 20 + 9 * frame : 32 + 9 * frame] = True
    short, tall = SilhouetteCleaner(zoom=0.5).transform(walks)
    assert short.sum(axis=1).max(axis=1) == pytest.approx([20] * 5)
    assert tall.sum(axis=1).max(axis=1) == pytest.approx([30] * 5)
    assert min(short[:, 62].max(), tall[:, 62].max()) == pytest.approx(1)
    with pytest.raises(ValueError, match=r"X\[1\] is 60 pixels tall"):
        SilhouetteCleaner(zoom=1.2).transform(walks)
