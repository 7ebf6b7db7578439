"""Checks for forms of ``X`` that could be read without an error, but not as the user meant them."""

import re
import warnings
from typing import Any

import numpy as np

USE_THE_TABLE_LOADER = (
    "If a row is one frame, cut the table into samples with skseqbio.datasets.sequences_from_table."
)
_MAX_CHANNELS = 32  # In a wider table, each row is taken to be one series.
_MIN_FRAMES = 8


def refuse_grouped_table(X: Any) -> None:
    """Refuse the forms in which pandas and Polars hold many sequences."""
    if type(X).__name__.endswith("GroupBy"):
        raise TypeError(f"X is a groupby, not a list of samples. {USE_THE_TABLE_LOADER}")
    if getattr(getattr(X, "index", None), "nlevels", 1) > 1 and np.isscalar(np.ravel(X[:1])[0]):
        raise ValueError(
            f"X has a MultiIndex, so its rows seem to be frames. {USE_THE_TABLE_LOADER}"
        )


def refuse_long_table(table: Any, labels: Any) -> None:
    """Refuse a table whose rows are frames and not whole series.

    Its columns then have unrelated names, or consecutive rows with one label resemble each other.
    """
    values, names = np.asarray(table, dtype=float), list(getattr(table, "columns", ()))
    stems = {re.sub(r"[\d.:-]+", "", name) for name in names if isinstance(name, str)}
    has_same_label = labels[1:] == labels[:-1]
    is_smooth = False
    if (
        values.shape[1] <= _MAX_CHANNELS
        and has_same_label.sum() >= 50
        and np.isfinite(values).all()
    ):
        class_of = np.unique(labels, return_inverse=True)[1]
        means = np.array([np.bincount(class_of, column) for column in values.T]) / np.bincount(
            class_of
        )
        # Between independent rows, the mean squared difference would be twice the variance.
        steps = np.mean(np.diff(values, axis=0)[has_same_label] ** 2, axis=0)
        is_smooth = np.mean(steps < 0.7 * (values - means.T[class_of]).var(axis=0)) > 0.5
    if len(stems) > 1 or is_smooth:
        sign = f"the columns {names[:4]}" if len(stems) > 1 else "rows that follow on each other"
        raise ValueError(
            f"X is a table with {sign}, but each row of a table is read as one whole series. "
            f"{USE_THE_TABLE_LOADER} If each row is a series, pass list(np.asarray(X))."
        )


def check_order_of_axes(X: Any) -> None:
    """Warn of an array with more features than frames, as those of aeon and sktime appear to have.

    Nothing in the values tells which way it is meant. It is refused if the frames are very few.
    """
    if not isinstance(X, np.ndarray) or X.ndim != 3 or X.shape[2] <= X.shape[1]:
        return
    message = (
        f"X has shape {X.shape}, which is read as samples of {X.shape[1]} frames, with more "
        "features than frames. If time is the last axis, as in aeon and sktime, pass "
        "np.transpose(X, (0, 2, 1)). If the samples are meant as they are, pass list(X)."
    )
    if X.shape[1] < _MIN_FRAMES:
        raise ValueError(message)
    warnings.warn(message, stacklevel=4)


def refuse_single_rows(samples: list[Any]) -> None:
    """Refuse samples that are all one long row, as a univariate series is in aeon."""
    shapes: set[Any] = {getattr(sample, "shape", ()) for sample in samples}
    if all(len(shape) == 2 and shape[0] == 1 and shape[1] >= _MAX_CHANNELS for shape in shapes):
        raise ValueError(
            f"Every sample is one frame, such as X[0] of shape {samples[0].shape}. If time is the "
            "last axis, as in aeon and sktime, transpose each: [x.T for x in X]."
        )


def refuse_bare_sequence(X: Any, n_features: int) -> None:
    """Refuse one sequence of ``n_features`` features, where a list of samples is expected."""
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] == n_features:
        raise ValueError(
            f"X has shape {shape}, like one sequence, but must be a list of samples. For one "
            "sequence, pass [sequence]."
        )
