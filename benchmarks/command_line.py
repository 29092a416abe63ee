"""The commands as a user runs them: their times, and the memory of `lupi predict`.

python benchmarks/command_line.py [start] [read] [row] [predict] [demo] [student] [bank]

The figure of a command is of a whole process, start-up included. CPU time counts its workers too.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import seconds

from lupi import TableModel
from lupi.cells.options import ReadOptions

PUBLISHED = Path(__file__).resolve().parents[2] / "shared" / "data" / "as_published"
BLOCK_ROWS = 100_000
# A child's peak memory starts from its parent's, so a small parent stands between.
WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
per_mib = 2**20 if sys.platform == "darwin" else 2**10
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_mib)
"""


def lupi(*arguments):
    return python("-m", "lupi", *arguments)


def python(*arguments):
    """The wall time, CPU time and peak MiB of one process."""
    command = [sys.executable, "-c", WATCHER, sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return time.perf_counter() - start, *map(float, result.stdout.split())


def report(name, figures):
    print("{:42} {:7.2f} s wall {:7.2f} s CPU {:6.0f} MiB".format(name, *figures), flush=True)


def customers(n_rows):
    """An identifier, six numbers, two texts and a date; a hidden column and the label."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 6)).round(4), columns=list("abcdef"))
    table.insert(0, "id", np.arange(n_rows))
    table["region"] = rng.choice(["north", "south", "east", "west"], n_rows)
    table["plan"] = rng.choice([f"plan {n}" for n in range(12)], n_rows)
    table["since"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        rng.integers(1500, size=n_rows), "D"
    )
    table["calls"] = (table["a"] + table["b"] * table["c"] + rng.normal(size=n_rows)).round(2)
    table["left"] = np.where(table["calls"] + rng.normal(size=n_rows) > 0, "yes", "no")
    return table


def start():
    report("lupi --help (median of 9)", np.median([lupi("--help") for _ in range(9)], axis=0))
    customers(2000).to_csv("train.csv", index=False)
    customers(20).to_csv("new.csv", index=False)
    lupi("fit", "train.csv", "--target", "left", "--hidden", "calls", "-o", "model.lupi")
    peer = "import pandas; pandas.read_csv('new.csv')"
    runs = [(lupi("predict", "model.lupi", "new.csv"), python("-c", peer)) for _ in range(9)]
    ours, theirs = np.median(runs, axis=0)
    report("lupi predict, 20 rows (median of 9)", ours)
    print(f"That is {ours[1] / theirs[1]:.2f} times the CPU time of reading them with pandas.")


def linear_model(table):
    with warnings.catch_warnings(action="ignore"):
        model = TableModel("lir", params={"alpha": 1.0, "hidden_alpha": 1.0, "coupling": 0.5})
        return model.fit(table.head(1000), target="left", hidden="calls")


def least_times(*calls, repeats=9):
    """The least wall time and CPU time of each call, with all its threads. The calls take turns."""
    times = np.empty((repeats, len(calls), 2))
    for turn, index in np.ndindex(times.shape[:2]):
        before = time.perf_counter(), time.process_time()
        calls[index]()
        times[turn, index] = np.subtract((time.perf_counter(), time.process_time()), before)
    return times.min(axis=0)


def read():
    """`predict_proba` of a linear model on a file of 300,000 x 15, over `pandas.read_csv`."""
    mixed = customers(10_000)
    mixed[list("ghi")] = mixed[list("abc")].to_numpy()[::-1]
    numbers = mixed.assign(region=mixed["d"] * 2, plan=mixed["e"].abs(), since=-mixed["f"])
    cases = {
        "numbers of 17 digits": (numbers.apply(lambda c: c / 7 if c.dtype == float else c), {}),
        "numbers of 4 decimals": (numbers, {}),
        "numbers, text and a date": (mixed, {}),
        "the same with decimal commas": (mixed, {"sep": ";", "decimal": ","}),
        "the same with quoted text": (mixed, {"quoting": csv.QUOTE_NONNUMERIC}),
    }
    print(f"lupi / pandas {pd.__version__}")
    for name, (table, form) in cases.items():
        header, block = table.to_csv(index=False, **form).split("\n", 1)
        Path("table.csv").write_text(f"{header}\n{block * 30}")
        told = {key: value for key, value in form.items() if key != "quoting"}
        ours, theirs = least_times(
            partial(linear_model(table).predict_proba, "table.csv"),
            partial(pd.read_csv, "table.csv", **told),
        )
        wall, cpu = (
            f"{a:.2f} / {b:.2f} s = {a / b:.1f}" for a, b in zip(ours, theirs, strict=True)
        )
        print(f"{name:30} wall {wall}; CPU {cpu}", flush=True)


def row():
    """Reading one row of 25 numbers and 5 categories for a model."""
    table = customers(200)
    columns = {f"x{n}": table["a"] + n for n in range(25)}
    columns |= {f"c{n}": table["region"] for n in range(5)}
    table = table[["left", "calls"]].assign(**columns)
    model, one = linear_model(table), table[list(columns)].head(1)
    for name, new in {"dict": one.to_dict("records")[0], "frame": one}.items():
        [taken] = seconds(
            lambda new=new: [
                rows.frame for _ in range(1000) for rows in model._served().read(new, ReadOptions())
            ]
        )
        print(f"one row as a {name}: {taken:.2f} ms")


def predict():
    customers(2000).to_csv("train.csv", index=False)
    lupi("fit", "train.csv", "--target", "left", "--hidden", "calls", "-o", "model.lupi")
    header, block = customers(BLOCK_ROWS).to_csv(index=False).split("\n", 1)
    for n_blocks in (5, 50):
        with open("new.csv", "w") as file:
            file.writelines([header + "\n", *[block] * n_blocks])
        name = f"predict {n_blocks * BLOCK_ROWS:,} rows ({os.path.getsize('new.csv') >> 20} MiB)"
        report(name, lupi("predict", "model.lupi", "new.csv", "--keep", "id", "-o", "out.csv"))
        with open("out.csv") as file:
            assert sum(1 for _ in file) == n_blocks * BLOCK_ROWS + 1


def demo():
    report("demo", lupi("demo"))


def student():
    flags = ["--target", "G3", "--threshold", "10", "--hidden", "G1,G2", "--report", "r.html"]
    report("compare student-mat.csv", lupi("compare", PUBLISHED / "student-mat.csv", *flags))


def bank():
    flags = ["--target", "y", "--hidden", "duration"]
    report(
        "compare bank-additional.csv", lupi("compare", PUBLISHED / "bank-additional.csv", *flags)
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, read, row, predict, demo, student, bank)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in sys.argv[1:] or parts:
            parts[name]()
