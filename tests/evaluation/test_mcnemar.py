import numpy as np
import pytest

from skseqbio.evaluation import mcnemar_test


def from_counts(*counts):
    a_right, b_right = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], counts, axis=1)
    return mcnemar_test(np.ones(sum(counts), dtype=int), a_right, b_right)


@pytest.mark.parametrize(
    ("counts", "z", "confidence"),
    [  # Tables II to IV of Chen et al., who read the confidence from a printed table.
        ((293, 18, 7, 57), 2.0000, 0.9772),
        ((290, 25, 11, 49), 2.1667, 0.9846),
        ((304, 14, 8, 49), 1.0660, 0.8554),
        ((298, 14, 9, 54), 0.8341, 0.7967),
        ((2841, 35, 28, 246), 0.8819, 0.8106),
        ((2717, 2, 1, 430), 0.0, 0.5),
        ((170, 78, 28, 44), 4.8564, 1.0),
        ((176, 80, 20, 44), 6.0000, 1.0),
        ((194, 42, 40, 44), 0.2208, 0.5871),
    ],
)
def test_the_papers_nine_z_values_follow_from_its_counts(counts, z, confidence):
    result = from_counts(*counts)
    assert result.table.ravel().tolist() == list(counts)
    assert result.z == pytest.approx(z, abs=1e-4)
    assert result.confidence == pytest.approx(confidence, abs=2e-3)


def test_continuity_is_corrected_below_forty_disagreements_only():
    assert from_counts(0, 25, 14, 0).z == pytest.approx(10 / 39**0.5)
    assert from_counts(0, 25, 15, 0).z == pytest.approx(10 / 40**0.5)


def test_the_p_value_is_the_exact_two_sided_binomial():
    assert from_counts(3, 1, 5, 2).p_value == pytest.approx(2 * (1 + 6) / 2**6)


@pytest.mark.parametrize("counts", [(5, 0, 0, 2), (5, 3, 3, 2)])
def test_equal_classifiers_show_no_difference(counts):
    assert from_counts(*counts)[1:] == (0, 0.5, 1)


def test_a_refusal_counts_as_wrong():
    result = mcnemar_test(["a", "b"], ["a", None], ["b", "b"])
    assert result.table.tolist() == [[0, 1], [1, 0]]


def test_answers_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match=r"\(2,\), \(1,\) and \(2,\)"):
        mcnemar_test([1, 2], [1], [1, 2])
