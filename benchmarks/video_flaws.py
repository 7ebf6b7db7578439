"""How well the walker is cut out of generated clips that have the flaws of phone footage.

Run with ``python -m benchmarks.video_flaws``.
"""

import tempfile
from pathlib import Path

import numpy as np

from skseqbio.datasets import extract_walks
from tests.clips import film, nobody, overlap, save_clip, walker_masks

FLAWS = {
    "none": ({}, {}),
    "sensor noise of 12 grey levels": ({"noise": 12}, {}),
    "exposure and white balance swing by 35%": ({"drift": 0.35}, {}),
    "long shadow that halves the light": ({"shadow": (0.5, 1.2, -0.15)}, {}),
    "shirt nearly the colour of the wall": ({"shirt": (170, 175, 175)}, {}),
    "camera shakes by 0.8% of the walker's height": ({"shake": 0.5}, {}),
    "hard compression (H.264, CRF 36)": ({}, {"crf": 36}),
    "stored on its side": ({}, {"turn": 90}),
}


def main() -> None:
    truth = np.concatenate([walker_masks(walk=0), nobody(12), walker_masks(walk=1)])
    print(f"{'Flaw':46}Walks  Overlap")
    with tempfile.TemporaryDirectory() as folder:
        for name, (filming, saving) in FLAWS.items():
            file = save_clip(
                Path(folder, "a.mp4"), film(truth, **filming), size=(1280, 720), **saving
            )
            walks = extract_walks(file)
            print(f"{name:46}{len(walks):5}  {np.mean([overlap(w, truth) for w in walks]):7.2f}")


if __name__ == "__main__":
    main()
