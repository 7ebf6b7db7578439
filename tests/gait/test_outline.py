import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseqbio import EdgeFrieze, SilhouetteCleaner, StanceHarmonics, WalkStraightener, WalkWhitener
from skseqbio.datasets import make_walkers
from skseqbio.gait.outline import step_phase
from tests.transformer_contract import check_transformer_contract

ROWS, COLUMNS = np.mgrid[:64, :44] + 0.5


@pytest.fixture(scope="module")
def cleaned():
    return SilhouetteCleaner().transform(make_walkers(2, 1, n_frames=100, noise=0).data)


@pytest.mark.parametrize("step", [EdgeFrieze(0.2, 0.6), StanceHarmonics(), WalkStraightener(None)])
def test_the_contract_holds(step, cleaned):
    check_transformer_contract(step, [*cleaned, cleaned[0][:1], 0 * cleaned[0]])


def histogram(frame):
    """The histogram of the middle rows, without the constant that a blank frame has too."""
    ((features, blank),) = EdgeFrieze().transform([[frame, 0 * frame]])
    return features.reshape(32, 12)[14:18].mean(axis=0) ** 2 - blank[0] ** 2


@pytest.mark.parametrize("direction", [0, 1, 11])
def test_a_bar_has_two_opposite_edges_whatever_its_width(direction):
    angle = np.radians(30 * direction)
    across = abs((COLUMNS - 22) * np.cos(angle) + (ROWS - 32) * np.sin(angle))
    thin, thick = (histogram((half + 0.5 - across).clip(0, 1)) for half in (4, 9))
    assert sorted(np.argsort(thin)[-2:]) == sorted([direction, (direction + 6) % 12])
    assert_allclose(thin, thick, atol=0.02)
    # In one row, a slanted edge is longer by this factor. Each side's contrast is 1.
    assert thin.sum() == pytest.approx(2 / 4 / np.cos(angle), rel=0.05)


def scissors(phase):
    half = (9 + 5 * np.cos(phase))[:, None, None]
    return (3 - abs(abs(COLUMNS - 22) - half)).clip(0, 1)


@pytest.mark.parametrize("period", [10, 16])
def test_the_phase_is_that_of_the_legs_spread(period):
    phase = 2 * np.pi * np.arange(80) / period
    assert abs(step_phase(scissors(phase)) - np.exp(1j * phase))[8:-8].max() < 0.15


def test_the_harmonics_depend_on_neither_pace_nor_load(cleaned):
    walk, other = cleaned
    laden = walk.copy()
    laden[:, 14:30, :8] = 1
    own, fast, loaded, foreign = (
        frames.mean(axis=0)
        for frames in StanceHarmonics().transform([walk, walk[::2], laden, other])
    )
    assert_allclose(loaded, own, atol=1e-3)
    assert np.linalg.norm(fast - own) < 0.6 * np.linalg.norm(foreign - own)


def test_taking_out_the_lean_keeps_a_bend():
    bend = 3 * np.cos(2 * np.pi * ROWS / 52)
    leaning = (5 - abs(COLUMNS - 22 - bend - 0.15 * (ROWS - 30))).clip(0, 1)
    ((upright,),) = WalkStraightener(None).transform([leaning[None]])
    midline = (upright * COLUMNS).sum(axis=1) / upright.sum(axis=1) - 22
    assert_allclose(midline, bend[:, 0], atol=0.1)


def test_a_whitener_that_knows_the_rows_forgives_a_slip():
    rng, rows = np.random.default_rng(0), np.arange(24)

    def walk(bump, slip=0.0):
        profile = np.sin((rows + slip) / 3) + 0.15 * bump
        return profile[:, None].repeat(2, axis=1).ravel() + rng.normal(0, 0.05, (30, 48))

    bumps = rng.normal(size=(6, 24))
    X, probes = [walk(bump) for bump in bumps], [walk(bump, slip=2) for bump in bumps]

    def likeness(**options):
        whitener = WalkWhitener(**options).fit(X, range(6))
        known, new = (np.mean(whitener.transform(walks), axis=1) for walks in (X, probes))
        return np.mean(np.sum(known * new, axis=1))

    assert likeness(row_widths={"sequence": 2}) > likeness() + 0.25
    with pytest.raises(ValueError, match="rows of 5 features, but it has 48"):
        likeness(row_widths={"sequence": 5})
