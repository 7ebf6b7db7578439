"""Notice probes that were recorded in other units or at another rate than those in training."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

import numpy as np

from skseqbio._errors import OutOfRangeWarning, SamplingRateWarning
from skseqbio._samples import (
    ONLY_STREAM,
    Columns,
    Sequences,
    Streams,
    is_same_rate,
    name_samples,
    sampling_rate,
)
from skseqbio._types import Floats, Ints

#: A range extends beyond the training values by ``max(0.1, 3 / n_samples)`` times their span, since
#: a few samples show only a part of the usual values.
_MIN_MARGIN, _MARGIN_OF_ONE_SAMPLE = 0.1, 3
#: Among more features than this, a few are always out of range, so a warning needs half of them.
_MANY_FEATURES = 32
_MIN_FRAMES = 8  # Fewer frames say nothing about a probe's usual values, or about a range.
_MAX_FRAMES, _MAX_SAMPLES = 32, 256  # Only this many are looked at, to save time.

_is_silenced = ContextVar("is_silenced", default=False)


class Ranges(NamedTuple):
    """For each stream, the lowest and the highest usual value of each feature."""

    low: dict[str, Floats]
    high: dict[str, Floats]

    @classmethod
    def of(cls, streams: Streams) -> Self:
        """Measure training samples. A feature that never varies has no limits."""
        ranges = cls({}, {})
        for name, sequences in streams.items():
            some = sequences[:: -(-len(sequences) // _MAX_SAMPLES)]
            frames, _ = _some_frames(some, _MAX_FRAMES * _MAX_SAMPLES // len(some))
            low, high = np.fmin.reduce(frames), np.fmax.reduce(frames)
            is_known = (high > low) & (len(frames) >= _MIN_FRAMES)
            share = max(_MIN_MARGIN, _MARGIN_OF_ONE_SAMPLE / len(sequences))
            margin = np.where(is_known, share * (high - low), np.inf)
            ranges.low[name], ranges.high[name] = low - margin, high + margin
        return ranges

    def warn_of_probes_outside(self, streams: Streams, columns: Columns) -> None:
        """Name the probes in which most values of some features are out of range."""
        for name, sequences in streams.items():
            frames, starts = _some_frames(sequences, _MAX_FRAMES)
            is_outside = (frames < self.low[name]) | (frames > self.high[name])
            if not is_outside.any():
                continue
            n_outside, n_observed = (
                np.add.reduceat(found, starts, dtype=np.int32)
                for found in (is_outside, ~np.isnan(frames))
            )
            is_far = (2 * n_outside > n_observed) & (n_observed >= _MIN_FRAMES)
            if is_far.shape[1] > _MANY_FEATURES:
                is_far[is_far.mean(axis=1) < 0.5] = False
            if is_far.any():
                _warn(np.nonzero(is_far), name, columns.get(name))


@contextmanager
def silenced() -> Iterator[None]:
    """Turn the estimators' checks off in this thread, for a caller that makes its own."""
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)


def is_silenced() -> bool:
    """Whether the estimators' checks are off."""
    return _is_silenced.get()


def check_rates(samples: list[Any], known: float | None = None) -> float | None:
    """Warn of samples whose sampling rate differs from the ``known`` one, or from each other's."""
    for index, rate in enumerate(map(sampling_rate, samples)):
        known = known or rate
        if rate and not is_same_rate(rate, known):
            message = (
                f"X[{index}] has {rate:.3g} frames per second, but earlier samples have "
                f"{known:.3g}. Load them all with rate={known:g}."
            )
            warnings.warn(message, SamplingRateWarning, stacklevel=2)
            break
    return known


def _some_frames(sequences: Sequences, most: int) -> tuple[Floats, Ints]:
    """Evenly spaced frames of all sequences in one table, and the first row of each sequence."""
    # An odd stride sees both values of a signal that alternates from frame to frame.
    parts = [sequence[:: len(sequence) // most + 1 | 1] for sequence in sequences]
    return np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])])


def _warn(places: tuple[Ints, ...], stream: str, columns: list[str] | None) -> None:
    probes, features = (np.unique(own).tolist() for own in places)
    names = [columns[place] if columns else f"feature {place}" for place in features]
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    where = "" if stream == ONLY_STREAM else f" of the stream {stream!r}"
    warnings.warn(
        f"In {name_samples(probes)}, most values of {', '.join(names[:12])}{more}{where} lie "
        "outside the range of the training samples. Check the units and the sensor's position.",
        OutOfRangeWarning,
        stacklevel=2,
    )
