"""Covariances without cross terms, shape (n_models, n_components or 1, n_features or 1).

Frames are encoded as ``[x², x, 1]``, followed by an indicator for each missing value if there is
any. Densities and sufficient statistics are then one matrix product each.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats
from skseqbio.hmm.emissions.base import project, ratio
from skseqbio.hmm.emissions.shared import Scatter, Shared, feature_floors, floor_share
from skseqbio.hmm.settings import Settings

LOG_2PI = np.log(2 * np.pi)


class Distances(NamedTuple):
    """Terms of a density over the observed features, broadcasting to (n_models, rows, n_slots)."""

    squared: Floats  #: squared Mahalanobis distance
    log_determinant: Floats
    n_observed: Floats


class Moments(NamedTuple):
    """Weighted sums of the deviations from each component's current mean."""

    weight: Floats  #: of the posteriors: (n_models, n_components, n_features or 1)
    mass: Floats  #: of the frames' pulls, which for a Gaussian are the posteriors
    first: Floats  #: (n_models, n_components, n_features)
    second: Floats  #: shaped as the covariances, but with every feature


class Diagonal:
    """A variance for each feature."""

    #: Whether a feature's unit is its own, so that clustering should scale each one.
    scales_each_feature = True
    #: Whether all the components of a model have one covariance.
    is_tied = False

    def encode(self, frames: Floats, origin: Floats, present: Bools) -> Floats:
        """Frames, relative to ``origin``, in the form that the other methods read."""
        width = frames.shape[2]
        missing = np.isnan(frames)
        has_gaps = missing.any()
        shape = (len(frames), (3 if has_gaps else 2) * width + 1, frames.shape[1])
        encoded = np.empty(shape, frames.dtype).swapaxes(1, 2)  # slots last, as in the frames
        deviations = encoded[:, :, width : 2 * width]
        np.subtract(frames, origin[:, None], out=deviations)
        if has_gaps:
            deviations[missing] = 0
            encoded[:, :, 2 * width + 1 :] = missing
        np.square(deviations, out=encoded[:, :, :width])
        encoded[:, :, 2 * width] = 1
        if not present.all():
            encoded[~present] = 0
        return encoded

    def decode(self, encoded: Floats, n_features: int) -> tuple[Floats, Floats]:
        """The centred frames, zero where missing, and 1 or 0 for each value observed or not."""
        _, frames, flags = np.split(encoded, [n_features, 2 * n_features], axis=2)
        return frames, _observed(flags)

    def log_gaussian(self, means: Floats, covariances: Floats) -> Callable[[Floats], Floats]:
        """A function from encoded frames to Gaussian log-densities."""
        normaliser = np.log(covariances) + LOG_2PI
        return quadratic(means, -0.5 / covariances, -0.5 * normaliser)

    def distances(self, means: Floats, covariances: Floats) -> Callable[[Floats], Distances]:
        """A function from encoded frames to the terms of any elliptical density."""
        width = means.shape[2]
        squared = quadratic(means, 1 / covariances, 0.0)
        log_variances = _sum_unless_missing(np.broadcast_to(np.log(covariances), means.shape))

        def measure(encoded: Floats) -> Distances:
            flags = encoded[:, :, 2 * width :]
            return Distances(
                np.maximum(squared(encoded), 0),
                project(log_variances[:, :, : flags.shape[2]], flags),
                (width * flags[:, :, 0] - flags[:, :, 1:].sum(axis=2))[:, None],
            )

        return measure

    def moments(
        self, encoded: Floats, means: Floats, covariances: Floats, posteriors: Floats, pulls: Floats
    ) -> Moments:
        """Sufficient statistics about ``means``."""
        width = means.shape[2]
        squares, sums, flags = np.split(pulls @ encoded, [width, 2 * width], axis=2)
        mass = _observed(flags)
        count = mass if pulls is posteriors else _observed(posteriors @ encoded[:, :, 2 * width :])
        first = sums - mass * means
        return Moments(count, mass, first, squares - means * (sums + first))

    def products(self, left: Floats, right: Floats) -> Floats:
        """Sum over axis -2 of the products that this kind of covariance keeps."""
        return np.einsum("...fd,...fd->...d", left, right)

    def from_variances(self, variances: Floats) -> Floats:
        """Covariances with these variances and no correlation."""
        return variances

    def own_frames(self, n_features: int) -> float:
        """How many frames of its model's average spread each component is given as a prior."""
        return 1.0

    def own_target(self, scatter: Scatter, shared: Shared) -> Floats:
        """A model's average spread within its first states."""
        return ratio(scatter.squares, scatter.freedom, shared.reference)

    def pooled_target(self, scatter: Scatter, shared: Shared) -> Floats:
        """The average spread within the first states of all models."""
        return self.own_target(scatter, shared)

    def average(self, squares: Floats, count: Floats) -> Floats:
        """The covariances that sums of squares and their counts give."""
        return squares / count

    def spread_over(self, values: Floats) -> Floats:
        """Give values of shape (..., n_features or 1) the axes of a covariance."""
        return values

    def floored(self, covariances: Floats, shared: Shared, settings: Settings) -> Floats:
        """The most likely covariances that are no narrower than the floor."""
        return np.maximum(covariances, feature_floors(shared, settings))

    def divergence(self, covariances: Floats, target: Floats) -> Floats:
        """KL divergence from the Gaussian of ``target``, shape (n_models, n_components)."""
        quotient = target / covariances
        return 0.5 * (quotient - np.log(quotient) - 1).sum(axis=2)

    def colour(self, noise: Floats, covariance: Floats) -> Floats:
        """Give standard normal rows one component's covariance."""
        return noise * np.sqrt(covariance)

    def n_parameters(self, n_features: int) -> int:
        """The free parameters of one covariance."""
        return n_features

    def shown(self, covariances: Floats) -> Floats:
        """Covariances in the shape that users know."""
        return covariances


