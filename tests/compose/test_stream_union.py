import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer

from skseqbio import FactorialHMMClassifier, FrameWise, StreamUnion
from skseqbio._stateless import is_stateless
from tests.generated import as_two_streams, make_sequences
from tests.transformer_contract import check_transformer_contract

X, y = make_sequences()


def union():
    return StreamUnion([("raw", "passthrough"), ("pca", FrameWise(PCA(2)))])


def test_contract():
    check_transformer_contract(union(), X, y)


def test_each_transformer_gives_a_stream_and_the_given_ones_stay_unfitted():
    given = union()
    first = given.fit_transform(X)[0]
    assert_allclose(first["raw"], X[0])
    assert_allclose(first["pca"], PCA(2).fit(np.concatenate(X)).transform(X[0]))
    assert not hasattr(given.get_params()["pca"], "transformers_")


def test_nested_parameters_can_be_searched_and_streams_dropped():
    pipeline = Pipeline([("features", union()), ("hmm", FactorialHMMClassifier(2, random_state=0))])
    grid = {"features__pca__transformer__n_components": [3], "features__raw": ["drop"]}
    best = GridSearchCV(pipeline, grid, cv=2).fit(X, y).best_estimator_
    assert {name: means.shape[-1] for name, means in best["hmm"].means_.items()} == {"pca": 3}
    assert pipeline.get_params()["features__raw"] == "passthrough"


def test_needs_no_fit_unless_a_part_does():
    stateless = StreamUnion([("unit", FrameWise(Normalizer())), ("raw", "passthrough")])
    assert is_stateless(stateless)
    assert_allclose(np.linalg.norm(stateless.transform(X)[0]["unit"], axis=1), 1)
    assert not is_stateless(union())
    with pytest.raises(NotFittedError):
        union().transform(X)


def test_streams_of_streams_are_flattened():
    nested = StreamUnion([("face", "passthrough")]).transform(as_two_streams(X))
    assert list(nested[0]) == ["face_a", "face_b"]


@pytest.mark.parametrize("names", [["a", "a"], ["a__b"], []])
def test_bad_names_are_refused(names):
    with pytest.raises(ValueError, match="StreamUnion"):
        clone(StreamUnion([(name, "passthrough") for name in names])).fit(X)
