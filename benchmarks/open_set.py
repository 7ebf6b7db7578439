"""Name enrolled people and refuse strangers, with a quarter of the people never enrolled.

python -m benchmarks.open_set [orl] [casia-a]
"""

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.real_data import unpacked
from skseqbio import Gallery, make_face_pipeline, make_gait_pipeline
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio.datasets import load_faces, load_silhouettes
from skseqbio.evaluation import open_set_curve, probe_ranks
from skseqbio.evaluation.folds import take

FALSE_ACCEPT_RATE = 0.05
# Each set's loader and recipe, and how many samples of each person are enrolled.
SETS = {
    "orl": (lambda: load_faces(unpacked("orl")), make_face_pipeline, 5),
    "casia-a": (lambda: load_silhouettes(unpacked("casia_a"), "*/00_*"), make_gait_pipeline, 3),
}


def draw(y: np.ndarray, n_enrolled: int, seed: int) -> np.ndarray:
    """A mask of the samples to enrol. All others, the strangers' included, are probes."""
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.unique(y))
    enrolled = np.zeros(len(y), dtype=bool)
    for person in people[len(people) // 4 :]:
        enrolled[rng.choice(np.flatnonzero(y == person), n_enrolled, replace=False)] = True
    return enrolled


def trials(learner, X, y: np.ndarray, n_enrolled: int, seeds: range) -> Iterator[list[float]]:
    """For each draw: strangers accepted, people accepted and named, rank 1, and the ceiling."""
    for seed in seeds:
        enrolled = draw(y, n_enrolled, seed)
        gallery = Gallery(learner, FALSE_ACCEPT_RATE)
        gallery.enroll(take(X, np.flatnonzero(enrolled)), y[enrolled])
        probes, truth = take(X, np.flatnonzero(~enrolled)), y[~enrolled]
        answers = np.array(gallery.identify(probes), dtype=object)
        known = np.isin(truth, gallery.labels)
        scores = gallery.scores(probes)
        curve = open_set_curve(truth, scores, gallery.labels)
        yield [
            np.mean([answer is not None for answer in answers[~known]]),
            np.mean(answers[known] == truth[known]),
            np.mean(probe_ranks(truth, scores, gallery.labels)[known] == 1),
            curve.identification_rate[curve.false_accept_rate <= FALSE_ACCEPT_RATE].max(),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=list(SETS), help=f"of {list(SETS)}")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--enrolled", type=int, help="samples of each person to enrol")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.draws)
    print(
        "| Set | Enrolled a person | Strangers accepted | Accepted and named | Rank 1 | Ceiling |"
    )
    print("|---|---|---|---|---|---|")
    for name in options.sets:
        load, make_recipe, n_enrolled = SETS[name]
        n_enrolled = options.enrolled or n_enrolled
        bunch = load()
        head, learner = split_stateless(make_recipe())
        X = apply_stateless(head, bunch.data)
        results = 100 * np.array(list(trials(learner, X, bunch.target, n_enrolled, seeds)))
        cells = [f"{r.mean():.1f} ({r.min():.0f}–{r.max():.0f})" for r in results.T]
        print(f"| {name} | {n_enrolled} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
