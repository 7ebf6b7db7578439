import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import check_estimator

from benchmarks import ucr
from benchmarks.sequences import SIX_SETS, calibration_error
from skseqbio import Gallery, HMMSupervector, SharedHMMClassifier
from skseqbio.evaluation import leave_one_out_scores
from tests.generated import as_frames, as_two_streams, make_sequences, with_gaps

X, y = make_sequences()
PROBES, TRUTH = make_sequences(seed=1)
DESIGNS = [
    {},
    {"transitions": True},
    {"n_views": 0},
    {"n_views": 0, "transitions": True},
    {"relative_variances": True},
]


def small(**parameters):
    return SharedHMMClassifier(**{"n_states": 5, "n_views": 4, "random_state": 0} | parameters)


def accuracy(change, **parameters):
    """On new samples, after the same change to all."""
    model = SharedHMMClassifier(random_state=0, **parameters).fit(list(map(change, X)), y)
    return model.score(list(map(change, PROBES)), TRUTH)


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(("kind", "n_checks"), [(SharedHMMClassifier, 55), (HMMSupervector, 45)])
def test_passes_every_estimator_check(kind, n_checks):
    results = check_estimator(kind())
    assert Counter(result["status"] for result in results)["passed"] >= n_checks
    others = {result["check_name"] for result in results if result["status"] != "passed"}
    assert others <= {"check_array_api_input"}


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_a_vector_depends_on_neither_its_batch_nor_the_working_memory(design):
    probes = [*PROBES, *with_gaps(PROBES[:4]), PROBES[0][:1], np.tile(PROBES[1], (9, 1))]
    fitted = HMMSupervector(5, random_state=0, **design).fit(X)
    together = fitted.transform(probes)
    with sklearn.config_context(working_memory=0.1):
        in_small_batches = fitted.transform(probes[::-1])[::-1]
    for vectors in (np.vstack([fitted.transform([probe]) for probe in probes]), in_small_batches):
        assert_allclose(vectors, together, atol=1e-5)
        assert_allclose(vectors[: len(PROBES)], together[: len(PROBES)], atol=1e-7)


def test_the_transformer_needs_no_labels_and_feeds_any_classifier():
    pipeline = make_pipeline(HMMSupervector(random_state=0), LogisticRegression())
    assert pipeline.fit(X, y).score(PROBES, TRUTH) == 1
    unlabelled = HMMSupervector(random_state=0).set_output(transform="pandas").fit(X)
    assert_array_equal(unlabelled.transform(PROBES), pipeline[0].transform(PROBES))
    assert unlabelled.transform(PROBES).columns[0] == "hmmsupervector0"


def test_a_circle_is_told_from_its_reverse():
    rng = np.random.default_rng(0)

    def circle(direction):
        angle = rng.uniform(0, 7) + direction * 0.4 * np.arange(rng.integers(30, 60))
        return np.c_[np.cos(angle), np.sin(angle)] + 0.2 * rng.normal(size=(len(angle), 2))

    directions = [1, -1] * 25
    circles = list(map(circle, directions))
    for n_views, is_told in ((8, True), (0, False)):
        model = small(n_views=n_views).fit(circles[:10], directions[:10])
        assert (model.score(circles[10:], directions[10:]) == 1) == is_told


def test_the_order_of_samples_and_copies_for_weights_change_nothing():
    weights = np.arange(len(X)) % 3
    weighted = small().fit(X, y, sample_weight=weights)
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(len(X)), weights))
    repeated = small().fit([X[i] for i in copies], y[copies])
    assert_allclose(weighted.predict_proba(PROBES), repeated.predict_proba(PROBES), rtol=1e-9)
    assert not np.allclose(weighted.predict_proba(PROBES), small().fit(X, y).predict_proba(PROBES))
    assert small().fit(X, y, sample_weight=y > 0).classes_.tolist() == [1, 2]


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize(("gain", "offset"), [(1e-60, 0), (1e60, 0), (1, 1e8), ([1e6, 1, 1, 1], 0)])
def test_units_do_not_matter(design, gain, offset):
    expected = small(**design).fit(X, y).decision_function(PROBES)
    model = small(**design).fit([x * gain + offset for x in X], y)
    found = model.decision_function([x * gain + offset for x in PROBES])
    assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[:, 0] + 2 * x[:, 1],
        lambda x: x[:1],
        lambda x: x[::10],
        lambda x: np.hstack([x, x]).astype(np.float32),
        lambda x: np.round(x).astype(int),
        lambda x: np.c_[x, np.full(len(x), np.nan)],
        lambda x: with_gaps([x], 0.3, seed=len(x))[0],
        lambda x: pd.DataFrame(x),
    ],
    ids=["univariate", "one frame", "few", "copies", "whole", "no channel", "gaps", "DataFrame"],
)
def test_it_learns_from_awkward_samples(change):
    assert accuracy(change) >= 0.8


