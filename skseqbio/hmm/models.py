"""A set of fitted HMMs, and their parameters as the estimators expose them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.emissions.base import Emission
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Stack


@dataclass(frozen=True, eq=False)
class Models(Stack):
    """HMMs of one kind and size, with the record of their training."""

    settings: Settings
    chain: Chain
    emission: Emission
    #: For each model, an array of the objective before each iteration.
    history: NDArray[np.object_]
    converged: Bools

    def __len__(self) -> int:
        return len(self.converged)

    def n_parameters(self) -> int:
        """The number of free parameters in one model."""
        n_layers = len(self.chain.joint_shape)
        counts = {name: n_layers * n for name, n in self.settings.topology.n_parameters.items()}
        counts |= self.emission.n_parameters()
        return sum(count for name, count in counts.items() if name not in self.settings.fixed)

    def parameters(self) -> dict[str, NDArray[Any]]:
        """The estimator's fitted attributes, by their names without the underscore."""
        return {
            "startprob": self.chain.startprob[:, self.layer_index],
            "transmat": self.chain.transmat[:, self.layer_index],
            **self.emission.parameters(),
        }

    def with_parameters(self, given: Mapping[str, Any]) -> "Models":
        """Check and replace some `parameters`. A single model's may lack the axis of models."""
        arrays = {
            name: self._checked(name, np.asarray(given.get(name, old), np.float64), old.shape)
            for name, old in self.parameters().items()
            if name != "symbols"
        }
        chain = Chain(
            arrays["startprob"].reshape(self.chain.startprob.shape),
            arrays["transmat"].reshape(self.chain.transmat.shape),
        )
        return replace(self, chain=chain, emission=self.emission.with_parameters(arrays))

    def _checked(self, name: str, array: Floats, shape: tuple[int, ...]) -> Floats:
        if [n for n in array.shape if n != 1] != [n for n in shape if n != 1]:
            expected = shape[1:] if len(self) == 1 else shape
            raise ValueError(f"{name}_ has shape {array.shape}, but must have shape {expected}.")
        array = array.reshape(shape)
        if not np.isfinite(array).all():
            raise ValueError(f"{name}_ holds NaN or infinity.")
        if name in ("startprob", "transmat", "weights", "emissionprob"):
            if array.min() < 0 or np.abs(array.sum(axis=-1) - 1).max() > 1e-6:
                raise ValueError(f"Each row of {name}_ must hold probabilities that sum to one.")
        elif name == "covariances" and self.settings.covariance_type in ("full", "tied"):
            if not _are_positive_definite(array):
                raise ValueError("covariances_ must hold symmetric, positive definite matrices.")
        elif (name != "means" or self.settings.emission == "poisson") and array.min() <= 0:
            raise ValueError(f"{name}_ must be positive.")
        return array

    @property
    def layer_index(self) -> int | slice:
        """An index for the layer axis that keeps it only for a linear factorial model."""
        return 0 if self.settings.n_layers is None else slice(None)

    def draw(self, n_frames: int, rng: np.random.Generator) -> tuple[NDArray[Any], Ints]:
        """Random frames from the first model, and their states."""
        path = self.chain.draw_path(n_frames, rng)
        return self.emission.draw(path, rng), path[:, self.layer_index]


def _are_positive_definite(matrices: Floats) -> bool:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return False
    scales = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    tolerance = 1e-6 * scales[..., None] * scales[..., None, :]
    return bool((abs(matrices - matrices.mT) <= tolerance).all())
