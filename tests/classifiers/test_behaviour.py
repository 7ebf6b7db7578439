import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone

from skseqbio import FactorialHMMClassifier, HMMClassifier, ParallelHMMClassifier
from skseqbio.datasets import SkippedDataWarning
from tests.generated import CLASSIFIERS, as_two_streams, make_sequences

X, y = make_sequences()
PROBES, _ = make_sequences(seed=1)


@pytest.fixture(params=CLASSIFIERS)
def make(request):
    return lambda *args, **options: CLASSIFIERS[request.param](*args, random_state=0, **options)


def make_timed_classes(differ_in, n_each, seed):
    """Classes that spend equal time in the same three states."""
    rng = np.random.default_rng(seed)
    means = 3 * np.array([[0, 0, 1, 0], [1, 0, 0, 1], [0, 1, 0, 0]])
    cycles = {
        "order": [np.repeat([0, 1, 2], 4), np.repeat([0, 2, 1], 4)],
        "duration": [np.repeat([0, 1, 2], 2), np.repeat([0, 1, 2], 8)],
    }[differ_in]
    labels = np.repeat([0, 1], n_each)
    paths = [np.roll(np.resize(cycles[label], 72), rng.integers(72)) for label in labels]
    return as_two_streams([means[path] + rng.normal(size=(72, 4)) * 0.6 for path in paths]), labels


@pytest.mark.parametrize("differ_in", ["order", "duration"])
@pytest.mark.parametrize("topology", ["ergodic", "cyclic"])
def test_time_structure_alone_tells_classes_apart(make, differ_in, topology):
    train, test = make_timed_classes(differ_in, 10, 0), make_timed_classes(differ_in, 100, 1)
    assert make(3, topology=topology).fit(*train).score(*test) > 0.95
    assert 0.35 < make(1).fit(*train).score(*test) < 0.65


@pytest.mark.parametrize("differ_in", ["order", "duration"])
@pytest.mark.parametrize("kind", ["plain", "streamed", "parallel"])
def test_time_structure_is_found_with_default_settings(kind, differ_in):
    train, test = make_timed_classes(differ_in, 10, 0), make_timed_classes(differ_in, 100, 1)
    assert CLASSIFIERS[kind](random_state=0).fit(*train).score(*test) > 0.95


@pytest.mark.parametrize(("name", "target"), [("japanese_vowels", 0.98), ("epilepsy", 0.96)])
def test_defaults_on_public_sequences(real_sequences, name, target):
    X_train, y_train, X_test, y_test = real_sequences(name)
    models = [HMMClassifier(random_state=seed).fit(X_train, y_train) for seed in range(5)]
    assert np.mean([model.score(X_test, y_test) for model in models]) >= target


def test_scores_and_probabilities_are_the_posterior_tempered_by_length():
    model = HMMClassifier(3, class_prior=[1, 1, 2], random_state=0).fit(X, y)
    joint = model.log_likelihood(PROBES) + np.log([0.25, 0.25, 0.5])
    expected = joint / [[len(x)] for x in PROBES]
    assert_allclose(model.decision_function(PROBES), expected)
    assert_allclose(model.predict_proba(PROBES), softmax(expected, axis=1))


@pytest.mark.parametrize(
    ("prior", "expected"), [({"a": 0.1, "b": 0.9}, "b"), ([9, 1], "a"), ("empirical", "b")]
)
def test_the_prior_decides_where_the_frames_cannot(make, prior, expected):
    model = make(2, class_prior=prior).fit([X[0]] * 3, ["a", "b", "b"], [2, 1, 1.001])
    assert model.predict(X[:1]) == [expected]


