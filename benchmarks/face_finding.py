"""Telling faces from other pictures, group photographs, and videos of faces.

python -m benchmarks.face_finding [crops] [groups] [videos] [speed]
"""

import os
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np

from benchmarks.face_protocols import orl, protocol
from benchmarks.face_scenes import SCENES, filmed, group_photo, save_video
from benchmarks.tables import markdown, print_chosen_tables
from skseqbio import FaceFinder, Gallery, make_face_pipeline
from skseqbio.datasets import extract_faces


def beside_faces():
    """Upright parts of Caltech's photographs that lie well to one side of the face."""
    rng, photos, parts = np.random.default_rng(0), protocol("Caltech")[0], []
    for photo, faces in zip(photos, FaceFinder().find_all(photos), strict=True):
        left, _, width, _ = max(faces, key=lambda face: face.box[2]).box
        sides = photo[:, : max(left - width // 4, 0)], photo[:, left + width + width // 4 :]
        for side in [side for side in sides if side.shape[1] >= 60] * 3:
            height = int(side.shape[1] * rng.uniform(0.9, 1.5))
            top = rng.integers(max(len(side) - height, 1))
            parts.append(side[top : top + height])
    return parts


def crops():
    sets = {
        "Parts of Caltech's photographs beside the face": beside_faces(),
        "ORL": orl().data,
        "LFW, cropped": protocol("LFW-cropped")[0],
        "LFW, whole": protocol("LFW-whole")[0],
    }
    if "SKSEQBIO_YALE" in os.environ:
        sets["Yale B, people 21 to 39"] = protocol("Light-check")[0]
    rows = []
    for name, pictures in sets.items():
        has_face = [np.isfinite(face).all() for face in FaceFinder().transform(pictures)]
        rows.append([name, len(pictures), f"{100 * np.mean(has_face):.1f}"])
    return markdown(["Pictures", "Number", "Taken for a face"], rows)


def _orl_people():
    """Each person's ten pictures."""
    return np.reshape(orl().data, (40, 10, 112, 92))


def groups(n_draws=8, n_photos=20):
    """Ten people of ORL are enrolled from five photographs each. The others are strangers."""
    people, rows = _orl_people(), []
    results = {n_faces: [] for n_faces in (1, 2, 4, 8)}
    for rng in np.random.default_rng(0).spawn(n_draws):
        enrolled, strangers = np.split(rng.permutation(40), [10])
        alone = [group_photo([face, None]) for face in np.concatenate(people[enrolled, :5])]
        gallery = Gallery(make_face_pipeline()).enroll(alone, enrolled.repeat(5))
        for n_faces, outcomes in results.items():
            for claim in rng.choice(enrolled, n_photos):
                others = list(
                    people[rng.choice(strangers, n_faces, replace=False), rng.integers(10)]
                )
                with_own = [people[claim, rng.integers(5, 10)], *others[1:]]
                photos = [
                    group_photo([*own, None], SCENES[rng.integers(6)]) for own in (with_own, others)
                ]
                found = FaceFinder().find_all(photos[1:])[0]
                anyone = gallery.scores(found).max() if found else -np.inf
                outcomes.append(
                    [
                        len(found) == n_faces,
                        bool(gallery.verify(photos[:1], claim)),
                        anyone >= gallery.threshold_for(max(len(found), 1)),
                        anyone >= gallery.threshold,
                    ]
                )
    for n_faces, outcomes in results.items():
        rows.append([n_faces, *(f"{100 * share:.1f}" for share in np.mean(outcomes, axis=0))])
    header = ["Faces", "Counted rightly", "True claims accepted"]
    return markdown([*header, "Strangers pass as anyone", "The same at `threshold`"], rows)


def videos():
    """Clips of every second person of ORL, who had no part in choosing the tracker's constants."""
    people = _orl_people()[np.isin(orl().target[::10], np.unique(orl().target)[1::2])]
    kinds = {
        "One person": (1, lambda a, b: [[a[0]]] * 2),
        "One person, who leaves and returns": (
            1,
            lambda a, b: [[a[0], None], [], [], [None, a[0]]],
        ),
        "One person, cutting between five pictures": (1, lambda a, b: [[face] for face in a[:5]]),
        "Two side by side": (2, lambda a, b: [[a[0], b[0]]] * 2),
        "A cut from one to another, in one place": (2, lambda a, b: [[a[0]], [b[0]]]),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (n_people, shots) in kinds.items():
            pairs = zip(people, np.roll(people, 1, axis=0), strict=True)
            clips = (save_video(Path(folder, "a.mp4"), filmed(shots(*pair))) for pair in pairs)
            errors = np.sign([len(extract_faces(clip)) - n_people for clip in clips])
            rows.append([name, *(np.count_nonzero(errors == sign) for sign in (0, 1, -1))])
    return markdown(["Clips", "People counted rightly", "Too many", "Too few"], rows)


def speed():
    people, rows = _orl_people(), []
    with tempfile.TemporaryDirectory() as folder:
        for size, seconds in [((640, 360), 10), ((1920, 1080), 10), ((1920, 1080), 40)]:
            frames = filmed([people[:2, 0]], seconds, 30, size, SCENES[0])
            clip = save_video(Path(folder, "a.mp4"), frames, 30)
            tracemalloc.start()
            extract_faces(clip)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            start = time.perf_counter()
            extract_faces(clip)
            ratio = seconds / (time.perf_counter() - start)
            rows.append([f"{size[1]}p", seconds, f"{ratio:.1f}", f"{peak / 1e6:.0f}"])
    return markdown(
        ["Two faces", "Seconds", "Times as fast as it plays", "Peak MB of arrays"], rows
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "These seem to be one person|No face is in")
    print_chosen_tables(__doc__, [crops, groups, videos, speed])
