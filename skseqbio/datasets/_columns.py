"""The columns of tables: their names, and which of them are clocks."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from skseqbio._types import Floats

_UNIT = r"([ _]?[(\[]?(s|secs?|seconds|ms|millis|us|µs|ns|min|utc|epoch|unix)[)\]]?)?"
_TIME = re.compile(rf"(time|time[ _]?stamp|date[ _]?time|date|elapsed){_UNIT}", re.IGNORECASE)
# These may also be a temperature or a finger, so they are clocks only if they never run back.
_COUNTER = re.compile(
    rf"(t|ts|n|i|#|id|idx|index|row|step|tick|frame|sample|sec|seconds|ms|.*time.*|.*clock.*)"
    rf"{_UNIT}([ _]?(no|nr|num|number|id|index))?",
    re.IGNORECASE,
)
_FEWEST_STEPS = 8  # In fewer, a feature may well rise by chance.
_SETBACKS = 0.01  # A real clock wraps round, or is corrected, now and then.
_EPOCH = 1e8  # Values beyond this that never fall are dates, however coarse.


class Columned(np.ndarray):
    """Frames whose ``columns`` have names, so that estimators can refuse them in another order."""

    columns: Sequence[str] = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from the columns is a plain array, or a plain number.
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_columns, (np.asarray(self), self.columns)


def with_columns(values: Floats, columns: Sequence[str]) -> Columned:
    """The values, under these names."""
    named = values.view(Columned)
    named.columns = columns
    return named


def numbered(n_columns: int) -> list[str]:
    """The names of columns that have no header."""
    return [f"column {number}" for number in range(1, n_columns + 1)]


def is_time(name: str) -> bool:
    """Whether a column is a clock by its name alone."""
    return bool(_TIME.fullmatch(name))


def is_row_number(name: str) -> bool:
    """Whether a column is what pandas makes of a saved index."""
    return bool(re.fullmatch(r"Unnamed: \d+", name))


def find_clocks(names: Sequence[str], tables: Sequence[Floats]) -> list[str]:
    """The columns that run one way in every table, as a clock or a row number does."""
    steps = np.concatenate([table[1:] - table[:-1] for table in tables])
    n_rises = (steps > 0).sum(axis=0)
    never_falls = (steps < 0).sum(axis=0) <= _SETBACKS * n_rises
    ticks = never_falls & (n_rises >= max(len(steps) / 2, _FEWEST_STEPS))
    is_hinted = np.array([bool(_COUNTER.fullmatch(name)) for name in names]) | (
        tables[0][0] > _EPOCH
    )
    is_clock = (never_falls & (n_rises > 0) & is_hinted) | (ticks if not ticks.all() else False)
    return [
        name
        for name, found in zip(names, is_clock, strict=True)
        if found or is_time(name) or is_row_number(name)
    ]
