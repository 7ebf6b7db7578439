import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skseqbio.evaluation import compare_estimators, mcnemar_test, out_of_fold_scores


def sequences(n_classes=3, n_each=6):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(n_classes), n_each)
    return [rng.normal(0.4 * c, size=(rng.integers(4, 9), 2)) for c in y], np.array(list("cab"))[y]


def means(X):
    return np.array([x.mean(axis=0) for x in X])


def on_means(classifier=None, summarise=means):
    classifier = classifier or LinearDiscriminantAnalysis()
    return make_pipeline(FunctionTransformer(summarise), StandardScaler(), classifier)


@pytest.mark.parametrize("container", [list, tuple, lambda X: pd.Series(X, range(len(X), 0, -1))])
@pytest.mark.parametrize(
    ("classifier", "method"),
    [
        (LinearDiscriminantAnalysis(), "decision_function"),
        (KNeighborsClassifier(), "predict_proba"),
    ],
)
def test_scores_equal_those_of_stock_folds(classifier, method, container):
    X, y = sequences()
    expected = cross_val_predict(on_means(classifier), X, y, cv=3, method=method)
    assert_allclose(out_of_fold_scores(on_means(classifier), container(X), y, cv=3), expected)


def test_two_classes_get_two_columns():
    X, y = sequences(n_classes=2)
    scores = out_of_fold_scores(on_means(), X, y, cv=3)
    assert scores.shape == (12, 2)
    assert_array_equal(np.unique(y)[scores.argmax(1)], cross_val_predict(on_means(), X, y, cv=3))


@pytest.mark.parametrize("n_samples", [7, 13])
def test_a_class_that_a_fold_lacks_scores_minus_infinity(n_samples):
    X, y = (part[:n_samples] for part in sequences())
    scores = out_of_fold_scores(on_means(), X, y, cv=LeaveOneOut())
    lacking = np.zeros(scores.shape, dtype=bool)
    lacking[-1] = np.unique(y) == y[-1]
    assert_array_equal(scores == -np.inf, lacking)
    assert np.isfinite(scores[~lacking]).all()


def test_samples_that_no_fold_tests_are_not_probes():
    X, y = sequences()
    split = [(np.arange(0, 18, 2), np.arange(1, 18, 2))]
    assert np.isnan(out_of_fold_scores(on_means(), X, y, cv=split)[::2]).all()
    assert_array_equal(compare_estimators({"a": on_means()}, X, y, cv=split).probes, split[0][1])


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (ShuffleSplit(9, test_size=0.5, random_state=0), "do not overlap"),
        ([(np.arange(18), np.arange(3))], "on none it tests"),
        ([], "no sample to test"),
    ],
)
def test_folds_that_would_flatter_the_result_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        out_of_fold_scores(on_means(), *sequences(), cv=cv)


def test_stateless_steps_run_once_for_all_folds_and_pipelines(capsys):
    calls = []

    def counted(X):
        calls.append(len(X))
        return means(X)

    out_of_fold_scores(on_means(summarise=counted), *sequences(), cv=3, verbose=True)
    assert calls == [18]
    assert "Folds:" in capsys.readouterr().err
    pipelines = {
        "lda": on_means(summarise=counted),
        "other": on_means(summarise=lambda X: means(X)[:, :1]),
        "knn": on_means(KNeighborsClassifier(), counted),
    }
    result = compare_estimators(pipelines, *sequences(), cv=3, verbose=True)
    assert "FunctionTransformer:" in capsys.readouterr().err
    assert calls == [18, 18]
    assert list(result.scores) == list(pipelines)
    assert_allclose(
        result.scores["other"], out_of_fold_scores(pipelines["other"], *sequences(), cv=3)
    )


def test_a_comparison_equals_stock_predictions_and_wilsons_formula():
    X, y = sequences()
    pipelines = [("lda", on_means()), ("guess", on_means(DummyClassifier()))]
    folds = {"cv": GroupKFold(3), "groups": np.arange(18) % 3}
    result = compare_estimators(pipelines, X, y, **folds)
    lda, guess = (cross_val_predict(pipeline, X, y, **folds) for _, pipeline in pipelines)
    assert result.accuracy == {"lda": np.mean(lda == y), "guess": 1 / 3}
    assert_array_equal(result.mcnemar["lda", "guess"].table, mcnemar_test(y, lda, guess).table)
    z = 1.959964
    centre, half = (6 + z**2 / 2) / (18 + z**2), z * np.sqrt(4 + z**2 / 4) / (18 + z**2)
    assert result.interval["guess"] == pytest.approx((centre - half, centre + half))
    assert "33.3%  16.3% to 56.3%" in str(result)


def test_a_shuffling_splitter_gives_every_estimator_the_same_folds():
    twins = {"a": on_means(), "b": on_means()}
    result = compare_estimators(twins, *sequences(), cv=KFold(6, shuffle=True))
    assert_array_equal(result.scores["a"], result.scores["b"])


@pytest.mark.parametrize("estimators", [{}, [on_means()], [("a", on_means()), ("a", on_means())]])
def test_estimators_need_unique_names(estimators):
    with pytest.raises(ValueError, match="unique names"):
        compare_estimators(estimators, *sequences())
