"""The commands that take a model to a decision: evaluate, explain, export, cutoffs and numbers."""

import io
import json
import re
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import lupi
from tests.tables.samples import patients

TRAIN, NEW = patients(120), patients(40, seed=1)
PLAIN = ["--method", "plain", "--param", "alpha=1", "--jobs", "1"]
CLASSES = ["fit", "train.csv", "--target", "outcome", "--ignore", "id,lab_*", *PLAIN]
NUMBERS = ["fit", "train.csv", "--target", "lab_a", "--ignore", "id,outcome,lab_b", *PLAIN]


@pytest.fixture(autouse=True)
def files(run):
    TRAIN.to_csv("train.csv", index=False)
    NEW.to_csv("new.csv", index=False)


@cache
def fitted():
    model = lupi.TableModel("plain", params={"alpha": 1}, sensitivity=0.9, positive="ill")
    with warnings.catch_warnings(action="ignore"):
        return model.fit(TRAIN, target="outcome", ignore=["id", "lab_*"])


@pytest.fixture
def model(run):
    lupi.save(fitted(), "m.lupi")
    return fitted()


def table(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def test_the_cutoff_is_shown_used_and_overridden(run):
    result = run(*CLASSES, "--sensitivity", "0.9", "--positive", "ill", "-o", "m.lupi")
    assert "chosen for sensitivity 0.9" in result.out, result.err
    model = fitted()
    cutoff = json.loads(run("inspect", "m.lupi", "--json").out)["cutoff"]
    assert (cutoff["value"], cutoff["positive"]) == (pytest.approx(model.cutoff_), "ill")
    assert 0.9 <= cutoff["sensitivity"] < 0.92
    for flags, value in ([], cutoff["value"]), (["--cutoff", "0.9"], 0.9):
        found = table(run("predict", "m.lupi", "new.csv", *flags))
        assert ((found["prediction"] == "ill") == (found["probability_ill"] >= value)).all()
        assert (
            json.loads(run("evaluate", "m.lupi", "new.csv", "--json", *flags).out)["cutoff"]
            == value
        )


def test_evaluate_gives_the_numbers_of_the_library(run, model):
    flags = ["--group", "age", "--by", "town"]
    expected = lupi.evaluate(model, "new.csv", groups="age", by="town")
    found = json.loads(run("evaluate", "m.lupi", "new.csv", *flags, "--json").out)
    assert expected.to_dict().items() <= found.items()
    assert list(found["scores"]["roc_auc"]) == ["value", "low", "high"]
    assert run("evaluate", "m.lupi", "new.csv", *flags).out == f"{expected}\n"


def test_explain_writes_contributions_that_add_up(run, model):
    result = run(
        "explain",
        "m.lupi",
        "new.csv",
        "--background",
        "train.csv",
        "--keep",
        "id",
        "-o",
        "c.csv",
        "--json",
    )
    assert next(iter(json.loads(result.out)["importance"])) == "dose"
    found = pd.read_csv("c.csv")
    assert found["id"].tolist() == NEW["id"].tolist()
    assert_allclose(found["probability"], model.predict_proba(NEW)[:, 0])
    assert_allclose(
        found.filter(regex="^baseline|^contribution_").sum(axis=1), found["probability"]
    )
    assert "pass -o why.csv" in run("explain", "m.lupi", "new.csv", "--max-rows", "20").err
    assert (
        run("explain", "m.lupi", "new.csv", "--max-rows", "25", "--keep", "id", "-o", "c.csv").code
        == 0
    )
    found = pd.read_csv("c.csv")
    assert_allclose(found["probability"], model.predict_proba(NEW)[found["id"] - 1, 0])


def test_export_writes_what_the_library_makes(run, model):
    pytest.importorskip("onnx")
    assert "4 inputs" in run("export", "m.lupi", "-o", "m.onnx").err
    assert Path("m.onnx").read_bytes() == lupi.to_onnx(model).SerializeToString()


def test_numbers_from_fit_to_intervals(run):
    facts = json.loads(run(*NUMBERS, "-o", "m.lupi", "--json").out)
    assert (facts["task"], facts["classes"]) == ("regression", [])
    assert facts["target_summary"]["max"] == TRAIN["lab_a"].max()
    assert "a typical 90% interval is" in run("inspect", "m.lupi").out
    model, found = (
        lupi.load("m.lupi"),
        table(run("predict", "m.lupi", "new.csv", "--interval", "0.9")),
    )
    assert list(found) == ["prediction", "lower", "upper"]
    assert_allclose(found, np.column_stack([model.predict(NEW), model.predict_interval(NEW)]))
    unbounded = run("predict", "m.lupi", "new.csv", "--interval", "0.999", "--json")
    assert json.loads(unbounded.out.splitlines()[0])["upper"] is None
    assert "infinite" in unbounded.err
    assert "the target is a number" in run("predict", "m.lupi", "new.csv", "--cutoff", "0.5").error


@pytest.mark.parametrize(
    "fit",
    [
        NUMBERS,
        CLASSES,
        [*CLASSES, "--param", "loss=hinge", "--cutoff", "0.3", "--positive", "well"],
        [*CLASSES[:4], "--hidden", "lab_*", *PLAIN[2:], "--method", "two-stage"],
    ],
)
def test_the_coefficients_give_the_predictions_from_raw_values(run, fit):
    linear = json.loads(run(*fit, "-o", "m.lupi", "--json").out)["coefficients"]
    raw = NEW.assign(seen=(NEW["seen"] - pd.Timestamp(0)).dt.days)
    by_hand = linear["intercept"][0] + sum(
        term["values"][0] * (cells if term["level"] is None else cells == term["level"])
        for term in linear["terms"]
        for cells in [raw[term["column"]]]
    )
    predicted = table(run("predict", "m.lupi", "new.csv")).iloc[:, -1]
    assert_allclose(
        by_hand if linear["scale"] == "number" else expit(by_hand), predicted, atol=1e-9
    )
    assert "town = Graz" in run("inspect", "m.lupi").out


def test_users_text_stays_text(run):
    marked = {"ill": "<script>$\\x$", "Graz": "=1+1</td>\x07&"}
    for name, rows in ("train.csv", TRAIN), ("new.csv", NEW.replace({"Köln": "<script>"})):
        rows.replace(marked).rename(columns={"dose": "<b>$d{$"}).to_csv(name, index=False)
    said = (
        run(*CLASSES, "--positive", marked["ill"], "-o", "m.lupi").out
        + run("inspect", "m.lupi").out
    )
    for command, flags in (
        ("evaluate", ["--by", "town"]),
        ("explain", ["--keep", "town", "-o", "c.csv"]),
    ):
        result = run(command, "m.lupi", "new.csv", *flags, "--report", "r.html")
        page, said = Path("r.html").read_text(encoding="utf-8"), said + result.out + result.err
        assert "&lt;script&gt;" in page
        assert not re.search("<script|<b>|1</td>\x07", page)
        assert "=1+1&lt;/td&gt;" in page
    assert "\x07" not in said
    assert "'=1+1" in Path("c.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "m.lupi", "new.csv", "--report", "new.csv"], "also an input"),
        (["evaluate", "m.lupi", "new.csv", "--by", "twon"], "Did you mean 'town'"),
        (["evaluate", "m.lupi", "few.csv"], "has no column 'outcome' (--target)"),
        (["explain", "m.lupi", "few.csv"], "--background"),
        (["explain", "m.lupi", "new.csv", "--keep", "id"], "--output"),
        (["explain", "m.lupi", "new.csv", "-o", "a", "--report", "./a"], "one file"),
        (["explain", "m.lupi", "new.csv", "--background", "few.csv", "-o", "few.csv"], "an input"),
        (["export", "m.lupi", "-o", "m.lupi"], "also an input"),
        (["predict", "m.lupi", "new.csv", "--interval", "0.9"], "predicts classes"),
        ([*CLASSES, "--cost", "5", "-o", "m.lupi"], "--cost 5:1"),
    ],
)
def test_mistakes_get_one_message_and_change_nothing(run, model, arguments, message):
    NEW.head(3).drop(columns="outcome").to_csv("few.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*arguments)
    assert message in result.error
    assert result.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
