import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from skseqbio import (
    FactorialHMMClassifier,
    FrameWise,
    FriezeTransformer,
    GaitEnergyImage,
    HMMClassifier,
    LikelihoodEmbedding,
    ParallelHMMClassifier,
    PatchDCT,
    RasterScan,
    SilhouetteCleaner,
    StreamUnion,
    make_face_pipeline,
    make_gait_pipeline,
)
from skseqbio.datasets import make_faces, make_walkers, sequences_from_table
from skseqbio.gallery import Gallery, GalleryTooSmallError
from tests.gallery.people import PROBES, classifier, gallery_of, people
from tests.generated import as_frames


@pytest.fixture
def fits(monkeypatch):
    """The labels of each fit of an HMMClassifier."""
    seen, fit = [], HMMClassifier.fit

    def spy(self, X, y):
        seen.append(set(y))
        return fit(self, X, y)

    monkeypatch.setattr(HMMClassifier, "fit", spy)
    return seen


def test_enrolled_people_are_named_and_strangers_refused_at_about_the_rate_asked():
    gallery = gallery_of(range(30), false_accept_rate=0.1)
    X, y = people(range(30), seed=1)
    assert np.mean([a == b for a, b in zip(gallery.identify(X), y, strict=True)]) > 0.95
    strangers = gallery.identify(people(range(100, 600), n_each=1)[0])
    assert 0 < np.mean([answer is not None for answer in strangers]) <= 0.1


def test_enrolling_in_steps_and_removing_equal_a_fresh_fit():
    first, second = people(range(6)), people([2, 7], seed=5)
    stepwise = Gallery(classifier()).enroll(*first).enroll(*people([9]))
    stepwise.identify(PROBES)
    stepwise.enroll(*second).remove("person009")
    X, y = first[0] + second[0], first[1] + second[1]
    fresh = Gallery(classifier()).enroll(X, y)
    assert_array_equal(stepwise.scores(PROBES), fresh.scores(PROBES))
    assert stepwise.threshold == fresh.threshold
    assert stepwise.counts["person002"] == 8
    stock = classifier().fit(X, y).decision_function(PROBES)
    assert_array_equal(stepwise.scores(PROBES).argsort(), stock.argsort())


def test_fitting_and_calibration_wait_for_an_answer_and_run_once(fits):
    gallery = gallery_of(range(7)).remove("person006")
    assert fits == []
    gallery.rank(PROBES)
    assert len(fits) == 1
    gallery.identify(PROBES)
    done = len(fits)
    gallery.false_accept_rate = 0.2
    gallery.verify(PROBES, "person000")
    assert len(fits) == done > 1


def test_impostors_are_held_out_of_every_step_that_learns(monkeypatch):
    X, y = people(range(6))
    owner = {frames[0, 0]: label for frames, label in zip(X, y, strict=True)}
    scored = []

    def fit(self, frames, labels=None, fit=StandardScaler.fit):
        self.people = {owner[value] for value in frames[:, 0] if value in owner}
        return fit(self, frames)

    def transform(self, frames, transform=StandardScaler.transform):
        scored.extend(v for v in frames[:, 0] if v in owner and owner[v] not in self.people)
        return transform(self, frames)

    monkeypatch.setattr(StandardScaler, "fit", fit)
    monkeypatch.setattr(StandardScaler, "transform", transform)
    assert Gallery(make_pipeline(FrameWise(StandardScaler()), classifier())).enroll(X, y).threshold
    assert set(scored) == set(owner)


def test_rank_gives_names_with_falling_scores():
    gallery = gallery_of(range(6))
    ranking = gallery.rank(PROBES, k=3)
    assert [matches[0].label for matches in ranking] == ["person000", "person001", "person002"]
    expected = -np.sort(-gallery.scores(PROBES))[:, :3]
    assert_array_equal([[match.score for match in matches] for matches in ranking], expected)
    assert len(gallery.rank(PROBES, k=99)[0]) == 6
    assert_allclose(gallery.scores(PROBES[1:2])[0], gallery.scores(PROBES)[1])