def test_gaps_in_probes_alone_are_marginalised():
    model = SharedHMMClassifier(random_state=0).fit(X, y)
    without_a_channel = [x * [np.nan, 1, 1, 1] for x in PROBES]
    assert model.score(with_gaps(PROBES, 0.4), TRUTH) == model.score(without_a_channel, TRUTH) == 1
    assert np.isfinite(model.predict_proba([np.full((5, 4), np.nan)])).all()


def test_padding_with_missing_frames_changes_nothing():
    def padded(samples):
        return np.array([np.vstack([x, np.full((60 - len(x), 4), np.nan)]) for x in samples])

    expected = small().fit(X, y).decision_function(PROBES)
    assert_allclose(small().fit(padded(X), y).decision_function(padded(PROBES)), expected)


def test_a_channel_that_never_varied_is_ignored_in_probes():
    model = small().fit([np.c_[x, np.full(len(x), 0.1)] for x in X], y)
    scores = [
        model.decision_function([np.c_[x, np.full(len(x), v)] for x in PROBES]) for v in (0.1, 9)
    ]
    assert_array_equal(*scores)
    assert np.isfinite(
        small().fit([np.ones((5, 2))] * 4, [0, 0, 1, 1]).predict_proba([X[0][:, :2]])
    ).all()


def test_a_channel_of_rare_events_counts():
    rng = np.random.default_rng(0)
    samples, labels = rng.normal(size=(40, 200, 2)) * [1, 0], np.arange(40) % 2
    samples[np.arange(40), rng.integers(200, size=40), 1] = 2 * labels - 1
    assert small().fit(samples[:20], labels[:20]).score(samples[20:], labels[20:]) == 1


@pytest.mark.parametrize("sentinel", [-9999, 9.97e36])
def test_a_sentinel_value_harms_no_class(sentinel):
    clean, labels = make_sequences(8, noise=1.0)
    probes, truth = make_sequences(8, noise=1.0, seed=1)
    for spoilt in (clean[0], probes[0]):
        spoilt[7] = sentinel
    assert SharedHMMClassifier(random_state=0).fit(clean, labels).score(probes, truth) == 1


def test_one_sample_a_class_and_one_class():
    model = SharedHMMClassifier(random_state=0).fit(X[::6], y[::6])
    assert model.score(PROBES, TRUTH) == 1
    assert 0.5 < model.predict_proba(PROBES).max(axis=1).mean() < 1
    assert small().fit(X[:3], ["ann"] * 3).predict_proba(PROBES[:1]).tolist() == [[1]]


def test_a_class_of_many_samples_does_not_draw_the_probes_of_others():
    samples, labels = make_sequences(30, n_each=12, noise=1.0)
    kept = np.flatnonzero(np.arange(360) % 12 < np.where(labels % 2, 12, 2))
    model = small(alpha=1.0).fit([samples[i] for i in kept], labels[kept])
    assert model.score(*make_sequences(30, n_each=2, noise=1.0, seed=1)) >= 0.8


def test_streams_of_equal_length_are_read_side_by_side():
    model = small().fit(as_two_streams(X), y)
    expected = small().fit(X, y).decision_function(PROBES)
    assert_allclose(model.decision_function(as_two_streams(PROBES)), expected)
    with pytest.raises(ValueError, match=r"streams of X\[0\] differ in length"):
        model.predict([{"a": X[0][:, :2], "b": X[0][3:, 2:]}])


