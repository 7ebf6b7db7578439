"""Estimators as plain data, from which only trusted classes can be rebuilt.

A pipeline's specification holds class names and constructor parameters, and every later release
reads it. A fitted model's state holds private attributes too, and serves only the release that
wrote it.
"""

import importlib
import inspect
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

import skseqbio

# No parameter of these names a file or code to load, Pipeline's memory apart.
_SCIKIT_LEARN = {
    "decomposition": ("PCA", "FastICA", "KernelPCA", "TruncatedSVD"),
    "discriminant_analysis": ("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"),
    "ensemble": ("ExtraTreesClassifier", "RandomForestClassifier"),
    "feature_selection": ("VarianceThreshold",),
    "impute": ("SimpleImputer",),
    "linear_model": ("LogisticRegression", "RidgeClassifier"),
    "naive_bayes": ("GaussianNB",),
    "neighbors": ("KNeighborsClassifier", "NearestCentroid"),
    "pipeline": ("Pipeline",),
    "preprocessing": (
        "MaxAbsScaler",
        "MinMaxScaler",
        "Normalizer",
        "PowerTransformer",
        "QuantileTransformer",
        "RobustScaler",
        "StandardScaler",
    ),
    "random_projection": ("GaussianRandomProjection",),
    "svm": ("SVC", "LinearSVC"),
}
# These belong to a machine, not to a model, and a file must not choose them: a cache folder is
# read by unpickling.
_NOT_STORED = {"memory", "n_jobs", "verbose"}
_SEED = 0
# The modules whose fitted objects are stored. Other estimators of scikit-learn hand their arrays to
# compiled code, which trusts them, so those are refitted after loading.
_PLAIN_MODULES = re.compile(
    r"skseqbio\.(classifiers|compose|gait|gallery|hmm)(\.[a-z_]+)+"
    r"|sklearn\.(pipeline|(preprocessing|decomposition)\.\w+)"
)


def trusted_class(name: str) -> type | None:
    """The class of this name in a file, if it is one of the few that a gallery saves or builds."""
    library, _, short = name.partition(".")
    if library == "skseqbio":
        found = getattr(skseqbio, short) if short in skseqbio.__all__ else None
        return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None
    for package, names in _SCIKIT_LEARN.items():
        if library == "sklearn" and short in names:
            return getattr(importlib.import_module(f"sklearn.{package}"), short)
    return None


def trusted_name(kind: type) -> str | None:
    """Undo `trusted_class`."""
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
    return name if trusted_class(name) is kind else None


def describe(value: Any, where: str = "pipeline") -> Any:
    """An estimator or parameter as JSON data, with every seed fixed so that refits agree."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [describe(item, where) for item in value]
    if isinstance(value, tuple):
        return {"tuple": describe(list(value), where)}
    if isinstance(value, dict):
        return {"dict": describe([list(pair) for pair in value.items()], where)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"array": value.tolist()}
    if name := trusted_name(type(value)):
        return {"class": name, "parameters": _describe_parameters(name, value)}
    raise ValueError(
        f"A gallery could not save the {type(value).__name__} in {where}. It saves the estimators "
        "of skseqbio and common ones of scikit-learn, with plain data as parameters. Apply any "
        "other step to the samples before they reach the gallery."
    )


def build(description: Any, n_jobs: int | None = None) -> Any:
    """Undo `describe`. Only constructors of trusted classes run."""
    match description:
        case None | str() | int() | float():
            return description
        case list():
            return [build(item, n_jobs) for item in description]
        case {"tuple": list(items)}:
            return tuple(build(items, n_jobs))
        case {"dict": list(pairs)}:
            return dict(build(pairs, n_jobs))
        case {"array": items}:
            return np.array(items)
        case {"class": str(name), "parameters": dict(parameters)}:
            return _build_estimator(name, parameters, n_jobs)
    raise ValueError("the pipeline's description is malformed")


def to_data(value: Any, store: Callable[[NDArray[Any]], Any]) -> Any:
    """A fitted object as JSON data. ``store`` takes each array, and returns a reference to it.

    Raises TypeError for an object that cannot be stored.
    """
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
    state: Any = tuple(value) if isinstance(value, tuple) else value.__getstate__() or {}
    if is_dataclass(value) and not isinstance(value, BaseEstimator):
        state = {field.name: state[field.name] for field in fields(value)}  # No cached property.
    return {"class": [kind.__module__, kind.__name__], "state": to_data(state, store)}


def from_data(data: Any, fetch: Callable[[Any], NDArray[Any]], n_jobs: int | None) -> Any:
    """Undo `to_data` without running any code of the classes. ``n_jobs`` is never the file's."""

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


def _describe_parameters(name: str, estimator: Any) -> dict[str, Any]:
    signature = inspect.signature(type(estimator)).parameters
    described = {}
    for key, value in estimator.get_params(deep=False).items():
        if key == "random_state" and not isinstance(value, int | np.integer):
            value = _SEED
        # scikit-learn adds and drops parameters, so name only those that were set. Ours are all
        # named, so that a later change of a default does not reach a saved gallery.
        unset = name.startswith("sklearn.") and repr(value) == repr(signature[key].default)
        if key not in _NOT_STORED and not unset:
            described[key] = describe(value, f"{type(estimator).__name__}'s {key}")
    return described


def _build_estimator(name: str, parameters: dict[str, Any], n_jobs: int | None) -> Any:
    if (kind := trusted_class(name)) is None:
        raise ValueError(f"it names the class {name!r}, which is not trusted")
    accepted = inspect.signature(kind).parameters.keys()
    if unknown := parameters.keys() - (accepted - _NOT_STORED):
        raise ValueError(f"it gives {name} the parameters {sorted(unknown)}, which are not trusted")
    arguments = {key: build(value, n_jobs) for key, value in parameters.items()}
    if name.startswith("skseqbio.") and "n_jobs" in accepted:
        arguments["n_jobs"] = n_jobs
    return kind(**arguments)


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
