"""Fitted objects as plain data and arrays. Rebuilding one runs no code of its class."""

import importlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Other estimators of scikit-learn hand their arrays to compiled code, which trusts them.
_PLAIN_MODULES = re.compile(
    r"skseqbio\.(classifiers|compose|gait|gallery|hmm)(\.[a-z_]+)+"
    r"|sklearn\.(pipeline|(preprocessing|decomposition)\.\w+)"
)


def to_data(value: Any, store: Callable[[NDArray[Any]], Any]) -> Any:
    """JSON data, in which ``store`` stands for each array. A TypeError if there is none."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        return {"array" if isinstance(value, np.ndarray) else "scalar": store(np.asarray(value))}
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"objects": [to_data(item, store) for item in value]}
    if kind in (list, tuple, dict):
        items = value.items() if kind is dict else value
        return {kind.__name__: [to_data(item, store) for item in items]}
    if not _PLAIN_MODULES.fullmatch(kind.__module__):
        raise TypeError(f"A {kind.__name__} cannot be stored.")
    state = tuple(value) if isinstance(value, tuple) else value.__getstate__() or {}
    return {"class": [kind.__module__, kind.__name__], "state": to_data(state, store)}


def from_data(data: Any, fetch: Callable[[Any], NDArray[Any]], n_jobs: int | None) -> Any:
    """Undo `to_data`. Settings of the machine are the caller's, never the file's."""

    def rebuild(data: Any) -> Any:
        match data:
            case {"array": place}:
                return fetch(place)
            case {"scalar": place}:
                return fetch(place)[()]
            case {"objects": items}:
                return np.fromiter(map(rebuild, items), dtype=object)
            case {"list": items}:
                return list(map(rebuild, items))
            case {"tuple": items}:
                return tuple(map(rebuild, items))
            case {"dict": items}:
                return dict(map(rebuild, items))
            case {"class": [module, name], "state": state}:
                return _instance(module, name, rebuild(state), n_jobs)
        return data

    return rebuild(data)


def _instance(module: str, name: str, state: Any, n_jobs: int | None) -> Any:
    is_plain = _PLAIN_MODULES.fullmatch(module)
    kind = getattr(importlib.import_module(module), name) if is_plain else None
    if not isinstance(kind, type) or kind.__module__ != module:
        raise ValueError(f"{module}.{name} is not trusted")
    if issubclass(kind, tuple):
        return tuple.__new__(kind, state)
    instance: Any = object.__new__(kind)
    machine = {"n_jobs": n_jobs, "memory": None, "verbose": 0}
    vars(instance).update({key: machine.get(key, value) for key, value in state.items()})
    return instance
