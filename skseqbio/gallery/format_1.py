"""Read the files of release 0.1: a skops archive of text, numbers and numeric arrays."""

import json
import math
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile

from numpy.typing import NDArray

from skseqbio.gallery.entries import Entry, Parts, as_input, as_parts
from skseqbio.gallery.names import as_label

# skops would also build scikit-learn estimators and NumPy functions; a gallery needs far less.
_TRUSTED_NODES = {
    ("DictNode", "builtins", "dict"),
    ("JsonNode", "builtins", "str"),
    ("ListNode", "builtins", "list"),
    ("NdArrayNode", "numpy", "ndarray"),
    ("TypeNode", "builtins", "str"),
}


def read_format_1(file: BinaryIO) -> tuple[dict[str, Any], list[Entry]]:
    """The file's header and its samples."""
    import skops.io  # Slow to import, as it loads every scikit-learn estimator.

    _audit(file)
    payload = skops.io.load(file, trusted=[])
    if (payload["format"], payload["version"]) != ("skseqbio gallery", 1):
        raise ValueError("it holds other data")
    header = json.loads(payload["header"])
    samples = _cut_samples(header["samples"], payload["values"])
    samples = as_parts(as_input(samples), None) if samples else []
    labelled = zip(map(as_label, header["labels"]), samples, strict=True)
    return header, [Entry.of(label, parts) for label, parts in labelled]


def _audit(file: BinaryIO) -> None:
    """Check every type and size, before skops builds anything."""
    with ZipFile(file) as archive:
        if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed, and so could unpack to any size")
        schema = json.loads(archive.read("schema.json"))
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
