"""Learn which features vary within a person, and discount them."""

from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils import Tags, check_scalar, column_or_1d
from sklearn.utils.validation import check_is_fitted

from skseqbio._samples import (
    Sequences,
    Streams,
    as_streams,
    check_one_label_each,
    merge_streams,
    refuse_missing,
    without_padding,
)
from skseqbio._stateless import SampleTransformer
from skseqbio._types import Floats, Ints, Samples
from skseqbio._vectors import class_means, unit_length

#: Each stream's within-person covariance among generated people. Saved galleries depend on it.
GENERATED_COVARIANCES = Path(__file__).with_name("walk_covariances.npz")
#: The standard deviations, in rows, of vertical shifts of a stream's top and bottom. They are far
#: larger than real shifts, so that the directions in which a shift moves the features are removed.
_TOP_SHIFT, _BOTTOM_SHIFT = 4.0, 6.0
#: Keeps the covariance invertible where those shifts dwarf all other variation.
_ROUNDING = 1e-12


class WalkWhitener(SampleTransformer):
    """Whiten the features of walks by their covariance within a person.

    Features that vary between one person's walks then count for less than those that vary between
    people. Each stream is treated separately, in three steps.

    1. Frames are drawn toward their walk's mean, which is far less noisy than any one of them.
    2. They are centred on the mean person, and whitened by the covariance within a person.
    3. They are scaled to unit length, which bounds the harm that one spoiled stream, such as that
       of a torso with a bag, can do.

    Unlike linear discriminant analysis it keeps every dimension. So it works with two people, and
    a stranger can differ in ways that the enrolled people do not.

    Parameters
    ----------
    shrinkage : float, default=0.1
        How much of the mean variance is added to every feature's before whitening.
    walk_weight : float, default=10.0
        The weight of the covariance between one person's walks, relative to that between the
        frames of a walk. Walks are few, but show what changes from day to day.
    frame_weight : float, default=0.3
        How much of a frame's difference from its walk's mean is kept, from 0 to 1.
    row_widths : dict of str to int, optional
        For streams that list the body row by row, the number of features in a row. The change that
        a shift up or down would cause is then discounted. Such shifts arise where a shadow or a
        heel alters the height by which the cleaner scales the body.
    prior_weight : float, default=0.0
        The weight of what changes between one person's walks in a large generated population: the
        angle, the clothes, bags, and faults of the masks. A few enrolled walks cannot show that. It
        applies to the streams that have the name and the width of one of `make_gait_pipeline`'s.

    Attributes
    ----------
    means_ : dict of str to ndarray of shape (n_features,)
        Each stream's mean over people.
    whiteners_ : dict of str to ndarray of shape (n_features, n_features)
        Each stream's whitening matrix, which multiplies frames from the right.
    """

    def __init__(
        self,
        shrinkage: float = 0.1,
        *,
        walk_weight: float = 10.0,
        frame_weight: float = 0.3,
        row_widths: dict[str, int] | None = None,
        prior_weight: float = 0.0,
    ) -> None:
        self.shrinkage = shrinkage
        self.walk_weight = walk_weight
        self.frame_weight = frame_weight
        self.row_widths = row_widths
        self.prior_weight = prior_weight

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Estimate the mean and the within-person covariance of each stream.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, n_features), or of dicts of them
            The features of each walk.
        y : array-like of shape (n_walks,)
            Who walked.

        Returns
        -------
        self
        """
        check_scalar(self.shrinkage, "shrinkage", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.walk_weight, "walk_weight", Real, min_val=0)
        check_scalar(self.prior_weight, "prior_weight", Real, min_val=0)
        check_scalar(self.frame_weight, "frame_weight", Real, min_val=0, max_val=1)
        streams = _complete(as_streams(X))
        _, people = np.unique(column_or_1d(y), return_inverse=True)
        self.means_, self.whiteners_ = {}, {}
        for name, walks in streams.items():
            check_one_label_each(len(walks), len(people), walks[0].shape)
            self.means_[name], self.whiteners_[name] = self._learn(walks, people, name)
        return self

    def transform(self, X: Samples) -> list[Any]:
        """Whiten each walk.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, n_features), or of dicts of them
            The features of each walk.

        Returns
        -------
        list
            Samples of the same form and shapes, with frames of unit length.
        """
        check_is_fitted(self)
        streams = _complete(as_streams(X, {name: len(mean) for name, mean in self.means_.items()}))
        return merge_streams(
            {name: [self._whiten(walk, name) for walk in walks] for name, walks in streams.items()}
        )

    def _learn(self, walks: Sequences, people: Ints, stream: str) -> tuple[Floats, Floats]:
        """The mean person, and the whitening matrix. Each walk counts the same."""
        walk_means = np.array([walk.mean(axis=0, dtype=np.float64) for walk in walks])
        person_means = class_means(walk_means, people)

        covariance = self.walk_weight * _mean_square(walk_means - person_means[people])
        for walk, mean in zip(walks, walk_means, strict=True):
            covariance += _mean_square(walk - mean) / len(walks)
        identity = np.eye(len(covariance))
        covariance += self.shrinkage * (np.trace(covariance) / len(identity) or 1.0) * identity
        prior = _generated_covariances().get(stream) if self.prior_weight else None
        if prior is not None and prior.shape == covariance.shape:
            covariance += self.prior_weight * prior
        if row_width := (self.row_widths or {}).get(stream):
            covariance += _shift_covariance(walk_means, row_width, stream)
            covariance += _ROUNDING * np.trace(covariance) * identity
        whitener = linalg.solve_triangular(linalg.cholesky(covariance), identity)
        return person_means.mean(axis=0), whitener

    def _whiten(self, walk: Floats, stream: str) -> Floats:
        smoothed = self.frame_weight * walk + (1 - self.frame_weight) * walk.mean(axis=0)
        whitened = (smoothed - self.means_[stream]) @ self.whiteners_[stream]
        return unit_length(whitened, tolerance=1e-9)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


@cache
def _generated_covariances() -> dict[str, Floats]:
    with np.load(GENERATED_COVARIANCES) as arrays:
        return dict(arrays)


def _complete(streams: Streams) -> Streams:
    streams = without_padding(streams)
    refuse_missing(streams)
    return streams


def _mean_square(deviations: Floats) -> Floats:
    return deviations.T @ deviations / len(deviations)


def _shift_covariance(means: Floats, row_width: int, stream: str) -> Floats:
    """The covariance that moving the top or the bottom row gives, to first order."""
    if means.shape[1] % row_width:
        raise ValueError(
            f"row_widths gives {stream!r} rows of {row_width} features, but it has "
            f"{means.shape[1]}. Correct that entry, or remove it."
        )
    rows = means.reshape(len(means), -1, row_width)
    slopes = np.gradient(rows, axis=1) if rows.shape[1] > 1 else 0 * rows
    downward = np.linspace(0, 1, rows.shape[1])[:, None]
    changes = _TOP_SHIFT * (1 - downward) * slopes, _BOTTOM_SHIFT * downward * slopes
    return np.sum([_mean_square(change.reshape(means.shape)) for change in changes], axis=0)
