"""Classify vectors by their cosine to each class's mean."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
    clone,
)
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from skseqbio._types import Floats, Samples
from skseqbio._vectors import as_decision, class_means, unit_length
from skseqbio.classifiers.parameters import check_number
from skseqbio.classifiers.targets import check_labels

_DTYPES = [np.float64, np.float32]
#: A direction whose scatter is below this share of the ridge would shrink by under 0.5%.
_NEGLIGIBLE_SCATTER = 0.01


class NearestMeanMixin(ClassifierMixin):
    """Classification by the cosine between a sample's vector and each class's mean vector."""

    def decision_function(self, X: Samples) -> Floats:
        """The cosine between each sample's `transform` and that of each class's mean.

        Parameters
        ----------
        X : samples, as for `fit`

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, shape (n_samples,): the second class's score minus the first's.
        """
        return as_decision(self._cosines(X))

    def predict(self, X: Samples) -> NDArray[Any]:
        """The class with the highest cosine.

        Parameters
        ----------
        X : samples, as for `fit`

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self._cosines(X).argmax(axis=1)
        return self.classes_[best]


class CosineClassifier(OneToOneFeatureMixin, NearestMeanMixin, TransformerMixin, BaseEstimator):
    """Within-class covariance normalisation, then the cosine to each class's mean.

    The vectors are centred on the mean of the class means. They are then multiplied by
    ``(S_w + between_weight * S_b + ridge * I) ** -0.5``, where ``S_w`` and ``S_b`` are the scatter
    matrices within and between the classes. This shrinks the directions in which one class's
    samples vary. Unlike linear discriminant analysis it keeps every dimension, so it also serves
    for classes that it was not fitted on.

    This is the score of a `Gallery`. ``Gallery(CosineClassifier())`` takes plain vectors, such as
    the embeddings of a neural network.

    Parameters
    ----------
    shrinkage : float or None, default=0.1
        The ridge, as a share of the mean squared length of the centred vectors. The scatter grows
        with the number of samples and the ridge does not, so more samples normalise more strongly.
        None turns off the centring and the normalisation, which leaves the plain cosine.
    between_weight : float, default=0.1
        The weight of the scatter between classes. It shrinks coarse traits that many people share,
        such as glasses.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    templates_ : ndarray of shape (n_classes, n_features)
        The `transform` of each class's mean.
    mean_ : ndarray of shape (n_features,)
        The centre.
    components_ : ndarray of shape (n_components, n_features)
        The orthonormal directions that are shrunk.
    gains_ : ndarray of shape (n_components,)
        The factor on each of those directions, between 0 and 1.
    n_features_in_ : int

    References
    ----------
    Hatch, Kajarekar and Stolcke, "Within-class covariance normalization for SVM-based speaker
    recognition", 2006.

    Examples
    --------
    >>> from skseqbio import CosineClassifier
    >>> X, y = [[0, 1], [9, 1], [0, -1], [9, -1]], ["ann", "ann", "bob", "bob"]
    >>> CosineClassifier().fit(X, y).predict([[30, 0.5]]).tolist()
    ['ann']
    """

    def __init__(self, shrinkage: float | None = 0.1, *, between_weight: float = 0.1) -> None:
        self.shrinkage = shrinkage
        self.between_weight = between_weight

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the normalisation, and each class's mean.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)

        Returns
        -------
        self
        """
        between_weight = check_number(self.between_weight, "between_weight", np.inf, "left")
        labels, vectors = check_labels(y), validate_data(self, X, dtype=_DTYPES)
        check_consistent_length(vectors, labels)
        classes, class_of = np.unique(labels, return_inverse=True)
        means = class_means(vectors, class_of)
        if self.shrinkage is None:
            self.mean_ = np.zeros_like(means[0])
            self.components_, self.gains_ = means[:0].copy(), means[:0, 0].copy()
        else:
            shrinkage = check_number(self.shrinkage, "shrinkage", np.inf, "neither")
            self.mean_ = means.mean(axis=0)
            centred = vectors - self.mean_
            size = float(np.sqrt(np.einsum("ij,ij", centred, centred, dtype=float) / len(centred)))
            # Deviations within and between classes are uncorrelated, so the scatter of these rows
            # is S_w + between_weight * S_b.
            centred -= ((1 - between_weight**0.5) * (means - self.mean_))[class_of]
            centred /= size or 1.0
            scatters, self.components_ = _principal_axes(
                centred, least_scatter=_NEGLIGIBLE_SCATTER * shrinkage
            )
            self.gains_ = np.sqrt(shrinkage / (shrinkage + scatters)).astype(vectors.dtype)
        self.classes_, self.templates_ = classes, self._normalise(means)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The normalised vectors, at unit length. The product of two of them is their cosine.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            A vector that lies at the centre has no direction, and becomes zero.
        """
        return self._normalise(self._read(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _as_cosine_steps(self) -> list[Any]:
        """The unfitted steps by which a gallery compares samples; see `skseqbio.gallery`."""
        return [clone(self)]

    def _read(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "classes_")
        return validate_data(self, X, dtype=_DTYPES, reset=False)

    def _cosines(self, X: ArrayLike) -> Floats:
        return self._normalise(self._read(X)) @ self.templates_.T

    def _normalise(self, vectors: Floats) -> Floats:
        centred = vectors - self.mean_
        # What is left of a vector at the centre is rounding error, and has no direction.
        rounding = 8 * np.finfo(centred.dtype).eps * abs(self.mean_)
        centred[(abs(centred) <= rounding).all(axis=1)] = 0
        centred -= (centred @ self.components_.T * (1 - self.gains_)) @ self.components_
        return unit_length(centred)


def _principal_axes(deviations: Floats, least_scatter: float) -> tuple[Floats, Floats]:
    """The eigenvalues of ``deviations.T @ deviations`` above a limit, and their axes as rows."""
    is_wide = deviations.shape[1] > len(deviations)
    products = deviations @ deviations.T if is_wide else deviations.T @ deviations
    scatters, axes = linalg.eigh(products, driver="evd")
    kept = scatters > max(least_scatter, np.finfo(deviations.dtype).eps * scatters[-1])
    scatters, axes = scatters[kept], axes[:, kept].T
    if is_wide:
        return scatters, (axes / np.sqrt(scatters)[:, None]).astype(deviations.dtype) @ deviations
    return scatters, axes.astype(deviations.dtype)
