"""Names for the kinds of array."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

#: What estimators take as ``X``: a list or an array of samples, or a table with a series per row.
Samples = Iterable[Any] | ArrayLike
