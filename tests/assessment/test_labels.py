"""A table's labels may be chosen or late. That is decided once, and every figure respects it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

import lupi
from lupi import AutoClassifier, AutoRegressor, TableModel, compare
from lupi.auto import estimator as auto
from tests.assessment.helpers import TaughtRegressor, late_problem

pytestmark = pytest.mark.filterwarnings("ignore::lupi.messages.Note")


def clinic(seed, n_rows=800):
    """The table, in which the rows with a high test were likelier to get a label, and the truth."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    severity = 0.35 * table.sum(axis=1) + 0.7 * rng.normal(size=n_rows)
    table["test"] = severity + 0.2 * rng.normal(size=n_rows)
    truth = severity + 0.4 * rng.normal(size=n_rows)
    table["y"] = truth.where(rng.random(n_rows) < expit(-1.4 + table["test"]))
    return table, truth


def parts(table):
    return {"X": table[list("abcd")], "y": table["y"], "hidden": table[["test"]]}


def test_a_table_gives_the_model_of_auto_and_says_how_it_took_the_labels(tmp_path):
    table, _ = clinic(0)
    with pytest.warns(UserWarning, match="as if they had been chosen") as said:
        model = TableModel().fit(table, target="y", hidden="test")
    assert sum("chosen" in str(each.message) for each in said) == 1
    same = AutoRegressor().fit(**parts(table))
    assert_array_equal(model.predict(table), same.predict(parts(table)["X"]))
    lupi.save(model, path := tmp_path / "model.lupi")
    assert lupi.load(path).labelling_ == lupi.describe(path).to_dict()["labels"] == "chosen"
    assert "corrected to hold for all the rows" in lupi.describe(path).to_text()


@pytest.mark.parametrize("method", ["lir", "distillation"])
def test_other_methods_correct_by_weights(method):
    biases = []
    for table, truth in map(clinic, range(4)):
        predicted = TableModel(method).fit(table, target="y", hidden="test").predict(table)
        biases.append([predicted.mean() - truth.mean(), table["y"].mean() - truth.mean()])
    of_model, of_labels = np.mean(biases, axis=0)
    assert abs(of_model) < 0.06 < 0.5 < of_labels


def test_the_cutoff_finds_its_share_of_all_the_positives():
    found = []
    for table, truth in map(clinic, range(6)):
        table["y"] = (table["y"] > 0.5).astype(float).where(table["y"].notna())
        for labels in "auto", "random":
            model = TableModel("lir", labels=labels, sensitivity=0.6)
            model.fit(table, target="y", hidden="test")
            found.append(model.predict(table)[truth > 0.5].mean())
    corrected, naive = np.reshape(found, (-1, 2)).mean(axis=0)
    assert corrected == pytest.approx(0.6, abs=0.075)  # three standard errors
    assert naive < corrected - 0.05


def test_a_method_without_weights_is_refused_unless_it_is_only_a_reference():
    table, _ = clinic(0)
    with pytest.raises(ValueError, match=r"takes no weights.*labels='random'"):
        TableModel(KNeighborsRegressor(), labels="chosen").fit(table, target="y")
    with pytest.raises(ValueError, match="takes no weights"):
        compare(**parts(table), methods=TaughtRegressor())
    result = compare(**parts(table), methods=["lir", KNeighborsRegressor()], cv=2)
    assert "Inverse-probability weights do that for lir." in result.notes[-1]


def test_what_the_method_was_told_counts_and_may_not_be_contradicted():
    table, _ = clinic(0)
    model = TableModel(params={"labels": "late"})
    assert model.fit(table, target="y", hidden="test").labelling_ == "late"
    with pytest.raises(ValueError, match="contradicts"):
        model.set_params(labels="chosen").fit(table, target="y", hidden="test")
    with pytest.raises(ValueError, match="labels= must be"):
        compare(**parts(table), labels="picked")


def test_no_split_decides_again(monkeypatch):
    asked, screened = set(), auto.screened

    def spy(rows, data, labels):
        asked.add(labels)
        return screened(rows, data, labels)

    monkeypatch.setattr(auto, "screened", spy)
    table, _ = clinic(0, 400)
    table["y"] = np.sign(table["y"])
    result = compare(**parts(table), against=AutoClassifier(use_hidden=False), cv=2)
    assert asked == {"chosen"} == {result.labelling}
    assert list(result.table.index[:3]) == ["auto", "lir", "rpr"]


