import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio.hmm.chain import make_topology


@pytest.mark.parametrize(
    ("topology", "starts", "moves"),
    [
        ("ergodic", [1, 1, 1], [[1, 1, 1], [1, 1, 1], [1, 1, 1]]),
        ("left-right", [1, 0, 0], [[1, 1, 0], [0, 1, 1], [0, 0, 1]]),
        ("cyclic", [1, 1, 1], [[1, 1, 0], [0, 1, 1], [1, 0, 1]]),
        ([[1, 0, 1], [0, 1, 1], [0, 0, 1]], [1, 1, 0], [[1, 0, 1], [0, 1, 1], [0, 0, 1]]),
    ],
)
def test_topologies(topology, starts, moves):
    made = make_topology(topology, 3)
    assert_array_equal(made.starts, starts)
    assert_array_equal(made.moves, moves)


@pytest.mark.parametrize(
    ("topology", "message"),
    [
        ("ring", "must be one of"),
        (np.ones((3, 3)), r"shape \(3, 3\), but n_states=2"),
        ([[0.5, 0.5], [0.5, 0.5]], "only True"),
        ([[1, 1], [0, 0]], "no move from state 1"),
    ],
)
def test_bad_topologies_are_refused(topology, message):
    with pytest.raises(ValueError, match=message):
        make_topology(topology, 2)


def test_the_prior_fills_an_unused_row_but_no_forbidden_move():
    counts = np.array([[[[7.0, 2, 5], [0, 0, 0], [0, 0, 0]]]])
    chain = make_topology("left-right", 3).estimate(np.ones((1, 1, 3)), counts)
    assert_array_equal(chain.startprob[0, 0], [1, 0, 0])
    assert_allclose(chain.transmat[0, 0], [[0.75, 0.25, 0], [0, 0.5, 0.5], [0, 0, 1]])
