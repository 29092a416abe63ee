import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from lupi import AutoClassifier, AutoRegressor, load, save
from lupi.auto import members, rows
from lupi.messages import Doubt, Note


def problem(n_rows, n_columns=20, seed=0):
    """X, y, and the mean of y given X, which explains half of its variance."""
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(n_rows, n_columns)), rng.normal(size=n_columns)
    mean = X @ coef / np.linalg.norm(coef)
    return X, mean + rng.normal(size=n_rows), mean


def plain(X, y):
    return AutoRegressor(use_hidden=False).fit(X, y)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([AutoRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(2))
def test_hidden_columns_help_and_unlabelled_rows_help_more(seed):
    X, y, mean = problem(2280, seed=seed)
    hidden = (mean + y) / 2
    labels = np.where(np.arange(280) < 60, y[:280], np.nan)
    models = [
        plain(X[:60], y[:60]),
        AutoRegressor().fit(X[:60], y[:60], hidden=mean[:60]),
        AutoRegressor().fit(X[:280], labels, hidden=hidden[:280]),
    ]
    without, labelled, pooled = (model.score(X[280:], y[280:]) for model in models)
    assert min(labelled, pooled) > without + 0.04
    summary = models[2].summary()
    assert list(summary.columns) == ["student", "uses_hidden", "weight", "rmse"]
    assert summary["rmse"].between(0.8, 1.5).all()


def test_trees_take_over_where_they_are_better_and_are_saved(tmp_path):
    X, noise, _ = problem(2700, 6)
    y = 50 + 3 * np.sign(X[:, 0] * X[:, 1]) + np.sin(4 * X[:, 2]) + noise / 3
    model = plain(X[:700], y[:700])
    peer = HistGradientBoostingRegressor(random_state=0).fit(X[:700], y[:700])
    assert model.score(X[700:], y[700:]) > peer.score(X[700:], y[700:]) - 0.02
    save(model, tmp_path / "model.lupi")
    loaded = load(tmp_path / "model.lupi")
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.summary().equals(model.summary())


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover(level):
    covered = []
    for seed in range(12):
        X, y, mean = problem(600, 5, seed)
        model = AutoRegressor().fit(X[:100], y[:100], hidden=mean[:100])
        low, high = model.predict_interval(X[100:], level).T
        covered.append(np.mean((low <= y[100:]) & (y[100:] <= high)))
    assert np.mean(covered) == pytest.approx(level, abs=0.035)


def test_intervals_that_cannot_be_given():
    X, y, _ = problem(30)
    model = plain(X, y)
    with pytest.warns(Doubt, match="at most 30/31"):
        assert np.isinf(model.predict_interval(X, 0.99)).all()
    for level in (0, 90, np.nan, "0.9"):
        with pytest.raises(ValueError, match="level"):
            model.predict_interval(X, level)
    with pytest.raises(ValueError, match="no intervals"):
        AutoClassifier(use_hidden=False).fit(X, y > 0).predictor_.interval(X, 0.9)


@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
def test_integer_weights_equal_repeated_rows():
    X, y, mean = problem(80)
    weight = np.random.default_rng(0).integers(4, size=80)
    each = np.repeat(np.arange(80), weight)
    weighted = AutoRegressor().fit(X, y, hidden=mean, sample_weight=weight)
    repeated = AutoRegressor().fit(X[each], y[each], hidden=mean[each])
    assert_allclose(weighted.predict_interval(X), repeated.predict_interval(X), atol=1e-6)


@pytest.mark.parametrize(("unit", "origin"), [(1e9, 0), (1e-9, 0), (1e-200, 0), (1, 1e6)])
def test_the_unit_does_not_matter(unit, origin):
    X, y, mean = problem(100)
    usual, other = (AutoRegressor().fit(X, each, hidden=mean) for each in (y, unit * y + origin))
    assert_allclose(
        (other.predict_interval(X) - origin) / unit, usual.predict_interval(X), atol=1e-5
    )


def test_a_constant_target():
    X, _, mean = problem(40)
    with pytest.warns(Note, match="0.1 in every labelled row"):
        model = AutoRegressor().fit(X, np.full(40, 0.1), hidden=mean)
    assert_array_equal(model.predict_interval(X), 0.1)


@pytest.mark.parametrize(("value", "said"), [(1e6, "read as unlabelled"), (60.0, "winsorizes")])
def test_a_mistyped_value_does_not_decide_the_model(value, said):
    X, y, _ = problem(1200, 5)
    typed = np.r_[value, y[1:200]]
    with pytest.warns(Note, match=said):
        model = plain(X[:200], typed)
    assert model.score(X[200:], y[200:]) > plain(X[:200], y[:200]).score(X[200:], y[200:]) - 0.05


@pytest.mark.filterwarnings("ignore::lupi.messages.Note")
@pytest.mark.parametrize("skew", [np.exp, lambda y: np.maximum(y - 1.5, 0)])
def test_a_skewed_target_keeps_its_mean(skew):
    X, y, _ = problem(3000, 5)
    y = skew(y * 0.8)
    predicted = plain(X[:1000], y[:1000]).predict(X[1000:])
    assert predicted.mean() == pytest.approx(y[:1000].mean(), rel=0.15)
    assert r2_score(y[1000:], predicted) > 0.15


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("seed", range(30))
def test_awkward_small_tables_give_a_sound_model(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed % 3 == 0:
        monkeypatch.setattr(members, "_MANY_ROWS", 20)
        monkeypatch.setattr(members, "_KERNEL_ROWS", 40)
    n_rows = rng.choice([2, 3, 8, 30, 90])
    y = rng.normal(size=n_rows).round(rng.choice([-2, 0, 5]))
    X = rng.normal(size=(n_rows, rng.choice([1, 3]))).round(rng.choice([-2, 0, 5]))
    hidden = np.column_stack([y + rng.normal(size=n_rows) / 5, np.ones(n_rows)])
    hidden[rng.uniform(size=n_rows) < rng.choice([0, 0.5, 0.9])] = np.nan
    y[2:][rng.uniform(size=n_rows - 2) < rng.choice([0, 0.6])] = np.nan
    groups = rng.integers(rng.choice([1, 2, 9]), size=n_rows) if seed % 2 else None
    weight = rng.lognormal(sigma=rng.choice([0, 3]), size=n_rows)
    model = AutoRegressor().fit(X, y, hidden=hidden, groups=groups, sample_weight=weight)
    assert np.abs(model.predict(X)).max() <= 2 * np.nanmax(np.abs(y))
    assert np.isfinite(model.predict_interval(X, 0.5)).all()


@pytest.mark.parametrize("make", [AutoRegressor, AutoClassifier])
def test_one_fold_of_many_rows_judges_as_well_as_all(make, monkeypatch):
    X, noise, _ = problem(2600, 4)
    mean = np.sign(X[:, 0] * X[:, 1]) + X[:, 2]
    y = mean + noise / 2 if make is AutoRegressor else mean + noise / 2 > 0
    usual = make().fit(X[:600], y[:600], hidden=mean[:600])
    monkeypatch.setattr(rows, "_ONE_FOLD_ROWS", 600)
    monkeypatch.setattr(rows, "_OF_EACH_CLASS", 50)
    quick = make().fit(X[:600], y[:600], hidden=mean[:600])
    assert quick.score(X[600:], y[600:]) == pytest.approx(usual.score(X[600:], y[600:]), abs=0.03)
    assert not quick.summary().equals(usual.summary())


def test_a_teacher_does_not_cost_what_only_the_visible_columns_know():
    gains = []
    for seed in range(4):
        X, y, _ = problem(1100, 5, seed)
        other = np.random.default_rng(seed + 9).normal(size=1100)
        y = y + other
        model = AutoRegressor().fit(X[:100], y[:100], hidden=other[:100])
        assert model.summary()["uses_hidden"].any()
        gains.append(
            model.score(X[100:], y[100:]) - plain(X[:100], y[:100]).score(X[100:], y[100:])
        )
    assert np.mean(gains) > -0.003


def test_a_saved_model_holds_no_word_of_the_hidden_text(tmp_path):
    X, y, _ = problem(120, 3)
    rng = np.random.default_rng(0)
    words = np.array([f"zq{letter}word" for letter in "abcdefghijkl"])
    notes = [" ".join(rng.choice(words[6:] if high else words[:6], 6)) for high in y > 0]
    with pytest.warns(Note, match="'note'.*text"):
        model = AutoRegressor().fit(X, y, hidden=pd.DataFrame({"note": notes}))
    assert model.summary()["uses_hidden"].any()
    save(model, tmp_path / "model.lupi")
    with zipfile.ZipFile(tmp_path / "model.lupi") as archive:
        parts = [archive.read(name) for name in archive.namelist()]
    for content in (*parts, pickle.dumps(model)):
        assert not any(w.encode(code) in content for w in words for code in ("utf-8", "utf-32-le"))
