"""The face sets' splits, and the ways in which probes are spoilt."""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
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


@cache
def yale(numbers):
    """Some people of Extended Yale B, and the angle of each picture's light from the axis."""
    faces, people, angles = [], [], []
    for path in sorted(Path(os.environ["SKSEQBIO_YALE"]).glob("yaleB*/*A*E*.pgm")):
        person, *light = map(int, re.findall(r"[-+]?\d+", path.stem.replace("_P00", "")))
        if person in numbers:
            faces.append(np.asarray(Image.open(path)))
            people.append(person)
            angles.append(np.degrees(np.arccos(np.cos(np.radians(light)).prod())).round())
    return faces, np.array(people), np.array(angles)


def protocol(name):
    """Faces, labels, a mask of the training faces, and masks of the sets of probes."""
    if name in ("Light-tuning", "Light-check"):
        X, y, angles = yale(range(1, 21) if name == "Light-tuning" else range(21, 40))
        return X, y, angles <= 12, [np.digitize(angles, [26, 51, 78]) == band for band in (1, 2, 3)]
    if name == "LFW-cropped":
        photos = load_faces(unpacked("lfw"))
        X, y = [photo[70:190, 75:175] for photo in photos.data], photos.target
    elif name in ("LFW-whole", "Caltech"):
        photos = load_faces(unpacked("lfw" if name == "LFW-whole" else "caltech_faces"))
        X, y = photos.data, photos.target
    else:
        X, y = orl().data, orl().target
    n_before = np.array([np.count_nonzero(y[:index] == person) for index, person in enumerate(y)])
    is_training = n_before < {"ORL-one": 1, "Caltech": 2}.get(name, 5)
    return X, y, is_training, [~is_training]


def protocol_accuracies(pipeline, name, seeds=(0,)):
    """Percent right for each set of probes, as the mean over the last step's seeds."""
    X, y, is_training, probe_sets = protocol(name)
    head, learner = split_stateless(pipeline)
    X = apply_stateless(head, X)
    results = []
    for seed in seeds:
        seeded = dict.fromkeys([key for key in learner.get_params() if "random_state" in key], seed)
        learner.set_params(**seeded).fit(take(X, np.flatnonzero(is_training)), y[is_training])
        results.append([learner.score(take(X, np.flatnonzero(p)), y[p]) for p in probe_sets])
    return (100 * np.mean(results, axis=0)).round(6).tolist()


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
