"""How strangers score, and the threshold that keeps a false accept rate.

Known people play the strangers: each is scored against the other enrolled people, by a model that
has not learned from them.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit
from tqdm.auto import tqdm

from skseqbio._types import Floats
from skseqbio.gallery.cosine_scores import GROWTH, CosineScorer, is_large
from skseqbio.gallery.errors import GalleryTooSmallError
from skseqbio.gallery.lead_scores import LeadScorer
from skseqbio.gallery.people import (
    FEWEST_PEOPLE,
    Compare,
    People,
    Person,
    evenly,
    in_content_order,
    samples_and_owners,
)
from skseqbio.gallery.samples import checksum

Scorer = CosineScorer | LeadScorer

# The threshold's three tuned constants.
#: Of the Student's t that extrapolates. Fewer give a longer tail, which allows for more lookalikes.
_DEGREES_OF_FREEDOM = 14
#: The threshold is at least this share of the median genuine score. A higher value refuses more
#: imitators, and more of one's own people on another day.
_GENUINE_SHARE = 0.47
#: A background is rejected if the enrolled people are this unlikely to be drawn from its kind.
_MISMATCH_P_VALUE = 0.001

# A pair of people is reported where a score lies this far toward the median genuine one, and where
# genuine scores stand out by so many deviations: the first number if most of one person's samples
# score so, and the second if only some do. Lower values report lookalikes too.
_SUSPECT_SHARE, _SUSPECT_DEVIATIONS = 0.7, (5, 7)
_LEAST_DEVIATION = 0.01  # A classifier that only votes gives scores without any spread.

# Limits on the work.
_N_FOLDS, _N_FOLDS_IF_FEW = 5, 10
_MOST_PEOPLE_TESTED, _MOST_PROBES_PER_FOLD, _MOST_PROBES_EACH = 1000, 400, 10
_MOST_GENUINE, _MOST_GENUINE_EACH = 100, 3
#: With more enrolled people, five folds and one genuine score each suffice, and a smaller
#: background need not play strangers.
_FEW_PEOPLE = 30


def check_enough_people(people: People, rate: float) -> None:
    """Raise `GalleryTooSmallError` if the rate would have to be extrapolated too far."""
    if not people.enrolled:
        raise GalleryTooSmallError("The gallery is empty. Enrol someone first.")
    n_known = min(max(len(people.enrolled), len(people.background)), _MOST_PEOPLE_TESTED)
    if n_known < _people_needed(rate):
        raise GalleryTooSmallError(
            "The gallery is too small to calibrate, so it gives ranks only. Refusing strangers at "
            f"a false accept rate of {rate:g} takes {_people_needed(rate)} people, enrolled or as "
            f"a background; it can test {n_known}."
        )


class Result(NamedTuple):
    """How one sample scored as a stranger."""

    person: str  #: The id of its own person.
    match: str  #: The id of the best of its rivals, the people against whom it was scored.
    best: float
    n_rivals: int
    #: The mean and variance of its impostor scores, after Fisher's transformation.
    mean: float
    variance: float


@dataclass(frozen=True, eq=False)
class Trials:
    """The results of the samples that played strangers, and some genuine scores."""

    results: list[Result]
    genuine: list[float]
    #: What was tested: a checksum of a large gallery's model, the number of samples at the first
    #: test, and each person's key by their id.
    model: str
    n_samples_then: int
    keys: dict[str, str]

    def is_extended_by(self, later: "Trials") -> bool:
        """Whether a gallery has only grown a little, so that just its newcomers need testing."""
        has_everyone = self.model == later.model and self.keys.keys() <= later.keys.keys()
        return has_everyone and later.n_samples_then <= GROWTH * self.n_samples_then

    def threshold(self, people: People, rate: float, n_faces: int = 1) -> float:
        """The lowest score to accept, or `GalleryTooSmallError` if the rate cannot be kept.

        The rate is that of a probe with ``n_faces`` faces, of which any one may pass.
        """
        enrolled = [s for id_, s in self._by_person.items() if people.names[id_] is not None]
        background = [s for id_, s in self._by_person.items() if people.names[id_] is None]
        if len(enrolled + background) < 2:
            raise GalleryTooSmallError(
                "The gallery gives ranks only, because its people all have the same samples."
            )
        everyone, n_enrolled = enrolled + background, len(people.enrolled)
        # A real stranger meets more rivals than these did, and has that many more chances.
        share = np.mean([result.n_rivals for result in self.results]) / n_enrolled
        face_rate = rate / n_faces
        bound = conformal_bound(_best_scores(everyone), face_rate * min(share, 1))
        # Two lookalikes are each other's best match, so one such pair counts as two people.
        if face_rate * (len(everyone) + 1) < 2:
            bound = max(bound, student_bound(everyone, face_rate / n_enrolled, _DEGREES_OF_FREEDOM))
        p_value = _mismatch_p_value(enrolled, background) if background and enrolled[1:] else 1.0
        if p_value < _MISMATCH_P_VALUE and n_enrolled < _people_needed(rate):
            raise GalleryTooSmallError(
                "The gallery gives ranks only. Its enrolled people match each other far better "
                "than the background matches them, so it cannot stand for strangers. It may "
                "come from another camera, or two names may be one person. Give a background that "
                f"was recorded like the enrolled people, or enrol {_people_needed(rate)} people."
            )
        if p_value < max(rate, _MISMATCH_P_VALUE):
            # The background is in doubt, so the enrolled people alone must show the rate too.
            bound = max(bound, student_bound(enrolled, face_rate / n_enrolled, len(enrolled) - 1))
        if self.genuine:
            bound = max(bound, _GENUINE_SHARE * float(np.median(self.genuine)))
        return float(np.nextafter(bound, np.inf))

    @cached_property
    def suspects(self) -> list[tuple[str, str]]:
        """The ids of pairs who match as one person would. They still count for the threshold."""
        if not self.genuine or not self.results:
            return []
        scores = np.array([result.best for result in self.results])
        impostor = np.median(scores)
        deviation = max(np.median(abs(scores - impostor)) / ndtri(0.75), _LEAST_DEVIATION)
        gap = np.median(self.genuine) - impostor
        high = Counter(
            (person, match)
            for person, match, best, *_ in self.results
            if best >= impostor + _SUSPECT_SHARE * gap
        )
        if_most, if_some = _SUSPECT_DEVIATIONS
        return [
            (person, match)
            for (person, match), count in high.items()
            if gap > deviation * (if_most if 2 * count > len(self._by_person[person]) else if_some)
        ]

    @cached_property
    def _by_person(self) -> dict[str, list[Result]]:
        results: dict[str, list[Result]] = {}
        for result in self.results:
            results.setdefault(result.person, []).append(result)
        return results


def conformal_bound(scores: list[Floats], rate: float) -> float:
    """The hierarchical conformal bound of Lee, Barber and Willett (2023), from scores by person.

    A new person's sample exceeds it at most at this rate, whatever the distribution. That needs
    ``1 / rate - 1`` people. With fewer, the result is the highest score, which is not enough.
    """
    level = min((1 - rate) * (len(scores) + 1) / len(scores), 1)
    weights = np.concatenate([np.full(len(own), 1 / len(own)) for own in scores])
    return float(np.quantile(np.concatenate(scores), level, weights=weights, method="inverted_cdf"))


def student_bound(people: list[list[Result]], rate: float, degrees_of_freedom: int) -> float:
    """The score that one impostor comparison exceeds at this rate, if they follow Student's t."""
    mean = np.mean([np.mean([result.mean for result in own]) for own in people])
    variance = np.mean(
        [np.mean([r.variance + (r.mean - mean) ** 2 for r in own]) for own in people]
    )
    deviation = np.sqrt(variance * (1 + 1 / len(people)))
    return float(np.tanh(mean - deviation * stdtrit(degrees_of_freedom, rate)))


