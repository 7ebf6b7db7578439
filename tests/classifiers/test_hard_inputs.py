"""Inputs that break other HMM libraries, under default settings, for every classifier."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from tests.generated import CLASSIFIERS, as_frames, make_sequences, with_gaps

X, y = make_sequences()
PROBES, _ = make_sequences(seed=1)
TOPOLOGIES = ["ergodic", "left-right", "cyclic"]


@pytest.fixture(params=CLASSIFIERS)
def make(request):
    def build(*args, **options):
        if request.param == "linear" and options.get("emission", "gaussian") != "gaussian":
            options["emission"] = "gaussian"
        return CLASSIFIERS[request.param](*args, random_state=0, **options)

    return build


def arrays(model, name):
    value = getattr(model, name)
    return list(value.values()) if isinstance(value, dict) else [value]


def assert_valid(model, probes):
    for name in ("startprob_", "transmat_"):
        for probabilities in arrays(model, name):
            assert_allclose(probabilities.sum(axis=-1), 1)
    assert np.isfinite(model.log_likelihood(probes)).all()
    assert_allclose(model.predict_proba(probes).sum(axis=1), 1)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_state_that_is_never_left_or_never_entered(make, topology):
    odd = [[5] * 20 + [9], [9] * 20 + [5]]
    model = make(3, topology=topology).fit(odd, ["five", "nine"])
    assert_valid(model, [*odd, [9, 5, 9, 7], [0]])
    assert model.predict(odd).tolist() == ["five", "nine"]


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("emission", ["gaussian", "student", "exemplar"])
@pytest.mark.parametrize("n_frames", [1, 3])
def test_fewer_frames_than_states_in_one_sequence_per_class(make, topology, emission, n_frames):
    short = [x[:n_frames] for x in X[::6]]
    model = make(5, topology=topology, emission=emission).fit(short, y[::6])
    assert_valid(model, PROBES)
    assert_array_equal(model.predict(short), y[::6])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"covariance_type": "spherical"},
        {"covariance_type": "full"},
        {"emission": "student"},
        {"emission": "exemplar"},
    ],
)
@pytest.mark.parametrize("value", [1, 1e4])
def test_a_column_that_only_the_probe_uses_decides_nothing(make, options, value):
    model = make(3, **options).fit([np.c_[x, np.zeros(len(x))] for x in X], y)
    assert_array_equal(model.predict([np.c_[x, np.full(len(x), value)] for x in PROBES]), y)


@pytest.mark.parametrize("covariance_type", ["diag", "full"])
def test_duplicate_frames_and_columns(make, covariance_type):
    def doubled(sequences):
        return [np.repeat(np.c_[x, x], 3, axis=0) for x in sequences]

    model = make(3, covariance_type=covariance_type).fit(doubled(X), y)
    assert_array_equal(model.predict(doubled(PROBES)), y)


def test_data_that_never_varies(make):
    assert_valid(make().fit([np.ones((5, 2))] * 2, [0, 1]), [np.ones((3, 2)), np.zeros((3, 2))])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_full_covariance_from_fewer_frames_than_features(make, dtype):
    few, labels = make_sequences(n_each=1, n_features=24, lengths=(10, 11))
    probes, truth = make_sequences(n_features=24, seed=1)
    model = make(3, covariance_type="full").fit([x.astype(dtype) for x in few], labels)
    assert_array_equal(model.predict(probes), truth)
    assert model.log_likelihood(probes).dtype == np.float64


@pytest.mark.parametrize("covariance_type", ["diag", "full"])
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e8), (np.array([1e6, 1, 1, 1]), 0)]
)
def test_units_change_only_the_jacobian(make, covariance_type, scale, offset):
    train, _ = make_sequences(lengths=(60, 80), noise=1.5)
    probes, _ = make_sequences(noise=1.5, seed=1)
    expected = make(3, covariance_type=covariance_type).fit(train, y).log_likelihood(probes)
    model = make(3, covariance_type=covariance_type).fit([x * scale + offset for x in train], y)
    found = model.log_likelihood([x * scale + offset for x in probes])
    jacobian = np.log(scale * np.ones(4)).sum() * np.array([[len(x)] for x in probes])
    assert_allclose(found + jacobian, expected, rtol=1e-5)


@pytest.mark.parametrize("kind", ["plain", "streamed", "parallel"])
def test_student_emission_names_the_right_class_despite_an_outlier_frame(kind):
    probes = [x.copy() for x in PROBES]
    for probe in probes:
        probe[5] += 50 * np.concatenate(X).std(axis=0)
    model = CLASSIFIERS[kind](3, topology="left-right", emission="student").fit(X, y)
    assert_array_equal(model.predict(probes), y)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_results_depend_on_neither_sample_order_nor_batch(make, topology):
    order = np.random.default_rng(0).permutation(len(X))
    model = make(4, topology=topology).fit(X, y)
    shuffled = make(4, topology=topology).fit([X[i] for i in order], y[order])
    expected = model.decision_function(PROBES)
    assert_array_equal(shuffled.decision_function(PROBES), expected)
    assert_allclose([model.decision_function([x])[0] for x in PROBES], expected, rtol=1e-10)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_class_gets_the_same_model_whatever_the_other_classes_are(make, topology):
    options = {"topology": topology, "variance_floor": 1e-6, "n_init": 2}
    others = [x[:9] for x in X[6:9]] + [np.concatenate(X[12:])]
    alone = make(4, **options).fit(X[:6], y[:6]).log_likelihood(PROBES)
    together = make(4, **options).fit(X[:6] + others, [0] * 6 + [1, 1, 1, 2])
    assert_allclose(together.log_likelihood(PROBES)[:, :1], alone, rtol=1e-9)


def test_reaching_the_iteration_limit_is_recorded_and_warned_of_once(make):
    with pytest.warns(ConvergenceWarning, match="3 of 3 models") as caught:
        model = make(5, max_iter=4, tol=0).fit(X, y)
    assert len(caught) == 1
    assert not model.converged_.any()
    assert [len(history) for history in model.history_] == model.n_iter_.tolist() == [4, 4, 4]
    assert make().fit(X, y).converged_.all()


@pytest.mark.parametrize("covariance_type", ["diag", "spherical", "full", "tied"])
def test_missing_values_are_marginalised(make, covariance_type):
    train = with_gaps(X)
    for sequence in train[:6]:
        sequence[:, 0] = np.nan
    model = make(3, covariance_type=covariance_type).fit(train, y)
    assert model.score(with_gaps(PROBES), y) > 0.9
    extended = [np.r_[x, np.full((4, 4), np.nan)] for x in PROBES]
    assert_allclose(model.log_likelihood(extended), model.log_likelihood(PROBES), rtol=1e-10)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (np.full((5, 4), np.inf), r"X\[2\] contains infinity"),
        (np.full((5, 4), 1e200), r"X\[2\] contains .* beyond"),
        (np.empty((0, 4)), r"X\[2\] is empty"),
        (
            np.ones((5, 3)),
            r"X\[2\] has 3 features \(shape \(5, 3\)\).*4\).*\(n_frames, n_features\)",
        ),
        (np.ones((4, 30)), r"X\[2\] has 30 features.*transposed"),
        (np.ones((5, 8, 8)), r"X\[2\] has shape \(5, 8, 8\).*into features"),
        ([[1, 2], [3]], r"X\[2\] cannot be read"),
        (np.ones((5, 4), complex), r"X\[2\] has dtype complex"),
        ({"a": np.ones((5, 4))}, r"X\[2\] is a dict"),
    ],
)
def test_a_bad_sample_is_named(make, sample, message):
    bad = [*X[:2], sample]
    with pytest.raises(ValueError, match=message):
        make(2).fit(bad, [0, 0, 1])
    with pytest.raises(ValueError, match=message):
        make(2).fit(X, y).predict(bad)


def test_named_columns_in_another_order_are_refused(make):
    frames = as_frames(X)
    swapped = [frames[0], frames[1].iloc[:, ::-1]]
    fitted = make(2).fit(frames, y)
    assert_allclose(fitted.log_likelihood(frames), fitted.log_likelihood(X))
    with pytest.raises(ValueError, match=r"X\[0\] has the columns \['sensor3'"):
        fitted.predict(swapped[1:])
    with pytest.raises(ValueError, match=r"X\[1\] has the columns"):
        make(2).fit(swapped, [0, 1])


def test_concatenated_frames_and_a_bare_sequence_are_explained(make):
    with pytest.raises(ValueError, match=r"shape \(4,\).*\(18,\).*\(n_frames, n_features\)"):
        make().fit(np.concatenate(X), y)
    with pytest.raises(ValueError, match=r"pass \[sequence\]"):
        make(2).fit(X, y).predict(X[0])


@pytest.mark.parametrize("kind", ["plain", "streamed", "parallel"])
@pytest.mark.parametrize(
    ("emission", "message"), [("exemplar", r"X\[1\] has NaN"), ("categorical", r"X\[1\] holds 0.5")]
)
def test_what_an_emission_cannot_read_is_named(kind, emission, message):
    good, bad = np.ones((3, 2)), np.array([[0.5, np.nan]])
    with pytest.raises(ValueError, match=message):
        CLASSIFIERS[kind](emission=emission).fit([good, bad], [0, 1])
    with pytest.raises(ValueError, match=message):
        CLASSIFIERS[kind](emission=emission).fit([good, 2 * good], [0, 1]).predict([good, bad])


def test_memory_follows_the_frames_not_the_padding(make):
    rng = np.random.default_rng(0)
    sequences = [rng.normal(size=(100_000, 2)), *rng.normal(size=(1000, 30, 2))]
    tracemalloc.start()
    try:
        model = make(2, tol=1).fit(sequences, np.arange(1001) % 2)
        assert np.isfinite(model.log_likelihood(sequences)).all()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6  # padded, the frames alone would take 1.6 GB
