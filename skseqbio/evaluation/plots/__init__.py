"""Plots of scores, samples and models. matplotlib is optional, and is imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any


def axes_or_new(ax: Any, figsize: tuple[float, float] | None = None) -> Any:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=figsize, layout="constrained")[1]
