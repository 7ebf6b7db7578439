"""How the estimators of sequences read ``X``, and what they remember of its layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skseqbio import _mix_ups, _samples
from skseqbio._samples import Streams
from skseqbio.classifiers import drift
from skseqbio.classifiers.targets import check_labels


class SequenceEstimator(BaseEstimator):
    """Base of estimators that take sequences, streams, or a table with one series a row."""

    _keeps_float32 = False
    _checks_ranges = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def _read_for_fit(self, X: Any) -> Streams:
        """Forget the last fit, and learn the layout of these samples."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        _mix_ups.check_order_of_axes(X)
        X = X if _samples.is_table(X) else _samples.as_samples(X)
        X = self._as_numbers(X, is_fit=True)
        streams = _samples.as_streams(X, keep_float32=self._keeps_float32)
        samples = _samples.as_samples(X)
        _mix_ups.refuse_single_rows(samples)
        if _samples.is_table(X) or _samples.is_nested_table(X):
            validate_data(self, X, skip_check_array=True)
        self._columns = _samples.check_columns(samples)
        self._widths = _samples.stream_widths(streams)
        self._rate = drift.check_rates(samples)
        self._ranges = (
            drift.Ranges.of(streams) if self._checks_ranges and not drift.is_silenced() else None
        )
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
        """Samples that must have the layout of those in the fit."""
        check_is_fitted(self)
        X = self._as_numbers(X if _samples.is_table(X) else _samples.as_samples(X), is_fit=False)
        if _samples.is_table(X) and hasattr(self, "n_features_in_"):
            X = validate_data(self, X, reset=False, ensure_all_finite=False)
        elif _samples.is_table(X):
            _mix_ups.refuse_bare_sequence(X, sum(self._widths.values()))
        streams = _samples.as_streams(X, self._widths, keep_float32=self._keeps_float32)
        samples = _samples.as_samples(X)
        columns = _samples.check_columns(samples, self._columns)
        drift.check_rates(samples, self._rate)
        if self._ranges and not keep_padding:
            self._ranges.warn_of_probes_outside(streams, columns)
        return streams if keep_padding else _samples.without_padding(streams)

    def _as_numbers(self, X: Any, is_fit: bool) -> Any:
        """``X``, with numbers in place of any symbols that the estimator reads."""
        return X
