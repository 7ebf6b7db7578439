"""Read a face as a sequence of windows."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from skseqbio._samples import allocate_together, as_samples, is_absent
from skseqbio._stateless import StatelessTransformer
from skseqbio.face._images import as_grey
from skseqbio.face.saliency import grey_saliency

Starts = NDArray[np.intp]

_WINDOW_SHARE, _LEAST_WINDOW = 0.3, 9


class _Visits(NamedTuple):
    """A grey face, and the windows to cut from it."""

    face: NDArray[np.float64]
    corners: Starts  #: top left, shape (n_frames, 2)
    side: int


class _Scan(StatelessTransformer):
    """Cuts the windows of a regular grid, in an order that a subclass chooses."""

    window_size: int | str
    overlap: float
    positions: bool | str
    fold: bool
    stagger: bool

    def transform(self, X: Any) -> list[Any]:
        """Cut each face into a sequence of windows.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)
            Faces. Colour is turned to grey. Grey float32 faces give float32 windows.

        Returns
        -------
        list
            For each face, an array of shape (n_frames, window_size, window_size). With
            ``positions=True``, a dict of that array as ``"what"`` and, as ``"where"``, the
            (row, column) of each window's centre as a share of the face's height and width. With
            ``positions="rows"``, ``"where"`` has only the first.
        """
        faces = as_samples(X)
        scans = self._scan(faces)
        is_single = all(
            isinstance(f, np.ndarray) and (f.ndim, f.dtype) == (2, "float32") for f in faces
        )
        shapes = [(len(corners), side, side) for _, corners, side in scans]
        outputs = allocate_together(shapes, np.float32 if is_single else np.float64)
        return list(map(self._cut, scans, outputs))

    def fixations(self, X: Any) -> list[NDArray[np.floating]]:
        """Where the scan looks, in the order of its visits.

        Parameters
        ----------
        X : list of array-like of shape (height, width) or (height, width, channels)
            Faces.

        Returns
        -------
        list of ndarray of shape (n_frames, 2)
            For each face, the (row, column) of each window's centre, in pixels.
        """
        return [corners + (side - 1) / 2 for _, corners, side in self._scan(X)]

    def _order(self, face: NDArray[np.float64], rows: Starts, columns: Starts, side: int) -> Starts:
        """The windows to visit, each as its number in raster order."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        if self.window_size != "auto":
            check_scalar(self.window_size, "window_size", Integral, min_val=1)
        if self.positions not in (False, True, "rows"):
            raise ValueError(f"positions must be a bool or 'rows', but is {self.positions!r}.")
        if not isinstance(self.overlap, Real) or not 0 <= self.overlap < 1:
            raise ValueError(f"overlap must be at least 0 and below 1, but is {self.overlap!r}.")

    def _scan(self, X: Any) -> list[_Visits]:
        self._check_parameters()
        scans = []
        for index, sample in enumerate(as_samples(X)):
            face = as_grey(sample, index)
            side = max(round(_WINDOW_SHARE * min(face.shape)), _LEAST_WINDOW)
            side = side if isinstance(self.window_size, str) else self.window_size
            if min(face.shape) < side:
                raise ValueError(
                    f"X[{index}] has shape {face.shape}, which is smaller than the window "
                    f"(window_size={side}). Use a smaller window, or enlarge the "
                    "faces with FaceNormalizer."
                )
            rows, columns = self._grid(face.shape, side)
            row, column = np.divmod(self._order(face, rows, columns, side), columns.shape[1])
            scans.append(_Visits(face, np.column_stack([rows[row], columns[row, column]]), side))
        return scans

    def _grid(self, shape: tuple[int, ...], side: int) -> tuple[Starts, Starts]:
        """The top of each row of windows, and their left edges, of shape (n_rows, n_columns)."""
        # Halves round down, so that an overlap of 0.5 treats all odd sizes alike.
        step = max(1, round(side * (1 - self.overlap) - 1e-9))
        down, across = (length - side for length in shape)
        n_shifts = min(step, across + 1) if self.stagger else 1
        rows = _centred_starts(down, 1 if self.stagger else step)
        return rows, _centred_starts(across - n_shifts + 1, step) + rows[:, None] % n_shifts

    def _cut(self, visits: _Visits, patches: NDArray[Any]) -> Any:
        face, corners, side = visits
        rows, columns = corners.T
        places = (corners + side / 2) / face.shape
        if self.fold:
            # A window that lies in the left half is cut from the face's mirror image.
            mirrored = 2 * face.shape[1] - side - columns
            columns = np.where(places[:, 1] < 0.5, mirrored, columns)
            face = np.hstack([face, face[:, ::-1]], dtype=patches.dtype)
            places[:, 1] = np.maximum(places[:, 1], 1 - places[:, 1])
        patches[...] = sliding_window_view(face, patches.shape[1:])[rows, columns]
        if not self.positions:
            return patches
        if is_absent(face):
            places[...] = np.nan  # Otherwise a classifier would name someone from the places alone.
        return {"what": patches, "where": places[:, :1] if self.positions == "rows" else places}


