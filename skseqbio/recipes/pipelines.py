"""The ready pipelines for walks and faces, and how to tell which of them a pipeline takes."""

from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline

from skseqbio.classifiers import (
    FactorialHMMClassifier,
    HMMClassifier,
    SharedHMMClassifier,
    StanceClassifier,
)
from skseqbio.compose import StreamUnion
from skseqbio.face import FaceFinder, FaceNormalizer, PatchDCT, SaliencyScanpath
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
    build = _tuned_gait if preset == "tuned" else _paper_gait
    return build(n_jobs, random_state)


def make_face_pipeline(
    preset: Literal["tuned", "paper"] = "tuned",
    *,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Pipeline:
    """A pipeline that names the person in a photograph, or in a cropped picture of a face.

    Parameters
    ----------
    preset : {"tuned", "paper"}, default="tuned"
        "tuned" finds the face, describes many overlapping windows by DCT coefficients that depend
        little on the lighting, and ends in a `SharedHMMClassifier`.

        "paper" takes only cropped faces, and has the best settings of Salah et al.: equalised faces
        of 55×50 pixels, windows of 15 pixels that overlap by half, four DCT coefficients, and an
        `HMMClassifier` with full covariances. It has 10 states; the paper gives no number.
    n_jobs : int, optional
        joblib workers for the finder and the classifier.
    random_state : int, RandomState instance or None, default=0
        Seeds the classifier.

    Returns
    -------
    Pipeline
        Its steps are ``"normalize"``, ``"scan"``, ``"dct"`` and ``"hmm"``. Only the last learns.
        The `FaceFinder` is ``normalize__finder``.
    """
    if preset == "tuned":
        steps = [
            FaceNormalizer(
                size=(64, 56), gamma=0.05, dtype="float32", finder=FaceFinder(n_jobs=n_jobs)
            ),
            SaliencyScanpath(
                10,
                overlap=0.7,
                positions="rows",
                fold=True,
                stagger=True,
                inhibition=1,
                downsample=3,
            ),
            PatchDCT(
                n_coefficients=40,
                contrast_power=0.0,
                frequency_power=1.5,
                detrend=True,
                dtype="float32",
            ),
            SharedHMMClassifier(
                n_states=128, n_views=0, transitions=False, relative_variances=True
            ),
        ]
    elif preset == "paper":
        steps = [
            FaceNormalizer(size=(55, 50), equalize=True),
            SaliencyScanpath(window_size=15, overlap=0.5),
            PatchDCT(n_coefficients=4),
            HMMClassifier(10, covariance_type="full", covariance_pooling=0.0, variance_floor=1e-3),
        ]
    else:
        raise ValueError(f"preset must be 'tuned' or 'paper', but is {preset!r}.")
    pipeline = Pipeline(list(zip(["normalize", "scan", "dct", "hmm"], steps, strict=True)))
    return pipeline.set_params(hmm__n_jobs=n_jobs, hmm__random_state=random_state)


def kind_of(pipeline: Any) -> str:
    """Return "face" or "gait" if the pipeline has a step of that package, or else "sequence"."""
    packages = {type(step).__module__.rpartition(".")[0] for step in pipeline.get_params().values()}
    return next((kind for kind in ("face", "gait") if f"skseqbio.{kind}" in packages), "sequence")


def finder_of(pipeline: Any) -> FaceFinder | None:
    """The pipeline's `FaceFinder`, if it has one."""
    return next((s for s in pipeline.get_params().values() if isinstance(s, FaceFinder)), None)


def _tuned_gait(n_jobs: int | None, random_state: Any) -> Pipeline:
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


def _paper_gait(n_jobs: int | None, random_state: Any) -> Pipeline:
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
