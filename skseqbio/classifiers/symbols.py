"""Symbols that are text, as the numbers that categorical emissions read."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._samples import as_samples, as_symbols, holds_text, merge_streams, split_streams

#: For each stream of text, its symbols in sorted order.
Vocabulary = dict[str, NDArray[np.str_]]


def learn_vocabulary(X: Any, is_categorical: Callable[[str], bool]) -> Vocabulary:
    """The symbols of each categorical stream that holds text."""
    vocabulary = {}
    for name, parts in split_streams(as_samples(X)).items():
        if is_categorical(name) and any(map(holds_text, parts)):
            symbols = np.unique(np.concatenate([as_symbols(part).ravel() for part in parts]))
            vocabulary[name] = symbols[~np.isin(symbols, ["", "nan", "None", "<NA>"])]
    return vocabulary


def as_numbers(X: Any, vocabulary: Vocabulary) -> Any:
    """``X`` with each symbol's place in the vocabulary. An unknown symbol is a missing value."""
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
