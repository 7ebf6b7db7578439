"""The exponential function, quick also where NumPy computes float64 one value at a time.

NumPy vectorises that only with AVX-512. Elsewhere a table and a cubic, in whole-array passes, take
less time, with a relative error below 1e-13.
"""

from functools import cache

import numpy as np
from numpy.lib.introspect import opt_func_info

from skseqbio._types import Floats

#: The lowest exponent that `exp_in_place` takes. The highest is zero.
LOWEST = -200.0
_STEPS_PER_UNIT = 512
#: Floats near this are one step apart, so adding it rounds to a step, and the bits count the steps.
_ROUNDER = np.float64(1.5 * 2**52 / _STEPS_PER_UNIT)
_FIRST_BITS = (_ROUNDER + LOWEST).view(np.int64)
# The passes pay from the first size on, and stay in the processor's cache up to the second.
_LEAST_SIZE, _PIECE_SIZE = 6000, 40_000


def exp_in_place(values: Floats) -> None:
    """Overwrite values from `LOWEST` to 0 with their exponentials."""
    suits_table = values.itemsize == 8 and values.size >= _LEAST_SIZE and values.flags.c_contiguous
    if suits_table and not _numpy_is_vectorised():
        exp_by_table(values.reshape(-1))
    else:
        np.exp(values, out=values)


def exp_by_table(values: Floats) -> None:
    """`exp_in_place` of a flat float64 array, as ``exp(step) * exp(rest)``."""
    for start in range(0, len(values), _PIECE_SIZE):
        rest = values[start : start + _PIECE_SIZE]
        rounded = rest + _ROUNDER
        cubic = rounded - _ROUNDER
        rest -= cubic
        steps = rounded.view(np.int64)
        steps -= _FIRST_BITS
        # 6 exp(r) is ((r + 3) r + 6) r + 6, and the table holds the sixth.
        np.add(rest, 3, out=cubic)
        cubic *= rest
        cubic += 6
        cubic *= rest
        cubic += 6
        _table().take(steps, out=rest, mode="clip")
        rest *= cubic


@cache
def _table() -> Floats:
    return np.exp(np.arange(LOWEST * _STEPS_PER_UNIT, 1) / _STEPS_PER_UNIT) / 6


@cache
def _numpy_is_vectorised() -> bool:
    target = opt_func_info("^exp$", "float64").get("exp", {}).get("dd", {}).get("current", "")
    return target.startswith(("AVX512", "X86_V4"))
