"""Frames that know the names of their columns, and how they were recorded."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Floats


class Timing(NamedTuple):
    """What is known of a sample's frames in time."""

    rate: float | None = None  #: Frames per second, if a steady clock has shown it.
    recorded_rate: float | None = None  #: The same before any resampling.
    window: int | None = None  #: The length of the windows, if the sample is one of them.


class Columned(np.ndarray):
    """Frames whose ``columns`` have names, so that estimators can refuse them in another order."""

    columns: Sequence[str] = ()
    timing = Timing()

    @property
    def rate(self) -> float | None:
        """Frames per second, if a steady clock has shown it."""
        return self.timing.rate

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from the columns is a plain array, or a plain number.
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_columns, (np.asarray(self), self.columns, self.timing)


def with_columns(values: Floats, columns: Sequence[str], timing: Timing | None = None) -> Columned:
    """The values, under these names."""
    named = values.view(Columned)
    named.columns, named.timing = columns, timing or Timing()
    return named


def timing_of(sample: Any) -> Timing:
    """What a loader has found out about a sample, if it comes from one."""
    return sample.timing if isinstance(sample, Columned) else Timing()
