"""Drawn faces, for examples and tests that need no real person's picture."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils import Bunch, check_random_state, check_scalar

Image = NDArray[np.float64]


def make_faces(
    n_people: int = 10,
    n_images: int = 6,
    *,
    size: tuple[int, int] = (112, 92),
    variation: float = 1.0,
    random_state: int | np.random.RandomState | None = 0,
) -> Bunch:
    """Draw grey portraits of invented people.

    Each person has their own head, hair, eyes, brows, nose, mouth and skin. Each picture has
    its own framing, turn of the head, expression, light and noise.

    Parameters
    ----------
    n_people : int, default=10
        The number of people.
    n_images : int, default=6
        The number of pictures per person.
    size : (int, int), default=(112, 92)
        Height and width of a picture.
    variation : float, default=1.0
        How much one person's pictures differ, from 0 (only by noise) to 3.
    random_state : int, RandomState instance or None, default=0
        The seed. Asking for more people or pictures leaves the earlier ones as they were.

    Returns
    -------
    Bunch
        ``data`` is a list of uint8 arrays of shape ``size``, ``target`` holds labels such as
        ``"person01"`` and ``names`` such as ``"person01/1"``. ``eyes``, of shape
        (n_samples, 2, 2), holds the (row, column) of each picture's two eyes, from left to right.
    """
    check_scalar(n_people, "n_people", Integral, min_val=1)
    check_scalar(n_images, "n_images", Integral, min_val=1)
    check_scalar(variation, "variation", Real, min_val=0, max_val=3)
    if np.shape(size) != (2,):
        raise ValueError(f"size must be (height, width), but is {size!r}.")
    for side in size:
        check_scalar(side, "size", Integral, min_val=8)
    seed = check_random_state(random_state).randint(2**31 - 1)

    data, target, names, eyes = [], [], [], []
    for number in range(1, n_people + 1):
        rng = np.random.default_rng([seed, number])
        person = _Person.draw(rng)
        for index in range(1, n_images + 1):
            shot = _Shot(rng, variation)
            picture = _portrait(person, shot, size) + rng.normal(0, 0.012, size)
            data.append(np.rint(255 * picture.clip(0, 1)).astype(np.uint8))
            target.append(f"person{number:02d}")
            names.append(f"{target[-1]}/{index}")
            eyes.append(_eye_pixels(person, shot, size))
    return Bunch(data=data, target=np.array(target), names=np.array(names), eyes=np.array(eyes))


@dataclass(frozen=True)
class _Person:
    """A person's features. The picture's centre is 0, its height is 2, and y points down."""

    head_width: float
    chin: float
    jaw_taper: float
    skin: float
    hair: float
    hairline: float
    parting: float
    hair_length: float
    eye_x: float
    eye_y: float
    eye_width: float
    iris: float
    brow_gap: float
    brow_weight: float
    brow_slant: float
    nose_y: float
    nose_width: float
    mouth_y: float
    mouth_width: float
    lips: float
    has_beard: bool
    has_glasses: bool
    #: Rows of (x frequency, y frequency, phase): sine waves that give skin and hair a texture.
    ripples: NDArray[np.float64]

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "_Person":
        return cls(
            head_width=rng.uniform(0.52, 0.64),
            chin=rng.uniform(0.76, 0.9),
            jaw_taper=rng.uniform(0.05, 0.35),
            skin=rng.uniform(0.45, 0.78),
            hair=rng.uniform(0.06, 0.4),
            hairline=rng.uniform(-0.64, -0.38),
            parting=rng.uniform(-0.3, 0.3),
            hair_length=rng.uniform(-0.2, 0.6),
            eye_x=rng.uniform(0.22, 0.29),
            eye_y=rng.uniform(-0.13, -0.03),
            eye_width=rng.uniform(0.09, 0.125),
            iris=rng.uniform(0.05, 0.35),
            brow_gap=rng.uniform(0.1, 0.17),
            brow_weight=rng.uniform(0.015, 0.04),
            brow_slant=rng.uniform(-0.2, 0.2),
            nose_y=rng.uniform(0.2, 0.31),
            nose_width=rng.uniform(0.08, 0.14),
            mouth_y=rng.uniform(0.45, 0.55),
            mouth_width=rng.uniform(0.15, 0.25),
            lips=rng.uniform(0.03, 0.065),
            has_beard=rng.random() < 0.25,
            has_glasses=rng.random() < 0.25,
            ripples=rng.normal(0, 11, (8, 3)),
        )


class _Shot:
    """What changes between two pictures of one person."""

    def __init__(self, rng: np.random.Generator, variation: float) -> None:
        def vary(extent: float) -> float:
            return variation * rng.uniform(-extent, extent)

        # Points are complex numbers x + iy, so that one product both rotates and scales them.
        self.shift = complex(vary(0.06), vary(0.06))
        self.roll_and_zoom = np.exp(complex(vary(0.06), vary(0.1)))
        self.yaw = vary(0.08)
        self.smile = vary(1.0)
        self.eye_opening = np.exp(vary(0.3))
        self.gain = np.exp(vary(0.12))
        self.side_light = vary(0.2)
        self.backdrop = 0.24 + vary(0.05)


def _eye_pixels(person: _Person, shot: _Shot, size: tuple[int, int]) -> NDArray[np.float64]:
    eyes = np.array([-person.eye_x, person.eye_x]) + shot.yaw + 1j * person.eye_y
    eyes = (eyes * shot.roll_and_zoom + shot.shift) * size[0] / 2
    return np.column_stack([eyes.imag, eyes.real]) + (np.array(size) - 1) / 2


def _portrait(person: _Person, shot: _Shot, size: tuple[int, int]) -> Image:
    rows, columns = np.indices(size) - (np.array(size)[:, None, None] - 1) / 2
    points = ((columns + 1j * rows) * 2 / size[0] - shot.shift) / shot.roll_and_zoom
    x, y = points.real, points.imag
    picture = np.full(size, shot.backdrop)
    _paint_head(picture, person, x, y, shot.yaw)
    # The features stand in front of the outline, so they slide across it as the head turns.
    _paint_eyes(picture, person, np.abs(x - shot.yaw), y, shot.eye_opening)
    _paint_nose(picture, person, x - 1.4 * shot.yaw, y)
    _paint_mouth(picture, person, x - shot.yaw, y, shot.smile)
    return picture * shot.gain * np.exp(shot.side_light * x)


def _paint_head(picture: Image, person: _Person, x: Image, y: Image, yaw: float) -> None:
    front = x - yaw
    relief = sum(np.sin(u * front + v * y + phase) for u, v, phase in person.ripples)
    hair = person.hair * (1 + 0.07 * relief)
    width = person.head_width * (1 - person.jaw_taper * np.maximum(y, 0) ** 2)
    skin = person.skin * (1 - 0.3 * np.minimum((front / width.clip(0.1)) ** 2, 1) + 0.015 * relief)
    head = _ellipse(x, y, width.clip(0.1), person.chin)
    mane = _ellipse(x, y + 0.08, person.head_width + 0.1, 0.86)
    fringe = expit((person.hairline + 0.7 * (front - person.parting) ** 2 - y) / 0.025)

    _paint(picture, mane * expit((person.hair_length - y) / 0.05), hair)
    _paint(picture, _ellipse(x, y - 1, 0.32, 0.6), 0.65 * person.skin)
    _paint(skin, fringe, hair)
    _paint(picture, head, skin)
    if person.has_beard:
        _paint(picture, 0.7 * head * expit((y + 0.5 * x**2 - person.nose_y - 0.1) / 0.03), hair)


def _paint_eyes(picture: Image, person: _Person, x: Image, y: Image, opening: float) -> None:
    x, y = x - person.eye_x, y - person.eye_y
    eye = _ellipse(x, y, person.eye_width, 0.045 * opening)
    brow_line = y + person.brow_gap * opening**0.3 - person.brow_slant * x - 1.5 * x**2

    picture *= 1 - 0.3 * np.exp(-((x / 0.16) ** 2) - (y / 0.1) ** 2)
    _paint(picture, eye, 0.8)
    _paint(picture, eye * _ellipse(x, y, 0.05, 0.05), person.iris)
    _paint(picture, eye * _ellipse(x, y, 0.02, 0.02), 0.03)
    _paint(picture, _ellipse(x, brow_line, 0.14, person.brow_weight), 0.7 * person.hair)
    if person.has_glasses:
        _paint(picture, _ellipse(x, y, 0.2, 0.145) - _ellipse(x, y, 0.18, 0.125), 0.1)


def _paint_nose(picture: Image, person: _Person, x: Image, y: Image) -> None:
    x, y = np.abs(x) / person.nose_width, y - person.nose_y
    ridge = np.exp(-((x / 0.5) ** 2)) - np.exp(-(((x - 1) / 0.4) ** 2))
    picture *= 1 + 0.18 * ridge * np.exp(-(((y + 0.1) / 0.15) ** 2))
    picture *= 1 - 0.6 * np.exp(-(((x - 0.55) / 0.35) ** 2) - (y / 0.025) ** 2)


def _paint_mouth(picture: Image, person: _Person, x: Image, y: Image, smile: float) -> None:
    width = person.mouth_width * (1 + 0.1 * smile)
    y = y - person.mouth_y + (0.3 + 0.6 * smile) * x**2
    _paint(picture, _ellipse(x, y, width, person.lips), 0.62 * person.skin)
    _paint(picture, _ellipse(x, y, width, 0.012), 0.12)


def _ellipse(x: Image, y: Image, half_width: float | Image, half_height: float) -> Image:
    """Opacity of a soft-edged ellipse about the origin."""
    radius = np.sqrt((x / half_width) ** 2 + (y / half_height) ** 2)
    return expit((1 - radius) * np.sqrt(half_width * half_height) / 0.008)


def _paint(picture: Image, opacity: Image, tone: float | Image) -> None:
    picture += opacity * (tone - picture)
