"""Estimate the threshold that keeps a gallery's false accept rate.

Known people stand in for strangers: each is held out, and scored against the other enrolled people
by a model that was not trained on them. docs/gallery.md derives the threshold from those scores.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit
from sklearn.base import BaseEstimator
from tqdm.auto import tqdm

from skseqbio._types import Floats
from skseqbio.gallery.people import (
    MIN_PEOPLE,
    People,
    Person,
    checksum,
    samples_and_owners,
    shuffled,
    subsample,
)
from skseqbio.gallery.scorers import MAX_GROWTH, CosineScorer, Scorer, SubsetScorer, is_large

#: Of the Student's t that extrapolates the impostor scores. Fewer degrees of freedom give a longer
#: tail, which allows for more lookalikes and raises the threshold.
_DEGREES_OF_FREEDOM = 14
#: The threshold is at least this fraction of the median genuine score. A higher value refuses more
#: imitators, but also more enrolled people who were recorded on another day.
_GENUINE_FRACTION = 0.47
#: Below this p-value, the background is too unlike the enrolled people to be used. A higher value
#: catches more backgrounds from another camera, but rejects more good ones.
_MISMATCH_P_VALUE = 0.001

#: Two names may be one person if an impostor score between them lies this far along the gap from
#: the median best impostor score to the median genuine score. A lower value reports lookalikes too.
_SUSPECT_FRACTION = 0.7
#: That gap must also be this many standard deviations of the best impostor scores, depending on
#: whether most or only some of the person's samples score so high.
_SUSPECT_GAP_IF_MOST, _SUSPECT_GAP_IF_SOME = 5, 7
_MIN_DEVIATION = 0.01  # A classifier that only votes gives scores without any spread.

# These limits trade the time that calibration takes against the precision of the threshold.
_N_FOLDS, _N_FOLDS_IF_FEW = 5, 10
_MAX_HELD_OUT_PEOPLE, _MAX_PROBES_PER_FOLD, _MAX_PROBES_PER_PERSON = 1000, 400, 10
_MAX_GENUINE_PEOPLE, _MAX_GENUINE_PER_PERSON = 100, 3
#: With more enrolled people than this, five folds and one genuine score per person are enough, and
#: a smaller background need not be held out.
_FEW_PEOPLE = 30


class GalleryTooSmallError(ValueError):
    """Too few suitable people are known to keep the false accept rate, so there are only ranks."""


class Trial(NamedTuple):
    """The impostor scores of one held-out sample."""

    person: str  #: The id of its own person.
    match: str  #: The id of the person against whom it scored best.
    best: float
    n_compared: int  #: The number of people against whom it was scored.
    #: The mean and the variance of its scores, after Fisher's transformation.
    mean: float
    variance: float


@dataclass(frozen=True, eq=False)
class Calibration:
    """Impostor and genuine scores, from which the threshold for any rate follows."""

    trials: list[Trial]
    genuine: list[float]
    #: A large gallery only adds trials for new people as long as its model is kept. So it records
    #: a checksum of the model, its number of samples at first, and each `Person.digest` by id.
    model: str
    n_samples_at_first: int
    digests: dict[str, str]

    def threshold(self, people: People, rate: float, n_faces: int) -> float:
        """The lowest score to accept from a probe with ``n_faces`` faces, of which any may pass."""
        enrolled = [own for id_, own in self._by_person.items() if people.names[id_] is not None]
        background = [own for id_, own in self._by_person.items() if people.names[id_] is None]
        everyone, n_enrolled = enrolled + background, len(people.enrolled)
        if len(everyone) < 2:
            raise GalleryTooSmallError(
                "The gallery gives ranks only, because its people all have the same samples."
            )
        p_value = _mismatch_p_value(enrolled, background)
        if p_value < _MISMATCH_P_VALUE and n_enrolled < _people_needed(rate):
            raise GalleryTooSmallError(
                "The gallery gives ranks only. Its enrolled people match each other far better "
                "than the background matches them, so it is unlike real strangers. It may come "
                "from another camera, or two names may be one person. Give a background that was "
                f"recorded like the enrolled people, or enrol {_people_needed(rate)} people."
            )
        face_rate = rate / n_faces
        # A real stranger is compared with more people than a held-out one, and has more chances.
        compared = np.mean([trial.n_compared for trial in self.trials]) / n_enrolled
        bounds = [conformal_bound(_best_scores(everyone), face_rate * min(compared, 1))]
        # Two lookalikes are each other's best match, so the conformal bound needs twice the people.
        if face_rate * (len(everyone) + 1) < 2:
            bounds.append(student_bound(everyone, face_rate / n_enrolled, _DEGREES_OF_FREEDOM))
        # If the background is in doubt, the rate must also hold for the enrolled people alone.
        if p_value < max(rate, _MISMATCH_P_VALUE):
            bounds.append(student_bound(enrolled, face_rate / n_enrolled, len(enrolled) - 1))
        if self.genuine:
            bounds.append(_GENUINE_FRACTION * float(np.median(self.genuine)))
        return float(np.nextafter(max(bounds), np.inf))

    @cached_property
    def suspects(self) -> list[tuple[str, str]]:
        """The ids of pairs who score like one person. They still count towards the threshold."""
        if not self.genuine or not self.trials:
            return []
        scores = np.array([trial.best for trial in self.trials])
        median = np.median(scores)
        deviation = max(np.median(abs(scores - median)) / ndtri(0.75), _MIN_DEVIATION)
        gap = np.median(self.genuine) - median
        high = [trial for trial in self.trials if trial.best >= median + _SUSPECT_FRACTION * gap]
        pairs = []
        for (person, match), count in Counter((t.person, t.match) for t in high).items():
            is_most = 2 * count > len(self._by_person[person])
            if gap > deviation * (_SUSPECT_GAP_IF_MOST if is_most else _SUSPECT_GAP_IF_SOME):
                pairs.append((person, match))
        return pairs

    @cached_property
    def _by_person(self) -> dict[str, list[Trial]]:
        trials: dict[str, list[Trial]] = {}
        for trial in self.trials:
            trials.setdefault(trial.person, []).append(trial)
        return trials


def can_calibrate(people: People) -> bool:
    """Whether there are enough people to hold some out, whatever the false accept rate."""
    n_known = max(len(people.enrolled), len(people.background))
    return bool(people.enrolled) and n_known >= MIN_PEOPLE


def check_enough_people(people: People, rate: float) -> None:
    """Raise `GalleryTooSmallError` if the threshold would have to be extrapolated too far."""
    if not people.enrolled:
        raise GalleryTooSmallError("The gallery is empty. Enrol someone first.")
    n_known = min(max(len(people.enrolled), len(people.background)), _MAX_HELD_OUT_PEOPLE)
    if n_known < _people_needed(rate):
        raise GalleryTooSmallError(
            "The gallery is too small to calibrate, so it gives ranks only. Refusing strangers at "
            f"a false accept rate of {rate:g} takes {_people_needed(rate)} people, enrolled or as "
            f"a background; it can test {n_known}."
        )


def calibrate(
    learner: BaseEstimator,
    scorer: Scorer,
    people: People,
    earlier: Calibration | None,
    verbose: bool,
) -> Calibration:
    """Collect the impostor scores of held-out people, and some genuine scores."""
    enrolled, background = shuffled(people.enrolled), people.background
    digests = {person.id: person.digest for person in enrolled}
    start, tested = Calibration([], [], "", len(people.entries), digests), enrolled
    if isinstance(scorer, CosineScorer) and is_large(people):
        # The model is not refitted, so only people whom it has not seen can be held out.
        seen = set().union(*scorer.trained_on)
        tested = [p for p in enrolled if seen.isdisjoint(s.digest for s in p.samples)]
        start = replace(start, model=checksum(str(scorer.trained_on)))
        if earlier is not None and _has_only_grown(earlier, start):
            tested = [p for p in tested if earlier.digests.get(p.id) != digests[p.id]]
            changed = {person.id for person in tested}
            kept = [trial for trial in earlier.trials if trial.person not in changed]
            start = replace(earlier, trials=kept, digests=digests)

    folds = _folds(tested, _N_FOLDS_IF_FEW if len(enrolled) <= _FEW_PEOPLE else _N_FOLDS)
    if len(enrolled) <= max(len(background), _FEW_PEOPLE) and not is_large(people):
        folds += _folds(background, _N_FOLDS)
    score, trials = scorer.for_subsets(learner, people), list(start.trials)
    for fold in tqdm(folds, "Calibrating", unit="fold", leave=False, disable=not verbose):
        held_out = {person.id for person in fold}
        others = [person for person in enrolled if person.id not in held_out]
        # A sample that is also enrolled under another name would not be a stranger's.
        n_each = min(_MAX_PROBES_PER_FOLD // len(fold), _MAX_PROBES_PER_PERSON)
        strangers = [person.excluding(people.shared_samples).limited_to(n_each) for person in fold]
        probes, owners = samples_and_owners(strangers)
        if not others or not probes:
            continue
        scores = score(others, [p for p in background if p.id not in held_out], probes)
        scores = np.nan_to_num(scores, neginf=0.0)  # Count an impossible match as an ordinary one.
        for owner, row in zip(owners, scores, strict=True):
            # Margins are relative to each other, so only the best one says anything.
            z = _fisher_z(row if isinstance(scorer, CosineScorer) else row.max(keepdims=True))
            best = fold[owner].id, others[row.argmax()].id, float(row.max())
            trials.append(Trial(*best, len(others), float(z.mean()), float(z.var())))
    genuine = start.genuine or _genuine_scores(score, tested, background)
    return replace(start, trials=trials, genuine=genuine)


def conformal_bound(scores: list[Floats], rate: float) -> float:
    """The hierarchical conformal bound of Lee, Barber and Willett (2023), from scores by person.

    A new person's sample exceeds it at most at this rate, whatever the distribution. That needs
    ``1 / rate - 1`` people. With fewer, the result is the highest score, which is too low.
    """
    level = min((1 - rate) * (len(scores) + 1) / len(scores), 1)
    weights = np.concatenate([np.full(len(own), 1 / len(own)) for own in scores])
    return float(np.quantile(np.concatenate(scores), level, weights=weights, method="inverted_cdf"))


def student_bound(people: list[list[Trial]], rate: float, degrees_of_freedom: int) -> float:
    """The score that a single impostor score exceeds at this rate, from a Student's t fit."""
    mean = np.mean([np.mean([trial.mean for trial in own]) for own in people])
    variances = [np.mean([t.variance + (t.mean - mean) ** 2 for t in own]) for own in people]
    deviation = np.sqrt(np.mean(variances) * (1 + 1 / len(people)))
    return float(np.tanh(mean - deviation * stdtrit(degrees_of_freedom, rate)))


