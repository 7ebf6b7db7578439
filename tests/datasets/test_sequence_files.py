import pickle
import re
import warnings
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseqbio import SharedHMMClassifier
from skseqbio.datasets import (
    SamplingRateWarning,
    SkippedDataWarning,
    UnreadableFileError,
    load_sequences,
)

VALUES = np.random.default_rng(0).normal(size=(12, 3)).round(4)
TABLE = pd.DataFrame(VALUES, columns=["x", "y", "Größe"])
CLEAN, BARE = TABLE.to_csv(index=False), TABLE.to_csv(index=False, header=False)
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",")


def load(folder, *contents, **options):
    for number, content in enumerate(contents):
        file = folder / f"p{number}" / "1.csv"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_sequences(folder, **options)


def savetxt(**options):
    np.savetxt(text := StringIO(), VALUES, **options)
    return text.getvalue()


SAME = {
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", "  "),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "no header": BARE,
    "a title": "Signature 3 of Ann, Monday\n" + CLEAN,
    "a title and no header": "Signature of Ann, Monday\n" + BARE,
    "a spreadsheet's title": "sep=;\nExport;;\n" + EUROPEAN,
    "a count": "12\n" + savetxt(),
    "units": CLEAN.replace("\n", "\nmm,mm,N\n", 1),
    "NumPy's header": savetxt(header="x y Größe"),
    "pandas' numbers for names": pd.DataFrame(VALUES).to_csv(index=False),
    "another order and case": TABLE.iloc[:, ::-1].rename(columns={"x": " X"}).to_csv(index=False),
    "a clock more": TABLE.to_csv(),
    "a separator after all rows but the last": CLEAN.replace("\n", ",\n")[:-2],
    "units, and trailing separators": CLEAN.replace("\n", "\nm,m/s,N\n", 1).replace("\n", ",\n"),
    "several rows of names": "Dev,Dev,Dev\n" + CLEAN.replace("\n", "\nCAL,CAL,CAL\ng,g,mV\n", 1),
    "empty rows and columns at the end": CLEAN.replace("\n", ",,\n") + ",,,,\n,,,,\n",
    "comments": "# Made on 1 May\n" + CLEAN.replace("\n", "\n# checked\n"),
    "a unit in a name": CLEAN.replace("x", "x (m/s^2)"),
    "numbers from one for names": "1,2,3\n" + BARE,
    "a title above numbers for names": "Export\n0,1,2\n" + BARE,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(name, tmp_path):
    loaded = load(tmp_path, CLEAN, CLEAN, SAME[name])
    assert_allclose(loaded.data[2], VALUES)
    assert (loaded.columns, list(loaded.target)) == (list(TABLE), ["p0", "p1", "p2"])


DATES = pd.date_range("2024-01-01 23:59:55", periods=12, freq="s")
CLOCKS = {
    "an index": TABLE.to_csv(),
    "by name": TABLE.assign(**{"Time (s)": 0}).to_csv(index=False),
    "by value": TABLE.assign(q=np.cumsum(abs(VALUES[:, 0]))).to_csv(index=False, header=False),
    "coarse": TABLE.assign(q=1.7e9 + np.arange(12) // 10).to_csv(index=False),
    "dates": TABLE.assign(q=pd.date_range("2026-01-01 10:00", periods=12, freq="s")).to_csv(
        index=False
    ),
    "dates, newest first": TABLE.assign(time=DATES)[::-1].to_csv(index=False),
    "days first, newest first": TABLE.assign(q=DATES.strftime("%d.%m.%Y %H:%M:%S"))[::-1].to_csv(
        index=False
    ),
    "times of day, past midnight": TABLE.assign(q=DATES.strftime("%H:%M:%S.000")).to_csv(
        index=False
    ),
    "names of months": TABLE.assign(q=DATES.strftime("%d %b %Y %H:%M:%S")).to_csv(index=False),
    "durations": TABLE.assign(q=DATES - DATES[0])[::-1].to_csv(index=False),
    "no header, newest first": TABLE.assign(q=np.arange(12) / 50)[::-1].to_csv(
        index=False, header=False
    ),
    "even, by an unknown name": TABLE.assign(Zeit=np.arange(12) / 50).to_csv(index=False),
    "newest first": TABLE.assign(time=range(12))[::-1].to_csv(index=False),
}


@pytest.mark.parametrize("name", CLOCKS)
def test_a_clock_is_left_out_and_reported(name, tmp_path):
    with pytest.warns(SkippedDataWarning, match="clock"):
        loaded = load(tmp_path, CLOCKS[name])
    assert_allclose(loaded.data[0], VALUES)
    assert len(loaded.skipped) == 1


def test_named_columns_are_read_whatever_they_hold(tmp_path):
    table = TABLE.assign(time=range(12), note="hello")
    loaded = load(tmp_path, table.to_csv(index=False), columns=["time", "x"])
    assert_allclose(loaded.data[0], table[["time", "x"]])


def test_a_feature_named_as_a_counter_stays_and_gaps_are_missing(tmp_path):
    loaded = load(tmp_path, "index,t\n2,NA\n,4\n1,3\n")
    assert_allclose(loaded.data[0], [[2, np.nan], [np.nan, 4], [1, 3]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("Dear reader", "no table of numbers"),
        ("1,5\n2,25\n", "two numbers, or one"),
        ("x\ty\n1,500\t2,250\n", "decimals or thousands"),
        ("x,y,z\n1,5,2,5,3,5\n", "3 names for 6 values"),
        (CLEAN + "1.5,2", "line 14 has 2 values"),
        (CLEAN.replace("\n", "\n1,2,3,4\n", 1), "4"),
        ("a,b\n1,2\n3,4\n\n" + CLEAN, "lines 2 to 3 hold numbers"),
        (BARE.replace("\n", ";\n"), r"line 1\b.*reader="),
        ("1.6e9,1.6e9,1.6e9\n32.0,32.0,32.0\n" + BARE, "line 1 .*start time.*reader="),
        (CLEAN.replace(str(VALUES[0, 1]), "oops"), "y holds 'oops'"),
        (EUROPEAN + "1.234,5;1;1", "1.234,5"),
        (CLEAN.replace(str(VALUES[0, 0]), "#DIV/0!"), "x holds '#DIV/0!'"),
        (CLOCKS["by name"] + "1,2,3,Total", "Total"),
        (CLEAN.replace("y", "x"), "the same name"),
        (CLEAN.replace("y", "w"), "columns w"),
        (TABLE[["x", "y"]].to_csv(index=False), "lacks Größe"),
        (TABLE[["x", "y"]].to_csv(index=False, header=False), "no header"),
        (TABLE.assign(time=[0, 2, 1, *range(3, 12)]).to_csv(index=False), "backward in row 3"),
    ],
)
def test_what_is_ambiguous_or_broken_names_the_file_and_the_cause(content, cause, tmp_path):
    with pytest.raises(UnreadableFileError, match=rf"p2.1\.csv.*{cause}"):
        load(tmp_path, CLEAN, CLEAN, content)


def test_arrays_are_read_notes_passed_over_and_spreadsheets_listed(tmp_path):
    (tmp_path / "p0").mkdir()
    np.save(tmp_path / "p0/2.npy", VALUES)
    for name in ("README.txt", "3.xlsx"):
        (tmp_path / "p0" / name).write_text("Hello")
    with pytest.warns(SkippedDataWarning, match="3.xlsx"):
        assert_allclose(load(tmp_path, CLEAN).data, [VALUES] * 2)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / "p").mkdir()
    with (tmp_path / "p/1.csv").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(UnreadableFileError, match="limit of 100,000,000"):
        load_sequences(tmp_path)


def test_a_model_refuses_a_folder_whose_columns_are_in_another_order(tmp_path):
    loaded = load(tmp_path, CLEAN, (2 * TABLE).to_csv(index=False))
    model = SharedHMMClassifier(2).fit(pickle.loads(pickle.dumps(loaded.data)), loaded.target)
    with pytest.raises(ValueError, match="same order"):
        model.predict(load_sequences(tmp_path, columns=["y", "x", "Größe"]).data)


def test_real_signatures_lose_their_count_and_their_clock(real_folder):
    folder = real_folder("svc2004")
    with (
        pytest.warns(SkippedDataWarning, match="column 3"),
        pytest.warns(SamplingRateWarning, match="taken to be ms"),
    ):
        loaded = load_sequences(folder)
    assert (len(loaded.data), loaded.rate) == (800, 100)
    expected = np.loadtxt(folder / loaded.names[0], skiprows=1)
    assert_allclose(loaded.data[0], np.delete(expected, 2, axis=1))


def test_a_faulty_first_row_is_not_taken_for_a_title(tmp_path):
    assert_allclose(load(tmp_path, "x,y,z\n5,,\n1,2,3\n").data[0], [[5, np.nan, np.nan], [1, 2, 3]])
    with pytest.raises(UnreadableFileError, match="x holds 'oops'"):
        load(tmp_path, "x,y\noops,1.5\n2.5,3.5\n")


@pytest.mark.parametrize("row", [",,", "#NV,#NV,#NV", "####,####,####", "-nan,NAN,nan", "NA,NA,NA"])
def test_a_row_of_missing_values_is_a_missing_frame(row, tmp_path):
    last = "NA,NA,NA"
    loaded = load(tmp_path, f"x,y,z\n{row}\n1,2,3\n{row}\n#NV,5,1\n0,1,2\n{last}\n")
    gap = [np.nan] * 3
    assert_array_equal(loaded.data[0], [gap, [1, 2, 3], gap, [np.nan, 5, 1], [0, 1, 2], gap])


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("0,1,2\n5,3,9\n1,7,2\n", 1),
        ("Devices\n1000\n,Force,\nx,y,z\nN,N,N\n5,3,9\n1,7,2\n", 2),
        ("x,y,z\n5,3,9\n# 4,4,4\n1,7,2\n", 3),
        ("0.1257#0.64\n5,3,9\n1,7,2\n", 1),
        ("oops,1.5,2\n5,3,9\n1,7,2\n", 1),
    ],
)
def test_a_line_of_numbers_that_is_no_frame_is_reported(content, line, tmp_path):
    with pytest.warns(SkippedDataWarning, match=f"line {line}"):
        loaded = load(tmp_path, content)
    assert_array_equal(loaded.data[0], [[5, 3, 9], [1, 7, 2]])
    assert list(loaded.skipped) == [f"p0/1.csv, line {line}"]


