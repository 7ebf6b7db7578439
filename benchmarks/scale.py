"""Workers, ten thousand people, and how time grows with the work."""

import time
import tracemalloc
import warnings

import numpy as np

from benchmarks.speed import make_work, our_fitter
from benchmarks.timing import blas, one_thread, rounds, seconds
from skseqbio import HMMClassifier, SharedHMMClassifier


def workers():
    """Two jobs against one. The first parallel fit also pays for starting the workers."""
    for name, n_classes in (("small", 40), ("large", 1600)):
        work = make_work(n_classes, 5, (200, 200), 10, 1)
        fits = {n_jobs: our_fitter(work, n_jobs=n_jobs) for n_jobs in (1, 2)}
        first = seconds(fits[2])
        times = rounds(fits, 3)
        alone, gain = np.median(times[1]), np.median(times[1] / times[2])
        print(
            f"{name} fit, {alone:.2f} s with one job: two jobs are {gain:.2f}x as fast "
            f"({alone / first:.2f}x the first time)"
        )


def ten_thousand_people():
    """Both classifiers with their defaults. The peak is what fitting allocates, beside the data."""
    work = make_work(10_000, 4, (30, 30), 64, 1000)
    X = [sequence for own in work.classes for sequence in own]
    for kind in (SharedHMMClassifier, HMMClassifier):
        start = time.perf_counter()
        model = kind(random_state=0).fit(X, np.arange(40_000) // 4)
        fitted = time.perf_counter()
        accuracy = model.score(work.probes, np.arange(1000))
        scored = time.perf_counter()

        tracemalloc.start()
        model.fit(X, np.arange(40_000) // 4)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"10,000 people, {kind.__name__}: fit {fitted - start:.0f} s in {peak / 1e6:.0f} MB, "
            f"1,000 probes {scored - fitted:.2f} s, {accuracy:.1%} named rightly"
        )


def growth():
    """The cost of ten times the classes, probes or frames."""
    shapes = {
        "base": (100, 4, (30, 30), 64, 200),
        "classes": (1000, 4, (30, 30), 64, 200),
        "probes": (100, 4, (30, 30), 64, 2000),
        "frames": (100, 4, (300, 300), 64, 200),
    }
    works = {}
    for name, shape in shapes.items():
        work = make_work(*shape)
        works[name, "fit"] = our_fitter(work)
        model = works[name, "fit"]()
        works[name, "score"] = lambda model=model, work=work: model.log_likelihood(work.probes)
    del works["probes", "fit"]
    times = rounds(works, 3)
    for (name, task), own in times.items():
        if name != "base":
            print(f"10x the {name}: {task} takes {np.median(own / times['base', task]):.1f}x")


if __name__ == "__main__":
    print(f"BLAS: {blas()}")
    with warnings.catch_warnings(action="ignore"):
        workers()
    with one_thread():
        growth()
        ten_thousand_people()
