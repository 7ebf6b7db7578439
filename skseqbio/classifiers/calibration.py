"""Turning a linear classifier's scores into calibrated probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from skseqbio._types import Floats, Ints
from skseqbio.classifiers.ridge import LeftOut

#: If no class has two samples, the sharpness is this number times ``log(1 + n_classes)``. That is
#: near the best value on the public data sets, when they are cut to one sample per class.
_FALLBACK_SHARPNESS = 4.0
_MIN_SHARPNESS, _MAX_SHARPNESS = 0.01, 100_000.0
#: The standard deviation of the prior on the power of the class sizes, around a power of one.
_POWER_DEVIATION = 5.0


class Calibration(NamedTuple):
    """The likelihood of each class is in proportion to ``exp(sharpness * score) / size**power``.

    Ridge regression favours the classes with many samples. The division undoes that.
    """

    sharpness: float
    power: float


def calibrate(left_out: LeftOut, class_sizes: Ints) -> Calibration:
    """Fit the calibration to leave-one-out scores, with equal weight for every class.

    As in Platt's method, the labels are smoothed, as if half a sample more had been wrong.
    Otherwise a few samples that are all classified correctly would make every answer certain.
    """
    scores, classes, weights = left_out
    n_tested, n_classes = scores.shape
    if not n_tested or n_classes == 1:
        return Calibration(_FALLBACK_SHARPNESS * float(np.log1p(n_classes)), 1.0)
    weights = weights / np.bincount(classes, weights)[classes]
    weights *= weights.sum() / (weights @ weights)  # They add up to the effective sample size.
    smoothing = 0.5 / (weights.sum() + 1)
    targets = np.full(scores.shape, smoothing / (n_classes - 1))
    targets[np.arange(n_tested), classes] = 1 - smoothing
    # A class of one sample is never tested, and the fit must not take that as evidence against it.
    log_sizes = np.log(np.maximum(class_sizes, class_sizes[classes].min()))

    def loss_and_gradient(parameters: Floats) -> tuple[float, list[float]]:
        sharpness, power = np.exp(parameters[0]), parameters[1]
        log_probabilities = log_softmax(sharpness * scores - power * log_sizes, axis=1)
        errors = weights[:, None] * (np.exp(log_probabilities) - targets)
        departure = (power - 1) / _POWER_DEVIATION
        loss = departure**2 / 2 - weights @ (targets * log_probabilities).sum(axis=1)
        by_power = departure / _POWER_DEVIATION - errors.sum(axis=0) @ log_sizes
        return loss, [sharpness * np.vdot(errors, scores), by_power]

    bounds = [np.log([_MIN_SHARPNESS, _MAX_SHARPNESS]), (None, None)]
    start = [np.log(_FALLBACK_SHARPNESS), 1.0]
    log_sharpness, power = minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    return Calibration(float(np.exp(log_sharpness)), float(power))
