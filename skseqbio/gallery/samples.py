"""Samples on their way into a gallery, and the form in which it keeps them."""

import json
import warnings
from collections.abc import Iterable
from itertools import chain
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, get_tags
from xxhash import xxh3_128

from skseqbio import _samples
from skseqbio._errors import SkippedDataWarning
from skseqbio._mix_ups import check_order_of_axes, refuse_bare_sequence
from skseqbio._samples import ONLY_STREAM, Columns, as_samples, is_absent, name_samples
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio.classifiers.absence import describe_absent
from skseqbio.gallery.errors import GalleryFileError
from skseqbio.gallery.labels import Label, as_labels, canonical
from skseqbio.recipes.kinds import finder_of, kind_of
from skseqbio.video.walkers import passers_by

#: A sample's arrays by stream name. A plain sample has the one stream ``ONLY_STREAM``.
Parts = dict[str, NDArray[Any]]
Shapes = dict[str, list[int]]


class Packed(NamedTuple):
    """Arrays as bytes, with a checksum."""

    digest: str  #: The checksum. Equal samples have equal ones.
    layout: str  #: JSON with each stream's dtype and shape.
    #: The bytes or, for a large file, a function that reads them by their digest.
    source: Any

    @classmethod
    def of(cls, parts: Parts) -> "Packed":
        """Pack arrays. A single contiguous array is not copied."""
        layout = json.dumps({name: [part.dtype.str, part.shape] for name, part in parts.items()})
        pieces = [part.ravel().view(np.uint8) for part in parts.values()]
        content = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return cls(checksum(layout, content), layout, content)

    @property
    def shapes(self) -> Shapes:
        """Each stream's shape."""
        return {name: shape for name, (_, shape) in json.loads(self.layout).items()}

    def content(self) -> Any:
        """The bytes, checked against the digest."""
        content = self.source(self.digest) if callable(self.source) else self.source
        if checksum(self.layout, content) != self.digest:
            raise GalleryFileError("A stored sample or model is damaged.")
        return content

    def parts(self) -> Parts:
        """The arrays, as views of the bytes."""
        return unpack(json.loads(self.layout), self.content())


def checksum(text: str, content: Any = b"") -> str:
    """The XXH3 hash of text and bytes. It shows damage, not tampering."""
    digest = xxh3_128(text.encode())
    digest.update(content)
    return digest.hexdigest()


def unpack(layout: dict[str, Any], content: Any) -> Parts:
    """Cut arrays of the given dtypes and shapes from the start of some bytes."""
    parts, start = {}, 0
    for name, (dtype, shape) in layout.items():
        parts[name] = np.frombuffer(content, dtype, prod(shape), start).reshape(shape)
        start += parts[name].nbytes
    return parts


def as_input(samples: Iterable[Parts]) -> list[Any]:
    """The samples as a pipeline's steps take them."""
    return [parts[ONLY_STREAM] if list(parts) == [ONLY_STREAM] else parts for parts in samples]


def unpacked(samples: Iterable[Packed]) -> list[Any]:
    """Stored samples as a pipeline's steps take them. They are copies, which a step may change."""
    return as_input(_copied(sample.parts()) for sample in samples)


def steps_of(estimator: Any) -> list[Any]:
    """The steps of a pipeline and of the pipelines within it, or a lone estimator as one step."""
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in steps_of(step)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


