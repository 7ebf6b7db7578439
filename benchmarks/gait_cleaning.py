"""The cost of cleaning a frame, beside that of decoding its PNG.

python -m benchmarks.gait_cleaning
"""

import io
from statistics import median
from time import perf_counter

import numpy as np
from PIL import Image

from benchmarks.real_data import unpacked
from benchmarks.tables import markdown
from skseqbio import SilhouetteCleaner

SETS = {
    "CASIA-A, side": ("casia_a", "*/00_1"),
    "CASIA-A, frontal": ("casia_a", "*/90_1"),
    "CASIA-C": ("casia_c", "*/fb00"),
}
N_ROUNDS = 3


def seconds(files: list[bytes]) -> tuple[float, float]:
    """The time to decode one walk's files, which are already in memory, and to clean the result."""
    start = perf_counter()
    frames = [np.asarray(Image.open(io.BytesIO(file))) for file in files]
    decoded = perf_counter()
    SilhouetteCleaner().transform([frames])
    return decoded - start, perf_counter() - decoded


def read(name: str, pattern: str) -> list[list[bytes]]:
    folders = sorted(unpacked(name).glob(pattern))
    return [[file.read_bytes() for file in sorted(one.glob("*.png"))] for one in folders]


def aligned(files: list[bytes]) -> list[bytes]:
    """A walk as it would be stored after cleaning."""
    (frames,) = SilhouetteCleaner().transform([[Image.open(io.BytesIO(file)) for file in files]])
    buffers = [io.BytesIO() for _ in frames]
    for frame, buffer in zip(frames, buffers, strict=True):
        Image.fromarray((255 * frame).astype(np.uint8)).save(buffer, "PNG")
    return [buffer.getvalue() for buffer in buffers]


def main() -> None:
    sets = {title: read(*source) for title, source in SETS.items()}
    sets["Already aligned, 64 × 44"] = [aligned(walk) for walk in sets["CASIA-A, side"]]
    rows = []
    for title, walks in sets.items():
        n_frames = sum(map(len, walks))
        rounds = [
            np.sum([seconds(walk) for walk in walks if walk], axis=0) for _ in range(N_ROUNDS)
        ]
        micros = (f"{1e6 * time / n_frames:.0f}" for time in np.median(rounds, axis=0))
        ratio = median(cleaning / decoding for decoding, cleaning in rounds)
        rows.append([title, n_frames, *micros, f"{ratio:.2f}"])
    print(markdown(["", "Frames", "Decoding (µs)", "Cleaning (µs)", "Cleaning ÷ decoding"], rows))


if __name__ == "__main__":
    main()
