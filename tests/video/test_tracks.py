import numpy as np
import pytest

from skseqbio.video import Box
from skseqbio.video.bodies import Detection
from skseqbio.video.tracks import follow


def person(left, width=20, height=60, grey=50):
    box, colours = Box(left, 20, width, height), np.full((2, 3), float(grey))
    return Detection(np.ones((height, width), bool), box, left + width / 2, colours, None)


@pytest.mark.parametrize(
    ("change", "lengths"), [({}, [30]), ({"grey": 200}, [15, 15]), ({"height": 36}, [15, 15])]
)
def test_someone_of_other_clothes_or_height_starts_a_new_track(change, lengths):
    frames = [[person(2 * time, **(change if time >= 15 else {}))] for time in range(30)]
    assert [len(track.times) for track in follow(frames)] == lengths


def test_the_shape_of_two_people_who_pass_joins_neither_track():
    frames = []
    for time in range(40):
        left, right = sorted([2 * time, 80 - 2 * time])
        is_apart = right - left > 20
        frames.append(
            [person(left), person(right)] if is_apart else [person(left, right - left + 20)]
        )
    one, other = follow(frames)
    assert one.times == other.times == [time for time in range(40) if len(frames[time]) == 2]
    assert one.detections[-1].axis > other.detections[-1].axis
