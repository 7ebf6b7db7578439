"""Scoring many sequences under many models, in pieces that fit the processor's cache."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

import numpy as np
from joblib import delayed
from numpy.typing import NDArray

from skseqbio._types import Floats, Ints
from skseqbio.hmm import variational
from skseqbio.hmm.batch import Layout, Subject, pack
from skseqbio.hmm.emissions import Additive, Emission
from skseqbio.hmm.models import Models
from skseqbio.hmm.recursions import ALIGNMENTS
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.workers import block_size, count_workers, run

_STEP_ELEMENTS = 40_000  # one frame of every lane, under every state of a group of models
_SLAB_ELEMENTS = 40_000  # the stretch of the table that exists at once
_LONG_SLAB_ELEMENTS = 1_000_000  # the same for few lanes, where long stretches save Python steps
_FRAME_ELEMENTS = 1_000_000  # the frames of one batch of sequences
_LANES = (64, 256)  # the most sequences in a batch, with many models and with few


def score(
    models: Models, sequences: Sequence[Floats], n_jobs: int | None = None, dtype: Any = np.float64
) -> Floats:
    """Log-likelihood of each sequence under each model.

    Parameters
    ----------
    models : Models
    sequences : sequence of ndarray of shape (n_frames, n_features)
    n_jobs : int, optional
        joblib's number of workers, each of which takes a share of the models.
    dtype : numpy dtype
        Of the densities and recursions. Only `score_bounds` can vouch for float32.

    Returns
    -------
    ndarray of shape (n_sequences, n_models)
    """
    per_frame = models.settings.states_per_frame * (1 + sequences[0].shape[1] // 64)
    work = sum(map(len, sequences)) * len(models) * per_frame
    n_shares = min(count_workers(n_jobs, work), len(models))
    if n_shares == 1:
        return _score_here(models, sequences, dtype)
    bounds = np.linspace(0, len(models), n_shares + 1).astype(int)
    tasks = (
        delayed(_score_here)(models.take(slice(*b)), sequences, dtype) for b in pairwise(bounds)
    )
    return np.hstack(list(run(tasks, n_shares)))


def batches(
    sequences: Sequence[Floats], slot_elements: int, most_lanes: int = _LANES[1]
) -> Iterator[tuple[Ints, Floats, Layout]]:
    """Sequences of like length, packed as one panel each time, with their indices."""
    lengths = np.array([len(sequence) for sequence in sequences])
    order = np.argsort(-lengths, kind="stable")
    capacity = block_size(_FRAME_ELEMENTS) // slot_elements
    while len(order):
        longest = lengths[order[0]]
        n_alike = int((2 * lengths[order[: 4 * most_lanes]] > longest).sum())
        n_batches = -(-n_alike // np.clip(capacity // longest, 1, most_lanes))
        indices, order = np.split(order, [-(-n_alike // n_batches)])
        yield indices, *pack([Subject([sequences[i] for i in indices], np.ones(len(indices)))])


@np.errstate(all="ignore")  # float32 may overflow, which shows in the score
def _score_here(models: Models, sequences: Sequence[Floats], dtype: Any) -> Floats:
    settings, n_features = models.settings, sequences[0].shape[1]
    emission = models.emission.for_common_frames()
    scores = np.empty((len(sequences), len(models)))
    held = n_features + settings.states_per_frame * settings.variational
    groups: dict[tuple[int, int], Emission] = {}
    chains = replace(models.chain, transmat=models.chain.transmat.astype(dtype, copy=False))
    # With many models, few lanes fill a step, and fewer lanes need less padding.
    most_lanes = np.clip(_STEP_ELEMENTS // (len(models) * settings.states_per_frame), *_LANES)
    for indices, frames, layout in batches(sequences, held, most_lanes):
        encoded = emission.encode(frames, layout.present)
        encoded = encoded if dtype is np.float64 else encoded.astype(dtype)
        if settings.variational:
            size = block_size(_FRAME_ELEMENTS) // (frames.shape[1] * held)
        else:
            size = block_size(_STEP_ELEMENTS) // (len(indices) * settings.states_per_frame)
        n_groups = -(-len(models) // max(size, 1))
        bounds = list(pairwise(np.linspace(0, len(models), n_groups + 1).astype(int).tolist()))
        # An emission keeps the coefficients that it has worked out, so groups are kept too.
        groups = {key: groups.get(key) or emission.take(slice(*key)) for key in bounds}
        for key, group in groups.items():
            chain = chains.take(slice(*key))
            if settings.variational:
                repeated = layout.take(np.zeros(key[1] - key[0], dtype=int))
                found = variational.infer(chain, cast(Additive, group), encoded, repeated)
                part = found.smoothed.log_likelihood
            else:
                scorer = group.for_probes(encoded, layout)
                slabs = _slabs(scorer, encoded, key[1] - key[0], len(indices), settings)
                part = ALIGNMENTS[settings.alignment](chain, slabs, layout.lengths[0])
            scores[indices, slice(*key)] = part.T
    return scores


def _slabs(
    emission: Emission, encoded: NDArray[Any], n_models: int, n_lanes: int, settings: Settings
) -> Iterator[Floats]:
    """The table of log-emissions, a stretch of frames at a time."""
    height = n_models * settings.states_per_frame
    is_narrow = height * n_lanes < 300
    capacity = block_size(_LONG_SLAB_ELEMENTS if is_narrow else _SLAB_ELEMENTS)
    n_slots = max(capacity // (height * n_lanes), 1) * n_lanes
    shape = (n_models, settings.n_joint_states, -1, n_lanes)
    for start in range(0, encoded.shape[1], n_slots):
        yield emission.log_density(encoded[:, start : start + n_slots]).reshape(shape)
