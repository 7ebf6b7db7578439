"""Confidence intervals of rates."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from skseqbio._types import Floats


class Estimate(NamedTuple):
    """A rate, with its 95% interval."""

    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.rate:.1%} ({self.low:.1%} to {self.high:.1%})"


def wilson(rate: float, n_trials: float, confidence_level: float = 0.95) -> tuple[float, float]:
    """Wilson's interval for a share of independent trials."""
    weight = ndtri((1 + confidence_level) / 2) ** 2 / n_trials
    half_width = np.sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    low, high = np.clip(
        (rate + weight / 2 + np.array([-half_width, half_width])) / (1 + weight), 0, 1
    )
    return float(low), float(high)


def by_people(outcomes: Floats, people: Any, n_probes: int) -> Estimate:
    """The mean of outcomes from 0 to 1, of which one person's tend to agree.

    The interval is Wilson's for as many independent trials as would vary so much: at least one for
    each person, and at most one for each distinct probe.
    """
    rate, owners = float(np.mean(outcomes)), np.unique(people, return_inverse=True)[1]
    surpluses = np.bincount(owners, outcomes - rate) / len(outcomes)
    variance = surpluses @ surpluses * len(surpluses) / max(len(surpluses) - 1, 1)
    n_trials = rate * (1 - rate) / float(variance) if variance > 1e-12 else 0
    return Estimate(rate, *wilson(rate, min(max(n_trials, len(surpluses)), n_probes)))
