"""Which walks of one video are one person's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from skseqbio._samples import name_samples
from skseqbio._types import Floats
from skseqbio.gait import EdgeFrieze, SilhouetteCleaner, WalkStraightener
from skseqbio.gait.posture import ABOVE_FEET

#: Clothes that differ by more grey levels are another person's. Light alone changes them by less.
_OTHER_CLOTHES = 35
# A walk is also another person's if it lies this many times further from the rest than they lie
# from each other, and at least this far. Lower values would split real people.
_ODD_CLOTHES, _ODD_OUTLINE = (3.0, 15.0), (1.5, 0.6)


class Crossing(NamedTuple):
    """What a video shows of a walk beside its masks."""

    first_frame: int
    last_frame: int
    goes_right: bool
    clothes: Floats  #: The colours of the upper and the lower body.


def number_walkers(crossings: Sequence[Crossing], walks: Sequence[Any]) -> list[int]:
    """For each walk in order of time, its walker's number, from 1."""
    colours = np.reshape([crossing.clothes for crossing in crossings], (len(walks), -1))
    clothes = cdist(colours, colours, "chebyshev")
    walkers: list[list[int]] = []
    for index, crossing in enumerate(crossings):
        free = [own for own in walkers if crossings[own[-1]].last_frame < crossing.first_frame]
        own = min(free, key=lambda own: clothes[index, own].min(), default=[])
        if own and clothes[index, own].min() <= _OTHER_CLOTHES:
            own.append(index)
        else:
            walkers.append([index])
    for own in [own for own in walkers if len(own) > 2]:
        outlines = [_outline(walks[index]) for index in own]
        ways = [crossings[index].goes_right for index in own]
        odd = _odd_ones(clothes[np.ix_(own, own)], ways, *_ODD_CLOTHES)
        odd |= _odd_ones(cdist(outlines, outlines), ways, *_ODD_OUTLINE)
        walkers += [[own.pop(place)] for place in sorted(odd, reverse=True)]
    number_of = {index: number for number, own in enumerate(sorted(walkers), 1) for index in own}
    return [number_of[index] for index in range(len(walks))]


def main_walker(walkers: Sequence[int]) -> int | None:
    """The walker who crosses most often, unless two do."""
    (first, most), *others = Counter(walkers).most_common(2)
    return None if others and others[0][1] == most else first


def passers_by(X: Sequence[Any], labels: Sequence[Any]) -> list[int]:
    """The samples that have the label and the video of another person's walks."""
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


def _odd_ones(distances: Floats, ways: list[bool], ratio: float, least: float) -> set[int]:
    """The walks that lie far from all others. The way back looks different, so needs a peer."""
    odd = set()
    for index, way in enumerate(ways):
        rest = np.delete(np.arange(len(ways)), index)
        bar = max(least, ratio * distances[np.ix_(rest, rest)].max())
        if ways.count(way) > 1 and distances[index, rest].min() > bar:
            odd.add(index)
    return odd
