import subprocess
import sys

import joblib
import pytest
import sklearn
from dask.distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skseqbio import HMMClassifier, SharedHMMClassifier
from skseqbio.hmm import scoring, training, workers
from tests.generated import CLASSIFIERS, as_two_streams, make_sequences

X, y = make_sequences(n_classes=8, n_each=4, noise=1.5)


@pytest.fixture
def tasks(monkeypatch):
    """Every list of tasks that training hands out, with the number of workers asked for."""
    seen = []

    def recording(calls, n_workers):
        seen.append((list(calls), n_workers))
        return workers.run(*seen[-1])

    monkeypatch.setattr(training, "run", recording)
    return seen


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_two_jobs_give_the_result_of_one(kind, monkeypatch, tasks):
    model = CLASSIFIERS[kind](3, covariance_pooling=0.5, random_state=0)
    expected = model.fit(as_two_streams(X), y).log_likelihood(as_two_streams(X))
    monkeypatch.setattr(workers, "_WORTH_WORKERS", 0)
    model.set_params(n_jobs=2).fit(as_two_streams(X), y)
    assert tasks[-1][1] == 2
    assert_allclose(model.log_likelihood(as_two_streams(X)), expected, rtol=1e-9)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_two_jobs_share_out_a_shared_models_samples(backend, monkeypatch):
    model = SharedHMMClassifier(3, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(workers, "_WORTH_WORKERS", 0)
    with joblib.parallel_config(backend=backend):
        model.set_params(n_jobs=2).fit(X, y)
        joined = model._join_as_fitted(model._read_as_fitted(X))
        assert [len(block) for block in model._vector_blocks(joined)] == [16, 16]
        assert_allclose(model.predict_proba(X), expected, rtol=1e-9)


def test_small_work_starts_no_workers(tasks):
    HMMClassifier(3, n_jobs=2).fit(X, y)
    assert [n_workers for _, n_workers in tasks] == [1]


@pytest.mark.parametrize("alignment", ["forward", "viterbi", "uniform"])
def test_little_working_memory_gives_smaller_batches_and_the_same_result(tasks, alignment):
    model = HMMClassifier(3, topology="left-right", alignment=alignment)
    expected = model.fit(X, y).log_likelihood(X)
    with sklearn.config_context(working_memory=0.01):
        assert max(frames.nbytes for _, frames, _ in scoring.batches(X, 4)) < 0.01 * 2**20 / 4
        assert_allclose(model.fit(X, y).log_likelihood(X), expected, rtol=1e-9)
    assert [len(calls) for calls, _ in tasks] == [1, 8]


def test_a_worker_imports_neither_scikit_learn_nor_scikit_image():
    modules = "skseqbio.hmm.supervector.learning, skseqbio.hmm.supervector.vectors"
    code = f"import sys, {modules}; print({{'sklearn', 'skimage'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_dask_cluster_gives_the_local_result(tasks):
    model = HMMClassifier(3, random_state=0)
    search = GridSearchCV(model, {"n_states": [1, 3]}, cv=2)
    expected = clone(model).fit(X, y).log_likelihood(X)
    expected_search = clone(search).fit(X, y).cv_results_["mean_test_score"]

    shared = SharedHMMClassifier(3, random_state=0)
    expected_shared = shared.fit(X, y).predict_proba(X)

    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        with get_task_stream() as ran:
            found = model.set_params(n_jobs=-1).fit(X, y).log_likelihood(X)
            calls, _ = tasks[-1]
            found_shared = shared.set_params(n_jobs=-1).fit(X, y).predict_proba(X)
        found_search = search.set_params(n_jobs=-1).fit(X, y).cv_results_["mean_test_score"]

    for name in ("train_batch", "_score_here", "_vectors"):
        assert any(name in task["key"] for task in ran.data)
    assert_allclose(found_shared, expected_shared, rtol=1e-9)
    assert_allclose(found, expected, rtol=1e-9)
    assert_allclose(found_search, expected_search)
    # No sequence travels twice, so each task holds only its own models'.
    sent = [[s for one in args[0] for s in one.sequences] for _, args, _ in calls]
    assert len(sent) == 2
    assert sum(map(len, sent)) == len(X)
