"""Film generated walkers, with the flaws of real footage."""

import av
import numpy as np
from PIL import Image
from scipy import ndimage

from skseqbio.datasets import make_walkers

HEIGHT, WIDTH = 108, 192
FEET = 92


def walker_masks(person=0, walk=0, n_frames=45):
    """One generated crossing in the clips' frame; odd walks go to the left."""
    walks = make_walkers(person + 1, walk + 1, n_frames=n_frames, height=64, noise=0)
    source = walks.data[-1]
    rows, columns = (np.flatnonzero(source.any(axis=(0, axis))) for axis in (2, 1))
    source = source[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    masks = np.zeros((len(source), HEIGHT, WIDTH), dtype=bool)
    left = (WIDTH - source.shape[2]) // 2
    masks[:, FEET - source.shape[1] : FEET, left : left + source.shape[2]] = source
    return masks


def nobody(n_frames):
    return np.zeros((n_frames, HEIGHT, WIDTH), dtype=bool)


def scenery():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(HEIGHT, WIDTH)), 1.5)
    scene = np.empty((HEIGHT, WIDTH, 3))
    scene[:60], scene[60:], scene[20:60, 120:140] = (190, 180, 160), (120, 135, 110), (90, 70, 60)
    return scene + 50 * texture[..., None]


def film(
    masks,
    *,
    shirt=(170, 40, 40),
    noise=2,
    drift=0,
    shadow=None,
    wall_shadow=None,
    gloss=0,
    shake=0,
    scene=None,
):
    """RGB frames of a dressed walker.

    ``shadow`` is (light left, columns a row, rows a row), and ``wall_shadow`` (light left, shift,
    blur). ``gloss`` is the strength of the reflection in the floor.
    """
    rng = np.random.default_rng(1)
    scene = scenery() if scene is None else scene
    clothes = np.where(np.arange(HEIGHT)[:, None, None] < 62, shirt, (35, 40, 70))
    for t, mask in enumerate(masks):
        frame = scene.copy()
        if shadow:
            light, sideways, forward = shadow
            rows, columns = np.nonzero(mask)
            rise = FEET - 1 - rows
            shade = np.zeros_like(mask)
            for depth in (-1, 0, 1):
                shade[
                    (FEET - 1 + depth + forward * rise).astype(int).clip(0, HEIGHT - 1),
                    (columns + sideways * rise).astype(int).clip(0, WIDTH - 1),
                ] = True
            frame[shade] *= light
        if wall_shadow:
            light, shift, blur = wall_shadow
            shade = ndimage.gaussian_filter(np.roll(mask, shift, axis=1) * 1.0, blur)
            frame *= 1 - (1 - light) * shade[..., None]
        frame = np.where(mask[..., None], clothes, frame)
        mirrored = np.s_[FEET - 1 : 2 * FEET - HEIGHT - 1 : -1]
        frame[FEET:] += gloss * mask[mirrored][..., None] * (frame[mirrored] - frame[FEET:])
        if shake:
            frame = ndimage.shift(frame, (*rng.normal(0, shake, 2), 0), order=1, mode="nearest")
        frame *= 1 + drift * np.sin(t / 15) * np.array([1, 0.9, 0.7])
        yield (frame + rng.normal(0, noise, frame.shape)).clip(0, 255).astype(np.uint8)


def save_clip(file, frames, *, codec="libx264", crf=23, rate=25, size=None, turn=0, aspect=None):
    """Encode frames. With ``turn`` they lie on their side with a tag that says so, as on phones."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as container:
        options = {"crf": str(crf), "preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate, options)
        codec = stream.codec_context
        codec.width, codec.height = (size or (WIDTH, HEIGHT))[:: -1 if turn % 180 else 1]
        if aspect:
            codec.sample_aspect_ratio = aspect
        for frame in frames:
            if size:
                frame = np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BILINEAR))
            stored = np.ascontiguousarray(np.rot90(frame, -turn // 90))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, format="rgb24")))
        container.mux(stream.encode())
    if turn:
        _tag_rotation(file, turn)
    return file


def _tag_rotation(file, degrees):
    """Set the matrix in an MP4's track header to a counter-clockwise turn."""
    cos, sin = (round(f(np.radians(degrees))) << 16 for f in (np.cos, np.sin))
    matrix = np.array([cos, -sin, 0, sin, cos, 0, 0, 0, 1 << 30], dtype=">i4").tobytes()
    content = file.read_bytes()
    start = content.rindex(b"tkhd") + 44
    file.write_bytes(content[:start] + matrix + content[start + len(matrix) :])


def overlap(walk, truth):
    """Mean over a walk's frames of the intersection over union with the nearest true mask."""
    size = truth.shape[:0:-1]
    found = np.array([np.asarray(Image.fromarray(mask).resize(size)) for mask in walk])
    found, truth = (m.reshape(len(m), -1).astype(np.float32) for m in (found, truth))
    both = found @ truth.T
    return (
        (both / (found.sum(axis=1)[:, None] + truth.sum(axis=1) - both + 1e-9)).max(axis=1).mean()
    )
