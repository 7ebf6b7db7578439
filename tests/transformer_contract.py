"""What `check_estimator` would ask of a transformer, for samples that are not table rows."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import clone
from sklearn.utils import estimator_checks


def assert_same_sample(actual, expected):
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        for name in expected:
            assert_same_sample(actual[name], expected[name])
    else:
        assert_allclose(np.asarray(actual, float), np.asarray(expected, float), atol=1e-6)


def assert_same_samples(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        assert_same_sample(one, other)


def check_transformer_contract(transformer, X, y=None):
    name = type(transformer).__name__
    estimator_checks.check_no_attributes_set_in_init(name, transformer)
    estimator_checks.check_get_params_invariance(name, transformer)

    before = copy.deepcopy(X)
    fitted = clone(transformer).fit(X, y)
    output = fitted.transform(X)
    assert_equal(X, before)
    assert len(output) == len(X)
    assert repr(fitted) == repr(transformer)

    assert_same_samples(pickle.loads(pickle.dumps(fitted)).transform(X), output)
    assert_same_samples([fitted.transform([sample])[0] for sample in X], output)

    boxed = np.empty(len(X), dtype=object)
    for index, sample in enumerate(X):
        boxed[index] = sample
    assert_same_samples(fitted.transform(boxed), output)
    assert_same_samples(fitted.transform(tuple(X)), output)

    with pytest.raises(ValueError, match="no samples"):
        fitted.transform([])
