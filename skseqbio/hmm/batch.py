"""Packing sequences of unequal length into arrays, with little padding.

A *batch* holds the sequences of one or more models. It is divided into *buckets*: sequences of
similar length that are padded to the same length. The buckets lie end to end on one flat axis, and
each *position* on that axis holds a frame or padding. Emissions see only the flat axis, and the
recursions see one bucket at a time.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.recursions import Expectations, equal_division, forward_backward, viterbi
from skseqbio.hmm.stack import Stack


class TrainingSet(NamedTuple):
    """The training set of one model: its sequences, longest first, and the weight of each."""

    sequences: list[Floats]
    weights: Floats

    @property
    def lengths(self) -> list[int]:
        return [len(sequence) for sequence in self.sequences]


def make_training_set(sequences: Sequence[Floats], weights: Any) -> TrainingSet:
    """Sort sequences by their content, and merge equal ones by adding their weights.

    Training then gives the same model for any order of the samples, and for a repeated sample
    as for a weighted one. A change of units keeps the order.
    """
    ranks = content_ranks(sequences)
    firsts = np.unique(ranks, return_index=True)[1].tolist()
    return TrainingSet([sequences[index] for index in firsts], 1.0 * np.bincount(ranks, weights))


def content_ranks(sequences: Sequence[Floats]) -> Ints:
    """Number the distinct sequences from zero: the longest first, and then by their values."""
    # Sort keys are extended only where they tie: to the first four frames, and then to all frames.
    keys: list[tuple[Any, ...]] = [(-len(s), min(np.inf, s.item(0))) for s in sequences]
    for n_frames in (4, None):
        repeats = Counter(keys)
        keys = [
            (*key, _sortable_bytes(sequence[:n_frames]) if repeats[key] > 1 else b"")
            for key, sequence in zip(keys, sequences, strict=True)
        ]
    rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return np.array([rank_of[key] for key in keys])


def _sortable_bytes(sequence: Floats) -> bytes:
    """Bytes that compare as the values do, with NaN last and with -0 equal to 0."""
    bits = (np.fmin(sequence, np.inf, dtype=np.float64) + 0.0).view(np.int64)
    return np.where(bits < 0, ~bits, bits ^ np.int64(-(2**63))).astype(">i8").tobytes()


class Bucket(NamedTuple):
    """Sequences that are padded to ``n_frames``, stored frame by frame."""

    positions: slice
    sequences: slice
    n_frames: int

    def of(self, values: Any) -> Any:
        """View this bucket's part of (..., n_positions) as (..., n_frames, n_sequences)."""
        return values[..., self.positions].reshape(*values.shape[:-1], self.n_frames, -1)


@dataclass(frozen=True, eq=False)
class Batch(Stack):
    """Where each model's sequences lie on the axis of positions. `pack` makes one."""

    lengths: Ints  #: (n_models, n_sequences); zero where a model has fewer sequences
    sequence_weights: Floats  #: (n_models, n_sequences)
    buckets: tuple[Bucket, ...]
    known_states: Ints | None = None  #: (n_models, n_positions); -1 where unknown

    @cached_property
    def indices(self) -> Ints:
        """The frame index and the sequence index of each position, shape (2, n_positions)."""
        return np.hstack([np.mgrid[: b.n_frames, b.sequences].reshape(2, -1) for b in self.buckets])

    @cached_property
    def present(self) -> Bools:
        """Which positions hold a frame and not padding, shape (n_models, n_positions)."""
        return _join(
            [
                np.arange(b.n_frames)[:, None] < self.lengths[:, None, b.sequences]
                for b in self.buckets
            ]
        )

    @cached_property
    def weights(self) -> Floats:
        """The weight of each frame, and zero for padding, shape (n_models, n_positions)."""
        weights = self.sequence_weights[:, None]
        return _join([b.of(self.present) * weights[..., b.sequences] for b in self.buckets])

    @cached_property
    def reading_order(self) -> Ints:
        """The positions, sequence by sequence. Other models in the batch do not affect it."""
        return np.argsort(self.indices[1], kind="stable")

    def equal_parts(self, n_states: int) -> Ints:
        """The `equal_division` of every sequence, shape (n_models, n_positions)."""
        frames, sequences = self.indices
        return equal_division(frames, self.lengths[:, sequences], n_states)

    def unpack(self, values: Any) -> Iterator[Any]:
        """Split the first model's (..., n_positions) into (n_frames, ...) for each sequence."""
        for bucket in self.buckets:
            view = np.moveaxis(bucket.of(values), (-1, -2), (0, 1))
            for padded, length in zip(view, self.lengths[0, bucket.sequences], strict=True):
                yield padded[:length].copy()

    def forward_backward(self, chain: Chain, table: Floats) -> Expectations:
        """Overwrite log-emissions, shape (n_models, n_states, n_positions), with posteriors."""
        parts = [forward_backward(chain, b.of(table), b.of(self.weights)) for b in self.buckets]
        log_likelihoods, starts, transitions = zip(*parts, strict=True)
        return Expectations(np.hstack(log_likelihoods), np.sum(starts, 0), np.sum(transitions, 0))

    def viterbi(self, chain: Chain, table: Floats) -> Ints:
        """The best paths, shape (n_models, n_positions). Overwrites the log-emissions."""
        return _join(
            [viterbi(chain, b.of(table), self.lengths[:, b.sequences]) for b in self.buckets]
        )

    def impose_known_states(self, table: Floats) -> Floats:
        """Where a frame's state is known, set the other states' log-emissions to minus infinity."""
        if (known := self.known_states) is not None:
            is_other = known[:, None] != np.arange(table.shape[1])[:, None]
            np.putmask(table, is_other & (known[:, None] >= 0), -np.inf)
        return table

    def count_transitions(self, states: Ints, n_states: int) -> Floats:
        """Weighted counts along the given paths, shape (n_models, n_states, n_states)."""
        counts = np.zeros(len(states) * n_states**2)
        row_starts = (np.arange(len(states))[:, None] * n_states + states) * n_states
        for bucket in self.buckets:
            cells = bucket.of(row_starts)[:, :-1] + bucket.of(states)[:, 1:]
            weights = bucket.of(self.weights)[:, 1:]
            counts += np.bincount(cells.ravel(), weights.ravel(), len(counts))
        return counts.reshape(-1, n_states, n_states)