def test_a_refused_claim_is_false_alone_and_in_its_list():
    gallery = gallery_of(range(10))
    verdicts = gallery.verify(PROBES, ["person000", "person005", "person002"])
    assert [bool(verdict) for verdict in verdicts] == [True, False, True]
    assert verdicts[1] == ("person005", gallery.scores(PROBES)[1, 5], False)
    assert not verdicts
    assert gallery.verify(PROBES[:1], "person000")
    with pytest.raises(ValueError, match="'nobody' is not enrolled"):
        gallery.verify(PROBES, "nobody")


@pytest.mark.parametrize(("n_people", "n_each"), [(1, 1), (2, 1), (3, 1), (4, 10)])
def test_a_small_gallery_says_so_and_gives_ranks_only(n_people, n_each, tmp_path):
    Gallery(classifier()).enroll(*people(range(n_people), n_each)).save(tmp_path / "g")
    gallery = Gallery.load(tmp_path / "g")
    assert gallery.threshold is None
    assert gallery.rank(PROBES)[0][0].label == "person000"
    assert np.isfinite(gallery.scores(PROBES)).all()
    message = f"ranks only.*takes 5 people.*can test {n_people}"
    with pytest.raises(GalleryTooSmallError, match=message):
        gallery.identify(PROBES)
    with pytest.raises(GalleryTooSmallError):
        gallery.verify(PROBES, "person000")


def test_a_probe_with_nothing_observed_is_nobody():
    assert gallery_of(range(6)).identify([np.full((5, 8), np.nan)]) == [None]


@pytest.mark.parametrize(
    "labels",
    [
        [257, 1],
        ["010", "001"],
        ["Zoë", "=1+1"],
        [1, "1"],
        [0.5, 2**70],
        ["a", "a\0"],
        [True, False],
    ],
)
def test_labels_come_back_as_given_also_after_saving(labels, tmp_path):
    gallery = Gallery(classifier()).enroll(people(range(2), 1)[0], labels)
    gallery.save(tmp_path / "g")
    for each in (gallery, Gallery.load(tmp_path / "g")):
        answers = [matches[0].label for matches in each.rank(PROBES[:2])]
        assert list(map(repr, answers)) == list(map(repr, labels))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([PROBES[0], np.ones((4, 3))], "new", r"X\[1\] has 3 features"),
        ([PROBES[0], np.full((4, 8), np.inf)], "new", r"X\[1\] contains infinity"),
        ([{"a": PROBES[0]}], "new", "dict of the streams"),
        (PROBES, ["a", "b"], "3 samples"),
        (PROBES[:1], [None], "text or a finite number"),
        (PROBES[:1], [np.nan], "text or a finite number"),
    ],
)
def test_a_bad_enrolment_adds_nothing(X, y, message):
    gallery = gallery_of(range(2))
    with pytest.raises(ValueError, match=message):
        gallery.enroll(X, y)
    assert gallery.counts == {"person000": 4, "person001": 4}


def test_later_changes_to_the_callers_objects_do_not_reach_the_gallery():
    (X, y), pipeline = people(range(3)), classifier()
    gallery = Gallery(pipeline).enroll(X, y)
    X[0][:] = 99
    pipeline.set_params(n_states=1)
    assert_array_equal(gallery.scores(PROBES), gallery_of(range(3)).scores(PROBES))
    assert_array_equal(pickle.loads(pickle.dumps(gallery)).scores(PROBES), gallery.scores(PROBES))