@pytest.mark.parametrize("test", ["prediction-powered", "row-wise", "corrected-t"])
def test_scores_are_those_of_all_the_rows(test):
    table, truth = clinic(3, 4000)
    X = parts(table)["X"]
    fixed = LinearRegression().fit(X, truth).predict(X) - 0.4
    known = table["y"].notna()
    of_all, of_chosen = r2_score(truth, fixed), r2_score(truth[known], fixed[known])
    result = compare(**parts(table), methods="lir", against=fixed, cv=3, test=test)
    assert of_all - of_chosen > 0.3
    assert result.against.score == pytest.approx(of_all, abs=0.06)


def arriving(seed, rise=0.0, late_rise=0.0):
    """150 labelled rows, then 450 late ones. The outcome rises over the first, or in the others."""
    X, y, state = late_problem(600, 150, seed)
    time = np.arange(600)
    level = rise * np.minimum(time / 150, 1) + late_rise * (time >= 150)
    return {"X": X, "y": y + level, "hidden": state + level[:, None], "time": time}


def test_the_late_rows_train_and_the_score_comes_from_forward_splits():
    rows = arriving(0)
    result = compare(**rows, methods=TaughtRegressor())
    early = compare(**{k: v[:150] for k, v in rows.items()}, methods=TaughtRegressor())
    assert (result.labelling, result.advice, result.warnings) == ("late", "use", [])
    assert early.forward is None
    assert result.forward.gain == pytest.approx(early.gain, abs=0.01)
    assert result.forward.splits == len(early.scores)
    assert result.gain > early.gain + 0.03
    text = " ".join(result.to_text().split())
    assert "train on the 450 late rows" in text
    assert f"its R2 is {result.forward.score:.4f}" in text


@pytest.mark.parametrize("drift", [{}, {"rise": 2.0}, {"late_rise": 1.0}])
def test_drift_is_said_and_never_gives_a_loss(drift):
    rows = arriving(1, **drift)
    rows["hidden"][150:] -= 1.5 * rows["X"][150:, :10].sum(axis=1, keepdims=True) / 2
    result = compare(**rows, methods=TaughtRegressor())
    assert result.gain < -0.5
    assert (result.verdict, result.advice, any("drifts" in w for w in result.warnings)) == (
        ("no evidence", "use", True) if drift else ("hurts", "skip", False)
    )
    assert result.to_dict()["labelled_needed"] is None


def test_labels_of_one_moment_need_no_forward_splits():
    rows = arriving(0)
    result = compare(**rows | {"time": rows["time"] >= 150}, methods=TaughtRegressor())
    assert (result.labelling, result.forward, len(result.scores)) == ("late", None, 20)
    assert "past against future" not in result.to_text()
    assert "too few times for forward splits" in " ".join(result.notes)


def test_the_model_to_beat_is_met_in_forward_splits():
    rows = arriving(0)
    result = compare(**rows, methods=TaughtRegressor(), against=LinearRegression())
    assert result.against.method_score == pytest.approx(result.forward.score)


def test_time_is_kept_where_the_late_rows_cannot_change_the_model():
    rows = arriving(0)
    few = compare(**{k: v[:155] for k, v in rows.items()}, methods=TaughtRegressor())
    assert few.forward is compare(**rows, methods="lir", cv=2).forward is None
    own = compare(**rows, methods=TaughtRegressor(), cv=TimeSeriesSplit(3))
    assert own.forward is None
    assert "never train on the late" in " ".join(own.notes)


def test_folds_that_ignore_time_keep_subjects_whole():
    rng = np.random.default_rng(0)
    patient = np.arange(600) // 5
    table = pd.DataFrame(rng.normal(size=(120, 6))[patient]).add_prefix("x")
    table += 0.05 * rng.normal(size=table.shape)
    outcome = rng.normal(size=120)[patient]
    table = table.assign(patient=[f"p{n}" for n in patient], day=np.arange(600))
    table["lab"] = outcome + rng.normal(size=600)
    table["y"] = np.where(patient < 60, outcome + 0.1 * rng.normal(size=600), np.nan)
    result = compare(table, target="y", hidden="lab", time="day", methods="auto", cv=3)
    assert result.forward
    assert result.table.loc["auto", "plain"] < 0.15


def test_a_table_with_a_time_takes_late_rows_for_no_choice():
    rows = arriving(0, late_rise=1.0)
    table = pd.DataFrame(rows["X"]).add_prefix("x")
    table = table.assign(y=rows["y"], lab=rows["hidden"], day=rows["time"])
    model = TableModel().fit(table, target="y", hidden="lab", time="day")
    assert model.labelling_ == model.estimator_.labelling_ == "late"
    assert model.predict(table).mean() == pytest.approx(table["y"].mean(), abs=0.3)
