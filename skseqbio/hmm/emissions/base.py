"""The interface between an emission family and the code that trains and scores."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Batch, TrainingSet
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Stack

#: A sum of weights below this counts as zero, so that an empty state keeps its parameters.
_EMPTY = 1e-10


@dataclass(frozen=True, eq=False)
class Emission(Stack, ABC):
    """The emission parameters of several models.

    Frames have shape (n_models, n_positions, n_features), or (1, n_positions, n_features) when all
    models score the same ones. NaN is a missing value.
    """

    #: Whether the M-step uses the Viterbi path in place of the posteriors.
    follows_best_path: ClassVar[bool] = False

    settings: Settings
    shared: Any  #: The result of `share`.

    def __getstate__(self) -> dict[str, Any]:
        # Cached properties hold closures, which cannot be pickled and are quick to make again.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def why_unreadable(cls, sequence: Floats, settings: Settings) -> str | None:
        """The end of an error message, if this family cannot read the sequence."""
        return None

    @classmethod
    def summarise(cls, training_sets: Sequence[TrainingSet], settings: Settings) -> list[Any]:
        """What `share` needs to know about each training set."""
        return [None] * len(training_sets)

    @staticmethod
    def share(summaries: Sequence[Any]) -> Any:
        """The values that all models share. Given these, each model trains independently."""
        return None

    @classmethod
    @abstractmethod
    def initial(
        cls, frames: Floats, batch: Batch, settings: Settings, shared: Any, rng: np.random.Generator
    ) -> tuple[Self, Ints]:
        """Initial parameters, and the states they came from: (n_models, n_layers, n_positions)."""

    def for_common_frames(self) -> Self:
        """The same emissions, arranged so that one call of `encode` serves all models."""
        return self

    @abstractmethod
    def encode(self, frames: Floats, present: Bools) -> NDArray[Any]:
        """The frames as `log_density` and `statistics` read them, with the same leading axes."""

    def for_probes(self, encoded: NDArray[Any], batch: Batch) -> Self:
        """The emission that scores a batch of one bucket. Only exemplars adapt to it."""
        return self

    @abstractmethod
    def log_density(self, encoded: NDArray[Any]) -> Floats:
        """Shape (n_models, n_states, n_positions); zero for padding and wholly missing frames."""

    @abstractmethod
    def statistics(self, encoded: NDArray[Any], posteriors: Floats) -> Any:
        """Sufficient statistics, given weighted posteriors shaped as the result of `log_density`.

        The result is a tuple of arrays. Those of two sets of frames add up to that of their union.
        """

    @abstractmethod
    def maximised(self, statistics: Any) -> Self:
        """The M-step: the emission that best explains these `statistics`."""

    def updated(self, encoded: NDArray[Any], posteriors: Floats) -> Self:
        return self.maximised(self.statistics(encoded, posteriors))

    def log_prior(self) -> Floats | float:
        """Each model's log-prior, which the M-step maximises along with the likelihood."""
        return 0.0

    @abstractmethod
    def draw(self, path: Ints, rng: np.random.Generator) -> NDArray[Any]:
        """Random frames from the first model, along a path of shape (n_frames, n_layers)."""

    @abstractmethod
    def n_parameters(self) -> dict[str, int]:
        """The number of free values in each of one model's `parameters`."""

    @abstractmethod
    def parameters(self) -> dict[str, NDArray[Any]]:
        """The estimator's fitted attributes, by their names without the underscore."""

    @abstractmethod
    def with_parameters(self, parameters: Mapping[str, Floats]) -> Self:
        """The inverse of `parameters`."""


def project(coefficients: Floats, encoded: Floats) -> Floats:
    """``coefficients @ encoded.mT``, as a single matrix product if all models share the frames."""
    n_models, n_rows, width = coefficients.shape
    if len(encoded) == 1:
        return (coefficients.reshape(-1, width) @ encoded[0].T).reshape(n_models, n_rows, -1)
    return coefficients @ encoded.mT


def ratio(numerator: Floats, denominator: Floats, otherwise: Any = 0.0) -> Floats:
    """The quotient, or ``otherwise`` where the denominator is about zero."""
    is_positive = denominator > _EMPTY
    return np.where(is_positive, numerator / np.where(is_positive, denominator, 1), otherwise)


def has_partial_frames(sequence: Floats) -> bool:
    """Whether any frame has both missing and observed values."""
    missing = np.isnan(sequence)
    return bool((missing.any(axis=1) & ~missing.all(axis=1)).any())
