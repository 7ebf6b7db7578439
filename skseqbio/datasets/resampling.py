"""Bring recordings to one sampling rate."""

import warnings
from collections.abc import Iterable, Sequence
from fractions import Fraction
from numbers import Real

import numpy as np
from sklearn.utils import Bunch, check_scalar

from skseqbio._errors import SamplingRateWarning
from skseqbio._samples import is_same_rate
from skseqbio._types import Floats
from skseqbio.datasets._clocks import SECONDS_PER_UNIT, Rate, steady_rates
from skseqbio.datasets._columns import Timing, with_columns
from skseqbio.datasets._folders import first_few

#: Rates further apart than this factor are more likely a mistake of units than two devices.
_MAX_RATE_RATIO = 100
_FASTEST_USUAL_RATE = 1001  # Hz. Above it, a clock that was taken to count seconds is in doubt.


def resample(frames: Floats, rate: float, new_rate: float) -> Floats:
    """Resample evenly spaced frames, without aliasing. Missing values stay missing."""
    from scipy.signal import resample_poly  # Slow to import.

    if max(rate / new_rate, new_rate / rate) > _MAX_RATE_RATIO:
        raise ValueError(
            f"A recording at {rate:.3g} Hz cannot be resampled to {new_rate:.3g} Hz: the rates "
            f"differ by a factor of more than {_MAX_RATE_RATIO}. Check the unit of its clock."
        )
    ratio = Fraction(new_rate / rate).limit_denominator(2 * _MAX_RATE_RATIO)
    is_missing, rows = ~np.isfinite(frames), np.arange(len(frames))
    filled = np.where(is_missing, 0.0, frames)
    for column, gaps in zip(filled.T, is_missing.T, strict=True):
        if gaps.any() and not gaps.all():
            column[gaps] = np.interp(rows[gaps], rows[~gaps], column[~gaps])
    # The filter passes a constant only approximately, and a constant channel must stay constant.
    level = filled[0].copy()
    result = resample_poly(filled - level, *ratio.as_integer_ratio(), padtype="edge") + level
    nearest = np.rint(np.arange(len(result)) / float(ratio)).astype(int).clip(max=len(frames) - 1)
    result[is_missing[nearest]] = np.nan
    return result


def check_timing(rate: float | None, time_unit: str | None) -> None:
    """Check a loader's ``rate`` and ``time_unit``."""
    if time_unit not in (None, *SECONDS_PER_UNIT):
        raise ValueError(
            f"time_unit must be one of {list(SECONDS_PER_UNIT)}, but is {time_unit!r}."
        )
    if rate is not None:
        check_scalar(rate, "rate", Real, min_val=0, max_val=np.inf, include_boundaries="neither")


def at_one_rate(
    loaded: Bunch, rates: Sequence[Rate | None], rate: float | None, keep_rates: bool = False
) -> None:
    """Resample a loader's samples, in place, and attach their column names and rate.

    Without a ``rate``, their most common one is used or, with ``keep_rates``, each keeps its own.
    """
    rates = steady_rates(rates)
    known = [own for own in rates if own]
    target = rate
    if known and not rate and not keep_rates:
        target = _most_common([own.hertz for own in known])
    resampled, unknown = {}, []
    for index, own in enumerate(rates):
        frames = loaded.data[index]
        if own is None:
            unknown.append(str(loaded.names[index]))
        elif target and not is_same_rate(own.hertz, target):
            frames = resample(frames, own.hertz, target)
            resampled[str(loaded.names[index])] = own
        timing = Timing(target or own.hertz, own.hertz) if own else None
        loaded.data[index] = with_columns(frames, loaded.columns, timing)
    loaded.rate = target if known else None

    notes = []
    guessed = [own for own in known if own.assumed_unit]
    units = sorted({str(own.assumed_unit) for own in guessed})
    # Seconds are the natural guess, so they are mentioned only if something depends on them.
    is_natural = units == ["s"] and max(own.hertz for own in guessed) < _FASTEST_USUAL_RATE
    if guessed and (rate or resampled or not is_natural):
        notes.append(
            f"The clock's unit is ambiguous, and was taken to be {' or '.join(units)}, which gives "
            f"{_listed(guessed)} Hz. If that is wrong, state the time unit."
        )
    if resampled:
        old_rates = _listed(resampled.values())
        notes.append(f"Resampled {first_few(resampled)} from {old_rates} Hz to {target:.3g} Hz.")
    if target and unknown:
        notes.append(
            f"No steady clock gives the rate of {first_few(unknown)}, so it may not be "
            f"{target:.3g} Hz. If the clock advances in steps of 1, state its time unit."
        )
    if notes:
        warnings.warn(" ".join(notes), SamplingRateWarning, stacklevel=3)


def _most_common(rates: list[float]) -> float:
    """The most common rate. A tie goes to the lowest, since upsampling cannot add detail."""
    ordered = np.sort(rates)
    clusters = np.split(ordered, np.flatnonzero(~is_same_rate(ordered[1:], ordered[:-1])) + 1)
    return float(f"{np.median(max(clusters, key=len)):.4g}")


def _listed(rates: Iterable[Rate]) -> str:
    return first_few(dict.fromkeys(f"{rate.hertz:.3g}" for rate in rates))
