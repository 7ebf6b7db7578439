import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks.gait_accuracy import with_other_people
from benchmarks.gait_paper import fhmm_accuracy
from benchmarks.gait_protocols import kth, load_protocol
from benchmarks.training.walk_covariances import within_person_covariances
from skseqbio import (
    FactorialHMMClassifier,
    FDEITransformer,
    FriezeTransformer,
    GaitEnergyImage,
    SilhouetteCleaner,
    StreamUnion,
    WaveletApprox,
)
from skseqbio._stateless import split_stateless
from skseqbio.datasets import make_walkers
from skseqbio.evaluation import compare_estimators
from skseqbio.gait import split_cycles
from skseqbio.gait.whitening import GENERATED_COVARIANCES
from skseqbio.recipes.pipelines import make_gait_pipeline


@pytest.fixture(scope="module")
def walks():
    return make_walkers(8, 3)


@pytest.fixture(scope="module")
def fitted(walks):
    """The recipe, knowing each person by two walks."""
    enrolled = [i for i in range(24) if i % 3 != 2]
    return make_gait_pipeline().fit([walks.data[i] for i in enrolled], walks.target[enrolled])


def test_it_names_new_walks_and_survives_pickling(fitted, walks):
    probes = walks.data[2::3]
    assert_array_equal(fitted.predict(probes), walks.target[2::3])
    copy = pickle.loads(pickle.dumps(fitted))
    assert_allclose(copy.decision_function(probes[:1]), fitted.decision_function(probes)[:1])


def test_a_bag_misleads_the_energy_image_more_than_the_recipe(fitted, walks):
    laden = make_walkers(8, 2, bag=True)
    baseline = make_pipeline(SilhouetteCleaner(), GaitEnergyImage(), KNeighborsClassifier(1))
    baseline.fit(walks.data, walks.target)
    accuracy = fitted.score(laden.data, laden.target)
    assert accuracy >= 0.85
    assert accuracy > baseline.score(laden.data, laden.target) + 0.2


def test_generated_people_prepare_it_for_other_angles_and_clothes():
    plain = make_walkers(25, 2, n_frames=26, random_state=5)
    varied = make_walkers(25, 2, n_frames=26, angle=40, vary_clothes=True, random_state=5)
    X, probes = (make_gait_pipeline()[:3].transform(walks.data) for walks in (plain, varied))
    learner = make_gait_pipeline()[3:]
    with_prior = learner.fit(X, plain.target).score(probes, varied.target)
    learner.set_params(whiten__prior_weight=0)
    assert with_prior > learner.fit(X, plain.target).score(probes, varied.target) + 0.15


def test_the_shipped_covariances_are_those_of_todays_generator():
    fresh = within_person_covariances(n_batches=8, n_people_each=3)
    with np.load(GENERATED_COVARIANCES) as shipped:
        assert list(shipped) == list(fresh)
        for name, covariance in fresh.items():
            error = np.linalg.norm(covariance - shipped[name]) / np.linalg.norm(shipped[name])
            assert error < 0.6
    assert GENERATED_COVARIANCES.stat().st_size < 2_000_000


def test_strangers_score_lower_than_the_enrolled(fitted, walks):
    strangers = make_walkers(8, 1, random_state=1).data
    own, foreign = (fitted.decision_function(X).max(axis=1) for X in (walks.data[2::3], strangers))
    assert (own[:, None] > foreign).mean() > 0.95


@pytest.mark.parametrize("frames", [slice(10), np.full(30, 4)], ids=["half a stride", "standing"])
def test_a_walk_without_a_period_is_still_identified(fitted, walks, frames):
    probes = [walk[frames] for walk in walks.data[2::3]]
    assert fitted.score(probes, walks.target[2::3]) >= 0.5


def test_two_people_with_one_walk_each_are_enough(walks):
    pipeline = make_gait_pipeline().fit([walks.data[0], walks.data[3]], ["ann", "bob"])
    assert list(pipeline.predict(walks.data[1:3] + walks.data[4:6])) == ["ann", "ann", "bob", "bob"]


@pytest.mark.parametrize("n_frames", [1, 2, 5])
def test_walks_of_a_few_frames_fit_and_score(walks, n_frames):
    short = [walk[:n_frames] for walk in walks.data[:9:3]]
    pipeline = make_gait_pipeline().fit(short, ["ann", "bob", "cy"])
    assert list(pipeline.predict(short)) == ["ann", "bob", "cy"]
    assert np.isfinite(pipeline.decision_function(walks.data[:2])).all()


