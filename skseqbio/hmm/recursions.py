"""Forward, forward-backward and Viterbi, as functions of a chain and a table of log-emissions.

A table has shape (n_models, n_joint_states, n_frames, n_sequences). Frames past the end of a
sequence hold zeros. Tables are large, so these functions overwrite them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.chain import Chain, layer_marginals, sum_over_layers
from skseqbio.hmm.logspace import log
from skseqbio.hmm.pieces import cut, piece_length
from skseqbio.hmm.smoothing import smooth_both_ways
from skseqbio.hmm.steps import MaxStep, Step, summing_step
from skseqbio.hmm.sweep import suits_pieces, sweep

#: From this many sequences on, NumPy's argmax over states is slower than three simple passes.
_MANY_COLUMNS = 300


class Smoothed(NamedTuple):
    """What `forward_backward` finds, besides the posteriors that it leaves in the table."""

    log_likelihood: Floats  #: (n_models, n_sequences)
    start_counts: Floats  #: (n_models, n_layers, n_states)
    move_counts: Floats  #: (n_models, n_layers, n_states, n_states)


def forward_score(chain: Chain, tables: Iterable[Floats], lengths: Ints) -> Floats:
    """Log-likelihood summed over all state paths.

    Parameters
    ----------
    chain : Chain
    tables : iterable of ndarray
        Consecutive stretches of one table's frames, so that it need never exist whole.
    lengths : ndarray of shape (n_sequences,)

    Returns
    -------
    ndarray of shape (n_models, n_sequences)
    """
    step = summing_step(chain.transmat)
    onward = _Onward(step, chain, len(lengths))
    # The zeros past a sequence's end are frames that every state explains with probability one.
    for table in tables:
        onward.take(table)
        del table
    return onward.log_scale + step.total(step.decode(onward.arriving), axis=1)


def viterbi_score(chain: Chain, tables: Iterable[Floats], lengths: Ints) -> Floats:
    """Log-probability of the frames with their best path. Arguments as in `forward_score`."""
    step = MaxStep(chain.transmat)
    score = np.zeros((step.n_models, len(lengths)))
    last = lengths - 1
    for table in map(_Onward(step, chain, len(lengths)).take, tables):
        ending = np.flatnonzero((last >= 0) & (last < table.shape[2]))
        score[:, ending] = table[:, :, last[ending], ending].max(axis=1)
        last -= table.shape[2]
    return score


def uniform_score(chain: Chain, tables: Iterable[Floats], lengths: Ints) -> Floats:
    """Log-probability of the frames with the path of `equal_division`, for one layer."""
    frames, sequences = np.ogrid[: lengths.max(), : len(lengths)]
    path = equal_division(frames, lengths, chain.joint_shape[0])
    log_moves = log(chain.transmat[:, 0])[:, path[:-1], path[1:]]
    score = chain.log_start()[:, :1] + log_moves.sum(axis=1, where=frames[1:] < lengths)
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


def forward_backward(chain: Chain, table: Floats, weights: Floats) -> Smoothed:
    """Overwrite a table with each frame's weighted state posteriors, and count starts and moves.

    Parameters
    ----------
    chain : Chain
    table : ndarray of shape (n_models, n_joint_states, n_frames, n_sequences)
    weights : ndarray of shape (n_models, n_frames, n_sequences)
        The weight of each frame's sequence, and zero past its end.

    Returns
    -------
    Smoothed
    """
    step = summing_step(chain.transmat)
    table[:, :, 0] += chain.log_start()[:, :, None]
    log_likelihood, move_counts = smooth_both_ways(step, table, weights)
    start_counts = layer_marginals(table[:, :, 0].sum(axis=2), chain.joint_shape)
    return Smoothed(log_likelihood, start_counts, move_counts)


def viterbi(chain: Chain, table: Floats, lengths: Ints) -> Ints:
    """The most probable path of each sequence.

    Parameters
    ----------
    chain : Chain
    table : ndarray of shape (n_models, n_joint_states, n_frames, n_sequences)
    lengths : ndarray of shape (n_models, n_sequences)

    Returns
    -------
    ndarray of shape (n_models, n_frames, n_sequences)
        Joint states; arbitrary past the end of a sequence.
    """
    n_models, _, n_frames, n_sequences = table.shape
    table[:, :, 0] += chain.log_start()[:, :, None]
    sweep(MaxStep(chain.transmat), table)
    # A sequence's last frame and its padding have no next state to move to.
    is_last = np.arange(1, n_frames + 1)[:, None] >= lengths[:, None]
    anywhere = np.zeros((n_models, n_sequences), dtype=np.intp)
    if not suits_pieces(table):
        return _trace_back(chain, table, is_last, anywhere)

    path = np.empty((n_models, n_frames, n_sequences), dtype=np.intp)
    length = piece_length(table.shape)
    (pieces, tail), (ends, tail_ends) = cut(table, length), cut(is_last, length)
    paths, tail_path = cut(path, length)
    tail_path[...] = _trace_back(chain, tail, tail_ends, anywhere)
    pieces, ends = (array.reshape(*array.shape[:-2], -1) for array in (pieces, ends))
    # Guess that each piece starts in its likeliest state, and trace back again the piece before
    # any that does not. The last piece is right at once, so this ends with all of them right.
    last = tail_path[:, 0] if tail_path.size else anywhere
    following = np.hstack([pieces[:, :, 0, n_sequences:].argmax(axis=1), last])
    found = _trace_back(chain, pieces, ends, following)
    while (is_wrong := found[:, 0, n_sequences:] != following[:, :-n_sequences]).any():
        wrong = np.flatnonzero(is_wrong.any(axis=0))
        following[:, wrong] = found[:, 0, wrong + n_sequences]
        again = pieces.take(wrong, axis=3), ends.take(wrong, axis=2), following[:, wrong]
        found[..., wrong] = _trace_back(chain, *again, earlier=found.take(wrong, axis=2))
    paths[...] = found.reshape(paths.shape)
    return path


def _trace_back(
    chain: Chain, messages: Floats, is_last: Bools, following: Ints, earlier: Ints | None = None
) -> Ints:
    """The best paths through Viterbi's messages, given the joint state that follows each.

    ``earlier`` paths through the same messages are overwritten only until the new ones join them.
    """
    n_models, n_joint, n_frames, n_sequences = messages.shape
    path = np.empty((n_models, n_frames, n_sequences), np.intp) if earlier is None else earlier
    log_moves, has_end = log(chain.transmat), np.asarray(is_last.any(axis=(0, 2))).tolist()
    is_single = log_moves.shape[:2] == (1, 1)
    # Among the best states, the first has the highest of these numbers.
    countdown = np.arange(n_joint - 1, -1, -1, dtype=np.min_scalar_type(n_joint))[:, None]
    for frame in reversed(range(n_frames)):
        if is_single:
            scores = log_moves[0].take(following[0], axis=2)
        else:
            targets = np.stack(np.unravel_index(following, chain.joint_shape), axis=1)
            scores = sum_over_layers(np.take_along_axis(log_moves, targets[:, :, None], axis=3))
        if has_end[frame]:
            np.copyto(scores, 0, where=is_last[:, None, frame])
        scores += messages[:, :, frame]
        if n_sequences < _MANY_COLUMNS:
            following = scores.argmax(axis=1)
        else:
            is_best = scores == scores.max(axis=1, keepdims=True)
            following = n_joint - 1 - (is_best * countdown).max(axis=1)
        if earlier is not None and (following == earlier[:, frame]).all():
            break
        path[:, frame] = following
    return path


class _Onward:
    """A sweep from the first frame on, which takes its table a stretch of frames at a time.

    It keeps none, so that the next one can have the same memory, which is still in the cache.
    """

    def __init__(self, step: Step, chain: Chain, n_sequences: int) -> None:
        self._step, self._log_start = step, chain.log_start()[:, :, None]
        self.elapsed = 0
        #: What arrives at the next frame, and the log-scale that was taken out of it.
        self.arriving = np.full(
            (*self._log_start.shape[:2], n_sequences), step.one, chain.transmat.dtype
        )
        self.log_scale = np.zeros((step.n_models, n_sequences))

    @np.errstate(invalid="ignore")
    def take(self, table: Floats) -> Floats:
        """Overwrite the next log-emissions with their messages, and return those."""
        step, first = self._step, table[:, :, 0]
        if not self.elapsed:
            first += self._log_start
        if step.period:
            self.log_scale += step.encode(table).sum(axis=1)
        step.times(first, self.arriving, out=first)
        del self.arriving  # leaves its memory to the next one
        is_due = step.period and (self.elapsed + 1) % step.period == 0
        if table.shape[2] > 1 or is_due:
            self.log_scale += sweep(step, table, self.elapsed)
        self.elapsed += table.shape[2]
        self.arriving = step.move(table[:, :, -1])
        return table


class Filter:
    """The forward recursion over one sequence whose frames arrive a few at a time."""

    def __init__(self, chain: Chain, alignment: str = "forward") -> None:
        is_max = alignment == "viterbi"
        self._step = MaxStep(chain.transmat) if is_max else summing_step(chain.transmat)
        self._log_arriving = chain.log_start()[:, :, None]
        self._log_likelihood = np.zeros((len(chain.transmat), 1))

    @np.errstate(invalid="ignore")
    def update(self, table: Floats) -> tuple[Floats, Floats]:
        """Take the next log-emissions, of shape (n_models, n_joint_states, n_frames).

        Returns the log-probability of each state given the frames up to it, in the same shape, and
        the log-likelihood of the frames up to each, of shape (n_models, n_frames).
        """
        step, messages = self._step, table[..., None].copy()
        messages[:, :, 0] += self._log_arriving
        step.encode(messages)
        sweep(step, messages)
        filtered = step.decode(messages[..., 0])
        filtered = np.nan_to_num(
            filtered - step.total(filtered, axis=1)[:, None], nan=-np.inf, neginf=-np.inf
        )

        moved = filtered.copy()
        log_scale = step.encode(moved)
        arriving = np.dstack(
            [self._log_arriving, step.decode(step.move(moved)) + log_scale[:, None]]
        )
        totals = self._log_likelihood + step.total(arriving[..., :-1] + table, axis=1).cumsum(
            axis=1
        )
        self._log_arriving, self._log_likelihood = arriving[..., -1:].copy(), totals[:, -1:].copy()
        return filtered, totals
