import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skseqbio.hmm.batch import group_by_length, make_training_set, pack
from skseqbio.hmm.training import split_into_batches


def random_training_set(rng):
    lengths = np.exp(rng.uniform(0, 6, rng.integers(1, 12))).astype(int)
    return make_training_set([rng.normal(size=(n, 2)) for n in lengths], np.ones(len(lengths)))


def test_packing_keeps_every_frame_in_at_most_twice_the_room():
    rng = np.random.default_rng(0)
    for _ in range(30):
        training_set = random_training_set(rng)
        frames, batch = pack([training_set])
        assert batch.present.sum() == sum(training_set.lengths) > frames.shape[1] / 2
        for found, expected in zip(batch.unpack(frames[0].T), training_set.sequences, strict=True):
            assert_array_equal(found, expected)


def test_equal_sequences_merge_and_the_rest_sort_by_length_then_value():
    sequences = [[3.0], [-1.0], [np.nan], [-2.0], [0.0], [-0.0], [1.0, 1.0], [3.0]]
    training_set = make_training_set([np.array(s)[:, None] for s in sequences], np.arange(1.0, 9))
    assert_array_equal(np.concatenate(training_set.sequences)[:, 0], [1, 1, -2, -1, 0, 3, np.nan])
    assert_array_equal(training_set.weights, [7, 4, 2, 11, 9, 3])


def test_batches_hold_each_training_set_once_with_little_padding():
    rng = np.random.default_rng(1)
    training_sets = [random_training_set(rng) for _ in range(200)]
    batches = split_into_batches(training_sets, values_per_frame=1000)
    assert sorted(np.concatenate(batches)) == list(range(200))
    n_positions = sum(
        pack([training_sets[i] for i in indices])[1].present.size for indices in batches
    )
    assert n_positions < 2 * sum(sum(training_set.lengths) for training_set in training_sets)


@pytest.mark.parametrize("ratio", [1.4, 2.0])
def test_groups_hold_each_sequence_once_within_their_limits(ratio):
    lengths = np.r_[np.random.default_rng(0).integers(1, 1024, 500), 2 ** np.arange(11)]
    groups = list(group_by_length(lengths, 1024, ratio, max_frames=3000, max_sequences=20))
    assert sorted(np.concatenate([indices for indices, _ in groups])) == list(range(len(lengths)))
    for indices, bound in groups:
        assert bound / ratio < lengths[indices].min() <= lengths[indices].max() <= bound
        assert (np.diff(lengths[indices]) <= 0).all()
        assert len(indices) <= min(3000 / bound, 20)
