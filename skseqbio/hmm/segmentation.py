"""The initial assignment of frames to states, from which training starts."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Batch
from skseqbio.hmm.chain import choose
from skseqbio.hmm.settings import Settings

#: EM refines the clusters afterwards, so k-means need not converge.
_LLOYD_ITERATIONS = 8
#: The frames in a window. Longer windows reveal weaker regimes, but blur short ones.
_WINDOW = 21
#: Scores of about unit size tie if they differ by less than this, and the first one then wins.
#: Rounding errors must not decide, since they vary with the other models in the batch.
TIE = 1e-9


def segment(points: Floats, batch: Batch, settings: Settings, rng: np.random.Generator) -> Ints:
    """Cut sequences into equal parts where states come in order; otherwise cluster the frames.

    ``points`` has shape (n_models, n_positions, n_features), the result (n_models, n_positions).
    """
    if settings.topology.is_ordered or settings.alignment in ("uniform", "parts"):
        return batch.equal_parts(settings.n_states)
    points = _window_statistics(points, batch) if settings.cluster_windows else points
    n_states, max_points = settings.n_states, settings.max_clustered_frames
    clusters = k_means(points, batch.weights, batch.reading_order, n_states, rng, max_points)
    return renumber_for_topology(clusters, batch, settings)


def renumber_for_topology(clusters: Ints, batch: Batch, settings: Settings) -> Ints:
    """Renumber clusters so that most of the transitions between them are allowed ones."""
    if settings.topology.moves.all():
        return clusters
    if settings.topology.is_ordered:
        members = one_hot(clusters, settings.n_states) * batch.weights[:, None]
        mass = members.sum(axis=2)
        mean_frame = members @ batch.indices[0] / np.where(mass > 0, mass, 1)
        order = np.argsort(np.where(mass > 0, mean_frame.round(6), np.inf), kind="stable")
    else:
        order = _most_travelled_cycle(batch.count_transitions(clusters, settings.n_states))
    return np.take_along_axis(np.argsort(order), clusters, axis=1)


def k_means(
    points: Floats,
    weights: Floats,
    order: Ints,
    n_clusters: int,
    rng: np.random.Generator,
    max_points: int | None = None,
) -> Ints:
    """Cluster each model's points, with centres that are fitted to at most ``max_points``.

    All models use the same random draws, which run through the points in this ``order``.
    """
    all_points = points
    if max_points is not None and points.shape[1] > max_points:
        drawn, order = rng.choice(points.shape[1], max_points, replace=False), np.arange(max_points)
        points, weights = points[:, drawn], weights[:, drawn]
    centres = _seed_centres(points, weights, order, n_clusters, rng)
    for _ in range(_LLOYD_ITERATIONS - 1):
        closeness = _closeness(points, centres)
        members = (closeness == closeness.max(axis=1, keepdims=True)) * weights[:, None]
        mass = members.sum(axis=2, keepdims=True)
        np.divide(members @ points, mass, out=centres, where=mass > 0)
    return _closeness(all_points, centres).argmax(axis=1)


def _closeness(points: Floats, centres: Floats) -> Floats:
    """Highest for each point's nearest centre, shape (n_models, n_clusters, n_positions)."""
    closeness = centres @ points.mT
    closeness -= (0.5 * (centres**2).sum(axis=2) + TIE * np.arange(centres.shape[1]))[:, :, None]
    return closeness


def one_hot(labels: Ints, n_labels: int) -> Floats:
    """Indicators of shape (n_models, n_labels, n_positions)."""
    return (labels[:, None] == np.arange(n_labels)[:, None]).astype(np.float64)


def _window_statistics(points: Floats, batch: Batch) -> Floats:
    """The mean and log-variance of each frame's window, scaled to equal standard errors."""

    def moving_sum(values: Floats) -> Floats:
        sums = np.empty(values.shape)
        for bucket in batch.buckets:
            uniform_filter1d(bucket.of(values), _WINDOW, -2, bucket.of(sums), mode="constant")
        return sums

    present = batch.present[:, None] * 1.0
    values, counts = points.mT * present, np.maximum(moving_sum(present), TIE)
    means = moving_sum(values) / counts
    variances = np.maximum(moving_sum(values**2) / counts - means**2, 0)
    usual = variances @ batch.weights[:, :, None] / batch.weights.sum(axis=1)[:, None, None] + TIE
    # Some of the usual variance is added, or a window of equal values would have a log of -inf.
    log_variances = np.log(variances / usual + 0.01) / np.sqrt(2)
    return (np.hstack([means / np.sqrt(usual), log_variances]) * present).mT


def _seed_centres(
    points: Floats, weights: Floats, order: Ints, n_clusters: int, rng: np.random.Generator
) -> Floats:
    """Greedy k-means++: of a few candidates, keep the one that leaves the least inertia."""
    models = np.arange(len(points))
    norms = np.einsum("gfd,gfd->gf", points, points)
    nearest = np.full_like(norms, np.inf)
    centres = np.empty((len(points), n_clusters, points.shape[2]))
    for cluster in range(n_clusters):
        uniforms = rng.random(2 + int(np.log(n_clusters)) if cluster else 1)
        chances = weights * nearest * (nearest > TIE) if cluster else weights
        positions = order[choose(chances[:, None, order], uniforms)]
        candidates = points[models[:, None], positions]
        distances = (-2 * candidates) @ points.mT
        distances += norms[:, None]
        distances += norms[models[:, None], positions, None]
        np.minimum(distances, nearest[:, None], out=distances)
        inertia = (distances @ weights[:, :, None])[:, :, 0]
        best = (inertia + TIE * weights.sum(axis=1)[:, None] * np.arange(len(uniforms))).argmin(1)
        centres[:, cluster], nearest = candidates[models, best], distances[models, best]
    return centres


def _most_travelled_cycle(counts: Floats) -> Ints:
    """The cycle through all states with the most transitions, of one greedy tour from each."""
    n_models, n_states, _ = counts.shape
    counts = counts.round(6)
    models, starts = np.ogrid[:n_models, :n_states]
    tours = np.empty((n_models, n_states, n_states), dtype=np.intp)
    tours[:, :, 0] = starts
    unvisited = np.ones(tours.shape, dtype=bool)
    for position in range(1, n_states):
        current = tours[:, :, position - 1]
        unvisited[models, starts, current] = False
        tours[:, :, position] = np.where(unvisited, counts[models, current], -1).argmax(axis=2)
    traffic = counts[models[:, :, None], tours, np.roll(tours, -1, axis=2)].sum(axis=2)
    return tours[models[:, 0], traffic.round(6).argmax(axis=1)]
