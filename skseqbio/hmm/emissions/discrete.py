"""Emissions of symbols and of counts. Features are independent given the state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Batch, TrainingSet
from skseqbio.hmm.chain import choose
from skseqbio.hmm.emissions.base import Emission, project
from skseqbio.hmm.emissions.shared import centre
from skseqbio.hmm.logspace import log, log_if_positive
from skseqbio.hmm.segmentation import one_hot, segment
from skseqbio.hmm.settings import Settings

#: For k-means, each symbol is a random vector of this length. Longer ones are more evenly spaced.
_EMBEDDING_WIDTH = 16
#: This fraction of each frame's initial weight is spread over all states. Clusters of symbols do
#: not overlap, and EM is slow to revive a probability near zero.
_INITIAL_SMOOTHING = 0.2


@dataclass(frozen=True, eq=False)
class Categorical(Emission):
    """Symbol probabilities, with a Dirichlet prior of ``prior_weight`` counts per state.

    Frames are encoded as indices into the symbols. The index past the last one stands for a
    missing value, or a symbol that no training sample held, and favours no model.
    """

    shared: tuple[float, ...]  #: The symbols, in increasing order.
    probabilities: Floats  #: (n_models, n_states, n_features, n_symbols)

    @classmethod
    def why_unreadable(cls, sequence: Floats, settings: Settings) -> str | None:
        fractional = sequence[sequence % 1 > 0]
        if fractional.size:
            return f"holds {fractional[0]:g}, but emission='categorical' reads whole numbers."
        return None

    @classmethod
    def summarise(cls, training_sets: Sequence[TrainingSet], settings: Settings) -> list[Floats]:
        return [np.unique(np.concatenate(one.sequences)) for one in training_sets]

    @staticmethod
    def share(summaries: Sequence[Floats]) -> tuple[float, ...]:
        values = np.unique(np.concatenate(summaries))
        return tuple(values[~np.isnan(values)].tolist()) or (0.0,)

    @classmethod
    def initial(
        cls, frames: Floats, batch: Batch, settings: Settings, shared: Any, rng: np.random.Generator
    ) -> tuple[Self, Ints]:
        n_models, _, n_features = frames.shape
        shape = (n_models, settings.n_states, n_features, len(shared))
        uniform = cls(settings, shared, np.full(shape, 1 / len(shared)))
        codes = uniform.encode(frames, batch.present)

        directions = rng.standard_normal((n_features, len(shared) + 1, _EMBEDDING_WIDTH))
        points = np.sum([directions[f, codes[:, :, f]] for f in range(n_features)], axis=0)
        states = segment(points, batch, settings, rng)
        members = (1 - _INITIAL_SMOOTHING) * one_hot(states, settings.n_states)
        members += _INITIAL_SMOOTHING / settings.n_states
        return uniform.updated(codes, members * batch.weights[:, None]), states[:, None]

    def encode(self, frames: Floats, present: Bools) -> Ints:
        symbols = np.array(self.shared)
        codes = np.minimum(np.searchsorted(symbols, frames), len(symbols) - 1)
        return np.where((symbols[codes] == frames) & present[:, :, None], codes, len(symbols))

    def log_density(self, encoded: Ints) -> Floats:
        n_models, n_states, n_features, _ = self.probabilities.shape
        table = np.zeros((n_models, n_states, encoded.shape[1]))
        for feature in range(n_features):
            codes = encoded[:, None, :, feature]
            table += np.take_along_axis(self._log_lookup[:, :, feature], codes, axis=2)
        return table

    def statistics(self, encoded: Ints, posteriors: Floats) -> tuple[Floats]:
        n_models, n_states, n_features, n_symbols = self.probabilities.shape
        rows = np.arange(n_models * n_states).reshape(n_models, n_states, 1) * (n_symbols + 1)
        counts = np.empty_like(self.probabilities)
        for feature in range(n_features):
            cells = (rows + encoded[:, None, :, feature]).ravel()
            tally = np.bincount(cells, posteriors.ravel(), rows.size * (n_symbols + 1))
            counts[:, :, feature] = tally.reshape(n_models, n_states, -1)[:, :, :-1]
        return (counts,)

    def maximised(self, statistics: tuple[Floats]) -> Self:
        if "emissionprob" in self.settings.fixed:
            return self
        counts = statistics[0] + self.settings.prior_weight / len(self.shared)
        return replace(self, probabilities=counts / counts.sum(axis=3, keepdims=True))

    def log_prior(self) -> Floats:
        terms = log_if_positive(self.probabilities).mean(axis=3)
        return self.settings.prior_weight * terms.sum(axis=(1, 2))

    def draw(self, path: Ints, rng: np.random.Generator) -> NDArray[np.int64]:
        probabilities = self.probabilities[0, path[:, 0]]
        codes = choose(probabilities, rng.random(probabilities.shape[:2]))
        return np.array(self.shared, dtype=np.int64)[codes]

    def n_parameters(self) -> dict[str, int]:
        _, n_states, n_features, n_symbols = self.probabilities.shape
        return {"emissionprob": n_states * n_features * (n_symbols - 1)}

    def parameters(self) -> dict[str, NDArray[Any]]:
        is_univariate = self.probabilities.shape[2] == 1
        return {
            "emissionprob": self.probabilities[:, :, 0] if is_univariate else self.probabilities,
            "symbols": np.array(self.shared, dtype=np.int64),
        }

    def with_parameters(self, parameters: Mapping[str, Floats]) -> Self:
        return replace(
            self, probabilities=parameters["emissionprob"].reshape(self.probabilities.shape)
        )

    @cached_property
    def _log_lookup(self) -> Floats:
        return np.pad(log(self.probabilities), [(0, 0)] * 3 + [(0, 1)])


@dataclass(frozen=True, eq=False)
class Poisson(Emission):
    """Mean counts, with a gamma prior of ``prior_weight`` frames at the model's overall mean.

    Frames are encoded as ``[counts, 1 for each count that is observed, sum of log(count!)]``.
    """

    means: Floats  #: (n_models, n_states, n_features)
    prior_target: Floats  #: (n_models, 1, n_features)

    @classmethod
    def why_unreadable(cls, sequence: Floats, settings: Settings) -> str | None:
        others = sequence[(sequence < 0) | (sequence % 1 > 0)]
        if others.size:
            return f"holds {others[0]:g}, but emission='poisson' reads counts: 0, 1, 2 and so on."
        return None

    @classmethod
    def initial(
        cls, frames: Floats, batch: Batch, settings: Settings, shared: Any, rng: np.random.Generator
    ) -> tuple[Self, Ints]:
        # The square root of a Poisson count has about the same variance whatever its mean.
        states = segment(centre(np.sqrt(frames), batch.weights)[1], batch, settings, rng)
        ones = np.ones((len(frames), settings.n_states, frames.shape[2]))
        uniform = cls(settings, shared, ones, ones[:, :1])
        encoded = uniform.encode(frames, batch.present)
        counts, n_frames = uniform.statistics(encoded, batch.weights[:, None])
        # Half a count more keeps the mean of a feature positive even if it was always zero.
        uniform = replace(uniform, prior_target=(counts + 0.5) / (n_frames + 1))
        members = one_hot(states, settings.n_states) * batch.weights[:, None]
        return uniform.updated(encoded, members), states[:, None]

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
        return replace(self, means=(counts + weight * self.prior_target) / (n_frames + weight))

    def log_prior(self) -> Floats:
        target = self.prior_target
        terms = target * np.log(self.means / target) - self.means + target
        return self.settings.prior_weight * terms.sum(axis=(1, 2))

    def draw(self, path: Ints, rng: np.random.Generator) -> NDArray[np.int64]:
        return rng.poisson(self.means[0, path[:, 0]])

    def n_parameters(self) -> dict[str, int]:
        return {"means": self.means[0].size}

    def parameters(self) -> dict[str, NDArray[Any]]:
        return {"means": self.means}

    def with_parameters(self, parameters: Mapping[str, Floats]) -> Self:
        return replace(self, means=parameters["means"])
