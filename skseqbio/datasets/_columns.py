"""Sequences that carry their column names and their sampling rate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Floats


class Timing(NamedTuple):
    """A sequence's sampling rate and window length, each None if unknown."""

    rate: float | None = None  #: Frames per second.
    recorded_rate: float | None = None  #: The rate before any resampling.
    window: int | None = None  #: The window length in frames, if it comes from `cut_windows`.


class Columned(np.ndarray):
    """A sequence with named ``columns``, so that estimators can refuse another column order."""

    columns: Sequence[str] = ()
    timing = Timing()

    @property
    def rate(self) -> float | None:
        """Frames per second. Estimators read this, as they cannot import `Timing`."""
        return self.timing.rate

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # The names may not apply to a computed result, so that is a plain array or number.
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_columns, (np.asarray(self), self.columns, self.timing)


def with_columns(values: Floats, columns: Sequence[str], timing: Timing | None = None) -> Columned:
    """Attach column names and a timing to an array, without copying it."""
    named = values.view(Columned)
    named.columns, named.timing = columns, timing or Timing()
    return named


def timing_of(sample: Any) -> Timing:
    """The timing of any sample. It is known only for those that come from a loader."""
    return sample.timing if isinstance(sample, Columned) else Timing()
