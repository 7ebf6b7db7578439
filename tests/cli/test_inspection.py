import shutil

import numpy as np
from PIL import Image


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
