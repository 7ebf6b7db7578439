"""The gait pipelines, from silhouettes to labels."""

from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline

from skseqbio.classifiers import FactorialHMMClassifier, StanceClassifier
from skseqbio.compose import StreamUnion
from skseqbio.gait import (
    EdgeFrieze,
    FDEITransformer,
    FriezeTransformer,
    MotionImages,
    SilhouetteCleaner,
    StanceHarmonics,
    WalkStraightener,
    WalkWhitener,
    WaveletApprox,
)
from skseqbio.gait.outline import N_DIRECTIONS
from skseqbio.gait.posture import ABOVE_FEET

#: Where the head ends and the legs begin, as fractions of the height. A bag hangs between them.
_NECK, _HIPS = 0.13, 0.55


def make_gait_pipeline(
    preset: Literal["tuned", "paper"] = "tuned",
    *,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Pipeline:
    """Build a pipeline from silhouettes to names.

    Parameters
    ----------
    preset : {"tuned", "paper"}, default="tuned"
        "tuned" takes raw walks. It cleans and straightens them, describes each frame by six
        streams (the outlines of the body, head, torso and legs; the legs' motion; the outline of
        the moving parts), whitens the variation between one person's walks, and compares the mean
        frames by their cosine. Its steps are "clean", "straighten", "features", "whiten" and "hmm".

        "paper" is the factorial HMM of Chen et al. for CASIA-A, and takes the cleaned single
        cycles that `skseqbio.gait.split_cycles` gives. Add up the scores of a probe's cycles. The
        paper keeps each person's height, as ``SilhouetteCleaner(zoom=...)`` does. Its steps are
        "features" and "hmm".
    n_jobs : int, default=None
        joblib workers: for the cleaning if "tuned", and for the classifier if "paper".
    random_state : int, RandomState or None, default=0
        Seeds the classifier.

    Returns
    -------
    sklearn.pipeline.Pipeline

    References
    ----------
    Chen, Liang, Zhao, Hu and Tian, "Factorial HMM and parallel HMM for gait recognition", 2009.

    Examples
    --------
    >>> from skseqbio.datasets import make_walkers
    >>> walks = make_walkers(n_people=3, n_walks=2)
    >>> pipeline = make_gait_pipeline().fit(walks.data[::2], walks.target[::2])
    >>> pipeline.predict(walks.data[1::2]).tolist()
    ['person01', 'person02', 'person03']
    """
    if preset not in ("tuned", "paper"):
        raise ValueError(f"preset must be 'tuned' or 'paper', but is {preset!r}.")
    return _tuned(n_jobs, random_state) if preset == "tuned" else _paper(n_jobs, random_state)


def _tuned(n_jobs: int | None, random_state: Any) -> Pipeline:
    swing = Pipeline([("images", MotionImages()), ("code", EdgeFrieze(0.0, ABOVE_FEET))])
    features = StreamUnion(
        [
            ("frieze", EdgeFrieze(0.0, ABOVE_FEET)),
            ("head", EdgeFrieze(0.0, _NECK)),
            ("torso", EdgeFrieze(_NECK, _HIPS)),
            ("legs", EdgeFrieze(_HIPS, ABOVE_FEET)),
            ("motion", StanceHarmonics(_HIPS, ABOVE_FEET)),
            ("swing", swing),
        ]
    )
    row_widths = dict.fromkeys(["frieze", "head", "torso", "legs", "swing"], N_DIRECTIONS)
    whitener = WalkWhitener(
        walk_weight=20.0, frame_weight=0.1, row_widths=row_widths, prior_weight=30.0
    )
    hmm = StanceClassifier(random_state=random_state)
    return Pipeline(
        [
            ("clean", SilhouetteCleaner(n_jobs=n_jobs)),
            ("straighten", WalkStraightener(smoothing=None)),
            ("features", features),
            ("whiten", whitener),
            ("hmm", hmm),
        ]
    )


def _paper(n_jobs: int | None, random_state: Any) -> Pipeline:
    frieze = [("fdei", FDEITransformer()), ("frieze", FriezeTransformer(noise_threshold=0.05))]
    features = StreamUnion([("frieze", Pipeline(frieze)), ("wavelet", WaveletApprox(level=2))])
    hmm = FactorialHMMClassifier(
        n_states=7,
        topology="left-right",
        emission="exemplar",
        alignment="parts",
        random_state=random_state,
        n_jobs=n_jobs,
    )
    return Pipeline([("features", features), ("hmm", hmm)])
