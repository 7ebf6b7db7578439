"""One draw of benchmarks/open_set.py, with room for its sampling noise."""

import numpy as np

from benchmarks.open_set import trials
from skseqbio import Gallery, make_face_pipeline, make_gait_pipeline
from skseqbio.datasets import load_faces, load_silhouettes


def test_casia_a_walkers_are_named_and_strangers_refused(real_folder):
    walks = load_silhouettes(real_folder("casia_a"), "*/00_*")
    ((accepted, named, _, _),) = trials(make_gait_pipeline(), walks.data, walks.target, 3, range(1))
    assert accepted <= 0.2
    assert named >= 0.8


def test_orl_faces_are_named_and_strangers_and_noise_refused(real_folder):
    faces = load_faces(real_folder("orl"))
    people = np.reshape(faces.data, (40, 10, 112, 92))
    gallery = Gallery(make_face_pipeline())
    for number, own in enumerate(people[:10]):
        gallery.enroll(own[:5], number)
    assert np.mean(np.array(gallery.identify(people[:10, 7])) == range(10)) >= 0.8
    assert gallery.identify(people[10:, 0]).count(None) >= 26
    noise = np.random.default_rng(0).integers(256, size=(5, 112, 92), dtype=np.uint8)
    assert gallery.identify(noise) == [None] * 5
