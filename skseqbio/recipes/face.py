"""The face pipelines, from raw images to labels."""

from typing import Literal

import numpy as np
from sklearn.pipeline import Pipeline

from skseqbio.classifiers import HMMClassifier, SharedHMMClassifier
from skseqbio.face import FaceFinder, FaceNormalizer, PatchDCT, SaliencyScanpath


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
