"""Arithmetic on log-probabilities, from the functions that NumPy vectorises."""

import numpy as np

from skseqbio.hmm.stack import Floats

#: A term this far below the largest of its sum is lost in rounding. Raising lower exponents to it
#: keeps `exp` and later products clear of subnormal numbers, which are many times slower.
NEGLIGIBLE = -200.0
_NEGLIGIBLE_IN_FLOAT32 = -40.0


def log(probabilities: Floats) -> Floats:
    """Natural logarithm, with an exact minus infinity for zero."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def exp_relative(log_values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """Overwrite ``log_values`` with ``exp(log_values - peak)``; return the peak along ``axis``."""
    peak = log_values.max(axis=axis, keepdims=True)
    log_values -= peak if peak.min() > -np.inf else np.nan_to_num(peak)
    least = NEGLIGIBLE if log_values.itemsize == 8 else _NEGLIGIBLE_IN_FLOAT32
    np.exp(log_values.clip(least, 0, out=log_values), out=log_values)
    return peak


def softmax(log_values: Floats, axis: int) -> Floats:
    """Overwrite ``log_values`` with their shares along ``axis``, and return those."""
    exp_relative(log_values, axis)
    log_values /= log_values.sum(axis=axis, keepdims=True)
    return log_values


def logsumexp(log_values: Floats, axis: int) -> Floats:
    """``log(sum(exp(log_values)))`` along ``axis``."""
    terms = log_values.copy()
    peak = exp_relative(terms, axis)
    return np.log(terms.sum(axis=axis)) + peak.squeeze(axis)


def logaddexp(first: Floats, second: Floats) -> Floats:
    """``log(exp(first) + exp(second))``, overwriting ``first``. Call with NaN warnings off."""
    gain = second - first
    gain.clip(NEGLIGIBLE, -NEGLIGIBLE, out=gain)
    first += np.log1p(np.exp(gain, out=gain), out=gain)
    # The sum is `second` where the gain was cut short, or is the NaN of two minus infinities.
    return np.fmax(first, second, out=first)
