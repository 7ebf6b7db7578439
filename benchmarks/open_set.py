"""Strangers accepted and own people named, in galleries of several sizes, at 5% asked.

python -m benchmarks.open_set [rates] [forgeries] [misfiled] [--draws N] [--seed N]
"""

import argparse
import warnings
from functools import cache

import numpy as np
from sklearn.pipeline import make_pipeline

from benchmarks.gait_protocols import kth, load_protocol, usf
from benchmarks.real_data import signatures, unpacked
from benchmarks.tables import markdown
from skseqbio import (
    FaceNormalizer,
    Gallery,
    HMMClassifier,
    PatchDCT,
    SaliencyScanpath,
    SharedHMMClassifier,
    make_face_pipeline,
    make_gait_pipeline,
)
from skseqbio.datasets import load_faces, load_silhouettes
from skseqbio.evaluation import equal_error_rate, evaluate_gallery
from skseqbio.evaluation.folds import take
from skseqbio.gallery.entries import turns

FACES = {"ORL": "orl", "LFW": "lfw", "Caltech": "caltech_faces"}
#: A set, the people enrolled, and those in the background.
GALLERIES = [
    *(("ORL", *sizes) for sizes in [(5, 0), (30, 0), (1, 15), (3, 15)]),
    *(("CASIA-C", *sizes) for sizes in [(5, 0), (1, 12), (3, 12), (3, 5)]),
    ("CASIA-A", 5, 0),
    ("Caltech", 5, 0),
    ("Signers", 5, 0),
    *(("ORL, an HMM each", *sizes) for sizes in [(5, 0), (10, 0)]),
    ("Signers, an HMM each", 10, 0),
    *(("LFW", *sizes) for sizes in [(5, 0), (30, 0), (3, 20)]),
    *(("USF", *sizes) for sizes in [(5, 0), (30, 0), (3, 20)]),
    *(("KTH", *sizes) for sizes in [(5, 0), (3, 5)]),
]


@cache
def features(name):
    """A pipeline's learning steps, and the set's features, people, conditions and enrolment."""
    data_set, _, variant = name.partition(", ")
    X, y, conditions, enrolled = samples(data_set)
    if data_set == "Signers":
        learner = (HMMClassifier if variant else SharedHMMClassifier)(random_state=0)
        return learner, X, y, conditions, conditions == enrolled
    recipe = make_face_pipeline() if data_set in FACES else make_gait_pipeline()
    if variant:
        recipe = make_pipeline(
            FaceNormalizer(), SaliencyScanpath(), PatchDCT(), HMMClassifier(random_state=0)
        )
    return recipe[3:], recipe[:3].transform(X), y, conditions, conditions == enrolled


def samples(name):
    """A set's samples, people and conditions, and the condition that is enrolled."""
    if name in ("USF", "KTH"):
        return (*usf(), "gallery") if name == "USF" else (*kth(), "d1")
    if name == "CASIA-C":
        walks = load_silhouettes(unpacked("casia_c"))
        return walks.data, walks.target, np.array([n.split("/")[1][:2] for n in walks.names]), "fn"
    if name == "Signers":
        X, y = signatures(range(1, 21))
    elif name == "CASIA-A":
        X, y, _ = load_protocol("A-side")
    else:
        faces = load_faces(unpacked(FACES[name]))
        X, y = faces.data, faces.target
    n_enrolled = 2 if name in ("CASIA-A", "Caltech") else 5
    return X, y, np.where(np.array(turns(y.tolist())) < n_enrolled, "first", "later"), "first"


def measure(name, n_enrolled, n_background, n_draws=10, seed=0, rate=0.05):
    learner, X, y, conditions, enrolment = features(name)
    sizes = {"n_enrolled": n_enrolled, "n_background": n_background, "n_draws": n_draws}
    return evaluate_gallery(
        Gallery(learner, rate),
        X,
        y,
        enrolment=enrolment,
        conditions=conditions,
        **sizes,
        random_state=seed,
    )


def rates(n_draws, seed):
    rows = []
    for sizes in GALLERIES:
        report = measure(*sizes, n_draws, seed)
        whole, bag = report.figures["all"], report.figures.get("fb")
        worst = max(draw.strangers_accepted.rate for draw in report.draws)
        shares = [whole.strangers_accepted.rate, worst, whole.named.rate, whole.rank_1.rate]
        cells = [f"{100 * share:.1f}" for share in shares]
        cells[2] += f" (bag {100 * bag.named.rate:.0f})" if bag and bag.named else ""
        rows.append([*sizes, *cells])
    header = [
        "Set",
        "Enrolled",
        "Background",
        "Strangers accepted",
        "Worst draw",
        "Named",
        "Rank 1",
    ]
    return markdown(header, rows)


def forgery_rates(seed=0):
    """Skilled forgeries accepted, genuine signatures accepted, and the equal error rate."""
    gallery = Gallery(SharedHMMClassifier(random_state=seed)).enroll(*signatures(range(1, 6)))
    genuine, forged = (
        [verdict.score for verdict in gallery.verify(*signatures(numbers))]
        for numbers in (range(6, 21), range(21, 41))
    )
    accepted = (gallery.accepts(scores).mean() for scores in (forged, genuine))
    return *accepted, equal_error_rate(genuine, forged).rate


def forgeries(n_draws, seed):
    shares = np.mean([forgery_rates(seed + draw) for draw in range(n_draws)], axis=0)
    header = ["Forgeries accepted", "Genuine accepted", "Equal error rate"]
    return markdown(header, [[f"{100 * share:.1f}" for share in shares]])


def with_a_mistake(mistake, seed, n_background=0):
    """In twelve people of ORL: whether a mistake between two is reported, and the others named."""
    learner, X, y, _, enrolment = features("ORL")
    people = np.random.default_rng(seed).permutation(np.unique(y))
    (first, second, *others), teachers = (
        people[:12],
        np.flatnonzero(np.isin(y, people[12:][:n_background])),
    )
    own, later = np.flatnonzero(y == first)[:5], np.flatnonzero(y == first)[5:]
    chosen = np.flatnonzero(np.isin(y, [first, *others]) & enrolment)
    seconds = list(np.flatnonzero(y == second)[:5])
    seconds = {
        "None": seconds,
        "One photo in both folders": [*seconds, own[0]],
        "A photo in the wrong folder": [*seconds, later[0]],
        "One person under two names": later,
    }[mistake]
    gallery = Gallery(learner).enroll(take(X, chosen), y[chosen])
    gallery.enroll(take(X, seconds), second)
    if n_background:
        gallery.learn_background(take(X, teachers), y[teachers])
    probes = np.flatnonzero(np.isin(y, others) & ~enrolment)
    named = np.mean(np.array(gallery.identify(take(X, probes))) == y[probes])
    suspects = set(map(frozenset, gallery.suspects))
    return (
        frozenset([first, second]) in suspects,
        bool(suspects - {frozenset([first, second])}),
        named,
    )


def misfiled(n_draws, seed):
    mistakes = ["None", "One photo in both folders", "A photo in the wrong folder"]
    rows = []
    for mistake in [*mistakes, "One person under two names"]:
        shares = np.mean([with_a_mistake(mistake, seed + draw) for draw in range(n_draws)], axis=0)
        rows.append([mistake, *(f"{100 * share:.0f}" for share in shares)])
    return markdown(["Mistake", "Reported", "Others reported", "Others named"], rows)


def main():
    tables = {table.__name__: table for table in (rates, forgeries, misfiled)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(tables), help=f"of {list(tables)}")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "No face is in|These seem to be one person")
    for name in options.tables:
        print(tables[name](options.draws, options.seed), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
