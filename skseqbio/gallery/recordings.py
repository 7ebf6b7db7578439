"""Keep a gallery's sequences comparable: at one sampling rate, and in like units."""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from skseqbio._errors import SamplingRateWarning
from skseqbio._samples import Columns, Streams, as_streams, is_same_rate, sampling_rate
from skseqbio.classifiers.drift import Ranges
from skseqbio.datasets._columns import timing_of, with_columns
from skseqbio.datasets.resampling import resample
from skseqbio.gallery.people import Entry, People, evenly
from skseqbio.gallery.samples import Packed, Parts, as_input

_MOST_SAMPLES_MEASURED = 200
#: A probe that was recorded at less than this share of a gallery's rate lacks detail that counts.
_LEAST_SHARE_OF_RATE = 0.75


def first_timing(X: Any) -> dict[str, Any]:
    """The rate and the window that a gallery takes from its first samples, as far as they tell."""
    timings = list(map(timing_of, _listed(X)))
    found = {key: [getattr(timing, key) for timing in timings] for key in ("rate", "window")}
    return {key: next(filter(None, own)) for key, own in found.items() if any(own)}


def at_rate(X: Any, rate: float | None) -> Any:
    """``X``, in which samples that know another sampling rate have been resampled."""
    rates = list(map(sampling_rate, _listed(X)))
    if rate is None:
        known = list(filter(None, rates))
        if known and not is_same_rate(min(known), max(known)):
            message = (
                f"The samples have from {min(known):.3g} to {max(known):.3g} frames per second, "
                "but the gallery does not know its own rate. Enrol in a new one, from files with a "
                "clock."
            )
            warnings.warn(message, SamplingRateWarning, stacklevel=4)
        return X
    if not any(rates):
        return X
    return [
        with_columns(resample(sample, own, rate), sample.columns, sample.timing._replace(rate=rate))
        if own and not is_same_rate(own, rate)
        else sample
        for sample, own in zip(X, rates, strict=True)
    ]


def slower_probes(X: Any, rate: float | None) -> dict[float, list[int]]:
    """The indices of the probes that were recorded well below the rate, by their rounded rates."""
    found = defaultdict(list)
    for index, (_, recorded_rate, _) in enumerate(map(timing_of, _listed(X))):
        if rate and recorded_rate and recorded_rate < _LEAST_SHARE_OF_RATE * rate:
            found[float(f"{recorded_rate:.2g}")].append(index)
    return found


def as_if_recorded_at(people: People, slower: float) -> People:
    """The people, with samples that hold only what a lower sampling rate can."""
    rate, entries = people.timing["rate"], []
    for person, sample in people.entries:
        parts = {
            name: resample(resample(part.reshape(len(part), -1), rate, slower), slower, rate)
            for name, part in sample.parts().items()
        }
        entries.append(Entry(person, Packed.of(parts)))
    return replace(people, entries=entries)


def ranges_of(people: People) -> Ranges | None:
    """The usual values of the stored samples, if those are sequences of numbers."""
    stored = [sample.parts() for _, sample in evenly(people.entries, _MOST_SAMPLES_MEASURED)]
    are_numbers = all(part.dtype.kind in "iuf" and part.ndim <= 2 for part in stored[0].values())
    return Ranges.of(_as_streams(stored)) if are_numbers else None


def warn_of_probes_outside(ranges: Ranges, probes: list[Parts | None], columns: Columns) -> None:
    """Warn of probes whose values lie mostly outside those ranges."""
    nothing = {name: np.full((1, len(low)), np.nan) for name, low in ranges.low.items()}
    ranges.warn_of_probes_outside(_as_streams([parts or nothing for parts in probes]), columns)


def _as_streams(samples: list[Parts]) -> Streams:
    return as_streams(as_input(samples), keep_float32=True)


def _listed(X: Any) -> list[Any]:
    """Only the samples of a list can be a loader's."""
    return list(X) if isinstance(X, list | tuple) else []
