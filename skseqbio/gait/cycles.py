"""The rhythm of a walk: its period, and its single cycles."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal
from sklearn.utils import check_consistent_length

from skseqbio._samples import as_samples, as_walk

_SHORTEST_STEP = 3
_LEAST_CORRELATION = 0.45
#: Legs whose spread varies by less than this share of its mean are not stepping.
_LEAST_SWING = 0.04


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


def estimate_period(walk: Any) -> float | None:
    """The length of a gait cycle, which is two steps, in frames.

    The legs spread and close once a step, so a step is the first clear peak in the
    autocorrelation of their spread.

    Parameters
    ----------
    walk : array-like of shape (n_frames, height, width)
        Silhouettes on a zero background, best as `SilhouetteCleaner` gives them.

    Returns
    -------
    float or None
        None if the walk shows no rhythm: the person stands, the walk is shorter than about one
        cycle, or the view is so frontal that the legs do not part.
    """
    step = _step_length(_leg_spread(as_walk(walk, 0)))
    return None if step is None else 2 * step


def split_cycles(X: Any, y: Any = None) -> Cycles:
    """Cut walks into single cycles, each starting where the legs pass each other.

    Frames before a walk's first whole cycle and after its last are left out. A walk with no whole
    cycle is kept as it is, so that none is lost. Silhouettes do not show which leg is which, so a
    cycle may start on either.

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
    spread = _leg_spread(walk)
    step = _step_length(spread)
    if step is not None:
        # The phase of the local oscillation finds each step even where a frame is damaged.
        time = np.arange(len(walk))
        carrier = 2 * np.pi * time / step
        wave = (spread.mean() - spread) * np.exp(-1j * carrier)
        drift = np.unwrap(np.angle(ndimage.gaussian_filter1d(wave, step, mode="constant")))
        steps = np.maximum.accumulate(carrier + drift) / (2 * np.pi)
        cuts = np.interp(np.arange(np.ceil(steps[0]), steps[-1], 2), steps, time)
        if len(cuts) > 1:
            return list(np.round(cuts).astype(int))
    return [0, len(walk)]


def _leg_spread(walk: NDArray[Any]) -> NDArray[np.float64]:
    """The horizontal spread of the lower legs, relative to the vertical spread of the body."""
    walk = walk.astype(np.float32, copy=False)
    middle, size = _mean_and_spread(walk.sum(axis=2))
    lower = np.arange(walk.shape[1]) > (middle + 0.7 * size)[:, None]
    _, spread = _mean_and_spread((lower[:, None, :].astype(np.float32) @ walk)[:, 0])
    return spread / size


def _mean_and_spread(profiles: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    weights = np.maximum(profiles, 0, dtype=np.float64)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    place = np.arange(weights.shape[1])
    mean = weights @ place
    return mean, np.sqrt(np.maximum(weights @ place**2 - mean**2, 1e-12))


def _step_length(spread: NDArray[np.float64]) -> float | None:
    n_frames = len(spread)
    if n_frames < 3 * _SHORTEST_STEP:
        return None
    wave = signal.detrend(spread)
    wave = wave.clip(*np.percentile(wave, [5, 95]))
    wave -= wave.mean()
    if wave.std() <= _LEAST_SWING * spread.mean():
        return None
    lags = np.arange(int(0.6 * n_frames) + 1)
    energy = np.cumsum(wave**2)
    head, tail = energy[n_frames - 1 - lags], energy[-1] - energy[lags] + wave[lags] ** 2
    correlation = signal.correlate(wave, wave)[n_frames - 1 + lags] / np.sqrt(head * tail + 1e-24)

    peaks, _ = signal.find_peaks(correlation, height=_LEAST_CORRELATION)
    # A rhythm swings both ways: half a step on, the wave is its own opposite.
    peaks = peaks[(peaks >= _SHORTEST_STEP) & (correlation[peaks // 2] < -0.3)]
    if not len(peaks):
        return None
    before, at, after = correlation[peaks[0] - 1 : peaks[0] + 2]
    return float(peaks[0] + 0.5 * (before - after) / (before - 2 * at + after - 1e-12))
