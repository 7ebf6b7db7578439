"""The gallery file: a skops archive that holds nothing but text, numbers and numeric arrays."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile

import numpy as np
import sklearn
from numpy.typing import NDArray

import skseqbio
from skseqbio._samples import Columns
from skseqbio.gallery.blueprint import build
from skseqbio.gallery.entries import Entry, Parts, as_input, as_label, as_parts
from skseqbio.gallery.errors import GalleryFileError

FORMAT = "skseqbio gallery"
VERSION = 1

# skops would also build scikit-learn estimators and NumPy functions; a gallery needs far less.
_TRUSTED_NODES = {
    ("DictNode", "builtins", "dict"),
    ("JsonNode", "builtins", "str"),
    ("ListNode", "builtins", "list"),
    ("NdArrayNode", "numpy", "ndarray"),
    ("TypeNode", "builtins", "str"),
}


@dataclass(frozen=True)
class Contents:
    """All that a gallery file holds."""

    blueprint: Any
    false_accept_rate: float
    entries: list[Entry]
    impostor_scores: NDArray[np.float64] | None
    columns: Columns


def encode(contents: Contents) -> bytes:
    """The bytes of a gallery file."""
    import skops.io  # Slow to import, as it loads every scikit-learn estimator.

    values = defaultdict(list)
    for entry in contents.entries:
        for part in entry.parts.values():
            values[part.dtype.name].append(part.ravel())
    scores = contents.impostor_scores
    header = {
        "written_with": _releases(),
        "pipeline": contents.blueprint,
        "false_accept_rate": contents.false_accept_rate,
        "impostor_scores": None if scores is None else scores.tolist(),
        "columns": contents.columns,
        "labels": [entry.label for entry in contents.entries],
        "samples": [
            {name: [part.dtype.name, part.shape] for name, part in entry.parts.items()}
            for entry in contents.entries
        ],
    }
    content = skops.io.dumps(
        {
            "format": FORMAT,
            "version": VERSION,
            "header": json.dumps(header),
            "values": {dtype: np.concatenate(parts) for dtype, parts in values.items()},
        }
    )
    # Should a later skops write what we refuse to read, fail before a good file is replaced.
    _audit(BytesIO(content), "The new file")
    return content


def read(path: Path) -> Contents:
    """Read and check a gallery file. Nothing in it runs."""
    import skops.io

    with path.open("rb") as file:
        try:
            _audit(file, path)
            return _decode(skops.io.load(file, trusted=[]))
        except GalleryFileError:
            raise
        # Damage surfaces as nearly any error of zipfile, json, NumPy or skops.
        except Exception as error:
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise GalleryFileError(
                f"{path} is damaged, or is not a gallery that this release can read: {cause}"
            ) from error


def _releases() -> dict[str, str]:
    return {"skseqbio": skseqbio.__version__, "scikit-learn": sklearn.__version__}


def _audit(file: BinaryIO, path: Path | str) -> None:
    """Check the version, then every type and size, before skops builds anything."""
    with ZipFile(file) as archive:
        if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed, and so could unpack to any size")
        schema = json.loads(archive.read("schema.json"))
        match schema:
            case {"content": {"format": {"content": name}, "version": {"content": number}}} if (
                json.loads(name) == FORMAT
            ):
                version = json.loads(number)
            case _:
                raise ValueError("it holds other data")
        if version > VERSION:
            raise GalleryFileError(
                f"{path} is a gallery of version {version}, from a newer release. "
                f"This one reads up to version {VERSION}: upgrade skseqbio."
            )
        if version < 1:
            raise ValueError(f"there is no version {version}")
        array_bytes = sum(archive.getinfo(name).file_size for name in _array_members(schema))
    if array_bytes > file.seek(0, 2):
        raise ValueError("its arrays are larger than the file")
    file.seek(0)


def _array_members(node: dict[str, Any]) -> list[str]:
    """The archive members that a node reads, provided that all under it is trusted."""
    loader, module, name = node["__loader__"], node["__module__"], node["__class__"]
    if (loader, module, name) not in _TRUSTED_NODES:
        raise ValueError(f"it holds a {module}.{name}, which is not trusted")
    if loader == "NdArrayNode":
        if node["type"] != "numpy":
            raise ValueError("it holds an array of objects, which is not trusted")
        return [node["file"]]
    children = node["content"] if loader == "ListNode" else []
    if loader == "DictNode":
        children = [node["key_types"], *node["content"].values()]
    return [member for child in children for member in _array_members(child)]


def _decode(payload: dict[str, Any]) -> Contents:
    header = json.loads(payload["header"])
    build(header["pipeline"])
    samples = _cut_samples(header["samples"], payload["values"])
    samples = as_parts(as_input(samples), None) if samples else []
    entries = [
        Entry(as_label(x), parts) for x, parts in zip(header["labels"], samples, strict=True)
    ]
    scores = header["impostor_scores"]
    # Another release may fit slightly other models, for which these scores would not hold.
    if scores is None or header["written_with"] != _releases():
        scores = None
    else:
        scores = np.array(scores, dtype=np.float64)
        if scores.shape != (len(entries),) or not np.isfinite(scores).all():
            raise ValueError("its calibration does not match its samples")
    columns = {stream: list(names) for stream, names in header["columns"].items()}
    return Contents(header["pipeline"], header["false_accept_rate"], entries, scores, columns)


def _cut_samples(layouts: list[dict[str, Any]], values: dict[str, NDArray[Any]]) -> list[Parts]:
    """Cut each sample's arrays from the flat array of their dtype."""
    used = dict.fromkeys(values, 0)
    samples: list[Parts] = [{} for _ in layouts]
    for sample, layout in zip(samples, layouts, strict=True):
        for name, (dtype, shape) in layout.items():
            if not all(isinstance(length, int) and length > 0 for length in shape):
                raise ValueError("a sample's shape is malformed")
            start, used[dtype] = used[dtype], used[dtype] + math.prod(shape)
            sample[name] = values[dtype][start : used[dtype]].reshape(shape)
    if any(values[dtype].shape != (count,) for dtype, count in used.items()):
        raise ValueError("its values do not match its list of samples")
    return samples
