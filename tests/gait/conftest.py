import pytest

from skseqbio.datasets import make_walkers
from skseqbio.gait import SilhouetteCleaner


@pytest.fixture(scope="session")
def flawless_walk():
    """Raw masks without noise, of a walker who goes to the right. Copy before changing."""
    return make_walkers(1, 1, n_frames=60, height=100, noise=0).data[0]


@pytest.fixture(scope="session")
def cleaned_walks():
    """Two noisy walks of each of two people."""
    return SilhouetteCleaner().transform(make_walkers(2, 2, n_frames=70).data)