class Spherical(Diagonal):
    """One variance for all features."""

    scales_each_feature = False

    def own_target(self, scatter: Scatter, shared: Shared) -> Floats:
        variances = super().own_target(scatter, shared)
        return np.broadcast_to(variances.mean(axis=-1, keepdims=True), variances.shape)

    def average(self, squares: Floats, count: Floats) -> Floats:
        return squares.mean(axis=-1, keepdims=True) / count.mean(axis=-1, keepdims=True)

    def floored(self, covariances: Floats, shared: Shared, settings: Settings) -> Floats:
        floor = floor_share(shared, settings) * shared.total / len(shared.reference)
        return np.maximum(covariances[..., :1], floor)

    def n_parameters(self, n_features: int) -> int:
        return 1

    def shown(self, covariances: Floats) -> Floats:
        return covariances[..., 0]


def quadratic(
    means: Floats, factors: Floats, offsets: Floats | float
) -> Callable[[Floats], Floats]:
    """A function that sums ``factors * (x - means)² + offsets`` over the observed features."""
    factors = np.broadcast_to(factors, means.shape)
    slopes = factors * means
    constants = slopes * means + offsets
    complete = np.concatenate([factors, -2 * slopes, constants.sum(axis=2, keepdims=True)], axis=2)

    @cache
    def coefficients(n_columns: int, dtype: np.dtype[Any]) -> Floats:
        has_gaps = n_columns > complete.shape[2]
        return (np.dstack([complete, -constants]) if has_gaps else complete).astype(
            dtype, copy=False
        )

    return lambda encoded: project(coefficients(encoded.shape[2], encoded.dtype), encoded)


def _sum_unless_missing(terms: Floats) -> Floats:
    return np.concatenate([terms.sum(axis=2, keepdims=True), -terms], axis=2)


def _observed(flags: Floats) -> Floats:
    """From sums over ``[1, missing...]`` to the weight behind each feature."""
    if flags.shape[2] == 1:
        return flags
    weight = flags[:, :, :1] - flags[:, :, 1:]
    return weight * (weight > 1e-9 * flags[:, :, :1])  # the rest is cancellation
