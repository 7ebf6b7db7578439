"""Find upright figures in a mask."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_LEAST_HEIGHT = 0.1  # Of the frame's shorter side.
_MOST_FIGURES = 3
# The rest are shares of the figure's height.
_WIDEST_TRUNK = 0.6
_WIDEST_GAP = 0.2  # Between parts of one body, where clothes match the background.
_REACH = 0.42  # Of a hand or foot from the body's axis.
_WIDEST_SEAM = 0.03


@dataclass(frozen=True)
class Figure:
    """An upright shape in a window of a frame."""

    pixels: NDArray[np.bool_]
    window: tuple[slice, slice]
    axis: float
    height: int

    def paste(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """The figure alone in a frame."""
        mask = np.zeros(shape, dtype=bool)
        mask[self.window] = self.pixels
        return mask


def find_figures(mask: NDArray[np.bool_]) -> list[Figure]:
    """The few tallest shapes that are much higher than wide, as people are and shadows are not."""
    least_height = max(12, _LEAST_HEIGHT * min(mask.shape))
    column_heights = np.count_nonzero(mask, axis=0)
    figures = []
    for _ in range(_MOST_FIGURES):
        peak = int(column_heights.argmax())
        if column_heights[peak] < least_height / 2:
            break
        trunk = _span_around(column_heights >= column_heights[peak] / 2, peak, max_gap=2)
        rows = _rows_of_body(mask, trunk, int(column_heights[peak]))
        height, axis = rows.stop - rows.start, (trunk.start + trunk.stop - 1) / 2
        reach = max(_REACH * height, (trunk.stop - trunk.start) / 2)
        columns = slice(max(0, round(axis - reach)), round(axis + reach) + 1)
        column_heights[columns] = 0
        is_upright = trunk.stop - trunk.start <= _WIDEST_TRUNK * height
        if height >= least_height and is_upright and 0 < trunk.start < trunk.stop < mask.shape[1]:
            window = (slice(max(0, rows.start - 1), rows.stop + height // 20), columns)
            figures.append(Figure(mask[window].copy(), window, axis, height))
    return figures


def mended(figure: Figure) -> Figure:
    """Close the seams where clothes or skin happen to match the background."""
    size = max(3, round(_WIDEST_SEAM * figure.height) | 1)
    hip = len(figure.pixels) // 2
    pixels = figure.pixels.copy()
    closed = ndimage.grey_closing(np.pad(pixels, size), size)[size:-size, size:-size]
    pixels[:hip] = closed[:hip]  # Lower down, a narrow gap is the one between the legs.
    return replace(figure, pixels=pixels)


def _rows_of_body(mask: NDArray[np.bool_], trunk: slice, thickness: int) -> slice:
    """From head to feet, given the trunk's columns and the pixel count of the fullest of them."""
    widths = np.count_nonzero(mask[:, trunk], axis=1)
    middle = int(ndimage.uniform_filter1d(widths * 1.0, thickness).argmax())
    # In mid-stride, both feet are beside the trunk.
    stride = slice(max(0, trunk.start - thickness // 3), trunk.stop + thickness // 3)
    present = widths > 0
    present[middle:] = mask[middle:, stride].any(axis=1)
    solid = ndimage.binary_opening(present, np.ones(3 + thickness // 20))
    return _span_around(solid if solid.any() else present, middle, 2 * _WIDEST_GAP * thickness)


def _span_around(present: NDArray[np.bool_], index: int, max_gap: float) -> slice:
    """The stretch of true values nearest to ``index``, bridging short gaps."""
    places = np.flatnonzero(present)
    stretches = np.split(places, np.flatnonzero(np.diff(places) > max_gap + 1) + 1)
    nearest = min(stretches, key=lambda stretch: np.abs(stretch - index).min())
    return slice(int(nearest[0]), int(nearest[-1]) + 1)
