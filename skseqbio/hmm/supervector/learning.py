"""Choosing the views, and training their models on a bounded number of frames."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import TrainingSet
from skseqbio.hmm.emissions.diagonal import Diagonal
from skseqbio.hmm.logspace import softmax
from skseqbio.hmm.segmentation import k_means, one_hot
from skseqbio.hmm.supervector import screening
from skseqbio.hmm.supervector.scaling import Scaler
from skseqbio.hmm.supervector.vectors import SharedModel
from skseqbio.hmm.supervector.view_model import ViewModel, log_densities, moments
from skseqbio.hmm.supervector.views import (
    FrameView,
    LengthView,
    View,
    balance_streams,
    choose_views,
)

#: A subset of the samples is enough to place the states, since the linear classifier, which sees
#: all samples, tells the classes apart.
_MAX_SAMPLES = 128
_SCALER_FRAMES = 8192  # The number of frames from which quantiles are estimated.
#: The floor is this share of each feature's variance. A lower floor lets states collapse on points.
_VARIANCE_FLOOR = 0.05
#: States that start at random frames have this share of each feature's variance.
_FIRST_VARIANCE = 0.25
_ROUNDING = 1e-10  # A smaller variance of scaled values is a rounding error.
#: The channels that differ between classes get views of their own if they are at most this share.
_FEW_CHANNELS = 0.5
#: If lengths differ between classes, this share more views read them. One would count too little.
_LENGTH_SHARE = 0.25


class Design(NamedTuple):
    """The validated parameters of `skseqbio.HMMSupervector`."""

    n_states: int
    n_views: int
    transitions: bool
    relative_variances: bool
    seed: int


class Labelled(NamedTuple):
    """Distinct sequences, and their classes as numbers from zero."""

    sequences: Sequence[Floats]
    classes: Ints


class _Start(NamedTuple):
    """The first states, for frames that have been standardised."""

    means: Floats  #: Shape (n_states, n_features).
    variances: Floats | float  #: The same in all states.
    prior_variances: Floats | float


def _random_frames(points: Floats, n_states: int, rng: np.random.Generator) -> _Start:
    return _Start(points[rng.choice(len(points), n_states, replace=False)], _FIRST_VARIANCE, 1.0)


def _cluster_centres(points: Floats, n_states: int, rng: np.random.Generator) -> _Start:
    weights, order = np.ones((1, len(points))), np.arange(len(points))
    clusters = k_means(points[None].astype(float), weights, order, n_states, rng)
    (members,) = one_hot(clusters, n_states).astype(points.dtype)
    means = members @ points / members.sum(axis=1, keepdims=True).clip(1)
    within = ((points - means[clusters[0]]) ** 2).mean(axis=0).clip(_VARIANCE_FLOOR)
    return _Start(means, within, within)


class _Training(NamedTuple):
    start: Callable[[Floats, int, np.random.Generator], _Start]
    frames_per_state: int
    n_iterations: int


# Among many views the bad luck of a random start averages out, and k-means would take most of a
# small fit's time. The single view of plain frames is more accurate with k-means.
_FOR_WINDOWS, _FOR_FRAMES = _Training(_random_frames, 48, 3), _Training(_cluster_centres, 32, 2)


def learn_model(
    samples: TrainingSet, widths: Sequence[int], design: Design, labelled: Labelled | None = None
) -> SharedModel:
    """Learn the shared model of samples that hold streams of these widths.

    Labels are used only to add views of the channels, or the length, in which the classes differ.
    """
    rng = np.random.default_rng(design.seed)
    samples = _draw_samples(samples)
    counts = zip(samples.sequences, _apportion(samples.weights, _SCALER_FRAMES), strict=True)
    frames = np.vstack([own[rng.permutation(len(own))[:n]] for own, n in counts])
    length = np.quantile(samples.lengths, 0.5, weights=samples.weights, method="inverted_cdf")
    scaler = Scaler.fit(frames, int(length), for_windows=design.n_views > 0)

    views = _choose_views(scaler, widths, design.n_views, labelled, rng)
    training = _FOR_WINDOWS if scaler.for_windows else _FOR_FRAMES
    # Pairs of neighbouring frames show the transitions, and cover more of the data than long runs.
    shape = training.frames_per_state * design.n_states, 2 if design.transitions else 1
    runs = _draw_runs(samples, scaler, views, shape, rng)
    view_models = [
        _train(view, own, design, training, rng) for view, own in zip(views, runs, strict=True)
    ]
    return SharedModel(scaler, view_models)


def _choose_views(
    scaler: Scaler,
    widths: Sequence[int],
    n_views: int,
    labelled: Labelled | None,
    rng: np.random.Generator,
) -> list[View]:
    channels = balance_streams(widths)
    channels = channels[scaler.varies[channels]] if scaler.varies.any() else channels[:1]
    if not n_views:
        return [FrameView(channels)]
    views = choose_views(n_views, channels, sum(widths), scaler.usual_length, rng)
    if labelled and (few := int(_FEW_CHANNELS * scaler.varies.sum())):
        useful = np.flatnonzero(screening.channels_that_differ(*labelled, scaler))
        if 0 < len(useful) <= few:
            views += choose_views(len(views), useful, sum(widths), scaler.usual_length, rng)
    if labelled and screening.lengths_differ(*labelled):
        views += [LengthView(channels)] * ceil(_LENGTH_SHARE * len(views))
    return views


def _train(
    view: View, runs: Floats, design: Design, training: _Training, rng: np.random.Generator
) -> ViewModel:
    """A few iterations of EM for a Gaussian mixture, on (n_runs, run_length, n_features)."""
    frames = runs.reshape(-1, runs.shape[2])
    observed = ~np.isnan(frames)
    n_observed = observed.sum(axis=0, dtype=np.float32).clip(1)
    origin = np.where(observed, frames, 0).sum(axis=0, keepdims=True) / n_observed
    centred = np.where(observed, frames - origin, 0)
    spread = (centred**2).sum(axis=0) / n_observed
    spread[spread < _ROUNDING] = 1  # Any variance will do for a constant feature.

    start = training.start(centred / np.sqrt(spread), design.n_states, rng)
    means = start.means[None] * np.sqrt(spread)
    variances = np.broadcast_to(start.variances * spread, means.shape)
    shares = np.ones(design.n_states, np.float32)
    encoded = Diagonal().encode(frames[None], origin, np.ones((1, len(frames)), bool))
    for _ in range(training.n_iterations):
        table = log_densities(encoded, means, variances, temperature=1)
        posteriors = softmax(table + np.log(shares)[:, None], axis=1)
        counts, _, first, second = moments(encoded, means, posteriors)
        # The prior weighs as much as one more frame.
        shifts = first / (counts + 1)
        means = means + shifts
        variances = (second - shifts * first + start.prior_variances * spread) / (counts + 1)
        variances = np.maximum(variances, _VARIANCE_FLOOR * spread)
        shares = (posteriors[0].sum(axis=1) + 1) / (len(frames) + design.n_states)

    transmat = None
    if design.transitions:
        moves = posteriors[0, :, 0::2] @ posteriors[0, :, 1::2].T + shares
        transmat = moves / moves.sum(axis=1, keepdims=True)
    return ViewModel(view, origin, means, variances, shares, transmat, design.relative_variances)


def _draw_samples(samples: TrainingSet) -> TrainingSet:
    if len(samples.weights) <= _MAX_SAMPLES:
        return samples
    counts = _apportion(samples.weights, _MAX_SAMPLES)
    kept = np.flatnonzero(counts)
    return TrainingSet([samples.sequences[index] for index in kept], 1.0 * counts[kept])


def _draw_runs(
    samples: TrainingSet,
    scaler: Scaler,
    views: list[View],
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> list[Floats]:
    """For each view, runs of its frames, of shape (n_runs, run_length, n_features).

    Each sample gives runs in proportion to its weight, however long it is.
    """
    n_runs, run_length = shape
    owners = np.repeat(np.arange(len(samples.weights)), _apportion(samples.weights, n_runs))
    places = rng.random((len(views), n_runs, 1))
    runs = [np.empty((*shape, len(view.feature_channels)), np.float32) for view in views]
    for indices, scaled in scaler.batches(samples.sequences):
        which, rows = np.nonzero(owners[:, None] == indices)
        for view, own_places, own_runs in zip(views, places, runs, strict=True):
            values, lengths = view.read(scaled)
            lengths = lengths[rows, None]
            starts = (own_places[which] * np.maximum(lengths - run_length + 1, 1)).astype(int)
            frames = np.minimum(starts + np.arange(run_length), lengths - 1)
            own_runs[which] = values[rows[:, None], :, frames]
    return runs


def _apportion(weights: Floats, n_draws: int) -> Ints:
    """Whole numbers in proportion to ``weights``, which add up to ``n_draws``."""
    ends = weights.cumsum() / weights.sum() * n_draws
    # Halves are common, and rounding errors must not decide which way they go.
    return np.diff(np.floor(ends + 0.499).astype(int), prepend=0)
