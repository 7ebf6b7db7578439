"""Bring recordings to one sampling rate."""

import warnings
from collections.abc import Sequence
from fractions import Fraction
from numbers import Real

import numpy as np
from sklearn.utils import Bunch, check_scalar

from skseqbio._errors import SamplingRateWarning
from skseqbio._samples import is_same_rate
from skseqbio._types import Floats
from skseqbio.datasets._clocks import SECONDS_PER_UNIT, Rate, steady_rates
from skseqbio.datasets._columns import Timing, with_columns
from skseqbio.datasets._folders import some

#: Rates further apart than this factor are more likely a mistake of units than two devices.
MOST_RATE_RATIO = 100
_FASTEST_USUAL_RATE = 1001


def resample(frames: Floats, rate: float, new_rate: float) -> Floats:
    """Evenly spaced frames at another rate, without aliasing. A missing value stays missing."""
    from scipy.signal import resample_poly  # Slow to import.

    if max(rate / new_rate, new_rate / rate) > MOST_RATE_RATIO:
        raise ValueError(
            f"A recording at {rate:.3g} Hz cannot be brought to {new_rate:.3g} Hz, which "
            f"differs by more than {MOST_RATE_RATIO} times. Check the unit of its clock."
        )
    ratio = Fraction(new_rate / rate).limit_denominator(2 * MOST_RATE_RATIO)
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
    loaded: Bunch,
    rates: Sequence[Rate | None],
    rate: float | None,
    *,
    keep_rates: bool = False,
    said: str = "",
) -> Bunch:
    """Give a loader's samples their ``columns`` and one ``rate``: that given, or the most common.

    With ``keep_rates``, each sample keeps its own rate unless one is given. ``said`` is a
    `unit_remark` that the user has had already.
    """
    rates = steady_rates(rates)
    hertz = [own and own.hertz for own in rates]
    target = rate or (None if keep_rates else _most_common(list(filter(None, hertz))))
    changed = []
    for index, own in enumerate(hertz):
        frames = loaded.data[index]
        if own and target and not is_same_rate(own, target):
            frames = resample(frames, own, target)
            changed.append(index)
        timing = Timing(target or own, own) if own else None
        loaded.data[index] = with_columns(frames, loaded.columns, timing)
    loaded.rate = target if any(hertz) else None

    notes = []
    if (remark := unit_remark(rates, bool(rate or changed))) and remark != said:
        notes.append(remark)
    if changed:
        notes.append(
            f"Resampled {some(str(loaded.names[index]) for index in changed)} from "
            f"{_listed([hertz[index] for index in changed])} Hz to {target:.3g} Hz."
        )
    unknown = [str(loaded.names[index]) for index, own in enumerate(hertz) if target and not own]
    if unknown:
        notes.append(
            f"No steady clock shows the rate of {some(unknown)}, which may not be {target:.3g} Hz. "
            "A clock that counts in ones needs its time unit stated."
        )
    if notes:
        warnings.warn(" ".join(notes), SamplingRateWarning, stacklevel=3)
    return loaded


def unit_remark(rates: Sequence[Rate | None], is_resampled: bool = False) -> str:
    """What was assumed of the clocks' unit. Seconds go without saying, if nothing rests on it."""
    guesses = [own for own in steady_rates(rates) if own and own.assumed_unit]
    units = sorted({str(own.assumed_unit) for own in guesses})
    are_plain = units == ["s"] and max(own.hertz for own in guesses) < _FASTEST_USUAL_RATE
    if not units or (are_plain and not is_resampled):
        return ""
    return (
        f"The clock's unit is ambiguous, and was taken to be {' or '.join(units)}, which gives "
        f"{_listed([own.hertz for own in guesses])} Hz. If that is wrong, state the time unit."
    )


def _most_common(rates: list[float]) -> float | None:
    """Of rates that are equally common the lowest, since a higher one would have to be made up."""
    ordered = np.sort(rates)
    starts = [0, *np.flatnonzero(~is_same_rate(ordered[1:], ordered[:-1])) + 1]
    largest = max(np.split(ordered, starts[1:]), key=len)
    return float(f"{np.median(largest):.4g}") if rates else None


def _listed(rates: Sequence[float | None]) -> str:
    return some(dict.fromkeys(f"{rate:.3g}" for rate in rates if rate))
