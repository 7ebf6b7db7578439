"""Hidden Markov models with several layers of states."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skseqbio._samples import ONLY_STREAM, Streams, check_equal_lengths
from skseqbio._types import Ints
from skseqbio.classifiers import parameters as checks
from skseqbio.classifiers.base import BaseHMMClassifier
from skseqbio.hmm.settings import Settings


@dataclass(kw_only=True, eq=False, repr=False)
class FactorialHMMClassifier(BaseHMMClassifier):
    """Classify with a factorial HMM: independent chains that explain each frame together.

    Parameters
    ----------
    n_states : int, default=10
        Hidden states in each layer.
    combination : {"streamed", "linear"}, default="streamed"
        "streamed" gives each stream a layer, and multiplies their densities; a plain sequence is
        one stream. "linear" concatenates the streams, and explains a frame by one Gaussian whose
        mean is a sum over ``n_layers`` layers. Only "linear" couples the layers.
    n_layers : int, optional
        Layers of the linear model; 2 if not given.
    stream_weights : dict or sequence of float, optional
        Factors on the log-likelihoods of the streamed model's layers; 1 where not given.
    inference : {"auto", "exact", "variational"}, default="auto"
        For the linear model. Exact inference holds ``n_states ** n_layers`` joint states for each
        frame. It is refused beyond 65,536 of them, or beyond 1 GiB for one class's frames.
        "auto" turns variational beyond 4,096, or at that memory. **A variational score is a lower
        bound on the log-likelihood**, and its paths and posteriors are approximate.
    topology, emission, covariance_type, covariance_pooling, variance_floor, n_mix, dof, alignment
        As in `HMMClassifier`.
    class_prior, max_iter, tol, n_init, random_state, n_jobs, verbose
        As in `HMMClassifier`.

    Attributes
    ----------
    classes_, class_log_prior_, history_, converged_, n_iter_, n_features_in_
        As in `HMMClassifier`.
    inference_ : {"exact", "variational"}
    startprob_ : ndarray of shape (n_classes, n_layers, n_states)
        In the streamed model, this and the other parameters are dicts from a stream's name to the
        array that `HMMClassifier` has.
    transmat_ : ndarray of shape (n_classes, n_layers, n_states, n_states)
    means_ : ndarray of shape (n_classes, n_layers, n_states, n_features)
        A joint state's mean is the sum over layers.
    covariances_ : ndarray of shape (n_classes, n_features)
        "spherical" drops the last axis; "full" and "tied", which are the same here, repeat it.

    References
    ----------
    Ghahramani and Jordan, "Factorial hidden Markov models", 1995.

    Chen, Liang, Zhao, Hu and Tian, "Factorial HMM and parallel HMM for gait recognition", 2009.
    """

    combination: Literal["streamed", "linear"] = "streamed"
    n_layers: int | None = None
    stream_weights: Mapping[str, float] | ArrayLike | None = None
    inference: checks.Inference = "auto"

    @property
    def inference_(self) -> Literal["exact", "variational"]:
        """The inference that the fitted model uses."""
        check_is_fitted(self)
        is_variational = any(models.settings.variational for models in self._models.values())
        return "variational" if is_variational else "exact"

    @property
    def _joins_streams(self) -> bool:
        return self.combination == "linear"

    def _arrange(self, streams: Streams) -> Streams:
        check_equal_lengths(streams)
        return super()._arrange(streams)

    def _settings(self, streams: Streams, groups: list[Ints], seed: int) -> dict[str, Settings]:
        checks.check_choice(self.combination, "combination", ("streamed", "linear"))
        checks.check_choice(self.inference, "inference", get_args(checks.Inference))
        given = self.get_params()
        if self.combination == "streamed":
            required: dict[str, Any] = {"n_layers": None}
            if self.inference == "variational":
                required["inference"] = "auto"
            context = "combination='streamed', which has a layer for each stream"
            checks.refuse_unless(given, required, context)
            return super()._settings(streams, groups, seed)

        required = {"stream_weights": None}
        if self.alignment == "uniform":
            required["alignment"] = "forward"
        checks.refuse_unless(given, required, "combination='linear'")
        n_layers = 2 if self.n_layers is None else self.n_layers
        n_frames = max(sum(len(streams[ONLY_STREAM][i]) for i in group) for group in groups)
        settings = checks.make_settings(given, seed)
        return {ONLY_STREAM: checks.with_layers(settings, given, n_layers, n_frames)}

    def _gather_states(self, by_stream: dict[str, list[Any]]) -> list[Any]:
        if self._joins_streams:
            return by_stream[ONLY_STREAM]
        return [np.stack(layers, axis=1) for layers in zip(*by_stream.values(), strict=True)]
