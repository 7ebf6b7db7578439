"""Scores in single precision, with a bound on their error. They settle most labels sooner."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.emissions.gaussian import Gaussian
from skseqbio.hmm.models import Models
from skseqbio.hmm.scoring import score

_LEAST_WORK = 200_000  # densities, below which the time goes elsewhere
_MOST_FRAMES = 5000  # of one sequence, beyond which the bound is too loose to settle anything
_RANGE = (1e-20, 1e20)  # of variances and moves, within which float32 keeps all its digits


def score_bounds(
    models: Models, sequences: Sequence[Floats], n_jobs: int | None = None
) -> tuple[Floats, Floats] | None:
    """Limits below and above each of `score`'s values, or None if they would save no time."""
    settings = models.settings
    lengths = np.array([[len(sequence)] for sequence in sequences])
    work = lengths.sum() * len(models) * settings.states_per_frame
    if work < _LEAST_WORK or lengths.max() > _MOST_FRAMES:
        return None
    is_diagonal = settings.covariance_type in ("diag", "spherical")
    if type(models.emission) is not Gaussian or not is_diagonal:
        return None
    emission = models.emission.for_common_frames()
    variances = np.broadcast_to(emission.covariances, emission.offsets.shape)
    if variances.min() < _RANGE[0] or variances.max() > _RANGE[1]:
        return None
    moves = models.chain.transmat
    if moves.min(where=moves > 0, initial=1) < _RANGE[0]:
        return None
    rough = score(replace(models, emission=emission), sequences, n_jobs, np.float32)

    # A log-density is a sum of three terms a feature, and a score adds one more for each frame.
    # Each addition errs by a share of the terms' sizes, which the density and these limit.
    sizes = 3 * (emission.offsets**2 / variances + np.abs(np.log(variances)) + 2).sum(axis=2)
    total_size = lengths * (sizes.max(axis=1) + 100) + 4 * np.abs(rough)
    error = np.finfo(np.float32).eps * (3 * variances.shape[2] + lengths + 8) * total_size
    is_known = np.isfinite(rough)
    rough, error = np.where(is_known, rough, 0), np.where(is_known, error, 1e200)
    return rough - error, rough + error
