"""Decode a video to small upright frames, one at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from tqdm.auto import tqdm

from skseqbio._errors import UnreadableFileError
from skseqbio.video import Frame

_MAX_FRAME_PIXELS = 8192 * 4320
_MAX_SECONDS = 4 * 3600

# FFmpeg's names for the formats that hold a video. Others, such as playlists, open further files.
_CONTAINERS = (
    *("asf", "avi", "dv", "flv", "gif", "h264", "hevc", "ivf", "m4v", "matroska", "mjpeg", "mov"),
    *("mpeg", "mpegts", "mpegvideo", "mxf", "nut", "ogg", "rm", "yuv4mpegpipe"),
)
# Faster footage is thinned, so that a stride has about as many frames in every video.
_MIN_INTERVAL = 1 / 38
# An intact file lasts at least this fraction of its stated length, minus this many seconds.
_MIN_FRACTION_SEEN, _CLOCK_SLACK = 0.97, 0.25
# FFmpeg's default of 1.04 mistakes some footage for interlaced, which then loses half its rows.
_INTERLACING_THRESHOLD = 1.2


class TimedFrame(NamedTuple):
    """A frame, and its place in the video."""

    pixels: Frame
    time: float  #: Seconds after the first frame.
    scale: float  #: Its size, as a fraction of the size at which a player shows it.


def read_frames(file: Path, resolution: int, turns: int, verbose: bool) -> Iterator[Frame]:
    """Frames whose shorter side is at most ``resolution``, after ``turns`` more quarter turns."""
    for frame in read_timed_frames(file, resolution, _MIN_INTERVAL, verbose):
        yield np.ascontiguousarray(np.rot90(frame.pixels, turns))


def read_timed_frames(
    file: Path, resolution: int, interval: float, verbose: bool
) -> Iterator[TimedFrame]:
    """Frames about ``interval`` seconds apart or more, no larger than ``resolution``."""
    try:
        options = {"format_whitelist": ",".join(_CONTAINERS)}
        # An absolute path is never taken for a URL.
        with av.open(file.absolute(), container_options=options) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.codec_context.width:
                raise UnreadableFileError(file, "it holds no video")
            _check_limits(file, stream, _stated_seconds(container, stream))
            decoded, total = _decoded(file, container, stream), stream.frames or None
            with tqdm(decoded, "Video", total, False, unit="frame", disable=not verbose) as frames:
                yield from _upright_and_small(
                    _thinned(frames, stream, interval), stream, resolution
                )
    except av.FFmpegError as error:
        raise UnreadableFileError(file, f"it is damaged or no video ({error.strerror})") from error


def _check_limits(file: Path, stream: Any, seconds: float) -> None:
    width, height = stream.codec_context.width, stream.codec_context.height
    if width * height > _MAX_FRAME_PIXELS:
        raise UnreadableFileError(
            file,
            f"its frames have {width} × {height} pixels, past the limit of {_MAX_FRAME_PIXELS:,}",
        )
    if seconds > _MAX_SECONDS:
        raise UnreadableFileError(
            file, f"it lasts {seconds / 3600:.1f} hours, past the limit of {_MAX_SECONDS // 3600}"
        )


def _stated_seconds(container: Any, stream: Any) -> float:
    """The duration according to the file's header."""
    # FFmpeg shortens the duration of a truncated AVI file, but not its number of frames.
    if container.format.name == "avi" and stream.average_rate:
        return float(stream.frames / stream.average_rate)
    # Matroska states the time of its end as the duration, even if it does not start at zero.
    duration, start = container.duration or 0, max(container.start_time or 0, 0)
    return (duration - start if duration > start else duration) / av.time_base


