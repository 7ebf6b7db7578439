"""A small U-Net that tells a person from their shadow, given a frame and its background.

The project's ``training`` folder makes its weights, from generated scenes alone.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

WEIGHTS = Path(__file__).with_name("bodies.onnx")

_DARK = 8  # Added before the logarithm, which would magnify the noise near black.
_FAINT_CHANGE = 0.12


def network_input(frames: NDArray[np.uint8], backgrounds: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Nine channels that exposure leaves alone, from RGB of shape (n, height, width, 3)."""
    light, usual = (np.log(images + np.float32(_DARK)) for images in (frames, backgrounds))
    change = light - usual
    light -= usual.mean(axis=(1, 2, 3), keepdims=True)
    magnified = change / (abs(change) + _FAINT_CHANGE)
    return np.concatenate([light, change, magnified], axis=-1).transpose(0, 3, 1, 2)


class BodyNetwork:
    """The trained network. One instance must not be shared between threads."""

    def __init__(self) -> None:
        self._net = cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS, np.uint8))

    def __call__(self, frame: NDArray[np.uint8], background: NDArray[np.uint8]) -> NDArray[Any]:
        """Each pixel's chance of being a person, and of that person being hidden or in company.

        The images' sides must be multiples of 16. The result has shape (2, height, width).
        """
        self._net.setInput(np.ascontiguousarray(network_input(frame[None], background[None])))
        return expit(self._net.forward()[0])


def resized(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """An image at another height and width, without aliasing."""
    method = cv2.INTER_AREA if shape[0] < len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)
