"""Draw a dressed person in mid-stride, from any side.

Points are (forward, up, sideways), in body heights, with the ground at zero.
"""

from typing import NamedTuple

import cv2
import numpy as np

from skseqbio.datasets import make_walkers

#: What each part of a body is made of. 0 is the empty canvas.
SKIN, HAIR, TOP, SLEEVE, TROUSERS, FAR_TROUSERS, SHOE, BAG, TRIM = range(1, 10)

_AROUND = np.linspace(0, 2 * np.pi, 14, endpoint=False)
_CIRCLE = np.c_[np.cos(_AROUND), np.sin(_AROUND)]
_FORWARD, _UP, _SIDE = np.eye(3)


class Part(NamedTuple):
    """The convex hull of some balls."""

    material: int
    centres: list
    radii: list


def draw_person(rng, shape, feet, height):
    """The material of each pixel, for someone ``height`` pixels tall at the point ``feet``."""
    side_on = rng.choice([0, np.pi]) + rng.normal(0, 0.25)
    yaw = side_on if rng.random() < 0.55 else rng.uniform(0, 2 * np.pi)
    pitch, roll = abs(rng.normal(0, 0.2)), rng.normal(0, 0.04)
    across = np.array([np.cos(yaw), roll, np.sin(yaw)])
    near = np.array([-np.sin(yaw), 0, np.cos(yaw)])
    down = np.sin(pitch) * near - np.cos(pitch) * _UP
    view = np.c_[across * rng.uniform(0.88, 1.15), down]

    parts = sorted(_parts(rng), key=lambda part: sum(part.centres) @ near / len(part.centres))
    outlines = [
        (np.array(centres) @ view)[:, None] + np.array(radii)[:, None, None] * _CIRCLE
        for _, centres, radii in parts
    ]
    rows = np.concatenate(outlines)[..., 1]
    lowest, scale = np.array([0, rows.max()]), height / np.ptp(rows)
    canvas = np.zeros(shape, np.uint8)
    for part, outline in zip(parts, outlines, strict=True):
        sixteenths = 16 * ((outline.reshape(-1, 2) - lowest) * scale + feet)
        hull = cv2.convexHull(sixteenths.astype(np.int32))
        cv2.fillConvexPoly(canvas, hull, int(part.material), shift=4)
    return canvas


def draw_outline(rng, shape, feet, height):
    """Like `draw_person`, but one of `make_walkers`' plainer and more ragged figures."""
    options = {"noise": rng.uniform(0, 1), "bag": rng.random() < 0.2}
    walks = make_walkers(1, 1, n_frames=1, random_state=rng.integers(2**31), **options)
    mask = cv2.medianBlur(walks.data[0][0].astype(np.uint8), 3)
    left, top, width, tall = cv2.boundingRect(mask)
    scale = np.diag([rng.choice([-1, 1]), 1]) * height / tall
    matrix = np.c_[scale, feet - scale @ (left + width / 2, top + tall)]
    cover = cv2.warpAffine(255 * mask, matrix, shape[::-1]) > 127
    above = np.arange(shape[0])[:, None] < feet[1] - rng.uniform(0.3, 0.6) * height
    return (cover * np.where(above, TOP, TROUSERS)).astype(np.uint8)


def _hanging(length, angle, outward=0.0):
    return length * np.array([np.sin(angle), -np.cos(angle), outward])


def _parts(rng):
    girth = rng.uniform(0.78, 1.25)
    phase = rng.uniform(0, 2 * np.pi)
    hip = rng.uniform(0.46, 0.54) * _UP
    neck = rng.uniform(0.8, 0.84) * _UP + rng.normal(0.01, 0.022) * _FORWARD
    return [
        *_legs(rng, hip, phase, girth),
        *_trunk(rng, hip, neck, girth),
        *_arms(rng, neck, phase, girth),
        *_head(rng, neck),
    ]


def _legs(rng, hip, phase, girth):
    swing, flex = rng.uniform(0.2, 0.5), rng.uniform(0.6, 1.25)
    if rng.random() < 0.08:  # standing
        swing, flex = 0.05, 0.05
    thigh, knee_radius = 0.048 * girth, rng.uniform(0.028, 0.041) * girth
    cuff = rng.uniform(0.016, 0.034)
    bare, bone, foot = rng.random() < 0.12, (hip[1] - 0.04) / 2, rng.uniform(0.07, 0.11)
    for side, cloth in ((1, TROUSERS), (-1, FAR_TROUSERS)):
        own = phase + side * np.pi / 2
        angle = 0.07 + swing * np.sin(own)
        bend = 0.08 + flex * ((1 + np.cos(own + rng.uniform(0.2, 0.8))) / 2) ** 3
        top = hip + side * 0.045 * girth * _SIDE
        knee = top + _hanging(bone, angle, side * rng.normal(0, 0.04))
        ankle = knee + _hanging(bone, angle - bend, side * rng.normal(0, 0.04))
        tilt = 1.45 + rng.uniform(0.5, 1) * (angle - bend)
        heel = ankle + _hanging(0.022, tilt - 1.9)
        toe = heel + _hanging(foot, tilt, side * 0.2)
        yield Part(cloth, [top, knee], [thigh, knee_radius])
        yield Part(SKIN if bare else cloth, [knee, ankle], [knee_radius, cuff])
        yield Part(SHOE, [ankle, heel, toe], [0.019, 0.017, 0.013])


