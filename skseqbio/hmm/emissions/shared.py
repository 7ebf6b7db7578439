"""What all models of continuous features share: the variance floor and the pooled covariance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import TrainingSet
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.settings import Settings

#: The range of the automatic variance floor, as a fraction of a feature's variance. A high floor
#: classifies new samples better when frames are few, but describes the training frames worse.
MIN_FLOOR, _MAX_FLOOR = 1e-3, 0.3
#: With n frames per mean, the automatic floor is ``(_FLOOR_FRAMES / n) ** 2``.
_FLOOR_FRAMES = 4.0
#: Automatic pooling raises it to ``min(_RAISED_FRAMES / n, _RAISED_SEQUENCES / n_sequences)``,
#: since a new sequence differs more from the training ones than their own frames suggest.
_RAISED_FRAMES, _RAISED_SEQUENCES = 10.0, 3.0
#: Automatic pooling needs fewer than this many frames per mean and feature.
_POOLING_MAX_FRAMES = 3.0
#: It also needs this fraction of the variance to lie between the classes' means. Walks have 10% or
#: more there, and gain from pooling. Patches of faces have 2%, and lose.
_POOLING_MIN_BETWEEN = 0.035
#: Automatically pooled variances are at least this times ``span**3 / standard_deviation``. A
#: feature that is seldom on, such as a pixel at a body's edge, would otherwise outweigh the rest
#: whenever it is. A higher value suits walkers with a bag, and a lower one a change of pace.
_SPAN_FLOOR = 0.01
#: An outlier lies this many times the central 90% range beyond that range, which is 160 standard
#: deviations of a Gaussian. Only sentinels should be caught, and no real values.
_OUTLIER_RANGES = 50.0


class Scatter(NamedTuple):
    """Sums of squares about the initial means, and the degrees of freedom of each feature."""

    squares: Floats  #: (..., n_features), or (..., n_features, n_features) with cross products
    degrees_of_freedom: Floats  #: (..., n_features)


class Summary(NamedTuple):
    """What one training set contributes to `Shared`."""

    #: The count, mean, sum of squared deviations, minimum and maximum: (5, n_features).
    moments: Floats
    n_sequences: float
    scatter: Scatter | None = None


class Shared(NamedTuple):
    """Statistics of all training data.

    Variances and counts are rounded to powers of two. One sample more or less then seldom changes
    them, so that leave-one-out can reuse models.
    """

    variances: Floats  #: Of each feature. A constant feature takes the largest of the others.
    constant: Bools
    #: The mean of a feature that is constant or that some training set lacks; otherwise zero.
    fill: Floats
    n_frames: float  #: The median over the training sets.
    n_sequences: float  #: Likewise.
    scatter: Scatter | None  #: Summed over the training sets; None without pooling.
    span: Floats | float  #: Each feature's maximum minus its minimum; zero without pooling.

    @property
    def total_variance(self) -> float:
        """The sum over the features that vary, or 1 if none does."""
        return float(self.variances[~self.constant].sum()) or 1.0


def sort_features(frames: Floats) -> tuple[Floats, Ints]:
    """Each feature's values as a sorted row with NaN last, and the index of its largest value."""
    ordered = np.sort(frames.T)
    return ordered, np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)


def without_outliers(training_set: TrainingSet) -> TrainingSet:
    """Replace sentinels such as -9999 with NaN, so that they do not distort other models."""
    ordered, last = sort_features(np.concatenate(training_set.sequences))
    tail = np.ceil(0.05 * last).astype(int)
    least, low, high, most = ordered[np.arange(len(last)), [0 * last, tail, last - tail, last]]
    margin = np.where(high > low, _OUTLIER_RANGES * (high - low), np.inf)
    low, high = low - margin, high + margin
    if not ((least < low) | (most > high)).any():
        return training_set
    sequences = [np.where((s < low) | (s > high), np.nan, s) for s in training_set.sequences]
    return TrainingSet(sequences, training_set.weights)


def summary_of(training_set: TrainingSet) -> Summary:
    frames = np.concatenate(training_set.sequences)
    weights = np.repeat(training_set.weights, training_set.lengths)
    lowest, highest = np.fmin.reduce(frames), np.fmax.reduce(frames)
    missing = np.isnan(frames)
    frames[missing] = 0
    count = weights @ ~missing
    mean = ratio(weights @ frames, count)
    frames -= mean
    frames[missing] = 0
    moments = np.stack([count, mean, weights @ frames**2, lowest, highest])
    return Summary(moments, training_set.weights.sum())


def with_scatter(summaries: Sequence[Summary], scatter: Scatter) -> list[Summary]:
    """Give each summary its own row of ``scatter``."""
    rows = zip(summaries, *scatter, strict=True)
    return [summary._replace(scatter=Scatter(*row)) for summary, *row in rows]


