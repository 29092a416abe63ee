"""The roles of the columns: target, hidden, identifiers, groups and a second file."""

import numpy as np
import pandas as pd
import pytest

from lupi.cells.options import ReadOptions
from lupi.messages import InputError
from lupi.tables.roles import Roles
from lupi.tables.training import read_training_table
from tests.tables.samples import cells, patients

TABLE = patients(40)


@pytest.fixture
def dataset(write, notices):
    def dataset(table=TABLE, second=None, target="outcome", **roles):
        if second is not None:
            roles |= {"hidden_file": write(second, "second.csv"), "key": "id"}
        path = write(table.to_csv(index=False))
        return read_training_table(path, Roles(target, **roles), seed=1)

    return dataset


def test_roles(dataset, notices):
    found = dataset(hidden=("lab_*",), group="Town", time="seen")
    assert list(found.data.X) == ["age", "dose"]
    assert cells(found.data.hidden) == cells(TABLE[["lab_a", "lab_b"]])
    assert found.data.target.labels.tolist() == TABLE["outcome"].tolist()
    assert found.data.groups.tolist() == pd.factorize(TABLE["town"], sort=True)[0].tolist()
    assert (found.data.time == TABLE["seen"].rank(method="dense") - 1).all()
    assert set(found.left_out) == {"id", "town", "seen"}
    assert "Left out 'id': it looks like a row identifier" in notices()


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (("lab_a, lab_b",), ["lab_a", "lab_b"]),
        (("LAB A", "dose [mg]"), ["dose [mg]", "lab_a"]),
        (("age, years",), ["age, years"]),
        (("*[mg]",), ["dose [mg]"]),
        (("*o*",), ["dose [mg]", "town"]),  # A pattern never takes the target.
    ],
)
def test_ways_to_name_columns(dataset, given, meant):
    table = TABLE.rename(columns={"age": "age, years", "dose": "dose [mg]"})
    assert list(dataset(table, hidden=given).data.hidden) == meant


def test_ranges_of_numbered_columns(write, notices):
    path = write(TABLE.to_csv(index=False, header=False))
    found = read_training_table(path, Roles("8", hidden=("5-7",)), ReadOptions(no_header=True))
    assert (list(found.data.X), list(found.data.hidden)) == (["2", "3", "4"], ["5", "6", "7"])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"target": "outcom"}, r"no column 'outcom' \(target=\). Did you mean 'outcome'"),
        ({"hidden": ("xyz*",)}, "no column 'xyz.*The columns are 'id', 'age'"),
        ({"hidden": ("outcome",)}, "is the target, so it cannot also be in hidden="),
        ({"group": "outcome"}, "cannot also be in group="),
        ({"hidden": ("age",), "ignore": ("age",)}, "both in hidden= and in ignore="),
        ({"hidden": ("*",)}, "No column is left"),
        ({"task": "regression"}, "task='regression' needs a numeric target"),
        ({"task": "numbers"}, "task= takes 'classification' or 'regression'"),
        ({"target": "dose", "task": "regression", "threshold": 0}, "only one of them"),
        ({"text": "town", "free_text": "town"}, "both in free_text= and in text="),
        ({"target": "seen"}, "holds dates"),
        ({"threshold": 1}, "needs a numeric target"),
        ({"target": "age", "threshold": 100}, "leaves only one class"),
        ({"time": "town"}, "time= needs numbers or dates"),
        ({"key": "id"}, "go together"),
    ],
)
def test_mistaken_roles(dataset, roles, message):
    with pytest.raises(InputError, match=message):
        dataset(**roles)


@pytest.mark.parametrize(
    ("written", "roles", "labels"),
    [
        (["1", "0.0", "", "1.0"], {}, [1, 0, None, 1]),
        (["TRUE", "false", "NA", "True"], {}, [True, False, None, True]),
        (["none", "mild", "", "Mild"], {}, ["none", "mild", None, "mild"]),
        (["a", "A", "NA", "01"], {"text": ("outcome",)}, ["a", "A", "NA", "01"]),
        (
            ["9.99", "10", "", "11"],
            {"threshold": 10},
            ["below 10", "at least 10", None, "at least 10"],
        ),
    ],
)
def test_labels(dataset, written, roles, labels):
    found = dataset(TABLE.assign(outcome=written * 10), **roles).data.target.labels.tolist()[:4]
    assert (found, list(map(type, found))) == (labels, list(map(type, labels)))


