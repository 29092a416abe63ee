"""New rows give the same values, notes and refusals in whatever form they come."""

import datetime
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lupi.cells.options import ReadOptions
from lupi.columns.category import Category
from lupi.columns.date import Date
from lupi.columns.number import Number
from lupi.columns.text import Text
from lupi.messages import InputError
from lupi.tables.new_rows import TrainedColumns, read_new_rows
from tests.tables.samples import cells

TRAINED = TrainedColumns(
    columns={
        "dose": Number(),
        "town": Category(("7", "Graz", "true")),
        "seen": Date(),
        "note": Text(),
    },
    visible={
        "dose": {"kind": "number", "range": [0.0, 9.0]},
        "town": {"kind": "text", "categories": ["7", "Graz", "true"]},
        "seen": {"kind": "date"},
    },
    hidden={"note": {"kind": "free text"}},
    names=["dose", "town", "seen", "note", "outcome"],
    target="outcome",
    classes=["ill", "well"],
    threshold=None,
    missing=[],
)
ROWS = [
    {"dose": 1.5, "town": "Graz", "seen": datetime.date(2024, 1, 2), "outcome": "ILL", "no": 1},
    {"dose": None, "town": "graz", "seen": None, "outcome": None, "no": 2},
]


def one_batch(table, trained=TRAINED, **columns):
    [batch] = read_new_rows(table, trained, ReadOptions(), **columns)
    return batch


def polars_frame(rows):
    polars = pytest.importorskip("polars")
    return polars.DataFrame(rows).with_columns(polars.col("town").cast(polars.Categorical))


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize(
    "form",
    [list, pd.DataFrame, pa.Table.from_pylist, polars_frame, lambda r: cells(pd.DataFrame(r))],
)
def test_each_form_in_memory(form, copies):
    frame = one_batch(form(ROWS * copies)).frame
    assert frame.dtypes.tolist() == [float, object, "datetime64[us]"]
    assert cells(frame) == {
        "dose": [1.5, None] * copies,
        "town": ["Graz", "Graz"] * copies,
        "seen": [pd.Timestamp(2024, 1, 2), None] * copies,
    }


def outcome_of(table, trained):
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        try:
            found = cells(one_batch(table, trained).frame)
        except InputError as error:
            return re.search("column .*", str(error))[0]
    said = [str(note.message) for note in notes if "'-999'" not in str(note.message)]
    return found, [re.sub(r"^.*?[:,] | in row \d", "", text) for text in said]


CELLS = [None, np.nan, True, 7, 7.0, 0.5, -999, 1e9, np.inf, "7", "Graz", " GRAZ", "NA", "81%", ""]
CELLS += ["2024-01-02", "2024-02-30", 20240102, datetime.datetime(2024, 1, 2, 3), pd.NaT, pd.NA]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    name=st.sampled_from(list(TRAINED.visible)),
    cell=st.sampled_from(CELLS),
    missing=st.sampled_from([[], ["-999"]]),
)
def test_one_row_reads_as_a_file_does(tmp_path_factory, name, cell, missing):
    row, trained = ROWS[0] | {name: cell}, replace(TRAINED, missing=missing)
    if missing:
        trained = replace(trained, columns=trained.columns | {"dose": Number(codes=(-999.0,))})
    path = tmp_path_factory.mktemp("rows") / "row.csv"
    pd.DataFrame([row]).to_csv(path, index=False, float_format="%.12g")
    expected = outcome_of(path, trained)
    assert outcome_of(row, trained) == expected
    assert outcome_of(pd.DataFrame([row]), trained) == expected


@pytest.mark.parametrize(
    ("classes", "threshold", "written", "meant"),
    [
        (["ill", "well"], None, ["ILL", "NA", "dead"], ["ill", None, "dead"]),
        ([0, 1], None, ["1.0", "-", "0"], [1, None, 0]),
        ([False, True], None, ["TRUE", "", "false"], [True, None, False]),
        (["NA", "EU"], None, ["NA", "", "EU"], ["NA", None, "EU"]),
        (["at least 2", "below 2"], 2, ["2", "", "1.5"], ["at least 2", None, "below 2"]),
        ([], None, ["2", "", "1.5"], [2.0, None, 1.5]),
    ],
)
def test_outcomes_have_the_labels_of_training(notices, classes, threshold, written, meant):
    rows = [ROWS[0] | {"outcome": cell} for cell in written]
    y = one_batch(rows, replace(TRAINED, classes=classes, threshold=threshold), target="outcome").y
    found = cells({"y": y.tolist()})["y"]
    assert (found, list(map(type, found))) == (meant, list(map(type, meant)))


