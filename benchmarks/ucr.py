"""Accuracy on 39 sets of the UCR archive beside published figures, and time beside MiniRocket.

python -m benchmarks.ucr [--seeds N] [--plot FILE]

The defaults were tuned on the first, third ... set in alphabetical order. The others are held out.
MiniRocket is timed only if aeon is installed, and only on sets of one length without gaps.
"""

import argparse
from importlib.util import find_spec

import numpy as np
import pandas as pd

from benchmarks.real_data import read_split, unpacked
from benchmarks.sequences import for_minirocket, minirocket
from benchmarks.tables import markdown
from benchmarks.timing import blas, once, one_thread
from skseqbio import SharedHMMClassifier

OURS, BEST = "SharedHMMClassifier", "HIVE-COTE 2"


def measure(name, n_seeds, times_minirocket=False):
    """Our mean accuracy, and the median seconds that we and MiniRocket take to fit and predict."""
    X_train, y_train, X_test, y_test = read_split(unpacked("ucr") / f"{name}.npz")
    is_regular = all(len(x) == len(X_train[0]) and np.isfinite(x).all() for x in X_train + X_test)
    entries = {OURS: (lambda seed: SharedHMMClassifier(random_state=seed), X_train, X_test)}
    if times_minirocket and is_regular:
        train, test = for_minirocket(X_train, X_test)
        minirocket(0).fit(train[::3], y_train[::3]).predict(test[:2])  # This compiles it.
        entries["MiniRocket"] = minirocket, train, test

    accuracies, seconds = {method: [] for method in entries}, {method: [] for method in entries}

    def run(method, seed):
        make, train, test = entries[method]
        accuracies[method].append(np.mean(make(seed).fit(train, y_train).predict(test) == y_test))

    for seed in range(n_seeds):
        for method in entries:
            seconds[method].append(once(lambda: run(method, seed)))  # noqa: B023
    ours, theirs = (np.median(seconds.get(method, np.nan)) for method in (OURS, "MiniRocket"))
    return {OURS: 100 * np.mean(accuracies[OURS]), "Seconds": ours, "Speed": theirs / ours}


def results(n_seeds, times_minirocket=False):
    """A row for each set, with the published accuracies and ours."""
    table = pd.read_csv(unpacked("ucr") / "published.csv", index_col=0)
    measured = [measure(name, n_seeds, times_minirocket) for name in table.index]
    table = table.join(pd.DataFrame(measured, table.index))
    return table.assign(is_held_out=np.arange(len(table)) % 2 == 1)


def report(table):
    methods = [OURS, BEST, "MultiRocket-Hydra"]
    speed = "Times as fast as MiniRocket"
    rows = [
        [name, *(f"{row[m]:.1f}" for m in methods), f"{row.Seconds:.2f}", f"{row.Speed:.2f}"]
        for name, row in table.iterrows()
    ]
    print(markdown(["Set", *methods, "Seconds", speed], rows), end="\n\n")
    held_out = table.is_held_out
    parts = {"Tuned on": table[~held_out], "Held out": table[held_out], "All": table}
    rows = [
        [
            f"{name} ({len(part)})",
            *(f"{part[method].mean():.1f}" for method in methods),
            f"{(part[BEST] - part[OURS]).max():.1f}",
            f"{np.exp(np.log(part.Speed).mean()):.2f}",
        ]
        for name, part in parts.items()
    ]
    print(markdown(["Sets", *methods, f"Worst loss to {BEST}", speed], rows))


def plot(table, path):
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(5.5, 5.5), layout="constrained")
    ax.axline((50, 50), slope=1, color="grey", linewidth=0.8)
    held_out = table.is_held_out
    ax.scatter(BEST, OURS, data=table[held_out], color="C0", label="Held out")
    ax.scatter(BEST, OURS, data=table[~held_out], c="none", edgecolors="C1", label="Tuned on")
    margins = table[OURS] - table[BEST]
    for name, height in [(margins.idxmax(), 7), (margins.idxmin(), -13)]:
        point = table.loc[name, BEST], table.loc[name, OURS]
        ax.annotate(name, point, (6, height), textcoords="offset points", size=8, ha="right")
    ax.set(xlabel=f"{BEST} (%)", ylabel=f"{OURS} (%)", xlim=(45, 102), ylim=(45, 102))
    ax.legend(loc="lower right")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--plot", help=f"where to save a scatter plot against {BEST}")
    options = parser.parse_args()
    print(f"BLAS: {blas()}")
    with one_thread():
        table = results(options.seeds, times_minirocket=bool(find_spec("aeon")))
    report(table)
    if options.plot:
        plot(table, options.plot)


if __name__ == "__main__":
    main()
