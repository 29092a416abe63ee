"""The plain model, LIR and RPR against CVXPY and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.base import clone, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVC

from lupi import (
    LIRClassifier,
    LIRRegressor,
    LIRRPRClassifier,
    PlainClassifier,
    PlainRegressor,
    RPRClassifier,
    RPRRegressor,
)
from lupi.solvers import newton
from tests.reference import LOSSES, coefficients, make_problem, objective, optimum, root

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

AS_GIVEN = {"hidden_transformer": None}
CONVEX = [
    *(PlainClassifier(loss=loss, alpha=0.5) for loss in LOSSES),
    *(
        LIRClassifier(loss=loss, alpha=2, coupling=k, hidden_weight=eta, **AS_GIVEN)
        for loss in LOSSES
        for k, eta in [(0.5, 1), (1, 0.3)]
    ),
    *(RPRClassifier(loss=loss, coupling=2, **AS_GIVEN) for loss in LOSSES[:3]),
    *(LIRRPRClassifier(loss=loss, hidden_alpha=5, **AS_GIVEN) for loss in LOSSES[:3]),
    *(PlainRegressor(loss=loss, alpha=0.5, threshold=0.5) for loss in ("squared", "huber")),
    LIRRegressor(alpha=2, hidden_alpha=5, **AS_GIVEN),
    LIRRegressor(loss="huber", coupling=1, hidden_weight=0.3, **AS_GIVEN),
    *(RPRRegressor(loss=loss, coupling=2, **AS_GIVEN) for loss in ("squared", "huber")),
]
RBF = {"relationship_kernel": "rbf", "relationship_gamma": 0.1, **AS_GIVEN}
POLY = {"relationship_kernel": "poly", "relationship_gamma": 0.2, "relationship_coef0": 1}
ANY_RELATIONSHIP = [
    *(RPRClassifier(loss=loss, coupling=20, **RBF) for loss in LOSSES[:3]),
    RPRClassifier(relationship_degree=2, **POLY, **AS_GIVEN),
    LIRRPRClassifier(loss="hinge", rpr_coupling=20, **RBF),
    *(RPRRegressor(loss=loss, coupling=20, **RBF) for loss in ("squared", "huber")),
]
NOT_CONVEX = [
    *(LIRClassifier(loss=loss, coupling=3, **AS_GIVEN) for loss in LOSSES),
    RPRClassifier(loss="logistic", coupling=5, **AS_GIVEN),
    RPRClassifier(loss="logistic", coupling=50, **RBF),
    LIRRegressor(loss="huber", coupling=3, **AS_GIVEN),
    LIRRPRClassifier(loss="logistic", **AS_GIVEN),
    LIRRPRClassifier(loss="logistic", lir_coupling=2, **AS_GIVEN),
    LIRRPRClassifier(loss="hinge", lir_coupling=2, **AS_GIVEN),
]


def name(value):
    return f"{type(value).__name__}-{value.loss}" if hasattr(value, "loss") else None


def assert_optimal(model, X, y, H, container=np.asarray):
    best = optimum(model, X, y, H)
    for tol, allowed in [(1e-4, 1e-4), (1e-8, 1e-6)]:
        fitted = clone(model).set_params(tol=tol).fit(container(X), y, hidden=H)
        reached = objective(fitted, coefficients(fitted), X, y, H)
        assert reached == pytest.approx(best, rel=allowed)
        assert fitted.objective_ == pytest.approx(reached, rel=1e-7)


@pytest.mark.parametrize("model", CONVEX, ids=name)
@pytest.mark.parametrize("shape", [(150, 6, 3), (30, 80, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize("missing", [0, 0.4])
def test_convex_objectives_reach_the_optimum(model, shape, missing):
    assert_optimal(model, *make_problem(*shape, missing=missing, numeric=is_regressor(model)))


@pytest.mark.parametrize("model", ANY_RELATIONSHIP, ids=name)
@pytest.mark.parametrize("width", [6, 300])
def test_any_relationship_reaches_the_optimum(model, width):
    X, y, H = make_problem(60, width, 3, missing=0.2, numeric=is_regressor(model))
    assert_optimal(model, X * (np.abs(X) > 1), y, H, sparse.csr_array)


@pytest.mark.parametrize("model", CONVEX, ids=name)
def test_large_sparse_problems_reach_the_optimum(model):
    X, y, H = make_problem(300, 400, 3, missing=0.2, numeric=is_regressor(model))
    X[np.abs(X) < 2.4] = 0
    assert_optimal(model, X, y, H, sparse.csr_array)


@pytest.mark.parametrize("model", [m for m in CONVEX if m.loss == "hinge"], ids=name)
def test_coordinate_ascent_alone_solves_wide_hinge_problems(model, monkeypatch):
    monkeypatch.delattr("lupi.solvers.newton.minimize")
    X, y, H = make_problem(300, 1500, 3, missing=0.2)
    X[np.abs(X) < 2.4] = 0
    fitted = clone(model).set_params(alpha=30).fit(sparse.csr_array(X), y, hidden=H)
    assert fitted.objective_ == pytest.approx(optimum(fitted, X, y, H), rel=1e-4)


@pytest.mark.parametrize(("n_rows", "alpha"), [(400, 1e3), (2101, 1e4)])
def test_rows_set_aside_do_not_let_the_intercept_run_away(n_rows, alpha):
    X, y, H = make_problem(n_rows, 300, 3, missing=0.2)  # Many rows are shuffled in runs.
    X[np.abs(X) < 2.7] = 0
    model = LIRClassifier(loss="hinge", alpha=alpha, hidden_alpha=10, **AS_GIVEN)
    assert_optimal(model, X, y, H, sparse.csr_array)
    assert clone(model).fit(sparse.csr_array(X), y, hidden=H).n_iter_ <= 2


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_a_sampled_hessian_reaches_the_optimum(loss):
    X, y, H = make_problem(2500, 4, 2, missing=0.2)
    X[:, 0] = 50 * (np.arange(len(y)) % 997 == 1)  # A sample of rows misses this column.
    assert_optimal(LIRClassifier(loss=loss, coupling=1, **AS_GIVEN), X, y, H)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [PlainClassifier(), LIRRPRClassifier(loss="logistic")], ids=name)
def test_a_start_from_a_sample_saves_steps_and_changes_no_result(model, container, monkeypatch):
    X, y, H = make_problem(15_000, 4, 2, missing=0.2)
    X, weight = container(X + 5), np.arange(len(y)) % 3 + 1
    steps, minimize = [], newton.minimize

    def counted(design, *arguments, **options):
        """`n_iter_` leaves out the steps of the convex problem from which RPR starts."""
        solution = minimize(design, *arguments, **options)
        steps.append(solution.n_iter * (design.n_rows == len(y)))
        return solution

    monkeypatch.setattr(newton, "minimize", counted)
    quick = clone(model).fit(X, y, hidden=H, sample_weight=weight)
    steps_from_a_sample, steps[:] = sum(steps), []
    monkeypatch.setattr("lupi.solvers.regularized._ROWS_PER_COEFFICIENT", len(y))
    slow = clone(model).fit(X, y, hidden=H, sample_weight=weight)
    assert quick.objective_ == pytest.approx(slow.objective_, rel=1e-4)
    assert steps_from_a_sample < sum(steps)


def test_a_reused_factor_reaches_the_optimum():
    X, y, _ = make_problem(2500, 40, 1)
    X[:, 0] = 50 * (np.arange(len(y)) % 997 == 1)
    ours, peer = PlainClassifier(alpha=3, tol=1e-12).fit(X, y), clone(PEERS["logistic"]).fit(X, y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-6)


@given(
    st.sampled_from(LOSSES[:3]),
    st.sampled_from([0.01, 1, 100]),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([0, 0.1, 4]),
    st.sampled_from([0, 3]),
    st.sampled_from([2, 20, 50]),
    st.integers(0, 1000),
)
def test_any_parameters_reach_the_optimum(loss, alpha, k, eta, rpr, width, seed):
    model = LIRRPRClassifier(
        loss=loss, alpha=alpha, lir_coupling=k, hidden_weight=eta, rpr_coupling=rpr, **AS_GIVEN
    )
    X, y, H = make_problem(40, width, 3, seed, missing=0.2)
    reached = objective(model, coefficients(model.fit(X, y, hidden=H)), X, y, H)
    assert reached == pytest.approx(optimum(model, X, y, H), rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("model", CONVEX[4:], ids=name)
def test_kernel_objectives_reach_the_optimum(model):
    X, y, H = make_problem(50, 3, 2, missing=0.3, numeric=is_regressor(model))
    seen, mapped = ~np.isnan(H[:, 0]), root(rbf_kernel(X, gamma=0.4))
    kernels, features = {"kernel": "rbf", "gamma": 0.4}, H
    if isinstance(model, LIRClassifier | LIRRegressor):
        kernels |= {"hidden_kernel": "rbf", "hidden_gamma": 0.2}
        features = np.full((len(y), seen.sum()), np.nan)
        features[seen] = root(rbf_kernel(H[seen], gamma=0.2))
    fitted = clone(model).set_params(**kernels).fit(X, y, hidden=H)
    assert fitted.objective_ == pytest.approx(optimum(model, mapped, y, features), rel=1e-4)
    explicit = clone(model).set_params(tol=1e-10).fit(mapped, y, hidden=features)
    fitted.set_params(tol=1e-10).fit(X, y, hidden=H)
    assert_allclose(fitted.predictor_.scores(X), explicit.predictor_.scores(mapped), atol=1e-3)


PEERS = {
    "squared": RidgeClassifier(alpha=1.5),
    "hinge": SVC(C=1 / 3, kernel="linear", tol=1e-9),
    "logistic": LogisticRegression(C=1 / 3, solver="newton-cholesky", tol=1e-12),
}
UNCOUPLED = [
    PlainClassifier(),
    LIRClassifier(coupling=0),
    RPRClassifier(coupling=0),
    LIRRPRClassifier(lir_coupling=0, rpr_coupling=0),
]


@pytest.mark.parametrize("model", UNCOUPLED, ids=name)
@pytest.mark.parametrize("loss", PEERS)
@pytest.mark.parametrize("shape", [(120, 5, 2), (30, 70, 2)], ids=["tall", "wide"])
def test_zero_coupling_equals_scikit_learn(model, loss, shape):
    X, y, H = make_problem(*shape)
    ours = clone(model).set_params(loss=loss, alpha=3, tol=1e-10).fit(X + 2, y, hidden=H)
    peer = clone(PEERS[loss]).fit(X + 2, y)
    assert_allclose(ours.coef_.ravel(), peer.coef_.ravel(), atol=1e-4)
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "poly", lambda A, B: (1 + A @ B.T) ** 2])
def test_kernels_equal_svc_on_new_rows(kernel):
    X, y, _ = make_problem(160, 4, 1)
    ours = PlainClassifier(loss="hinge", kernel=kernel, tol=1e-10).fit(X[:100], y[:100])
    peer = SVC(kernel=kernel, tol=1e-9).fit(X[:100], y[:100])
    assert_allclose(ours.decision_function(X[100:]), peer.decision_function(X[100:]), atol=2e-3)


@pytest.mark.parametrize("model", UNCOUPLED[:2], ids=name)
def test_an_interval_of_intercepts_gives_its_midpoint(model):
    X, _, H = make_problem(20, 2, 2)
    y = np.arange(20) % 2
    ours = (
        clone(model).set_params(loss="hinge", alpha=300, tol=1e-10).fit(X + y[:, None], y, hidden=H)
    )
    peer = SVC(C=1 / 300, kernel="linear", tol=1e-9).fit(X + y[:, None], y)
    assert_allclose(np.abs(peer.dual_coef_), 1 / 300)  # No free multiplier pins the intercept.
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-5)


@pytest.mark.parametrize(
    ("strategy", "peer"), [("ovo", OneVsOneClassifier), ("ovr", OneVsRestClassifier)]
)
def test_several_classes_equal_scikit_learn(strategy, peer):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), rng.integers(0, 5, 600)
    ours = PlainClassifier(alpha=3, multi_class=strategy, tol=1e-12).fit(X[:60], y[:60])
    peer = peer(PEERS["logistic"]).fit(X[:60], y[:60])
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-6)
    assert_array_equal(ours.predict_proba(X).argmax(axis=1), peer.predict(X))


@pytest.mark.filterwarnings("ignore::lupi.HiddenInformationWarning")
@pytest.mark.parametrize(
    ("model", "width"),
    [
        *((model, 3) for model in CONVEX + NOT_CONVEX[4:6] if not is_regressor(model)),
        (LIRRPRClassifier(loss="logistic", multi_class="ovr"), 3),
        (LIRRPRClassifier(kernel="rbf", hidden_kernel="rbf", **RBF), 3),
        (LIRClassifier(), 80),
    ],
    ids=name,
)
def test_small_pairs_together_equal_each_alone(model, width, monkeypatch):
    X, _, H = make_problem(50, width, 2, missing=0.3)
    rng = np.random.default_rng(0)
    y, weight = rng.permutation(np.repeat(range(5), [1, 4, 10, 15, 20])), rng.uniform(0.5, 2, 50)
    H[y < 2] = np.nan
    model = clone(model).set_params(tol=1e-10)
    with monkeypatch.context() as patch:
        patch.delattr("lupi.solvers.newton.minimize")
        together = clone(model).fit(X, y, hidden=H, sample_weight=weight)
    monkeypatch.setattr("lupi.methods.regularized._MANY_CLASSES", 6)
    alone = model.fit(X, y, hidden=H, sample_weight=weight)
    assert together.objective_ == pytest.approx(alone.objective_, rel=1e-8)
    assert together.n_iter_.shape == alone.n_iter_.shape
    assert_allclose(together.predictor_.scores(X), alone.predictor_.scores(X), atol=1e-3)
    for part in ("hidden_coef_", "hidden_intercept_"):
        assert_allclose(getattr(together, part, 0), getattr(alone, part, 0), atol=1e-3)


def test_large_pairs_and_unsolved_ones_go_to_the_general_solver(monkeypatch):
    X, _, H = make_problem(7000, 3, 2)
    y = np.minimum(np.arange(7000) // 8, 5)
    monkeypatch.setattr("lupi.solvers.regularized._STACKED_ITERATIONS", 8)
    model = LIRClassifier(tol=1e-9)
    mixed = clone(model).fit(sparse.csr_array(X), y, hidden=H)
    monkeypatch.setattr("lupi.methods.regularized._MANY_CLASSES", 7)
    assert_allclose(mixed.coef_, model.fit(X, y, hidden=H).coef_, atol=1e-3)


@pytest.mark.parametrize("model", NOT_CONVEX, ids=name)
def test_other_objectives_descend_to_a_stationary_point(model):
    X, y, H = make_problem(80, 4, 2, missing=0.2, numeric=is_regressor(model))
    final = clone(model).set_params(tol=1e-9).fit(X, y, hidden=H)
    assert final.objective_ == pytest.approx(objective(final, coefficients(final), X, y, H))

    with pytest.warns(ConvergenceWarning):
        path = [
            clone(final).set_params(max_iter=n).fit(X, y, hidden=H).objective_ for n in (1, 2, 3, 5)
        ]
    assert np.all(np.diff([*path, final.objective_]) <= 1e-8 * final.objective_)

    theta = coefficients(final)
    nearby = optimize.minimize(
        lambda point: objective(final, point, X, y, H),
        theta,
        method="Powell",
        bounds=optimize.Bounds(theta - 1e-3, theta + 1e-3),
    )
    assert nearby.fun > final.objective_ * (1 - 1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_coupling_above_one_improves_on_its_start(loss):
    X, y, H = make_problem(80, 4, 2)
    model = LIRClassifier(loss=loss, coupling=3, **AS_GIVEN)
    start = clone(model).set_params(coupling=1).fit(X, y, hidden=H)
    assert model.fit(X, y, hidden=H).objective_ < objective(model, coefficients(start), X, y, H)


def test_include_primary_puts_x_before_h():
    X, y, H = make_problem(60, 4, 2, missing=0.3)
    both = np.hstack([np.where(np.isnan(H[:, :1]), np.nan, X), H])
    ours = LIRClassifier(include_primary=True, **AS_GIVEN).fit(X, y, hidden=H)
    assert_allclose(
        coefficients(ours), coefficients(LIRClassifier(**AS_GIVEN).fit(X, y, hidden=both))
    )


@pytest.mark.parametrize("columns", [["b"], [1], [-2], [False, True, False]])
def test_columns_play_the_part_that_they_are_given(columns):
    X, y, H = make_problem(60, 4, 3)
    H[::3, 1] = np.nan
    frame = pd.DataFrame(H, columns=list("abc"))
    as_feature = LIRRPRClassifier(feature_columns=columns, label_columns=[]).fit(X, y, hidden=frame)
    assert_allclose(as_feature.coef_, LIRClassifier(loss="squared").fit(X, y, hidden=H[:, 1]).coef_)
    as_label = LIRRPRClassifier(feature_columns=[], label_columns=columns).fit(X, y, hidden=frame)
    assert_allclose(as_label.coef_, RPRClassifier().fit(X, y, hidden=H[:, 1]).coef_)


def test_an_unknown_column_is_named():
    X, y, H = make_problem(30, 2, 2)
    with pytest.raises(ValueError, match="label_columns names 'size'"):
        LIRRPRClassifier(label_columns=["size"]).fit(X, y, hidden=H)
