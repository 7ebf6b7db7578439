"""Random scenery and cloth, as float32 RGB from 0 to 255."""

import cv2
import numpy as np

from skseqbio.datasets.generated.bodies import Material


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blurred(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.3 else image


def clouds(rng, shape, grain, stretch=1.0):
    """Smooth noise of about unit size, with bumps ``grain`` pixels high."""
    size = int(shape[0] / grain) + 2, int(shape[1] / grain / stretch) + 2
    coarse = rng.standard_normal(size, dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def colour(rng, low=5, high=250):
    tint = rng.normal(0, rng.choice([0.04, 0.15, 0.45]), 3)
    return (rng.uniform(low, high) * np.exp(tint)).clip(0, 255).astype(np.float32)


def scenery(rng, shape):
    """A wall, a floor and some furniture, or open ground."""
    height, width = shape
    scene = np.full((*shape, 3), colour(rng, 50), np.float32)
    if rng.random() < 0.7:
        left, right = (rng.uniform(0.2, 0.95) * height + rng.normal(0, 2, 2)).astype(int)
        floor = np.array([[0, left], [width, right], [width, height], [0, height]], np.int32)
        cv2.fillConvexPoly(scene, floor, colour(rng, 30, 220).tolist())
        if rng.random() < 0.4:
            cv2.line(scene, (0, left), (width, right), colour(rng).tolist(), rng.integers(1, 4))
    for _ in range(rng.choice([0, 0, 2, 6, 25])):
        corner = (rng.uniform(-0.2, 1, 2) * shape[::-1]).astype(int)
        other = corner + [int(log_uniform(rng, 1, 60)) for _ in "xy"]
        draw = cv2.rectangle if rng.random() < 0.75 else cv2.line
        draw(scene, corner, other, colour(rng).tolist(), -1 if draw is cv2.rectangle else 1)
    light = 1 + rng.uniform(0, 0.2) * clouds(rng, shape, 60)
    for grain in (log_uniform(rng, 1, 2.5), log_uniform(rng, 2.5, 12)):
        light += log_uniform(rng, 0.003, 0.12) * clouds(rng, shape, grain, rng.uniform(1, 4))
    if rng.random() < 0.15:  # foliage
        top = np.s_[: rng.integers(height // 2, height + 20)]
        light[top] *= np.exp(0.45 * clouds(rng, shape, rng.uniform(1, 4))[top])
    return scene * light.clip(0.05)[..., None]


def dressed(rng, materials, scene):
    """Colour a person's materials. Many clothes nearly match the scene, as they are hardest."""

    def cloth():
        behind = scene[rng.integers(len(scene)), scene.shape[1] // 2]
        kind = rng.random()
        if kind < 0.3:
            return behind * np.exp(rng.normal(0, 0.17) + rng.normal(0, 0.04, 3))
        return colour(rng, 5, 60) if kind < 0.65 else colour(rng)

    palette = np.array([cloth() for _ in range(Material.TRIM + 1)], np.float32)
    palette[Material.SKIN] = rng.uniform(50, 235) * np.array([1, 0.76, 0.62])
    palette[Material.HAIR] = colour(rng, 5, 70) if rng.random() < 0.7 else palette[Material.HAIR]
    palette[Material.FAR_TROUSERS] = palette[Material.TROUSERS] * rng.uniform(0.75, 1.15)
    if rng.random() < 0.85:
        palette[Material.SLEEVE] = palette[Material.TOP] * rng.uniform(0.85, 1.15)
    shape = materials.shape
    if rng.random() < 0.12:  # flat, as in a drawing
        above = np.arange(shape[0])[:, None] < rng.uniform(0.2, 0.7) * shape[0]
        return palette.take(
            np.where(above, Material.TOP, Material.TROUSERS).repeat(shape[1], axis=1), axis=0
        )
    if rng.random() < 0.3:  # stripes and prints
        pattern = clouds(rng, shape, log_uniform(rng, 3, 25), log_uniform(rng, 0.2, 10))
        printed = np.isin(materials, [Material.TOP, Material.SLEEVE]) & (
            pattern > rng.uniform(0, 1.2)
        )
        materials = np.where(printed, Material.TRIM, materials)
    roundness = cv2.blur((materials > 0).astype(np.float32), (7, 7))
    shading = cv2.Sobel(roundness, -1, 1, 0) * rng.normal(0, 0.25)
    shading += rng.normal(0.15, 0.3) * (roundness - 1)
    shading += log_uniform(rng, 0.02, 0.22) * clouds(rng, shape, log_uniform(rng, 4, 14), 0.6)
    shading += rng.uniform(0, 0.15) * clouds(rng, shape, 50)
    return palette.take(materials, axis=0) * np.exp(shading)[..., None]
