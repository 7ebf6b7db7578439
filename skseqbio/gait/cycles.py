"""Estimate the period of a walk, and split it into gait cycles.

Both use an oscillation of the legs. From the side their spread oscillates twice per cycle. From the
front their sideways sway oscillates once.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy  # scipy.signal is slow to import, so SciPy is left to load it on first use.
from numpy.typing import ArrayLike, NDArray
from scipy import fft, ndimage
from sklearn.utils import check_consistent_length

from skseqbio._samples import as_samples, as_walk
from skseqbio._types import Samples

Series = NDArray[np.float64]

# Relaxing these limits finds a period in more walks, but also in noise.
_MIN_PERIOD = 3  # In frames.
_MIN_REPEATS = 1.6  # The number of periods in the walk.
_MIN_EXPLAINED = 0.25  # The fraction of the variance that a sine wave explains.
_MIN_SPREAD, _MIN_SWAY = 0.018, 0.004  # The standard deviation of each signal, in body heights.


class _Oscillation(NamedTuple):
    signal: Series
    period: float
    per_cycle: int


class Cycles(NamedTuple):
    """Single gait cycles, as `split_cycles` gives them.

    Attributes
    ----------
    data : list of ndarray of shape (n_frames, height, width)
        The cycles.
    target : ndarray of shape (n_cycles,) or None
        The label of each cycle's walk.
    groups : ndarray of shape (n_cycles,)
        The index of each cycle's walk.
    """

    data: list[NDArray[Any]]
    target: NDArray[Any] | None
    groups: NDArray[np.intp]


def estimate_period(walk: ArrayLike) -> float | None:
    """The length of a gait cycle, which is two steps, in frames.

    The legs open and close once per step, so the period is read from the spectrum of their spread.
    From the front, where the legs do not part, their sway from side to side is used instead.

    Parameters
    ----------
    walk : array-like of shape (n_frames, height, width)
        Silhouettes on a zero background, preferably as `SilhouetteCleaner` gives them.

    Returns
    -------
    float or None
        None if the walk shows no rhythm: the person stands, or the walk is shorter than about one
        cycle (two, from the front).
    """
    oscillation = _find_oscillation(as_walk(walk, 0))
    return None if oscillation is None else oscillation.period * oscillation.per_cycle


def split_cycles(X: Samples, y: ArrayLike | None = None) -> Cycles:
    """Cut walks into single cycles, each starting where the legs pass each other.

    Frames before a walk's first whole cycle and after its last are left out. A walk with no whole
    cycle is kept as it is, so that none is lost. From an oblique camera angle every other step
    looks wider, and a cycle starts with that step. From the side it may start on either leg.

    Parameters
    ----------
    X : list of array-like of shape (n_frames, height, width)
        Cleaned walks.
    y : array-like of shape (n_walks,), default=None
        Their labels.

    Returns
    -------
    Cycles
        The named tuple ``(data, target, groups)``. Give ``groups`` to a splitter such as
        ``GroupKFold``, so that one walk's cycles never sit on both sides of a split.
    """
    samples = as_samples(X)
    if y is not None:
        check_consistent_length(samples, y)
    cycles, walk_numbers = [], []
    for index, sample in enumerate(samples):
        walk = as_walk(sample, index)
        for start, stop in pairwise(_cycle_bounds(walk)):
            cycles.append(walk[start:stop])
            walk_numbers.append(index)
    groups = np.array(walk_numbers, dtype=np.intp)
    return Cycles(cycles, None if y is None else np.asarray(y)[groups], groups)


def _cycle_bounds(walk: NDArray[Any]) -> list[int]:
    """The frames at which the cycles start, followed by the frame at which the last one ends."""
    oscillation = _find_oscillation(walk)
    if oscillation is None:
        return [0, len(walk)]
    signal, period, per_cycle = oscillation
    # Complex demodulation gives the phase, even in damaged frames. It is measured in periods, and
    # is a whole number at each trough of the signal.
    time = np.arange(len(walk))
    carrier = 2 * np.pi * time / period
    envelope = ndimage.gaussian_filter1d(-signal * np.exp(-1j * carrier), period, mode="constant")
    phase = np.maximum.accumulate(carrier + np.unwrap(np.angle(envelope))) / (2 * np.pi)
    troughs = np.arange(np.ceil(phase[0]), phase[-1])
    if per_cycle == 2:
        troughs = _troughs_before_wider_steps(troughs, phase, signal)
    if len(troughs) < 2:
        return [0, len(walk)]
    return list(np.interp(troughs, phase, time).round().astype(int))


def _troughs_before_wider_steps(troughs: Series, phase: Series, spread: Series) -> Series:
    """Every other trough, from the first unless the steps after the others are clearly wider."""
    if len(troughs) < 4:
        return troughs[::2]
    # This sine is positive during the first step and negative during the second.
    asymmetry = np.mean(spread * np.sin(np.pi * (phase - troughs[0]))) / spread.std()
    return troughs[1::2] if asymmetry < -0.2 else troughs[::2]


def _find_oscillation(walk: NDArray[Any]) -> _Oscillation | None:
    if len(walk) < _MIN_REPEATS * _MIN_PERIOD:
        return None
    spread, sway = (
        scipy.signal.detrend(signal.clip(*np.percentile(signal, [5, 95])))
        for signal in _leg_spread_and_sway(walk)
    )
    signal, per_cycle = (spread, 2) if spread.std() > _MIN_SPREAD else (sway, 1)
    if signal.std() < _MIN_SWAY:
        return None
    period = _dominant_period(signal, may_alternate=per_cycle == 2)
    return None if period is None else _Oscillation(signal, period, per_cycle)


def _leg_spread_and_sway(walk: NDArray[Any]) -> tuple[Series, Series]:
    """How far apart the lower legs are, and how far to one side of the body, in body heights."""
    walk = walk.astype(np.float32, copy=False)
    middle, vertical_std = _mean_and_std(walk.sum(axis=2))
    height = np.sqrt(12) * vertical_std  # As for a uniform distribution.
    is_lower_leg = np.arange(walk.shape[1]) > (middle + 0.25 * height)[:, None]
    legs, spread = _mean_and_std((is_lower_leg[:, None, :].astype(np.float32) @ walk)[:, 0])
    body, _ = _mean_and_std(walk.sum(axis=1))
    return spread / height, (legs - body) / height


def _mean_and_std(profiles: NDArray[Any]) -> tuple[Series, Series]:
    """The mean and standard deviation of the position, with each profile as the weights."""
    weights = np.maximum(profiles, 0, dtype=np.float64)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    position = np.arange(weights.shape[1])
    mean = weights @ position
    return mean, np.sqrt(np.maximum(weights @ position**2 - mean**2, 1e-12))


def _dominant_period(signal: Series, may_alternate: bool) -> float | None:
    """The period of the sine wave that explains most of a signal, or None if it is unreliable."""
    n_frames = len(signal)
    n_padded = fft.next_fast_len(32 * n_frames)
    explained = 2 * np.abs(fft.rfft(signal, n_padded)) ** 2 / (n_frames * (signal @ signal))
    peaks, _ = scipy.signal.find_peaks(explained)
    if not len(peaks):
        return None
    best = peaks[explained[peaks].argmax()]
    total = explained[best]
    if may_alternate:
        # From an oblique angle every other step looks longer, so the highest peak may belong to
        # the whole cycle. The steps then give a clear peak at twice its frequency.
        doubles = peaks[(np.abs(peaks / best - 2) < 0.25) & (explained[peaks] > 0.3 * total)]
        if len(doubles) and best * n_frames >= _MIN_REPEATS * n_padded:
            best = doubles[explained[doubles].argmax()]
        total = explained[best] + explained[best // 2]
    period = n_padded / best
    explained_in_noise = min(0.85, 14 / n_frames)
    is_clear = total > max(_MIN_EXPLAINED, explained_in_noise)
    return float(period) if is_clear and _MIN_PERIOD <= period <= n_frames / _MIN_REPEATS else None
