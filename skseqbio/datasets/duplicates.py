"""Find samples that are stored twice."""

import hashlib
from collections import defaultdict

import numpy as np

from skseqbio._samples import as_samples
from skseqbio._types import Samples


def find_duplicates(X: Samples) -> list[list[int]]:
    """Find the samples that are exact copies of each other.

    A test sample is trivial to identify if its copy is in the training set, so cross-validation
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
