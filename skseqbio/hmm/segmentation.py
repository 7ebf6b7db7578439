"""A first guess at each frame's state, from which training starts."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Layout
from skseqbio.hmm.chain import choose
from skseqbio.hmm.recursions import equal_division
from skseqbio.hmm.settings import Settings

_LLOYD_ITERATIONS = 8
#: The frames in a stretch. Longer ones show weaker regimes, and blur shorter ones.
_WINDOW = 21
# Points have unit spread. Differences below this are rounding, which must not decide a tie, since
# it varies with the other models in the block.
TIE = 1e-9


def segment(points: Floats, layout: Layout, settings: Settings, rng: np.random.Generator) -> Ints:
    """Cut sequences into equal parts where states come in order; otherwise cluster the frames.

    ``points`` has shape (n_models, n_slots, n_features), the result (n_models, n_slots).
    """
    if settings.topology.is_ordered or settings.alignment in ("uniform", "parts"):
        lengths = layout.lengths[:, layout.slot_sequences]
        return equal_division(layout.slot_frames, lengths, settings.n_states)
    points = _local_statistics(points, layout) if settings.seeks_regimes else points
    clusters = k_means(
        points,
        layout.weights,
        layout.reading_order,
        settings.n_states,
        rng,
        settings.most_clustered,
    )
    return number_along_topology(clusters, layout, settings)


def number_along_topology(clusters: Ints, layout: Layout, settings: Settings) -> Ints:
    """Renumber clusters so that the moves seen between them are, mostly, allowed ones."""
    if settings.topology.moves.all():
        return clusters
    if settings.topology.is_ordered:
        members = one_hot(clusters, settings.n_states) * layout.weights[:, None]
        mass = members.sum(axis=2)
        mean_frame = members @ layout.slot_frames / np.where(mass > 0, mass, 1)
        order = np.argsort(np.where(mass > 0, mean_frame.round(6), np.inf), kind="stable")
    else:
        order = _busiest_cycle(layout.count_moves(clusters, settings.n_states))
    return np.take_along_axis(np.argsort(order), clusters, axis=1)


def k_means(
    points: Floats,
    weights: Floats,
    order: Ints,
    n_clusters: int,
    rng: np.random.Generator,
    most: int | None = None,
) -> Ints:
    """Cluster each model's points, by centres found among ``most`` of them.

    All models use the same random draws, which run through the points in this ``order``.
    """
    everything = points
    if most is not None and points.shape[1] > most:
        drawn, order = rng.choice(points.shape[1], most, replace=False), np.arange(most)
        points, weights = points[:, drawn], weights[:, drawn]
    centres = _seed_centres(points, weights, order, n_clusters, rng)
    for _ in range(_LLOYD_ITERATIONS - 1):
        closeness = _closeness(points, centres)
        members = (closeness == closeness.max(axis=1, keepdims=True)) * weights[:, None]
        mass = members.sum(axis=2, keepdims=True)
        np.divide(members @ points, mass, out=centres, where=mass > 0)
    return _closeness(everything, centres).argmax(axis=1)


def _closeness(points: Floats, centres: Floats) -> Floats:
    """Highest for each point's nearest centre, shape (n_models, n_clusters, n_slots)."""
    closeness = centres @ points.swapaxes(1, 2)
    closeness -= (0.5 * (centres**2).sum(axis=2) + TIE * np.arange(centres.shape[1]))[:, :, None]
    return closeness


def one_hot(labels: Ints, n_labels: int) -> Floats:
    """Indicators of shape (n_models, n_labels, n_slots)."""
    return (labels[:, None] == np.arange(n_labels)[:, None]).astype(np.float64)


def _local_statistics(points: Floats, layout: Layout) -> Floats:
    """The mean and the log-variance around each frame, in units of their sampling errors."""

    def moving_sum(values: Floats) -> Floats:
        sums = np.empty(values.shape)
        for panel in layout.panels:
            uniform_filter1d(panel.of(values), _WINDOW, -2, panel.of(sums), mode="constant")
        return sums

    present = layout.present[:, None] * 1.0
    values, counts = points.swapaxes(1, 2) * present, np.maximum(moving_sum(present), TIE)
    means = moving_sum(values) / counts
    variances = np.maximum(moving_sum(values**2) / counts - means**2, 0)
    usual = variances @ layout.weights[:, :, None] / layout.weights.sum(axis=1)[:, None, None] + TIE
    # Some of the usual variance is added, or a stretch of equal values would be infinitely far off.
    spreads = np.log(variances / usual + 0.01) / np.sqrt(2)
    return (np.hstack([means / np.sqrt(usual), spreads]) * present).swapaxes(1, 2)


def _seed_centres(
    points: Floats, weights: Floats, order: Ints, n_clusters: int, rng: np.random.Generator
) -> Floats:
    """Greedy k-means++: of a few distant candidates, keep the one that covers the most."""
    models = np.arange(len(points))
    norms = np.einsum("gfd,gfd->gf", points, points)
    nearest = np.full_like(norms, np.inf)
    centres = np.empty((len(points), n_clusters, points.shape[2]))
    for cluster in range(n_clusters):
        uniforms = rng.random(2 + int(np.log(n_clusters)) if cluster else 1)
        chances = weights * nearest * (nearest > TIE) if cluster else weights
        slots = order[choose(chances[:, None, order], uniforms)]
        candidates = points[models[:, None], slots]
        distances = (-2 * candidates) @ points.swapaxes(1, 2)
        distances += norms[:, None]
        distances += norms[models[:, None], slots, None]
        np.minimum(distances, nearest[:, None], out=distances)
        spread = (distances @ weights[:, :, None])[:, :, 0]
        best = (spread + TIE * weights.sum(axis=1)[:, None] * np.arange(len(uniforms))).argmin(1)
        centres[:, cluster], nearest = candidates[models, best], distances[models, best]
    return centres


def _busiest_cycle(counts: Floats) -> Ints:
    """The best of the greedy tours through all states, one tried from each state."""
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
