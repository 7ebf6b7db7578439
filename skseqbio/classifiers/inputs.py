"""How the estimators of sequences read ``X``, and check it against the training data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skseqbio import _mix_ups, _samples
from skseqbio._samples import (
    Streams,
    as_samples,
    as_symbols,
    holds_text,
    merge_streams,
    split_streams,
)
from skseqbio.classifiers import drift
from skseqbio.classifiers.targets import check_labels

#: For each stream of text, its symbols in sorted order.
Vocabulary = dict[str, NDArray[np.str_]]


class SequenceEstimator(BaseEstimator):
    """Base class of estimators that take sequences, streams, or a table with a series per row."""

    _keeps_float32 = False
    _checks_ranges = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def _read_for_fit(self, X: Any) -> Streams:
        """Forget the last fit, and record the columns, widths, sampling rate and ranges of X."""
        forget_fit(self)
        _mix_ups.check_order_of_axes(X)
        X = X if _samples.is_table(X) else as_samples(X)
        X = self._as_numbers(X, is_fit=True)
        streams = _samples.as_streams(X, keep_float32=self._keeps_float32)
        samples = as_samples(X)
        _mix_ups.refuse_single_rows(samples)
        if _samples.is_table(X) or _samples.is_nested_table(X):
            validate_data(self, X, skip_check_array=True)
        self._columns = _samples.check_columns(samples)
        self._widths = _samples.stream_widths(streams)
        self._rate = drift.check_rates(samples)
        checks_ranges = self._checks_ranges and not drift.is_silenced()
        self._ranges = drift.Ranges.of(streams) if checks_ranges else None
        return _samples.without_padding(streams)

    def _read_labelled(self, X: Any, y: Any) -> tuple[Streams, NDArray[Any]]:
        """`_read_for_fit`, with one label for each sample."""
        streams, labels = self._read_for_fit(X), check_labels(y)
        sequences = next(iter(streams.values()))
        is_table = hasattr(self, "n_features_in_") and _samples.is_table(X)
        shape = np.asarray(X).shape[1:] if is_table else sequences[0].shape
        _samples.check_one_label_each(len(sequences), len(labels), shape)
        if is_table:
            _mix_ups.refuse_long_table(X, labels)
        return streams, labels

    def _read_as_fitted(self, X: Any, keep_padding: bool = False) -> Streams:
        """Read samples, and check them against what `_read_for_fit` recorded."""
        check_is_fitted(self)
        X = self._as_numbers(X if _samples.is_table(X) else as_samples(X), is_fit=False)
        if _samples.is_table(X) and hasattr(self, "n_features_in_"):
            X = validate_data(self, X, reset=False, ensure_all_finite=False)
        elif _samples.is_table(X):
            _mix_ups.refuse_bare_sequence(X, sum(self._widths.values()))
        streams = _samples.as_streams(X, self._widths, keep_float32=self._keeps_float32)
        samples = as_samples(X)
        columns = _samples.check_columns(samples, self._columns)
        drift.check_rates(samples, self._rate)
        if self._ranges and not keep_padding:
            self._ranges.warn_of_probes_outside(streams, columns)
        return streams if keep_padding else _samples.without_padding(streams)

    def _as_numbers(self, X: Any, is_fit: bool) -> Any:
        """``X``, with numbers in place of any symbols that the estimator reads."""
        return X


def forget_fit(estimator: BaseEstimator) -> None:
    """Delete the fitted attributes, some of which the next fit might not set."""
    for name in [name for name in vars(estimator) if name.endswith("_") and name[0] != "_"]:
        delattr(estimator, name)


def learn_vocabulary(X: Any, is_categorical: Callable[[str], bool]) -> Vocabulary:
    """The symbols of each categorical stream that holds text."""
    vocabulary = {}
    for name, parts in split_streams(as_samples(X)).items():
        if is_categorical(name) and any(map(holds_text, parts)):
            symbols = np.unique(np.concatenate([as_symbols(part).ravel() for part in parts]))
            vocabulary[name] = symbols[~np.isin(symbols, ["", "nan", "None", "<NA>"])]
    return vocabulary


def as_numbers(X: Any, vocabulary: Vocabulary) -> Any:
    """``X`` with each symbol's index in the vocabulary. An unknown symbol is a missing value."""
    if not vocabulary:
        return X
    streams = split_streams(as_samples(X))
    for name in vocabulary.keys() & streams.keys():
        known = vocabulary[name]
        streams[name] = [
            np.where(np.isin(symbols, known), np.searchsorted(known, symbols), np.nan)
            for symbols in map(as_symbols, streams[name])
        ]
    return merge_streams(streams)
