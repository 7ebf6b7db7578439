"""Find the clocks of a table, and estimate the sampling rate from them.

A *clock* is a column of times or of row numbers. A *step* is the difference between two consecutive
values of a column.
"""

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
# "t" may also be a temperature, and "index" a finger, so these are clocks only if monotonic.
_COUNTER = re.compile(
    rf"(t|ts|n|i|#|id|idx|index|row|step|tick|frame|sample|{'|'.join(_SPELLINGS.values())}"
    rf"|.*(time|clock|elapsed|epoch|counter).*){_UNIT}([ _]?(no|nr|num|number|id|index))?",
    re.IGNORECASE,
)
_UNIX_TIMES = (9e8, 4.2e9)  # The years 1998 to 2103, in seconds since 1970.
_FEWEST_STEPS = 8  # With fewer, a feature may be monotonic, or events evenly spaced, by chance.
#: The fraction of a clock's steps that may be irregular, as it wraps round, is reset or pauses.
_IRREGULAR_STEPS = 0.01
#: Limits on `_jitter`. The first separates sensors from events: keystrokes have about 0.33. Below
#: the second, steps are so even that they alone show a column to be a clock.
_SENSOR_JITTER, _EXACT_JITTER = 0.2, 0.02
#: Rows that arrive in bursts have even steps too, but those cover less than this fraction of time.
_LEAST_STEADY_FRACTION = 0.2


class Rate(NamedTuple):
    """The sampling rate of one recording."""

    hertz: float
    jitter: float  #: See `_jitter`. It is infinite if the rate cannot be trusted.
    assumed_unit: str | None  #: The unit that was guessed for the clock, if none was stated.


def is_time(name: str) -> bool:
    """Whether a column with this name is a clock, whatever its values."""
    return bool(_TIME.fullmatch(name))


def may_be_clock(name: str) -> bool:
    """Whether a column with this name is a clock, provided that it is monotonic."""
    return is_time(name) or bool(_COUNTER.fullmatch(name))


def find_clocks(
    names: Sequence[str],
    tables: Sequence[Floats],
    dates: Collection[int] = (),
    *,
    are_named: bool = True,
    has_clock: bool = False,
) -> tuple[list[int], list[int]]:
    """Return the indices of the clocks, and of other monotonic columns that deserve a warning.

    All ``tables`` have the columns ``names``, of which ``dates`` hold dates. ``are_named`` is false
    if the names are made up, and ``has_clock`` is true if there is a clock outside these columns.
    """
    clocks = {*dates, *(c for c, n in enumerate(names) if is_time(n) or n.startswith("Unnamed: "))}
    monotonic, evenly_spaced, rising = [], [], []
    # The first rows of one table are enough to rule out most columns.
    first_steps = np.diff(max(tables, key=len)[:100], axis=0)
    n_reversals = np.minimum((first_steps > 0).sum(axis=0), (first_steps < 0).sum(axis=0))
    for column in sorted(set(np.flatnonzero(n_reversals <= 2).tolist()) - clocks):
        steps = [np.diff(table[:, column]) for table in tables]
        rises, falls = np.array([[(own > 0).sum(), (own < 0).sum()] for own in steps]).T
        # Each table has its own direction, since some may have their newest row first.
        n_forward, n_backward = np.maximum(rises, falls).sum(), np.minimum(rises, falls).sum()
        if not n_forward or n_backward > _IRREGULAR_STEPS * n_forward:
            continue
        sizes = abs(np.concatenate(steps))
        keeps_moving = n_forward >= max(len(sizes) / 2, _FEWEST_STEPS)
        mostly_rises = rises.sum() > falls.sum()
        is_row_number = keeps_moving and mostly_rises and (sizes == 1).all()
        looks_like_time = may_be_clock(names[column]) or _unix_time_unit(tables[0][0, column])
        if is_row_number or (looks_like_time and (n_forward >= _FEWEST_STEPS or not falls.any())):
            clocks.add(column)
        elif keeps_moving:
            monotonic.append(column)
            is_even = np.median([_jitter(abs(own)) for own in steps]) < _EXACT_JITTER
            if is_even and (mostly_rises or not are_named):
                evenly_spaced.append(column)
            if mostly_rises and not are_named:
                rising.append(column)

    # If a clock tells the time, and not only the row, other monotonic columns are features.
    if has_clock or any(is_time(names[c]) or not _counts_rows(tables[0][:, c]) for c in clocks):
        return sorted(clocks), []
    guessed = evenly_spaced or rising
    if not guessed or len(clocks) + len(guessed) == len(names):  # Some feature must remain.
        return sorted(clocks), monotonic
    return sorted({*clocks, *guessed}), []