def _decoded(file: Path, container: Any, stream: Any) -> Iterator[Any]:
    """The stream's frames, and then an error if the file has been cut short."""
    first, last = np.inf, -np.inf
    for packet in container.demux():
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            first = min(first, float(stamp * packet.time_base))
            last = max(last, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            yield from packet.decode()
    seen, stated = last - first, _stated_seconds(container, stream)
    if 0 <= seen < _MIN_FRACTION_SEEN * stated - _CLOCK_SLACK:
        raise UnreadableFileError(file, f"it ends early, after {seen:.1f} of {stated:.1f} seconds")
    # A transport stream states no length, but is made of packets of one size.
    if container.format.name == "mpegts" and all(container.size % size for size in (188, 192, 204)):
        raise UnreadableFileError(file, "it ends early, in the middle of a packet")


def _thinned(frames: Iterable[Any], stream: Any, interval: float) -> Iterator[tuple[Any, float]]:
    """Keep every n-th frame, with its time, so that the frames are at least ``interval`` apart.

    Phones vary their rate and their clocks jitter, so n follows the median of the recent intervals.
    """
    # A raw stream has no clock and a made-up average rate. Its true rate is in the codec's header.
    rate = float(stream.guessed_rate or stream.average_rate or 25)
    intervals = deque([1 / rate] * 5, maxlen=15)
    last_time = last_kept = np.inf
    for number, frame in enumerate(frames):
        time = number / rate if frame.time is None else frame.time
        if time > last_time:
            intervals.append(time - last_time)
            last_time, usual = time, median(intervals)
            stride = ceil(interval / usual)
            if stride > 1 and time - last_kept < (stride - 0.5) * usual:
                continue
        last_time = last_kept = time
        yield frame, time


def _upright_and_small(
    frames: Iterable[tuple[Any, float]], stream: Any, resolution: int
) -> Iterator[TimedFrame]:
    codec = stream.codec_context
    width, height = codec.width * float(stream.sample_aspect_ratio or 1), codec.height
    scale = min(1, resolution / min(width, height))
    size = {"width": max(1, round(width * scale)), "height": max(1, round(height * scale))}
    # PyAV's shared converter has threads, for which a forked process would wait for ever.
    to_rgb: Any = VideoReformatter().reformat
    shrink: Any = VideoReformatter().reformat
    is_interlaced = _interlacing_test(stream)
    matrix = start = None
    for frame, time in frames:
        if start is None:
            matrix, start = _display_matrix(frame), time
        if is_interlaced(frame):  # Its odd rows are from another moment.
            field = to_rgb(frame, format="rgb24", interpolation="POINT").to_ndarray()[::2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(field), format="rgb24")
        small = shrink(frame, format="rgb24", interpolation="AREA", **size).to_ndarray()
        yield TimedFrame(_as_displayed(small, matrix), time - start, scale)


def _interlacing_test(stream: Any) -> Callable[[Any], bool]:
    """A function that tells whether each next frame is interlaced, even if it is not flagged."""
    graph, to_grey, is_combed = Graph(), VideoReformatter().reformat, False
    codec = stream.codec_context
    form: Any = {"width": codec.width, "height": codec.height, "format": "gray"}
    source = graph.add_buffer(**form, time_base=stream.time_base)
    detector = graph.add("idet", f"intl_thres={_INTERLACING_THRESHOLD}")
    graph.link_nodes(source, detector, graph.add("buffersink")).configure()

    def is_interlaced(frame: Any) -> bool:
        nonlocal is_combed
        graph.push(to_grey(frame, **form))
        with suppress(av.BlockingIOError):  # FFmpeg's verdict comes one frame late.
            is_combed = graph.vpull().interlaced_frame
        return frame.interlaced_frame or is_combed

    return is_interlaced


def _display_matrix(frame: Any) -> Any:
    """The rotation or reflection that a player applies to each pixel's (x, y)."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if data is None else np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2]


def _as_displayed(frame: Frame, matrix: Any) -> Frame:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        frame, matrix = frame.swapaxes(0, 1), matrix[::-1]
    return frame[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]
