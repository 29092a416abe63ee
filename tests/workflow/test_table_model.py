import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score

import lupi
from lupi import TableModel
from lupi.core.encoding import fit_encoder
from lupi.messages import InputError, Note
from lupi.tables import new_rows, sources
from tests.persistence.make_saved_models import FOLDER
from tests.tables.samples import patients

pytestmark = pytest.mark.filterwarnings("ignore::lupi.messages.Note")

TRAIN, NEW = patients(), patients(30, seed=1)
VISIBLE = ["age", "dose", "town", "seen"]
FIXED = {"alpha": 1.0, "hidden_alpha": 1.0, "coupling": 0.5}


def fitted(table=TRAIN, method="lir", params=FIXED, **roles):
    return TableModel(method, params=params).fit(table, target="outcome", hidden="lab_*", **roles)


@pytest.fixture(scope="module")
def model():
    with pytest.warns(Note, match="Left out 'id'"):
        return fitted()


def test_it_is_the_estimator_on_the_encoded_columns(model):
    encoder = fit_encoder(TRAIN[VISIBLE])[0]
    by_hand = lupi.LIRClassifier(**FIXED | model.best_params_).fit(
        encoder.transform(TRAIN[VISIBLE]), TRAIN["outcome"], hidden=TRAIN[["lab_a", "lab_b"]]
    )
    X = encoder.transform(NEW[VISIBLE])
    np.testing.assert_allclose(model.predict_proba(NEW), by_hand.predict_proba(X), atol=1e-9)
    assert model.predict(NEW).tolist() == by_hand.predict(X).tolist()


def test_parameters_that_are_not_fixed_are_tuned():
    model = fitted(params={"coupling": 0.5})
    assert "alpha" in model.best_params_
    assert "coupling" not in model.best_params_


def test_a_saved_model_predicts_the_same(model, tmp_path):
    lupi.save(model, tmp_path / "model.lupi")
    assert (lupi.load(tmp_path / "model.lupi").predict_proba(NEW) == model.predict_proba(NEW)).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table[VISIBLE[::-1]],
        lambda table: table.assign(lab_a="not yet", extra=[[1]] * len(table)),
        lambda table: table.rename(columns=str.upper),
        lambda table: table.assign(town=table["town"].str.upper() + " "),
        lambda table: table.astype(str),
        lambda table: table.astype({"town": "category", "age": "Int64", "dose": object}),
        lambda table: table.assign(seen=table["seen"].dt.tz_localize("UTC")),
        lambda table: table.set_index("id"),
    ],
)
def test_new_rows_are_read_as_in_training(model, change):
    new = change(NEW)
    before = new.copy()
    assert (model.predict_proba(new) == model.predict_proba(NEW)).all()
    pd.testing.assert_frame_equal(new, before)


