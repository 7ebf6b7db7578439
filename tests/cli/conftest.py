import numpy as np
import pytest

from skseqbio.datasets import make_faces, make_walkers
from tests.files import save_image


@pytest.fixture(scope="session")
def walks(tmp_path_factory):
    """Six people with five walks each."""
    root = tmp_path_factory.mktemp("walks")
    generated = make_walkers(6, 5, n_frames=30, noise=0.3)
    for name, walk in zip(generated.names, generated.data, strict=True):
        (root / name).parent.mkdir(exist_ok=True)
        np.save(root / name, walk)
    return root


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    """Three people with three faces each."""
    root = tmp_path_factory.mktemp("faces")
    generated = make_faces(3, 3, variation=0.3)
    for index, (person, face) in enumerate(zip(generated.target, generated.data, strict=True)):
        save_image(root / person / f"{index % 3 + 1}.png", face)
    return root
