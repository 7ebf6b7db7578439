import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from skseqbio.gait import WalkWhitener
from tests.transformer_contract import check_transformer_contract

PEOPLE = ["ann", "ann", "ann", "bob", "bob", "cy"]


@pytest.fixture
def walks():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 4))
    return [rng.normal(size=(20 + 3 * n, 4)) @ mixing + 3 * rng.normal(size=4) for n in range(6)]


def test_it_keeps_the_transformer_contract(walks):
    check_transformer_contract(WalkWhitener(), walks, PEOPLE)
    streams = [{"head": walk[:, :1], "legs": walk[:, 1:]} for walk in walks]
    check_transformer_contract(WalkWhitener(), streams, PEOPLE)


def test_products_of_frames_are_cosines_under_the_within_person_covariance(walks):
    means = np.array([walk.mean(axis=0) for walk in walks])
    people = np.array([means[:3].mean(axis=0), means[3:5].mean(axis=0), means[5]])
    covariance = np.mean([np.cov(walk.T, bias=True) for walk in walks], axis=0)
    covariance += 2 * np.cov((means - people[[0, 0, 0, 1, 1, 2]]).T, bias=True)
    covariance += 0.1 * np.diag(covariance).mean() * np.eye(4)
    frames = means[0] + 0.25 * (walks[0] - means[0]) - people.mean(axis=0)
    products = frames @ np.linalg.inv(covariance) @ frames.T
    expected = products / np.sqrt(np.outer(np.diag(products), np.diag(products)))

    whitened = WalkWhitener(0.1, walk_weight=2, frame_weight=0.25).fit_transform(walks, PEOPLE)[0]
    assert_allclose(whitened @ whitened.T, expected, atol=1e-10)


def test_each_stream_is_whitened_alone_whatever_its_unit(walks):
    streams = [{"small": 1e-6 * walk, "large": 1e6 * walk + 1e8} for walk in walks]
    expected = WalkWhitener().fit_transform(walks, PEOPLE)[2]
    for stream in WalkWhitener().fit_transform(streams, PEOPLE)[2].values():
        assert_allclose(stream, expected, atol=1e-8)


def test_one_frame_a_person_and_a_constant_stream_stay_finite():
    streams = [{"shape": [[value, 1.0]], "motion": [[0.0]]} for value in (1.0, 3.0)]
    first, second = WalkWhitener().fit_transform(streams, ["ann", "bob"])
    assert_allclose([first["shape"], second["shape"]], [[[-1, 0]], [[1, 0]]])
    assert first["motion"] == 0


def test_bad_input_is_refused_by_name(walks):
    with pytest.raises(NotFittedError):
        WalkWhitener().transform(walks)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        WalkWhitener().fit(walks, PEOPLE[:3])
    with pytest.raises(ValueError, match=r"X\[0\] has 3 features"):
        WalkWhitener().fit(walks, PEOPLE).transform([walks[0][:, :3]])
    with pytest.raises(ValueError, match="shrinkage"):
        WalkWhitener(0).fit(walks, PEOPLE)
    walks[2][0, 0] = np.nan
    with pytest.raises(ValueError, match=r"X\[2\] contains NaN"):
        WalkWhitener().fit(walks, PEOPLE)
