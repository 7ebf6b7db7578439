"""Decode a video to small upright frames, one at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from tqdm.auto import tqdm

from skseqbio._errors import UnreadableFileError
from skseqbio.video import Frame

MAX_FRAME_PIXELS = 8192 * 4320
MAX_SECONDS = 4 * 3600

# Faster footage is thinned, so that a stride has about as many frames in every video.
_SHORTEST_INTERVAL = 1 / 38


def read_frames(file: Path, resolution: int, turns: int, verbose: bool) -> Iterator[Frame]:
    """Frames whose shorter side is at most ``resolution``, after ``turns`` more quarter turns."""
    try:
        # An absolute path is never taken for a URL.
        with av.open(str(file.absolute()), metadata_errors="replace") as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.width:
                raise UnreadableFileError(file, "it holds no video")
            _check_limits(file, stream, (container.duration or 0) / av.time_base)
            decoded, total = container.decode(stream), stream.frames or None
            with tqdm(decoded, "Video", total, False, unit="frame", disable=not verbose) as frames:
                for frame in _upright_and_small(frames, stream, resolution):
                    yield np.ascontiguousarray(np.rot90(frame, turns))
    except av.FFmpegError as error:
        raise UnreadableFileError(file, f"it is damaged or no video ({error.strerror})") from error


def _check_limits(file: Path, stream: Any, seconds: float) -> None:
    if stream.width * stream.height > MAX_FRAME_PIXELS:
        raise UnreadableFileError(
            file,
            f"its frames have {stream.width} × {stream.height} pixels, past the limit of "
            f"{MAX_FRAME_PIXELS:,}",
        )
    if seconds > MAX_SECONDS:
        raise UnreadableFileError(
            file, f"it lasts {seconds / 3600:.1f} hours, past the limit of {MAX_SECONDS // 3600}"
        )


def _upright_and_small(frames: Iterable[Any], stream: Any, resolution: int) -> Iterator[Frame]:
    width, height = stream.width * float(stream.sample_aspect_ratio or 1), stream.height
    scale = min(1, resolution / min(width, height))
    size = {"width": max(1, round(width * scale)), "height": max(1, round(height * scale))}
    quarter_turns, last_time = None, None
    for frame in frames:
        if quarter_turns is None:
            quarter_turns = round(frame.rotation / 90)
        # Phones vary their rate, so only each frame's own time can be trusted.
        if None not in (frame.time, last_time) and 0 < frame.time - last_time < _SHORTEST_INTERVAL:
            continue
        last_time = frame.time
        rgb = frame.to_ndarray(format="rgb24", interpolation="AREA", **size)
        yield np.rot90(rgb, quarter_turns)
