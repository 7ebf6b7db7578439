"""Many samples through all the readers: in batches, in bounded memory, and on joblib's workers."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
from joblib import delayed

from skseqbio._types import Floats, Ints
from skseqbio.hmm.supervector.reader import Reader
from skseqbio.hmm.supervector.views import Batch, batches
from skseqbio.hmm.workers import block_size, count_workers, even_parts, run

# The numbers that a batch's arrays hold. Fewer stay in the processor's cache; more save the
# recursions' Python steps.
_BATCH_ELEMENTS = 600_000
_BLOCK_ELEMENTS = 8_000_000  # the vectors of one block of samples

#: For each set of streams that run together: its readers, and each sample's sequence.
Work = Sequence[tuple[list[Reader], Sequence[Floats]]]


def vector_width(readers: Sequence[Reader]) -> int:
    """The length of the vector that these readers make of a sample."""
    return sum(reader.width for reader in readers)


def vector_blocks(work: Work, n_jobs: int | None = None) -> Iterator[Floats]:
    """The samples' vectors in order, some rows at a time."""
    n_samples = len(work[0][1])
    n_elements = sum(
        _frame_elements(readers) * len(readers) * sum(map(len, sequences))
        for readers, sequences in work
    )
    n_workers = count_workers(n_jobs, n_elements)
    width = sum(vector_width(readers) for readers, _ in work)
    n_rounds = ceil(n_samples * width / block_size(_BLOCK_ELEMENTS) / n_workers)
    tasks = (
        delayed(_vectors)([(readers, sequences[start:stop]) for readers, sequences in work])
        for start, stop in even_parts(n_samples, min(n_rounds * n_workers, n_samples))
    )
    return iter(run(tasks, n_workers))


def evidence(
    readers: list[Reader], sequences: Sequence[Floats], coefficients: Floats
) -> list[Floats]:
    """`Reader.evidence` of all readers: (n_frames, n_views, n_states) for each sequence."""
    found = {}
    for indices, batch in _batches(readers, sequences):
        parts = _cut(coefficients[indices], readers)
        by_view = [reader.evidence(batch, own) for reader, own in zip(readers, parts, strict=True)]
        for index, *views in zip(indices, *by_view, strict=True):
            found[index] = np.stack(views, axis=1)
    return [found[index] for index in range(len(sequences))]


def _vectors(work: Work) -> Floats:
    widths = [vector_width(readers) for readers, _ in work]
    vectors = np.empty((len(work[0][1]), sum(widths)))
    for (readers, sequences), columns in zip(work, _split(vectors, widths), strict=True):
        parts = _cut(columns, readers)
        for indices, batch in _batches(readers, sequences):
            for reader, part in zip(readers, parts, strict=True):
                part[indices] = reader.vectors(batch)
    return vectors


def _batches(readers: list[Reader], sequences: Sequence[Floats]) -> Iterator[tuple[Ints, Batch]]:
    most_frames = block_size(_BATCH_ELEMENTS) // (_frame_elements(readers) + sequences[0].shape[1])
    return batches(sequences, most_frames, may_pad=not readers[0].is_single_precision)


def _frame_elements(readers: list[Reader]) -> int:
    return readers[0].n_states + 2 * readers[0].view.n_features


def _cut(vectors: Floats, readers: list[Reader]) -> list[Floats]:
    return _split(vectors, [reader.width for reader in readers])


def _split(vectors: Floats, widths: list[int]) -> list[Floats]:
    return np.split(vectors, np.cumsum(widths)[:-1], axis=1)
