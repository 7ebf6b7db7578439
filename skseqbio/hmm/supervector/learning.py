"""Training the shared HMMs, on a bounded number of frames drawn from the samples."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from joblib import delayed

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Subject
from skseqbio.hmm.chain import make_topology
from skseqbio.hmm.emissions.gaussian import Gaussian
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.supervector.ranges import Range
from skseqbio.hmm.supervector.reader import Reader
from skseqbio.hmm.supervector.views import View, batches, choose_views
from skseqbio.hmm.training import train
from skseqbio.hmm.workers import count_workers, run

# The states need only cover the data: the linear rule tells the classes apart. More samples,
# frames or iterations than these cost time and gained no accuracy.
_MOST_SAMPLES = 128
_BASE_FRAMES, _FRAMES_PER_STATE = 1000, 24
_ITERATIONS = 2
#: As a share of each feature's variance. A higher floor keeps states from settling on a place.
_VARIANCE_FLOOR = 0.05

_RANGE_FRAMES = 8192
_BATCH_ELEMENTS = 500_000
#: Differences of values from 0 to 1 that are smaller than this are rounding errors.
_ROUNDING = 1e-9


class Design(NamedTuple):
    """The choices of `skseqbio.HMMSupervector`, checked."""

    n_states: int
    n_views: int
    transitions: bool
    relative_variances: bool
    seed: int


def learn_readers(
    samples: Subject, widths: Sequence[int], design: Design, n_jobs: int | None = None
) -> list[Reader]:
    """Choose the views of samples that hold streams of these widths, and train an HMM for each."""
    rng = np.random.default_rng(design.seed)
    samples = _draw_samples(samples)
    frames = zip(samples.sequences, _deal(samples.weights, _RANGE_FRAMES), strict=True)
    ranges = Range.of(np.vstack([own[rng.permutation(len(own))[:n]] for own, n in frames]))
    length = np.quantile(samples.lengths, 0.5, weights=samples.weights, method="inverted_cdf")
    views = choose_views(design.n_views, widths, ranges, length, rng)

    work = sum(samples.lengths) * sum(view.n_features for view in views)
    tasks = (
        delayed(_learn_reader)(samples, view, design, own_rng)
        for view, own_rng in zip(views, rng.spawn(len(views)), strict=True)
    )
    return list(run(tasks, count_workers(n_jobs, work)))


def _learn_reader(samples: Subject, view: View, design: Design, rng: np.random.Generator) -> Reader:
    # Pairs of neighbouring frames show the transitions, and more of the data than longer runs do.
    run_length = 2 if design.transitions else 1
    n_seen = view.length(np.array(samples.lengths)).sum()
    n_frames = min(_BASE_FRAMES + _FRAMES_PER_STATE * design.n_states, 2 * n_seen)
    runs = _draw_runs(samples, view, (n_frames // run_length, run_length), rng)
    ranges = Range.of(runs.reshape(-1, view.n_features), _ROUNDING)
    ranges.clip(runs.mT)

    settings = Settings(
        make_topology("ergodic", design.n_states),
        emission="gaussian",
        covariance_type="diag",
        covariance_pooling=0.0,
        variance_floor=_VARIANCE_FLOOR,
        n_mix=1,
        dof=np.inf,
        alignment="forward",
        max_iter=_ITERATIONS,
        tol=0.0,
        n_init=1,
        seed=int(rng.integers(2**31)),
    )
    model = train([Subject(list(runs), np.ones(len(runs)))], settings)
    emission = cast(Gaussian, model.emission)
    return Reader(
        view, ranges, emission, model.chain, design.transitions, design.relative_variances
    )


def _draw_samples(samples: Subject) -> Subject:
    if len(samples.weights) <= _MOST_SAMPLES:
        return samples
    counts = _deal(samples.weights, _MOST_SAMPLES)
    kept = np.flatnonzero(counts)
    return Subject([samples.sequences[index] for index in kept], 1.0 * counts[kept])


def _draw_runs(
    samples: Subject, view: View, shape: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Runs of a view's frames, of shape (n_runs, run_length, n_features).

    Each sample gives runs in proportion to its weight, however long it is.
    """
    n_runs, run_length = shape
    owners = np.repeat(np.arange(len(samples.weights)), _deal(samples.weights, n_runs))
    lengths = view.length(np.array(samples.lengths))[owners, None]
    starts = rng.integers(np.maximum(lengths - run_length, 0), endpoint=True)
    frames = np.minimum(starts + np.arange(run_length), lengths - 1)

    runs = np.empty((*shape, view.n_features))
    most_frames = _BATCH_ELEMENTS // max(samples.sequences[0].shape[1], view.n_features)
    for indices, batch in batches(samples.sequences, most_frames):
        which, rows = np.nonzero(owners[:, None] == indices)
        runs[which] = view.read(batch).values[rows[:, None], :, frames[which]]
    return runs


def _deal(weights: Floats, n_draws: int) -> Ints:
    """Whole numbers in proportion to ``weights``, which add up to ``n_draws``."""
    ends = weights.cumsum() / weights.sum() * n_draws
    # Halves are common, and rounding errors must not decide which way they go.
    return np.diff(np.floor(ends + 0.499).astype(int), prepend=0)
