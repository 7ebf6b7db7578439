"""Pairs of names that seem to be one person, or to share a misfiled sample."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skseqbio._types import Bools, Floats, Ints

# On average, or in one score, a pair must reach this share of what one person's samples score, and
# lie so many deviations above other pairs.
_MEAN_SHARE, _MEAN_DEVIATIONS = 0.88, 2.5
_SINGLE_SHARE, _SINGLE_DEVIATIONS = 0.75, 4.5
_FEWEST_FOR_A_MEAN = 3
#: Where genuine scores stand out by less, a mistake cannot be told from a lookalike.
_GENUINE_DEVIATIONS = 2.0
#: Suspects are left out of the calibration, and many would hide real lookalikes from it.
_MOST_SUSPECTS = 3
_USUAL_N_PAIRS = 100  # Among more, the closest pair is closer by chance.


class Suspicion(NamedTuple):
    """How two people usually score, and how one person does."""

    centre: float
    deviation: float
    genuine: float | None
    #: What would be left of the deviation without one whole pair's scores.
    narrowing: float

    def among(self, pairs: Ints, scores: Floats, n_people: int) -> list[tuple[int, int]]:
        """The suspects among scored pairs of people's numbers, which have shape (n_scores, 2)."""
        if not len(scores) or self.genuine is None or self.genuine < self._at(_GENUINE_DEVIATIONS):
            return []
        distinct, which = np.unique(np.sort(pairs), axis=0, return_inverse=True)
        counts, highest = np.bincount(which.ravel()), np.full(len(distinct), -np.inf)
        means = np.bincount(which.ravel(), scores) / counts
        np.maximum.at(highest, which.ravel(), scores)

        by_chance = max(ndtri(1 / _USUAL_N_PAIRS) - ndtri(1 / n_people**2), 0)
        mean_bar = max(_MEAN_SHARE * self.genuine, self._at(_MEAN_DEVIATIONS + 2 * by_chance))
        outlying = self.centre + (_SINGLE_DEVIATIONS + 2 * by_chance) * self.deviation
        single_bar = max(_SINGLE_SHARE * self.genuine, outlying)
        is_suspect = ((means >= mean_bar) & (counts >= _FEWEST_FOR_A_MEAN)) | (
            highest >= single_bar
        )
        worst_first = distinct[is_suspect][np.argsort(-highest[is_suspect])]
        return [(first, second) for first, second in worst_first[:_MOST_SUSPECTS].tolist()]

    def _at(self, n_deviations: float) -> float:
        return self.centre + n_deviations * self.narrowing * self.deviation


def are_among(pairs: Ints, chosen: Iterable[tuple[int, int]]) -> Bools:
    """Which of the pairs, in either order, are chosen."""
    codes = [min(pair) * 2**32 + max(pair) for pair in chosen]
    return np.isin(pairs.min(axis=1) * 2**32 + pairs.max(axis=1), codes)
