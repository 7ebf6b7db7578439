"""Emissions of counts. Each feature is a Poisson variable, independent given the state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Layout, Subject
from skseqbio.hmm.emissions.base import Emission, project
from skseqbio.hmm.emissions.shared import centre
from skseqbio.hmm.segmentation import one_hot, segment
from skseqbio.hmm.settings import Settings


@dataclass(frozen=True, eq=False)
class Poisson(Emission):
    """Mean counts, with a gamma prior that adds some frames at the model's overall mean.

    Frames are encoded as ``[counts, 1 for each count that is observed, sum of log(count!)]``.
    """

    settings: Settings
    means: Floats  #: (n_models, n_states, n_features)
    target: Floats  #: (n_models, 1, n_features)

    @classmethod
    def objection(cls, sequence: Floats, settings: Settings) -> str | None:
        others = sequence[(sequence < 0) | (sequence % 1 > 0)]
        if others.size:
            return f"holds {others[0]:g}, but emission='poisson' reads counts: 0, 1, 2 and so on."
        return None

    @classmethod
    def summarise(cls, subjects: Sequence[Subject], settings: Settings) -> list[None]:
        return [None] * len(subjects)

    @classmethod
    def share(cls, summaries: Sequence[None]) -> None:
        return None

    @classmethod
    def start(
        cls,
        frames: Floats,
        layout: Layout,
        settings: Settings,
        shared: None,
        rng: np.random.Generator,
    ) -> tuple[Self, Ints]:
        # The square root of a Poisson count has about the same variance whatever its mean.
        states = segment(centre(np.sqrt(frames), layout.weights)[1], layout, settings, rng)
        ones = np.ones((len(frames), settings.n_states, frames.shape[2]))
        encoded = (flat := cls(settings, ones, ones[:, :1])).encode(frames, layout.present)
        counts, n_frames = flat.statistics(encoded, layout.weights[:, None])
        # Half a count more keeps a feature possible that this model has only seen at zero.
        flat = replace(flat, target=(counts + 0.5) / (n_frames + 1))
        members = one_hot(states, settings.n_states) * layout.weights[:, None]
        return flat.updated(encoded, members), states[:, None]

    def encode(self, frames: Floats, present: Bools) -> Floats:
        observed = ~np.isnan(frames) & present[:, :, None]
        counts = np.where(observed, frames, 0)
        log_factorials = gammaln(counts + 1).sum(axis=2, keepdims=True)
        return np.concatenate([counts, observed, log_factorials], axis=2)

    def log_density(self, encoded: Floats) -> Floats:
        minus_one = np.full_like(self.means[:, :, :1], -1)
        return project(np.dstack([np.log(self.means), -self.means, minus_one]), encoded)

    def statistics(self, encoded: Floats, posteriors: Floats) -> tuple[Floats, Floats]:
        counts, n_frames = np.split(posteriors @ encoded[:, :, :-1], 2, axis=2)
        return counts, n_frames

    def maximised(self, statistics: tuple[Floats, Floats]) -> Self:
        if "means" in self.settings.fixed:
            return self
        (counts, n_frames), weight = statistics, self.settings.prior_weight
        return replace(self, means=(counts + weight * self.target) / (n_frames + weight))

    def log_prior(self) -> Floats:
        terms = self.target * np.log(self.means / self.target) - self.means + self.target
        return self.settings.prior_weight * terms.sum(axis=(1, 2))

    def draw(self, path: Ints, rng: np.random.Generator) -> NDArray[np.int64]:
        return rng.poisson(self.means[0, path[:, 0]])

    def n_parameters(self) -> dict[str, int]:
        return {"means": self.means[0].size}

    def parameters(self) -> dict[str, NDArray[Any]]:
        return {"means": self.means}

    def with_parameters(self, shown: Mapping[str, Floats]) -> Self:
        return replace(self, means=shown["means"].reshape(self.means.shape))
