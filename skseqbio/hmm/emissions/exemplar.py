"""The exemplar emission of Chen et al., equations 3 and 4."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Batch, TrainingSet, pack
from skseqbio.hmm.emissions import shared as sharing
from skseqbio.hmm.emissions.base import Emission, has_partial_frames, project, ratio
from skseqbio.hmm.emissions.shared import Scatter, Shared, Summary
from skseqbio.hmm.segmentation import one_hot, segment
from skseqbio.hmm.settings import Settings

#: The smallest mean distance. A higher rate would magnify the rounding error of the cosine.
_MIN_DISTANCE = 1e-9
_NO_DENSITY = "emission='exemplar' is a distance, not a density over frames, so it has no {}."


class Clusters(NamedTuple):
    """Sums over each state's frames, of shape (n_models, n_states, n_features or 1)."""

    counts: Floats
    directions: Floats  #: of the unit vectors
    sums: Floats


@dataclass(frozen=True, eq=False)
class Exemplar(Emission):
    """``log(rate) - rate * D``, where D is the cosine distance from a frame to an exemplar.

    The paper's rate is a state's frame count over the sum of their distances. One extra frame at
    the model's mean distance keeps that finite for a state of one frame.

    Frames are encoded as ``[unit vector, 1, length]``.
    """

    follows_best_path = True

    shared: Shared
    exemplars: Floats  #: (n_models, n_states, n_features)
    rates: Floats  #: (n_models, n_states)
    #: The rates that `for_probes` takes from each sequence: (n_models, n_states, 1, n_sequences).
    probe_rates: Floats | None = None

    share = staticmethod(sharing.combine)

    @classmethod
    def why_unreadable(cls, sequence: Floats, settings: Settings) -> str | None:
        if has_partial_frames(sequence):
            return (
                "has NaN in part of a frame, which emission='exemplar' cannot marginalise. "
                "Use emission='gaussian' or 'student'."
            )
        return None

    @classmethod
    def summarise(cls, training_sets: Sequence[TrainingSet], settings: Settings) -> list[Summary]:
        directions = [
            TrainingSet([_unit(s) for s in one.sequences], one.weights) for one in training_sets
        ]
        summaries = list(map(sharing.summary_of, directions))
        if settings.covariance_pooling == 0:
            return summaries
        frames, batch = pack(training_sets)
        encoded = _encode(frames, batch.present)
        rng = np.random.default_rng([settings.seed, 0])
        _, members = _initial_members(encoded, batch, settings, rng)
        _, counts, distances = _describe_clusters(_sum_clusters(encoded, members), 0.0)
        scatter = Scatter(distances.sum(axis=1), _degrees_of_freedom(counts))
        return sharing.with_scatter(summaries, scatter)

    @classmethod
    def initial(
        cls, frames: Floats, batch: Batch, settings: Settings, shared: Any, rng: np.random.Generator
    ) -> tuple[Self, Ints]:
        encoded = _encode(frames, batch.present)
        states, members = _initial_members(encoded, batch, settings, rng)
        mean_frame = sharing.centre(frames, batch.weights)[0][:, None]
        exemplars = np.repeat(mean_frame, settings.n_states, axis=1)
        emission = cls(settings, shared, exemplars, np.ones(exemplars.shape[:2]))
        return emission.updated(encoded, members), states[:, None]

    def encode(self, frames: Floats, present: Bools) -> Floats:
        # A feature that was always zero would shorten every cosine, which favours low rates.
        unused = self.shared.constant & (self.shared.fill == 0)
        return _encode(frames * ~unused, present)

    def for_probes(self, encoded: Floats, batch: Batch) -> Self:
        """With ``alignment="parts"``, equation 4 on each probe's own equal parts."""
        if self.settings.alignment != "parts":
            return self
        n_states, (bucket,) = self.settings.n_states, batch.buckets
        members = bucket.of(one_hot(batch.equal_parts(n_states), n_states)[0]).transpose(2, 0, 1)
        # For each sequence and part: the sum of its unit vectors, followed by their number.
        sums = members @ bucket.of(encoded[0, :, :-1].T).T
        counts = sums[:, :, -1].T
        distances = counts - np.einsum("lkd,gkd->gkl", sums[:, :, :-1], _unit(self.exemplars))
        rates = self._rates_for(ratio(distances, counts, 1 / self.rates[:, :, None]))
        return replace(self, probe_rates=rates[:, :, None])

    def log_density(self, encoded: Floats) -> Floats:
        if self.probe_rates is None:
            return project(self._coefficients, encoded[:, :, :-1])
        rates, present = self.probe_rates, encoded[0, :, -2].reshape(-1, self.probe_rates.shape[3])
        cosines = project(_unit(self.exemplars), encoded[:, :, :-2])
        distances = 1 - cosines.reshape(*rates.shape[:2], *present.shape)
        return (present * (np.log(rates) - rates * distances)).reshape(cosines.shape)

    def statistics(self, encoded: Floats, posteriors: Floats) -> Clusters:
        return _sum_clusters(encoded, posteriors)

    def maximised(self, statistics: Clusters) -> Self:
        fixed = self.exemplars if "means" in self.settings.fixed else None
        exemplars, counts, distances = _describe_clusters(statistics, self.exemplars, fixed)
        # Half the squared distance between unit vectors is the cosine distance.
        reference = self.shared.total_variance / 2
        typical = ratio(distances.sum(axis=1), _degrees_of_freedom(counts), reference)[:, None]
        mean_distance = (distances + typical) / (counts + 1)
        if self.shared.scatter is not None:
            pooled = ratio(*self.shared.scatter, reference)
            mean_distance += self.settings.covariance_pooling * (pooled - mean_distance)
        rates = self.rates if "rates" in self.settings.fixed else self._rates_for(mean_distance)
        return replace(self, exemplars=exemplars, rates=rates)

    def _rates_for(self, mean_distances: Floats) -> Floats:
        floor = (self.settings.variance_floor or sharing.MIN_FLOOR) * self.shared.total_variance / 2
        return 1 / np.maximum(mean_distances, max(floor, _MIN_DISTANCE))

    def draw(self, path: Ints, rng: np.random.Generator) -> Floats:
        raise ValueError(_NO_DENSITY.format("sample"))

    def n_parameters(self) -> dict[str, int]:
        raise ValueError(_NO_DENSITY.format("bic"))

    def parameters(self) -> dict[str, NDArray[Any]]:
        return {"means": self.exemplars, "rates": self.rates}

    def with_parameters(self, parameters: Mapping[str, Floats]) -> Self:
        return replace(self, exemplars=parameters["means"], rates=parameters["rates"])

    @cached_property
    def _coefficients(self) -> Floats:
        rates = self.rates[:, :, None]
        return np.concatenate([rates * _unit(self.exemplars), np.log(rates) - rates], axis=2)


