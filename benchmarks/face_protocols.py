"""ORL's splits, and the ways in which probes are spoilt."""

from functools import cache

import numpy as np
from scipy import ndimage
from scipy.special import expit
from sklearn.model_selection import StratifiedShuffleSplit

from benchmarks.real_data import unpacked
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio.datasets import load_faces
from skseqbio.evaluation import leave_one_out_scores, probe_ranks
from skseqbio.evaluation.folds import take


@cache
def orl():
    return load_faces(unpacked("orl"))


def half_split():
    """Images 1 to 5 of each person for training, and 6 to 10 as probes."""
    is_early = np.arange(len(orl().data)) % 10 < 5
    return np.flatnonzero(is_early), np.flatnonzero(~is_early)


def random_splits(n_splits, n_training=5):
    """Some random images of each person for training, and the others as probes."""
    splitter = StratifiedShuffleSplit(n_splits, test_size=400 - 40 * n_training, random_state=0)
    return list(splitter.split(orl().target, orl().target))


def accuracies(pipeline, splits, probe_sets=None):
    """Percent right, of shape (n_splits, n_probe_sets). Training always uses the clean faces."""
    y = orl().target
    head, learner = split_stateless(pipeline)
    clean = apply_stateless(head, orl().data)
    probes = [apply_stateless(head, faces) for faces in probe_sets] if probe_sets else [clean]
    results = []
    for train, test in splits:
        learner.fit(take(clean, train), y[train])
        results.append([100 * learner.score(take(X, test), y[test]) for X in probes])
    return np.array(results)


def leave_one_out_accuracy(pipeline):
    y = orl().target
    scores = leave_one_out_scores(pipeline, orl().data, y)
    return 100 * np.mean(probe_ranks(y, scores, np.unique(y)) == 1)


def shift(face, rng, mode="nearest"):
    reach = int(0.08 * face.shape[1])
    return ndimage.shift(face, rng.integers(-reach, reach + 1, 2), order=0, mode=mode)


def turn(face, rng):
    return ndimage.rotate(face, rng.uniform(-10, 10), reshape=False, order=1, mode="nearest")


def across(face, rng):
    """From -1 at one side of the face, chosen at random, to 1 at the other."""
    return rng.choice([-1, 1]) * np.linspace(-1, 1, face.shape[1])


SPOILERS = {
    "Unchanged": lambda face, rng: face,
    "Shift, edge repeated": shift,
    "Shift, black fill": lambda face, rng: shift(face, rng, "constant"),
    "Turn": turn,
    "Gain": lambda face, rng: face * rng.choice([0.6, 1.4]),
    "Gamma": lambda face, rng: 255 * (face / 255) ** rng.choice([0.6, 1.6]),
    "Side-light": lambda face, rng: face * (1 + 0.5 * across(face, rng)),
    "Half in shadow": lambda face, rng: face * (0.2 + 0.8 * expit(7 * across(face, rng))),
}


def spoilt(name):
    """All faces after one of the `SPOILERS`, as an 8-bit camera would record them."""
    rng = np.random.default_rng(0)
    faces = [SPOILERS[name](face.astype(float), rng) for face in orl().data]
    return [np.rint(face).clip(0, 255).astype(np.uint8) for face in faces]
