"""Open-set evaluation of a gallery: learn from some people, then enrol and probe with others."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from tqdm.auto import trange

from skseqbio._samples import as_samples
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio._tables import aligned
from skseqbio._types import Bools, Floats, Ints, Samples
from skseqbio.evaluation.folds import deal_folds, take
from skseqbio.evaluation.metrics import equal_error_rate, probe_ranks, wilson_interval

_MIN_BACKGROUND = 5  # A gallery refuses a background of fewer people.


class Estimate(NamedTuple):
    """A rate, with its 95% confidence interval."""

    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.rate:.1%} ({self.low:.1%} to {self.high:.1%})"


class Figures(NamedTuple):
    """The rates on a set of probes. A rate that those probes cannot measure is None."""

    rank_1: Estimate | None
    equal_error_rate: Estimate | None  #: When each probe claims to be each enrolled person.
    named: Estimate | None  #: Enrolled people's probes that are accepted under the right name.
    strangers_accepted: Estimate | None


@dataclass(frozen=True)
class FieldReport:
    """The result of `evaluate_gallery`. Printing it gives a table.

    Attributes
    ----------
    figures : dict
        For each condition and for ``"all"``, over all draws: ``rank_1``, ``equal_error_rate``,
        ``named`` and ``strangers_accepted``. Each has a ``rate``, and the ``low`` and ``high`` end
        of a 95% interval that allows for correlation between one person's probes. The last two
        count only the draws whose gallery has a threshold, and are None if none has.
    draws : list
        The same figures for each draw, over all conditions.
    n_background, n_enrolled, n_strangers : int
        The number of people in each part of a draw.
    """

    figures: dict[Any, Figures]
    draws: list[Figures]
    n_background: int
    n_enrolled: int
    n_strangers: int

    def table(self) -> list[list[str]]:
        """The figures as rows of text, under a header."""
        header = ["Probes", "Rank-1", "Equal error rate", "Named", "Strangers accepted"]
        rows = [[name, *(rate or "-" for rate in own)] for name, own in self.figures.items()]
        return [header, *([str(cell) for cell in row] for row in rows)]

    def __str__(self) -> str:
        return "\n".join(aligned(self.table()))


class _Answers(NamedTuple):
    """A gallery's answers. Each array has one row per probe."""

    probe: Ints  #: The index in ``X``.
    is_enrolled: Bools
    is_rank_1: Bools
    is_accepted: Floats  #: Under any name: 1 or 0, or NaN if the gallery has no threshold.
    genuine: Floats
    impostor: Floats  #: The scores against everyone, with NaN for the probe's own person.


