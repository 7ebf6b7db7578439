"""Which channels differ between the classes, and whether the lengths do.

The models learn without labels, so one useful channel among a hundred would get a hundredth of the
vector. An analysis of variance finds such channels, and they get views of their own.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.supervector.scaling import Padded, Scaler, Scaling, mean_over_frames

#: The chance of any finding where the classes do not differ, by Bonferroni's correction.
_SIGNIFICANCE = 0.01
#: Channels are tested on at most this many samples and classes, to bound time and memory.
_MAX_SAMPLES, _MAX_CLASSES = 2000, 400
_N_COSINES = 8
_LAGS = (1, 2, 4, 8, 16)
_ROUNDING = 1e-10  # A smaller variance of scaled values is a rounding error.


def lengths_differ(sequences: Sequence[Floats], classes: Ints) -> bool:
    """Whether the classes differ significantly in the lengths of their sequences."""
    log_lengths = np.log([[len(sequence)] for sequence in sequences])
    return bool(_p_values(log_lengths, classes)[0] < _SIGNIFICANCE)


def channels_that_differ(sequences: Sequence[Floats], classes: Ints, scaler: Scaler) -> Bools:
    """For each channel, whether the classes differ significantly in one of its summaries."""
    n_classes = min(classes.max() + 1, _MAX_CLASSES)
    members = (np.flatnonzero(classes == own) for own in range(n_classes))
    tested = np.concatenate([own[: _MAX_SAMPLES // n_classes] for own in members])
    sequences, classes = [sequences[index] for index in tested], classes[tested]
    n_channels = sequences[0].shape[1]
    summaries = np.empty((len(classes), n_channels, _N_COSINES + len(_LAGS) + 3), np.float32)
    for indices, scaled in scaler.batches(sequences):
        compressed = np.split(scaled.values, len(Scaling), axis=1)[Scaling.COMPRESSED]
        summaries[indices] = _summaries(Padded(compressed, scaled.lengths))
    p_values = _p_values(summaries.reshape(len(classes), -1), classes)
    return p_values.reshape(n_channels, -1).min(axis=1) < _SIGNIFICANCE / len(p_values)


def _summaries(batch: Padded) -> Floats:
    """Each channel's mean, first cosine coefficients, extremes, and energy at several lags."""
    values, present = batch.values, batch.present
    levels = mean_over_frames(values, present)
    centred = values - levels
    energies = [mean_over_frames(centred**2, present)] + [
        mean_over_frames((values[:, :, lag:] - values[:, :, :-lag]) ** 2, present[:, lag:])
        for lag in _LAGS
    ]
    centred[np.isnan(centred)] = 0
    lengths = batch.lengths[:, None, None].astype(np.float32)
    frames, orders = np.ogrid[: values.shape[2], 1:_N_COSINES]
    cosines = np.cos((np.pi * (frames + 0.5) * orders).astype(np.float32) / lengths)
    trend = centred @ (cosines * present[:, :, None] / lengths)
    extremes = centred.min(axis=2), centred.max(axis=2)
    return np.dstack([levels, trend, *extremes, np.log(np.dstack(energies) + _ROUNDING)])


def _p_values(table: Floats, classes: Ints) -> Floats:
    """The F-test of a one-way analysis of variance, for each column."""
    counts = np.bincount(classes)
    freedom_between, freedom_within = len(counts) - 1, len(classes) - len(counts)
    if not freedom_between or not freedom_within:
        return np.ones(table.shape[1])
    table = table - table.mean(axis=0, dtype=np.float64)
    indicators = sparse.csr_array((1 / counts[classes], (classes, np.arange(len(classes)))))
    means = indicators @ table
    between = counts @ means**2 / freedom_between
    within = ((table - means[classes]) ** 2).sum(axis=0) / freedom_within
    return fdtrc(freedom_between, freedom_within, between / (within + _ROUNDING))
