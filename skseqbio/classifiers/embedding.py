"""Sequences as vectors of likelihoods, for any scikit-learn classifier."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skseqbio._samples import as_samples
from skseqbio._types import Floats, Ints, Samples
from skseqbio.classifiers.absence import refuse_absent
from skseqbio.classifiers.base import BaseHMMClassifier, stream_lengths
from skseqbio.classifiers.plain import HMMClassifier
from skseqbio.classifiers.targets import check_labels, class_indices, group_indices


@dataclass(eq=False, repr=False)
class LikelihoodEmbedding(TransformerMixin, BaseEstimator):
    """Map a sequence to its log-likelihood per frame under each fitted HMM.

    A model overrates the samples that trained it, and a classifier fitted on those scores would
    expect the same of new samples. So `fit_transform` scores no sample by a model that saw it, and
    differs from ``fit(X, y).transform(X)``.

    Parameters
    ----------
    estimator : HMMClassifier, FactorialHMMClassifier or ParallelHMMClassifier, optional
        Supplies the models: one per class, or one per training sample with
        ``model_per="sequence"``. By default, ``HMMClassifier()``.
    cv : int, default=5
        The number of folds into which `fit_transform` splits each class. With one model per sample
        there are no folds: the best other model of the class stands in for a sample's own.
        A sample that is alone in its class takes the score of the best other class.
    random_state : int or RandomState, optional
        Replaces the estimator's own, if given.

    Attributes
    ----------
    estimator_ : the fitted classifier

    References
    ----------
    Salah, Bicego, Akarun, Grosso and Tistarelli, "Hidden Markov model-based face recognition using
    selective attention", section 3.
    """

    estimator: BaseHMMClassifier | None = None
    _: KW_ONLY
    cv: int = 5
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Train the models on all samples."""
        check_scalar(self.cv, "cv", Integral, min_val=2)
        estimator = HMMClassifier() if self.estimator is None else clone(self.estimator)
        if not isinstance(estimator, BaseHMMClassifier):
            raise TypeError(
                f"estimator must be an HMM classifier with a model for each class, but is "
                f"{estimator}. For the vectors of a shared model, use HMMSupervector."
            )
        if self.random_state is not None:
            estimator.set_params(random_state=self.random_state)
        self.estimator_ = estimator.fit(X, y)
        return self

    def transform(self, X: Samples) -> Floats:
        """Scores of shape (n_samples, n_models)."""
        check_is_fitted(self)
        return _scores_per_frame(self.estimator_, X)

    def fit_transform(self, X: Samples, y: Any = None) -> Floats:
        """Fit, and give each sample the scores of models that were trained without it."""
        embedded = self.fit(X, y).transform(X)
        model_classes = self.estimator_._model_classes
        if len(model_classes) < 2:
            raise ValueError("LikelihoodEmbedding needs at least two models, but y has one class.")
        class_of = class_indices(self.estimator_.classes_, check_labels(y))
        samples = np.arange(len(class_of))
        own = self.estimator_._owners(class_of)
        embedded[samples, own] = -np.inf
        if len(model_classes) == len(self.estimator_.classes_) < len(class_of):
            embedded[samples, own] = self._cross_fit(as_samples(X), class_of)

        same_class = np.where(model_classes == class_of[:, None], embedded, -np.inf).max(axis=1)
        embedded[samples, own] = np.where(np.isfinite(same_class), same_class, embedded.max(axis=1))
        return embedded

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """A name for each model's column."""
        check_is_fitted(self)
        n_models = len(self.estimator_._model_classes)
        return np.array([f"likelihoodembedding{row}" for row in range(n_models)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def _cross_fit(self, samples: list[Any], class_of: Ints) -> Floats:
        """Each sample's score under its class's model, retrained without the sample's fold."""
        folds = np.full(len(samples), -1)
        for group in group_indices(class_of):
            if len(group) > 1:
                folds[group] = np.arange(len(group)) % self.cv
        scores = np.full(len(samples), -np.inf)
        for fold in range(folds.max() + 1):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            fitted = clone(self.estimator_).set_params(class_prior=None)
            fitted.fit([samples[i] for i in train], class_of[train])
            held_out = _scores_per_frame(fitted, [samples[i] for i in test])
            scores[test] = held_out[np.arange(len(test)), class_of[test]]
        return scores


def _scores_per_frame(classifier: BaseHMMClassifier, X: Any) -> Floats:
    streams = classifier._read_probes(X)
    refuse_absent(streams)
    scores, lengths = classifier._score_models(streams), stream_lengths(streams)
    return classifier._weighted_sum(
        {name: scores[name] / lengths[name][:, None] for name in streams}
    )
