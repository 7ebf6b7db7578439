"""Strangers accepted and own people named, in galleries of several sizes.

python -m benchmarks.open_set [rates] [foreign] [forgeries] [misfiled] [--draws N] [--seed N]
                              [--held-out] [--sets NAME ...] [--jobs N]

Libras and Handwriting, whose classes stand in for people, had no part in choosing the threshold's
constants. With --held-out only the second, fourth ... person of a set takes part.
"""

import argparse
import warnings
from collections import Counter
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from sklearn.pipeline import make_pipeline

from benchmarks import real_data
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
from skseqbio.evaluation import equal_error_rate
from skseqbio.evaluation.folds import take

FACES = {"ORL": "orl", "LFW": "lfw", "Caltech": "caltech_faces"}
SPLIT_SETS = {"Vowels": "japanese_vowels", "Libras": "libras", "Handwriting": "handwriting"}
WALKS = ("CASIA-A", "CASIA-C", "USF", "KTH")
#: For each set, the numbers of people who are enrolled and in the background.
GALLERIES = {
    "ORL": [(5, 0), (10, 0), (20, 0), (30, 0), (3, 15)],
    "ORL, two photos at 1%": [(25, 0)],
    "ORL, an HMM each": [(5, 0), (10, 0)],
    "Caltech": [(5, 0), (10, 0), (3, 6)],
    "LFW": [(5, 0), (10, 0), (25, 0), (3, 15)],
    "CASIA-A": [(5, 0), (10, 0), (3, 10)],
    "CASIA-C": [(5, 0), (10, 0), (20, 0), (3, 12)],
    "USF": [(5, 0), (10, 0), (25, 0), (3, 15)],
    "KTH": [(5, 0), (3, 5)],
    "Signers": [(5, 0), (10, 0), (3, 10)],
    "Keystrokes": [(5, 0), (10, 0), (25, 0), (3, 15)],
    "Activities": [(5, 0), (10, 0), (3, 7)],
    "Vowels": [(5, 0), (3, 5)],
    "Libras": [(5, 0), (10, 0), (3, 8)],
    "Handwriting": [(5, 0), (10, 0), (20, 0), (3, 12)],
}
#: The set of the enrolled people and strangers, and the other set that the gallery also knows.
FOREIGN = [
    ("Caltech", "ORL"),
    ("LFW", "ORL"),
    ("ORL", "LFW"),
    ("CASIA-A", "CASIA-C"),
    ("CASIA-C", "USF"),
    ("KTH", "CASIA-A"),
]


@cache
def features(name):
    """A pipeline's learning steps, the set's features and people, and which samples to enrol."""
    data_set, _, variant = name.partition(", ")
    X, y, is_enrolment = samples(data_set)
    if data_set not in [*FACES, *WALKS]:
        return SharedHMMClassifier(random_state=0), X, y, is_enrolment
    recipe = make_face_pipeline() if data_set in FACES else make_gait_pipeline()
    if variant == "an HMM each":
        recipe = make_pipeline(
            FaceNormalizer(), SaliencyScanpath(), PatchDCT(), HMMClassifier(random_state=0)
        )
    elif variant:
        is_enrolment = first_of_each(y, 2)
    return recipe[3:], recipe[:3].transform(X), y, is_enrolment


def samples(name):
    """A set's samples and people, and which samples to enrol."""
    if name in ("USF", "KTH"):
        X, y, conditions = usf() if name == "USF" else kth()
        return X, y, np.isin(conditions, ["gallery", "d1"])
    if name == "CASIA-C":
        walks = load_silhouettes(unpacked("casia_c"))
        return walks.data, walks.target, np.char.find(walks.names, "/fn") > 0
    if name in ("Keystrokes", "Activities"):
        return real_data.keystrokes() if name == "Keystrokes" else real_data.walking_windows()
    if name in SPLIT_SETS:
        X, y, X_later, y_later = real_data.sequence_split(SPLIT_SETS[name])
        return X + X_later, np.r_[y, y_later], np.arange(len(X + X_later)) < len(X)
    if name == "Signers":
        X, y = signatures(range(1, 21))
    elif name == "CASIA-A":
        X, y, _ = load_protocol("A-side")
    else:
        faces = load_faces(unpacked(FACES[name]))
        X, y = faces.data, faces.target
    return X, y, first_of_each(y, 2 if name in ("CASIA-A", "Caltech") else 5)


