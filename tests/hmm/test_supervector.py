"""The shared model's vectors, worked out again from their definition in the manual."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skseqbio import HMMSupervector
from skseqbio.hmm.supervector.ranges import Range
from skseqbio.hmm.supervector.views import View, batches, choose_views
from tests.generated import make_sequences, with_gaps
from tests.hmm.enumeration import enumerate_paths

UNIT = Range(np.zeros((2, 1)), np.ones((2, 1)))


def read(view, sequence):
    ((_, batch),) = batches([sequence], 1)
    return view.read(batch).values[0].T


def signed_roots(values, length):
    roots = values / np.sqrt(np.abs(values) + 1e-3)
    return (length * roots / np.sqrt(np.abs(values).sum() + 1e-3)).ravel()


def plain_vector(reader, sequence):
    frames = read(reader.view, sequence).clip(reader.ranges.low.T, reader.ranges.high.T)
    parameters = reader.emission.parameters()
    means, deviations = parameters["means"][0], np.sqrt(parameters["covariances"][0])
    table = np.nansum(stats.norm.logpdf(frames[:, None], means, deviations), axis=2) / 3
    start, moves = reader.chain.startprob[0, 0] ** (1 / 3), reader.chain.transmat[0, 0] ** (1 / 3)
    moves = moves if reader.uses_transitions else np.tile(start, (len(start), 1))
    chain = start / start.sum(), moves / moves.sum(axis=1, keepdims=True)
    posteriors = enumerate_paths(*chain, table).posteriors[:, :, None]

    offsets = (frames[:, None] - means) / deviations
    counts = (posteriors * ~np.isnan(offsets)).sum(axis=0)
    shares = counts.mean(axis=1, keepdims=True) / counts.mean(axis=1).sum()
    spread = np.nansum(posteriors * offsets**2, axis=(0, 1)) / counts.sum(axis=0).clip(1e-9)
    first, second = (
        np.nansum(posteriors * terms, axis=0) / (counts + 2) * shares**0.25
        for terms in (offsets, offsets**2 - (spread if reader.relative_variances else 1))
    )
    return np.hstack([signed_roots(first, 1), signed_roots(second, 0.7), signed_roots(shares, 0.5)])


@pytest.mark.parametrize("transitions", [True, False])
@pytest.mark.parametrize("n_views", [0, 2])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("relative", [False, True])
def test_vectors_follow_from_the_posteriors_of_every_path(transitions, n_views, missing, relative):
    X, _ = make_sequences(n_features=2)
    model = HMMSupervector(3, n_views=n_views, transitions=transitions, random_state=0)
    model.set_params(relative_variances=relative).fit(X)
    probes = with_gaps([X[0][::5][:6], X[-1][:5]], missing)
    (readers,) = model._readers.values()
    expected = [np.hstack([plain_vector(reader, probe) for reader in readers]) for probe in probes]
    tolerance = 1e-4 if readers[0].is_single_precision else 1e-9
    assert_allclose(model.transform(probes), expected, atol=tolerance)


def test_transitions_are_learned():
    rng = np.random.default_rng(0)
    switching = [np.arange(200) // 10 % 2 * 8 + rng.normal(size=200) for _ in range(9)]
    ((reader,),) = HMMSupervector(2, n_views=0, random_state=0).fit(switching)._readers.values()
    assert_allclose(np.diagonal(reader.chain.transmat[0, 0]), 0.9, atol=0.04)


@pytest.mark.parametrize("step", [1, 2, 6])
def test_a_view_holds_the_differences_of_a_cubic_and_the_time(step):
    time = np.arange(100) / 100
    view = View(np.arange(2), UNIT, step, is_timed=True)
    frames = read(view, np.c_[time, time**3])
    inner, h = slice(25 // view.stride, 75 // view.stride), step / 100
    t = time[view.stride // 2 :: view.stride][inner]
    assert_allclose(frames[inner, 0], t)
    assert_allclose(frames[inner, 2], 2 * h)
    assert_allclose(frames[inner, 5], 6 * t * h**2)
    assert_allclose(frames[inner, 7], 12 * h**3)
    assert_allclose(frames[inner, 8], t, atol=0.02)


@pytest.mark.parametrize("n_channels", [1, 12, 13, 500])
def test_every_channel_is_in_some_view(n_channels):
    ranges = Range(np.zeros((n_channels, 1)), np.ones((n_channels, 1)))
    views = choose_views(8, [n_channels], ranges, 150, np.random.default_rng(0))
    assert set(np.concatenate([view.channels for view in views])) == set(range(n_channels))
    assert max(len(view.channels) for view in views) <= 12
    assert (views[0].step, views[-1].step) == (1, 30)


def test_a_narrow_stream_is_repeated_beside_a_wide_one():
    ranges = Range(np.zeros((41, 1)), np.ones((41, 1)))
    (view,) = choose_views(0, [40, 1], ranges, 9, np.random.default_rng(0))
    assert view.channels.tolist() == [*range(40), 40, 40, 40]
