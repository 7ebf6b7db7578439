"""Whole pipelines through stock scikit-learn, against release 0.1.0, on one thread.

python -m benchmarks.pipelines [JOB ...]

Each side runs in a process of its own. The release comes from this clone's history.
"""

import argparse
import json
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np

from benchmarks.face_protocols import orl
from benchmarks.tables import markdown
from benchmarks.timing import blas, one_thread, rounds
from skseqbio import make_face_pipeline

RELEASE = "fced2c8"
ROOT = Path(__file__).parents[1]


def face_fold():
    X, y = orl().data, orl().target
    return lambda: make_face_pipeline().fit(X[1:], y[1:]).predict(X[:1])


def name_200_faces(n_saccades=None):
    X, y = orl().data, orl().target
    fitted = make_face_pipeline().set_params(scan__n_saccades=n_saccades).fit(X[::2], y[::2])
    return lambda: fitted.predict(X[1::2])


def name_200_faces_from_a_quarter():
    return name_200_faces(0.25)


#: Each prepares its data, and returns the work to time.
JOBS = {job.__name__: job for job in (face_fold, name_200_faces, name_200_faces_from_a_quarter)}


def time_here(names):
    with one_thread():
        return [np.median(rounds({name: JOBS[name]()}, 5)[name]) for name in names]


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
    names = parser.parse_args().jobs
    archive = subprocess.check_output(["git", "archive", RELEASE, "skseqbio"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as release, tarfile.open(fileobj=BytesIO(archive)) as tar:
        tar.extractall(release, filter="data")
        then, now = time_with(release, names), time_with(ROOT, names)
    rows = [[name, f"{b:.3g}", f"{a / b:.1f}"] for name, a, b in zip(names, then, now, strict=True)]
    print(f"BLAS: {blas()}")
    print(markdown(["Job", "Seconds", "Times as fast as 0.1.0"], rows))


if __name__ == "__main__":
    main()
