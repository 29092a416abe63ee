from itertools import combinations
from math import comb

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import lupi
from lupi.assessment import shapley
from lupi.assessment.coalitions import pairing_of
from lupi.messages import Note
from lupi.predictors.trees import Trees, from_lightgbm, joined
from tests.persistence.make_saved_models import CASES, FOLDER, synthetic
from tests.tables.samples import patients

pytestmark = pytest.mark.filterwarnings("ignore::lupi.messages.Note")


def enumerated(predict, X, background):
    """Shapley's formula on raw rows, through the model's public method."""
    X, background = pd.DataFrame(X), pd.DataFrame(background)
    own = X.iloc[np.repeat(range(len(X)), len(background))].reset_index(drop=True)
    other = pd.concat([background] * len(X), ignore_index=True)
    names, d = list(X), X.shape[1]
    sets = [frozenset(s) for size in range(d + 1) for s in combinations(names, size)]
    blends = [pd.DataFrame({n: (own if n in s else other)[n] for n in names}) for s in sets]
    means = predict(pd.concat(blends, ignore_index=True)).reshape(len(sets), len(X), -1).mean(2)
    worth = dict(zip(sets, means, strict=True))
    return np.column_stack(
        [
            sum((worth[s | {n}] - worth[s]) / (d * comb(d - 1, len(s))) for s in sets if n not in s)
            for n in names
        ]
    )


@pytest.mark.parametrize(
    "case",
    [
        *("auto-trees", "table-auto", "table-lir", "table-adaboost", "table-boosting"),
        *("distillation-nested", "two-stage-beside", "plain-sparse-kernel", "svm-plus-kernel"),
    ],
)
def test_contributions_are_those_of_exact_enumeration(case):
    model, X = lupi.load(FOLDER / f"format-1/{case}.lupi"), synthetic(CASES[case][0])[0]
    method = getattr(model, "predict_proba", None) or model.decision_function
    result = lupi.explain(model, X[:4], background=X[4:12], positive=model.classes_[1])
    is_frame = isinstance(X, pd.DataFrame)
    X = X.toarray() if hasattr(X, "toarray") else X

    def predict(rows):
        return method(rows if is_frame else rows.to_numpy())[:, 1]

    assert_allclose(result.contributions, enumerated(predict, X[:4], X[4:12]), atol=1e-9)
    assert result.baseline == pytest.approx(predict(pd.DataFrame(X[4:12])).mean())
    assert result.exact


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 8)), columns=list("abcdefgh")).assign(h=1.0)
    margin = 2 * X["a"] * X["b"] + 2 * X["c"] + np.sin(2 * X["d"]) + rng.logistic(size=500) / 2
    return lupi.AutoClassifier(use_hidden=False).fit(X, margin > 0), X


def test_sampled_orders_come_close_and_add_up_exactly(wide, monkeypatch):
    model, X = wide
    exact = lupi.explain(model, X[100:130], background=X[:40])
    monkeypatch.setattr(shapley, "_FEW_COLUMNS", 0)
    monkeypatch.setattr(shapley, "_COLUMNS_FOR_ONE_ROUND", 1)
    monkeypatch.setattr(shapley, "_ROWS_AT_ONCE", 20)
    result = lupi.explain(model, X[100:130], background=X[:40])
    assert (exact.exact, result.exact) == (True, False)
    error = np.linalg.norm(result.contributions - exact.contributions)
    assert 0 < error < 0.1 * np.linalg.norm(exact.contributions)
    total = result.baseline + result.contributions.sum(axis=1)
    assert_allclose(total, model.predict_proba(X[100:130])[:, 1], atol=1e-10)
    assert result.contributions.index.equals(X.index[100:130])
    assert result.importance["h"] == 0
    assert result.importance.index[0] == "c"
    again = lupi.explain(model, X[100:130], background=X[:40])
    assert again.contributions.equals(result.contributions)


