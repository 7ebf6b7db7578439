"""matplotlib is an extra, so it is imported only when something is drawn."""

from typing import Any


def axes_or_new(ax: Any, figsize: tuple[float, float] | None = None) -> Any:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    return pyplot.subplots(figsize=figsize, layout="constrained")[1]


def show_legend(ax: Any, **options: Any) -> None:
    """Add a legend in which dollar signs stay text."""
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(**options).get_texts():
            text.set_parse_math(False)
