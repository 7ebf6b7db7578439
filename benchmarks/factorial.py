"""Where the coupled factorial HMM pays: held-out likelihood, speed, and memory."""

import time
import tracemalloc
from functools import reduce

import numpy as np

from benchmarks.peers import hmmlearn_model
from benchmarks.sources import overlapping_sources
from benchmarks.timing import blas, one_thread, rounds
from skseqbio import FactorialHMMClassifier, HMMClassifier
from skseqbio.hmm.chain import sum_over_layers


def linear(n_states, n_layers, **options):
    return FactorialHMMClassifier(
        n_states, combination="linear", n_layers=n_layers, random_state=0, **options
    )


def n_parameters(model, X, y):
    """The count that the model's own BIC uses."""
    return round((model.bic(X, y) + 2 * model.log_likelihood(X).sum()) / np.log(sum(map(len, X))))


def held_out_likelihood(n_draws=10):
    """Three sources of three states overlap in eight features."""
    models = {
        "factorial, 3 layers of 3 states": linear(3, 3),
        "flat, 27 states": HMMClassifier(27, random_state=0, n_init=3),
        "flat, 27 states, tied": HMMClassifier(
            27, covariance_type="tied", random_state=0, n_init=3
        ),
        "flat, 4 states": HMMClassifier(4, random_state=0, n_init=3),
        "flat, 5 states": HMMClassifier(5, random_state=0, n_init=3),
    }
    sizes = (3, 6, 24)
    print(f"Held-out log-likelihood per frame, mean of {n_draws} draws (draws won by factorial)")
    print(f"{'training frames':34}{'parameters':>10}", *(f"{50 * n:>13}" for n in sizes))
    scores, counts = np.empty((len(models), len(sizes), n_draws)), {}
    for draw in range(n_draws):
        rng = np.random.default_rng(draw)
        X = overlapping_sources(rng.normal(size=(3, 3, 8)), 44, 50, noise=0.5, stay=0.85, rng=rng)
        for row, (name, model) in enumerate(models.items()):
            for column, size in enumerate(sizes):
                model.fit(X[:size], [0] * size)
                scores[row, column, draw] = model.log_likelihood(X[24:]).mean() / 50
            counts[name] = n_parameters(model, X, [0] * len(X))
    for name, own in zip(models, scores, strict=True):
        wins = (scores[0] > own).sum(axis=1)
        cells = (f"{mean:8.2f} ({won:2})" for mean, won in zip(own.mean(axis=1), wins, strict=True))
        print(f"{name:34}{counts[name]:10}", *cells)


def scoring_speed():
    """Four layers of five states, against hmmlearn on the 625 joint states."""
    rng = np.random.default_rng(0)
    X = overlapping_sources(rng.normal(size=(4, 5, 16)), 20, 100, noise=0.5, stay=0.85, rng=rng)
    model = linear(5, 4, inference="exact").fit(X[:10], [0] * 10)
    flat = (
        reduce(np.kron, model.startprob_[0]),
        reduce(np.kron, model.transmat_[0]),
        sum_over_layers(model.means_)[0],
        np.tile(model.covariances_, (625, 1)),
    )
    works = {"ours": lambda: model.log_likelihood(X[10:])[:, 0]}
    for name in ("scaling", "log"):
        peer = hmmlearn_model(*flat, name)
        works[name] = lambda peer=peer: [peer.score(x) for x in X[10:]]
        np.testing.assert_allclose(works["ours"](), works[name](), rtol=1e-9)
    times = rounds(works, 3)
    ratios = (
        f"{np.median(times[n] / times['ours']):.0f}x hmmlearn {n}" for n in ("scaling", "log")
    )
    print("Scoring 10 probes of 100 x 16 with 4 layers of 5 states:", ", ".join(ratios))


def memory():
    """Ten layers of three states: 59,049 joint states."""
    rng = np.random.default_rng(0)
    layers = rng.normal(size=(2, 10, 3, 24))
    X = [x for own in layers for x in overlapping_sources(own, 5, 20, 0.5, 0.85, rng)]
    y = np.repeat([0, 1], 5)
    for options in ({}, {"inference": "exact", "max_iter": 2}):
        tracemalloc.start()
        start = time.perf_counter()
        model = linear(3, 10, **options).fit(X, y)
        model.log_likelihood(X)
        elapsed, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"10 layers of 3 states, {model.inference_}, {model.n_iter_.max()} iterations: "
            f"{peak / 1e6:.0f} MB, {elapsed:.1f} s"
        )


if __name__ == "__main__":
    with one_thread():
        print(f"BLAS: {blas()}")
        held_out_likelihood()
        scoring_speed()
        memory()
