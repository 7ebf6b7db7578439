"""Plots of scores, in the style of scikit-learn's Display classes."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skseqbio._types import Samples
from skseqbio.evaluation.folds import class_scores
from skseqbio.evaluation.metrics import cms_curve, equal_error_rate, genuine_and_impostor
from skseqbio.evaluation.plots import Axes, axes_or_new


class _ScoreDisplay(ABC):
    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, X: Samples, y: ArrayLike, **options: Any
    ) -> Self:
        """Score probes with a fitted classifier, and plot the result.

        Parameters
        ----------
        estimator : classifier or Pipeline
            Already fitted.
        X : list of samples
            Probes.
        y : array-like of shape (n_probes,)
            Their true labels.
        **options
            Passed to ``plot``.

        Returns
        -------
        display
        """
        return cls.from_predictions(y, class_scores(estimator, X), estimator.classes_, **options)

    @classmethod
    def from_predictions(
        cls, y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike, **options: Any
    ) -> Self:
        """Plot a score matrix.

        Parameters
        ----------
        y_true, scores, classes : array-like
            As for `probe_ranks`.
        **options
            Passed to ``plot``.

        Returns
        -------
        display
        """
        return cls._from_scores(y_true, scores, classes).plot(**options)

    @classmethod
    @abstractmethod
    def _from_scores(cls, y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> Self: ...

    @abstractmethod
    def plot(self, ax: Axes | None = None) -> Self: ...


class CMSDisplay(_ScoreDisplay):
    """A cumulative match score curve.

    Parameters
    ----------
    cms : array-like of shape (n_classes,)
        As `cms_curve` gives it.
    name : str, default=None
        The curve's name in the legend.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.
    ax_ : matplotlib Axes
        Pass it on to draw several curves together.
    figure_ : matplotlib Figure
        The figure that holds the axes.
    """

    def __init__(self, cms: ArrayLike, *, name: str | None = None) -> None:
        self.cms = np.asarray(cms)
        self.name = name

    @classmethod
    def _from_scores(cls, y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> Self:
        return cls(cms_curve(y_true, scores, classes))

    def plot(
        self,
        ax: Axes | None = None,
        *,
        name: str | None = None,
        max_rank: int | None = None,
        **style: Any,
    ) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            A new figure by default.
        name : str, default=None
            Replaces the display's name.
        max_rank : int, default=None
            The last rank shown; all by default.
        **style
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
        """
        ax = axes_or_new(ax)
        shown, self.name = self.cms[:max_rank], name or self.name
        label = None if self.name is None else f"{self.name} (rank 1: {self.cms[0]:.1%})"
        (self.line_,) = ax.plot(
            np.arange(1, len(shown) + 1), shown, **{"marker": ".", "label": label, **style}
        )
        ax.set(xlabel="Rank", ylabel="Cumulative match score")
        ax.xaxis.get_major_locator().set_params(integer=True)
        _show_legend(ax, loc="lower right")
        self.ax_, self.figure_ = ax, ax.figure
        return self


class ScoreDistributionDisplay(_ScoreDisplay):
    """Histograms of genuine and impostor scores, with the equal error rate's threshold.

    Parameters
    ----------
    genuine, impostor : array-like
        Scores of true and of false claims.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    def __init__(self, genuine: ArrayLike, impostor: ArrayLike) -> None:
        self.genuine = np.ravel(genuine)
        self.impostor = np.ravel(impostor)

    @classmethod
    def _from_scores(cls, y_true: ArrayLike, scores: ArrayLike, classes: ArrayLike) -> Self:
        return cls(*genuine_and_impostor(y_true, scores, classes))

    def plot(self, ax: Axes | None = None, *, bins: int = 40, **style: Any) -> Self:
        """Draw both histograms, each scaled to sum to 1. Infinite scores are not drawn.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            A new figure by default.
        bins : int, default=40
            The number of bins, which the histograms share.
        **style
            Passed to matplotlib's ``stairs``.

        Returns
        -------
        self
        """
        rate, threshold = equal_error_rate(self.genuine, self.impostor)
        ax = axes_or_new(ax)
        both = np.concatenate([self.genuine, self.impostor])
        edges = np.histogram_bin_edges(both[np.isfinite(both)], bins)
        for name, scores in (("Impostor", self.impostor), ("Genuine", self.genuine)):
            shares = np.histogram(scores, edges)[0] / len(scores)
            ax.stairs(shares, edges, **{"fill": True, "alpha": 0.6, "label": name, **style})
        if np.isfinite(threshold):
            ax.axvline(threshold, color="black", ls="--", label=f"Equal error rate: {rate:.1%}")
        ax.set(xlabel="Score", ylabel="Share of scores")
        _show_legend(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _show_legend(ax: Any, **options: Any) -> None:
    """Add a legend in which dollar signs do not start a formula."""
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(**options).get_texts():
            text.set_parse_math(False)
