"""Film generated people against a known background, with all that misleads its subtraction."""

from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.training.people import draw_outline, draw_person
from benchmarks.training.surfaces import blurred, clouds, colour, dressed, log_uniform, scenery
from skseqbio.datasets.generated.bodies import Material
from skseqbio.video.network import resized

SHAPE = (96, 64)
_FINE = (192, 128)  # People are drawn at twice the size, for soft edges.


class Example(NamedTuple):
    """What the network is shown, and what it should answer. All are uint8."""

    frame: np.ndarray
    background: np.ndarray
    person: np.ndarray
    spoiled: np.ndarray  # People who are partly hidden, or merge with someone else.


class _Mover(NamedTuple):
    cover: np.ndarray
    colours: np.ndarray  # Already multiplied by the cover.
    feet: np.ndarray
    height: float
    is_person: bool


def make_example(seed):
    """One scene. Most hold one person at the size of a close look."""
    rng = np.random.default_rng(seed)
    scene = scenery(rng, SHAPE)
    movers = _cast(rng, scene)
    frame = _lit(rng, scene, movers)
    if rng.random() < 0.04:  # Shadows alone, of someone outside the picture.
        movers = []
    visible = []
    for mover in movers:
        frame = frame * (1 - mover.cover[..., None]) + mover.colours
        visible = [cover * (1 - mover.cover) for cover in visible] + [mover.cover]
    if rng.random() < 0.06:
        hidden = _furniture(rng)
        frame[hidden] = scene[hidden]
        visible = [cover * ~hidden for cover in visible]
    margins = _beyond_the_picture(rng)
    visible = [_edged(cover, margins, cv2.BORDER_CONSTANT) for cover in visible]
    people = [(m, seen) for m, seen in zip(movers, visible, strict=True) if m.is_person]
    person = sum((seen for _, seen in people), np.zeros(SHAPE, np.float32))
    spoiled = np.zeros(SHAPE, np.float32)
    for mover, seen in people:
        rows = np.flatnonzero(seen.max(axis=1) > 0.3)
        is_cut = len(rows) < 0.93 * mover.height or seen.sum() < 0.75 * mover.cover.sum()
        if is_cut or (cv2.dilate(seen, None) * (person - seen)).sum() > 2:
            spoiled += seen
    filmed = _filmed(rng, frame, _misjudged(rng, scene))
    images = (
        *(_edged(x, margins, cv2.BORDER_REPLICATE) for x in filmed),
        255 * person,
        255 * spoiled,
    )
    return Example(*(np.rint(image).clip(0, 255).astype(np.uint8) for image in images))


def _cast(rng, scene):
    """Whoever and whatever moves, from far to near."""
    is_close = rng.random() < 0.68
    height = rng.uniform(72, 90) if is_close else log_uniform(rng, 22, 160)
    middle = rng.normal((32, 48), (4, 2) if is_close else (14, abs(96 - height) / 4))
    feet = middle + np.array([0, height / 2])
    kind = rng.random()
    if kind < 0.1:
        return [_thing(rng, scene, feet, height)]
    movers = [_person(rng, scene, feet, height)]
    if kind < 0.26:
        size = height * float(rng.choice([rng.uniform(0.85, 1.1), rng.uniform(0.45, 1.2)]))
        beside = feet + np.array([rng.normal(0, 0.3) * height, (size - height) * rng.random()])
        movers.append(_person(rng, scene, beside, size))
    return sorted(movers, key=lambda mover: mover.height)


def _person(rng, scene, feet, height):
    draw = draw_person if rng.random() < 0.95 else draw_outline
    materials = draw(rng, _FINE, 2 * feet, 2 * height)
    wrinkles = [rng.uniform(0, 0.012) * height * clouds(rng, _FINE, height / 6) for _ in "xy"]
    rows, columns = np.indices(_FINE, dtype=np.float32)
    materials = cv2.remap(materials, columns + wrinkles[0], rows + wrinkles[1], cv2.INTER_NEAREST)
    return _mover(rng, scene, materials, feet, height, True)


def _thing(rng, scene, feet, height):
    """A person on their side or head, or boxes and blobs such as a door, a car or a dog."""
    materials = np.zeros(_FINE, np.uint8)
    if rng.random() < 0.45:
        square = draw_person(rng, (192, 192), np.array([96, 96 + height]), 2 * height)
        left = rng.integers(65)
        materials = np.rot90(square, rng.integers(1, 4))[:, left : left + _FINE[1]].copy()
    else:
        for _ in range(rng.choice([1, 1, 2, 4])):
            centre = (2 * feet - (0, height) + rng.normal(0, height / 5, 2)).astype(int)
            radii = (height * rng.uniform((0.1, 0.2), 1)).astype(int)
            material = int(rng.choice([Material.TOP, Material.TROUSERS]))
            if rng.random() < 0.5:
                cv2.rectangle(materials, centre - radii, centre + radii, material, -1)
            else:
                cv2.ellipse(materials, centre, radii, rng.normal(0, 20), 0, 360, material, -1)
    return _mover(rng, scene, materials, feet, height, False)


def _mover(rng, scene, materials, feet, height, is_person):
    cover = (materials > 0).astype(np.float32)
    layers = [cover, dressed(rng, materials, scene).clip(0, 300) * cover[..., None]]
    layers = [resized(layer, SHAPE) for layer in layers]
    if rng.random() < 0.15:  # Motion blur.
        layers = [cv2.blur(layer, (3, 1)) for layer in layers]
    return _Mover(*layers, feet, height, is_person)