def _has_only_grown(earlier: Calibration, later: Calibration) -> bool:
    """Whether the model is the same, nobody was removed, and only a few samples were added."""
    is_superset = earlier.model == later.model and earlier.digests.keys() <= later.digests.keys()
    return is_superset and later.n_samples_at_first <= MAX_GROWTH * earlier.n_samples_at_first


def _genuine_scores(
    score: SubsetScorer, enrolled: list[Person], background: list[Person]
) -> list[float]:
    """Score some samples against their own person, each with a model that was fitted without it."""
    genuine = []
    chosen = subsample([p for p in enrolled if len(p.samples) > 1], _MAX_GENUINE_PEOPLE)
    for index in range(_MAX_GENUINE_PER_PERSON if len(chosen) <= _FEW_PEOPLE else 1):
        probes = {p.id: p.samples[index] for p in chosen if index < len(p.samples)}
        if probes:
            rest = [p.excluding({probes[p.id].digest}) if p.id in probes else p for p in enrolled]
            scores = score(rest, background, list(probes.values()))
            own = scores[:, [person.id in probes for person in rest]].diagonal()
            genuine += own[np.isfinite(own)].tolist()
    return genuine


def _best_scores(people: list[list[Trial]]) -> list[Floats]:
    return [np.array([trial.best for trial in own]) for own in people]


