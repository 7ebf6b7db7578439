"""Generated signatures, as a pen tablet records them."""

from numbers import Integral

import numpy as np
from sklearn.utils import Bunch, check_random_state, check_scalar

from skseqbio.datasets._columns import with_columns

_N_WAVES = 6  # Each feature is a sum of this many sine waves. More give a more intricate signature.


def make_signatures(
    n_people: int = 10, n_samples: int = 6, *, random_state: int | np.random.RandomState | None = 0
) -> Bunch:
    """Generate the signatures of invented people, as a pen tablet records them.

    Each person has their own loops and pressure. Each signature has its own pace, size and tremor.

    Parameters
    ----------
    n_people : int, default=10
        The number of people.
    n_samples : int, default=6
        The number of signatures per person.
    random_state : int, RandomState instance or None, default=0
        The seed. Asking for more people or signatures leaves the earlier ones as they were.

    Returns
    -------
    Bunch
        ``data`` is a list of arrays of shape (n_frames, 3), whose ``columns`` are the pen's steps
        ``dx`` and ``dy`` and its ``pressure``. ``target`` holds labels such as ``"person01"``, and
        ``names`` such as ``"person01/1"``.
    """
    check_scalar(n_people, "n_people", Integral, min_val=1)
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    seed = check_random_state(random_state).randint(2**31 - 1)
    data, target, names, columns = [], [], [], ["dx", "dy", "pressure"]
    for number in range(1, n_people + 1):
        rng = np.random.default_rng([seed, number])
        cycles, phases = rng.uniform(1, 9, (_N_WAVES, 3)), rng.uniform(size=(_N_WAVES, 3))
        for index in range(1, n_samples + 1):
            time = np.linspace(0, 1, rng.integers(90, 130))[:, None, None] ** rng.uniform(0.9, 1.1)
            waves = np.sin(2 * np.pi * (cycles * time + phases + rng.normal(0, 0.04, phases.shape)))
            pen = rng.uniform(0.9, 1.1) * waves.sum(axis=1) + rng.normal(0, 0.1, (len(time), 3))
            data.append(with_columns(pen + np.array([1, 0, 8]), columns))
            target.append(f"person{number:02d}")
            names.append(f"{target[-1]}/{index}")
    return Bunch(data=data, target=np.array(target), names=np.array(names), columns=columns)
