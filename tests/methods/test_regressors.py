"""What a numeric target brings: units, outliers and skew. The optima are in test_regularized.py."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

from lupi import (
    DistillationRegressor,
    HiddenInformationWarning,
    LIRRegressor,
    PlainRegressor,
    RPRRegressor,
    load,
    save,
)
from tests.reference import make_problem

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*there is no teacher")

FAMILY = [PlainRegressor, LIRRegressor, RPRRegressor]
HUBER = [kind(loss="huber") for kind in FAMILY]
MODELS = [*(kind() for kind in FAMILY), *HUBER, LIRRegressor(kernel="rbf"), DistillationRegressor()]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize("shape", [(120, 5, 2), (30, 70, 2)], ids=["tall", "wide"])
def test_zero_coupling_equals_ridge(shape):
    X, y, H = make_problem(*shape, numeric=True)
    peer = Ridge(1.5).fit(X + 2, y)
    for model in (PlainRegressor(), LIRRegressor(coupling=0), RPRRegressor(coupling=0)):
        model.set_params(alpha=3).fit(X + 2, y, hidden=H)
        assert_allclose(model.coef_, peer.coef_)
        assert model.coef_.shape == peer.coef_.shape
        assert_allclose(model.intercept_, peer.intercept_)
        assert np.ndim(model.intercept_) == 0


@pytest.mark.parametrize(("unit", "origin"), [(1e9, 0), (1e-9, 0), (1e-200, 0), (-1, 1e9)])
def test_the_unit_of_y_changes_nothing(model, unit, origin):
    X, y, H = make_problem(60, 4, 2, numeric=True)
    expected = clone(model).fit(X, y, hidden=H).predict(X)
    predicted = model.fit(X, origin + unit * y, hidden=H).predict(X)
    assert_allclose((predicted - origin) / unit, expected, atol=1e-4)


@pytest.mark.parametrize("value", [0.0, 0.1, -3e12])
def test_a_constant_target_is_predicted(model, value):
    X, _, H = make_problem(30, 4, 2)
    assert_array_equal(model.fit(X, np.full(30, value), hidden=H).predict(X + 1), value)


@pytest.mark.parametrize("model", HUBER, ids=repr)
@pytest.mark.parametrize("size", [1e3, 1e9, 1e37])
def test_hubers_loss_shrugs_off_outliers(model, size):
    X, y, H = make_problem(200, 4, 2, numeric=True)
    clean = clone(model).fit(X[3:], y[3:], hidden=H[3:])
    y[:3] = size, size, -size
    assert_allclose(clone(model).fit(X, y, hidden=H).coef_, clean.coef_, atol=0.25)


@pytest.mark.parametrize("kind", [*FAMILY, DistillationRegressor])
def test_the_squared_loss_names_outliers(kind):
    X, y, H = make_problem(200, 4, 2, numeric=True)
    y[:3] = 99999
    with pytest.warns(UserWarning, match="decide a least-squares model") as caught:
        kind().fit(X, y, hidden=H)
    assert "such as 99999," in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("skew", [np.exp, lambda z: np.maximum(z - 0.5, 0)])
def test_a_skewed_target_is_followed(model, skew):
    X, _, _ = make_problem(400, 4, 2)
    z = X[:, 0] + 0.3 * X[:, 3]
    model.fit(X[:200, :3], skew(z[:200]), hidden=z[:200])
    assert model.score(X[200:, :3], skew(z[200:])) > 0.3


def test_a_saved_model_predicts_the_same(model, tmp_path):
    X, y, H = make_problem(40, 4, 2, numeric=True)
    save(model.fit(X, y, hidden=H), tmp_path / "model.lupi")
    loaded = load(tmp_path / "model.lupi")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert getattr(loaded, "threshold_", None) == getattr(model, "threshold_", None)


def test_distillation_equals_its_steps_written_out():
    X, y, H = make_problem(50, 4, 2, numeric=True)
    y[30:], H[25:30], H[45:] = np.nan, np.nan, np.nan
    both = np.c_[X, H]
    held_out = cross_val_predict(Ridge(2), both[:25], y[:25], cv=LeaveOneOut())
    unlabelled = Ridge(2).fit(both[:25], y[:25]).predict(both[30:45])
    expected = Ridge(1.5).fit(X[:45], np.r_[0.3 * y[:25] + 0.7 * held_out, y[25:30], unlabelled])
    model = DistillationRegressor(
        imitation=0.7, n_folds=25, alpha=3, hidden_alpha=4, hidden_transformer=None
    )
    assert_allclose(model.fit(X, y, hidden=H).predict(X), expected.predict(X))


@pytest.mark.parametrize(
    ("teacher", "student"),
    [
        (XGBRegressor(n_estimators=20), XGBRegressor(n_estimators=20, enable_categorical=True)),
        (make_pipeline(StandardScaler(), SVR()), HistGradientBoostingRegressor(max_iter=30)),
        (KNeighborsRegressor(), XGBRegressor(n_estimators=20, enable_categorical=True)),
    ],
)
def test_any_regressors_on_a_raw_frame(teacher, student):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=400), "ward": rng.choice(["a", "b"], 400)})
    y = X["size"] + 2 * (X["ward"] == "a")
    X = X.astype({"ward": "category"}).assign(size=X["size"].mask(X.index % 20 == 0))
    model = DistillationRegressor(teacher, student)
    model.fit(X[:300], y[:300].mask(X.index[:300] >= 60), hidden=y[:300] + rng.normal(0, 0.2, 300))
    assert model.score(X[300:], y[300:]) > 0.8
    assert_array_equal(model.predict(X), model.student_.predict(X))


def test_no_labelled_row_has_hidden_information():
    X, y, H = make_problem(50, 4, 2, numeric=True)
    y[30:], H[:30] = np.nan, np.nan
    with pytest.warns(HiddenInformationWarning, match="no teacher"):
        model = DistillationRegressor().fit(X, y, hidden=H)
    assert_allclose(model.predict(X), PlainRegressor().fit(X[:30], y[:30]).predict(X))
