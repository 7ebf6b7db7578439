"""Read the people, samples and pipeline of the files that releases 0.1 and 0.2 wrote."""

import json
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from sklearn.pipeline import Pipeline
from xxhash import xxh3_64

from skseqbio._samples import is_absent
from skseqbio.classifiers import SharedHMMClassifier, StanceClassifier
from skseqbio.gait import WalkWhitener
from skseqbio.gallery.people import (
    Entry,
    People,
    StoredSample,
    as_label,
    canonical,
    checksum,
    unpack,
)
from skseqbio.gallery.serialisation import from_data, to_data

_MAGIC = b"skseqbio gallery"
_FILE_HEADER = struct.Struct("<16sQQ24xQ")  # Magic bytes, version, file length, checksum.
_RECORD_HEADER = struct.Struct("<QQQ32xQ")  # Sizes of the JSON, the fit and the samples; checksum.

Labelled = list[tuple[Any, StoredSample]]


def read_old_format(path: Path) -> tuple[Any, float, People]:
    """The pipeline's specification, the false accept rate, and the people."""
    with path.open("rb") as file:
        is_format_2 = file.read(len(_MAGIC)) == _MAGIC
    header, samples = _read_format_2(path) if is_format_2 else _read_format_1(path)
    # The ids are not random, so that all processes that load the file can merge their changes.
    names: dict[str, Any] = {}
    ids: dict[Any, str] = {}
    entries = []
    for index, (label, sample) in enumerate(samples):
        if is_absent(sample.arrays()):  # Those releases accepted samples without any values.
            continue
        is_enrolled = index >= header.get("n_background", 0)
        key = is_enrolled, canonical(as_label(label))
        person = ids.setdefault(key, checksum(repr(key) + sample.digest)[:16])
        names.setdefault(person, label if is_enrolled else None)
        entries.append(Entry(person, sample))
    columns = {stream: list(own) for stream, own in header["columns"].items()}
    pipeline = from_data(header["pipeline"])
    if header.get("compares_vectors"):
        _make_mean_walks_explicit(pipeline)
    return to_data(pipeline), header["false_accept_rate"], People(names, entries, columns)


def _make_mean_walks_explicit(pipeline: Any) -> None:
    """Release 0.2 ignored the step after a `WalkWhitener` and compared mean frames. Keep that."""
    if not isinstance(pipeline, Pipeline):
        return
    *earlier, (name, last) = pipeline.steps
    if not earlier or not isinstance(earlier[-1][1], WalkWhitener):
        _make_mean_walks_explicit(last)
    elif not isinstance(last, SharedHMMClassifier):
        earlier[-1][1].set_params(frame_weight=0.0)
        pipeline.steps[-1] = name, StanceClassifier(1, equalize_streams=False, random_state=0)


def _read_format_1(path: Path) -> tuple[dict[str, Any], Labelled]:
    """An uncompressed zip of a JSON schema, and one flat array for each dtype."""
    with ZipFile(path) as archive:
        if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed, and so could unpack to any size")
        nodes = json.loads(archive.read("schema.json"))["content"]
        fields = {key: json.loads(nodes[key]["content"]) for key in ("format", "version", "header")}
        if (fields["format"], fields["version"]) != (_MAGIC.decode(), 1):
            raise ValueError("it holds other data")
        members = {dtype: node["file"] for dtype, node in nodes["values"]["content"].items()}
        if sum(archive.getinfo(name).file_size for name in members.values()) > path.stat().st_size:
            raise ValueError("its arrays are larger than the file")
        values = {dtype: np.lib.format.read_array(archive.open(n)) for dtype, n in members.items()}
    header, used, samples = json.loads(fields["header"]), dict.fromkeys(values, 0), []
    for layout in header["samples"]:
        arrays = {}
        for name, (dtype, shape) in layout.items():
            start, used[dtype] = used[dtype], used[dtype] + math.prod(shape)
            arrays[name] = values[dtype][start : used[dtype]].reshape(shape)
        samples.append(StoredSample.of(arrays))
    if any(values[dtype].shape != (count,) for dtype, count in used.items()):
        raise ValueError("its values do not match its list of samples")
    return header, list(zip(header["labels"], samples, strict=True))


def _read_format_2(path: Path) -> tuple[dict[str, Any], Labelled]:
    """A header followed by records, each of JSON, a fit and samples. Each record adds samples."""
    header: dict[str, Any] = {}
    samples = []
    for own_header, content in _records(memoryview(path.read_bytes())):
        header |= own_header
        for label, layout, digest in own_header["samples"]:
            arrays = unpack(layout, content)
            sample = StoredSample.of(arrays)
            text = ascii([(name, *form) for name, form in layout.items()])
            if checksum(text, sample.source) != digest:
                raise ValueError(f"a stored sample of {label!r} has changed")
            samples.append((label, sample))
            content = content[len(sample.source) :]
    return header, samples


def _records(data: memoryview) -> Iterator[tuple[dict[str, Any], memoryview]]:
    _, version, length, expected = _FILE_HEADER.unpack_from(data)
    if version != 2 or expected != xxh3_64(data[16:32]).intdigest():
        raise ValueError("its first bytes have changed")
    if length > len(data):
        raise ValueError("it ends early")
    data = data[_FILE_HEADER.size : length]  # Any further bytes were left by a killed writer.
    while data:
        n_text, n_fit, n_samples, expected = _RECORD_HEADER.unpack_from(data)
        found, body = xxh3_64(data[:24]), data[_RECORD_HEADER.size :]
        found.update(body[: n_text + n_fit])
        if found.intdigest() != expected:
            raise ValueError("a checksum does not match")
        yield json.loads(bytes(body[:n_text])), body[n_text + n_fit :][:n_samples]
        data = body[n_text + n_fit + n_samples :]