def test_batches_change_nothing(model, tmp_path, monkeypatch):
    expected = model.predict_proba(NEW)
    NEW.to_csv(tmp_path / "new.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    monkeypatch.setattr(sources, "_batch_rows", lambda width: 7)
    monkeypatch.setattr(new_rows, "MOST_BATCH_ROWS", 3)
    np.testing.assert_allclose(model.predict_proba(tmp_path / "new.csv"), expected, atol=1e-12)


def test_a_later_batch_cannot_change_the_decimal_mark(model, tmp_path, monkeypatch):
    NEW.assign(dose=["0.5"] * 28 + ["1,500", "0,5"]).to_csv(tmp_path / "new.csv", sep=";")
    monkeypatch.setattr(sources, "_batch_rows", lambda width: 28)
    with pytest.raises(InputError, match="row 31, column 'dose'"):
        model.predict(tmp_path / "new.csv")


def test_codes_stay_categories_when_new_rows_hold_only_numbers():
    codes = {"Köln": "007", "Graz": "12", "Le Mans, Sarthe": "x9"}
    model = fitted(TRAIN.assign(town=TRAIN["town"].map(codes)), text="town")
    as_text, as_numbers = (NEW.head(2).assign(town=town) for town in (["007", "12"], [7, 12.0]))
    assert (model.predict_proba(as_numbers) == model.predict_proba(as_text)).all()
    assert (model.predict_proba(as_text.assign(town="x9")) != model.predict_proba(as_text)).all()


def test_the_spellings_of_missing_are_remembered():
    model = fitted(missing="-999")
    assert (
        model.predict_proba(NEW.assign(age=-999)) == model.predict_proba(NEW.assign(age=None))
    ).all()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"town": "Paris"}, "30 cells with a category that is rare or new, such as 'Paris'"),
        ({"dose": NEW["dose"] * 1000}, "far outside training's range"),
        ({"age": None}, "no values in 'age'"),
    ],
)
def test_new_rows_that_look_different_get_a_notice(model, change, said):
    with pytest.warns(Note, match=said):
        assert np.isfinite(model.predict_proba(NEW.assign(**change))).all()


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (NEW.drop(columns=["age", "town"]), "lacks 2 columns that the model needs: 'age', 'town'"),
        (NEW.rename(columns={"dose": "doses"}), "Is 'doses' meant to be 'dose'"),
        (NEW.assign(age="old"), "row 1, column 'age': 'old' is not a number"),
        (NEW.assign(seen=45306), "'45306' is not a date"),
        (NEW.assign(dose=np.inf), "'inf' is not a number"),
        (NEW.head(0), "no rows"),
    ],
)
def test_new_rows_that_do_not_fit_are_refused(model, new, message):
    with pytest.raises(InputError, match=message):
        model.predict(new)


def test_a_hidden_column_never_stands_in_for_a_visible_one():
    model = TableModel("lir", params=FIXED).fit(
        TRAIN.rename(columns={"lab_a": "AGE"}), target="outcome", hidden="AGE"
    )
    with pytest.raises(InputError, match="lacks 1 column"):
        model.predict(NEW.drop(columns="age").rename(columns={"lab_a": "AGE"}))


@pytest.mark.parametrize("labels", [[False, True], [3, 10]])
def test_labels_keep_their_type(labels):
    table = TRAIN.assign(outcome=np.where(TRAIN["outcome"] == "ill", *labels))
    assert (fitted(table).predict(table) == table["outcome"]).mean() > 0.75


def test_unlabelled_rows_are_left_out_with_a_notice():
    table = TRAIN.assign(outcome=TRAIN["outcome"].mask(TRAIN.index >= 60))
    with pytest.warns(Note, match="leaves out the 20 unlabelled rows"):
        model = fitted(table)
    assert (model.predict_proba(NEW) == fitted(TRAIN.head(60)).predict_proba(NEW)).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_method_with_only_scores_gets_probabilities_that_agree(n_classes):
    def labelled(table):
        return table.assign(outcome=np.digitize(table["lab_a"], [-0.5, 1][: n_classes - 1]))

    model = fitted(labelled(TRAIN), params=FIXED | {"loss": "squared"})
    new = labelled(patients(500, seed=2))
    probabilities = model.predict_proba(new)
    assert not hasattr(model.estimator_, "predict_proba")
    assert (
        model.predict(new) == model.estimator_.predict(model.encoder_.transform(new[VISIBLE]))
    ).all()
    right = np.mean(model.predict(new) == new["outcome"])
    assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.08)


