"""An unfitted pipeline as plain data: class names and constructor parameters.

No fitted attribute and no module path is kept, so a description outlives changes to either.
"""

import importlib
import inspect
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

_OUR_PACKAGES = ("classifiers", "compose", "face", "gait")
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


@cache
def trusted_classes() -> dict[str, type]:
    """The only classes that a gallery saves or builds, by the names that its file uses."""
    classes = {}
    for package in _OUR_PACKAGES:
        module = importlib.import_module(f"skseqbio.{package}")
        for name in getattr(module, "__all__", ()):
            member = getattr(module, name)
            if isinstance(member, type) and issubclass(member, BaseEstimator):
                classes[f"skseqbio.{name}"] = member
    for package, names in _SCIKIT_LEARN.items():
        module = importlib.import_module(f"sklearn.{package}")
        classes |= {f"sklearn.{name}": getattr(module, name) for name in names}
    return classes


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
    for name, trusted in trusted_classes().items():
        if type(value) is trusted:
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
    if name not in trusted_classes():
        raise ValueError(f"it names the class {name!r}, which is not trusted")
    accepted = inspect.signature(trusted_classes()[name]).parameters.keys()
    if unknown := parameters.keys() - (accepted - _NOT_STORED):
        raise ValueError(f"it gives {name} the parameters {sorted(unknown)}, which are not trusted")
    arguments = {key: build(value, n_jobs) for key, value in parameters.items()}
    if name.startswith("skseqbio.") and "n_jobs" in accepted:
        arguments["n_jobs"] = n_jobs
    return trusted_classes()[name](**arguments)
