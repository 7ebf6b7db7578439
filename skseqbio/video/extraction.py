"""Extract the walks of a video, and record what its frames show, to explain a lack of walks."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from skseqbio.video import Box, Frame, Segmenter
from skseqbio.video.background import FramePair, with_backgrounds
from skseqbio.video.bodies import BodyDetector, Detection, Flaw, detect_in_mask, min_height
from skseqbio.video.tracks import MIN_CROSSING_FRAMES, Track, crossings, follow

_MAX_SNAPSHOTS = 16
_MAX_CHANGED_FRACTION = 0.4  # If more of the picture has changed, the camera has probably moved.
_WHOLE, _MOVED = "a whole person", "a changed scene, as when the camera moves"


class WalkExtractor:
    """Extracts the walks of one video in a single pass.

    Attributes
    ----------
    shape : tuple of int
        The frames' height and width.
    snapshots : list of (FramePair, list of Detection)
        A few frames, evenly spread over those in which something happened.
    """

    def __init__(self, segmenter: Segmenter | None) -> None:
        self._segmenter = segmenter
        self._n_frames = 0
        self._contents: Counter[str] = Counter()
        self._snapshot_interval = 1
        self.shape: tuple[int, ...] = ()
        self.snapshots: list[tuple[FramePair, list[Detection]]] = []

    def walks(self, frames: Iterable[Frame]) -> Iterator[Track]:
        """Yield each crossing, once its walker has left."""
        for track in follow(self._detections(frames)):
            yield from crossings(track, keep_stationary=self._segmenter is not None)

    def describe_frames(self) -> str:
        """Describe what the frames showed, for an error message."""
        contents = [f"{count} show {content}" for content, count in self._contents.most_common()]
        return (
            f"of {self._n_frames} frames, {', '.join(contents) or 'none shows anybody'}; a walk "
            f"needs {MIN_CROSSING_FRAMES} frames of a whole, moving person, from a fixed camera"
        )

    def turns_to_upright(self) -> int:
        """The number of anticlockwise quarter turns that make the video upright.

        It is 0 unless few frames show a whole person, and a rotation makes that much more common.
        """
        if self._segmenter is not None or self._contents[_WHOLE] >= 0.3 * self._contents.total():
            return 0
        n_whole = [
            sum(_shows_whole_person(pair, turns) for pair, _ in self.snapshots)
            for turns in range(4)
        ]
        return int(np.argmax(n_whole)) if max(n_whole) > 2 * n_whole[0] + 1 else 0

    def _detections(self, frames: Iterable[Frame]) -> Iterator[list[Detection]]:
        if self._segmenter is None:
            pairs, detect = with_backgrounds(frames), BodyDetector().detect
        else:
            pairs, detect = (_segmented(frame, self._segmenter) for frame in frames), detect_in_mask
        for pair in pairs:
            detections = detect(pair)
            self._record(pair, detections)
            yield detections

    def _record(self, pair: FramePair, detections: list[Detection]) -> None:
        self._n_frames += 1
        self.shape = pair.changed.shape
        flaws = [detection.flaw for detection in detections]
        n_changed = np.count_nonzero(pair.changed)
        if None in flaws:
            self._contents[_WHOLE] += 1
        elif n_changed > _MAX_CHANGED_FRACTION * pair.changed.size:
            self._contents[_MOVED] += 1
        elif flaws or n_changed > min_height(pair.frame) ** 2 / 4:
            self._contents[next(filter(None, flaws), Flaw.SHAPELESS).value] += 1
        else:
            return
        if self._contents.total() % self._snapshot_interval == 0:
            self.snapshots.append((pair, detections))
        if len(self.snapshots) == _MAX_SNAPSHOTS:
            self.snapshots = self.snapshots[1::2]
            self._snapshot_interval *= 2


def _shows_whole_person(pair: FramePair, turns: int) -> bool:
    frame, background = (np.rot90(image, turns).copy() for image in (pair.frame, pair.background))
    changed = np.rot90(pair.changed, turns).copy()
    rotated = FramePair(frame, background, changed, Box(0, 0, *changed.shape[::-1]))
    return any(detection.flaw is None for detection in BodyDetector().detect(rotated))


def _segmented(frame: Frame, segmenter: Segmenter) -> FramePair:
    """Use the segmenter's mask as the changed pixels. The frame stands in for its background."""
    mask = np.asarray(segmenter(frame.copy()))
    if mask.shape != frame.shape[:2] or mask.dtype.kind not in "biuf":
        raise ValueError(
            f"The segmenter must return a mask of shape {frame.shape[:2]} for a frame of shape "
            f"{frame.shape}, but returned {mask.dtype} of shape {mask.shape}."
        )
    is_person = mask > max(1, float(mask.max())) / 2
    return FramePair(frame, frame, is_person, Box(0, 0, *mask.shape[::-1]))
