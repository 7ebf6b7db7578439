"""scikit-image's cascade for frontal faces, as a detector and as a graded score.

Its `Cascade` answers only yes or no. The summed votes of the same classifiers also tell which of
several framings suits a face best.
"""

from functools import cache
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

SIDE = 24  # Of the cascade's window, in pixels.

#: The bit that each block around the centre sets in a local binary pattern.
_BITS = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]], dtype=np.uint8)[..., None, None]


def detect(image: NDArray[Any]) -> list[tuple[float, float]]:
    """The row and column of each upright face that is about `SIDE` pixels wide.

    The cascade can scale its window, but rounds its features as it does, and so misses more faces
    than when the image is scaled.
    """
    if min(image.shape) <= SIDE:
        return []
    found = _cascade().detect_multi_scale(image, 2, 2, (SIDE, SIDE), (SIDE + 1, SIDE + 1), 1)
    return [(face["r"] + SIDE / 2, face["c"] + SIDE / 2) for face in found]


def likeness(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """How like a face each window of shape (n, SIDE, SIDE) is: about 45 for one, −25 for none."""
    rows, columns, votes = _classifiers()
    sums = np.tri(SIDE + 1, SIDE, -1, dtype=np.float32)
    integral = np.ascontiguousarray((sums @ windows @ sums.T).transpose(1, 2, 0))
    blocks = np.diff(np.diff(integral[rows[:, None], columns], axis=0), axis=1)
    patterns = ((blocks >= blocks[1, 1]) * _BITS).sum(axis=(0, 1), dtype=np.uint8)
    return votes.take(patterns + 256 * np.arange(len(votes))[:, None]).sum(axis=0)


@cache
def _cascade() -> Any:
    from skimage.feature import Cascade  # Slow to import, and cropped faces seldom need it.

    return Cascade(_file())


@cache
def _classifiers() -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """Each one's four row and column edges, as (4, n), and its vote for each pattern."""
    tree = ElementTree.parse(_file())
    rectangles, nodes, leaves = (
        np.array([str(element.text).split() for element in tree.iter(tag)], dtype)
        for tag, dtype in (("rect", int), ("internalNodes", np.int64), ("leafValues", np.float32))
    )
    left, top, width, height = rectangles[nodes[:, 2]].T
    takes_first_leaf = (nodes[:, 3:, None] >> np.arange(32) & 1).reshape(-1, 256)
    edges = np.arange(4)[:, None]
    votes = np.where(takes_first_leaf, leaves[:, :1], leaves[:, 1:])
    return top + edges * height, left + edges * width, votes


def _file() -> str:
    from skimage.data import lbp_frontal_face_cascade_filename

    return lbp_frontal_face_cascade_filename()
