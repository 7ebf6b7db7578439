"""One transition of a batch of chains, in the arithmetic that is exact for them.

Messages have shape (n_models, n_joint_states, n_lanes). Layers move one at a time, so the joint
transition matrix is never built.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from skseqbio.hmm.logspace import NEGLIGIBLE, exp_relative, log, logaddexp, logsumexp
from skseqbio.hmm.stack import Floats

# Scaled messages may shrink by this much between rescalings, so that the product of a forward and
# a backward message is still a normal number.
_LOG_HEADROOM = np.log(1e-100)
# From any state, every state receives at least this share, which dwarfs what NEGLIGIBLE rounds off.
_SMALLEST_SCALED_MOVE = 1e-30


class Step(ABC):
    """Moves messages along ``transmat``, of shape (n_models, n_layers, n_states, n_states)."""

    #: How messages and emissions combine, and the message that leaves emissions as they are.
    times: ClassVar[np.ufunc] = np.add
    one: ClassVar[float] = 0.0
    #: Frames between calls of `rescale`; 0 for never.
    period = 0

    def __init__(self, transmat: Floats) -> None:
        self.transmat = transmat
        self.n_models, self.n_layers, self.n_states, _ = transmat.shape

    def reversed(self) -> "Step":
        """The step of the backward recursion."""
        return type(self)(self.transmat.swapaxes(2, 3))

    def move(self, messages: Floats) -> Floats:
        """What arrives in each state one frame later."""
        for layer in range(self.n_layers):
            messages = self.move_layer(layer, messages)
        return messages

    @abstractmethod
    def move_layer(self, layer: int, messages: Floats) -> Floats:
        """Move one layer and leave the others where they are."""

    def encode(self, log_values: Floats) -> Floats:
        """Turn log-values into messages in place; return the log-scale taken out over states."""
        return np.zeros_like(log_values[:, 0])

    def decode(self, messages: Floats) -> Floats:
        """The log-values that messages stand for."""
        return messages

    def rescale(self, messages: Floats) -> Floats:
        """Bring messages back into range in place; return the log-scale taken out."""
        return np.zeros_like(messages[:, 0])

    def total(self, log_values: Floats, axis: int) -> Floats:
        """Merge the log-probabilities of alternative paths."""
        return logsumexp(log_values, axis)

    def _by_layer(self, layer: int, messages: Floats) -> Floats:
        """View as (n_models, states of earlier layers, n_states, everything later)."""
        return messages.reshape(self.n_models, self.n_states**layer, self.n_states, -1)


class ScaledStep(Step):
    """Probabilities whose scale is kept in log-space, so that a move is one matrix product.

    Exact only while every move has a probability well above zero.
    """

    times = np.multiply
    one = 1.0

    def __init__(self, transmat: Floats) -> None:
        super().__init__(transmat)
        self._into = np.ascontiguousarray(transmat.transpose(1, 0, 3, 2))
        self.period = int(_LOG_HEADROOM / np.log(min(_smallest_move(transmat), 0.5)))

    def move(self, messages: Floats) -> Floats:
        return self._into[0] @ messages if self.n_layers == 1 else super().move(messages)

    def move_layer(self, layer: int, messages: Floats) -> Floats:
        moved = self._into[layer][:, None] @ self._by_layer(layer, messages)
        return moved.reshape(messages.shape)

    def encode(self, log_values: Floats) -> Floats:
        return exp_relative(log_values, axis=1)[:, 0]

    def decode(self, messages: Floats) -> Floats:
        return log(messages)

    def rescale(self, messages: Floats) -> Floats:
        total = messages.sum(axis=1, keepdims=True)
        messages /= total
        return np.log(total[:, 0])

    def smooth(self, arriving: Floats, backward: Floats, weights: Floats) -> Floats:
        """Weighted posteriors; scales ``backward`` in place so that they are its product."""
        backward *= (weights / np.einsum("gsf,gsf->gf", arriving, backward))[:, None]
        return arriving * backward

    def count_moves(self, layer: int, before: Floats, after: Floats) -> Floats:
        """Expected moves of one layer, between the messages on its two sides."""
        pairs = self._by_layer(layer, before) @ self._by_layer(layer, after).swapaxes(2, 3)
        return pairs.sum(axis=1) * self.transmat[:, layer]


class _EdgeStep(Step):
    """Log-probabilities, moved along the allowed edges only."""

    def __init__(self, transmat: Floats) -> None:
        super().__init__(transmat)
        allowed = (transmat > 0).any(axis=(0, 1))
        states = np.arange(self.n_states)
        # Row e names the e-th source of each state, the state itself first. A state with fewer
        # sources is filled up with forbidden moves, whose weight is minus infinity.
        rank = np.where(np.eye(self.n_states, dtype=bool), -1, ~allowed)
        n_edges = max(int((rank <= 0).sum(axis=0).max()), 1)
        self._sources = np.argsort(rank, axis=0, kind="stable")[:n_edges]
        weights = log(transmat[:, :, self._sources, states]).transpose(1, 2, 0, 3)
        self._weights = np.ascontiguousarray(weights)[:, :, :, None, :, None]

    def _along_edge(self, layer: int, edge: int, messages: Floats) -> Floats:
        """What arrives along each state's ``edge``-th edge, in the view of `_by_layer`."""
        if edge == 0:
            return messages + self._weights[layer, 0]
        arriving = messages.take(self._sources[edge], axis=2)
        arriving += self._weights[layer, edge]
        return arriving

    def move_layer(self, layer: int, messages: Floats) -> Floats:
        view = self._by_layer(layer, messages)
        moved = self._along_edge(layer, 0, view)
        for edge in range(1, len(self._sources)):
            moved = self._merge(moved, self._along_edge(layer, edge, view))
        return moved.reshape(messages.shape)

    @abstractmethod
    def _merge(self, first: Floats, second: Floats) -> Floats: ...


