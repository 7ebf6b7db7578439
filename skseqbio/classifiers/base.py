"""Fitting and scoring, which the three classifiers share."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from skseqbio import _samples
from skseqbio._samples import ONLY_STREAM, Streams
from skseqbio._two_classes import as_decision
from skseqbio._types import Bools, Floats, Ints
from skseqbio.classifiers.absence import (
    abstaining_labels,
    abstaining_scores,
    find_absent,
    training_weights,
)
from skseqbio.classifiers.inputs import SequenceEstimator
from skseqbio.classifiers.parameters import (
    check_readable,
    check_stream_weights,
    class_log_prior,
    draw_seed,
    make_settings,
)
from skseqbio.classifiers.symbols import as_numbers, learn_vocabulary
from skseqbio.classifiers.targets import group_indices
from skseqbio.hmm.batch import make_subject
from skseqbio.hmm.folds import score_left_out
from skseqbio.hmm.models import Models
from skseqbio.hmm.rough import score_bounds
from skseqbio.hmm.scoring import score
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.training import train


@dataclass(kw_only=True, eq=False, repr=False)
class BaseHMMClassifier(ClassifierMixin, SequenceEstimator):
    """One set of models for each stream, and a rule that turns their scores into a decision.

    `HMMClassifier` documents the parameters, which all three classifiers have.
    """

    n_states: int = field(default=10, kw_only=False)
    topology: Any = "ergodic"
    emission: str = "gaussian"
    covariance_type: str = "diag"
    covariance_pooling: float | str = "auto"
    variance_floor: float | str = "auto"
    n_mix: int = 1
    dof: float = 4.0
    alignment: str = "forward"
    class_prior: Any = None
    max_iter: int = 200
    tol: float | str = "auto"
    n_init: int = 1
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a model for each class.

        Parameters
        ----------
        X : list of samples
            Each is an array of shape (n_frames, n_features), or a dict of such streams. NaN is a
            missing value. A 2-D table is one univariate series a row.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a sample twice. A class whose weights are all zero is left out.

        Returns
        -------
        self
        """
        streams, labels = self._read_training_data(X, y)
        weights = training_weights(sample_weight, streams)
        kept = np.flatnonzero(weights)
        classes, class_of = np.unique(labels[kept], return_inverse=True)
        log_prior = class_log_prior(self.class_prior, classes, np.bincount(class_of, weights[kept]))

        groups = [kept[group] for group in group_indices(self._owners(class_of))]
        models = {}
        for name, settings in self._all_settings(streams, groups).items():
            subjects = [make_subject([streams[name][i] for i in g], weights[g]) for g in groups]
            models[name] = train(subjects, settings, self.n_jobs, self.verbose)

        self.classes_ = classes
        self.class_log_prior_ = log_prior
        self._model_classes = class_of[np.searchsorted(kept, [group[0] for group in groups])]
        self._keep_models(models)
        self._warn_unless_converged(self.converged_)
        return self

    def log_likelihood(self, X: Any) -> Floats:
        """Log-likelihood of each sample under each class, without the class prior.

        Streams add up, each times its weight.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._weighted_sum(self._score_streams(self._read_probes(X)))

    def decision_function(self, X: Any) -> Floats:
        """The scores that classes are ranked on; higher is better.

        A score is the log-likelihood plus the log-prior, divided by the number of observed frames.
        `ParallelHMMClassifier` gives the result of its fusion rule.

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

        It is quicker than `decision_function`, as only close calls are scored in full precision. A
        sample in which every value is missing gets no name, as in `SharedHMMClassifier.predict`.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        streams = self._read_probes(X)
        best = self._clear_winners(streams)
        if len(close := np.flatnonzero(best < 0)):
            some = {name: [sequences[i] for i in close] for name, sequences in streams.items()}
            best[close] = self._decide(some).argmax(axis=1)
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
        return log_softmax(self._class_scores(X), axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """The softmax of the scores: posteriors tempered by length, and not calibrated.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    # What a classifier may change.

    @property
    def _joins_streams(self) -> bool:
        """Whether the streams are concatenated for one set of models, or have a set each."""
        return False

    @property
    def _fuses_each_class_alone(self) -> bool:
        """Whether a class's fused score rises with its log-likelihoods, and depends on no other."""
        return True

    def _arrange(self, streams: Streams) -> Streams:
        """The sequences that each set of models reads."""
        if self._joins_streams:
            return {ONLY_STREAM: _samples.concatenate_streams(streams)}
        return streams

    def _settings(self, streams: Streams, groups: list[Ints], seed: int) -> dict[str, Settings]:
        """The settings of each stream's models; ``groups`` holds each model's samples."""
        return dict.fromkeys(streams, make_settings(self.get_params(), seed))

    def _owners(self, class_of: Ints) -> Ints:
        """The model that each sample trains."""
        return class_of

    def _fuse(
        self,
        log_likelihoods: Mapping[str, Floats],
        lengths: Mapping[str, Floats],
        log_prior: Floats,
    ) -> Floats:
        """Class scores from each stream's (n_samples, n_classes). A row may use no other row."""
        n_frames = np.mean(list(lengths.values()), axis=0)[:, None]
        return (self._weighted_sum(log_likelihoods) + log_prior) / n_frames

    # What they all share.

    def _read_training_data(self, X: Any, y: Any) -> tuple[Streams, NDArray[Any]]:
        streams, labels = self._read_labelled(X, y)
        return self._arrange(streams), labels

    def _as_numbers(self, X: Any, is_fit: bool) -> Any:
        def is_categorical(stream: str) -> bool:
            own = (getattr(self, "stream_params", None) or {}).get(stream, {})
            return own.get("emission", self.emission) == "categorical"

        if is_fit:
            self._vocabulary = learn_vocabulary(X, is_categorical)
        return as_numbers(X, self._vocabulary)

    def _read_probes(self, X: Any, keep_padding: bool = False) -> Streams:
        streams = self._arrange(self._read_as_fitted(X, keep_padding))
        check_readable(streams, {name: models.settings for name, models in self._models.items()})
        return streams

    def _all_settings(self, streams: Streams, groups: list[Ints]) -> dict[str, Settings]:
        seed = draw_seed(self.random_state)
        settings = self._settings(streams, groups, seed)
        self._stream_weights(streams)
        check_readable(streams, settings)
        return settings

    def _stream_weights(self, streams: Mapping[str, Any]) -> dict[str, float]:
        return check_stream_weights(getattr(self, "stream_weights", None), list(streams))

    def _weighted_sum(self, by_stream: Mapping[str, Floats]) -> Floats:
        weights = self._stream_weights(by_stream)
        return np.sum([weights[name] * values for name, values in by_stream.items()], axis=0)

    def _keep_models(self, models: dict[str, Models]) -> None:
        self._models = models
        shown = {name: one.parameters() for name, one in models.items()}
        self._shown_names = {name: list(parameters) for name, parameters in shown.items()}
        for name in self._vocabulary.keys() & shown.keys():
            shown[name]["symbols"] = self._vocabulary[name]
        for key in {key for parameters in shown.values() for key in parameters}:
            by_stream = {name: arrays[key] for name, arrays in shown.items() if key in arrays}
            setattr(self, f"{key}_", by_stream[ONLY_STREAM] if self._joins_streams else by_stream)

        pooling = {name: one.settings.covariance_pooling for name, one in models.items()}
        self.covariance_pooling_ = pooling[ONLY_STREAM] if self._joins_streams else pooling
        self.converged_ = np.all([one.converged for one in models.values()], axis=0)
        by_model = zip(*(one.history for one in models.values()), strict=True)
        self.history_ = [_add_histories(histories) for histories in by_model]
        self.n_iter_ = np.array([len(history) for history in self.history_])

    def _current_models(self) -> dict[str, Models]:
        """The models as the public attributes have them, since users may assign to those."""
        current = {}
        for name, models in self._models.items():
            shown = {key: getattr(self, f"{key}_") for key in self._shown_names[name]}
            own = {key: v[name] if isinstance(v, Mapping) else v for key, v in shown.items()}
            current[name] = models.with_parameters(own)
        return current

    def _score_models(self, streams: Streams) -> dict[str, Floats]:
        models = self._current_models()
        return {name: score(models[name], streams[name], self.n_jobs) for name in streams}

    def _score_streams(self, streams: Streams) -> dict[str, Floats]:
        scores = self._score_models(streams)
        return {name: best_by_class(one, self._model_classes) for name, one in scores.items()}

    def _class_scores(self, X: Any) -> Floats:
        streams = self._read_probes(X)
        return abstaining_scores(self._decide(streams), find_absent(streams), self.classes_)

    def _decide(self, streams: Streams) -> Floats:
        return self._fuse(
            self._score_streams(streams), stream_lengths(streams), self.class_log_prior_
        )

    def _clear_winners(self, streams: Streams) -> Ints:
        """Each sample's best class where rough scores leave no doubt of it, and otherwise -1."""
        lengths, lows, highs = stream_lengths(streams), {}, {}
        for name, models in self._current_models().items():
            bounds = self._fuses_each_class_alone and score_bounds(
                models, streams[name], self.n_jobs
            )
            if not bounds:
                return np.full(len(streams[name]), -1)
            lows[name], highs[name] = (best_by_class(b, self._model_classes) for b in bounds)
        low, high = (self._fuse(limits, lengths, self.class_log_prior_) for limits in (lows, highs))
        n_possible = (high >= low.max(axis=1, keepdims=True)).sum(axis=1)
        return np.where(n_possible == 1, low.argmax(axis=1), -1)

    def _warn_unless_converged(self, converged: Bools) -> None:
        if not converged.all():
            warnings.warn(
                f"{(~converged).sum()} of {len(converged)} models reached max_iter before they "
                "converged; converged_ says which. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _leave_one_out(self, X: Any, y: Any) -> Floats:
        """Each sample's class scores after a fit on all the others; see `leave_one_out_scores`."""
        streams, labels = self._read_training_data(X, y)
        classes, class_of = np.unique(labels, return_inverse=True)
        owners = self._owners(class_of)
        groups = group_indices(owners)
        model_classes = class_of[[group[0] for group in groups]]
        by_stream, converged = {}, []
        for name, settings in self._all_settings(streams, groups).items():
            scores, done = score_left_out(
                streams[name], owners, settings, self.n_jobs, self.verbose
            )
            by_stream[name] = best_by_class(scores, model_classes)
            converged.append(done)
        self._warn_unless_converged(np.concatenate(converged))

        lengths = stream_lengths(streams)
        fused = np.full((len(labels), len(classes)), -np.inf)
        for fold in range(len(labels)):
            counts = np.bincount(np.delete(class_of, fold), minlength=len(classes))
            known = counts > 0
            fused[fold, known] = self._fuse(
                {name: scores[fold, known][None] for name, scores in by_stream.items()},
                {name: values[fold : fold + 1] for name, values in lengths.items()},
                class_log_prior(self.class_prior, classes[known], counts[known]),
            )[0]
        return fused


def stream_lengths(streams: Streams) -> dict[str, Floats]:
    """The number of observed frames of each sample, in each stream."""
    return {name: _samples.observed_lengths(sequences) for name, sequences in streams.items()}


def best_by_class(scores: Floats, model_classes: Ints) -> Floats:
    """From a column for each model to a column for each class."""
    if np.array_equal(model_classes, np.arange(len(model_classes))):
        return scores
    return np.stack(
        [scores[:, group].max(axis=1) for group in group_indices(model_classes)], axis=1
    )


def _add_histories(histories: tuple[Floats, ...]) -> Floats:
    """The objective of all streams together; a stream that has converged keeps its last value."""
    iterations = np.arange(max(map(len, histories)))
    return np.sum([history.take(iterations, mode="clip") for history in histories], axis=0)
