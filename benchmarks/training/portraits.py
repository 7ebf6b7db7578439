"""Generated thumbnails of cropped faces under any light, and of other things."""

from dataclasses import replace

import cv2
import numpy as np

from benchmarks.training.surfaces import blurred, clouds, colour, log_uniform, scenery
from skseqbio.datasets.generated import faces
from skseqbio.face.crops import SHAPE

SIDE = 96  # Of the square on which a head or a scene is drawn.
_Y, _X = (np.indices((SIDE, SIDE), np.float32) - (SIDE - 1) / 2) * 2 / SIDE


def face_thumbnails(rng, count):
    """Some crops of one head, from a tight one around the features to a loose one with the hair."""
    person = replace(
        faces._Person.draw(rng),
        skin=rng.uniform(0.25, 0.8),
        hair=log_uniform(rng, 0.04, 0.9),
        hairline=rng.uniform(-0.9, -0.25),
        brow_gap=rng.uniform(0.06, 0.17),
        brow_weight=rng.uniform(0.008, 0.045),
    )
    yaw = rng.normal(0, 0.1)
    skin, is_head = _skin(rng, person, yaw)
    relief = _head_relief(rng, person, yaw)
    behind = _other_scene(rng) if rng.random() < 0.6 else rng.uniform(0.02, 0.9)
    thumbnails = []
    for _ in range(count):
        picture = is_head * skin * _shading(rng, relief) + (1 - is_head) * behind
        width = person.eye_x * SIDE / rng.uniform(0.3, 0.68)
        height = width * rng.uniform(0.95, 1.4)
        # The more tightly a face is cropped, the higher its eyes lie.
        eye_level = np.interp(person.eye_x * SIDE / width, (0.3, 0.68), (0.47, 0.2))
        row = SIDE / 2 * (1 + person.eye_y) + height * (0.5 - eye_level + rng.normal(0, 0.04))
        column = SIDE / 2 * (1 + yaw / 2) + width * rng.normal(0, 0.04)
        crop = _crop(rng, picture, (column, row), (width, height), rng.normal(0, 0.1))
        thumbnails.append(_photographed(rng, crop))
    return thumbnails


