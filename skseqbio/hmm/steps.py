"""One time step of the recursions, in three kinds of arithmetic.

A *message* holds a value for each state at one frame, such as the forward variable alpha. Messages
have shape (n_models, n_joint_states, n_sequences). The layers of a factorial model take their
transitions one at a time, so the joint transition matrix is never built.
"""

from typing import ClassVar

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import exp_relative, log, logaddexp, logsumexp

#: How far scaled messages may shrink between rescalings, by the bytes of a float. The product of a
#: forward and a backward message must still be a normal number.
_MAX_SHRINKAGE = {8: 1e-100, 4: 1e-15}
#: `ScaledStep` needs transition probabilities of at least this, by the bytes of a float. What each
#: state receives then dwarfs the terms that `exp_relative` rounds.
_MIN_SCALED_TRANSITION = {8: 1e-30, 4: 1e-7}
#: `MaxStep` scores all pairs of states in one operation while this many fit in the cache.
_MAX_PAIRS = 100_000


class Step:
    """Moves messages along ``transmat``, of shape (n_models, n_layers, n_states, n_states).

    The defaults suit messages that are log-probabilities.
    """

    #: The operation that combines a message with emissions, and its identity element.
    times: ClassVar[np.ufunc] = np.add
    one: ClassVar[float] = 0.0
    #: The frames between calls of `rescale`, or 0 for messages in log-space, which need none.
    rescale_every = 0

    def __init__(self, transmat: Floats) -> None:
        self.transmat = transmat
        self.n_models, self.n_layers, self.n_states, _ = transmat.shape

    def move(self, messages: Floats) -> Floats:
        """What arrives in each state one frame later, before that frame's emission."""
        for layer in range(self.n_layers):
            messages = self.move_layer(layer, messages)
        return messages

    def move_layer(self, layer: int, messages: Floats) -> Floats:
        """Apply one layer's transitions, and leave the other layers where they are."""
        raise NotImplementedError

    def from_log(self, log_values: Floats) -> Floats:
        """Convert to messages in place, and return the log of the factor that was divided out."""
        return np.zeros_like(log_values[:, 0])

    def to_log(self, messages: Floats) -> Floats:
        return messages

    def rescale(self, messages: Floats) -> Floats:
        """Normalise messages in place, and return the log of the factor that was divided out."""
        return np.zeros_like(messages[:, 0])

    def total(self, log_values: Floats, axis: int) -> Floats:
        """Combine the log-probabilities of alternative paths."""
        return logsumexp(log_values, axis)

    def _by_layer(self, layer: int, messages: Floats) -> Floats:
        """View as (n_models, states of earlier layers, n_states, everything later)."""
        return messages.reshape(self.n_models, self.n_states**layer, self.n_states, -1)


