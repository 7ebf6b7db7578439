"""Tell who someone is from a sequence, with hidden Markov models as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skseqbio.classifiers import (
        HMM,
        CosineClassifier,
        FactorialHMMClassifier,
        HMMClassifier,
        HMMSupervector,
        LikelihoodEmbedding,
        ParallelHMMClassifier,
        SharedHMMClassifier,
        StanceClassifier,
    )
    from skseqbio.compose import FrameWise, StreamUnion
    from skseqbio.face import (
        FaceFinder,
        FaceNormalizer,
        PatchDCT,
        PatchHaar,
        PatchPixels,
        RasterScan,
        SaliencyScanpath,
    )
    from skseqbio.gait import (
        BodyBand,
        EdgeFrieze,
        FDEITransformer,
        FriezeTransformer,
        GaitEnergyImage,
        MotionImages,
        SilhouetteCleaner,
        StanceHarmonics,
        WalkStraightener,
        WalkWhitener,
        WaveletApprox,
    )
    from skseqbio.gallery import Gallery
    from skseqbio.recipes import make_face_pipeline, make_gait_pipeline

__version__ = "0.3.0.dev0"

__all__ = [
    "HMM",
    "BodyBand",
    "CosineClassifier",
    "EdgeFrieze",
    "FDEITransformer",
    "FaceFinder",
    "FaceNormalizer",
    "FactorialHMMClassifier",
    "FrameWise",
    "FriezeTransformer",
    "GaitEnergyImage",
    "Gallery",
    "HMMClassifier",
    "HMMSupervector",
    "LikelihoodEmbedding",
    "MotionImages",
    "ParallelHMMClassifier",
    "PatchDCT",
    "PatchHaar",
    "PatchPixels",
    "RasterScan",
    "SaliencyScanpath",
    "SharedHMMClassifier",
    "SilhouetteCleaner",
    "StanceClassifier",
    "StanceHarmonics",
    "StreamUnion",
    "WalkStraightener",
    "WalkWhitener",
    "WaveletApprox",
    "make_face_pipeline",
    "make_gait_pipeline",
]

_SUBPACKAGES = ("classifiers", "compose", "face", "gait", "recipes", "gallery")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a joblib worker, which needs only `skseqbio.hmm`, starts
    # without scikit-learn and scikit-image.
    if name in __all__:
        for subpackage in _SUBPACKAGES:
            module = import_module(f"{__name__}.{subpackage}")
            if name in module.__all__:
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
