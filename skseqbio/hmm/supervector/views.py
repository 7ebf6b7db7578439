"""Views of a sequence: windows over some of its scaled channels, at one time scale."""

from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skseqbio._types import Floats, Ints
from skseqbio.hmm.supervector.scaling import Padded, Scaling

#: The views take these scalings in turn. Few views use ranks, which magnify a sensor's drift.
_SCALING_CYCLE = (
    Scaling.RANKED,
    Scaling.STANDARDISED,
    Scaling.COMPRESSED,
    Scaling.COMPRESSED,
    Scaling.STANDARDISED,
    Scaling.COMPRESSED,
)
#: The most channels in one view, which bounds its cost. Further channels go to other views.
_MAX_CHANNELS = 8
#: The most increments in a window, per channel and in total. More increments would describe longer
#: patterns, but take more time and outweigh the channels' levels.
_MAX_INCREMENTS_PER_CHANNEL, _MAX_INCREMENTS = 8, 24
#: A window moves by whole steps if the view then has this many frames, and else by half steps.
_ENOUGH_FRAMES = 64
#: A smoothed value weighs as much as this many increments. A higher weight favours classes that
#: differ in their levels over those that differ in their shapes.
_VALUE_WEIGHT = 4.0
#: A narrow stream is repeated until it has this share of the widest stream's channels.
_MIN_STREAM_SHARE = 1 / 12
#: A smoothed value is missing if the observed frames hold less than this share of the kernel.
_MIN_SUPPORT = 0.1
#: Increments with a smaller mean square than this may be rounding errors, and are not magnified.
_MIN_ENERGY = 1e-9


