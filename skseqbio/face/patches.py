"""Encode the windows of a scan, called patches here, as short feature vectors."""

from collections.abc import Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from sklearn.utils import check_scalar

from skseqbio._samples import as_patches, as_samples, is_absent
from skseqbio._stateless import StatelessTransformer
from skseqbio._types import Samples
from skseqbio.face._images import check_dtype

#: For floats of 8 and 4 bytes: a contrast below this fraction of the constant term is rounding.
_ROUNDING = {8: 1e-12, 4: 1e-5}


class _PatchCoder(StatelessTransformer):
    """Base of the transformers that encode patches."""

    dtype: Literal["float64", "float32"] = "float64"

    def transform(self, X: Samples) -> list[Any]:
        """Turn each sample's patches into a sequence of feature vectors.

        Parameters
        ----------
        X : list
            Arrays of shape (n_frames, size, size), or dicts that hold one as ``"what"``.

        Returns
        -------
        list
            Arrays of shape (n_frames, n_features), or dicts that hold one as ``"what"`` beside
            their other streams.
        """
        return [self._code_sample(sample, index) for index, sample in enumerate(as_samples(X))]

    def _code_sample(self, sample: Any, index: int) -> Any:
        if not isinstance(sample, Mapping):
            patches = as_patches(sample, index).astype(check_dtype(self.dtype), copy=False)
            if is_absent(patches):
                return np.full_like(self._code(np.zeros_like(patches)), np.nan)
            return self._code(patches)
        if "what" not in sample:
            raise ValueError(
                f"X[{index}] has the streams {list(sample)}, but its patches must be under 'what'."
            )
        return {**sample, "what": self._code_sample(sample["what"], index)}

    def _code(self, patches: NDArray[np.float64]) -> NDArray[np.float64]:
        raise NotImplementedError


class PatchPixels(_PatchCoder):
    """Encode each patch as its grey levels, row by row."""

    def _code(self, patches: NDArray[np.float64]) -> NDArray[np.float64]:
        return patches.reshape(len(patches), -1).copy()


class PatchDCT(_PatchCoder):
    """Encode each patch as its lowest spatial frequencies.

    These are the first coefficients of the orthonormal two-dimensional DCT-II in JPEG's zig-zag
    order, starting with the constant term.

    Parameters
    ----------
    n_coefficients : int, default=21
        How many to keep, at most the number of pixels in a patch.
    contrast_power : float, default=1.0
        The coefficients after the first, ``c``, become ``c * |c| ** (contrast_power - 1)``, where
        the norm ``|c|`` is the patch's contrast. The power is from 0 to 1. Below 1, faint patterns
        such as those of skin count for more, and strong edges for less.
    frequency_power : float, default=0.0
        Each coefficient is first multiplied by its spatial frequency to this power. Above 0 the
        constant term is zero, and fine detail outweighs the smooth shading that a lamp adds.
    mirror_invariant : bool, default=False
        Whether to flip each patch that is darker on its left, so that a patch and its mirror image
        get the same features. What is learned from one half of a face then also serves for the
        other, and for the head turned the other way.
    detrend : bool, default=False
        Whether to remove the slope of each patch's least-squares plane. In the logarithm of a
        picture that slope is mostly shading, and it would leak into all frequencies.
    dtype : {"float64", "float32"}, default="float64"
        The type of the arithmetic and the result. "float32" halves the time and a gallery's file.
    """

    def __init__(
        self,
        n_coefficients: int = 21,
        *,
        contrast_power: float = 1.0,
        frequency_power: float = 0.0,
        mirror_invariant: bool = False,
        detrend: bool = False,
        dtype: Literal["float64", "float32"] = "float64",
    ):
        self.n_coefficients = n_coefficients
        self.contrast_power = contrast_power
        self.frequency_power = frequency_power
        self.mirror_invariant = mirror_invariant
        self.detrend = detrend
        self.dtype = dtype

    def _code(self, patches: NDArray[np.float64]) -> NDArray[np.float64]:
        size, power = patches.shape[1], self.contrast_power
        _check_n_coefficients(self.n_coefficients, size)
        if not 0 <= power <= 1:
            raise ValueError(f"contrast_power must be from 0 to 1, but is {power!r}.")
        if not 0 <= self.frequency_power < np.inf:
            raise ValueError(f"frequency_power must be 0 or more, but is {self.frequency_power!r}.")
        basis, mirror_signs = _zigzag_basis(
            size, self.n_coefficients, self.frequency_power, bool(self.detrend)
        )
        coefficients = patches.reshape(len(patches), -1) @ basis.astype(patches.dtype)
        if self.mirror_invariant and self.n_coefficients > 1:
            coefficients[coefficients[:, 1] < 0] *= mirror_signs
        constant_terms = coefficients[:, 0].copy()
        if power != 1:
            contrast = np.linalg.norm(coefficients[:, 1:], axis=1)
            # The contrast of a flat patch is rounding error, which must not be amplified.
            is_flat = contrast <= _ROUNDING[patches.itemsize] * np.abs(constant_terms)
            coefficients *= np.where(is_flat, 1, contrast)[:, None] ** (power - 1)
        coefficients[:, 0] = 0 if self.frequency_power else constant_terms
        return coefficients