@pytest.mark.parametrize("n_columns", [3, 7, 10])
@pytest.mark.parametrize("model", [lupi.PlainRegressor(), lupi.AutoRegressor(use_hidden=False)])
def test_a_row_is_explained_alike_beside_any_other_rows(model, n_columns):
    X = np.random.default_rng(0).normal(size=(300, n_columns))
    model.fit(X, X[:, 0] + 3 * (X[:, :3] > 0).all(axis=1))
    alone = lupi.explain(model, X[:1], background=X[:16]).contributions.iloc[0]
    rows = np.tile(X, (2, 1))
    rows[1, 0], rows[2, 1] = 1e15, -1e12
    among_others = lupi.explain(model, rows, background=X[:16]).contributions
    assert alone[:3].all()
    assert_allclose(among_others.iloc[[0, 300]], [alone, alone], atol=1e-12)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_trees_score_each_coalition_as_they_do_its_mixed_rows(n_outputs):
    rng = np.random.default_rng(0)
    X = rng.integers(5, size=(400, 6)) * [1.0, 1, 1, 1, 1, 0]
    settings = {"verbosity": -1, "min_data_in_leaf": 3}
    text = lightgbm.train(settings, lightgbm.Dataset(X, rng.normal(size=400)), 9).model_to_string()
    none = np.arange(0)
    weights = rng.normal(size=(3, n_outputs))
    leaf = Trees(np.array([-1]), none, 0.0 * none, none.reshape(0, 2), np.ones(1), weights[:1])
    rows, background = X[:30] + rng.choice([0, 0.5], (30, 6)), X[30:37]
    for trees in leaf, joined([leaf, from_lightgbm(text, weights)]):
        found, expected = (pairing_of(term)(rows, background) for term in (trees, trees.__call__))
        for coalition in rng.random((20, 6)) < 0.5:
            assert_allclose(found(coalition), expected(coalition), atol=1e-12)


def test_balanced_orders_put_each_of_three_leading_columns_in_the_middle_equally():
    importance = np.r_[np.full(17, 1e-6), 1, 1, 1]
    orders = shapley._balanced_orders(importance, 9, np.random.default_rng(0))
    assert (np.sort(orders, axis=1) == np.arange(20)).all()
    assert sorted(order[order > 16][1] for order in orders) == [17] * 3 + [18] * 3 + [19] * 3


def test_a_linear_regressor_has_the_textbook_contributions():
    X = np.random.default_rng(0).normal(size=(60, 20))
    model = lupi.PlainRegressor().fit(X, X @ np.arange(20))
    result = lupi.explain(model, X)
    assert_allclose(result.contributions, (X - X.mean(axis=0)) * np.ravel(model.coef_), atol=1e-9)
    assert (result.scale, result.exact) == ("number", False)


def test_a_users_pipeline_is_given_raw_cells():
    table = patients(40)
    X = table[["age", "dose", "town"]]
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression(max_iter=999)).fit(X, table["outcome"])
    result = lupi.explain(model, table[:3], background=X[3:9], positive="ill")
    expected = enumerated(lambda rows: model.predict_proba(rows)[:, 0], X[:3], X[3:9])
    assert_allclose(result.contributions, expected, atol=1e-12)


def test_a_large_background_is_stood_for_by_rows_of_the_same_mean(wide):
    model, X = wide
    with pytest.warns(Note, match="100 stand for all"):
        result = lupi.explain(model, X.iloc[0].to_dict(), background=X)
    assert result.baseline == pytest.approx(model.predict_proba(X)[:, 1].mean(), abs=0.002)
    assert "Contribution" in result.to_text()
    assert "Baseline" in result._repr_html_()


def test_what_is_needed_is_asked_for(wide):
    with pytest.raises(ValueError, match=r"5 rows cannot stand.*background="):
        lupi.explain(wide[0], wide[1][:5])
    with pytest.warns(Note, match=r"the last class, 'mid'.*pass positive="):
        lupi.explain(lupi.load(FOLDER / "format-1/auto.lupi"), synthetic("frame")[0])
    with pytest.raises(ValueError, match="knows no table's columns"):
        lupi.explain(lupi.load(FOLDER / "format-1/lir.lupi"), "rows.csv")
