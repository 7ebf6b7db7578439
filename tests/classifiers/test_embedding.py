import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skseqbio import HMMClassifier, LikelihoodEmbedding, ParallelHMMClassifier
from tests.generated import as_two_streams, make_sequences
from tests.transformer_contract import check_transformer_contract

X, y = make_sequences(n_each=3)
LENGTHS = np.array([[len(x)] for x in X])


def hmm(**options):
    return HMMClassifier(2, variance_floor=1e-6, random_state=0, **options)


def test_contract():
    check_transformer_contract(LikelihoodEmbedding(hmm()), X, y)


def test_transform_is_the_log_likelihood_per_frame():
    expected = hmm().fit(X, y).log_likelihood(X) / LENGTHS
    assert_allclose(LikelihoodEmbedding(hmm()).fit(X, y).transform(X), expected)


def test_fit_transform_scores_each_sample_by_models_that_never_saw_it():
    expected = [
        hmm().fit(X[:i] + X[i + 1 :], np.delete(y, i)).log_likelihood([X[i]])[0] for i in range(9)
    ]
    assert_allclose(LikelihoodEmbedding(hmm()).fit_transform(X, y), expected / LENGTHS)


def test_a_sequences_own_model_gives_way_to_its_classs_best_other():
    embedding = LikelihoodEmbedding(hmm(model_per="sequence"))
    found, expected = embedding.fit_transform(X, y), embedding.transform(X)
    for index in range(9):
        expected[index, index] = expected[index, (y == y[index]) & (np.arange(9) != index)].max()
    assert_allclose(found, expected)
    assert len(embedding.get_feature_names_out()) == 9


def test_a_sample_alone_in_its_class_is_not_scored_by_its_own_model():
    embedded = LikelihoodEmbedding(hmm()).fit_transform(X[:7], y[:7])
    assert embedded[6, 2] == embedded[6, :2].max()


@pytest.mark.parametrize("estimator", [None, ParallelHMMClassifier(3)])
def test_feeds_any_classifier(estimator):
    embedding = LikelihoodEmbedding(estimator, random_state=0)
    pipeline = make_pipeline(embedding, StandardScaler(), LogisticRegression())
    probes, truth = make_sequences(seed=1)
    assert pipeline.fit(as_two_streams(X), y).score(as_two_streams(probes), truth) == 1
