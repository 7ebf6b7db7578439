"""Gaussian and Student-t emissions, in which each state is a mixture of ``n_mix`` components."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Batch, TrainingSet, pack
from skseqbio.hmm.chain import choose
from skseqbio.hmm.emissions import shared as sharing
from skseqbio.hmm.emissions.base import Emission, ratio
from skseqbio.hmm.emissions.diagonal import Diagonal, Distances, Spherical
from skseqbio.hmm.emissions.full import Full, Tied
from skseqbio.hmm.emissions.shared import Scatter, Shared, Summary
from skseqbio.hmm.logspace import exp_relative, log, log_if_positive, logsumexp
from skseqbio.hmm.segmentation import k_means, one_hot, segment
from skseqbio.hmm.settings import Settings

STRUCTURES = {"diag": Diagonal(), "spherical": Spherical(), "full": Full(), "tied": Tied()}


class Assignment(NamedTuple):
    """A hard assignment of frames to states, and the means that it gives."""

    states: Ints  #: (n_models, n_layers, n_positions)
    offsets: Floats  #: (n_models, n_components, n_features)
    fitted: Floats  #: The mean of each frame's state: (n_models, n_positions, n_features).
    n_means: Floats  #: For each feature, the degrees of freedom that the means use up.


@dataclass(frozen=True, eq=False)
class Gaussian(Emission):
    """Means and covariances, with a prior that shrinks each covariance toward a target.

    Component ``c`` of state ``k`` is row ``k * n_mix + c`` of the offsets and covariances.
    """

    shared: Shared
    #: Frames are read relative to this, or a large mean would cancel the digits that matter.
    origin: Floats  #: (n_models, n_features)
    offsets: Floats  #: The means minus the origin: (n_models, n_components, n_features).
    covariances: Floats
    weights: Floats  #: Of the mixture: (n_models, n_states, n_mix).
    prior_target: Floats  #: One covariance per model.
    prior_frames: Floats  #: The weight of the target: (n_models, 1, 1).

    share = staticmethod(sharing.combine)

    @classmethod
    def structure_for(cls, settings: Settings) -> Diagonal:
        """The arithmetic of the chosen ``covariance_type``."""
        return STRUCTURES[settings.covariance_type]

    @property
    def structure(self) -> Diagonal:
        return self.structure_for(self.settings)

    @classmethod
    def summarise(cls, training_sets: Sequence[TrainingSet], settings: Settings) -> list[Summary]:
        training_sets = list(map(sharing.without_outliers, training_sets))
        summaries = list(map(sharing.summary_of, training_sets))
        if settings.covariance_pooling == 0:
            return summaries
        rng = np.random.default_rng([settings.seed, 0])
        *_, scatter = cls._initial_fit(*pack(training_sets), settings, 0.0, rng)
        return sharing.with_scatter(summaries, scatter)

    @classmethod
    def initial(
        cls, frames: Floats, batch: Batch, settings: Settings, shared: Any, rng: np.random.Generator
    ) -> tuple[Self, Ints]:
        origin, assignment, scatter = cls._initial_fit(frames, batch, settings, shared.fill, rng)
        target, prior_frames = cls._prior(scatter, batch, settings, shared)
        floored = cls.structure_for(settings).floored(target, shared, settings)
        emission = cls(
            settings=settings,
            shared=shared,
            origin=origin,
            offsets=assignment.offsets,
            covariances=np.repeat(floored, cls._n_covariances(settings), axis=1),
            weights=np.full((len(frames), settings.n_states, settings.n_mix), 1 / settings.n_mix),
            prior_target=np.broadcast_to(floored, target.shape).copy(),
            prior_frames=prior_frames,
        )
        return emission, assignment.states

    @classmethod
    def _initial_fit(
        cls, frames: Floats, batch: Batch, settings: Settings, fill: Any, rng: np.random.Generator
    ) -> tuple[Floats, Assignment, Scatter]:
        structure = cls.structure_for(settings)
        origin, deviations, observed = sharing.centre(frames, batch.weights, fill)
        points = sharing.standardise(deviations, batch.weights, structure.scales_each_feature)
        assignment = cls._assign(points, deviations, observed, batch, settings, rng)
        residuals = (deviations - assignment.fitted) * observed
        n_free = np.maximum((batch.weights[:, None] @ observed)[:, 0] - assignment.n_means, 0)
        squares = structure.products(residuals * batch.weights[:, :, None], residuals)
        return origin, assignment, Scatter(squares, np.broadcast_to(n_free, origin.shape))

    @staticmethod
    def _assign(
        points: Floats,
        deviations: Floats,
        observed: Floats,
        batch: Batch,
        settings: Settings,
        rng: np.random.Generator,
    ) -> Assignment:
        """Cluster the standardised ``points``, and average the ``deviations`` in each cluster."""
        states = segment(points, batch, settings, rng)
        rows = states * settings.n_mix
        for state in range(settings.n_states if settings.n_mix > 1 else 0):
            inside = states == state
            weights = batch.weights * inside
            rows += inside * k_means(points, weights, batch.reading_order, settings.n_mix, rng)
        members = one_hot(rows, settings.n_means) * batch.weights[:, None]
        counts = members @ observed
        offsets = ratio(members @ deviations, counts)
        fitted = offsets[np.arange(len(rows))[:, None], rows]
        return Assignment(states[:, None], offsets, fitted, (counts > 0).sum(axis=1))

    @classmethod
    def _prior(
        cls, scatter: Scatter, batch: Batch, settings: Settings, shared: Shared
    ) -> tuple[Floats, Floats]:
        """Each model's prior target and its weight in frames.

        The target is the model's own within-state covariance, blended with that of all models.
        """
        structure, pooling = cls.structure_for(settings), settings.covariance_pooling
        n_models, n_features = scatter.degrees_of_freedom.shape
        own_target = structure.own_target(scatter, shared)[:, None]
        weight = settings.prior_weight * structure.prior_frames(n_features)
        own_frames = np.full((n_models, 1, 1), weight)
        if shared.scatter is None:
            return own_target, own_frames

        # The pool gets the weight that makes `pooling` its fraction in an average component. Both
        # weights are multiplied by 1 - pooling here, which avoids dividing by zero at full pooling.
        average_frames = batch.weights.sum(axis=1)[:, None, None] / cls._n_covariances(settings)
        pool_weight = (average_frames + own_frames) * pooling
        total_weight = own_frames * (1 - pooling) + pool_weight
        fraction = structure.broadcastable(pool_weight / total_weight)
        pool_target = structure.pooled_target(shared.scatter, shared)
        target = (1 - fraction) * own_target + fraction * pool_target
        return target, total_weight / (1 - pooling) if pooling < 1 else np.zeros_like(own_frames)

    @classmethod
    def _n_covariances(cls, settings: Settings) -> int:
        is_one = cls.structure_for(settings).is_tied or settings.n_layers is not None
        return 1 if is_one else settings.n_means

    def for_common_frames(self) -> Self:
        if len(self.origin) == 1:
            return self
        # Take the origin of median magnitude, since an outlier may have moved another far away.
        by_size = np.take_along_axis(self.origin, np.abs(self.origin).argsort(axis=0), axis=0)
        middle = np.where(self.shared.constant, self.shared.fill, by_size[(len(by_size) - 1) // 2])
        origin = np.tile(middle, (len(by_size), 1))
        return replace(self, origin=origin, offsets=self._shifted(self.origin - origin))

    def _shifted(self, shift: Floats) -> Floats:
        """The offsets that move every mean by ``shift``, of shape (n_models, n_features)."""
        return self.offsets + shift[:, None]

    def encode(self, frames: Floats, present: Bools) -> Floats:
        # Where features share a scale, a change in one that was constant in training would favour
        # some classes. It is reset to its training value.
        shares_scale = self.settings.emission == "student" or not self.structure.scales_each_feature
        if shares_scale and self.shared.constant.any():
            frames = np.where(self.shared.constant & ~np.isnan(frames), self.shared.fill, frames)
        return self.structure.encode(frames, self.origin[: len(frames)], present)

    def log_density(self, encoded: Floats) -> Floats:
        components = self._log_components(encoded)
        if self.settings.n_mix == 1:
            return components
        return logsumexp(self._add_log_weights(components), axis=2)

    @cached_property
    def _log_components(self) -> Callable[[Floats], Floats]:
        return self.structure.log_gaussian(self.offsets, self.covariances)

    def _add_log_weights(self, components: Floats) -> Floats:
        return components.reshape(*self.weights.shape, -1) + log(self.weights)[..., None]

    def statistics(self, encoded: Floats, posteriors: Floats) -> tuple[Floats, ...]:
        """The fields of `Moments`, followed by the counts of each state's mixture components."""
        mixture_counts = np.zeros_like(self.weights)
        if self.settings.n_mix > 1:
            joint = self._add_log_weights(self._log_components(encoded))
            exp_relative(joint, axis=2)
            joint *= (posteriors / joint.sum(axis=2))[:, :, None]
            mixture_counts = joint.sum(axis=3)
            posteriors = joint.reshape(*self.offsets.shape[:2], -1)
        scaled = self._scale_posteriors(encoded, posteriors)
        moments = self.structure.moments(
            encoded, self.offsets, self.covariances, posteriors, scaled
        )
        return *moments, mixture_counts

    def _scale_posteriors(self, encoded: Floats, posteriors: Floats) -> Floats:
        """The weight of each frame in the estimates of each component."""
        return posteriors

    def maximised(self, statistics: Any) -> Self:
        count, mass, first, second, mixture_counts = statistics
        mixture_counts = mixture_counts + self.settings.prior_weight / self.settings.n_mix
        weights = mixture_counts / mixture_counts.sum(axis=2, keepdims=True)
        weights = self.weights if "weights" in self.settings.fixed else weights
        shift = ratio(first, mass) * ("means" not in self.settings.fixed)
        explained = self.structure.products((mass * shift)[:, :, None], shift[:, :, None])
        if self.structure.is_tied:
            explained = explained.sum(axis=1, keepdims=True)
            count = count.sum(axis=1, keepdims=True)
        covariances = self._estimate_covariances(second - explained, count)
        return replace(self, offsets=self.offsets + shift, covariances=covariances, weights=weights)

    def _estimate_covariances(self, squares: Floats, count: Floats) -> Floats:
        """``(squares + prior_frames * prior_target) / (count + prior_frames)``, floored."""
        if self.settings.covariance_pooling == 1 or "covariances" in self.settings.fixed:
            return self.covariances
        prior = self.structure.broadcastable(self.prior_frames) * self.prior_target
        estimate = self.structure.average(squares + prior, count + self.prior_frames)
        return self.structure.floored(estimate, self.shared, self.settings)

    def log_prior(self) -> Floats:
        divergence = self.structure.divergence(self.covariances, self.prior_target).sum(axis=1)
        log_weights = log_if_positive(self.weights).mean(axis=2).sum(axis=1)
        return self.settings.prior_weight * log_weights - self.prior_frames[:, 0, 0] * divergence

    def draw(self, path: Ints, rng: np.random.Generator) -> Floats:
        states = path[:, 0]
        rows = states * self.settings.n_mix + choose(self.weights[0, states], rng.random(len(path)))
        frames = self._noise(len(path), rng)
        for row in np.unique(rows):
            covariance = self.covariances[0, 0 if self.structure.is_tied else row]
            frames[rows == row] = self.structure.scale_noise(frames[rows == row], covariance)
        return frames + self.offsets[0, rows] + self.origin[0]

    def _noise(self, n_frames: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((n_frames, self.offsets.shape[2]))

    def n_parameters(self) -> dict[str, int]:
        n_components, n_features = self.offsets.shape[1:]
        n_covariances = self.covariances.shape[1] * (self.settings.covariance_pooling < 1)
        return {
            "means": n_components * n_features,
            "covariances": n_covariances * self.structure.n_parameters(n_features),
            "weights": self.settings.n_states * (self.settings.n_mix - 1),
        }

    def parameters(self) -> dict[str, NDArray[Any]]:
        is_mixture = self.settings.n_mix > 1
        leading = self.weights.shape if is_mixture else self.weights.shape[:2]
        covariances = self.structure.public(self.covariances)
        by_state = leading[:1] if self.structure.is_tied else leading
        return {
            "means": self._shifted(self.origin).reshape(*leading, -1),
            "covariances": covariances.reshape(*by_state, *covariances.shape[2:]),
            **({"weights": self.weights} if is_mixture else {}),
        }

    def with_parameters(self, parameters: Mapping[str, Floats]) -> Self:
        uncentred = replace(self, offsets=parameters["means"].reshape(self.offsets.shape))
        return replace(
            self,
            offsets=uncentred._shifted(-self.origin),
            covariances=parameters["covariances"].reshape(self.covariances.shape),
            weights=parameters.get("weights", self.weights),
        )


class Student(Gaussian):
    """Multivariate t components with ``dof`` degrees of freedom; covariances are scale matrices."""

    @cached_property
    def _distances(self) -> Callable[[Floats], Distances]:
        return self.structure.distances(self.offsets, self.covariances)

    def _log_components(self, encoded: Floats) -> Floats:
        dof = self.settings.dof
        squared, log_determinant, n_observed = self._distances(encoded)
        power = (dof + n_observed) / 2
        normaliser = gammaln(power) - gammaln(dof / 2) - n_observed / 2 * np.log(dof * np.pi)
        return normaliser - 0.5 * log_determinant - power * np.log1p(squared / dof)

    def _scale_posteriors(self, encoded: Floats, posteriors: Floats) -> Floats:
        squared, _, n_observed = self._distances(encoded)
        return posteriors * (self.settings.dof + n_observed) / (self.settings.dof + squared)

    def _noise(self, n_frames: int, rng: np.random.Generator) -> Floats:
        dof = self.settings.dof
        return super()._noise(n_frames, rng) / np.sqrt(rng.chisquare(dof, (n_frames, 1)) / dof)