def notes_on(training, new, notices, kind=Number, **options):
    known = {"columns": {"x": kind()}, "visible": {"x": kind().describe(pd.Series(training))}}
    rows = [{"x": cell} for cell in new]
    list(read_new_rows(rows, replace(TRAINED, **known), ReadOptions(**options)))
    return notices()


RATES, SUMS = np.arange(101.0), np.linspace(0, 60_000, 101)


@pytest.mark.parametrize(
    ("training", "new", "said"),
    [
        (RATES, [0.81, 0.62, 0.51, 0.29, 0.4], "100 times smaller"),
        (RATES / 100, [81, 62, 51, 29, 40], "100 times larger"),
        (RATES, [0.8], ""),
        (RATES, [0, 0, 0, 0, 0, 2, 60], ""),
        (RATES / 100, ["1%"], ""),
        (RATES, ["58.865"], ""),
    ],
)
def test_a_change_of_scale_is_named(notices, training, new, said):
    notes = notes_on(training, new, notices)
    assert ("column 'x': its scale seems to have changed" in notes) == bool(said)
    assert said in notes


@pytest.mark.parametrize(
    ("training", "cell", "said"),
    [(RATES, "81%", "'81%' is a fraction"), (SUMS, "58.865", "pass decimal='comma'")],
)
def test_a_cell_that_training_shows_to_be_misread_is_refused(notices, training, cell, said):
    with pytest.raises(InputError, match=said):
        notes_on(training, [cell], notices)
    assert not notes_on(SUMS, ["58.865"], notices, decimal=".")


def test_two_digit_years_take_the_century_of_training(notices):
    born = pd.Series(np.array(["1931-05-01", "1990-01-01", "9999-12-31"], "datetime64[us]"))
    trained = replace(TRAINED, columns=TRAINED.columns | {"seen": Date().shareable(born, None)})
    rows = [ROWS[0] | {"seen": cell} for cell in ("13/02/45", "29/02/04", None)]
    found = cells(one_batch(rows, trained).frame)["seen"]
    assert found == [pd.Timestamp(1945, 2, 13), pd.Timestamp(2004, 2, 29), None]


def test_dates_a_century_off_are_named(notices):
    born = pd.Series(np.array(["1931-05-01", "1990-01-01", "9999-12-31"], "datetime64[us]"))
    assert not notes_on(born, ["1995-02-13", None], notices, Date)
    notes = notes_on(born, ["13/02/45", "13/02/75"], notices, Date)
    assert (
        "1 cell a century off training's years of 1931 to 1990, such as 13 February 2045" in notes
    )


@pytest.mark.parametrize("cell", ["20240819", 20240819, 20240819.0])
def test_eight_digits_are_a_date_where_training_had_dates(cell):
    assert one_batch(ROWS[0] | {"seen": cell}).frame["seen"][0] == pd.Timestamp(2024, 8, 19)


def test_groups_subgroups_kept_and_hidden_columns():
    rows = [row | {"note": "Slept  well.", "sex": s} for row, s in zip(ROWS, "Ff", strict=True)]
    found = one_batch(rows, use_hidden=True, keep=["town"], group=["no"], by=["town,sex"])
    assert found.kept["town"].to_pylist() == ["Graz", "graz"]
    assert found.groups.tolist() == ["1", "2"]
    assert cells(found.by) == {"town": ["Graz", "Graz"], "sex": ["F", "F"]}
    assert found.frame["note"].tolist() == ["Slept well."] * 2
    with pytest.raises(InputError, match="row 2: 'dose' is empty"):
        one_batch(rows, group=["dose"])
