"""What the models of continuous features share: a scale for the floor, and a pooled spread."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats
from skseqbio.hmm.batch import Subject
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.settings import Settings

#: The automatic variance floor of a model with plenty of frames, as a share of the reference.
LOWEST_FLOOR = 1e-3
_HIGHEST_FLOOR = 0.3
_FLOOR_FRAMES = 4.0
# Under automatic pooling the floor is this many frames over those of a state, or if less this many
# sequences over those of a subject: the next sequence strays further than the frames of a few show.
_CAUTIOUS_FRAMES, _CAUTIOUS_SEQUENCES = 10.0, 3.0
# Automatic pooling needs fewer frames than this for each state and feature, and subjects whose
# means hold this share of the variance. Walks have 10% and more there; patches of faces have 2%.
_POOLED_FRAMES, _POOLED_SHARE = 3.0, 0.035
#: Pooled variances are then at least this times ``span³ / deviation``. A feature that is seldom on,
#: such as a pixel at a body's edge, would otherwise outweigh the rest whenever it is. A higher
#: value bears a load better, and a change of pace worse.
_RANGE_FLOOR = 0.01
# A value is wild if it lies this many spans of a subject's usual values beyond them: 160 standard
# deviations of a Gaussian.
_UNUSUAL_SHARE, _WILD_SPANS = 0.05, 50.0


class Scatter(NamedTuple):
    """Sums of squares about the first states' means, and their degrees of freedom a feature."""

    squares: Floats  #: (..., n_features), or (..., n_features, n_features) with cross products
    freedom: Floats  #: (..., n_features)


class Summary(NamedTuple):
    """One subject's weight, mean, sum of squares, minimum and maximum, for each feature."""

    moments: Floats  #: (5, n_features)
    n_sequences: float
    scatter: Scatter | None = None


class Shared(NamedTuple):
    """Values from all training data, for each feature."""

    #: The variance, rounded to a power of two so that one sample more or less seldom changes it.
    reference: Floats
    #: Which features never vary. Their reference is the largest of the others.
    constant: Bools
    #: The mean of a feature that is constant, or that some subject never shows; otherwise zero.
    fill: Floats
    #: The median numbers of frames and sequences of a subject, rounded likewise.
    n_frames: float
    n_sequences: float
    #: The sum of the subjects' scatter, when the models pool it.
    scatter: Scatter | None
    #: The largest value less the smallest, when they do.
    span: Floats | float

    @property
    def total(self) -> float:
        """The reference summed over the features that vary, or 1 if none does."""
        return float(self.reference[~self.constant].sum()) or 1.0


def tamed(subject: Subject) -> Subject:
    """The subject with wild values, such as -9999, as missing, so that they set no shared scale."""
    ordered = np.sort(np.concatenate(subject.sequences).T)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    unusual = np.ceil(_UNUSUAL_SHARE * last).astype(int)
    least, low, high, most = ordered[
        np.arange(len(last)), [0 * last, unusual, last - unusual, last]
    ]
    margin = np.where(high > low, _WILD_SPANS * (high - low), np.inf)
    low, high = low - margin, high + margin
    if not ((least < low) | (most > high)).any():
        return subject
    sequences = [np.where((s < low) | (s > high), np.nan, s) for s in subject.sequences]
    return Subject(sequences, subject.weights)


def summarise(subject: Subject) -> Summary:
    """The moments of one subject's frames, without the missing values."""
    frames = np.concatenate(subject.sequences)
    weights = np.repeat(subject.weights, subject.lengths)
    lowest, highest = np.fmin.reduce(frames), np.fmax.reduce(frames)
    missing = np.isnan(frames)
    frames[missing] = 0
    count = weights @ ~missing
    mean = ratio(weights @ frames, count)
    frames -= mean
    frames[missing] = 0
    return Summary(
        np.stack([count, mean, weights @ frames**2, lowest, highest]), subject.weights.sum()
    )


