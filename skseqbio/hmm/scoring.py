"""Scoring many sequences under many models, in pieces that fit the processor's cache."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from joblib import delayed

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Layout, Subject, pack
from skseqbio.hmm.emissions import Emission
from skseqbio.hmm.inference import CACHED_ELEMENTS, inference_of
from skseqbio.hmm.models import Models
from skseqbio.hmm.workers import block_size, count_workers, even_parts, run

_BATCH_ELEMENTS = 1_000_000  # The numbers in the frames of one batch of sequences.
#: The most sequences in a batch. Many models fill a step with fewer, which need less padding.
_FEWEST_SEQUENCES, _MOST_SEQUENCES = 64, 256
_FEATURES_PER_STEP = 64  # A density over so many features costs as much as a step of a recursion.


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
    per_frame = models.settings.states_per_frame * (1 + sequences[0].shape[1] // _FEATURES_PER_STEP)
    work = sum(map(len, sequences)) * len(models) * per_frame
    n_shares = min(count_workers(n_jobs, work), len(models))
    if n_shares == 1:
        return _score_here(models, sequences, dtype)
    shares = (models.take(slice(*part)) for part in even_parts(len(models), n_shares))
    tasks = (delayed(_score_here)(share, sequences, dtype) for share in shares)
    return np.hstack(list(run(tasks, n_shares)))


def batches(
    sequences: Sequence[Floats], frame_elements: int, most_sequences: int = _MOST_SEQUENCES
) -> Iterator[tuple[Ints, Floats, Layout]]:
    """Sequences of like length, packed as one panel each time, with their indices."""
    lengths = np.array([len(sequence) for sequence in sequences])
    waiting = np.argsort(-lengths, kind="stable")
    most_frames = block_size(_BATCH_ELEMENTS) // frame_elements
    while len(waiting):
        longest = lengths[waiting[0]]
        # The next few batches' worth that are over half as long are shared out evenly.
        n_alike = np.count_nonzero(2 * lengths[waiting[: 4 * most_sequences]] > longest)
        n_fitting = min(max(most_frames // longest, 1), most_sequences)
        size = ceil(n_alike / ceil(n_alike / n_fitting))
        indices, waiting = waiting[:size], waiting[size:]
        yield indices, *pack([Subject([sequences[i] for i in indices], np.ones(size))])


@np.errstate(all="ignore")  # float32 may overflow, which shows in the score
def _score_here(models: Models, sequences: Sequence[Floats], dtype: Any) -> Floats:
    """Each batch of sequences under each group of models."""
    inference, n_features = inference_of(models.settings), sequences[0].shape[1]
    emission = models.emission.for_common_frames()
    chain = replace(models.chain, transmat=models.chain.transmat.astype(dtype, copy=False))
    to_fill_a_step = CACHED_ELEMENTS // (len(models) * models.settings.states_per_frame)
    batch_size = min(max(to_fill_a_step, _FEWEST_SEQUENCES), _MOST_SEQUENCES)

    scores = np.empty((len(sequences), len(models)))
    groups: dict[tuple[int, int], Emission] = {}
    for indices, frames, layout in batches(
        sequences, n_features + inference.elements_kept, batch_size
    ):
        encoded = emission.encode(frames, layout.present)
        encoded = encoded if dtype is np.float64 else encoded.astype(dtype)
        n_groups = ceil(len(models) / max(inference.models_at_once(layout, n_features), 1))
        # An emission keeps the coefficients that it has worked out, so groups are kept too.
        bounds = even_parts(len(models), n_groups)
        groups = {part: groups.get(part) or emission.take(slice(*part)) for part in bounds}
        for part, group in groups.items():
            rows = slice(*part)
            scores[indices, rows] = inference.score(chain.take(rows), group, encoded, layout).T
    return scores
