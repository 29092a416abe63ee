"""What SVM+ and SVM-2K do beyond reaching their optimum on small problems."""

import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from lupi import HiddenInformationWarning, SVM2KClassifier, SVMPlusClassifier

RBF = {"kernel": "rbf", "gamma": 1 / 50, "hidden_kernel": "rbf", "hidden_gamma": 1 / 10}
MODELS = [SVMPlusClassifier(), SVMPlusClassifier(loss="squared_hinge"), SVM2KClassifier()]


def problem(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 50))
    score, noise = X.sum(axis=1) / np.sqrt(50), 0.5 * rng.normal(size=n_rows)
    y = np.sign(score + noise)
    telling = np.c_[np.abs(score), noise] + 0.1 * rng.normal(size=(n_rows, 2))
    return X, y, np.c_[telling, rng.normal(size=(n_rows, 8))]


@pytest.mark.parametrize("tol", [1e-3, 1e-4, 1e-8])
def test_collapse_is_reported_and_the_advice_works(tol):
    X, y, H = problem(1000)
    with pytest.warns(HiddenInformationWarning, match=r"w = 0.*slack_penalty=2"):
        model = SVMPlusClassifier(tol=tol).fit(X, y, hidden=H)
    assert model.objective_ == pytest.approx(1000, rel=tol)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert model.set_params(slack_penalty=2).fit(X, y, hidden=H).score(X, y) > 0.8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [100, 600])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_model_is_feasible_and_has_the_objective(loss, n_rows):
    X, y, H = problem(n_rows)
    H[:, 0] = np.maximum(1 - y * X.sum(axis=1) / 4, 0)
    model = SVMPlusClassifier(loss=loss, C=0.5, hidden_alpha=3.0, hidden_transformer=None)
    model.fit(X, y, hidden=H)
    w, v = model.coef_[0], model.hidden_coef_[0]
    g = H @ v + model.hidden_intercept_
    assert (y * model.decision_function(X) + g).min() >= 1 - 1e-10
    assert loss != "hinge" or g.min() >= -1e-10
    slack = g.sum() if loss == "hinge" else g @ g / 2
    assert model.objective_ == pytest.approx(w @ w / 2 + 1.5 * v @ v + 0.5 * slack, rel=1e-10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_small_cache_gives_the_same_model(model, missing):
    X, y, H = problem(700)
    H[: 300 * missing] = np.nan
    model = clone(model).set_params(**RBF, tol=1e-6)
    whole = clone(model).fit(X, y, hidden=H)
    model.set_params(cache_size=1).fit(X, y, hidden=H)
    assert model.objective_ == pytest.approx(whole.objective_, rel=1e-6)
    assert_allclose(model.decision_function(X), whole.decision_function(X), atol=5e-3)


def test_memory_keeps_to_the_cache():
    X, y, H = problem(5000)
    model = SVMPlusClassifier(**RBF, cache_size=10, max_iter=3)
    with pytest.warns(ConvergenceWarning):
        model.fit(X[:700], y[:700], hidden=H[:700])  # Compiling must not count.
    tracemalloc.start()
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y, hidden=H)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 22 * 2**20  # One kernel matrix would be 190 MB.


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_callable_kernels_and_sparse_rows(model):
    X, y, H = problem(120)
    H[::3] = np.nan
    model = clone(model).set_params(tol=1e-9)
    expected = clone(model).set_params(**RBF).fit(X, y, hidden=H).decision_function(X)
    model.set_params(
        kernel=lambda A, B: rbf_kernel(A, B, 1 / 50),
        hidden_kernel=lambda A, B: rbf_kernel(A, B, 0.1),
    )
    model.fit(sparse.csr_array(X), y, hidden=H)
    assert_allclose(model.decision_function(X), expected, atol=1e-4)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::lupi.HiddenInformationWarning")
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_constant_hidden_columns_and_a_distant_origin(model):
    X, y, H = problem(80)
    model = clone(model).set_params(hidden_transformer=None, tol=1e-7)
    near = clone(model).fit(X, y, hidden=0 * H)
    far = model.fit(X + 1e4, y, hidden=0 * H + 5)
    assert far.objective_ == pytest.approx(near.objective_, rel=1e-5)
    assert_allclose(far.decision_function(X + 1e4), near.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_kernel_that_is_not_positive_is_refused(model):
    X, y, H = problem(60)
    with pytest.raises(ValueError, match="positive semi-definite"):
        clone(model).set_params(kernel=lambda A, B: -A @ B.T).fit(X, y, hidden=H)
