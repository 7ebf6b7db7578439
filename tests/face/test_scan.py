import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio.datasets import make_faces
from skseqbio.face import RasterScan, SaliencyScanpath, saliency_map
from tests.transformer_contract import check_transformer_contract

FACES = make_faces(2, 1, size=(55, 50)).data
FACE = FACES[0]


@pytest.mark.parametrize(
    "scan",
    [
        RasterScan(),
        RasterScan(positions=True),
        SaliencyScanpath(),
        SaliencyScanpath(n_saccades=0.4, positions=True, inhibition=1),
    ],
    ids=repr,
)
def test_contract(scan):
    check_transformer_contract(scan, [*FACES, FACE[:30, :9], np.dstack([FACE] * 3)])


def test_a_raster_scan_goes_row_by_row():
    sample = RasterScan(2, 0.5, positions=True).transform([np.arange(12).reshape(3, 4)])[0]
    assert_array_equal(sample["what"][0], [[0, 1], [4, 5]])
    assert_array_equal(sample["what"][:, 0, 0], [0, 1, 2, 4, 5, 6])
    assert_allclose(sample["where"][[0, 1, 5]], [[1 / 3, 1 / 4], [1 / 3, 2 / 4], [2 / 3, 3 / 4]])


@pytest.mark.parametrize(
    ("overlap", "columns"), [(0, [3, 8]), (0.6, [2, 4, 6, 8]), (0.99, range(2, 10))]
)
def test_overlap_sets_the_step_of_a_centred_grid(overlap, columns):
    centres = RasterScan(5, overlap).fixations([np.ones((5, 12))])[0]
    assert_array_equal(centres, [(2, column) for column in columns])


@pytest.mark.parametrize("seed", range(8))
def test_a_scanpath_visits_each_raster_window_once(seed):
    rng = np.random.default_rng(seed)
    image = rng.random(rng.integers(12, 40, 2))
    grid = {"window_size": rng.integers(1, 13), "overlap": rng.random(), "positions": True}
    raster = RasterScan(**grid).transform([image])[0]
    path = SaliencyScanpath(**grid, inhibition=seed % 4).transform([image])[0]
    row_by_row = np.lexsort(path["where"].T[::-1])
    assert_array_equal(path["where"][row_by_row], raster["where"])
    assert_array_equal(path["what"][row_by_row], raster["what"])


def test_windows_come_in_order_of_total_saliency():
    scan = SaliencyScanpath(window_size=9)
    saliency = saliency_map(FACE)
    windows = [
        np.s_[r - 4 : r + 5, c - 4 : c + 5] for r, c in scan.fixations([FACE])[0].astype(int)
    ]
    assert np.all(np.diff([saliency[window].sum() for window in windows]) < 0)
    assert_array_equal(scan.transform([FACE])[0], [FACE[window] for window in windows])


def test_the_scanpath_finds_known_spots_the_strongest_first():
    spots = [(49, 16), (16, 38), (38, 49)]
    image = np.full((66, 66), 0.9)
    for (row, column), depth in zip(spots, [0.9, 0.7, 0.5], strict=True):
        image[row - 1 : row + 2, column - 1 : column + 2] -= depth
    assert_array_equal(SaliencyScanpath(11, 0, n_saccades=3).fixations([image])[0], spots)


@pytest.mark.parametrize(
    ("n_saccades", "expected"),
    [(None, 504), (1.0, 504), (1, 1), (np.int64(30), 30), (0.25, 126), (1e-9, 1), (10_000, 504)],
)
def test_stopping_early_gives_the_start_of_the_whole_path(n_saccades, expected):
    whole = SaliencyScanpath(9).transform([FACE])[0]
    early = SaliencyScanpath(9, n_saccades=n_saccades).transform([FACE])[0]
    assert len(early) == expected
    assert_array_equal(early, whole[:expected])


