"""Names, backgrounds, mistakes in the enrolment, and what a verdict rests on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio import CosineClassifier, Gallery, HMMClassifier, HMMSupervector, make_face_pipeline
from skseqbio.datasets import SkippedDataWarning, make_faces
from skseqbio.gallery import SamePersonWarning
from tests.gallery.people import PROBES, classifier, gallery_of, people, shared

BACKGROUND = range(50, 62)
STRANGERS = people(range(100, 140), n_each=1)[0]
each_method = pytest.mark.parametrize(
    "empty", [shared, lambda **options: Gallery(classifier(), **options)]
)


@pytest.mark.parametrize("typed", ["Zoë", "Zoe\u0308 ", "\ufeffZoë\xa0"])
def test_names_that_look_alike_are_one_person(typed):
    gallery = gallery_of([1]).enroll(people([0])[0], "Zoe\u0308").enroll(PROBES[:1], typed)
    assert gallery.counts == {"Zoe\u0308": 5, "person001": 4}
    assert gallery.remove(typed).labels == ["person001"]


@each_method
def test_one_person_and_a_background_verify_and_refuse_strangers(empty, tmp_path):
    empty().learn_background(*people(BACKGROUND)).save(tmp_path / "g")
    assert b"person05" not in (tmp_path / "g").read_bytes()
    gallery = Gallery.load(tmp_path / "g")
    assert (gallery.labels, gallery.n_background, gallery.threshold) == ([], 12, None)
    gallery.enroll(*people([0]))
    assert gallery.verify(people([0], seed=1)[0], "person000")
    assert gallery.identify(STRANGERS).count(None) >= 37
    assert set(gallery.identify(people(BACKGROUND, seed=1)[0])) <= {None, "person000"}


def test_with_a_background_nobody_changes_anothers_scores():
    alone, among = shared([0], BACKGROUND), shared(range(9), BACKGROUND)
    assert_allclose(alone.scores(PROBES)[:, 0], among.scores(PROBES)[:, 0], atol=1e-6)


def test_whoever_is_enrolled_leaves_the_background(tmp_path):
    gallery = shared([0], BACKGROUND)
    with pytest.warns(SkippedDataWarning, match="background"):
        gallery.enroll(*people([50], n_each=1))
    gallery.remove("person050").save(tmp_path / "g")
    assert gallery.n_background == 11
    assert people([50])[0][3].tobytes() not in (tmp_path / "g").read_bytes()
    with pytest.raises(ValueError, match="needs 5 people"):
        gallery.learn_background(*people(range(5)))
    assert gallery.n_background == 11


@each_method
def test_the_answers_depend_on_neither_the_order_nor_the_time_of_enrolment(empty, tmp_path):
    (X, y), stepwise = people(range(12)), empty()
    for indices in np.split(np.random.default_rng(0).permutation(48), [30, 47]):
        stepwise.enroll([X[i] for i in indices], [y[i] for i in indices]).save(tmp_path / "g")
        stepwise = Gallery.load(tmp_path / "g")
    at_once = empty().enroll(X, y)
    assert_array_equal(stepwise.scores(PROBES), at_once.scores(PROBES))
    assert stepwise.threshold == at_once.threshold


def test_a_newcomer_to_a_kept_model_is_treated_like_the_others(monkeypatch):
    gallery, at_once = shared(range(40)), shared(range(41))
    gallery.check_calibrated()
    with monkeypatch.context() as patch:
        patch.setattr(HMMSupervector, "fit", lambda *_: pytest.fail("It fitted."))
        X, y = people([40], seed=1)
        assert gallery.enroll(*people([40])).identify(X) == y
    assert_allclose(gallery.scores(X)[:, 40].mean(), at_once.scores(X)[:, 40].mean(), atol=0.1)
    # Nothing that was learned from a removed person is kept, nor a model that is outgrown.
    assert_array_equal(gallery.remove("person000").scores(X), shared(range(1, 41)).scores(X))
    gallery.enroll(*people(range(41, 46)))
    assert_array_equal(gallery.scores(X), shared(range(1, 46)).scores(X))


@each_method
def test_a_stranger_who_claims_their_best_match_is_refused(empty):
    gallery = empty().enroll(*people(range(12)))
    claims = [ranking[0].label for ranking in gallery.rank(STRANGERS)]
    accepted = [verdict.accepted for verdict in gallery.verify(STRANGERS, claims)]
    assert accepted == [answer is not None for answer in gallery.identify(STRANGERS)]
    assert sum(accepted) <= 4


@each_method
@pytest.mark.filterwarnings("ignore:These seem to be one person")
def test_a_claim_does_not_need_to_be_the_best_match(empty):
    gallery = empty(false_accept_rate=0.3).enroll(*people(range(24)))
    gallery.enroll(people([0], seed=7)[0], "twin")
    assert gallery.verify(PROBES[:1] * 2, ["person000", "twin"])


def test_a_group_gets_one_verdict_from_its_mean_scores():
    gallery, (X, y) = shared(range(8)), people([3, 1], seed=1)
    assert_allclose(gallery.scores(X, groups=y), gallery.scores(X).reshape(2, 4, -1).mean(axis=1))
    assert gallery.identify(X, groups=y) == ["person003", "person001"]
    assert list(map(bool, gallery.verify(X, "person001", groups=y))) == [False, True]
    with pytest.raises(ValueError, match="different names"):
        gallery.verify(X, y, groups="one")


@pytest.mark.parametrize("seed", [0, 7], ids=["the same samples", "other samples"])
def test_one_person_under_two_names_is_reported_and_lets_no_more_strangers_in(seed):
    gallery, (X, y) = shared(range(9)), people(range(9), seed=1)
    before = gallery.threshold
    with pytest.warns(SamePersonWarning, match="person000 and twin"):
        assert gallery.enroll(people([0], seed=seed)[0], "twin").threshold > 0.9 * before
    assert gallery.rename("twin", "person000").counts["person000"] == 8
    assert gallery.suspects == []
    assert np.mean(np.array(gallery.identify(X)) == y) > 0.9


def test_renaming_merges_with_what_others_have_saved(tmp_path):
    path = tmp_path / "g"
    gallery_of(range(3)).save(path)
    renamer, remover = Gallery.load(path).rename("person000", "ann"), Gallery.load(path)
    Gallery.load(path).enroll(*people([0], seed=3)).rename("person001", "bob").save(path)
    renamer.save(path)
    assert Gallery.load(path).counts == {"ann": 8, "bob": 4, "person002": 4}
    remover.remove("person001").save(path)
    assert Gallery.load(path).counts == {"ann": 8, "person002": 4}


def test_a_background_and_an_enrolment_by_two_writers_both_stay(tmp_path):
    shared([0]).save(tmp_path / "g")
    first, second, third = (Gallery.load(tmp_path / "g") for _ in range(3))
    first.learn_background(*people(BACKGROUND)).save(tmp_path / "g")
    second.enroll(*people([1])).save(tmp_path / "g")
    assert (len(second.labels), Gallery.load(tmp_path / "g").n_background) == (2, 12)
    with pytest.raises(FileExistsError, match="another background"):
        third.learn_background(*people(range(70, 75))).save(tmp_path / "g")


@pytest.mark.parametrize("preset", ["tuned", "paper"])
def test_a_blank_picture_is_not_enrolled(preset):
    gallery = Gallery(make_face_pipeline(preset))
    with pytest.raises(ValueError, match=r"X\[1\] is blank"):
        gallery.enroll([make_faces(1, 1).data[0], np.zeros((112, 92, 3))], "ann")
    assert gallery.labels == []


def test_padding_changes_no_score_and_one_bare_sequence_is_refused():
    gallery = gallery_of(range(6))
    padded = [np.vstack([x, np.full((60, 8), np.nan)]) for x in PROBES]
    assert_allclose(gallery.scores(padded), gallery.scores(PROBES))
    for call in (gallery.identify, lambda X: Gallery(classifier()).enroll(X, "ann")):
        with pytest.raises(ValueError, match=r"pass \[sequence\]"):
            call(PROBES[0])


def test_a_gallery_keeps_symbols(tmp_path):
    gallery = Gallery(HMMClassifier(2, emission="categorical"))
    gallery.enroll(["aaab" * 3, "abaa" * 3, "ccd" * 4, "dcc" * 4], [1, 1, 2, 2]).save(
        tmp_path / "g"
    )
    assert Gallery.load(tmp_path / "g").rank(["cdcc"])[0][0].label == 2


@each_method
def test_missing_frames_at_the_start_change_no_score(empty):
    gallery = empty().enroll(*people(range(6)))
    late = [np.vstack([np.full((90, 8), np.nan), x]) for x in PROBES]
    assert_array_equal(gallery.scores(late), gallery.scores(PROBES))


def test_gaps_within_a_probe_do_not_make_it_a_stranger():
    X, y = people(range(8), n_each=1, seed=1)
    with_a_gap = [np.vstack([x[:3], np.full((90, 8), np.nan), x[3:]]) for x in X]
    assert gallery_of(range(8)).identify(with_a_gap) == gallery_of(range(8)).identify(X) == y


def test_the_shared_models_score_is_a_cosine_classifiers_on_its_vectors():
    gallery, (X, y) = shared(range(32)), people(range(32))
    scores, vectors = gallery.scores(PROBES + X[:2]), gallery._scorer.embedding.steps.transform
    assert gallery._scorer.embedding.coordinates is not None
    expected = CosineClassifier().fit(vectors(X), y).decision_function(vectors(PROBES + X[:2]))
    assert_allclose(scores, expected, atol=1e-3)
