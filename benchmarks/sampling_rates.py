"""How many probes a gallery names when they come at half or twice the enrolled sampling rate.

python -m benchmarks.sampling_rates

The files are written with a clock, and read back by the loader. A slower device is imitated in
three ways: with a filter before thinning; with SciPy's default Chebyshev filter, which also lowers
every value by 1.1%; and by dropping every other frame, which loses what happened in those frames.
A faster one is imitated by a cubic spline.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.signal import decimate

from benchmarks.real_data import signatures, walking_windows
from benchmarks.tables import markdown
from skseqbio import Gallery, SharedHMMClassifier
from skseqbio.datasets import load_sequences

#: Each device's share of the enrolled rate, and what it makes of a recording.
DEVICES = {
    "The same rate": (1, lambda x: x),
    "Twice": (2, lambda x: CubicSpline(range(len(x)), x)(np.arange(2 * len(x) - 1) / 2)),
    "Half, filtered": (0.5, lambda x: decimate(x - x[0], 2, ftype="fir", axis=0) + x[0]),
    "Half, filtered, 1% less gain": (0.5, lambda x: decimate(x, 2, axis=0)),
    "Half, frames dropped": (0.5, lambda x: x[::2]),
}


def protocol(name):
    """The rate, the samples to enrol with their people, and the probes with theirs."""
    if name == "Signers":
        return 100, signatures(range(1, 6)), signatures(range(6, 21))
    X, y, is_first = walking_windows()
    parts = (np.flatnonzero(part) for part in (is_first, ~is_first))
    return 50, *(([X[index] for index in part], y[part]) for part in parts)


def through_files(X, y, rate, device="The same rate"):
    """The samples as the loader reads them from the files of one of the `DEVICES`."""
    share, record = DEVICES[device]
    with tempfile.TemporaryDirectory() as folder:
        for number, (frames, person) in enumerate(zip(X, y, strict=True)):
            table = pd.DataFrame(record(frames)).add_prefix("c")
            table["time"] = table.index / (share * rate)
            Path(folder, str(person)).mkdir(exist_ok=True)
            table.to_csv(f"{folder}/{person}/{number}.csv", index=False)
        return load_sequences(folder)


def named(name, seed=0, with_clock=True, devices=DEVICES):
    """Percent of the probes that are named rightly, and that rank first, at each of the rates."""
    rate, enrolment, probes = protocol(name)
    enrolled = through_files(*enrolment, rate)
    gallery = Gallery(SharedHMMClassifier(random_state=seed)).enroll(enrolled.data, enrolled.target)
    results = []
    for device in devices:
        loaded = through_files(*probes, rate, device)
        scores = gallery.scores(loaded.data if with_clock else list(map(np.asarray, loaded.data)))
        is_first = np.array(gallery.labels)[scores.argmax(axis=1)] == loaded.target
        results.append([np.mean(is_first & gallery.accepts(scores.max(axis=1))), is_first.mean()])
    return 100 * np.array(results)


def main():
    warnings.simplefilter("ignore")
    rows = []
    for name in ("Signers", "Walking"):
        for label, with_clock in {"resampled": True, "as they are": False}.items():
            results = np.mean([named(name, seed, with_clock) for seed in range(3)], axis=0)
            rows.append([f"{name}, {label}", *("{:.1f}, {:.1f}".format(*own) for own in results)])
    print(markdown(["Probes: named, and first", *DEVICES], rows))


if __name__ == "__main__":
    main()
