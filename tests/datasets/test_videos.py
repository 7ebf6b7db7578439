import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from benchmarks.video_kth import name_later_crossings
from skseqbio.datasets import (
    NoWalkerError,
    SkippedDataWarning,
    UnreadableFileError,
    extract_walks,
    load_videos,
)
from tests.clips import HEIGHT, WIDTH, film, nobody, overlap, save_clip, scenery, walker_masks

# This person walks briskly enough to uncover the background within one stride.
RIGHT, LEFT = walker_masks(person=3, walk=0), walker_masks(person=3, walk=1)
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
    "sharp shadow on the wall": ({"wall_shadow": (0.65, 40, 0)}, {}, 0.88),
    "soft shadow behind": ({"wall_shadow": (0.5, 10, 3)}, {}, 0.88),
    "shiny floor": ({"gloss": 0.5}, {}, 0.88),
    "trembling camera": ({"shake": 0.5}, {}, 0.7),
    "shirt like the wall": ({"shirt": (170, 175, 175)}, {}, 0.6),
}


@pytest.mark.parametrize(("filming", "saving", "least_overlap"), FLAWS.values(), ids=FLAWS)
def test_the_walker_is_found_in_flawed_footage(tmp_path, filming, saving, least_overlap):
    file = save_clip(tmp_path / "a.mp4", film(RIGHT, **filming), **saving)
    assert_walks_are(extract_walks(file), [RIGHT], least_overlap)


def test_frames_that_a_codec_smears_are_dropped_and_the_rest_are_sound(tmp_path):
    (walk,) = extract_walks(save_clip(tmp_path / "a.mp4", film(RIGHT), codec="mpeg4"))
    assert len(walk) >= 28
    assert overlap(walk, RIGHT) > 0.76


def nudged(frames):
    return [
        np.roll(frame, (4, 5), axis=(0, 1)) if t > 15 else frame for t, frame in enumerate(frames)
    ]


def brightened_until_it_clips(frames):
    return [(frame * (1.5 if t > 15 else 1.0)).clip(0, 255) for t, frame in enumerate(frames)]


def on_a_bare_wall(_):
    return film(RIGHT, scene=np.full((HEIGHT, WIDTH, 3), 170.0), noise=0)


@pytest.mark.parametrize(
    "mishap",
    [
        nudged,
        brightened_until_it_clips,
        on_a_bare_wall,
    ],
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
        body = Image.fromarray(mask[rows.min() : rows.max(), columns.min() : columns.max()])
        width, height = (round(side * (0.7 + t / 55)) for side in body.size)
        top, left = (HEIGHT - height) // 2, 70 - width // 2
        approach[t, top : top + height, left : left + width] = body.resize((width, height))
    file = save_clip(tmp_path / "a.mp4", film(np.concatenate([nobody(60), approach])))
    assert_walks_are(extract_walks(file), [approach], 0.75)


def test_a_long_clip_with_a_changing_scene_takes_no_more_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("skseqbio.video.background._FRAMES_PER_BLOCK", 40)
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


def dark(frame):
    return frame[..., 1] < 120


BARE = {"shirt": (35, 40, 70), "scene": np.full((HEIGHT, WIDTH, 3), 200.0)}


@pytest.mark.parametrize("segmenter", [None, dark])
def test_two_walkers_who_pass_give_a_walk_each_without_the_frames_they_share(tmp_path, segmenter):
    one, other = RIGHT[:40], walker_masks(person=1, walk=1)[:40]
    file = save_clip(tmp_path / "a.mp4", film(one | other, **BARE))
    walks = sorted(extract_walks(file, segmenter=segmenter), key=lambda w: w[0].any(0).argmax())
    n_shared = (one & other).any(axis=(1, 2)).sum()
    assert n_shared > 3
    for walk, truth in zip(walks, [one, other], strict=True):
        assert 40 - n_shared - 8 <= len(walk) <= 40 - n_shared + 2
        assert min(overlap([mask], truth) for mask in walk) > 0.7


def test_two_walkers_arm_in_arm_are_not_taken_for_one(tmp_path):
    pair = (RIGHT | np.roll(walker_masks(person=1)[: len(RIGHT)], 11, axis=2))[:30]
    with pytest.raises(NoWalkerError, match=r"overlap.*inspect"):
        extract_walks(save_clip(tmp_path / "a.mp4", film(pair)))


@pytest.mark.parametrize("segmenter", [None, dark])
def test_frames_with_the_head_above_the_picture_are_dropped(tmp_path, segmenter):
    rising = np.array([ndimage.shift(mask, (-1.3 * t, 0), order=0) for t, mask in enumerate(RIGHT)])
    (walk,) = extract_walks(
        save_clip(tmp_path / "a.mp4", film(rising, **BARE)), segmenter=segmenter
    )
    assert_walks_are([walk], [rising[~rising[:, 0].any(axis=1)]])
    legs = ndimage.shift(RIGHT, (0, -50, 0), order=0)
    with pytest.raises(NoWalkerError, match="inspect"):
        extract_walks(save_clip(tmp_path / "b.mp4", film(legs, **BARE)), segmenter=segmenter)


@pytest.mark.parametrize("segmenter", [None, dark])
@pytest.mark.parametrize("thing", ["door", "post", "egg", "car", "cardboard figure"])
def test_a_thing_that_moves_is_no_walker(tmp_path, thing, segmenter):
    rows, columns = np.ogrid[-55 : HEIGHT - 55, -35 : WIDTH - 35]
    shape = {
        "door": (abs(rows) < 35) & (abs(columns) < 14),
        "post": (abs(rows) < 35) & (abs(columns) < 5),
        "egg": (rows / 35) ** 2 + (columns / 11) ** 2 < 1,
        "car": (abs(rows) < 14) & (abs(columns) < 30),
        "cardboard figure": RIGHT[0],
    }[thing]
    masks = [np.roll(shape, 3 * t, axis=1) for t in range(40)]
    with pytest.raises(NoWalkerError, match="of 40 frames"):
        extract_walks(save_clip(tmp_path / "a.mp4", film(masks, **BARE)), segmenter=segmenter)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_clip_on_its_side_with_no_tag_is_turned_upright(tmp_path, turns):
    frames = (np.rot90(frame, turns) for frame in film(RIGHT))
    size = (HEIGHT, WIDTH) if turns % 2 else None
    assert_walks_are(extract_walks(save_clip(tmp_path / "a.mp4", frames, size=size)), [RIGHT])


@pytest.mark.parametrize(
    ("name", "n_walks", "height"),
    [
        ("shiny_floor", 1, 140),
        ("two_indoors", 2, 140),
        ("two_outdoors", 2, 145),
        ("sideways", 2, 0),
    ],
)
def test_real_phone_clips_give_bodies_alone(real_folder, name, n_walks, height):
    walks = extract_walks(real_folder("phone_videos") / f"{name}.mp4")
    assert len(walks) == n_walks
    for walk in walks:
        masks = np.asarray(walk)
        heights = masks.any(axis=2).sum(axis=1)
        assert len(masks) >= 45
        assert np.all(abs(masks.sum(axis=(1, 2)) / heights**2 - 0.19) < 0.09)
        assert not height or np.all(abs(heights / height - 1) < 0.15)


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


@pytest.mark.parametrize("module", ["av", "cv2"])
def test_without_the_extra_the_error_says_what_to_install(clip, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match="pip install av opencv"):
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