def finest_clock(table: Floats, clocks: Sequence[int]) -> int:
    """The clock that changes most often. A row number is chosen only if there is no other clock."""

    def preference(column: int) -> tuple[bool, Any]:
        return not _counts_rows(table[:, column]), np.count_nonzero(np.diff(table[:, column]))

    return clocks[0] if len(clocks) == 1 else max(clocks, key=preference)


def direction(clock: Floats) -> int:
    """1 if the oldest row comes first, and -1 if the newest does."""
    steps = np.diff(clock[~np.isnan(clock)])
    return -1 if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0) else 1


def stated_unit(label: str) -> str | None:
    """The unit of time in a label such as "Time (ms)", if there is one."""
    # "timeMs" is two words, but "mSecs" is one.
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).lower())
    return next((u for u, s in _SPELLINGS.items() if any(re.fullmatch(s, w) for w in words)), None)


def rate_of(clock: Floats, unit: str | None) -> Rate | None:
    """The sampling rate of a rising clock, ignoring its pauses. None if it only counts the rows."""
    steps = np.diff(clock)
    if not (steps > 0).all():  # A coarse clock repeats one time on several rows.
        rows = np.flatnonzero(~np.isnan(clock))
        rows = rows[1:][np.diff(clock[rows]) != 0]
        steps = np.diff(clock[rows]) / np.diff(rows)
    if len(steps) < 2 or (not unit and _counts_rows(clock)):
        return None
    median = _median(steps)
    steady = steps[abs(steps - median) <= median / 2]
    if not len(steady) or median <= 0:
        return None

    interval, assumed_unit = float(steady.mean()), None
    # The time since a device started can be as large as a Unix time, but in a finer unit.
    if not unit and (unix := _unix_time_unit(clock[0])) and interval * SECONDS_PER_UNIT[unix] <= 1:
        unit = unix
    if not unit:
        # Sensors mostly run at 1 to 1,000 Hz, and only one unit gives a rate in that range.
        unit = next((u for u in ("s", "ms", "us") if interval * SECONDS_PER_UNIT[u] < 1), "ns")
        assumed_unit = unit

    jitter = _jitter(steps)
    has_many_pauses = len(steady) < (1 - _IRREGULAR_STEPS) * len(steps)
    is_in_bursts = has_many_pauses and steady.sum() < _LEAST_STEADY_FRACTION * steps.sum()
    is_too_short = len(steps) < 2 * _FEWEST_STEPS and jitter > _EXACT_JITTER
    hertz = 1 / (interval * SECONDS_PER_UNIT[unit])
    return Rate(hertz, np.inf if is_in_bursts or is_too_short else jitter, assumed_unit)


def steady_rates(rates: Sequence[Rate | None]) -> list[Rate | None]:
    """Replace by None the rates of recordings whose rows are events, such as keystrokes.

    A few recordings of events are evenly spaced by chance, so the median recording decides first.
    """
    jitters = [rate.jitter for rate in rates if rate]
    if not jitters or sorted(jitters)[len(jitters) // 2] > _SENSOR_JITTER:
        return [None] * len(rates)
    return [rate if rate and rate.jitter < 2 * _SENSOR_JITTER else None for rate in rates]


def _counts_rows(clock: Floats) -> bool:
    """Whether a clock mostly advances by one, as the number of a row or a packet does."""
    steps = abs(np.diff(clock[:1000]))
    return bool(2 * (steps == 1).sum() >= (steps > 0).sum()) and not _unix_time_unit(clock[0])


def _unix_time_unit(value: float) -> str | None:
    """The unit in which a value is a plausible time since 1970, if there is one."""
    earliest, latest = _UNIX_TIMES
    units = ("s", "ms", "us", "ns")
    return next((u for u in units if earliest < value * SECONDS_PER_UNIT[u] < latest), None)


def _jitter(steps: Floats) -> float:
    """``median(|steps - m|) / m``, where m is the median step."""
    median = _median(steps) if len(steps) else 0
    return _median(abs(steps - median)) / median if median > 0 else np.inf


def _median(values: Floats) -> float:
    """A median that is quicker than NumPy's. Of many values, it uses only the middle 1,999."""
    used = np.sort(values if len(values) < 2000 else values[len(values) // 2 - 999 :][:1999])
    return float(used[len(used) // 2])
