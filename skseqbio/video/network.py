"""A small U-Net that tells a person from their shadow, given a frame and its background.

``benchmarks.training.train`` makes its weights, from generated scenes alone.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

WEIGHTS = Path(__file__).with_name("bodies.onnx")

# The network was trained with these two values.
LOG_OFFSET = 8  # Added to grey levels before a logarithm or a ratio, to keep noise in black small.
_FAINT_CHANGE = 0.12  # One input magnifies changes of the logarithm that are about this small.


def network_input(frames: NDArray[np.uint8], backgrounds: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Nine channels that do not depend on exposure, from RGB of shape (n, height, width, 3)."""
    light, usual = (np.log(images + np.float32(LOG_OFFSET)) for images in (frames, backgrounds))
    change = light - usual
    light -= usual.mean(axis=(1, 2, 3), keepdims=True)
    magnified = change / (abs(change) + _FAINT_CHANGE)
    return np.concatenate([light, change, magnified], axis=-1).transpose(0, 3, 1, 2)


class BodyNetwork:
    """The trained network. One instance must not be shared between threads."""

    def __init__(self) -> None:
        self._net = cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))

    def __call__(self, frame: NDArray[np.uint8], background: NDArray[np.uint8]) -> NDArray[Any]:
        """Each pixel's probability of being a person, and of their being hidden or overlapped.

        The images' sides must be multiples of 16. The result has shape (2, height, width).
        """
        self._net.setInput(np.ascontiguousarray(network_input(frame[None], background[None])))
        return expit(self._net.forward()[0])


def resized(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Resize an image to (height, width), without aliasing."""
    method = cv2.INTER_AREA if shape[0] < len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)
