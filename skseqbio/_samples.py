"""What a sample is, and all validation of ``X``.

``X[i]`` is always one whole sample: a walk, a face, patches, a sequence, or a dict of streams.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan, prod
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import sparse
from sklearn.utils import check_array

from skseqbio._mix_ups import USE_THE_TABLE_LOADER, refuse_grouped_table
from skseqbio._pixels import pixels

Sequences = list[NDArray[np.floating[Any]]]
Streams = dict[str, Sequences]
Columns = dict[str, list[str]]

#: The name under which a plain sequence counts as one stream.
ONLY_STREAM = "sequence"

_SEQUENCE_SHAPE = "Each sample must have shape (n_frames, n_features)."
_TEXT_ADVICE = ". For symbols, use HMMClassifier(emission='categorical')."
_RATE_TOLERANCE = 0.03
_LARGEST_VALUE = 1e100  # Sums of squares of such values are still finite.


def as_samples(X: Any) -> list[Any]:
    """List the samples of ``X`` without reading or copying them."""
    if sparse.issparse(X):
        raise TypeError("X is sparse, which is not supported. Pass a list of dense samples.")
    refuse_grouped_table(X)
    if _is_nested(X):
        X = [np.column_stack(list(row)) for row in np.asarray(X)]
    if hasattr(X, "columns") or (hasattr(X, "__array__") and not isinstance(X, Iterable)):
        X = np.asarray(X)
    if isinstance(X, Mapping | str | bytes) or not isinstance(X, Iterable):
        raise TypeError(
            f"X must be a list of samples, but is a {type(X).__name__}. "
            "For a single sample, pass [sample]."
        )
    samples = list(X)
    if not samples:
        raise ValueError("X holds no samples. At least one is required.")
    return samples


def as_walk(sample: Any, index: int) -> NDArray[Any]:
    """Read ``X[index]`` as frames of shape (n_frames, height, width), keeping the dtype.

    Colour frames are reduced to their brightest colour channel; alpha is ignored.
    """
    expected = "A walk must have shape (n_frames, height, width). For one walk, pass [walk]."
    walk = _as_array(sample, f"X[{index}]", expected)
    _check_finite(walk, index)
    if walk.ndim == 4 and walk.shape[-1] <= 4:
        walk = walk[..., : 3 if walk.shape[-1] >= 3 else 1].max(axis=-1)
    if walk.ndim == 2:
        expected += (
            " If these are already sequences of features, as from FriezeTransformer, do not chain "
            "the steps: give each the walks, side by side, with StreamUnion."
        )
    if walk.ndim != 3:
        raise ValueError(f"X[{index}] has shape {walk.shape}. {expected}")
    return walk


def as_walks(X: Any) -> Iterator[NDArray[Any]]:
    """`as_walk` of each sample in turn, so that lazy walks are not all in memory at once."""
    return (as_walk(sample, index) for index, sample in enumerate(as_samples(X)))


def as_face(sample: Any, index: int) -> NDArray[Any]:
    """Read ``X[index]`` as one image, grey or with up to four channels, keeping the dtype.

    An image that is NaN throughout stands for a photograph without a face.
    """
    expected = (
        "A face must have shape (height, width) or (height, width, channels). "
        "For one face, pass [face]."
    )
    face = _as_array(sample, f"X[{index}]", expected)
    if not is_absent(face):
        _check_finite(face, index)
    is_row_of_pixels = face.ndim == 2 and face.shape[1] <= 4 < face.shape[0] / 4
    if is_row_of_pixels or (face.ndim != 2 and not (face.ndim == 3 and face.shape[-1] <= 4)):
        raise ValueError(f"X[{index}] has shape {face.shape}. {expected}")
    return face


def is_absent(sample: Any) -> bool:
    """Whether every value of a sample is missing, as for a photograph without a face."""
    if isinstance(sample, Mapping):
        return bool(sample) and all(map(is_absent, sample.values()))
    if not isinstance(sample, np.ndarray) or sample.dtype.kind != "f" or not sample.size:
        return False
    return isnan(sample.item(0)) and bool(np.isnan(sample).all())


def as_patches(sample: Any, index: int) -> NDArray[Any]:
    """Read ``X[index]`` as square patches of shape (n_frames, size, size)."""
    expected = (
        "Patches must have shape (n_frames, size, size), as SaliencyScanpath and RasterScan give."
    )
    patches = _as_array(sample, f"X[{index}]", expected)
    if not is_absent(patches):
        _check_finite(patches, index)
    if patches.ndim != 3 or patches.shape[1] != patches.shape[2]:
        raise ValueError(f"X[{index}] has shape {patches.shape}. {expected}")
    return patches


def is_table(X: Any) -> bool:
    """Whether ``X`` is an array of plain numbers, in which each row is one univariate series."""
    if sparse.issparse(X):
        return True
    refuse_grouped_table(X)
    if not hasattr(X, "__array__") or _is_nested(X):
        return False
    array = np.asarray(X)
    if array.ndim == 1 and array.dtype == object:
        return array.size > 0 and np.isscalar(array[0])
    return array.ndim <= 2


def is_one_sequence(X: Any) -> bool:
    """Whether ``X`` is one sequence with a row for each frame, and not a list of sequences."""
    if isinstance(X, list | tuple):
        rows = [
            len(row) for row in X if isinstance(row, list | tuple) and row and np.isscalar(row[0])
        ]
        return bool(X) and (rows == rows[:1] * len(X) != [] or isinstance(X[0], Number))
    return isinstance(X, str) or (not sparse.issparse(X) and is_table(X))


def as_frames(frames: Any, n_features: int) -> Any:
    """The next frames of a live signal. A flat list of one frame's features is that frame."""
    is_one_frame = n_features > 1 and np.shape(frames) == (n_features,)
    return np.reshape(frames, (1, -1)) if is_one_frame else frames


