"""Awkward data gives a sound model or a clear error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from lupi import (
    HiddenInformationWarning,
    LIRClassifier,
    LIRRPRClassifier,
    PlainClassifier,
    RPRClassifier,
)
from tests.reference import LOSSES, coefficients, make_problem, objective

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

KINDS = {
    "plain": PlainClassifier(),
    "lir": LIRClassifier(coupling=1),
    "lir_above_1": LIRClassifier(coupling=2),
    "rpr": RPRClassifier(),
    "both": LIRRPRClassifier(),
}


@pytest.fixture(params=[(kind, loss) for kind in KINDS for loss in LOSSES], ids="-".join)
def model(request):
    return clone(KINDS[request.param[0]]).set_params(loss=request.param[1])


@pytest.fixture(params=[(200, 6, 3), (40, 90, 3)], ids=["tall", "wide"])
def data(request):
    return make_problem(*request.param)


def test_constant_and_duplicate_columns(model, data):
    X, y, H = data
    # Two copies of a column share its coefficient, which is one copy scaled by sqrt(2).
    expected = clone(model).fit(np.sqrt(2) * X, y, hidden=H).objective_
    X = np.column_stack([X, X, np.full(len(y), 1e7 / 3), np.zeros(len(y))])
    model.fit(X, y, hidden=np.column_stack([H, np.full(len(y), 0.1)]))
    assert model.objective_ == pytest.approx(expected, rel=3e-3)
    assert_allclose(model.coef_[0, -2:], 0, atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_scales_that_differ_by_a_million(model, data, container):
    X, y, H = data
    scale = np.where(np.arange(X.shape[1]) < 2, 1e6, 1.0)
    if "hidden_transformer" in model.get_params():
        model.set_params(hidden_transformer=None)
    # A column scaled by 1e3 is already all but unpenalized.
    expected = clone(model).fit(X * np.sqrt(scale), y, hidden=H).objective_
    model.fit(container(X * scale), y, hidden=H)
    reached = objective(model, coefficients(model), X * scale, y, H)
    assert reached == pytest.approx(expected, rel=3e-3)
    assert reached == pytest.approx(model.objective_, rel=1e-6)


def test_columns_far_from_the_origin(model, data):
    X, y, H = data
    expected = clone(model).fit(X, y, hidden=H).objective_
    assert model.fit(X + 1e8, y, hidden=H).objective_ == pytest.approx(expected, rel=3e-3)


def test_separable_data_with_almost_no_penalty(model):
    X, y, H = make_problem(100, 3, 2)
    X[:, 0] = 5 * y + 0.1 * X[:, 0]
    assert model.set_params(alpha=1e-6).fit(X, y, hidden=H + 9 * y[:, None]).score(X, y) == 1


def test_no_information_in_x_gives_the_larger_class(model):
    _, y, H = make_problem(50, 2, 2)
    y = np.arange(50) % 5 > 0
    assert model.fit(np.ones((50, 2)), y, hidden=H).predict([[1, 1]]) == [True]


def test_a_class_with_one_row(model):
    X, y, H = make_problem(60, 4, 2)
    H[:, 0] = 3 * y
    y[0], X[0], H[0] = 7, 9.0, 9.0
    assert model.fit(X, y, hidden=H).predict(X[:1]) == [7]
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("loss", LOSSES)
def test_pairs_without_hidden_rows_of_both_classes_are_plain(loss):
    X, _, H = make_problem(60, 4, 2)
    y = np.arange(60) % 4
    H[y < 2] = np.nan
    with pytest.warns(HiddenInformationWarning, match="5 of 6"):
        lir = LIRClassifier(loss=loss).fit(X, y, hidden=H)
    with pytest.warns(HiddenInformationWarning, match="1 of 6"):
        rpr = RPRClassifier(loss=loss).fit(X, y, hidden=H)
    plain = PlainClassifier(loss=loss).fit(X, y)
    assert_allclose(lir.coef_[:5], plain.coef_[:5])
    assert_allclose(rpr.coef_[0], plain.coef_[0])
    assert not lir.hidden_coef_[:5].any()


def test_stopping_short_warns(model):
    X, y, H = make_problem(200, 6, 3)
    if model.loss == "squared" and not model._has_secondary:
        pytest.skip("one step solves it")
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        model.set_params(max_iter=1, tol=1e-10).fit(X, y, hidden=H)
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize("scale", [1e-12, 1e12, 1e60])
def test_any_scale_that_the_penalty_matches(model, data, scale):
    X, y, H = data
    expected = clone(model).fit(X, y, hidden=H).objective_
    model.set_params(alpha=scale**2).fit(scale * X, y, hidden=H)
    assert model.objective_ == pytest.approx(expected, rel=3e-3)


def test_overflow_is_an_error_and_leaves_no_model(model):
    X, y, H = make_problem(30, 3, 2)
    model.fit(X, y, hidden=H)
    with pytest.raises(ValueError, match="Standardize"):
        model.fit(X * 1e200, y, hidden=H)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("parameter", ["kernel", "hidden_kernel"])
def test_a_kernel_too_large_for_memory_is_refused(parameter):
    X, y, H = make_problem(1_000_000, 1, 1)
    with pytest.raises(MemoryError, match=r"1,000,000 rows needs about [\d,.]+ GB.*Nystroem"):
        LIRClassifier(**{parameter: "rbf"}).fit(X, y, hidden=H)


def test_an_indefinite_kernel_is_refused():
    X, y, _ = make_problem(30, 3, 1)
    with pytest.raises(ValueError, match="positive semi-definite"):
        PlainClassifier(kernel=lambda A, B: np.tanh(A @ B.T)).fit(X, y)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("container", [np.asfortranarray, sparse.csr_array])
def test_large_float32_input_equals_its_float64_copy(loss, container):
    X, y, H = make_problem(2000, 300, 2)
    X = (X * (X > 1)).astype(np.float32)
    model = LIRClassifier(loss=loss, alpha=100, tol=1e-6)
    expected = clone(model).fit(X.astype(float), y, hidden=H).objective_
    assert model.fit(container(X), y, hidden=H).objective_ == pytest.approx(expected, rel=2e-6)
