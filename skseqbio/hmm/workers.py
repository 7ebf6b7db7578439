"""When and how work goes to joblib."""

import sys
from collections.abc import Iterable
from typing import Any

from joblib import Parallel
from joblib.parallel import get_active_backend

# About half a second of array work, which is what starting local worker processes costs.
_WORTH_WORKERS = 200_000_000


def block_size(n_elements: int) -> int:
    """A number of floats, cut to an eighth of scikit-learn's ``working_memory`` if that is less."""
    # Only a program that has imported scikit-learn can have lowered it, and workers need not.
    sklearn = sys.modules.get("sklearn")
    if sklearn is None:
        return n_elements
    return max(min(n_elements, int(sklearn.get_config()["working_memory"] * 2**20 / 64)), 1)


def worthwhile_jobs(n_jobs: int | None, n_tasks: int, n_elements: int) -> int | None:
    """``n_jobs``, or 1 for work that would be done before local workers had started."""
    return n_jobs if n_tasks > 1 and n_elements >= _WORTH_WORKERS else 1


def run(tasks: Iterable[Any], n_jobs: int | None) -> Iterable[Any]:
    """The results of joblib's delayed calls, in order, and as they arrive if the backend can."""
    streams = get_active_backend()[0].supports_return_generator
    return Parallel(n_jobs=n_jobs, return_as="generator" if streams else "list")(tasks)
