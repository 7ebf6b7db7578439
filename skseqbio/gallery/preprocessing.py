"""Check the samples that reach a gallery, and turn them into the features that it stores.

Sequences must also stay comparable with the stored ones, in their sampling rate and their units.
"""

import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_array, get_tags

from skseqbio import _samples
from skseqbio._errors import SamplingRateWarning, SkippedDataWarning
from skseqbio._mix_ups import check_order_of_axes, refuse_bare_sequence
from skseqbio._samples import ONLY_STREAM, Columns, as_samples, as_streams, is_same_rate
from skseqbio._stateless import apply_stateless, flat_steps, split_stateless
from skseqbio.classifiers.absence import describe_absent
from skseqbio.classifiers.drift import Ranges
from skseqbio.datasets._columns import Timing, timing_of, with_columns
from skseqbio.datasets.resampling import resample
from skseqbio.gallery.people import (
    Arrays,
    Entry,
    Label,
    People,
    Shapes,
    StoredSample,
    as_input,
    as_labels,
    canonical,
    subsample,
)
from skseqbio.recipes.pipelines import finder_of, kind_of
from skseqbio.video.walkers import passers_by

#: The usual range of values is measured on this many samples. More would only take longer.
_MAX_RANGE_SAMPLES = 200
#: A probe that was recorded at less than this fraction of the gallery's rate is compared with
#: smoothed samples. That costs another fit, which does not pay for a small difference in rate.
_MIN_RATE_RATIO = 0.75


