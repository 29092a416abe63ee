import numpy as np
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from lupi import LIRClassifier, PlainClassifier, RPRClassifier
from lupi.core.data import TrainingData
from lupi.model_selection.cross_fitting import CrossFitted
from lupi.model_selection.splits import tuning_splits
from lupi.model_selection.tuning import tune
from tests.assessment.helpers import Spy, late_problem, margin_problem, messy_table


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
@pytest.mark.parametrize("seed", range(3))
def test_the_choice_is_that_of_grid_search(scoring, seed):
    X, y, _ = margin_problem(seed=seed)
    data, alphas = TrainingData.of(X, y), [1000.0, 30.0, 1.0, 0.03]
    tuned = tune(
        PlainClassifier(tol=1e-9), data, grid={"alpha": alphas}, scoring=scoring, encode=False
    )
    search = GridSearchCV(
        LogisticRegression(tol=1e-9, max_iter=1000),
        {"C": [1 / alpha for alpha in alphas]},
        scoring=scoring,
        cv=tuning_splits(data, 3, 0),
    ).fit(X, y)
    assert tuned.params["alpha"] == pytest.approx(1 / search.best_params_["C"])
    np.testing.assert_allclose(tuned.estimator.coef_, search.best_estimator_.coef_, atol=2e-3)


def test_folds_in_parallel_make_the_same_choice():
    data = TrainingData.of(*margin_problem())
    with parallel_config(backend="threading"):
        in_parallel = tune(RPRClassifier(), data, n_jobs=2)
    assert in_parallel.params == tune(RPRClassifier(), data).params


def test_parameters_that_the_user_fixed_are_not_tuned():
    data = TrainingData.of(*margin_problem())
    tuned = tune(RPRClassifier(alpha=7.0), data)
    assert (list(tuned.params), tuned.estimator.alpha) == (["coupling"], 7.0)
    assert list(tune(RPRClassifier(), data, fixed=["coupling"]).params) == ["alpha"]


def test_raw_frames_are_encoded_and_unlabelled_rows_left_out():
    X, y, hidden = messy_table(n_classes=3)
    tuned = tune(LIRClassifier(), TrainingData.of(X, y, hidden), grid={"alpha": [10.0, 1.0]})
    assert tuned.n_left_out == y.isna().sum() > 0
    assert set(tuned.estimator.predict(tuned.transform(X))) == {"a", "b", "c"}


def test_an_estimator_that_takes_everything_gets_everything(monkeypatch):
    monkeypatch.setattr(Spy, "fits", [])
    X, y, hidden = messy_table()
    tuned = tune(Spy(), TrainingData.of(X, y, hidden, groups=np.arange(len(y)) // 3))
    (fit,) = Spy.fits
    assert (tuned.encoder, tuned.n_left_out) == (None, 0)
    assert fit["X"].equals(X.reset_index(drop=True))
    assert fit["y"].tolist() == y.tolist()
    assert len(set(fit["groups"])) == 30


def test_tuning_by_group_does_not_reward_memory():
    # The rows of a group are copies, so only folds that part them favour the deep tree.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5))
    y = X[:, 0] + rng.normal(size=200) > 0
    groups = np.repeat(np.arange(200), 4)

    def depth(**columns):
        data = TrainingData.of(X[groups], y[groups], **columns)
        grid = {"max_depth": [1, None]}
        return tune(DecisionTreeClassifier(), data, grid=grid, scoring="accuracy").params[
            "max_depth"
        ]

    assert (depth(), depth(groups=groups)) == (None, 1)


def test_sparse_columns_stay_sparse():
    X, y, _ = margin_problem()
    assert tune(PlainClassifier(), TrainingData.of(sparse.coo_array(X), y)).encoder is None


def test_too_few_rows_to_hold_out_keep_the_defaults():
    data = TrainingData.of([[0.0], [1.0], [2.0]], ["a", "a", "b"])
    tuned = tune(PlainClassifier(), data)
    assert (tuned.params, tuned.estimator.alpha) == ({}, 1.0)
    tuned = tune(PlainClassifier(loss="squared"), data, scoring="log_loss")
    assert (np.diff(CrossFitted(tuned, data, 0).predictor().probabilities(data.X)[:, 1]) > 0).all()


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_numbers_are_tuned_as_by_grid_search_in_any_unit(unit):
    X, y, _ = late_problem(100)
    data, grid = TrainingData.of(X, unit * y, task="regression"), {"alpha": [1e4, 30.0, 0.01]}
    cv = tuning_splits(data, 3, 0)
    search = GridSearchCV(Ridge(), grid, scoring="neg_mean_squared_error", cv=cv).fit(X, y)
    assert tune(Ridge(), data, grid=grid, encode=False).params == search.best_params_
    assert search.best_params_ == {"alpha": 30.0}
