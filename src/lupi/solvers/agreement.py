"""Two classifiers, one in each space, with a squared cost on the distance between their scores."""

from dataclasses import dataclass, replace

import numpy as np

from lupi.solvers import newton, regularized
from lupi.solvers.arrays import Floats
from lupi.solvers.design import LinearScores
from lupi.solvers.intercept import hinge_midpoint
from lupi.solvers.losses import HINGE, MarginLoss
from lupi.solvers.newton import Solution
from lupi.solvers.terms import Terms


@dataclass(frozen=True)
class Agreement:
    """`rows` plus the sum of cost x (f - g)^2. The cost is 0 for a row without g."""

    rows: MarginLoss
    cost: Floats

    @property
    def quadratic(self) -> bool:
        return self.rows.quadratic

    def first_multipliers(self) -> Floats:
        return self.rows.first_multipliers()

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        terms = self.rows(scores, multipliers, sharpness)
        distance, bend = scores[0] - scores[1], 2 * self.cost
        slope = bend * distance
        terms.shift(slope @ distance / 2)
        terms.slopes[0] += slope
        terms.slopes[1] -= slope
        terms.curvature[:2] += bend
        terms.curvature[2] -= bend
        return terms


def solve(
    design: LinearScores,
    rows: MarginLoss,
    coupling: float,
    *,
    tol: float,
    max_iter: int,
    start: Solution | None,
) -> Solution:
    """The optimum, with hinge losses at the middle of their best intercepts."""
    if design.hidden is None or not coupling:
        apart = regularized.Objective(design, rows)
        return regularized.solve(apart, tol=tol, max_iter=max_iter, start=start)
    loss = Agreement(rows, coupling * rows.weight * rows.has_hidden)
    solution = newton.minimize(design, loss, tol=tol, max_iter=max_iter, start=start)
    if rows.kind != HINGE:
        return solution
    # The distance settles b - c, so the intercepts can only move together.
    weight = rows.weight * [np.ones(design.n_rows), rows.hidden_weight * rows.has_hidden]
    step = hinge_midpoint(
        np.tile(rows.y, 2), np.ravel(1 - rows.y * solution.scores), weight.ravel()
    )
    theta = solution.theta + step * (design.penalty == 0)
    scores = design.scores(theta)
    objective = loss(scores, solution.multipliers, 1.0).exact + design.penalty @ theta**2 / 2
    return replace(solution, theta=theta, scores=scores, objective=objective)
