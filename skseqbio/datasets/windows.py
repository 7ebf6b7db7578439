"""Cut long recordings into windows."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import Bunch, check_scalar

from skseqbio._samples import as_samples
from skseqbio._types import Samples
from skseqbio.datasets._columns import timing_of, with_columns


def cut_windows(
    recordings: Bunch | Samples,
    n_frames: int | None = None,
    *,
    seconds: float | None = None,
    overlap: float = 0,
) -> Bunch:
    """Cut each recording into windows of one length, which keep its label and its group.

    Windows of one recording resemble each other far more than they resemble another day's. So pass
    the result's ``groups`` to the cross-validation, or it will overstate the accuracy.

    Parameters
    ----------
    recordings : Bunch, or list of arrays of shape (n_frames, n_features)
        The result of `load_sequences` or `sequences_from_table`. In a list, each recording is a
        group of its own.
    n_frames : int, optional
        The length of a window, in frames. Give this or ``seconds``.
    seconds : float, optional
        The length of a window, for recordings whose sampling rate is known.
    overlap : float, default=0
        The fraction of a window that the next one repeats, at least 0 and less than 1.

    Returns
    -------
    Bunch
        The entries of ``recordings``, with ``data``, ``target``, ``names`` and ``groups`` for each
        window. The second window of ``ann/1.csv`` is named ``ann/1.csv#2``. Frames after the last
        whole window are left out, and a recording that is shorter than a window stays whole.

    Examples
    --------
    >>> windows = cut_windows([np.zeros((10, 3)), np.ones((4, 3))], 4, overlap=0.5)
    >>> windows.groups.tolist()
    [0, 0, 0, 0, 1]
    """
    if (n_frames is None) == (seconds is None):
        raise ValueError("Give the length of a window either as n_frames or as seconds.")
    if seconds is None:
        check_scalar(n_frames, "n_frames", Integral, min_val=1)
    else:
        check_scalar(seconds, "seconds", Real, min_val=0, max_val=1e9, include_boundaries="right")
    check_scalar(overlap, "overlap", Real, min_val=0, max_val=1, include_boundaries="left")
    given = recordings if isinstance(recordings, Bunch) else Bunch(data=recordings)
    samples = as_samples(given.data)
    names = given.get("names", np.arange(len(samples)))
    data, origins, window_names = [], [], []
    for index, (name, sample) in enumerate(zip(names, samples, strict=True)):
        columns, timing = list(getattr(sample, "columns", ())), timing_of(sample)
        if seconds and not timing.rate:
            raise ValueError(f"The sampling rate of {name} is unknown. Give the window in frames.")
        length = n_frames or max(round((seconds or 0) * (timing.rate or 0)), 1)
        timing = timing._replace(window=length)
        frames, step = np.asarray(sample), max(round(length * (1 - overlap)), 1)
        for number, start in enumerate(range(0, max(len(frames) - length, 0) + 1, step), start=1):
            data.append(with_columns(frames[start : start + length], columns, timing))
            origins.append(index)
            window_names.append(f"{name}#{number}")
    target = given.get("target")
    by_window = {
        "data": data,
        "target": None if target is None else np.asarray(target)[origins],
        "names": np.array(window_names),
        "groups": np.asarray(given.get("groups", names))[origins],
    }
    return Bunch(**{**given, **by_window})
