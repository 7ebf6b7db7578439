import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from tests.generated import CLASSIFIERS, as_two_streams, make_sequences


@pytest.fixture(params=CLASSIFIERS)
def classifier(request):
    return CLASSIFIERS[request.param](3, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # checks set max_iter
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_passes_every_estimator_check(kind):
    results = check_estimator(CLASSIFIERS[kind]())
    assert Counter(result["status"] for result in results)["passed"] >= 55
    # scikit-learn skips this one itself unless SciPy's array API is switched on.
    others = {result["check_name"] for result in results if result["status"] != "passed"}
    assert others <= {"check_array_api_input"}


def test_stock_model_selection_runs_on_lists_of_unequal_length(classifier):
    X, y = make_sequences(n_each=4)
    X = as_two_streams(X)
    assert cross_val_score(classifier, X, y, cv=LeaveOneOut()).mean() == 1
    probabilities = cross_val_predict(classifier, X, y, cv=2, method="predict_proba")
    assert_array_equal(probabilities.argmax(axis=1), y)
    assert GridSearchCV(classifier, {"n_states": [1, 3]}, cv=2).fit(X, y).best_score_ == 1


def test_a_person_with_one_sample_counts_as_wrong_in_leave_one_out(classifier):
    X, y = make_sequences(n_classes=2, n_each=3)
    assert cross_val_score(classifier, X[:4], y[:4], cv=LeaveOneOut()).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("labels", [[1, 257], ["001", "010"], ["Zoë", "=1+1"], [True, False]])
def test_labels_come_back_as_given_also_after_pickling(classifier, labels):
    X, y = make_sequences(n_classes=2)
    given = [labels[index] for index in y]
    restored = pickle.loads(pickle.dumps(classifier.fit(X, given)))
    assert repr(restored.predict(X).tolist()) == repr(given)
    assert_array_equal(restored.log_likelihood(X), classifier.log_likelihood(X))


def test_every_container_gives_the_same_scores(classifier):
    X, y = make_sequences(lengths=(20, 21))
    expected = clone(classifier).fit(X, y).log_likelihood(X)
    boxed = np.fromiter(X, dtype=object)
    nested = [x.tolist() for x in X]
    series = pd.Series(X, index=np.arange(len(X))[::-1])
    frames = [pd.DataFrame(x) for x in X]
    for form in (tuple(X), boxed, np.array(X), np.array(X, dtype=object), nested, series, frames):
        assert_allclose(clone(classifier).fit(form, y).log_likelihood(form), expected)


def test_a_table_is_one_series_per_row_and_only_a_table_fixes_the_length(classifier):
    X, y = make_sequences(n_features=1, lengths=(20, 21))
    table = np.array(X)[:, :, 0]
    expected = clone(classifier).fit(X, y).log_likelihood(X)
    assert_allclose(classifier.fit(table, y).log_likelihood(table), expected)
    assert classifier.n_features_in_ == 20
    assert classifier.predict([table[0, :15]]).shape == (1,)
    with pytest.raises(ValueError, match="expecting 20 features"):
        classifier.predict(table[:, :15])
    assert not hasattr(classifier.fit(list(table), y), "n_features_in_")


@pytest.mark.parametrize("method", ["log_likelihood", "decode", "state_posteriors", "bic"])
def test_extra_methods_need_a_fit(classifier, method):
    with pytest.raises(NotFittedError):
        getattr(classifier, method)([np.zeros((3, 2))])
