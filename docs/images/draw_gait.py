"""Draw the gait tutorial's pictures from generated walkers: python docs/images/draw_gait.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from skseqbio import MotionImages, SilhouetteCleaner, WalkStraightener
from skseqbio.datasets import make_walkers
from skseqbio.evaluation import plot_fdei, plot_frieze, plot_walk

FOLDER = Path(__file__).parent


def show(ax, image, title):
    ax.imshow(image, cmap="gray")
    ax.set(title=title, xticks=[], yticks=[])


def draw_cleaning():
    raw = make_walkers(1, 2, n_frames=60, noise=1.5).data[1]
    (cleaned,) = SilhouetteCleaner().transform([raw])
    figure, axes = plt.subplots(4, figsize=(6.4, 8), layout="constrained")
    show(axes[0], raw[::17].any(axis=0), "Four raw frames, overlaid: the walker goes left")
    plot_walk(cleaned[:24], ax=axes[1]).set_title("Cleaned")
    plot_fdei(cleaned[:24], ax=axes[2]).set_title("Frame difference energy images")
    plot_frieze(cleaned, ax=axes[3]).set_title("Row frieze")
    figure.savefig(FOLDER / "gait-cleaning.png", dpi=80)


def draw_bag():
    figure, axes = plt.subplots(2, 3, figsize=(5, 4.6), layout="constrained")
    for row, bag in zip(axes, (False, True), strict=True):
        cleaned = SilhouetteCleaner().transform(make_walkers(1, 1, n_frames=72, bag=bag).data)
        straight = WalkStraightener(smoothing=None).transform(cleaned)
        steps = {
            "Cleaned": cleaned,
            "Straightened": straight,
            "Motion": MotionImages().transform(straight),
        }
        for ax, (title, (walk,)) in zip(row, steps.items(), strict=True):
            show(ax, np.mean(walk, axis=0), "" if bag else title)
        for share in (0.13, 0.55, 0.82):
            row[1].axhline(64 * share - 0.5, color="tab:orange", linewidth=1)
        row[0].set_ylabel("With a backpack" if bag else "Without")
    figure.savefig(FOLDER / "gait-bag.png", dpi=80)


if __name__ == "__main__":
    draw_cleaning()
    draw_bag()