def _moved(image, feet, matrix, shift=(0, 0)):
    """Transform an image about the feet."""
    matrix = np.array(matrix, dtype=float)
    return cv2.warpAffine(image, np.c_[matrix, feet + shift - matrix @ feet], SHAPE[::-1])


def _lit(rng, scene, movers):
    """The scene under the movers' shadows and reflections."""
    frame = scene.copy()
    for cover, colours, feet, height, _ in movers:
        shades = []
        for _ in range(rng.choice([0, 0, 0, 1, 1, 2])):  # On a wall.
            scale = np.diag(rng.uniform((0.9, 0.7), (1.7, 1.15)))
            shade = _moved(cover, feet, scale, rng.normal(0, (0.2, 0.05)) * height)
            softness = log_uniform(rng, 0.012, 0.09) if rng.random() < 0.8 else 0
            shades.append(blurred(shade, softness * height) * rng.uniform(0.1, 0.62))
        if rng.random() < 0.45:  # On the ground.
            slope = rng.choice([-1, 1]) * log_uniform(rng, 0.03, 0.5)
            matrix = [[1, rng.normal(0, 1.5)], [rng.normal(0, 0.08), slope]]
            shade = _moved(cover, feet, matrix, (0, -rng.uniform(0, 0.04) * height))
            shade = cv2.dilate(shade, np.ones((rng.integers(1, 5), 1)))
            shades.append(blurred(shade, log_uniform(rng, 0.3, 2.5)) * rng.uniform(0.2, 0.88))
        if rng.random() < 0.6:  # Underfoot.
            shade = _moved(cover, feet, [[rng.uniform(1, 2.5), 0], [0, rng.uniform(0.04, 0.15)]])
            shades.append((2 * blurred(shade, rng.uniform(1, 3))).clip(0, 1) * rng.uniform(0, 0.5))
        for shade in shades:
            frame *= 1 - shade[..., None] * rng.normal(1, 0.04, 3).astype(np.float32)
        if rng.random() < 0.25:  # In a shiny floor.
            gloss, softness = rng.uniform(0.1, 0.65), log_uniform(rng, 0.3, 2.5)
            change = colours - cover[..., None] * frame.mean(axis=(0, 1))
            mirrored = _moved(change, feet, np.diag([1, -1]), (0, rng.uniform(-3, 1)))
            frame += gloss * blurred(mirrored, softness)
    return frame


def _furniture(rng):
    rows, columns = np.indices(SHAPE)
    edge, post = rng.uniform(8, 56), rng.uniform(1, 5)
    choices = rows > rng.uniform(45, 94), columns < edge - 12, abs(columns - edge) < post
    return choices[rng.integers(len(choices))]


def _beyond_the_picture(rng):
    """How many pixels at the top, bottom, left and right lie outside the video's frame."""
    return [int(rng.triangular(0, 8, 36)) * (rng.random() < p) for p in (0.1, 0.06, 0.08, 0.08)]


def _edged(image, margins, border):
    top, bottom, left, right = margins
    inside = image[top : SHAPE[0] - bottom, left : max(left + 1, SHAPE[1] - right)]
    right = SHAPE[1] - left - inside.shape[1]
    return cv2.copyMakeBorder(inside, top, bottom, left, right, border)


def _misjudged(rng, scene):
    """The background as a running median has it: a little out of place, light and date."""
    if rng.random() < 0.4:
        scale = np.eye(2) * rng.normal(1, 0.006)
        shift = rng.normal(0, log_uniform(rng, 0.1, 1.5) if rng.random() < 0.93 else 8, 2)
        matrix = np.c_[scale, shift]
        scene = cv2.warpAffine(scene, matrix, SHAPE[::-1], borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.08:  # A screen that flickers, or something put down.
        top, left = rng.integers(SHAPE)
        patch = np.s_[top : top + rng.integers(3, 30), left : left + rng.integers(3, 30)]
        scene = scene.copy()
        scene[patch] += rng.uniform(0.1, 0.8) * (colour(rng) - scene[patch])
    light = log_uniform(rng, 0.003, 0.09) * clouds(rng, SHAPE, log_uniform(rng, 15, 90))
    return scene * np.exp(light[..., None] + rng.normal(0, 0.012, 3).astype(np.float32))


def _filmed(rng, frame, background):
    """Both images through one camera. The background, being a median, has less noise."""
    gain = log_uniform(rng, 0.25, 1.4) if rng.random() < 0.25 else 1
    is_grey, softness = rng.random() < 0.4, rng.uniform(0, 0.8)
    sharpening = rng.uniform(0, 1.2) if rng.random() < 0.5 else 0
    zoom = log_uniform(rng, 0.45, 1) if rng.random() < 0.3 else log_uniform(rng, 1, 1.5)
    shape = round(zoom * SHAPE[0]), round(zoom * SHAPE[1])
    noise, quality = log_uniform(rng, 0.4, 7), int(rng.uniform(35, 110))
    for image, share in ((frame, 1), (background, 0.3)):
        image = resized(gain * image, shape)
        image = blurred(image, softness)
        image = image + sharpening * (image - blurred(image, 1.2))
        image += share * noise * rng.standard_normal((*image.shape[:2], 1), dtype=np.float32)
        image = image.clip(0, 255).astype(np.uint8)
        if is_grey:
            image = image[..., [1, 1, 1]]
        if share == 1 and quality < 100:
            packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            image = cv2.imdecode(packed, cv2.IMREAD_COLOR)
        yield resized(image, SHAPE)