class RasterScan(_Scan):
    """Read each face as overlapping windows, row by row from the top left.

    Parameters
    ----------
    window_size : int or "auto", default="auto"
        Side of a window, in pixels. "auto" is three tenths of each face's shorter side, and at
        least 9: the 15 that did best in the paper, on its faces of 55×50.
    overlap : float, default=0.8
        Share of its side that a window has in common with the next. The step is
        ``window_size * (1 - overlap)``, rounded, and at least 1. The grid is centred on the face.
    positions : bool or "rows", default=False
        Whether to give each window's place too, as a second stream. "rows" gives only its height,
        which a turn of the head does not change.
    fold : bool, default=False
        Whether to mirror the windows of the left half, and their places. Both halves of a face then
        teach the same, and either can stand in for the other.
    stagger : bool, default=False
        Whether to begin a row of windows at every row of pixels, each one pixel further right than
        the last. That gives more windows, and a face that is shifted gives nearly the same ones.

    See Also
    --------
    SaliencyScanpath : The same windows, the most salient first.
    """

    def __init__(
        self,
        window_size: int | str = "auto",
        overlap: float = 0.8,
        positions: bool | str = False,
        *,
        fold: bool = False,
        stagger: bool = False,
    ):
        self.window_size = window_size
        self.overlap = overlap
        self.positions = positions
        self.fold = fold
        self.stagger = stagger

    def _order(self, face: NDArray[np.float64], rows: Starts, columns: Starts, side: int) -> Starts:
        return np.arange(columns.size)


class SaliencyScanpath(_Scan):
    """Read each face as overlapping windows, the most salient first and none twice.

    A window's saliency is the total of `skseqbio.face.saliency_map` over it. Only the windows
    that are visited are cut out, so an early stop saves work in all later steps.

    Parameters
    ----------
    window_size : int or "auto", default="auto"
        Side of a window, in pixels. "auto" is three tenths of each face's shorter side, and at
        least 9: the 15 that did best in the paper, on its faces of 55×50.
    overlap : float, default=0.8
        Share of its side that a window has in common with its neighbour. The step is
        ``window_size * (1 - overlap)``, rounded, and at least 1. The grid is centred on the face.
    n_saccades : int, float or None, default=None
        When to stop. An int is a number of windows, at most all. A float, above 0 and up to 1.0,
        is a share of them. None visits all.
    positions : bool or "rows", default=False
        Whether to give each window's place too, as a second stream. "rows" gives only its height,
        which a turn of the head does not change.
    fold : bool, default=False
        Whether to mirror the windows of the left half, and their places. Both halves of a face then
        teach the same, and either can stand in for the other.
    stagger : bool, default=False
        Whether to begin a row of windows at every row of pixels, each one pixel further right than
        the last. That gives more windows, and a face that is shifted gives nearly the same ones.
    inhibition : int, default=0
        Spreads the early fixations. The grid is divided into squares of ``inhibition + 1``
        windows a side, and a fixation closes its square until every other has had one. With 0
        the order is that of saliency alone.
    downsample : int, default=2
        Factor by which a face is shrunk to compute its saliency.

    See Also
    --------
    RasterScan : The same windows, row by row.
    """

    def __init__(
        self,
        window_size: int | str = "auto",
        overlap: float = 0.8,
        n_saccades: int | float | None = None,
        positions: bool | str = False,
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
        is_share = isinstance(stop, float | np.floating) and 0 < stop <= 1
        if not (stop is None or is_count or is_share):
            raise ValueError(
                "n_saccades must be a positive int (a count), a float above 0 and up to 1.0 "
                f"(a share) or None (all windows), but is {stop!r}."
            )

    def _order(self, face: NDArray[np.float64], rows: Starts, columns: Starts, side: int) -> Starts:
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
            order = order[_take_turns(row // square * n_columns + column // square)]
        if isinstance(self.n_saccades, float | np.floating):
            return order[: max(1, round(self.n_saccades * len(order)))]
        return order[: self.n_saccades]


def _centred_starts(room: int, step: int) -> Starts:
    """Positions from 0 to ``room``, a step apart, with equal margins."""
    return np.arange(room % step // 2, room + 1, step)


def _window_membership(starts: Starts, window_size: int, length: int) -> NDArray[np.float64]:
    """Along one axis, 1 where a window holds a pixel: (n_windows, length)."""
    offsets = np.arange(length) - starts[:, None]
    return ((offsets >= 0) & (offsets < window_size)).astype(np.float64)


def _take_turns(groups: Starts) -> Starts:
    """The order that serves each group's first member, then each group's second, and so on."""
    groups = groups.astype(np.min_scalar_type(max(groups.max(), len(groups))))  # sorts by radix
    by_group = np.argsort(groups, kind="stable")
    lined_up = groups[by_group]
    turns = np.empty_like(groups)
    turns[by_group] = np.arange(len(groups)) - np.searchsorted(lined_up, lined_up)
    return np.argsort(turns, kind="stable")
