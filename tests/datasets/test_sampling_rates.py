"""The clock gives the rate, recordings are brought to one rate, and events are left alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import real_data, sampling_rates
from skseqbio import Gallery, HMMClassifier, SharedHMMClassifier
from skseqbio.datasets import (
    OutOfRangeWarning,
    SamplingRateWarning,
    cut_windows,
    load_sequences,
    sequences_from_table,
)

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


def wave(seconds, hertz=2):
    return np.sin(2 * np.pi * hertz * seconds)


def save(folder, name, rate, clock=lambda seconds: {"time": seconds}, signal=wave, length=4):
    seconds = np.arange(round(length * rate)) / rate
    (folder / name).parent.mkdir(exist_ok=True)
    table = pd.DataFrame({**clock(seconds), "x": signal(seconds), "level": 9.81})
    table.to_csv(folder / name, index=False)


def jittered(seconds):
    return seconds + np.random.default_rng(0).uniform(-0.004, 0.004, len(seconds))


CLOCKS = {
    "seconds": lambda s: {"t": s},
    "a stated unit": lambda s: {"Time (ms)": 1000 * s},
    "a unit in the name": lambda s: {"timeUs": 1e6 * s},
    "milliseconds since 1970": lambda s: {"stamp": np.rint(1.7e12 + 1000 * s).astype(int)},
    "nanoseconds since 1970": lambda s: {"time": 17 * 10**17 + np.rint(1e9 * s).astype(int)},
    "dates": lambda s: {"when": pd.Timestamp("2024-05-01") + pd.to_timedelta(s, unit="s")},
    "whole seconds": lambda s: {"time": np.floor(1.7e9 + s + 0.3)},
    "jitter": lambda s: {"time": jittered(s)},
    "a pause": lambda s: {"time": s + 3 * (s > 2)},
    "beside a counter that wraps": lambda s: {
        "counter": np.arange(len(s)) % 128,
        "time_mSecs": 1e3 * s,
    },
    "beside a row number": lambda s: {"sample": np.arange(len(s)), "time": s},
}


@pytest.mark.parametrize("name", CLOCKS)
def test_the_clock_gives_the_rate_and_frames_at_that_rate_stay_as_they_are(name, tmp_path):
    save(tmp_path, "p/1.csv", 50, CLOCKS[name])
    loaded = load_sequences(tmp_path)
    assert loaded.rate == pytest.approx(50, rel=0.01)
    assert_allclose(loaded.data[0][:, 0], wave(np.arange(200) / 50), atol=1e-12)


@pytest.mark.parametrize("start", [0, 2e12])
def test_an_ambiguous_unit_is_said_and_can_be_stated(start, tmp_path):
    scale, unit = (1e9, "ns") if start else (1e3, "ms")
    save(tmp_path, "p/1.csv", 50, lambda s: {"time": start + scale * s})
    for columns in (None, ["x"]):
        with pytest.warns(SamplingRateWarning, match=f"ambiguous.*{unit}.*50 Hz"):
            assert load_sequences(tmp_path, columns=columns).rate == 50
    assert load_sequences(tmp_path, time_unit="us").rate == pytest.approx(50 * 1e6 / scale)


@pytest.mark.parametrize("other", [25, 64, 200])
def test_files_are_brought_to_the_most_common_rate(other, tmp_path):
    for number, rate in enumerate([other, 50, 50]):
        save(tmp_path, f"p/{number}.csv", rate)
    with pytest.warns(SamplingRateWarning, match=f"p/0.csv from {other} Hz to 50 Hz"):
        loaded = load_sequences(tmp_path)
    assert_allclose(loaded.data[0][10:-10], loaded.data[1][10:-10], atol=0.01)
    assert_array_equal(loaded.data[0][:, 1], 9.81)


def test_what_the_new_rate_cannot_hold_is_filtered_out_and_a_gap_stays(tmp_path):
    def signal(seconds):
        return np.where(abs(seconds - 3) < 0.1, np.nan, wave(seconds) + wave(seconds, 48))

    save(tmp_path, "p/1.csv", 200, signal=signal)
    with pytest.warns(SamplingRateWarning):
        found = load_sequences(tmp_path, rate=50).data[0][:, 0]
    assert_allclose(found[10:130], wave(np.arange(10, 130) / 50), atol=0.01)
    assert np.isnan(found).sum() == pytest.approx(10, abs=1)


def test_keystrokes_are_left_as_they_are(real_folder):
    real_folder("svc2004")  # Skips without the real data.
    X = real_data.keystrokes()[0][::20]
    tables = [
        pd.DataFrame(x).assign(id=n, time=np.nancumsum(x[:, 1]) + 1e-3 * np.arange(len(x)))
        for n, x in enumerate(X)
    ]
    loaded = sequences_from_table(pd.concat(tables), sample="id")
    assert loaded.rate is None
    assert_array_equal(loaded.data, X)


@pytest.mark.parametrize(
    "gaps",
    [np.random.default_rng(0).lognormal(-2, 0.5, 200), np.resize([1e-4, 1e-4, 1e-4, 0.08], 200)],
    ids=["events", "bursts"],
)
def test_uneven_rows_are_not_resampled_even_on_request(gaps, tmp_path):
    save(tmp_path, "p/1.csv", 50, lambda s: {"time": gaps.cumsum()})
    with pytest.warns(SamplingRateWarning, match="No steady clock"):
        loaded = load_sequences(tmp_path, rate=20)
    assert (loaded.rate, len(loaded.data[0])) == (None, 200)


@pytest.fixture
def hums(tmp_path):
    """Five people, who differ in frequency alone, recorded at three rates."""
    for rate in (50, 100, 200):
        (tmp_path / str(rate)).mkdir()
        for person, take in np.ndindex(5, 2):
            save(
                tmp_path / str(rate),
                f"p{person}/{take}.csv",
                rate,
                signal=lambda s, p=person, t=take: wave(s + t / 7, 2**p / 2),
            )
    return tmp_path


def test_a_gallery_resamples_its_probes_and_a_classifier_warns(hums):
    enrolled, slow = load_sequences(hums / "100"), load_sequences(hums / "50")
    Gallery(SharedHMMClassifier()).enroll(enrolled.data, enrolled.target).save(hums / "g")
    gallery = Gallery.load(hums / "g")
    assert [best.label for (best,) in gallery.rank(slow.data, 1)] == slow.target.tolist()
    assert gallery.enroll(slow.data[:1], "p0").rate == 100
    with pytest.warns(SamplingRateWarning, match="rate=100"):
        HMMClassifier(1).fit(enrolled.data, enrolled.target).predict(slow.data)


def test_windows_keep_their_recordings_label_and_group(hums):
    recordings = load_sequences(hums / "50", "p[01]/0.csv")
    windows = cut_windows(recordings, seconds=1.5, overlap=1 / 3)
    assert_array_equal(windows.data[:3], [recordings.data[0][n : n + 75] for n in (0, 50, 100)])
    assert windows.target.tolist() == ["p0"] * 3 + ["p1"] * 3
    assert windows.groups.tolist() == ["p0/0.csv"] * 3 + ["p1/0.csv"] * 3
    with pytest.raises(ValueError, match="rate of 0 is unknown"):
        cut_windows([np.zeros((9, 1))], seconds=1)


@pytest.mark.parametrize("kind", [SharedHMMClassifier, HMMClassifier, Gallery])
def test_other_units_get_a_warning_that_names_the_channels(kind):
    rng, y = np.random.default_rng(0), np.arange(40) % 5
    X = [pd.DataFrame(rng.normal([0, 1, 0], 0.2, (60, 3)), columns=["ax", "ay", "gz"]) for _ in y]
    if kind is Gallery:
        answer = Gallery(SharedHMMClassifier(3)).enroll(X[1:], y[1:]).rank
    else:
        answer = kind(1).fit(X[1:], y[1:]).predict
    answer(X[:1])
    with pytest.warns(OutOfRangeWarning, match=r"X\[1\], most values of ax, ay lie"):
        answer([X[0], X[0] * [9.81, 9.81, 1]])


def test_the_commands_keep_a_gallerys_rate_and_windows(run, hums):
    result = run("enroll", hums / "g", hums / "100", "--window", "2s", "--json")
    assert (result["rate"], result["window"], result["people"]["p0"]) == (100, 200, 4)
    for rate in ("50", "200"):
        answers = run("identify", hums / "g", hums / rate, "--json")["probes"]
        assert [a["ranking"][0]["person"] for a in answers] == [f"p{n // 2}" for n in range(10)]
    for option in (["--rate", 50], ["--window", 50]):
        assert (
            "cannot be changed"
            in run("enroll", hums / "g", hums / "100", *option, "--time-unit", "s", status=2).stderr
        )
    result = run("evaluate", "sequence", hums / "200", "--rate", 50, "--window", 50, "--json")
    assert (result["rate"], result["n_probes"], result["n_folds"]) == (50, 40, 2)
    options = "--window", 50, "--pattern", "*/0.csv", "--columns", "x"
    assert "No honest" in run("evaluate", "sequence", hums / "50", *options, status=1).stderr


@pytest.mark.parametrize("name", ["Signers", "Walking"])
def test_real_probes_are_named_about_as_often_at_half_and_twice_the_rate(name, real_folder):
    real_folder("svc2004")
    devices = ["The same rate", "Twice", "Half, filtered", "Half, filtered, 1% less gain"]
    same, twice, half, with_less_gain = sampling_rates.named(name, devices=devices)[:, 0]
    assert min(twice, half) > same - 5
    assert with_less_gain > 0.8 * same
