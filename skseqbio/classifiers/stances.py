"""Compare walks stance by stance, through one cyclic hidden Markov model that all people share."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags, check_scalar

from skseqbio._samples import Streams, concatenate_streams, refuse_missing
from skseqbio._types import Floats, Samples
from skseqbio._vectors import unit_length
from skseqbio.classifiers.cosine import CosineClassifier, NearestMeanMixin
from skseqbio.classifiers.inputs import SequenceEstimator
from skseqbio.classifiers.plain import HMMClassifier

#: A stance's mean is drawn toward the walk's mean, which counts as this many frames.
_RELEVANCE = 2.0
#: The shared model needs only to find the stances, for which a few walks and iterations suffice.
_MAX_WALKS, _TOLERANCE = 50, 0.1


class StanceClassifier(
    ClassNamePrefixFeaturesOutMixin, NearestMeanMixin, TransformerMixin, SequenceEstimator
):
    """Describe a walk by its mean frame in each stance, and name the person by the cosine.

    The stances are the states of one cyclic HMM, trained without labels on how each frame differs
    from its walk's mean. A walk's vector holds the signed square roots of its mean frames. The
    roots keep a few features with large values from outweighing the rest.

    The features should be centred and on one scale, as `WalkWhitener` leaves them. A `Gallery`
    uses the same vectors and the same cosine, so it ranks people as `predict` does.

    Parameters
    ----------
    n_states : int, default=1
        The number of stances. With 1, a walk is described by its mean frame.
    equalize_streams : bool, default=True
        Whether each stream has the same weight. Otherwise wider streams count for more.
    random_state : int or RandomState, optional
        Controls the initial stances.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
        The width of ``X``, only if it was a 2-D table.

    References
    ----------
    Liu and Sarkar, "Improved gait recognition by gait dynamics normalization", 2006.
    """

    _keeps_float32 = True
    _checks_ranges = False  # The features have no units, and each person has their own range.

    def __init__(
        self,
        n_states: int = 1,
        *,
        equalize_streams: bool = True,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_states = n_states
        self.equalize_streams = equalize_streams
        self.random_state = random_state

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Find the stances, and each person's mean vector.

        Parameters
        ----------
        X : list of samples
            Each is an array of shape (n_frames, n_features), or a dict of such streams.
        y : array-like of shape (n_samples,)

        Returns
        -------
        self
        """
        streams, labels = self._read_labelled(X, y)
        check_scalar(self.n_states, "n_states", Integral, min_val=1)
        check_scalar(self.equalize_streams, "equalize_streams", (bool, np.bool_))
        refuse_missing(streams)
        self._stances = None
        if self.n_states > 1:
            walks = _deviations(streams)[:: -(-len(labels) // _MAX_WALKS)]
            self._stances = HMMClassifier(
                self.n_states,
                topology="cyclic",
                covariance_type="spherical",
                covariance_pooling=1.0,
                tol=_TOLERANCE,
                random_state=self.random_state,
            ).fit(walks, np.zeros(len(walks), dtype=int))
        self._cosine = CosineClassifier(shrinkage=None).fit(self._vectors(streams), labels)
        self.classes_ = self._cosine.classes_
        return self

    def transform(self, X: Samples) -> Floats:
        """Each walk's vector, of unit length.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_states * n_features)
        """
        return self._vectors(self._read_probes(X))

    def predict_proba(self, X: Samples) -> Floats:
        """The softmax of the cosines. It ranks people as they do, and is not calibrated.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return softmax(self._cosines(X), axis=1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        # A row of a table is one series, of which only the mean is used.
        tags.classifier_tags.poor_score = True
        return tags

    def _as_cosine_steps(self) -> list[Any]:
        """The unfitted steps by which a gallery compares samples: these vectors, and the cosine."""
        return [clone(self), CosineClassifier(shrinkage=None)]

    @property
    def _n_features_out(self) -> int:
        return int(self._cosine.n_features_in_)

    def _read_probes(self, X: Samples) -> Streams:
        streams = self._read_as_fitted(X)
        refuse_missing(streams)
        return streams

    def _cosines(self, X: Samples) -> Floats:
        return self._vectors(self._read_probes(X)) @ self._cosine.templates_.T

    def _vectors(self, streams: Streams) -> Floats:
        posteriors = self._stances and self._stances.state_posteriors(_deviations(streams))
        parts = []
        for walks in streams.values():
            means = np.array([walk.mean(axis=0, dtype=np.float64) for walk in walks])
            if posteriors:
                means = np.array(list(map(_stance_means, walks, means, posteriors)))
            roots = np.copysign(np.sqrt(abs(means)), means).reshape(len(walks), -1)
            parts.append(unit_length(roots) if self.equalize_streams else roots)
        return unit_length(np.hstack(parts))


def _deviations(streams: Streams) -> list[Floats]:
    """How each frame differs from its walk's mean, which shows the stance and not the person."""
    return [walk - walk.mean(axis=0) for walk in concatenate_streams(streams)]


def _stance_means(walk: Floats, mean: Floats, posteriors: Floats) -> Floats:
    """The mean frame in each stance, shape (n_states, n_features)."""
    return mean + posteriors.T @ (walk - mean) / (posteriors.sum(axis=0)[:, None] + _RELEVANCE)