class Intake:
    """Checks samples, and passes them through a pipeline's leading stateless steps.

    ``shapes`` and ``columns`` are always those of the samples that the gallery already holds.
    """

    def __init__(self, pipeline: Any) -> None:
        if not hasattr(pipeline, "get_params") or not is_classifier(pipeline):
            raise ValueError("A gallery needs a classifier, or a Pipeline that ends in one.")
        self._steps, self.learner = split_stateless(pipeline)
        self._takes_faces = kind_of(pipeline) == "face"
        self._finder = finder_of(pipeline)
        if self._takes_faces and not self._steps:
            raise ValueError(
                "This pipeline's first step learns, so a gallery would have to keep the "
                "photographs. Put the face transformers before every step that learns."
            )
        tags = get_tags(steps_of(self.learner)[0]).input_tags
        self._keeps_vectors = tags.two_d_array and not tags.three_d_array
        #: Whether the samples are stored as they were recorded.
        self.keeps_signals = not self._steps and not self._keeps_vectors
        self._allows_nan = tags.allow_nan

    def samples(self, X: Any, shapes: Shapes | None) -> list[Any]:
        """List the samples of ``X``, unless it is a single sample that lacks its list."""
        if self._keeps_vectors and not self._steps:
            if getattr(X, "ndim", 0) == 1 and np.isscalar(as_samples(X)[0]):
                raise ValueError(f"X has shape {X.shape}. For a single vector, pass [vector].")
        elif shapes and not self._steps and shapes.get(ONLY_STREAM, [1]) != [1]:
            refuse_bare_sequence(X, _widths(shapes)[ONLY_STREAM])
        return as_samples(X)

    def probes(self, X: Any, shapes: Shapes | None, columns: Columns) -> list[Parts | None]:
        """The features of each probe, or None where all are missing, as without a face."""
        samples = self.samples(X, shapes)
        self._columns(X, samples, columns)
        return self._features(samples, shapes, are_probes=True)

    def every_face(self, X: Any, n_samples: int) -> tuple[Any, list[int]]:
        """``X`` with all the faces of each photograph in its place, and the number from each."""
        if self._finder is None:
            return X, [1] * n_samples
        no_face: Any = np.full(self._finder.size, np.nan)
        found = [faces or [no_face] for faces in self._finder.find_all(X)]
        return list(chain.from_iterable(found)), list(map(len, found))

    def enrolment(
        self, X: Any, y: Any, shapes: Shapes | None, columns: Columns
    ) -> tuple[list[tuple[Label, Packed]], Columns]:
        """The labelled features of the samples that show their person, and the column names."""
        samples = self.samples(X, shapes)
        if self.keeps_signals and not shapes:
            check_order_of_axes(X)
        is_tall = getattr(X, "ndim", 0) == 2 and len(X) > X.shape[1]
        if is_tall and np.ndim(y) == 0 and not self._keeps_vectors:
            refuse_bare_sequence(X, X.shape[1])
        labels, columns = as_labels(y, len(samples)), self._columns(X, samples, columns)
        people = list(map(canonical, labels))
        for index, sample in enumerate(samples if self._takes_faces else []):
            picture = _samples.as_face(sample, index)
            if np.all(picture == picture[0, 0]):
                raise ValueError(f"X[{index}] is blank: all its pixels are alike.")
        others = passers_by(samples, people)
        features = self._features(samples, shapes, are_probes=False)
        absent = [index for index, parts in enumerate(features) if parts is None]
        if set(people) - {person for person, parts in zip(people, features, strict=True) if parts}:
            raise ValueError(f"{describe_absent(absent)}.")
        for indices, reason, message in [
            (absent, "no face" if self._takes_faces else "no values", describe_absent(absent)),
            (others, "a passer-by", f"A passer-by is in {name_samples(others)}"),
        ]:
            if indices:
                reasons = dict.fromkeys(indices, reason)
                warnings.warn(SkippedDataWarning(f"{message}: left out.", reasons), stacklevel=5)
        kept = {i: parts for i, parts in enumerate(features) if parts and i not in others}
        return [(labels[i], Packed.of(_copied(parts))) for i, parts in kept.items()], columns

    def widths(self, shapes: Shapes) -> dict[str, int]:
        """The number of features in each stream, which all samples of a gallery must share."""
        if self._keeps_vectors:
            return {name: shape[-1] for name, shape in shapes.items()}
        return _widths(shapes)

    def _columns(self, X: Any, samples: list[Any], known: Columns) -> Columns:
        if self._keeps_vectors and not self._steps and hasattr(X, "columns"):
            samples = [X]  # A table of vectors has one row of names for all samples.
        return _samples.check_columns(samples, known)

    def _features(
        self, samples: list[Any], shapes: Shapes | None, *, are_probes: bool
    ) -> list[Parts | None]:
        samples = as_samples(apply_stateless(self._steps, samples, are_probes=are_probes))
        read = self._as_vectors if self._keeps_vectors else _as_streams
        return [None if is_absent(parts) else parts for parts in read(samples, shapes)]

    def _as_vectors(self, samples: list[Any], shapes: Shapes | None) -> list[Parts]:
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


def _as_streams(samples: list[Any], shapes: Shapes | None) -> list[Parts]:
    """Sequences, symbols or walks, checked to fit one model with each other and with ``shapes``."""
    streams = _samples.split_streams(samples, shapes)
    if not all(isinstance(name, str) for name in streams):
        raise ValueError(f"Streams must be named by text, but X[0] has {list(streams)}.")
    for name, given in streams.items():
        if _samples.holds_text(given[0]):
            streams[name] = list(map(_samples.as_symbols, given))
            continue
        # Frames are still images where a StreamUnion that learns comes next.
        if (len(shapes[name]) if shapes else np.ndim(given[0])) == 3:
            checked = list(_samples.as_walks(given))
        else:
            width = {name: _widths(shapes)[name]} if shapes else None
            as_dicts = [{name: part} for part in given]
            checked = _samples.as_streams(as_dicts, width, keep_float32=True)[name]
        streams[name] = list(map(_as_given, given, checked))
    return list(map(_from_first_observation, _samples.as_dicts(streams)))


def _as_given(given: Any, checked: NDArray[Any]) -> NDArray[Any]:
    """The checked values in the given dtype, if that is a plain one. A flat series stays flat."""
    is_plain = type(given) is np.ndarray and given.dtype.kind in "biuf" and given.itemsize <= 8
    part = np.ascontiguousarray(checked, given.dtype.name if is_plain else checked.dtype.name)
    return part.ravel() if np.ndim(given) == 1 else part


def _from_first_observation(parts: Parts) -> Parts:
    """Drop the first frames while they are missing in every stream, as before a sensor starts."""
    if not all(part.dtype.kind == "f" and np.isnan(part[0]).all() for part in parts.values()):
        return parts
    is_missing = (np.isnan(part).reshape(len(part), -1).all(axis=1) for part in parts.values())
    start = min(frames.argmin() for frames in is_missing)
    return {name: part[start:] for name, part in parts.items()}


def _widths(shapes: Shapes) -> dict[str, int]:
    return {name: shape[1] if len(shape) == 2 else 1 for name, shape in shapes.items()}


def _copied(parts: Parts) -> Parts:
    return {name: part.copy() for name, part in parts.items()}
