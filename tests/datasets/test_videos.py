import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from benchmarks.video_kth import name_later_crossings
from skseqbio.datasets import (
    NoWalkerError,
    SkippedDataWarning,
    UnreadableFileError,
    extract_walks,
    load_videos,
)
from tests.clips import HEIGHT, WIDTH, film, nobody, overlap, save_clip, scenery, walker_masks

RIGHT, LEFT = walker_masks(walk=0), walker_masks(walk=1)
THERE_AND_BACK = np.concatenate([RIGHT, nobody(12), LEFT])


def assert_walks_are(walks, expected, least_overlap=0.8):
    assert len(walks) == len(expected)
    for walk, truth in zip(walks, expected, strict=True):
        assert abs(len(walk) - len(truth)) <= 6
        assert overlap(walk, truth) > least_overlap


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_clip(tmp_path_factory.mktemp("clip") / "Zoë 1.MP4", film(THERE_AND_BACK))


def test_each_crossing_is_one_walk(clip):
    assert_walks_are(extract_walks(str(clip)), [RIGHT, LEFT])


FLAWS = {
    "sensor noise": ({"noise": 12}, {}, 0.8),
    "hard compression": ({"noise": 4}, {"crf": 34}, 0.65),
    "exposure and white balance drift": ({"drift": 0.35}, {}, 0.8),
    "long shadow": ({"shadow": (0.5, 1.2, -0.15)}, {}, 0.8),
    "shadow in front": ({"shadow": (0.55, -0.6, 0.25)}, {}, 0.8),
    "shadow underfoot": ({"shadow": (0.5, 0.2, 0.06)}, {}, 0.8),
    "trembling camera": ({"shake": 0.5}, {}, 0.7),
    "shirt like the wall": ({"shirt": (170, 175, 175)}, {}, 0.6),
    "blocky codec": ({}, {"codec": "mpeg4"}, 0.65),
}


@pytest.mark.parametrize(("filming", "saving", "least_overlap"), FLAWS.values(), ids=FLAWS)
def test_the_walker_is_found_in_flawed_footage(tmp_path, filming, saving, least_overlap):
    file = save_clip(tmp_path / "a.mp4", film(RIGHT, **filming), **saving)
    assert_walks_are(extract_walks(file), [RIGHT], least_overlap)


def nudged(frames):
    return [
        np.roll(frame, (4, 5), axis=(0, 1)) if t > 15 else frame for t, frame in enumerate(frames)
    ]


def brightened_until_it_clips(frames):
    return [(frame * (1.5 if t > 15 else 1.0)).clip(0, 255) for t, frame in enumerate(frames)]


def with_shadow_on_the_wall(frames):
    shade = np.roll(RIGHT, 40, axis=2)[..., None]
    return np.where(shade, 0.65 * np.array(frames), frames)


def on_a_bare_wall(_):
    return film(RIGHT, scene=np.full((HEIGHT, WIDTH, 3), 170.0), noise=0)


@pytest.mark.parametrize(
    "mishap", [nudged, brightened_until_it_clips, with_shadow_on_the_wall, on_a_bare_wall]
)
def test_the_walker_is_found_despite_a_mishap(tmp_path, mishap):
    frames = (frame.astype(np.uint8) for frame in mishap(list(film(RIGHT))))
    assert_walks_are(extract_walks(save_clip(tmp_path / "a.mp4", frames)), [RIGHT], 0.88)


@pytest.mark.parametrize("turn", [90, -90, 180])
def test_a_rotated_phone_clip_comes_out_upright(tmp_path, turn):
    assert_walks_are(extract_walks(save_clip(tmp_path / "a.mov", film(RIGHT), turn=turn)), [RIGHT])


def test_large_fast_footage_is_shrunk_and_thinned(tmp_path):
    frames = film(np.repeat(RIGHT[:24], 2, axis=0))
    walks = extract_walks(save_clip(tmp_path / "a.mp4", frames, size=(960, 540), rate=60))
    assert walks[0].shape == (24, 288, 512)
    assert_walks_are(walks, [RIGHT[:24]], 0.9)


def test_oblong_pixels_are_made_square(tmp_path):
    file = save_clip(tmp_path / "a.mp4", film(RIGHT), size=(144, HEIGHT), aspect=Fraction(4, 3))
    assert extract_walks(file)[0].shape[1:] == (HEIGHT, WIDTH)


STORIES = {
    "turns in view": ([RIGHT, RIGHT[[-1] * 20], LEFT], [RIGHT, LEFT]),
    "stands for long first": ([RIGHT[[0] * 80], RIGHT], [RIGHT]),
    "cut back to the start": ([RIGHT, RIGHT], [RIGHT, RIGHT]),
    "hidden for a moment": ([RIGHT[:20], nobody(3), RIGHT[23:]], [RIGHT]),
}


@pytest.mark.parametrize(("scenes", "expected"), STORIES.values(), ids=STORIES)
def test_walks_begin_and_end_with_the_walking(tmp_path, scenes, expected):
    file = save_clip(tmp_path / "a.mp4", film(np.concatenate(scenes)))
    assert_walks_are(extract_walks(file), expected)


