"""A walk that takes little memory until it is used."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from skseqbio.gait.masks import as_masks
from skseqbio.gait.runs import Runs
from skseqbio.gait.tracking import Track, track_walker


class PackedWalk:
    """The masks of one walk, compressed without loss. ``np.asarray(walk)`` unpacks them.

    Cross-validation reads each walk in every fold. Unpacking is much faster than decoding the image
    files again, and the walker's track is computed only once.

    Parameters
    ----------
    masks : iterable of ndarray of bool, each of shape (height, width)
        At least one mask. They are compressed one at a time, so a generator saves memory.

    Attributes
    ----------
    shape : tuple of int
        ``(n_frames, height, width)``.
    video : str or None
        The file, if the walk is from a video.
    walker : int
        The number of the person in that video, from 1. People are told apart by when they appear,
        their clothes and their shape.

    Examples
    --------
    >>> walk = PackedWalk(np.ones((30, 240, 320), dtype=bool))
    >>> np.asarray(walk).shape, walk[0].shape
    ((30, 240, 320), (240, 320))
    """

    dtype = np.dtype(bool)
    ndim = 3
    video: str | None = None
    walker = 1
    _track: tuple[bytes, tuple[Any, ...]] | None = None

    def __init__(self, masks: Iterable[NDArray[np.bool_]]) -> None:
        self._frames: list[bytes] = []
        shapes = set()
        for mask in masks:
            shapes.add(mask.shape)
            self._frames.append(zlib.compress(np.packbits(mask).tobytes(), level=1))
        if [len(shape) for shape in shapes] != [2]:
            raise ValueError(
                f"A walk needs masks of one shape (height, width), but got {sorted(shapes)}."
            )
        self.shape: tuple[int, ...] = (len(self._frames), *shapes.pop())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("A PackedWalk cannot be read without a copy.")
        return self._unpack(self._frames).astype(dtype or bool, copy=False)

    def __len__(self) -> int:
        return len(self._frames)

    def __iter__(self) -> Iterator[NDArray[np.bool_]]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return self._unpack([self._frames[index]])[0]
        return np.asarray(self)[index]

    def __repr__(self) -> str:
        return f"<PackedWalk of shape {self.shape}>"

    def find_track(self) -> Track | None:
        """Where the walker is, as `SilhouetteCleaner` needs it; None if no frame shows one."""
        dtype = np.min_scalar_type(max(self.shape))
        if self._track is None:
            track = track_walker(as_masks(np.asarray(self), "The walk"))
            if track is not None:
                runs, other_fields = track.runs, track[1:]
                self._track = zlib.compress(np.array(runs, dtype).tobytes(), level=1), other_fields
            return track
        packed, other_fields = self._track
        columns = np.frombuffer(zlib.decompress(packed), dtype).reshape(4, -1)
        return Track(Runs(*columns.astype(np.intp)), *other_fields)

    def _unpack(self, frames: list[bytes]) -> NDArray[np.bool_]:
        _, height, width = self.shape
        packed = np.frombuffer(b"".join(map(zlib.decompress, frames)), dtype=np.uint8)
        bits = np.unpackbits(packed.reshape(len(frames), -1), axis=1, count=height * width)
        return bits.view(bool).reshape(-1, height, width)
