"""The commands, run in this process."""

import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lupi
from lupi.registry import METHODS, make_estimator
from lupi.tables import sources
from tests.tables.samples import patients

TRAIN, NEW = patients(), patients(12, seed=1)
ROLES = ["--target", "outcome", "--hidden", "lab_*"]
QUICK = ["--method", "rpr", "--param", "alpha=1", "--param", "coupling=1", "--jobs", "1"]
COMPARE = ["compare", "train.csv", *ROLES, "--methods", "rpr", "--folds", "3", "--jobs", "1"]


@pytest.fixture(autouse=True)
def files(run):
    TRAIN.to_csv("train.csv", index=False)
    NEW.to_csv("new.csv", index=False)


@pytest.fixture
def model(run):
    assert run("fit", "train.csv", *ROLES, *QUICK, "-o", "m.lupi").code == 0
    return lupi.load("m.lupi")


def rows(result, **dialect):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out), **dialect))


def test_version_and_help(run):
    assert run("--version").out == f"lupi {lupi.__version__}\n"
    assert "Commands:" in run().out
    for command in ("demo", "compare", "fit", "predict", "inspect"):
        assert f"Examples:\n    lupi {command} " in run(command, "--help").out


def test_compare_gives_the_numbers_of_the_library(run):
    result = run(*COMPARE, "--json", "--seed", "5", "--group", "age")
    expected = lupi.compare(
        TRAIN[["dose", "town", "seen"]],
        TRAIN["outcome"],
        hidden=TRAIN[["lab_a", "lab_b"]],
        groups=TRAIN["age"],
        methods="rpr",
        cv=3,
        random_state=5,
    )
    found = json.loads(result.out)
    assert found["interval"] == pytest.approx(expected.interval)
    assert set(found["left_out"]) == {"id", "age"}
    assert result.err.count("Note: Left out 'id'") == 1


def test_the_report_says_what_was_read_and_how_to_repeat_it(run):
    result = run(*COMPARE, "--report", "r.html", "--max-rows", "60")
    assert "Verdict" in result.out
    page = Path("r.html").read_text(encoding="utf-8")
    for text in ("lupi compare train.csv --target outcome", "row identifier", "60 of the 80 rows"):
        assert text in page


