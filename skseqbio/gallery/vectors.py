"""Pipelines that can give each sample a vector, and the score between a vector and a person."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from skseqbio._samples import as_streams, merge_streams, split_streams, without_padding
from skseqbio._types import Ints
from skseqbio.classifiers import HMMSupervector, SharedHMMClassifier
from skseqbio.gait import WalkWhitener

Vectors = NDArray[np.float32]

#: Directions are discounted once their scatter passes this share of a vector's squared length.
_SHRINKAGE = 0.1
#: The weight of the scatter between people, beside that within them. Without it, a stranger who
#: shares one coarse trait with someone, such as glasses, scores high.
_BETWEEN_PEOPLE = 0.1


def as_embedding(learner: Any) -> Pipeline | None:
    """A pipeline's learning steps as a transformer to unit vectors, if they have such a form."""
    *steps, (_, last) = learner.steps if isinstance(learner, Pipeline) else [("", learner)]
    if isinstance(last, SharedHMMClassifier):
        settings = {key: value for key, value in last.get_params().items() if key != "alpha"}
        return Pipeline([*steps, ("_read", HMMSupervector(**settings)), ("_end", PersonWhitener())])
    if steps and isinstance(steps[-1][1], WalkWhitener):
        return Pipeline([*steps[:-1], ("_end", MeanWalk(steps[-1][1]))])
    return None


def templates(blocks: list[Vectors], owners: Ints) -> Vectors:
    """Each person's mean direction. ``blocks`` hold a row for each of the ``owners``."""
    n_people, rows = owners.max() + 1, np.arange(len(owners))
    members = sparse.csc_array((np.ones(len(rows), np.float32), (owners, rows)))
    sums, start = members[:, : len(blocks[0])] @ blocks[0], len(blocks[0])
    for block in blocks[1:]:
        np.add.at(sums, owners[start : start + len(block)], block)
        start += len(block)
    return _to_unit_length(sums.reshape(n_people, -1))


class PersonWhitener(TransformerMixin, BaseEstimator):
    """Within-class covariance normalisation (Hatch et al., 2006), for few and wide vectors."""

    def fit(self, X: Any, y: Any) -> Self:
        """Find the directions in which one person's vectors vary."""
        vectors, owners = np.asarray(X, np.float32), np.unique(y, return_inverse=True)[1]
        members = (owners == np.arange(owners.max() + 1)[:, None]).astype(np.float32)
        means = members / members.sum(axis=1, keepdims=True) @ vectors
        self.mean_ = means.mean(axis=0)
        between = np.float32(np.sqrt(_BETWEEN_PEOPLE)) * (means - self.mean_)
        deviations = vectors - means[owners] + between[owners]
        scatters, mixes = np.linalg.eigh((deviations @ deviations.T).astype(np.float64))
        floor = _SHRINKAGE * np.square(vectors - self.mean_).sum(axis=1).mean()
        kept = scatters > floor / 100
        scatters, mixes = scatters[kept], mixes[:, kept]
        self.axes_ = (mixes / np.sqrt(scatters)).T.astype(np.float32) @ deviations
        self.discounts_ = (1 - np.sqrt(floor / (floor + scatters))).astype(np.float32)
        return self

    def transform(self, X: Any) -> Vectors:
        """Shrink those directions, and scale to unit length."""
        vectors = np.asarray(X, np.float32) - self.mean_
        vectors -= (vectors @ self.axes_.T * self.discounts_) @ self.axes_
        return _to_unit_length(vectors)


class MeanWalk(TransformerMixin, BaseEstimator):
    """A walk's whitened mean frame, with its streams side by side."""

    def __init__(self, whitener: WalkWhitener) -> None:
        self.whitener = whitener

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the whitener."""
        self.whitener_ = self.whitener.fit(X, y)
        return self

    def transform(self, X: Any) -> Vectors:
        """One vector of unit length for each walk."""
        means = {
            name: [walk.mean(axis=0, keepdims=True, dtype=np.float64) for walk in walks]
            for name, walks in without_padding(as_streams(X, keep_float32=True)).items()
        }
        whitened = split_streams(self.whitener_.transform(merge_streams(means)))
        joined = np.hstack(list(map(np.vstack, whitened.values())), dtype=np.float32)
        # Under signed roots, the few features that a bag throws far off do not outweigh the rest.
        return _to_unit_length(np.copysign(np.sqrt(abs(joined)), joined))


def _to_unit_length(vectors: Vectors) -> Vectors:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    vectors /= np.where(lengths > 1e-6, lengths, np.inf)
    return vectors