def run_trials(
    learner: Any, scorer: Scorer, people: People, earlier: Trials | None, verbose: bool
) -> Trials:
    """Let known people play the strangers, and score some samples against their own person."""
    enrolled, background = in_content_order(people.enrolled), people.background
    compare, tested = scorer.comparison(learner, people), enrolled
    trials = Trials([], [], "", len(people.entries), {p.id: p.key for p in enrolled})
    if isinstance(scorer, CosineScorer) and is_large(people):
        # The model stays as it is, so only those whom it has not seen can be tested.
        tested, model = scorer.unseen(enrolled), checksum(str(scorer.trained_on))
        trials = replace(trials, model=model)
        if earlier is not None and earlier.is_extended_by(trials):
            tested = [p for p in tested if earlier.keys.get(p.id) != trials.keys[p.id]]
            changed = {person.id for person in tested}
            results = [result for result in earlier.results if result.person not in changed]
            trials = replace(earlier, results=results, keys=trials.keys)

    folds = _folds(tested, _N_FOLDS_IF_FEW if len(enrolled) <= _FEW_PEOPLE else _N_FOLDS)
    if len(enrolled) <= max(len(background), _FEW_PEOPLE) and not is_large(people):
        folds += _folds(background, _N_FOLDS)
    results = list(trials.results)
    for fold in tqdm(folds, "Calibrating", unit="fold", leave=False, disable=not verbose):
        held_out = {person.id for person in fold}
        rivals = [person for person in enrolled if person.id not in held_out]
        probes, owners = samples_and_owners(_with_probes(fold, people))
        if rivals and probes:
            scores = compare(rivals, [p for p in background if p.id not in held_out], probes)
            scores = np.nan_to_num(scores, neginf=0.0)  # An impossible match is an ordinary one.
            for owner, row in zip(owners, scores, strict=True):
                # Of leads over other people, only the best one means anything.
                z = _fisher_z(row if isinstance(scorer, CosineScorer) else row.max(keepdims=True))
                best = fold[owner].id, rivals[row.argmax()].id, float(row.max())
                results.append(Result(*best, len(rivals), float(z.mean()), float(z.var())))
    genuine = trials.genuine or _genuine_scores(compare, tested, background)
    return replace(trials, results=results, genuine=genuine)


