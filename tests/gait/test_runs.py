import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from skseqbio.gait.runs import find_blobs, find_runs, paint


@pytest.mark.parametrize("density", [0.05, 0.4, 0.9])
def test_blobs_are_the_regions_that_scipy_labels(density):
    masks = np.random.default_rng(0).random((5, 17, 23)) < density
    expected = []
    for time, frame in enumerate(masks):
        labels, _ = ndimage.label(frame, np.ones((3, 3)))
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            x = np.nonzero(labels == number)[1] + 0.5
            box = (rows.start, rows.stop, columns.start, columns.stop)
            expected.append((time, len(x), x.mean(), *box))
    blobs, _ = find_blobs(find_runs(masks))
    assert_allclose(sorted(zip(*blobs, strict=True)), sorted(expected))


def test_runs_redraw_masks_that_span_several_blocks():
    masks = np.random.default_rng(0).random((9, 300, 400)) < 0.01
    redrawn = np.zeros_like(masks)
    for frame, row, start, stop in zip(*find_runs(masks), strict=True):
        redrawn[frame, row, start:stop] = True
    assert_array_equal(redrawn, masks)


def test_painting_gives_the_covered_share_of_each_pixel():
    masks = np.random.default_rng(0).random((300, 20, 20)) < 0.5
    # In quarters of a pixel: the window starts at row -3 and column 5, and a new pixel spans 6.
    quarters = np.pad(masks.repeat(4, axis=1).repeat(4, axis=2), [(0, 0), (3, 40), (0, 40)])
    expected = quarters[:, :96, 5:65].reshape(300, 16, 6, 10, 6).mean(axis=(2, 4))
    top, left, zoom = (np.full(300, value) for value in (-3 / 4, 5 / 4, 4 / 6))
    assert_allclose(paint(find_runs(masks), top, left, zoom, (16, 10)), expected, atol=1e-6)
