"""Generated silhouettes of people who walk past a camera."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, check_random_state, check_scalar

from skseqbio._types import Bools, Floats
from skseqbio.datasets.generated import bodies
from skseqbio.datasets.generated.bodies import Material, Outfit, Rod, Traits


class _Scene(NamedTuple):
    """How one walk is filmed. Angles are in radians, and lengths in body heights."""

    yaw: float
    #: How much the yaw changes from the middle of the walk to its end, as when the camera is near.
    turn: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    swelling: float = 0.0  #: How far the mask reaches beyond the body.
    grass: float = 0.0  #: The height up to which the feet are hidden.
    shadow: float = 0.0  #: The half-length of a shadow that is segmented as part of the body.


def make_walkers(
    n_people: int = 10,
    n_walks: int = 4,
    *,
    n_frames: int = 40,
    height: int = 72,
    noise: float = 1.0,
    bag: bool = False,
    angle: float | tuple[float, float] = 0.0,
    vary_clothes: bool = False,
    vary_scene: bool = False,
    random_state: int | np.random.RandomState | None = 0,
) -> Bunch:
    """Generate silhouettes of three-dimensional people who walk past a camera.

    Each person has their own proportions, posture and way of moving. Each walk varies those a
    little, starts at its own phase and has its own length. A person's first walk goes to the
    right, the second to the left, and so on.

    Parameters
    ----------
    n_people : int, default=10
        The number of people.
    n_walks : int, default=4
        The number of walks per person.
    n_frames : int, default=40
        The mean length of a walk. Lengths vary by a tenth, and a stride takes about 24 frames.
    height : int, default=72
        The mean height of a person, in pixels.
    noise : float, default=1.0
        The amount of segmentation noise: ragged outlines, holes, gaps and specks. 0 gives none.
    bag : bool, default=False
        Whether everyone wears a backpack.
    angle : float or (low, high), default=0.0
        The degrees by which the path turns from straight across the frame toward the camera. At 90
        people are seen from the front, and at -90 from behind. A pair is a range for random angles.
    vary_clothes : bool, default=False
        Whether each walk has its own clothes: loose or tight, and sometimes a coat, a hood, a cap,
        heels or a bag.
    vary_scene : bool, default=False
        Whether each walk has its own camera and ground: a tilt, a near or far position, masks that
        are too wide or too thin, and sometimes a shadow or grass that hides the feet.
    random_state : int, RandomState or None, default=0
        The seed. Asking for more people or walks leaves the earlier ones as they were, and
        the other options change the walks but not the people.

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
    if np.shape(angle) not in ((), (2,)) or not np.isfinite(angle).all():
        raise ValueError(f"angle must be a number or a pair of numbers, but is {angle!r}.")
    seed = check_random_state(random_state).randint(2**31)

    data, target, names, options = [], [], [], (bag, vary_clothes, vary_scene)
    for person in range(1, n_people + 1):
        scores = np.random.default_rng([seed, person]).normal(size=len(bodies.TRAITS)).clip(-2, 2)
        for number in range(1, n_walks + 1):
            rng = np.random.default_rng([seed, person, number, height, *map(int, options)])
            traits = bodies.draw_traits(scores, rng)
            outfit = bodies.draw_outfit(rng) if vary_clothes else Outfit()
            if bag:
                outfit = outfit._replace(backpack=rng.uniform(0.045, 0.065))
            yaw = np.radians(rng.uniform(*np.sort(np.resize(angle, 2))))
            scene = _draw_scene(yaw, rng) if vary_scene else _Scene(yaw)
            walk = _film(traits, outfit, scene, n_frames, height, noise, rng)
            data.append(walk if number % 2 else walk[:, :, ::-1].copy())
            target.append(f"person{person:02d}")
            names.append(f"{target[-1]}/walk{number}")
    return Bunch(data=data, target=np.array(target), names=np.array(names))


