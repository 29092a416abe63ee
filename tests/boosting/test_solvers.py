from dataclasses import replace
from functools import cache
from itertools import islice, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import softmax

from lupi import BagBoostingClassifier
from lupi.boosting import lbfgs, updates
from lupi.boosting.ensemble import boost
from lupi.boosting.linear import LinearProblem
from lupi.boosting.objectives import CONVEX, RowLosses
from lupi.predictors.hidden.design import PartedRows
from lupi.predictors.hidden.learners import SiteScores
from lupi.predictors.hidden.parts import Parts
from lupi.predictors.hidden.sums import LOSSES
from tests.boosting.problems import (
    SAMPLER,
    bag_design,
    combinations,
    hide,
    make_bags,
    random_design,
    random_problem,
    tied_problem,
    zeros,
)

cp = pytest.importorskip("cvxpy")

modes = pytest.mark.parametrize("sequential", [False, True], ids=["parallel", "sequential"])


@cache
def bag_problem(loss, alpha=0.0, sizes=(2, 14), **settings):
    bags, y, flags = make_bags(20, sizes)
    model = BagBoostingClassifier(**settings).fit(bags, y, hidden=hide(flags))
    design = bag_design(model, bags, hide(flags))
    return LinearProblem(design, RowLosses(loss, design.parts, y, SAMPLER), np.ones(20), alpha)


def tied_bag_problem(loss, alpha=0.0):
    return bag_problem(loss, alpha, (4, 7), hidden_structure="tree", grid_width=2, pooling="mean")


@modes
@pytest.mark.parametrize("make", [random_problem, bag_problem, tied_problem, tied_bag_problem])
@pytest.mark.parametrize(("alpha", "rate", "eps"), [(0, 1, 0), (0, 0.5, 0.1), (2.0, 1, 0)])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_update_keeps_its_promise(loss, alpha, rate, eps, make, sequential):
    problem = make(loss, alpha)
    path = updates.steps(
        problem, zeros(problem), sequential=sequential, learning_rate=rate, smoothing=eps
    )
    for (before, _), (after, promised) in pairwise(islice(path, 12)):
        assert promised < 0
        assert after.value - before.value <= promised + 1e-9
        assert not sequential or np.count_nonzero(after.coef - before.coef) == 1


@pytest.mark.parametrize("make", [random_problem, bag_problem, tied_problem, tied_bag_problem])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_tree_keeps_its_promise(loss, make):
    problem = make(loss)
    ensemble = SiteScores(problem.design, loss, SAMPLER, 3)
    objective = RowLosses(loss, ensemble.parts, problem.objective.y, SAMPLER)
    before, sites = problem.at(zeros(problem)).value, set()
    for tree, after, promised in islice(boost(ensemble, objective, problem.weights, 2, 1.0), 12):
        assert promised < 0
        assert after - before <= promised + 1e-9
        before = after
        sites.add(tree.site)
    assert max(sites) > 0


@modes
@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("loss", LOSSES)
def test_updates_reach_the_lbfgs_objective(loss, alpha, sequential):
    # Labels that depend on h: on pure noise the unpenalized joint model has no finite optimum.
    design, rng = random_design(n_rows=300, sizes=(2,), n_inputs=1), np.random.default_rng(1)
    design = replace(design, features=np.array([[-1.0], [1.0]]))
    h = rng.random(300) < design.parts.probs.toarray()[:, 1]
    y = design.inputs[:, 0] + 3 * (h - 0.5) > rng.logistic(size=300)
    problem = LinearProblem(design, RowLosses(loss, design.parts, y, SAMPLER), np.ones(300), alpha)
    best = lbfgs.minimize(problem, zeros(problem), 1e-14, 500)[1][-1]
    path = updates.steps(
        problem, zeros(problem), sequential=sequential, learning_rate=1.0, smoothing=1e-8
    )
    assert any(abs(point.value - best) < 1e-8 for point, _ in islice(path, 20_000))


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize("loss", CONVEX)
def test_tol_bounds_the_distance_from_the_cvxpy_optimum(loss, tol):
    problem = random_problem(loss, alpha=0.1, n_rows=20)
    coef, terms = cp.Variable((5, 3)), []
    for row, true in enumerate(problem.objective.y):
        q, phi = combinations(problem.design, row)
        margins = phi @ coef @ (np.eye(3) - np.eye(3)[:, [true]])
        own = cp.log_sum_exp(margins, axis=1)
        if loss == "exponential":
            own = cp.sum(cp.exp(margins), axis=1) - 1
        terms.append(problem.weights[row] * q @ own)
    optimum = cp.Problem(cp.Minimize(sum(terms) + 0.05 * cp.sum_squares(coef[1:]))).solve(
        "CLARABEL"
    )
    _, history, converged = lbfgs.minimize(problem, zeros(problem), tol, 500)
    assert converged
    assert -1e-7 < history[-1] / optimum - 1 < tol + 1e-7


