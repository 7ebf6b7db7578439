"""Read a face as a sequence of windows."""

from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from skseqbio._samples import allocate_together, as_samples, is_absent
from skseqbio._stateless import StatelessTransformer
from skseqbio._types import Ints, Samples
from skseqbio.face._images import as_grey
from skseqbio.face.saliency import grey_saliency

# window_size="auto" gives the 15 pixels that did best in the paper, on its faces of 55×50.
_AUTO_WINDOW_FRACTION, _MIN_AUTO_WINDOW = 0.3, 9


class _Windows(NamedTuple):
    """A grey face, and the windows to cut from it."""

    face: NDArray[np.float64]
    corners: Ints  #: The top left corners, of shape (n_frames, 2).
    side: int


class _Scan(StatelessTransformer):
    """Cuts the windows of a regular grid, in an order that a subclass chooses."""

    window_size: int | Literal["auto"]
    overlap: float
    positions: bool | Literal["rows"]
    fold: bool
    stagger: bool

    def transform(self, X: Samples) -> list[Any]:
        """Cut each face into a sequence of windows.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)
            Faces. Colour is converted to grey. Grey float32 faces give float32 windows.

        Returns
        -------
        list
            For each face, an array of shape (n_frames, window_size, window_size). With
            ``positions=True``, a dict of that array as ``"what"`` and, as ``"where"``, the
            (row, column) of each window's centre as fractions of the face's height and width. With
            ``positions="rows"``, ``"where"`` has only the row.
        """
        faces = as_samples(X)
        scans = self._scan(faces)
        is_float32 = all(
            isinstance(f, np.ndarray) and (f.ndim, f.dtype) == (2, "float32") for f in faces
        )
        shapes = [(len(corners), side, side) for _, corners, side in scans]
        outputs = allocate_together(shapes, np.float32 if is_float32 else np.float64)
        return list(map(self._cut, scans, outputs))

    def fixations(self, X: Samples) -> list[NDArray[np.floating]]:
        """The positions of the windows, in the order in which they are visited.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)

        Returns
        -------
        list of ndarray of shape (n_frames, 2)
            For each face, the (row, column) of each window's centre, in pixels.
        """
        return [corners + (side - 1) / 2 for _, corners, side in self._scan(X)]

    def _order(self, face: NDArray[np.float64], rows: Ints, columns: Ints, side: int) -> Ints:
        """The windows to visit, as their indices in raster order."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        if self.window_size != "auto":
            check_scalar(self.window_size, "window_size", Integral, min_val=1)
        if self.positions not in (False, True, "rows"):
            raise ValueError(f"positions must be a bool or 'rows', but is {self.positions!r}.")
        if not isinstance(self.overlap, Real) or not 0 <= self.overlap < 1:
            raise ValueError(f"overlap must be at least 0 and below 1, but is {self.overlap!r}.")

    def _scan(self, X: Samples) -> list[_Windows]:
        self._check_parameters()
        scans = []
        for index, sample in enumerate(as_samples(X)):
            face = as_grey(sample, index)
            side = max(round(_AUTO_WINDOW_FRACTION * min(face.shape)), _MIN_AUTO_WINDOW)
            side = side if isinstance(self.window_size, str) else self.window_size
            if min(face.shape) < side:
                raise ValueError(
                    f"X[{index}] has shape {face.shape}, which is smaller than the window "
                    f"(window_size={side}). Use a smaller window, or enlarge the "
                    "faces with FaceNormalizer."
                )
            rows, columns = self._grid(face.shape, side)
            row, column = np.divmod(self._order(face, rows, columns, side), columns.shape[1])
            scans.append(_Windows(face, np.column_stack([rows[row], columns[row, column]]), side))
        return scans

    def _grid(self, shape: tuple[int, ...], side: int) -> tuple[Ints, Ints]:
        """The top of each row of windows, and their left edges, of shape (n_rows, n_columns)."""
        # Halves round down, so that an overlap of 0.5 treats all odd sizes alike.
        step = max(1, round(side * (1 - self.overlap) - 1e-9))
        down, across = (length - side for length in shape)
        n_shifts = min(step, across + 1) if self.stagger else 1
        rows = _centred_starts(down, 1 if self.stagger else step)
        return rows, _centred_starts(across - n_shifts + 1, step) + rows[:, None] % n_shifts

    def _cut(self, windows: _Windows, patches: NDArray[Any]) -> Any:
        face, corners, side = windows
        rows, columns = corners.T
        centres = (corners + side / 2) / face.shape
        if self.fold:
            # A window that lies in the left half is cut from the face's mirror image.
            mirrored = 2 * face.shape[1] - side - columns
            columns = np.where(centres[:, 1] < 0.5, mirrored, columns)
            face = np.hstack([face, face[:, ::-1]], dtype=patches.dtype)
            centres[:, 1] = np.maximum(centres[:, 1], 1 - centres[:, 1])
        patches[...] = sliding_window_view(face, patches.shape[1:])[rows, columns]
        if not self.positions:
            return patches
        if is_absent(face):
            centres[...] = np.nan  # Or a classifier would name someone from these alone.
        return {"what": patches, "where": centres[:, :1] if self.positions == "rows" else centres}


class RasterScan(_Scan):
    """Read each face as overlapping windows, row by row from the top left.

    Parameters
    ----------
    window_size : int or "auto", default="auto"
        Side of a window, in pixels. "auto" is three tenths of each face's shorter side, and at
        least 9. On the paper's faces of 55×50 that is 15, which did best there.
    overlap : float, default=0.8
        Fraction of its side that a window has in common with the next. The step is
        ``window_size * (1 - overlap)``, rounded, and at least 1. The grid is centred on the face.
    positions : bool or "rows", default=False
        Whether to return each window's position too, as a second stream. "rows" returns only the
        vertical position, which does not change when the head turns.
    fold : bool, default=False
        Whether to mirror the windows of the left half, and their positions. Both halves of a face
        then train the same states, and either can stand in for the other.
    stagger : bool, default=False
        Whether to begin a row of windows at every row of pixels, each one pixel further right than
        the last. That gives more windows, and a face that is shifted gives nearly the same ones.

    See Also
    --------
    SaliencyScanpath : The same windows, the most salient first.
    """

    def __init__(
        self,
        window_size: int | Literal["auto"] = "auto",
        overlap: float = 0.8,
        positions: bool | Literal["rows"] = False,
        *,
        fold: bool = False,
        stagger: bool = False,
    ):
        self.window_size = window_size
        self.overlap = overlap
        self.positions = positions
        self.fold = fold
        self.stagger = stagger

    def _order(self, face: NDArray[np.float64], rows: Ints, columns: Ints, side: int) -> Ints:
        return np.arange(columns.size)


class SaliencyScanpath(_Scan):
    """Read each face as overlapping windows, the most salient first and none twice.

    A window's saliency is the total of `skseqbio.face.saliency_map` over it. Only the windows
    that are visited are cut out, so an early stop saves work in all later steps.

    Parameters
    ----------
    window_size : int or "auto", default="auto"
        Side of a window, in pixels, as in `RasterScan`.
    overlap : float, default=0.8
        Fraction of its side that a window has in common with its neighbour, as in `RasterScan`.
    n_saccades : int, float or None, default=None
        How many windows to visit. An int is their maximum number, and a float in (0, 1] is a
        fraction of them. None visits all.
    positions : bool or "rows", default=False
        Whether to return each window's position too, as in `RasterScan`.
    fold : bool, default=False
        Whether to mirror the windows of the left half, as in `RasterScan`.
    stagger : bool, default=False
        Whether to begin a row of windows at every row of pixels, as in `RasterScan`.
    inhibition : int, default=0
        Spreads the early fixations over the face. The grid is divided into squares with a side of
        ``inhibition + 1`` windows, and no square is visited again until all others have been. With
        0 the order depends on saliency alone.
    downsample : int, default=2
        Factor by which a face is shrunk to compute its saliency.

    See Also
    --------
    RasterScan : The same windows, row by row.
    """

    def __init__(
        self,
        window_size: int | Literal["auto"] = "auto",
        overlap: float = 0.8,
        n_saccades: int | float | None = None,
        positions: bool | Literal["rows"] = False,
        *,
        fold: bool = False,
        stagger: bool = False,
        inhibition: int = 0,
        downsample: int = 2,
    ):
        self.window_size = window_size
        self.overlap = overlap
        self.n_saccades = n_saccades
        self.positions = positions
        self.fold = fold
        self.stagger = stagger
        self.inhibition = inhibition
        self.downsample = downsample

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_scalar(self.inhibition, "inhibition", Integral, min_val=0)
        check_scalar(self.downsample, "downsample", Integral, min_val=1)
        stop = self.n_saccades
        is_count = isinstance(stop, int | np.integer) and stop >= 1
        is_fraction = isinstance(stop, float | np.floating) and 0 < stop <= 1
        if not (stop is None or is_count or is_fraction):
            raise ValueError(
                "n_saccades must be a positive int (a count), a float above 0 and up to 1.0 "
                f"(a fraction) or None (all windows), but is {stop!r}."
            )

    def _order(self, face: NDArray[np.float64], rows: Ints, columns: Ints, side: int) -> Ints:
        down = _window_membership(rows, side, face.shape[0])
        lefts = np.arange(columns.max() + 1) if self.stagger else columns[0]
        across = _window_membership(lefts, side, face.shape[1])
        totals = down @ grey_saliency(face, self.downsample) @ across.T
        if self.stagger:
            totals = np.take_along_axis(totals, columns, axis=1)
        order = np.argsort(-totals, axis=None, kind="stable")
        if self.inhibition:
            n_columns, square = columns.shape[1], self.inhibition + 1
            row, column = np.divmod(order, n_columns)
            order = order[_round_robin(row // square * n_columns + column // square)]
        if isinstance(self.n_saccades, float | np.floating):
            return order[: max(1, round(self.n_saccades * len(order)))]
        return order[: self.n_saccades]


def _centred_starts(room: int, step: int) -> Ints:
    """Positions from 0 to ``room``, a step apart, with equal margins."""
    return np.arange(room % step // 2, room + 1, step)


def _window_membership(starts: Ints, window_size: int, length: int) -> NDArray[np.float64]:
    """A matrix of shape (n_windows, length) that is 1 where a window covers a pixel."""
    offsets = np.arange(length) - starts[:, None]
    return ((offsets >= 0) & (offsets < window_size)).astype(np.float64)


def _round_robin(groups: Ints) -> Ints:
    """The order that takes each group's first member, then each group's second, and so on."""
    groups = groups.astype(np.min_scalar_type(max(groups.max(), len(groups))))  # For a radix sort.
    by_group = np.argsort(groups, kind="stable")
    sorted_groups = groups[by_group]
    turns = np.empty_like(groups)
    turns[by_group] = np.arange(len(groups)) - np.searchsorted(sorted_groups, sorted_groups)
    return np.argsort(turns, kind="stable")