def test_someone_who_comes_at_the_camera_is_one_walk(tmp_path):
    approach = nobody(40)
    for t, mask in enumerate(RIGHT[:40]):
        rows, columns = np.nonzero(mask)
        body = Image.fromarray(mask).crop((columns.min(), rows.min(), columns.max(), rows.max()))
        width, height = (round(side * (0.7 + t / 55)) for side in body.size)
        top, left = (HEIGHT - height) // 2, 70 - width // 2
        approach[t, top : top + height, left : left + width] = body.resize((width, height))
    file = save_clip(tmp_path / "a.mp4", film(np.concatenate([nobody(60), approach])))
    assert_walks_are(extract_walks(file), [approach], 0.75)


def test_a_long_clip_with_a_changing_scene_takes_no_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("skseqbio.datasets._background._FRAMES_PER_BLOCK", 40)
    furnished = scenery()
    furnished[30:90, 160:175] = 240
    empty, moved = (list(film(THERE_AND_BACK, scene=scene)) for scene in (None, furnished))
    peaks = []
    for repeats in (1, 2):
        frames = (empty + empty[50:51] * 20) * repeats + (moved + moved[50:51] * 20) * repeats
        file = save_clip(tmp_path / "a.mp4", frames)
        tracemalloc.start()
        walks = extract_walks(file)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert_walks_are(walks, [RIGHT, LEFT] * 2 * repeats, 0.75)
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize("filming", [{}, {"drift": 0.3, "noise": 8}, {"shake": 3}])
def test_a_video_of_nobody_is_an_error_with_frame_counts(tmp_path, filming):
    with pytest.raises(NoWalkerError, match=r"nobody walking in .*a\.mp4: of 30 frames"):
        extract_walks(save_clip(tmp_path / "a.mp4", film(nobody(30), **filming)))


def test_two_walkers_together_are_not_taken_for_one(tmp_path):
    pair = (RIGHT | np.roll(RIGHT, 45, axis=2))[:25]
    with pytest.raises(NoWalkerError, match="25 show several"):
        extract_walks(save_clip(tmp_path / "a.mp4", film(pair)))


@pytest.mark.parametrize("form", [np.asarray, np.uint8, lambda m: 255 * m, lambda m: 0.1 + 0.8 * m])
def test_a_segmenter_replaces_background_subtraction(tmp_path, form):
    on_treadmill = np.array([np.roll(m, 90 - int(np.nonzero(m)[1].mean()), axis=1) for m in RIGHT])
    frames = film(on_treadmill, shirt=(35, 40, 70), scene=np.full((HEIGHT, WIDTH, 3), 200.0))
    file = save_clip(tmp_path / "a.mp4", frames, turn=90)
    walks = extract_walks(file, segmenter=lambda frame: form(frame[..., 1] < 120))
    assert_walks_are(walks, [on_treadmill], 0.9)


def test_a_segmenter_must_return_one_mask(clip):
    with pytest.raises(ValueError, match=r"mask of shape \(108, 192\)"):
        extract_walks(clip, segmenter=lambda frame: frame)


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_damaged_video_is_named(tmp_path, clip, share):
    (tmp_path / "a.mp4").write_bytes(clip.read_bytes()[: int(share * clip.stat().st_size)])
    with pytest.raises(UnreadableFileError, match=r"a\.mp4"):
        extract_walks(tmp_path / "a.mp4")


def test_videos_past_the_limits_are_refused_before_decoding(tmp_path):
    (tmp_path / "wide.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 Ip A1:1 C420\nFRAME\n")
    with pytest.raises(UnreadableFileError, match=r"9000 × 9000.*limit"):
        extract_walks(tmp_path / "wide.y4m")
    file = save_clip(tmp_path / "long.mkv", film(nobody(6)), rate=Fraction(1, 3600))
    with pytest.raises(UnreadableFileError, match=r"hours.*limit"):
        extract_walks(file)


def test_without_pyav_the_error_says_what_to_install(clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ImportError, match="pip install av"):
        extract_walks(clip)


def test_a_folder_gives_each_crossing_and_one_summary_of_empty_videos(tmp_path, clip):
    save_clip(tmp_path / "bob/empty.mp4", film(nobody(15)))
    (tmp_path / "ann").mkdir()
    (tmp_path / "ann/hall.MOV").write_bytes(clip.read_bytes())
    (tmp_path / "ann/README").write_text("Filmed in May")
    with pytest.warns(SkippedDataWarning, match=r"bob/empty.mp4.*15 frames"):
        walks = load_videos(tmp_path)
    assert list(walks.names) == ["ann/hall.MOV#1", "ann/hall.MOV#2"]
    assert list(walks.target) == ["ann", "ann"]
    assert list(load_videos(tmp_path / "ann", label_rule="^[a-z]+").target) == ["hall", "hall"]
    with pytest.raises(ValueError, match=r"person/clip.mp4.*hall.MOV"):
        load_videos(tmp_path / "ann")


def test_later_kth_crossings_are_named_from_the_first_two(real_folder):
    crossings, answers = name_later_crossings(real_folder("kth_videos"))
    assert list(crossings.values()) == [4] * 7
    named_rightly = [person for person, named in answers.values() if person == named]
    assert len(named_rightly) >= 13
    assert named_rightly.count("person14") == 2
