"""The face recipe's accuracy.

python -m benchmarks.face_accuracy [protocols] [ablations] [probes] [where] [schemes]
"""

import os
import warnings
from itertools import chain

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from benchmarks.face_protocols import (
    SPOILERS,
    accuracies,
    protocol_accuracies,
    random_splits,
    spoilt,
)
from benchmarks.tables import markdown, print_chosen_tables
from skseqbio import (
    FaceNormalizer,
    FactorialHMMClassifier,
    HMMClassifier,
    LikelihoodEmbedding,
    ParallelHMMClassifier,
    RasterScan,
    make_face_pipeline,
)


def recipe(**changes):
    return make_face_pipeline().set_params(**changes)


def with_raster(pipeline):
    scan = pipeline["scan"]
    return pipeline.set_params(scan=RasterScan(scan.window_size, scan.overlap))


def by_protocol(title, pipelines):
    """The mean of five seeds. The light's columns need Extended Yale B in SKSEQBIO_YALE."""
    columns = {
        name: [name] for name in ("ORL-half", "ORL-one", "LFW-cropped", "LFW-whole", "Caltech")
    }
    if "SKSEQBIO_YALE" in os.environ:
        for part in ("tuning", "check"):
            columns[f"Light-{part}"] = [f"Light-{band}, {part}" for band in (3, 4, 5)]
    rows = [
        [name, *(f"{x:.1f}" for c in columns for x in protocol_accuracies(pipeline, c, range(5)))]
        for name, pipeline in pipelines.items()
    ]
    return markdown([title, *chain(*columns.values())], rows)


def protocols():
    pipelines = {
        "Recipe": recipe(),
        "A quarter of the saccades": recipe(scan__n_saccades=0.25),
        "With transitions": recipe(hmm__transitions=True),
        "Without the finder": recipe(normalize__finder=None),
        "One model per person, without the finder": recipe(
            normalize__finder=None, hmm=HMMClassifier(48, variance_floor=0.3, tol=0.05)
        ),
        "PCA and a linear SVM": make_pipeline(
            FaceNormalizer(),
            FunctionTransformer(lambda faces: np.reshape(faces, (len(faces), -1))),
            PCA(0.99),
            SVC(kernel="linear"),
        ),
    }
    return by_protocol("Pipeline", pipelines)


def ablations():
    changes = {
        "normalize__gamma": 1.0,
        "scan__fold": False,
        "scan__stagger": False,
        "scan__positions": False,
        "dct__contrast_power": 1.0,
        "dct__frequency_power": 0.0,
        "dct__detrend": False,
        "hmm__relative_variances": False,
        "hmm__n_states": 24,
    }
    return by_protocol("Change", {f"{k}={v}": recipe(**{k: v}) for k, v in changes.items()})


def probes():
    pipelines = {
        "Recipe": recipe(),
        "Paper preset": make_face_pipeline("paper"),
        "Paper preset, raster": with_raster(make_face_pipeline("paper")),
    }
    probe_sets = [spoilt(name) for name in SPOILERS]
    columns = [
        accuracies(pipe, random_splits(5), probe_sets).mean(0) for pipe in pipelines.values()
    ]
    rows = [[name, *(f"{c[row]:.1f}" for c in columns)] for row, name in enumerate(SPOILERS)]
    return markdown(["Probes", *pipelines], rows)


def where():
    def fused(classifier, **options):
        pipeline = make_face_pipeline("paper")
        shared = pipeline["hmm"].get_params()
        del shared["model_per"]
        return pipeline.set_params(scan__positions=True, hmm=classifier(**shared, **options))

    pipelines = {
        "What alone": make_face_pipeline("paper"),
        "Where alone": fused(FactorialHMMClassifier, stream_weights={"what": 0}),
        "Both, `HMMClassifier`": fused(HMMClassifier),
        "Both, `FactorialHMMClassifier`": fused(FactorialHMMClassifier),
        "Both, `ParallelHMMClassifier`": fused(ParallelHMMClassifier),
    }
    return by_split("Streams", pipelines)


def schemes():
    def paper(model_per):
        return make_face_pipeline("paper").set_params(hmm__model_per=model_per)

    def embedded(pipeline):
        # A probe's scores rise and fall together; only their differences tell who it is.
        centre = FunctionTransformer(lambda scores: scores - scores.mean(1, keepdims=True))
        rule = StandardScaler(), LogisticRegression(max_iter=1000)
        learner = make_pipeline(LikelihoodEmbedding(pipeline["hmm"]), centre, *rule)
        return pipeline.set_params(hmm=learner)

    pipelines = {
        "One model per person": paper("class"),
        "A model a picture": paper("sequence"),
        "Embedding, a model a person": embedded(paper("class")),
        "Embedding, a model a picture": embedded(paper("sequence")),
    }
    return by_split("Scheme", pipelines)


def by_split(title, pipelines):
    splits = random_splits(5)
    rows = [[name, f"{accuracies(own, splits).mean():.1f}"] for name, own in pipelines.items()]
    return markdown([title, "Paper preset"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "No face is in")
    print_chosen_tables(__doc__, [protocols, ablations, probes, where, schemes])
