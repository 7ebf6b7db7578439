"""Draw the pictures of docs/evaluation.md from generated data."""

from pathlib import Path

from matplotlib import pyplot
from sklearn.pipeline import make_pipeline

from skseqbio import (
    FaceNormalizer,
    FriezeTransformer,
    HMMClassifier,
    SaliencyScanpath,
    SilhouetteCleaner,
    evaluation,
)
from skseqbio.datasets import make_faces, make_walkers

HERE = Path(__file__).parent


def draw_scores(walks, pipelines):
    result = evaluation.compare_estimators(pipelines, walks.data, walks.target, cv=2)
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    for name, scores in result.scores.items():
        evaluation.CMSDisplay.from_predictions(
            result.y_true, scores, result.classes, name=name, ax=left
        )
    scores = result.scores["5 states"]
    evaluation.ScoreDistributionDisplay.from_predictions(
        result.y_true, scores - scores.mean(axis=1, keepdims=True), result.classes, ax=right
    )
    figure.savefig(HERE / "evaluation-scores.png", dpi=80)


def draw_samples(walks, model):
    layout = [["walk", "frieze", "face"], ["fdei", "states", "face"]]
    figure, axes = pyplot.subplot_mosaic(
        layout, figsize=(11, 3.6), width_ratios=[4, 3, 2.6], layout="constrained"
    )
    (walk,) = SilhouetteCleaner().transform(walks.data[:1])
    (face,) = FaceNormalizer().transform(make_faces(1, 1).data)
    evaluation.plot_walk(walk, n_frames=6, ax=axes["walk"])
    evaluation.plot_fdei(walk, n_frames=6, ax=axes["fdei"])
    evaluation.plot_frieze(walk, ax=axes["frieze"])
    evaluation.plot_states(model.fit(walks.data, walks.target), walks.data[0], ax=axes["states"])
    scan = SaliencyScanpath(inhibition=2)
    evaluation.plot_scanpath(face, scan, n_saccades=10, ax=axes["face"])
    for name, ax in axes.items():
        ax.set_title("plot_scanpath" if name == "face" else f"plot_{name}", family="monospace")
    figure.savefig(HERE / "evaluation-samples.png", dpi=80)


def frieze_model(n_states):
    hmm = HMMClassifier(n_states, topology="cyclic", covariance_pooling=1.0, random_state=0)
    return make_pipeline(SilhouetteCleaner(), FriezeTransformer(), hmm)


if __name__ == "__main__":
    walks = make_walkers(n_people=12, n_walks=4)
    draw_scores(walks, {"5 states": frieze_model(5), "1 state": frieze_model(1)})
    draw_samples(walks, frieze_model(5))