class Preprocessor:
    """Checks samples, and passes them through a pipeline's leading stateless steps.

    The argument ``people`` is always what the gallery already holds, which new samples must match.
    """

    def __init__(self, pipeline: BaseEstimator) -> None:
        if not hasattr(pipeline, "get_params") or not is_classifier(pipeline):
            raise ValueError("A gallery needs a classifier, or a Pipeline that ends in one.")
        # The learner is the rest of the pipeline, which is fitted on the stored samples.
        self._steps, self.learner = split_stateless(pipeline)
        self._takes_faces = kind_of(pipeline) == "face"
        self._finder = finder_of(pipeline)
        if self._takes_faces and not self._steps:
            raise ValueError(
                "This pipeline's first step learns, so a gallery would have to keep the "
                "photographs. Put the face transformers before every step that learns."
            )
        tags = get_tags(flat_steps(self.learner)[0]).input_tags
        self._stores_vectors = tags.two_d_array and not tags.three_d_array
        self._stores_raw_sequences = not self._steps and not self._stores_vectors
        self._allows_nan = tags.allow_nan

    def samples(self, X: Any, people: People) -> list[Any]:
        """List the samples of ``X``. Refuse a single sample that was passed without a list."""
        shapes = people.shapes
        if self._stores_vectors and not self._steps:
            if getattr(X, "ndim", 0) == 1 and np.isscalar(as_samples(X)[0]):
                raise ValueError(f"X has shape {X.shape}. For a single vector, pass [vector].")
        elif shapes and not self._steps and shapes.get(ONLY_STREAM, [1]) != [1]:
            refuse_bare_sequence(X, self.widths(shapes)[ONLY_STREAM])
        return as_samples(X)

    def probes(self, X: Any, people: People) -> list[Arrays | None]:
        """The features of each probe, or None if it has none, like a photograph without a face."""
        samples = _resampled(self.samples(X, people), people.timing.rate)
        self._check_columns(X, samples, people)
        return self._features(samples, people.shapes, are_probes=True)

    def enrolment(
        self, X: Any, y: Any, people: People
    ) -> tuple[list[tuple[Label, StoredSample]], People]:
        """The label and features of each usable sample, and ``people`` with their metadata."""
        samples = self.samples(X, people)
        timing = people.timing if people.entries else _first_timing(samples)
        samples = _resampled(samples, timing.rate)
        if self._stores_raw_sequences and not people.entries:
            check_order_of_axes(X)
        is_tall = getattr(X, "ndim", 0) == 2 and len(X) > X.shape[1]
        if is_tall and np.ndim(y) == 0 and not self._stores_vectors:
            refuse_bare_sequence(X, X.shape[1])
        labels, columns = as_labels(y, len(samples)), self._check_columns(X, samples, people)
        for index, sample in enumerate(samples if self._takes_faces else []):
            picture = _samples.as_face(sample, index)
            if np.all(picture == picture[0, 0]):
                raise ValueError(f"X[{index}] is blank: all its pixels are alike.")

        names = list(map(canonical, labels))
        passers = passers_by(samples, names)
        features = self._features(samples, people.shapes, are_probes=False)
        absent = [index for index, arrays in enumerate(features) if arrays is None]
        if set(names) != {name for name, arrays in zip(names, features, strict=True) if arrays}:
            raise ValueError(f"{describe_absent(absent)}.")
        for indices, reason, message in [
            (absent, "no face" if self._takes_faces else "no values", describe_absent(absent)),
            (passers, "a passer-by", f"A passer-by is in {_samples.name_samples(passers)}"),
        ]:
            if indices:
                reasons = dict.fromkeys(indices, reason)
                warnings.warn(SkippedDataWarning(f"{message}: left out.", reasons), stacklevel=4)
        labelled = [
            (labels[index], StoredSample.of({name: part.copy() for name, part in arrays.items()}))
            for index, arrays in enumerate(features)
            if arrays and index not in passers
        ]
        return labelled, replace(people, columns=columns, timing=timing)

    def every_face(self, X: Any, n_samples: int) -> tuple[Any, list[int]]:
        """Replace each photograph by all its faces. Also return the number of faces in each."""
        if self._finder is None:
            return X, [1] * n_samples
        no_face: Any = np.full(self._finder.size, np.nan)
        found = [faces or [no_face] for faces in self._finder.find_all(X)]
        return list(chain.from_iterable(found)), list(map(len, found))

    def widths(self, shapes: Shapes) -> dict[str, int]:
        """The number of features in each stream, which all samples of a gallery must share."""
        ndim = 1 if self._stores_vectors else 2
        return {name: shape[-1] if len(shape) == ndim else 1 for name, shape in shapes.items()}

    def ranges(self, people: People) -> Ranges | None:
        """The usual range of each feature, if the stored samples are raw sequences of numbers."""
        if not self._stores_raw_sequences:
            return None
        stored = [sample.arrays() for _, sample in subsample(people.entries, _MAX_RANGE_SAMPLES)]
        if not all(part.dtype.kind in "iuf" and part.ndim <= 2 for part in stored[0].values()):
            return None
        return Ranges.of(as_streams(as_input(stored), keep_float32=True))

    def _check_columns(self, X: Any, samples: list[Any], people: People) -> Columns:
        if self._stores_vectors and not self._steps and hasattr(X, "columns"):
            samples = [X]  # A table of vectors has one row of names for all samples.
        return _samples.check_columns(samples, people.columns)

    def _features(
        self, samples: list[Any], shapes: Shapes | None, *, are_probes: bool
    ) -> list[Arrays | None]:
        samples = as_samples(apply_stateless(self._steps, samples, are_probes=are_probes))
        check = self._check_vectors if self._stores_vectors else self._check_streams
        return [None if _samples.is_absent(arrays) else arrays for arrays in check(samples, shapes)]

    def _check_vectors(self, samples: list[Any], shapes: Shapes | None) -> list[Arrays]:
        (vectors,) = _samples.split_streams(samples, [ONLY_STREAM]).values()
        expected = tuple(shapes[ONLY_STREAM]) if shapes else np.shape(vectors[0])[-1:]
        for index, vector in enumerate(vectors):
            if np.shape(vector) != expected or not expected:
                raise ValueError(
                    f"X[{index}] has shape {np.shape(vector)}, but this gallery's pipeline takes "
                    f"one vector per sample{f', of shape {expected}' if expected else ''}."
                )
        finite = "allow-nan" if self._allows_nan else True
        table = check_array(vectors, ensure_all_finite=finite, input_name="X")
        return [{ONLY_STREAM: row} for row in table]

    def _check_streams(self, samples: list[Any], shapes: Shapes | None) -> list[Arrays]:
        """Check that sequences, symbols or walks match each other and the stored ``shapes``."""
        streams = _samples.split_streams(samples, shapes)
        if not all(isinstance(name, str) for name in streams):
            raise ValueError(f"Streams must be named by text, but X[0] has {list(streams)}.")
        for name, given in streams.items():
            if _samples.holds_text(given[0]):
                streams[name] = list(map(_samples.as_symbols, given))
                continue
            # The frames are still images if the next step is a StreamUnion that learns.
            if (len(shapes[name]) if shapes else np.ndim(given[0])) == 3:
                checked = list(_samples.as_walks(given))
            else:
                width = {name: self.widths(shapes)[name]} if shapes else None
                as_dicts = [{name: part} for part in given]
                checked = as_streams(as_dicts, width, keep_float32=True)[name]
            streams[name] = list(map(_in_original_form, given, checked))
        return list(map(_drop_leading_gap, _samples.as_dicts(streams)))


