import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skseqbio import SilhouetteCleaner
from skseqbio.datasets import PackedWalk, make_walkers
from tests.files import block_walk


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 7, 9), (3, 8, 16)])
def test_packing_loses_nothing(shape):
    masks = np.random.default_rng(0).random(shape) < 0.5
    walk = pickle.loads(pickle.dumps(PackedWalk(masks)))
    assert (walk.shape, len(walk)) == (shape, shape[0])
    assert_array_equal(np.asarray(walk), masks, strict=True)
    assert_array_equal(np.asarray(walk, dtype=float), masks.astype(float), strict=True)
    assert_array_equal(list(walk), masks)
    assert_array_equal(walk[-1], masks[-1])
    assert_array_equal(walk[::2, :, 1:], masks[::2, :, 1:])


def test_a_packed_walk_is_small():
    masks = block_walk()
    assert len(pickle.dumps(PackedWalk(masks))) < masks.nbytes / 30


@pytest.mark.parametrize("masks", [[], [np.ones((2, 2), bool), np.ones((2, 3), bool)]])
def test_masks_must_have_one_shape(masks):
    with pytest.raises(ValueError, match="one shape"):
        PackedWalk(masks)


def test_a_walk_is_tracked_once_and_cleaned_as_its_masks_are(monkeypatch):
    masks = np.asarray(make_walkers(1, 1).data[0]) > 0
    (expected,) = SilhouetteCleaner().transform([masks])
    walk = PackedWalk(masks)
    np.testing.assert_array_equal(SilhouetteCleaner().transform([walk])[0], expected)
    monkeypatch.setattr(PackedWalk, "__array__", None)
    np.testing.assert_array_equal(SilhouetteCleaner().transform([walk])[0], expected)
