"""Many samples through all the readers: in batches, in bounded memory, and on joblib's workers."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from joblib import delayed

from skseqbio._types import Floats, Ints
from skseqbio.hmm.supervector.batches import Batch
from skseqbio.hmm.supervector.reader import Reader
from skseqbio.hmm.supervector.scaling import Scaler
from skseqbio.hmm.workers import block_size, count_workers, even_parts, run

# The numbers that a reader's arrays hold at one time. Fewer stay in the processor's cache; more
# save Python's steps.
_READER_ELEMENTS = 1_500_000
_BLOCK_ELEMENTS = 8_000_000  # The vectors of one block of samples.


class SharedModel(NamedTuple):
    """All that is learned about streams that run frame by frame together."""

    scaler: Scaler
    readers: list[Reader]

    @property
    def width(self) -> int:
        """The length of the vector that the readers make of a sample."""
        return sum(reader.width for reader in self.readers)

    def write_vectors(self, sequences: Sequence[Floats], vectors: Floats) -> None:
        """Fill ``vectors``, which has a row for each sequence."""
        columns = split_columns(vectors, self.readers)
        for indices, scaled in self.scaler.batches(sequences):
            for reader, own_columns in zip(self.readers, columns, strict=True):
                for rows in _chunks(reader, scaled):
                    own_columns[indices[rows]] = reader.vectors(scaled.take(rows))

    def evidence(
        self, sequences: Sequence[Floats], coefficients: Floats
    ) -> tuple[list[Floats], list[Floats]]:
        """Each sequence's `Reader.evidence` from all readers, split in two ways.

        Their shapes are (n_frames, n_views, n_states) and (n_frames, n_channels).
        """
        shape = len(self.readers), len(self.readers[0].shares)
        by_state: list[Floats] = [np.empty((len(sequence), *shape)) for sequence in sequences]
        by_channel: list[Floats] = [np.zeros(sequence.shape) for sequence in sequences]
        columns = split_columns(coefficients, self.readers)
        for indices, scaled in self.scaler.batches(sequences):
            for number, reader in enumerate(self.readers):
                channels, owners = _feature_owners(reader)
                for rows in _chunks(reader, scaled):
                    found = reader.evidence(scaled.take(rows), columns[number][indices[rows]])
                    for index, evidence in zip(indices[rows], found, strict=True):
                        by_state[index][:, number] = evidence.by_state
                        by_channel[index][:, channels] += evidence.by_feature @ owners
        return by_state, by_channel


def vector_blocks(
    models: list[SharedModel], samples: Sequence[Sequence[Floats]], n_jobs: int | None = None
) -> Iterator[Floats]:
    """The vectors in order, some rows at a time. ``samples`` holds each model's sequences."""
    n_samples, n_elements = len(samples[0]), 0
    for model, sequences in zip(models, samples, strict=True):
        n_frames = sum(map(len, sequences))
        n_elements += sum(_n_elements(reader, n_frames) for reader in model.readers)
    n_workers = count_workers(n_jobs, n_elements)
    width = sum(model.width for model in models)
    n_rounds = ceil(n_samples * width / block_size(_BLOCK_ELEMENTS) / n_workers)
    tasks = (
        delayed(_vectors)(models, [sequences[start:stop] for sequences in samples])
        for start, stop in even_parts(n_samples, min(n_rounds * n_workers, n_samples))
    )
    return iter(run(tasks, n_workers))


def split_columns(vectors: Floats, parts: Sequence[Reader | SharedModel]) -> list[Floats]:
    """The columns that belong to each reader or model."""
    return np.split(vectors, np.cumsum([part.width for part in parts])[:-1], axis=1)


def _vectors(models: list[SharedModel], samples: Sequence[Sequence[Floats]]) -> Floats:
    vectors = np.empty((len(samples[0]), sum(model.width for model in models)))
    columns = split_columns(vectors, models)
    for model, sequences, own_columns in zip(models, samples, columns, strict=True):
        model.write_vectors(sequences, own_columns)
    return vectors


def _chunks(reader: Reader, scaled: Batch) -> list[slice]:
    """The rows of a batch that a reader takes at one time."""
    n_rows, _, n_frames = scaled.values.shape
    n_chunks = ceil(n_rows * _n_elements(reader, n_frames) / block_size(_READER_ELEMENTS))
    return [slice(*ends) for ends in even_parts(n_rows, min(n_chunks, n_rows))]


def _n_elements(reader: Reader, n_frames: int) -> int:
    """The numbers that a reader works on for one sequence."""
    _, n_states, n_features = reader.means.shape
    return int(reader.view.length(n_frames)) * (n_states + 3 * n_features) + 3 * reader.width


def _feature_owners(reader: Reader) -> tuple[Ints, Floats]:
    """A view's channels, and each feature's share in each. A feature of none is shared by all."""
    channels, features = np.unique(reader.view.channels), reader.view.feature_channels[:, None]
    return channels, np.where(features < 0, 1 / len(channels), features == channels)
