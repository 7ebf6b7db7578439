"""A gallery of many generated people: opening, answering and enrolling.

python -m benchmarks.gallery_scale [face] [sequence] [--people N] [--alone]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.tables import markdown
from benchmarks.timing import once, one_thread, seconds
from skseqbio import Gallery, SharedHMMClassifier, make_face_pipeline
from skseqbio.datasets import make_faces, make_signatures

KINDS = {
    "face": (make_face_pipeline, make_faces),
    "sequence": (SharedHMMClassifier, make_signatures),
}


def measure(kind, n_people, has_background, file):
    recipe, generate = KINDS[kind]
    others, people = generate(40, 5, random_state=1), generate(n_people, 1)
    strangers, known = generate(500, 1, random_state=2).data, generate(200, 2)
    gallery = Gallery(recipe())
    if has_background:
        gallery.learn_background(others.data, others.target)
    building = once(lambda: gallery.enroll(people.data, people.target).save(file))
    probe = known.data[1:2]
    times = [
        building,
        once(lambda: Gallery.load(file).identify(probe)),
        once(lambda: Gallery.load(file).enroll(strangers[:1], "new").save(file)),
        seconds(lambda: gallery.identify(probe)),
    ]
    accepted = np.mean([answer is not None for answer in gallery.identify(strangers)])
    named = np.mean(gallery.identify(known.data[1::2]) == known.target[1::2])
    shares = (f"{100 * share:.1f}" for share in (accepted, named))
    return [kind, f"{file.stat().st_size / 1e6:.0f}", *(f"{t:.3g}" for t in times), *shares]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--alone", action="store_true", help="without a background")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, one_thread():
        rows = [
            measure(kind, options.people, not options.alone, Path(folder, kind))
            for kind in options.kinds
        ]
    times = ["Enrol all (s)", "Load and identify", "Load, enrol and save", "A further probe"]
    print(markdown(["Kind", "File (MB)", *times, "Strangers accepted", "Named"], rows))


if __name__ == "__main__":
    main()
