"""Everything that the three classifiers with a model per class have in common."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skseqbio import _samples
from skseqbio._samples import ONLY_STREAM, Streams, as_frames, merge_streams
from skseqbio._types import Bools, Floats, Ints, Samples
from skseqbio._vectors import as_decision
from skseqbio.classifiers import absence
from skseqbio.classifiers import parameters as checks
from skseqbio.classifiers.inputs import SequenceEstimator, as_numbers, learn_vocabulary
from skseqbio.classifiers.streaming import ScoreStream
from skseqbio.classifiers.targets import check_labels, class_indices, group_indices
from skseqbio.hmm.batch import make_training_set
from skseqbio.hmm.models import Models
from skseqbio.hmm.scoring import best_paths, score, score_bounds, state_posteriors
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.training import score_left_out, train


@dataclass(kw_only=True, eq=False, repr=False)
class BaseHMMClassifier(ClassifierMixin, SequenceEstimator):
    """One set of models for each stream, and a rule that turns their scores into a decision.

    `HMMClassifier` documents the parameters, which all three classifiers have.
    """

    n_states: int = field(default=10, kw_only=False)
    topology: checks.TopologyLike = "ergodic"
    emission: checks.EmissionName = "gaussian"
    covariance_type: checks.CovarianceType = "diag"
    covariance_pooling: float | Literal["auto"] = "auto"
    variance_floor: float | Literal["auto"] = "auto"
    n_mix: int = 1
    dof: float = 4.0
    alignment: checks.Alignment = "forward"
    class_prior: Literal["uniform", "empirical"] | Mapping[Any, float] | ArrayLike | None = None
    max_iter: int = 200
    tol: float | Literal["auto"] = "auto"
    n_init: int = 1
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a model for each class.

        Parameters
        ----------
        X : list of samples
            Each is an array of shape (n_frames, n_features), or a dict of such streams. NaN is a
            missing value. A 2-D table has one univariate series per row.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a sample twice. A class whose weights are all zero is left out.

        Returns
        -------
        self
        """
        streams, labels = self._read_training_data(X, y)
        weights = absence.training_weights(sample_weight, streams)
        kept = np.flatnonzero(weights)
        classes, class_of = np.unique(labels[kept], return_inverse=True)
        totals = np.bincount(class_of, weights[kept])
        log_prior = checks.class_log_prior(self.class_prior, classes, totals)

        groups = [kept[group] for group in group_indices(self._owners(class_of))]
        models = {}
        for name, settings in self._checked_settings(streams, groups).items():
            by_model = [
                make_training_set([streams[name][i] for i in g], weights[g]) for g in groups
            ]
            models[name] = train(by_model, settings, self.n_jobs, self.verbose)

        self.classes_ = classes
        self.class_log_prior_ = log_prior
        self._model_classes = class_of[np.searchsorted(kept, [group[0] for group in groups])]
        self._set_fitted_attributes(models)
        self._warn_unless_converged(self.converged_)
        return self

    def log_likelihood(self, X: Samples) -> Floats:
        """Log-likelihood of each sample under each class, without the class prior.

        With several streams, it is the weighted sum of their log-likelihoods.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._weighted_sum(self._by_class(self._score_models(self._read_probes(X))))

    def decision_function(self, X: Samples) -> Floats:
        """The scores that classes are ranked on; higher is better.

        A score is the log-likelihood plus the log-prior, divided by the number of observed frames.
        `ParallelHMMClassifier` gives the result of its fusion rule.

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

        This is quicker than `decision_function`, as only close calls are scored in full precision.
        A sample in which every value is missing gets a label that is no class, as in
        `SharedHMMClassifier.predict`.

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
        return absence.abstaining_labels(best, absence.find_absent(streams), self.classes_)

    def predict_log_proba(self, X: Samples) -> Floats:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return log_softmax(self._class_scores(X), axis=1)

    def predict_proba(self, X: Samples) -> Floats:
        """The softmax of the scores per frame. These probabilities are not calibrated.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X))

    def decode(self, X: Samples, y: ArrayLike | None = None) -> list[Any]:
        """The most probable state path of each sample.

        Parameters
        ----------
        X : list of samples
        y : array-like of shape (n_samples,), optional
            The class whose model decodes each sample. By default, the predicted one.

        Returns
        -------
        list
            For each sample an array of shape (n_frames,). `FactorialHMMClassifier` gives
            (n_frames, n_layers), and `ParallelHMMClassifier` a dict of paths for a dict of streams.
        """
        streams = self._read_probes(X, keep_padding=True)
        return self._gather_states(self._with_own_model(best_paths, streams, y)[0])

    def state_posteriors(self, X: Samples, y: ArrayLike | None = None) -> list[Any]:
        """The probability of each state in each frame, given the whole sample.

        Parameters
        ----------
        X : list of samples
        y : array-like of shape (n_samples,), optional
            The class whose model decodes each sample. By default, the predicted one.

        Returns
        -------
        list
            As for `decode`, with a last axis of length n_states.
        """
        streams = self._read_probes(X, keep_padding=True)
        return self._gather_states(self._with_own_model(state_posteriors, streams, y)[0])

    def sample(
        self, label: Any, n_frames: int, *, random_state: int | np.random.RandomState | None = None
    ) -> tuple[Any, Any]:
        """Draw one sample from a class's model.

        Parameters
        ----------
        label : one of ``classes_``
        n_frames : int
        random_state : int or RandomState, optional

        Returns
        -------
        sample : ndarray of shape (n_frames, n_features), or a dict of streams as in ``fit``
        states : as one entry of `decode`
        """
        check_is_fitted(self)
        check_scalar(n_frames, "n_frames", Integral, min_val=1)
        rng = np.random.default_rng(checks.draw_seed(random_state))
        own_models = np.flatnonzero(self._model_classes == class_indices(self.classes_, [label]))
        row = rng.choice(own_models, 1)
        frames, states = {}, {}
        for name, models in self._current_models().items():
            frames[name], path = models.take(row).draw(n_frames, rng)
            states[name] = [path]
        if self._joins_streams:
            parts = np.split(frames[ONLY_STREAM], np.cumsum(list(self._widths.values()))[:-1], 1)
            frames = dict(zip(self._widths, parts, strict=True))
        frames |= {name: known[frames[name]] for name, known in self._vocabulary.items()}
        sample = merge_streams({name: [part] for name, part in frames.items()})[0]
        return sample, self._gather_states(states)[0]

    def bic(self, X: Samples, y: ArrayLike | None = None) -> float:
        """The Bayesian information criterion, summed over the models; lower is better.

        Each model adds ``-2 * log_likelihood + n_parameters * log(n_frames)`` for its own samples.
        The likelihood is summed over all paths, whatever the ``alignment``.

        Parameters
        ----------
        X : list of samples
        y : array-like of shape (n_samples,), optional
            The class of each sample. By default, the predicted one.

        Returns
        -------
        float
        """
        streams = self._read_probes(X)
        log_likelihoods, owners = self._with_own_model(_sum_over_paths, streams, y)
        total = 0.0
        for name, sequences in streams.items():
            n_frames = np.bincount(owners, [len(sequence) for sequence in sequences])
            penalty = self._models[name].n_parameters() * np.log(n_frames[n_frames > 0]).sum()
            total += penalty - 2 * np.sum(log_likelihoods[name])
        return float(total)

    def stream(self) -> ScoreStream:
        """Begin to classify a live signal, in constant memory and time per frame.

        Returns
        -------
        ScoreStream
            Its ``update(frames)`` gives the `decision_function` up to each of the frames.
        """
        check_is_fitted(self)
        return ScoreStream(self._current_models(), self._read_update, self._fuse_models)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    # The subclasses may override these.

    @property
    def _joins_streams(self) -> bool:
        """Whether the streams are concatenated for one set of models, or have a set each."""
        return False

    @property
    def _fuses_each_class_alone(self) -> bool:
        """Whether a class's score rises with its log-likelihoods, and ignores other classes'."""
        return True

    def _arrange(self, streams: Streams) -> Streams:
        """The sequences that each set of models reads."""
        if self._joins_streams:
            return {ONLY_STREAM: _samples.concatenate_streams(streams)}
        return streams

    def _settings(self, streams: Streams, groups: list[Ints], seed: int) -> dict[str, Settings]:
        """The settings of each stream's models; ``groups`` holds each model's samples."""
        return dict.fromkeys(streams, checks.make_settings(self.get_params(), seed))

    def _owners(self, class_of: Ints) -> Ints:
        """The model that each sample trains."""
        return class_of

    def _fuse(
        self, log_likelihoods: dict[str, Floats], lengths: dict[str, Floats], log_prior: Floats
    ) -> Floats:
        """Combine each stream's (n_samples, n_classes) into class scores, sample by sample."""
        n_frames = np.mean(list(lengths.values()), axis=0)[:, None]
        return (self._weighted_sum(log_likelihoods) + log_prior) / n_frames

    def _gather_states(self, by_stream: dict[str, list[Any]]) -> list[Any]:
        """Turn each stream's list of results into one result per sample."""
        return merge_streams(by_stream)

    # The subclasses override nothing below.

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
        checks.check_readable(streams, {name: one.settings for name, one in self._models.items()})
        return streams

    def _checked_settings(self, streams: Streams, groups: list[Ints]) -> dict[str, Settings]:
        settings = self._settings(streams, groups, checks.draw_seed(self.random_state))
        self._stream_weights(streams)
        checks.check_readable(streams, settings)
        return settings

    def _stream_weights(self, streams: Mapping[str, Any]) -> dict[str, float]:
        return checks.check_stream_weights(getattr(self, "stream_weights", None), list(streams))

    def _weighted_sum(self, by_stream: Mapping[str, Floats]) -> Floats:
        weights = self._stream_weights(by_stream)
        return np.sum([weights[name] * values for name, values in by_stream.items()], axis=0)

    def _set_fitted_attributes(self, models: dict[str, Models]) -> None:
        self._models = models
        public = {name: one.parameters() for name, one in models.items()}
        self._parameter_names = {name: list(arrays) for name, arrays in public.items()}
        for name in self._vocabulary.keys() & public.keys():
            public[name]["symbols"] = self._vocabulary[name]
        for key in {key for arrays in public.values() for key in arrays}:
            by_stream = {name: arrays[key] for name, arrays in public.items() if key in arrays}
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
            public = {key: getattr(self, f"{key}_") for key in self._parameter_names[name]}
            own = {key: v[name] if isinstance(v, Mapping) else v for key, v in public.items()}
            current[name] = models.with_parameters(own)
        return current

    def _score_models(self, streams: Streams) -> dict[str, Floats]:
        models = self._current_models()
        return {name: score(models[name], streams[name], self.n_jobs) for name in streams}

    def _by_class(self, by_model: dict[str, Floats]) -> dict[str, Floats]:
        return {name: _best_by_class(one, self._model_classes) for name, one in by_model.items()}

    def _fuse_models(self, by_model: dict[str, Floats], lengths: dict[str, Floats]) -> Floats:
        return self._fuse(self._by_class(by_model), lengths, self.class_log_prior_)

    def _class_scores(self, X: Any) -> Floats:
        streams = self._read_probes(X)
        absent = absence.find_absent(streams)
        return absence.abstaining_scores(self._decide(streams), absent, self.classes_)

    def _decide(self, streams: Streams) -> Floats:
        return self._fuse_models(self._score_models(streams), stream_lengths(streams))

    def _clear_winners(self, streams: Streams) -> Ints:
        """Each sample's best class where single precision leaves no doubt, and otherwise -1."""
        lengths, lows, highs = stream_lengths(streams), {}, {}
        can_bound = self._fuses_each_class_alone
        for name, models in self._current_models().items():
            bounds = score_bounds(models, streams[name], self.n_jobs) if can_bound else None
            if bounds is None:
                return np.full(len(streams[name]), -1)
            lows[name], highs[name] = bounds
        low, high = self._fuse_models(lows, lengths), self._fuse_models(highs, lengths)
        n_possible = (high >= low.max(axis=1, keepdims=True)).sum(axis=1)
        return np.where(n_possible == 1, low.argmax(axis=1), -1)

    def _read_update(self, frames: Any) -> Streams:
        parts = _samples.split_streams([frames], self._widths)
        sample = {name: [as_frames(own, self._widths[name])] for name, (own,) in parts.items()}
        streams = self._read_probes(merge_streams(sample), keep_padding=True)
        if len({len(own) for (own,) in streams.values()}) > 1:
            raise ValueError("Each update needs as many frames in every stream. Pad with NaN.")
        return streams

    def _with_own_model(
        self, find: Callable[[Models, Sequence[Floats]], Any], streams: Streams, y: Any
    ) -> tuple[dict[str, list[Any]], Ints]:
        """Apply ``find`` to each sample and its own model; also return those models' indices."""
        owners = self._own_models(streams, y)
        results: dict[str, list[Any]] = {name: [None] * len(owners) for name in streams}
        for name, models in self._current_models().items():
            for row, group in enumerate(group_indices(owners)):
                if len(group):
                    found = find(models.take([row]), [streams[name][index] for index in group])
                    for index, result in zip(group, found, strict=True):
                        results[name][index] = result
        return results, owners

    def _own_models(self, streams: Streams, y: Any) -> Ints:
        """The best model in each sample's class, which is predicted if ``y`` is None."""
        if y is None:
            classes = self._decide(streams).argmax(axis=1)
        else:
            classes = class_indices(self.classes_, check_labels(y))
            sequences = next(iter(streams.values()))
            _samples.check_one_label_each(len(sequences), len(classes), sequences[0].shape)
        if len(self._model_classes) == len(self.classes_):
            return np.argsort(self._model_classes)[classes]
        scores = self._weighted_sum(self._score_models(streams))
        return np.where(self._model_classes == classes[:, None], scores, -np.inf).argmax(axis=1)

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
        for name, settings in self._checked_settings(streams, groups).items():
            scores, done = score_left_out(
                streams[name], owners, settings, self.n_jobs, self.verbose
            )
            by_stream[name] = _best_by_class(scores, model_classes)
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
                checks.class_log_prior(self.class_prior, classes[known], counts[known]),
            )[0]
        return fused


def stream_lengths(streams: Streams) -> dict[str, Floats]:
    """The number of observed frames of each sample, in each stream."""
    return {name: _samples.observed_lengths(sequences) for name, sequences in streams.items()}


def _best_by_class(scores: Floats, model_classes: Ints) -> Floats:
    """Reduce a column per model to a column per class, which takes its best model's score."""
    if np.array_equal(model_classes, np.arange(len(model_classes))):
        return scores
    return np.column_stack([scores[:, group].max(axis=1) for group in group_indices(model_classes)])


def _sum_over_paths(model: Models, sequences: Sequence[Floats]) -> Floats:
    settings = model.settings._replace(alignment="forward")
    return score(replace(model, settings=settings), sequences)[:, 0]


def _add_histories(histories: tuple[Floats, ...]) -> Floats:
    """The objective of all streams together; a stream that has converged keeps its last value."""
    iterations = np.arange(max(map(len, histories)))
    return np.sum([history.take(iterations, mode="clip") for history in histories], axis=0)
