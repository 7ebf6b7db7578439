"""Turn a gallery's scores into answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skseqbio._types import Floats
from skseqbio.gallery.labels import Label


class Match(NamedTuple):
    """An enrolled person, and a probe's score against them."""

    label: Label
    score: float


class Verdict(NamedTuple):
    """The answer to one claim. It is true only if the claim is accepted."""

    label: Label
    score: float
    accepted: bool

    def __bool__(self) -> bool:
        return self.accepted


class Verdicts(list[Verdict]):
    """A list that is true only if every claim is accepted, so ``if verify(...)`` is safe."""

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self)


def best_matches(scores: Floats, labels: list[Label], k: int) -> list[Match]:
    """The people with one probe's highest scores, the best first."""
    return [Match(labels[i], float(scores[i])) for i in np.argsort(-scores, kind="stable")[:k]]


def pooled(scores: Floats, groups: Sequence[Label]) -> Floats:
    """Each group's mean scores, in order of first appearance. Rows of ``-inf`` are left out."""
    rows: dict[Label, list[int]] = {group: [] for group in groups}
    for index in np.flatnonzero(np.isfinite(scores).any(axis=1)).tolist():
        rows[groups[index]].append(index)
    nobody = np.full(scores.shape[1], -np.inf)
    return np.array([scores[own].mean(axis=0) if own else nobody for own in rows.values()])