def _trunk(rng, hip, neck, girth):
    def ring(centre, width):
        return [centre + width * girth * _SIDE, centre - width * girth * _SIDE]

    depth = girth * rng.uniform(0.052, 0.078)
    shoulders = ring(neck - 0.04 * _UP, rng.uniform(0.055, 0.08))
    chest = ring(0.62 * neck + 0.38 * hip + rng.normal(0.004, 0.006) * _FORWARD, 0.035)
    waist = ring(0.2 * neck + 0.8 * hip + rng.normal(0.004, 0.008) * _FORWARD, 0.03)
    belly = depth * rng.uniform(0.8, 1.12)
    yield Part(TROUSERS, ring(hip - 0.008 * _FORWARD, 0.035), [0.06 * girth] * 2)
    yield Part(TOP, shoulders + chest, [0.04] * 2 + [depth] * 2)
    yield Part(TOP, chest + waist, [depth] * 2 + [belly] * 2)
    if rng.random() < 0.45:  # a jacket, a coat or a skirt
        length = min(rng.exponential(0.09), 0.4)
        hem = hip - length * _UP + rng.normal(0, 0.1 * length) * _FORWARD
        flare = 1.05 * belly + rng.uniform(0, 0.3) * length
        rim = [hem + flare * (x * _FORWARD + 1.25 * z * _SIDE) for x, z in _CIRCLE[::2]]
        yield Part(rng.choice([TOP, TOP, TRIM]), waist + rim, [belly] * 2 + [0.01] * len(rim))
    if rng.random() < 0.2:  # a backpack
        size = rng.uniform(0.035, 0.07)
        top = neck - (depth + 0.6 * size) * _FORWARD - rng.uniform(0.07, 0.14) * _UP
        yield Part(BAG, ring(top, 0.03) + ring(top - 0.12 * _UP, 0.03), [size] * 4)
    if rng.random() < 0.2:  # a hood that hangs down
        yield Part(rng.choice([TOP, TRIM]), [neck - 0.04 * _FORWARD], [rng.uniform(0.035, 0.06)])


def _arms(rng, neck, phase, girth):
    swing, sleeve = rng.uniform(0.05, 0.55), rng.uniform(0.022, 0.036) * girth
    forearm = SKIN if rng.random() < 0.25 else SLEEVE
    for side in (1, -1):
        angle = -swing * np.sin(phase + side * np.pi / 2) + rng.normal(0, 0.08)
        bend = rng.uniform(0.05, 0.6) if rng.random() < 0.88 else rng.uniform(0.6, 2.4)
        shoulder = neck - 0.04 * _UP + side * 0.095 * girth * _SIDE
        elbow = shoulder + _hanging(0.17, angle, side * rng.uniform(0, 0.25))
        reach = _hanging(1, 1.3 * angle + bend, side * rng.normal(0, 0.12))
        wrist, hand = elbow + 0.14 * reach, elbow + 0.19 * reach
        yield Part(SLEEVE, [shoulder, elbow], [1.15 * sleeve, sleeve])
        yield Part(forearm, [elbow, wrist], [sleeve, 0.7 * sleeve])
        yield Part(SKIN, [wrist, hand], [0.016, 0.017])
        if rng.random() < 0.04:  # a bag in the hand
            corners = [hand + x * _FORWARD - y * _UP for x in (-0.06, 0.06) for y in (0.04, 0.14)]
            yield Part(BAG, corners, [0.025] * 4)


def _head(rng, neck):
    size = rng.uniform(0.048, 0.066)
    skull = neck + rng.uniform(0.085, 0.115) * _UP + rng.normal(0.015, 0.015) * _FORWARD
    chin = skull + 0.022 * _FORWARD - 0.042 * _UP
    crown = skull + 0.008 * _UP - rng.uniform(0.004, 0.018) * _FORWARD
    yield Part(rng.choice([SKIN, TOP]), [neck, skull], [rng.uniform(0.025, 0.038), 0.028])
    yield Part(SKIN, [skull, chin], [0.92 * size, 0.5 * size])
    yield Part(HAIR if rng.random() < 0.9 else SKIN, [crown], [size * rng.uniform(0.85, 1.08)])
    if rng.random() < 0.35:  # long hair, a ponytail, a hood or a cap's peak
        tip = crown + _hanging(rng.uniform(0.05, 0.15), rng.normal(-0.5, 0.7))
        radii = [size * rng.uniform(0.4, 1.1), rng.uniform(0.01, 0.04)]
        yield Part(rng.choice([HAIR, HAIR, TOP]), [crown, tip], radii)
