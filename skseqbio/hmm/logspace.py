"""Arithmetic on log-probabilities, from the functions that NumPy vectorises."""

import numpy as np

from skseqbio.hmm.stack import Floats

#: A term this far below the largest of its sum is lost in rounding. Raising lower exponents to it
#: keeps `exp` and later products clear of subnormal numbers, which are many times slower.
NEGLIGIBLE = -200.0


def log(probabilities: Floats) -> Floats:
    """Natural logarithm, with an exact minus infinity for zero."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def exp_relative(log_values: Floats, axis: int) -> Floats:
    """Overwrite ``log_values`` with ``exp(log_values - peak)``; return the peak along ``axis``."""
    peak = log_values.max(axis=axis, keepdims=True)
    with np.errstate(invalid="ignore"):
        log_values -= peak
    # fmax also mends the NaN of a row that is all minus infinity.
    np.exp(np.fmax(log_values, NEGLIGIBLE, out=log_values), out=log_values)
    return peak


def logsumexp(log_values: Floats, axis: int) -> Floats:
    """``log(sum(exp(log_values)))`` along ``axis``."""
    terms = log_values.copy()
    peak = exp_relative(terms, axis)
    return np.log(terms.sum(axis=axis)) + peak.squeeze(axis)


def logaddexp(first: Floats, second: Floats) -> Floats:
    """``log(exp(first) + exp(second))``, overwriting both. Call with NaN warnings off."""
    peak = np.maximum(first, second)
    np.minimum(first, second, out=first)
    first -= peak
    np.exp(np.fmax(first, NEGLIGIBLE, out=first), out=first)
    first += 1
    peak += np.log(first, out=first)
    return peak
