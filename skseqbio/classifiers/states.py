"""Looking inside a fitted classifier: hidden states, random samples and model size."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skseqbio._samples import (
    ONLY_STREAM,
    Streams,
    as_frames,
    check_one_label_each,
    merge_streams,
    split_streams,
)
from skseqbio._two_classes import as_decision
from skseqbio._types import Floats, Ints
from skseqbio.classifiers.base import BaseHMMClassifier, best_by_class
from skseqbio.classifiers.parameters import draw_seed
from skseqbio.classifiers.streaming import ScoreStream
from skseqbio.classifiers.targets import check_labels, class_indices, group_indices
from skseqbio.hmm import decoding
from skseqbio.hmm.models import Models
from skseqbio.hmm.scoring import score


class GenerativeHMMClassifier(BaseHMMClassifier):
    """The methods that treat a class's model as a model, not as a source of scores."""

    def decode(self, X: Any, y: Any = None) -> list[Any]:
        """The most probable state path of each sample.

        Parameters
        ----------
        X : list of samples
        y : array-like of shape (n_samples,), optional
            The class whose model reads each sample. By default, the predicted one.

        Returns
        -------
        list
            For each sample an array of shape (n_frames,). `FactorialHMMClassifier` gives
            (n_frames, n_layers), and `ParallelHMMClassifier` a dict of paths for a dict of streams.
        """
        streams = self._read_probes(X, keep_padding=True)
        return self._gather_states(self._by_owner(decoding.best_paths, streams, y)[0])

    def state_posteriors(self, X: Any, y: Any = None) -> list[Any]:
        """The probability of each state in each frame, given the whole sample.

        Parameters
        ----------
        X : list of samples
        y : array-like of shape (n_samples,), optional
            The class whose model reads each sample. By default, the predicted one.

        Returns
        -------
        list
            As for `decode`, with a last axis of length n_states.
        """
        streams = self._read_probes(X, keep_padding=True)
        return self._gather_states(self._by_owner(decoding.state_posteriors, streams, y)[0])

    def sample(self, label: Any, n_frames: int, *, random_state: Any = None) -> tuple[Any, Any]:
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
        rng = np.random.default_rng(draw_seed(random_state))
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

    def bic(self, X: Any, y: Any = None) -> float:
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
        log_likelihoods, owners = self._by_owner(_sum_over_paths, streams, y)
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
        return ScoreStream(self._current_models(), self._read_update, self._running_decision)

    def _read_update(self, frames: Any) -> Streams:
        parts = split_streams([frames], self._widths)
        sample = {name: [as_frames(own, self._widths[name])] for name, (own,) in parts.items()}
        streams = self._read_probes(merge_streams(sample), keep_padding=True)
        if len({len(own) for (own,) in streams.values()}) > 1:
            raise ValueError("Each update needs as many frames in every stream. Fill up with NaN.")
        return streams

    def _running_decision(self, by_model: dict[str, Floats], lengths: dict[str, Floats]) -> Floats:
        by_class = {name: best_by_class(own, self._model_classes) for name, own in by_model.items()}
        return as_decision(self._fuse(by_class, lengths, self.class_log_prior_))

    def _gather_states(self, by_stream: dict[str, list[Any]]) -> list[Any]:
        """From each stream's results to each sample's."""
        return merge_streams(by_stream)

    def _by_owner(
        self, find: Callable[[Models, Sequence[Floats]], Any], streams: Streams, y: Any
    ) -> tuple[dict[str, list[Any]], Ints]:
        """Apply ``find`` to each sample with its own model; also say which model that was."""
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
        if y is None:
            classes = self._decide(streams).argmax(axis=1)
        else:
            classes = class_indices(self.classes_, check_labels(y))
            sequences = next(iter(streams.values()))
            check_one_label_each(len(sequences), len(classes), sequences[0].shape)
        if len(self._model_classes) == len(self.classes_):
            return np.argsort(self._model_classes)[classes]
        scores = self._weighted_sum(self._score_models(streams))
        return np.where(self._model_classes == classes[:, None], scores, -np.inf).argmax(axis=1)


def _sum_over_paths(model: Models, sequences: Sequence[Floats]) -> Floats:
    settings = model.settings._replace(alignment="forward")
    return score(replace(model, settings=settings), sequences)[:, 0]
