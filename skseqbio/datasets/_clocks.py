"""Which columns of a table are clocks, and the sampling rate that they show."""

import re
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from skseqbio._types import Floats

TimeUnit = Literal["s", "ms", "us", "ns", "min"]
SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}

_SPELLINGS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milli(s|secs?|seconds?)",
    "us": "[uµμ]s|usecs?|micro(s|secs?|seconds?)",
    "ns": "ns|nsecs?|nano(s|secs?|seconds?)",
    "min": "min|minutes?",
}
_UNIT = rf"([ _]?[(\[]?({'|'.join(_SPELLINGS.values())}|utc|epoch|unix)[)\]]?)?"
_TIME = re.compile(rf"(time|time[ _]?stamp|date[ _]?time|date|elapsed){_UNIT}", re.IGNORECASE)
# These may also be a temperature or a finger, so they are clocks only if they run one way.
_COUNTER = re.compile(
    rf"(t|ts|n|i|#|id|idx|index|row|step|tick|frame|sample|{'|'.join(_SPELLINGS.values())}"
    rf"|.*(time|clock|elapsed|epoch|counter).*){_UNIT}([ _]?(no|nr|num|number|id|index))?",
    re.IGNORECASE,
)
_FEWEST_STEPS = 8  # In fewer, a feature may well rise, or events be evenly spaced, by chance.
_SETBACKS = 0.01  # A real clock wraps round, or is corrected, now and then.
_EPOCH = (9e8, 4.2e9)  # The seconds from 1970 to about 1998 and 2103.
#: A sampling clock's steps lie this close to their median, as a share of it. Those of typing are
#: about a third away. The second is how close they lie to show that an unnamed column is a clock.
_JITTER, _EXACT = 0.2, 0.02
#: Rows that arrive in bursts look steady, but their even steps fill less than this share of time.
_LEAST_STEADY_SHARE = 0.2


class Rate(NamedTuple):
    """What one recording's clock shows."""

    hertz: float
    jitter: float  #: The steps' median distance from their median, as a share of that.
    assumed_unit: str | None  #: If nothing states the clock's unit, the one that was taken.


def is_time(name: str) -> bool:
    """Whether a column is a clock by its name alone."""
    return bool(_TIME.fullmatch(name))


def may_be_clock(name: str) -> bool:
    """Whether a column is a clock, if it runs one way."""
    return is_time(name) or bool(_COUNTER.fullmatch(name))


def find_clocks(
    names: Sequence[str],
    tables: Sequence[Floats],
    dates: Collection[int] = (),
    *,
    are_named: bool = True,
    has_clock: bool = False,
) -> tuple[list[int], list[int]]:
    """The places of the clocks and row numbers, and of columns that run one way but are kept.

    ``dates`` are the places of columns of dates, and ``has_clock`` says that there is a clock apart
    from these columns. Beside a clock, a column that merely rises is a signal.
    """
    clocks = {*dates, *(p for p, n in enumerate(names) if is_time(n) or n.startswith("Unnamed: "))}
    one_way, even, rising = [], [], []
    # A glance at one table rules out most columns.
    start = np.diff(max(tables, key=len)[:100], axis=0)
    n_turns = np.minimum((start > 0).sum(axis=0), (start < 0).sum(axis=0))
    for place in sorted(set(np.flatnonzero(n_turns <= 2).tolist()) - clocks):
        steps = [np.diff(table[:, place]) for table in tables]
        rises, falls = np.array([[(own > 0).sum(), (own < 0).sum()] for own in steps]).T
        n_forward, sizes = np.maximum(rises, falls).sum(), abs(np.concatenate(steps))
        if not n_forward or np.minimum(rises, falls).sum() > _SETBACKS * n_forward:
            continue
        is_hinted = may_be_clock(names[place]) or _epoch_unit(tables[0][0, place])
        ticks = n_forward >= max(len(sizes) / 2, _FEWEST_STEPS)
        mostly_rises = rises.sum() > falls.sum()
        is_row_number = ticks and mostly_rises and (sizes == 1).all()
        if is_row_number or (is_hinted and (n_forward >= _FEWEST_STEPS or not falls.any())):
            clocks.add(place)
        elif ticks:
            is_even = np.median([_jitter(abs(own)) for own in steps]) < _EXACT
            one_way.append(place)
            even += [place] if is_even and (mostly_rises or not are_named) else []
            rising += [place] if mostly_rises and not are_named else []
    if has_clock or any(is_time(names[p]) or not _counts_rows(tables[0][:, p]) for p in clocks):
        return sorted(clocks), []
    found = even or rising
    if not found or len(clocks) + len(found) == len(names):  # A table holds some signal.
        return sorted(clocks), one_way
    return sorted({*clocks, *found}), []


