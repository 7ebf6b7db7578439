"""Generated silhouettes of people who walk past a camera."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, check_random_state, check_scalar

#: Each trait's mean, and its spread between people. Lengths are shares of the height; angles are
#: in radians; the period is in frames.
_TRAITS = {
    "stature": (1.0, 0.04),
    "leg": (0.49, 0.015),
    "arm": (0.35, 0.015),
    "head": (0.064, 0.004),
    "neck_lean": (0.15, 0.12),
    "chest": (0.072, 0.007),
    "waist": (0.066, 0.008),
    "thigh": (0.050, 0.005),
    "calf": (0.034, 0.003),
    "lean": (0.03, 0.035),
    "hip_swing": (0.38, 0.04),
    "knee_bend": (0.95, 0.13),
    "knee_timing": (0.45, 0.15),
    "arm_swing": (0.32, 0.09),
    "elbow_bend": (0.30, 0.12),
    "period": (24.0, 1.8),
}
#: The spread of a trait between one person's walks, as a share of its spread between people.
_WALK_SPREAD = 0.3

Traits = dict[str, float]


class _Limb(NamedTuple):
    """A tapered rod in every frame. Points are complex: forward + 1j × downward."""

    start: NDArray[np.complex128]
    end: NDArray[np.complex128]
    start_radius: float
    end_radius: float


def make_walkers(
    n_people: int = 10,
    n_walks: int = 4,
    *,
    n_frames: int = 40,
    height: int = 72,
    noise: float = 1.0,
    bag: bool = False,
    random_state: int | np.random.RandomState | None = 0,
) -> Bunch:
    """Generate side views of jointed figures that cross the frame.

    Each person has their own proportions, posture and way of moving. Each walk varies those a
    little, starts at its own phase and has its own length. A person's first walk goes to the
    right, the second to the left, and so on.

    Parameters
    ----------
    n_people : int, default=10
        The number of people.
    n_walks : int, default=4
        The number of walks of each person.
    n_frames : int, default=40
        The mean length of a walk. Lengths vary by a tenth, and a stride takes about 24 frames.
    height : int, default=72
        The mean height of a person, in pixels.
    noise : float, default=1.0
        The amount of segmentation noise: ragged outlines, holes, gaps and specks. 0 gives none.
    bag : bool, default=False
        Whether everyone wears a backpack. A seed gives the same people with and without, on
        different walks.
    random_state : int, RandomState or None, default=0
        The seed. Asking for more people or walks leaves the earlier ones as they were.

    Returns
    -------
    Bunch
        ``data`` is a list of boolean arrays of shape (n_frames, frame_height, frame_width),
        ``target`` holds the people's names and ``names`` the walks', as in ``person01/walk1``.

    Examples
    --------
    >>> walks = make_walkers(n_people=3, n_walks=2)
    >>> len(walks.data), str(walks.names[-1])
    (6, 'person03/walk2')
    """
    for name, count in {"n_people": n_people, "n_walks": n_walks, "n_frames": n_frames}.items():
        check_scalar(count, name, Integral, min_val=1)
    check_scalar(height, "height", Integral, min_val=16)
    check_scalar(noise, "noise", Real, min_val=0)
    seed = check_random_state(random_state).randint(2**31)

    data, target, names = [], [], []
    for person in range(1, n_people + 1):
        build = np.random.default_rng([seed, person]).normal(size=len(_TRAITS)).clip(-2, 2)
        for number in range(1, n_walks + 1):
            rng = np.random.default_rng([seed, person, number, int(bag)])
            walk = _film(_vary(build, rng), n_frames, height, noise, bag, rng)
            data.append(walk if number % 2 else walk[:, :, ::-1].copy())
            target.append(f"person{person:02d}")
            names.append(f"{target[-1]}/walk{number}")
    return Bunch(data=data, target=np.array(target), names=np.array(names))


def _vary(build: NDArray[np.float64], rng: np.random.Generator) -> Traits:
    today = build + _WALK_SPREAD * rng.normal(size=len(build)).clip(-2, 2)
    return {
        name: mean + spread * score
        for (name, (mean, spread)), score in zip(_TRAITS.items(), today, strict=True)
    }


def _film(
    traits: Traits, n_frames: int, height: int, noise: float, bag: bool, rng: np.random.Generator
) -> NDArray[np.bool_]:
    time = np.arange(max(1, round(n_frames * rng.uniform(0.9, 1.1))))
    phase = 2 * np.pi * (time / traits["period"] + rng.random())
    stature = height * traits["stature"]
    speed = 4 * traits["leg"] * np.sin(traits["hip_swing"]) * stature / traits["period"]
    whole_pixels, fraction = np.divmod(speed * time, 1)

    # The figure is drawn in a window that moves with it, with the ground at zero.
    down = (np.arange(round(1.3 * height)) - 1.22 * height) / stature
    across = (np.arange(height) - height / 2 - fraction[:, None]) / stature
    depth = _depth_inside(list(_limbs(traits, phase, bag, rng)), down, across)
    windows = _segment(depth, down, across, noise, rng)

    margin = height // 8
    frame_width = height + 2 * margin + int(np.ceil(0.06 * height * 1.1 * n_frames))
    walk = rng.random((len(time), len(down), frame_width), dtype=np.float32) < 2e-4 * noise
    for frame, window, left in zip(walk, windows, margin + whole_pixels.astype(int), strict=True):
        frame[:, left : left + height] |= window
    return walk


def _limbs(
    traits: Traits, phase: NDArray[np.float64], bag: bool, rng: np.random.Generator
) -> Iterator[_Limb]:
    def hanging(length: float, angle: NDArray[np.float64] | float) -> NDArray[np.complex128]:
        return np.asarray(length * (np.sin(angle) + 1j * np.cos(angle)))

    bone, foot_radius = (traits["leg"] - 0.03) / 2, 0.02
    legs = []
    for side in (phase, phase + np.pi):
        hip_angle = 0.08 + traits["hip_swing"] * np.sin(side)
        bend = 0.08 + traits["knee_bend"] * ((1 + np.cos(side + traits["knee_timing"])) / 2) ** 3
        knee = hanging(bone, hip_angle)
        ankle = knee + hanging(bone, hip_angle - bend)
        legs.append((knee, ankle, ankle + hanging(0.09, 1.4 + 0.6 * (hip_angle - bend))))
    hip = -1j * (np.max([joint.imag for leg in legs for joint in leg], axis=0) + foot_radius)
    for knee, ankle, toe in legs:
        yield _Limb(hip, hip + knee, traits["thigh"], traits["calf"])
        yield _Limb(hip + knee, hip + ankle, traits["calf"], 0.024)
        yield _Limb(hip + ankle, hip + toe, 0.024, foot_radius)

    trunk = 0.93 - traits["leg"] - 2 * traits["head"]
    shoulder = hip - hanging(trunk, -traits["lean"])
    head = shoulder - hanging(0.07 + traits["head"], -traits["neck_lean"])
    yield _Limb(hip, shoulder, traits["waist"], traits["chest"])
    yield _Limb(shoulder, head, 0.032, 0.03)
    yield _Limb(head, head + 0.01 + 0.015j, traits["head"], 0.85 * traits["head"])
    for side in (phase, phase + np.pi):
        swing = -traits["arm_swing"] * np.sin(side)
        elbow = shoulder + hanging(traits["arm"] / 2, swing)
        hand = elbow + hanging(traits["arm"] / 2, 1.3 * swing + traits["elbow_bend"])
        yield _Limb(shoulder, elbow, 0.032, 0.026)
        yield _Limb(elbow, hand, 0.026, 0.02)
    if bag:
        radius = rng.uniform(0.045, 0.065)
        top = shoulder - traits["chest"] - 0.6 * radius + 1j * rng.uniform(0.04, 0.08)
        yield _Limb(top, top + 0.14j, 0.8 * radius, radius)


def _depth_inside(
    limbs: list[_Limb], down: NDArray[np.float64], across: NDArray[np.float64]
) -> NDArray[np.float32]:
    """How far each pixel lies inside the figure; negative outside."""
    depth = np.full((len(across), len(down), across.shape[1]), -1, dtype=np.float32)
    for start, end, start_radius, end_radius in limbs:
        reach = max(start_radius, end_radius) + 0.03
        heights = np.concatenate([start.imag, end.imag])
        rows = slice(*np.searchsorted(down, [heights.min() - reach, heights.max() + reach]))
        x = (across - start.real[:, None]).astype(np.float32)[:, None, :]
        y = (down[rows] - start.imag[:, None]).astype(np.float32)[:, :, None]
        rod = (end - start).astype(np.complex64)[:, None, None]
        along = ((x * rod.real + y * rod.imag) / np.abs(rod) ** 2).clip(0, 1)
        distance = np.sqrt((x - along * rod.real) ** 2 + (y - along * rod.imag) ** 2)
        radius = np.float32(start_radius) + along * np.float32(end_radius - start_radius)
        np.maximum(depth[:, rows], radius - distance, out=depth[:, rows])
    return depth


def _segment(
    depth: NDArray[np.float32],
    down: NDArray[np.float64],
    across: NDArray[np.float64],
    noise: float,
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """The masks that an imperfect background subtraction would give."""
    n_frames, n_rows, n_columns = depth.shape
    ragged = rng.standard_normal((n_frames, n_rows // 2 + 1, n_columns // 2 + 1), dtype=np.float32)
    ragged = ragged.repeat(2, axis=1).repeat(2, axis=2)[:, :n_rows, :n_columns]
    masks = depth > noise * 0.004 * (ragged + 0.4 * rng.normal())
    for time in np.flatnonzero(rng.random(n_frames) < 0.25 * noise):
        # A patch of clothing that matches the background; a flat one can cut the body in two.
        x = (across[time] - rng.normal(0, 0.04)) / rng.uniform(0.02, 0.1)
        y = (down[:, None] + rng.uniform(0.1, 0.95)) / rng.uniform(0.015, 0.05)
        masks[time] &= x**2 + y**2 > 1
    return masks
