"""Forward, forward-backward and Viterbi, as functions of a chain and a table of log-emissions.

A table has shape (n_models, n_joint_states, n_frames, n_lanes), with one sequence in each lane.
Frames past the end of a sequence hold zeros. Tables are large, so these functions overwrite them.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skseqbio.hmm.chain import Chain, layer_marginals, sum_over_layers
from skseqbio.hmm.logspace import log
from skseqbio.hmm.stack import Floats, Ints
from skseqbio.hmm.steps import LogStep, MaxStep, ScaledStep, Step, summing_step
from skseqbio.hmm.sweep import sweep


class Smoothed(NamedTuple):
    """What `forward_backward` finds, besides the posteriors that it leaves in the table."""

    log_likelihood: Floats  #: (n_models, n_lanes)
    start_counts: Floats  #: (n_models, n_layers, n_states)
    move_counts: Floats  #: (n_models, n_layers, n_states, n_states)


def forward_score(chain: Chain, slabs: Iterable[Floats], lengths: Ints) -> Floats:
    """Log-likelihood summed over all state paths.

    Parameters
    ----------
    chain : Chain
    slabs : iterable of ndarray
        Consecutive stretches of one table's frames, so that it need never exist whole.
    lengths : ndarray of shape (n_lanes,)

    Returns
    -------
    ndarray of shape (n_models, n_lanes)
    """
    step = summing_step(chain.transmat)
    score = np.zeros((step.n_models, len(lengths)))
    # The zeros past a sequence's end are frames that every state explains with probability one.
    for slab, log_scale in _sweep_slabs(step, chain, slabs):
        score += log_scale
        last = slab[:, :, -1]
    return score + step.total(step.decode(last), axis=1)


def viterbi_score(chain: Chain, slabs: Iterable[Floats], lengths: Ints) -> Floats:
    """Log-probability of the frames with their best path. Arguments as in `forward_score`."""
    step = MaxStep(chain.transmat)
    score = np.zeros((step.n_models, len(lengths)))
    last = lengths - 1
    for slab, _ in _sweep_slabs(step, chain, slabs):
        ending = np.flatnonzero((last >= 0) & (last < slab.shape[2]))
        score[:, ending] = slab[:, :, last[ending], ending].max(axis=1)
        last -= slab.shape[2]
    return score


def uniform_score(chain: Chain, slabs: Iterable[Floats], lengths: Ints) -> Floats:
    """Log-probability of the frames with the path of `equal_division`, for one layer."""
    frames, lanes = np.ogrid[: lengths.max(), : len(lengths)]
    path = equal_division(frames, lengths, chain.joint_shape[0])
    log_moves = log(chain.transmat[:, 0])[:, path[:-1], path[1:]]
    score = chain.log_start()[:, :1] + log_moves.sum(axis=1, where=frames[1:] < lengths)
    for slab in slabs:
        n_frames = slab.shape[2]
        score += slab[:, path[:n_frames], frames[:n_frames], lanes].sum(axis=1)
        path = path[n_frames:]
    return score


ALIGNMENTS = {"forward": forward_score, "viterbi": viterbi_score, "uniform": uniform_score}


def equal_division(frames: Ints, lengths: Ints, n_states: int) -> Ints:
    """The state of each frame when a sequence is cut into equal parts; no state is skipped."""
    return np.minimum(frames * n_states // np.maximum(lengths, n_states), n_states - 1)


def forward_backward(chain: Chain, table: Floats, weights: Floats) -> Smoothed:
    """Overwrite a table with each frame's weighted state posteriors, and count starts and moves.

    Parameters
    ----------
    chain : Chain
    table : ndarray of shape (n_models, n_joint_states, n_frames, n_lanes)
    weights : ndarray of shape (n_models, n_frames, n_lanes)
        The weight of each frame's sequence, and zero past its end.

    Returns
    -------
    Smoothed
    """
    n_models, n_joint, n_frames, n_lanes = table.shape
    step = summing_step(chain.transmat)
    table[:, :, 0] += chain.log_start()[:, :, None]
    log_likelihood = step.encode(table).sum(axis=1)
    forward = table.copy()
    log_likelihood += sweep(step, forward) + step.total(step.decode(forward[:, :, -1]), axis=1)
    sweep(step.reversed(), table[:, :, ::-1])

    first = table[:, :, 0]
    first[...] = step.smooth(np.full_like(first, step.one), first, weights[:, 0])
    start_counts = layer_marginals(first.sum(axis=2), chain.joint_shape)
    if n_frames == 1:
        return Smoothed(log_likelihood, start_counts, np.zeros_like(chain.transmat))

    before = forward[:, :, :-1].reshape(n_models, n_joint, -1)
    after = table[:, :, 1:].reshape(before.shape)
    with np.errstate(invalid="ignore"):
        posteriors = step.smooth(step.move(before), after, weights[:, 1:].reshape(n_models, -1))
        move_counts = _count_moves(step, before, after)
    table[:, :, 1:] = posteriors.reshape(n_models, n_joint, -1, n_lanes)
    return Smoothed(log_likelihood, start_counts, move_counts)


def viterbi(chain: Chain, table: Floats, lengths: Ints) -> Ints:
    """The most probable path of each lane.

    Parameters
    ----------
    chain : Chain
    table : ndarray of shape (n_models, n_joint_states, n_frames, n_lanes)
    lengths : ndarray of shape (n_models, n_lanes)

    Returns
    -------
    ndarray of shape (n_models, n_frames, n_lanes)
        Joint states; arbitrary past the end of a sequence.
    """
    n_models, _, n_frames, n_lanes = table.shape
    table[:, :, 0] += chain.log_start()[:, :, None]
    sweep(MaxStep(chain.transmat), table)
    log_moves = log(chain.transmat)
    path = np.empty((n_models, n_frames, n_lanes), dtype=np.intp)
    path[:, -1] = table[:, :, -1].argmax(axis=1)
    for frame in range(n_frames - 2, -1, -1):
        targets = np.stack(np.unravel_index(path[:, frame + 1], chain.joint_shape), axis=1)
        onward = sum_over_layers(np.take_along_axis(log_moves, targets[:, :, None], axis=3))
        goes_on = (frame + 1 < lengths)[:, None]
        path[:, frame] = (table[:, :, frame] + np.where(goes_on, onward, 0)).argmax(axis=1)
    return path


def _sweep_slabs(
    step: Step, chain: Chain, slabs: Iterable[Floats]
) -> Iterator[tuple[Floats, Floats]]:
    """Each slab as forward messages, with the log-scale that was taken out of it."""
    elapsed, last = 0, None
    for slab in slabs:
        if last is None:
            slab[:, :, 0] += chain.log_start()[:, :, None]
        with np.errstate(invalid="ignore"):
            arriving = None if last is None else step.move(last)
        log_scale = step.encode(slab).sum(axis=1)
        yield slab, log_scale + sweep(step, slab, arriving, elapsed)
        elapsed, last = elapsed + slab.shape[2], slab[:, :, -1]


def _count_moves(step: ScaledStep | LogStep, before: Floats, after: Floats) -> Floats:
    """Each layer's expected moves, with earlier layers already moved and later ones not yet."""
    stages = [before]
    for layer in range(step.n_layers - 1):
        stages.append(step.move_layer(layer, stages[-1]))
    counts = np.empty_like(step.transmat)
    for layer in reversed(range(step.n_layers)):
        counts[:, layer] = step.count_moves(layer, stages.pop(), after)
        if layer:
            after = step.reversed().move_layer(layer, after)
    return counts
