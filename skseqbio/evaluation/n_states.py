"""Choose the number of states from the distortion curve of k-means, as Chen et al. do."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skseqbio._samples import as_streams, check_one_label_each, concatenate_streams
from skseqbio._types import Samples
from skseqbio.classifiers.parameters import draw_seed
from skseqbio.classifiers.targets import check_labels, group_indices
from skseqbio.hmm.batch import TrainingSet, make_training_set, pack
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.emissions.shared import centre, standardise
from skseqbio.hmm.segmentation import k_means, one_hot
from skseqbio.hmm.training import split_into_batches

_N_STARTS = 3  # More starts of k-means give a smoother curve, and take longer.


class DistortionCurve(NamedTuple):
    """The result of `choose_n_states`."""

    n_states: int  #: The elbow of the curve.
    candidates: NDArray[np.int_]  #: The numbers of states that were tried, in increasing order.
    distortion: NDArray[np.float64]  #: For each candidate.


def choose_n_states(
    X: Samples,
    y: ArrayLike | None = None,
    *,
    candidates: Iterable[int] = range(1, 16),
    random_state: int | np.random.RandomState | None = 0,
) -> DistortionCurve:
    """Find the number of states beyond which more states explain little more.

    Each class's frames are clustered by k-means. The distortion is the mean squared distance of a
    frame from its cluster's centre. On logarithmic axes, frames without clusters give a straight
    line, so the elbow is the point that lies farthest below the line between the curve's ends.

    This counts clusters of frames, and does not use their order. For states that overlap, compare
    the ``bic`` of fitted models.

    Parameters
    ----------
    X : list of sequences, or of dicts of streams
    y : array-like of shape (n_samples,), optional
        Without labels, each sample is clustered on its own.
    candidates : iterable of int, default=range(1, 16)
        The numbers of states to try. There must be at least three.
    random_state : int or RandomState, default=0

    Returns
    -------
    DistortionCurve
        A named tuple of ``n_states``, ``candidates`` and ``distortion``.
    """
    counts = np.unique(list(candidates))
    if len(counts) < 3 or counts.dtype.kind not in "iu" or counts[0] < 1:
        raise ValueError(f"candidates must be three or more positive integers, but are {counts}.")
    sequences = concatenate_streams(as_streams(X))
    labels = np.arange(len(sequences)) if y is None else check_labels(y)
    check_one_label_each(len(sequences), len(labels), sequences[0].shape)
    groups = group_indices(np.unique(labels, return_inverse=True)[1])
    training_sets = [make_training_set([sequences[i] for i in g], np.ones(len(g))) for g in groups]

    seed = draw_seed(random_state)
    batches = split_into_batches(training_sets, 4 * (sequences[0].shape[1] + int(counts[-1])))
    squares = [_squared_errors([training_sets[i] for i in part], counts, seed) for part in batches]
    distortion = np.sum(squares, axis=0) / sum(map(len, sequences))

    # Noise-free data reaches zero, where rounding would otherwise shape the logarithm.
    height = np.log(np.maximum(distortion, 1e-12 * distortion[0] or 1.0))
    chord = np.interp(np.log(counts), np.log(counts[[0, -1]]), height[[0, -1]])
    return DistortionCurve(int(counts[(chord - height).argmax()]), counts, distortion)


def _squared_errors(
    training_sets: list[TrainingSet], counts: NDArray[np.int_], seed: int
) -> list[float]:
    """The total squared error for each number of clusters, with each class's best start."""
    frames, batch = pack(training_sets)
    _, deviations, observed = centre(frames, batch.weights)
    points = standardise(deviations, batch.weights, each_feature=False)

    def errors(n_clusters: int, start: int) -> Any:
        rng = np.random.default_rng([seed, start])
        members = one_hot(
            k_means(points, batch.weights, batch.reading_order, n_clusters, rng), n_clusters
        )
        weighted = members * batch.weights[:, None]
        centres = ratio(weighted @ deviations, weighted @ observed)
        residuals = (deviations - members.swapaxes(1, 2) @ centres) * observed
        return np.einsum("gf,gfd->g", batch.weights, residuals**2)

    return [np.min([errors(n, start) for start in range(_N_STARTS)], axis=0).sum() for n in counts]
