"""Cut a long table, with a row for each frame, into samples."""

import warnings
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skseqbio._errors import SkippedDataWarning
from skseqbio.datasets._columns import find_clocks, is_time, with_columns
from skseqbio.datasets._folders import some

_ROW, _SAMPLES_INSPECTED = "__row__", 200


def sequences_from_table(table: Any, *, sample: Any, label: Any = None, time: Any = None) -> Bunch:
    """Cut a pandas or Polars table with a row for each frame into one sequence a sample.

    A name may be that of a column or of an index level. All other columns are the features, except
    that a clock or a row number is left out, with a `SkippedDataWarning`.

    Parameters
    ----------
    table : DataFrame
    sample : name, or list of names
        What tells the samples apart, such as ``"recording"`` or ``["person", "trial"]``.
    label : name, optional
        Whose each sample is.
    time : name, optional
        What orders a sample's rows. By default the last level of a MultiIndex, or a column named
        as a clock is, or else the rows' order.

    Returns
    -------
    Bunch
        ``data``, arrays of shape (n_frames, n_features), sorted by sample; ``target``, or None
        without a label; ``names`` and ``groups``, the samples' values of ``sample``; ``columns``,
        the features' names; and ``skipped``.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [2, 1, 1], "who": list("baa"), "t": [0, 1, 0], "x": [5, 6, 7]})
    >>> bunch = sequences_from_table(table, sample="id", label="who", time="t")
    >>> [x.ravel().tolist() for x in bunch.data], bunch.target.tolist()
    ([[7.0, 6.0], [5.0]], ['a', 'b'])
    """
    keys = list(sample) if isinstance(sample, list | tuple) else [sample]
    frame, time = _as_frame(table, keys, label, time)
    keys, label = list(map(str, keys)), None if label is None else str(label)
    roles = list(dict.fromkeys(name for name in [*keys, label, time] if name is not None))
    features = _check_columns(frame, roles)

    if time is not None and frame.schema[time] == nw.String:
        raise ValueError(f"The column {time!r} holds text, in which 10 sorts before 9. Convert it.")
    frame = frame.with_row_index(_ROW) if time is None else frame
    frame = frame.sort([*keys, time or _ROW])
    is_new = np.any([_changes(frame[key]) for key in keys], axis=0)
    starts = np.flatnonzero(is_new)
    firsts = frame.select(roles)[starts]
    names = firsts[keys[0]].to_numpy()
    if len(keys) > 1:
        names = np.array(["/".join(map(str, row)) for row in firsts.select(keys).iter_rows()])

    def refuse(rows: NDArray[np.bool_], column: str, flaw: str) -> None:
        for row in np.flatnonzero(rows & ~is_new)[:1].tolist():
            found = flaw.format(*frame[column][row - 1 : row + 1].to_list())
            raise ValueError(f"The sample {names[is_new[: row + 1].sum() - 1]} has {found}.")

    if label is not None:
        advice = "If people number their samples alike, pass sample=[person, number]"
        refuse(_changes(frame[label]), label, "two labels, {!r} and {!r}. " + advice)
    if time is not None:
        refuse(~_changes(frame[time]), time, "two rows at the time {}")

    values = frame.select(nw.col(features).cast(nw.Float64)).to_numpy()
    ends = [*starts[1:].tolist(), len(values)]
    inspected = [
        values[start:end] for start, end in zip(starts[:_SAMPLES_INSPECTED], ends, strict=False)
    ]
    clocks = find_clocks(features, inspected)
    clocks = [] if clocks == features else clocks
    if clocks:
        message = (
            f"Left out {some(clocks, 5)}: a clock or a row number would identify the recording."
        )
        warnings.warn(message, SkippedDataWarning, stacklevel=2)
        values = values[:, [name not in clocks for name in features]]
    skipped = dict.fromkeys(clocks, "a clock or a row number")
    columns = [name for name in features if name not in skipped]
    data = [with_columns(values[a:b], columns) for a, b in zip(starts.tolist(), ends, strict=True)]
    target = None if label is None else np.array(firsts[label].to_list())
    return Bunch(
        data=data, target=target, names=names, groups=names, columns=columns, skipped=skipped
    )


def _as_frame(table: Any, keys: list[Any], label: Any, time: Any) -> tuple[Any, str | None]:
    """The table with its index as columns and all names as text, and its column of time."""
    if hasattr(table, "reset_index"):
        levels = [n if name is None else name for n, name in enumerate(table.index.names)]
        if time is None and len(levels) > 1 and levels[-1] not in [*keys, label]:
            time = levels[-1]
        wanted = [name for name in levels if name in [*keys, label, time] and name not in table]
        if wanted:
            table = table.rename_axis(index=levels).reset_index(wanted)
        table = table.rename(columns=str).reset_index(drop=True)
    frame = nw.from_native(table)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if time is None:
        others = {n: t for n, t in frame.schema.items() if n not in map(str, [*keys, label])}
        time = next((n for n, t in others.items() if is_time(n) or t.is_temporal()), None)
    return frame, None if time is None else str(time)


def _check_columns(frame: Any, roles: list[str]) -> list[str]:
    """The features' names."""
    for name in roles:
        if name not in frame.columns:
            raise ValueError(f"The table has no column {name!r}. It has {some(frame.columns, 20)}.")
        column = frame[name]
        if column.null_count() or (column.dtype.is_float() and column.is_nan().any()):
            raise ValueError(f"The column {name!r} has missing values, so some rows have no place.")
    features = [name for name in frame.columns if name not in roles]
    for name in features:
        if not (frame.schema[name].is_numeric() or frame.schema[name] == nw.Boolean):
            raise ValueError(
                f"The column {name!r} holds text or other values that are no numbers "
                f"({frame.schema[name]}), so it cannot be a feature. Drop it, or convert it."
            )
    if not features or not len(frame):
        raise ValueError(f"The table needs rows, and a column of features beside {some(roles)}.")
    return features


def _changes(column: Any) -> NDArray[np.bool_]:
    """Whether each row's value differs from the one above."""
    return np.r_[True, (column != column.shift(1))[1:].to_numpy().astype(bool)]
