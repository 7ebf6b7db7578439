"""A classifier for each stream, fused at the decision."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skseqbio._samples import Streams
from skseqbio._types import Floats, Ints
from skseqbio.classifiers.fusion import NORMALIZATIONS, RULES
from skseqbio.classifiers.parameters import (
    MODEL_PARAMETERS,
    check_choice,
    check_stream_names,
    make_settings,
)
from skseqbio.classifiers.states import GenerativeHMMClassifier
from skseqbio.hmm.settings import Settings


@dataclass(kw_only=True, eq=False, repr=False)
class ParallelHMMClassifier(GenerativeHMMClassifier):
    """Train an HMM classifier on each stream, and fuse their scores.

    Streams may differ in length, so a walk and a face can be fused.

    Parameters
    ----------
    n_states : int, default=10
        Hidden states in each model.
    fusion : {"vote", "sum", "product"}, default="vote"
        "product" adds the raw log-likelihoods, and "sum" the normalised scores. With "vote", the
        rule of Chen et al., a class that most streams rank first wins; otherwise that sum decides.
    normalization : {"spread", "length", "size"}, default="spread"
        How "sum" and "vote" make streams comparable. "length" takes the log-likelihood per frame.
        "spread" also subtracts its mean over the classes, and divides by ``sqrt(1 + variance)``:
        a z-score, except that a stream with small margins keeps them small. "size" takes the
        log-likelihood per frame and per feature, so that a wide stream does not drown a narrow
        one; like "length", it keeps how well a stream fits at all.
    stream_weights : dict or sequence of float, optional
        Factors on the streams' scores; 1 where not given. A stream of weight 0 has no vote.
    stream_params : dict, optional
        Parameters for single streams, as in ``{"where": {"n_states": 3}}``.
    topology, emission, covariance_type, covariance_pooling, variance_floor, n_mix, dof, alignment
        As in `HMMClassifier`.
    class_prior, max_iter, tol, n_init, random_state, n_jobs, verbose
        As in `HMMClassifier`.

    Attributes
    ----------
    classes_, class_log_prior_, history_, converged_, n_iter_, n_features_in_
        As in `HMMClassifier`.
    startprob_, transmat_, means_, covariances_, covariance_pooling_ : dict
        From a stream's name to what `HMMClassifier` has.

    References
    ----------
    Chen, Liang, Zhao, Hu and Tian, "Factorial HMM and parallel HMM for gait recognition", 2009.
    """

    fusion: str = "vote"
    normalization: str = "spread"
    stream_weights: Any = None
    stream_params: Mapping[str, Mapping[str, Any]] | None = None

    @property
    def _fuses_each_class_alone(self) -> bool:
        return self.fusion == "product" or (self.fusion == "sum" and self.normalization != "spread")

    def _settings(self, streams: Streams, groups: list[Ints], seed: int) -> dict[str, Settings]:
        check_choice(self.fusion, "fusion", [*RULES, "product"])
        check_choice(self.normalization, "normalization", NORMALIZATIONS)
        overrides = self.stream_params or {}
        check_stream_names(overrides, "stream_params", streams)
        for name, own in overrides.items():
            for parameter in own:
                check_choice(parameter, f"A key of stream_params[{name!r}]", MODEL_PARAMETERS)
        common = self.get_params()
        return {
            name: make_settings({**common, **overrides.get(name, {})}, seed) for name in streams
        }

    def _fuse(
        self,
        log_likelihoods: Mapping[str, Floats],
        lengths: Mapping[str, Floats],
        log_prior: Floats,
    ) -> Floats:
        if self.fusion == "product":
            return super()._fuse(log_likelihoods, lengths, log_prior)
        per_frame = [
            (log_likelihoods[name] + log_prior) / lengths[name][:, None] for name in lengths
        ]
        weights = np.array(list(self._stream_weights(lengths).values()))
        widths = np.array([self._widths[name] for name in lengths])
        normalised = NORMALIZATIONS[self.normalization](np.stack(per_frame), widths)
        return RULES[self.fusion](normalised, weights)
