"""The folds of ``evaluate``."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def assign_folds(
    y: Sequence[str], duplicates: list[list[int]], most_folds: int
) -> NDArray[np.intp]:
    """Deal each person's samples out to the folds in turn. A copy follows its original."""
    original = {index: group[0] for group in duplicates for index in group[1:]}
    dealt: Counter[str] = Counter()
    folds = np.empty(len(y), dtype=np.intp)
    for index, person in enumerate(y):
        if index in original:
            folds[index] = folds[original[index]]
        else:
            folds[index] = dealt[person] % most_folds
            dealt[person] += 1
    return folds
