"""Dressed people in three dimensions, made of tapered rods, and how they walk.

Points are (forward, up, sideways) in body heights, with the ground at zero. Angles are in radians.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Floats

#: Each trait's mean, and its standard deviation between people. The period is in frames.
TRAITS = {
    "stature": (1.0, 0.04),
    "leg": (0.49, 0.015),
    "arm": (0.35, 0.015),
    "head": (0.060, 0.004),
    "neck": (0.06, 0.01),
    "neck_lean": (0.15, 0.12),
    "girth": (1.0, 0.07),
    "shoulders": (0.075, 0.008),
    "hips": (0.045, 0.005),
    "chest": (0.066, 0.005),
    "waist": (0.062, 0.006),
    "hollow_back": (0.005, 0.008),
    "seat": (0.008, 0.006),
    "thigh": (0.050, 0.004),
    "calf": (0.033, 0.003),
    "lean": (0.03, 0.035),
    "hip_swing": (0.36, 0.04),
    "knee_bend": (0.95, 0.13),
    "knee_timing": (0.45, 0.15),
    "step_width": (0.0, 0.025),
    "sway": (0.01, 0.004),
    "arm_swing": (0.30, 0.09),
    "arm_imbalance": (0.0, 0.15),
    "arms_out": (0.12, 0.04),
    "elbow_bend": (0.30, 0.12),
    "hair_length": (0.02, 0.04),
    "hair_volume": (1.0, 0.06),
    "period": (24.0, 1.8),
}
#: A trait's standard deviation between one person's walks, as a fraction of that between people.
_WALK_SPREAD = 0.3
_FORWARD, _UP, _SIDE = np.eye(3)

Traits = dict[str, float]


class Material(IntEnum):
    """What a part of a body is made of."""

    SKIN = 1
    HAIR = 2
    TOP = 3
    SLEEVE = 4
    TROUSERS = 5
    FAR_TROUSERS = 6
    SHOE = 7
    BAG = 8
    TRIM = 9


class Rod(NamedTuple):
    """The convex hull of two balls, in every frame. The ends have shape (n_frames, n_axes)."""

    material: Material
    start: Floats
    end: Floats
    start_radius: float
    end_radius: float


class Outfit(NamedTuple):
    """What someone wears and carries. Lengths are in body heights, and 0 means no such item."""

    looseness: float = 0.0  #: Added to the radius of the trunk and the sleeves.
    trouser_width: float = 0.0
    coat_length: float = 0.0  #: Below the hips.
    flare: float = 0.0
    hood: float = 0.0
    cap: float = 0.0
    heel: float = 0.0
    backpack: float = 0.0
    handbag: float = 0.0
    has_bare_limbs: bool = False


def draw_traits(z_scores: Floats, rng: np.random.Generator) -> Traits:
    """Draw a person's traits for one walk, from their z-score for each of the `TRAITS`."""
    scores = z_scores + _WALK_SPREAD * rng.normal(size=len(z_scores)).clip(-2, 2)
    return {
        name: mean + spread * score
        for (name, (mean, spread)), score in zip(TRAITS.items(), scores, strict=True)
    }


def draw_outfit(rng: np.random.Generator) -> Outfit:
    """Everyday clothes of any season, and sometimes a bag."""

    def sometimes(chance: float, low: float, high: float) -> float:
        return rng.uniform(low, high) * (rng.random() < chance)

    coat_length = sometimes(0.5, 0.15, 0.6) ** 2
    return Outfit(
        looseness=rng.uniform(-0.004, 0.008) + 0.006 * (coat_length > 0),
        trouser_width=rng.uniform(-0.004, 0.008),
        coat_length=coat_length,
        flare=rng.uniform(0, 0.25),
        hood=sometimes(0.2, 0.035, 0.055),
        cap=sometimes(0.08, 0.05, 0.1),
        heel=sometimes(0.3, 0, 0.02),
        backpack=sometimes(0.2, 0.035, 0.065),
        handbag=sometimes(0.1, 0.03, 0.05),
        has_bare_limbs=rng.random() < 0.15,
    )


