"""What the models of continuous features share: a scale for the floor, and a pooled spread."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skseqbio.hmm.batch import Subject
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Bools, Floats

#: The automatic variance floor of a model with plenty of frames, as a share of the reference.
LOWEST_FLOOR = 1e-3
_HIGHEST_FLOOR = 0.3
_FLOOR_FRAMES = 4.0


class Scatter(NamedTuple):
    """Sums of squares about the first states' means, and their degrees of freedom a feature."""

    squares: Floats  #: (..., n_features), or (..., n_features, n_features) with cross products
    freedom: Floats  #: (..., n_features)


class Summary(NamedTuple):
    """One subject's weight, mean, sum of squares, minimum and maximum, for each feature."""

    moments: Floats  #: (5, n_features)
    scatter: Scatter | None = None


class Shared(NamedTuple):
    """Values from all training data, for each feature."""

    #: The variance, rounded to a power of two so that one sample more or less seldom changes it.
    reference: Floats
    #: Which features never vary. Their reference is the largest of the others.
    constant: Bools
    #: The mean of a feature that is constant, or that some subject never shows; otherwise zero.
    fill: Floats
    #: The median number of frames of a subject, rounded likewise.
    n_frames: float
    #: The sum of the subjects' scatter, when the models pool it.
    scatter: Scatter | None

    @property
    def total(self) -> float:
        """The reference summed over the features that vary, or 1 if none does."""
        return float(self.reference[~self.constant].sum()) or 1.0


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
    return Summary(np.stack([count, mean, weights @ frames**2, lowest, highest]))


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
    n_frames = float(np.exp2(np.log2(max(np.median(counts.max(axis=1)), 1)).round()))
    return Shared(np.exp2(exponents.round()), constant, fill, n_frames, scatter)


def floor_share(shared: Shared, settings: Settings) -> float:
    """The variance floor, as a share of the reference.

    A few frames, fitted by almost as many means, say little of how far the next sample will lie.
    So the automatic floor rises as they get fewer, unless pooling supplies the variance. All
    models have the same floor, or it would favour some of them.
    """
    if settings.variance_floor is not None:
        return settings.variance_floor
    n_means = settings.n_states * settings.n_mix * (settings.n_layers or 1)
    doubt = min((_FLOOR_FRAMES * n_means / shared.n_frames) ** 2, _HIGHEST_FLOOR)
    return max(doubt * (1 - settings.covariance_pooling), LOWEST_FLOOR)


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