def first_of_each(y, count):
    seen = Counter()
    return np.array([seen.update([person]) or seen[person] <= count for person in y])


def shuffled_people(name, rng, held_out=False):
    """The people who have samples both to enrol and to probe with."""
    _, _, y, is_enrolment = features(name)
    able = np.intersect1d(y[is_enrolment], y[~is_enrolment])
    return rng.permutation(able[1::2] if held_out else able)


def chosen(name, people, only_enrolment=False):
    _, X, y, is_enrolment = features(name)
    rows = np.flatnonzero(np.isin(y, people) & (is_enrolment | (not only_enrolment)))
    return take(X, rows), y[rows]


def probe(gallery, name, enrolled, strangers):
    """The shares of strangers accepted, own people named, and own people ranked first.

    The first two are NaN if the gallery only ranks. The last number tells whether it has suspects.
    """
    _, X, y, is_enrolment = features(name)
    rows = np.flatnonzero(np.isin(y, [*enrolled, *strangers]) & ~is_enrolment)
    scores, is_own = gallery.scores(take(X, rows)), np.isin(y[rows], enrolled)
    is_first = np.array(gallery.labels)[scores.argmax(axis=1)] == y[rows]
    accepted = scores.max(axis=1) >= (threshold := gallery.threshold or np.inf)
    rates = np.array([accepted[~is_own].mean(), (accepted & is_first)[is_own].mean()])
    rates = rates if np.isfinite(threshold) else rates * np.nan
    return *rates, is_first[is_own].mean(), bool(gallery.suspects)


def measure(name, n_enrolled, n_background, n_draws=30, seed=0, held_out=False):
    """What `probe` gives for each draw of people, or None if the set has too few."""
    results = []
    for draw in range(n_draws):
        people = shuffled_people(name, np.random.default_rng([seed, draw]), held_out)
        enrolled, others, strangers = np.split(people, [n_enrolled, n_enrolled + n_background])
        if not len(strangers):
            return None
        gallery = Gallery(features(name)[0], 0.01 if "1%" in name else 0.05)
        if n_background:
            gallery.learn_background(*chosen(name, others, name == "Keystrokes"))
        gallery.enroll(*chosen(name, enrolled, only_enrolment=True))
        results.append(probe(gallery, name, enrolled, strangers))
    return np.array(results)


def measure_foreign(name, other, n_enrolled, as_background, n_draws=30, seed=0):
    """The same where the gallery also knows people of another set: twelve, or nine enrolled."""
    results = []
    for draw in range(n_draws):
        rng = np.random.default_rng([seed, draw])
        enrolled, strangers = np.split(shuffled_people(name, rng), [n_enrolled])
        gallery, others = Gallery(features(name)[0]), shuffled_people(other, rng)
        if as_background:
            gallery.learn_background(*chosen(other, others[:12]))
        else:
            X, y = chosen(other, others[:9], only_enrolment=True)
            gallery.enroll(X, np.char.add("other ", y.astype(str)))
        gallery.enroll(*chosen(name, enrolled, only_enrolment=True))
        results.append(probe(gallery, name, enrolled, strangers))
    return np.array(results)


def percent(shares):
    """The mean over the draws that have a figure."""
    return "–" if np.isnan(shares).all() else f"{100 * np.nanmean(shares):.1f}"


