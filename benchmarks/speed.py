"""Fitting and scoring against other HMM libraries, one thread each.

Prints how many times faster skseqbio is: the median over rounds of the peer's time over ours.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.peers import HMMLEARN, N_ITERATIONS, N_STATES, Work, installed_others
from benchmarks.sources import overlapping_sources
from benchmarks.timing import blas, one_thread, rounds
from skseqbio import HMMClassifier


def make_work(n_classes, n_each, lengths, n_features, n_probes):
    """Each class is a five-state HMM of its own; lengths are drawn from a closed range."""
    rng = np.random.default_rng(0)
    states = rng.normal(size=(n_classes, 1, N_STATES, n_features))

    def draw(label):
        n_frames = rng.integers(*lengths, endpoint=True)
        return overlapping_sources(states[label], 1, n_frames, noise=1, stay=0.8, rng=rng)[0]

    classes = [[draw(label) for _ in range(n_each)] for label in range(n_classes)]
    return Work(classes, [draw(probe % n_classes) for probe in range(n_probes)])


def all_work():
    """Each row's work, and whether fitting is part of it."""
    rows = {
        "faces": make_work(40, 5, (200, 200), 10, 200),
        "gait": make_work(124, 4, (24, 36), 64, 248),
    }
    found = {name: (work, True) for name, work in rows.items()}
    for name, work in rows.items():
        for topology in ("left-right", "cyclic"):
            found[f"{name} {topology}"] = replace(work, topology=topology), True
        found[f"{name} one probe"] = replace(work, probes=work.probes[:1]), False
    long = make_work(2, 1, (100_000, 100_000), 4, 2)
    found |= {"long": (long, True), "long cyclic": (replace(long, topology="cyclic"), True)}
    tiny = make_work(2, 1, (100, 100), 4, 1)
    return found | {"tiny": (tiny, True), "tiny cyclic": (replace(tiny, topology="cyclic"), True)}


def our_fitter(work, **options):
    """A function that fits our classifier to the work's classes."""
    X = [sequence for own in work.classes for sequence in own]
    y = np.repeat(np.arange(len(work.classes)), [len(own) for own in work.classes])
    fixed = {"topology": work.topology, "max_iter": N_ITERATIONS, "tol": 0, "random_state": 0}
    return lambda: HMMClassifier(N_STATES, **fixed | options).fit(X, y)


def scoring_floor(work):
    """The emission product, with one exp and one log for each state and frame, all in cache."""
    rng = np.random.default_rng(0)
    width, n_frames = 2 * work.probes[0].shape[1] + 1, sum(map(len, work.probes))
    n_slots = min(n_frames, 256)
    coefficients = rng.normal(size=(len(work.classes) * N_STATES, width)) / width
    frames, table = rng.normal(size=(width, n_slots)), np.empty((len(coefficients), n_slots))

    def floor():
        for _ in range(round(n_frames / n_slots)):
            np.log(np.exp(np.matmul(coefficients, frames, out=table), out=table), out=table)

    return floor


def usable(name, prepare, expected=None):
    """A peer's function, warmed up; None, with the reason printed, if it fails or is wrong."""
    try:
        function = prepare()
        result = function()
    except ValueError as error:
        print(f"    {name} fails: {str(error).splitlines()[0]}")
        return None
    if expected is not None and not np.allclose(result, expected, rtol=1e-9, atol=0):
        error = np.abs(result / expected - 1).max()
        if name == "hmmlearn log":
            raise SystemExit(f"Our log-likelihoods differ from hmmlearn's by {error:.1e}.")
        print(f"    {name} differs by {error:.1e}, relative")
        return function if error < 1e-6 else None
    return function


def report(task, functions, n_rounds):
    """Time the functions side by side, and print each one's time over ours."""
    times = rounds({name: f for name, f in functions.items() if f is not None}, n_rounds)
    ours = times.pop("ours")
    floor = (
        f"  ({np.median(ours / times.pop('floor')):.1f} x its floor)" if "floor" in times else ""
    )
    ratios = "".join(f"  {name} {np.median(t / ours):.1f}x" for name, t in times.items())
    print(f"  {task:7} {np.median(ours) * 1000:7.1f} ms{ratios}{floor}", flush=True)


def measure(work, with_fit, peers, n_rounds):
    """One row of the table."""
    fit = our_fitter(work)
    model = fit()
    if with_fit:
        fitters = {name: usable(name, lambda p=p: p.fitter(work)) for name, p in peers.items()}
        report("fit", {"ours": fit, **fitters}, n_rounds)
    expected = model.log_likelihood(work.probes)
    scorers = {n: usable(n, lambda p=p: p.scorer(work, model), expected) for n, p in peers.items()}
    ours = {"ours": lambda: model.log_likelihood(work.probes), "floor": scoring_floor(work)}
    report("score", ours | scorers, n_rounds)
    report("predict", {"ours": lambda: model.predict(work.probes)} | scorers, n_rounds)


def main():
    rows = all_work()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with one_thread():
        others = installed_others()
        print(f"BLAS: {blas()}. Other peers installed: {', '.join(others) or 'none'}.")
        for name in arguments.rows:
            print(name)
            peers = HMMLEARN | (others if name in ("faces", "gait") else {})
            measure(*rows[name], peers, arguments.rounds)


if __name__ == "__main__":
    main()
