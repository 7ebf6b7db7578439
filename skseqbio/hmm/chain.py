"""Markov chains: their topologies, parameters and re-estimation."""

from bisect import bisect
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.logspace import log, log_if_positive
from skseqbio.hmm.stack import Stack


@dataclass(frozen=True, eq=False)
class Chain(Stack):
    """Start and transition probabilities of independent layers; a plain HMM has one layer.

    Joint states are numbered with the first layer as the most significant digit.

    Parameters
    ----------
    startprob : ndarray of shape (n_models, n_layers, n_states)
    transmat : ndarray of shape (n_models, n_layers, n_states, n_states)
        Rows sum to one. A zero forbids the transition.
    """

    startprob: Floats
    transmat: Floats

    @property
    def joint_shape(self) -> tuple[int, ...]:
        """The number of states in each layer."""
        _, n_layers, n_states = self.startprob.shape
        return (n_states,) * n_layers

    def layer(self, index: int) -> "Chain":
        """One layer as a chain of its own."""
        return Chain(self.startprob[:, index : index + 1], self.transmat[:, index : index + 1])

    def log_start(self) -> Floats:
        """Log-probability of starting in each joint state, shape (n_models, n_joint_states)."""
        return sum_over_layers(log(self.startprob))

    def draw_path(self, n_frames: int, rng: np.random.Generator) -> Ints:
        """A random path of the first model, shape (n_frames, n_layers)."""
        uniforms = rng.random((n_frames, self.startprob.shape[1]))
        paths = []
        for start, moves, own in zip(self.startprob[0], self.transmat[0], uniforms.T, strict=True):
            # Plain lists, as a NumPy call for each frame would take fifty times as long.
            rows, row, path = moves.cumsum(axis=1).tolist(), start.cumsum().tolist(), []
            for uniform in own.tolist():
                path.append(bisect(row, uniform * row[-1]))
                row = rows[path[-1]]
            paths.append(path)
        return np.array(paths, dtype=np.intp).T


def choose(weights: Floats, uniforms: Any) -> Ints:
    """Sample indices along the last axis in proportion to ``weights``, given uniform draws."""
    cumulative = weights.cumsum(axis=-1)
    thresholds = np.asarray(uniforms)[..., None] * cumulative[..., -1:]
    return (cumulative > thresholds).argmax(axis=-1)


def sum_over_layers(values: Floats) -> Floats:
    """Add one state's value from each layer: (n, n_layers, n_states, ...) to (n, n_joint, ...)."""
    joint = values[:, 0]
    for layer in range(1, values.shape[1]):
        joint = joint[:, :, None] + values[:, layer, None]
        joint = joint.reshape(len(values), -1, *values.shape[3:])
    return joint


def layer_marginals(joint: Floats, joint_shape: tuple[int, ...]) -> Floats:
    """Sum out the other layers: (n, n_joint, ...) to (n, n_layers, n_states, ...)."""
    if len(joint_shape) == 1:
        return joint[:, None]
    cube = joint.reshape(len(joint), *joint_shape, *joint.shape[2:])
    axes = range(1, len(joint_shape) + 1)
    return np.stack([cube.sum(axis=tuple(a for a in axes if a != kept)) for kept in axes], axis=1)


class Topology(NamedTuple):
    """The states in which a chain may start, and the transitions that it may take."""

    starts: Bools  #: (n_states,)
    moves: Bools  #: (n_states, n_states)

    @property
    def is_ordered(self) -> bool:
        """Whether the chain never returns to an earlier state."""
        return not np.tril(self.moves, -1).any()

    @property
    def n_parameters(self) -> dict[str, int]:
        """The numbers of free start and transition probabilities of one layer."""
        n_starts, n_moves = int(self.starts.sum()), int(self.moves.sum())
        return {"startprob": n_starts - 1, "transmat": n_moves - len(self.moves)}

    def estimate(
        self, start_counts: Floats, transition_counts: Floats, weight: float = 1.0
    ) -> Chain:
        """The MAP estimate under a Dirichlet prior that spreads ``weight`` counts over each row.

        The prior keeps every allowed transition possible, even from a state that was never left.
        """
        return Chain(
            _normalise(start_counts * self.starts + weight * _normalise(self.starts)),
            _normalise(transition_counts * self.moves + weight * _normalise(self.moves)),
        )

    def log_prior(self, chain: Chain) -> Floats:
        """Each model's log-prior under `estimate` with a weight of 1, up to a constant."""
        starts = log_if_positive(chain.startprob) @ _normalise(self.starts)
        moves = (log_if_positive(chain.transmat) * _normalise(self.moves)).sum(axis=(2, 3))
        return (starts + moves).sum(axis=1)


def make_topology(topology: Any, n_states: int) -> Topology:
    """Build a topology from its name, or from a boolean matrix of allowed transitions.

    A chain that never moves back starts in the states that no other leads to. Any other chain
    starts anywhere.
    """
    stay = np.eye(n_states, dtype=bool)
    if isinstance(topology, str):
        named = {
            "ergodic": np.ones_like(stay),
            "left-right": stay | np.eye(n_states, k=1, dtype=bool),
            "cyclic": stay | np.roll(stay, 1, axis=1),
        }
        if topology not in named:
            raise ValueError(
                f"topology must be one of {list(named)} or a boolean matrix, but is {topology!r}."
            )
        moves = named[topology]
    else:
        moves = _check_moves(np.asarray(topology), n_states)
    anywhere = Topology(np.ones(n_states, dtype=bool), moves)
    return Topology(~(moves & ~stay).any(axis=0), moves) if anywhere.is_ordered else anywhere


def _check_moves(moves: Any, n_states: int) -> Bools:
    if moves.shape != (n_states, n_states):
        raise ValueError(
            f"topology has shape {moves.shape}, but n_states={n_states} needs a boolean matrix of "
            f"shape {(n_states, n_states)}."
        )
    if not np.isin(moves, (0, 1)).all():
        raise ValueError("topology must hold only True (an allowed move) and False.")
    if not moves.any(axis=1).all():
        raise ValueError(
            f"topology allows no move from state {moves.any(axis=1).argmin()}. "
            "Allow it at least to stay."
        )
    return moves.astype(bool)


def _normalise(counts: Any) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