def warn_of_probes_outside(ranges: Ranges, probes: list[Arrays | None], columns: Columns) -> None:
    """Warn of probes whose values lie mostly outside the usual ranges."""
    missing = {name: np.full((1, len(low)), np.nan) for name, low in ranges.low.items()}
    X = as_input(arrays or missing for arrays in probes)
    ranges.warn_of_probes_outside(as_streams(X, keep_float32=True), columns)


def low_rate_probes(X: Any, rate: float | None) -> dict[float, list[int]]:
    """The indices of the probes that were recorded well below ``rate``, by their rounded rates."""
    indices = defaultdict(list)
    for index, sample in enumerate(as_samples(X)):
        recorded_rate = timing_of(sample).recorded_rate
        if rate and recorded_rate and recorded_rate < _MIN_RATE_RATIO * rate:
            indices[float(f"{recorded_rate:.2g}")].append(index)
    return indices


def as_if_recorded_at(people: People, low_rate: float) -> People:
    """The same people, with each sample resampled to ``low_rate`` and back."""
    rate, entries = cast(float, people.timing.rate), []
    for person, sample in people.entries:
        arrays = {
            name: resample(resample(part.reshape(len(part), -1), rate, low_rate), low_rate, rate)
            for name, part in sample.arrays().items()
        }
        entries.append(Entry(person, StoredSample.of(arrays)))
    return replace(people, entries=entries)


def _first_timing(samples: list[Any]) -> Timing:
    """A new gallery takes the first sampling rate and the first window that its samples state."""
    timings = list(map(timing_of, samples))
    return Timing(
        rate=next((timing.rate for timing in timings if timing.rate), None),
        window=next((timing.window for timing in timings if timing.window), None),
    )


def _resampled(samples: list[Any], rate: float | None) -> list[Any]:
    """Resample the samples that state another rate than the gallery's."""
    rates = list(map(_samples.sampling_rate, samples))
    if rate is None:
        known = list(filter(None, rates))
        if known and not is_same_rate(min(known), max(known)):
            message = (
                f"The samples have from {min(known):.3g} to {max(known):.3g} frames per second, "
                "but the gallery does not know its own rate. Enrol in a new gallery, from files "
                "that have a time column."
            )
            warnings.warn(message, SamplingRateWarning, stacklevel=5)
        return samples
    return [
        with_columns(resample(sample, own, rate), sample.columns, sample.timing._replace(rate=rate))
        if own and not is_same_rate(own, rate)
        else sample
        for sample, own in zip(samples, rates, strict=True)
    ]


def _in_original_form(given: Any, checked: NDArray[Any]) -> NDArray[Any]:
    """Undo the validation's conversions: restore a plain numeric dtype, and a flat shape."""
    is_plain = type(given) is np.ndarray and given.dtype.kind in "biuf" and given.itemsize <= 8
    part = np.ascontiguousarray(checked, given.dtype.name if is_plain else checked.dtype.name)
    return part.ravel() if np.ndim(given) == 1 else part


def _drop_leading_gap(arrays: Arrays) -> Arrays:
    """Drop the first frames while they are missing in every stream, as before a sensor starts."""
    if not all(part.dtype.kind == "f" and np.isnan(part[0]).all() for part in arrays.values()):
        return arrays
    is_missing = (np.isnan(part).reshape(len(part), -1).all(axis=1) for part in arrays.values())
    start = min(frames.argmin() for frames in is_missing)
    return {name: part[start:] for name, part in arrays.items()}
