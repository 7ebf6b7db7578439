"""The face recipe's accuracy on ORL.

python -m benchmarks.face_accuracy [protocols] [saccades] [probes] [parts] [where] [schemes]
"""

import argparse

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from benchmarks.face_protocols import (
    SPOILERS,
    accuracies,
    half_split,
    leave_one_out_accuracy,
    random_splits,
    spoilt,
)
from benchmarks.tables import markdown
from skseqbio import (
    FaceNormalizer,
    FactorialHMMClassifier,
    HMMClassifier,
    LikelihoodEmbedding,
    ParallelHMMClassifier,
    PatchDCT,
    RasterScan,
    SaliencyScanpath,
    make_face_pipeline,
)


def recipe(**changes):
    return make_face_pipeline().set_params(**changes)


def with_raster(pipeline):
    scan = pipeline["scan"]
    return pipeline.set_params(scan=RasterScan(scan.window_size, scan.overlap))


def mean_accuracies(title, pipelines, n_splits):
    columns = {"From five pictures": 5, "From one": 1}
    splits = [random_splits(n_splits, n_training) for n_training in columns.values()]
    rows = [
        [name, *(f"{accuracies(pipe, own).mean():.2f}" for own in splits)]
        for name, pipe in pipelines.items()
    ]
    return markdown([title, *columns], rows)


def protocols():
    pipelines = {
        "Recipe": recipe(),
        "Default steps, 24 states": make_pipeline(
            FaceNormalizer(), SaliencyScanpath(), PatchDCT(), HMMClassifier(24, random_state=0)
        ),
        "Paper preset": make_face_pipeline("paper"),
        "PCA and a linear SVM": make_pipeline(
            FaceNormalizer(),
            FunctionTransformer(lambda faces: np.reshape(faces, (len(faces), -1))),
            PCA(50, random_state=0),
            SVC(kernel="linear"),
        ),
    }
    rows = []
    for name, pipeline in pipelines.items():
        half, *others = accuracies(pipeline, [half_split(), *random_splits(10)])[:, 0]
        spread = f"{np.mean(others):.2f} ({min(others):.1f} to {max(others):.1f})"
        rows.append([name, spread, f"{half:.1f}", f"{leave_one_out_accuracy(pipeline):.2f}"])
    return markdown(["Pipeline", "Ten splits", "ORL-half", "ORL-LOO"], rows)


def saccades():
    pipelines = {
        "Raster scan, all windows": with_raster(recipe()),
        "40% of the saccades": recipe(scan__n_saccades=0.4),
        "40%, no inhibition": recipe(scan__n_saccades=0.4, scan__inhibition=0),
        "20% of the saccades": recipe(scan__n_saccades=0.2),
        "20%, no inhibition": recipe(scan__n_saccades=0.2, scan__inhibition=0),
    }
    return mean_accuracies("Scan", pipelines, 10)


def probes():
    pipelines = {
        "Recipe": recipe(),
        "Without `light_scale`": recipe(normalize__light_scale=None),
        "Paper preset": make_face_pipeline("paper"),
        "Paper preset, raster": with_raster(make_face_pipeline("paper")),
    }
    probe_sets = [spoilt(name) for name in SPOILERS]
    columns = [
        accuracies(pipe, random_splits(5), probe_sets).mean(0) for pipe in pipelines.values()
    ]
    rows = [[name, *(f"{c[row]:.1f}" for c in columns)] for row, name in enumerate(SPOILERS)]
    return markdown(["Probes", *pipelines], rows)


def parts():
    pipelines = {
        "None": recipe(),
        "`contrast_power=1`": recipe(dct__contrast_power=1.0),
        "`mirror_invariant=False`": recipe(dct__mirror_invariant=False),
        "`light_scale=None`": recipe(normalize__light_scale=None),
        "`overlap=0.5`": recipe(scan__overlap=0.5),
        "`variance_floor=0.001`": recipe(hmm__variance_floor=1e-3),
        "`n_states=12`": recipe(hmm__n_states=12),
        "`n_states=1, n_mix=48`": recipe(hmm__n_states=1, hmm__n_mix=48),
    }
    return mean_accuracies("Change", pipelines, 5)


def where():
    def fused(preset, classifier, **options):
        pipeline = make_face_pipeline(preset)
        shared = pipeline["hmm"].get_params()
        del shared["model_per"]
        return pipeline.set_params(scan__positions=True, hmm=classifier(**shared, **options))

    def column(preset):
        return {
            "What alone": make_face_pipeline(preset),
            "Both, `HMMClassifier`": fused(preset, HMMClassifier),
            "Both, `FactorialHMMClassifier`": fused(preset, FactorialHMMClassifier),
            "Both, `ParallelHMMClassifier`": fused(preset, ParallelHMMClassifier),
            "Where alone": fused(preset, FactorialHMMClassifier, stream_weights={"what": 0}),
        }

    return by_preset("Streams", column)


def schemes():
    def column(preset):
        def embedded(model_per):
            pipeline = make_face_pipeline(preset).set_params(hmm__model_per=model_per)
            # A probe's scores rise and fall together; only their differences tell who it is.
            centre = FunctionTransformer(lambda scores: scores - scores.mean(1, keepdims=True))
            learner = make_pipeline(
                LikelihoodEmbedding(pipeline["hmm"]),
                centre,
                StandardScaler(),
                LogisticRegression(max_iter=1000),
            )
            return pipeline.set_params(hmm=learner)

        return {
            "A model a person": make_face_pipeline(preset),
            "A model a picture": make_face_pipeline(preset).set_params(hmm__model_per="sequence"),
            "Embedding, a model a person": embedded("class"),
            "Embedding, a model a picture": embedded("sequence"),
        }

    return by_preset("Scheme", column)


def by_preset(title, column):
    splits = random_splits(5)
    tuned, paper = column("tuned"), column("paper")
    rows = [
        [name, *(f"{accuracies(own[name], splits).mean():.1f}" for own in (tuned, paper))]
        for name in tuned
    ]
    return markdown([title, "Recipe", "Paper preset"], rows)


TABLES = {table.__name__: table for table in (protocols, saccades, probes, parts, where, schemes)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"of {list(TABLES)}")
    for name in parser.parse_args().tables:
        print(TABLES[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