def other_thumbnails(rng, count):
    """Some crops of one picture without a face."""
    picture = _other_scene(rng)
    if rng.random() < 0.3:  # Something round in the middle is not yet a head.
        width, height = rng.uniform(0.35, 0.85, 2)
        inside = (1 - (_X / width) ** 2 - (_Y / height) ** 2).clip(0)
        surface = _other_scene(rng) ** rng.uniform(0, 1) * _shading(rng, 0.6 * np.sqrt(inside))
        picture = np.where(inside, surface, picture if rng.random() < 0.5 else rng.uniform(0, 1))
    if rng.random() < 0.15:  # Many things are symmetric.
        picture[:, SIDE // 2 :] = picture[:, SIDE // 2 - 1 :: -1]
    thumbnails = []
    for _ in range(count):
        width = rng.uniform(0.3, 0.9) * SIDE
        centre = SIDE / 2 + rng.normal(0, 0.2, 2) * (SIDE - width)
        angle = rng.normal(0, 0.1) + rng.choice([0, 0, 1, 2, 3]) * np.pi / 2
        crop = _crop(rng, picture, centre, (width, 1.15 * width), angle)
        if rng.random() < 0.3:  # So that darkness on one side does not give a face away.
            crop *= np.exp(rng.uniform(0, 1.5) * clouds(rng, SHAPE, 30))
        thumbnails.append(_photographed(rng, crop))
    return thumbnails


def _skin(rng, person, yaw):
    """The colours of a head without any shading, and where the head is."""
    pictures = np.zeros((2, SIDE, SIDE))
    pictures[1] = 1
    for picture in pictures:
        faces._paint_head(picture, person, _X, _Y, yaw)
    skin, is_head = pictures[0], 1 - (pictures[1] - pictures[0])
    bare = skin.copy()
    faces._paint_eyes(skin, person, abs(_X - yaw), _Y, rng.uniform(0.3, 1.2))
    # The whites of real eyes lie in shadow, and are seldom brighter than the skin.
    skin = np.minimum(skin, bare * rng.uniform(0.55, 1.3))
    faces._paint_nose(skin, person, _X - 1.4 * yaw, _Y)
    faces._paint_mouth(skin, person, _X - yaw, _Y, rng.uniform(-1, 1.5))
    if rng.random() < 0.25:
        teeth = faces._ellipse(_X - yaw, _Y - person.mouth_y, 0.8 * person.mouth_width, 0.03)
        faces._paint(skin, teeth, rng.uniform(0.05, 0.9))
    contrast = np.exp(0.3 * clouds(rng, skin.shape, 25)) * rng.uniform(0.6, 1.5)
    skin = bare * ((skin + 0.01) / (bare + 0.01)) ** contrast
    skin *= np.exp(rng.uniform(0.02, 0.2) * clouds(rng, skin.shape, log_uniform(rng, 2, 10)))
    return skin / is_head.clip(0.05), is_head


def _head_relief(rng, person, yaw):
    """How far each point of the head stands out toward the camera."""

    def bump(height, x, y, width, length):
        distance = ((abs(_X - yaw) - x) / width) ** 2 + ((_Y - y) / length) ** 2
        return height * rng.uniform(0.4, 1.5) * np.exp(-distance)

    inside = 1 - (_X / (person.head_width + 0.1)) ** 2 - (_Y / (person.chin + 0.15)) ** 2
    relief = rng.uniform(0.4, 0.7) * np.sqrt(inside.clip(0))
    relief += bump(-0.09, person.eye_x - 0.03, person.eye_y, 0.16, 0.1)
    relief += bump(0.03, person.eye_x, person.eye_y + 0.01, 0.09, 0.05)
    relief += bump(0.03, person.eye_x, person.eye_y - person.brow_gap, 0.25, 0.07)
    relief += bump(0.12, 0, person.nose_y - 0.17, 0.07, 0.2)
    relief += bump(0.14, 0, person.nose_y - 0.06, 1.2 * person.nose_width, 0.07)
    relief += bump(0.04, person.eye_x + 0.08, person.nose_y - 0.05, 0.15, 0.17)
    relief += bump(0.06, 0, person.mouth_y, person.mouth_width, 0.11)
    relief += bump(-0.02, 0, person.mouth_y, person.mouth_width, 0.02)
    relief += bump(0.06, 0, person.chin - 0.1, 0.2, 0.1)
    return relief + rng.uniform(0, 0.015) * clouds(rng, relief.shape, 8)


def _shading(rng, relief):
    """The light on a surface from one lamp, with the shadows that the surface casts on itself."""
    relief = (relief * SIDE / 2).astype(np.float32)
    slant = np.radians(rng.uniform(0, 100) if rng.random() < 0.6 else rng.uniform(0, 40))
    bearing = rng.uniform(0, 2 * np.pi)
    toward = np.array([np.cos(bearing), np.sin(bearing) * 0.7])
    down, across = np.gradient(relief)
    facing = np.cos(slant) - np.sin(slant) * (toward[0] * across + toward[1] * down)
    facing = (facing / np.sqrt(1 + across**2 + down**2)).clip(0)
    overhang = np.zeros_like(relief)
    for distance in (2, 4, 7, 11, 16):
        shift = np.c_[np.eye(2), -distance * toward]
        ahead = cv2.warpAffine(relief, shift, (SIDE, SIDE))
        overhang = np.maximum(overhang, ahead - relief - distance / np.tan(slant + 0.01))
    lit = blurred(np.exp(-2 * overhang), 1) * (facing + rng.uniform(0, 0.6) * facing**12)
    hollows = np.exp(rng.uniform(0, 0.15) * (relief - blurred(relief, 5)))
    return lit + log_uniform(rng, 0.01, 1.5) * hollows


def _other_scene(rng):
    kind = rng.random()
    if kind < 0.15:
        return scenery(rng, (SIDE, SIDE)).mean(axis=2) / 255
    slope = rng.uniform(-0.3, 0.8)
    grains = np.array([1.5, 3, 6, 12, 24])
    stretch = log_uniform(rng, 0.3, 3)
    texture = sum((g / 24) ** slope * clouds(rng, (SIDE, SIDE), g, stretch) for g in grains)
    texture /= texture.std()
    if kind < 0.3:
        return 0.4 * np.exp(log_uniform(rng, 0.03, 0.8) * texture)
    picture = _shapes(rng) * np.exp(log_uniform(rng, 0.02, 0.4) * texture)
    if kind < 0.6:  # Rounded things, lit as a head is.
        relief = blurred(_shapes(rng) if rng.random() < 0.6 else picture, log_uniform(rng, 1, 6))
        picture = picture ** rng.uniform(0.1, 1) * _shading(rng, relief * rng.uniform(0.2, 1))
    return picture


def _shapes(rng):
    """Ellipses, boxes, lines and letters of all sizes, on top of each other."""
    picture = np.full((SIDE, SIDE), rng.integers(10, 250), np.uint8)
    n_shapes, odds = int(log_uniform(rng, 4, 200)), rng.dirichlet([1, 0.7, 0.5, 0.2])
    for size in np.sort(SIDE * rng.uniform(0.025, 1, n_shapes) ** 2 + 2)[::-1]:
        tone, centre = int(colour(rng, 3).mean()), rng.integers(SIDE, size=2)
        extent = (size * rng.uniform(0.2, 0.8, 2) + 1).astype(int)
        match rng.choice(4, p=odds):
            case 0:
                cv2.ellipse(picture, centre, extent, rng.normal(0, 50), 0, 360, tone, -1)
            case 1:
                cv2.rectangle(picture, centre - extent, centre + extent, tone, -1)
            case 2:
                cv2.line(picture, centre, rng.integers(SIDE, size=2), tone, rng.integers(1, 5))
            case 3:
                letters = "".join(map(chr, rng.integers(48, 123, 6)))
                cv2.putText(picture, letters, centre - extent, 0, size / 40 + 0.3, tone)
    return picture / np.float32(255)


def _crop(rng, picture, centre, size, angle):
    """A thumbnail of a turned box of the picture, which is slightly warped."""
    rows, columns = np.indices(SHAPE) + 0.5
    points = (columns / SHAPE[1] - 0.5) * size[0] + 1j * (rows / SHAPE[0] - 0.5) * size[1]
    points = points * np.exp(1j * angle) + complex(*centre)
    points += 0.9 * (clouds(rng, SHAPE, 10) + 1j * clouds(rng, SHAPE, 10))
    picture = blurred(picture.astype(np.float32), size[0] / SHAPE[1] * log_uniform(rng, 0.2, 0.6))
    places = points.real.astype(np.float32), points.imag.astype(np.float32)
    return cv2.remap(picture, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _photographed(rng, picture):
    """With a camera's tone curve, exposure and noise."""
    picture = (picture.clip(0) / (picture.max() + 1e-6)) ** log_uniform(rng, 0.5, 1.5)
    picture = (picture * rng.uniform(0.7, 1.15)).clip(0, 1) + log_uniform(rng, 0.002, 0.15)
    return abs(picture + rng.normal(0, log_uniform(rng, 0.0005, 0.012), SHAPE)).astype(np.float32)
