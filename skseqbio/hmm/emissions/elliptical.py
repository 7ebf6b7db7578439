"""What Gaussian, Student-t and additive emissions have in common: means and a covariance prior."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Layout, Subject, pack
from skseqbio.hmm.emissions import shared as sharing
from skseqbio.hmm.emissions.base import Emission
from skseqbio.hmm.emissions.diagonal import Diagonal, Spherical
from skseqbio.hmm.emissions.full import Full, Tied
from skseqbio.hmm.emissions.shared import Scatter, Shared, Summary
from skseqbio.hmm.settings import Settings

STRUCTURES = {"diag": Diagonal(), "spherical": Spherical(), "full": Full(), "tied": Tied()}


class Guess(NamedTuple):
    """A hard assignment of frames to states, and the means that it gives."""

    states: Ints  #: (n_models, n_layers, n_slots)
    offsets: Floats  #: (n_models, n_components, n_features)
    fitted: Floats  #: the mean of each slot's state: (n_models, n_slots, n_features)
    n_means: Floats  #: how many means each feature's values had to fix


@dataclass(frozen=True, eq=False)
class Elliptical(Emission):
    """Means and covariances, with a prior that draws each covariance toward ``target``."""

    settings: Settings
    shared: Shared
    #: Frames are read relative to this, or a large offset would cancel the digits that matter.
    origin: Floats  #: (n_models, n_features)
    offsets: Floats  #: the means less the origin: (n_models, n_components, n_features)
    covariances: Floats
    target: Floats  #: one covariance a model
    strength: Floats  #: the prior's weight in frames: (n_models, 1, 1)

    @classmethod
    def structure_for(cls, settings: Settings) -> Diagonal:
        """The arithmetic of the chosen kind of covariance."""
        return STRUCTURES[settings.covariance_type]

    @property
    def structure(self) -> Diagonal:
        """The arithmetic of this emission's covariances."""
        return self.structure_for(self.settings)

    @classmethod
    def summarise(cls, subjects: Sequence[Subject], settings: Settings) -> list[Summary]:
        subjects = list(map(sharing.tamed, subjects))
        summaries = list(map(sharing.summarise, subjects))
        if settings.covariance_pooling == 0:
            return summaries
        rng = np.random.default_rng([settings.seed, 0])
        *_, scatter = cls._first_pass(*pack(subjects), settings, 0.0, rng)
        return [
            s._replace(scatter=Scatter(*own)) for s, *own in zip(summaries, *scatter, strict=True)
        ]

    @classmethod
    def share(cls, summaries: Sequence[Summary]) -> Shared:
        return sharing.share(summaries)

    @classmethod
    def start(
        cls,
        frames: Floats,
        layout: Layout,
        settings: Settings,
        shared: Shared,
        rng: np.random.Generator,
    ) -> tuple[Self, Ints]:
        origin, guess, scatter = cls._first_pass(frames, layout, settings, shared.fill, rng)
        target, strength = cls._prior(scatter, layout, settings, shared)
        floored = cls.structure_for(settings).floored(target, shared, settings)
        emission = cls(
            settings=settings,
            shared=shared,
            origin=origin,
            offsets=guess.offsets,
            covariances=np.repeat(floored, cls._n_covariances(settings), axis=1),
            target=np.broadcast_to(floored, target.shape).copy(),
            strength=strength,
            **cls._first_extras(settings, len(frames)),
        )
        return emission, guess.states

    @classmethod
    def _prior(
        cls, scatter: Scatter, layout: Layout, settings: Settings, shared: Shared
    ) -> tuple[Floats, Floats]:
        """Each model's target and strength: its own spread, and the pool's if there is one."""
        structure, pooling = cls.structure_for(settings), settings.covariance_pooling
        n_models, n_features = scatter.freedom.shape
        own_target = structure.own_target(scatter, shared)[:, None]
        own_frames = np.full(
            (n_models, 1, 1), settings.prior_weight * structure.own_frames(n_features)
        )
        if shared.scatter is None:
            return own_target, own_frames

        # The pool gets as many frames as make `pooling` its share in an average component. Both
        # weights stand times 1 - pooling, so that full pooling divides by nothing.
        average_frames = layout.weights.sum(axis=1)[:, None, None] / cls._n_covariances(settings)
        pool_weight = (average_frames + own_frames) * pooling
        total_weight = own_frames * (1 - pooling) + pool_weight
        pool_share = structure.spread_over(pool_weight / total_weight)
        pool_target = structure.pooled_target(shared.scatter, shared)
        target = (1 - pool_share) * own_target + pool_share * pool_target
        return target, total_weight / (1 - pooling) if pooling < 1 else np.zeros_like(own_frames)

    def for_common_frames(self) -> Self:
        if len(self.origin) == 1:
            return self
        # The origin of middling size, since a wild value may have carried another far away.
        by_size = np.take_along_axis(self.origin, np.abs(self.origin).argsort(axis=0), axis=0)
        middle = np.where(self.shared.constant, self.shared.fill, by_size[(len(by_size) - 1) // 2])
        origin = np.tile(middle, (len(by_size), 1))
        return replace(self, origin=origin, offsets=self._shifted(self.origin - origin))

    def encode(self, frames: Floats, present: Bools) -> Floats:
        if self._needs_constants_restored() and self.shared.constant.any():
            frames = np.where(self.shared.constant & ~np.isnan(frames), self.shared.fill, frames)
        return self.structure.encode(frames, self.origin[: len(frames)], present)

    def log_prior(self) -> Floats:
        divergence = self.structure.divergence(self.covariances, self.target)
        return -self.strength[:, 0, 0] * divergence.sum(axis=1)

    def _needs_constants_restored(self) -> bool:
        """Whether a feature that never varied in training could favour a class in a probe."""
        return not self.structure.scales_each_feature

    def _estimate_covariances(self, squares: Floats, count: Floats) -> Floats:
        """The most probable covariances, given sums of squares about the new means."""
        if self.settings.covariance_pooling == 1 or "covariances" in self.settings.fixed:
            return self.covariances
        structure = self.structure
        prior = structure.spread_over(self.strength) * self.target
        estimate = structure.average(squares + prior, count + self.strength)
        return structure.floored(estimate, self.shared, self.settings)

    @classmethod
    def _first_pass(
        cls, frames: Floats, layout: Layout, settings: Settings, fill: Any, rng: np.random.Generator
    ) -> tuple[Floats, Guess, Scatter]:
        structure = cls.structure_for(settings)
        origin, deviations, observed = sharing.centre(frames, layout.weights, fill)
        guess = cls._guess(deviations, observed, layout, settings, rng)
        residuals = (deviations - guess.fitted) * observed
        freedom = np.maximum((layout.weights[:, None] @ observed)[:, 0] - guess.n_means, 0)
        squares = structure.products(residuals * layout.weights[:, :, None], residuals)
        return origin, guess, Scatter(squares, np.broadcast_to(freedom, origin.shape))

    @classmethod
    def _first_extras(cls, settings: Settings, n_models: int) -> dict[str, Any]:
        """First values of the fields that a subclass adds."""
        return {}

    @classmethod
    @abstractmethod
    def _guess(
        cls,
        deviations: Floats,
        observed: Floats,
        layout: Layout,
        settings: Settings,
        rng: np.random.Generator,
    ) -> Guess: ...

    @classmethod
    @abstractmethod
    def _n_covariances(cls, settings: Settings) -> int: ...

    @abstractmethod
    def _shifted(self, shift: Floats) -> Floats:
        """The offsets that move every mean by ``shift``, of shape (n_models, n_features)."""
