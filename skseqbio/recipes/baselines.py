"""Baselines to compare a recipe with, using `skseqbio.evaluation.compare_estimators`."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from skseqbio.classifiers import (
    FactorialHMMClassifier,
    HMMClassifier,
    ParallelHMMClassifier,
    SharedHMMClassifier,
)
from skseqbio.compose import StreamUnion
from skseqbio.face import FaceFinder, FaceNormalizer
from skseqbio.gait import (
    FDEITransformer,
    FriezeTransformer,
    GaitEnergyImage,
    SilhouetteCleaner,
    WalkStraightener,
    WaveletApprox,
)
from skseqbio.recipes.pipelines import make_face_pipeline, make_gait_pipeline


def gait_baselines(y: Any) -> dict[str, Pipeline]:
    """The recipe with stances, the gait paper's three models, and the energy image."""
    baselines = {"recipe, four stances": make_gait_pipeline().set_params(hmm__n_states=4)}
    for name, model in [
        ("plain", HMMClassifier),
        ("factorial", FactorialHMMClassifier),
        ("parallel", ParallelHMMClassifier),
    ]:
        frieze = make_pipeline(FDEITransformer(), FriezeTransformer())
        baselines[f"frieze and wavelet, {name} HMM"] = make_pipeline(
            SilhouetteCleaner(),
            StreamUnion([("frieze", frieze), ("wavelet", WaveletApprox(level=2))]),
            model(random_state=0),
        )
    energy = SilhouetteCleaner(), WalkStraightener(), GaitEnergyImage()
    baselines["energy image, SVM"] = make_pipeline(*energy, _svm())
    # LDA needs two training walks of each person in every fold.
    if np.unique(y, return_counts=True)[1].min() > 3:
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)
        baselines["energy image, LDA"] = make_pipeline(*energy, PCA(), lda)
    return baselines


def face_baselines(y: Any) -> dict[str, Pipeline]:
    """The face paper's settings, and eigenfaces."""
    finder = FaceFinder(), FunctionTransformer(_black_for_no_face)
    flatten = FunctionTransformer(_flatten)
    return {
        "paper's settings": make_pipeline(*finder, *make_face_pipeline("paper")),
        "eigenfaces, SVM": make_pipeline(*finder, FaceNormalizer(), flatten, PCA(0.95), _svm()),
    }


def sequence_baselines(y: Any) -> dict[str, Any]:
    """The shared model without transitions, and one HMM per person."""
    return {
        "shared mixture": SharedHMMClassifier(transitions=False, random_state=0),
        "an HMM a person": HMMClassifier(random_state=0),
    }


def _svm() -> SVC:
    return SVC(kernel="linear", C=100)


def _black_for_no_face(faces: Any) -> Any:
    """Replace each missing face by a black image, for classifiers that cannot take NaN."""
    return list(map(np.nan_to_num, faces))


def _flatten(faces: Any) -> Any:
    return np.reshape(faces, (len(faces), -1))
