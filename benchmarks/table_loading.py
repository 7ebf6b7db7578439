"""Loading CSV files and cutting long tables, beside pandas and Polars alone.

python -m benchmarks.table_loading
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.tables import markdown
from benchmarks.timing import rounds
from skseqbio.datasets import load_sequences, sequences_from_table

FEATURES = ["x", "y", "z"]


def files(folder, n_files, n_rows=50, has_clock=False):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 3)), columns=FEATURES)
    if has_clock:
        table.insert(0, "time", np.arange(n_rows) / 50)
    text = table.to_csv(index=False, float_format="%.5f")
    for number in range(n_files):
        file = folder / f"person{number // 10}" / f"{number % 10}.csv"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return (
        lambda: load_sequences(folder),
        lambda: [pd.read_csv(file).to_numpy() for file in sorted(folder.glob("*/*.csv"))],
    )


def shuffled_table(n_rows):
    rng = np.random.default_rng(0)
    rows = rng.permutation(n_rows)
    columns = {"id": rows // 100, "who": rows // 1000, "t": rows % 100}
    return columns | dict(zip(FEATURES, rng.normal(size=(3, n_rows)), strict=True))


def cut(table):
    return lambda: sequences_from_table(table, sample="id", label="who", time="t")


def in_pandas(n_rows):
    table = pd.DataFrame(shuffled_table(n_rows))
    groups = lambda: table.sort_values(["id", "t"]).groupby("id")[FEATURES]  # noqa: E731
    return cut(table), lambda: [group.to_numpy() for _, group in groups()]


def in_polars(n_rows):
    table = pl.DataFrame(shuffled_table(n_rows))
    groups = lambda: table.sort("id", "t").drop("who", "t").partition_by("id", include_key=False)  # noqa: E731
    return cut(table), lambda: [group.to_numpy() for group in groups()]


def main():
    rows = []
    warnings.filterwarnings("ignore", "Left out time")
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "1,000 files of 50 rows": lambda: files(Path(folder, "few"), 1000),
            "10,000 files of 50 rows": lambda: files(Path(folder, "many"), 10_000),
            "10 files of 200,000 rows": lambda: files(Path(folder, "long"), 10, 200_000),
            "1,000 of 50, with a clock": lambda: files(Path(folder, "timed"), 1000, 50, True),
            "10 of 200,000, with a clock": lambda: files(Path(folder, "both"), 10, 200_000, True),
            "1 million rows, pandas": lambda: in_pandas(10**6),
            "10 million rows, pandas": lambda: in_pandas(10**7),
            "1 million rows, Polars": lambda: in_polars(10**6),
            "10 million rows, Polars": lambda: in_polars(10**7),
        }
        for name, prepare in jobs.items():
            ours, theirs = map(min, rounds(dict(enumerate(prepare())), 2).values())
            rows.append([name, f"{ours:.2f}", f"{ours / theirs:.2f}"])
    print(markdown(["Work", "Seconds", "Times the library's own"], rows))


if __name__ == "__main__":
    main()
