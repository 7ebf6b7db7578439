"""The shared model's vectors, worked out again from their definition in the manual."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skseqbio import HMMSupervector
from skseqbio.hmm.supervector import screening
from skseqbio.hmm.supervector.scaling import Padded, Scaler
from skseqbio.hmm.supervector.views import WindowView, balance_streams, choose_views
from tests.generated import make_sequences, with_gaps
from tests.hmm.enumeration import enumerate_paths


def read(view, scaler, sequence):
    ((_, scaled),) = scaler.batches([sequence])
    frames = view.read(scaled)
    return frames.values[0, :, : frames.lengths[0]].T.astype(float)


def signed_roots(values, length):
    roots = values / np.sqrt(np.abs(values) + 1e-3)
    return (length * roots / np.sqrt(np.abs(values).sum() + 1e-3)).ravel()


def plain_vector(view_model, scaler, sequence):
    frames = read(view_model.view, scaler, sequence)
    means, deviations = view_model.origin + view_model.means[0], np.sqrt(view_model.variances[0])
    table = np.nansum(stats.norm.logpdf(frames[:, None], means, deviations), axis=2) / 3
    start = view_model.shares.astype(float) ** (1 / 3)
    moves = (
        np.tile(start, (3, 1)) if view_model.transmat is None else view_model.transmat ** (1 / 3)
    )
    chain = start / start.sum(), moves / moves.sum(axis=1, keepdims=True)
    posteriors = enumerate_paths(*chain, table).posteriors[:, :, None]

    offsets = (frames[:, None] - means) / deviations
    counts = (posteriors * ~np.isnan(offsets)).sum(axis=0)
    shares = counts.mean(axis=1, keepdims=True) / counts.mean(axis=1).sum()
    spread = np.nansum(posteriors * offsets**2, axis=(0, 1)) / counts.sum(axis=0).clip(1e-9)
    weights = [4, *[1] * 8] * 2 + [1] if isinstance(view_model.view, WindowView) else [1, 1]
    weights = weights[: frames.shape[1]]
    first, second = (
        np.nansum(posteriors * terms, axis=0) / (counts + 2) * shares**0.25 * weights
        for terms in (offsets, offsets**2 - (spread if view_model.relative_variances else 1))
    )
    return np.hstack([signed_roots(first, 1), signed_roots(second, 0.7), signed_roots(shares, 0.5)])


@pytest.mark.parametrize("transitions", [True, False])
@pytest.mark.parametrize("n_views", [0, 3])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("relative", [False, True])
def test_vectors_follow_from_the_posteriors_of_every_path(transitions, n_views, missing, relative):
    X, _ = make_sequences(n_features=2)
    model = HMMSupervector(3, n_views=n_views, transitions=transitions, random_state=0)
    model.set_params(relative_variances=relative).fit(X)
    probes = with_gaps([X[0][::5][:6], X[-1][:5]], missing)
    ((scaler, view_models),) = model._models
    expected = [
        np.hstack([plain_vector(own, scaler, probe) for own in view_models]) for probe in probes
    ]
    assert_allclose(model.transform(probes), expected, atol=2e-4)


def test_transitions_are_learned():
    rng = np.random.default_rng(0)
    switching = [np.arange(200) // 10 % 2 * 8 + rng.normal(size=200) for _ in range(9)]
    model = HMMSupervector(8, n_views=0, transitions=True, random_state=0).fit(switching)
    (((middles, spans, *_), (view_model,)),) = model._models
    levels = np.rint(((view_model.origin + view_model.means[0]) * spans + middles) / 8)
    stays = view_model.shares @ (view_model.transmat * (levels == levels.T)).sum(axis=1)
    assert_allclose(stays, 0.9, atol=0.04)


def test_the_three_scalings_follow_their_formulas():
    rng = np.random.default_rng(0)
    training, probe = rng.lognormal(size=(5001, 1)), rng.lognormal(size=(30, 1))
    probe[3] = np.nan
    ((_, scaled),) = Scaler.fit(training, 40, for_windows=True).batches([probe])
    compressed, standardised, ranked = scaled.values[0, :, :30]
    low, high = np.quantile(training, [0.02, 0.98])
    values = probe[:, 0]
    assert_allclose(compressed, np.arcsinh((values - (low + high) / 2) / (high - low)), atol=1e-6)
    assert_allclose(standardised, stats.zscore(values, nan_policy="omit"), atol=1e-4)
    assert_allclose(ranked, (training < values).mean(axis=0) + 0 * values, atol=0.02)


@pytest.mark.parametrize(("step", "stride"), [(1, 1), (2, 1), (2, 2), (6, 3)])
def test_a_view_holds_the_value_and_the_increments_of_a_parabola_and_the_time(step, stride):
    time, channels = np.arange(100) / 100, np.arange(2)
    view = WindowView(channels, channels, step, stride, n_increments=4, is_timed=True)
    batch = Padded(np.array([[time, time**2]], np.float32), np.array([100]))
    inner, h = slice(25 // stride, 75 // stride), step / 100
    frames, t = view.read(batch).values[0].T[inner], time[stride // 2 :: stride][inner]
    increments = np.diff((t[:, None] + h * np.arange(-2, 3)) ** 2)
    amplitudes = np.sqrt(np.mean(increments**2, axis=1, keepdims=True))
    assert_allclose(frames[:, 0], t, atol=1e-6)
    assert_allclose(frames[:, 1:5], h**0.5, atol=1e-5)
    assert_allclose(frames[:, 6:10], increments / np.sqrt(amplitudes), atol=1e-5)
    assert_allclose(frames[:, 10], t, atol=0.02)


@pytest.mark.parametrize("n_channels", [1, 8, 9, 500])
def test_every_channel_is_in_some_view_and_the_windows_grow_to_the_usual_length(n_channels):
    views = choose_views(12, np.arange(n_channels), n_channels, 160, np.random.default_rng(0))
    assert set(np.concatenate([view.channels for view in views])) == set(range(n_channels))
    assert (views[0].step, views[-1].step * views[-1].n_increments) == (1, 160)


def test_a_narrow_stream_is_repeated_beside_a_wide_one():
    assert balance_streams([40, 1]).tolist() == [*range(40), 40, 40, 40]


def test_the_screening_is_an_analysis_of_variance():
    table, classes = np.random.default_rng(0).normal(size=(20, 5)), np.arange(20) % 3
    expected = stats.f_oneway(*(table[classes == own] for own in range(3))).pvalue
    assert_allclose(screening._p_values(table, classes), expected)


def test_the_screening_finds_nothing_in_noise_or_in_constant_channels():
    rng = np.random.default_rng(0)
    samples, classes = rng.normal(size=(3000, 10, 20)) * (np.arange(20) < 15), np.arange(3000) % 2
    scaler = Scaler.fit(np.vstack(samples[:50]), 10, for_windows=True)
    assert not screening.channels_that_differ(samples, classes, scaler).any()
    assert not screening.lengths_differ(samples, classes)
