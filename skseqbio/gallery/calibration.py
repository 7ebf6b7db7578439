"""The threshold that refuses strangers, set on enrolled people who stand in for them."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from skseqbio.gallery.entries import Entry, Label, as_input, sorted_labels
from skseqbio.gallery.matcher import Floats, Matcher

MIN_PEOPLE = 5
_N_FOLDS = 5


def samples_needed(false_accept_rate: float) -> int:
    """The fewest samples among which a rate this low could show."""
    return math.ceil(round(1 / false_accept_rate, 9)) - 1


def impostor_scores(learner: Any, entries: list[Entry], verbose: bool) -> Floats:
    """Each sample's best score in a gallery that was fitted without its person."""
    fold_of = {label: number % _N_FOLDS for number, label in enumerate(sorted_labels(entries))}
    folds = np.array([fold_of[entry.label] for entry in entries])
    best = np.empty(len(entries))
    for fold in tqdm(range(_N_FOLDS), "Calibrating", unit="fold", leave=False, disable=not verbose):
        matcher = Matcher(learner, [entries[i] for i in np.flatnonzero(folds != fold)])
        strangers = as_input([entries[i].parts for i in np.flatnonzero(folds == fold)])
        best[folds == fold] = matcher.scores(strangers).max(axis=1)
    # A probe that is impossible for everyone leads nobody.
    return np.maximum(best, 0)


def threshold_for(impostors: Floats, labels: list[Label], false_accept_rate: float) -> float:
    """The lowest score to accept, so that a new stranger passes at most at this rate on average.

    One person's samples succeed or fail together, so the evidence is counted in people. The n
    impostors and a new stranger share a budget of ``rate * (n + 1)`` people, and the stranger may
    take a whole one.
    """
    by_person = defaultdict(list)
    for label, score in zip(labels, impostors, strict=True):
        by_person[label].append(score)
    budget = round(false_accept_rate * (len(by_person) + 1), 9)
    if budget >= 1:
        order = np.argsort(-impostors)
        spent = np.cumsum([1 / len(by_person[labels[i]]) for i in order])
        n_accepted = np.searchsorted(spent[:-1], budget - 1 + 1e-9)
        highest_refused = impostors[order[n_accepted]]
    else:
        # With so few people, even the best impostor is beaten too often. Go beyond them, along an
        # exponential tail fitted to the upper half of each person's best score.
        peaks = np.sort([max(scores) for scores in by_person.values()])[::-1]
        half = len(peaks) // 2
        highest_refused = peaks[0] - (peaks[:half].mean() - peaks[half]) * math.log(budget)
    return float(np.nextafter(highest_refused, np.inf))
