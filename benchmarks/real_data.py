"""Find the public data sets named by ``SKSEQBIO_DATA``, and unpack them outside the project."""

import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d


def data_file(name: str) -> Path:
    """The path of one archive in the data folder."""
    folder = os.environ.get("SKSEQBIO_DATA")
    if not folder or not (Path(folder) / name).is_file():
        raise FileNotFoundError(f"{name} is needed: set SKSEQBIO_DATA to the folder that holds it.")
    return Path(folder) / name


def unpacked(name: str) -> Path:
    """The folder that ``name.tar.gz`` holds, unpacked once into the user's cache."""
    archive = data_file(f"{name}.tar.gz")
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "skseqbio"
    home = cache / f"{name}-{archive.stat().st_size}"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / name).exists():
        with tempfile.TemporaryDirectory(dir=home) as staging, tarfile.open(archive) as tar:
            tar.extractall(staging, filter="data")
            try:
                (Path(staging) / name).rename(home / name)
            except OSError:
                if not (home / name).exists():  # Else another process has unpacked it meanwhile.
                    raise
    return home / name


def sequence_split(name: str) -> tuple[list, np.ndarray, list, np.ndarray]:
    """``X_train, y_train, X_test, y_test`` of a set of plain sequences, as published."""
    if name == "signers":
        return *signatures(range(1, 6)), *signatures(range(6, 21))
    return read_split(data_file(f"{name}.npz"))


def read_split(file: Path) -> tuple[list, np.ndarray, list, np.ndarray]:
    """`sequence_split`, of the arrays in a file."""
    with np.load(file) as arrays:
        sequences = _sequences(arrays)
        labels, is_train = arrays["labels"], arrays["is_train"]
    train, test = np.flatnonzero(is_train), np.flatnonzero(~is_train)
    return [sequences[i] for i in train], labels[train], [sequences[i] for i in test], labels[test]


def signatures(numbers: range) -> tuple[list, np.ndarray]:
    """These signatures of each signer of SVC2004. 1 to 20 are genuine, and 21 to 40 forged."""
    folder = unpacked("svc2004")
    pairs = [(signer, number) for signer in range(1, 21) for number in numbers]
    tables = [np.loadtxt(folder / f"U{u}/U{u}S{n}.TXT", skiprows=1) for u, n in pairs]
    # The pen's steps and its last four columns. The clock would identify the recording.
    X = [np.c_[np.diff(table[:, :2], axis=0), table[1:, 3:]] for table in tables]
    return X, np.array([signer for signer, _ in pairs])


def keystrokes() -> tuple[list, np.ndarray, np.ndarray]:
    """Typed passwords, their typists, and which to enrol: the last 20 of the first day.

    The others are every tenth repetition of the later days.
    """
    with np.load(data_file("keystrokes.npz")) as arrays:
        X, y = _sequences(arrays), arrays["labels"]
        day, repetition = arrays["session"], arrays["repetition"]
    used = np.flatnonzero(np.where(day == 1, repetition > 30, repetition % 10 == 0))
    return [X[i] for i in used], y[used], day[used] == 1


def walking_windows(n_frames: int = 128) -> tuple[list, np.ndarray, np.ndarray]:
    """Windows of level walking from a phone's sensors, their people, and which to enrol.

    Those to enrol come from each person's first recording.
    """
    with np.load(data_file("activities.npz")) as arrays:
        recordings, states = _sequences(arrays), _sequences(arrays, "states")
        people = arrays["labels"].tolist()
    found = [
        (
            recording[start : start + n_frames],
            people[number],
            people.index(people[number]) == number,
        )
        for number, recording in enumerate(recordings)
        for start in range(0, len(recording) - n_frames + 1, n_frames)
        if (states[number][start : start + n_frames] == 1).all()
    ]
    X, y, is_first = zip(*found, strict=True)
    return list(X), np.array(y), np.array(is_first)


def activity_frames() -> tuple[list, list, np.ndarray]:
    """Each recording's features and activities, five frames a second, and its person.

    The features are the accelerometer's mean and all channels' log-variance over one second.
    """
    with np.load(data_file("activities.npz")) as arrays:
        recordings, states = _sequences(arrays), _sequences(arrays, "states")
        people = arrays["labels"]
    X = []
    for recording in recordings:
        mean, square = (uniform_filter1d(recording.astype(float) ** n, 50, axis=0) for n in (1, 2))
        X.append(np.c_[mean[:, :3], np.log(np.maximum(square - mean**2, 0) + 1e-6)][::10])
    return X, [own[::10] for own in states], people


def _sequences(arrays, name: str = "frames") -> list:
    return np.split(arrays[name], np.cumsum(arrays["lengths"])[:-1])
