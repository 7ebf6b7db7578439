"""The forward, forward-backward and Viterbi algorithms, for any kind of emission.

They read a *table* of log-emissions, of shape (n_models, n_joint_states, n_frames, n_sequences).
Padding holds zeros: it is a frame that every state emits with probability one. Tables are large,
so these functions overwrite them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.chain import Chain, layer_marginals, sum_over_layers
from skseqbio.hmm.logspace import log, softmax
from skseqbio.hmm.steps import LogStep, MaxStep, ScaledStep, Step, summing_step
from skseqbio.hmm.sweep import cut, piece_length, suits_pieces, sweep

#: From this many sequences on, NumPy's argmax over states is slower than three simple passes.
_MANY_SEQUENCES = 300
#: A long table with more values than this is swept once in each direction. The memory for sweeping
#: both directions at once would cost more than the second loop.
_MAX_DOUBLED_VALUES = 130_000


def forward_score(chain: Chain, tables: Iterable[Floats], lengths: Ints) -> Floats:
    """The log-likelihood, summed over all state paths, shape (n_models, n_sequences).

    ``tables`` are consecutive slices of one table's frames, so that it need never exist whole.
    """
    step = summing_step(chain.transmat)
    forward = _ForwardPass(step, chain, len(lengths))
    for table in tables:
        forward.advance(table)
        del table  # The next slice can then reuse this memory, which is still in the cache.
    return forward.log_scale + step.total(step.to_log(forward.arriving), axis=1)


def viterbi_score(chain: Chain, tables: Iterable[Floats], lengths: Ints) -> Floats:
    """The joint log-probability of the frames and their best path. See `forward_score`."""
    step = MaxStep(chain.transmat)
    score = np.zeros((step.n_models, len(lengths)))
    last = lengths - 1
    for table in map(_ForwardPass(step, chain, len(lengths)).advance, tables):
        ending = np.flatnonzero((last >= 0) & (last < table.shape[2]))
        score[:, ending] = table[:, :, last[ending], ending].max(axis=1)
        last -= table.shape[2]
    return score


def uniform_score(chain: Chain, tables: Iterable[Floats], lengths: Ints) -> Floats:
    """The joint log-probability of the frames and their `equal_division`, for one layer."""
    frames, sequences = np.ogrid[: lengths.max(), : len(lengths)]
    path = equal_division(frames, lengths, chain.joint_shape[0])
    log_transitions = log(chain.transmat[:, 0])[:, path[:-1], path[1:]]
    score = chain.log_start()[:, :1] + log_transitions.sum(axis=1, where=frames[1:] < lengths)
    for table in tables:
        n_frames = table.shape[2]
        score += table[:, path[:n_frames], frames[:n_frames], sequences].sum(axis=1)
        path = path[n_frames:]
    return score


ALIGNMENTS = {
    "forward": forward_score,
    "viterbi": viterbi_score,
    "uniform": uniform_score,
    "parts": forward_score,
}


def equal_division(frames: Ints, lengths: Ints, n_states: int) -> Ints:
    """The state of each frame when a sequence is cut into equal parts; no state is skipped."""
    return np.minimum(frames * n_states // np.maximum(lengths, n_states), n_states - 1)


class _ForwardPass:
    """A forward recursion that receives its table a slice at a time, and keeps none of it."""

    def __init__(self, step: Step, chain: Chain, n_sequences: int) -> None:
        self._step, self._log_start, self._elapsed = step, chain.log_start()[:, :, None], 0
        shape = (*self._log_start.shape[:2], n_sequences)
        #: The message that arrives at the next frame, and the log of the factor divided out of it.
        self.arriving = np.full(shape, step.one, chain.transmat.dtype)
        self.log_scale = np.zeros((step.n_models, n_sequences))

    @np.errstate(invalid="ignore")
    def advance(self, table: Floats) -> Floats:
        """Overwrite the next log-emissions with their messages, and return those."""
        step, first = self._step, table[:, :, 0]
        if not self._elapsed:
            first += self._log_start
        if step.rescale_every:
            self.log_scale += step.from_log(table).sum(axis=1)
        step.times(first, self.arriving, out=first)
        del self.arriving  # The next message can then reuse this memory.
        must_rescale = step.rescale_every and (self._elapsed + 1) % step.rescale_every == 0
        if table.shape[2] > 1 or must_rescale:
            self.log_scale += sweep(step, table, self._elapsed)
        self._elapsed += table.shape[2]
        self.arriving = step.move(table[:, :, -1])
        return table


class Filter:
    """The forward recursion over one sequence whose frames arrive a few at a time."""

    def __init__(self, chain: Chain, alignment: str) -> None:
        is_max = alignment == "viterbi"
        self._step = MaxStep(chain.transmat) if is_max else summing_step(chain.transmat)
        self._log_predicted = chain.log_start()[:, :, None]
        self._log_likelihood = np.zeros((len(chain.transmat), 1))

    @np.errstate(invalid="ignore")
    def update(self, table: Floats) -> tuple[Floats, Floats]:
        """Take the next log-emissions, of shape (n_models, n_joint_states, n_frames).

        Returns ``log p(state at t | frames up to t)`` in the same shape, and
        ``log p(frames up to t)`` in shape (n_models, n_frames).
        """
        step, messages = self._step, table[..., None].copy()
        messages[:, :, 0] += self._log_predicted
        step.from_log(messages)
        sweep(step, messages)
        filtered = step.to_log(messages[..., 0])
        filtered = filtered - step.total(filtered, axis=1)[:, None]
        filtered = np.nan_to_num(filtered, nan=-np.inf, neginf=-np.inf)

        # Each frame's likelihood given the earlier ones follows from the states that they predict.
        messages = filtered.copy()
        log_scale = step.from_log(messages)
        predicted = step.to_log(step.move(messages)) + log_scale[:, None]
        predicted = np.dstack([self._log_predicted, predicted])
        per_frame = step.total(predicted[..., :-1] + table, axis=1)
        totals = self._log_likelihood + per_frame.cumsum(axis=1)
        self._log_predicted = predicted[..., -1:].copy()
        self._log_likelihood = totals[:, -1:].copy()
        return filtered, totals


class Expectations(NamedTuple):
    """What `forward_backward` finds, besides the posteriors that it leaves in the table."""

    log_likelihood: Floats  #: (n_models, n_sequences)
    start_counts: Floats  #: (n_models, n_layers, n_states)
    transition_counts: Floats  #: (n_models, n_layers, n_states, n_states)


def forward_backward(chain: Chain, table: Floats, weights: Floats) -> Expectations:
    """Overwrite a table with each frame's weighted state posteriors.

    ``weights`` has shape (n_models, n_frames, n_sequences), and is zero for padding.
    """
    n_models, n_joint, n_frames, n_sequences = table.shape
    step = summing_step(chain.transmat)
    table[:, :, 0] += chain.log_start()[:, :, None]
    log_likelihood = step.from_log(table).sum(axis=1)
    forward, log_scale = _sweep_both_ways(step, table)
    log_likelihood += log_scale + step.total(step.to_log(forward[:, :, -1]), axis=1)

    transition_counts = np.zeros_like(step.transmat)
    if n_frames > 1:
        before = forward[:, :, :-1].reshape(n_models, n_joint, -1)
        after = table[:, :, 1:].reshape(before.shape)
        posteriors, transition_counts = _smooth(step, before, after, weights[:, 1:])
        table[:, :, 1:] = posteriors.reshape(n_models, n_joint, -1, n_sequences)
    table[:, :, 0] = softmax(step.to_log(table[:, :, 0]), axis=1) * weights[:, None, 0]
    start_counts = layer_marginals(table[:, :, 0].sum(axis=2), chain.joint_shape)
    return Expectations(log_likelihood, start_counts, transition_counts)


def _sweep_both_ways(step: Step, table: Floats) -> tuple[Floats, Floats]:
    """Overwrite emissions with backward messages; return the forward ones and their log-scale.

    The backward recursion is the forward one of a mirrored model, so one loop runs both. Reversing
    the states along with time gives a left-right or cyclic chain the topology of its mirror.
    """
    n_models = len(table)
    mirrored = step.transmat.mT[:, :, ::-1, ::-1]
    if table.size > _MAX_DOUBLED_VALUES and suits_pieces(table):
        forward = table.copy()
        sweep(type(step)(mirrored), table[:, ::-1, ::-1, ::-1])
        return forward, sweep(step, forward)
    both = np.concatenate([table, table[:, ::-1, ::-1, ::-1]])
    log_scale = sweep(type(step)(np.concatenate([step.transmat, mirrored])), both)
    table[...] = both[n_models:, ::-1, ::-1, ::-1]
    return both[:n_models], log_scale[:n_models]


@np.errstate(invalid="ignore")
def _smooth(
    step: ScaledStep | LogStep, before: Floats, after: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The posteriors after each transition, and the expected transition counts of every layer.

    For one layer's counts, the forward message has passed the transitions of the earlier layers,
    and the backward message those of the later layers.
    """
    weights, forwards = weights.reshape(len(weights), -1), [before]
    for layer in range(step.n_layers - 1):
        forwards.append(step.move_layer(layer, forwards[-1]))
    counts = np.empty_like(step.transmat)
    posteriors, counts[:, -1] = step.smooth(step.n_layers - 1, forwards.pop(), after, weights)
    for layer in reversed(range(step.n_layers - 1)):
        after = type(step)(step.transmat.mT).move_layer(layer + 1, after)
        counts[:, layer] = step.smooth(layer, forwards.pop(), after, weights)[1]
    return posteriors, counts


