"""Split a long table, with one row per frame, into samples."""

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
from narwhals.stable.v1.typing import IntoFrame
from sklearn.utils import Bunch

from skseqbio._types import Bools, Floats
from skseqbio.datasets import _clocks
from skseqbio.datasets._folders import first_few
from skseqbio.datasets.resampling import at_one_rate, check_timing
from skseqbio.datasets.sequence_files import report_clocks

_SAMPLES_INSPECTED = 200  # Clocks are looked for in this many samples. More would only take longer.
_STEP_TOLERANCE = 0.001  # Time steps that differ by less than this fraction count as equal.


def sequences_from_table(
    table: IntoFrame,
    *,
    sample: Hashable | Sequence[Hashable],
    label: Hashable | None = None,
    time: Hashable | None = None,
    rate: float | None = None,
    time_unit: _clocks.TimeUnit | None = None,
) -> Bunch:
    """Split a pandas or Polars table with one row per frame into one sequence per sample.

    ``sample``, ``label`` and ``time`` name columns or index levels. All other columns are features,
    except that a clock or a row number is left out, with a `SkippedDataWarning`.

    Parameters
    ----------
    table : DataFrame
    sample : name, or list of names
        The columns that identify a sample, such as ``"recording"`` or ``["person", "trial"]``.
    label : name, optional
        The column of labels, which must be constant within a sample.
    time : name, optional
        The column by which a sample's rows are sorted. By default, a column of dates or with a name
        like ``time``; failing that, the last level of a MultiIndex, or the order of the rows.
    rate, time_unit
        As in `load_sequences`.

    Returns
    -------
    Bunch
        As from `load_sequences`, sorted by ``sample``, whose values are the ``names`` and the
        ``groups``. Without a ``label``, ``target`` is None.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [2, 1, 1], "who": list("baa"), "t": [0, 1, 0], "x": [5, 6, 7]})
    >>> bunch = sequences_from_table(table, sample="id", label="who", time="t")
    >>> [x.ravel().tolist() for x in bunch.data], bunch.target.tolist()
    ([[7.0, 6.0], [5.0]], ['a', 'b'])
    """
    check_timing(rate, time_unit)
    keys: list[Any] = list(sample) if isinstance(sample, list | tuple) else [sample]
    frame, time = _as_frame(table, keys, label, time)
    keys, label = list(map(str, keys)), None if label is None else str(label)
    not_features = list(dict.fromkeys(str(n) for n in [*keys, label, time] if n is not None))
    features = _check_columns(frame, not_features, time)

    if time is None:
        frame = frame.with_row_index("__row__")
    frame = frame.sort([*keys, time or "__row__"])
    is_first_row = np.any([_changes(frame[key]) for key in keys], axis=0)
    starts = np.flatnonzero(is_first_row)
    first_rows = frame.select(not_features)[starts]
    names = first_rows[keys[0]].to_numpy()
    if len(keys) > 1:
        names = np.array(["/".join(map(str, row)) for row in first_rows.select(keys).iter_rows()])

    def refuse(is_wrong: Bools, column: str, problem: str) -> None:
        """Report the first row that is wrong within a sample, with its value and the one above."""
        for row in np.flatnonzero(is_wrong & ~is_first_row)[:1].tolist():
            above, value = frame[column][row - 1 : row + 1].to_list()
            found = problem.format(above=above, value=value, column=column, time=time)
            raise ValueError(f"The sample {names[is_first_row[: row + 1].sum() - 1]} has {found}.")

    if label is not None:
        advice = "If sample numbers repeat between people, pass sample=[person, number]"
        refuse(_changes(frame[label]), label, "two labels, {above!r} and {value!r}. " + advice)
    if time is not None:
        refuse(~_changes(frame[time]), time, "two rows at the time {value}")

    values = frame.select(nw.col(features).cast(nw.Float64)).to_numpy()
    spans = list(map(slice, starts.tolist(), [*starts[1:].tolist(), len(values)]))
    inspected = [values[span] for span in spans[:_SAMPLES_INSPECTED]]
    clocks, monotonic = _clocks.find_clocks(features, inspected, has_clock=time is not None)
    if len(clocks) == len(features):  # Some feature must remain.
        clocks = []
    if time is not None:
        for index in (index for index in clocks if _clocks.is_time(features[index])):
            falls = np.r_[False, np.diff(values[:, index]) < 0]
            refuse(falls, features[index], "{column} falling where {time} rises. Drop one of them")
    elif clocks:
        time = features[_clocks.finest_clock(inspected[0], clocks)]
    skipped = report_clocks(features, clocks, monotonic)
    columns = [name for name in features if name not in skipped]
    values = np.delete(values, clocks, axis=1) if clocks else values

    data, rates = [values[span] for span in spans], [None] * len(spans)
    if time is not None:
        unit = "s" if frame.schema[time].is_temporal() else _clocks.stated_unit(time) or time_unit
        data, rates = _frames_and_rates(data, _as_numbers(frame[time]), spans, is_first_row, unit)
    target = None if label is None else np.array(first_rows[label].to_list())
    loaded = Bunch(
        data=data, target=target, names=names, groups=names, columns=columns, skipped=skipped
    )
    at_one_rate(loaded, rates, rate)
    return loaded


