"""Group photographs and videos, made by pasting faces onto scenes."""

import av
import numpy as np
from PIL import Image
from skimage import data

SCENES = [
    np.asarray(Image.fromarray(getattr(data, name)()).convert("L").resize((256, 176)))
    for name in ("coffee", "rocket", "brick", "page", "moon", "gravel")
]


def pasted(scene, face, left=90, top=35, width=85, tilt=0):
    """A copy of a grey scene, with a face in front of it."""
    face = Image.fromarray(face).resize((width, width * len(face) // face.shape[1]))
    face = face.convert("LA").rotate(tilt, Image.Resampling.BILINEAR, expand=True)
    photo = Image.fromarray(scene).copy()
    photo.paste(face, (left, top), face)
    return np.asarray(photo)


def group_photo(faces, scene=SCENES[4], width=100):
    """Faces in a row at different heights, with their centres one and a half widths apart."""
    photo = np.asarray(Image.fromarray(scene).resize((int(1.5 * width * len(faces)), 2 * width)))
    for place, face in enumerate(faces):
        top = width // 4 * (2 - place % 2)
        if face is not None:
            photo = pasted(photo, face, int(width * (1.5 * place + 0.25)), top, width)
    return photo


def filmed(shots, seconds=1.0, rate=15, size=(480, 270), scene=SCENES[4]):
    """Grey frames of people who sway before a scene.

    Each shot lasts so many seconds. It is a list of places from left to right, each with a face or
    None.
    """
    rng, backdrop = np.random.default_rng(0), np.asarray(Image.fromarray(scene).resize(size))
    width, n_frames = int(0.38 * size[1]), round(seconds * rate)
    for number in range(len(shots) * n_frames):
        frame, shot = backdrop, shots[number // n_frames]
        for place, face in enumerate(shot):
            if face is not None:
                sway = np.sin(2 * number / rate + place)
                left = size[0] * (place + 0.5) / len(shot) + width * (0.15 * sway - 0.5)
                frame = pasted(frame, face, int(left), size[1] // 4, width, 4 * sway)
        yield (frame + rng.integers(-3, 4, frame.shape, np.int16)).clip(0, 255).astype(np.uint8)


def save_video(file, frames, rate=15):
    """Encode grey frames as H.264."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        for number, frame in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = frame.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    return file
