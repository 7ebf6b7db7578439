"""Generated people whose samples are plain sequences, and a quick gallery for them."""

import numpy as np

from skseqbio import HMMClassifier, SharedHMMClassifier
from skseqbio.gallery import Gallery


def people(numbers, n_each=4, seed=0):
    """Each number is always the same person; the seed chooses their samples."""
    X, y = [], []
    for number in numbers:
        poses = np.random.default_rng(number).normal(size=(2, 8))
        rng = np.random.default_rng([number, seed])
        for _ in range(n_each):
            frames = np.repeat(poses, rng.integers(5, 10, size=2), axis=0)
            X.append(frames + rng.normal(0, 0.5, frames.shape) + rng.normal(0, 0.15, 8))
            y.append(f"person{number:03}")
    return X, y


def classifier(**parameters):
    return HMMClassifier(
        **{"n_states": 2, "covariance_pooling": 1.0, "random_state": 0} | parameters
    )


def gallery_of(numbers, **options):
    return Gallery(classifier(), **options).enroll(*people(numbers))


PROBES = people(range(3), n_each=1, seed=1)[0]


def shared(numbers=(), background=(), **options):
    """A gallery that compares vectors."""
    gallery = Gallery(SharedHMMClassifier(8, n_views=2), **options)
    if background:
        gallery.learn_background(*people(background))
    return gallery.enroll(*people(numbers)) if numbers else gallery


def vectors(numbers, n_each=4, seed=0, width=64, noise=0.6, camera=0.0):
    """People whose samples are plain vectors. ``camera`` moves them all in one direction."""
    X, y = [], []
    for number in numbers:
        own = np.random.default_rng(number).normal(size=width)
        X += list(
            own + camera + np.random.default_rng([number, seed]).normal(0, noise, (n_each, width))
        )
        y += [f"person{number:03}"] * n_each
    return np.array(X), y