def _frames_and_rates(
    data: list[Floats], times: Floats, spans: list[slice], is_first_row: Bools, unit: str | None
) -> tuple[list[Floats], list[Any]]:
    """Each sample's frames, oldest first, and its sampling rate."""
    steps = np.diff(times)[~is_first_row[1:]]
    if len(steps) and np.ptp(steps) < _STEP_TOLERANCE * steps[0]:  # All samples have one rate.
        longest = max(spans, key=lambda span: span.stop - span.start)
        return data, [_clocks.rate_of(times[longest], unit)] * len(data)
    ordered, rates = [], []
    for frames, span in zip(data, spans, strict=True):
        direction = _clocks.direction(times[span])
        ordered.append(frames[::direction])
        rates.append(_clocks.rate_of(times[span][::direction], unit))
    return ordered, rates


def _as_frame(table: Any, keys: list[Any], label: Any, time: Any) -> tuple[Any, str | None]:
    """Convert the table to Narwhals, with string names, and choose its column of time."""
    last_level, wanted = None, []
    if hasattr(table, "reset_index"):  # In pandas, the index levels in use become columns.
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
        # A duration may be how long a key was held, so its type alone does not make it a clock.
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


def _as_numbers(times: Any) -> Floats:
    """A column of numbers as it is, and one of dates or durations in seconds."""
    if times.dtype == nw.Datetime:
        return times.dt.timestamp("us").to_numpy() / 1e6
    values = times.to_numpy()
    if values.dtype.kind in "mM":
        return (values - values.min()) / np.timedelta64(1, "s")
    # Other objects, such as times of day, give only the order.
    return np.arange(len(values), dtype=float) if values.dtype == object else values.astype(float)


def _check_columns(frame: Any, not_features: list[str], time: str | None) -> list[str]:
    """Check the values of all columns, and return the names of the features."""
    for name in not_features:
        if name not in frame.columns:
            columns = first_few(frame.columns, 20)
            raise ValueError(f"The table has no column {name!r}. It has {columns}.")
        column = frame[name]
        if column.null_count() or (column.dtype.is_float() and column.is_nan().any()):
            raise ValueError(f"The column {name!r} has missing values. Fill or drop those rows.")
    features = [name for name in frame.columns if name not in not_features]
    for name in features:
        if not (frame.schema[name].is_numeric() or frame.schema[name] == nw.Boolean):
            raise ValueError(
                f"The column {name!r} holds text or other values that are not numbers "
                f"({frame.schema[name]}), so it cannot be a feature. Drop it, or convert it."
            )
    if not features or not len(frame):
        raise ValueError(
            f"The table needs rows, and a column other than {first_few(not_features)}."
        )
    if time is not None and not (frame[time].dtype.is_numeric() or frame[time].dtype.is_temporal()):
        raise ValueError(f"The column {time!r} holds text, in which 10 sorts before 9. Convert it.")
    return features


def _changes(column: Any) -> Bools:
    """Whether each row's value differs from the one above."""
    # shift() would convert integers to floats, and so merge large ones.
    return np.r_[True, (column[1:] != column[:-1]).to_numpy().astype(bool)]
