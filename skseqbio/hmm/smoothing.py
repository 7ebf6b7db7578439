"""Posteriors and move counts from a forward and a backward sweep."""

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import softmax
from skseqbio.hmm.steps import LogStep, ScaledStep, Step
from skseqbio.hmm.sweep import suits_pieces, sweep

#: For a larger table, the memory for running both directions at once costs more than a second loop.
_LARGEST_DOUBLED = 130_000


def smooth_both_ways(
    step: ScaledStep | LogStep, table: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Overwrite a table with weighted posteriors.

    Parameters
    ----------
    step : ScaledStep or LogStep
    table : ndarray of shape (n_models, n_joint_states, n_frames, n_sequences)
        Log-emissions, with the start added to the first frame.
    weights : ndarray of shape (n_models, n_frames, n_sequences)

    Returns
    -------
    log_likelihood : ndarray of shape (n_models, n_sequences)
    move_counts : ndarray of shape (n_models, n_layers, n_states, n_states)
    """
    n_models, n_joint, n_frames, n_sequences = table.shape
    log_likelihood = step.encode(table).sum(axis=1)
    forward, log_scale = _sweep_both_ways(step, table)
    log_likelihood += log_scale + step.total(step.decode(forward[:, :, -1]), axis=1)

    move_counts = np.zeros_like(step.transmat)
    if n_frames > 1:
        before = forward[:, :, :-1].reshape(n_models, n_joint, -1)
        after = table[:, :, 1:].reshape(before.shape)
        posteriors, move_counts = _smooth(step, before, after, weights[:, 1:])
        table[:, :, 1:] = posteriors.reshape(n_models, n_joint, -1, n_sequences)
    table[:, :, 0] = softmax(step.decode(table[:, :, 0]), axis=1) * weights[:, None, 0]
    return log_likelihood, move_counts


def _sweep_both_ways(step: Step, table: Floats) -> tuple[Floats, Floats]:
    """Overwrite emissions with backward messages; return the forward ones and their log-scale.

    The backward recursion is the forward one of a mirrored model, so one loop runs both. Reversing
    the states along with time gives a left-right or cyclic chain the same edges as its mirror.
    """
    n_models = len(table)
    mirrored = step.transmat.swapaxes(2, 3)[:, :, ::-1, ::-1]
    if table.size > _LARGEST_DOUBLED and suits_pieces(table):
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
    """The posteriors after each move, and every layer's expected moves.

    A layer's move lies between the messages with earlier layers moved on and later ones moved back.
    """
    weights, stages = weights.reshape(len(weights), -1), [before]
    for layer in range(step.n_layers - 1):
        stages.append(step.move_layer(layer, stages[-1]))
    counts = np.empty_like(step.transmat)
    posteriors, counts[:, -1] = step.smooth(step.n_layers - 1, stages.pop(), after, weights)
    for layer in reversed(range(step.n_layers - 1)):
        after = type(step)(step.transmat.swapaxes(2, 3)).move_layer(layer + 1, after)
        counts[:, layer] = step.smooth(layer, stages.pop(), after, weights).counts
    return posteriors, counts
