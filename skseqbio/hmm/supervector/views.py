"""Views of a sequence: its channels at one time scale, with their differences."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.supervector.ranges import Range

#: The step of the coarsest view, as a share of the median length.
_COARSEST_STEP = 0.2
#: More channels than this are dealt out among the views, which bounds each one's cost.
_MOST_CHANNELS = 12
#: A stream has at least this share of the widest one's channels, which would otherwise drown it.
_LEAST_STREAM_SHARE = 1 / 12
#: A smoothed value is missing if it rests on less than this share of its usual weight.
_LEAST_SUPPORT = 0.1


class Batch(NamedTuple):
    """Sequences side by side. A shorter one repeats its last frame."""

    values: Floats  #: (n_sequences, n_features, n_frames)
    lengths: Ints

    @property
    def present(self) -> Bools:
        """Which frames are no padding, shape (n_sequences, n_frames)."""
        return np.arange(self.values.shape[2]) < self.lengths[:, None]


class View(NamedTuple):
    """How one model reads a sequence."""

    channels: Ints
    ranges: Range  #: of those channels
    #: Frames between the values that are differenced; 0 for the frames as they are.
    step: int
    #: Whether the share of the sequence that has passed is a feature.
    is_timed: bool

    @property
    def stride(self) -> int:
        """Frames of the sequence for each frame of the view."""
        return max(self.step // 2, 1)

    @property
    def n_features(self) -> int:
        """Each channel gives its level and, with a step, its first three differences."""
        return len(self.channels) * (4 if self.step else 1) + self.is_timed

    def length(self, n_frames: Any) -> Any:
        """The view's number of frames, each of which lies in the middle of its stride."""
        return np.maximum(-(-(n_frames - self.stride // 2) // self.stride), 1)

    def read(self, batch: Batch) -> Batch:
        """The view's frames. A feature is missing if a value that it needs is."""
        values = self.ranges.rescale(batch.values.take(self.channels, axis=1))
        if not self.step:
            return Batch(values, batch.lengths)
        step, stride, lengths = self.step, self.stride, self.length(batch.lengths)
        with_ends_repeated = np.arange(-2 * step, values.shape[2] + 2 * step + stride)
        smooth = _smoothed(values.take(with_ends_repeated, axis=2, mode="clip"), step)
        starts = stride // 2 + step * np.arange(5)
        far_back, back, here, ahead, far_ahead = (
            smooth[:, :, start : start + lengths.max() * stride : stride] for start in starts
        )
        slope = ahead - back
        features = [here, slope, ahead + back - 2 * here, far_ahead - far_back - 2 * slope]
        if self.is_timed:
            features.append((np.arange(lengths.max()) + 0.5) / lengths[:, None, None])
        return Batch(np.concatenate(features, axis=1), lengths)


def choose_views(
    n_views: int, widths: Sequence[int], ranges: Range, length: float, rng: np.random.Generator
) -> list[View]:
    """Views whose steps rise in equal ratios from one frame, every other one with time.

    ``widths`` are those of the streams that lie side by side, and ``length`` is the usual one.
    Where ``n_views`` cannot hold all channels there are more, so that none goes unread.
    """
    repeats = [max(round(_LEAST_STREAM_SHARE * max(widths) / width), 1) for width in widths]
    channels = np.repeat(np.arange(sum(widths)), np.repeat(repeats, widths))
    varies = (ranges.high > ranges.low)[channels, 0]
    channels = channels[varies] if varies.any() else channels[:1]
    if not n_views:
        return [View(channels, ranges.take(channels), 0, False)]
    n_each = min(len(channels), _MOST_CHANNELS)
    n_views = max(n_views, ceil(len(channels) / n_each))
    dealt = np.sort(np.resize(rng.permutation(channels), (n_views, n_each)), axis=1)
    steps = np.geomspace(1, max(_COARSEST_STEP * length, 1), n_views).round().astype(int).tolist()
    return [
        View(own, ranges.take(own), step, is_timed=number % 2 == 1)
        for number, (own, step) in enumerate(zip(dealt, steps, strict=True))
    ]


def batches(
    sequences: Sequence[Floats], most_frames: int, *, may_pad: bool = True
) -> Iterator[tuple[Ints, Batch]]:
    """Sequences of like length, side by side, with their indices."""
    lengths = np.array([len(sequence) for sequence in sequences])
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        shortest = longest - may_pad * longest // 3
        candidates = order[: max(most_frames // longest, 1)]
        indices, order = np.split(order, [(lengths[candidates] >= shortest).sum()])
        values = np.empty((len(indices), sequences[0].shape[1], longest))
        for row, index in zip(values, indices.tolist(), strict=True):
            sequence = sequences[index]
            row[:, : len(sequence)] = sequence.T
            row[:, len(sequence) :] = sequence[-1, :, None]
        yield indices, Batch(values, lengths[indices])


def _smoothed(values: Floats, step: int) -> Floats:
    """A triangular average of the values that are there, with a deviation of half a step."""
    width = 2 * int(0.6 * step) + 1
    if width == 1:
        return values

    def blur(series: Floats) -> Floats:
        once = uniform_filter1d(series, width, axis=2, mode="nearest")
        return uniform_filter1d(once, width, axis=2, mode="nearest")

    missing = np.isnan(values)
    if not missing.any():
        return blur(values)
    support = blur(1.0 - missing)
    # The margin keeps rounding errors from deciding where the support is exactly the limit.
    support[support < _LEAST_SUPPORT - 1e-9] = np.nan
    return blur(np.where(missing, 0, values)) / support
