"""Forward, forward-backward and Viterbi, as functions of a chain and a table of log-emissions.

A table has shape (n_models, n_joint_states, n_frames, n_sequences). Frames past the end of a
sequence hold zeros. Tables are large, so these functions overwrite them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skseqbio._types import Floats, Ints
from skseqbio.hmm.chain import Chain, layer_marginals, sum_over_layers
from skseqbio.hmm.logspace import log
from skseqbio.hmm.smoothing import smooth_both_ways
from skseqbio.hmm.steps import MaxStep, Step, summing_step
from skseqbio.hmm.sweep import sweep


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
    log_moves = log(chain.transmat)
    path = np.empty((n_models, n_frames, n_sequences), dtype=np.intp)
    path[:, -1] = table[:, :, -1].argmax(axis=1)
    for frame in range(n_frames - 2, -1, -1):
        targets = np.stack(np.unravel_index(path[:, frame + 1], chain.joint_shape), axis=1)
        onward = sum_over_layers(np.take_along_axis(log_moves, targets[:, :, None], axis=3))
        goes_on = (frame + 1 < lengths)[:, None]
        path[:, frame] = (table[:, :, frame] + np.where(goes_on, onward, 0)).argmax(axis=1)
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
