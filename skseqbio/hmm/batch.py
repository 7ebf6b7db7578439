"""Sequences of unequal length as arrays, with little padding.

A slot is the place of one frame, or of padding, on an axis that runs over all a model's sequences.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.recursions import Smoothed, forward_backward, viterbi
from skseqbio.hmm.stack import Stack


class Subject(NamedTuple):
    """The training sequences of one model, longest first, and the weight of each."""

    sequences: list[Floats]
    weights: Floats

    @property
    def lengths(self) -> list[int]:
        """The number of frames in each sequence."""
        return [len(sequence) for sequence in self.sequences]


def make_subject(sequences: Sequence[Floats], weights: Any) -> Subject:
    """Put sequences in an order that depends only on their values, and merge equal ones.

    Training then gives the same model for any order of the samples, and for a repeated sample
    as for a weighted one. A change of units keeps the order.
    """
    ranks = content_ranks(sequences)
    firsts = np.unique(ranks, return_index=True)[1].tolist()
    return Subject([sequences[index] for index in firsts], 1.0 * np.bincount(ranks, weights))


def content_ranks(sequences: Sequence[Floats]) -> Ints:
    """Number the distinct sequences from zero: the longest first, and then by their values."""
    # The first value nearly always settles the order, and else the first few frames do.
    keys: list[tuple[Any, ...]] = [(-len(s), min(np.inf, s.item(0))) for s in sequences]
    for n_frames in (4, None):
        repeats = Counter(keys)
        keys = [
            (*key, _sortable_bytes(sequence[:n_frames]) if repeats[key] > 1 else b"")
            for key, sequence in zip(keys, sequences, strict=True)
        ]
    rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return np.array([rank_of[key] for key in keys])


class Panel(NamedTuple):
    """Sequences of like length, padded to one, and stored frame by frame in a run of slots."""

    slots: slice
    members: slice  #: Which of a model's sequences these are.
    n_frames: int

    def of(self, values: Any) -> Any:
        """View this panel's part of (..., n_slots) as (..., n_frames, n_sequences)."""
        return values[..., self.slots].reshape(*values.shape[:-1], self.n_frames, -1)


