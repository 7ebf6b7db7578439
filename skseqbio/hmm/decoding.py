"""The hidden states of sequences under one model."""

from collections.abc import Callable, Sequence
from typing import Any

from skseqbio._types import Floats, Ints
from skseqbio.hmm.inference import inference_of
from skseqbio.hmm.models import Models
from skseqbio.hmm.scoring import batches

#: What rounding leaves of an impossible state is below this, and is shown as zero.
_TRACE = 1e-75


def best_paths(model: Models, sequences: Sequence[Floats]) -> list[Ints]:
    """Each sequence's Viterbi path: (n_frames,), or (n_frames, n_layers) if factorial.

    Under ``alignment="uniform"`` it is the equal division, since that is the path scored.
    """
    return _each_sequence(inference_of(model.settings).best_paths, model, sequences)


def state_posteriors(model: Models, sequences: Sequence[Floats]) -> list[Floats]:
    """Each frame's state probabilities: (n_frames, n_states), or (n_frames, n_layers, n_states)."""
    found = _each_sequence(inference_of(model.settings).posteriors, model, sequences)
    for posteriors in found:
        posteriors *= posteriors > _TRACE
    return found


def _each_sequence(
    find: Callable[..., Any], model: Models, sequences: Sequence[Floats]
) -> list[Any]:
    results: list[Any] = [None] * len(sequences)
    slot_elements = sequences[0].shape[1] + model.settings.states_per_frame
    for indices, frames, layout in batches(sequences, slot_elements):
        encoded = model.emission.encode(frames, layout.present)
        by_layer = find(model.chain, model.emission.for_probes(encoded, layout), encoded, layout)
        for index, result in zip(
            indices, layout.sequences(by_layer[model.shown_layers]), strict=True
        ):
            results[index] = result
    return results
