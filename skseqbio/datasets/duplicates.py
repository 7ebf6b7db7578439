"""Find samples that are stored twice."""

import hashlib
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._samples import as_samples


def find_duplicates(X: Any) -> list[list[int]]:
    """Group the walks or images that are equal pixel for pixel.

    A copy in the training set makes its twin trivial to identify, so cross-validation on a set
    with duplicates overstates accuracy. Copies that were resized or compressed are not found.

    Parameters
    ----------
    X : list of array-like
        Walks, images or sequences.

    Returns
    -------
    list of list of int
        The indices of each group of two or more equal samples.

    Examples
    --------
    >>> find_duplicates([np.eye(2), np.ones((2, 2)), np.eye(2)])
    [[0, 2]]
    """
    groups = defaultdict(list)
    for index, sample in enumerate(as_samples(X)):
        array = np.asarray(sample)
        if array.ndim == 3 and array.shape[2] <= 4 and (array[..., :3] == array[..., :1]).all():
            array = array[..., 0]  # A grey image saved in colour.
        content = np.packbits(array) if array.dtype == bool else array
        groups[array.shape, array.dtype, hashlib.sha256(content.tobytes()).digest()].append(index)
    return [indices for indices in groups.values() if len(indices) > 1]


def joined_groups(groups: Any, duplicates: list[list[int]]) -> NDArray[Any]:
    """The samples' groups, of which those that hold copies of one sample are made one."""
    joined = np.array(groups)
    for copies in duplicates:
        joined[np.isin(joined, joined[copies])] = joined[copies[0]]
    return joined
