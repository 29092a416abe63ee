"""With no flag, a file gives away nobody's row, and no wrong answer hides behind a note."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lupi
from lupi.registry import METHODS, make_estimator
from tests.persistence.make_saved_models import FOLDER

TABLES = Path(__file__).with_name("defaults")
QUICK = "--methods", "auto", "--folds", "3", "--jobs", "1"

pytestmark = pytest.mark.filterwarnings("ignore::lupi.Note")


@pytest.fixture
def fit(run):
    """Fits m.lupi, and gives what is printed of it and the notes."""

    def fit(table, flags):
        done = run("fit", TABLES / table, *flags.split(), "--jobs", 1, "-o", "m.lupi", "--json")
        assert done.code == 0, done.err
        return json.loads(done.out), done.err

    return fit


def scores(run, table):
    return json.loads(run("evaluate", "m.lupi", TABLES / table, "--json").out)["scores"]


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"")


@pytest.mark.parametrize("method", ["auto", "lir"])
def test_no_file_holds_a_name_or_a_hidden_word(fit, method):
    table = pd.read_csv(TABLES / "private.csv")
    table["ward"] = ["ZZward of one", *["north", "south"] * 79, "north"]
    table.to_csv("t.csv", index=False)
    flags = f"--target ill --hidden pathology,remark --method {method}"
    facts, _ = fit(Path("t.csv").resolve(), flags)
    assert facts["columns"]["ward"]["categories"] == ["north", "south"]
    assert "zz" not in zipfile.Path("m.lupi", "manifest.json").read_text().lower()


@pytest.mark.filterwarnings("ignore::lupi.Doubt")
@pytest.mark.parametrize(
    "model",
    [
        *map(make_estimator, METHODS),
        lupi.TwoStageClassifier(label_columns="auto"),
        lupi.DistillationClassifier(teacher=lupi.PlainClassifier(kernel="rbf")),
    ],
    ids=repr,
)
def test_only_a_model_that_reads_hidden_values_holds_them(model, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    grade = np.where(X[:, 0] + y > 0.5, "grade one", "grade two").astype(object)
    grade[0] = "grade of one row"
    lupi.save(model.fit(X, y, hidden=pd.DataFrame({"grade": grade})), tmp_path / "m.lupi")
    held = unpacked(tmp_path / "m.lupi")
    assert (b"grade two" in held) == isinstance(model, lupi.IncompleteBoostingClassifier)
    assert b"of one row" not in held
    assert b"kernel_term" not in held


def test_what_only_one_subject_has_is_not_named(fit):
    table = pd.read_csv(TABLES / "visits.csv")
    own = table["patient_id"] == table["patient_id"][0]
    table["job"] = np.where(own, "ZZastronaut", "clerk")
    words = np.random.default_rng(0).choice([f"word{n}" for n in range(30)], (len(table), 6))
    table["note"] = [" ".join(row) for row in words] + np.where(own, " zzfoster", "").astype(object)
    table.to_csv("t.csv", index=False)
    fit(Path("t.csv").resolve(), "--target ill --hidden biopsy --free-text note")
    held = zipfile.Path("m.lupi", "manifest.json").read_text()
    assert "word7" in held
    assert "zz" not in held.lower()


def test_the_rows_that_a_file_holds_are_counted(run, fit):
    assert fit("patients.csv", "--target ill --hidden biopsy")[0]["training_rows"] == 0
    assert "training row" not in run("export", "m.lupi", "-o", "m.onnx").err
    facts, _ = fit("patients.csv", "--target ill --method plain --param kernel=rbf")
    count = len(lupi.load("m.lupi").estimator_.support_vectors_)
    assert facts["training_rows"] == count > 0
    assert f"{count} training rows" in run("inspect", "m.lupi").out
    assert f"{count} training rows" in run("export", "m.lupi", "-o", "m.onnx").err
    for version in 1, 2:
        assert "48 training rows" in run("inspect", FOLDER / f"format-{version}/auto.lupi").out


def test_a_cutoff_asks_for_its_class(run):
    flags = "--target", "ill", "--hidden", "remark", "--sensitivity", "0.9", "-o", "m.lupi"
    assert "--positive" in run("fit", TABLES / "private.csv", *flags).error


def test_repeated_subjects_do_not_pass_for_a_gain(run):
    roles = TABLES / "visits_noise.csv", "--target", "ill", "--hidden", "biopsy", *QUICK, "--json"
    found = json.loads(run("compare", *roles).out)
    assert found["verdict"] == "no evidence"
    assert found["table"][0]["score"] < 0.7
    assert json.loads(run("compare", *roles, "--group", "none").out)["table"][0]["score"] > 0.9


@pytest.mark.parametrize("flag", ["", "--ignore patient_id"])
def test_repeated_subjects_are_grouped_as_if_it_were_asked(run, fit, flag):
    flags = "--target ill --hidden biopsy --sensitivity 0.9"
    asked, _ = fit("visits.csv", f"{flags} --group patient_id")
    expected = scores(run, "visits_new.csv")
    found, said = fit("visits.csv", f"{flags} {flag}")
    assert "60 subjects in 'patient_id'" in said
    assert found["cutoff"] == asked["cutoff"]
    assert scores(run, "visits_new.csv") == expected
    assert expected["roc_auc"]["value"] > 0.72


@pytest.mark.parametrize("as_number", [False, True])
def test_an_estimator_groups_subjects_and_learns_nothing_from_their_identifier(as_number):
    table = pd.read_csv(TABLES / "visits.csv")
    if as_number:
        table["patient_id"] = pd.factorize(table["patient_id"])[0]
    X, y, H = table.drop(columns=["ill", "biopsy"]), table["ill"], table[["biopsy"]]
    found = lupi.AutoClassifier().fit(X, y, hidden=H).predict_proba(X)
    rest = X.drop(columns="patient_id")
    asked = lupi.AutoClassifier().fit(rest, y, hidden=H, groups=X["patient_id"])
    np.testing.assert_allclose(found, asked.predict_proba(rest), atol=1e-9)
    ungrouped = lupi.AutoClassifier().fit(X, y, hidden=H, groups=False)
    assert abs(ungrouped.predict_proba(X) - found).max() > 0.2


def test_an_output_never_replaces_a_file_of_another_kind(run, fit):
    fit("patients.csv", "--target ill --method plain")
    table = shutil.copy(TABLES / "patients.csv", "other.csv")
    model = shutil.copy("m.lupi", "other.lupi")
    for command, path in [
        (("fit", TABLES / "patients.csv", "--target", "ill", "-o"), table),
        (("predict", "m.lupi", TABLES / "patients.csv", "-o"), model),
        (("export", "m.lupi", "-o"), table),
        (("evaluate", "m.lupi", TABLES / "patients.csv", "--report"), table),
    ]:
        before = Path(path).read_bytes()
        assert path in run(*command, path).error
        assert Path(path).read_bytes() == before


def test_a_code_is_missing_in_the_target_too(fit):
    facts, said = fit("sentinel.csv", "--target level")
    assert facts["target_summary"]["mean"] == pytest.approx(9.921, abs=1e-3)
    assert facts["held_out_error"]["mean"] < 0.4
    assert "--valid -200" in said
    assert fit("sentinel.csv", "--target level --valid -200")[0]["target_summary"]["min"] == -200


def test_a_fit_raises_the_doubts_of_a_comparison(fit):
    facts, said = fit("leak.csv", "--target y --hidden h")
    assert "Warning: A visible column gives the label away: 'leak'" in said
    assert facts["columns"]["age"]["range"][0] > 0


@pytest.mark.parametrize("method", ["plain", "lir", "rpr"])
def test_one_wild_cell_wrecks_no_model(fit, method):
    table = pd.read_csv(TABLES / "wild_cell.csv")
    table.assign(h=table["x"] + np.sin(table.index)).to_csv("t.csv", index=False)
    facts, said = fit(Path("t.csv").resolve(), f"--target fare --hidden h --method {method}")
    assert facts["held_out_error"]["mean"] < 4
    assert "row 9, column 'uses_pass'" in said


def test_onnx_agrees_on_values_that_are_a_few_bits_apart(run, fit):
    onnxruntime = pytest.importorskip("onnxruntime")
    fit("onnx_near_ties.csv", "--target y")
    run("export", "m.lupi", "-o", "m.onnx")
    model, table = lupi.load("m.lupi"), pd.read_csv(TABLES / "onnx_near_ties.csv", dtype=str)
    feed = {name: table[[name]].to_numpy().astype(float) for name in model.columns_}
    [found] = onnxruntime.InferenceSession("m.onnx").run(["probabilities"], feed)
    np.testing.assert_allclose(found, model.predict_proba(TABLES / "onnx_near_ties.csv"), atol=1e-9)


def test_days_are_a_number(run, fit):
    fit("stay.csv", "--target days --hidden lab")
    error = -scores(run, "stay_later.csv")["neg_root_mean_squared_error"]["value"]
    assert error == pytest.approx(2.83, abs=0.1)


@pytest.mark.parametrize("name", ["grams.csv", "half_stars.csv"])
def test_python_and_the_command_line_choose_one_task(fit, name):
    table = pd.read_csv(TABLES / name)
    X = table.drop(columns=["y", "h"])
    result = lupi.compare(X, table["y"], hidden=table["h"], methods="rpr", cv=2)
    assert result.task == fit(name, "--target y --hidden h")[0]["task"] == "regression"
