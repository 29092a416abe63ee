import html
import json
import shlex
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
    assert (result.code, result.out.split()[0]) == (0, "Advice:")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (("--hidden", "lab_*,stay", "--against", "old", "--positive", "sick"), "use"),
        (("--hidden", "noise", "--ignore", "lab_*,stay,old"), "skip"),
        (("--hidden", "noise", "--ignore", "lab_*,stay,old", "--use", "noise"), "skip"),
    ],
)
def test_the_fit_command_follows_the_advice(run, flags, advice):
    X, y, state = late_problem(400)
    table = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(lab_1=state, stay=X[:, 4])
    table = table.assign(old=X[:, 5], noise=np.random.default_rng(1).normal(size=400), cost=y)
    table["outcome"] = pd.Series(np.where(y > 0, "sick", "fine")).where(~np.isnan(y))
    table.round(3).to_csv("my table.csv", index=False, sep=";")
    shared = ("--target", "outcome", "--ignore", "cost", "--separator", ";", "--report", "r.html")
    lines = run("compare", "my table.csv", *COMPARE[2:], *shared, *flags).out.strip().splitlines()
    assert lines[0] == f"Advice: {advice}"
    command = next(line for line in lines if line.startswith("  lupi fit "))
    assert command.strip() in html.unescape(Path("r.html").read_text(encoding="utf-8"))
    assert run(*shlex.split(command)[1:]).code == 0
    model = lupi.load("model.lupi")
    assert list(model.columns_) == ["a", "b", "c", "noise"][: 3 + (advice == "use")]
    assert (model.n_hidden_rows_ > 0) == (advice == "use")
