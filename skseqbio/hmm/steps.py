"""One transition of a batch of chains, in the arithmetic that is exact for them.

Messages have shape (n_models, n_joint_states, n_sequences). Layers move one at a time, so the joint
transition matrix is never built.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import exp_relative, log, logaddexp, logsumexp

# By the bytes of a float. Scaled messages may shrink by this much between rescalings, so that the
# product of a forward and a backward message is still a normal number.
_HEADROOM = {8: 1e-100, 4: 1e-15}
# From any state, every state receives at least this share, which dwarfs what NEGLIGIBLE rounds off.
_SMALLEST_SCALED_MOVE = {8: 1e-30, 4: 1e-7}
#: A dense chain takes all moves in one array operation while their scores stay in the cache.
_MOST_PAIRS = 100_000


class Moved(NamedTuple):
    """What is expected of one layer's moves, given all frames and each sequence's weight."""

    posteriors: Floats  #: of the joint state after the move, shaped as a message
    counts: Floats  #: (n_models, n_states, n_states)


class Step(ABC):
    """Moves messages along ``transmat``, of shape (n_models, n_layers, n_states, n_states)."""

    #: How messages and emissions combine, and the message that leaves emissions as they are.
    times: ClassVar[np.ufunc] = np.add
    one: ClassVar[float] = 0.0
    #: Frames between calls of `rescale`; 0 in log-space, where `encode` does nothing either.
    period = 0

    def __init__(self, transmat: Floats) -> None:
        self.transmat = transmat
        self.n_models, self.n_layers, self.n_states, _ = transmat.shape

    @property
    def can_forget(self) -> bool:
        """Whether the chain ever moves back. If not, its messages depend on all the past."""
        sources, targets = np.nonzero(self.transmat.any(axis=(0, 1)))
        return bool((sources < targets).any() and (sources > targets).any())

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
        self.period = int(
            np.log(_HEADROOM[transmat.itemsize]) / np.log(min(_smallest_move(transmat), 0.5))
        )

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

    def smooth(self, layer: int, before: Floats, after: Floats, weights: Floats) -> Moved:
        """Posteriors and move counts, from the messages on the two sides of one layer's move.

        It overwrites ``before``.
        """
        posteriors = self.move_layer(layer, before)
        posteriors *= after
        shares = (weights / posteriors.sum(axis=1))[:, None]
        posteriors *= shares
        before *= shares
        pairs = self._by_layer(layer, before) @ self._by_layer(layer, after).swapaxes(2, 3)
        return Moved(posteriors, pairs.sum(axis=1) * self.transmat[:, layer])


class _EdgeStep(Step):
    """Log-probabilities, moved along the allowed edges only."""

    def __init__(self, transmat: Floats) -> None:
        super().__init__(transmat)
        allowed = (transmat > 0).any(axis=(0, 1))
        # Row e names the e-th source of each state, the state itself first. A state with fewer
        # sources is filled up with forbidden moves, whose weight is minus infinity.
        rank = np.where(np.eye(self.n_states, dtype=bool), -1, ~allowed)
        self.sources = np.argsort(rank, axis=0, kind="stable")[: (rank <= 0).sum(axis=0).max()]
        weights = log(transmat[:, :, self.sources, np.arange(self.n_states)])
        # Its shape becomes (n_layers, n_edges, n_models, 1, n_states, 1).
        weights = np.ascontiguousarray(weights.transpose(1, 2, 0, 3))[..., None, :, None]
        # Unpacked once, since indexing in every frame costs as much as the arithmetic.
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

    @abstractmethod
    def _merge(self, first: Floats, second: Floats) -> Floats: ...


class LogStep(_EdgeStep):
    """Sums over paths in log-space: exact with forbidden moves, however unlikely a frame is."""

    def _merge(self, first: Floats, second: Floats) -> Floats:
        return logaddexp(first, second)

    def smooth(self, layer: int, before: Floats, after: Floats, weights: Floats) -> Moved:
        """Posteriors and move counts, from the messages on the two sides of one layer's move."""
        n_edges = len(self.sources)
        before, view = self._by_layer(layer, before), self._by_layer(layer, after)
        pairs = np.empty((n_edges, *view.shape))
        np.add(before, self._stays[layer], out=pairs[0])
        for arriving, (sources, log_moves) in zip(pairs[1:], self._arrivals[layer], strict=True):
            before.take(sources, axis=2, out=arriving, mode="clip")
            arriving += log_moves
        pairs += view
        by_state = pairs.reshape(n_edges, *after.shape)
        exp_relative(by_state, axis=(0, 2))
        posteriors = by_state.sum(axis=0)
        shares = weights / posteriors.sum(axis=1)
        posteriors *= shares[:, None]

        along = (by_state @ shares[:, :, None]).reshape(*pairs.shape[:4], -1).sum(axis=(2, 4))
        counts = np.zeros_like(self.transmat[:, layer])
        counts[:, self.sources, np.arange(self.n_states)] = along.swapaxes(0, 1)
        return Moved(posteriors, counts * (self.transmat[:, layer] > 0))


class MaxStep(_EdgeStep):
    """Keeps only the best path into each state."""

    def __init__(self, transmat: Floats) -> None:
        super().__init__(transmat)
        self._log_moves = list(log(transmat).swapaxes(0, 1)[:, :, None, :, :, None])

    def move_layer(self, layer: int, messages: Floats) -> Floats:
        if len(self.sources) < self.n_states or messages.size * self.n_states > _MOST_PAIRS:
            return super().move_layer(layer, messages)
        pairs = self._by_layer(layer, messages)[:, :, :, None] + self._log_moves[layer]
        return np.maximum.reduce(pairs, axis=2).reshape(messages.shape)

    def _merge(self, first: Floats, second: Floats) -> Floats:
        return np.maximum(first, second, out=first)

    def total(self, log_values: Floats, axis: int) -> Floats:
        return log_values.max(axis=axis)


def sweep_frame_by_frame(step: Step, table: Floats, elapsed: int = 0) -> Floats:
    """`skseqbio.hmm.sweep.sweep`, as the textbook has it."""
    log_scale = np.zeros_like(table[:, 0, 0])
    times, move, period = step.times, step.move, step.period
    previous = None
    for count, frame in enumerate(table.transpose(2, 0, 1, 3), start=elapsed + 1):
        if previous is not None:
            times(frame, move(previous), out=frame)
        if period and count % period == 0:
            log_scale += step.rescale(frame)
        previous = frame
    return log_scale


def summing_step(transmat: Floats) -> ScaledStep | LogStep:
    """The fastest step that sums over all paths exactly."""
    is_dense = _smallest_move(transmat) >= _SMALLEST_SCALED_MOVE[transmat.itemsize]
    return ScaledStep(transmat) if is_dense else LogStep(transmat)


def _smallest_move(transmat: Floats) -> float:
    return float(transmat.min(axis=(2, 3)).prod(axis=1).min())
