import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from skseqbio import (
    FactorialHMMClassifier,
    FrameWise,
    HMMClassifier,
    LikelihoodEmbedding,
    ParallelHMMClassifier,
)
from skseqbio.evaluation import leave_one_out_scores
from skseqbio.hmm import training
from tests.generated import as_two_streams, make_sequences

OPTIONS = {"n_states": 3, "random_state": 0}


def stock_scores(estimator, X, y):
    classes = np.unique(y)
    scores = np.full((len(y), len(classes)), -np.inf)
    for fold in range(len(y)):
        fitted = clone(estimator).fit(X[:fold] + X[fold + 1 :], np.delete(y, fold))
        row = fitted.decision_function([X[fold]])[0]
        scores[fold, np.isin(classes, fitted.classes_)] = row if np.ndim(row) else [-row, row]
    return scores


@pytest.mark.parametrize(
    "estimator",
    [
        HMMClassifier(**OPTIONS),
        HMMClassifier(variance_floor=0.5, class_prior="empirical", n_init=2, **OPTIONS),
        HMMClassifier(covariance_pooling=0.5, covariance_type="full", **OPTIONS),
        HMMClassifier(emission="exemplar", topology="left-right", **OPTIONS),
        HMMClassifier(emission="categorical", **OPTIONS),
        HMMClassifier(model_per="sequence", **OPTIONS),
        FactorialHMMClassifier(topology="cyclic", stream_weights=[1, 2], **OPTIONS),
        FactorialHMMClassifier(combination="linear", **OPTIONS),
        make_pipeline(FrameWise(Normalizer()), ParallelHMMClassifier(**OPTIONS)),
        make_pipeline(FrameWise(LinearDiscriminantAnalysis()), HMMClassifier(**OPTIONS)),
        make_pipeline(LikelihoodEmbedding(HMMClassifier(**OPTIONS), cv=2), RidgeClassifier()),
    ],
    ids=lambda estimator: " ".join(repr(estimator).split())[:60],
)
@pytest.mark.filterwarnings("ignore::skseqbio.datasets.OutOfRangeWarning")
def test_equals_stock_folds(estimator):
    X, y = make_sequences(n_classes=4, n_each=3)
    X[0] = 8 * X[0]  # so that leaving it out changes the shared variance floor
    if estimator.get_params().get("emission") == "categorical":
        X = [np.round(x) for x in X]
    X, y = as_two_streams(X[:10]), np.array(["d", "a", "c", "alone"])[y[:10]]
    assert_allclose(leave_one_out_scores(estimator, X, y), stock_scores(estimator, X, y), atol=1e-7)


@pytest.mark.parametrize("n_samples", [6, 7])
def test_folds_of_two_classes_keep_both_columns(n_samples):
    X, y = (part[:n_samples] for part in make_sequences(n_each=3))
    model = HMMClassifier(**OPTIONS)
    assert_allclose(leave_one_out_scores(model, X, y), stock_scores(model, X, y))


def test_folds_on_both_sides_of_the_automatic_pooling():
    X, y = make_sequences(n_classes=2, n_each=3, lengths=(10, 11))
    model = HMMClassifier(**OPTIONS | {"n_states": 2})
    X[0] = np.tile(X[0], (3, 1))
    X = [np.hstack([x, x[:, :2] ** 2]) for x in X]
    X[3] = np.vstack([X[3], X[3][:4]])
    folds = [(X[:i] + X[i + 1 :], np.delete(y, i)) for i in (0, 1)]
    assert [clone(model).fit(*fold).covariance_pooling_ for fold in folds] == [1, 0]
    assert_allclose(leave_one_out_scores(model, X, y), stock_scores(model, X, y))


def test_a_fold_trains_only_the_model_that_it_changes(monkeypatch):
    trained, train_batch = [], training.train_batch

    def counting(subjects, *rest):
        trained.extend(subjects)
        return train_batch(subjects, *rest)

    monkeypatch.setattr(training, "train_batch", counting)
    X, y = make_sequences(n_classes=10, n_each=5, n_features=1, lengths=(30, 31))
    leave_one_out_scores(HMMClassifier(**OPTIONS), X, y)
    assert len(trained) == 10 + 50
