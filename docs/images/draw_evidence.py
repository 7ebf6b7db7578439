"""Draw the evidence for a sequence and a generated face: python docs/images/draw_evidence.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from skseqbio import SharedHMMClassifier, make_face_pipeline
from skseqbio.datasets import make_faces
from skseqbio.evaluation import plot_evidence

figure, axes = plt.subplots(1, 2, figsize=(10, 4), width_ratios=[5, 2], layout="constrained")

noise, has_bump = np.random.default_rng(0).normal(size=(41, 100, 5)), np.arange(41) % 2 == 0
noise[has_bump, 60:70, 2] += 4
detector = SharedHMMClassifier(random_state=0).fit(noise[1:], has_bump[1:])
plot_evidence(detector, noise[0], ax=axes[0])

faces = make_faces(n_people=6, n_images=4)
recipe = make_face_pipeline().fit(faces.data[1:], faces.target[1:])
plot_evidence(recipe, faces.data[0], ax=axes[1])
figure.savefig(Path(__file__).with_name("evidence.png"), dpi=80)
