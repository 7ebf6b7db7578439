"""Structured variational inference for the linear factorial HMM.

The posterior is approximated by independent chains, one a layer. Each in turn becomes the best
chain given the others, which is one forward-backward pass, so the cost is linear in the layers.
"""

from typing import NamedTuple

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.batch import Layout
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.emissions.additive import Additive, Regression
from skseqbio.hmm.emissions.diagonal import LOG_2PI
from skseqbio.hmm.emissions.full import whiten
from skseqbio.hmm.recursions import Smoothed

# A fixed schedule, not a test of convergence, so that a probe's score does not depend on its batch.
_COOLING_PASSES = 8
_FINAL_PASSES = 4


class Approximation(NamedTuple):
    """The approximate posterior. Its ``smoothed.log_likelihood`` is a lower bound."""

    smoothed: Smoothed
    marginals: Floats  #: (n_models, n_layers, n_states, n_slots)
    evidence: Floats  #: the log-emissions of each layer's chain, shaped as the marginals


class _Whitened(NamedTuple):
    frames: Floats  #: (n_models, n_slots, n_features); zero where missing
    observed: Floats  #: (n_models or 1, n_slots, n_features)
    layers: Floats  #: (n_models, n_layers, n_states, n_features)
    log_normaliser: Floats  #: (n_models, n_slots)


def infer(chain: Chain, emission: Additive, encoded: Floats, layout: Layout) -> Approximation:
    """Approximate the posterior from scratch.

    The noise starts as wide as the layers' spread and then narrows, so that no layer commits to
    a state before the others have had their say.
    """
    white = _whiten(emission, encoded)
    n_models, n_layers, n_states, _ = white.layers.shape
    marginals = np.full((n_models, n_layers, n_states, encoded.shape[1]), 1 / n_states)
    spread = 1 + white.layers.var(axis=2).sum(axis=1).mean(axis=1)[:, None, None]
    for power in [*np.linspace(1, 0, _COOLING_PASSES, endpoint=False), *[0] * _FINAL_PASSES]:
        result = _improve(chain, white, layout, marginals, spread**power)
        marginals = result.marginals
    return result


def refine(
    chain: Chain, emission: Additive, encoded: Floats, layout: Layout, marginals: Floats
) -> Approximation:
    """Improve on earlier marginals; the bound cannot fall."""
    return _improve(chain, _whiten(emission, encoded), layout, marginals, 1.0)


def reestimate(emission: Additive, encoded: Floats, layout: Layout, marginals: Floats) -> Additive:
    """The M-step, with expectations under the approximation."""
    frames, observed = emission.structure.decode(encoded, emission.offsets.shape[2])
    n_models, n_layers, n_states, n_slots = marginals.shape
    rows = marginals.reshape(n_models, -1, n_slots)
    weights = layout.weights[:, :, None] * observed
    residuals = frames - rows.swapaxes(1, 2) @ emission.offsets

    # Layers are independent, but within a layer the states exclude each other.
    by_feature = weights.swapaxes(1, 2)
    together = np.stack(
        [(rows * w[:, None]) @ rows.swapaxes(1, 2) for w in by_feature.swapaxes(0, 1)], 1
    )
    same_layer = np.kron(np.eye(n_layers), np.ones((n_states, n_states)))
    occupancy = by_feature @ rows.swapaxes(1, 2)
    covariance = occupancy[..., None] * np.eye(n_layers * n_states) - same_layer * together
    uncertain = (covariance @ emission.offsets.swapaxes(1, 2)[..., None])[..., 0].swapaxes(1, 2)

    products = emission.structure.products
    statistics = Regression(
        together + covariance,
        rows @ (weights * residuals) - uncertain,
        products(weights * residuals, residuals) + products(emission.offsets, uncertain),
        weights.sum(axis=1),
    )
    return emission.maximised(statistics)


def _improve(
    chain: Chain, white: _Whitened, layout: Layout, marginals: Floats, temperature: Floats | float
) -> Approximation:
    """Update every layer once."""
    marginals, evidence = marginals.copy(), np.empty_like(marginals)
    n_models, n_layers, _, n_slots = marginals.shape
    rows = marginals.reshape(n_models, -1, n_slots)
    residuals = white.frames - rows.swapaxes(1, 2) @ white.layers.reshape(*rows.shape[:2], -1)
    residuals *= white.observed
    per_slot, parts = white.log_normaliser.copy(), []
    for layer in range(n_layers):
        means = white.layers[:, layer]
        residuals += marginals[:, layer].swapaxes(1, 2) @ means * white.observed
        energy = means**2 @ white.observed.swapaxes(1, 2)
        evidence[:, layer] = (means @ residuals.swapaxes(1, 2) - 0.5 * energy) / temperature

        posteriors = evidence[:, layer].copy()
        parts.append(layout.forward_backward(chain.layer(layer), posteriors))
        marginals[:, layer] = posteriors / np.where(layout.present, layout.weights, 1)[:, None]

        expected = marginals[:, layer].swapaxes(1, 2) @ means * white.observed
        residuals -= expected
        # The layer's variance costs likelihood; its own evidence is already in its chain's score.
        per_slot -= (marginals[:, layer] * (evidence[:, layer] + 0.5 * energy)).sum(axis=1)
        per_slot += 0.5 * np.einsum("gfd,gfd->gf", expected, expected)
    per_slot -= 0.5 * np.einsum("gfd,gfd->gf", residuals, residuals)
    smoothed = Smoothed(
        layout.sequence_sums(per_slot) + np.sum([part.log_likelihood for part in parts], axis=0),
        np.concatenate([part.start_counts for part in parts], axis=1),
        np.concatenate([part.move_counts for part in parts], axis=1),
    )
    return Approximation(smoothed, marginals, evidence)


def _whiten(emission: Additive, encoded: Floats) -> _Whitened:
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
