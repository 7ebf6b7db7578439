"""Emissions of symbols. Each feature is a variable of its own, independent given the state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Layout, Subject
from skseqbio.hmm.chain import choose
from skseqbio.hmm.emissions.base import Emission
from skseqbio.hmm.logspace import log, log_if_positive
from skseqbio.hmm.segmentation import one_hot, segment
from skseqbio.hmm.settings import Settings

_EMBEDDING_WIDTH = 16
# Clusters of symbols do not overlap, and EM is slow to revive a probability near zero.
_FIRST_BLUR = 0.2


@dataclass(frozen=True, eq=False)
class Categorical(Emission):
    """Symbol probabilities, with a prior that spreads some counts over each state's symbols.

    Frames are encoded as indices into the symbols. The index past the last one stands for a
    missing value, or a symbol that no training sample held, which can favour no model.
    """

    settings: Settings
    symbols: tuple[float, ...]
    probabilities: Floats  #: (n_models, n_states, n_features, n_symbols)

    @classmethod
    def objection(cls, sequence: Floats, settings: Settings) -> str | None:
        fractional = sequence[sequence % 1 > 0]
        if fractional.size:
            return f"holds {fractional[0]:g}, but emission='categorical' reads whole numbers."
        return None

    @classmethod
    def summarise(cls, subjects: Sequence[Subject], settings: Settings) -> list[Floats]:
        return [np.unique(np.concatenate(subject.sequences)) for subject in subjects]

    @classmethod
    def share(cls, summaries: Sequence[Floats]) -> tuple[float, ...]:
        values = np.unique(np.concatenate(summaries))
        return tuple(values[~np.isnan(values)].tolist()) or (0.0,)

    @classmethod
    def start(
        cls,
        frames: Floats,
        layout: Layout,
        settings: Settings,
        shared: tuple[float, ...],
        rng: np.random.Generator,
    ) -> tuple[Self, Ints]:
        n_models, _, n_features = frames.shape
        shape = (n_models, settings.n_states, n_features, len(shared))
        flat = cls(settings, shared, np.full(shape, 1 / len(shared)))
        codes = flat.encode(frames, layout.present)

        # Random directions keep symbols about equally far apart, however many there are.
        directions = rng.standard_normal((n_features, len(shared) + 1, _EMBEDDING_WIDTH))
        points = np.sum([directions[f, codes[:, :, f]] for f in range(n_features)], axis=0)
        states = segment(points, layout, settings, rng)
        members = (1 - _FIRST_BLUR) * one_hot(states, settings.n_states)
        members += _FIRST_BLUR / settings.n_states
        return flat.updated(codes, members * layout.weights[:, None]), states[:, None]

    def encode(self, frames: Floats, present: Bools) -> Ints:
        symbols = np.array(self.symbols)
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
        counts = statistics[0] + self.settings.prior_weight / len(self.symbols)
        return replace(self, probabilities=counts / counts.sum(axis=3, keepdims=True))

    def log_prior(self) -> Floats:
        terms = log_if_positive(self.probabilities).mean(axis=3)
        return self.settings.prior_weight * terms.sum(axis=(1, 2))

    def draw(self, path: Ints, rng: np.random.Generator) -> NDArray[np.int64]:
        probabilities = self.probabilities[0, path[:, 0]]
        codes = choose(probabilities, rng.random(probabilities.shape[:2]))
        return np.array(self.symbols, dtype=np.int64)[codes]

    def n_parameters(self) -> dict[str, int]:
        _, n_states, n_features, n_symbols = self.probabilities.shape
        return {"emissionprob": n_states * n_features * (n_symbols - 1)}

    def parameters(self) -> dict[str, NDArray[Any]]:
        is_univariate = self.probabilities.shape[2] == 1
        return {
            "emissionprob": self.probabilities[:, :, 0] if is_univariate else self.probabilities,
            "symbols": np.array(self.symbols, dtype=np.int64),
        }

    def with_parameters(self, shown: Mapping[str, Floats]) -> Self:
        return replace(self, probabilities=shown["emissionprob"].reshape(self.probabilities.shape))

    @cached_property
    def _log_lookup(self) -> Floats:
        return np.pad(log(self.probabilities), [(0, 0)] * 3 + [(0, 1)])
