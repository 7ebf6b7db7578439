"""Diagonal and spherical covariances, shape (n_models, n_components or 1, n_features or 1).

Frames are encoded as ``[x², x, 1]``, followed by an indicator for each feature if any value is
missing. Densities and sufficient statistics are then one matrix product each.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats
from skseqbio.hmm.emissions.base import project, ratio
from skseqbio.hmm.emissions.shared import Scatter, Shared, feature_floors, relative_floor
from skseqbio.hmm.settings import Settings

LOG_2PI = np.log(2 * np.pi)


class Distances(NamedTuple):
    """Terms of a density over the observed features: (n_models, n_components, n_positions)."""

    squared: Floats  #: squared Mahalanobis distance
    log_determinant: Floats
    n_observed: Floats


class Moments(NamedTuple):
    """Weighted sums of the deviations from each component's current mean."""

    weight: Floats  #: The sum of the posteriors: (n_models, n_components, n_features or 1).
    mass: Floats  #: The sum of the scaled posteriors, which differs only for Student-t.
    first: Floats  #: (n_models, n_components, n_features)
    second: Floats  #: Shaped as the covariances, but with every feature.


class Diagonal:
    """A variance for each feature. The other covariance types override what differs."""

    #: Whether each feature has a scale of its own, so that clustering should standardise each.
    scales_each_feature = True
    #: Whether all the components of a model have one covariance.
    is_tied = False

    def encode(self, frames: Floats, origin: Floats, present: Bools) -> Floats:
        """Frames, relative to ``origin``, in the form that the other methods read."""
        width = frames.shape[2]
        missing = np.isnan(frames)
        has_gaps = missing.any()
        shape = (len(frames), (3 if has_gaps else 2) * width + 1, frames.shape[1])
        encoded = np.empty(shape, frames.dtype).mT  # The memory order of `pack`.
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
        """The centred frames, zero where missing, and a mask that is 1 for observed values."""
        _, frames, flags = np.split(encoded, [n_features, 2 * n_features], axis=2)
        return frames, _observed(flags)

    def log_gaussian(self, means: Floats, covariances: Floats) -> Callable[[Floats], Floats]:
        """A function from encoded frames to Gaussian log-densities."""
        normaliser = np.log(covariances) + LOG_2PI
        return quadratic(means, -0.5 / covariances, -0.5 * normaliser)

    def distances(self, means: Floats, covariances: Floats) -> Callable[[Floats], Distances]:
        """A function from encoded frames to the terms of a Gaussian or Student-t density."""
        width = means.shape[2]
        squared = quadratic(means, 1 / covariances, 0.0)
        # Times the flags [1, missing...], these give the sum over the observed features.
        logs = np.broadcast_to(np.log(covariances), means.shape)
        log_variances = np.concatenate([logs.sum(axis=2, keepdims=True), -logs], axis=2)

        def measure(encoded: Floats) -> Distances:
            flags = encoded[:, :, 2 * width :]
            return Distances(
                np.maximum(squared(encoded), 0),
                project(log_variances[:, :, : flags.shape[2]], flags),
                (width * flags[:, :, 0] - flags[:, :, 1:].sum(axis=2))[:, None],
            )

        return measure

    def moments(
        self,
        encoded: Floats,
        means: Floats,
        covariances: Floats,
        posteriors: Floats,
        scaled: Floats,
    ) -> Moments:
        """Sufficient statistics about ``means``. Frames count with their ``scaled`` posteriors."""
        width = means.shape[2]
        squares, sums, flags = np.split(scaled @ encoded, [width, 2 * width], axis=2)
        mass = _observed(flags)
        count = mass if scaled is posteriors else _observed(posteriors @ encoded[:, :, 2 * width :])
        first = sums - mass * means
        return Moments(count, mass, first, squares - means * (sums + first))

    def products(self, left: Floats, right: Floats) -> Floats:
        """Sum over axis -2 of the products that this kind of covariance keeps."""
        return np.einsum("...fd,...fd->...d", left, right)

    def prior_frames(self, n_features: int) -> float:
        """The weight of `own_target` in each component's prior, in frames."""
        return 1.0

    def own_target(self, scatter: Scatter, shared: Shared) -> Floats:
        """Each model's covariance within its initial states."""
        return ratio(scatter.squares, scatter.degrees_of_freedom, shared.variances)

    def pooled_target(self, scatter: Scatter, shared: Shared) -> Floats:
        """The covariance within the initial states of all models together."""
        return self.own_target(scatter, shared)

    def average(self, squares: Floats, count: Floats) -> Floats:
        """The covariances that sums of squares and their counts give."""
        return squares / count

    def broadcastable(self, values: Floats) -> Floats:
        """Reshape values of shape (..., 1) so that they broadcast against covariances."""
        return values

    def floored(self, covariances: Floats, shared: Shared, settings: Settings) -> Floats:
        """The most likely covariances that are no narrower than the floor."""
        return np.maximum(covariances, feature_floors(shared, settings))

    def divergence(self, covariances: Floats, target: Floats) -> Floats:
        """KL divergence from the Gaussian of ``target``, shape (n_models, n_components)."""
        quotient = target / covariances
        return 0.5 * (quotient - np.log(quotient) - 1).sum(axis=2)

    def scale_noise(self, noise: Floats, covariance: Floats) -> Floats:
        """Give standard normal rows one component's covariance."""
        return noise * np.sqrt(covariance)

    def n_parameters(self, n_features: int) -> int:
        """The free parameters of one covariance."""
        return n_features

    def public(self, covariances: Floats) -> Floats:
        """Covariances in the shape of the fitted attribute."""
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
        floor = relative_floor(shared, settings) * shared.total_variance / len(shared.variances)
        return np.maximum(covariances[..., :1], floor)

    def n_parameters(self, n_features: int) -> int:
        return 1

    def public(self, covariances: Floats) -> Floats:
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
        columns = np.dstack([complete, -constants]) if has_gaps else complete
        return columns.astype(dtype, copy=False)

    return lambda encoded: project(coefficients(encoded.shape[2], encoded.dtype), encoded)


def _observed(flags: Floats) -> Floats:
    """From sums over ``[1, missing...]`` to the weight of each feature's observed values."""
    if flags.shape[2] == 1:
        return flags
    weight = flags[:, :, :1] - flags[:, :, 1:]
    return weight * (weight > 1e-9 * flags[:, :, :1])  # Less than that is a rounding error.
