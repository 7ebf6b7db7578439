"""Timing that the speed benchmarks share."""

import os
import time
import warnings
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits


def once(work):
    """The time of a single call, for work that cannot be repeated."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(work):
    """The time that one call takes. Quick work is repeated, for a steady figure."""
    times = []
    while sum(times) < 0.3:
        times.append(once(work))
    return float(np.median(times))


def rounds(works, n_rounds):
    """Times of shape (n_rounds,) for each name. Rounds interleave, so drift hits all alike."""
    times = np.array([[seconds(work) for work in works.values()] for _ in range(n_rounds)])
    return dict(zip(works, times.T, strict=True))


@contextmanager
def one_thread():
    """Give every library one thread, and silence their complaints about fixed iteration counts."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    if cores:
        os.sched_setaffinity(0, {min(cores)})  # JAX has no switch for its thread pool
    try:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        if cores:
            os.sched_setaffinity(0, cores)


def blas():
    """Which BLAS kernels NumPy runs, since they move the figures."""
    found = [info for info in threadpool_info() if info["user_api"] == "blas"]
    return ", ".join(sorted({f"{i['internal_api']} {i.get('architecture', '')}" for i in found}))