class LogStep(_EdgeStep):
    """Sums over paths in log-space: exact with forbidden moves, however unlikely a frame is."""

    def _merge(self, first: Floats, second: Floats) -> Floats:
        return logaddexp(first, second)

    def smooth(self, arriving: Floats, backward: Floats, weights: Floats) -> Floats:
        """Weighted posteriors; shifts ``backward`` in place so that they are its product."""
        posteriors = arriving + backward
        peak = exp_relative(posteriors, axis=1)
        posteriors *= posteriors > 2 * np.exp(NEGLIGIBLE)  # an unreachable state gets exactly 0
        share = weights[:, None] / posteriors.sum(axis=1, keepdims=True)
        backward += log(share) - peak
        posteriors *= share
        return posteriors

    def count_moves(self, layer: int, before: Floats, after: Floats) -> Floats:
        """Expected moves of one layer, between the messages on its two sides."""
        before, after = self._by_layer(layer, before), self._by_layer(layer, after)
        counts = np.zeros_like(self.transmat[:, layer])
        for edge, sources in enumerate(self._sources):
            pairs = self._along_edge(layer, edge, before)
            pairs += after
            np.exp(np.clip(pairs, NEGLIGIBLE, -NEGLIGIBLE, out=pairs), out=pairs)
            counts[:, sources, np.arange(self.n_states)] = pairs.sum(axis=(1, 3))
        return counts * (self.transmat[:, layer] > 0)


class MaxStep(_EdgeStep):
    """Keeps only the best path into each state."""

    def _merge(self, first: Floats, second: Floats) -> Floats:
        return np.maximum(first, second, out=first)

    def total(self, log_values: Floats, axis: int) -> Floats:
        return log_values.max(axis=axis)


def summing_step(transmat: Floats) -> ScaledStep | LogStep:
    """The fastest step that sums over all paths exactly."""
    is_dense = _smallest_move(transmat) >= _SMALLEST_SCALED_MOVE
    return ScaledStep(transmat) if is_dense else LogStep(transmat)


def _smallest_move(transmat: Floats) -> float:
    return float(transmat.min(axis=(2, 3)).prod(axis=1).min())
