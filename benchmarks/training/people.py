"""Draw a dressed person in mid-stride, from any side."""

import cv2
import numpy as np

from skseqbio.datasets import make_walkers
from skseqbio.datasets.generated import bodies
from skseqbio.datasets.generated.bodies import Material

_AROUND = np.linspace(0, 2 * np.pi, 14, endpoint=False)
_CIRCLE = np.c_[np.cos(_AROUND), np.sin(_AROUND)]


def draw_person(rng, shape, feet, height):
    """The `Material` of each pixel, or 0, for someone ``height`` pixels tall at ``feet``."""
    traits = bodies.draw_traits(1.5 * rng.normal(size=len(bodies.TRAITS)).clip(-2, 2), rng)
    if rng.random() < 0.08:  # Standing.
        traits |= {"hip_swing": 0.05, "knee_bend": 0.05}
    if rng.random() < 0.12:  # With the forearms raised.
        traits["elbow_bend"] = rng.uniform(0.6, 2.4)
    rods = bodies.pose(traits, bodies.draw_outfit(rng), rng.uniform(0, 2 * np.pi, 1))
    side_on = rng.choice([0, np.pi]) + rng.normal(0, 0.25)
    yaw = side_on if rng.random() < 0.55 else rng.uniform(0, 2 * np.pi)
    rods = bodies.as_seen(rods, yaw, abs(rng.normal(0, 0.2)), rng.normal(0, 0.04))
    rods.sort(key=lambda rod: rod.start[0, 2] + rod.end[0, 2])  # Nearer ones are drawn last.

    outlines = [
        np.r_[start[:, :2] + start_radius * _CIRCLE, end[:, :2] + end_radius * _CIRCLE]
        for _, start, end, start_radius, end_radius in rods
    ]
    rows = np.concatenate(outlines)[:, 1]
    lowest, scale = np.array([0, rows.max()]), height / np.ptp(rows)
    scale = scale * np.array([rng.uniform(0.88, 1.15), 1])
    canvas = np.zeros(shape, np.uint8)
    for rod, outline in zip(rods, outlines, strict=True):
        hull = cv2.convexHull((16 * ((outline - lowest) * scale + feet)).astype(np.int32))
        cv2.fillConvexPoly(canvas, hull, int(rod.material), shift=4)
    return canvas


def draw_outline(rng, shape, feet, height):
    """Like `draw_person`, but one of `make_walkers`' ragged masks."""
    options = {"noise": rng.uniform(0, 1), "bag": rng.random() < 0.2}
    walks = make_walkers(1, 1, n_frames=1, random_state=rng.integers(2**31), **options)
    mask = cv2.medianBlur(walks.data[0][0].astype(np.uint8), 3)
    left, top, width, tall = cv2.boundingRect(mask)
    scale = np.diag([rng.choice([-1, 1]), 1]) * height / tall
    matrix = np.c_[scale, feet - scale @ (left + width / 2, top + tall)]
    cover = cv2.warpAffine(255 * mask, matrix, shape[::-1]) > 127
    above = np.arange(shape[0])[:, None] < feet[1] - rng.uniform(0.3, 0.6) * height
    return (cover * np.where(above, Material.TOP, Material.TROUSERS)).astype(np.uint8)
