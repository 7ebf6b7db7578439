"""Any scikit-learn transformer, applied to the frames of sequences."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from skseqbio._mix_ups import check_order_of_axes
from skseqbio._samples import (
    Sequences,
    Streams,
    as_samples,
    as_streams,
    check_columns,
    check_one_label_each,
    merge_streams,
    sample_name,
    stream_widths,
)
from skseqbio._stateless import SampleTransformer, is_stateless
from skseqbio._types import Samples


class FrameWise(SampleTransformer):
    """Fit a transformer on the frames of all samples, and apply it frame by frame.

    Each frame has the label and the weight of its sample.

    Parameters
    ----------
    transformer : scikit-learn transformer
        A scaler, PCA or LDA, for example. If it cannot take NaN, frames with a missing value are
        left out of the fit, and are all NaN in the output.
    streams : sequence of str, optional
        For dicts of streams, the ones to transform, each with its own copy of the transformer.
        The others pass unchanged. By default, all.

    Attributes
    ----------
    transformers_ : dict
        The fitted copy for each stream. A plain sequence is the stream "sequence".
    """

    def __init__(
        self, transformer: BaseEstimator, streams: str | Sequence[str] | None = None
    ) -> None:
        self.transformer = transformer
        self.streams = streams

    def fit(
        self, X: Samples, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit on the frames of all samples."""
        return self._fit(self._read_training_data(X), y, sample_weight)

    def fit_transform(
        self, X: Samples, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> list[Any]:
        """Fit on the frames of all samples, and transform them."""
        streams = self._read_training_data(X)
        return self._fit(streams, y, sample_weight)._transform(streams)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route ``sample_weight`` to the transformer if it requests it."""
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        to_fit.add(caller="fit_transform", callee="fit")
        return MetadataRouter(owner="FrameWise").add(
            transformer=self.transformer, method_mapping=to_fit
        )

    def transform(self, X: Samples) -> list[Any]:
        """Transform each sample's frames."""
        check_is_fitted(self)
        if is_stateless(self):
            return clone(self).fit_transform(X)
        samples = as_samples(X)
        check_columns(samples, self._columns)
        return self._transform(as_streams(samples, self._widths))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = not is_stateless(self.transformer)
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        return tags

    def _read_training_data(self, X: Any) -> Streams:
        check_order_of_axes(X)
        samples = as_samples(X)
        self._columns = check_columns(samples)
        return as_streams(samples)

    def _fit(self, streams: Streams, y: Any, sample_weight: Any) -> Self:
        names = [self.streams] if isinstance(self.streams, str) else self.streams
        transformers = {}
        for name in streams if names is None else names:
            if name not in streams:
                raise ValueError(f"streams names {name!r}, but the samples have {list(streams)}.")
            sequences = streams[name]
            frames = np.concatenate(sequences)
            readable = self._readable(frames)
            labels = None if y is None else _by_frame(y, sequences)[readable]
            given = {}
            if sample_weight is not None:
                given["sample_weight"] = _by_frame(sample_weight, sequences)[readable]
            transformers[name] = clone(self.transformer).fit(frames[readable], labels, **given)
        self._widths = stream_widths(streams)
        self.transformers_ = transformers
        return self

    def _transform(self, streams: Streams) -> list[Any]:
        changed = {name: self._transform_stream(name, streams[name]) for name in self.transformers_}
        return merge_streams({**streams, **changed})

    def _transform_stream(self, name: str, sequences: Sequences) -> Sequences:
        frames = np.concatenate(sequences)
        readable = self._readable(frames)
        starts = np.cumsum([0, *(len(sequence) for sequence in sequences[:-1])])
        if isinstance(readable, np.ndarray):
            has_frames = np.logical_or.reduceat(readable, starts)
            if not has_frames.all():
                raise ValueError(
                    f"{sample_name(int(has_frames.argmin()), name)} has NaN in every frame, which "
                    f"{type(self.transformer).__name__} cannot read."
                )
        result = self.transformers_[name].transform(frames[readable])
        result = result.toarray() if sparse.issparse(result) else np.asarray(result)
        transformed = np.full((len(frames), result.shape[1]), np.nan)
        transformed[readable] = result
        return np.split(transformed, starts[1:])

    def _readable(self, frames: Any) -> Any:
        """A mask of the frames that the transformer can take, or a slice of all, to save a copy."""
        missing = np.isnan(frames).any(axis=1)
        return ~missing if missing.any() and not _takes_nan(self.transformer) else slice(None)


def _by_frame(values: Any, sequences: Sequences) -> Any:
    check_one_label_each(len(sequences), len(values), sequences[0].shape)
    return np.repeat(values, [len(sequence) for sequence in sequences], axis=0)


def _takes_nan(transformer: Any) -> bool:
    if not isinstance(transformer, Pipeline):
        return get_tags(transformer).input_tags.allow_nan
    # A pipeline's own tag is not reliable. Every step before its first imputer must take NaN.
    for _, step in transformer.steps:
        if isinstance(step, SimpleImputer | KNNImputer):
            return True
        if isinstance(step, BaseEstimator) and not _takes_nan(step):
            return False
    return True