def share(summaries: Sequence[Summary]) -> Shared:
    """Combine the subjects' summaries."""
    counts, means, squares, lows, highs = np.stack([s.moments for s in summaries], axis=1)
    total = counts.sum(axis=0)
    mean = ratio((counts * means).sum(axis=0), total)
    variance = ratio((squares + counts * (means - mean) ** 2).sum(axis=0), total)

    low, high = np.nan_to_num(np.fmin.reduce(lows)), np.nan_to_num(np.fmax.reduce(highs))
    constant = (high - low <= 4 * np.spacing(np.abs(high))) | (variance < 1e-200)
    exponents = np.log2(np.where(constant, 1, variance))
    exponents[constant] = 0 if constant.all() else exponents[~constant].max()
    fill = np.where(constant, low, np.where(counts.all(axis=0), 0, mean))

    parts = [s.scatter for s in summaries if s.scatter is not None]
    scatter = (
        Scatter(*(np.sum(column, axis=0) for column in zip(*parts, strict=True))) if parts else None
    )
    sizes = np.median([counts.max(axis=1), [s.n_sequences for s in summaries]], axis=1)
    n_frames, n_sequences = np.exp2(np.log2(np.maximum(sizes, 1)).round()).tolist()
    span = high - low if parts else 0.0
    return Shared(np.exp2(exponents.round()), constant, fill, n_frames, n_sequences, scatter, span)


def resolved(summaries: Sequence[Any], settings: Settings) -> tuple[Sequence[Any], Settings]:
    """The summaries and settings, with an automatic pooling made all or none."""
    # A lone model is told from no other, and should describe its frames as they are.
    if not settings.is_cautious or len(summaries) == 1:
        return summaries, settings._replace(is_cautious=False)
    if not _pooling_pays(summaries, settings):
        return summaries, settings
    # Each subject's spread about its own mean needs no states, and suits probes as well.
    pooled = [s._replace(scatter=Scatter(s.moments[2], s.moments[0])) for s in summaries]
    return pooled, settings._replace(covariance_pooling=1.0)


def _pooling_pays(summaries: Sequence[Summary], settings: Settings) -> bool:
    """Whether frames are too few for each state's own variances, and the means tell much.

    Where the subjects' means are alike, their variances tell them apart and must stay their own.
    """
    counts, means, squares = np.stack([s.moments[:3] for s in summaries], axis=1)
    are_few = np.median(counts.max(axis=1)) < _POOLED_FRAMES * settings.n_means * counts.shape[1]
    if not are_few or settings.covariance_type not in ("diag", "spherical"):
        return False
    mean = ratio((counts * means).sum(axis=0), counts.sum(axis=0))
    between = (counts * (means - mean) ** 2).sum(axis=0) * len(counts) / (len(counts) - 1)
    varies = ~share(summaries).constant
    shares = between[varies] / (between + squares.sum(axis=0))[varies]
    return bool(shares.sum() > _POOLED_SHARE * len(shares))


def floor_share(shared: Shared, settings: Settings) -> float:
    """The variance floor, as a share of the reference.

    A few frames, fitted by almost as many means, say little of how far the next sample will lie.
    So the automatic floor rises as they get fewer, unless pooling supplies the variance. All
    models have the same floor, or it would favour some of them.
    """
    if settings.variance_floor is not None:
        return settings.variance_floor
    frames_each = shared.n_frames / settings.n_means
    doubt = (_FLOOR_FRAMES / frames_each) ** 2
    if settings.is_cautious:
        doubt = max(
            doubt, min(_CAUTIOUS_FRAMES / frames_each, _CAUTIOUS_SEQUENCES / shared.n_sequences)
        )
    return max(min(doubt, _HIGHEST_FLOOR) * (1 - settings.covariance_pooling), LOWEST_FLOOR)


def feature_floors(shared: Shared, settings: Settings) -> Floats:
    """The least variance of each feature. A constant one gets no sharper density than others."""
    floors = np.where(shared.constant, 1.0, floor_share(shared, settings)) * shared.reference
    if settings.is_cautious and settings.covariance_pooling and settings.variance_floor is None:
        rarity = shared.span / np.sqrt(shared.reference)
        return np.maximum(floors, _RANGE_FLOOR * rarity * shared.span**2)
    return floors


def centre(
    frames: Floats, weights: Floats, fill: Floats | float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Each model's mean frame, the deviations from it, and 1 or 0 for each value observed or not.

    A deviation is zero where a value is missing. With none missing the mask is one feature wide.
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
    """Scale deviations to unit spread, feature by feature or all alike."""
    variance = ratio(weights[:, None] @ deviations**2, weights.sum(axis=1)[:, None, None])
    if not each_feature:
        variance = variance.mean(axis=2, keepdims=True)
    return deviations / np.sqrt(np.where(variance > 0, variance, 1))
