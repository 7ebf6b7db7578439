"""Exact and variational inference of the hidden states, behind one interface.

Every method takes the chain, the emission, the frames as the emission encodes them, and the batch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Batch
from skseqbio.hmm.chain import Chain, layer_marginals
from skseqbio.hmm.emissions.additive import Additive, Regression
from skseqbio.hmm.emissions.diagonal import LOG_2PI
from skseqbio.hmm.emissions.full import whiten
from skseqbio.hmm.recursions import ALIGNMENTS, Expectations
from skseqbio.hmm.segmentation import one_hot
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.workers import within_memory

#: The values that one step of a recursion should work on while scoring. More would leave the
#: processor's cache, and fewer would take more Python iterations.
CACHED_VALUES = 40_000
#: The most values in any array while scoring, which bounds the memory.
MAX_VALUES = 1_000_000
#: With fewer values per frame than this, Python's iterations dominate, and the cache matters less.
_FEW_VALUES_PER_FRAME = 300
#: Variational passes with and without annealing. The numbers are fixed, since a test of convergence
#: would make a probe's score depend on the others in its batch.
_ANNEALING_PASSES, _FINAL_PASSES = 8, 4


@dataclass
class Exact:
    """Inference over the joint states of all layers."""

    settings: Settings

    def models_at_once(self, batch: Batch, n_features: int) -> int:
        """How many models to score together."""
        n_sequences = batch.lengths.shape[1]
        return within_memory(CACHED_VALUES) // (n_sequences * self.settings.densities_per_frame)

    def em_step(
        self, chain: Chain, emission: Any, encoded: Any, batch: Batch, marginals: Any
    ) -> tuple[Expectations, Any, Floats | None]:
        """The E-step's expectations, the re-estimated emission, and marginals to resume from."""
        table = batch.impose_known_states(emission.log_density(encoded))
        if emission.follows_best_path:
            expectations = batch.forward_backward(chain, table.copy())
            table = one_hot(batch.viterbi(chain, table), table.shape[1]) * batch.weights[:, None]
        else:
            expectations = batch.forward_backward(chain, table)
        return expectations, emission.updated(encoded, table), None

    def score(self, chain: Chain, emission: Any, encoded: Any, batch: Batch) -> Floats:
        """The log-likelihoods of a batch of one bucket, shape (n_models, n_sequences)."""
        lengths = batch.lengths[0]
        emission = emission.for_probes(encoded, batch)
        tables = self._table_slices(emission, encoded, len(chain.transmat), len(lengths))
        return ALIGNMENTS[self.settings.alignment](chain, tables, lengths)

    def best_paths(self, chain: Chain, emission: Any, encoded: Any, batch: Batch) -> Ints:
        """One model's states, shape (n_layers, n_positions)."""
        if self.settings.alignment == "uniform":
            return batch.equal_parts(self.settings.n_states)
        joint = batch.viterbi(chain, emission.log_density(encoded))
        return np.vstack(np.unravel_index(joint, chain.joint_shape))

    def posteriors(self, chain: Chain, emission: Any, encoded: Any, batch: Batch) -> Floats:
        """One model's state probabilities, shape (n_layers, n_states, n_positions)."""
        table = emission.log_density(encoded)
        batch.forward_backward(chain, table)
        return layer_marginals(table, chain.joint_shape)[0]

    def _table_slices(
        self, emission: Any, encoded: Any, n_models: int, n_sequences: int
    ) -> Iterator[Floats]:
        per_frame = n_models * self.settings.densities_per_frame * n_sequences
        capacity = MAX_VALUES if per_frame < _FEW_VALUES_PER_FRAME else CACHED_VALUES
        n_positions = max(within_memory(capacity) // per_frame, 1) * n_sequences
        shape = (n_models, self.settings.n_joint_states, -1, n_sequences)
        for start in range(0, encoded.shape[1], n_positions):
            yield emission.log_density(encoded[:, start : start + n_positions]).reshape(shape)


class Variational(Exact):
    """Structured variational inference, for a linear factorial HMM with too many joint states.

    The posterior is approximated by independent chains, one per layer. Each in turn becomes the
    best chain given the others. That is one forward-backward pass, so the cost is linear in the
    number of layers. The log-likelihood is replaced by its variational lower bound.
    """

    def models_at_once(self, batch: Batch, n_features: int) -> int:
        per_model = batch.present.size * (n_features + self.settings.densities_per_frame)
        return within_memory(MAX_VALUES) // per_model

    def em_step(
        self, chain: Chain, emission: Any, encoded: Any, batch: Batch, marginals: Any
    ) -> tuple[Expectations, Any, Floats | None]:
        # Resuming from the last marginals ensures that the bound cannot fall.
        white = _whiten(emission, encoded)
        expectations, marginals, _ = _update_layers(chain, white, batch, marginals, 1.0)
        statistics = _expected_statistics(emission, encoded, batch, marginals)
        return expectations, emission.maximised(statistics), marginals

    def score(self, chain: Chain, emission: Any, encoded: Any, batch: Batch) -> Floats:
        for_each_model = batch.take(np.zeros(len(chain.transmat), dtype=int))
        return _approximate(chain, emission, encoded, for_each_model).expectations.log_likelihood

    def best_paths(self, chain: Chain, emission: Any, encoded: Any, batch: Batch) -> Ints:
        tables = _approximate(chain, emission, encoded, batch).tables.swapaxes(0, 1)
        return np.vstack([batch.viterbi(chain.layer(n), table) for n, table in enumerate(tables)])

    def posteriors(self, chain: Chain, emission: Any, encoded: Any, batch: Batch) -> Floats:
        return _approximate(chain, emission, encoded, batch).marginals[0]


def inference_of(settings: Settings) -> Exact:
    return Variational(settings) if settings.variational else Exact(settings)


class _Approximation(NamedTuple):
    expectations: Expectations
    marginals: Floats  #: (n_models, n_layers, n_states, n_positions)
    tables: Floats  #: The log-emissions of each layer's chain, shaped as the marginals.


class _Whitened(NamedTuple):
    frames: Floats  #: (n_models, n_positions, n_features); zero where missing
    observed: Floats  #: (n_models or 1, n_positions, n_features)
    layers: Floats  #: (n_models, n_layers, n_states, n_features)
    log_normaliser: Floats  #: (n_models, n_positions)


def _whiten(emission: Additive, encoded: Floats) -> _Whitened:
    """Transform the frames and the layers' means so that the noise has unit covariance."""
    n_features = emission.offsets.shape[2]
    frames, observed = emission.structure.decode(encoded, n_features)
    observed = np.broadcast_to(observed, frames.shape).copy()
    if emission.structure.is_tied:
        whiteners, log_determinants = whiten(emission.covariances)
        frames, layers = frames @ whiteners[:, 0], emission.layers @ whiteners
        log_terms = observed[:, :, 0] * (log_determinants + n_features * LOG_2PI)
    else:
        deviation = np.sqrt(emission.covariances)
        frames, layers = frames / deviation, emission.layers / deviation[:, None]
        log_terms = (observed * (np.log(emission.covariances) + LOG_2PI)).sum(axis=2)
    return _Whitened(frames, observed, layers, -0.5 * log_terms)


def _approximate(chain: Chain, emission: Additive, encoded: Floats, batch: Batch) -> _Approximation:
    """Approximate the posterior from uniform marginals, by deterministic annealing.

    The noise starts as wide as the layers' variance and then narrows, so that no layer commits to
    a state before the others have been updated.
    """
    white = _whiten(emission, encoded)
    n_models, n_layers, n_states, _ = white.layers.shape
    marginals = np.full((n_models, n_layers, n_states, encoded.shape[1]), 1 / n_states)
    hottest = 1 + white.layers.var(axis=2).sum(axis=1).mean(axis=1)[:, None, None]
    for power in [*np.linspace(1, 0, _ANNEALING_PASSES, endpoint=False), *[0] * _FINAL_PASSES]:
        result = _update_layers(chain, white, batch, marginals, hottest**power)
        marginals = result.marginals
    return result


def _update_layers(
    chain: Chain, white: _Whitened, batch: Batch, marginals: Floats, temperature: Floats | float
) -> _Approximation:
    """Let each layer in turn explain what the other layers leave of the frames."""
    marginals, tables = marginals.copy(), np.empty_like(marginals)
    n_models, n_layers, _, n_positions = marginals.shape
    rows = marginals.reshape(n_models, -1, n_positions)
    residuals = white.frames - rows.mT @ white.layers.reshape(*rows.shape[:2], -1)
    residuals *= white.observed
    bound, parts = white.log_normaliser.copy(), []
    for layer in range(n_layers):
        means = white.layers[:, layer]
        residuals += marginals[:, layer].mT @ means * white.observed
        norms = means**2 @ white.observed.mT
        tables[:, layer] = (means @ residuals.mT - 0.5 * norms) / temperature

        posteriors = tables[:, layer].copy()
        parts.append(batch.forward_backward(chain.layer(layer), posteriors))
        marginals[:, layer] = posteriors / np.where(batch.present, batch.weights, 1)[:, None]

        expected = marginals[:, layer].mT @ means * white.observed
        residuals -= expected
        # Subtract half the layer's variance, and its table, which its chain's score already holds.
        bound -= (marginals[:, layer] * (tables[:, layer] + 0.5 * norms)).sum(axis=1)
        bound += 0.5 * np.einsum("gfd,gfd->gf", expected, expected)
    bound -= 0.5 * np.einsum("gfd,gfd->gf", residuals, residuals)

    chain_scores, starts, transitions = zip(*parts, strict=True)
    by_sequence = np.hstack([bucket.of(bound).sum(axis=1) for bucket in batch.buckets])
    by_sequence += np.sum(chain_scores, axis=0)
    expectations = Expectations(by_sequence, np.hstack(starts), np.hstack(transitions))
    return _Approximation(expectations, marginals, tables)


def _expected_statistics(
    emission: Additive, encoded: Floats, batch: Batch, marginals: Floats
) -> Regression:
    """The statistics for the M-step, with expectations under independent layers."""
    frames, observed = emission.structure.decode(encoded, emission.offsets.shape[2])
    n_models, n_layers, n_states, n_positions = marginals.shape
    rows = marginals.reshape(n_models, -1, n_positions)
    weights = batch.weights[:, :, None] * observed
    residuals = frames - rows.mT @ emission.offsets

    # The covariance of the states' indicators is zero between layers, and diag(p) - p p' in each.
    outer = np.stack([(rows * w[:, None]) @ rows.mT for w in weights.transpose(2, 0, 1)], axis=1)
    same_layer = np.kron(np.eye(n_layers), np.ones((n_states, n_states)))
    occupancy = weights.mT @ rows.mT
    covariance = occupancy[..., None] * np.eye(n_layers * n_states) - same_layer * outer
    correction = (covariance @ emission.offsets.mT[..., None])[..., 0].mT

    products = emission.structure.products
    return Regression(
        outer + covariance,
        rows @ (weights * residuals) - correction,
        products(weights * residuals, residuals) + products(emission.offsets, correction),
        weights.sum(axis=1),
    )
