import os

import pytest

from benchmarks import real_data

os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_collection_modifyitems(items):
    """Real data goes first: its tests are long, and a late one would leave the other cores idle."""
    items.sort(key=lambda item: not any(name.startswith("real_") for name in item.fixturenames))


def _or_skip(read):
    def read_or_skip(name):
        try:
            return read(name)
        except FileNotFoundError as error:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip(str(error))

    return read_or_skip


@pytest.fixture(scope="session")
def real_folder():
    """``real_folder("orl")`` is that data set's unpacked folder."""
    return _or_skip(real_data.unpacked)


@pytest.fixture(scope="session")
def real_file():
    """``real_file("usf_gait.npz")`` is that file's path."""
    return _or_skip(real_data.data_file)


@pytest.fixture(scope="session")
def real_sequences():
    """``real_sequences("epilepsy")`` is that data set's published split."""
    return _or_skip(real_data.sequence_split)
