import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import lupi
from lupi.auto.selection import Smoother, Teacher, greedy_design


@pytest.mark.parametrize("seed", range(5))
def test_each_row_is_the_best_by_the_definition(seed):
    rng = np.random.default_rng(seed)
    features, noise, importance = rng.normal(size=(30, 6)), *rng.uniform(0.1, 2, (2, 30))
    raw = rng.normal(size=(30, 4))
    left, values, _ = np.linalg.svd(raw - raw.mean(axis=0), full_matrices=False)
    U = left * values
    smoother = U @ np.linalg.solve(U.T @ U + 3 * np.eye(4), U.T) + 1 / 30

    def variance(rows):
        """Of the student's predictions, from the Gaussian process of the teacher's scores."""
        prior = features @ features.T
        observed = prior[np.ix_(rows, rows)] + np.diag(noise[rows])
        posterior = prior - prior[:, rows] @ np.linalg.solve(observed, prior[rows])
        return importance @ np.diag(smoother @ posterior @ smoother.T)

    rows = [0, 1, 2]
    for _ in range(8):
        rows.append(min(set(range(30)) - set(rows), key=lambda row: variance([*rows, row])))
    teacher = Teacher(features, noise, importance)
    chosen = greedy_design(teacher, Smoother(U), np.arange(30) < 3, np.arange(30), 8)
    assert chosen.tolist() == rows[3:]


def table(n_rows=150):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    return X, X[:, :2] + 0.3 * rng.normal(size=(n_rows, 2)), X[:, 0] + X[:, 1]


def test_every_region_without_a_label_gets_one():
    rng = np.random.default_rng(0)
    region = np.repeat(np.arange(6), [200, 20, 20, 20, 20, 20])
    X = 5 * np.eye(6)[region] + 0.2 * rng.normal(size=(300, 6))
    y = np.where(np.arange(300) < 5, X[:, 0], np.nan)
    assert sorted(region[lupi.select(X, y, hidden=X[:, :2], count=5)]) == [1, 2, 3, 4, 5]


def test_rows_near_the_boundary_between_classes_are_preferred():
    X, hidden, score = table(600)
    y = np.where(np.arange(600) < 80, np.where(score > 0, "ill", "well"), None)
    chosen = lupi.select(X, y, hidden=hidden, count=30)
    assert np.abs(score[chosen]).mean() < 0.6 * np.abs(score).mean()


LABELS = {
    "none": lambda score: np.full(len(score), None),
    "one class": lambda score: np.full(len(score), "a", dtype=object),
    "classes": lambda score: np.digitize(score, [-1, 1]).astype(object),
    "each its own": lambda score: score.astype(str).astype(object),
    "numbers": lambda score: (1e9 * score).astype(object),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_labels", [2, 30])
@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_distinct_unlabelled_rows_and_a_longer_list_extends_a_shorter(labels, n_labels):
    X, hidden, score = table(80)
    y = labels(score)
    y[n_labels:], hidden[::3] = None, np.nan
    chosen = lupi.select(X, y, hidden=hidden)
    assert len(set(chosen)) == 20
    assert pd.isna(y[chosen]).all()
    assert lupi.select(X, list(y), hidden=hidden, count=5).tolist() == chosen[:5].tolist()


def test_every_form_of_table_gives_the_same_rows():
    X, hidden, score = table()
    y = np.where(np.arange(150) < 20, score, np.nan)
    expected = lupi.select(X, y, hidden=hidden).tolist()
    index = np.arange(150)[::-1]
    forms = [
        (pd.DataFrame(X, index), pd.Series(y, index), pd.DataFrame(hidden, index)),
        (pl.DataFrame(X), pl.Series(y), pl.DataFrame(hidden)),
        (sparse.csr_array(X), y[:, None], hidden.tolist()),
        (1000 * X + 5, 7 * y, -hidden),
    ]
    for visible, labels, H in forms:
        assert lupi.select(visible, labels, hidden=H).tolist() == expected


def test_any_kind_of_column_and_many_rows_or_columns():
    X, _, score = table(2100)
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(score > 2, "a", None), "empty": np.nan})
    frame["day"] = pd.date_range("2020-01-01", periods=2100)
    remarks = pd.Series(
        [f"the patient said word{k % 40} and then word{k % 53}" for k in range(2100)]
    )
    assert len(set(lupi.select(frame, hidden=remarks))) == 20
    wide = sparse.random_array((60, 900), density=0.05, random_state=0)
    assert len(set(lupi.select(wide))) == len(set(lupi.select(np.ones((30, 1))))) == 20


def test_a_duplicate_of_a_labelled_or_chosen_row_comes_last():
    X, hidden, score = table(40)
    y = np.where(np.arange(80) < 10, np.tile(score, 2), np.nan)
    with pytest.warns(lupi.Note, match="70 rows, and not 99"):
        chosen = lupi.select(np.r_[X, X], y, hidden=np.r_[hidden, hidden], count=99)
    assert sorted(chosen[:30] % 40) == list(range(10, 40))
    assert sorted(chosen) == list(range(10, 80))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"count": 0}, "count= takes a whole number"),
        ({"count": 2.5}, "count= takes a whole number"),
        ({"task": "ranking"}, "task= takes"),
        ({"y": [1, None]}, "each of X's 150 rows"),
        ({"y": np.ones(150)}, "nothing to choose from"),
        ({"y": ["a", "b", None] * 50, "task": "regression"}, "needs numbers"),
        ({"hidden": np.ones(3)}, "hidden has 3 rows"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        lupi.select(table()[0], **given)
