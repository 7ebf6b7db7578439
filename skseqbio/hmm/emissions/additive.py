"""The emission of the linear factorial HMM of Ghahramani and Jordan, and its initialisation."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Batch
from skseqbio.hmm.chain import sum_over_layers
from skseqbio.hmm.emissions.base import has_partial_frames, ratio
from skseqbio.hmm.emissions.diagonal import Diagonal
from skseqbio.hmm.emissions.gaussian import STRUCTURES, Assignment, Gaussian
from skseqbio.hmm.segmentation import TIE, k_means, one_hot, renumber_for_topology, segment
from skseqbio.hmm.settings import Settings

# More of each of these gives a better initial assignment, and takes longer.
_WHITENED_STARTS_PER_LAYER = 8
_UNWHITENED_CANDIDATES = 4
_BACKFITTING_ROUNDS = 4


class Regression(NamedTuple):
    """Expected sums for a regression of the frames' residuals on the indicators of the states."""

    gram: Floats  #: Indicators times indicators: (n_models, n_features or 1, n_rows, n_rows).
    first: Floats  #: Indicators times residuals: (n_models, n_rows, n_features).
    second: Floats  #: Residuals times residuals, shaped as one covariance per model.
    weight: Floats  #: The number of frames: (n_models, n_features or 1).


class Additive(Gaussian):
    """A Gaussian whose mean is the sum of one vector from each layer, with one covariance.

    State ``k`` of layer ``m`` is row ``m * n_states + k`` of the offsets.
    """

    @classmethod
    def structure_for(cls, settings: Settings) -> Diagonal:
        name = settings.covariance_type
        return STRUCTURES["tied" if name == "full" else name]

    @classmethod
    def why_unreadable(cls, sequence: Floats, settings: Settings) -> str | None:
        is_full = cls.structure_for(settings).is_tied
        if settings.variational and is_full and has_partial_frames(sequence):
            return (
                "has NaN in part of a frame, which variational inference marginalises only "
                "with covariance_type='diag' or 'spherical'."
            )
        return None

    @property
    def layers(self) -> Floats:
        """The offsets, shape (n_models, n_layers, n_states, n_features)."""
        n_models, _, n_features = self.offsets.shape
        return self.offsets.reshape(n_models, -1, self.settings.n_states, n_features)

    @staticmethod
    def _assign(
        points: Floats,
        deviations: Floats,
        observed: Floats,
        batch: Batch,
        settings: Settings,
        rng: np.random.Generator,
    ) -> Assignment:
        """Of several candidate assignments, the one with the smallest squared error.

        EM seldom recovers from a layer that starts as a blend of two sources, so the start matters
        more here than in a plain HMM.
        """
        if settings.n_layers == 1:
            states = segment(points, batch, settings, rng)[:, None]
        else:
            candidates = []
            for whiten in [True] + [False] * _UNWHITENED_CANDIDATES:
                states = _cluster_layer_by_layer(points, observed, batch, settings, whiten, rng)
                candidates.append(_backfit(states, points, observed, batch, settings.n_states))
            layers = _best(candidates).swapaxes(0, 1)
            states = np.stack([renumber_for_topology(s, batch, settings) for s in layers], axis=1)

        members = _indicators(states, settings.n_states)
        offsets = _regress(members, deviations, batch.weights[:, :, None] * observed)
        is_used = (members * batch.weights[:, None]) @ observed > 0
        n_means = np.maximum(is_used.sum(axis=1) - states.shape[1] + 1, 0)
        return Assignment(states, offsets, members.mT @ offsets, n_means)

    def _shifted(self, shift: Floats) -> Floats:
        offsets = self.offsets.copy()
        offsets[:, : self.settings.n_states] += shift[:, None]
        return offsets

    @cached_property
    def _log_components(self) -> Callable[[Floats], Floats]:
        return self.structure.log_gaussian(sum_over_layers(self.layers), self.covariances)

    def statistics(self, encoded: Floats, posteriors: Floats) -> Regression:
        count, _, first, second = self.structure.moments(
            encoded, sum_over_layers(self.layers), self.covariances, posteriors, posteriors
        )
        n_rows = self.offsets.shape[1]
        uses_row = sum_over_layers(np.eye(n_rows).reshape(1, *self.layers.shape[1:3], n_rows))[0]
        gram = (uses_row.T * count.mT[:, :, None]) @ uses_row
        return Regression(gram, uses_row.T @ first, second.sum(axis=1), count.sum(axis=1))

    def maximised(self, statistics: Regression) -> Self:
        gram, first, second, count = statistics
        shift = _solve(gram, first) * ("means" not in self.settings.fixed)
        explained = (gram @ shift.mT[..., None])[..., 0].mT
        products = self.structure.products
        squares = second - products(first, shift) - products(shift, first - explained)
        covariances = self._estimate_covariances(squares[:, None], count[:, None])
        return replace(self, offsets=self.offsets + shift, covariances=covariances)

    def draw(self, path: Ints, rng: np.random.Generator) -> Floats:
        means = self.layers[0, np.arange(path.shape[1]), path].sum(axis=1) + self.origin[0]
        noise = self._noise(len(path), rng)
        return means + self.structure.scale_noise(noise, self.covariances[0, 0])

    def n_parameters(self) -> dict[str, int]:
        _, n_layers, n_states, n_features = self.layers.shape
        # A constant can pass from any layer to another, so all layers but one lose a free vector.
        return super().n_parameters() | {"means": (n_layers * (n_states - 1) + 1) * n_features}

    def parameters(self) -> dict[str, NDArray[Any]]:
        return {
            "means": self._shifted(self.origin).reshape(self.layers.shape),
            "covariances": self.structure.public(self.covariances)[:, 0],
        }


