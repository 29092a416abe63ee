from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lupi

pytestmark = pytest.mark.filterwarnings("ignore::lupi.Note")

ROLES = "--target", "y", "--hidden", "lab"


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 3)).round(3), columns=["a", "b", "lab"])
    return frame.assign(kind=rng.choice(["u", "v", "w"], 90), y=(frame.a + frame.lab).round(3))


@pytest.mark.parametrize("n_labels", [0, 1, 30])
@pytest.mark.parametrize("labels", [lambda y: y, lambda y: (y > 0).map({True: "ill", False: "ok"})])
def test_the_command_writes_the_rows_that_python_chooses(run, table, labels, n_labels):
    table["y"] = labels(table.y).where(table.index < n_labels)
    table.insert(0, "id", [f"{k:05}" for k in range(90)])
    table.to_csv("t.csv", index=False, float_format="%.3f")
    result = run("select", "t.csv", *ROLES, "--count", 7, "-o", "next.csv")
    assert "Wrote 7 rows" in result.err
    assert "--labels chosen" in " ".join(result.err.split())
    chosen = lupi.select(table[["a", "b", "kind"]], table.y, hidden=table.lab, count=7)
    header, *lines = Path("t.csv").read_text().splitlines()
    expected = [f"row,{header}", *(f"{k + 2},{lines[k]}" for k in chosen)]
    assert Path("next.csv").read_text().splitlines() == expected
    of_frame = lupi.select(table, target="y", hidden="lab", count=7)
    assert of_frame["id"].to_pylist() == table.id[chosen].tolist()


def test_row_numbers_count_blank_lines_and_take_no_columns_name(run):
    text = "row,lab,y\n" + "".join(f"{k / 7:.2f},{k % 5},{k % 2}\n" for k in range(9)) + "\n.5,2,\n"
    result = run("select", "-", *ROLES, stdin=text.encode())
    assert result.out == "row_,row,lab,y\n12,.5,2,\n"


@pytest.mark.parametrize("threshold", [0, 99])
def test_a_threshold_may_leave_one_class_and_a_row_of_no_weight_is_not_chosen(table, threshold):
    table = table.assign(y=table.y.where(table.index < 20), w=table.index % 2)
    rows = lupi.select(table, target="y", hidden="lab", threshold=threshold, weight="w", count=30)
    assert (set(rows["w"].to_pylist()), rows["y"].null_count) == ({1}, 30)


def test_refusals(run, table):
    table.to_csv("t.csv", index=False)
    assert "nothing to choose from" in run("select", "t.csv", *ROLES).error
    assert "also an input" in run("select", "t.csv", *ROLES, "-o", "t.csv").error
    assert "'z'" in run("select", "t.csv", "--target", "z").error
    with pytest.raises(TypeError, match="A path needs target"):
        lupi.select("t.csv")
