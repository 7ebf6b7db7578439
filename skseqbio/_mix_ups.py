"""Layouts of ``X`` that would read without an error, and mean something else than intended."""

import re
from typing import Any

import numpy as np

USE_THE_TABLE_LOADER = (
    "If a row is one frame, cut the table into samples with skseqbio.datasets.sequences_from_table."
)
_MOST_CHANNELS = 32  # A table that is wider is taken for one series a row.


def refuse_panels(X: Any) -> None:
    """Refuse the forms in which pandas and Polars hold many sequences."""
    if type(X).__name__.endswith("GroupBy"):
        raise TypeError(f"X is a groupby, not a list of samples. {USE_THE_TABLE_LOADER}")
    if getattr(getattr(X, "index", None), "nlevels", 1) > 1 and np.isscalar(np.ravel(X[:1])[0]):
        raise ValueError(f"X has a MultiIndex, as a panel of frames has. {USE_THE_TABLE_LOADER}")


def refuse_long_table(table: Any, labels: Any) -> None:
    """Refuse a table whose rows are frames, as its names or the likeness of its rows show."""
    values, names = np.asarray(table, dtype=float), list(getattr(table, "columns", ()))
    stems = {re.sub(r"[\d.:-]+", "", name) for name in names if isinstance(name, str)}
    goes_on = labels[1:] == labels[:-1]
    is_smooth = False
    if values.shape[1] <= _MOST_CHANNELS and goes_on.sum() >= 50 and np.isfinite(values).all():
        owners = np.unique(labels, return_inverse=True)[1]
        means = np.array([np.bincount(owners, column) for column in values.T]) / np.bincount(owners)
        # Rows that are independent samples differ by twice the variance.
        steps = np.mean(np.diff(values, axis=0)[goes_on] ** 2, axis=0)
        is_smooth = np.mean(steps < 0.7 * (values - means.T[owners]).var(axis=0)) > 0.5
    if len(stems) > 1 or is_smooth:
        sign = f"the columns {names[:4]}" if len(stems) > 1 else "rows that follow on each other"
        raise ValueError(
            f"X is a table with {sign}, but each row of a table is read as one whole series. "
            f"{USE_THE_TABLE_LOADER} If each row is a series, pass list(np.asarray(X))."
        )


def refuse_channels_first(X: Any) -> None:
    """Refuse samples of shape (n_features, n_frames), as aeon and sktime have them."""
    shapes: set[Any] = {getattr(sample, "shape", ()) for sample in X[:100]}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 2:
        return
    n_frames, n_features = shape
    # An array is how those libraries hold a data set. A list must be beyond doubt.
    is_array = isinstance(X, np.ndarray)
    if n_features >= max(4 * n_frames, 16 if is_array else 32) and n_frames <= (
        12 if is_array else 1
    ):
        advice = " If they are meant so, pass list(X)." if n_frames > 1 else ""
        raise ValueError(
            f"The samples have shape {shape}, which is read as {n_frames} frames of {n_features} "
            "features. If time is the last axis, as in aeon and sktime, transpose each: "
            f"np.transpose(X, (0, 2, 1)).{advice}"
        )


def refuse_bare_sequence(X: Any, n_features: int) -> None:
    """Refuse a table that is one sequence of so many features, where a list is expected."""
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] == n_features:
        raise ValueError(
            f"X has shape {shape}, like one sequence, but must be a list of samples. For one "
            "sequence, pass [sequence]."
        )
