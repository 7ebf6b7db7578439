"""Draw the face tutorial's picture from generated faces: python docs/images/draw_face.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from skseqbio import make_face_pipeline
from skseqbio.datasets import make_faces
from skseqbio.evaluation import plot_scanpath

recipe = make_face_pipeline()
figure, axes = plt.subplots(2, 4, figsize=(8, 4.6), layout="constrained")
for row, raw in zip(axes, make_faces(2, 1).data, strict=True):
    (face,) = recipe["normalize"].transform([raw])
    patches = recipe["scan"].transform([face])[0]["what"]
    framed = np.pad(patches[:20], [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    row[0].imshow(raw, cmap="gray")
    row[1].imshow(face, cmap="gray")
    plot_scanpath(face, recipe["scan"], ax=row[2])
    row[3].imshow(np.vstack([np.hstack(list(line)) for line in np.split(framed, 5)]), cmap="gray")
for ax in axes.flat:
    ax.set_axis_off()
titles = ["Picture", "Normalised", "First 20 fixations", "Their windows"]
for ax, title in zip(axes[0], titles, strict=True):
    ax.set_title(title)
figure.savefig(Path(__file__).with_name("face-scan.png"), dpi=80)
