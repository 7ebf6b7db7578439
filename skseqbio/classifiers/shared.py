"""One hidden Markov model for all classes, and a linear classifier on its statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from skseqbio._samples import (
    ONLY_STREAM,
    Sequences,
    Streams,
    check_one_label_each,
    merge_streams,
    without_padding,
)
from skseqbio._types import Floats, Samples
from skseqbio._vectors import as_decision
from skseqbio.classifiers.absence import (
    abstaining_labels,
    abstaining_scores,
    find_absent,
    refuse_absent,
    training_weights,
)
from skseqbio.classifiers.calibration import calibrate
from skseqbio.classifiers.cosine import CosineClassifier
from skseqbio.classifiers.parameters import check_number
from skseqbio.classifiers.ridge import fit_ridge
from skseqbio.classifiers.supervector import BaseSharedHMM, HMMSupervector, Joined
from skseqbio.classifiers.targets import check_labels, class_indices
from skseqbio.hmm.batch import content_ranks
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.supervector.vectors import split_columns


class Explanation(NamedTuple):
    """Why a sample scores as it does for one class: ``score == baseline + evidence.sum()``."""

    label: Any
    #: The class's column of ``decision_function``. With two classes, 0.5 plus half its margin.
    score: float
    #: The part of the score that is the same for every sample.
    baseline: float
    #: Shape (n_frames, n_views, n_states). Positive values speak for the class, and negative ones
    #: against it. If streams differ in length, a dict with an array for each group, such as "a+b".
    evidence: Any
    #: The same total, split by channel: shape (n_frames, n_features). A sample of several streams
    #: gives a dict with an array for each.
    channel_evidence: Any


@dataclass(kw_only=True, eq=False, repr=False)
class SharedHMMClassifier(ClassifierMixin, BaseSharedHMM):
    """Classify a sequence by how it departs from hidden Markov models that all classes share.

    This is `HMMSupervector` followed by ridge regression on the labels. It learns what tells the
    classes apart, and reads a sample once, however many classes there are. If the classes differ
    in the length of their samples, or in only a few of the channels, those get views of their own.

    Parameters
    ----------
    n_states, n_views, transitions, relative_variances
        As in `HMMSupervector`.
    alpha : float or "auto", default="auto"
        The ridge penalty, as a share of the vectors' total variance. "auto" chooses the penalty
        with the least leave-one-out error, which has a closed form and needs no further fit.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's samples, as in scikit-learn. A class's total weight
        is its prior probability, so "balanced" gives a rare class the same chance as a common one.
        A `Gallery` treats all people alike, and ignores this.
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

    alpha: float | Literal["auto"] = "auto"
    class_weight: dict[Any, float] | Literal["balanced"] | None = None

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the shared models, and the linear classifier.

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
        weights = weights * self._class_factors(labels, weights)
        penalty, is_kept = self._penalty(), weights > 0
        joined = self._join_for_fit(streams, is_kept)
        classes, class_of = np.unique(labels[is_kept], return_inverse=True)

        # Identical samples are merged. Otherwise leaving one out would leave its copy in.
        keys = np.column_stack([class_of, *map(content_ranks, joined)])
        _, firsts, merged = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        joined = [[sequences[index] for index in firsts] for sequences in joined]
        class_of, weights = class_of[firsts], 1.0 * np.bincount(merged.ravel(), weights[is_kept])
        self._learn(joined, weights, class_of)

        # A regression that fits every training sample would ignore the classes' weights. So it gets
        # only the relative weights within each class, and the classes' totals become their priors.
        sizes, totals = np.bincount(class_of), np.bincount(class_of, weights)
        linear, left_out = fit_ridge(
            self._vector_blocks(joined),
            self._n_features_out,
            class_of,
            weights * (sizes / totals)[class_of],
            penalty,
        )
        sharpness, power = calibrate(left_out, sizes)
        shifts = (np.log(totals) - power * np.log(sizes)) / sharpness
        self._linear = linear._replace(intercepts=linear.intercepts + shifts - shifts.mean())
        self.alpha_, self.sharpness_ = linear.penalty, sharpness
        self.classes_ = classes
        return self

    def decision_function(self, X: Samples) -> Floats:
        """The scores that classes are ranked on: near 1 for a sure match, and near 0 for none.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, shape (n_samples,): the second class's score minus the first's.
        """
        return as_decision(self._class_scores(X))

    def predict(self, X: Samples) -> NDArray[Any]:
        """The class with the highest score.

        A sample in which every value is missing, such as a photograph without a face, gets a label
        that is no class: "" if the labels are text, and -1 or less if they are numbers. If the
        classes are False and True, 0 and 1, or -1 and 1, it gets the negative class.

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

    def predict_log_proba(self, X: Samples) -> Floats:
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

    def predict_proba(self, X: Samples) -> Floats:
        """Each class's probability, calibrated on the training samples' leave-one-out scores.

        The calibration holds for samples like the training ones, from one of the fitted classes.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X))

    def explain(self, X: Samples, y: ArrayLike | None = None) -> list[Explanation]:
        """Which frames, channels and states of each sample spoke for a class or against it.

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

        evidence = self._evidence(streams, joined, self._linear.coefficients_of(classes))
        labels, baselines = (
            self.classes_[classes].tolist(),
            self._linear.intercepts[classes].tolist(),
        )
        own_scores = scores[np.arange(len(scores)), classes].tolist()
        return list(map(Explanation, labels, own_scores, baselines, *evidence))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _as_cosine_steps(self) -> list[Any]:
        """The unfitted steps by which a gallery compares samples: these vectors, and the cosine."""
        self._penalty()
        parameters = {name: getattr(self, name) for name in HMMSupervector().get_params()}
        return [HMMSupervector(**parameters), CosineClassifier()]

    def _evidence(
        self, streams: Streams, joined: Joined, coefficients: Floats
    ) -> tuple[list[Any], list[Any]]:
        """Each sample's evidence by state and by channel, in the forms of `Explanation`."""
        by_state, by_channel = {}, {}
        columns = split_columns(coefficients, self._models)
        for group, names in enumerate(self._groups):
            found = self._models[group].evidence(joined[group], columns[group])
            states, channels = (_padded(tables, streams[names[0]]) for tables in found)
            by_state["+".join(map(str, names)) if len(joined) > 1 else ONLY_STREAM] = states
            ends = np.cumsum([self._widths[name] for name in names])
            for name, end in zip(names, ends, strict=True):
                by_channel[name] = [table[:, end - self._widths[name] : end] for table in channels]
        return merge_streams(by_state), merge_streams(by_channel)

    def _class_factors(self, labels: NDArray[Any], weights: Floats) -> Floats:
        """The factor that ``class_weight`` puts on each sample's weight."""
        classes, class_of = np.unique(labels, return_inverse=True)
        if self.class_weight == "balanced":
            factors = ratio(np.ones(len(classes)), 1.0 * np.bincount(class_of, weights))
        else:
            factors = compute_class_weight(self.class_weight, classes=classes, y=labels)
        if not np.isfinite(factors).all() or factors.min() < 0 or not factors[class_of] @ weights:
            raise ValueError(
                f"class_weight is {self.class_weight}, but its weights must be finite, none may "
                "be negative, and some sample must keep a positive weight."
            )
        return factors[class_of]

    def _penalty(self) -> float | None:
        return (
            None if self.alpha == "auto" else check_number(self.alpha, "alpha", np.inf, "neither")
        )

    def _class_scores(self, X: Samples) -> Floats:
        streams = self._read_as_fitted(X)
        scores = np.vstack(list(self._score_blocks(self._join_as_fitted(streams))))
        return abstaining_scores(scores, find_absent(streams), self.classes_)

    def _score_blocks(self, joined: Joined) -> Iterator[Floats]:
        return map(self._linear.scores, self._vector_blocks(joined))


def _padded(tables: list[Floats], sequences: Sequences) -> list[Floats]:
    """The tables, with rows of zeros for the padding at the end of each sequence."""
    return [
        np.concatenate([table, np.zeros((len(sequence) - len(table), *table.shape[1:]))])
        for table, sequence in zip(tables, sequences, strict=True)
    ]
