import sys

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from skseqbio import (
    FactorialHMMClassifier,
    HMMClassifier,
    ParallelHMMClassifier,
    SharedHMMClassifier,
    StreamUnion,
    make_face_pipeline,
)
from skseqbio.datasets import make_faces, make_walkers
from skseqbio.evaluation import (
    CMSDisplay,
    ScoreDistributionDisplay,
    plot_evidence,
    plot_fdei,
    plot_frieze,
    plot_scanpath,
    plot_states,
    plot_walk,
)
from skseqbio.face import RasterScan, SaliencyScanpath, saliency_map
from skseqbio.gait import FDEITransformer, SilhouetteCleaner
from tests.generated import as_frames, make_sequences

CASE = ["a", "b", "b"], [[3, 0], [2, 1], [-np.inf, 4]], ["a", "b"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def walk():
    return np.asarray(SilhouetteCleaner().transform(make_walkers(1, 1).data)[0])


def test_cms_curves_share_axes_and_their_names_stay_text():
    first = CMSDisplay.from_predictions(*CASE, name=r"$\oops$")
    second = CMSDisplay([0.5, 0.75, 1], name="other").plot(first.ax_, max_rank=2)
    assert_allclose(first.line_.get_xydata(), [[1, 2 / 3], [2, 1]])
    assert_allclose(second.line_.get_xydata(), [[1, 0.5], [2, 0.75]])
    second.figure_.canvas.draw()
    legend = [text.get_text() for text in first.ax_.get_legend().get_texts()]
    assert legend == [r"$\oops$ (rank 1: 66.7%)", "other (rank 1: 50.0%)"]


def test_a_display_scores_probes_with_a_fitted_two_class_estimator():
    model = LinearDiscriminantAnalysis().fit([[0], [1], [8], [9]], list("aabb"))
    assert_allclose(CMSDisplay.from_estimator(model, [[0], [9]], ["a", "a"]).cms, [0.5, 1])


def test_score_histograms_hold_the_shares_of_finite_scores():
    display = ScoreDistributionDisplay.from_predictions(*CASE, bins=2)
    impostor, genuine = (patch.get_data().values for patch in display.ax_.patches)
    assert_allclose([impostor, genuine], [[1 / 3, 1 / 3], [1 / 3, 2 / 3]])
    assert display.ax_.lines[0].get_xdata()[0] == 2


@pytest.mark.parametrize("length", [None, 3, 1])
def test_strips_show_the_frames_that_their_ticks_name(walk, length):
    walk = walk[:length]
    for plot, frames in ((plot_walk, walk), (plot_fdei, FDEITransformer().transform([walk])[0])):
        ax = plot(walk, n_frames=5)
        shown = [int(label.get_text()) for label in ax.get_xticklabels()]
        assert len(set(shown)) == (length or 5)
        assert_allclose(ax.images[0].get_array(), np.hstack(frames[shown]))


def test_the_frieze_has_time_across_and_height_down(walk):
    assert_allclose(plot_frieze(walk).images[0].get_array(), walk.sum(axis=2).T, rtol=1e-5)


@pytest.mark.parametrize("scan", [SaliencyScanpath(), RasterScan()])
def test_the_scanpath_lies_over_the_saliency_map(scan):
    (face,) = make_faces(1, 1).data
    ax = plot_scanpath(face, scan, n_saccades=6)
    assert_array_equal(ax.lines[0].get_xydata(), scan.fixations([face])[0][:6, ::-1])
    assert_allclose(ax.images[0].get_array(), saliency_map(face))


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        CMSDisplay([1]).plot()


@pytest.mark.parametrize(
    ("classifier", "n_chains"),
    [(HMMClassifier, 1), (FactorialHMMClassifier, 2), (ParallelHMMClassifier, 2)],
)
def test_states_are_drawn_for_every_layer_and_change_where_the_data_does(classifier, n_chains):
    rng = np.random.default_rng(0)
    X = [np.repeat([0, 9], [4, 6])[:, None] + rng.normal(size=(10, 2)) for _ in range(4)]
    streams = StreamUnion([("a", "passthrough"), ("$b^$", "passthrough")])
    model = make_pipeline(streams, classifier(2, topology="left-right")).fit(X, list("aabb"))
    ax = plot_states(model, X[0], label="b")
    ax.figure.canvas.draw()
    paths = [line.get_ydata() for line in ax.lines if len(line.get_ydata()) == 10]
    expected = np.repeat([0, 1], [4, 6])
    assert_array_equal(paths, [expected + 2 * chain for chain in range(n_chains)])
    assert_allclose(ax.images[-1].get_array(), [1 - expected, expected], atol=1e-3)


def test_the_evidence_of_a_sequence_has_a_row_a_state_and_builds_up_to_the_score():
    X, y = make_sequences()
    samples = [{"a": x[:, :2], "$b$": x[::2, 2:]} for x in X]
    model = make_pipeline(SharedHMMClassifier(3, n_views=2, random_state=0)).fit(samples, y)
    (found,) = model[-1].explain(samples[:1], [2])
    ax = plot_evidence(model, samples[0], label=2, by="state")
    assert_allclose(ax.images[0].get_array()[:6], found.evidence["a"].reshape(-1, 6).T)
    assert ax.get_yticklabels()[2].get_text() == "$b$ view 0"
    assert_allclose(ax.figure.axes[1].lines[0].get_ydata()[-1], found.score - found.baseline, 1e-4)


def test_the_channel_that_spoke_comes_first_by_its_name_and_weak_ones_share_a_row():
    rng, labels = np.random.default_rng(0), np.arange(21) % 2
    samples = [rng.normal(2 * label * (np.arange(20) == 17), size=(30, 20)) for label in labels]
    samples = as_frames(samples)
    model = SharedHMMClassifier(5, random_state=0).fit(samples[1:], labels[1:])
    (found,), ax = model.explain(samples[:1]), plot_evidence(model, samples[0])
    names = [label.get_text().split(":")[0] for label in ax.get_yticklabels()]
    assert (names[0], names[-1]) == ("sensor17", "8 others")
    assert_allclose(ax.images[0].get_array()[0], found.channel_evidence[:, 17])
    assert_allclose(ax.images[0].get_array().sum(), found.score - found.baseline, 1e-4)


def test_the_evidence_of_a_face_lies_where_the_people_differ():
    rng = np.random.default_rng(0)
    faces, people = rng.uniform(0.4, 0.6, (12, 64, 56)), np.arange(12) % 2
    faces[people == 1, 44:60:4, 30:50] = 1
    model = make_face_pipeline().set_params(normalize__finder=None).fit(faces[2:], people[2:])
    (found,) = model[-1].explain(model[:-1].transform(faces[1:2]))
    heat = plot_evidence(model, faces[1]).images[1].get_array()
    assert_allclose(heat.sum(), found.evidence.sum())
    assert heat[40:, 28:].mean() > 3 * abs(heat[:, :20].mean())


def test_each_plot_of_a_model_points_to_the_other():
    X, y = make_sequences()
    with pytest.raises(TypeError, match="see plot_evidence"):
        plot_states(SharedHMMClassifier(2).fit(X, y), X[0])
    with pytest.raises(TypeError, match="see plot_states"):
        plot_evidence(HMMClassifier(2).fit(X, y), X[0])