def _genuine_scores(
    compare: Compare, enrolled: list[Person], background: list[Person]
) -> list[float]:
    """The scores of some samples against their own person, each from a fit without it."""
    genuine = []
    able = evenly([person for person in enrolled if len(person.samples) > 1], _MOST_GENUINE)
    for turn in range(_MOST_GENUINE_EACH if len(able) <= _FEW_PEOPLE else 1):
        probes = {person.id: person.samples[turn] for person in able if person.samples[turn:]}
        if probes:
            rest = [
                p._replace(samples=[one for one in p.samples if one is not probes.get(p.id)])
                for p in enrolled
            ]
            scores = compare(rest, background, list(probes.values()))
            own = scores[:, [person.id in probes for person in rest]].diagonal()
            genuine += own[np.isfinite(own)].tolist()
    return genuine


def _best_scores(people: list[list[Result]]) -> list[Floats]:
    return [np.array([result.best for result in own]) for own in people]


def _folds(people: list[Person], n_folds: int) -> list[list[Person]]:
    people = evenly(people, _MOST_PEOPLE_TESTED)
    return [people[start::n_folds] for start in range(min(n_folds, len(people)))]


def _with_probes(fold: list[Person], people: People) -> list[Person]:
    """Some samples of each person. One that is enrolled under two names is no stranger's."""
    n_each = min(_MOST_PROBES_PER_FOLD // len(fold), _MOST_PROBES_EACH)
    own = ([s for s in person.samples if s.digest not in people.shared_samples] for person in fold)
    return [p._replace(samples=evenly(one, n_each)) for p, one in zip(fold, own, strict=True)]


def _mismatch_p_value(enrolled: list[list[Result]], background: list[list[Result]]) -> float:
    """A one-sided t test of whether enrolled people score higher as strangers than the background.

    They do when they share a camera or a place that the background lacks.
    """
    own, others = (
        [_fisher_z(best).mean() for best in _best_scores(group)] for group in (enrolled, background)
    )
    if len(others) < 2:
        return 1.0
    error = np.std(others, ddof=1) * np.sqrt(1 / len(own) + 1 / len(others))
    return float(stdtr(len(others) - 1, (np.mean(others) - np.mean(own)) / max(error, 1e-12)))


def _fisher_z(scores: Floats) -> Floats:
    """Fisher's transformation, after which scores that end at 1 are closer to Gaussian."""
    return np.arctanh(np.clip(scores, -0.999, 0.999))


def _people_needed(rate: float) -> int:
    """A quarter of the people that the conformal bound needs, and at least five."""
    return max(FEWEST_PEOPLE, ceil(round(0.25 / rate, 9)))
