"""Accuracy and time on public sequence sets, with default settings and one thread.

python -m benchmarks.sequences [SET ...]

MiniRocket and hmmlearn are left out unless they are installed.
"""

import argparse
import logging
import time
from importlib.util import find_spec

import numpy as np

from benchmarks.real_data import sequence_split
from benchmarks.tables import markdown
from benchmarks.timing import blas, one_thread
from skseqbio import HMMClassifier, SharedHMMClassifier

SIX_SETS = ["ering", "handwriting", "libras", "natops", "racket_sports", "epilepsy"]
OTHER_SETS = ["japanese_vowels", "pen_digits", "signers", "basic_motions"]
SEEDS = range(5)
PATIENCE = 30  # seconds on one set, after which a peer gets no further seeds
SHORTEST_FOR_MINIROCKET = 9


def calibration_error(confidence, is_right, n_bins=10):
    """The expected calibration error: the gap between confidence and accuracy, bin by bin."""
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins)


def ours(kind, **parameters):
    return lambda seed: kind(random_state=seed, **parameters)


def minirocket(seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    return MiniRocketClassifier(random_state=seed)


class Hmmlearn:
    """One model per class, with `HMMClassifier`'s number of states and up to 100 iterations."""

    def __init__(self, seed):
        self.seed = seed

    def fit(self, X, y):
        from hmmlearn.hmm import GaussianHMM

        self.classes, self.models = np.unique(y), []
        for label in self.classes:
            own = [x for x, other in zip(X, y, strict=True) if other == label]
            model = GaussianHMM(HMMClassifier().n_states, n_iter=100, random_state=self.seed)
            self.models.append(model.fit(np.concatenate(own), [len(x) for x in own]))
        return self

    def predict(self, X):
        return self.classes[np.argmax([[model.score(x) for x in X] for model in self.models], 0)]


PEERS = {"MiniRocket": ("aeon", minirocket), "hmmlearn": ("hmmlearn", Hmmlearn)}


def methods():
    found = {
        "Shared": ours(SharedHMMClassifier),
        "With transitions": ours(SharedHMMClassifier, transitions=True),
        "HMMClassifier": ours(HMMClassifier),
    }
    return found | {name: make for name, (package, make) in PEERS.items() if find_spec(package)}


def for_minirocket(X_train, X_test):
    """aeon's layout, with zeros up to one length. This is not timed."""
    length = max(SHORTEST_FOR_MINIROCKET, *map(len, X_train + X_test))
    return [
        np.array([np.pad(x, [(0, length - len(x)), (0, 0)]).T for x in X], dtype=np.float64)
        for X in (X_train, X_test)
    ]


def measure(name):
    """Each method's accuracy and seconds, with a row per seed, and our calibration error."""
    X_train, y_train, X_test, y_test = sequence_split(name)
    padded = for_minirocket(X_train, X_test)
    results, errors = {method: [] for method in methods()}, []
    if "MiniRocket" in results:
        minirocket(0).fit(padded[0][::9], y_train[::9]).predict(padded[1][:2])  # compiles it
    for seed in SEEDS:
        for method, make in methods().items():
            if method in PEERS and sum(seconds for _, seconds in results[method]) > PATIENCE:
                continue
            train, test = padded if method == "MiniRocket" else (X_train, X_test)
            start = time.perf_counter()
            try:
                model = make(seed).fit(train, y_train)
                is_right = model.predict(test) == y_test
            except ValueError as error:
                print(f"{method} fails on {name} with seed {seed}: {error}")
                continue
            results[method].append([100 * is_right.mean(), time.perf_counter() - start])
            if method == "Shared":
                errors.append(calibration_error(model.predict_proba(test).max(axis=1), is_right))
    return {m: np.array(rows or [[np.nan] * 2]) for m, rows in results.items()}, np.mean(errors)


def report(measured):
    names = list(methods())
    accuracy = {s: [*(r[m][:, 0].mean() for m in names), 100 * e] for s, (r, e) in measured.items()}
    if set(SIX_SETS) <= set(measured):
        accuracy["Mean of the first six"] = np.mean([accuracy[name] for name in SIX_SETS], axis=0)
    rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in accuracy.items()]
    print(markdown(["Accuracy (%)", *names, "Calibration error (%)"], rows), end="\n\n")

    seconds = np.array([[np.median(r[m][:, 1]) for m in names] for r, _ in measured.values()])
    seconds = np.vstack([seconds, np.exp(np.log(seconds).mean(axis=0))])
    rows = [
        [name, f"{own:.2f}", *(f"{other / own:.2f}" for other in others)]
        for name, (own, *others) in zip([*measured, "Geometric mean"], seconds, strict=True)
    ]
    print(markdown(["Fit and predict", "Shared (s)", *(f"{m} ÷ that" for m in names[1:])], rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--without", nargs="*", default=[], choices=list(PEERS))
    parser.add_argument("sets", nargs="*", default=SIX_SETS + OTHER_SETS)
    logging.getLogger("hmmlearn").setLevel(logging.CRITICAL)
    options = parser.parse_args()
    for name in options.without:
        del PEERS[name]
    print(f"BLAS: {blas()}")
    with one_thread():
        report({name: measure(name) for name in options.sets})


if __name__ == "__main__":
    main()
