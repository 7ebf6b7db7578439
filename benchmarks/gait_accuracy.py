"""The gait recipe on CASIA, KTH and USF, beside energy-image baselines and its own ablations.

python -m benchmarks.gait_accuracy [--quick] [PROTOCOL ...]
"""

import argparse
import warnings
from itertools import chain

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks.gait_protocols import (
    ANOTHER_DAY,
    OTHER_VIEW,
    PROTOCOLS,
    hand_built_features,
    kth,
    load_protocol,
    usf,
)
from benchmarks.tables import markdown
from skseqbio import (
    BodyBand,
    FactorialHMMClassifier,
    FriezeTransformer,
    GaitEnergyImage,
    Gallery,
    HMMClassifier,
    MotionImages,
    ParallelHMMClassifier,
    SilhouetteCleaner,
    StreamUnion,
    WalkStraightener,
    WaveletApprox,
    make_gait_pipeline,
)
from skseqbio.evaluation import Comparison, compare_estimators, mcnemar_test
from skseqbio.evaluation.folds import take

RECIPE = "The recipe"
STREAMS = [name for name, _ in make_gait_pipeline()["features"].transformer_list]
SHAPES = StreamUnion(
    [
        ("frieze", FriezeTransformer()),
        *(
            (name, make_pipeline(BodyBand(*band), WaveletApprox(level=(1, 2))))
            for name, band in {"head": (0, 0.16), "torso": (0.16, 0.55), "legs": (0.55, 1)}.items()
        ),
        ("motion", make_pipeline(MotionImages(), WaveletApprox(level=2))),
        ("swing", make_pipeline(MotionImages(), FriezeTransformer())),
    ]
)
ABLATIONS = {
    "Four stances": {"hmm__n_states": 4},
    "No generated people": {"whiten__prior_weight": 0.0},
    "Shapes in place of outlines": {"features": SHAPES, "whiten__row_widths": None},
    "Not straightened": {"straighten": "passthrough"},
    "Every bend straightened": {"straighten__smoothing": 0.03},
    "Not whitened": {"whiten": "passthrough"},
    "No allowance for vertical shifts": {"whiten__row_widths": None},
    **{f"No {name} stream": {f"features__{name}": "drop"} for name in STREAMS},
}


class WindowLDA(ClassifierMixin, BaseEstimator):
    """LDA on the energy images of half-second windows, which show how a person's image varies."""

    def fit(self, X, y):
        windows = [[walk[t : t + 12] for t in range(0, max(len(walk) - 11, 1), 4)] for walk in X]
        images = GaitEnergyImage().transform(list(chain(*windows)))
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)
        self.lda_ = make_pipeline(PCA(150, random_state=0), lda)
        self.classes_ = self.lda_.fit(images, np.repeat(y, list(map(len, windows)))).classes_
        return self

    def decision_function(self, X):
        return self.lda_.decision_function(GaitEnergyImage().transform(X))

    def predict(self, X):
        return self.lda_.predict(GaitEnergyImage().transform(X))


def baselines() -> dict[str, Pipeline]:
    cleaner, energy = SilhouetteCleaner(), GaitEnergyImage()
    return {
        "Energy image, nearest neighbour": make_pipeline(cleaner, energy, KNeighborsClassifier(1)),
        "Straightened energy images of windows, LDA": make_pipeline(
            cleaner, WalkStraightener(), WindowLDA()
        ),
        **{
            f"By hand, `{kind.__name__}`": make_pipeline(
                cleaner, hand_built_features(), kind(random_state=0)
            )
            for kind in (HMMClassifier, FactorialHMMClassifier, ParallelHMMClassifier)
        },
    }


def measure(protocol: str, quick: bool) -> Comparison:
    pipelines = {RECIPE: make_gait_pipeline(), **baselines()}
    for name, change in list(ABLATIONS.items())[: 2 if quick else None]:
        pipelines[name] = make_gait_pipeline().set_params(**change)
    walks, people, folds = load_protocol(protocol)
    return compare_estimators(pipelines, walks, people, cv=folds)


