"""Whole pipelines through stock scikit-learn, against release 0.2.0, on one thread.

python -m benchmarks.pipelines [--whole] [JOB ...]

Each side runs in a process of its own. The release comes from this clone's history.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline

from benchmarks.face_protocols import orl
from benchmarks.gait_protocols import hand_built_features, load_protocol
from benchmarks.tables import markdown
from benchmarks.timing import blas, one_thread, seconds
from skseqbio import (
    FactorialHMMClassifier,
    Gallery,
    HMMClassifier,
    PatchDCT,
    SaliencyScanpath,
    SilhouetteCleaner,
    make_face_pipeline,
    make_gait_pipeline,
)

RELEASE = "adab869"
ROOT = Path(__file__).parents[1]


def faces_by_hand():
    return make_pipeline(SaliencyScanpath(), PatchDCT(), HMMClassifier(random_state=0))


def walks_by_hand():
    hmm = FactorialHMMClassifier(random_state=0)
    return make_pipeline(SilhouetteCleaner(), hand_built_features(), hmm)


def faces():
    return orl().data, orl().target


def walks():
    return load_protocol("A-side")[:2]


#: Each pipeline, its data, and a grid over its states and coefficients.
CASES = {
    "Face recipe": (
        make_face_pipeline,
        faces,
        {"hmm__n_states": [48, 96], "dct__n_coefficients": [28, 40]},
    ),
    "Faces by hand": (
        faces_by_hand,
        faces,
        {"hmmclassifier__n_states": [5, 10], "patchdct__n_coefficients": [15, 21]},
    ),
    "Gait recipe": (
        make_gait_pipeline,
        walks,
        {"hmm__n_states": [2, 4], "whiten__shrinkage": [0.1, 0.3]},
    ),
    "Walks by hand": (
        walks_by_hand,
        walks,
        {"factorialhmmclassifier__n_states": [5, 10], "streamunion__wavelet__level": [2, 3]},
    ),
}


def fold(case):
    make, load, _ = CASES[case]
    X, y = load()
    return lambda: make().fit(X[1:], y[1:]).predict(X[:1])


def name_200_faces(n_saccades=None):
    X, y = faces()
    fitted = make_face_pipeline().set_params(scan__n_saccades=n_saccades).fit(X[::2], y[::2])
    return lambda: fitted.predict(X[1::2])


def fit_200_faces():
    X, y = faces()
    return lambda: faces_by_hand().fit(X[::2], y[::2])


def with_gallery(task, by_command=False):
    """Work on a saved gallery of 390 faces."""
    X, y = faces()
    folder = tempfile.TemporaryDirectory()
    saved, copy, photo = (Path(folder.name, name) for name in ("saved", "copy", "photo.png"))
    Gallery(make_face_pipeline()).enroll(X[:390], y[:390]).save(saved)
    Image.fromarray(X[-1]).save(photo)

    def work(folder=folder):
        file = shutil.copy(saved, copy) if task == "enroll" else saved
        if by_command:
            name = ["--name", "new"] if task == "enroll" else []
            command = [sys.executable, "-m", "skseqbio", task, file, photo, *name]
            subprocess.run(command, cwd=sys.path[0], check=True, capture_output=True)
        elif task == "enroll":
            Gallery.load(file).enroll(X[-1:], "new").save(file)
        else:
            Gallery.load(file).identify(X[-1:])

    return work


def show_help():
    command = [sys.executable, "-m", "skseqbio", "--help"]
    return lambda: subprocess.run(command, cwd=sys.path[0], check=True, capture_output=True)


#: Each prepares its data, and returns the work to time.
JOBS = {
    **{f"{case}, a fold": partial(fold, case) for case in CASES},
    "Face recipe, naming 200": name_200_faces,
    "The same from a quarter of the saccades": partial(name_200_faces, 0.25),
    "Faces by hand, fitting 200": fit_200_faces,
    "Gallery: load and identify": partial(with_gallery, "identify"),
    "Gallery: load, enrol and save": partial(with_gallery, "enroll"),
    "Command: identify": partial(with_gallery, "identify", by_command=True),
    "Command: enroll": partial(with_gallery, "enroll", by_command=True),
    "Command: help": show_help,
}


def whole_runs():
    """Seconds and accuracy of a stock grid search and of stock leave-one-out, on two workers."""
    for case, (make, load, grid) in CASES.items():
        X, y = load()
        start = time.perf_counter()
        best = GridSearchCV(make(), grid, cv=4, n_jobs=2).fit(X, y).best_score_
        middle = time.perf_counter()
        left_out = cross_val_score(make(), X, y, cv=LeaveOneOut(), n_jobs=2).mean()
        times = middle - start, time.perf_counter() - middle
        yield [case, *(f"{t:.0f} s, {x:.2%}" for t, x in zip(times, (best, left_out), strict=True))]


def time_here(names):
    """Up to five rounds of each job, and fewer of slow ones."""
    medians = []
    with one_thread():
        for name in names:
            work, times = JOBS[name](), []
            while len(times) < 5 and sum(times) < 8:
                times.append(seconds(work))
            medians.append(np.median(times))
    return medians


def time_with(source, names):
    """The seconds of each job, with the package that lies in ``source``."""
    code = (
        f"import sys; sys.path[:0] = {[str(source), str(ROOT)]!r}; "
        f"from benchmarks.pipelines import json, time_here; print(json.dumps(time_here({names!r})))"
    )
    return np.array(json.loads(subprocess.check_output([sys.executable, "-c", code])))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"of {list(JOBS)}")
    parser.add_argument("--whole", action="store_true", help="time whole searches instead")
    options = parser.parse_args()
    print(f"BLAS: {blas()}")
    if options.whole:
        for row in whole_runs():
            print("{}: GridSearchCV {}; LeaveOneOut {}".format(*row), flush=True)
    else:
        against_release(options.jobs)


def against_release(names):
    archive = subprocess.check_output(["git", "archive", RELEASE, "skseqbio"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as release, tarfile.open(fileobj=BytesIO(archive)) as tar:
        tar.extractall(release, filter="data")
        then, now = time_with(release, names), time_with(ROOT, names)
    rows = [[name, f"{b:.3g}", f"{a / b:.2f}"] for name, a, b in zip(names, then, now, strict=True)]
    print(markdown(["Job", "Seconds", "Times as fast as 0.2.0"], rows))


if __name__ == "__main__":
    main()
