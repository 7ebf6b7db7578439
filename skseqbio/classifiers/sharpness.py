"""The factor on a linear rule's scores that makes their softmax a calibrated probability."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from skseqbio.classifiers.ridge import LeftOut

#: For want of a class with two samples: this times the logarithm of one more than the classes. It
#: is near the best for one sample a class of the public sets.
_UNTESTED_SHARPNESS = 4.0
_LEAST, _MOST = 0.01, 100_000.0


def fit_sharpness(left_out: LeftOut) -> float:
    """Temperature scaling, fitted to scores that samples got from fits without them.

    As in Platt's method, each label is doubted a little, as if half a sample more were wrong.
    Otherwise a few samples that are all right would make every answer certain.
    """
    scores, classes, weights = left_out
    if not len(classes) or scores.shape[1] == 1:
        return _UNTESTED_SHARPNESS * float(np.log1p(scores.shape[1]))
    own = scores[np.arange(len(classes)), classes]
    others = (scores.sum(axis=1) - own) / (scores.shape[1] - 1)
    expected = own + (others - own) * 0.5 / (len(classes) + 1)

    def loss(log_sharpness: float) -> float:
        sharpness = np.exp(log_sharpness)
        return weights @ (logsumexp(sharpness * scores, axis=1) - sharpness * expected)

    found = minimize_scalar(loss, bounds=np.log([_LEAST, _MOST]), options={"xatol": 1e-3})
    return float(np.exp(found.x))
