"""The train and test splits of CASIA-A and CASIA-C, by the walks' names."""

import numpy as np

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


def splits(protocol: str, names) -> list[Split]:
    """Train and test indices into ``names``, which read like ``fyc/00_1`` or ``001/fn00``."""
    people, walks = np.array([name.split("/") for name in names]).T
    data_set, *words = protocol.split("-")
    if data_set == "C":
        trained, tested = ["normal", *words][-2:]
        train = np.char.startswith(walks, _CONDITIONS[trained])
        test = np.char.startswith(walks, _CONDITIONS[tested]) & np.isin(people, people[train])
        return [(np.flatnonzero(train), np.flatnonzero(test))]

    view = _VIEWS[words[0]]
    in_view = np.char.startswith(walks, f"{view}_")
    if "opposite" in words:
        # One person's last two side walks were filmed in the other order.
        swapped = (people == "yjf") & (view == "00")
        half = (walks == f"{view}_1") | (walks == np.where(swapped, "00_4", f"{view}_3"))
        held_out = [in_view & ~half, half]
    else:
        held_out = [walks == f"{view}_{number}" for number in range(1, 5)]
    return [(np.flatnonzero(in_view & ~test), np.flatnonzero(test)) for test in held_out]
