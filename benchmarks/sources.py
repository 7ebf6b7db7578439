"""Independent Markov sources whose outputs add up: the data that a factorial HMM is for."""

import numpy as np


def overlapping_sources(layers, n_sequences, n_frames, noise, stay, rng):
    """Sequences whose mean is one row from each of ``layers``, (n_layers, n_states, n_features)."""
    n_layers, n_states, n_features = layers.shape
    shape = (n_sequences, n_frames, n_layers)
    jumps = (rng.random(shape) > stay) * rng.integers(1, n_states, shape)
    jumps[:, 0] = rng.integers(n_states, size=(n_sequences, n_layers))
    means = layers[np.arange(n_layers), jumps.cumsum(axis=1) % n_states].sum(axis=2)
    return list(means + noise * rng.normal(size=(n_sequences, n_frames, n_features)))


def regimes(means, deviations, rng, n_frames=3000, duration=70):
    """One channel whose states last about so long, and those states."""
    jumps = (rng.random(n_frames) < 1 / duration) * rng.integers(1, len(means), n_frames)
    states = jumps.cumsum() % len(means)
    return rng.normal(np.take(means, states), np.take(deviations, states))[:, None], states
