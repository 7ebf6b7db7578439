"""Part a walker from their shadow."""

from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from skseqbio.datasets._background import Foreground
from skseqbio.datasets._figures import Figure

_FRAMES_REMEMBERED = 40
_TONE_TOLERANCE = 0.12
_DARKEST_WALL_SHADOW = 0.45
_LIGHT_UNDERFOOT = 0.78  # Even without sun, the ground around the feet is this much darker.
# Shares of the figure's height. The ground is seen at a flat angle, so a shadow on it is long and
# thin, where legs are tall and feet are short.
_THICKEST_SHADOW = 0.14
_SHORTEST_SHADOW = 0.3


class ShadowRemover:
    """Learns how dark the shadow is where its shape gives it away, and removes that tone."""

    def __init__(self) -> None:
        self._tones: deque[NDArray[np.float32] | None] = deque(maxlen=_FRAMES_REMEMBERED)

    def remove(self, figure: Figure, foreground: Foreground) -> Figure:
        """The figure of the next frame, without its shadow."""
        self._tones.append(_shadow_tone(figure, foreground))
        tones = [tone for tone in self._tones if tone is not None]
        ratio = foreground.light_ratio(figure.window)
        hip, knee, ankle = (round(share * len(figure.pixels)) for share in (0.5, 0.68, 0.82))
        pixels = figure.pixels.copy()
        pixels[ankle:] &= ~_is_shaded(ratio[:, ankle:], _LIGHT_UNDERFOOT)
        if len(tones) > 1:
            darkest = np.median(tones, axis=0)[:, None, None] - _TONE_TOLERANCE
            shadow = pixels & _is_shaded(ratio, darkest)
            if shadow[hip:knee].sum() > 0.3 * pixels[hip:knee].sum():
                shadow &= ~_in_tall_runs(pixels, figure.height)  # The trousers have its tone.
            pixels[knee:] = ndimage.median_filter(pixels & ~shadow, 3)[knee:]
        return replace(figure, pixels=pixels)


def without_wall_shadows(figures: list[Figure], foreground: Foreground) -> list[Figure]:
    """Drop figures that only dim what is behind them, unless no other is left."""

    def is_shadow(figure: Figure) -> bool:
        ratio = foreground.light_ratio(figure.window)[:, figure.pixels]
        is_grey = np.ptp(ratio, axis=0) < _TONE_TOLERANCE
        return bool(np.mean(_is_shaded(ratio, _DARKEST_WALL_SHADOW) & is_grey) > 0.85)

    if len(figures) < 2:
        return figures
    tallest = max(figure.height for figure in figures)
    solid = [figure for figure in figures if not is_shadow(figure)]
    return solid if any(figure.height > 0.7 * tallest for figure in solid) else figures


def _is_shaded(ratio: NDArray[np.float32], darkest: ArrayLike) -> NDArray[np.bool_]:
    return np.all((ratio > np.asarray(darkest)) & (ratio < 1.05), axis=0)


def _shadow_tone(figure: Figure, foreground: Foreground) -> NDArray[np.float32] | None:
    """The share of the light, for each colour, that reaches flat dark shapes around the legs."""
    rows, columns = figure.window
    margin = figure.height // 3
    ground = (
        slice(rows.start + len(figure.pixels) // 2, rows.stop + margin),
        slice(max(0, columns.start - margin), columns.stop + margin),
    )
    mask, ratio = foreground.mask[ground], foreground.light_ratio(ground)
    tall = _in_tall_runs(mask, figure.height)
    flat = _in_runs(mask, _SHORTEST_SHADOW * figure.height, axis=1)
    if tall.any():  # A shin that swings back is flat too, but has the tone of the legs.
        legs = np.median(ratio[:, tall], axis=1)[:, None, None]
        flat &= np.any(abs(ratio - legs) > 1.5 * _TONE_TOLERANCE, axis=0)
    flat[:, : columns.start - ground[1].start] = flat[:, columns.stop - ground[1].start :] = True
    flat &= mask & np.all(ratio < 1, axis=0) & ~tall
    return np.median(ratio[:, flat], axis=1) if flat.sum() > figure.height / 2 else None


def _in_tall_runs(mask: NDArray[np.bool_], height: int) -> NDArray[np.bool_]:
    return _in_runs(mask, _THICKEST_SHADOW * height, axis=0)


def _in_runs(mask: NDArray[np.bool_], length: float, axis: int) -> NDArray[np.bool_]:
    size = int(length) | 1
    middles = ndimage.minimum_filter1d(mask, size, axis, mode="constant")
    return ndimage.maximum_filter1d(middles, size, axis)
