import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

from skseqbio.gait.masks import as_masks


@pytest.fixture
def masks():
    frames = np.zeros((12, 60, 80), dtype=bool)
    for time, frame in enumerate(frames[1:]):
        frame[10:50, 10 + 4 * time : 24 + 4 * time] = True
    return frames


def through_jpeg(frame):
    file = io.BytesIO()
    Image.fromarray(frame * np.uint8(255)).save(file, "JPEG", quality=60)
    return np.asarray(Image.open(file))


FORMS = {
    "bool": lambda masks: masks,
    "0/1": lambda masks: masks.astype(np.uint8),
    "0/255": lambda masks: masks * np.uint8(255),
    "16-bit": lambda masks: masks * np.uint16(65535),
    "float": lambda masks: masks.astype(np.float32),
    "-1/1": lambda masks: 2 * masks.astype(np.int8) - 1,
    "two greys": lambda masks: np.where(masks, 215, 30),
    "grey edges": lambda masks: 0.6 * masks + 0.4 * ndimage.uniform_filter(1.0 * masks, (1, 3, 3)),
    "jpeg": lambda masks: np.stack([through_jpeg(frame) for frame in masks]),
    "black on white": lambda masks: ~masks * np.uint8(255),
    "false on true": lambda masks: ~masks,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_stored_form_gives_the_same_masks(masks, form):
    result = as_masks(FORMS[form](masks), "walk")
    assert result.dtype == bool
    assert_array_equal(result, masks)


@pytest.mark.parametrize("value", [0, 255, True, False, 0.5])
def test_frames_of_one_value_are_blank(value):
    assert not as_masks(np.full((3, 8, 8), value), "walk").any()


@pytest.mark.parametrize("background", [5, 120, 250])
def test_photographs_are_refused_with_a_pointer_to_extract_walks(masks, background):
    rng = np.random.default_rng(0)
    photographs = np.where(
        masks, rng.normal(128, 40, masks.shape), rng.normal(background, 3, masks.shape)
    )
    with pytest.raises(ValueError, match=r"ann/1 looks like photographs.*extract_walks"):
        as_masks(photographs.clip(0, 255).astype(np.uint8), "ann/1")


def test_nan_is_refused_by_name(masks):
    with pytest.raises(ValueError, match="ann/1 contains NaN"):
        as_masks(np.where(masks, np.nan, 0.0), "ann/1")
