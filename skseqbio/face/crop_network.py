"""A small convolutional network that tells a cropped face from any other picture.

The project's ``training`` folder makes its weights, from generated pictures alone.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

SHAPE = (32, 28)  # Of the thumbnail that the network reads.
WEIGHTS = Path(__file__).with_name("crop_network.npz")

# Added before a logarithm and before a division, so that noise in flat or black parts stays small.
_BLACK_LEVEL, _FAINT_CONTRAST = 0.05, 0.05


def network_input(thumbnails: NDArray[Any]) -> NDArray[np.float32]:
    """The local contrast of thumbnails of shape (n, height, width), which light changes little."""
    tones = abs(thumbnails).astype(np.float32)
    tones = np.log(tones + _BLACK_LEVEL * tones.mean(axis=(1, 2), keepdims=True) + 1e-30)
    detail = tones - gaussian_filter(tones, 2.5, axes=(1, 2))
    return detail / (np.sqrt(gaussian_filter(detail**2, 4, axes=(1, 2))) + _FAINT_CONTRAST)


def face_log_odds(thumbnails: NDArray[Any]) -> NDArray[np.float32]:
    """For each thumbnail of shape `SHAPE`, the log-odds that it is filled by one face."""
    *convolutions, (last_weights, last_bias) = _layers()
    maps = network_input(thumbnails)[..., None]
    for weights, bias in convolutions:
        padded = np.pad(maps, [(0, 0), (1, 1), (1, 1), (0, 0)])
        windows = sliding_window_view(padded, (3, 3), axis=(1, 2))
        stride = stride_of(maps.shape[-1], len(weights))
        sums = np.tensordot(windows[:, ::stride, ::stride], weights, ((3, 4, 5), (1, 2, 3)))
        maps = np.maximum(sums + bias, 0)
    return np.einsum("nijc,cij->n", maps, last_weights[0]) + last_bias


def stride_of(n_inputs: int, n_outputs: int) -> int:
    """After the first layer, each one that adds channels halves the sides of the maps."""
    return 2 if n_outputs > n_inputs > 1 else 1


@cache
def _layers() -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """Each layer's weights, of shape (n_outputs, n_inputs, height, width), and its biases."""
    with np.load(WEIGHTS) as stored:
        arrays = [stored[name].astype(np.float32) for name in stored.files]
    return list(zip(arrays[::2], arrays[1::2], strict=True))
