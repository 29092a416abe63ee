"""Whatever an error advises works when it is followed."""

import csv
import warnings
from dataclasses import fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lupi.cells.options import ReadOptions, strings
from lupi.messages import InputError, Option
from lupi.tables.roles import Roles
from lupi.tables.training import read_training_table
from tests.tables.samples import patients

TABLE = patients(24)
ROLES = {field.name for field in fields(Roles)}
LISTS = {"missing", "skip_rows", "text", "ignore"}
WORDS = ["n.d.", "<5", "about 70", "inf", "12%", "€5", "1,5", "2024-02-30", "it's, so", "-x"]


def spoil(rows, fault, row, column, word):
    if fault == "cell":
        rows[row][column % len(rows[row])] = word
    elif fault == "short":
        del rows[row][-1]
    elif fault == "long":
        rows[row].append(word)
    elif fault in ("1.234", "01/02/2024"):
        for cells in rows[1:]:
            cells[1] = fault


FAULTS = st.lists(
    st.tuples(
        st.sampled_from(["cell", "cell", "cell", "short", "long", "1.234", "01/02/2024"]),
        st.integers(2, len(TABLE)),
        st.integers(1, 6),
        st.sampled_from(WORDS),
    ),
    min_size=1,
    max_size=3,
)


def refusal(path, keywords):
    roles = Roles(**{name: value for name, value in keywords.items() if name in ROLES})
    options = ReadOptions.of(**{name: v for name, v in keywords.items() if name not in ROLES})
    try:
        with warnings.catch_warnings(action="ignore"):
            read_training_table(path, roles, options)
    except InputError as error:
        return error


def follow(path, keywords, steps_left):
    """Follows each piece of advice in turn. The fault must go, and nothing must go in circles."""
    if (error := refusal(path, keywords)) is None:
        return
    assert steps_left, error
    for option in (part for part in error.args if isinstance(part, Option) and part.value):
        value = option.value
        if option.name in LISTS:
            value = (*strings(keywords.get(option.name)), *strings(value))
        changed = keywords | {option.name: value}
        assert changed != keywords, error
        again = refusal(path, changed)
        assert again is None or again.args[0] != error.args[0], (option, error)
        assert again is None or not isinstance(again.args[0], Option), (option, error, again)
        follow(path, changed, steps_left - 1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    faults=FAULTS,
    roles=st.sampled_from([{}, {"time": "seen"}, {"target": "dose", "threshold": 0}]),
    is_second=st.booleans(),
)
def test_spoilt_files(tmp_path_factory, faults, roles, is_second):
    folder = tmp_path_factory.mktemp("advice")
    rows = list(csv.reader(TABLE.to_csv(index=False).splitlines()))
    for fault in faults:
        spoil(rows, *fault)
    if is_second:
        rows[0][1:] = [f"other {name}" for name in rows[0][1:]]
        TABLE.to_csv(folder / "main.csv", index=False)
        roles = roles | {"hidden_file": folder / "spoilt.csv", "key": "id"}
    with open(folder / "spoilt.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    path = folder / ("main.csv" if is_second else "spoilt.csv")
    follow(path, {"target": "outcome"} | roles, steps_left=2 * len(faults))


@pytest.mark.parametrize(
    "content",
    [
        TABLE.drop(columns="town").to_csv(index=False, sep=" "),
        TABLE.to_csv(index=False, sep="!").replace(",", ""),
        TABLE.assign(a=["1", "2", "x"] * 8, b=["7", "Q 1", "8"] * 8).to_csv(index=False),
        TABLE.assign(a=[1.0, -float("inf"), *range(22)]).to_parquet(),
    ],
    ids=["spaces", "another separator", "two columns of codes", "parquet"],
)
def test_one_step_is_enough(write, content):
    path = write(content)
    error = refusal(path, {"target": "outcome"})
    assert any(isinstance(part, Option) and part.value for part in error.args)
    follow(path, {"target": "outcome"}, steps_left=1)