def combine(summaries: Sequence[Summary]) -> Shared:
    counts, means, squares, lows, highs = np.stack([s.moments for s in summaries], axis=1)
    total = counts.sum(axis=0)
    mean = ratio((counts * means).sum(axis=0), total)
    variance = ratio((squares + counts * (means - mean) ** 2).sum(axis=0), total)

    low, high = np.nan_to_num(np.fmin.reduce(lows)), np.nan_to_num(np.fmax.reduce(highs))
    constant = (high - low <= 4 * np.spacing(np.abs(high))) | (variance < 1e-200)
    exponents = np.log2(np.where(constant, 1, variance))
    exponents[constant] = 0 if constant.all() else exponents[~constant].max()
    fill = np.where(constant, low, np.where(counts.all(axis=0), 0, mean))
    sizes = np.median([counts.max(axis=1), [s.n_sequences for s in summaries]], axis=1)
    n_frames, n_sequences = np.exp2(np.log2(np.maximum(sizes, 1)).round()).tolist()

    scatter, span = None, 0.0
    if scatters := [s.scatter for s in summaries if s.scatter is not None]:
        scatter = Scatter(*(np.sum(field, axis=0) for field in zip(*scatters, strict=True)))
        span = high - low
    return Shared(np.exp2(exponents.round()), constant, fill, n_frames, n_sequences, scatter, span)


def choose_pooling(summaries: Sequence[Any], settings: Settings) -> tuple[Sequence[Any], Settings]:
    """Resolve ``covariance_pooling="auto"`` to 0 or 1, and update the summaries to match."""
    # A single model is compared with no other, so it should describe its frames as they are.
    if not settings.auto_pooling or len(summaries) == 1:
        return summaries, settings._replace(auto_pooling=False)
    if not _pooling_pays(summaries, settings):
        return summaries, settings
    # The scatter about each class's overall mean needs no states, and classifies as well.
    pooled = [s._replace(scatter=Scatter(s.moments[2], s.moments[0])) for s in summaries]
    return pooled, settings._replace(covariance_pooling=1.0)


def _pooling_pays(summaries: Sequence[Summary], settings: Settings) -> bool:
    """Whether frames are too few to estimate each state's variances, and the classes' means differ.

    Where the means are alike, the variances tell the classes apart and must not be pooled.
    """
    counts, means, squares = np.stack([s.moments[:3] for s in summaries], axis=1)
    enough = _POOLING_MAX_FRAMES * settings.n_means * counts.shape[1]
    is_diagonal = settings.covariance_type in ("diag", "spherical")
    if not is_diagonal or np.median(counts.max(axis=1)) >= enough:
        return False
    mean = ratio((counts * means).sum(axis=0), counts.sum(axis=0))
    between = (counts * (means - mean) ** 2).sum(axis=0) * len(counts) / (len(counts) - 1)
    varies = ~combine(summaries).constant
    fractions = between[varies] / (between + squares.sum(axis=0))[varies]
    return bool(fractions.sum() > _POOLING_MIN_BETWEEN * len(fractions))


def relative_floor(shared: Shared, settings: Settings) -> float:
    """The variance floor, as a fraction of a feature's variance.

    The automatic floor rises as the frames per mean get fewer, unless pooling supplies the
    variance. All models have the same floor, or it would favour some of them.
    """
    if settings.variance_floor is not None:
        return settings.variance_floor
    frames_per_mean = shared.n_frames / settings.n_means
    floor = (_FLOOR_FRAMES / frames_per_mean) ** 2
    if settings.auto_pooling:
        raised = min(_RAISED_FRAMES / frames_per_mean, _RAISED_SEQUENCES / shared.n_sequences)
        floor = max(floor, raised)
    return max(min(floor, _MAX_FLOOR) * (1 - settings.covariance_pooling), MIN_FLOOR)


def feature_floors(shared: Shared, settings: Settings) -> Floats:
    """The smallest variance of each feature. A constant one gets no sharper density than others."""
    floors = np.where(shared.constant, 1.0, relative_floor(shared, settings)) * shared.variances
    if settings.auto_pooling and settings.covariance_pooling and settings.variance_floor is None:
        span_in_deviations = shared.span / np.sqrt(shared.variances)
        return np.maximum(floors, _SPAN_FLOOR * span_in_deviations * shared.span**2)
    return floors


def centre(
    frames: Floats, weights: Floats, fill: Floats | float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Each model's mean frame, the deviations from it, and a mask that is 1 for observed values.

    A deviation is zero where a value is missing. If none is missing, the mask is one feature wide.
    """
    missing = np.isnan(frames)
    observed = (weights > 0)[:, :, None] * 1.0
    if missing.any():
        observed, frames = observed * ~missing, np.where(missing, 0, frames)
    origin = ratio((weights[:, None] @ frames)[:, 0], (weights[:, None] @ observed)[:, 0], fill)
    deviations = frames - origin[:, None]
    deviations *= observed
    return origin, deviations, observed


def standardise(deviations: Floats, weights: Floats, each_feature: bool) -> Floats:
    """Scale deviations to unit variance, either feature by feature or all by one factor."""
    variance = ratio(weights[:, None] @ deviations**2, weights.sum(axis=1)[:, None, None])
    if not each_feature:
        variance = variance.mean(axis=2, keepdims=True)
    return deviations / np.sqrt(np.where(variance > 0, variance, 1))
