"""The installed command, from a file to predictions."""

import io
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time

import pandas as pd
import psutil
import pytest

from lupi.cli import console
from tests.tables.samples import patients

TABLE = patients().drop(columns="id")
GOOD = TABLE.to_csv(index=False)
FIT = [
    "fit",
    "data.csv",
    "--target",
    "outcome",
    "--hidden",
    "lab_*",
    "--method",
    "rpr",
    "-o",
    "m.lupi",
]


@pytest.fixture
def lupi(tmp_path):
    command = shutil.which("lupi", path=sysconfig.get_path("scripts"))

    def lupi(*arguments, **streams):
        return subprocess.run(
            [command, *arguments], cwd=tmp_path, capture_output=True, timeout=300, **streams
        )

    return lupi


def test_from_a_spreadsheet_export_to_predictions(lupi, tmp_path):
    TABLE.to_csv(tmp_path / "data.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    assert lupi(*FIT, "--jobs", "1").returncode == 0
    new = patients(200, seed=1)
    result = lupi("predict", "m.lupi", "-", "--keep", "id", input=new.to_csv(index=False).encode())
    assert (result.returncode, result.stderr) == (0, b"")
    found = pd.read_csv(io.BytesIO(result.stdout))
    assert found["id"].tolist() == new["id"].tolist()
    assert (found["prediction"] == new["outcome"]).mean() > 0.75


BAD = {
    "is empty": ("", []),
    "a header but no rows": (GOOD.splitlines()[0], []),
    "only one class": (GOOD.replace("well", "ill"), []),
    "row 82: it has 2 cells": (GOOD + "1,2\n", []),
    "is a binary file": ("".join(map(chr, range(128))) * 9, []),
    "is the target": (GOOD, ["--hidden", "outcome"]),
    "is also an input": (GOOD, ["-o", "./data.csv"]),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_exits_2_with_one_message_and_overwrites_nothing(run, tmp_path, message):
    content, flags = BAD[message]
    files = {tmp_path / "data.csv": content.encode(), tmp_path / "m.lupi": b""}
    for path, data in files.items():
        path.write_bytes(data)
    result = run(*FIT, *flags)
    [line] = result.err.splitlines()
    assert (result.code, result.out) == (2, "")
    assert line.startswith("Error: ")
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_redirected_input_is_not_overwritten(lupi, tmp_path):
    (tmp_path / "data.csv").write_text(GOOD, encoding="utf-8")
    with open(tmp_path / "data.csv") as file:
        result = lupi("fit", "-", "--target", "outcome", "-o", "data.csv", stdin=file)
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout) == (2, b"")
    assert line.startswith("Error: ")
    assert "is also an input" in line


# A command that shows a result and then writes a file, and one that works while it writes.
SCRIPT = """
import functools, sys, time
from lupi.atomic import atomic_write
from lupi.cli import console, main
from lupi.cli.app import app

@app.command()
def report():
    console.show("the verdict")
    with atomic_write("r.html") as file:
        file.write(b"the page")
    console.tell("Wrote the report.")

def work():
    open("started", "w").close()
    time.sleep(100)

@app.command()
def slow():
    from lupi.model_selection.parallel import run_tasks
    with atomic_write("r.html"):
        run_tasks([work] * 4, 2, False)

main()
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="pipes and signals")


@posix_only
def test_a_closed_pipe_loses_no_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", SCRIPT, "report"]
    result = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=writer)
    os.close(writer)
    assert (result.returncode, (tmp_path / "r.html").read_text()) == (0, "the page")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_a_full_disk_behind_standard_output_is_an_error_but_loses_no_file(tmp_path):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-c", SCRIPT, "report"]
        result = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, (tmp_path / "r.html").read_text()) == (2, "the page")
    assert b"Error: No space left" in result.stderr


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_worker_and_no_draft(tmp_path, name):
    # The tests themselves may run under nohup.
    script = f"import signal; signal.signal(signal.{name}, signal.SIG_DFL){SCRIPT}"
    process = psutil.Popen([sys.executable, "-c", script, "slow"], cwd=tmp_path)
    while not (tmp_path / "started").exists():
        assert process.poll() is None
        time.sleep(0.05)
    workers = process.children(recursive=True)
    process.send_signal(getattr(signal, name))
    assert process.wait(60) == 130
    alive = psutil.wait_procs(workers, timeout=5)[1]
    assert workers
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
    assert [path.name for path in tmp_path.iterdir()] == ["started"]


@posix_only
def test_nohup_is_obeyed():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with console.messages():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "lupi", "compare", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "pyarrow"}
