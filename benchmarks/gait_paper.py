"""The experiments of Chen et al., "Factorial HMM and parallel HMM for gait recognition".

    python -m benchmarks.gait_paper [--figures DIR]

CASIA-C stands in for CMU MoBo, and its backpack for MoBo's ball. As in the paper, frames are
cropped at one scale, and models are left-right with exemplars. We depart from it in these ways:

- In the oblique view each walker is scaled to one height, since their size changes as they walk.
- Our cleaner finds the body, and mirrors walks to face right.
- Training adds a frame at the mean distance to each state's rate, and a count to each row of moves.
- What it leaves open was set once: a 3 × 3 closing, two Haar levels, and a noise filter at 5%.
- Where a walk holds fewer cycles than it uses, all are used.

Trials share cycles, so McNemar's Z overstates the evidence. Four of the paper's 15 values of Z do
not follow from its counts: 0.0274 should be 2.4579, 6.6418 should be 7.1006, 0.7071 lacks the
correction, and the row of 2.2678 sums to 392 probes, not 320.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.gait_protocols import Split, load_protocol
from benchmarks.tables import markdown
from skseqbio import (
    FactorialHMMClassifier,
    HMMClassifier,
    ParallelHMMClassifier,
    SilhouetteCleaner,
    WalkStraightener,
)
from skseqbio.evaluation import CMSDisplay, cms_curve, mcnemar_test
from skseqbio.gait import split_cycles
from skseqbio.recipes.pipelines import make_gait_pipeline

METHODS = {
    "HMM(f)": (HMMClassifier, ["frieze"]),
    "HMM(w)": (HMMClassifier, ["wavelet"]),
    "HMM(c)": (HMMClassifier, ["frieze", "wavelet"]),
    "FHMM": (FactorialHMMClassifier, ["frieze", "wavelet"]),
    "PHMM": (ParallelHMMClassifier, ["frieze", "wavelet"]),
}
CASIA = ("A-side-opposite", "A-oblique-opposite")
SPEED = ("C-slow-fast", "C-fast-slow")
MOBO = (*SPEED, "C-slow-bag", "C-fast-bag")
N_ROUNDS = 4
#: The scale at which each camera's tallest walker fits 120 rows. In the oblique view a walker's
#: size changes by half with the distance, so there each is scaled to one height.
ZOOMS = {"A-side-opposite": 0.58, "A-oblique-opposite": None} | dict.fromkeys(MOBO, 0.75)
DEPARTURES = {
    "As above": {},
    "The other kind of scale": {"other_scale": True},
    "With `WalkStraightener`": {"straighten": True},
    "The training rates for every probe": {"alignment": "forward"},
    "The equal parts as the only path": {"alignment": "uniform"},
}

PAIRS = [("HMM(f)", "HMM(w)"), *(("FHMM", other) for other in METHODS if other != "FHMM")]
#: The paper's trials for each pair: both right, only the first, only the second, neither.
PUBLISHED = {
    "II": [
        (274, 26, 47, 28),
        (293, 18, 7, 57),
        (290, 25, 11, 49),
        (304, 14, 8, 49),
        (298, 14, 9, 54),
    ],
    "III": [
        (2500, 120, 112, 418),
        (2597, 137, 42, 374),
        (2586, 111, 15, 438),
        (2841, 35, 28, 246),
        (2717, 2, 1, 430),
    ],
    "IV": [
        (170, 78, 28, 44),
        (240, 80, 20, 52),
        (176, 80, 20, 44),
        (194, 42, 40, 44),
        (236, 18, 14, 52),
    ],
}


class Coded(NamedTuple):
    """A protocol's cycles as features, without and with FDEI."""

    features: dict[bool, list[dict]]
    person: np.ndarray
    walk: np.ndarray
    folds: list[Split]