def test_sequential_exponential_step_is_adaboost():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 3))
    sign = np.where(x.sum(axis=1) + rng.normal(size=80) > 0, 1, -1)
    stumps = np.hstack([np.where(x > cut, 1.0, -1.0) for cut in (-0.5, 0, 0.5)])
    design = PartedRows(stumps, np.zeros((0, 0)), Parts.none(80))
    objective = RowLosses("exponential", design.parts, (sign + 1) // 2, SAMPLER)
    problem = LinearProblem(design, objective, np.ones(80), 0.0)
    path = updates.steps(problem, zeros(problem), sequential=True, learning_rate=1, smoothing=0)

    learners, votes = np.column_stack([np.ones(80), stumps]), np.zeros(10)
    for point, _ in islice(path, 20):
        assert_allclose(point.coef[:, 1] - point.coef[:, 0], votes, atol=1e-12)
        errors = softmax(-sign * (learners @ votes)) @ (learners != sign[:, None])
        best = np.abs(errors - 0.5).argmax()
        votes[best] += np.log((1 - errors[best]) / errors[best]) / 2


@pytest.mark.parametrize("alpha", [0.0, 1.5])
@pytest.mark.parametrize("loss", [*CONVEX, "mixture"])
def test_moments_match_and_divergence_is_dual(loss, alpha):
    problem = random_problem(loss, alpha)
    coef, history, _ = lbfgs.minimize(problem, zeros(problem), 1e-18, 500)
    divergence, residual = 0.0, np.zeros(coef.shape)
    for row, (true, w) in enumerate(zip(problem.objective.y, problem.weights, strict=True)):
        q, phi = combinations(problem.design, row)
        s = phi @ coef
        p = np.exp(s - s[:, [true]]) if loss == "exponential" else softmax(s, axis=1)
        if loss == "mixture":
            q = q * p[:, true] / (q @ p[:, true])
        divergence += w * q @ (p * np.log(p) - p + 1).sum(axis=1)
        residual += w * (q * phi.T) @ (p - p.sum(axis=1, keepdims=True) * np.eye(3)[true])
    assert_allclose(residual, -problem.alpha * coef, atol=1e-6)
    if loss in CONVEX and not alpha:
        assert divergence == pytest.approx(2 * problem.weights.sum() - history[-1], abs=1e-6)


def test_penalized_step_equals_a_bracketed_root():
    rng = np.random.default_rng(0)
    up, down = 10 ** rng.uniform(-8, 6, (2, 200)) * (rng.random((2, 200)) < 0.8)
    coef = rng.normal(size=200)
    steps = updates.penalized_step(up, down, 4.0, coef, 0.01)
    for step, *case in zip(steps, up, down, coef, strict=True):

        def slope(d, up, down, coef):
            return up * np.exp(4 * d) - down * np.exp(-4 * d) + 0.01 * (coef + d)

        assert step == pytest.approx(brentq(slope, -7.5, 7.5, args=tuple(case)), abs=1e-9)