def observed_lengths(sequences: Sequences) -> NDArray[np.floating[Any]]:
    """Each sequence's number of observed frames, at least 1. A frame with gaps counts in part."""
    missing = [np.count_nonzero(np.isnan(sequence)) / sequence.shape[1] for sequence in sequences]
    return np.maximum(np.subtract(list(map(len, sequences)), missing), 1)


def sampling_rate(sample: Any) -> float | None:
    """A sample's frames per second, if a loader has found them."""
    return getattr(sample, "rate", None) if isinstance(sample, np.ndarray) else None


def is_same_rate(rate: Any, other: Any) -> Any:
    """Whether sampling rates differ by no more than the clocks of similar devices do."""
    return abs(rate / other - 1) <= _RATE_TOLERANCE


def holds_text(sample: Any) -> bool:
    """Whether a sample is a string, or holds text that is not a number."""
    if isinstance(sample, str):
        return True
    kind = getattr(getattr(sample, "dtype", None), "kind", "O")
    if kind not in "OUST" or isinstance(sample, Mapping):
        return False
    values = np.array(sample, dtype=object).flat
    return any(isinstance(value, str) and not value.lstrip("-").isdigit() for value in values)


def as_symbols(sample: Any) -> NDArray[np.str_]:
    """A sample's values as text. A string has one for each letter."""
    return np.array(list(sample) if isinstance(sample, str) else sample, dtype=str)


def is_nested_table(samples: list[Any]) -> bool:
    """Whether the samples are what ``table.tolist()`` gives."""
    rows = (row for row in samples if isinstance(row, list) and np.isscalar(row[0]))
    return [len(row) for row in rows] == [len(samples[0])] * len(samples)


def holds_streams(samples: list[Any]) -> bool:
    """Whether the samples are dicts of streams."""
    return isinstance(samples[0], Mapping)


def split_streams(samples: list[Any], names: Iterable[str] | None = None) -> dict[str, list[Any]]:
    """Turn a list of dicts into a dict of lists; plain samples make one stream.

    ``names`` are the streams that a fitted estimator expects, in its order.
    """
    found = list(samples[0]) if holds_streams(samples) else [ONLY_STREAM]
    expected = found if names is None else list(names)
    if not expected:
        raise ValueError("X[0] is an empty dict. A sample needs at least one stream.")
    streams: dict[str, list[Any]] = {name: [] for name in expected}
    for index, sample in enumerate(samples):
        parts = sample if isinstance(sample, Mapping) else {ONLY_STREAM: sample}
        if parts.keys() != streams.keys():
            source = "X[0] is" if names is None else "the estimator was fitted on"
            raise ValueError(
                f"X[{index}] is {_describe(list(parts))}, but {source} {_describe(expected)}."
            )
        for name, part in parts.items():
            streams[name].append(part)
    return streams


def merge_streams(streams: Mapping[str, list[Any]]) -> list[Any]:
    """Undo `split_streams`."""
    if list(streams) == [ONLY_STREAM]:
        return streams[ONLY_STREAM]
    return as_dicts(streams)


