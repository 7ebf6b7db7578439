"""Training many subjects: cut them into blocks, and give each block to joblib."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import Any

import numpy as np
from joblib import delayed
from tqdm import tqdm

from skseqbio.hmm.batch import Subject
from skseqbio.hmm.baum_welch import train_block
from skseqbio.hmm.emissions import family_of
from skseqbio.hmm.emissions.shared import resolved
from skseqbio.hmm.models import Models
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.workers import block_size, count_workers, run

# Numbers that a block's frames and tables hold, so that they stay in the processor's cache.
_BLOCK_ELEMENTS = 2_000_000
_TABLES_IN_USE = 4
#: A block may hold this many slots for each frame. Less padding would mean more blocks.
_MOST_PADDED = 1.5
#: Below this share of its capacity, a block's padding costs less than another block would.
_SMALL_BLOCK = 1 / 8
# Passes over the frames, by which work is judged worth starting workers for.
_SUMMARY_PASSES, _TYPICAL_ITERATIONS = 2, 20


def train(
    subjects: Sequence[Subject], settings: Settings, n_jobs: int | None = None, verbose: int = 0
) -> Models:
    """Fit one model to each subject.

    Parameters
    ----------
    subjects : sequence of Subject
    settings : Settings
    n_jobs : int, optional
        joblib's number of workers. It changes the result only by rounding.
    verbose : int
        Whether to show a progress bar.

    Returns
    -------
    Models
    """
    summaries, settings = resolved(summarise(subjects, settings, n_jobs), settings)
    shared = family_of(settings).share(summaries)
    return train_with_shared(subjects, settings, shared, n_jobs, verbose)


def summarise(subjects: Sequence[Subject], settings: Settings, n_jobs: int | None) -> list[Any]:
    """Each subject's contribution to what all models share."""
    family = family_of(settings)
    if settings.covariance_pooling == 0:
        return family.summarise(subjects, settings)
    order, parts = _map_blocks(
        family.summarise, subjects, settings, (), _SUMMARY_PASSES, n_jobs, verbose=0
    )
    summaries = [summary for part in parts for summary in part]
    return [summaries[position] for position in order]


def train_with_shared(
    subjects: Sequence[Subject],
    settings: Settings,
    shared: Any,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Models:
    """`train`, given the shared values. No subject then affects another's model."""
    n_iterations = min(
        settings.max_iter, settings.max_iter if settings.tol == 0 else _TYPICAL_ITERATIONS
    )
    passes = settings.n_init * n_iterations
    order, parts = _map_blocks(train_block, subjects, settings, (shared,), passes, n_jobs, verbose)
    return parts[0].join(parts[1:]).take(order)


def cut_blocks(
    subjects: Sequence[Subject], slot_elements: int, n_workers: int = 1
) -> list[list[int]]:
    """Group subjects of like shape, so that a block is small and at most a third padding."""
    lengths = [subject.lengths for subject in subjects]
    order = sorted(range(len(subjects)), key=lambda index: (len(lengths[index]), lengths[index]))
    total = sum(map(sum, lengths))
    capacity = max(block_size(_BLOCK_ELEMENTS) // slot_elements, 1)
    n_rounds = ceil(total / capacity / n_workers)
    even_share = total / (n_workers * n_rounds)

    blocks: list[list[int]] = [[]]
    # A block's subjects are padded to its longest first sequence, its longest second, and so on.
    padded_lengths: list[int] = []
    n_frames = 0
    for index in order:
        own = lengths[index]
        padded_lengths = [*map(max, padded_lengths, own), *own[len(padded_lengths) :]]
        n_slots = sum(padded_lengths) * (len(blocks[-1]) + 1)
        is_full = n_frames >= even_share or n_slots > 2 * capacity
        is_wasteful = n_slots > max(_MOST_PADDED * (n_frames + sum(own)), _SMALL_BLOCK * capacity)
        if blocks[-1] and (is_full or is_wasteful):
            blocks.append([])
            padded_lengths, n_frames = own, 0
        blocks[-1].append(index)
        n_frames += sum(own)
    return blocks


def _map_blocks(
    function: Callable[..., Any],
    subjects: Sequence[Subject],
    settings: Settings,
    extra: tuple[Any, ...],
    passes: int,
    n_jobs: int | None,
    verbose: int,
) -> tuple[Any, list[Any]]:
    """Each block's result, and the position of each subject among the results."""
    n_features = subjects[0].sequences[0].shape[1]
    slot_elements = 2 * n_features + _TABLES_IN_USE * settings.states_per_frame
    n_frames = sum(sum(subject.lengths) for subject in subjects)
    n_workers = count_workers(n_jobs, passes * n_frames * slot_elements) if subjects[1:] else 1
    blocks = cut_blocks(subjects, slot_elements, n_workers)

    tasks = (delayed(function)([subjects[i] for i in block], settings, *extra) for block in blocks)
    parts = []
    with tqdm(total=len(subjects), desc="Training", unit="model", disable=not verbose) as progress:
        for part in run(tasks, n_workers):
            parts.append(part)
            progress.update(len(part))
    return np.argsort(np.concatenate(blocks)), parts