def _unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths == 0, 1, lengths)


def _encode(frames: Floats, present: Bools) -> Floats:
    lengths = np.linalg.norm(frames, axis=2, keepdims=True)
    encoded = np.concatenate([_unit(frames), 1.0 * present[:, :, None], lengths], axis=2)
    encoded[~present | np.isnan(lengths[:, :, 0])] = 0
    return encoded


def _initial_members(
    encoded: Floats, batch: Batch, settings: Settings, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    _, deviations, _ = sharing.centre(encoded[:, :, :-2], batch.weights * encoded[:, :, -2])
    points = sharing.standardise(deviations, batch.weights, each_feature=False)
    states = segment(points, batch, settings, rng)
    return states, one_hot(states, settings.n_states) * batch.weights[:, None]


def _sum_clusters(encoded: Floats, members: Floats) -> Clusters:
    directions, counts = np.split(members @ encoded[:, :, :-1], [-1], axis=2)
    return Clusters(counts, directions, (members * encoded[:, None, :, -1]) @ encoded[:, :, :-2])


def _describe_clusters(
    clusters: Clusters, otherwise: Floats | float, fixed: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Each state's exemplar, its number of frames, and the sum of their distances from it."""
    counts, directions, sums = clusters
    exemplars = ratio(sums, counts, otherwise) if fixed is None else fixed
    counts = counts[:, :, 0]
    return exemplars, counts, np.maximum(counts - (directions * _unit(exemplars)).sum(axis=2), 0)


def _degrees_of_freedom(counts: Floats) -> Floats:
    return np.maximum(counts - 1, 0).sum(axis=1)