class Trials(NamedTuple):
    """Who each probe is, and each method's scores."""

    truth: np.ndarray
    scores: dict[str, np.ndarray]
    classes: np.ndarray

    def answers(self, method: str) -> np.ndarray:
        return self.classes[self.scores[method].argmax(axis=1)]

    def curve(self, method: str) -> np.ndarray:
        return cms_curve(self.truth, self.scores[method], self.classes)


@cache
def coded(protocol: str, zoom: float | None, straighten: bool) -> Coded:
    walks, people, folds = load_protocol(protocol)
    cleaner = SilhouetteCleaner(size=(120, 95), zoom=zoom, closing=1)
    cycles, person, walk = split_cycles(cleaner.transform(walks), people)
    cycles = WalkStraightener().transform(cycles) if straighten else cycles
    with_fdei = make_gait_pipeline("paper")["features"]
    plain = make_gait_pipeline("paper")["features"].set_params(frieze__fdei="passthrough")
    features = {False: plain.transform(cycles), True: with_fdei.transform(cycles)}
    by_cycle = [tuple(np.flatnonzero(np.isin(walk, side)) for side in fold) for fold in folds]
    return Coded(features, person, walk, by_cycle)


def selections(cycles: np.ndarray, count: int) -> list[np.ndarray]:
    """Each way to take ``count`` cycles in a row, going round; all if there are no more."""
    if len(cycles) <= count:
        return [cycles]
    return [np.roll(cycles, -first)[:count] for first in range(len(cycles))]


