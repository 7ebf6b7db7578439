import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio.hmm import recursions, sweep
from skseqbio.hmm.chain import Chain, make_topology
from skseqbio.hmm.recursions import (
    forward_backward,
    forward_score,
    uniform_score,
    viterbi,
    viterbi_score,
)
from skseqbio.hmm.steps import LogStep, MaxStep, ScaledStep, summing_step
from skseqbio.hmm.sweep import sweep_frame_by_frame, sweep_in_pieces
from tests.hmm.enumeration import enumerate_paths, flatten, path_log_probability

TOPOLOGIES = {
    "ergodic": "ergodic",
    "left-right": "left-right",
    "cyclic": "cyclic",
    "skips": np.triu(np.ones((3, 3), bool)),
    "never stays": ~np.eye(3, dtype=bool),
    "never entered": np.array([[0, 1, 1], [0, 1, 1], [0, 1, 0]], bool),
}


def random_chain(topology, rng, n_models=2, n_layers=1):
    allowed = make_topology(TOPOLOGIES[topology], 3)
    start = rng.uniform(0.1, 1, (n_models, n_layers, 3)) * allowed.starts
    moves = rng.uniform(0.1, 1, (n_models, n_layers, 3, 3)) * allowed.moves
    return Chain(start / start.sum(-1, keepdims=True), moves / moves.sum(-1, keepdims=True))


def random_table(chain, lengths, rng, spread):
    shape = (len(chain.startprob), np.prod(chain.joint_shape), lengths.max(), len(lengths))
    return rng.normal(size=shape) * spread * (np.arange(lengths.max())[:, None] < lengths)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize(("n_layers", "longest"), [(1, 6), (2, 4), (3, 2)])
@pytest.mark.parametrize("spread", [1, 2000])
def test_every_recursion_equals_enumeration(topology, n_layers, longest, spread):
    rng = np.random.default_rng(0)
    chain, lengths = random_chain(topology, rng, 2, n_layers), np.array([longest, longest - 1, 1])
    table, weights = random_table(chain, lengths, rng, spread), np.array([1.0, 2.5, 0.5])
    frame_weights = (np.arange(longest)[:, None] < lengths) * weights * np.ones((2, 1, 1))

    forward = forward_score(chain, np.split(table.copy(), [1], axis=2), lengths)
    best = viterbi_score(chain, np.split(table.copy(), [1], axis=2), lengths)
    paths = viterbi(chain, table.copy(), np.tile(lengths, (2, 1)))
    posteriors = table.copy()
    expectations = forward_backward(chain, posteriors, frame_weights)

    for model in range(2):
        start, transmat = flatten(chain.startprob[model]), flatten(chain.transmat[model])
        moves, starts = 0, 0
        for index, length in enumerate(lengths):
            expected = enumerate_paths(start, transmat, table[model, :, :length, index].T)
            assert_allclose(forward[model, index], expected.log_likelihood, rtol=1e-12)
            assert_allclose(
                expectations.log_likelihood[model, index], forward[model, index], rtol=1e-12
            )
            assert_allclose(best[model, index], expected.best_score, rtol=1e-12)
            assert_array_equal(paths[model, :length, index], expected.best_path)
            found = posteriors[model, :, :, index].T
            assert_allclose(found[:length], weights[index] * expected.posteriors, atol=1e-10)
            assert not found[length:].any()
            moves += weights[index] * expected.moves
            starts += weights[index] * expected.posteriors[0]
        for layer in range(n_layers):
            in_state = np.eye(3)[np.unravel_index(np.arange(3**n_layers), (3,) * n_layers)[layer]]
            assert_allclose(expectations.start_counts[model, layer], starts @ in_state, atol=1e-10)
            expected = in_state.T @ moves @ in_state
            assert_allclose(expectations.transition_counts[model, layer], expected, atol=1e-10)


@pytest.mark.parametrize("path", [[0, 0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 2, 2], [0, 1], [0]])
def test_uniform_alignment_scores_the_equal_division(path):
    rng = np.random.default_rng(1)
    chain, lengths = random_chain("left-right", rng, 1), np.array([8, len(path)])
    table = random_table(chain, lengths, rng, 1)
    expected = path_log_probability(
        chain.startprob[0, 0], chain.transmat[0, 0], table[0, :, :, 1].T, path
    )
    assert_allclose(uniform_score(chain, np.split(table, [3], axis=2), lengths)[0, 1], expected)


@pytest.mark.parametrize("rare", [1e-3, 1e-29, 1e-31, 1e-300])
def test_rare_moves_stay_exact_when_every_frame_forces_one(rare):
    chain = Chain(np.array([[[1.0, 0.0]]]), np.array([[[[1 - rare, rare], [rare, 1 - rare]]]]))
    table = np.where((np.arange(1000) + np.arange(2)[:, None]) % 2, -1e4, 0.0)[None, :, :, None]
    assert_allclose(forward_score(chain, [table], np.array([1000])), 999 * np.log(rare), rtol=1e-12)


