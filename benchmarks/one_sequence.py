"""`HMM` against hmmlearn's "scaling" implementation on one generated sequence, one thread each.

python -m benchmarks.one_sequence [speed] [regimes] [activities]

Speeds are hmmlearn's time over ours, as the median over rounds. Both fit 20 iterations from their
own default start, and then use the same parameters.
"""

import argparse
import logging

import numpy as np
from hmmlearn.hmm import GaussianHMM
from sklearn.metrics import adjusted_rand_score

from benchmarks.peers import hmmlearn_model
from benchmarks.real_data import activity_frames
from benchmarks.sources import overlapping_sources, regimes
from benchmarks.tables import markdown
from benchmarks.timing import blas, one_thread, rounds
from skseqbio import HMM

#: Frames, states and features.
SIZES = [
    (3000, 2, 1),
    (3000, 4, 4),
    (3000, 16, 4),
    (20_000, 2, 1),
    (20_000, 4, 4),
    (20_000, 8, 2),
    (20_000, 16, 4),
    (200_000, 3, 2),
    (200_000, 10, 12),
]
#: Each state's mean and standard deviation.
REGIMES = {
    "Deviations 1 and 2": ([0, 0], [1, 2]),
    "Means 0.6 apart": ([0, 0.6], [1, 1]),
    "Deviations 1, 2 and 4": ([0, 0, 0], [1, 2, 4]),
    "Two deviations, and a far mean": ([0, 0, 8], [1, 2, 1]),
}


def works(n_frames, n_states, n_features):
    """For each task, our call and hmmlearn's."""
    rng = np.random.default_rng(0)
    means = 2 * rng.normal(size=(1, n_states, n_features))
    (x,) = overlapping_sources(means, 1, n_frames, noise=1, stay=0.95, rng=rng)
    ours = HMM(n_states, max_iter=20, tol=0, random_state=0).fit(x)
    parameters = ours.startprob_, ours.transmat_, ours.means_, ours.covariances_
    theirs = hmmlearn_model(*parameters, "scaling")
    if not np.array_equal(ours.predict(x), theirs.predict(x)):
        raise SystemExit("Our Viterbi path differs from hmmlearn's.")
    options = {"n_iter": 20, "tol": -np.inf, "implementation": "scaling", "random_state": 0}
    return {
        "Fit": (lambda: ours.fit(x), lambda: GaussianHMM(n_states, **options).fit(x)),
        "Score": (lambda: ours.score(x), lambda: theirs.score(x)),
        "Viterbi": (lambda: ours.predict(x), lambda: theirs.predict(x)),
        "Posteriors": (lambda: ours.predict_proba(x), lambda: theirs.predict_proba(x)),
    }


def speed(n_rounds=3):
    rows = []
    for size in SIZES:
        tasks = works(*size)
        times = (rounds(dict(enumerate(calls)), n_rounds) for calls in tasks.values())
        rows.append([*size, *(f"{np.median(own[1] / own[0]):.1f}" for own in times)])
    return markdown(["Frames", "States", "Features", *tasks], rows)


def regime_scores(means, deviations, seed):
    """The adjusted Rand index of our default fit, of hmmlearn's, and of hmmlearn's converged."""
    x, states = regimes(means, deviations, np.random.default_rng(seed))
    options = {"implementation": "scaling", "random_state": seed}
    models = [
        HMM(len(means), random_state=seed),
        GaussianHMM(len(means), **options),
        GaussianHMM(len(means), n_iter=5000, tol=1e-6, **options),
    ]
    return [adjusted_rand_score(states, model.fit(x).predict(x)) for model in models]


def regimes_found():
    rows = [
        [name, *np.mean([regime_scores(*own, seed) for seed in range(100, 120)], axis=0).round(2)]
        for name, own in REGIMES.items()
    ]
    return markdown(["States", "`HMM`", "hmmlearn", "hmmlearn, converged"], rows)


def activity_accuracy():
    """Percent of the labelled frames of people 11 to 15 that a fit on the others gets right."""
    X, y, people = activity_frames()
    train, test = np.flatnonzero(people <= 10), np.flatnonzero(people > 10)
    model = HMM(13, covariance_type="full").fit([X[i] for i in train], [y[i] for i in train])
    found = np.concatenate(model.predict([X[i] for i in test]))
    truth = np.concatenate([y[i] for i in test])
    return 100 * np.mean(found[truth > 0] == truth[truth > 0])


def main():
    tables = {"speed": speed, "regimes": regimes_found, "activities": activity_accuracy}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(tables), help=f"of {list(tables)}")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with one_thread():
        print(f"BLAS: {blas()}")
        for name in parser.parse_args().tables:
            print(tables[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
