"""A first assignment of frames to the states of every layer of a linear factorial model.

EM seldom recovers from a layer that starts as a blend of two sources, so the start matters more
here than in a plain HMM.
"""

import numpy as np

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Layout
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.emissions.elliptical import Guess
from skseqbio.hmm.emissions.shared import standardise
from skseqbio.hmm.segmentation import TIE, k_means, number_along_topology, one_hot, segment
from skseqbio.hmm.settings import Settings

_STARTS_PER_LAYER = 8
_PLAIN_CANDIDATES = 4
_BACKFITTING_ROUNDS = 4


def guess_layers(
    deviations: Floats,
    observed: Floats,
    layout: Layout,
    settings: Settings,
    each_feature: bool,
    rng: np.random.Generator,
) -> Guess:
    """Of several candidates, the assignment that leaves the least unexplained.

    In each, a layer clusters what the layers before it left over, so that no two start alike.
    """
    points = standardise(deviations, layout.weights, each_feature)
    if settings.n_layers == 1:
        states = segment(points, layout, settings, rng)[:, None]
    else:
        kinds = [True] + [False] * _PLAIN_CANDIDATES
        candidates = [_peel_layers(points, observed, layout, settings, w, rng) for w in kinds]
        states = _best([_backfit(s, points, observed, layout, settings) for s in candidates])
        by_layer = [number_along_topology(s, layout, settings) for s in states.swapaxes(0, 1)]
        states = np.stack(by_layer, axis=1)

    members = _indicators(states, settings.n_states)
    offsets = _regress(members, deviations, layout.weights[:, :, None] * observed)
    is_used = (members * layout.weights[:, None]) @ observed > 0
    n_means = np.maximum(is_used.sum(axis=1) - states.shape[1] + 1, 0)
    return Guess(states, offsets, members.swapaxes(1, 2) @ offsets, n_means)


def solve_layers(gram: Floats, first: Floats) -> Floats:
    """Least-squares rows, given the sums that a `Regression` holds.

    A constant can pass between layers, so ``gram`` is singular. A faint ridge picks the smallest
    solution, and leaves a state that has no frames where it is.
    """
    ridge = 1e-7 * (1 + gram.max(axis=(2, 3), keepdims=True)) * np.eye(gram.shape[2])
    by_feature = gram.shape[1] > 1
    right = first.swapaxes(1, 2)[..., None] if by_feature else first[:, None]
    rows = np.linalg.solve(gram + ridge, right)
    rows += np.linalg.solve(gram + ridge, right - gram @ rows)  # takes out the ridge's bias
    return rows[..., 0].swapaxes(1, 2) if by_feature else rows[:, 0]


def _peel_layers(
    points: Floats,
    observed: Floats,
    layout: Layout,
    settings: Settings,
    whitened: bool,
    rng: np.random.Generator,
) -> Ints:
    """Cluster, subtract the clusters' means, and cluster again.

    Whitening makes independent sources orthogonal and equally strong, where they have dimensions
    enough. The best clustering is then one whole source, not the strongest parts of several.
    """
    n_states, weights, layers = settings.n_states, layout.weights, []
    for layers_left in range(settings.n_layers or 1, 0, -1):
        view = _whiten(points, weights, layers_left * (n_states - 1)) if whitened else points
        tries = []
        for _ in range(_STARTS_PER_LAYER if whitened else 1):
            labels = k_means(view, weights, layout.reading_order, n_states, rng)
            tries.append(
                (labels, _error(view - _cluster_means(labels, view, weights, n_states), weights))
            )
        layers.append(_best(tries))
        points = (points - _cluster_means(layers[-1], points, weights, n_states)) * observed
    return np.stack(layers, axis=1)


def _backfit(
    states: Ints, points: Floats, observed: Floats, layout: Layout, settings: Settings
) -> tuple[Ints, Floats]:
    """Alternately fit all means at once and reassign each layer; also return the error left."""
    n_models, n_layers, _ = states.shape
    models, handicap = np.arange(n_models)[:, None], TIE * np.arange(settings.n_states)
    for _ in range(_BACKFITTING_ROUNDS):
        members = _indicators(states, settings.n_states)
        offsets = _regress(members, points, layout.weights[:, :, None] * observed)
        residuals = (points - members.swapaxes(1, 2) @ offsets) * observed
        for layer, means in enumerate(np.split(offsets, n_layers, axis=1)):
            residuals += means[models, states[:, layer]] * observed
            energy = np.broadcast_to(observed, points.shape) @ (means**2).swapaxes(1, 2)
            states[:, layer] = (residuals @ means.swapaxes(1, 2) - energy / 2 - handicap).argmax(2)
            residuals -= means[models, states[:, layer]] * observed
    return states, _error(residuals, layout.weights)


def _regress(members: Floats, values: Floats, weights: Floats) -> Floats:
    """The rows whose sums, as ``members`` selects them, come closest to the values."""
    grams = [(members * w[:, None]) @ members.swapaxes(1, 2) for w in weights.transpose(2, 0, 1)]
    return solve_layers(np.stack(grams, axis=1), members @ (weights * values))


def _whiten(points: Floats, weights: Floats, n_kept: int) -> Floats:
    """The strongest principal components, each of unit variance."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh((points * shares[:, :, None]).swapaxes(1, 2) @ points)
    scaled = axes / np.sqrt(variances + 1e-6)[:, None]
    return points @ scaled[:, :, -max(n_kept, 1) :]


def _cluster_means(labels: Ints, points: Floats, weights: Floats, n_clusters: int) -> Floats:
    """The mean of each point's cluster."""
    members = one_hot(labels, n_clusters) * weights[:, None]
    means = ratio(members @ points, members.sum(axis=2, keepdims=True))
    return means[np.arange(len(labels))[:, None], labels]


def _indicators(states: Ints, n_states: int) -> Floats:
    return np.concatenate([one_hot(layer, n_states) for layer in states.swapaxes(0, 1)], axis=1)


def _error(residuals: Floats, weights: Floats) -> Floats:
    return np.einsum("gf,gfd,gfd->g", weights, residuals, residuals) / weights.sum(axis=1)


def _best(tries: list[tuple[Ints, Floats]]) -> Ints:
    """For each model, the labels with the least error; the earliest where they tie."""
    labels, errors = map(np.array, zip(*tries, strict=True))
    winners = (errors + TIE * np.arange(len(tries))[:, None]).argmin(axis=0)
    return labels[winners, np.arange(len(winners))]