def as_dicts(streams: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """A dict of streams for each sample."""
    return [dict(zip(streams, parts, strict=True)) for parts in zip(*streams.values(), strict=True)]


def as_streams(
    X: Any, widths: Mapping[str, int] | None = None, *, keep_float32: bool = False
) -> Streams:
    """Read ``X`` as named streams of float64 sequences, in which NaN means missing.

    ``widths`` gives each stream's number of features, once an estimator is fitted.
    ``keep_float32`` saves a copy, for a caller that converts a few samples at a time.
    """
    if is_table(X):
        X = check_array(X, dtype=np.float64, ensure_all_finite=False)
    return {
        name: _as_sequences(parts, name, None if widths is None else widths[name], keep_float32)
        for name, parts in split_streams(as_samples(X), widths).items()
    }


def without_padding(streams: Streams) -> Streams:
    """Remove the wholly missing frames at each sample's end, with which tslearn and aeon pad.

    Streams that are equally long stay equally long.
    """
    trimmed = {name: list(sequences) for name, sequences in streams.items()}
    for index, parts in enumerate(zip(*streams.values(), strict=True)):
        if not any(np.isnan(part.item(-1)) for part in parts):
            continue
        for name, part in zip(streams, parts, strict=True):
            together = np.hstack([other for other in parts if len(other) == len(part)])
            trimmed[name][index] = part[: len(part) - np.isnan(together[::-1]).all(axis=1).argmin()]
    return trimmed


def refuse_missing(streams: Streams) -> None:
    """Refuse NaN, for a step that has no way to allow for it."""
    for name, sequences in streams.items():
        for index, sequence in enumerate(sequences):
            if np.isnan(sequence).any():
                raise ValueError(
                    f"{sample_name(index, name)} contains NaN, which this step cannot use."
                )


def stream_widths(streams: Streams) -> dict[str, int]:
    """Each stream's number of features."""
    return {name: sequences[0].shape[1] for name, sequences in streams.items()}


def check_columns(samples: list[Any], known: Columns | None = None) -> Columns:
    """Refuse DataFrames whose column names differ from each other's, or from the ``known`` ones.

    Returns the names of each stream that has any. Features are read by position, so another
    order would give a wrong answer and no error.
    """
    columns = dict(known or {})
    for stream, parts in split_streams(samples).items():
        for index, part in enumerate(parts):
            found = list(getattr(part, "columns", ()))
            is_named = found and all(isinstance(name, str) for name in found)
            if is_named and columns.setdefault(stream, found) != found:
                raise ValueError(
                    f"{sample_name(index, stream)} has the columns {found}, but earlier samples "
                    f"have {columns[stream]}. Give all the same columns, in the same order."
                )
    return columns


def check_equal_lengths(streams: Streams) -> None:
    """Refuse samples whose streams differ in length."""
    for index, parts in enumerate(zip(*streams.values(), strict=True)):
        if any(len(part) != len(parts[0]) for part in parts[1:]):
            lengths = {name: len(part) for name, part in zip(streams, parts, strict=True)}
            raise ValueError(
                f"The streams of X[{index}] differ in length: {lengths}. "
                "They are read side by side. ParallelHMMClassifier fuses streams of different "
                "lengths, as does SharedHMMClassifier if they differ in training too."
            )


def concatenate_streams(streams: Streams) -> Sequences:
    """Join each sample's streams side by side."""
    if len(streams) == 1:
        return next(iter(streams.values()))
    check_equal_lengths(streams)
    samples, width = list(zip(*streams.values(), strict=True)), sum(stream_widths(streams).values())
    joined = allocate_together([(len(parts[0]), width) for parts in samples], np.float64)
    return [np.concatenate(parts, 1, out) for parts, out in zip(samples, joined, strict=True)]


def allocate_together(shapes: Sequence[tuple[int, ...]], dtype: Any) -> list[NDArray[Any]]:
    """Empty arrays cut from one allocation.

    The system supplies one large allocation in huge pages, which is several times as fast as
    supplying many small ones.
    """
    ends = np.cumsum([prod(shape) for shape in shapes])
    parts = np.split(np.empty(ends[-1], dtype), ends[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def check_one_label_each(n_samples: int, n_labels: int, first_shape: tuple[int, ...]) -> None:
    """Refuse labels that do not pair with the samples, as with concatenated frames."""
    if n_samples != n_labels:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X holds {n_samples} (X[0] has shape "
            f"{first_shape}) and y has shape ({n_labels},). X must be a list with one sequence of "
            "shape (n_frames, n_features) for each label. If X is concatenated frames, pass "
            "np.split(X, np.cumsum(lengths)[:-1])."
        )


def sample_name(index: int, stream: str = ONLY_STREAM) -> str:
    """How messages refer to a sample, or to one of its streams."""
    return f"X[{index}]" if stream == ONLY_STREAM else f"X[{index}][{stream!r}]"


def name_samples(indices: Sequence[int]) -> str:
    """How messages refer to several samples."""
    more = f" and {len(indices) - 5} more" if len(indices) > 5 else ""
    return ", ".join(map(sample_name, indices[:5])) + more


def _is_nested(X: Any) -> bool:
    """Whether ``X`` is a DataFrame with a whole series in each cell, as sktime has them."""
    return hasattr(X, "iat") and X.ndim == 2 and X.size > 0 and np.ndim(X.iat[0, 0]) == 1


def _describe(names: list[str]) -> str:
    return "a plain sequence" if names == [ONLY_STREAM] else f"a dict of the streams {names}"


def _as_sequences(
    samples: list[Any], stream: str, fitted_width: int | None, keep_float32: bool
) -> Sequences:
    sequences: Sequences = []
    for index, sample in enumerate(samples):
        name = sample_name(index, stream)
        sequence = _as_array(sample, name, _SEQUENCE_SHAPE)
        if not (keep_float32 and sequence.dtype == np.float32):
            sequence = sequence.astype(np.float64, copy=False)
        if sequence.ndim == 1:
            sequence = sequence[:, None]
        if sequence.ndim != 2:
            advice = " Turn images into features first." if sequence.ndim > 2 else ""
            raise ValueError(f"{name} has shape {sequence.shape}. {_SEQUENCE_SHAPE}{advice}")
        if float(np.fmax.reduce(np.abs(sequence), axis=None)) > _LARGEST_VALUE:
            raise ValueError(
                f"{name} contains infinity or a value beyond ±{_LARGEST_VALUE:g}. "
                "Use NaN for a missing value."
            )
        sequences.append(sequence)
        width = fitted_width or sequences[0].shape[1]
        if sequence.shape[1] != width:
            raise ValueError(_width_mismatch(sequences, stream, fitted_width))
    return sequences


def _width_mismatch(sequences: Sequences, stream: str, fitted_width: int | None) -> str:
    shape, first = sequences[-1].shape, sequences[0].shape
    if fitted_width is None:
        expected = f"{sample_name(0, stream)} has {first[1]} (shape {first})"
        transposed = shape[0] in first
    else:
        expected = f"the model was fitted on {fitted_width} (shape (n_frames, {fitted_width}))"
        transposed = shape[0] == fitted_width
    advice = " It may be transposed, as in aeon: pass [x.T for x in X]." if transposed else ""
    if transposed and shape[1] == 1:
        advice = " For one sequence, pass [sequence]."
    return (
        f"{sample_name(len(sequences) - 1, stream)} has {shape[1]} features (shape {shape}), but "
        f"{expected}. {_SEQUENCE_SHAPE}{advice}"
    )


def _as_array(sample: Any, name: str, expected: str) -> NDArray[Any]:
    if isinstance(sample, tuple) and len(sample) == 2 and hasattr(sample[1], "columns"):
        raise ValueError(f"{name} is a key and a table, as from a groupby. {USE_THE_TABLE_LOADER}")
    if isinstance(sample, Mapping):
        raise ValueError(f"{name} is a dict of streams. {expected}")
    if isinstance(sample, np.ma.MaskedArray):
        sample = np.ma.filled(sample.astype(np.float64), np.nan)
    if isinstance(sample, Image.Image):
        sample = pixels(sample)
    elif isinstance(sample, list | tuple) and sample and isinstance(sample[0], Image.Image):
        sample = list(map(pixels, sample))
    try:
        array = np.asarray(sample)
        if array.dtype == object:
            from pandas import isna  # Slow to import, and only its NA needs it.

            array = np.where(isna(array), np.nan, array)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        advice = _TEXT_ADVICE if "string" in str(error) else ""
        raise ValueError(
            f"{name} cannot be read as an array of numbers: {error}{advice}"
        ) from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} has dtype {array.dtype}, but must hold real numbers.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: it has shape {array.shape}. {expected}")
    return array


def _check_finite(images: NDArray[Any], index: int) -> None:
    if images.dtype.kind == "f" and not np.isfinite(images).all():
        raise ValueError(f"X[{index}] contains NaN or infinity, which an image cannot hold.")
