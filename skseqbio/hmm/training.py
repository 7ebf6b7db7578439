"""Training many models: first the values that they share, then batches of models with joblib."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import numpy as np
from joblib import delayed
from tqdm import tqdm

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import TrainingSet, make_training_set
from skseqbio.hmm.baum_welch import train_batch
from skseqbio.hmm.emissions import family_of
from skseqbio.hmm.emissions.shared import choose_pooling
from skseqbio.hmm.models import Models
from skseqbio.hmm.scoring import score
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.workers import count_workers, run, within_memory

#: The values in a batch's frames and tables. More would leave the processor's cache.
_BATCH_VALUES = 2_000_000
#: The most positions per real frame in a batch. Less padding would mean more batches.
_MAX_PADDING = 1.5
#: Below this fraction of its capacity, a batch's padding costs less than another batch would.
_SMALL_BATCH = 1 / 8
#: A guess at the iterations that EM needs, used only to decide whether to start workers.
_TYPICAL_ITERATIONS = 20


def train(
    training_sets: Sequence[TrainingSet], settings: Settings, n_jobs: int | None, verbose: int
) -> Models:
    """Fit one model to each training set. ``n_jobs`` changes the result only by rounding."""
    settings, shared = _share(_summarise(training_sets, settings, n_jobs), settings)
    return _train_with_shared(training_sets, settings, shared, n_jobs, verbose)


def score_left_out(
    sequences: Sequence[Floats], owners: Ints, settings: Settings, n_jobs: int | None, verbose: int
) -> tuple[Floats, Bools]:
    """Score each sequence under the models that are trained on all the other sequences.

    ``owners`` gives the model that each sequence trains. A model depends only on its training set
    and on the shared values. Folds with equal shared values therefore have all models in common,
    except the one that loses a sequence.

    Returns
    -------
    scores : ndarray of shape (n_sequences, n_models)
        Minus infinity for a model whose only sequence was left out.
    converged : ndarray of bool
        One value for each model that was trained.
    """

    def training_set(indices: Ints) -> TrainingSet:
        return make_training_set([sequences[int(i)] for i in indices], np.ones(len(indices)))

    members = [np.flatnonzero(owners == owner) for owner in range(owners.max() + 1)]
    whole = [training_set(indices) for indices in members]
    reduced = {
        fold: training_set(members[owner][members[owner] != fold])
        for fold, owner in enumerate(owners)
        if len(members[owner]) > 1
    }
    summaries = _summarise([*whole, *reduced.values()], settings, n_jobs)
    reduced_summaries = dict(zip(reduced, summaries[len(whole) :], strict=True))

    folds_by_shared = defaultdict(list)
    shared_values = {}
    for fold, owner in enumerate(owners):
        own = [reduced_summaries[fold]] if fold in reduced else []
        in_fold = [*summaries[:owner], *own, *summaries[owner + 1 : len(whole)]]
        fold_settings, shared = _share(in_fold, settings)
        key = pickle.dumps((fold_settings.auto_pooling, shared))
        folds_by_shared[key].append(fold)
        shared_values[key] = fold_settings, shared

    scores = np.empty((len(sequences), len(whole)))
    converged = []
    for key, folds in folds_by_shared.items():
        unchanged = [owner for owner in range(len(whole)) if (owners[folds] != owner).any()]
        changed = [fold for fold in folds if fold in reduced]
        needed = [whole[owner] for owner in unchanged] + [reduced[fold] for fold in changed]
        models = _train_with_shared(needed, *shared_values[key], n_jobs, verbose)
        converged.append(models.converged)
        if unchanged:
            probes = [sequences[fold] for fold in folds]
            common = models.take(slice(len(unchanged)))
            scores[np.ix_(folds, unchanged)] = score(common, probes, n_jobs)
        scores[folds, owners[folds]] = -np.inf
        for row, fold in enumerate(changed, start=len(unchanged)):
            scores[fold, owners[fold]] = score(models.take([row]), [sequences[fold]]).item()
    return scores, np.concatenate(converged)


def _summarise(
    training_sets: Sequence[TrainingSet], settings: Settings, n_jobs: int | None
) -> list[Any]:
    summarise = family_of(settings).summarise
    if settings.covariance_pooling == 0:  # Then no frames are clustered, and this is quick.
        return summarise(training_sets, settings)
    order, parts = _map_batches(summarise, training_sets, settings, passes=2, n_jobs=n_jobs)
    summaries = [summary for part in parts for summary in part]
    return [summaries[index] for index in order]


def _share(summaries: Sequence[Any], settings: Settings) -> tuple[Settings, Any]:
    summaries, settings = choose_pooling(summaries, settings)
    return settings, family_of(settings).share(summaries)


def _train_with_shared(
    training_sets: Sequence[TrainingSet],
    settings: Settings,
    shared: Any,
    n_jobs: int | None,
    verbose: int,
) -> Models:
    n_iter = settings.max_iter if settings.tol == 0 else min(settings.max_iter, _TYPICAL_ITERATIONS)
    passes = settings.n_init * n_iter
    order, parts = _map_batches(
        train_batch, training_sets, settings, shared, passes=passes, n_jobs=n_jobs, verbose=verbose
    )
    return parts[0].join(parts[1:]).take(order)


def _map_batches(
    function: Callable[..., Any],
    training_sets: Sequence[TrainingSet],
    settings: Settings,
    *args: Any,
    passes: int,
    n_jobs: int | None,
    verbose: int = 0,
) -> tuple[Ints, list[Any]]:
    """Call ``function`` on each batch; it makes about this many ``passes`` over the frames.

    Returns the index of each training set among the joined results, and the result of each batch.
    """
    # Training holds each frame with its squares, and about four tables.
    n_features = training_sets[0].sequences[0].shape[1]
    values_per_frame = 2 * n_features + 4 * settings.densities_per_frame
    work = passes * values_per_frame * sum(sum(one.lengths) for one in training_sets)
    n_workers = count_workers(n_jobs, work) if len(training_sets) > 1 else 1
    batches = split_into_batches(training_sets, values_per_frame, n_workers)

    tasks = (delayed(function)([training_sets[i] for i in b], settings, *args) for b in batches)
    parts = []
    with tqdm(total=len(training_sets), desc="Training", unit="model", disable=not verbose) as bar:
        for part in run(tasks, n_workers):
            parts.append(part)
            bar.update(len(part))
    return np.argsort(np.concatenate(batches)), parts


def split_into_batches(
    training_sets: Sequence[TrainingSet], values_per_frame: int, n_workers: int = 1
) -> list[list[int]]:
    """Group training sets of similar shape into batches that fit the cache, with little padding."""
    lengths = [training_set.lengths for training_set in training_sets]
    order = sorted(range(len(lengths)), key=lambda index: (len(lengths[index]), lengths[index]))
    total = sum(map(sum, lengths))
    capacity = max(within_memory(_BATCH_VALUES) // values_per_frame, 1)
    n_rounds = ceil(total / capacity / n_workers)
    even_size = total / (n_workers * n_rounds)

    batches: list[list[int]] = [[]]
    # Each model's first sequence is padded to the longest first one in the batch, and so on.
    padded_lengths: list[int] = []
    n_frames = 0
    for index in order:
        own = lengths[index]
        padded_lengths = [*map(max, padded_lengths, own), *own[len(padded_lengths) :]]
        n_positions = sum(padded_lengths) * (len(batches[-1]) + 1)
        is_full = n_frames >= even_size or n_positions > 2 * capacity
        allowed = max(_MAX_PADDING * (n_frames + sum(own)), _SMALL_BATCH * capacity)
        if batches[-1] and (is_full or n_positions > allowed):
            batches.append([])
            padded_lengths, n_frames = own, 0
        batches[-1].append(index)
        n_frames += sum(own)
    return batches
