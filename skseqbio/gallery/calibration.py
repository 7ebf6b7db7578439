"""The threshold that keeps a false accept rate."""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from skseqbio._types import Floats
from skseqbio.gallery.people import FEWEST_PEOPLE
from skseqbio.gallery.trials import Trials, fisher_z

MOST_PEOPLE_TESTED = 1000
#: How many strangers, of as many as the gallery knows people, the rate must let pass. Below one,
#: the threshold is extrapolated; below this, that was not measured to hold.
_FEWEST_EXPECTED = 0.25
#: With this many, the enrolled people's own scores show the rate, and nothing is extrapolated.
_AMPLY_EXPECTED = 2
#: A score must be this far from the usual stranger's toward the usual genuine one, and further
#: where people are few. More refuses more forgers, and more of one's own people on another day.
_GENUINE_SHARE, _GENUINE_SHARE_IF_FEW = 0.39, 0.55
# Degrees of freedom for each person tested, by how many deviations the genuine scores stand out.
# Where they stand far out, their own bar backs this one, and fewer would only refuse more people.
_STANDING_OUT, _FREEDOM_EACH = (5, 7), (1.4, 5)
_MOST_FREEDOM = 20  # However many people there are, lookalikes outnumber a Gaussian's.


class Closest(NamedTuple):
    """The best scores against someone else, of enrolled people whom the model has not seen."""

    scores: Floats
    n_people: int


def people_needed(false_accept_rate: float) -> int:
    """The fewest people from whom this rate can be kept."""
    return max(FEWEST_PEOPLE, ceil(round(_FEWEST_EXPECTED / false_accept_rate, 9)))


def threshold_for(trials: Trials, closest: Closest, n_enrolled: int, rate: float) -> float:
    """The lowest score to accept, so that a stranger matches nobody, but for this rate.

    The rate is a ceiling, so this is the highest of the bars that the evidence sets.
    """
    bars = []
    if trials.genuine is not None:
        usual = np.tanh(trials.mean)
        share = _GENUINE_SHARE + _GENUINE_SHARE_IF_FEW / trials.n_people
        bars.append(usual + share * (trials.genuine - usual))
    # One person's samples pass or fail together, and the next stranger may beat them all.
    if (spare := rate - 1 / (closest.n_people + 1)) > 0:
        spare = max(spare - np.sqrt(rate / closest.n_people), 0)  # Less its standard error.
        bars.append(float(np.quantile(closest.scores, 1 - spare, method="higher")))
    if rate * closest.n_people < _AMPLY_EXPECTED:
        each = rate * min(trials.n_rivals / n_enrolled, 1)
        n_passing = int(each * trials.n_scores)
        bars.append(trials.tail[min(n_passing, len(trials.tail) - 1)])
        bars.append(_extrapolated(trials, each))
    return float(np.nextafter(max(bars), np.inf))


def _extrapolated(trials: Trials, share: float) -> float:
    """The score that this share of comparisons pass, by Student's t: few people say little."""
    n_people, deviation = trials.n_people, trials.deviation
    if trials.genuine is None:  # No second bar backs this one, so it is the strict textbook one.
        freedom, deviation = n_people - 1.0, deviation * np.sqrt(1 + 1 / n_people)
    else:
        standing_out = (fisher_z(trials.genuine) - trials.mean) / (deviation or 1)
        freedom = n_people * np.interp(standing_out, _STANDING_OUT, _FREEDOM_EACH)
    return np.tanh(trials.mean - deviation * stdtrit(min(freedom, _MOST_FREEDOM), share))
