"""What training and scoring ask of an emission."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Layout, Subject
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Stack

#: A state with less weight than this keeps its parameters.
EMPTY = 1e-10


@dataclass(frozen=True, eq=False)
class Emission(Stack, ABC):
    """The emission parameters of several models.

    Frames have shape (n_models, n_slots, n_features), or (1, n_slots, n_features) when all models
    score the same ones. NaN is a missing value.
    """

    #: Whether re-estimation follows the Viterbi path, not the posteriors.
    follows_best_path: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, Any]:
        # Cached coefficients are closures, which cannot be pickled, and are quick to make again.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def objection(cls, sequence: Floats, settings: Settings) -> str | None:
        """Why this family cannot read a sequence, if it cannot."""
        return None

    @classmethod
    @abstractmethod
    def summarise(cls, subjects: Sequence[Subject], settings: Settings) -> list[Any]:
        """What each subject contributes to the values that all models share."""

    @classmethod
    @abstractmethod
    def share(cls, summaries: Sequence[Any]) -> Any:
        """The values that all models share. With them fixed, subjects train independently."""

    @classmethod
    @abstractmethod
    def start(
        cls,
        frames: Floats,
        layout: Layout,
        settings: Settings,
        shared: Any,
        rng: np.random.Generator,
    ) -> tuple[Self, Ints]:
        """First parameters, and the states that they came from: (n_models, n_layers, n_slots)."""

    def for_common_frames(self) -> Self:
        """The same emissions, arranged so that one `encode` serves all models."""
        return self

    @abstractmethod
    def encode(self, frames: Floats, present: Bools) -> NDArray[Any]:
        """The frames as `log_density` and `statistics` read them, with the same leading axes."""

    def for_probes(self, encoded: NDArray[Any], layout: Layout) -> Self:
        """The emission that scores one panel of sequences. Most do not depend on them."""
        return self

    @abstractmethod
    def log_density(self, encoded: NDArray[Any]) -> Floats:
        """Shape (n_models, n_states, n_slots); zero where a slot is empty or wholly missing."""

    @abstractmethod
    def statistics(self, encoded: NDArray[Any], posteriors: Floats) -> Any:
        """Sums over the frames, given weighted posteriors shaped as the result of `log_density`.

        The result is a tuple of arrays. Those of two sets of frames add up to that of their union.
        """

    @abstractmethod
    def maximised(self, statistics: Any) -> Self:
        """The M-step: the emission that best explains these `statistics`."""

    def updated(self, encoded: NDArray[Any], posteriors: Floats) -> Self:
        """Re-estimate from weighted posteriors."""
        return self.maximised(self.statistics(encoded, posteriors))

    def log_prior(self) -> Floats | float:
        """The penalty that `maximised` weighs along with the likelihood, for each model."""
        return 0.0

    @abstractmethod
    def draw(self, path: Ints, rng: np.random.Generator) -> NDArray[Any]:
        """Random frames from the first model, along a path of shape (n_frames, n_layers)."""

    @abstractmethod
    def n_parameters(self) -> dict[str, int]:
        """The number of free values in each of one model's `parameters`."""

    @abstractmethod
    def parameters(self) -> dict[str, NDArray[Any]]:
        """The arrays that a classifier shows, by name."""

    @abstractmethod
    def with_parameters(self, shown: Mapping[str, Floats]) -> Self:
        """The inverse of `parameters`."""


def project(coefficients: Floats, encoded: Floats) -> Floats:
    """(n_models, n_rows, width) times (n_models or 1, n_slots, width), slots last."""
    n_models, n_rows, width = coefficients.shape
    if len(encoded) == 1:
        return (coefficients.reshape(-1, width) @ encoded[0].T).reshape(n_models, n_rows, -1)
    return coefficients @ encoded.swapaxes(1, 2)


def ratio(numerator: Floats, denominator: Floats, otherwise: Any = 0.0) -> Floats:
    """The quotient wherever the denominator holds some weight."""
    is_weighty = denominator > EMPTY
    return np.where(is_weighty, numerator / np.where(is_weighty, denominator, 1), otherwise)
