"""Tell which walks of a video are the same person's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from skseqbio._samples import name_samples
from skseqbio._types import Floats
from skseqbio.gait import EdgeFrieze, SilhouetteCleaner, WalkStraightener
from skseqbio.gait.posture import ABOVE_FEET

_MAX_CLOTHES_CHANGE = 35  # In grey levels. Light alone changes one person's clothes by less.
# A walk is an outlier, and so another person's, if its distance from the other walks exceeds both
# (this multiple of their largest distance, this minimum). Lower values would split one person.
_CLOTHES_OUTLIER, _OUTLINE_OUTLIER = (3.0, 15.0), (1.5, 0.6)


class Crossing(NamedTuple):
    """What a video shows of a walk, apart from its masks."""

    first_frame: int
    last_frame: int
    goes_right: bool
    clothes: Floats  #: The colours of the upper and the lower body.


def number_walkers(crossings: Sequence[Crossing], walks: Sequence[Any]) -> list[int]:
    """Number the people of a video from 1, and return each walk's number. Walks are in time order.

    A walk joins the person with the most similar clothes, among those who are not walking then.
    """
    colours = np.reshape([crossing.clothes for crossing in crossings], (len(walks), -1))
    clothes = cdist(colours, colours, "chebyshev")
    people: list[list[int]] = []  # The indices of each person's walks.
    for index, crossing in enumerate(crossings):
        free = [own for own in people if crossings[own[-1]].last_frame < crossing.first_frame]
        nearest = min(free, key=lambda own: clothes[index, own].min(), default=[])
        if nearest and clothes[index, nearest].min() <= _MAX_CLOTHES_CHANGE:
            nearest.append(index)
        else:
            people.append([index])
    for own in [own for own in people if len(own) > 2]:
        outlines = [_outline(walks[index]) for index in own]
        directions = [crossings[index].goes_right for index in own]
        outliers = _outliers(clothes[np.ix_(own, own)], directions, *_CLOTHES_OUTLIER)
        outliers |= _outliers(cdist(outlines, outlines), directions, *_OUTLINE_OUTLIER)
        people += [[own.pop(position)] for position in sorted(outliers, reverse=True)]
    number_of = {index: number for number, own in enumerate(sorted(people), 1) for index in own}
    return [number_of[index] for index in range(len(walks))]


def main_walker(walkers: Sequence[int]) -> int | None:
    """The walker who crosses most often, or None if there is a tie."""
    (first, most), *others = Counter(walkers).most_common(2)
    return None if others and others[0][1] == most else first


def passers_by(X: Sequence[Any], labels: Sequence[Any]) -> list[int]:
    """The indices of walks that share a video and a label with a more frequent walker's."""
    clips = defaultdict(list)
    for index, (sample, label) in enumerate(zip(X, labels, strict=True)):
        if getattr(sample, "video", None):
            clips[sample.video, label].append(index)
    others = []
    for own in clips.values():
        if (main := main_walker([X[index].walker for index in own])) is None:
            raise ValueError(
                f"{name_samples(own)} are walks of different people in one video, so it is unclear "
                "who is meant. Pass only one person's."
            )
        others += [index for index in own if X[index].walker != main]
    return others


def _outline(walk: Any) -> Floats:
    upright = WalkStraightener(smoothing=None).transform(SilhouetteCleaner().transform([walk]))
    return EdgeFrieze(0, ABOVE_FEET).transform(upright)[0].mean(axis=0)


def _outliers(distances: Floats, directions: list[bool], ratio: float, minimum: float) -> set[int]:
    """The walks that lie far from all the others.

    A person looks different on the way back, so the only walk in its direction is never an outlier.
    """
    outliers = set()
    for index, direction in enumerate(directions):
        rest = np.delete(np.arange(len(directions)), index)
        threshold = max(minimum, ratio * distances[np.ix_(rest, rest)].max())
        if directions.count(direction) > 1 and distances[index, rest].min() > threshold:
            outliers.add(index)
    return outliers
