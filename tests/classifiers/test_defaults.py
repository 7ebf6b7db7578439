"""Pooling and floors that follow the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.face_protocols import protocol_accuracies
from benchmarks.gait_protocols import hand_built_features, load_protocol
from skseqbio import (
    FactorialHMMClassifier,
    GaitEnergyImage,
    HMMClassifier,
    ParallelHMMClassifier,
    PatchDCT,
    SaliencyScanpath,
    SilhouetteCleaner,
)
from skseqbio.evaluation import compare_estimators
from tests.generated import CLASSIFIERS, as_two_streams, make_sequences


def test_wide_data_is_pooled_whatever_its_units_and_gains_from_it():
    (X, y), (probes, truth) = (make_sequences(8, n, 60, noise=3, seed=n) for n in (3, 20))
    model = HMMClassifier(random_state=0).fit(X, y)
    assert model.covariance_pooling_ == 1
    unpooled = HMMClassifier(covariance_pooling=0, random_state=0).fit(X, y)
    assert model.score(probes, truth) > unpooled.score(probes, truth) + 0.04

    units = 2.0 ** np.arange(-30, 30)
    rescaled = HMMClassifier(random_state=0).fit([x * units for x in X], y)
    found = rescaled.predict_proba([x * units for x in probes])
    assert_allclose(found, model.predict_proba(probes), atol=1e-6)


def test_classes_that_differ_in_spread_alone_are_not_pooled():
    rng = np.random.default_rng(0)
    y = np.arange(12) % 2
    X = list(rng.normal(size=(12, 30, 60)) * (1 + y[:, None, None]))
    model = HMMClassifier(random_state=0).fit(X[:6], y[:6])
    assert (model.covariance_pooling_, model.score(X[6:], y[6:])) == (0, 1)


def test_each_stream_is_judged_alone():
    X, y = make_sequences(n_each=12, n_features=60)
    model = ParallelHMMClassifier(random_state=0).fit(as_two_streams(X), y)
    assert model.covariance_pooling_ == {"a": 0, "b": 1}


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("sentinel", [-9999, 9.97e36])
@pytest.mark.parametrize("options", [{}, {"covariance_pooling": 1, "topology": "cyclic"}], ids=str)
def test_a_sentinel_in_one_class_leaves_the_others_as_they_were(kind, sentinel, options):
    (X, y), (probes, _) = make_sequences(8), make_sequences(8, seed=1)
    model = CLASSIFIERS[kind](3, random_state=0, **options)
    expected = model.fit(X, y).log_likelihood(probes)[:, 1:]
    X[0][7] = sentinel
    assert_allclose(model.fit(X, y).log_likelihood(probes)[:, 1:], expected, rtol=0.05)
    assert model.score(probes[6:], y[6:]) >= 0.95


@pytest.mark.parametrize("name", ["startprob_", "transmat_", "means_", "covariances_"])
def test_nan_assigned_to_a_parameter_is_an_error(name):
    X, y = make_sequences()
    model = HMMClassifier(2, random_state=0).fit(X, y)
    getattr(model, name)[1, 0] = np.nan
    with pytest.raises(ValueError, match=f"{name} holds NaN"):
        model.predict(X)


def test_a_variance_of_zero_is_an_error():
    X, y = make_sequences()
    model = HMMClassifier(2, random_state=0).fit(X, y)
    model.covariances_[1, 0] = 0
    with pytest.raises(ValueError, match="covariances_ must be positive"):
        model.predict(X)


@pytest.mark.parametrize(
    ("name", "least"), [("signers", 0.7), ("handwriting", 0.33), ("natops", 0.68)]
)
def test_few_or_quantised_sequences_are_not_overfitted(real_sequences, name, least):
    X_train, y_train, X_test, y_test = real_sequences(name)
    assert HMMClassifier(random_state=0).fit(X_train, y_train).score(X_test, y_test) >= least


def test_the_three_face_steps_alone(real_folder):
    real_folder("orl")
    pipeline = make_pipeline(SaliencyScanpath(), PatchDCT(), HMMClassifier())
    assert protocol_accuracies(pipeline, "ORL-half") >= [97]


@pytest.mark.parametrize(
    ("protocol", "least"), [("C-slow", 0.95), ("C-fast", 0.98), ("C-bag", 0.6)]
)
def test_the_gait_steps_alone_match_the_nearest_energy_image(real_folder, protocol, least):
    real_folder("casia_c")
    walks, people, folds = load_protocol(protocol)
    pipelines = {
        kind.__name__: make_pipeline(
            SilhouetteCleaner(), hand_built_features(), kind(random_state=0)
        )
        for kind in (HMMClassifier, FactorialHMMClassifier, ParallelHMMClassifier)
    }
    nearest = make_pipeline(SilhouetteCleaner(), GaitEnergyImage(), KNeighborsClassifier(1))
    found = compare_estimators({**pipelines, "nearest": nearest}, walks, people, cv=folds).accuracy
    assert min(found[name] for name in pipelines) >= max(least, found["nearest"])
