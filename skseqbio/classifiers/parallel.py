"""A classifier for each stream, fused at the decision."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from skseqbio._samples import Streams
from skseqbio._types import Floats, Ints
from skseqbio.classifiers import parameters as checks
from skseqbio.classifiers.base import BaseHMMClassifier
from skseqbio.hmm.settings import Settings

#: Scores further than this below the best are clipped. Their variance would otherwise be so large
#: that the other classes' z-scores would round to the same value.
_MAX_GAP = 1e9


@dataclass(kw_only=True, eq=False, repr=False)
class ParallelHMMClassifier(BaseHMMClassifier):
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

    fusion: Literal["vote", "sum", "product"] = "vote"
    normalization: Literal["spread", "length", "size"] = "spread"
    stream_weights: Mapping[str, float] | ArrayLike | None = None
    stream_params: Mapping[str, Mapping[str, Any]] | None = None

    @property
    def _fuses_each_class_alone(self) -> bool:
        return self.fusion == "product" or (self.fusion == "sum" and self.normalization != "spread")

    def _settings(self, streams: Streams, groups: list[Ints], seed: int) -> dict[str, Settings]:
        checks.check_choice(self.fusion, "fusion", ("vote", "sum", "product"))
        checks.check_choice(self.normalization, "normalization", ("spread", "length", "size"))
        overrides = self.stream_params or {}
        checks.check_stream_names(overrides, "stream_params", streams)
        for name, own in overrides.items():
            for key in own:
                checks.check_choice(
                    key, f"A key of stream_params[{name!r}]", checks.MODEL_PARAMETERS
                )
        given = {name: {**self.get_params(), **overrides.get(name, {})} for name in streams}
        return {name: checks.make_settings(own, seed) for name, own in given.items()}

    def _fuse(
        self, log_likelihoods: dict[str, Floats], lengths: dict[str, Floats], log_prior: Floats
    ) -> Floats:
        if self.fusion == "product":
            return super()._fuse(log_likelihoods, lengths, log_prior)
        scores: Floats = np.stack(
            [(log_likelihoods[name] + log_prior) / lengths[name][:, None] for name in lengths]
        )
        if self.normalization == "spread":
            scores = by_spread(scores)
        elif self.normalization == "size":
            scores /= np.array([self._widths[name] for name in lengths])[:, None, None]
        weights = np.array(list(self._stream_weights(lengths).values()))
        return vote_rule(scores, weights) if self.fusion == "vote" else sum_rule(scores, weights)


def by_spread(scores: Floats) -> Floats:
    """Centre (n_streams, n_samples, n_classes) over the classes, and divide by ``sqrt(1 + var)``.

    A plain z-score of two classes is always ±1, so two streams that disagree would tie.
    """
    scores = np.maximum(scores, scores.max(axis=2, keepdims=True) - _MAX_GAP)
    centred = scores - scores.mean(axis=2, keepdims=True)
    return centred / np.sqrt(1 + centred.var(axis=2, keepdims=True))


def sum_rule(scores: Floats, weights: Floats) -> Floats:
    """The weighted sum over streams."""
    return np.tensordot(weights, scores, axes=1)


def vote_rule(scores: Floats, weights: Floats) -> Floats:
    """The weighted sum, but a class that most streams rank first is raised just above the best."""
    fused = sum_rule(scores, weights)
    voters = scores[weights > 0]
    # A stream whose first place is tied, as when it is wholly missing, abstains.
    is_first = voters == voters.max(axis=2, keepdims=True)
    votes = (is_first & (is_first.sum(axis=2, keepdims=True) == 1)).sum(axis=0)
    best = fused.max(axis=1, keepdims=True)
    lifted = best + 1e-6 * (1 + np.abs(best))
    return np.where((2 * votes > len(voters)) & (fused < best), lifted, fused)
