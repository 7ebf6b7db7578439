"""A picture of why a shared model gave its answer."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from skseqbio._samples import ONLY_STREAM, Columns, check_columns, split_streams
from skseqbio.evaluation.plots.axes import axes_or_new
from skseqbio.evaluation.plots.states import flat_steps

_STYLE = {"cmap": "RdBu_r", "interpolation": "nearest"}
_MOST_CHANNELS = 12

#: Named tables of shape (n_rows, n_frames), which are drawn one below the other.
Bands = list[tuple[str, NDArray[Any]]]


def plot_evidence(
    model: Any,
    sample: Any,
    *,
    label: Any = None,
    by: Literal["auto", "channel", "state"] = "auto",
    ax: Any = None,
) -> Any:
    """Draw what spoke for a class in red, and what spoke against it in blue.

    Time runs from left to right, and a line shows how the score builds up.

    Parameters
    ----------
    model : SharedHMMClassifier, or Pipeline that ends in one
        Already fitted.
    sample : one sample
        As the model takes it.
    label : one of ``classes_``, default=None
        The class to explain. By default, the predicted one.
    by : {"auto", "channel", "state"}, default="auto"
        What the rows are. Channels are labelled with their total evidence, and beyond the twelve
        strongest they share one row. States run from the finest view down. "auto" draws on the
        face where a pipeline scans one, and otherwise takes the channels if there are several.
    ax : matplotlib Axes, default=None
        A new figure by default.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.
    """
    if by not in ("auto", "channel", "state"):
        raise ValueError(f"by must be 'auto', 'channel' or 'state', but is {by!r}.")
    *steps, classifier = flat_steps(model)
    if not hasattr(classifier, "explain"):
        raise TypeError(
            f"plot_evidence needs a SharedHMMClassifier, but the model ends in a "
            f"{type(classifier).__name__}. For a model of each class, see plot_states."
        )
    X, scanned = [sample], None
    for step in steps:
        given, X = X, step.transform(X)
        if hasattr(step, "fixations"):
            patches = X[0]["what"] if step.positions else X[0]
            scanned = given[0], step.fixations(given)[0], patches.shape[1]
    (found,) = classifier.explain(X, None if label is None else [label])

    channels = _channels(found.channel_evidence, check_columns(X))
    if by == "auto" and scanned and not isinstance(found.evidence, Mapping):
        ax = _draw_on_face(found.evidence.sum(axis=(1, 2)), *scanned, axes_or_new(ax, (3.5, 4)))
    elif by == "channel" or (by == "auto" and len(channels) > 1):
        ax = _draw_in_time(_strongest(channels), "Channels", axes_or_new(ax, (8, 4)))
    else:
        ax = _draw_in_time(_views(found.evidence), "States", axes_or_new(ax, (8, 4)))
    ax.set_title(f"{found.label}: score {found.score:.2f}", parse_math=False)
    return ax


def _views(evidence: Any) -> Bands:
    """A band for each view, with a row for each state."""
    by_stream = evidence if isinstance(evidence, Mapping) else {"": evidence}
    return _equally_long(
        [
            (f"{name} view {number}".strip(), states)
            for name, own in by_stream.items()
            for number, states in enumerate(own.transpose(1, 2, 0))
        ]
    )


def _channels(evidence: Any, columns: Columns) -> Bands:
    """A band of one row for each channel."""
    bands = []
    for stream, (table,) in split_streams([evidence]).items():
        names = columns.get(stream) or [f"channel {n}" for n in range(table.shape[1])]
        prefix = "" if stream == ONLY_STREAM else f"{stream} "
        bands += [(prefix + name, row[None]) for name, row in zip(names, table.T, strict=True)]
    return _equally_long(bands)


def _strongest(channels: Bands) -> Bands:
    """The channels with the most evidence first, and labelled with it. The last are summed."""
    channels = sorted(channels, key=lambda channel: -abs(channel[1].sum()))
    if len(others := channels[_MOST_CHANNELS:]) > 1:
        together = np.sum([row for _, row in others], axis=0)
        channels[_MOST_CHANNELS:] = [(f"{len(others)} others", together)]
    return [(f"{name}: {row.sum():+.2f}", row) for name, row in channels]


def _draw_in_time(bands: Bands, row_name: str, ax: Any) -> Any:
    names, tables = zip(*bands, strict=True)
    rows, (n_rows_each, n_frames) = np.vstack(tables), tables[0].shape
    limit = np.quantile(np.abs(rows), 0.995) or 1  # A few strong cells would bleach the rest.
    ax.imshow(rows, aspect="auto", vmin=-limit, vmax=limit, **_STYLE)
    tops = np.arange(len(bands)) * n_rows_each - 0.5
    ax.hlines(tops[1:], -0.5, n_frames - 0.5, color="grey", linewidth=0.5)
    ax.set_yticks(tops + n_rows_each / 2, labels=names, parse_math=False)
    ax.set(xlabel="Frame", ylabel=row_name)
    total = ax.twinx()
    total.plot(rows.sum(axis=0).cumsum(), color="black")
    total.set(ylabel="Evidence so far")
    return ax


def _equally_long(bands: Bands) -> Bands:
    """Streams that differ in length are stretched to the longest."""
    n_frames = max(table.shape[1] for _, table in bands)
    return [(name, _stretched(table, n_frames)) for name, table in bands]


def _stretched(table: NDArray[Any], n_frames: int) -> NDArray[Any]:
    sources = np.arange(n_frames) * table.shape[1] // n_frames
    return table[:, sources] / np.bincount(sources)[sources]


def _draw_on_face(
    evidence: NDArray[Any], face: Any, centres: NDArray[Any], window_size: int, ax: Any
) -> Any:
    """Each window's evidence is spread over its pixels."""
    heat = np.zeros(np.shape(face)[:2])
    corners = np.rint(centres - (window_size - 1) / 2).astype(int)
    for (row, column), value in zip(corners, evidence, strict=True):
        heat[row : row + window_size, column : column + window_size] += value / window_size**2
    limit = np.abs(heat).max() or 1
    ax.imshow(face, cmap="gray")
    ax.imshow(heat, vmin=-limit, vmax=limit, alpha=0.8 * np.abs(heat) / limit, **_STYLE)
    ax.set(xticks=[], yticks=[])
    return ax
