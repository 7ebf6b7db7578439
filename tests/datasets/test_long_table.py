import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from skseqbio.datasets import SkippedDataWarning, sequences_from_table

LENGTHS = [12, 1, 15, 11]
SAMPLES = [np.random.default_rng(n).normal(size=(n, 2)) for n in LENGTHS]
COLUMNS = {
    "id": np.repeat([1, 2, 10, 11], LENGTHS),
    "who": np.repeat(["ann", "ann", "Zoë", "001"], LENGTHS).tolist(),
    "t": np.concatenate([np.arange(n) for n in LENGTHS]),
    **dict(zip("xy", np.vstack(SAMPLES).T, strict=True)),
}
TABLE = pd.DataFrame(COLUMNS)
SHUFFLED = TABLE.sample(frac=1, random_state=0)
ROLES = {"sample": "id", "label": "who", "time": "t"}


@pytest.mark.parametrize(
    ("table", "roles"),
    [
        (SHUFFLED, ROLES),
        (SHUFFLED.astype({"who": "category", "id": "Int64", "x": "Float64"}), ROLES),
        (SHUFFLED.assign(t=pd.to_datetime(SHUFFLED.t, unit="s")), ROLES | {"time": None}),
        (SHUFFLED.set_index(["id", "t"]), ROLES),
        (SHUFFLED.set_index(["who", "id", "t"]), ROLES | {"time": None}),
        (SHUFFLED.set_index(["id", "t"]).rename_axis([None, None]), {"sample": 0, "label": "who"}),
        (TABLE.sort_values("t", kind="stable").drop(columns="t"), ROLES | {"time": None}),
        (SHUFFLED, ROLES | {"sample": ["id", "who"]}),
        (pl.DataFrame(COLUMNS).sample(fraction=1, shuffle=True, seed=0), ROLES),
        (pl.DataFrame(COLUMNS).drop("t").lazy(), ROLES | {"time": None}),
    ],
)
def test_every_form_of_a_table_gives_the_samples(table, roles):
    bunch = sequences_from_table(table, **roles)
    for found, expected in zip(bunch.data, SAMPLES, strict=True):
        assert_array_equal(found, expected)
    assert (bunch.target.tolist(), bunch.columns) == (["ann", "ann", "Zoë", "001"], ["x", "y"])


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"who": ["bob", *COLUMNS["who"][1:]]}, "sample 1 has two labels, 'bob' and 'ann'"),
        ({"t": np.minimum(COLUMNS["t"], 13)}, "sample 10 has two rows at the time 13"),
        ({"note": ["a"] * 39}, "'note' holds text"),
        ({"t": COLUMNS["t"].astype(str).tolist()}, "10 sorts before 9"),
        ({"id": np.r_[np.nan, COLUMNS["id"][1:]]}, "'id' has missing values"),
    ],
)
def test_a_flaw_is_named(library, change, message):
    with pytest.raises(ValueError, match=message):
        sequences_from_table(library.DataFrame(COLUMNS | change), **ROLES)


def test_a_missing_value_is_nan_and_a_row_number_is_no_feature():
    table = TABLE.astype({"x": "Float64"}).reset_index()
    table.loc[0, "x"] = pd.NA
    with pytest.warns(SkippedDataWarning, match="index"):
        bunch = sequences_from_table(table, **ROLES)
    assert_array_equal(bunch.data[0][0], [np.nan, SAMPLES[0][0, 1]])


@pytest.mark.parametrize("library", [pd, pl])
def test_large_whole_numbers_stay_distinct(library):
    large = {"id": 2**60 + COLUMNS["id"], "t": 1_700_000_000 * 10**9 + COLUMNS["t"]}
    bunch = sequences_from_table(library.DataFrame(COLUMNS | large), **ROLES, time_unit="ns")
    assert list(map(len, bunch.data)) == LENGTHS


def test_a_column_named_time_orders_the_rows_before_an_unnamed_index():
    table = pd.concat(dict(list(SHUFFLED.rename(columns={"t": "time"}).groupby("who"))))
    table.index = pd.MultiIndex.from_arrays([table.who.to_numpy(), np.arange(len(table))])
    bunch = sequences_from_table(table, sample="id", label="who")
    assert_array_equal(bunch.data[0], SAMPLES[0])


@pytest.mark.parametrize(
    ("change", "time", "message"),
    [
        ({"t": TABLE.t.astype(str).astype("category")}, "t", "10 sorts before 9"),
        ({"held": pd.to_timedelta(abs(TABLE.x), unit="s")}, None, "'held' holds"),
        ({"time": -TABLE.t, "timestamp": TABLE.t}, None, "timestamp falling"),
    ],
)
def test_what_could_order_the_rows_wrongly_is_refused(change, time, message):
    with pytest.raises(ValueError, match=message):
        sequences_from_table(TABLE.assign(**change), **ROLES | {"time": time})


def test_a_signal_that_only_rises_is_kept():
    pen = TABLE.assign(x=abs(TABLE.x).cumsum())
    assert sequences_from_table(pen, **ROLES).columns == ["x", "y"]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("kind", ["timedelta64[ms]", "datetime64[ms]"])
def test_dates_and_durations_give_the_rate(library, kind):
    table = library.DataFrame(COLUMNS | {"t": (20 * COLUMNS["t"]).astype(kind)})
    assert sequences_from_table(table, **ROLES).rate == 50
