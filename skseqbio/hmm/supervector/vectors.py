"""Computing the vectors of many samples: in batches, in bounded memory, and on joblib's workers."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from joblib import delayed

from skseqbio._types import Floats, Ints
from skseqbio.hmm.supervector.scaling import Padded, Scaler
from skseqbio.hmm.supervector.view_model import ViewModel
from skseqbio.hmm.workers import count_workers, even_parts, run, within_memory

#: The size of the arrays that a view's model works on. Small arrays stay in the processor's cache,
#: and large ones need fewer calls from Python.
_CHUNK_ELEMENTS = 1_500_000
_BLOCK_ELEMENTS = 8_000_000  # The size of one block of finished vectors.


class SharedModel(NamedTuple):
    """The scaler and the views' models, for one group of streams that have equal lengths."""

    scaler: Scaler
    view_models: list[ViewModel]

    @property
    def width(self) -> int:
        """The length of the vector that the models make of a sample."""
        return sum(view_model.width for view_model in self.view_models)

    def write_vectors(self, sequences: Sequence[Floats], vectors: Floats) -> None:
        """Fill ``vectors``, which has a row for each sequence."""
        columns = split_columns(vectors, self.view_models)
        for indices, scaled in self.scaler.batches(sequences):
            for view_model, own_columns in zip(self.view_models, columns, strict=True):
                for rows in _chunks(view_model, scaled):
                    own_columns[indices[rows]] = view_model.vectors(scaled.take(rows))

    def evidence(
        self, sequences: Sequence[Floats], coefficients: Floats
    ) -> tuple[list[Floats], list[Floats]]:
        """Each sequence's `ViewModel.evidence` from all views, split in two ways.

        Their shapes are (n_frames, n_views, n_states) and (n_frames, n_channels).
        """
        shape = len(self.view_models), len(self.view_models[0].shares)
        by_state: list[Floats] = [np.empty((len(sequence), *shape)) for sequence in sequences]
        by_channel: list[Floats] = [np.zeros(sequence.shape) for sequence in sequences]
        columns = split_columns(coefficients, self.view_models)
        for indices, scaled in self.scaler.batches(sequences):
            for number, view_model in enumerate(self.view_models):
                channels, owners = _feature_owners(view_model)
                for rows in _chunks(view_model, scaled):
                    found = view_model.evidence(scaled.take(rows), columns[number][indices[rows]])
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
        n_elements += sum(_n_elements(view_model, n_frames) for view_model in model.view_models)
    n_workers = count_workers(n_jobs, n_elements)
    width = sum(model.width for model in models)
    n_rounds = ceil(n_samples * width / within_memory(_BLOCK_ELEMENTS) / n_workers)
    tasks = (
        delayed(_vectors)(models, [sequences[start:stop] for sequences in samples])
        for start, stop in even_parts(n_samples, min(n_rounds * n_workers, n_samples))
    )
    return iter(run(tasks, n_workers))


def split_columns(vectors: Floats, parts: Sequence[ViewModel | SharedModel]) -> list[Floats]:
    """The columns that belong to each part."""
    return np.split(vectors, np.cumsum([part.width for part in parts])[:-1], axis=1)


def _vectors(models: list[SharedModel], samples: Sequence[Sequence[Floats]]) -> Floats:
    vectors = np.empty((len(samples[0]), sum(model.width for model in models)))
    columns = split_columns(vectors, models)
    for model, sequences, own_columns in zip(models, samples, columns, strict=True):
        model.write_vectors(sequences, own_columns)
    return vectors


def _chunks(view_model: ViewModel, scaled: Padded) -> list[slice]:
    """The rows of a batch that a view's model takes at one time."""
    n_rows, _, n_frames = scaled.values.shape
    n_chunks = ceil(n_rows * _n_elements(view_model, n_frames) / within_memory(_CHUNK_ELEMENTS))
    return [slice(*ends) for ends in even_parts(n_rows, min(n_chunks, n_rows))]


def _n_elements(view_model: ViewModel, n_frames: int) -> int:
    """How many numbers a view's model works on for one sequence."""
    _, n_states, n_features = view_model.means.shape
    return (
        int(view_model.view.length(n_frames)) * (n_states + 3 * n_features) + 3 * view_model.width
    )


def _feature_owners(view_model: ViewModel) -> tuple[Ints, Floats]:
    """A view's channels, and the share of each feature's evidence that each channel gets.

    A feature that belongs to no channel is divided equally among them.
    """
    channels, features = (
        np.unique(view_model.view.channels),
        view_model.view.feature_channels[:, None],
    )
    return channels, np.where(features < 0, 1 / len(channels), features == channels)
