import numpy as np
from numpy.testing import assert_array_equal

from skseqbio.hmm.batch import make_subject, pack
from skseqbio.hmm.training import cut_blocks


def random_subject(rng):
    lengths = np.exp(rng.uniform(0, 6, rng.integers(1, 12))).astype(int)
    return make_subject([rng.normal(size=(n, 2)) for n in lengths], np.ones(len(lengths)))


def test_packing_keeps_every_frame_in_at_most_twice_the_room():
    rng = np.random.default_rng(0)
    for _ in range(30):
        subject = random_subject(rng)
        frames, layout = pack([subject])
        assert layout.present.sum() == sum(subject.lengths) > frames.shape[1] / 2
        for found, expected in zip(layout.sequences(frames[0].T), subject.sequences, strict=True):
            assert_array_equal(found, expected)


def test_equal_sequences_merge_and_the_rest_sort_by_length_then_value():
    sequences = [[3.0], [-1.0], [np.nan], [-2.0], [0.0], [-0.0], [1.0, 1.0], [3.0]]
    subject = make_subject([np.array(s)[:, None] for s in sequences], np.arange(1.0, 9))
    assert_array_equal(np.concatenate(subject.sequences)[:, 0], [1, 1, -2, -1, 0, 3, np.nan])
    assert_array_equal(subject.weights, [7, 4, 2, 11, 9, 3])


def test_blocks_hold_each_subject_once_with_little_padding():
    rng = np.random.default_rng(1)
    subjects = [random_subject(rng) for _ in range(200)]
    blocks = cut_blocks(subjects, slot_elements=1000)
    assert sorted(np.concatenate(blocks)) == list(range(200))
    n_slots = sum(pack([subjects[i] for i in block])[1].present.size for block in blocks)
    assert n_slots < 2 * sum(sum(subject.lengths) for subject in subjects)
