"""Gaussian and Student-t emissions, each state a mixture of ``n_mix`` components."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Layout
from skseqbio.hmm.chain import choose
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.emissions.diagonal import Distances
from skseqbio.hmm.emissions.elliptical import Elliptical, Guess
from skseqbio.hmm.emissions.shared import standardise
from skseqbio.hmm.logspace import exp_relative, log, log_if_positive, logsumexp
from skseqbio.hmm.segmentation import k_means, one_hot, segment
from skseqbio.hmm.settings import Settings


class MixtureMoments(NamedTuple):
    """The fields of `Moments`, and how often each state used each of its components."""

    weight: Floats
    mass: Floats
    first: Floats
    second: Floats
    visits: Floats  #: (n_models, n_states, n_mix); zero if there is no choice of component


@dataclass(frozen=True, eq=False)
class Gaussian(Elliptical):
    """Component ``c`` of state ``k`` is row ``k * n_mix + c`` of the means and covariances."""

    weights: Floats  #: (n_models, n_states, n_mix)

    def log_density(self, encoded: Floats) -> Floats:
        components = self._log_components(encoded)
        if self.settings.n_mix == 1:
            return components
        return logsumexp(self._mixed(components), axis=2)

    def statistics(self, encoded: Floats, posteriors: Floats) -> MixtureMoments:
        visits = np.zeros_like(self.weights)
        if self.settings.n_mix > 1:
            shares = self._mixed(self._log_components(encoded))
            exp_relative(shares, axis=2)
            shares *= (posteriors / shares.sum(axis=2))[:, :, None]
            visits = shares.sum(axis=3)
            posteriors = shares.reshape(*self.offsets.shape[:2], -1)
        pulls = self._pulls(encoded, posteriors)
        moments = self.structure.moments(encoded, self.offsets, self.covariances, posteriors, pulls)
        return MixtureMoments(*moments, visits)

    def maximised(self, statistics: MixtureMoments) -> Self:
        structure, (count, mass, first, second, visits) = self.structure, statistics
        visits = visits + self.settings.prior_weight / self.settings.n_mix
        weights = visits / visits.sum(axis=2, keepdims=True)
        weights = self.weights if "weights" in self.settings.fixed else weights
        shift = ratio(first, mass) * ("means" not in self.settings.fixed)
        gain = structure.products((mass * shift)[:, :, None], shift[:, :, None])
        if structure.is_tied:
            gain, count = gain.sum(axis=1, keepdims=True), count.sum(axis=1, keepdims=True)
        covariances = self._estimate_covariances(second - gain, count)
        return replace(self, offsets=self.offsets + shift, covariances=covariances, weights=weights)

    def log_prior(self) -> Floats:
        log_weights = log_if_positive(self.weights).mean(axis=2).sum(axis=1)
        return super().log_prior() + self.settings.prior_weight * log_weights

    def draw(self, path: Ints, rng: np.random.Generator) -> Floats:
        states = path[:, 0]
        rows = states * self.settings.n_mix + choose(self.weights[0, states], rng.random(len(path)))
        frames = self._noise(len(path), rng)
        for row in np.unique(rows):
            covariance = self.covariances[0, 0 if self.structure.is_tied else row]
            frames[rows == row] = self.structure.colour(frames[rows == row], covariance)
        return frames + self.offsets[0, rows] + self.origin[0]

    def n_parameters(self) -> dict[str, int]:
        n_components, n_features = self.offsets.shape[1:]
        n_covariances = self.covariances.shape[1] * (self.settings.covariance_pooling < 1)
        return {
            "means": n_components * n_features,
            "covariances": n_covariances * self.structure.n_parameters(n_features),
            "weights": n_components - self.settings.n_states,
        }

    def parameters(self) -> dict[str, NDArray[Any]]:
        is_mixture = self.settings.n_mix > 1
        leading = self.weights.shape if is_mixture else self.weights.shape[:2]
        covariances = self.structure.shown(self.covariances)
        by_state = leading[:1] if self.structure.is_tied else leading
        return {
            "means": (self.offsets + self.origin[:, None]).reshape(*leading, -1),
            "covariances": covariances.reshape(*by_state, *covariances.shape[2:]),
            **({"weights": self.weights} if is_mixture else {}),
        }

    def with_parameters(self, shown: Mapping[str, Floats]) -> Self:
        return replace(
            self,
            offsets=shown["means"].reshape(self.offsets.shape) - self.origin[:, None],
            covariances=shown["covariances"].reshape(self.covariances.shape),
            weights=shown.get("weights", self.weights),
        )

    @cached_property
    def _log_components(self) -> Callable[[Floats], Floats]:
        return self.structure.log_gaussian(self.offsets, self.covariances)

    def _mixed(self, components: Floats) -> Floats:
        return components.reshape(*self.weights.shape, -1) + log(self.weights)[..., None]

    def _pulls(self, encoded: Floats, posteriors: Floats) -> Floats:
        """How hard each frame pulls on each component."""
        return posteriors

    def _noise(self, n_frames: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((n_frames, self.offsets.shape[2]))

    def _shifted(self, shift: Floats) -> Floats:
        return self.offsets + shift[:, None]

    @classmethod
    def _guess(
        cls,
        deviations: Floats,
        observed: Floats,
        layout: Layout,
        settings: Settings,
        rng: np.random.Generator,
    ) -> Guess:
        each_feature = cls.structure_for(settings).scales_each_feature
        points = standardise(deviations, layout.weights, each_feature)
        states = segment(points, layout, settings, rng)
        rows = states * settings.n_mix
        for state in range(settings.n_states if settings.n_mix > 1 else 0):
            inside = states == state
            weights = layout.weights * inside
            rows += inside * k_means(points, weights, layout.reading_order, settings.n_mix, rng)
        members = one_hot(rows, settings.n_states * settings.n_mix) * layout.weights[:, None]
        mass = members @ observed
        offsets = ratio(members @ deviations, mass)
        fitted = offsets[np.arange(len(rows))[:, None], rows]
        return Guess(states[:, None], offsets, fitted, (mass > 0).sum(axis=1))

    @classmethod
    def _first_extras(cls, settings: Settings, n_models: int) -> dict[str, Any]:
        shape = (n_models, settings.n_states, settings.n_mix)
        return {"weights": np.full(shape, 1 / settings.n_mix)}

    @classmethod
    def _n_covariances(cls, settings: Settings) -> int:
        return 1 if cls.structure_for(settings).is_tied else settings.n_states * settings.n_mix


@dataclass(frozen=True, eq=False)
class Student(Gaussian):
    """Multivariate t components with ``dof`` degrees of freedom; covariances are scale matrices."""

    @cached_property
    def _distances(self) -> Callable[[Floats], Distances]:
        return self.structure.distances(self.offsets, self.covariances)

    @cached_property
    def _log_components(self) -> Callable[[Floats], Floats]:
        dof, measure = self.settings.dof, self._distances

        def evaluate(encoded: Floats) -> Floats:
            squared, log_determinant, n_observed = measure(encoded)
            power = (dof + n_observed) / 2
            normaliser = gammaln(power) - gammaln(dof / 2) - n_observed / 2 * np.log(dof * np.pi)
            return normaliser - 0.5 * log_determinant - power * np.log1p(squared / dof)

        return evaluate

    def _pulls(self, encoded: Floats, posteriors: Floats) -> Floats:
        squared, _, n_observed = self._distances(encoded)
        return posteriors * (self.settings.dof + n_observed) / (self.settings.dof + squared)

    def _noise(self, n_frames: int, rng: np.random.Generator) -> Floats:
        dof = self.settings.dof
        return super()._noise(n_frames, rng) / np.sqrt(rng.chisquare(dof, (n_frames, 1)) / dof)

    def _needs_constants_restored(self) -> bool:
        return True