def pose(traits: Traits, outfit: Outfit, phase: Floats) -> list[Rod]:
    """The body at these phases of the gait cycle, with its lower foot on the ground."""
    hip = np.outer(traits["sway"] * np.cos(phase), _SIDE)
    legs = list(_legs(traits, outfit, hip, phase))
    trunk_length = 1 - traits["leg"] - traits["neck"] - 2 * traits["head"]
    neck = hip - _hanging(trunk_length, -traits["lean"])
    rods = [
        *legs,
        *_trunk(traits, outfit, hip, neck, phase),
        *_arms(traits, outfit, neck, phase),
        *_head(traits, outfit, neck),
    ]
    soles = [[r.start[:, 1] - r.start_radius, r.end[:, 1] - r.end_radius] for r in legs]
    lift = -np.outer(np.min(soles, axis=(0, 1)), _UP)
    return [rod._replace(start=rod.start + lift, end=rod.end + lift) for rod in rods]


def as_seen(rods: list[Rod], yaw: Any, pitch: float, roll: float) -> list[Rod]:
    """Rotate into camera coordinates (right, down, nearer). At yaw 0 the person walks right."""
    yaw = np.broadcast_to(yaw, len(rods[0].start))[:, None]
    right = np.cos(yaw) * _FORWARD - np.sin(yaw) * _SIDE + roll * _UP
    near = np.sin(yaw) * _FORWARD + np.cos(yaw) * _SIDE
    axes = np.stack([right, np.sin(pitch) * near - np.cos(pitch) * _UP, near], axis=1)
    ends = np.einsum("fij,refj->refi", axes, [[rod.start, rod.end] for rod in rods])
    return [rod._replace(start=own[0], end=own[1]) for rod, own in zip(rods, ends, strict=True)]


def _hanging(length: float, angle: Any, outward: float = 0.0) -> Floats:
    """The vector along a limb that hangs from a joint, swung forward by ``angle``."""
    angle = np.asarray(angle)[..., None]
    return length * (np.sin(angle) * _FORWARD - np.cos(angle) * _UP + outward * _SIDE)


def _legs(traits: Traits, outfit: Outfit, hip: Floats, phase: Floats) -> Iterator[Rod]:
    bone, width = (traits["leg"] - 0.035) / 2, outfit.trouser_width
    thigh, calf = (traits[name] * traits["girth"] + width for name in ("thigh", "calf"))
    for side, cloth in ((1, Material.TROUSERS), (-1, Material.FAR_TROUSERS)):
        own = phase + side * np.pi / 2
        angle = 0.08 + traits["hip_swing"] * np.sin(own)
        bend = 0.08 + traits["knee_bend"] * ((1 + np.cos(own + traits["knee_timing"])) / 2) ** 3
        top = hip + side * traits["hips"] * traits["girth"] * _SIDE
        knee = top + _hanging(bone, angle, side * (traits["step_width"] - 0.02))
        ankle = knee + _hanging(bone, angle - bend, side * traits["step_width"])
        tilt = 1.45 + 0.7 * (angle - bend)
        heel = ankle + _hanging(0.02 + outfit.heel, tilt - 1.9)
        toe = ankle + _hanging(0.085, tilt - 0.2, side * 0.2)
        yield Rod(cloth, top, knee, thigh, calf)
        yield Rod(
            Material.SKIN if outfit.has_bare_limbs else cloth, knee, ankle, calf, 0.024 + width
        )
        yield Rod(Material.SHOE, heel, toe, 0.02, 0.016)


