"""Dividing work: how much memory a part may take, and when it goes to joblib."""

import sys
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import Parallel, effective_n_jobs
from joblib.parallel import BACKENDS, get_active_backend

#: Array operations on this many values take about half a second, as does starting local workers.
_WORTH_WORKERS = 200_000_000
_LOCAL_BACKENDS = [BACKENDS.get(name) for name in ("loky", "multiprocessing", "threading")]


def within_memory(n_elements: int) -> int:
    """Limit a number of floats to an eighth of scikit-learn's ``working_memory``."""
    # Only a program that has imported scikit-learn can have lowered it, and workers do not.
    sklearn = sys.modules.get("sklearn")
    if sklearn is None:
        return n_elements
    return max(min(n_elements, int(sklearn.get_config()["working_memory"] * 2**20 / 64)), 1)


def count_workers(n_jobs: int | None, n_elements: int) -> int:
    """The workers that ``n_jobs`` asks for, or 1 for work too small to start any for.

    The workers of a cluster are running already, so they take work of any size, unless this call
    is itself running in a worker.
    """
    backend = get_active_backend()[0]
    is_local = type(backend) in _LOCAL_BACKENDS or backend.nesting_level
    return 1 if is_local and n_elements < _WORTH_WORKERS else effective_n_jobs(n_jobs)


def even_parts(length: int, n_parts: int) -> list[tuple[int, int]]:
    """The start and stop of ``n_parts`` ranges of about equal length."""
    return list(pairwise(np.linspace(0, length, n_parts + 1).astype(int).tolist()))


def run(tasks: Iterable[Any], n_workers: int) -> Iterable[Any]:
    """The results of joblib's delayed calls, in order, and as they arrive if the backend can."""
    if n_workers == 1:
        return (function(*args, **kwargs) for function, args, kwargs in tasks)
    return Parallel(n_workers, return_as=results_as())(tasks)


def results_as() -> str:
    """joblib's ``return_as``, for results as they arrive if the backend can."""
    return "generator" if get_active_backend()[0].supports_return_generator else "list"
