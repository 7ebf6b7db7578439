"""The protocol of the field: learn on some people, then enrol and probe others."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from tqdm.auto import trange

from skseqbio._samples import as_samples
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio._tables import aligned
from skseqbio._types import Bools, Floats
from skseqbio.evaluation.folds import deal_folds, take
from skseqbio.evaluation.intervals import Estimate, by_people
from skseqbio.evaluation.metrics import equal_error_rate, probe_ranks

ALL = "all"
_FEWEST_IN_A_BACKGROUND = 5


class Figures(NamedTuple):
    """The rates of some probes. One that they cannot show is None."""

    rank_1: Estimate | None
    equal_error_rate: Estimate | None  #: Of claims to be each enrolled person.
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
        of a 95% interval that allows for one person's probes being alike. The last two count
        only the draws whose gallery has a threshold, and are None if none has.
    draws : list
        The same figures for each draw, over all conditions.
    n_background, n_enrolled, n_strangers : int
        The people in each part of a draw.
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
    """What one probe of one draw got, or arrays of that."""

    probe: Any
    is_enrolled: Any
    is_first: Any  #: Whether its own person ranks first.
    is_accepted: Any  #: For anyone; NaN without a threshold.
    own_score: Any
    scores: Any  #: Against everyone, with NaN for its own person.


def evaluate_gallery(
    gallery: Any,
    X: Any,
    y: Any,
    *,
    enrolment: ArrayLike | None = None,
    conditions: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_background: int | None = None,
    n_enrolled: int | None = None,
    n_draws: int = 5,
    random_state: Any = 0,
    verbose: bool = False,
) -> FieldReport:
    """Deal the people at random into a background, enrolled people and strangers, and measure.

    Parameters
    ----------
    gallery : Gallery
        Gives the pipeline and the false accept rate. Its people play no part.
    X : list of samples
    y : array-like of shape (n_samples,)
    enrolment : array-like of bool, shape (n_samples,), optional
        The samples by which a person is enrolled; their others are probes. By default, every other
        sample or group. The background teaches with all its samples, and strangers probe with all.
    conditions : array-like of shape (n_samples,), optional
        The report has a row for each, such as "bag" or "indoors".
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
    y, X = column_or_1d(y), as_samples(X)
    check_consistent_length(X, y, enrolment, conditions, groups)
    is_enrolment = _enrolment(y, enrolment, None if groups is None else column_or_1d(groups))
    n_people, able = len(np.unique(y)), np.intersect1d(y[is_enrolment], y[~is_enrolment])
    if n_background is None:
        n_background = n_people // 3 if n_people // 3 >= _FEWEST_IN_A_BACKGROUND else 0
    if n_enrolled is None:
        n_enrolled = min(max(2 * (n_people - n_background) // 3, 1), len(able))
    n_strangers = n_people - n_background - n_enrolled
    if not 0 < n_enrolled <= len(able) or n_background < 0 or n_strangers < 1 or n_draws < 1:
        raise ValueError(
            f"Of {n_people} people, {len(able)} have both a sample to enrol and another to probe "
            f"with. That is too few for {n_draws} draws of {n_enrolled or 1} enrolled, "
            f"{n_background} in the background, and a stranger."
        )
    steps, learner = split_stateless(gallery.pipeline)
    X, rng = apply_stateless(steps, X), check_random_state(random_state)
    draws = []
    for _ in trange(n_draws, desc="Draws", leave=False, disable=not verbose):
        enrolled = np.isin(y, rng.permutation(able)[:n_enrolled])
        teaches = np.isin(y, rng.permutation(np.unique(y[~enrolled]))[:n_background])
        fresh = type(gallery)(learner, gallery.false_accept_rate)
        if n_background:
            fresh.learn_background(take(X, np.flatnonzero(teaches)), y[teaches])
        fresh.enroll(take(X, np.flatnonzero(enrolled & is_enrolment)), y[enrolled & is_enrolment])
        draws.append(_ask(fresh, X, y, np.flatnonzero(~teaches & ~(enrolled & is_enrolment))))
    answers = _Answers(*map(np.concatenate, zip(*draws, strict=True)))
    figures = {name: _figures(own, y) for name, own in _by_condition(answers, conditions)}
    each = [_figures(draw, y) for draw in draws]
    return FieldReport(figures, each, n_background, n_enrolled, n_strangers)


def _enrolment(y: NDArray[Any], enrolment: Any, groups: Any) -> Bools:
    if enrolment is None:
        return deal_folds(y.tolist(), 2, groups) == 0
    mask = column_or_1d(enrolment)
    if mask.dtype != bool:
        raise ValueError("enrolment must hold True or False for each sample.")
    if groups is not None and len(both := np.intersect1d(groups[mask], groups[~mask])):
        raise ValueError(
            f"{both[0]} would be both enrolled and a probe, which flatters the figures."
        )
    return mask


def _ask(gallery: Any, X: Any, y: NDArray[Any], probes: NDArray[np.intp]) -> _Answers:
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


def _by_condition(answers: _Answers, conditions: Any) -> Iterator[tuple[Any, _Answers]]:
    if conditions is not None:
        of_probe = column_or_1d(conditions)[answers.probe]
        for name in np.unique(of_probe).tolist():
            yield name, _Answers(*(values[of_probe == name] for values in answers))
    yield ALL, answers


def _figures(answers: _Answers, y: NDArray[Any]) -> Figures:
    def estimate(outcomes: Floats, rows: Bools) -> Estimate | None:
        rows = rows & ~np.isnan(outcomes)
        if not rows.any():
            return None
        probes = answers.probe[rows]
        return by_people(outcomes[rows], y[probes], len(np.unique(probes)))

    known, false_claims = answers.is_enrolled, answers.scores[~np.isnan(answers.scores)]
    equal_errors = None
    if known.any() and len(false_claims):
        with warnings.catch_warnings():
            # These are no distances. A condition at chance level may fall on either side of it.
            warnings.filterwarnings("ignore", "Most genuine scores lie below")
            rate, threshold = equal_error_rate(answers.own_score[known], false_claims)
        # The genuine claims are by far the fewer, and so set the width.
        misses = estimate(1.0 * (answers.own_score < threshold), known)
        equal_errors = misses and Estimate(rate, min(misses.low, rate), max(misses.high, rate))
    return Figures(
        estimate(1.0 * answers.is_first, known),
        equal_errors,
        estimate(answers.is_first * answers.is_accepted, known),
        estimate(answers.is_accepted, ~known),
    )