class ScaledStep(Step):
    """Sums over paths with scaled probabilities, so that a step is one matrix product.

    This is exact only if every transition has a probability well above zero.
    """

    times = np.multiply
    one = 1.0

    def __init__(self, transmat: Floats) -> None:
        super().__init__(transmat)
        self._transposed = np.ascontiguousarray(transmat.transpose(1, 0, 3, 2))
        shrinkage_per_frame = min(_smallest_transition(transmat), 0.5)
        self.rescale_every = int(
            np.log(_MAX_SHRINKAGE[transmat.itemsize]) / np.log(shrinkage_per_frame)
        )

    def move(self, messages: Floats) -> Floats:
        return self._transposed[0] @ messages if self.n_layers == 1 else super().move(messages)

    def move_layer(self, layer: int, messages: Floats) -> Floats:
        moved = self._transposed[layer][:, None] @ self._by_layer(layer, messages)
        return moved.reshape(messages.shape)

    def from_log(self, log_values: Floats) -> Floats:
        return exp_relative(log_values, axis=1)[:, 0]

    def to_log(self, messages: Floats) -> Floats:
        return log(messages)

    def rescale(self, messages: Floats) -> Floats:
        total = messages.sum(axis=1, keepdims=True)
        messages /= total
        return np.log(total[:, 0])

    def smooth(
        self, layer: int, before: Floats, after: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """The weighted posteriors after one layer's transition, and its expected counts.

        ``before`` is the forward message, which is overwritten, and ``after`` the backward one.
        """
        posteriors = self.move_layer(layer, before)
        posteriors *= after
        scales = (weights / posteriors.sum(axis=1))[:, None]
        posteriors *= scales
        before *= scales
        pairs = self._by_layer(layer, before) @ self._by_layer(layer, after).mT
        return posteriors, pairs.sum(axis=1) * self.transmat[:, layer]


class LogStep(Step):
    """Sums over paths in log-space, along the allowed transitions only. This is always exact."""

    _merge = staticmethod(logaddexp)

    def __init__(self, transmat: Floats) -> None:
        super().__init__(transmat)
        allowed = (transmat > 0).any(axis=(0, 1))
        # sources[e, k] is the e-th state that leads to state k, starting with k itself. A state
        # with fewer sources is filled up with forbidden ones, whose weight is minus infinity.
        rank = np.where(np.eye(self.n_states, dtype=bool), -1, ~allowed)
        self.sources = np.argsort(rank, axis=0, kind="stable")[: (rank <= 0).sum(axis=0).max()]
        weights = log(transmat[:, :, self.sources, np.arange(self.n_states)])
        # The shape becomes (n_layers, n_sources, n_models, 1, n_states, 1).
        weights = np.ascontiguousarray(weights.transpose(1, 2, 0, 3))[..., None, :, None]
        # These are lists, since indexing an array in every frame costs as much as the arithmetic.
        self._stays = list(weights[:, 0])
        self._arrivals = [list(zip(self.sources[1:], own[1:], strict=True)) for own in weights]

    def move_layer(self, layer: int, messages: Floats) -> Floats:
        view = self._by_layer(layer, messages)
        moved = view + self._stays[layer]
        for sources, weights in self._arrivals[layer]:
            arriving = view.take(sources, axis=2, mode="clip")
            arriving += weights
            moved = self._merge(moved, arriving)
        return moved.reshape(messages.shape)

    def smooth(
        self, layer: int, before: Floats, after: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """As `ScaledStep.smooth`."""
        n_sources = len(self.sources)
        before, view = self._by_layer(layer, before), self._by_layer(layer, after)
        pairs = np.empty((n_sources, *view.shape))
        np.add(before, self._stays[layer], out=pairs[0])
        for arriving, (sources, log_weights) in zip(pairs[1:], self._arrivals[layer], strict=True):
            before.take(sources, axis=2, out=arriving, mode="clip")
            arriving += log_weights
        pairs += view
        by_state = pairs.reshape(n_sources, *after.shape)
        exp_relative(by_state, axis=(0, 2))
        posteriors = by_state.sum(axis=0)
        scales = weights / posteriors.sum(axis=1)
        posteriors *= scales[:, None]

        by_source = (by_state @ scales[:, :, None]).reshape(*pairs.shape[:4], -1).sum(axis=(2, 4))
        counts = np.zeros_like(self.transmat[:, layer])
        counts[:, self.sources, np.arange(self.n_states)] = by_source.swapaxes(0, 1)
        return posteriors, counts * (self.transmat[:, layer] > 0)


class MaxStep(LogStep):
    """Takes the maximum over paths in place of their sum, for the Viterbi algorithm."""

    def __init__(self, transmat: Floats) -> None:
        super().__init__(transmat)
        self._log_transmat = list(log(transmat).swapaxes(0, 1)[:, :, None, :, :, None])

    def move_layer(self, layer: int, messages: Floats) -> Floats:
        if len(self.sources) < self.n_states or messages.size * self.n_states > _MAX_PAIRS:
            return super().move_layer(layer, messages)
        pairs = self._by_layer(layer, messages)[:, :, :, None] + self._log_transmat[layer]
        return np.maximum.reduce(pairs, axis=2).reshape(messages.shape)

    @staticmethod
    def _merge(first: Floats, second: Floats) -> Floats:
        return np.maximum(first, second, out=first)

    def total(self, log_values: Floats, axis: int) -> Floats:
        return log_values.max(axis=axis)


def summing_step(transmat: Floats) -> ScaledStep | LogStep:
    """The fastest step that sums over all paths exactly."""
    is_dense = _smallest_transition(transmat) >= _MIN_SCALED_TRANSITION[transmat.itemsize]
    return ScaledStep(transmat) if is_dense else LogStep(transmat)


def _smallest_transition(transmat: Floats) -> float:
    return float(transmat.min(axis=(2, 3)).prod(axis=1).min())