class WindowView(NamedTuple):
    """For each frame and channel: the smoothed value, and its increments in a window around it."""

    channels: Ints
    rows: Ints  #: The rows of a scaled batch that hold those channels in this view's scaling.
    step: int  #: The number of frames that an increment spans: one, or an even number.
    stride: int  #: The number of frames by which the window moves: the step, or half of it.
    n_increments: int
    #: Whether there is one more feature: the frame's position in the sequence, from 0 to 1.
    is_timed: bool

    @property
    def feature_channels(self) -> Ints:
        """The channel of each feature, or -1 for none."""
        channels = self.channels.repeat(1 + self.n_increments)
        return np.append(channels, -1) if self.is_timed else channels

    @property
    def feature_weights(self) -> Floats:
        """Each feature's weight in the vector."""
        weights = [_VALUE_WEIGHT, *[1] * self.n_increments] * len(self.channels)
        return np.array(weights + [1] * self.is_timed, np.float32)

    def length(self, n_frames: Any) -> Any:
        """The view's number of frames, each of which lies in the middle of its stride."""
        return np.maximum(-(-(n_frames - self.stride // 2) // self.stride), 1)

    def read(self, scaled: Padded) -> Padded:
        """The view's frames. A feature is missing if a value that it needs is."""
        n_frames, lag = int(self.length(scaled.values.shape[2])), self.step // self.stride
        reach = self.n_increments // 2 * lag
        smooth = self._smoothed(scaled.values.take(self.rows, axis=1), -reach, n_frames + reach)
        increments = smooth[:, :, lag:] - smooth[:, :, :-lag]

        def windows(values: Any) -> Any:
            """Shape (n_sequences, n_channels, n_increments, n_frames)."""
            return sliding_window_view(values, n_frames, axis=2)[:, :, ::lag]

        # Each window is divided by the square root of its amplitude. Quiet parts of a sequence then
        # have some weight beside loud ones, and the two can still be told apart.
        squares, missing = increments**2, np.isnan(increments)
        counts = self.n_increments
        if missing.any():
            squares[missing] = 0
            counts = windows(~missing).sum(axis=2, dtype=np.float32).clip(1)
        gains = 1 / np.sqrt(np.sqrt(windows(squares).sum(axis=2) / counts + _MIN_ENERGY))

        n_channels, lengths = len(self.channels), self.length(scaled.lengths)
        n_features = n_channels * (1 + self.n_increments)
        features = np.empty((len(smooth), n_features + self.is_timed, n_frames), np.float32)
        by_channel = features[:, :n_features].reshape(len(smooth), n_channels, -1, n_frames)
        by_channel[:, :, 0] = smooth[:, :, reach : reach + n_frames]
        np.multiply(windows(increments), gains[:, :, None], out=by_channel[:, :, 1:])
        if self.is_timed:
            features[:, -1] = (np.arange(n_frames) + 0.5) / lengths[:, None]
        return Padded(features, lengths)

    def _smoothed(self, values: Floats, start: int, stop: int) -> Floats:
        """Gaussian averages of the observed values, for these frames of the view.

        The standard deviation is half a step. Beyond its ends, a sequence stays constant.
        """
        radius = self.step * (self.step > 1)
        first, last = np.array([start, stop - 1]) * self.stride + self.stride // 2
        values = values.take(np.arange(first - radius, last + radius + 1), axis=2, mode="clip")
        if not radius:
            return values
        kernel = np.exp(-0.5 * np.linspace(-2, 2, 2 * radius + 1, dtype=np.float32) ** 2)
        kernel /= kernel.sum()

        def average(series: Floats) -> Floats:
            around = sliding_window_view(series, len(kernel), axis=2)[:, :, :: self.stride]
            return np.einsum("...k,k->...", around, kernel)

        missing = np.isnan(values)
        if not missing.any():
            return average(values)
        support = 1 - average(missing.astype(np.float32))
        support[support < _MIN_SUPPORT] = np.nan
        return average(np.where(missing, 0, values)) / support


class FrameView(NamedTuple):
    """The frames as they are."""

    channels: Ints
    stride: int = 1
    feature_weights: float = 1.0

    @property
    def feature_channels(self) -> Ints:
        """The channel of each feature."""
        return self.channels

    def length(self, n_frames: Any) -> Any:
        """The view's number of frames."""
        return n_frames

    def read(self, scaled: Padded) -> Padded:
        """The view's frames."""
        return Padded(scaled.values.take(self.channels, axis=1), scaled.lengths)


class LengthView(NamedTuple):
    """One frame for the whole sequence, whose only feature is the logarithm of its length."""

    channels: Ints
    stride: int = np.iinfo(np.int32).max
    feature_weights: float = 1.0

    @property
    def feature_channels(self) -> Ints:
        """The feature belongs to no channel."""
        return np.array([-1])

    def length(self, n_frames: Any) -> Any:
        """The view's number of frames."""
        return np.ones_like(n_frames)

    def read(self, scaled: Padded) -> Padded:
        """The view's frames."""
        log_lengths = np.log(scaled.lengths, dtype=np.float32)
        return Padded(log_lengths[:, None, None], self.length(scaled.lengths))


View = WindowView | FrameView | LengthView


def balance_streams(widths: Sequence[int]) -> Ints:
    """The channels of streams that lie side by side, with those of a narrow stream repeated."""
    repeats = [max(round(_MIN_STREAM_SHARE * max(widths) / width), 1) for width in widths]
    return np.repeat(np.arange(sum(widths)), np.repeat(repeats, widths))


def choose_views(
    n_views: int, channels: Ints, n_channels: int, length: int, rng: np.random.Generator
) -> list[View]:
    """Views of these ``channels``, which are some of ``n_channels``.

    The steps rise in equal ratios from one frame, until a window is as long as ``length``. The
    views take the scalings in turn, and half of them have the frame's position as a feature. If
    ``n_views`` views cannot hold all the channels, more are made, so that every channel is read.
    """
    n_each = min(len(channels), _MAX_CHANNELS)
    n_views = max(n_views, ceil(len(channels) / n_each))
    n_increments = min(2 * round(_MAX_INCREMENTS / n_each / 2), _MAX_INCREMENTS_PER_CHANNEL)
    steps = np.geomspace(1, max(length / n_increments, 1), n_views)
    steps = np.where(steps < 1.5, 1, 2 * np.rint(steps / 2)).astype(int)
    strides = np.where(length >= _ENOUGH_FRAMES * steps, steps, np.maximum(steps // 2, 1))
    # Views of the same scaling get consecutive runs of the channels, so that they overlap little.
    scalings, dealt = np.resize(_SCALING_CYCLE, n_views), np.empty((n_views, n_each), dtype=np.intp)
    by_scaling = np.argsort(scalings, kind="stable")
    dealt[by_scaling] = np.sort(np.resize(rng.permutation(channels), dealt.shape), axis=1)
    rows = dealt + n_channels * scalings[:, None]
    return [
        WindowView(dealt[n], rows[n], int(steps[n]), int(strides[n]), n_increments, n % 2 == 1)
        for n in range(n_views)
    ]
