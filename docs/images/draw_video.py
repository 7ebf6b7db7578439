"""Draw video.png: frames of a generated clip, above the masks extracted from it.

Run from the project's root with ``python -m docs.images.draw_video``.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from skseqbio.datasets import extract_walks
from tests.clips import film, save_clip, walker_masks

SIZE = (768, 432)

frames = list(film(walker_masks(), drift=0.3, shadow=(0.55, 1.2, -0.15), noise=1))
with tempfile.TemporaryDirectory() as folder:
    (walk,) = extract_walks(save_clip(Path(folder, "clip.mp4"), frames, size=SIZE))
assert len(walk) == len(frames)
shown = (5, 16, 27, 38)
masks = [Image.fromarray(walk[t]).convert("RGB").resize(frames[0].shape[1::-1]) for t in shown]
sheet = np.vstack([np.hstack([frames[t] for t in shown]), np.hstack(masks)])
Image.fromarray(sheet).quantize(64).save(Path(__file__).with_name("video.png"), optimize=True)
