"""`compare` for a numeric target."""

import json

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

from lupi import compare
from lupi.core.data import TrainingData
from lupi.messages import Note
from lupi.model_selection.splits import make_splits
from tests.assessment.helpers import TaughtClassifier, TaughtRegressor, late_problem

pytestmark = pytest.mark.filterwarnings("ignore::lupi.messages.Doubt")

X, Y, H = late_problem()


def run(**options):
    given = {"X": X, "y": Y, "hidden": H, "methods": TaughtRegressor(), "task": "regression"}
    return compare(**given | options)


def test_the_interval_of_r2_holds_the_true_gain():
    new_X, new_y, _ = late_problem(20_000, 20_000, seed=1)
    with_hidden, plain = (TaughtRegressor().fit(X, Y, h).score(new_X, new_y) for h in (H, None))
    result = run()
    assert (result.scoring, result.test, result.task) == ("r2", "prediction-powered", "regression")
    assert 0 < result.interval[0] < with_hidden - plain < result.interval[1]
    assert result.notes == []


def test_everything_together_in_text_json_and_the_report():
    result = run(against=Ridge(30), blocks=True, labelled_curve=[30], hidden_curve=[0.5], cv=3)
    splits = make_splits(TrainingData.of(X, Y, task="regression"), 3, 0)
    labelled = [(train[train < 100], test) for train, test in splits]
    expected = cross_val_score(Ridge(30), X[:100], Y[:100], cv=labelled)
    np.testing.assert_allclose(result.scores["against"], expected)
    assert result.curves["gain"].iloc[0] > result.gain == result.blocks["gain"].iloc[0]
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))["data"]
    assert (data["classes"], data["numbers"]["mean"]) == ({}, pytest.approx(np.nanmean(Y)))
    assert "the R2 of TaughtRegressor" in result.sentence
    assert f"standard deviation {np.nanstd(Y):.6g}" in result.to_html()


@pytest.mark.parametrize(
    ("scoring", "power", "test"),
    [("rmse", 1, "auto"), ("mae", 1, "auto"), ("mse", 2, "corrected-t")],
)
def test_the_unit_of_the_target_only_scales_the_figures(scoring, power, test):
    usual = run(scoring=scoring, test=test, cv=3)
    for unit in 1e-9, 1e9:
        result = run(y=unit * Y, hidden=unit * H, scoring=scoring, test=test, cv=3)
        figures = [result.gain, *result.interval]
        np.testing.assert_allclose(np.divide(figures, unit**power), [usual.gain, *usual.interval])
        shown = result.sentence.split("The gain is ")[1].split()[0].replace(",", "")
        assert float(shown) == pytest.approx(result.gain, rel=0.01, abs=0)


@pytest.mark.parametrize(
    "columns", [{"groups": np.arange(600) // 4}, {"time": np.arange(600) % 97}]
)
def test_groups_time_and_a_search_take_whole_numbers(columns):
    search = GridSearchCV(TaughtRegressor(), {"alpha": [1.0, 30.0]}, cv=2)
    result = run(y=(10 * Y).round(), hidden=10 * H, methods=search, cv=2, **columns)
    assert result.gain > 0.1
    assert not [text for text in result.warnings if "splits:" in text]


def test_dask_gives_the_same_figures():
    distributed = pytest.importorskip("distributed")
    options = {"against": X[:, 0], "blocks": True, "cv": 2}
    alone = run(**options).to_dict()
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, **local), parallel_config(backend="dask"):
        assert run(n_jobs=2, **options).to_dict() == alone


def test_a_measurement_is_predicted_as_a_number_and_few_whole_numbers_stay_classes():
    for y in Y, (1e6 * Y).round():
        with pytest.warns(Note, match="100 different numbers.*task='classification'"):
            result = run(y=y, task=None, cv=2)
        assert (result.task, len(result.notes)) == ("regression", 1)
    with pytest.warns(Note, match="4 different numbers, so each is a class.*task='regression'"):
        result = run(
            y=np.arange(600) % 4, task=None, methods=TaughtClassifier(), cv=2, scoring="f1"
        )
    assert result.task == "classification"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "roc_auc"}, "score of classes.*r2, neg_mean_squared_error"),
        ({"positive": 1}, "target is a number"),
        ({"y": 0 * Y}, "0 in every labelled row"),
        ({"y": ["a", "b"] * 300}, "needs numbers"),
        ({"y": ["a", "b"] * 300, "task": None, "scoring": "rmse"}, "score of numbers"),
        ({"y": np.where(np.arange(600) < 3, Y, np.nan)}, "too few labelled rows"),
        ({"methods": "svm-plus"}, "These predict numbers: auto"),
        ({"methods": LogisticRegression()}, "LogisticRegression predicts classes, but"),
        ({"against": X[:, :2]}, "one column of numbers"),
        ({"task": "numbers"}, "'classification' or 'regression'"),
    ],
)
def test_bad_input_gets_a_clear_error(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)
