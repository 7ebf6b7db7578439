"""Frames come out as a player shows them, whatever the container."""

import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseqbio.datasets import UnreadableFileError
from skseqbio.video.frames import read_frames
from tests.clips import film, save_clip, walker_masks

PICTURES = np.random.default_rng(0).uniform(40, 220, (90, 6, 8)).repeat(8, 1).repeat(8, 2)


def write(file, pictures=PICTURES, times=None, codec="libx264", rate=30, **options):
    """``times`` are in milliseconds."""
    with av.open(str(file), "w") as container:
        stream = container.add_stream(codec, rate, options)
        stream.codec_context.height, stream.codec_context.width = pictures.shape[1:]
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture.astype(np.uint8), format="gray")
            if times is not None:
                frame.pts, frame.time_base = int(times[number]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file


def read(file):
    return np.array(list(read_frames(file, 288, 0, False)), dtype=float)[..., 0]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ([-1, 0, 0, 1], lambda frame: frame[:, ::-1]),
        ([1, 0, 0, -1], lambda frame: frame[::-1]),
        ([0, 1, 1, 0], lambda frame: frame.T),
        ([0, 1, -1, 0], lambda frame: np.rot90(frame, -1)),
    ],
)
def test_a_display_matrix_is_obeyed(matrix, shown, tmp_path):
    file = write(tmp_path / "a.mp4", PICTURES[:3])
    plain, content = read(file), bytearray(file.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    start = content.rindex(b"tkhd") + 44
    content[start : start + 36] = np.array([a, b, 0, c, d, 0, 0, 0, 1 << 30], ">i4").tobytes()
    file.write_bytes(content)
    assert_allclose(read(file)[0], shown(plain[0]))


@pytest.mark.parametrize("suffix", [".mkv", ".ts", ".avi"])
def test_a_file_that_is_cut_short_says_so(suffix, tmp_path):
    file = write(tmp_path / f"a{suffix}")
    assert len(read(file)) == 90
    file.write_bytes(file.read_bytes()[: int(0.62 * file.stat().st_size)])
    with pytest.raises(UnreadableFileError, match="ends early"):
        read(file)


@pytest.mark.parametrize(
    ("times", "n_kept"),
    [
        (5 * 3_600_000 + 40 * np.arange(90), 90),
        (10 + 100 / 3 * np.arange(90) + np.random.default_rng(0).uniform(-6, 6, 90), 90),
        (10 + 50 / 3 * np.arange(90) + np.random.default_rng(0).uniform(-2, 2, 90), 45),
    ],
    ids=["a late clock", "jitter", "60 frames a second"],
)
def test_the_usual_interval_decides_which_frames_are_kept(times, n_kept, tmp_path):
    rate = round(1000 / np.diff(times).mean())
    assert len(read(write(tmp_path / "a.mkv", times=times, rate=rate))) == n_kept


@pytest.mark.parametrize("flags", ["+ildct+ilme", "-ildct"], ids=["flagged", "not flagged"])
def test_interlaced_frames_are_not_combed(flags, tmp_path):
    woven = np.where(np.arange(48)[:, None] % 2, PICTURES[1::2], PICTURES[::2])
    frames = read(write(tmp_path / "a.mkv", woven, flags=flags, crf="10"))
    errors = [np.quantile(abs(frames - field), 0.7) for field in (PICTURES[::2], PICTURES[1::2])]
    assert min(errors) < 5


@pytest.mark.parametrize(("rate", "n_kept"), [(30, 90), (60, 45)])
def test_a_raw_stream_is_thinned_like_any_other(rate, n_kept, tmp_path):
    assert len(read(write(tmp_path / "a.h264", rate=rate))) == n_kept


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("clip.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("clip.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_file_that_names_other_files_is_refused(name, script, tmp_path):
    write(tmp_path / "other.ts")
    (tmp_path / name).write_text(script)
    with pytest.raises(UnreadableFileError, match="no video"):
        read(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks its workers.")
def test_forked_workers_read_videos_after_their_parent_has(tmp_path):
    for person in ("ann", "bob"):
        save_clip(tmp_path / person / "a.mp4", film(walker_masks()), size=(768, 432))
    code = f"""
import joblib, pathlib
from skseqbio.datasets import extract_walks, load_videos
root = pathlib.Path({str(tmp_path)!r})
extract_walks(root / "ann/a.mp4")
with joblib.parallel_config(backend="multiprocessing"):
    assert len(load_videos(root, n_jobs=2).data) == 2
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_a_title_that_is_not_utf_8_does_not_stop_the_reading(tmp_path):
    file = write(tmp_path / "clip.mkv", codec="ffv1")
    assert b"Lavf" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert len(read(file)) == len(PICTURES)
