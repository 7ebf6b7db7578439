"""A picture of why a shared model gave its answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio.evaluation.plots.axes import axes_or_new
from skseqbio.evaluation.plots.states import flat_steps

_STYLE = {"cmap": "RdBu_r", "interpolation": "nearest"}


def plot_evidence(model: Any, sample: Any, *, label: Any = None, ax: Any = None) -> Any:
    """Draw what spoke for a class in red, and what spoke against it in blue.

    For a sequence, each row is a state, from the finest view down, and a line shows how the score
    builds up. Where a pipeline scans a face, the evidence is drawn on that face.

    Parameters
    ----------
    model : SharedHMMClassifier, or Pipeline that ends in one
        Already fitted.
    sample : one sample
        As the model takes it.
    label : one of ``classes_``, default=None
        The class to explain. By default, the predicted one.
    ax : matplotlib Axes, default=None
        A new figure by default.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.
    """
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

    if scanned is None or isinstance(found.evidence, Mapping):
        ax = _draw_in_time(found.evidence, axes_or_new(ax, (8, 4)))
    else:
        ax = _draw_on_face(found.evidence.sum(axis=(1, 2)), *scanned, axes_or_new(ax, (3.5, 4)))
    ax.set_title(f"{found.label}: score {found.score:.2f}", parse_math=False)
    return ax


def _draw_in_time(evidence: Any, ax: Any) -> Any:
    """Streams that differ in length are stretched to the longest."""
    by_stream = evidence if isinstance(evidence, Mapping) else {"": evidence}
    n_frames = max(map(len, by_stream.values()))
    views = {
        f"{name} view {number}".strip(): _stretched(states, n_frames)
        for name, own in by_stream.items()
        for number, states in enumerate(own.transpose(1, 2, 0))
    }
    rows = np.vstack(list(views.values()))
    limit = np.quantile(np.abs(rows), 0.995) or 1  # a few strong cells would bleach the rest
    ax.imshow(rows, aspect="auto", vmin=-limit, vmax=limit, **_STYLE)
    n_states = len(rows) // len(views)
    tops = np.arange(len(views)) * n_states - 0.5
    ax.hlines(tops[1:], -0.5, n_frames - 0.5, color="grey", linewidth=0.5)
    ax.set_yticks(tops + n_states / 2, labels=list(views), parse_math=False)
    ax.set(xlabel="Frame", ylabel="States")
    total = ax.twinx()
    total.plot(rows.sum(axis=0).cumsum(), color="black")
    total.set(ylabel="Evidence so far")
    return ax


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