def test_compare_runs_on_a_cluster(run):
    distributed = pytest.importorskip("distributed")
    alone = run(*COMPARE, "--json").out
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        dashboard_address=None,
        protocol="inproc",
    ) as cluster:
        result = run(*COMPARE, "--json", "--jobs", "-1", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert result.out == alone


def test_the_demo_is_the_comparison_of_its_saved_table(run, monkeypatch):
    compare = lupi.compare
    monkeypatch.setattr(
        lupi,
        "compare",
        lambda *a, **k: compare(*a, **k | {"methods": "rpr", "cv": 2}),
        raising=False,
    )
    demo = json.loads(run("demo", "--json", "--jobs", "1").out)
    assert run("demo", "--save", "demo.csv").code == 0
    own = run(
        "compare",
        "demo.csv",
        "--target",
        "digit",
        "--hidden",
        "bottom_*",
        "--json",
        "--jobs",
        "1",
    )
    assert json.loads(own.out)["table"] == demo["table"]
    assert (demo["data"]["rows"], demo["data"]["labelled"]) == (1797, 200)


@pytest.mark.parametrize("method", METHODS)
def test_fit_takes_every_method(run, method):
    grid = lupi.Capabilities.of(make_estimator(method)).grid
    fixed = [f"--param={name}={values[len(values) // 2]}" for name, values in grid.items()]
    result = run(
        "fit", "train.csv", *ROLES, "--method", method, *fixed, "--jobs", "1", "-o", "m.lupi"
    )
    assert result.code == 0, result.err
    predicted = pd.DataFrame(rows(run("predict", "m.lupi", "train.csv")))
    assert (predicted["prediction"] == TRAIN["outcome"]).mean() > 0.7
    assert predicted.iloc[:, 1:].astype(float).sum(axis=1).to_numpy() == pytest.approx(1)
    assert json.loads(run("inspect", "m.lupi", "--json").out)["method"] == method


def test_fit_with_a_threshold_a_second_file_and_parameters(run):
    TRAIN[["id", "lab_b"]].head(30).to_excel("lab.xlsx", index=False)
    main = TRAIN.drop(columns=["lab_b", "outcome"]).to_csv(index=False).encode()
    result = run(
        *["fit", "-", "--target", "lab_a", "--threshold", "0.5", "--hidden-file", "lab.xlsx"],
        *["--key", "id", "--method", "lir", "-o", "m.lupi", "--json", "--jobs", "1"],
        *["--param", "loss=squared", "--param", "include-primary=true", "--param", "alpha=2.5"],
        stdin=main,
    )
    facts = json.loads(result.out)
    assert facts["fixed"] == {"loss": "squared", "include_primary": True, "alpha": 2.5}
    assert facts["fixed"].items() <= facts["parameters"].items()
    assert facts["classes"] == ["at least 0.5", "below 0.5"]
    assert facts["class_counts"][0] == (TRAIN["lab_a"] >= 0.5).sum()
    assert facts["rows_with_hidden"] == 30


def test_no_repeated_flag_drops_a_value_in_silence(run):
    repeats = ["--seed", "1", "--seed=2", "--param", "alpha=3", "--group", "town", "--group", "age"]
    result = run("fit", "train.csv", *ROLES, *QUICK, *repeats, "--jobs", "1", "-o", "m.lupi")
    assert [line for line in result.err.splitlines() if "more than once" in line] == [
        "Warning: --seed takes one value, but is given more than once: '2' is used, and "
        "'1' is not.",
        "Warning: --param alpha takes one value, but is given more than once: '3' is used, and "
        "'1' is not.",
    ]
    assert {"town", "age"} <= set(lupi.load("m.lupi").left_out_)


def test_predict_writes_what_the_model_says(run, model):
    found = pd.DataFrame(rows(run("predict", "m.lupi", "new.csv", "--keep", "town,id")))
    assert list(found) == ["town", "id", "prediction", "probability_ill", "probability_well"]
    assert found["town"].tolist() == NEW["town"].tolist()
    assert found["prediction"].tolist() == model.predict(NEW).tolist()
    assert (found.iloc[:, 3:].map(float).to_numpy() == model.predict_proba(NEW)).all()


@pytest.mark.parametrize(
    ("name", "flags", "read"),
    [
        ("p.csv", [], pd.read_csv),
        ("p.tsv", [], lambda path: pd.read_csv(path, sep="\t")),
        ("p.csv.gz", [], lambda path: pd.read_csv(gzip.open(path))),  # noqa: SIM115
        ("p.csv", ["--excel", "comma"], lambda path: pd.read_csv(path, sep=";", decimal=",")),
        ("p.parquet", [], pd.read_parquet),
        ("p.json", [], pd.read_json),
        ("p.txt", ["--json"], lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_forms_of_output(run, model, monkeypatch, name, flags, read):
    monkeypatch.setattr(sources, "_batch_rows", lambda width: 5)
    assert run("predict", "m.lupi", "new.csv", "--keep", "town", "-o", name, *flags).out == ""
    found = read(name)
    assert found["town"].tolist() == NEW["town"].tolist()
    np.testing.assert_allclose(found.iloc[:, 2:], model.predict_proba(NEW))


def test_kept_cells_are_unchanged_and_formulas_stay_text(run):
    TRAIN.replace({"ill": "=ill()"}).to_csv("train.csv", index=False)
    run("fit", "train.csv", *ROLES, *QUICK, "-o", "m.lupi")
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]
    harmless = ["007", "-5.0", "NA", "", 'say "a;b"\nthen', "12345678901234567890"]
    NEW.assign(**{"=note": formulas + harmless}).to_csv("new.csv", quoting=csv.QUOTE_ALL)
    found = rows(run("predict", "m.lupi", "new.csv", "--keep", "=note"))
    assert [row["'=note"] for row in found] == ["'" + cell for cell in formulas] + harmless
    assert {row["prediction"] for row in found} == {"'=ill()", "well"}


def test_kept_numbers_of_a_workbook_stay_numbers(run, model):
    NEW.head(3).assign(id=[123456789012345, 1.5, None]).to_excel("new.xlsx", index=False)
    result = run("predict", "m.lupi", "new.xlsx", "--keep", "id", "--excel", "comma")
    assert [row["\ufeffid"] for row in rows(result, delimiter=";")] == [
        "123456789012345",
        "1,5",
        "",
    ]


def test_a_file_without_a_header_is_matched_by_its_width(run, model):
    expected = rows(run("predict", "m.lupi", "new.csv"))
    for table in (NEW, NEW.drop(columns="outcome"), NEW[list(model.columns_)]):
        bare = table.to_csv(index=False, header=False).encode()
        assert rows(run("predict", "m.lupi", "-", "--no-header", stdin=bare)) == expected
    bare = NEW.iloc[:, :5].to_csv(index=False, header=False).encode()
    assert "cannot be matched" in run("predict", "m.lupi", "-", "--no-header", stdin=bare).error


def test_blank_rows_are_pointed_out_unless_a_column_is_kept(run, model):
    text = NEW.to_csv(index=False).replace("\n3,", "\n\n3,").encode()
    assert "above row 5" in run("predict", "m.lupi", "-", stdin=text).err
    assert run("predict", "m.lupi", "-", "--keep", "id", stdin=text).err == ""


def test_hidden_columns_are_read_only_on_request(run):
    run(
        "fit", "train.csv", *ROLES, "--method", "incomplete-boosting", "--jobs", "1", "-o", "m.lupi"
    )
    NEW.drop(columns=["lab_a", "lab_b"]).to_csv("visible.csv", index=False)
    NEW.drop(columns="lab_b").to_csv("some.csv", index=False)
    without = rows(run("predict", "m.lupi", "visible.csv"))
    assert rows(run("predict", "m.lupi", "new.csv")) == without
    assert rows(run("predict", "m.lupi", "new.csv", "--use-hidden")) != without
    some = run("predict", "m.lupi", "some.csv", "--use-hidden")
    assert rows(some) != without
    assert "lacks the hidden 'lab_b'" in some.err
    assert "none of the hidden" in run("predict", "m.lupi", "visible.csv", "--use-hidden").error


def test_a_fault_in_a_late_row_leaves_the_earlier_output(run, model, monkeypatch):
    monkeypatch.setattr(sources, "_batch_rows", lambda width: 5)
    NEW.assign(age=[*NEW["age"][:-1], "old"]).to_csv("new.csv", index=False)
    Path("p.csv").write_text("earlier")
    before = set(Path().iterdir())
    assert "row 13, column 'age'" in run("predict", "m.lupi", "new.csv", "-o", "p.csv").error
    assert (Path("p.csv").read_text(), set(Path().iterdir())) == ("earlier", before)


def test_inspect(run, model):
    text = run("inspect", "m.lupi").out
    for fact in ("rpr", "alpha=1", "outcome", "'Graz', 'Köln'", "id (looks like a row identifier)"):
        assert fact in text


def test_a_model_of_an_array_can_be_inspected_but_knows_no_columns(run):
    lupi.save(lupi.PlainClassifier().fit(TRAIN[["dose"]].to_numpy(), TRAIN["outcome"]), "m.lupi")
    assert "loss=logistic" in run("inspect", "m.lupi").out
    assert "fitted on a data frame" in run("predict", "m.lupi", "new.csv").error


FIT = ["fit", "train.csv", *ROLES, "--jobs", "1", "-o", "other.lupi"]
PREDICT = ["predict", "m.lupi", "new.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "train.csv", "--target", "outcome"], "--hidden"),
        (["compare", "train.csv", "--hidden", "age"], "--target"),
        ([*COMPARE, "--methods", "lirr"], "Did you mean 'lir'"),
        ([*COMPARE, "--report", "train.csv"], "also an input"),
        ([*COMPARE, "--report", "nowhere/r.html"], "folder that is not there"),
        ([*COMPARE, "--jobs", "0"], "--jobs"),
        ([*FIT, "--param", "alpha"], "NAME=VALUE"),
        ([*FIT, "--method", "lir", "--param", "alpha=-1"], "alpha"),
        ([*FIT, "--scoring", "acuracy"], "Did you mean 'accuracy'"),
        ([*FIT, "--skip-rows", "5-2"], "--skip-rows takes"),
        ([*FIT, "--decimal", ";"], "--decimal takes"),
        ([*FIT, "--dates", "dmy"], "--dates takes"),
        ([*FIT, "--encoding", "klingon"], "Unknown encoding"),
        ([*FIT, "--separator", "::"], "--separator takes"),
        ([*PREDICT, "--use-hidden"], "incomplete-boosting"),
        ([*PREDICT, "--keep", "twon"], "Did you mean 'town'"),
        ([*PREDICT, "-o", "m.lupi"], "also an input"),
        ([*PREDICT, "--excel", "dot"], "--excel takes"),
        (["predict", "new.csv", "m.lupi"], "not a lupi model file"),
        (["inspect", "absent.lupi"], "absent.lupi"),
    ],
)
def test_mistakes_get_one_message_and_change_nothing(run, model, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*arguments)
    assert message in result.error
    assert result.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