def test_inhibition_gives_each_square_of_windows_one_fixation_before_any_has_two():
    by_saliency = SaliencyScanpath(5, 0).fixations([FACE])[0]
    waiting, expected = list(map(tuple, by_saliency)), []
    while waiting:
        closed = set()
        for row, column in list(waiting):
            if (row // 15, column // 15) not in closed:
                closed.add((row // 15, column // 15))
                waiting.remove((row, column))
                expected.append((row, column))
    assert_array_equal(SaliencyScanpath(5, 0, inhibition=2).fixations([FACE])[0], expected)


def test_a_flat_image_is_read_in_raster_order():
    flat = [np.full((30, 30), 7)]
    assert_array_equal(SaliencyScanpath().fixations(flat), RasterScan().fixations(flat))


@pytest.mark.parametrize("scan", [RasterScan(), SaliencyScanpath()], ids=repr)
def test_an_image_smaller_than_the_window_is_named(scan):
    with pytest.raises(ValueError, match=r"X\[1\] has shape \(8, 50\).*smaller than the window"):
        scan.transform([FACE, FACE[:8]])


@pytest.mark.parametrize(
    "bad",
    [
        {"window_size": 0},
        {"overlap": 1},
        {"overlap": -0.1},
        {"overlap": np.nan},
        {"n_saccades": 0},
        {"n_saccades": 40.0},
        {"n_saccades": "all"},
        {"inhibition": -1},
        {"downsample": 0},
    ],
    ids=str,
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        SaliencyScanpath(**bad).transform([FACE])


@pytest.mark.parametrize("scan", [RasterScan, SaliencyScanpath])
def test_folding_mirrors_the_left_windows_and_their_places(scan):
    face = np.random.default_rng(0).random((14, 20))
    (plain,) = scan(4, 0.5, positions=True).transform([face])
    (folded,) = scan(4, 0.5, positions=True, fold=True).transform([face])
    is_left = plain["where"][:, 1] < 0.5
    assert 0 < is_left.sum() < len(is_left)
    plain["what"][is_left] = plain["what"][is_left, :, ::-1]
    plain["where"][is_left, 1] = 1 - plain["where"][is_left, 1]
    np.testing.assert_equal(folded, plain)


def test_positions_can_be_rows_alone():
    (rows,) = RasterScan(4, 0, positions="rows").transform([np.ones((8, 8))])
    assert rows["where"].tolist() == [[0.25], [0.25], [0.75], [0.75]]
    with pytest.raises(ValueError, match="positions must be"):
        RasterScan(positions="columns").transform([np.ones((9, 9))])


def test_float32_faces_give_the_same_windows_in_float32():
    face = np.random.default_rng(0).random((20, 20), dtype=np.float32)
    single, double = (SaliencyScanpath().transform([f])[0] for f in (face, face.astype(float)))
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    np.testing.assert_array_equal(single, double)


@pytest.mark.parametrize(("shape", "side"), [((55, 50), 15), ((112, 92), 28), ((12, 20), 9)])
def test_the_default_window_follows_the_face(shape, side):
    assert SaliencyScanpath().transform([np.ones(shape)])[0].shape[1:] == (side, side)


@pytest.mark.parametrize("scan", [RasterScan, SaliencyScanpath])
def test_a_staggered_scan_begins_at_every_row_and_one_pixel_further_right(scan):
    face = np.random.default_rng(0).random((8, 12))
    staggered = scan(5, overlap=0.4, stagger=True)
    corners = (staggered.fixations([face])[0] - 2).astype(int).tolist()
    assert sorted(corners) == [[r, c] for r in range(4) for c in (1 + r % 3, 4 + r % 3)]
    windows = [face[r : r + 5, c : c + 5] for r, c in corners]
    assert_allclose(staggered.transform([face])[0], windows)
    if scan is SaliencyScanpath:
        totals = [saliency_map(face)[r : r + 5, c : c + 5].sum() for r, c in corners]
        assert totals == sorted(totals, reverse=True)
    assert staggered.transform([face[:, :5]])[0].shape == (4, 5, 5)