class PatchHaar(_PatchCoder):
    """Encode each patch as its largest Haar wavelet coefficients.

    The decomposition is non-standard (rows and columns alternate) and goes down to a single
    average. Coefficients are sorted by falling magnitude and keep their signs.

    Nothing is padded. Where a level has an odd number of cells, the last is carried over to the
    next level, and cells are weighted by their width. So the transform is orthonormal for patches
    of any size, and a flat patch has a single non-zero coefficient. If the size is a power of two,
    this is the usual Haar transform.

    Parameters
    ----------
    n_coefficients : int, default=15
        How many to keep, at most the number of pixels in a patch.
    """

    def __init__(self, n_coefficients: int = 15):
        self.n_coefficients = n_coefficients

    def _code(self, patches: NDArray[np.float64]) -> NDArray[np.float64]:
        _check_n_coefficients(self.n_coefficients, patches.shape[1])
        pyramid = patches.copy()
        for level in _haar_levels(patches.shape[1]):
            averages = pyramid[:, : len(level), : len(level)]
            averages[...] = level @ averages @ level.T
        coefficients = pyramid.reshape(len(patches), -1)
        largest = np.argsort(-np.abs(coefficients), axis=1, kind="stable")
        return np.take_along_axis(coefficients, largest[:, : self.n_coefficients], axis=1)


def _check_n_coefficients(n_coefficients: int, size: int) -> None:
    check_scalar(n_coefficients, "n_coefficients", Integral, min_val=1)
    if n_coefficients > size**2:
        raise ValueError(
            f"n_coefficients={n_coefficients}, but a patch of {size}×{size} has only {size**2}. "
            "Keep fewer, or use a larger window_size."
        )


@lru_cache(maxsize=16)
def _zigzag_basis(
    size: int, n_coefficients: int, frequency_power: float, detrend: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first DCT basis images as weighted columns, and the sign that mirroring gives each."""
    cosines = dct(np.eye(size), axis=0, norm="ortho")
    rows, columns = np.divmod(np.arange(size**2), size)
    diagonals = rows + columns
    kept = np.lexsort([np.where(diagonals % 2, rows, columns), diagonals])[:n_coefficients]
    images = np.einsum("ki,kj->ijk", cosines[rows[kept]], cosines[columns[kept]])
    images *= np.hypot(rows[kept], columns[kept]).clip(min=1) ** frequency_power
    basis = np.ascontiguousarray(images.reshape(size**2, -1))
    if detrend:
        slopes = np.column_stack([rows, columns]) - (size - 1) / 2
        basis -= slopes @ np.linalg.lstsq(slopes, basis)[0]
    return basis, (-1.0) ** columns[kept]


@lru_cache(maxsize=16)
def _haar_levels(size: int) -> list[NDArray[np.float64]]:
    """For each level, the orthogonal matrix that turns cells into averages, then differences."""
    levels = []
    widths: NDArray[Any] = np.ones(size)
    while (n_cells := len(widths)) > 1:
        cells = np.arange(n_cells)
        pairs = cells // 2
        merged = np.bincount(pairs, widths)
        weights = np.sqrt(widths / merged[pairs])
        level = np.zeros((n_cells, n_cells))
        level[pairs, cells] = weights
        left = cells[:-1:2]
        level[len(merged) + left // 2, left] = weights[left + 1]
        level[len(merged) + left // 2, left + 1] = -weights[left]
        levels.append(level)
        widths = merged
    return levels