def finest_clock(table: Floats, clocks: Sequence[int]) -> int:
    """The clock that tells the most rows apart. A counter is taken only if there is no other."""

    def merit(place: int) -> tuple[bool, Any]:
        steps = np.diff(table[:, place])
        return not _counts_rows(table[:, place]), np.count_nonzero(steps)

    return clocks[0] if len(clocks) == 1 else max(clocks, key=merit)


def runs_backward(clock: Floats) -> bool:
    """Whether the newest row comes first."""
    steps = np.diff(clock[~np.isnan(clock)])
    return bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))


def stated_unit(label: str) -> str | None:
    """The unit that a clock's name or its entry in a row of units gives."""
    # "timeMs" is two words, but "mSecs" is one.
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).lower())
    return next((u for u, s in _SPELLINGS.items() if any(re.fullmatch(s, w) for w in words)), None)


def rate_of(clock: Floats, unit: str | None) -> Rate | None:
    """The sampling rate of a rising clock, between its pauses. None if it only counts the rows."""
    steps = np.diff(clock)
    if not (steps > 0).all():  # A coarse clock shows one time for several rows.
        rows = np.flatnonzero(~np.isnan(clock))
        rows = rows[1:][np.diff(clock[rows]) != 0]
        steps = np.diff(clock[rows]) / np.diff(rows)
    if len(steps) < 2 or (not unit and _counts_rows(clock)):
        return None
    usual = _median(steps)
    steady = steps[abs(steps - usual) <= usual / 2]
    if not len(steady) or usual <= 0:
        return None
    interval, assumed = float(steady.mean()), None
    # The time since a device started can be as large as a date, but in a finer unit.
    if not unit and (epoch := _epoch_unit(clock[0])) and interval * SECONDS_PER_UNIT[epoch] <= 1:
        unit = epoch
    if not unit:
        # Sensors mostly run at 1 to 1,000 Hz, and only one unit gives a rate in that range.
        unit = next((u for u in ("s", "ms", "us") if interval * SECONDS_PER_UNIT[u] < 1), "ns")
        assumed = unit
    has_many_pauses = len(steady) < (1 - _SETBACKS) * len(steps)
    is_in_bursts = has_many_pauses and steady.sum() < _LEAST_STEADY_SHARE * steps.sum()
    jitter = np.inf if is_in_bursts else _jitter(steps)
    if len(steps) < 2 * _FEWEST_STEPS and jitter > _EXACT:
        jitter = np.inf
    return Rate(1 / (interval * SECONDS_PER_UNIT[unit]), jitter, assumed)


def steady_rates(rates: Sequence[Rate | None]) -> list[Rate | None]:
    """The rates, with None for those of events. Events are evenly spaced only now and then."""
    jitters = [rate.jitter for rate in rates if rate]
    if not jitters or sorted(jitters)[len(jitters) // 2] > _JITTER:
        return [None] * len(rates)
    return [rate if rate and rate.jitter < 2 * _JITTER else None for rate in rates]


def _counts_rows(clock: Floats) -> bool:
    """Whether a clock mostly advances by one, as the number of a row or a packet does."""
    steps = abs(np.diff(clock[:1000]))
    return bool(2 * (steps == 1).sum() >= (steps > 0).sum()) and not _epoch_unit(clock[0])


def _epoch_unit(value: float) -> str | None:
    """The unit in which a value is a date of our time, if there is one."""
    earliest, latest = _EPOCH
    units = ("s", "ms", "us", "ns")
    return next(
        (unit for unit in units if earliest < value * SECONDS_PER_UNIT[unit] < latest), None
    )


def _jitter(steps: Floats) -> float:
    usual = _median(steps) if len(steps) else 0
    return _median(abs(steps - usual)) / usual if usual > 0 else np.inf


def _median(values: Floats) -> float:
    """Quicker than NumPy's for few values, and from a part of them if they are many."""
    some = np.sort(values if len(values) < 2000 else values[len(values) // 2 - 999 :][:1999])
    return float(some[len(some) // 2])