def test_stray_quotation_marks_join_no_rows(tmp_path):
    rows = [f"{x},{y},{'ok' if n % 6 else chr(34) + 'so'}" for n, (x, y, _) in enumerate(VALUES)]
    loaded = load(tmp_path, "\n".join(["x,y,note", *rows]), columns=["x", "y"])
    assert_allclose(loaded.data[0], VALUES[:, :2])


def test_a_clock_is_one_even_if_a_few_files_are_newest_first(tmp_path):
    timed = TABLE.assign(ts=500 + np.arange(12) / 50)
    with pytest.warns(SkippedDataWarning, match="ts"):
        loaded = load(tmp_path, *(timed[::way].to_csv(index=False) for way in (1, 1, -1)))
    assert_allclose(loaded.data, [VALUES] * 3)


def test_a_signal_that_only_rises_is_kept_and_without_a_clock_it_is_named(tmp_path):
    pen = TABLE.assign(x=abs(TABLE.x).cumsum())
    with pytest.warns(UserWarning, match="Kept x"):
        assert_allclose(load(tmp_path, pen.to_csv(index=False)).data[0], pen)
    with pytest.warns(SkippedDataWarning, match="Left out t:"):
        timed = load(tmp_path, pen.assign(t=np.arange(12) / 50).to_csv(index=False))
    assert_allclose(timed.data[0], pen)


