"""Convert estimators to JSON data, from which only trusted classes can be rebuilt.

An unfitted estimator is stored as its class name and constructor parameters. This is a pipeline
specification, which every later release reads. A fitted object is stored as its attributes, which
only the release that wrote them reads.
"""

import importlib
import inspect
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

import skseqbio

#: The estimators of scikit-learn that a specification may name. None of their parameters names a
#: file or code to load, except Pipeline's ``memory``.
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
#: The modules whose fitted objects are stored. Other estimators of scikit-learn pass their arrays
#: to compiled code that does not check them, so those are refitted after loading.
_FITTED_MODULES = re.compile(
    r"skseqbio\.(classifiers|compose|gait|gallery|hmm)(\.[a-z_]+)+"
    r"|sklearn\.(pipeline|(preprocessing|decomposition)\.\w+)"
)
#: A file must not choose these settings of the machine: a ``memory`` folder is read by unpickling.
_MACHINE_SETTINGS = {"memory": None, "n_jobs": None, "verbose": 0}

Store = Callable[[NDArray[Any]], Any]


def to_data(value: Any, store: Store | None = None, where: str = "pipeline") -> Any:
    """Convert a value to JSON data, or raise ValueError with ``where`` in the message.

    Without ``store``, the result is a specification. With it, objects keep their fitted state,
    and each array is replaced by the reference that ``store(array)`` returns.
    """
    if store and type(value) not in (NoneType, bool, int, float, str, list, tuple, dict):
        return _fitted_to_data(value, store)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [to_data(item, store, where) for item in value]
    if isinstance(value, tuple):
        return {"tuple": to_data(list(value), store, where)}
    if isinstance(value, dict):
        return {"dict": to_data([list(pair) for pair in value.items()], store, where)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"array": value.tolist()}
    return _unfitted_to_data(value, where)


def from_data(data: Any, n_jobs: int | None = None, fetch: Callable[..., Any] | None = None) -> Any:
    """Undo `to_data`. Fitted state is accepted only with ``fetch``, which undoes ``store``."""

    def rebuild(data: Any) -> Any:
        match data:
            case None | str() | int() | float():
                return data
            case list():
                return list(map(rebuild, data))
            case {"tuple": list(items)}:
                return tuple(rebuild(items))
            case {"dict": list(pairs)}:
                return dict(rebuild(pairs))
            case {"array": items}:
                return np.array(items)
            case {"class": str(name), "parameters": dict(parameters)}:
                return _construct(name, {key: rebuild(v) for key, v in parameters.items()}, n_jobs)
            case {"stored": reference, "is_scalar": is_scalar} if fetch:
                return fetch(*reference)[()] if is_scalar else fetch(*reference)
            case {"objects": list(items)} if fetch:
                return np.fromiter(rebuild(items), dtype=object)
            case {"class": [module, name], "state": state} if fetch:
                return _restore(module, name, rebuild(state), n_jobs)
        raise ValueError("the description of its pipeline is malformed")

    return rebuild(data)


def _unfitted_to_data(estimator: Any, where: str) -> dict[str, Any]:
    cls = type(estimator)
    library = cls.__module__.partition(".")[0]
    name = f"{library}.{cls.__name__}"
    if _trusted_estimator(name) is not cls:
        raise ValueError(
            f"A gallery could not save the {cls.__name__} in {where}. It saves the estimators of "
            "skseqbio and common ones of scikit-learn, with plain data as parameters. Apply any "
            "other step to the samples before they reach the gallery."
        )
    signature, parameters = inspect.signature(cls).parameters, {}
    for key, value in estimator.get_params(deep=False).items():
        if key == "random_state" and not isinstance(value, int | np.integer):
            value = 0  # Every refit must give the same model.
        # scikit-learn adds and drops parameters, so its defaults are left out. Our own are stored,
        # so that a later change of a default does not affect a saved gallery.
        is_left_out = library == "sklearn" and repr(value) == repr(signature[key].default)
        if key not in _MACHINE_SETTINGS and not is_left_out:
            parameters[key] = to_data(value, where=f"{cls.__name__}'s {key}")
    return {"class": name, "parameters": parameters}


def _fitted_to_data(value: Any, store: Store) -> dict[str, Any]:
    cls = type(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        return {"stored": store(np.asarray(value)), "is_scalar": isinstance(value, np.generic)}
    if cls is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"objects": to_data(list(value), store)}
    if not _FITTED_MODULES.fullmatch(cls.__module__):
        raise ValueError(f"A fitted {cls.__name__} cannot be stored.")
    state: Any = tuple(value) if isinstance(value, tuple) else value.__getstate__() or {}
    if is_dataclass(value) and not isinstance(value, BaseEstimator):
        state = {field.name: state[field.name] for field in fields(value)}  # No cached properties.
    return {"class": [cls.__module__, cls.__name__], "state": to_data(state, store)}


def _trusted_estimator(name: str) -> type | None:
    library, _, class_name = name.partition(".")
    if library == "skseqbio" and class_name in skseqbio.__all__:
        found = getattr(skseqbio, class_name)
        return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None
    for package, class_names in _SCIKIT_LEARN.items():
        if library == "sklearn" and class_name in class_names:
            return getattr(importlib.import_module(f"sklearn.{package}"), class_name)
    return None


def _construct(name: str, parameters: dict[str, Any], n_jobs: int | None) -> BaseEstimator:
    if (cls := _trusted_estimator(name)) is None:
        raise ValueError(f"it names the class {name!r}, which is not trusted")
    accepted = inspect.signature(cls).parameters.keys()
    if unknown := parameters.keys() - (accepted - _MACHINE_SETTINGS.keys()):
        raise ValueError(f"it gives {name} the parameters {sorted(unknown)}, which are not trusted")
    if name.startswith("skseqbio.") and "n_jobs" in accepted:
        parameters["n_jobs"] = n_jobs
    return cls(**parameters)


def _restore(module: str, name: str, state: Any, n_jobs: int | None) -> Any:
    """Create a fitted object without running any code of its class."""
    is_trusted = _FITTED_MODULES.fullmatch(module)
    cls = getattr(importlib.import_module(module), name) if is_trusted else None
    if not isinstance(cls, type) or cls.__module__ != module:
        raise ValueError(f"{module}.{name} is not trusted")
    if issubclass(cls, tuple):
        return tuple.__new__(cls, state)
    instance: Any = object.__new__(cls)
    settings = _MACHINE_SETTINGS | {"n_jobs": n_jobs}
    vars(instance).update({key: settings.get(key, value) for key, value in state.items()})
    return instance