def group_by_length(
    lengths: Ints, anchor: int, ratio: float, max_frames: int, max_sequences: float = np.inf
) -> Iterator[tuple[Ints, int]]:
    """Divide sequences into groups of similar length, with the longest sequences first.

    Yields each group's indices, and the bound on its lengths, which is ``anchor`` times a whole
    power of ``ratio``. Padded to that bound, a group has at most ``max_frames`` frames in total,
    unless it is a single sequence.
    """
    powers = np.ceil(np.log(lengths / anchor) / np.log(ratio))
    bounds = np.maximum(anchor * ratio**powers, lengths).astype(int)
    order = np.argsort(-lengths, kind="stable")
    for bound in np.unique(bounds)[::-1].tolist():
        members = order[bounds[order] == bound]
        size = min(max(max_frames // bound, 1), max_sequences)
        for indices in np.array_split(members, ceil(len(members) / size)):
            yield indices, bound


def pack(training_sets: Sequence[TrainingSet]) -> tuple[Floats, Batch]:
    """The zero-padded frames, shape (n_models, n_positions, n_features), and their batch."""
    n_models, n_features = len(training_sets), training_sets[0].sequences[0].shape[1]
    lengths = np.zeros((n_models, max(len(one.weights) for one in training_sets)), dtype=np.intp)
    weights = np.zeros(lengths.shape)
    for row, training_set in enumerate(training_sets):
        lengths[row, : len(training_set.weights)] = training_set.lengths
        weights[row, : len(training_set.weights)] = training_set.weights
    buckets = _make_buckets(lengths.max(axis=0))

    # Positions are the last axis in memory, so NumPy's inner loops are long even with few features.
    frames = np.zeros((n_models, n_features, buckets[-1].positions.stop))
    for bucket in buckets:
        for view, training_set in zip(bucket.of(frames), training_sets, strict=True):
            for column, sequence in enumerate(training_set.sequences[bucket.sequences]):
                view[:, : len(sequence), column] = sequence.T
    return frames.swapaxes(1, 2), Batch(lengths, weights, buckets)


def _make_buckets(lengths: Ints) -> tuple[Bucket, ...]:
    """Group decreasing lengths, so that each is more than half of the longest in its bucket."""
    buckets = []
    first = start = 0
    while first < len(lengths):
        n_frames = int(lengths[first])
        n_sequences = int((2 * lengths[first:] > n_frames).sum())
        stop = start + n_frames * n_sequences
        buckets.append(Bucket(slice(start, stop), slice(first, first + n_sequences), n_frames))
        first, start = first + n_sequences, stop
    return tuple(buckets)


def _join(by_bucket: list[Any]) -> Any:
    """Join each bucket's (n_models, n_frames, n_sequences) into (n_models, n_positions)."""
    parts = [part.reshape(len(part), -1) for part in by_bucket]
    return parts[0] if len(parts) == 1 else np.hstack(parts)
