"""Small generated problems that several test modules use."""

import numpy as np
import pandas as pd

from skseqbio import FactorialHMMClassifier, HMMClassifier, ParallelHMMClassifier

CLASSIFIERS = {
    "plain": HMMClassifier,
    "streamed": FactorialHMMClassifier,
    "parallel": ParallelHMMClassifier,
    "linear": lambda *args, **kwargs: FactorialHMMClassifier(*args, combination="linear", **kwargs),
}


def make_sequences(n_classes=3, n_each=6, n_features=4, lengths=(20, 40), noise=0.5, seed=0):
    """Each class passes through three means of its own. Other seeds draw the same classes."""
    means = np.random.default_rng(99).normal(size=(n_classes, 3, n_features))
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(n_classes), n_each)
    X = []
    for label in y:
        n_frames = rng.integers(*lengths)
        states = np.arange(n_frames) * 3 // n_frames
        X.append(means[label, states] + noise * rng.normal(size=(n_frames, n_features)))
    return X, y


def as_two_streams(X):
    return [{"a": x[:, :2], "b": x[:, 2:]} for x in X]


def with_gaps(X, share=0.2, seed=0):
    rng = np.random.default_rng(seed)
    return [np.where(rng.random(x.shape) < share, np.nan, x) for x in X]


def as_frames(X):
    """Each sequence as a DataFrame with named columns."""
    return [pd.DataFrame(x).add_prefix("sensor") for x in X]
