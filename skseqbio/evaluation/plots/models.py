"""Plots of how a fitted model reads a sample: its hidden states, and the evidence for a class."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from skseqbio._samples import ONLY_STREAM, Columns, check_columns, split_streams
from skseqbio._stateless import flat_steps
from skseqbio.evaluation.plots import Axes, axes_or_new

_STYLE = {"cmap": "RdBu_r", "interpolation": "nearest"}
_MAX_CHANNELS = 12  # More rows than this leave no room for their labels.

#: Named tables of shape (n_rows, n_frames), which are drawn one below the other.
Bands = list[tuple[str, NDArray[Any]]]


def plot_states(
    model: BaseEstimator,
    sample: ArrayLike | Mapping[str, ArrayLike],
    *,
    label: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each state's probability in each frame of a sample, with the Viterbi path on top.

    The layers of a factorial model, and the streams of a parallel one, lie one below the other.

    Parameters
    ----------
    model : HMM classifier, or Pipeline that ends in one
        Already fitted.
    sample : one sample
        As the model takes it.
    label : one of ``classes_``, default=None
        The class whose model is shown. By default, the predicted one.
    ax : matplotlib Axes, default=None
        A new figure by default.

    Returns
    -------
    matplotlib Axes
    """
    X, y = [sample], None if label is None else [label]
    *steps, model = flat_steps(model)
    if not hasattr(model, "decode"):
        raise TypeError(
            f"plot_states needs one model per class, but the last step is a "
            f"{type(model).__name__}. For a SharedHMMClassifier, see plot_evidence."
        )
    for step in steps:
        X = step.transform(X)
    paths = _by_chain(model.decode(X, y)[0], ndim=1)
    posteriors = _by_chain(model.state_posteriors(X, y)[0], ndim=2)

    ax = axes_or_new(ax, (8, 1.6 + 0.8 * len(paths)))
    top, middles = 0, []
    for name, path in paths.items():
        n_frames, n_states = posteriors[name].shape
        extent = (-0.5, n_frames - 0.5, top + n_states - 0.5, top - 0.5)
        style = {"cmap": "Blues", "vmin": 0, "vmax": 1, "interpolation": "nearest"}
        ax.imshow(posteriors[name].T, extent=extent, aspect="auto", **style)
        ax.plot(top + path, color="tab:orange", drawstyle="steps-mid")
        if top:
            ax.axhline(top - 0.5, color="black", linewidth=1)
        middles.append(top + (n_states - 1) / 2)
        top += n_states
    longest = max(map(len, paths.values()))
    ax.set(xlim=(-0.5, longest - 0.5), ylim=(top - 0.5, -0.5), xlabel="Frame", ylabel="State")
    if len(paths) > 1:
        ax.set_yticks(middles, labels=list(paths), parse_math=False)
    else:
        ax.yaxis.get_major_locator().set_params(integer=True)
    return ax


def plot_evidence(
    model: BaseEstimator,
    sample: ArrayLike | Mapping[str, ArrayLike],
    *,
    label: Hashable | None = None,
    by: Literal["auto", "channel", "state"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw the evidence for a class in red, and the evidence against it in blue.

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
        What the rows show. Channels are labelled with their total evidence, and all but the twelve
        strongest share one row. States are grouped by view, with the finest view first. "auto"
        draws on the face if the pipeline scans one, and otherwise by channel if there are several.
    ax : matplotlib Axes, default=None
        A new figure by default.

    Returns
    -------
    matplotlib Axes
    """
    if by not in ("auto", "channel", "state"):
        raise ValueError(f"by must be 'auto', 'channel' or 'state', but is {by!r}.")
    *steps, classifier = flat_steps(model)
    if not hasattr(classifier, "explain"):
        raise TypeError(
            f"plot_evidence needs a SharedHMMClassifier, but the model ends in a "
            f"{type(classifier).__name__}. For one model per class, see plot_states."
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


def _by_chain(states: Any, ndim: int) -> dict[str, NDArray[Any]]:
    """One array of ``ndim`` dimensions for each stream or layer."""
    if isinstance(states, Mapping):
        return dict(states)
    if states.ndim == ndim:
        return {"": states}
    return {f"layer {number}": layer for number, layer in enumerate(np.moveaxis(states, 1, 0))}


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
    """Sort the channels by their total evidence, label them with it, and sum the weakest."""
    channels = sorted(channels, key=lambda channel: -abs(channel[1].sum()))
    if len(others := channels[_MAX_CHANNELS:]) > 1:
        together = np.sum([row for _, row in others], axis=0)
        channels[_MAX_CHANNELS:] = [(f"{len(others)} others", together)]
    return [(f"{name}: {row.sum():+.2f}", row) for name, row in channels]


def _draw_in_time(bands: Bands, row_name: str, ax: Any) -> Any:
    names, tables = zip(*bands, strict=True)
    rows, (n_rows_each, n_frames) = np.vstack(tables), tables[0].shape
    limit = np.quantile(np.abs(rows), 0.995) or 1  # Ignore a few extreme cells in the scale.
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
    """Stretch each band to the length of the longest, keeping its total evidence."""
    n_frames, stretched = max(table.shape[1] for _, table in bands), []
    for name, table in bands:
        sources = np.arange(n_frames) * table.shape[1] // n_frames
        stretched.append((name, table[:, sources] / np.bincount(sources)[sources]))
    return stretched


def _draw_on_face(
    evidence: NDArray[Any], face: Any, centres: NDArray[Any], window_size: int, ax: Any
) -> Any:
    """Spread each window's evidence over its pixels."""
    heat = np.zeros(np.shape(face)[:2])
    corners = np.rint(centres - (window_size - 1) / 2).astype(int)
    for (row, column), value in zip(corners, evidence, strict=True):
        heat[row : row + window_size, column : column + window_size] += value / window_size**2
    limit = np.abs(heat).max() or 1
    ax.imshow(face, cmap="gray")
    ax.imshow(heat, vmin=-limit, vmax=limit, alpha=0.8 * np.abs(heat) / limit, **_STYLE)
    ax.set(xticks=[], yticks=[])
    return ax
