"""How well the walker is cut out of generated clips that have the flaws of phone footage,
and how quickly.

Run with ``python -m benchmarks.video_flaws``.
"""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from skseqbio.datasets import extract_walks
from tests.clips import film, nobody, overlap, save_clip, walker_masks

FLAWS = {
    "none": ({}, {}),
    "sensor noise of 12 grey levels": ({"noise": 12}, {}),
    "exposure and white balance swing by 35%": ({"drift": 0.35}, {}),
    "long shadow that halves the light": ({"shadow": (0.5, 1.2, -0.15)}, {}),
    "soft shadow on the wall behind": ({"wall_shadow": (0.5, 10, 3)}, {}),
    "sharp shadow on the wall beside": ({"wall_shadow": (0.65, 40, 0)}, {}),
    "shiny floor": ({"gloss": 0.5}, {}),
    "shirt nearly the colour of the wall": ({"shirt": (170, 175, 175)}, {}),
    "camera shakes by 0.8% of the walker's height": ({"shake": 0.5}, {}),
    "hard compression (H.264, CRF 36)": ({}, {"crf": 36}),
    "stored on its side": ({}, {"turn": 90}),
}


def speed(file: Path, truth: np.ndarray) -> None:
    """At 1080p and 30 frames a second, for a clip and one three times as long."""
    for repeats in (4, 12):
        frames = list(film(truth)) * repeats
        save_clip(file, frames, size=(1920, 1080), rate=30)
        start = time.perf_counter()
        extract_walks(file)
        ratio = len(frames) / 30 / (time.perf_counter() - start)
        tracemalloc.start()
        extract_walks(file)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{len(frames)} frames: {ratio:.1f} times as fast as they play, in {peak:.0f} MB")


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
        speed(Path(folder, "a.mp4"), truth)


if __name__ == "__main__":
    main()
