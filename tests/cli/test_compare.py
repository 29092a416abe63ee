import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lupi
from tests.assessment.helpers import late_problem

COMPARE = ("compare", "t.csv", "--methods", "auto", "--folds", "2", "--jobs", "1")
ROLES = ("--target", "outcome", "--hidden", "lab_*,stay")


@pytest.fixture
def table(run):
    X, y, state = late_problem(100)
    table = pd.DataFrame(X[:, :5], columns=["a", "b", "c", "lab_1", "stay"]).round(3)
    table = table.assign(lab_2=state.round(3), old=(y + X[:, 6]).round(3), cost=y.round(3))
    table["outcome"] = np.where(y > 0, "sick", "fine")
    table.to_csv("t.csv", index=False)
    return table


def test_blocks_against_and_test_give_the_numbers_of_the_library(run, table):
    flags = ("--ignore", "cost", "--blocks", "--against", "OLD", "--test", "corrected-t")
    result = run(*COMPARE, *ROLES, *flags, "--positive", "sick", "--json", "--report", "r.html")
    expected = lupi.compare(
        table[["a", "b", "c"]],
        table["outcome"],
        hidden=table[["lab_1", "stay", "lab_2"]],
        methods="auto",
        cv=2,
        test="corrected-t",
        blocks={"lab_*": ["lab_1", "lab_2"], "stay": ["stay"]},
        against=table["old"],
        positive="sick",
    ).to_dict()
    printed = json.loads(result.out)
    assert all(printed[key] == expected[key] for key in ("test", "blocks", "against", "table"))
    assert printed["left_out"]["old"] == "the predictions to beat"
    page = Path("r.html").read_text(encoding="utf-8")
    assert all(words in page for words in (">lab_*<", "than old.", "corrected-t"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--against", "olld"), "no column 'olld' (--against). Did you mean 'old'?"),
        (("--against", "outcome"), "is the target"),
        (("--against", "old"), "--against is about one of the 2 classes. Name it with --positive"),
        (("--against", "old", "--scoring", "f1", "--positive", "sick"), "--against holds numbers"),
        (("--test", "t"), "--test takes 'auto'"),
        (("--test", "prediction-powered"), "--test prediction-powered is not valid here"),
        (("--scoring", "rmse"), "--scoring rmse is a score of numbers"),
    ],
)
def test_a_refusal_names_the_flag(run, table, flags, message):
    assert message in run(*COMPARE, *ROLES, *flags).error


def test_a_column_that_is_empty_in_one_fold_gets_a_verdict(run, table):
    table.assign(remark=["late"] + [""] * 99).to_csv("t.csv", index=False)
    result = run("compare", "t.csv", *COMPARE[4:], *ROLES, "--ignore", "cost,old")
    assert (result.code, result.out.split()[0]) == (0, "Verdict:")
