"""Full and tied covariances, shape (n_models, n_components or 1, n_features, n_features).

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
    """Frames that miss the same number of features, as indices of (model, position, feature)."""

    models: Ints  #: (n_frames, 1)
    positions: Ints  #: (n_frames, 1)
    features: Ints  #: (n_frames, n_missing)

    @property
    def submatrix(self) -> tuple[Ints, Ints, Ints]:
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
                # det(observed part) = det(whole) / det(conditional covariance of the gaps)
                for gaps, conditional in unknown:
                    missing_part = np.linalg.slogdet(conditional).logabsdet[:, None]
                    log_determinant[gaps.models, row, gaps.positions] -= missing_part
            n_observed = means.shape[2] - np.isnan(encoded).sum(axis=2)[:, None]
            return Distances(squared * present, log_determinant * present, n_observed * present)

        return measure

    def moments(
        self,
        encoded: Floats,
        means: Floats,
        covariances: Floats,
        posteriors: Floats,
        scaled: Floats,
    ) -> Moments:
        shape = (*means.shape, means.shape[2])
        whiteners = np.broadcast_to(whiten(covariances)[0], shape)
        first, second = np.empty_like(means), np.empty(shape)
        present = encoded[:, :, -1:]
        for row, (deviations, unknown) in enumerate(_deviations(encoded, means, whiteners)):
            weights = scaled[:, row, :, None] * present
            first[:, row] = (weights.mT @ deviations)[:, 0]
            second[:, row] = self.products(deviations * weights, deviations)
            for gaps, conditional in unknown:
                gap_weights = posteriors[gaps.models, row, gaps.positions, None]
                np.add.at(second[:, row], gaps.submatrix, gap_weights * conditional)
        return Moments(posteriors @ present, scaled @ present, first, second)

    def products(self, left: Floats, right: Floats) -> Floats:
        return left.mT @ right

    def prior_frames(self, n_features: int) -> float:
        return float(n_features)

    def own_target(self, scatter: Scatter, shared: Shared) -> Floats:
        squares = np.diagonal(scatter.squares, axis1=-2, axis2=-1)
        variances = ratio(squares, scatter.degrees_of_freedom, shared.variances)
        return variances[..., None] * np.eye(variances.shape[-1])

    def pooled_target(self, scatter: Scatter, shared: Shared) -> Floats:
        extra = self.prior_frames(len(scatter.degrees_of_freedom))
        root = np.sqrt(scatter.degrees_of_freedom + extra)
        return (scatter.squares + extra * self.own_target(scatter, shared)) / np.outer(root, root)

    def average(self, squares: Floats, count: Floats) -> Floats:
        return (squares + squares.mT) / (2 * count[..., None])

    def broadcastable(self, values: Floats) -> Floats:
        return values[..., None]

    def floored(self, covariances: Floats, shared: Shared, settings: Settings) -> Floats:
        """Raise each eigenvalue to at least 1, in units of the features' floors."""
        root = np.sqrt(feature_floors(shared, settings))
        unit = np.outer(root, root)
        values, vectors = np.linalg.eigh(covariances / unit)
        lift = vectors * np.sqrt(np.maximum(1 - values, 0))[..., None, :]
        return covariances + unit * (lift @ lift.mT)

    def divergence(self, covariances: Floats, target: Floats) -> Floats:
        whiteners, log_determinants = whiten(covariances)
        trace = (whiteners * (target @ whiteners)).sum(axis=(2, 3))
        return 0.5 * (trace + log_determinants - whiten(target)[1] - target.shape[-1])

    def scale_noise(self, noise: Floats, covariance: Floats) -> Floats:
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
        slopes = -2 * white_means @ whiteners[:, 0].mT
        coefficients = np.concatenate([slopes, (white_means**2).sum(2, keepdims=True)], axis=2)

        def measure(encoded: Floats) -> Distances:
            if np.isnan(encoded).any():
                return with_gaps(encoded)
            white, present = encoded[:, :, :-1] @ whiteners[:, 0], encoded[:, None, :, -1]
            squared = project(coefficients, encoded)
            squared += np.einsum("gfd,gfd->gf", white, white)[:, None]
            np.maximum(squared, 0, out=squared)
            log_determinant = log_determinants[..., None] * present
            return Distances(squared, log_determinant, means.shape[2] * present)

        return measure

    def moments(
        self,
        encoded: Floats,
        means: Floats,
        covariances: Floats,
        posteriors: Floats,
        scaled: Floats,
    ) -> Moments:
        if np.isnan(encoded).any():
            each = super().moments(encoded, means, covariances, posteriors, scaled)
            return each._replace(second=each.second.sum(axis=1, keepdims=True))
        frames = encoded[:, :, :-1]
        sums, mass = np.split(scaled @ encoded, [-1], axis=2)
        first = sums - mass * means
        second = self.products(frames * scaled.sum(axis=1)[:, :, None], frames)
        second -= self.products(means, sums) + self.products(first, means)
        return Moments(posteriors @ encoded[:, :, -1:], mass, first, second[:, None])


def whiten(covariances: Floats) -> tuple[Floats, Floats]:
    """Matrices that take row vectors to unit covariance, and the log-determinants."""
    # Working on correlations keeps the inverse accurate whatever the features' units.
    scale = np.sqrt(np.diagonal(covariances, axis1=-2, axis2=-1))
    root = np.linalg.cholesky(covariances / scale[..., None] / scale[..., None, :])
    log_determinants = 2 * np.log(np.diagonal(root, axis1=-2, axis2=-1) * scale).sum(axis=-1)
    return np.linalg.inv(root).mT / scale[..., None], log_determinants


def _deviations(
    encoded: Floats, means: Floats, whiteners: Floats
) -> Iterator[tuple[Floats, list[tuple[_Gaps, Floats]]]]:
    """For each component: the frames minus its mean, and the conditional covariance of the gaps.

    A gap is filled with its conditional mean, which makes the Mahalanobis distance of the whole
    frame equal that of the observed features alone.
    """
    frames = encoded[:, :, :-1]
    all_gaps = _find_gaps(np.isnan(frames), len(means))
    for row in range(means.shape[1]):
        deviations = frames - means[:, row, None]
        unknown = []
        if all_gaps:
            precision = whiteners[:, row] @ whiteners[:, row].mT
            gradient = np.nan_to_num(deviations, copy=False) @ precision
            for gaps in all_gaps:
                conditional = np.linalg.inv(precision[gaps.submatrix])
                deviations[gaps] = -(conditional @ gradient[gaps][:, :, None])[:, :, 0]
                unknown.append((gaps, conditional))
        yield deviations, unknown


def _find_gaps(missing: Bools, n_models: int) -> list[_Gaps]:
    if not missing.any():
        return []
    missing = np.broadcast_to(missing, (n_models, *missing.shape[1:]))
    counts = missing.sum(axis=2)
    gaps = []
    for count in np.unique(counts[counts > 0]):
        models, positions = np.nonzero(counts == count)
        features = np.nonzero(missing[models, positions])[1].reshape(-1, count)
        gaps.append(_Gaps(models[:, None], positions[:, None], features))
    return gaps
