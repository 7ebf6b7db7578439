"""Accuracy with default settings on public sequence sets, as the mean of five seeds."""

import logging

import numpy as np
from hmmlearn.hmm import GaussianHMM

from benchmarks.real_data import sequence_split
from benchmarks.timing import one_thread
from skseqbio import HMMClassifier


def ours(X_train, y_train, X_test, seed):
    return HMMClassifier(random_state=seed).fit(X_train, y_train).predict(X_test)


def hmmlearn(X_train, y_train, X_test, seed):
    """A model a class, with our number of states and iterations enough to converge."""
    classes, scores = np.unique(y_train), []
    for label in classes:
        own = [x for x, y in zip(X_train, y_train, strict=True) if y == label]
        model = GaussianHMM(HMMClassifier().n_states, n_iter=100, random_state=seed)
        model.fit(np.concatenate(own), [len(x) for x in own])
        scores.append([model.score(x) for x in X_test])
    return classes[np.argmax(scores, axis=0)]


def main():
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for name in ("japanese_vowels", "epilepsy", "basic_motions"):
        X_train, y_train, X_test, y_test = sequence_split(name)
        for method in (ours, hmmlearn):
            accuracies = []
            for seed in range(5):
                try:
                    accuracies.append(np.mean(method(X_train, y_train, X_test, seed) == y_test))
                except ValueError as error:
                    print(f"  {method.__name__} fails with seed {seed}: {error}")
            print(f"{name:16} {method.__name__:9} {np.mean(accuracies):.2%}", flush=True)


if __name__ == "__main__":
    with one_thread():
        main()