def grouped(cycles: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    return [cycles[keys[cycles] == key] for key in np.unique(keys[cycles])]


def run(
    protocol: str, fdei: bool, n_train: int, n_test: int, *, repeated=False, departures=None
) -> Iterator[Trials]:
    """Train on ``n_train`` cycles of each person, and probe with ``n_test``.

    A probe is the first cycles of one walk. If ``repeated``, it is each selection of a person's
    test cycles instead, and the training cycles rotate for several rounds. With ``departures``
    from the paper's settings, only the FHMM runs.
    """
    changes = dict(departures or {})
    zoom = ZOOMS[protocol]
    if changes.pop("other_scale", False):
        zoom = None if zoom else ZOOMS["A-side-opposite"]
    data = coded(protocol, zoom, changes.pop("straighten", False))
    settings = make_gait_pipeline("paper")["hmm"].get_params()
    settings.update(n_states=7 if protocol in CASIA else 5, **changes)
    for train, test in data.folds:
        options = [selections(own, n_train) for own in grouped(train, data.person)]
        if repeated:
            probes = [one for own in grouped(test, data.person) for one in selections(own, n_test)]
        else:
            probes = [own[:n_test] for own in grouped(test, data.walk)]
        for turn in range(N_ROUNDS if repeated else 1):
            chosen = np.concatenate([own[turn % len(own)] for own in options])
            scores = {}
            for method in METHODS if departures is None else ["FHMM"]:
                kind, streams = METHODS[method]
                X = [{name: cycle[name] for name in streams} for cycle in data.features[fdei]]
                model = kind(**{k: v for k, v in settings.items() if k in kind().get_params()})
                model.fit([X[i] for i in chosen], data.person[chosen])
                by_cycle = dict(
                    zip(test, model.decision_function([X[i] for i in test]), strict=True)
                )
                scores[method] = np.array([sum(by_cycle[i] for i in probe) for probe in probes])
            yield Trials(data.person[[probe[0] for probe in probes]], scores, model.classes_)


def joined(parts: list[Trials]) -> Trials:
    """The trials of folds that have the same people."""
    scores = {
        method: np.vstack([part.scores[method] for part in parts]) for method in parts[0].scores
    }
    return Trials(np.concatenate([part.truth for part in parts]), scores, parts[0].classes)


def cycle_counts() -> str:
    rows = []
    for protocol in (*CASIA, *MOBO):
        data = coded(protocol, ZOOMS[protocol], False)
        trained = [min(len(own), 4) for fold in data.folds for own in grouped(fold[0], data.person)]
        probed = [min(len(own), 2) for fold in data.folds for own in grouped(fold[1], data.walk)]
        rows.append([protocol, len(probed), f"{np.mean(trained):.1f}", f"{np.mean(probed):.1f}"])
    return markdown(["", "Probes", "Training cycles (4 asked)", "Probe cycles (2 asked)"], rows)


def rank_table(results: dict[tuple[str, bool], Trials]) -> str:
    rows = [
        [
            protocol + ", FDEI" * fdei,
            *(" / ".join(f"{100 * rate:.1f}" for rate in trials.curve(m)[[0, 4]]) for m in METHODS),
        ]
        for (protocol, fdei), trials in results.items()
    ]
    return markdown(["Rank 1 / rank 5", *METHODS], rows)


def fhmm_accuracy(protocol: str, **departures) -> float:
    """Rank 1 in percent, with FDEI where the paper uses it."""
    trials = joined(list(run(protocol, protocol in CASIA, 4, 2, departures=departures)))
    return 100 * trials.curve("FHMM")[0]


def departure_table() -> str:
    rows = [
        [title, *(f"{fhmm_accuracy(name, **change):.1f}" for name in CASIA + MOBO)]
        for title, change in DEPARTURES.items()
    ]
    return markdown(["FHMM, rank 1", *CASIA, *MOBO], rows)


def mcnemar_table(title: str, protocols: tuple[str, ...], n_cycles: int) -> str:
    rows = [
        [f"{first} against {second}", " / ".join(map(str, counts))]
        for (first, second), counts in zip(PAIRS, PUBLISHED[title], strict=True)
    ]
    for fdei in (False, True):
        parts = [
            part
            for name in protocols
            for part in run(name, fdei, n_cycles, n_cycles, repeated=True)
        ]
        truth = np.concatenate([part.truth for part in parts])
        for row, pair in zip(rows, PAIRS, strict=True):
            answers = (np.concatenate([part.answers(method) for part in parts]) for method in pair)
            table, z, _, _ = mcnemar_test(truth, *answers)
            sign = "−" if table[0, 1] < table[1, 0] else "+"
            row += [" / ".join(map(str, table.ravel())), f"{sign}{z:.2f}"]
    return markdown([f"Table {title}", "Paper", "Here", "Z", "Here, FDEI", "Z"], rows)


def draw(results: dict[tuple[str, bool], Trials], protocols: tuple[str, ...], file: Path) -> None:
    figure = Figure(figsize=(1 + 2.6 * len(protocols), 5), layout="constrained")
    grid = figure.subplots(2, len(protocols), sharex=True, sharey=True)
    for row, fdei in zip(grid, (False, True), strict=True):
        for ax, protocol in zip(row, protocols, strict=True):
            for method in METHODS:
                CMSDisplay(results[protocol, fdei].curve(method), name=method).plot(ax, max_rank=10)
            ax.set(title=protocol + ", FDEI" * fdei, ylim=(0, 1.02))
            ax.get_legend().remove()
            ax.label_outer()
    figure.legend(grid[0, 0].get_lines(), METHODS, loc="outside lower center", ncols=len(METHODS))
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, help="A folder for the CMS curves.")
    folder = parser.parse_args().figures

    print(cycle_counts(), end="\n\n")
    results = {
        (protocol, fdei): joined(list(run(protocol, fdei, n_train=4, n_test=2)))
        for protocol in (*CASIA, *MOBO)
        for fdei in (False, True)
    }
    print(rank_table(results), end="\n\n")
    print(departure_table(), end="\n\n")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        draw(results, CASIA, folder / "gait-paper-casia-a.png")
        draw(results, MOBO, folder / "gait-paper-casia-c.png")
    for table in [("II", SPEED, 1), ("III", SPEED, 3), ("IV", CASIA, 2)]:
        print(mcnemar_table(*table), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
