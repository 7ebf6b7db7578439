"""Write small data sets to disk."""

import struct
import zlib

import numpy as np
from PIL import Image


def block_walk(seed=0, n_frames=12):
    """A figure with swinging legs that moves to the right; ``seed`` sets its width."""
    walk = np.zeros((n_frames, 60, 90), dtype=bool)
    for t, frame in enumerate(walk):
        x = 20 + 3 * t
        frame[8:34, x - 3 : x + 3 + seed] = True
        frame[34:52, x - 3 - t % 4 : x - t % 4] = True
        frame[34:52, x + t % 4 : x + 3 + t % 4] = True
    return walk


def save_image(file, image, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, **options)


def save_walk(folder, walk, name="{}.png", convert=np.asarray, **options):
    for number, frame in enumerate(walk, start=1):
        save_image(folder / name.format(number), convert(frame), **options)


def save_walks(root, names):
    for seed, name in enumerate(names):
        save_walk(root / name, block_walk(seed % 8))
    return root


def png_header(width, height):
    """A PNG that states its size and holds no pixels, so that decoding it would fail."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0), b"IDAT"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
