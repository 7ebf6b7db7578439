"""A first assignment of frames to the states of every layer of a linear factorial model."""

import numpy as np

from skseqbio.hmm.batch import Layout
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.emissions.elliptical import Guess
from skseqbio.hmm.emissions.shared import standardise
from skseqbio.hmm.segmentation import k_means, number_along_topology, one_hot, segment
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Floats


def guess_layers(
    deviations: Floats,
    observed: Floats,
    layout: Layout,
    settings: Settings,
    each_feature: bool,
    rng: np.random.Generator,
) -> Guess:
    """Each layer clusters what the layers before it left unexplained, so no two start alike."""
    models = np.arange(len(deviations))[:, None]
    fitted = np.zeros_like(deviations)
    states, offsets, n_means = [], [], np.ones(1)
    for layer in range(settings.n_layers or 1):
        residuals = (deviations - fitted) * observed
        points = standardise(residuals, layout.weights, each_feature)
        if layer == 0:
            labels = segment(points, layout, settings, rng)
        else:
            clusters = k_means(points, layout.weights, layout, settings.n_states, rng)
            labels = number_along_topology(clusters, layout, settings)
        members = one_hot(labels, settings.n_states) * layout.weights[:, None]
        mass = members @ observed
        means = ratio(members @ residuals, mass)
        fitted += means[models, labels]
        states.append(labels)
        offsets.append(means)
        n_means = n_means + (mass > 0).sum(axis=1) - 1
    return Guess(np.stack(states, axis=1), np.concatenate(offsets, axis=1), fitted, n_means)


def solve_layers(gram: Floats, first: Floats) -> Floats:
    """Least-squares rows, given the sums that `Additive.updated_from_sums` describes.

    A constant can pass between layers, so ``gram`` is singular. A faint ridge picks the smallest
    solution, and leaves a state that has no frames where it is.
    """
    ridge = 1e-7 * (1 + gram.max(axis=(2, 3), keepdims=True)) * np.eye(gram.shape[2])
    if gram.shape[1] == 1:
        return np.linalg.solve((gram + ridge)[:, 0], first)
    return np.linalg.solve(gram + ridge, first.swapaxes(1, 2)[..., None])[..., 0].swapaxes(1, 2)
