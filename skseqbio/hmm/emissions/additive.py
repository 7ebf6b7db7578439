"""The emission of the linear factorial HMM of Ghahramani and Jordan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Layout
from skseqbio.hmm.chain import sum_over_layers
from skseqbio.hmm.emissions.diagonal import Diagonal
from skseqbio.hmm.emissions.elliptical import STRUCTURES, Elliptical, Guess
from skseqbio.hmm.emissions.layer_guess import guess_layers, solve_layers
from skseqbio.hmm.settings import Settings


class Regression(NamedTuple):
    """Expected sums for a regression of the frames' residuals on the layers' indicators."""

    #: Products of the indicators: (n_models, n_features or 1, n_rows, n_rows).
    gram: Floats
    first: Floats  #: products of the indicators and the residuals: (n_models, n_rows, n_features)
    second: Floats  #: squares of the residuals, one covariance's worth a model
    weight: Floats  #: (n_models, n_features or 1)


@dataclass(frozen=True, eq=False)
class Additive(Elliptical):
    """A Gaussian whose mean is a sum of one row from each layer, with one covariance a model.

    State ``k`` of layer ``m`` is row ``m * n_states + k`` of the offsets.
    """

    @classmethod
    def structure_for(cls, settings: Settings) -> Diagonal:
        name = settings.covariance_type
        return STRUCTURES["tied" if name == "full" else name]

    @classmethod
    def objection(cls, sequence: Floats, settings: Settings) -> str | None:
        if settings.variational and cls.structure_for(settings).is_tied:
            missing = np.isnan(sequence)
            if (missing.any(axis=1) & ~missing.all(axis=1)).any():
                return (
                    "has NaN in part of a frame, which variational inference marginalises only "
                    "with covariance_type='diag' or 'spherical'."
                )
        return None

    @property
    def layers(self) -> Floats:
        """The offsets, shape (n_models, n_layers, n_states, n_features)."""
        n_models, _, n_features = self.offsets.shape
        return self.offsets.reshape(n_models, -1, self.settings.n_states, n_features)

    def log_density(self, encoded: Floats) -> Floats:
        return self._log_joint(encoded)

    def statistics(self, encoded: Floats, posteriors: Floats) -> Regression:
        count, _, first, second = self.structure.moments(
            encoded, sum_over_layers(self.layers), self.covariances, posteriors, posteriors
        )
        n_rows = self.offsets.shape[1]
        uses_row = sum_over_layers(np.eye(n_rows).reshape(1, *self.layers.shape[1:3], n_rows))[0]
        gram = (uses_row.T * count.swapaxes(1, 2)[:, :, None]) @ uses_row
        return Regression(gram, uses_row.T @ first, second.sum(axis=1), count.sum(axis=1))

    def maximised(self, statistics: Regression) -> Self:
        gram, first, second, count = statistics
        shift = solve_layers(gram, first) * ("means" not in self.settings.fixed)
        explained = (gram @ shift.swapaxes(1, 2)[..., None])[..., 0].swapaxes(1, 2)
        products = self.structure.products
        squares = second - products(first, shift) - products(shift, first - explained)
        covariances = self._estimate_covariances(squares[:, None], count[:, None])
        return replace(self, offsets=self.offsets + shift, covariances=covariances)

    def draw(self, path: Ints, rng: np.random.Generator) -> Floats:
        means = self.layers[0, np.arange(path.shape[1]), path].sum(axis=1) + self.origin[0]
        return means + self.structure.colour(
            rng.standard_normal(means.shape), self.covariances[0, 0]
        )

    def n_parameters(self) -> dict[str, int]:
        _, n_layers, n_states, n_features = self.layers.shape
        # A constant can pass from any layer to another, so all but one lose a row.
        n_means = (n_layers * (n_states - 1) + 1) * n_features
        is_free = self.settings.covariance_pooling < 1
        return {"means": n_means, "covariances": is_free * self.structure.n_parameters(n_features)}

    def parameters(self) -> dict[str, NDArray[Any]]:
        return {
            "means": self._shifted(self.origin).reshape(self.layers.shape),
            "covariances": self.structure.shown(self.covariances)[:, 0],
        }

    def with_parameters(self, shown: Mapping[str, Floats]) -> Self:
        covariances = shown["covariances"].reshape(self.covariances.shape)
        uncentred = replace(self, offsets=shown["means"].reshape(self.offsets.shape))
        return replace(self, offsets=uncentred._shifted(-self.origin), covariances=covariances)

    @cached_property
    def _log_joint(self) -> Callable[[Floats], Floats]:
        return self.structure.log_gaussian(sum_over_layers(self.layers), self.covariances)

    def _shifted(self, shift: Floats) -> Floats:
        offsets = self.offsets.copy()
        offsets[:, : self.settings.n_states] += shift[:, None]
        return offsets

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
        return guess_layers(deviations, observed, layout, settings, each_feature, rng)

    @classmethod
    def _n_covariances(cls, settings: Settings) -> int:
        return 1
