"""The hidden states of sequences under one model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from skseqbio._types import Floats, Ints
from skseqbio.hmm import variational
from skseqbio.hmm.batch import Layout
from skseqbio.hmm.chain import layer_marginals
from skseqbio.hmm.emissions import Additive
from skseqbio.hmm.models import Models
from skseqbio.hmm.recursions import equal_division
from skseqbio.hmm.scoring import batches


def best_paths(model: Models, sequences: Sequence[Floats]) -> list[Ints]:
    """Each sequence's Viterbi path: (n_frames,), or (n_frames, n_layers) if factorial.

    Under ``alignment="uniform"`` it is the equal division, since that is the path scored.
    """
    return _each_sequence(_best_paths, model, sequences)


def state_posteriors(model: Models, sequences: Sequence[Floats]) -> list[Floats]:
    """Each frame's state probabilities: (n_frames, n_states), or (n_frames, n_layers, n_states)."""
    return _each_sequence(_state_posteriors, model, sequences)


def _each_sequence(
    find: Callable[[Models, Any, Layout], Any], model: Models, sequences: Sequence[Floats]
) -> list[Any]:
    results: list[Any] = [None] * len(sequences)
    slot_elements = sequences[0].shape[1] + model.settings.states_per_frame
    for indices, frames, layout in batches(sequences, slot_elements):
        encoded = model.emission.encode(frames, layout.present)
        by_layer = find(
            replace(model, emission=model.emission.for_probes(encoded, layout)), encoded, layout
        )
        for index, result in zip(
            indices, layout.sequences(by_layer[model.shown_layers]), strict=True
        ):
            results[index] = result
    return results


def _best_paths(model: Models, encoded: Any, layout: Layout) -> Ints:
    settings, chain = model.settings, model.chain
    if settings.alignment == "uniform":
        lengths = layout.lengths[:, layout.slot_lanes]
        return equal_division(layout.slot_frames, lengths, settings.n_states)
    if settings.variational:
        evidence = variational.infer(
            chain, cast(Additive, model.emission), encoded, layout
        ).evidence
        tables = enumerate(evidence.swapaxes(0, 1))
        return np.vstack([layout.viterbi(chain.layer(layer), table) for layer, table in tables])
    joint = layout.viterbi(chain, model.emission.log_density(encoded))
    return np.vstack(np.unravel_index(joint, chain.joint_shape))


def _state_posteriors(model: Models, encoded: Any, layout: Layout) -> Floats:
    if model.settings.variational:
        emission = cast(Additive, model.emission)
        marginals = variational.infer(model.chain, emission, encoded, layout).marginals[0]
    else:
        table = model.emission.log_density(encoded)
        layout.forward_backward(model.chain, table)
        marginals = layer_marginals(table, model.chain.joint_shape)[0]
    # What is left of an impossible state, after terms were raised to NEGLIGIBLE, is shown as zero.
    return np.where(marginals > 1e-75, marginals, 0)