def viterbi(chain: Chain, table: Floats, lengths: Ints) -> Ints:
    """The most probable joint states, shape (n_models, n_frames, n_sequences).

    ``lengths`` has shape (n_models, n_sequences). The states of padding are arbitrary.
    """
    n_models, _, n_frames, n_sequences = table.shape
    table[:, :, 0] += chain.log_start()[:, :, None]
    sweep(MaxStep(chain.transmat), table)
    # A sequence's last frame and its padding have no next state, so any will do.
    is_last = np.arange(1, n_frames + 1)[:, None] >= lengths[:, None]
    any_state = np.zeros((n_models, n_sequences), dtype=np.intp)
    if not suits_pieces(table):
        return _backtrack(chain, table, is_last, any_state)

    path = np.empty((n_models, n_frames, n_sequences), dtype=np.intp)
    length = piece_length(table)
    (pieces, tail), (ends, tail_ends) = cut(table, length), cut(is_last, length)
    paths, tail_path = cut(path, length)
    tail_path[...] = _backtrack(chain, tail, tail_ends, any_state)
    pieces, ends = (array.reshape(*array.shape[:-2], -1) for array in (pieces, ends))
    # Guess that each piece starts in its likeliest state. Where it does not, backtrack the piece
    # before it again. The last piece is right at once, so this ends with all of them right.
    last = tail_path[:, 0] if tail_path.size else any_state
    following = np.hstack([pieces[:, :, 0, n_sequences:].argmax(axis=1), last])
    found = _backtrack(chain, pieces, ends, following)
    while (is_wrong := found[:, 0, n_sequences:] != following[:, :-n_sequences]).any():
        wrong = np.flatnonzero(is_wrong.any(axis=0))
        following[:, wrong] = found[:, 0, wrong + n_sequences]
        again = pieces.take(wrong, axis=3), ends.take(wrong, axis=2), following[:, wrong]
        found[..., wrong] = _backtrack(chain, *again, earlier=found.take(wrong, axis=2))
    paths[...] = found.reshape(paths.shape)
    return path


