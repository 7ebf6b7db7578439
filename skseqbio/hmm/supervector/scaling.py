"""Scaling each channel, so that no unit, offset or outlier decides what the models see."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import group_by_length
from skseqbio.hmm.emissions.shared import sort_features
from skseqbio.hmm.workers import within_memory

#: The levels of the stored quantiles. A channel's *span* runs from its 2nd to its 98th percentile.
_LEVELS = np.linspace(0, 1, 51)
#: Values are clipped at this many spans from the middle of the span. The near limit, which is ten
#: standard deviations of a Gaussian, is for plain frames. Views with windows compress large values
#: anyway, so their far limit only catches sentinel values.
_NEAR_LIMIT, _FAR_LIMIT = 2.5, 1000.0
#: A sequence whose standard deviation is below this share of the span counts as constant.
_MIN_DEVIATION = 1e-6
_BATCH_VALUES = 200_000  # The size of a batch that stays in the processor's cache.
#: Padded lengths rise in this ratio. A lower ratio means less padding, but more batches.
_LENGTH_RATIO = 1.4


class Padded(NamedTuple):
    """A batch of sequences with time last. Each is padded by repeating its last frame."""

    values: Floats  #: (n_sequences, n_features, n_frames)
    lengths: Ints

    @property
    def present(self) -> Bools:
        """Which frames are not padding, shape (n_sequences, n_frames)."""
        return np.arange(self.values.shape[2]) < self.lengths[:, None]

    def take(self, rows: slice | Bools) -> "Padded":
        """Some of the sequences."""
        return Padded(self.values[rows], self.lengths[rows])


class Scaling(IntEnum):
    """The ways to scale a channel for views with windows, in their order in a scaled batch."""

    #: The inverse hyperbolic sine, which is linear for usual values and logarithmic beyond them.
    COMPRESSED = 0
    #: Standardised within the sequence, which shows its shape at any level and amplitude.
    STANDARDISED = 1
    #: The rank among the training values, which shortens heavy tails and spreads crowded values.
    RANKED = 2


class Scaler(NamedTuple):
    """The distribution of each channel in the training samples, by which batches are scaled."""

    middles: Floats  #: The middle of each span, shape (n_channels, 1).
    spans: Floats  #: Shape (n_channels, 1). Zero for a constant channel.
    quantiles: Floats  #: In spans from the middle, shape (n_channels, n_levels).
    ranks: Floats  #: Each quantile's rank, from 0 to 1. Equal quantiles share their mean rank.
    usual_length: int  #: The median length of the sequences.
    for_windows: bool  #: Whether the views have windows, or read the frames as they are.

    @classmethod
    def fit(cls, frames: Floats, usual_length: int, for_windows: bool) -> Self:
        """Measure frames of shape (n_frames, n_channels)."""
        ordered, last = sort_features(frames.astype(np.float64))
        places = np.rint(_LEVELS * last[:, None]).astype(int)
        quantiles: Floats = np.nan_to_num(np.take_along_axis(ordered, places, axis=1))
        least, low, high, most = quantiles.T[[0, 1, -2, -1], :, None]
        rounding = 4 * np.spacing(np.abs(high))
        # A channel that nearly always has one value holds its information in the rare other ones.
        is_sparse = high - low <= rounding
        low, high = np.where(is_sparse, least, low), np.where(is_sparse, most, high)
        middles, spans = (low + high) / 2, np.where(high - low > rounding, high - low, 0)
        quantiles = _in_spans(quantiles, middles, spans, _FAR_LIMIT)
        ranks = (1 + np.sign(quantiles[:, :, None] - quantiles[:, None]).mean(axis=2)) / 2
        return cls(middles, spans, quantiles, ranks, usual_length, for_windows)

    @property
    def varies(self) -> Bools:
        """Which channels are not constant."""
        return self.spans[:, 0] > 0

    def batches(self, sequences: Sequence[Floats]) -> Iterator[tuple[Ints, Padded]]:
        """The scaled sequences in single precision, with their indices.

        A sequence's padding depends only on its own length, and sequences with missing values get
        batches of their own. As a result, not even the rounding errors in a complete sequence's
        vector depend on the other sequences.
        """
        scale = self._in_all_scalings if self.for_windows else self._clipped
        lengths = np.array([len(sequence) for sequence in sequences])
        max_frames = within_memory(_BATCH_VALUES) // len(self.spans)
        groups = group_by_length(lengths, self.usual_length, _LENGTH_RATIO, max_frames)
        for indices, n_frames in groups:
            batch = Padded(_pad([sequences[i] for i in indices], n_frames), lengths[indices])
            has_gaps = np.isnan(batch.values.max(axis=(1, 2)))
            is_mixed = has_gaps.any() and not has_gaps.all()
            for rows in [has_gaps, ~has_gaps] if is_mixed else [slice(None)]:
                yield indices[rows], Padded(scale(batch.take(rows)), batch.lengths[rows])

    def _clipped(self, batch: Padded) -> Floats:
        return _in_spans(batch.values, self.middles, self.spans, _NEAR_LIMIT).astype(np.float32)

    def _in_all_scalings(self, batch: Padded) -> Floats:
        values = _in_spans(batch.values, self.middles, self.spans, _FAR_LIMIT)
        scaled = np.empty(
            (len(values), len(Scaling) * values.shape[1], values.shape[2]), np.float32
        )
        compressed, standardised, ranked = np.split(scaled, len(Scaling), axis=1)
        np.arcsinh(values, out=compressed, dtype=np.float32)
        for channel, table in enumerate(zip(self.quantiles, self.ranks, strict=True)):
            ranked[:, channel] = np.interp(values[:, channel], *table)
        values -= mean_over_frames(values, batch.present)
        deviations = np.sqrt(mean_over_frames(values**2, batch.present))
        np.divide(values, deviations + _MIN_DEVIATION, out=standardised)
        return scaled


def _pad(sequences: list[Floats], n_frames: int) -> Floats:
    values = np.empty((len(sequences), sequences[0].shape[1], n_frames))
    for row, sequence in zip(values, sequences, strict=True):
        row[:, : len(sequence)] = sequence.T
        if len(sequence) < n_frames:
            row[:, len(sequence) :] = sequence[-1, :, None]
    return values


def _in_spans(values: Floats, middles: Floats, spans: Floats, limit: float) -> Floats:
    """Overwrite (..., n_channels, n_frames) with the distances from the middle, in spans."""
    values -= middles
    values.clip(-limit * spans, limit * spans, out=values)
    values *= 1 / np.where(spans > 1e-300, spans, np.inf)
    return values


def mean_over_frames(values: Floats, present: Bools) -> Floats:
    """The mean of the observed values along the last axis, which is kept. Zero if there are none.

    ``values`` has shape (n_sequences, n_channels, n_frames), and ``present`` lacks the channels.
    """
    observed = ~np.isnan(values) & present[:, None]
    if observed.all():
        return values.sum(axis=2, keepdims=True) / max(values.shape[2], 1)
    sums = np.where(observed, values, 0).sum(axis=2, keepdims=True)
    return sums / np.maximum(observed.sum(axis=2, keepdims=True), 1)
