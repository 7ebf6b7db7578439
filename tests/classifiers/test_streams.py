import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skseqbio import FactorialHMMClassifier, HMMClassifier, ParallelHMMClassifier
from skseqbio.classifiers.parallel import by_spread, sum_rule, vote_rule
from tests.generated import as_two_streams, make_sequences
from tests.hmm.enumeration import enumerate_paths, flatten

PLAIN, y = make_sequences(noise=2)
X, PROBES = as_two_streams(PLAIN), as_two_streams(make_sequences(noise=4, seed=1)[0])
OPTIONS = {"n_states": 2, "random_state": 0}


def stream_log_likelihood(name, **options):
    model = HMMClassifier(**OPTIONS | options).fit([x[name] for x in X], y)
    return model.log_likelihood([x[name] for x in PROBES])


def test_the_plain_classifier_concatenates_streams_by_name():
    swapped = [{"b": x["b"], "a": x["a"]} for x in X]
    expected = HMMClassifier(**OPTIONS).fit(PLAIN, y).log_likelihood(PLAIN)
    assert_allclose(HMMClassifier(**OPTIONS).fit(X, y).log_likelihood(swapped), expected)


def test_the_streamed_model_is_the_joint_chain_with_a_product_of_emissions():
    model = FactorialHMMClassifier(**OPTIONS).fit(X, y)
    probe = {name: part[:5] for name, part in PROBES[0].items()}
    a, b = (
        stats.norm(model.means_[name][1], model.covariances_[name][1] ** 0.5)
        .logpdf(probe[name][:, None])
        .sum(axis=2)
        for name in "ab"
    )
    expected = enumerate_paths(
        flatten([model.startprob_[name][1] for name in "ab"]),
        flatten([model.transmat_[name][1] for name in "ab"]),
        (a[:, :, None] + b[:, None]).reshape(5, 4),
    )
    assert_allclose(model.log_likelihood([probe])[0, 1], expected.log_likelihood)
    assert_array_equal(model.decode([probe], [1])[0] @ [2, 1], expected.best_path)


@pytest.mark.parametrize("weights", [[2, 0.5], {"b": 0.5, "a": 2}])
def test_streamed_is_parallel_with_the_product_rule(weights):
    streamed = FactorialHMMClassifier(stream_weights=weights, **OPTIONS).fit(X, y)
    parallel = ParallelHMMClassifier(fusion="product", stream_weights=weights, **OPTIONS).fit(X, y)
    expected = 2 * stream_log_likelihood("a") + 0.5 * stream_log_likelihood("b")
    assert_allclose(streamed.log_likelihood(PROBES), expected)
    assert_allclose(parallel.decision_function(PROBES), streamed.decision_function(PROBES))


def test_parameters_can_be_set_for_one_stream():
    own = {"n_states": 3, "emission": "student"}
    model = ParallelHMMClassifier(stream_params={"b": own}, **OPTIONS).fit(X, y)
    expected = stream_log_likelihood("a") + stream_log_likelihood("b", **own)
    assert_allclose(model.log_likelihood(PROBES), expected)
    assert model.state_posteriors(PROBES)[0]["b"].shape == (len(PROBES[0]["b"]), 3)


def test_only_the_parallel_model_takes_streams_of_different_lengths():
    uneven = [{"a": x["a"], "b": x["b"][:10]} for x in as_two_streams(make_sequences()[0])]
    assert ParallelHMMClassifier(**OPTIONS).fit(uneven, y).score(uneven, y) == 1
    for kind in (HMMClassifier, FactorialHMMClassifier):
        with pytest.raises(ValueError, match=r"streams of X\[0\] differ in length"):
            kind().fit(uneven, y)


def test_a_probe_with_other_streams_is_refused():
    with pytest.raises(ValueError, match=r"X\[0\] is a dict of the streams \['a'\].*\['a', 'b'\]"):
        ParallelHMMClassifier(**OPTIONS).fit(X, y).predict([{"a": X[0]["a"]}])


@pytest.mark.parametrize("fusion", ["vote", "sum", "product"])
def test_prediction_follows_the_scores_and_a_missing_stream_has_no_say(fusion):
    model = ParallelHMMClassifier(fusion=fusion, **OPTIONS).fit(X, y)
    assert_array_equal(model.predict(PROBES), model.decision_function(PROBES).argmax(axis=1))
    assert_array_equal(model.predict(PROBES), model.predict_proba(PROBES).argmax(axis=1))
    blind = [{"a": x["a"], "b": x["b"] * np.nan} for x in PROBES]
    assert_array_equal(model.predict(blind), stream_log_likelihood("a").argmax(axis=1))


def test_a_majority_beats_the_sum_and_the_sum_settles_the_rest():
    majority = [[1, 0, 0], [1, 0, 0], [0, 9, 0]]
    split = [[1, 0, 0], [0, 2, 0], [0, 0, 3]]
    scores = np.stack([majority, split], axis=1).astype(float)
    assert sum_rule(scores, np.ones(3)).argmax(axis=1).tolist() == [1, 2]
    assert vote_rule(scores, np.ones(3)).argmax(axis=1).tolist() == [0, 2]
    assert vote_rule(scores, np.array([1.0, 0, 1])).argmax(axis=1).tolist() == [1, 2]


def test_with_two_streams_the_vote_is_the_sum():
    scores, weights = np.random.default_rng(0).normal(size=(2, 200, 4)), np.array([1, 0.3])
    assert_array_equal(vote_rule(scores, weights), sum_rule(scores, weights))


def test_between_two_classes_the_surer_stream_wins():
    margins = np.array([[[0, 3.0], [0, 40]], [[0, -2.0], [0, -50]]])
    assert sum_rule(by_spread(margins), np.ones(2)).argmax(axis=1).tolist() == [1, 0]


def test_size_normalisation_is_the_log_likelihood_per_frame_and_feature():
    samples = [{"narrow": frames[::2, :1], "wide": np.tile(frames, 3)} for frames in PLAIN]
    expected = 0
    for name, weight in {"narrow": 1, "wide": 2}.items():
        stream = [sample[name] for sample in samples]
        alone = HMMClassifier(**OPTIONS).fit(stream, y)
        n_values = np.array([[frames.size] for frames in stream])
        expected += weight * (alone.log_likelihood(stream) + alone.class_log_prior_) / n_values

    model = ParallelHMMClassifier(
        fusion="sum", normalization="size", stream_weights={"wide": 2}, **OPTIONS
    )
    assert_allclose(model.fit(samples, y).decision_function(samples), expected)