def rate_rows(name, options):
    ignore_expected_warnings()
    rows = []
    for sizes in GALLERIES[name]:
        results = measure(name, *sizes, options.draws, options.seed, options.held_out)
        if results is not None:
            accepted, *others = results.T
            worst = np.nanmax(accepted, keepdims=True)
            shares = [accepted, worst, *others, np.isnan(accepted)]
            rows.append([name, *sizes, *map(percent, shares)])
    return rows


def rates(options):
    rows = Parallel(options.jobs, "multiprocessing", batch_size=1)(
        delayed(rate_rows)(name, options) for name in options.sets
    )
    header = ["Set", "Enrolled", "Background", "Strangers accepted", "Worst draw", "Named"]
    header += ["Rank 1", "Report suspects", "Only rank"]
    return markdown(header, [row for own in rows for row in own])


def foreign_row(name, other, options):
    ignore_expected_warnings()
    row = [name, other]
    for case in [(3, True), (1, True), (1, False)]:
        accepted = measure_foreign(name, other, *case, options.draws, options.seed)[:, 0]
        row += [percent(np.isnan(accepted))] * (case[0] == 3) + [percent(accepted)]
    return row


def foreign(options):
    rows = Parallel(options.jobs, "multiprocessing", batch_size=1)(
        delayed(foreign_row)(*pair, options) for pair in FOREIGN
    )
    header = ["Enrolled and strangers", "Other set", "Three and its background: only rank"]
    header += ["Accepted by the rest", "One and its background", "One among nine of it"]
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


def forgeries(options):
    shares = np.mean([forgery_rates(options.seed + draw) for draw in range(5)], axis=0)
    header = ["Forgeries accepted", "Genuine accepted", "Equal error rate"]
    return markdown(header, [[f"{100 * share:.1f}" for share in shares]])


def with_a_mistake(mistake, seed, n_background=0):
    """In twelve people of ORL: whether a mistake between two is reported, and the others named."""
    learner, X, y, enrolment = features("ORL")
    people = np.random.default_rng(seed).permutation(np.unique(y))
    (first, second, *others), background = (
        people[:12],
        np.flatnonzero(np.isin(y, people[12:][:n_background])),
    )
    own, later = np.flatnonzero(y == first)[:5], np.flatnonzero(y == first)[5:]
    rows = np.flatnonzero(np.isin(y, [first, *others]) & enrolment)
    seconds = list(np.flatnonzero(y == second)[:5])
    seconds = {
        "None": seconds,
        "One photo in both folders": [*seconds, own[0]],
        "A photo in the wrong folder": [*seconds, later[0]],
        "One person under two names": later,
    }[mistake]
    gallery = Gallery(learner).enroll(take(X, rows), y[rows])
    gallery.enroll(take(X, seconds), second)
    if n_background:
        gallery.learn_background(take(X, background), y[background])
    probes = np.flatnonzero(np.isin(y, others) & ~enrolment)
    named = np.mean(np.array(gallery.identify(take(X, probes))) == y[probes])
    suspects = set(map(frozenset, gallery.suspects))
    return (
        frozenset([first, second]) in suspects,
        bool(suspects - {frozenset([first, second])}),
        named,
    )


def misfiled(options):
    mistakes = ["None", "One photo in both folders", "A photo in the wrong folder"]
    rows = []
    for mistake in [*mistakes, "One person under two names"]:
        shares = np.mean(
            [with_a_mistake(mistake, options.seed + n) for n in range(options.draws)], axis=0
        )
        rows.append([mistake, *(f"{100 * share:.0f}" for share in shares)])
    return markdown(["Mistake", "Reported", "Others reported", "Others named"], rows)


def ignore_expected_warnings():
    warnings.filterwarnings("ignore", "No face is in|These seem to be one person")


def main():
    tables = {table.__name__: table for table in (rates, foreign, forgeries, misfiled)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(tables), help=f"of {list(tables)}")
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--sets", nargs="+", default=list(GALLERIES), choices=list(GALLERIES))
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    ignore_expected_warnings()
    for name in options.tables:
        print(tables[name](options), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