def test_streams_of_other_lengths_both_count():
    rng = np.random.default_rng(0)
    labels = np.arange(48) % 4
    samples = [
        {"a": rng.normal(5 * (label % 2), size=20), "b": rng.normal(5 * (label // 2), size=(31, 2))}
        for label in labels
    ]
    model = SharedHMMClassifier(random_state=0).fit(samples[:24], labels[:24])
    assert model.score(samples[24:], labels[24:]) >= 0.95
    (found,) = model.explain(samples[:1])
    assert {name: part.shape for name, part in found.evidence.items()} == {
        "a": (20, 12, 20),
        "b": (31, 12, 20),
    }
    assert [part.shape for part in found.channel_evidence.values()] == [(20, 1), (31, 2)]
    for parts in (found.evidence, found.channel_evidence):
        assert_allclose(found.baseline + sum(map(np.sum, parts.values())), found.score, atol=1e-4)


TIME = np.arange(40)
CHANGES = {
    "level": lambda noise, label: noise + label,
    "spread": lambda noise, label: noise * (1 + label),
    "frequency": lambda noise, label: noise / 2 + np.sin((0.3 + 0.4 * label) * TIME + 9 * noise[0]),
    "trend": lambda noise, label: noise + (label - 0.5) * (TIME - 20) / 10,
}


@pytest.mark.parametrize("change", CHANGES)
def test_one_useful_channel_among_hundreds_is_found_and_named(change):
    samples, labels = list(np.random.default_rng(0).normal(size=(80, 40, 200))), np.arange(80) % 2
    for sample, label in zip(samples, labels, strict=True):
        sample[:, 171] = CHANGES[change](sample[:, 171], label)
    model = SharedHMMClassifier(random_state=0)
    assert peak_megabytes(lambda: model.fit(samples[:40], labels[:40])) < 150
    assert model.score(samples[40:], labels[40:]) >= 0.97
    for found in model.explain(samples[40:44]):
        assert found.channel_evidence.sum(axis=0).argmax() == 171


def spike(rng, height):
    return rng.normal(size=100) + height * (np.arange(100) == rng.integers(100))


def sine(rng, frequency):
    return np.sin(frequency * np.arange(100) + rng.uniform(0, 7))


DIFFERENCES = {
    "length": lambda rng, label: rng.normal(size=(rng.integers(100, 110) + 20 * label, 2)),
    "spike": lambda rng, label: spike(rng, 20 * 2**label),
    "quiet classes beside a loud one": lambda rng, label: rng.normal([1, 2, 9e3][label], 0.5, 100),
    "heavy tails": lambda rng, label: sine(rng, 0.3 + label / 5) + rng.standard_cauchy(100) / 4,
    "any amplitude": lambda rng, label: sine(rng, 0.3 + label / 20) * rng.lognormal(0, 3),
}


@pytest.mark.filterwarnings("ignore::skseqbio._errors.OutOfRangeWarning")
@pytest.mark.parametrize("difference", DIFFERENCES)
def test_classes_are_told_apart_by(difference):
    rng, labels = np.random.default_rng(0), np.arange(150) % 3
    samples = [DIFFERENCES[difference](rng, label) for label in labels]
    model = SharedHMMClassifier(random_state=0).fit(samples[:60], labels[:60])
    assert model.score(samples[60:], labels[60:]) >= 0.95
    (found,) = model.explain(samples[-1:])
    assert_allclose(found.baseline + found.channel_evidence.sum(), found.score, atol=1e-4)


def test_balanced_weights_restore_a_rare_class_and_probabilities_hold_without_them():
    rng = np.random.default_rng(0)
    labels, truth = np.repeat([0, 1], [150, 15]), np.repeat([0, 1], 300)
    samples, probes = (
        [sine(rng, 0.3 + 0.02 * label) + rng.normal(size=100) for label in own]
        for own in (labels, truth)
    )
    balanced = SharedHMMClassifier(class_weight="balanced", random_state=0).fit(samples, labels)
    plain = SharedHMMClassifier(random_state=0).fit(samples, labels).predict_proba(probes)
    for answers in (balanced.predict(probes), (plain / [150, 15]).argmax(axis=1)):
        common, rare = recall_score(truth, answers, average=None)
        assert min(common, rare) > max(0.7, common - 0.15)
    mean_of_the_rare = np.average(plain[:, 1], weights=np.where(truth, 15, 150))
    assert_allclose(mean_of_the_rare, 15 / 165, atol=0.025)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 2: 0.5}, {1: 0}], ids=str)
def test_class_weights_are_sample_weights(class_weight):
    weights = compute_sample_weight(class_weight, y[3:])
    expected = small().fit(X[3:], y[3:], sample_weight=weights).predict_proba(PROBES)
    found = small(class_weight=class_weight).fit(X[3:], y[3:]).predict_proba(PROBES)
    assert_allclose(found, expected, atol=1e-5)


def test_memory_follows_the_frames_of_one_very_long_sequence():
    samples, labels = make_sequences(n_each=100)
    samples[0] = np.resize(samples[0], (100_000, 4))
    model = SharedHMMClassifier(random_state=0)
    assert peak_megabytes(lambda: model.fit(samples, labels)) < 250
    assert model.score(PROBES, TRUTH) == 1


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_the_evidence_adds_up_to_the_score(design):
    model = small(**design).fit(X, y)
    probes = [*PROBES[::5], *with_gaps(PROBES[:2]), np.vstack([X[0], [np.nan] * 4]), X[0][:1]]
    scores, asked = model.decision_function(probes), np.arange(len(probes)) % 3
    for found, probe, row, label in zip(
        model.explain(probes, asked), probes, scores, asked, strict=True
    ):
        assert found.evidence.shape == (len(probe), design.get("n_views", 4) or 1, 5)
        assert (found.label, found.score) == (label, row[label])
        assert_allclose(found.baseline + found.evidence.sum(), row[label], atol=1e-4)
        assert found.channel_evidence.shape == probe.shape
        by_frame = found.evidence.sum(axis=(1, 2))
        assert_allclose(found.channel_evidence.sum(axis=1), by_frame, atol=1e-5)
    assert [found.label for found in model.explain(probes)] == model.predict(probes).tolist()


