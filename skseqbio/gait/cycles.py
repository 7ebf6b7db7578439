"""The rhythm of a walk: its period, and its single cycles."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its signal module is slow to import, and so waits until it is used.
from numpy.typing import NDArray
from scipy import fft, ndimage
from sklearn.utils import check_consistent_length

from skseqbio._samples import as_samples, as_walk

Series = NDArray[np.float64]

_SHORTEST_BEAT = 3
_LEAST_BEATS = 1.6
_LEAST_EXPLAINED = 0.25
#: Standard deviations, in body heights, below which the legs do not part and do not sway.
_LEAST_SPREAD, _LEAST_SWAY = 0.018, 0.004


class _Rhythm(NamedTuple):
    wave: Series
    beat: float
    beats_per_cycle: int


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

    The legs spread and close once a step, and the spectrum of their spread gives that rhythm.
    From the front, where they do not part, their sway from side to side gives it.

    Parameters
    ----------
    walk : array-like of shape (n_frames, height, width)
        Silhouettes on a zero background, best as `SilhouetteCleaner` gives them.

    Returns
    -------
    float or None
        None if the walk shows no rhythm: the person stands, or the walk is shorter than about one
        cycle (two, from the front).
    """
    rhythm = _find_rhythm(as_walk(walk, 0))
    return None if rhythm is None else rhythm.beat * rhythm.beats_per_cycle


def split_cycles(X: Any, y: Any = None) -> Cycles:
    """Cut walks into single cycles, each starting where the legs pass each other.

    Frames before a walk's first whole cycle and after its last are left out. A walk with no whole
    cycle is kept as it is, so that none is lost. In an oblique view, where every other step
    looks wider, a cycle starts with that one. From the side it may start on either leg.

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
    rhythm = _find_rhythm(walk)
    if rhythm is not None:
        # The phase of the local oscillation finds each trough even where a frame is damaged.
        time = np.arange(len(walk))
        carrier = 2 * np.pi * time / rhythm.beat
        local = ndimage.gaussian_filter1d(
            -rhythm.wave * np.exp(-1j * carrier), rhythm.beat, mode="constant"
        )
        beats = np.maximum.accumulate(carrier + np.unwrap(np.angle(local))) / (2 * np.pi)
        troughs = np.arange(np.ceil(beats[0]), beats[-1])
        if rhythm.beats_per_cycle == 2:
            troughs = _every_other(troughs, beats, rhythm.wave)
        if len(troughs) > 1:
            return list(np.interp(troughs, beats, time).round().astype(int))
    return [0, len(walk)]


def _every_other(troughs: Series, steps: Series, spread: Series) -> Series:
    """The troughs before the wider steps if one leg's look wider, as in an oblique view."""
    if len(troughs) < 4:
        return troughs[::2]
    lead = np.mean(spread * np.sin(np.pi * (steps - troughs[0]))) / spread.std()
    return troughs[1::2] if lead < -0.2 else troughs[::2]


def _find_rhythm(walk: NDArray[Any]) -> _Rhythm | None:
    if len(walk) < _LEAST_BEATS * _SHORTEST_BEAT:
        return None
    spread, sway = (_oscillation(series) for series in _leg_spread_and_sway(walk))
    wave, beats_per_cycle = (spread, 2) if spread.std() > _LEAST_SPREAD else (sway, 1)
    if wave.std() < _LEAST_SWAY:
        return None
    beat = _beat_length(wave, may_alternate=beats_per_cycle == 2)
    return None if beat is None else _Rhythm(wave, beat, beats_per_cycle)


def _leg_spread_and_sway(walk: NDArray[Any]) -> tuple[Series, Series]:
    """How far apart the lower legs are, and how far to one side of the body, in heights."""
    walk = walk.astype(np.float32, copy=False)
    middle, vertical_spread = _mean_and_spread(walk.sum(axis=2))
    height = np.sqrt(12) * vertical_spread
    lower = np.arange(walk.shape[1]) > (middle + 0.25 * height)[:, None]
    legs, spread = _mean_and_spread((lower[:, None, :].astype(np.float32) @ walk)[:, 0])
    body, _ = _mean_and_spread(walk.sum(axis=1))
    return spread / height, (legs - body) / height


def _mean_and_spread(profiles: NDArray[Any]) -> tuple[Series, Series]:
    weights = np.maximum(profiles, 0, dtype=np.float64)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    place = np.arange(weights.shape[1])
    mean = weights @ place
    return mean, np.sqrt(np.maximum(weights @ place**2 - mean**2, 1e-12))


def _oscillation(series: Series) -> Series:
    """A series without its trend and its spikes."""
    return scipy.signal.detrend(series.clip(*np.percentile(series, [5, 95])))


def _beat_length(wave: Series, may_alternate: bool) -> float | None:
    """The period of the sine that explains most of a wave, if that is enough to trust."""
    n_padded = fft.next_fast_len(32 * len(wave))
    explained = 2 * np.abs(fft.rfft(wave, n_padded)) ** 2 / (len(wave) * (wave @ wave))
    peaks, _ = scipy.signal.find_peaks(explained)
    if not len(peaks):
        return None
    best = peaks[explained[peaks].argmax()]
    share = explained[best]
    if may_alternate:
        # From an oblique view every other step looks longer, which can outweigh the steps.
        octave = peaks[(np.abs(peaks / best - 2) < 0.25) & (explained[peaks] > 0.3 * share)]
        if len(octave) and best * len(wave) >= _LEAST_BEATS * n_padded:
            best = octave[explained[octave].argmax()]
        share = explained[best] + explained[best // 2]
    beat = n_padded / best
    # Noise alone lets the best sine explain about this much of a wave.
    chance = min(0.85, 14 / len(wave))
    is_clear = share > max(_LEAST_EXPLAINED, chance)
    return float(beat) if is_clear and _SHORTEST_BEAT <= beat <= len(wave) / _LEAST_BEATS else None
