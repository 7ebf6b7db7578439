"""Cut a long table, with a row for each frame, into samples."""

from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skseqbio._types import Floats
from skseqbio.datasets import _clocks
from skseqbio.datasets._folders import some
from skseqbio.datasets._table_features import report_clocks
from skseqbio.datasets.resampling import at_one_rate, check_timing

_ROW, _SAMPLES_INSPECTED = "__row__", 200
_EVEN = 0.001  # Steps that differ by less than this share are equal but for rounding.


def sequences_from_table(
    table: Any,
    *,
    sample: Any,
    label: Any = None,
    time: Any = None,
    rate: float | None = None,
    time_unit: _clocks.TimeUnit | None = None,
) -> Bunch:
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
        What orders a sample's rows. By default a column of dates or one that is named as a clock
        is, or else the last level of a MultiIndex, or else the rows' order.
    rate, time_unit
        As in `load_sequences`.

    Returns
    -------
    Bunch
        ``data``, arrays of shape (n_frames, n_features), sorted by sample; ``target``, or None
        without a label; ``names`` and ``groups``, the samples' values of ``sample``; ``columns``,
        the features' names; ``rate``; and ``skipped``.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [2, 1, 1], "who": list("baa"), "t": [0, 1, 0], "x": [5, 6, 7]})
    >>> bunch = sequences_from_table(table, sample="id", label="who", time="t")
    >>> [x.ravel().tolist() for x in bunch.data], bunch.target.tolist()
    ([[7.0, 6.0], [5.0]], ['a', 'b'])
    """
    check_timing(rate, time_unit)
    keys = list(sample) if isinstance(sample, list | tuple) else [sample]
    frame, time = _as_frame(table, keys, label, time)
    keys, label = list(map(str, keys)), None if label is None else str(label)
    roles = list(dict.fromkeys(name for name in [*keys, label, time] if name is not None))
    features = _check_columns(frame, roles)

    if time is not None and not _is_ordered(frame.schema[time]):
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
    parts = list(map(slice, starts.tolist(), [*starts[1:].tolist(), len(values)]))
    inspected = [values[part] for part in parts[:_SAMPLES_INSPECTED]]
    clocks, one_way = _clocks.find_clocks(features, inspected, has_clock=time is not None)
    clocks = clocks if len(clocks) < len(features) else []
    if time is None and clocks:
        time = features[_clocks.finest_clock(inspected[0], clocks)]
    elif time is not None:
        for place in [place for place in clocks if _clocks.is_time(features[place])]:
            flaw = f"{features[place]} falling where {time} rises. Drop one of the two"
            refuse(np.r_[False, np.diff(values[:, place]) < 0], features[place], flaw)
    skipped = report_clocks([features[p] for p in clocks], [features[p] for p in one_way])
    columns = [name for name in features if name not in skipped]
    values = np.delete(values, clocks, axis=1) if clocks else values
    data, rates = [values[part] for part in parts], [None] * len(parts)
    if time is not None:
        unit = "s" if frame.schema[time].is_temporal() else _clocks.stated_unit(time) or time_unit
        data, rates = _in_order_with_rates(data, _as_numbers(frame[time]), parts, is_new, unit)
    target = None if label is None else np.array(firsts[label].to_list())
    loaded = Bunch(
        data=data, target=target, names=names, groups=names, columns=columns, skipped=skipped
    )
    return at_one_rate(loaded, rates, rate)


def _in_order_with_rates(
    data: list[Floats], times: Floats, parts: list[slice], is_new: Any, unit: str | None
) -> tuple[list[Floats], list[Any]]:
    steps = np.diff(times)[~is_new[1:]]
    if len(steps) and np.ptp(steps) < _EVEN * steps[0]:  # One look serves for all the samples.
        longest = max(parts, key=lambda part: part.stop - part.start)
        return data, [_clocks.rate_of(times[longest], unit)] * len(data)
    ways = [-1 if _clocks.runs_backward(times[part]) else 1 for part in parts]
    rates = [_clocks.rate_of(times[p][::way], unit) for p, way in zip(parts, ways, strict=True)]
    return [frames[::way] for frames, way in zip(data, ways, strict=True)], rates


def _as_frame(table: Any, keys: list[Any], label: Any, time: Any) -> tuple[Any, str | None]:
    """The table with its index as columns and all names as text, and its column of time."""
    last_level, wanted = None, []
    if hasattr(table, "reset_index"):
        levels = [n if name is None else name for n, name in enumerate(table.index.names)]
        is_clock = table.index.dtype.kind == "M" or _clocks.is_time(str(levels[-1]))
        if time is None and (len(levels) > 1 or is_clock) and levels[-1] not in [*keys, label]:
            last_level = levels[-1]
        wanted = [n for n in levels if n in [*keys, label, time, last_level] and n not in table]
        if wanted:
            table = table.rename_axis(index=levels).reset_index(wanted)
        table = table.rename(columns=str).reset_index(drop=True)
    frame = nw.from_native(table)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if time is None:
        # A duration may be how long a key was held, so its type alone makes it no clock.
        clocks = [
            name
            for name, kind in frame.schema.items()
            if name not in map(str, [*keys, label])
            and (
                _clocks.is_time(name)
                or (kind.is_temporal() and (kind != nw.Duration or _clocks.may_be_clock(name)))
            )
        ]
        time = clocks[0] if clocks else last_level
        if last_level in wanted and str(last_level) not in [str(time), *clocks]:
            frame = frame.drop(str(last_level))
    return frame, None if time is None else str(time)


def _is_ordered(kind: Any) -> bool:
    return kind.is_numeric() or kind.is_temporal()


def _as_numbers(times: Any) -> Floats:
    """A column of numbers as it is, and one of dates or durations in seconds."""
    if times.dtype == nw.Datetime:
        return times.dt.timestamp("us").to_numpy() / 1e6
    values = times.to_numpy()
    if values.dtype.kind in "mM":
        return (values - values.min()) / np.timedelta64(1, "s")
    # Other objects, such as times of day, give only the order.
    return np.arange(len(values), dtype=float) if values.dtype == object else values.astype(float)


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
    # A shifted column of whole numbers would be rounded to floats.
    return np.r_[True, (column[1:] != column[:-1]).to_numpy().astype(bool)]