def _trunk(
    traits: Traits, outfit: Outfit, hip: Floats, neck: Floats, phase: Floats
) -> Iterator[Rod]:
    girth = traits["girth"]
    deep, belly = (traits[name] * girth + outfit.looseness for name in ("chest", "waist"))
    for side in (1, -1):
        across = side * girth * _SIDE
        shoulder = neck - 0.035 * _UP + traits["shoulders"] * across
        chest = 0.68 * neck + 0.32 * hip + 0.035 * across
        waist = 0.25 * neck + 0.75 * hip + 0.028 * across + traits["hollow_back"] * _FORWARD
        seat = hip + 0.8 * traits["hips"] * across - traits["seat"] * _FORWARD
        yield Rod(Material.TROUSERS, waist, seat, belly - 0.004, 0.06 * girth)
        yield Rod(Material.TOP, chest, waist, deep, belly)
        yield Rod(Material.TOP, shoulder, chest, 0.036 + outfit.looseness, deep)
        yield Rod(Material.TOP, shoulder, neck, 0.03 + outfit.looseness, 0.03)
        if length := outfit.coat_length:
            # The hem follows the thigh a little.
            swing = 0.4 * traits["hip_swing"] * np.sin(phase + side * np.pi / 2)
            hem = seat + _hanging(length - 0.04, swing)
            yield Rod(Material.TRIM, waist, hem, belly, 0.068 * girth + outfit.flare * length / 2)
        if size := outfit.backpack:
            top = neck - (deep + 0.5 * size) * _FORWARD - 0.11 * _UP + 0.03 * across
            yield Rod(Material.BAG, top, top - 0.13 * _UP, 0.8 * size, size)
    if outfit.hood:
        top, bottom = neck - 0.03 * _FORWARD, neck - 0.05 * (_FORWARD + _UP)
        yield Rod(Material.TRIM, top, bottom, outfit.hood, outfit.hood)


def _arms(traits: Traits, outfit: Outfit, neck: Floats, phase: Floats) -> Iterator[Rod]:
    sleeve = 0.027 * traits["girth"] + outfit.looseness / 2
    forearm = Material.SKIN if outfit.has_bare_limbs else Material.SLEEVE
    for side in (1, -1):
        is_laden = side == 1 and outfit.handbag > 0
        reach = traits["arm_swing"] * (1 + side * traits["arm_imbalance"]) * (1 - 0.6 * is_laden)
        swing = -reach * np.sin(phase + side * np.pi / 2)
        shoulder = (
            neck - 0.04 * _UP + side * (traits["shoulders"] + 0.015) * traits["girth"] * _SIDE
        )
        elbow = shoulder + _hanging(traits["arm"] / 2, swing, side * traits["arms_out"])
        hand = elbow + _hanging(traits["arm"] / 2, 1.3 * swing + traits["elbow_bend"])
        yield Rod(Material.SLEEVE, shoulder, elbow, 1.15 * sleeve, sleeve)
        yield Rod(forearm, elbow, hand, sleeve, 0.018)
        if is_laden:
            middle, half = hand - 0.05 * _UP, 0.04 * _FORWARD
            yield Rod(Material.BAG, middle - half, middle + half, outfit.handbag, outfit.handbag)


def _head(traits: Traits, outfit: Outfit, neck: Floats) -> Iterator[Rod]:
    size = traits["head"]
    skull = neck - _hanging(traits["neck"] + size, -traits["neck_lean"])
    crown, hair = skull - 0.008 * _FORWARD, size * traits["hair_volume"]
    tips = crown + _hanging(max(traits["hair_length"], 0.0), -0.5)
    yield Rod(Material.SKIN, neck, skull, 0.032 * traits["girth"], 0.028)
    yield Rod(Material.SKIN, skull, skull + 0.02 * _FORWARD - 0.04 * _UP, 0.92 * size, 0.55 * size)
    yield Rod(Material.HAIR, crown, tips, hair, 0.75 * hair)
    if outfit.cap:
        brow = skull + 0.025 * _UP
        yield Rod(Material.TRIM, brow, brow + outfit.cap * _FORWARD, 0.75 * size, 0.008)