def test_keywords_say_how_to_read_a_file(model, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(TRAIN.to_csv(index=False, sep="!") + "oops\n", encoding="utf-8")
    same = fitted(path, separator="!", skip_rows=82)
    found = same.predict_proba(path, separator="!", skip_rows=[82, "2-3"])
    np.testing.assert_allclose(found, model.predict_proba(TRAIN[2:]), atol=1e-12)
    with pytest.raises(TypeError, match="Did you mean 'separator'"):
        model.predict(path, seperator="!")


def test_free_text_leaves_no_words_in_the_columns():
    notes = [f"The patient came in on day {n} and said that the pain was worse." for n in range(80)]
    assert fitted(TRAIN.assign(lab_c=notes)).hidden_columns_["lab_c"] == {"kind": "free text"}


def test_misuse():
    with pytest.raises(NotFittedError):
        TableModel().predict(NEW)
    with pytest.raises(TypeError, match="data frame"):
        fitted(TRAIN.to_numpy())
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        fitted(params={"alfa": 1})
    with pytest.raises(ValueError, match="needs hidden columns"):
        TableModel("lir").fit(TRAIN, target="outcome")


def for_numbers(method="rpr", table=TRAIN, **keywords):
    params = {"alpha": 1.0, "coupling": 0.5} if method == "rpr" else None
    model = TableModel(method, params=params)
    return model.fit(table, target="lab_a", hidden="lab_b", ignore="outcome", **keywords)


@pytest.mark.parametrize("method", ["auto", "rpr", LinearRegression()])
def test_any_regressor_has_intervals_that_hold_on_new_rows(method):
    model, new = for_numbers(method, patients(250)), patients(2000, seed=1)
    low, high = model.predict_interval(new, level=0.8).T
    assert new["lab_a"].between(low, high).mean() == pytest.approx(0.8, abs=0.06)
    assert model.score(new) == pytest.approx(r2_score(new["lab_a"], model.predict(new)))
    assert model.score(new) > 0.7
    assert is_regressor(model)
    assert not hasattr(model, "predict_proba")


def test_a_method_must_suit_the_task(model):
    with pytest.raises(ValueError, match="These predict numbers: auto, plain"):
        for_numbers("svm-plus")
    with pytest.raises(ValueError, match="predicts classes, but the target is read as numbers"):
        for_numbers(LogisticRegression())
    with pytest.raises(ValueError, match="this model predicts classes"):
        model.predict_interval(NEW)


def test_scikit_learn_can_inspect_it(model):
    assert is_classifier(model)
    for own, y, scoring in (model, "outcome", "roc_auc"), (for_numbers(), "lab_a", None):
        found = permutation_importance(own, NEW[VISIBLE], NEW[y], scoring=scoring, random_state=0)
        assert VISIBLE[found.importances_mean.argmax()] == "dose"


def test_score_takes_the_outcomes_as_numbers_or_as_their_classes():
    model = for_numbers(threshold=0.5)
    labels = np.where(NEW["lab_a"] >= 0.5, "at least 0.5", "below 0.5")
    expected = np.mean(model.predict(NEW) == labels)
    assert (
        model.score(NEW) == model.score(NEW, NEW["lab_a"]) == model.score(NEW, labels) == expected
    )


def test_every_form_of_table_gives_the_same(model):
    polars = pytest.importorskip("polars")
    expected = model.predict_proba(NEW)
    for form in polars.from_pandas, pa.table, lambda table: table.to_dict("records"):
        assert_allclose(fitted(form(TRAIN)).predict_proba(form(NEW)), expected, atol=1e-9)
    assert_allclose(model.predict_proba(NEW.iloc[3].to_dict()), expected[3:4], atol=1e-12)


def test_loading_and_predicting_imports_nothing_that_only_training_or_reports_need():
    code = (
        "import sys, lupi; row = {'size': 1.0, 'colour': 'red', 'seen': '2024-01-02'}\n"
        "for path in sys.argv[1:]: lupi.load(path).predict_proba(row)\n"
        "print(*sys.modules)"
    )
    files = sorted(FOLDER.glob("format-1/table-*.lupi"))
    loaded = subprocess.check_output([sys.executable, "-c", code, *files], text=True).split()
    assert {"numba", "matplotlib", "lightgbm", "lupi"} & set(loaded) == {"lupi"}


def test_predicting_from_a_file_needs_no_scikit_learn():
    row = {"size": 1.0, "colour": "red", "seen": "2024-01-02"}
    code = (
        "import sys, lupi\n"
        f"for path in sys.argv[1:]: print(next(lupi.predict(path, {row}))[0][0])\n"
        "print({'sklearn', 'scipy.stats'} & set(sys.modules))"
    )
    files = sorted(FOLDER.glob("*/table-[acnr]*.lupi"))
    found = subprocess.check_output([sys.executable, "-c", code, *files], text=True).splitlines()
    assert found == [*(str(lupi.load(path).predict(row)[0]) for path in files), "set()"]