@dataclass(frozen=True, eq=False)
class Layout(Stack):
    """Where each frame of each model's sequences lies on one flat axis of slots.

    Emissions see only slots. The recursions see each panel as a table.
    """

    lengths: Ints  #: (n_models, n_sequences); zero where a model has fewer sequences
    sequence_weights: Floats  #: (n_models, n_sequences)
    panels: tuple[Panel, ...]
    #: Each slot's known state or -1, shape (n_models, n_slots). None if no state is known.
    known_states: Ints | None = None

    @cached_property
    def slot_frames(self) -> Ints:
        """The frame number of each slot."""
        return self._grid(0)

    @cached_property
    def slot_sequences(self) -> Ints:
        """The sequence of each slot."""
        return self._grid(1)

    @cached_property
    def present(self) -> Bools:
        """Which slots hold a frame, shape (n_models, n_slots)."""
        return self._by_slot(
            lambda p: np.arange(p.n_frames)[:, None] < self.lengths[:, None, p.members]
        )

    @cached_property
    def weights(self) -> Floats:
        """The weight of each slot, shape (n_models, n_slots)."""
        return self._by_slot(
            lambda p: p.of(self.present) * self.sequence_weights[:, None, p.members]
        )

    @cached_property
    def reading_order(self) -> Ints:
        """The slots, sequence by sequence: an order of frames that no other model affects."""
        return np.argsort(self.slot_sequences, kind="stable")

    def sequences(self, values: Any) -> Iterator[Any]:
        """Cut the first model's (..., n_slots) into (n_frames, ...) for each sequence."""
        for panel in self.panels:
            view = np.moveaxis(panel.of(values), (-1, -2), (0, 1))
            for own, length in zip(view, self.lengths[0, panel.members], strict=True):
                yield own[:length].copy()

    def sequence_sums(self, values: Floats) -> Floats:
        """Sum (n_models, n_slots) over each sequence's frames."""
        return np.hstack([panel.of(values).sum(axis=1) for panel in self.panels])

    def forward_backward(self, chain: Chain, table: Floats) -> Smoothed:
        """Overwrite log-emissions, shape (n_models, n_states, n_slots), with posteriors."""
        parts = [forward_backward(chain, p.of(table), p.of(self.weights)) for p in self.panels]
        return Smoothed(
            np.hstack([part.log_likelihood for part in parts]),
            np.sum([part.start_counts for part in parts], axis=0),
            np.sum([part.move_counts for part in parts], axis=0),
        )

    def viterbi(self, chain: Chain, table: Floats) -> Ints:
        """Each slot's joint state on the best path. Overwrites the log-emissions."""
        paths = [viterbi(chain, p.of(table), self.lengths[:, p.members]) for p in self.panels]
        return np.hstack([path.reshape(len(path), -1) for path in paths])

    def exclude_other_states(self, table: Floats) -> Floats:
        """Overwrite with minus infinity the log-emissions that a known state rules out."""
        if (known := self.known_states) is not None:
            is_other = known[:, None] != np.arange(table.shape[1])[:, None]
            np.putmask(table, is_other & (known[:, None] >= 0), -np.inf)
        return table

    def count_moves(self, states: Ints, n_states: int) -> Floats:
        """Weighted moves along given paths, shape (n_models, n_states, n_states)."""
        counts = np.zeros(len(states) * n_states**2)
        sources = (np.arange(len(states))[:, None] * n_states + states) * n_states
        for panel in self.panels:
            moves = panel.of(sources)[:, :-1] + panel.of(states)[:, 1:]
            counts += np.bincount(moves.ravel(), panel.of(self.weights)[:, 1:].ravel(), len(counts))
        return counts.reshape(-1, n_states, n_states)

    def _by_slot(self, of_panel: Callable[[Panel], Any]) -> Any:
        """Join each panel's (n_models, n_frames, n_sequences) into (n_models, n_slots)."""
        parts = [of_panel(panel).reshape(len(self.lengths), -1) for panel in self.panels]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _grid(self, axis: int) -> Ints:
        grids = [np.mgrid[: panel.n_frames, panel.members][axis] for panel in self.panels]
        return np.concatenate([grid.ravel() for grid in grids])


def pack(subjects: Sequence[Subject]) -> tuple[Floats, Layout]:
    """Frames of shape (n_models, n_slots, n_features), zero in empty slots, and their layout."""
    lengths = np.zeros((len(subjects), max(len(s.weights) for s in subjects)), dtype=np.intp)
    weights = np.zeros(lengths.shape)
    for row, subject in enumerate(subjects):
        lengths[row, : len(subject.weights)] = subject.lengths
        weights[row, : len(subject.weights)] = subject.weights
    panels = _cut_panels(lengths.max(axis=0))

    # Slots are last in memory, where they make long runs even if features are few.
    frames = np.zeros((len(subjects), subjects[0].sequences[0].shape[1], panels[-1].slots.stop))
    for panel in panels:
        for view, subject in zip(panel.of(frames), subjects, strict=True):
            for place, sequence in enumerate(subject.sequences[panel.members]):
                view[:, : len(sequence), place] = sequence.T
    return frames.swapaxes(1, 2), Layout(lengths, weights, panels)


def _cut_panels(lengths: Ints) -> tuple[Panel, ...]:
    """Start a new panel before padding would outweigh the frames. ``lengths`` fall."""
    panels = []
    first = slot = 0
    while first < len(lengths):
        n_frames = int(lengths[first])
        n_sequences = int((2 * lengths[first:] > n_frames).sum())
        n_slots = n_frames * n_sequences
        panels.append(
            Panel(slice(slot, slot + n_slots), slice(first, first + n_sequences), n_frames)
        )
        first, slot = first + n_sequences, slot + n_slots
    return tuple(panels)


def _sortable_bytes(sequence: Floats) -> bytes:
    """Bytes that compare as the values do, with NaN last."""
    bits = (np.fmin(sequence, np.inf, dtype=np.float64) + 0.0).view(np.int64)
    return np.where(bits < 0, ~bits, bits ^ np.int64(-(2**63))).astype(">i8").tobytes()
