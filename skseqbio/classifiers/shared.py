"""One hidden Markov model for all classes, and a linear rule on its statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from skseqbio._samples import (
    ONLY_STREAM,
    check_one_label_each,
    merge_streams,
    without_padding,
)
from skseqbio._two_classes import as_decision
from skseqbio._types import Floats
from skseqbio.classifiers.absence import (
    abstaining_labels,
    abstaining_scores,
    find_absent,
    refuse_absent,
    training_weights,
)
from skseqbio.classifiers.cosine import CosineClassifier
from skseqbio.classifiers.parameters import check_number
from skseqbio.classifiers.ridge import fit_rule
from skseqbio.classifiers.sharpness import fit_sharpness
from skseqbio.classifiers.supervector import BaseSharedHMM, HMMSupervector, Joined
from skseqbio.classifiers.targets import check_labels, class_indices
from skseqbio.hmm.batch import content_ranks
from skseqbio.hmm.supervector.vectors import evidence, vector_width


class Explanation(NamedTuple):
    """Why a sample scores as it does for one class: ``score == baseline + evidence.sum()``."""

    label: Any
    #: The class's column of ``decision_function``. With two classes, half its lead plus 0.5.
    score: float
    #: The part of the score that is the same for every sample.
    baseline: float
    #: Shape (n_frames, n_views, n_states). Above zero speaks for the class, below for the others.
    #: Streams that are read on their own give a dict of such arrays, under names such as "a+b".
    evidence: Any


@dataclass(kw_only=True, eq=False, repr=False)
class SharedHMMClassifier(ClassifierMixin, BaseSharedHMM):
    """Classify a sequence by how it departs from hidden Markov models that all classes share.

    This is `HMMSupervector` followed by ridge regression on the labels. It learns what tells the
    classes apart, and reads a sample once, however many classes there are.

    Parameters
    ----------
    n_states, n_views, transitions, relative_variances
        As in `HMMSupervector`.
    alpha : float or "auto", default="auto"
        The ridge penalty, as a share of the vectors' total variance. "auto" takes the one with the
        least leave-one-out error, which needs no further fit.
    random_state, n_jobs, verbose
        As in `HMMSupervector`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    alpha_ : float
        The penalty that was used.
    sharpness_ : float
        `predict_proba` is the softmax of the scores times this.
    n_features_in_ : int
        The width of ``X``, only if it was a 2-D table.

    Examples
    --------
    >>> import numpy as np
    >>> from skseqbio import SharedHMMClassifier
    >>> rising = [np.linspace(0, 1, n) for n in (20, 25, 30)]
    >>> X, y = rising + [x[::-1] for x in rising], ["up"] * 3 + ["down"] * 3
    >>> SharedHMMClassifier(random_state=0).fit(X, y).predict([np.linspace(1, 0, 40)]).tolist()
    ['down']
    """

    alpha: float | str = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the shared models, and the linear rule.

        Parameters
        ----------
        X : list of samples
            As for `HMMSupervector.fit`.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a sample twice. A class whose weights are all zero is left out.

        Returns
        -------
        self
        """
        streams, labels = self._read_labelled(X, y)
        weights = training_weights(sample_weight, streams)
        penalty = self._penalty()
        joined = self._learn(streams, weights)
        classes, class_of = np.unique(labels[weights > 0], return_inverse=True)

        # Copies become one sample, or each would vouch for the other when it is left out.
        keys = np.column_stack([class_of, *map(content_ranks, joined.values())])
        _, firsts, merged = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        distinct = {names: [sequences[i] for i in firsts] for names, sequences in joined.items()}
        self._rule, left_out = fit_rule(
            self._vector_blocks(distinct),
            self._n_features_out,
            class_of[firsts],
            1.0 * np.bincount(merged.ravel(), weights[weights > 0]),
            penalty,
        )
        self.alpha_, self.sharpness_ = self._rule.penalty, fit_sharpness(left_out)
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> Floats:
        """The scores that classes are ranked on: near 1 for a sure match, and near 0 for none.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, shape (n_samples,): the second class's score less the first's.
        """
        return as_decision(self._class_scores(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest score.

        A sample in which every value is missing, as from a photograph without a face, gets a label
        that names nobody: "" among text, and -1 or less among numbers. If the classes are False
        and True, 0 and 1, or -1 and 1, it gets the negative one.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        streams = self._read_as_fitted(X)
        blocks = self._score_blocks(self._join_as_fitted(streams))
        best = np.concatenate([scores.argmax(axis=1) for scores in blocks])
        return abstaining_labels(best, find_absent(streams), self.classes_)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        scores = self._class_scores(X)
        scores *= self.sharpness_
        return log_softmax(scores, axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, calibrated on the training samples' leave-one-out scores.

        It holds for samples like those, of a class that was in the fit.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X))

    def explain(self, X: Any, y: Any = None) -> list[Explanation]:
        """Which states, in which frames of each sample, spoke for a class or against it.

        Parameters
        ----------
        X : list of samples
        y : array-like of shape (n_samples,), optional
            The class to explain for each sample. By default, the predicted one.

        Returns
        -------
        list of Explanation

        See Also
        --------
        skseqbio.evaluation.plot_evidence
        """
        streams = self._read_as_fitted(X, keep_padding=True)
        refuse_absent(streams)
        joined = self._join_as_fitted(without_padding(streams))
        scores = np.vstack(list(self._score_blocks(joined)))
        classes = scores.argmax(1) if y is None else class_indices(self.classes_, check_labels(y))
        check_one_label_each(len(scores), len(classes), next(iter(streams.values()))[0].shape)

        coefficients, by_streams = self._rule.coefficients_of(classes), {}
        for names, readers in self._readers.items():
            own, coefficients = np.split(coefficients, [vector_width(readers)], axis=1)
            found = zip(evidence(readers, joined[names], own), streams[names[0]], strict=True)
            by_streams["+".join(map(str, names)) if len(joined) > 1 else ONLY_STREAM] = [
                np.pad(part, [(0, len(given) - len(part)), (0, 0), (0, 0)]) for part, given in found
            ]
        labels, baselines = self.classes_[classes].tolist(), self._rule.intercepts[classes].tolist()
        own_scores = scores[np.arange(len(scores)), classes].tolist()
        return list(map(Explanation, labels, own_scores, baselines, merge_streams(by_streams)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _as_cosine_steps(self) -> list[Any]:
        """The unfitted steps by which a gallery compares samples: these vectors, and the cosine."""
        self._penalty()
        parameters = {name: value for name, value in self.get_params().items() if name != "alpha"}
        return [HMMSupervector(**parameters), CosineClassifier()]

    def _penalty(self) -> float | None:
        return (
            None if self.alpha == "auto" else check_number(self.alpha, "alpha", np.inf, "neither")
        )

    def _class_scores(self, X: Any) -> Floats:
        streams = self._read_as_fitted(X)
        scores = np.vstack(list(self._score_blocks(self._join_as_fitted(streams))))
        return abstaining_scores(scores, find_absent(streams), self.classes_)

    def _score_blocks(self, joined: Joined) -> Iterator[Floats]:
        return map(self._rule.scores, self._vector_blocks(joined))
