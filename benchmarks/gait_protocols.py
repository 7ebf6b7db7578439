"""The train and test splits of the gait sets."""

from functools import cache

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

from benchmarks.real_data import data_file, unpacked
from skseqbio import FDEITransformer, FriezeTransformer, StreamUnion, WaveletApprox
from skseqbio.datasets import load_silhouettes, load_videos

Split = tuple[np.ndarray, np.ndarray]

_VIEWS = {"side": "00", "oblique": "45", "frontal": "90"}
_CONDITIONS = {"normal": "fn", "slow": "fs", "fast": "fq", "bag": "fb"}

PROTOCOLS = (
    "A-side",
    "A-oblique",
    "A-frontal",
    "A-side-opposite",
    "A-oblique-opposite",
    "C-slow",
    "C-fast",
    "C-slow-fast",
    "C-bag",
    "C-fast-slow",
    "C-slow-bag",
    "C-fast-bag",
)
OTHER_VIEW = ("A-side-oblique", "A-oblique-side", "A-side-frontal")
ANOTHER_DAY = ("KTH-d2", "KTH-d3", "KTH-d4", "USF-A", "USF-B", "USF-D", "USF-E")


def hand_built_features() -> StreamUnion:
    """The paper's two streams, with no parameter set."""
    frieze = make_pipeline(FDEITransformer(), FriezeTransformer())
    return StreamUnion([("frieze", frieze), ("wavelet", WaveletApprox())])


def load_protocol(protocol: str) -> tuple[list, np.ndarray, list[Split]]:
    """The raw walks that a protocol uses, their people, and its folds."""
    data_set, *words = protocol.split("-")
    if protocol in ANOTHER_DAY:
        X, y, conditions = kth() if data_set == "KTH" else usf()
        used = np.flatnonzero(np.isin(conditions, ["d1", "gallery", *words]))
        is_probe = conditions[used] == words[0]
        return (
            [X[i] for i in used],
            y[used],
            [(np.flatnonzero(~is_probe), np.flatnonzero(is_probe))],
        )
    if data_set == "A":
        walks = _load("casia_a", "*/*" if protocol in OTHER_VIEW else f"*/{_VIEWS[words[0]]}_*")
    else:
        walks = _load("casia_c", f"*/f[{''.join(code[1] for code in _conditions(words))}]*")
    used = np.unique(
        np.concatenate([side for fold in splits(protocol, walks.names) for side in fold])
    )
    return [walks.data[i] for i in used], walks.target[used], splits(protocol, walks.names[used])


@cache
def kth() -> tuple[list, np.ndarray, np.ndarray]:
    """The crossings of KTH's videos, with their people and their conditions, "d1" to "d4"."""
    walks = load_videos(unpacked("kth_conditions"))
    return walks.data, walks.target, np.array([name.split("/")[1][:2] for name in walks.names])


@cache
def usf() -> tuple[list, np.ndarray, np.ndarray]:
    """The USF walks, with their people and their parts: "gallery", "A", "B", "D" or "E"."""
    with np.load(data_file("usf_gait.npz")) as arrays:
        walks = np.split(arrays["frames"], np.cumsum(arrays["lengths"])[:-1])
        return walks, arrays["labels"], arrays["part"]


def _conditions(words: list[str]) -> list[str]:
    """How the names of the training and the test walks begin."""
    return [_CONDITIONS[word] for word in ["normal", *words][-2:]]


@cache
def _load(data_set: str, pattern: str) -> Bunch:
    return load_silhouettes(unpacked(data_set), pattern=pattern)


def splits(protocol: str, names) -> list[Split]:
    """Train and test indices into ``names``, which read like ``fyc/00_1`` or ``001/fn00``."""
    people, walks = np.array([name.split("/") for name in names]).T
    data_set, *words = protocol.split("-")
    if data_set == "C":
        trained, tested = _conditions(words)
        train = np.char.startswith(walks, trained)
        test = np.char.startswith(walks, tested) & np.isin(people, people[train])
        return [(np.flatnonzero(train), np.flatnonzero(test))]

    view = _VIEWS[words[0]]
    in_view = np.char.startswith(walks, f"{view}_")
    if protocol in OTHER_VIEW:
        is_probe = np.char.startswith(walks, f"{_VIEWS[words[1]]}_")
        return [(np.flatnonzero(in_view), np.flatnonzero(is_probe))]
    if "opposite" in words:
        # One person's last two side walks were filmed in the other order.
        swapped = (people == "yjf") & (view == "00")
        half = (walks == f"{view}_1") | (walks == np.where(swapped, "00_4", f"{view}_3"))
        held_out = [in_view & ~half, half]
    else:
        held_out = [walks == f"{view}_{number}" for number in range(1, 5)]
    return [(np.flatnonzero(in_view & ~test), np.flatnonzero(test)) for test in held_out]