def test_a_measurement_is_a_regression(dataset, notices):
    found = dataset(TABLE.assign(dose=TABLE["dose"].mask(TABLE.index == 2)), target="dose")
    assert (found.data.target.task, found.data.target.labels.dtype) == ("regression", float)
    np.testing.assert_array_equal(found.data.target.labels, TABLE["dose"].mask(TABLE.index == 2))
    assert "predicted as a number (regression). For classes, pass task=" in notices()
    assert "dose: numbers from" in found.summary()
    assert dataset(target="dose", task="classification").data.target.task == "classification"


def test_over_ten_whole_numbers_are_a_number_and_fewer_are_classes(dataset, notices):
    assert dataset(TABLE.assign(outcome=np.arange(40) % 12)).data.target.task == "regression"
    assert dataset(TABLE.assign(outcome=np.arange(40) % 10)).data.target.task == "classification"
    assert "pass task='regression'" in notices()
    with pytest.raises(InputError, match="is 3 in every labelled row"):
        dataset(TABLE.assign(outcome=3), task="regression")


NOTES = [f"The patient came in on day {n} and said that the pain was worse." for n in range(40)]


def test_hidden_prose_is_free_text(dataset, notices):
    found = dataset(TABLE.assign(lab_note=["NA", *NOTES[1:]]), hidden="lab_*")
    assert found.data.hidden["lab_note"].tolist() == [None, *NOTES[1:]]
    assert found.data.hidden_schema.by_name["lab_note"].kind == "free text"
    assert "'lab_note' as free text" in notices()
    assert "patient" not in notices()


def test_visible_prose_stays_out_unless_it_is_named(dataset, notices):
    table = TABLE.assign(note=NOTES).drop(columns="id")
    assert dataset(table).left_out == {"note": "free text"}
    assert "pass free_text='note'" in notices()
    assert "identifier" not in notices()
    found = dataset(table, free_text="note")
    assert found.data.X["note"].tolist() == NOTES
    assert found.data.schema.by_name["note"].kind == "free text"


def test_categories_say_so_by_their_dtype(dataset):
    found = dataset(text="seen", use="seen", hidden="town")
    assert (found.data.X["seen"].dtype, found.data.hidden["town"].dtype) == ("category", "category")


@pytest.mark.parametrize("group", [("centre", "number"), "centre,number"])
def test_several_group_columns_form_one_key(dataset, group):
    table = TABLE.assign(centre=["1", "11", "1", "2"] * 10, number=["11", "1", "11", "11"] * 10)
    found = dataset(table, group=group)
    assert pd.factorize(found.data.groups)[0].tolist() == [0, 1, 0, 2] * 10
    assert not {"centre", "number"} & set(found.data.X)


def test_the_positive_class(dataset):
    assert dataset(target="age", threshold=50).positive_class(None) == "at least 50"
    assert dataset(TABLE.assign(outcome=[0, 1] * 20)).positive_class("1.0") == 1
    assert dataset().positive_class("Ill") == "ill"
    with pytest.raises(InputError, match="The classes are"):
        dataset().positive_class("sick")


RANDOM = np.random.default_rng(0).choice(10**6, 40, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("n", np.arange(40)[::-1] + 1000, True),
        ("customerId", RANDOM, True),
        ("Patient No.", RANDOM, True),
        ("name", [f"p{n}" for n in RANDOM], True),
        *(
            (name, RANDOM, True)
            for name in ["childid", "patientid", "USUBJID", "MRN", "SEQN", "pid"]
        ),
        ("anything", np.random.default_rng(0).choice(60, 40, replace=False) + 83732, True),
        ("uric_acid", RANDOM, False),
        ("PAID", RANDOM, False),
        ("income", RANDOM, False),
        ("paid", np.sort(RANDOM), False),
        ("store_id", RANDOM % 5, False),
    ],
)
def test_identifiers(dataset, name, values, is_identifier):
    table = TABLE.assign(**{name: values})
    assert (name not in dataset(table).data.X) == is_identifier
    assert name in dataset(table, use=(name,)).data.X
    assert name in dataset(table, hidden=(name,)).data.hidden


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"x": ["1", "2", "not done", "not done", "not done"] * 8}, "'x' mixes numbers and words"),
        ({"x": [f"{n % 20} {'gk'[n % 2]}" for n in range(40)]}, "20 categories, such as '0 g'"),
        ({"outcome": [*TABLE["outcome"][:-1], "wlel"]}, "the class 'wlel' (row 41)"),
        ({"outcome": [*TABLE["outcome"][:-1], ""]}, "empty in 1 row (the first is row 41)"),
        ({"store_id": RANDOM % 13}, "pass group='store_id'"),
        ({"chart": RANDOM + 10**7}, "If it is an identifier, pass ignore='chart'"),
        ({"outcome": ["None", "ill"] * 20}, "pass missing='None'"),
    ],
)
def test_likely_slips_get_a_notice(dataset, notices, change, said):
    dataset(TABLE.assign(**change))
    assert said in notices()


