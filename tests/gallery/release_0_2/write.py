"""How the files beside this one were made: by commit adab869, from generated people.

It runs only with that commit's package. Never write the files again to make a test pass.
"""

from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline

import skseqbio as bio
from skseqbio.datasets import make_faces, make_signatures, make_walkers

FOLDER = Path(__file__).parent


def keep_answers(name, first, probes):
    """Store one enrolled sample, some probes, and what the saved gallery makes of them."""
    gallery = bio.Gallery.load(FOLDER / f"{name}.gallery")
    answers = {"scores": gallery.scores(probes), "counts": list(gallery.counts.values())}
    np.savez_compressed(
        FOLDER / f"{name}.npz", first=first, probes=probes, labels=gallery.labels, **answers
    )


def write_recipes():
    faces = np.array(make_faces(3, 3, size=(44, 40)).data)
    walks = np.array([np.asarray(walk)[:14] for walk in make_walkers(3, 3).data])
    other_last_step = bio.make_gait_pipeline().set_params(
        clean__size=(32, 22), hmm=bio.HMMClassifier(2)
    )
    cases = {
        "face_recipe": (bio.make_face_pipeline(), faces),
        "gait_recipe": (bio.make_gait_pipeline(), walks),
        "gait_other_last_step": (other_last_step, walks),
    }
    for name, (pipeline, X) in cases.items():
        gallery = bio.Gallery(pipeline).enroll(X[np.arange(9) % 3 < 2], [0, 0, 1, 1, 2, 2])
        gallery.save(FOLDER / f"{name}.gallery", overwrite=True)
        keep_answers(name, X[0], X[2::3])

    # A gallery of release 0.1.0 that this release has saved again keeps its classifier's scores.
    earlier = FOLDER.with_name("release_0_1")
    gallery = bio.Gallery.load(earlier / "gait_recipe.gallery")
    gallery.save(FOLDER / "gait_from_0_1.gallery", overwrite=True)
    with np.load(earlier / "gait_recipe.npz") as arrays:
        keep_answers("gait_from_0_1", arrays["first"], arrays["probes"])


def write_sequences():
    pens = make_signatures(18, 4)
    X = np.array([np.asarray(sample)[:90:2] for sample in pens.data]).reshape(18, 4, 45, 3)

    def enrol(gallery, people):
        for person in people:
            gallery.enroll(X[person, :3], f"p{person:02}")
        return gallery

    def path(name):
        return FOLDER / f"{name}.gallery"

    def shared():
        return bio.Gallery(bio.SharedHMMClassifier(8, n_views=2), 0.1)

    enrol(shared(), range(6)).save(path("sequences"), overwrite=True)

    per_class = make_pipeline(bio.HMMClassifier(3))
    enrol(bio.Gallery(per_class), range(6)).save(path("per_class"), overwrite=True)

    # Three records: the background with one person, and then one person each.
    home = shared().learn_background(X[10:].reshape(-1, 45, 3), np.repeat(range(8), 4))
    enrol(home, [0]).save(path("background"), overwrite=True)
    for person in (1, 2):
        enrol(bio.Gallery.load(path("background")), [person]).save(path("background"))

    # One name is changed and two are merged. A newcomer is then appended without a refit.
    enrol(shared(), range(12)).save(path("renamed"), overwrite=True)
    renamed = bio.Gallery.load(path("renamed")).rename("p01", "Zoë").rename("p03", "p02")
    renamed.save(path("renamed"))
    enrol(bio.Gallery.load(path("renamed")), [12]).save(path("renamed"))

    for name, n_people in {"sequences": 6, "per_class": 6, "background": 3, "renamed": 13}.items():
        keep_answers(name, X[0, 0], X[:n_people, 3])

    named = bio.Gallery(bio.HMMClassifier(2)).enroll(pens.data[:8], pens.target[:8])
    named.save(path("columns"), overwrite=True)


def write_empty_sample():
    pens = make_signatures(2, 2)
    gallery = bio.Gallery(bio.SharedHMMClassifier(2, n_views=1))
    gallery.enroll([*pens.data, np.full((5, 3), np.nan)], [*pens.target, "person01"])
    gallery.save(FOLDER / "empty_sample.gallery", overwrite=True)


if __name__ == "__main__":
    assert bio.__version__ == "0.2.0.dev0"
    write_recipes()
    write_sequences()
    write_empty_sample()