@pytest.mark.parametrize(
    ("labels", "nobody"),
    [(["a", "b"], ""), ([3, 5], -1), ([False, True], False), ([0, 1], 0), ([-1, 1], -1)],
)
def test_a_sample_without_a_value_is_left_out_and_gets_no_class(make, labels, nobody):
    empty, options = np.full((3, 4), np.nan), {"class_prior": [1, 9]}
    plain = make(2, **options).fit(X[:2], labels)
    with pytest.warns(SkippedDataWarning, match=r"X\[2\]"):
        model = make(2, **options).fit([*X[:2], empty], [*labels, labels[0]])
    assert_allclose(model.decision_function(X[:4]), plain.decision_function(X[:4]))
    assert model.predict([empty, X[1]]).tolist() == [nobody, labels[1]]
    assert model.decision_function([empty]) <= 0
    assert (model.predict_proba([empty])[0, 1] < 0.5) == (nobody in labels)


def test_a_weight_counts_a_sample_that_many_times(make):
    weights = np.random.default_rng(0).integers(4, size=len(X))
    repeated = np.repeat(np.arange(len(X)), weights)
    expected = make(3).fit([X[i] for i in repeated], y[repeated]).log_likelihood(PROBES)
    assert_allclose(make(3).fit(X, y, weights).log_likelihood(PROBES), expected)
    shares = np.full(len(X), 1 / len(X))
    plain = make(3).fit(X, y).log_likelihood(PROBES)
    assert_allclose(make(3).fit(X, y, shares).log_likelihood(PROBES), plain)


def test_a_one_state_mean_is_the_weighted_mean_of_the_frames():
    model = HMMClassifier(1).fit([[0.0, 2.0], [10.0]], [0, 0], sample_weight=[1.5, 7])
    assert_allclose(model.means_, (1.5 * 2 + 70) / 10)


def test_more_starts_never_lose_and_sometimes_gain(make):
    once, often = (make(5, n_init=n_init).fit(X, y).history_ for n_init in (1, 6))
    gains = np.array([b[-1] - a[-1] for a, b in zip(once, often, strict=True)])
    assert gains.min() > -1e-9
    assert gains.max() > 0.1