def _solve(gram: Floats, first: Floats) -> Floats:
    """The least-squares offsets, given those fields of a `Regression`.

    A constant can pass between layers, so ``gram`` is singular. A tiny ridge picks the smallest
    solution, and leaves a state that has no frames where it is.
    """
    ridge = 1e-7 * (1 + gram.max(axis=(2, 3), keepdims=True)) * np.eye(gram.shape[2])
    by_feature = gram.shape[1] > 1
    right = first.mT[..., None] if by_feature else first[:, None]
    rows = np.linalg.solve(gram + ridge, right)
    rows += np.linalg.solve(gram + ridge, right - gram @ rows)  # This removes the ridge's bias.
    return rows[..., 0].mT if by_feature else rows[:, 0]


def _regress(members: Floats, values: Floats, weights: Floats) -> Floats:
    """The offsets that minimise the weighted squares of ``values - members.mT @ offsets``."""
    grams = [(members * w[:, None]) @ members.mT for w in weights.transpose(2, 0, 1)]
    return _solve(np.stack(grams, axis=1), members @ (weights * values))


def _cluster_layer_by_layer(
    points: Floats,
    observed: Floats,
    batch: Batch,
    settings: Settings,
    whiten: bool,
    rng: np.random.Generator,
) -> Ints:
    """Cluster for one layer, subtract the clusters' means, and cluster the rest for the next.

    Given enough features, whitening makes independent sources orthogonal and equally strong. The
    best clustering is then one whole source, and not the strongest parts of several.
    """
    n_states, weights, layers = settings.n_states, batch.weights, []
    for n_left in range(settings.n_layers or 1, 0, -1):
        inputs = _whitened_pca(points, weights, n_left * (n_states - 1)) if whiten else points
        candidates = []
        for _ in range(_WHITENED_STARTS_PER_LAYER if whiten else 1):
            labels = k_means(inputs, weights, batch.reading_order, n_states, rng)
            residuals = inputs - _cluster_means(labels, inputs, weights, n_states)
            candidates.append((labels, _mean_square(residuals, weights)))
        layers.append(_best(candidates))
        points = (points - _cluster_means(layers[-1], points, weights, n_states)) * observed
    return np.stack(layers, axis=1)


def _backfit(
    states: Ints, points: Floats, observed: Floats, batch: Batch, n_states: int
) -> tuple[Ints, Floats]:
    """Alternately fit all means and reassign each layer's states; also return the squared error."""
    n_models, n_layers, _ = states.shape
    models, tie_break = np.arange(n_models)[:, None], TIE * np.arange(n_states)
    for _ in range(_BACKFITTING_ROUNDS):
        members = _indicators(states, n_states)
        offsets = _regress(members, points, batch.weights[:, :, None] * observed)
        residuals = (points - members.mT @ offsets) * observed
        for layer, means in enumerate(np.split(offsets, n_layers, axis=1)):
            residuals += means[models, states[:, layer]] * observed
            norms = np.broadcast_to(observed, points.shape) @ (means**2).mT
            states[:, layer] = (residuals @ means.mT - norms / 2 - tie_break).argmax(axis=2)
            residuals -= means[models, states[:, layer]] * observed
    return states, _mean_square(residuals, batch.weights)


def _whitened_pca(points: Floats, weights: Floats, n_components: int) -> Floats:
    fractions = weights / weights.sum(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh((points * fractions[:, :, None]).mT @ points)
    scaled = axes / np.sqrt(variances + 1e-6)[:, None]
    return points @ scaled[:, :, -max(n_components, 1) :]


def _cluster_means(labels: Ints, points: Floats, weights: Floats, n_clusters: int) -> Floats:
    """The mean of each point's cluster."""
    members = one_hot(labels, n_clusters) * weights[:, None]
    means = ratio(members @ points, members.sum(axis=2, keepdims=True))
    return means[np.arange(len(labels))[:, None], labels]


def _indicators(states: Ints, n_states: int) -> Floats:
    return np.concatenate([one_hot(layer, n_states) for layer in states.swapaxes(0, 1)], axis=1)


def _mean_square(residuals: Floats, weights: Floats) -> Floats:
    return np.einsum("gf,gfd,gfd->g", weights, residuals, residuals) / weights.sum(axis=1)


def _best(candidates: list[tuple[Ints, Floats]]) -> Ints:
    """For each model, the labels with the smallest error; the earliest if they tie."""
    labels, errors = map(np.array, zip(*candidates, strict=True))
    winners = (errors + TIE * np.arange(len(candidates))[:, None]).argmin(axis=0)
    return labels[winners, np.arange(len(winners))]