def _folds(people: list[Person], n_folds: int) -> list[list[Person]]:
    people = subsample(people, _MAX_HELD_OUT_PEOPLE)
    return [people[start::n_folds] for start in range(min(n_folds, len(people)))]


def _mismatch_p_value(enrolled: list[list[Trial]], background: list[list[Trial]]) -> float:
    """A one-sided t test of whether enrolled people's impostor scores exceed the background's.

    They do when the enrolled people share a camera or a place, and the background does not.
    """
    if len(enrolled) < 2 or len(background) < 2:
        return 1.0
    own = [_fisher_z(best).mean() for best in _best_scores(enrolled)]
    others = [_fisher_z(best).mean() for best in _best_scores(background)]
    error = np.std(others, ddof=1) * np.sqrt(1 / len(own) + 1 / len(others))
    return float(stdtr(len(others) - 1, (np.mean(others) - np.mean(own)) / max(error, 1e-12)))


def _fisher_z(scores: Floats) -> Floats:
    """Fisher's transformation, which makes scores that are bounded by 1 closer to Gaussian."""
    return np.arctanh(np.clip(scores, -0.999, 0.999))


def _people_needed(rate: float) -> int:
    """A quarter of the people that the conformal bound needs. Student's t makes up for the rest."""
    return max(MIN_PEOPLE, ceil(round(0.25 / rate, 9)))
