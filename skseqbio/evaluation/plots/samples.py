"""Plots of walks and faces as the models see them."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from skseqbio._samples import as_walk
from skseqbio.evaluation.plots import Axes, axes_or_new
from skseqbio.face import RasterScan, SaliencyScanpath, saliency_map
from skseqbio.gait import FDEITransformer, FriezeTransformer, estimate_period


def plot_walk(walk: ArrayLike, *, n_frames: int = 8, ax: Axes | None = None) -> Axes:
    """Draw frames of a walk side by side, spread over one cycle if it has one.

    Parameters
    ----------
    walk : array-like of shape (n_frames, height, width)
        As `SilhouetteCleaner` gives it.
    n_frames : int, default=8
        The maximum number of frames to draw.
    ax : matplotlib Axes, default=None
        A new figure by default.

    Returns
    -------
    matplotlib Axes
    """
    frames = as_walk(walk, 0)
    return _draw_strip(frames, _frames_to_show(frames, n_frames), ax, cmap="gray_r")


def plot_fdei(walk: ArrayLike, *, n_frames: int = 8, ax: Axes | None = None) -> Axes:
    """Draw the frame difference energy images of the frames that `plot_walk` draws.

    Parameters
    ----------
    walk, n_frames, ax
        As for `plot_walk`.

    Returns
    -------
    matplotlib Axes
        Positive values are red, and negative ones blue.
    """
    frames = as_walk(walk, 0)
    (images,) = FDEITransformer().transform([frames])
    limit = np.abs(images).max() or 1
    shown = _frames_to_show(frames, n_frames)
    return _draw_strip(images, shown, ax, cmap="RdBu_r", vmin=-limit, vmax=limit)


def plot_frieze(walk: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a walk's frieze: the body's width at each height, against time.

    Parameters
    ----------
    walk, ax
        As for `plot_walk`.

    Returns
    -------
    matplotlib Axes
    """
    (frieze,) = FriezeTransformer(axis="rows").transform([walk])
    ax = axes_or_new(ax, (8, 2.4))
    ax.imshow(frieze.T, aspect="auto", cmap="magma", interpolation="nearest")
    ax.set(xlabel="Frame", ylabel="Row")
    return ax


def plot_scanpath(
    face: ArrayLike,
    scan: SaliencyScanpath | RasterScan | None = None,
    *,
    n_saccades: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw the first fixations of a scan, in order, over the face's saliency map.

    Parameters
    ----------
    face : array-like of shape (height, width)
        As `FaceNormalizer` gives it.
    scan : SaliencyScanpath or RasterScan, default=None
        ``SaliencyScanpath()`` by default.
    n_saccades : int, default=20
        The maximum number of fixations to draw. The first is a star; later ones get smaller.
    ax : matplotlib Axes, default=None
        A new figure by default.

    Returns
    -------
    matplotlib Axes
    """
    check_scalar(n_saccades, "n_saccades", Integral, min_val=1)
    scan = SaliencyScanpath() if scan is None else scan
    rows, columns = scan.fixations([face])[0][:n_saccades].T
    options = {"downsample": scan.downsample} if hasattr(scan, "downsample") else {}
    ax = axes_or_new(ax, (3.5, 4))
    ax.imshow(saliency_map(face, **options), cmap="magma")
    ax.plot(columns, rows, color="tab:cyan", linewidth=1)
    marker = {"color": "tab:cyan", "edgecolors": "black", "zorder": 3}
    ax.scatter(columns[1:], rows[1:], s=np.linspace(60, 10, len(rows) - 1), **marker)
    ax.scatter(columns[0], rows[0], s=200, marker="*", **marker)
    ax.set(xticks=[], yticks=[])
    return ax


def _frames_to_show(frames: NDArray[Any], n_frames: int) -> NDArray[np.intp]:
    check_scalar(n_frames, "n_frames", Integral, min_val=1)
    # Use one cycle: frames that are spread over the whole walk could all show the same pose.
    span = min(len(frames), max(n_frames, round(estimate_period(frames) or len(frames))))
    count = min(n_frames, span)
    return (len(frames) - span) // 2 + np.arange(count) * span // count


def _draw_strip(frames: NDArray[Any], shown: NDArray[np.intp], ax: Any, **style: Any) -> Any:
    ax = axes_or_new(ax, (8, 2.4))
    ax.imshow(np.hstack(list(frames[shown])), interpolation="nearest", **style)
    ax.set_xticks((np.arange(len(shown)) + 0.5) * frames.shape[2], labels=shown)
    ax.set(xlabel="Frame", yticks=[])
    return ax
