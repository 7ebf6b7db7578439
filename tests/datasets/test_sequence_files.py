import pickle
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skseqbio import SharedHMMClassifier
from skseqbio.datasets import SkippedDataWarning, UnreadableFileError, load_sequences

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
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(name, tmp_path):
    loaded = load(tmp_path, CLEAN, CLEAN, SAME[name])
    assert_allclose(loaded.data[2], VALUES)
    assert (loaded.columns, list(loaded.target)) == (list(TABLE), ["p0", "p1", "p2"])


CLOCKS = {
    "an index": TABLE.to_csv(),
    "by name": TABLE.assign(**{"Time (s)": 0}).to_csv(index=False),
    "by value": TABLE.assign(q=np.cumsum(abs(VALUES[:, 0]))).to_csv(index=False, header=False),
    "coarse": TABLE.assign(q=1.7e9 + np.arange(12) // 10).to_csv(index=False),
    "dates": TABLE.assign(q=pd.date_range("2026-01-01 10:00", periods=12, freq="s")).to_csv(
        index=False
    ),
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
        (CLEAN + "1.5,2", "has 2 values"),
        (CLEAN.replace(str(VALUES[0, 1]), "oops"), "y holds 'oops'"),
        (EUROPEAN + "1.234,5;1;1", "1.234,5"),
        (CLEAN.replace(str(VALUES[0, 0]), "#DIV/0!"), "x holds '#DIV/0!'"),
        (CLOCKS["by name"] + "1,2,3,Total", "Total"),
        (CLEAN.replace("y", "x"), "one name"),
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
    with pytest.warns(SkippedDataWarning, match="column 3"):
        loaded = load_sequences(folder)
    assert len(loaded.data) == 800
    expected = np.loadtxt(folder / loaded.names[0], skiprows=1)
    assert_allclose(loaded.data[0], np.delete(expected, 2, axis=1))


def test_a_faulty_first_row_is_not_taken_for_a_title(tmp_path):
    assert_allclose(load(tmp_path, "x,y,z\n5,,\n1,2,3\n").data[0], [[5, np.nan, np.nan], [1, 2, 3]])
    with pytest.raises(UnreadableFileError, match="x holds 'oops'"):
        load(tmp_path, "x,y\noops,1.5\n2.5,3.5\n")
