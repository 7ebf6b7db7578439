"""Turning a linear rule's scores into calibrated probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from skseqbio._types import Floats, Ints
from skseqbio.classifiers.ridge import LeftOut

#: For want of a class with two samples, the sharpness is this times the logarithm of one more than
#: the number of classes. It is near the best for one sample per class of the public sets.
_UNTESTED_SHARPNESS = 4.0
_LEAST_SHARPNESS, _MOST_SHARPNESS = 0.01, 100_000.0
#: The standard deviation of the prior on the power of the class sizes, around a power of one.
_POWER_DEVIATION = 5.0


class Calibration(NamedTuple):
    """The likelihood of each class is in proportion to ``exp(sharpness * score) / size**power``.

    Ridge regression favours the classes with many samples. The division undoes that.
    """

    sharpness: float
    power: float


def calibrate(left_out: LeftOut, class_sizes: Ints) -> Calibration:
    """Fit scores that samples got from fits without them, with equal weight for every class.

    As in Platt's method, each label is doubted a little, as if half a sample more were wrong.
    Otherwise a few samples that are all right would make every answer certain.
    """
    scores, classes, weights = left_out
    n_tested, n_classes = scores.shape
    if not n_tested or n_classes == 1:
        return Calibration(_UNTESTED_SHARPNESS * float(np.log1p(n_classes)), 1.0)
    weights = weights / np.bincount(classes, weights)[classes]
    weights *= weights.sum() / (weights @ weights)  # They add up to the effective sample size.
    doubt = 0.5 / (weights.sum() + 1)
    targets = np.full(scores.shape, doubt / (n_classes - 1))
    targets[np.arange(n_tested), classes] = 1 - doubt
    # A class of one sample is never the answer here, and must not be marked down for that.
    log_sizes = np.log(np.maximum(class_sizes, class_sizes[classes].min()))

    def loss_and_gradient(parameters: Floats) -> tuple[float, list[float]]:
        sharpness, power = np.exp(parameters[0]), parameters[1]
        log_probabilities = log_softmax(sharpness * scores - power * log_sizes, axis=1)
        errors = weights[:, None] * (np.exp(log_probabilities) - targets)
        departure = (power - 1) / _POWER_DEVIATION
        loss = departure**2 / 2 - weights @ (targets * log_probabilities).sum(axis=1)
        by_power = departure / _POWER_DEVIATION - errors.sum(axis=0) @ log_sizes
        return loss, [sharpness * np.vdot(errors, scores), by_power]

    bounds = [np.log([_LEAST_SHARPNESS, _MOST_SHARPNESS]), (None, None)]
    start = [np.log(_UNTESTED_SHARPNESS), 1.0]
    log_sharpness, power = minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    return Calibration(float(np.exp(log_sharpness)), float(power))
