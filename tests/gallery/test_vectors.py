"""Galleries of plain vectors, large galleries, and the use of every step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skseqbio import CosineClassifier, Gallery, HMMClassifier, make_gait_pipeline
from skseqbio.datasets import make_walkers
from skseqbio.gallery import scorers
from tests.gallery.people import classifier, people, vectors

X, y = vectors(range(12))
PROBES, TRUTH = vectors(range(12), n_each=1, seed=1)


@pytest.mark.parametrize(
    "pipeline", [CosineClassifier(), make_pipeline(PCA(20), CosineClassifier(0.5))], ids=repr
)
def test_a_gallery_scores_vectors_as_its_pipeline_does(pipeline, tmp_path):
    Gallery(pipeline).enroll(X, y).save(tmp_path / "g")
    gallery = Gallery.load(tmp_path / "g")
    assert_allclose(gallery.scores(PROBES), pipeline.fit(X, y).decision_function(PROBES), atol=1e-5)
    assert gallery.identify(PROBES) == TRUTH
    assert gallery.identify(vectors(range(100, 200), 1)[0]).count(None) >= 92


def test_a_global_choice_of_data_frames_changes_no_score():
    with config_context(transform_output="pandas"):
        scores = Gallery(CosineClassifier()).enroll(X, y).scores(PROBES)
    assert_array_equal(scores, Gallery(CosineClassifier()).enroll(X, y).scores(PROBES))


def test_one_person_may_have_more_vectors_than_they_have_features():
    assert Gallery(CosineClassifier()).enroll(vectors([0], 90)[0], "ann").counts == {"ann": 90}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (X[:2, :9], r"X\[0\] has shape \(9,\).*\(64,\)"),
        ([X[0], X[:2]], r"X\[1\] has shape \(2, 64\)"),
        (X[0], r"pass \[vector\]"),
        ([X[0] * np.nan], "NaN"),
        (pd.DataFrame(X[:2]).add_prefix("f").iloc[:, ::-1], "same order"),
    ],
)
def test_a_bad_vector_is_neither_enrolled_nor_scored(bad, message):
    gallery = Gallery(CosineClassifier()).enroll(pd.DataFrame(X).add_prefix("f"), y)
    for call in (gallery.scores, lambda X: gallery.enroll(X, "new")):
        with pytest.raises(ValueError, match=message):
            call(bad)
    assert len(gallery.labels) == 12


def test_the_gait_recipes_last_step_is_used():
    walks = make_walkers(3, 2, n_frames=30)
    streams, learner = make_gait_pipeline()[:3].transform(walks.data), make_gait_pipeline()[3:]

    def scores(**parameters):
        gallery = Gallery(make_gait_pipeline()[3:].set_params(**parameters))
        return gallery.enroll(streams[:5], walks.target[:5]).scores(streams)

    expected = learner.fit(streams[:5], walks.target[:5]).decision_function(streams)
    assert_allclose(scores(), expected, atol=1e-5)
    assert abs(scores(hmm__n_states=3) - expected).max() > 1e-4
    with pytest.raises(ValueError, match="n_states"):
        scores(hmm=HMMClassifier(n_states=-5))


@pytest.mark.filterwarnings("ignore:These seem to be one person")
@pytest.mark.parametrize("n_background", [0, 6])
@pytest.mark.parametrize(
    ("pipeline", "data"),
    [
        (SVC(class_weight={"person001": 2}), vectors),
        (GaussianNB(priors=[0.5, *[0.1] * 5]), vectors),
        (classifier(class_prior=[9, 1, 1, 1, 1, 1]), people),
        (classifier(class_prior={f"person00{n}": n + 1 for n in range(6)}), people),
    ],
)
def test_weights_and_priors_follow_the_people_who_are_held_out(pipeline, data, n_background):
    gallery = Gallery(pipeline).enroll(*data(range(6)))
    if n_background:
        gallery.learn_background(*data(range(50, 56)))
    assert gallery.threshold is not None
    assert gallery.rank(data([1], seed=1)[0])[0][0].label == "person001"


def test_a_class_weight_reaches_the_person_whom_it_names():
    for name in ("person000", "person007"):
        gallery = Gallery(SVC(C=1e-3, class_weight={name: 1000})).enroll(X, y)
        assert {best.label for (best,) in gallery.rank(PROBES, 1)} == {name}


@pytest.mark.filterwarnings("ignore:These seem to be one person")
class TestALargeGallery:
    N_PEOPLE = scorers.MAX_TRAINING_PEOPLE + 60

    @staticmethod
    def data(numbers, **options):
        return vectors(numbers, **{"n_each": 3, "width": 400, "noise": 1.5} | options)

    @pytest.fixture
    def gallery(self):
        return Gallery(CosineClassifier()).enroll(*self.data(range(self.N_PEOPLE)))

    def test_it_keeps_the_rate_and_treats_everyone_alike(self, gallery):
        strangers = self.data(range(1000, 3000), n_each=1)[0]
        assert np.mean([name is not None for name in gallery.identify(strangers)]) < 0.06
        own = gallery.scores(self.data(range(self.N_PEOPLE), n_each=1, seed=1)[0]).diagonal()
        seen = np.array(gallery._scorer.normaliser_of) == 1
        assert seen.sum() == self.N_PEOPLE // 3
        assert own[seen].mean() == pytest.approx(own[~seen].mean(), rel=0.05)

    def test_a_newcomer_is_tested_and_changes_no_other_score(self, gallery, tmp_path):
        probes = self.data(range(3), seed=1)[0]
        before = gallery.scores(probes)
        gallery.save(tmp_path / "g")
        twin = self.data([5], seed=2)[0]
        Gallery.load(tmp_path / "g").enroll(twin, "twin").save(tmp_path / "g")
        later = Gallery.load(tmp_path / "g")
        assert_allclose(later.scores(probes)[:, :-1], before, atol=1e-12)
        assert later.suspects == [("person005", "twin")]
        assert later.rename("twin", "person005").suspects == []

    def test_nothing_learned_from_a_removed_person_is_kept(self, gallery):
        probes = self.data(range(3), seed=1)[0]
        gallery.check_calibrated()
        label = gallery.labels[gallery._scorer.normaliser_of.index(1)]
        X, y = self.data(n for n in range(self.N_PEOPLE) if f"person{n:03}" != label)
        fresh = Gallery(CosineClassifier()).enroll(X, y)
        assert_array_equal(gallery.remove(label).scores(probes), fresh.scores(probes))
        assert gallery.threshold == fresh.threshold
