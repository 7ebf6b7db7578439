"""Checking labels and sample weights."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skseqbio._types import Floats, Ints


def check_labels(y: Any) -> NDArray[Any]:
    """The labels as a flat array."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    with warnings.catch_warnings():
        # One sample per person is ordinary here, and not a sign of a regression target.
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(labels.tolist() if labels.dtype == object else labels)
    return labels


def check_weights(sample_weight: Any, n_samples: int) -> Floats:
    """The weights, scaled up if their mean is below one.

    A weight counts as a number of samples. The priors weigh about one frame, and would swamp data
    whose weights sum to one.
    """
    if sample_weight is None:
        return np.ones(n_samples)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_samples, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_samples} samples.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight[{weights.argmin()}] is negative.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one must be positive.")
    return weights / min(weights[weights > 0].mean(), 1.0)


def class_indices(classes: NDArray[Any], labels: Any) -> Ints:
    """The index of each label among the fitted classes."""
    index_of = {label: index for index, label in enumerate(classes.tolist())}
    try:
        return np.array([index_of[label] for label in np.asarray(labels).tolist()])
    except KeyError as error:
        raise ValueError(f"The label {error} is not one of the fitted classes.") from None


def group_indices(groups: Ints) -> list[Ints]:
    """The indices where ``groups`` is 0, those where it is 1, and so on."""
    return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