def _draw_scene(yaw: float, rng: np.random.Generator) -> _Scene:
    return _Scene(
        yaw,
        turn=rng.uniform(0, 0.2),
        pitch=abs(rng.normal(0, 0.12)),
        roll=rng.normal(0, 0.03),
        swelling=rng.normal(0.002, 0.005),
        grass=rng.uniform(0, 0.05) * (rng.random() < 0.35),
        shadow=rng.uniform(0.05, 0.2) * (rng.random() < 0.35),
    )


def _film(
    traits: Traits,
    outfit: Outfit,
    scene: _Scene,
    n_frames: int,
    height: int,
    noise: float,
    rng: np.random.Generator,
) -> Bools:
    time = np.arange(max(1, round(n_frames * rng.uniform(0.9, 1.1))))
    phase = 2 * np.pi * (time / traits["period"] + rng.random())
    stature = height * traits["stature"]
    speed = 4 * traits["leg"] * np.sin(traits["hip_swing"]) * stature / traits["period"]
    travel = speed * np.cos(scene.yaw) * time
    whole_pixels, fraction = np.divmod(travel - travel.min(), 1)

    yaws = scene.yaw + scene.turn * np.linspace(1, -1, len(time))
    rods = bodies.as_seen(bodies.pose(traits, outfit, phase), yaws, scene.pitch, scene.roll)
    if scene.shadow:
        ends = np.zeros((2, len(time), 3))
        ends[:, :, 0] = scene.shadow * (np.array([[-1], [1]]) + rng.uniform(-0.5, 0.5))
        rods.append(Rod(Material.SHOE, ends[0], ends[1], *[rng.uniform(0.01, 0.025)] * 2))

    # The figure is drawn in a window that moves with it, with the ground at zero.
    down = (np.arange(round(1.3 * height)) - 1.22 * height) / stature
    across = (np.arange(height) - height / 2 - fraction[:, None]) / stature
    depth = _depth_inside(rods, down, across) + np.float32(scene.swelling)
    if scene.grass:
        depth[:, down > -scene.grass] = -1
    windows = _segment(depth, down, across, noise, rng)

    margin = height // 8
    frame_width = height + 2 * margin + int(np.ceil(0.06 * height * 1.1 * n_frames))
    walk = rng.random((len(time), len(down), frame_width), dtype=np.float32) < 2e-4 * noise
    for frame, window, left in zip(walk, windows, margin + whole_pixels.astype(int), strict=True):
        frame[:, left : left + height] |= window
    return walk


def _depth_inside(rods: list[Rod], down: Floats, across: Floats) -> NDArray[np.float32]:
    """How far each pixel lies inside the figure; negative outside."""
    depth = np.full((len(across), len(down), across.shape[1]), -1, dtype=np.float32)
    for _, start, end, start_radius, end_radius in rods:
        reach, ends = max(start_radius, end_radius) + 0.03, np.vstack([start, end])
        low, high = ends.min(axis=0) - reach, ends.max(axis=0) + reach
        rows = slice(*np.searchsorted(down, [low[1], high[1]]))
        columns = slice(*np.searchsorted(across[0], [low[0], high[0]]))
        x = (across[:, columns] - start[:, :1]).astype(np.float32)[:, None, :]
        y = (down[rows] - start[:, 1:2]).astype(np.float32)[:, :, None]
        right, lower = (end - start).astype(np.float32).T[:2, :, None, None]
        along = ((x * right + y * lower) / (right**2 + lower**2 + 1e-9)).clip(0, 1)
        distance = np.sqrt((x - along * right) ** 2 + (y - along * lower) ** 2)
        radius = np.float32(start_radius) + along * np.float32(end_radius - start_radius)
        np.maximum(depth[:, rows, columns], radius - distance, out=depth[:, rows, columns])
    return depth


def _segment(
    depth: NDArray[np.float32],
    down: Floats,
    across: Floats,
    noise: float,
    rng: np.random.Generator,
) -> Bools:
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