def test_the_three_alignments_score_ever_fewer_paths():
    forward, viterbi, uniform = (
        HMMClassifier(4, topology="left-right", alignment=alignment).fit(X, y)
        for alignment in ("forward", "viterbi", "uniform")
    )
    assert (forward.log_likelihood(PROBES) > viterbi.log_likelihood(PROBES) - 1e-9).all()
    assert (viterbi.log_likelihood(PROBES) > uniform.log_likelihood(PROBES) - 1e-9).all()
    assert uniform.decode([PROBES[0][:8]])[0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert_allclose(uniform.bic(X, y), forward.bic(X, y))


def test_a_state_that_cannot_be_reached_has_probability_zero():
    posteriors = HMMClassifier(3, topology="left-right").fit(X, y).state_posteriors(PROBES)[0]
    assert posteriors[0, 1] == posteriors[0, 2] == posteriors[1, 2] == 0


def test_a_model_for_each_sequence_is_a_nearest_neighbour_rule():
    order = np.random.default_rng(0).permutation(len(X))
    train, labels = [X[i] for i in order], y[order]
    model = HMMClassifier(3, model_per="sequence", random_state=0).fit(train, labels)
    each = HMMClassifier(3, random_state=0).fit(train, np.arange(len(X)))
    scores = each.log_likelihood(PROBES)
    expected = np.transpose([scores[:, labels == label].max(axis=1) for label in range(3)])
    assert_allclose(model.log_likelihood(PROBES), expected)
    assert_allclose(model.means_, each.means_)
    assert_array_equal(model.decode(PROBES)[0], each.decode(PROBES)[0])


def test_scoring_follows_parameters_that_the_user_assigns():
    model = HMMClassifier(2).fit([[0.0, 1, 2]], ["only"])
    model.startprob_, model.transmat_ = np.array([[1.0, 0]]), np.array([[[0, 1], [1.0, 0]]])
    model.means_[0], model.covariances_[0] = [[5], [7]], 1
    assert_allclose(model.log_likelihood([[5, 7, 6]]), -1.5 * np.log(2 * np.pi) - 0.5)
    model.transmat_ *= 2
    with pytest.raises(ValueError, match="transmat_ must hold probabilities"):
        model.predict([[5]])


def test_a_refit_leaves_no_attribute_of_the_earlier_model():
    model = HMMClassifier(2, n_mix=2, random_state=0).fit(X, y)
    assert model.weights_.shape == (3, 2, 2)
    assert not hasattr(model.set_params(n_mix=1).fit(X, y), "weights_")


def test_samples_have_the_form_of_the_training_data_and_belong_to_their_class(make):
    model = make(3).fit(as_two_streams(X), y)
    drawn = [model.sample(label, 50, random_state=0) for label in model.classes_]
    samples = [sample for sample, _ in drawn]
    assert {name: part.shape for name, part in samples[0].items()} == {"a": (50, 2), "b": (50, 2)}
    assert_array_equal(model.predict(samples), model.classes_)
    assert_array_equal(model.sample(0, 50, random_state=0)[0]["a"], samples[0]["a"])
    assert np.shape(drawn[0][1]) == np.shape(model.decode(samples)[0])
    with pytest.raises(ValueError, match="'nobody' is not one of"):
        model.sample("nobody", 5)


@pytest.mark.parametrize("kind", ["plain", "streamed", "parallel"])
def test_bic_finds_the_planted_number_of_states(kind):
    train = as_two_streams(make_sequences(n_each=30, noise=0.2)[0])
    labels = np.repeat([0, 1, 2], 30)
    models = [CLASSIFIERS[kind](n, random_state=0, n_init=2).fit(train, labels) for n in (2, 3, 6)]
    assert np.argmin([model.bic(train, labels) for model in models]) == 1


def test_exemplars_have_neither_samples_nor_bic():
    model = HMMClassifier(3, emission="exemplar", random_state=0).fit(X, y)
    with pytest.raises(ValueError, match=r"exemplar.*no sample"):
        model.sample(0, 5)
    with pytest.raises(ValueError, match=r"exemplar.*no bic"):
        model.bic(X, y)


def test_verbose_shows_a_progress_bar(make, capsys):
    make(2).fit(X, y)
    assert capsys.readouterr().err == ""
    make(2, verbose=1).fit(X, y)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (HMMClassifier(0), "n_states"),
        (HMMClassifier(emission="laplace"), "emission must be one of"),
        (HMMClassifier(covariance_pooling=1.5), "covariance_pooling"),
        (HMMClassifier(tol=np.nan), "tol"),
        (HMMClassifier(model_per="walk"), "model_per"),
        (HMMClassifier(class_prior=[1, 1]), "class_prior has shape"),
        (HMMClassifier(class_prior={0: 1}), r"no entry for the classes \[1, 2\]"),
        (HMMClassifier(emission="exemplar", n_mix=2), "n_mix=2 .* emission='exemplar'"),
        (HMMClassifier(emission="categorical", covariance_type="full"), "'full' .*'categorical'"),
        (HMMClassifier(2, topology=np.eye(2), alignment="uniform"), "'uniform' needs a topology"),
        (FactorialHMMClassifier(n_layers=3), "n_layers=3 .* combination='streamed'"),
        (FactorialHMMClassifier(inference="variational"), "'variational' .*'streamed'"),
        (FactorialHMMClassifier(combination="linear", emission="student"), "'student' .*'linear'"),
        (FactorialHMMClassifier(combination="linear", stream_weights=[1]), "stream_weights"),
        (FactorialHMMClassifier(combination="linear", alignment="uniform"), "'uniform' .*'linear'"),
        (FactorialHMMClassifier(stream_weights=[1, 2]), "stream_weights has shape"),
        (ParallelHMMClassifier(fusion="mean"), "fusion must be one of"),
        (ParallelHMMClassifier(stream_params={"typo": {}}), r"names \['typo'\]"),
        (ParallelHMMClassifier(stream_params={"sequence": {"n_jobs": 1}}), "n_jobs"),
    ],
)
def test_senseless_parameters_are_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(X, y)
