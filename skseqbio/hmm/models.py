"""A set of fitted HMMs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Bools, Ints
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
        """The free parameters of one model."""
        n_layers = len(self.chain.joint_shape)
        return n_layers * self.settings.topology.n_parameters + self.emission.n_parameters()

    def parameters(self) -> dict[str, NDArray[Any]]:
        """The arrays that a classifier shows. Only a linear factorial model has a layer axis."""
        layers = self.shown_layers
        return {
            "startprob": self.chain.startprob[:, layers],
            "transmat": self.chain.transmat[:, layers],
            **self.emission.parameters(),
        }

    def with_parameters(self, shown: Mapping[str, Any]) -> "Models":
        """The inverse of `parameters`."""
        arrays = {
            name: np.asarray(value, dtype=np.float64)
            for name, value in shown.items()
            if name != "symbols"
        }
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise ValueError(f"{name}_ holds NaN or infinity.")
            is_probability = name in ("startprob", "transmat", "weights", "emissionprob")
            if is_probability and (array.min() < 0 or np.abs(array.sum(axis=-1) - 1).max() > 1e-6):
                raise ValueError(f"Each row of {name}_ must hold probabilities that sum to one.")
        # Matrices that are not positive definite fail when they are factorised.
        is_diagonal = self.settings.covariance_type in ("diag", "spherical")
        for name in ["rates", "covariances"] if is_diagonal else []:
            if name in arrays and arrays[name].min() <= 0:
                raise ValueError(f"{name}_ must be positive.")
        chain = Chain(
            arrays["startprob"].reshape(self.chain.startprob.shape),
            arrays["transmat"].reshape(self.chain.transmat.shape),
        )
        return replace(self, chain=chain, emission=self.emission.with_parameters(arrays))

    @property
    def shown_layers(self) -> int | slice:
        """The index that drops the layer axis of a plain HMM."""
        return 0 if self.settings.n_layers is None else slice(None)

    def draw(self, n_frames: int, rng: np.random.Generator) -> tuple[NDArray[Any], Ints]:
        """Random frames from the first model, and their states."""
        path = self.chain.draw_path(n_frames, rng)
        return self.emission.draw(path, rng), path[:, self.shown_layers]
