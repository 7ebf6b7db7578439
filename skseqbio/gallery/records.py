"""The bytes of a gallery file: a head that says how long it is, and records of JSON and arrays."""

import json
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from skseqbio.gallery.errors import GalleryFileError

MAGIC, VERSION = b"skseqbio gallery", 2
_HEAD = struct.Struct("<16sQQ24xQ")  # magic, version, length, checksum of the rest
_SIZES = struct.Struct("<QQQ32xQ")  # of the text, the arrays and the samples; checksum
HEAD_LENGTH = _HEAD.size
_ALIGNMENT = 64
#: A longer file is mapped, and each sample is read and checked only when it is needed.
_MOST_READ_AT_ONCE = 2**28

Bytes = NDArray[np.uint8]


class Record(NamedTuple):
    """A record as read. The checksum covers all but the samples, which have their own."""

    header: dict[str, Any]
    arrays: Bytes
    samples: Bytes

    def fetch(self, place: Any) -> NDArray[Any]:
        """The array at a place that `NewRecord.store` gave."""
        start, dtype, shape, order = place
        return np.frombuffer(self.arrays, dtype, prod(shape), start).reshape(shape, order=order)


@dataclass
class NewRecord:
    """A record in the making."""

    arrays: list[Any] = field(default_factory=list)
    size: int = 0

    def store(self, array: NDArray[Any]) -> Any:
        """Take in an array, and give its place."""
        order: Any = "F" if array.flags.f_contiguous else "C"
        place = [self.size, array.dtype.str, array.shape, order]
        self.arrays += [array.ravel(order).view(np.uint8), _padding(array.nbytes)]
        self.size += array.nbytes + len(self.arrays[-1])
        return place

    def buffers(self, header: dict[str, Any], samples: list[Bytes]) -> list[Any]:
        """The record's bytes, in pieces."""
        text = json.dumps(header).encode()
        text += b" " * len(_padding(len(text)))
        pieces: list[Any] = [*samples, _padding(sum(map(len, samples)))]
        sizes = len(text), self.size, sum(map(len, pieces))
        checksum = _checksum(sizes, text, *self.arrays)
        return [_SIZES.pack(*sizes, checksum), text, *self.arrays, *pieces]


def head(length: int) -> bytes:
    """The first bytes of a file that is so long. Any further ones are a killed writer's."""
    return _HEAD.pack(MAGIC, VERSION, length, _checksum((VERSION, length)))


def read_records(file: BinaryIO) -> tuple[list[Record], int, bool]:
    """A file's records, its length, and whether all of it is in memory."""
    _, version, length, checksum = _HEAD.unpack(file.read(HEAD_LENGTH))
    if checksum != _checksum((version, length)):
        raise ValueError("its first bytes have changed")
    if version != VERSION:
        raise GalleryFileError(
            f"{file.name} is a gallery of version {version}, from a newer release. "
            f"This one reads up to version {VERSION}: upgrade skseqbio."
        )
    if length > os.fstat(file.fileno()).st_size:
        raise ValueError("it ends early")
    # Windows cannot replace a file that is mapped.
    is_whole = length <= _MOST_READ_AT_ONCE or os.name != "posix"
    file.seek(0)
    data = (
        np.fromfile(file, np.uint8, length) if is_whole else np.memmap(file, "u1", "r", 0, length)
    )
    return list(_records(np.asarray(data))), length, is_whole


def _records(data: Bytes) -> Iterator[Record]:
    start = HEAD_LENGTH
    while start < len(data):
        *sizes, checksum = _SIZES.unpack_from(data.data, start)
        ends = start + _SIZES.size + np.cumsum([0, *sizes])
        _, text, arrays, samples, _ = np.split(data, ends)
        if checksum != _checksum(tuple(sizes), text, arrays):
            raise ValueError("a checksum does not match")
        yield Record(json.loads(text.tobytes()), arrays, samples)
        start = int(ends[-1])


def _checksum(numbers: tuple[int, ...], *buffers: Any) -> int:
    checksum = xxh3_64(struct.pack(f"<{len(numbers)}Q", *numbers))
    for buffer in buffers:
        checksum.update(buffer)
    return checksum.intdigest()


def _padding(length: int) -> bytes:
    return bytes(-length % _ALIGNMENT)