def test_one_name_with_two_units_is_refused(tmp_path):
    with pytest.raises(UnreadableFileError, match=r"x \(g\)"):
        load(tmp_path, *(CLEAN.replace("x", f"x ({unit})") for unit in ("m/s^2", "m/s^2", "g")))


def test_a_label_and_a_series_in_each_row_are_refused(tmp_path):
    series = np.c_[np.arange(20) % 2 + 1, np.random.default_rng(0).normal(size=(20, 24))]
    with pytest.raises(UnreadableFileError, match="a label and a whole series"):
        load(tmp_path, pd.DataFrame(series).to_csv(sep="\t", index=False, header=False))


def test_poses_give_a_feature_for_each_coordinate(tmp_path):
    poses = np.random.default_rng(0).normal(size=(60, 17, 3))
    (tmp_path / "p").mkdir()
    np.save(tmp_path / "p/1.npy", poses)
    assert_array_equal(load_sequences(tmp_path).data[0], poses.reshape(60, 51))


@pytest.fixture
def exports(tmp_path):
    """A folder for each recording, with a file for each sensor and one about the device."""
    for folder in (tmp_path / "ann/1", tmp_path / "bob/1"):
        (folder / "meta").mkdir(parents=True)
        (folder / "meta/device.csv").write_text("property,value\nversion,1.1\nbuild,7\n")
        TABLE.to_csv(folder / "Accelerometer.csv", index=False)
        (2 * TABLE).to_csv(folder / "Gyroscope.csv", index=False)
    return tmp_path


