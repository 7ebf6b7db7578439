"""What training, scoring and decoding ask about hidden states, exactly or by approximation."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Floats, Ints
from skseqbio.hmm import variational
from skseqbio.hmm.batch import Layout
from skseqbio.hmm.chain import Chain, layer_marginals
from skseqbio.hmm.recursions import ALIGNMENTS, Smoothed, equal_division
from skseqbio.hmm.segmentation import one_hot
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.workers import block_size

#: The numbers that one step of a recursion works on, and that the table holds at once while
#: scoring. More would leave the processor's cache, and fewer would take more steps of Python.
CACHED_ELEMENTS = 40_000
# A table this thin costs little but Python's steps, so a longer stretch of it is worth holding.
_THIN_TABLE, _THIN_TABLE_ELEMENTS = 300, 1_000_000
_VARIATIONAL_ELEMENTS = 1_000_000


class Improved(NamedTuple):
    """The result of one iteration of training."""

    smoothed: Smoothed
    emission: Any
    memory: Floats | None  #: What the next iteration resumes from.


class Exact:
    """Inference over the joint states. Frames come encoded by the emission, with their layout."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def elements_kept(self) -> int:
        """The numbers that scoring holds for every frame at once, beside the frame itself."""
        return 0

    def models_at_once(self, layout: Layout, n_features: int) -> int:
        """How many models to score together."""
        n_sequences = layout.lengths.shape[1]
        return block_size(CACHED_ELEMENTS) // (n_sequences * self.settings.states_per_frame)

    def first_memory(self, states: Ints) -> Floats | None:
        """What training starts from, given first states of shape (n_models, n_layers, n_slots)."""
        return None

    def improve(
        self, chain: Chain, emission: Any, encoded: Any, layout: Layout, memory: Any
    ) -> Improved:
        """The E-step, and the emission's M-step."""
        table = layout.exclude_other_states(emission.log_density(encoded))
        if not emission.follows_best_path:
            smoothed = layout.forward_backward(chain, table)
            return Improved(smoothed, emission.updated(encoded, table), None)
        smoothed = layout.forward_backward(chain, table.copy())
        members = one_hot(layout.viterbi(chain, table), table.shape[1]) * layout.weights[:, None]
        return Improved(smoothed, emission.updated(encoded, members), None)

    def score(self, chain: Chain, emission: Any, encoded: Any, layout: Layout) -> Floats:
        """Log-likelihoods of one panel of sequences, shape (n_models, n_sequences)."""
        lengths = layout.lengths[0]
        emission = emission.for_probes(encoded, layout)
        tables = self._tables(emission, encoded, len(chain.transmat), len(lengths))
        return ALIGNMENTS[self.settings.alignment](chain, tables, lengths)

    def best_paths(self, chain: Chain, emission: Any, encoded: Any, layout: Layout) -> Ints:
        """One model's states, shape (n_layers, n_slots)."""
        if self.settings.alignment == "uniform":
            lengths = layout.lengths[:, layout.slot_sequences]
            return equal_division(layout.slot_frames, lengths, self.settings.n_states)
        joint = layout.viterbi(chain, emission.log_density(encoded))
        return np.vstack(np.unravel_index(joint, chain.joint_shape))

    def posteriors(self, chain: Chain, emission: Any, encoded: Any, layout: Layout) -> Floats:
        """One model's state probabilities, shape (n_layers, n_states, n_slots)."""
        table = emission.log_density(encoded)
        layout.forward_backward(chain, table)
        return layer_marginals(table, chain.joint_shape)[0]

    def _tables(
        self, emission: Any, encoded: Any, n_models: int, n_sequences: int
    ) -> Iterator[Floats]:
        """The log-emissions, for a stretch of frames at a time."""
        per_frame = n_models * self.settings.states_per_frame * n_sequences
        capacity = _THIN_TABLE_ELEMENTS if per_frame < _THIN_TABLE else CACHED_ELEMENTS
        n_slots = max(block_size(capacity) // per_frame, 1) * n_sequences
        shape = (n_models, self.settings.n_joint_states, -1, n_sequences)
        for start in range(0, encoded.shape[1], n_slots):
            yield emission.log_density(encoded[:, start : start + n_slots]).reshape(shape)


class Variational(Exact):
    """The same for a linear factorial model whose joint states are too many; see `variational`."""

    @property
    def elements_kept(self) -> int:
        return self.settings.states_per_frame

    def models_at_once(self, layout: Layout, n_features: int) -> int:
        per_model = layout.present.size * (n_features + self.elements_kept)
        return block_size(_VARIATIONAL_ELEMENTS) // per_model

    def first_memory(self, states: Ints) -> Floats:
        by_layer = [one_hot(path, self.settings.n_states) for path in states.swapaxes(0, 1)]
        return np.stack(by_layer, axis=1)

    def improve(
        self, chain: Chain, emission: Any, encoded: Any, layout: Layout, memory: Any
    ) -> Improved:
        # It resumes from the last marginals, or its bound could fall.
        smoothed, marginals, _ = variational.refine(chain, emission, encoded, layout, memory)
        emission = variational.reestimate(emission, encoded, layout, marginals)
        return Improved(smoothed, emission, marginals)

    def score(self, chain: Chain, emission: Any, encoded: Any, layout: Layout) -> Floats:
        for_each_model = layout.take(np.zeros(len(chain.transmat), dtype=int))
        return variational.infer(chain, emission, encoded, for_each_model).smoothed.log_likelihood

    def best_paths(self, chain: Chain, emission: Any, encoded: Any, layout: Layout) -> Ints:
        tables = variational.infer(chain, emission, encoded, layout).evidence.swapaxes(0, 1)
        return np.vstack([layout.viterbi(chain.layer(n), table) for n, table in enumerate(tables)])

    def posteriors(self, chain: Chain, emission: Any, encoded: Any, layout: Layout) -> Floats:
        return variational.infer(chain, emission, encoded, layout).marginals[0]


def inference_of(settings: Settings) -> Exact:
    """The inference that the settings call for."""
    return Variational(settings) if settings.variational else Exact(settings)