@pytest.mark.parametrize("topology", ["ergodic", "left-right"])
@pytest.mark.parametrize("slice_frames", [1, 7])
@pytest.mark.parametrize("score", [forward_score, viterbi_score])
def test_thin_slices_give_the_score_of_the_whole_table(score, slice_frames, topology):
    rng = np.random.default_rng(2)
    chain, lengths = random_chain(topology, rng), np.array([1400, 900])
    table = random_table(chain, lengths, rng, 500)
    tables = np.split(table.copy(), 1400 // slice_frames, axis=2)
    assert_allclose(score(chain, tables, lengths), score(chain, [table], lengths), rtol=1e-12)


def last_message(step, run, table):
    table = table.copy()
    log_scale = step.from_log(table).sum(axis=1)
    with np.errstate(invalid="ignore"):
        log_scale += run(step, table)
    messages = step.to_log(table)
    return log_scale + step.total(messages[:, :, -1], 1), messages - messages.max(1, keepdims=True)


@pytest.mark.parametrize("n_frames", [33, 150, 401])
@pytest.mark.parametrize("n_layers", [1, 2])
@pytest.mark.parametrize(
    ("topology", "kind"),
    [("ergodic", ScaledStep), ("left-right", LogStep), ("cyclic", LogStep), ("cyclic", MaxStep)],
)
def test_pieces_give_the_plain_sweep(topology, kind, n_layers, n_frames):
    rng = np.random.default_rng(3)
    chain = random_chain(topology, rng, 2, n_layers)
    table, step = random_table(chain, np.array([n_frames, 5]), rng, 10), kind(chain.transmat)
    score, messages = last_message(step, sweep_in_pieces, table)
    expected_score, expected_messages = last_message(step, sweep_frame_by_frame, table)
    assert_allclose(score, expected_score, rtol=1e-11)
    assert_allclose(messages, expected_messages, atol=1e-9)


def test_scaled_arithmetic_gives_plain_log_space_on_long_hostile_sequences():
    rng = np.random.default_rng(4)
    chain = random_chain("ergodic", rng)
    table = random_table(chain, np.array([3000, 2000]), rng, 500)
    assert isinstance(summing_step(chain.transmat), ScaledStep)
    scaled, _ = last_message(ScaledStep(chain.transmat), sweep_frame_by_frame, table)
    plain, _ = last_message(LogStep(chain.transmat), sweep_frame_by_frame, table)
    assert_allclose(scaled, plain, rtol=1e-12)


def long_problem(kind, n_states, spread, n_frames=1003):
    rng, stay = np.random.default_rng(5), {"sticky": 3000, "frozen": 1e12}.get(kind, 3)
    allowed = make_topology(kind if kind in ("cyclic", "left-right") else "ergodic", n_states)
    moves = (
        rng.uniform(0.1, 1, (2, 1, n_states, n_states)) + stay * np.eye(n_states)
    ) * allowed.moves
    start = np.tile(allowed.starts / allowed.starts.sum(), (2, 1, 1))
    chain, lengths = Chain(start, moves / moves.sum(-1, keepdims=True)), np.r_[n_frames, 700]
    table = random_table(chain, lengths, rng, spread)
    table[:, :, 300:420] = 0  # A gap, across which nothing is forgotten.
    return chain, table, lengths


@pytest.mark.parametrize("kind", ["ergodic", "sticky", "frozen", "cyclic", "left-right"])
@pytest.mark.parametrize("n_states", [2, 3, 5, 12])
@pytest.mark.parametrize("spread", [0.05, 1, 30])
def test_long_sequences_get_the_plain_recursions_results(kind, n_states, spread, monkeypatch):
    chain, table, lengths = long_problem(kind, n_states, spread)
    weights = (np.arange(lengths[0])[:, None] < lengths) * np.ones((2, 1, 1))

    def results():
        posteriors = table.copy()
        expectations = forward_backward(chain, posteriors, weights)
        paths = viterbi(chain, table.copy(), np.tile(lengths, (2, 1)))
        on_paths = [
            path_log_probability(
                chain.startprob[m, 0], chain.transmat[m, 0], table[m, :, :n, s].T, paths[m, :n, s]
            )
            for m in range(2)
            for s, n in enumerate(lengths)
        ]
        scores = [score(chain, [table.copy()], lengths) for score in (forward_score, viterbi_score)]
        return posteriors, *expectations, on_paths, *scores

    in_pieces = results()
    monkeypatch.setattr(recursions, "_MAX_DOUBLED_VALUES", 0)
    one_way_at_a_time = results()
    monkeypatch.setattr(sweep, "_MIN_FRAMES", np.inf)
    for *found, expected in zip(in_pieces, one_way_at_a_time, results(), strict=True):
        assert_allclose(found, [expected] * 2, rtol=1e-10, atol=1e-8)