def test_all_the_advice_for_an_export_folder_works(exports):
    with pytest.raises(UnreadableFileError, match=r"'\*/Accelerometer.csv'.*reader="):
        load_sequences(exports)
    assert_allclose(load_sequences(exports, "*/Accelerometer.csv").data, [VALUES] * 2)
    with pytest.warns(UserWarning, match="device.csv|different sensors") as notes:
        assert len(load_sequences(exports, skip_unreadable=True).data) == 4
    assert len(notes) == 2

    def both(file):
        return pd.read_csv(file).join(pd.read_csv(file.with_name("Gyroscope.csv")).add_prefix("g"))

    joined = load_sequences(exports, "*/Accelerometer.csv", reader=both)
    assert_allclose(joined.data[0], np.c_[VALUES, 2 * VALUES])


@pytest.mark.parametrize("form", [pd.DataFrame, lambda t: t.set_index("time"), pl.DataFrame])
def test_a_reader_takes_any_file_and_its_dates_are_the_clock(form, tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/1.bin").write_bytes(VALUES[::-1].tobytes())
    dates = pd.date_range("2024-01-01", periods=12, freq="20ms").to_numpy()[::-1].copy()

    def read(file):
        columns = dict(zip("xyz", np.fromfile(file).reshape(-1, 3).T, strict=True))
        table = {"time": dates, **columns}
        return form(table if form is pl.DataFrame else pd.DataFrame(table))

    with pytest.warns(SkippedDataWarning, match="time"):
        loaded = load_sequences(tmp_path, reader=read)
    assert_array_equal(loaded.data[0], VALUES)
    assert loaded.rate == 50
    with pytest.raises(UnreadableFileError, match=r"1\.bin.*KeyError"):
        load_sequences(tmp_path, reader=lambda file: {}["x"])


def written_somehow(rng):
    """A known table, and its text in a random ordinary dialect."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    shape, n_decimals = (pick(3, 7, 40), pick(1, 2, 3, 6)), pick(0, 1, 4)
    values = (rng.normal(size=shape) * pick(3, 80)).round(n_decimals) + 0.0
    gaps = rng.random(shape) < pick(0, 0, 0.2)
    gaps[[0, -1]] = False
    separator = pick(",", ",", ";", "\t", "|", " ")
    decimal = "." if separator == "," else pick(".", ",")
    can_be_empty = separator != " " and shape[1] > 1
    missing, quote = pick("NA", "nan", "#N/A", "" if can_be_empty else "NaN"), pick("", "", '"')
    cells = np.char.replace(np.char.mod(f"%.{n_decimals}f", values), ".", decimal)
    rows = np.where(gaps, missing, cells).tolist()
    if has_header := rng.random() < 0.7:
        units = [[pick("g", "m/s", "(N)") for _ in rows[0]]] * pick(0, 0, 1)
        rows = [["ax", "ay", "az", "left", "Größe", "p_2"][: shape[1]], *units, *rows]
    ending = pick("", "", separator)
    lines = [separator.join(quote + cell + quote for cell in row) + ending for row in rows]
    lines[-1] = lines[-1].removesuffix(pick("", ending))
    title = pick([], [], ["# Exported by our app"], ["Export", ""] if has_header else [])
    text = pick("\n", "\r\n").join([*title, *lines, *pick([], [""], ["", ""])])
    return np.where(gaps, np.nan, values), text.encode(pick("utf-8", "utf-8-sig", "utf-16"))


def test_any_ordinary_dialect_gives_the_same_values_or_a_refusal(tmp_path):
    n_refused = 0
    for seed in range(600):
        values, content = written_somehow(np.random.default_rng(seed))
        try:
            with warnings.catch_warnings(action="ignore"):
                loaded = load(tmp_path, content)
        except UnreadableFileError:
            n_refused += 1
            continue
        if not loaded.skipped:
            assert_array_equal(loaded.data[0], values, err_msg=f"seed {seed}: {content!r}")
        n_refused += bool(loaded.skipped)
    assert n_refused < 30


def test_no_damage_to_one_line_loses_another_silently(tmp_path):
    rng, lines = np.random.default_rng(0), CLEAN.splitlines()
    for _ in range(400):
        place = rng.choice([1, 1, 5, 11, 12])
        cut = rng.choice([0, rng.integers(len(lines[place]))])
        junk = rng.choice([*'",;#x \t', ",,", "NA"])
        line = lines[place][:cut] + junk + lines[place][cut + rng.choice([0, 1, 99]) :]
        try:
            with warnings.catch_warnings(action="ignore"):
                loaded = load(tmp_path, "\n".join([*lines[:place], line, *lines[place + 1 :]]))
        except UnreadableFileError:
            continue
        kept = {tuple(row) for row in loaded.data[0]}
        assert kept >= {tuple(row) for row in np.delete(VALUES, place - 1, axis=0)}, line
        assert len(kept) + len(loaded.skipped) == len(VALUES) or not re.search(r"\d", line), line