def evaluate_gallery(
    gallery: Any,  # A Gallery, which this package is not allowed to import.
    X: Samples,
    y: ArrayLike,
    *,
    enrolment: ArrayLike | None = None,
    conditions: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_background: int | None = None,
    n_enrolled: int | None = None,
    n_draws: int = 5,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool = False,
) -> FieldReport:
    """Measure how well a gallery names enrolled people and refuses strangers.

    Each draw divides the people at random into a background, enrolled people and strangers.

    Parameters
    ----------
    gallery : Gallery
        Only its pipeline and its false accept rate are used.
    X : list of samples
    y : array-like of shape (n_samples,)
    enrolment : array-like of bool, shape (n_samples,), optional
        The samples with which a person is enrolled; their other samples are probes. By default,
        every other sample or group. All samples of the background and of strangers are used.
    conditions : array-like of shape (n_samples,), optional
        The report has a row for each condition, such as "bag" or "indoors".
    groups : array-like of shape (n_samples,), optional
        A group, such as the walks of one video, is never both enrolled and a probe.
    n_background : int, optional
        By default a third of the people, or nobody if that is fewer than five.
    n_enrolled : int, optional
        By default two thirds of the other people. The rest are strangers.
    n_draws : int, default=5
    random_state : int, RandomState instance or None, default=0
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    FieldReport
    """
    labels, X = column_or_1d(y), as_samples(X)
    check_consistent_length(X, labels, enrolment, conditions, groups)
    is_enrolment = _enrolment_mask(labels, enrolment, groups)
    n_people = len(np.unique(labels))
    eligible = np.intersect1d(labels[is_enrolment], labels[~is_enrolment])
    if n_background is None:
        n_background = n_people // 3 if n_people // 3 >= _MIN_BACKGROUND else 0
    if n_enrolled is None:
        n_enrolled = min(max(2 * (n_people - n_background) // 3, 1), len(eligible))
    n_strangers = n_people - n_background - n_enrolled
    if not 0 < n_enrolled <= len(eligible) or n_background < 0 or n_strangers < 1 or n_draws < 1:
        raise ValueError(
            f"Of {n_people} people, {len(eligible)} have both a sample to enrol and another to "
            f"probe with. That is too few for {n_draws} draws of {n_enrolled or 1} "
            f"enrolled, {n_background} in the background, and a stranger."
        )

    steps, learner = split_stateless(gallery.pipeline)
    X, rng = apply_stateless(steps, X), check_random_state(random_state)
    draws = []
    for _ in trange(n_draws, desc="Draws", leave=False, disable=not verbose):
        is_known = np.isin(labels, rng.permutation(eligible)[:n_enrolled])
        in_background = np.isin(
            labels, rng.permutation(np.unique(labels[~is_known]))[:n_background]
        )
        to_enrol = is_known & is_enrolment
        fresh = type(gallery)(learner, gallery.false_accept_rate)
        if n_background:
            fresh.learn_background(take(X, np.flatnonzero(in_background)), labels[in_background])
        fresh.enroll(take(X, np.flatnonzero(to_enrol)), labels[to_enrol])
        draws.append(_ask(fresh, X, labels, np.flatnonzero(~in_background & ~to_enrol)))

    answers, figures = _Answers(*map(np.concatenate, zip(*draws, strict=True))), {}
    if conditions is not None:
        condition_of = column_or_1d(conditions)[answers.probe]
        for name in np.unique(condition_of).tolist():
            figures[name] = _figures(_Answers(*(a[condition_of == name] for a in answers)), labels)
    figures["all"] = _figures(answers, labels)
    by_draw = [_figures(draw, labels) for draw in draws]
    return FieldReport(figures, by_draw, n_background, n_enrolled, n_strangers)


def clustered_estimate(outcomes: Floats, people: ArrayLike, n_probes: int) -> Estimate:
    """The mean of outcomes of 0 or 1, with an interval that allows one person's to be correlated.

    It is Wilson's interval for the effective sample size ``rate * (1 - rate) / variance``, where
    the variance of the rate is estimated between people. That size is clipped to lie between the
    number of people and the number of distinct probes.
    """
    rate, owners = float(np.mean(outcomes)), np.unique(people, return_inverse=True)[1]
    residuals = np.bincount(owners, outcomes - rate) / len(outcomes)
    n_people = len(residuals)
    variance = residuals @ residuals * n_people / max(n_people - 1, 1)
    n_effective = rate * (1 - rate) / float(variance) if variance > 1e-12 else 0
    return Estimate(rate, *wilson_interval(rate, min(max(n_effective, n_people), n_probes)))


def _enrolment_mask(y: NDArray[Any], enrolment: Any, groups: Any) -> Bools:
    groups = None if groups is None else column_or_1d(groups)
    if enrolment is None:
        return deal_folds(y.tolist(), 2, groups) == 0  # Every other sample, or group, of a person.
    mask = column_or_1d(enrolment)
    if mask.dtype != bool:
        raise ValueError("enrolment must hold True or False for each sample.")
    if groups is not None and len(both := np.intersect1d(groups[mask], groups[~mask])):
        raise ValueError(
            f"{both[0]} would be both enrolled and a probe, which flatters the figures."
        )
    return mask


def _ask(gallery: Any, X: Any, y: NDArray[Any], probes: Ints) -> _Answers:
    scores, labels = gallery.scores(take(X, probes)), gallery.labels
    is_own = y[probes, None] == np.array(labels)
    accepted = np.nan if gallery.threshold is None else gallery.accepts(scores.max(axis=1))
    return _Answers(
        probes,
        is_own.any(axis=1),
        probe_ranks(y[probes], scores, labels) == 1,
        accepted * np.ones(len(probes)),
        scores.max(axis=1, where=is_own, initial=-np.inf),
        np.where(is_own, np.nan, scores),
    )


def _figures(answers: _Answers, y: NDArray[Any]) -> Figures:
    def estimate(outcomes: Floats, rows: Bools) -> Estimate | None:
        rows = rows & ~np.isnan(outcomes)
        if not rows.any():
            return None
        probes = answers.probe[rows]
        return clustered_estimate(outcomes[rows], y[probes], len(np.unique(probes)))

    known, impostor = answers.is_enrolled, answers.impostor[~np.isnan(answers.impostor)]
    equal_errors = None
    if known.any() and len(impostor):
        with warnings.catch_warnings():
            # At chance level, the scores can look like distances by accident.
            warnings.filterwarnings("ignore", "Most genuine scores lie below")
            rate, threshold = equal_error_rate(answers.genuine[known], impostor)
        # There are far fewer genuine scores than impostor scores, so they determine the interval.
        misses = estimate(1.0 * (answers.genuine < threshold), known)
        equal_errors = misses and Estimate(rate, min(misses.low, rate), max(misses.high, rate))
    return Figures(
        estimate(1.0 * answers.is_rank_1, known),
        equal_errors,
        estimate(answers.is_rank_1 * answers.is_accepted, known),
        estimate(answers.is_accepted, ~known),
    )
