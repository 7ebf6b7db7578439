import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline

from benchmarks.face_protocols import (
    accuracies,
    half_split,
    leave_one_out_accuracy,
    orl,
    protocol_accuracies,
    spoilt,
)
from skseqbio import (
    FaceNormalizer,
    FactorialHMMClassifier,
    HMMClassifier,
    ParallelHMMClassifier,
    PatchDCT,
    SaliencyScanpath,
    make_face_pipeline,
)
from skseqbio.datasets import make_faces
from skseqbio.evaluation import leave_one_out_scores


@pytest.fixture(scope="module")
def faces():
    return make_faces(6, 4)


@pytest.fixture(scope="module")
def enrolled(faces):
    """All but each person's last picture."""
    kept = [i for i in range(24) if i % 4 != 3]
    return [faces.data[i] for i in kept], faces.target[kept]


@pytest.fixture(scope="module")
def fitted(enrolled):
    return make_face_pipeline().fit(*enrolled)


@pytest.fixture(scope="module")
def few_real_faces(real_folder):
    """Four pictures each of ORL's first four people."""
    real_folder("orl")
    kept = [i for i in range(40) if i % 10 < 4]
    return [orl().data[i] for i in kept], orl().target[kept]


def test_it_names_new_faces_and_survives_pickling(fitted, faces):
    probes = faces.data[3::4]
    assert_array_equal(fitted.predict(probes), faces.target[3::4])
    copy = pickle.loads(pickle.dumps(fitted))
    assert_allclose(copy.decision_function(probes[:1]), fitted.decision_function(probes)[:1])


def test_format_and_exposure_do_not_change_the_scores(fitted, faces):
    face = faces.data[3]
    copies = [face / 255, face.astype(np.uint16) * 100, np.dstack([face] * 3)]
    assert_allclose(fitted.decision_function(copies), fitted.decision_function([face] * 3))


def test_a_flat_image_has_finite_scores(fitted):
    assert np.isfinite(fitted.decision_function([np.zeros((30, 20)), np.ones((9, 9))])).all()


@pytest.mark.parametrize(
    "classifier", [HMMClassifier, FactorialHMMClassifier, ParallelHMMClassifier]
)
def test_every_classifier_fuses_what_with_where(classifier, enrolled, faces):
    hmm = classifier(24, variance_floor=0.3, tol=0.05, random_state=0)
    pipeline = make_face_pipeline().set_params(scan__positions=True, hmm=hmm).fit(*enrolled)
    assert pipeline.score(faces.data[3::4], faces.target[3::4]) >= 0.8


def test_the_paper_preset_is_well_above_chance(enrolled, faces):
    pipeline = make_face_pipeline("paper").fit(*enrolled)
    assert pipeline.score(faces.data[3::4], faces.target[3::4]) >= 0.5


def test_the_paper_preset_comes_near_the_papers_figure(real_folder):
    real_folder("orl")
    assert leave_one_out_accuracy(make_face_pipeline("paper")) >= 92


def test_an_unknown_preset_is_refused():
    with pytest.raises(ValueError, match="preset must be"):
        make_face_pipeline("best")


def test_stock_leave_one_out_on_real_faces(few_real_faces):
    pipeline = make_pipeline(
        FaceNormalizer(),
        SaliencyScanpath(),
        PatchDCT(n_coefficients=15),
        HMMClassifier(n_states=24, random_state=0),
    )
    assert cross_val_score(pipeline, *few_real_faces, cv=LeaveOneOut()).mean() >= 0.9


def test_fast_leave_one_out_equals_the_recipes_stock_folds(few_real_faces):
    X, y = few_real_faces
    scores = leave_one_out_scores(make_face_pipeline(), X, y)
    for probe in (0, 6, 15):
        stock = clone(make_face_pipeline()).fit(X[:probe] + X[probe + 1 :], np.delete(y, probe))
        assert_allclose(scores[probe], stock.decision_function([X[probe]])[0], rtol=1e-9)


def test_a_stock_grid_search_on_real_faces(few_real_faces):
    grid = {"hmm__n_states": [4, 12], "dct__n_coefficients": [6, 15], "scan__window_size": [9, 13]}
    search = GridSearchCV(make_face_pipeline(), grid, cv=2).fit(*few_real_faces)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_score_ >= 0.9


def test_accuracy_on_real_faces_plain_shifted_and_lit_from_the_side(real_folder):
    real_folder("orl")
    probes = [spoilt(name) for name in ("Unchanged", "Shift, edge repeated", "Side-light")]
    ((plain, shifted, lit),) = accuracies(make_face_pipeline(), [half_split()], probes)
    assert plain >= 99.5
    assert min(shifted, lit) >= 98


def test_a_quarter_of_the_saccades_loses_at_most_a_point(real_folder):
    real_folder("orl")
    assert protocol_accuracies(
        make_face_pipeline().set_params(scan__n_saccades=0.25), "ORL-half"
    ) >= [99]


@pytest.mark.parametrize(
    ("data", "protocol", "least"), [("orl", "ORL-one", 93), ("lfw", "LFW-cropped", 85)]
)
def test_accuracy_from_one_picture_and_on_news_photos(real_folder, data, protocol, least):
    real_folder(data)
    assert protocol_accuracies(make_face_pipeline(), protocol) >= [least]


@pytest.mark.filterwarnings("ignore:No face is in")
@pytest.mark.parametrize(
    ("data", "protocol", "least"), [("lfw", "LFW-whole", 80), ("caltech_faces", "Caltech", 97)]
)
def test_accuracy_on_uncropped_photographs(real_folder, data, protocol, least):
    real_folder(data)
    assert protocol_accuracies(make_face_pipeline(), protocol) >= [least]


def test_the_documented_slices_give_sequences_and_a_classifier(faces):
    recipe = make_face_pipeline()
    assert recipe[:3].transform(faces.data[:1])[0]["what"].shape[1] == recipe["dct"].n_coefficients
    assert list(recipe[3:].named_steps) == ["hmm"]


def test_the_recipe_on_all_of_orl_through_stock_model_selection(real_folder):
    real_folder("orl")
    X, y = orl().data, orl().target
    search = GridSearchCV(make_face_pipeline(), {"hmm__n_states": [2, 96]}, cv=2).fit(X, y)
    assert search.best_params_ == {"hmm__n_states": 96}
    assert cross_val_score(search.best_estimator_, X, y).mean() >= 0.99