def with_other_people(n_draws: int = 10) -> tuple[float, float]:
    """Percent right in galleries of six KTH people, enrolled from "d1" and probed by the rest.

    The whitener is fitted on the gallery, or on the other five people in all conditions.
    """
    walks, people, conditions = kth()
    recipe = make_gait_pipeline()
    streams, results = np.array(recipe[:3].transform(walks)), []
    for seed in range(n_draws):
        known = np.isin(people, np.random.default_rng(seed).permutation(np.unique(people))[:6])
        train, test = known & (conditions == "d1"), known & (conditions != "d1")
        for training in (train, ~known):
            whitener = recipe["whiten"].fit(streams[training], people[training])
            learner = make_pipeline(FrozenEstimator(whitener), recipe["hmm"])
            learner.fit(streams[train], people[train])
            results.append(100 * learner.score(streams[test], people[test]))
    return np.mean(results[::2]), np.mean(results[1::2])


def ranked_by_a_gallery() -> list[float]:
    """The percent of KTH's d2, d3 and d4 probes that a gallery of all d1 walks ranks first."""
    X, y, conditions = kth()
    is_enrolled = conditions == "d1"
    gallery = Gallery(make_gait_pipeline())
    gallery.enroll(take(X, np.flatnonzero(is_enrolled)), y[is_enrolled])
    is_right = np.array([best.label for (best,) in gallery.rank(X, 1)]) == y
    return [100 * is_right[conditions == name].mean() for name in ("d2", "d3", "d4")]


def on_held_out_people(result: tuple[str, Comparison]) -> str:
    """The recipe's percent on every second person's probes. Its prior was tuned on the others'."""
    protocol, comparison = result
    everyone = {"KTH": kth, "USF": usf}.get(protocol[:3], lambda: load_protocol(protocol))()[1]
    is_held_out = np.isin(comparison.y_true, np.unique(everyone)[1::2])
    return (
        f"{100 * np.mean((comparison.predictions[RECIPE] == comparison.y_true)[is_held_out]):.1f}"
    )


def report(results: dict[str, Comparison]) -> str:
    """Rank-1 accuracy by protocol, and each pipeline against the recipe on all probes."""
    comparisons = list(results.values())
    names = list(comparisons[0].accuracy)
    accuracy = [["Probes", *(len(one.probes) for one in comparisons)]]
    accuracy += [
        [name, *(f"{100 * one.accuracy[name]:.1f}" for one in comparisons)] for name in names
    ]

    accuracy.append([f"{RECIPE}, held-out people", *map(on_held_out_people, results.items())])

    truth = np.concatenate([one.y_true for one in comparisons])
    answers = {
        name: np.concatenate([one.predictions[name] for one in comparisons]) for name in names
    }
    tests = []
    for name in names[1:]:
        table, z, _, p_value = mcnemar_test(truth, answers[RECIPE], answers[name])
        tests.append([name, table[0, 1], table[1, 0], f"{z:.2f}", f"{p_value:.2g}"])
    header = [
        f"Against the recipe, {len(truth)} probes",
        "Only the recipe right",
        "Only this right",
    ]
    return f"{markdown(['', *results], accuracy)}\n\n{markdown([*header, 'Z', 'p'], tests)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = (*OTHER_VIEW, *ANOTHER_DAY, *PROTOCOLS)
    parser.add_argument("protocols", nargs="*", help=f"Any of {', '.join(known)}; all if none.")
    parser.add_argument("--quick", action="store_true", help="Run only the first two ablations.")
    arguments = parser.parse_args()
    if unknown := set(arguments.protocols) - set(known):
        parser.error(f"Unknown protocols: {sorted(unknown)}.")
    # The baselines remark on each person of CASIA-C who has only one training walk.
    warnings.filterwarnings("ignore", "Only one sample available|The number of unique classes")
    for protocols in (
        [arguments.protocols] if arguments.protocols else [OTHER_VIEW + ANOTHER_DAY, PROTOCOLS]
    ):
        print(report({name: measure(name, arguments.quick) for name in protocols}), end="\n\n")
    if not arguments.protocols:
        print(
            "Whitened by the gallery: {:.1f}; by other people: {:.1f}".format(*with_other_people())
        )
        print("A gallery on KTH: {:.1f}, {:.1f}, {:.1f}".format(*ranked_by_a_gallery()))


if __name__ == "__main__":
    main()
