"""How strangers score, measured on people who are held out of the fit."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from skseqbio._types import Floats
from skseqbio.evaluation.folds import deal_folds
from skseqbio.gallery.entries import Entry, by_person, evenly
from skseqbio.gallery.names import sorted_labels
from skseqbio.gallery.people import Pair, People
from skseqbio.gallery.suspects import Suspicion, are_among

#: Learns from the first entries, enrols the second, and scores the third. Its columns follow the
#: enrolled people's sorted labels.
Compare = Callable[[list[Entry], list[Entry], list[Entry]], Floats]

MOST_PROBES_EACH = 10
_MOST_PROBES, _TAIL_LENGTH = 200, 2000
_N_FOLDS = 5
# A background's people are tested against each other, which takes larger groups and more of them.
_N_GROUPS, _N_ROUNDS = 3, 3
#: The best scores of a pair that is one person are many of all, and about double their spread.
_BEST_ONLY_SPREAD = 0.5
_COMPARISON = np.dtype([("probe", int), ("person", int), ("score", float), ("is_unseen", bool)])


class Trials(NamedTuple):
    """The scores of held-out people against other people, and against themselves."""

    n_people: int
    n_scores: int
    n_rivals: float  #: Of how many people each score is the best.
    mean: float  #: This and the deviation are of their `fisher_z`.
    deviation: float
    tail: Floats  #: The highest scores, from the top down.
    genuine: float | None  #: The median score against oneself, if anyone has two samples.
    #: The factor that puts scores against people whom the model has not seen on the others' scale.
    newcomer_scale: float
    suspicion: Suspicion
    suspects: list[Pair]


def teachers_as_strangers(
    compare: Compare, teachers: list[Entry], *, is_one_to_one: bool, verbose: bool
) -> Trials:
    """For a model that learns from the enrolled people: some are held out at a time.

    Unless a score compares one probe with one person, only a probe's best score means anything.
    """
    own = by_person(teachers)
    labels = sorted_labels(own)
    # With fewer people, held-out pairs would be too few to judge newcomers by.
    n_folds = _N_FOLDS if len(labels) >= 2 * _N_FOLDS else len(labels)
    folds, tables = deal_folds([0] * len(labels), n_folds), []
    for fold in _progress(range(n_folds), verbose):
        held = {label: own[label] for label, at in zip(labels, folds, strict=True) if at == fold}
        rest = [entry for entry in teachers if entry.label not in held]
        probes = _probes(held.values())
        enrolled = rest + probes if is_one_to_one else rest
        scores = compare(rest, enrolled, probes)
        rows = _table(scores, probes, enrolled, labels)
        is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1, keepdims=True)
        tables.append(rows if is_one_to_one else rows[is_best.ravel()])
    table = np.concatenate(tables)

    probes = _probes(samples[-1:] for samples in own.values() if len(samples) > 1)
    digests = {(probe.label, probe.digest) for probe in probes}
    rest = [entry for entry in teachers if (entry.label, entry.digest) not in digests]
    known = _table(compare(rest, rest, probes), probes, rest, labels) if probes else table[:0]
    n_rivals = 1 if is_one_to_one else len(labels) * (1 - 1 / n_folds)
    return _summarise(table, known, labels, teachers, n_rivals)


def background_as_strangers(compare: Compare, teachers: list[Entry], verbose: bool) -> Trials:
    """For a model that learns from a background: some of it is enrolled, and probes the rest."""
    own, rng = by_person(teachers), np.random.default_rng(0)
    labels = sorted_labels(own)
    orders = (rng.permutation(len(labels)) for _ in range(_N_ROUNDS))
    groups = [group for order in orders for group in np.array_split(order, _N_GROUPS)]
    tables, known = [], []
    for group in _progress(groups, verbose):
        held = {labels[place]: own[labels[place]] for place in group}
        new, enrolled = [], []
        for samples in held.values():
            first, *others = (samples[index] for index in rng.permutation(len(samples)))
            new += [first] if others else []
            enrolled += others or [first]
        probes = new + _probes(by_person(enrolled).values())
        rest = [entry for entry in teachers if entry.label not in held]
        table = _table(compare(rest, enrolled, probes), probes, enrolled, labels)
        table["is_unseen"] = False
        tables.append(table)
        known.append(table[: len(new) * len(held)])
    return _summarise(np.concatenate(tables), np.concatenate(known), labels, teachers)


def fisher_z(scores: Any) -> Any:
    """Fisher's transformation, after which scores that end at 1 are nearer Gaussian."""
    return np.arctanh(np.clip(scores, -0.99, 0.99))


def _progress(folds: Sequence[Any], verbose: bool) -> Iterable[Any]:
    return tqdm(folds, "Calibrating", unit="fold", leave=False, disable=not verbose)


def _probes(people: Iterable[list[Entry]]) -> list[Entry]:
    return evenly([e for own in people for e in evenly(own, MOST_PROBES_EACH)], _MOST_PROBES)


def _table(scores: Floats, probes: list[Entry], enrolled: list[Entry], labels: list[Any]) -> Any:
    """A row for each comparison, probe by probe, with people by their place in ``labels``."""
    place = {label: number for number, label in enumerate(labels)}
    table = np.empty(scores.shape, _COMPARISON)
    table["probe"] = [[place[probe.label]] for probe in probes]
    table["person"] = [place[label] for label in sorted_labels(e.label for e in enrolled)]
    table["score"] = scores
    table["is_unseen"] = np.isin(table["person"], table["probe"][:, 0])
    return table.ravel()


def _summarise(
    table: Any, known: Any, labels: list[Any], teachers: list[Entry], n_rivals: float = 1
) -> Trials:
    own_scores = known["score"][(known["probe"] == known["person"]) & np.isfinite(known["score"])]
    genuine = float(np.median(own_scores)) if len(own_scores) else None
    table = table[table["probe"] != table["person"]]
    # A person who is impossible for a probe is no better a match than the probe's cohort.
    scores, is_unseen = np.nan_to_num(table["score"], neginf=0.0), table["is_unseen"]
    scale = 1.0
    if is_unseen.any():
        usual, unseen = (_high_score(scores[part]) for part in (~is_unseen, is_unseen))
        scale = usual / unseen if 0 < usual < unseen else 1.0
        scores[is_unseen] *= scale

    pairs = np.column_stack([table["probe"], table["person"]])
    narrowing = 1.0 if n_rivals == 1 else _BEST_ONLY_SPREAD
    suspicion = Suspicion(float(np.median(scores)), _robust_spread(scores), genuine, narrowing)
    suspects = suspicion.among(pairs, scores, len(labels))
    sharing = [(labels.index(a), labels.index(b)) for a, b in People(teachers).sharing_a_sample]
    is_fair = ~is_unseen & ~are_among(pairs, suspects + sharing)
    scores = scores[is_fair if is_fair.any() else ~is_unseen]
    return Trials(
        len(np.unique(table["probe"])),
        len(scores),
        n_rivals,
        float(fisher_z(scores).mean()),
        float(fisher_z(scores).std()),
        -np.sort(-scores)[:_TAIL_LENGTH],
        genuine,
        float(scale),
        suspicion,
        [(labels[first], labels[second]) for first, second in suspects],
    )


def _high_score(scores: Floats) -> float:
    return float(np.median(scores)) + 3 * _robust_spread(scores)


def _robust_spread(scores: Floats) -> float:
    """The standard deviation, were they Gaussian."""
    return float(np.ptp(np.quantile(scores, [0.16, 0.84]))) / 2