def test_another_frame_size_and_fewer_streams_need_no_other_change(walks):
    pipeline = make_gait_pipeline().set_params(clean__size=(48, 32), features__torso="drop")
    pipeline.fit(walks.data[:12:3], walks.target[:12:3])
    assert pipeline.score(walks.data[1:12:3], walks.target[1:12:3]) == 1


def test_stock_leave_one_out_runs_on_raw_walks(walks):
    scores = cross_val_score(
        make_gait_pipeline(), walks.data[:6], walks.target[:6], cv=LeaveOneOut()
    )
    assert scores.mean() == 1


def test_all_work_on_images_is_stateless():
    _, learner = split_stateless(make_gait_pipeline())
    assert list(learner.named_steps) == ["whiten", "hmm"]


def test_the_paper_preset_identifies_single_cycles():
    walks = make_walkers(4, 3, n_frames=70, noise=0.5)
    cycles, people, groups = split_cycles(SilhouetteCleaner().transform(walks.data), walks.target)
    train, test = np.flatnonzero(groups % 3 != 2), np.flatnonzero(groups % 3 == 2)
    pipeline = make_gait_pipeline("paper").fit([cycles[i] for i in train], people[train])
    assert pipeline.score([cycles[i] for i in test], people[test]) >= 0.75


def test_the_paper_preset_comes_near_the_papers_figure(real_folder):
    real_folder("casia_a")
    assert fhmm_accuracy("A-side-opposite") >= 72


def test_an_unknown_preset_is_refused():
    with pytest.raises(ValueError, match="preset must be"):
        make_gait_pipeline("best")


@pytest.mark.parametrize(
    ("protocol", "n_probes", "least"),
    [
        ("A-side", 80, 0.985),
        ("A-side-opposite", 80, 0.985),
        ("A-oblique-opposite", 80, 0.935),
        ("C-bag", 48, 0.975),
        ("C-slow-fast", 42, 0.975),
        ("A-side-oblique", 80, 0.52),
        ("A-oblique-side", 80, 0.78),
        ("C-fast-bag", 46, 0.975),
    ],
)
def test_accuracy_on_real_walks(real_folder, protocol, n_probes, least):
    real_folder("casia_a" if protocol.startswith("A") else "casia_c")
    result = measure(protocol)
    assert len(result.probes) == n_probes
    assert result.accuracy["recipe"] >= least


def measure(protocol):
    walks, people, folds = load_protocol(protocol)
    return compare_estimators({"recipe": make_gait_pipeline()}, walks, people, cv=folds)


def test_other_camera_angles_shoes_and_surfaces(real_file):
    real_file("usf_gait.npz")
    assert np.mean([measure(f"USF-{part}").accuracy["recipe"] for part in "ABDE"]) >= 0.6


def test_from_videos_of_other_paths_clothes_and_rooms(real_folder):
    real_folder("kth_conditions")
    _, people, conditions = kth()
    crossings = Counter(zip(people, conditions, strict=True))
    assert len(crossings) == 41
    assert sorted(crossings.values()) == [4] * 39 + [5, 6]  # Two videos do show more.
    for condition, least in {"d2": 0.58, "d3": 0.75, "d4": 0.75}.items():
        assert measure(f"KTH-{condition}").accuracy["recipe"] >= least
    alone, helped = with_other_people(n_draws=4)
    assert helped > alone + 2


def test_a_grid_search_over_a_hand_built_pipeline_on_real_walks(real_folder):
    real_folder("casia_a")
    walks, people, _ = load_protocol("A-side")
    features = StreamUnion(
        [
            ("frieze", make_pipeline(FDEITransformer(), FriezeTransformer())),
            ("wavelet", WaveletApprox(level=2)),
        ]
    )
    hmm = FactorialHMMClassifier(
        7, covariance_type="spherical", covariance_pooling=1.0, random_state=0
    )
    search = GridSearchCV(
        Pipeline([("features", features), ("hmm", hmm)]),
        {"features__wavelet__level": [2, 3]},
        cv=4,
        refit=False,
    )
    assert search.fit(SilhouetteCleaner().transform(walks), people).best_score_ >= 0.9