def _backtrack(
    chain: Chain, messages: Floats, is_last: Bools, following: Ints, earlier: Ints | None = None
) -> Ints:
    """The best paths through Viterbi's messages, given the joint state that follows each.

    ``earlier`` paths through the same messages are overwritten only until the new ones join them.
    """
    n_models, n_joint, n_frames, n_sequences = messages.shape
    path = np.empty((n_models, n_frames, n_sequences), np.intp) if earlier is None else earlier
    log_transmat, has_end = log(chain.transmat), np.asarray(is_last.any(axis=(0, 2))).tolist()
    is_one_chain = log_transmat.shape[:2] == (1, 1)
    # Among the best states, the first has the highest of these numbers.
    countdown = np.arange(n_joint - 1, -1, -1, dtype=np.min_scalar_type(n_joint))[:, None]
    for frame in reversed(range(n_frames)):
        if is_one_chain:
            scores = log_transmat[0].take(following[0], axis=2)
        else:
            targets = np.stack(np.unravel_index(following, chain.joint_shape), axis=1)
            scores = sum_over_layers(np.take_along_axis(log_transmat, targets[:, :, None], axis=3))
        if has_end[frame]:
            np.copyto(scores, 0, where=is_last[:, None, frame])
        scores += messages[:, :, frame]
        if n_sequences < _MANY_SEQUENCES:
            following = scores.argmax(axis=1)
        else:
            is_best = scores == scores.max(axis=1, keepdims=True)
            following = n_joint - 1 - (is_best * countdown).max(axis=1)
        if earlier is not None and (following == earlier[:, frame]).all():
            break
        path[:, frame] = following
    return path
