"""Sequences of similar length, side by side in one array."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats, Ints

#: Padded lengths rise in this ratio. A lower ratio means less padding, but more batches.
_LENGTH_RATIO = 1.4


class Batch(NamedTuple):
    """Sequences side by side. Each is padded by repeating its last frame."""

    values: Floats  #: (n_sequences, n_features, n_frames)
    lengths: Ints

    @property
    def present(self) -> Bools:
        """Which frames are not padding, shape (n_sequences, n_frames)."""
        return np.arange(self.values.shape[2]) < self.lengths[:, None]

    def take(self, rows: slice | Bools) -> "Batch":
        """Some of the sequences."""
        return Batch(self.values[rows], self.lengths[rows])


def batches(
    sequences: Sequence[Floats], usual_length: int, most_values: int
) -> Iterator[tuple[Ints, Batch]]:
    """Batches of up to ``most_values`` numbers, with the indices of their sequences.

    A sequence's padding depends only on its own length, and a sequence of ``usual_length`` frames
    gets none. Sequences with missing values get batches of their own. As a result, not even the
    rounding errors in a complete sequence's vector depend on the other sequences.
    """
    lengths, n_features = np.array(list(map(len, sequences))), sequences[0].shape[1]
    exponents = np.ceil(np.log(lengths / usual_length) / np.log(_LENGTH_RATIO))
    padded_lengths = np.maximum(usual_length * _LENGTH_RATIO**exponents, lengths).astype(int)
    for n_frames in np.unique(padded_lengths).tolist():
        members = np.flatnonzero(padded_lengths == n_frames)
        size = max(most_values // (n_frames * n_features), 1)
        for indices in np.array_split(members, -(-len(members) // size)):
            values = np.empty((len(indices), n_features, n_frames))
            for row, index in zip(values, indices.tolist(), strict=True):
                sequence = sequences[index]
                row[:, : len(sequence)] = sequence.T
                if len(sequence) < n_frames:
                    row[:, len(sequence) :] = sequence[-1, :, None]
            batch, has_gaps = Batch(values, lengths[indices]), np.isnan(values.max(axis=(1, 2)))
            if has_gaps.any() == has_gaps.all():
                yield indices, batch
            else:
                yield from ((indices[rows], batch.take(rows)) for rows in (has_gaps, ~has_gaps))
