"""Covariance matrices, shape (n_models, n_components or 1, n_features, n_features).

Frames are encoded as ``[x, 1]``, with NaN left in place.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.emissions.base import project, ratio
from skseqbio.hmm.emissions.diagonal import LOG_2PI, Diagonal, Distances, Moments
from skseqbio.hmm.emissions.shared import Scatter, Shared, feature_floors
from skseqbio.hmm.settings import Settings


class _Gaps(NamedTuple):
    """Frames that miss the same number of features, as indices of (model, slot, feature)."""

    models: Ints  #: (n_frames, 1)
    slots: Ints  #: (n_frames, 1)
    features: Ints  #: (n_frames, n_missing)

    @property
    def block(self) -> tuple[Ints, Ints, Ints]:
        """Indices of the missing rows and columns in a stack of matrices."""
        return self.models[:, :, None], self.features[:, :, None], self.features[:, None, :]


class Full(Diagonal):
    """A covariance matrix for each component."""

    def encode(self, frames: Floats, origin: Floats, present: Bools) -> Floats:
        encoded = np.concatenate([frames - origin[:, None], 1.0 * present[:, :, None]], axis=2)
        encoded[~present | np.isnan(frames).all(axis=2)] = 0
        return encoded

    def decode(self, encoded: Floats, n_features: int) -> tuple[Floats, Floats]:
        """As for `Diagonal`, but only for frames that are whole or wholly missing."""
        return encoded[:, :, :-1], encoded[:, :, -1:]

    def log_gaussian(self, means: Floats, covariances: Floats) -> Callable[[Floats], Floats]:
        measure = self.distances(means, covariances)

        def evaluate(encoded: Floats) -> Floats:
            squared, log_determinant, n_observed = measure(encoded)
            squared += log_determinant + LOG_2PI * n_observed
            squared *= -0.5
            return squared

        return evaluate

    def distances(self, means: Floats, covariances: Floats) -> Callable[[Floats], Distances]:
        whiteners, log_determinants = whiten(covariances)
        whiteners = np.broadcast_to(whiteners, (*means.shape, means.shape[2]))

        def measure(encoded: Floats) -> Distances:
            present = encoded[:, None, :, -1]
            squared = np.empty((*means.shape[:2], encoded.shape[1]))
            log_determinant = np.ones_like(squared) * log_determinants[:, :, None]
            for row, (deviations, unknown) in enumerate(_deviations(encoded, means, whiteners)):
                white = deviations @ whiteners[:, row]
                squared[:, row] = np.einsum("gfd,gfd->gf", white, white)
                for gaps, spread in unknown:
                    missing_part = np.linalg.slogdet(spread).logabsdet[:, None]
                    log_determinant[gaps.models, row, gaps.slots] -= missing_part
            n_observed = means.shape[2] - np.isnan(encoded).sum(axis=2)[:, None]
            return Distances(squared * present, log_determinant * present, n_observed * present)

        return measure

    def moments(
        self, encoded: Floats, means: Floats, covariances: Floats, posteriors: Floats, pulls: Floats
    ) -> Moments:
        shape = (*means.shape, means.shape[2])
        whiteners = np.broadcast_to(whiten(covariances)[0], shape)
        first, second = np.empty_like(means), np.empty(shape)
        present = encoded[:, :, -1:]
        for row, (deviations, unknown) in enumerate(_deviations(encoded, means, whiteners)):
            pull = pulls[:, row, :, None] * present
            first[:, row] = (pull.swapaxes(1, 2) @ deviations)[:, 0]
            second[:, row] = self.products(deviations * pull, deviations)
            for gaps, spread in unknown:
                weights = posteriors[gaps.models, row, gaps.slots, None]
                np.add.at(second[:, row], gaps.block, weights * spread)
        return Moments(posteriors @ present, pulls @ present, first, second)

    def products(self, left: Floats, right: Floats) -> Floats:
        return left.swapaxes(-1, -2) @ right

    def from_variances(self, variances: Floats) -> Floats:
        return variances[..., None] * np.eye(variances.shape[-1])

    def own_frames(self, n_features: int) -> float:
        return float(n_features)

    def own_target(self, scatter: Scatter, shared: Shared) -> Floats:
        squares = np.diagonal(scatter.squares, axis1=-2, axis2=-1)
        return self.from_variances(ratio(squares, scatter.freedom, shared.reference))

    def pooled_target(self, scatter: Scatter, shared: Shared) -> Floats:
        extra = self.own_frames(len(scatter.freedom))
        root = np.sqrt(scatter.freedom + extra)
        return (scatter.squares + extra * self.own_target(scatter, shared)) / np.outer(root, root)

    def average(self, squares: Floats, count: Floats) -> Floats:
        return (squares + squares.swapaxes(-1, -2)) / (2 * count[..., None])

    def spread_over(self, values: Floats) -> Floats:
        return values[..., None]

    def floored(self, covariances: Floats, shared: Shared, settings: Settings) -> Floats:
        root = np.sqrt(feature_floors(shared, settings))
        unit = np.outer(root, root)
        values, vectors = np.linalg.eigh(covariances / unit)
        lift = vectors * np.sqrt(np.maximum(1 - values, 0))[..., None, :]
        return covariances + unit * (lift @ lift.swapaxes(-1, -2))

    def divergence(self, covariances: Floats, target: Floats) -> Floats:
        whiteners, log_determinants = whiten(covariances)
        trace = (whiteners * (target @ whiteners)).sum(axis=(2, 3))
        return 0.5 * (trace + log_determinants - whiten(target)[1] - target.shape[-1])

    def colour(self, noise: Floats, covariance: Floats) -> Floats:
        return noise @ np.linalg.cholesky(covariance).T

    def n_parameters(self, n_features: int) -> int:
        return n_features * (n_features + 1) // 2


class Tied(Full):
    """One matrix for all components, so that complete frames are whitened only once."""

    is_tied = True

    def distances(self, means: Floats, covariances: Floats) -> Callable[[Floats], Distances]:
        with_gaps = super().distances(means, covariances)
        whiteners, log_determinants = whiten(covariances)
        white_means = means @ whiteners[:, 0]
        slopes = -2 * white_means @ whiteners[:, 0].swapaxes(1, 2)
        coefficients = np.concatenate([slopes, (white_means**2).sum(2, keepdims=True)], axis=2)

        def measure(encoded: Floats) -> Distances:
            if np.isnan(encoded).any():
                return with_gaps(encoded)
            white, present = encoded[:, :, :-1] @ whiteners[:, 0], encoded[:, None, :, -1]
            squared = project(coefficients, encoded)
            squared += np.einsum("gfd,gfd->gf", white, white)[:, None]
            np.maximum(squared, 0, out=squared)
            return Distances(
                squared, log_determinants[..., None] * present, means.shape[2] * present
            )

        return measure

    def moments(
        self, encoded: Floats, means: Floats, covariances: Floats, posteriors: Floats, pulls: Floats
    ) -> Moments:
        if np.isnan(encoded).any():
            each = super().moments(encoded, means, covariances, posteriors, pulls)
            return each._replace(second=each.second.sum(axis=1, keepdims=True))
        frames = encoded[:, :, :-1]
        sums, mass = np.split(pulls @ encoded, [-1], axis=2)
        first = sums - mass * means
        second = self.products(frames * pulls.sum(axis=1)[:, :, None], frames)
        second -= self.products(means, sums) + self.products(first, means)
        return Moments(posteriors @ encoded[:, :, -1:], mass, first, second[:, None])


def whiten(covariances: Floats) -> tuple[Floats, Floats]:
    """Matrices that take row vectors to unit covariance, and the log-determinants."""
    # Working on correlations keeps the inverse accurate whatever the features' units.
    scale = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    root = np.linalg.cholesky(covariances / scale[..., None] / scale[..., None, :])
    log_determinants = 2 * np.log(np.diagonal(root, axis1=-2, axis2=-1) * scale).sum(axis=-1)
    return np.linalg.inv(root).swapaxes(-1, -2) / scale[..., None], log_determinants


def _deviations(
    encoded: Floats, means: Floats, whiteners: Floats
) -> Iterator[tuple[Floats, list[tuple[_Gaps, Floats]]]]:
    """For each component: the frames less its mean, and the covariance left in their gaps.

    A gap is filled with its conditional mean, which makes the Mahalanobis distance of the whole
    frame equal that of the observed features alone.
    """
    frames = encoded[:, :, :-1]
    all_gaps = _find_gaps(np.isnan(frames), len(means))
    for row in range(means.shape[1]):
        deviations = frames - means[:, row, None]
        unknown = []
        if all_gaps:
            precision = whiteners[:, row] @ whiteners[:, row].swapaxes(1, 2)
            gradient = np.nan_to_num(deviations, copy=False) @ precision
            for gaps in all_gaps:
                spread = np.linalg.inv(precision[gaps.block])
                deviations[gaps] = -(spread @ gradient[gaps][:, :, None])[:, :, 0]
                unknown.append((gaps, spread))
        yield deviations, unknown


def _find_gaps(missing: Bools, n_models: int) -> list[_Gaps]:
    if not missing.any():
        return []
    missing = np.broadcast_to(missing, (n_models, *missing.shape[1:]))
    counts = missing.sum(axis=2)
    gaps = []
    for count in np.unique(counts[counts > 0]):
        models, slots = np.nonzero(counts == count)
        features = np.nonzero(missing[models, slots])[1].reshape(-1, count)
        gaps.append(_Gaps(models[:, None], slots[:, None], features))
    return gaps
