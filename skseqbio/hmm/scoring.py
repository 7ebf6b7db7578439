"""Applying fitted models to many sequences: log-likelihoods, best paths and state posteriors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from joblib import delayed

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Batch, TrainingSet, group_by_length, pack
from skseqbio.hmm.emissions import Emission, Gaussian
from skseqbio.hmm.inference import CACHED_VALUES, MAX_VALUES, inference_of
from skseqbio.hmm.models import Models
from skseqbio.hmm.workers import count_workers, even_parts, run, within_memory

#: The range of the number of sequences in a batch. More take fewer Python iterations, and fewer
#: need less padding.
_MIN_SEQUENCES, _MAX_SEQUENCES = 64, 256
#: A density over this many features costs as much as a step of a recursion.
_FEATURES_PER_STEP = 64
#: With fewer densities to compute than this, single precision saves no time.
_FLOAT32_MIN_DENSITIES = 200_000
#: For a longer sequence, the bound on the rounding error is too loose to decide anything.
_FLOAT32_MAX_FRAMES = 5000


def score(
    models: Models, sequences: Sequence[Floats], n_jobs: int | None = None, dtype: Any = np.float64
) -> Floats:
    """The log-likelihood of each sequence under each model, shape (n_sequences, n_models).

    Each of the ``n_jobs`` workers takes some of the models. For float32, use `score_bounds`.
    """
    cost_per_density = 1 + sequences[0].shape[1] // _FEATURES_PER_STEP
    work = _count_densities(models, sequences) * cost_per_density
    n_workers = min(count_workers(n_jobs, work), len(models))
    if n_workers == 1:
        return _score_here(models, sequences, dtype)
    groups = (models.take(slice(*part)) for part in even_parts(len(models), n_workers))
    tasks = (delayed(_score_here)(group, sequences, dtype) for group in groups)
    return np.hstack(list(run(tasks, n_workers)))


def score_bounds(
    models: Models, sequences: Sequence[Floats], n_jobs: int | None = None
) -> tuple[Floats, Floats] | None:
    """Lower and upper bounds on `score`, from single precision and a bound on its rounding error.

    The result is None where the bounds would save no time, or cannot be guaranteed.
    """
    lengths = np.array([[len(sequence)] for sequence in sequences])
    if (
        type(models.emission) is not Gaussian
        or models.settings.covariance_type not in ("diag", "spherical")
        or _count_densities(models, sequences) < _FLOAT32_MIN_DENSITIES
        or lengths.max() > _FLOAT32_MAX_FRAMES
    ):
        return None
    emission, transmat = models.emission.for_common_frames(), models.chain.transmat
    variances = np.broadcast_to(emission.covariances, emission.offsets.shape)
    smallest = min(variances.min(), transmat.min(where=transmat > 0, initial=1))
    if smallest < 1e-20 or variances.max() > 1e20:  # Products could leave the range of float32.
        return None
    scores = score(replace(models, emission=emission), sequences, n_jobs, np.float32)

    # A sum of n terms errs by at most n * eps * sum(abs(terms)). A log-density has three terms per
    # feature, and a score one more per frame. The parameters and the score bound their magnitudes.
    n_terms = 3 * variances.shape[2] + lengths + 8
    per_frame = 3 * (emission.offsets**2 / variances + np.abs(np.log(variances)) + 2).sum(axis=2)
    magnitude = lengths * (per_frame.max(axis=1) + 100) + 4 * np.abs(scores)
    error = np.finfo(np.float32).eps * n_terms * magnitude
    is_finite = np.isfinite(scores)
    scores, error = np.where(is_finite, scores, 0), np.where(is_finite, error, 1e200)
    return scores - error, scores + error


def best_paths(model: Models, sequences: Sequence[Floats]) -> list[Ints]:
    """Each sequence's Viterbi path under one model: (n_frames,), or (n_frames, n_layers).

    Under ``alignment="uniform"`` it is the equal division, since that is the path scored.
    """
    return _decode(inference_of(model.settings).best_paths, model, sequences)


def state_posteriors(model: Models, sequences: Sequence[Floats]) -> list[Floats]:
    """Each frame's state probabilities: (n_frames, n_states), or (n_frames, n_layers, n_states)."""
    results = _decode(inference_of(model.settings).posteriors, model, sequences)
    for posteriors in results:
        posteriors *= posteriors > 1e-75  # `exp_relative` leaves impossible states just above zero.
    return results


def batches(
    sequences: Sequence[Floats], values_per_frame: int, max_sequences: int = _MAX_SEQUENCES
) -> Iterator[tuple[Ints, Floats, Batch]]:
    """Pack sequences of similar length into batches of one bucket: (indices, frames, batch)."""
    lengths = np.array([len(sequence) for sequence in sequences])
    max_frames = within_memory(MAX_VALUES) // values_per_frame
    for indices, _ in group_by_length(lengths, lengths.max(), 2.0, max_frames, max_sequences):
        yield indices, *pack([TrainingSet([sequences[i] for i in indices], np.ones(len(indices)))])


def _count_densities(models: Models, sequences: Sequence[Floats]) -> int:
    return sum(map(len, sequences)) * len(models) * models.settings.densities_per_frame


@np.errstate(all="ignore")  # float32 may overflow, which shows in the score.
def _score_here(models: Models, sequences: Sequence[Floats], dtype: Any) -> Floats:
    """`score` in this process: each batch of sequences under each group of models."""
    settings, n_features = models.settings, sequences[0].shape[1]
    inference, emission = inference_of(settings), models.emission.for_common_frames()
    chain = replace(models.chain, transmat=models.chain.transmat.astype(dtype, copy=False))
    to_fill_cache = CACHED_VALUES // (len(models) * settings.densities_per_frame)
    max_sequences = min(max(to_fill_cache, _MIN_SEQUENCES), _MAX_SEQUENCES)
    # Variational inference holds its whole table, where exact inference holds only a slice.
    values_per_frame = n_features + (settings.densities_per_frame if settings.variational else 0)

    scores = np.empty((len(sequences), len(models)))
    groups: dict[tuple[int, int], Emission] = {}
    for indices, frames, batch in batches(sequences, values_per_frame, max_sequences):
        encoded = emission.encode(frames, batch.present)
        encoded = encoded if dtype is np.float64 else encoded.astype(dtype)
        n_groups = ceil(len(models) / max(inference.models_at_once(batch, n_features), 1))
        # An emission caches its coefficients, so the groups of the last batch are reused.
        bounds = even_parts(len(models), n_groups)
        groups = {part: groups.get(part) or emission.take(slice(*part)) for part in bounds}
        for part, group in groups.items():
            rows = slice(*part)
            scores[indices, rows] = inference.score(chain.take(rows), group, encoded, batch).T
    return scores


def _decode(infer: Callable[..., Any], model: Models, sequences: Sequence[Floats]) -> list[Any]:
    results: list[Any] = [None] * len(sequences)
    values_per_frame = sequences[0].shape[1] + model.settings.densities_per_frame
    for indices, frames, batch in batches(sequences, values_per_frame):
        encoded = model.emission.encode(frames, batch.present)
        by_layer = infer(model.chain, model.emission.for_probes(encoded, batch), encoded, batch)
        for index, result in zip(indices, batch.unpack(by_layer[model.layer_index]), strict=True):
            results[index] = result
    return results
