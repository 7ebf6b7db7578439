"""Online inference: results for a live signal, frame by frame, in constant memory."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skseqbio._samples import Streams
from skseqbio._types import Floats
from skseqbio._vectors import as_decision
from skseqbio.hmm.chain import layer_marginals
from skseqbio.hmm.models import Models
from skseqbio.hmm.recursions import Filter


class _ModelFilter:
    """A `Filter` that takes frames, and computes their log-emissions under these models."""

    def __init__(self, models: Models) -> None:
        settings = models.settings
        if settings.variational:
            raise ValueError("stream() needs exact inference, but this model's is variational.")
        if settings.alignment not in ("forward", "viterbi"):
            raise ValueError(
                f"stream() cannot use alignment={settings.alignment!r}, which needs all frames."
            )
        self._emission = models.emission.for_common_frames()
        self._filter = Filter(models.chain, settings.alignment)

    def update(self, frames: Floats) -> tuple[Floats, Floats]:
        encoded = self._emission.encode(frames[None], np.ones((1, len(frames)), dtype=bool))
        return self._filter.update(self._emission.log_density(encoded))


class StateStream:
    """The state probabilities of a live signal. `HMM.stream` makes one.

    Attributes
    ----------
    log_likelihood : float
        The log-likelihood of all the frames so far.
    """

    def __init__(self, model: Models, read: Callable[[Any], Floats]) -> None:
        self._model, self._read, self._filter = model, read, _ModelFilter(model)
        self.log_likelihood = 0.0

    def update(self, frames: ArrayLike) -> Floats:
        """Take the next frames.

        Parameters
        ----------
        frames : array-like of shape (n_frames, n_features)

        Returns
        -------
        ndarray of shape (n_frames, n_states)
            The probability of each state, given the frames up to that one. A factorial model gives
            shape (n_frames, n_layers, n_states).
        """
        log_probabilities, totals = self._filter.update(self._read(frames))
        self.log_likelihood = float(totals[0, -1])
        by_layer = layer_marginals(np.exp(log_probabilities), self._model.chain.joint_shape)[0]
        return np.moveaxis(by_layer[self._model.layer_index], -1, 0)


class ScoreStream:
    """The class scores of a live signal. A per-class classifier's ``stream`` makes one."""

    def __init__(
        self,
        models: Mapping[str, Models],
        read: Callable[[Any], Streams],
        fuse: Callable[[dict[str, Floats], dict[str, Floats]], Floats],
    ) -> None:
        self._filters = {name: _ModelFilter(own) for name, own in models.items()}
        self._read, self._fuse = read, fuse
        self._n_observed = dict.fromkeys(models, 0.0)

    def update(self, frames: ArrayLike | Mapping[str, ArrayLike]) -> Floats:
        """Take the next frames.

        Parameters
        ----------
        frames : array-like of shape (n_frames, n_features), or a dict of equally long streams

        Returns
        -------
        ndarray of shape (n_frames, n_classes)
            The ``decision_function`` of the frames up to each. With two classes, shape (n_frames,).
        """
        log_likelihoods, lengths = {}, {}
        for name, (own,) in self._read(frames).items():
            log_likelihoods[name] = self._filters[name].update(own)[1].T
            n_observed = self._n_observed[name] + (~np.isnan(own)).mean(axis=1).cumsum()
            self._n_observed[name], lengths[name] = n_observed[-1], np.maximum(n_observed, 1)
        return as_decision(self._fuse(log_likelihoods, lengths))
