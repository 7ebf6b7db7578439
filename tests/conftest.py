import json
import os
from contextlib import nullcontext

import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from benchmarks import real_data
from skseqbio.cli import main

os.environ.setdefault("MPLBACKEND", "Agg")
# Idle BLAS threads go to sleep at once. Otherwise they spin on the cores of the other workers.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def _uses_real_data(test):
    return any(name.startswith("real_") for name in test.fixturenames)


def pytest_collection_modifyitems(items):
    """Real data goes first: its tests are long, and a late one would leave the other cores idle."""
    items.sort(key=lambda item: not _uses_real_data(item))


@pytest.fixture(autouse=True)
def _one_core_for_real_data(request):
    """These long tests run on every core at once. All others keep the machine's BLAS threads."""
    with threadpool_limits(1) if _uses_real_data(request) else nullcontext():
        yield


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


@pytest.fixture(scope="session")
def run():
    """Run a command and check its status. With ``--json``, give what it printed, parsed."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status in (1, 2):
            assert result.stderr.startswith("Error: ")
            assert result.stderr.count("\n") == 1
        return json.loads(result.stdout) if "--json" in arguments else result

    return invoke