def test_misuse_gets_a_clear_error():
    with pytest.raises(ValueError, match="empty"):
        Gallery(classifier()).rank(PROBES)
    with pytest.raises(ValueError, match="not enrolled"):
        gallery_of([0]).remove("nobody")
    with pytest.raises(ValueError, match="between 0 and 1"):
        Gallery(classifier(), false_accept_rate=5)


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        (make_pipeline(FunctionTransformer(lambda X: X), classifier()), "FunctionTransformer"),
        (KNeighborsClassifier(metric=lambda a, b: 0), "KNeighborsClassifier's metric"),
        (type("HMMClassifier", (HMMClassifier,), {})(), "could not save"),
        (make_pipeline(SilhouetteCleaner()), "ends in one"),
        (
            make_pipeline(
                StreamUnion([("a", make_pipeline(RasterScan(), PatchDCT(), FrameWise(PCA())))]),
                classifier(),
            ),
            "keep the photographs",
        ),
    ],
)
def test_a_pipeline_that_could_not_be_saved_is_refused_before_any_work(pipeline, message):
    with pytest.raises(ValueError, match=message):
        Gallery(pipeline)


def sequences():
    return people(range(3), 3)


def streams():
    X, y = sequences()
    return [{"b": x[:, :3].astype(np.float32), "a": x[:, 3]} for x in X], y


def table():
    X, y = sequences()
    return np.array([x[0] for x in X]), y


def walks():
    bunch = make_walkers(3, 2)
    return bunch.data, bunch.target


def faces():
    bunch = make_faces(3, 2)
    return bunch.data, bunch.target


LEARNING_UNION = StreamUnion([("a", make_pipeline(FriezeTransformer(), FrameWise(PCA(4))))])


@pytest.mark.parametrize(
    ("pipeline", "make_data"),
    [
        (make_gait_pipeline(), walks),
        (make_face_pipeline(), faces),
        (make_pipeline(SilhouetteCleaner(), GaitEnergyImage(), KNeighborsClassifier(1)), walks),
        (make_pipeline(SilhouetteCleaner(), LEARNING_UNION, classifier()), walks),
        (classifier(topology=np.triu(np.ones((2, 2), dtype=bool)), random_state=None), sequences),
        (classifier(n_states=1), table),
        (make_pipeline(LikelihoodEmbedding(), StandardScaler(), SVC()), sequences),
        (FactorialHMMClassifier(n_states=2), streams),
        (ParallelHMMClassifier(n_states=2, stream_params={"a": {"n_states": 1}}), streams),
    ],
)
def test_any_of_our_pipelines_answers_as_itself_before_and_after_saving(
    pipeline, make_data, tmp_path
):
    X, y = make_data()
    gallery = Gallery(pipeline).enroll(X, y)
    gallery.save(tmp_path / "g")
    loaded = Gallery.load(tmp_path / "g")
    assert_array_equal(loaded.scores(X), gallery.scores(X))
    seeds = {key: 0 for key in pipeline.get_params() if key.endswith("random_state")}
    stock = clone(pipeline).set_params(**seeds)
    assert repr(loaded.pipeline) == repr(stock)
    assert [matches[0].label for matches in loaded.rank(X)] == list(stock.fit(X, y).predict(X))


def test_known_samples_are_passed_over_on_request():
    gallery = gallery_of([0]).enroll(*people([0, 1, 1], n_each=5), skip_known=True)
    assert gallery.counts == {"person000": 5, "person001": 5}


@pytest.mark.parametrize("container", [iter, pd.Series])
@pytest.mark.filterwarnings("ignore::skseqbio.datasets.OutOfRangeWarning")
def test_probes_of_another_sampling_rate_are_resampled_in_any_container(container):
    def recorded_at(rate, X):
        tables = [t.assign(id=n, time=t.index / rate) for n, t in enumerate(as_frames(X))]
        return sequences_from_table(pd.concat(tables), sample="id").data

    X, y = people(range(3))
    gallery, probes = Gallery(classifier()).enroll(recorded_at(50, X), y), recorded_at(25, PROBES)
    assert gallery.rate == 50
    assert_array_equal(gallery.scores(container(probes)), gallery.scores(probes))