def test_the_evidence_points_to_the_moment_that_tells():
    rng = np.random.default_rng(0)
    samples, labels = rng.normal(size=(60, 100, 2)), np.arange(60) % 2
    samples[labels == 1, 60:70, 0] += 4
    model = SharedHMMClassifier(random_state=0).fit(samples[:40], labels[:40])
    for found in model.explain(samples[41::2]):
        assert found.label == 1
        assert found.evidence.reshape(10, -1).sum(axis=1).argmax() in (6, 7)


def test_stock_model_selection_and_our_leave_one_out_agree():
    samples, labels = make_sequences(n_each=3)
    assert cross_val_score(small(), samples, labels, cv=LeaveOneOut()).mean() == 1
    assert GridSearchCV(small(), {"n_states": [1, 3]}, cv=3).fit(samples, labels).best_score_ == 1
    stock = small().fit(samples[1:], labels[1:]).decision_function(samples[:1])
    assert_allclose(leave_one_out_scores(small(), samples, labels)[:1], stock)


def test_it_survives_pickle_skops_and_a_saved_gallery(tmp_path):
    names = np.array(["001", "010", "Zoë"])
    model = small().fit(X, names[y])
    assert pickle.loads(pickle.dumps(model)).predict(PROBES).tolist() == names[TRUTH].tolist()
    dumped = skops.io.dumps(model)
    loaded = skops.io.loads(dumped, trusted=skops.io.get_untrusted_types(data=dumped))
    assert_array_equal(loaded.predict_proba(PROBES), model.predict_proba(PROBES))
    Gallery(small()).enroll(X, names[y]).save(tmp_path / "file")
    ranked = Gallery.load(tmp_path / "file").rank(PROBES, 1)
    assert [matches[0].label for matches in ranked] == names[TRUTH].tolist()


@pytest.mark.parametrize(
    "bad",
    [
        {"n_states": 0},
        {"n_views": -1},
        {"transitions": "no"},
        {"alpha": 0},
        {"alpha": "x"},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"class_weight": dict.fromkeys(range(3), 0)},
    ],
)
def test_a_bad_parameter_is_named_and_leaves_no_old_fit(bad):
    model = small().fit(X, y)
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        model.set_params(**bad).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_bad_samples_are_named():
    model = small().fit(as_frames(X), y)
    with pytest.raises(ValueError, match=r"X\[1\] has 3 features"):
        model.predict([X[0], X[1][:, :3]])
    with pytest.raises(ValueError, match=r"X\[0\] has the columns"):
        model.predict([as_frames(X)[0].iloc[:, ::-1]])
    with pytest.raises(ValueError, match=r"X\[2\] contains infinity"):
        clone(model).fit([*X[:2], X[2] * np.inf], y[:3])
    with pytest.raises(ValueError, match="not one of the fitted classes"):
        model.explain(X[:1], [7])


def test_accuracy_and_calibration_on_six_public_sets(real_sequences):
    accuracies, errors = [], []
    for name in SIX_SETS:
        X_train, y_train, X_test, y_test = real_sequences(name)
        model = SharedHMMClassifier(random_state=0).fit(X_train, y_train)
        probabilities = model.predict_proba(X_test)
        is_right = model.classes_[probabilities.argmax(axis=1)] == y_test
        accuracies.append(is_right.mean())
        errors.append(calibration_error(probabilities.max(axis=1), is_right))
    assert np.mean(accuracies) >= 0.91
    assert np.mean(errors) <= 0.05


@pytest.mark.parametrize(
    ("name", "least"), [("japanese_vowels", 0.986), ("pen_digits", 0.983), ("signers", 0.99)]
)
def test_accuracy_on_speakers_digits_and_signers(real_sequences, name, least):
    X_train, y_train, X_test, y_test = real_sequences(name)
    assert SharedHMMClassifier(random_state=0).fit(X_train, y_train).score(X_test, y_test) >= least


def test_accuracy_on_the_ucr_archive_passes_hive_cote_2(real_folder):
    real_folder("ucr")
    table = ucr.results(n_seeds=1)
    leads = table[ucr.OURS] - table[ucr.BEST]
    assert leads[table.is_held_out].mean() > 0 < leads.mean()
    assert leads.min() > -20