def test_a_target_that_may_say_unknown_for_no_label_is_not_guessed(dataset):
    table = TABLE.assign(outcome=["ill", "well", "Unknown", "well"] * 10)
    with pytest.raises(InputError, match=r"missing='Unknown'.*text='outcome'"):
        dataset(table)
    assert len(dataset(table, text="outcome").data.target.classes) == 3
    assert len(dataset(TABLE.assign(outcome=["+", "-"] * 20)).data.target.classes) == 2


def test_a_second_column_of_one_name_leaks_nothing(dataset):
    table = pd.concat(
        [TABLE, TABLE[["lab_a", "outcome", "age"]][::-1].reset_index(drop=True)], axis=1
    )
    found = dataset(table, hidden="lab_a")
    assert list(found.data.hidden) == ["lab_a", "lab_a_2"]
    assert "outcome_2" in found.left_out
    assert found.data.X["age_2"].tolist() == TABLE["age"].tolist()[::-1]


def test_ignored_columns_need_not_make_sense(dataset):
    table = TABLE.assign(ticket=["1", "2", "3", "x"] * 10, blank="")
    assert dataset(table, ignore=("ticket",)).left_out["blank"] == "empty"
    assert dataset(table, text=("ticket",)).data.X["ticket"].tolist()[:4] == ["1", "2", "3", "x"]


def test_long_group_numbers_stay_apart(dataset):
    assert len(set(dataset(TABLE.assign(g=[2**60, 2**60 + 1] * 20), group="g").data.groups)) == 2


def test_an_empty_group_is_reported_with_its_row(dataset):
    with pytest.raises(InputError, match="row 5: 'town' is empty"):
        dataset(TABLE.assign(town=TABLE["town"].mask(TABLE.index == 3)), group="town")


def test_limits_on_classes_and_categories(dataset):
    table = pd.DataFrame(
        {"word": [f"w{n // 2}" for n in range(20_002)], "outcome": [0, 1] * 10_001}
    )
    with pytest.raises(InputError, match=r"10,001 different texts.*limit is 10,000"):
        dataset(table)
    with pytest.raises(InputError, match=r"10,001 classes\. The limit is 200"):
        dataset(table, target="word")


def test_a_sample_keeps_rows_together(dataset):
    found = dataset(hidden=("lab_a",), use=("id",), group="town", max_rows=10)
    rows = TABLE.set_index("id").loc[found.data.X["id"].astype(int)]
    assert len(rows) == 10
    assert rows.index.tolist() != list(range(1, 11))
    assert found.data.hidden["lab_a"].tolist() == rows["lab_a"].tolist()
    assert found.data.target.labels.tolist() == rows["outcome"].tolist()
    assert found.data.groups.tolist() == pd.factorize(rows["town"], sort=True)[0].tolist()


def test_a_second_file_joins_by_key(dataset, notices):
    found = dataset(second="ID;size;grade;outcome\n003;1,5;b;x\n1.0;2,5;a;x\n77;9;c;x\n")
    assert cells(found.data.hidden.head(4)) == {
        "size": [2.5, None, 1.5, None],
        "grade": ["a", None, "b", None],
    }
    assert found.data.hidden.iloc[4:].isna().all(axis=None)
    assert found.data.target.labels.tolist() == TABLE["outcome"].tolist()
    assert "id" not in found.data.X
    assert "left out 1 row whose key is not in" in notices()


def test_hidden_picks_among_the_columns_of_both_files(dataset):
    second = "id,size,grade\n1,2,a\n2,3,b\n"
    assert list(dataset(second=second, hidden=("lab_a",)).data.hidden) == ["lab_a", "size", "grade"]
    found = dataset(second=second, hidden=("size",))
    assert (list(found.data.hidden), "grade" in found.data.X) == (["size"], False)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,size\n1,2\n,3\n", "row 3: the key 'id' is empty"),
        ("id,size\np1,2\n", "No value of 'id' is in both files"),
        ("ids,size\n1,2\n", r"second\.csv has no column 'id'"),
        ("id,outcome\n1,2\n", "adds no column"),
        ("id,size\n1,2\n2,3\n3,big\n", r"second\.csv, row 4, column 'size'"),
    ],
)
def test_a_second_file_that_does_not_join(dataset, second, message):
    with pytest.raises(InputError, match=message):
        dataset(second=second)
