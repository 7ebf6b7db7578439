import shutil

import numpy as np
from PIL import Image

from tests.clips import film, save_clip, walker_masks


def test_a_walk_is_drawn_with_its_stride(run, walks, tmp_path):
    file = walks / "person01/walk1.npy"
    (facts,) = run("inspect", file, "-o", tmp_path / "a.png", "--json")["samples"]
    assert facts["frames"] == facts["frames_kept"] == len(np.load(file))
    with Image.open(tmp_path / "a.png") as picture:
        assert np.ptp(picture.convert("L")) == 255


def test_it_replaces_its_own_picture_but_no_other(run, faces, tmp_path):
    face = shutil.copy(next(faces.glob("*/1.png")), tmp_path / "$x^$.png")
    for _ in range(2):
        assert "Drew 1 face" in run("inspect", face, "-o", tmp_path / "a.png").stdout
    before = face.read_bytes()
    run("inspect", face, "-o", face, status=1)
    assert face.read_bytes() == before


def test_a_video_is_drawn_even_if_nobody_walks_whole(run, tmp_path):
    cut_by_the_top = np.pad(walker_masks()[:, 63:], ((0, 0), (0, 63), (0, 0)))
    legs = save_clip(tmp_path / "legs.mp4", film(cut_by_the_top))
    assert "inspect" in run("enroll", tmp_path / "g", legs, "--name", "ann", status=1).stderr
    whole = save_clip(tmp_path / "whole.mp4", film(walker_masks()))
    result = run("inspect", legs, whole, "-o", tmp_path / "a.png", "--json")
    assert list(result["skipped"]) == [legs.as_posix()]
    assert [facts["walk"] for facts in result["samples"]] == [f"{whole.as_posix()}#1"]
    assert "Drew 0 walks" in run("inspect", legs, "-o", tmp_path / "a.png").stdout
