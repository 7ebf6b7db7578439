"""Posteriors from the forward messages alone, for many models with forbidden moves.

The forward messages tell by which edge each state was reached. Each frame's posteriors flow back
along those shares, as plain probabilities, which is cheaper than a second sweep in log-space. It is
as exact, since a share that underflows belongs to a posterior that does too.
"""

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import NEGLIGIBLE, logsumexp, softmax
from skseqbio.hmm.steps import LogStep
from skseqbio.hmm.sweep import models_last, sweep_frame_by_frame

_TRACE = np.exp(NEGLIGIBLE)  # keeps fading posteriors from turning subnormal


@np.errstate(invalid="ignore")
def retrace(step: LogStep, table: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """`smooth_both_ways` for one layer, on a copy that has the models on its last axis."""
    n_models, n_states, n_frames, n_lanes = table.shape
    lane_step = step.across_lanes(n_lanes)
    weights = weights.transpose(1, 2, 0).reshape(n_frames, -1)
    with models_last(table) as frames:
        sweep_frame_by_frame(lane_step, frames.swapaxes(0, 1)[None])
        log_likelihood = logsumexp(frames[-1], axis=0)

        edges = frames[:-1].take(step.sources, axis=1, mode="clip")
        edges += lane_step.log_moves.reshape(edges.shape[1:])
        softmax(edges, axis=1)
        softmax(frames[-1], axis=0)
        to_sources = np.eye(n_states)[:, step.sources.ravel()]
        flows = edges.reshape(n_frames - 1, to_sources.shape[1], -1)
        for frame in reversed(range(n_frames - 1)):
            edges[frame] *= frames[frame + 1] + _TRACE
            np.matmul(to_sources, flows[frame], out=frames[frame])
        frames *= weights[:, None]

    along = np.einsum("fel,fl->el", flows, weights[1:]).reshape(-1, n_states, n_lanes, n_models)
    counts = step.count_moves(0, along.sum(axis=2).transpose(2, 0, 1))
    return log_likelihood.reshape(n_lanes, n_models).T, counts[:, None]
