import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from lupi.core.data import TrainingData
from lupi.core.subjects import find_subjects


def visits(spread=0.3, sizes=None, seed=0):
    """Measurements and labels of subjects in random order, and each row's subject."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 8, 60) if sizes is None else sizes
    subject = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(sizes), 8))[subject] + spread * rng.normal(size=(len(subject), 8))
    return pd.DataFrame(X).add_prefix("x"), rng.integers(2, size=len(sizes))[subject], subject


def search(X, y, hidden=None, unused=None, **how):
    return find_subjects(TrainingData.of(X, y, hidden, **how), unused)


@pytest.mark.parametrize("n_columns", [4, 8])
@pytest.mark.parametrize("effect", [lambda X: X[:, 1] ** 2, lambda X: X[:, 0] * X[:, 1]])
def test_a_smooth_effect_without_noise_is_not_taken_for_subjects(n_columns, effect):
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(160, n_columns))
        assert find_subjects(TrainingData.of(X, effect(X), task="regression")) is None


@pytest.mark.parametrize("side", ["visible", "hidden", "unused"])
@pytest.mark.parametrize("spell", [lambda k: k + 1000, lambda k: f"v{7 * k % 61}"])
@pytest.mark.parametrize("spread", [0.3, 0.8])
def test_the_column_is_found_wherever_it_stands(side, spell, spread):
    X, y, subject = visits(spread)
    X["age"] = np.random.default_rng(1).integers(20, 60, len(y))
    column = {"c": np.array([spell(k) for k in subject])}
    found = {
        "visible": lambda: search(X.assign(**column), y),
        "hidden": lambda: search(X, y, pd.DataFrame(column)),
        "unused": lambda: search(X, y, unused=column),
    }[side]()
    assert (found.column, found.side) == ("c", side)
    assert adjusted_rand_score(subject, found.groups) == 1
    assert ("not learnt from" in str(found.note())) == (side == "visible")
    assert "the 60 subjects in 'c'" in str(found.note())


def test_a_name_or_a_panel_shows_subjects_that_share_only_their_label():
    X, y, subject = visits(spread=100.0, sizes=[4] * 60)
    assert search(X.assign(patient_id=subject), y).column == "patient_id"
    visit = pd.Series(subject).groupby(subject).cumcount()
    assert search(X.assign(c=subject, visit=visit), y).column == "c"


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_the_column_is_found_in_the_middle_of_a_wide_table(form):
    X, y, subject = visits()
    rng = np.random.default_rng(0)
    wide = X.to_numpy() @ rng.normal(size=(8, 300))
    wide[:, ::2] = wide[:, ::2] > 0
    wide[:, 151] = subject
    assert search(form(wide), y).column == 151


def test_a_row_without_an_identifier_is_its_own_subject():
    X, y, subject = visits()
    groups = search(X.assign(c=np.where(np.arange(len(y)) < 9, np.nan, subject)), y).groups
    assert (np.bincount(groups)[groups[:9]] == 1).all()
    assert adjusted_rand_score(subject[9:], groups[9:]) == 1


@pytest.mark.parametrize("sizes", [[2] * 100, [20] * 15, [4] * 700, None])
def test_clusters_show_subjects_without_their_column(sizes):
    X, y, subject = visits(0.15, sizes)
    found = search(X.to_numpy(), np.where(np.arange(len(y)) % 3, y, np.nan))
    assert (found.column, found.side) == (None, None)
    assert (pd.Series(found.groups).groupby(subject).nunique() == 1).mean() > 0.98
    assert found.groups.max() > subject.max() / 2


def test_a_constant_measurement_groups_but_is_no_identifier():
    X, y, subject = visits()
    found = search(X.assign(height=np.random.default_rng(1).normal(170, 9, 60)[subject]), y)
    assert found.column is None
    assert adjusted_rand_score(subject, found.groups) == 1


@pytest.mark.parametrize("seed", range(10))
def test_ages_towns_and_kinds_are_no_subjects(seed):
    rng = np.random.default_rng(seed)
    age, kind, town = (rng.integers(n, size=400) for n in (40, 3, 25))
    X = pd.DataFrame(age[:, None] / 5 + 9 * np.eye(3, 6)[kind] + rng.normal(size=(400, 6)))
    place = rng.normal(size=(25, 3))[town]
    X = X.add_prefix("x").assign(age=age, c=town.astype(str), east=place[:, 0], north=place[:, 1])
    X["subject"] = rng.choice(list("abcdefghijklmnop"), 400)
    y = age / 10 + 2 * place[:, 2] + rng.normal(size=400)
    assert search(X, y > 2) is None
    assert search(X, y, task="regression") is None


@pytest.mark.parametrize(
    "X",
    [
        np.zeros((40, 5)),
        np.full((40, 5), np.nan),
        np.ones((40, 2, 2)),
        sparse.eye_array(40, format="csr"),
        pd.DataFrame({"a": [[1], [2]] * 20, "b": pd.array([None] * 40, "Int64"), "c": pd.NaT}),
    ],
    ids=["constant", "empty", "bags", "sparse", "odd cells"],
)
def test_tables_with_nothing_to_measure(X):
    assert search(X, np.arange(40) % 2) is None


def test_no_alarm_on_real_tables_without_groups(shared_data):
    paths = [*shared_data.glob("tables/*/about.json"), *shared_data.glob("regression/*/about.json")]
    assert len(paths) > 10
    for path in paths:
        about = json.loads(path.read_text(encoding="utf-8"))
        if not about["group"]:
            table = pd.read_csv(path.with_name(about["file"]))
            table = table.sample(min(len(table), 1000), random_state=0)
            y, hidden = table.pop(about["target"]), table[about["hidden"]]
            task = about.get("task", "classification")
            assert search(table.drop(columns=hidden.columns), y, hidden, task=task) is None, path
