"""Arithmetic on log-probabilities. It works in place, and is quicker than SciPy's."""

import numpy as np

from skseqbio._types import Floats

#: A log-term this far below the largest of its sum is lost in rounding, by the bytes of a float.
#: Clipping there keeps `exp` and later products clear of subnormal numbers, which are very slow.
_NEGLIGIBLE = {8: -200.0, 4: -40.0}
#: Up to this many terms, one slow NumPy call takes less time than several quick ones.
_FEW_TERMS = 1000


def log(probabilities: Floats) -> Floats:
    """Natural logarithm, with an exact minus infinity for zero."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_if_positive(probabilities: Floats) -> Floats:
    """Natural logarithm, but 0 for a probability of zero, which a log-prior leaves out."""
    return np.log(np.where(probabilities > 0, probabilities, 1))


def exp_relative(log_values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """Overwrite ``log_values`` with ``exp(log_values - peak)``; return the peak along ``axis``."""
    peak = log_values.max(axis=axis, keepdims=True)
    log_values -= peak if peak.min() > -np.inf else np.nan_to_num(peak)
    log_values.clip(_NEGLIGIBLE[log_values.itemsize], 0, out=log_values)
    np.exp(log_values, out=log_values)
    return peak


def softmax(log_values: Floats, axis: int) -> Floats:
    """Overwrite ``log_values`` with their softmax along ``axis``, and return that."""
    exp_relative(log_values, axis)
    log_values /= log_values.sum(axis=axis, keepdims=True)
    return log_values


def logsumexp(log_values: Floats, axis: int) -> Floats:
    """``log(sum(exp(log_values)))`` along ``axis``."""
    if log_values.size <= _FEW_TERMS:
        return np.logaddexp.reduce(log_values, axis)
    terms = log_values.copy()
    peak = exp_relative(terms, axis)
    return np.log(terms.sum(axis=axis)) + peak.squeeze(axis)


def logaddexp(first: Floats, second: Floats) -> Floats:
    """``log(exp(first) + exp(second))``, overwriting ``first``. Call with NaN warnings off."""
    # The larger gains log(1 + exp(-gap)). Two minus infinities have a gap of NaN, and gain nothing.
    larger = np.maximum(first, second)
    gain = np.minimum(first, second, out=first)
    gain -= larger
    np.fmax(gain, _NEGLIGIBLE[gain.itemsize], out=gain)
    np.exp(gain, out=gain)
    gain += 1
    np.log(gain, out=gain)
    gain += larger
    return gain
