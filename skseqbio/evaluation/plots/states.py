"""Pictures of a fitted model's hidden states."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from skseqbio.evaluation.plots.axes import axes_or_new


def plot_states(model: Any, sample: Any, *, label: Any = None, ax: Any = None) -> Any:
    """Draw each state's probability in each frame of a sample, under the best state path.

    The layers of a factorial model, and the streams of a parallel one, lie one below the other.

    Parameters
    ----------
    model : HMM classifier, or Pipeline that ends in one
        Already fitted.
    sample : one sample
        As the model takes it.
    label : one of ``classes_``, default=None
        The class whose model reads the sample. By default, the predicted one.
    ax : matplotlib Axes, default=None
        A new figure by default.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.
    """
    X, y = [sample], None if label is None else [label]
    *steps, model = flat_steps(model)
    if not hasattr(model, "decode"):
        raise TypeError(
            f"plot_states needs a model for each class, but the last step is a "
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


def flat_steps(model: Any) -> list[Any]:
    """The estimators of a pipeline and of those inside it, in order."""
    if not isinstance(model, Pipeline):
        return [] if model is None or isinstance(model, str) else [model]
    return [step for _, inner in model.steps for step in flat_steps(inner)]


def _by_chain(states: Any, ndim: int) -> dict[str, NDArray[Any]]:
    """One array of ``ndim`` dimensions for each stream or layer."""
    if isinstance(states, Mapping):
        return dict(states)
    if states.ndim == ndim:
        return {"": states}
    return {f"layer {number}": layer for number, layer in enumerate(np.moveaxis(states, 1, 0))}
