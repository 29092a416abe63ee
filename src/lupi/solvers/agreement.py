"""Two classifiers, one in each space, with a cost on the distance between their scores."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from lupi.solvers import newton
from lupi.solvers.arrays import Floats
from lupi.solvers.design import LinearScores
from lupi.solvers.intercept import hinge_midpoint
from lupi.solvers.losses import HINGE, MarginLoss
from lupi.solvers.newton import Solution
from lupi.solvers.terms import Terms


@dataclass(frozen=True)
class Agreement:
    """`rows` plus the sum of cost x [|f - g| - epsilon]+, or without epsilon cost x (f - g)^2.

    `cost` is 0 for a row without g.
    """

    rows: MarginLoss
    cost: Floats
    epsilon: float | None = None

    @property
    def quadratic(self) -> bool:
        return self.rows.quadratic and self.epsilon is None

    def first_multipliers(self) -> Floats:
        own = np.zeros((0 if self.epsilon is None else 1, len(self.cost)))
        return np.concatenate([self.rows.first_multipliers(), own])

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        if self.epsilon is None:
            terms = self.rows(scores, multipliers, sharpness)
            terms.shift(_add_squares(self.cost, scores, terms.slopes, terms.curvature))
            return terms
        terms = self.rows(scores, multipliers[:-1], sharpness)
        new = terms.multipliers = np.concatenate([terms.multipliers, multipliers[-1:]])
        exact, lagrangian, smoothed = _add_tube(
            self.cost, self.epsilon, scores, new[-1], sharpness, terms.slopes, terms.curvature
        )
        terms.exact += exact
        terms.lagrangian += lagrangian
        terms.smoothed += smoothed
        return terms


def solve(
    design: LinearScores, loss: Agreement, *, tol: float, max_iter: int, start: Solution | None
) -> Solution:
    """The optimum, with hinge losses at the middle of their best intercepts."""
    solution = newton.minimize(design, loss, tol=tol, max_iter=max_iter, start=start)
    if loss.rows.kind != HINGE:
        return solution
    theta, scores = solution.theta.copy(), solution.scores.copy()
    apart = loss.epsilon is not None or not loss.cost.any()
    for b, c in [(1, 1), (1, 0), (0, 1)] if apart else [(1, 1)]:
        step = _middle(design, loss, scores, b, c)
        theta[design.split - 1] += b * step
        theta[-1] += c * step
        scores[0] += b * step
        scores[1, design.observed] += c * step
    objective = loss(scores, solution.multipliers, 1.0).exact + design.penalty @ theta**2 / 2
    return replace(solution, theta=theta, scores=scores, objective=objective)


def _middle(design: LinearScores, loss: Agreement, scores: Floats, b: int, c: int) -> float:
    """The middle of the best steps of the two intercepts along (b, c)."""
    rows, seen = loss.rows, design.observed
    y, short = rows.y, 1 - rows.y * scores
    hinges = [(y, short[0], rows.weight)] if b else []
    if c:
        hinges.append((y[seen], short[1, seen], rows.hidden_weight * rows.weight[seen]))
    if b != c and loss.epsilon is not None:
        distance, sign = (scores[0] - scores[1])[seen], np.full(len(y[seen]), c - b)
        hinges.append((sign, distance - loss.epsilon, loss.cost[seen]))
        hinges.append((-sign, -distance - loss.epsilon, loss.cost[seen]))
    return hinge_midpoint(*map(np.concatenate, zip(*hinges, strict=True)))


@njit(cache=True, inline="always")
def _add(i: int, slope: float, bend: float, slopes: Floats, curvature: Floats) -> None:
    """Add the derivatives of a function of f - g."""
    slopes[0, i] += slope
    slopes[1, i] -= slope
    curvature[0, i] += bend
    curvature[1, i] += bend
    curvature[2, i] -= bend


@njit(cache=True)
def _add_squares(cost: Floats, scores: Floats, slopes: Floats, curvature: Floats) -> float:
    value = 0.0
    for i in range(len(cost)):
        distance = scores[0, i] - scores[1, i]
        value += cost[i] * distance**2
        _add(i, 2 * cost[i] * distance, 2 * cost[i], slopes, curvature)
    return value


@njit(cache=True)
def _add_tube(
    cost: Floats,
    epsilon: float,
    scores: Floats,
    multipliers: Floats,
    sharpness: float,
    slopes: Floats,
    curvature: Floats,
) -> tuple[float, float, float]:
    """[|d| - epsilon]+ is the maximum of z d - epsilon |z| over the multiplier z in [-1, 1]."""
    exact = lagrangian = pull_back = 0.0
    for i in range(len(cost)):
        distance = scores[0, i] - scores[1, i]
        pushed = multipliers[i] + sharpness * distance
        free = abs(pushed) - sharpness * epsilon
        size = min(max(free, 0.0), 1.0)
        z = size if pushed > 0 else -size
        exact += cost[i] * max(abs(distance) - epsilon, 0.0)
        lagrangian += cost[i] * (z * distance - epsilon * size)
        pull_back += cost[i] * (z - multipliers[i]) ** 2
        multipliers[i] = z
        _add(i, cost[i] * z, cost[i] * sharpness * (size == free), slopes, curvature)
    return exact, lagrangian, lagrangian - pull_back / (2 * sharpness)
