"""Minimize a loss of linear scores plus a ridge penalty, to a certified relative accuracy.

Kinks are handled by the method of multipliers: Newton steps on a rounded-off loss, whose
multipliers are renewed and whose kinks are sharpened whenever those steps have done their work.
The fixed point is the exact optimum at any sharpness. Newton steps do not mind the columns'
scales, and leave the intercepts unpenalized at no cost.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.design import Design
from lupi.solvers.newton_step import NewtonSystem
from lupi.solvers.terms import Loss, Terms

FIRST_SHARPNESS = 0.5
WARM = 1.0
_SHARPEN = 4.0
_KAPPA = 1.0
_LS = 0.3
_MAX_SHARPNESS = 1e6  # Beyond it, the rounding error of a score shows in its multiplier.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Solution:
    """Where a solver ended. It also serves as the start for a similar problem."""

    theta: Floats
    scores: Floats
    multipliers: Floats
    objective: float
    n_iter: int
    converged: bool


def minimize(
    design: Design, loss: Loss, *, tol: float, max_iter: int, start: Solution | None = None
) -> Solution:
    """Stop when the duality gap is within `tol` of the optimum, or give the best point seen.

    For a loss that is not convex, the same test shows that the point is stationary.
    """
    penalty = design.penalty
    intercepts = np.flatnonzero(penalty == 0)
    system = NewtonSystem(design, intercepts, sample=not loss.quadratic)
    theta = np.zeros(len(penalty)) if start is None else start.theta
    scores = design.scores(theta) if start is None else start.scores
    multipliers, sharpness = loss.first_multipliers(), FIRST_SHARPNESS
    if start is not None and start.multipliers.shape == multipliers.shape:
        multipliers, sharpness = start.multipliers, WARM
    terms = loss(scores, multipliers, sharpness)
    best = Solution(theta, scores, multipliers, math.inf, max_iter, converged=False)
    decrement, steps_unchanged = math.inf, 0

    for n_iter in range(max_iter + 1):
        shrink = penalty * theta
        objective = terms.exact + 0.5 * (shrink @ theta)
        if not math.isfinite(objective):
            break
        if objective < best.objective:
            best = Solution(theta, scores, terms.multipliers, objective, max_iter, converged=False)
        allowed = tol / (1 + tol) * objective
        slack = terms.exact - terms.lagrangian
        if slack > 0.5 * allowed and decrement < _KAPPA * slack:
            multipliers = terms.multipliers
            sharpness = min(sharpness * _SHARPEN, _MAX_SHARPNESS)
            terms = loss(scores, multipliers, sharpness)
            slack = terms.exact - terms.lagrangian
            decrement, steps_unchanged = math.inf, 0
        gradient = design.pull(terms.slopes)
        gradient += shrink
        # Once a step can gain no more than rounding error, what is left of the gradient is noise.
        at_floor = decrement < _ROUNDING * objective
        gap = slack + (0.0 if at_floor else gradient_gap(gradient, theta, penalty, intercepts))
        if gap <= allowed and n_iter:
            return Solution(theta, scores, terms.multipliers, objective, n_iter, converged=True)
        if n_iter == max_iter:
            break

        accuracy = (
            0.1 if not loss.quadratic else min(0.1, 0.3 * math.sqrt(allowed / (gap + allowed)))
        )
        step = system.step(terms, gradient, accuracy)
        decrement = -(gradient @ step)
        if not math.isfinite(decrement):
            return Solution(theta, scores, multipliers, math.nan, n_iter, converged=False)
        line = _Line(
            loss,
            multipliers,
            sharpness,
            scores,
            design.scores(step),
            shrink @ step,
            penalty @ step**2,
        )
        point = line.search(_Point(0.0, terms.smoothed, -decrement, scores, terms))
        theta, scores, terms = theta + point.length * step, point.scores, point.terms
        steps_unchanged += 1
        if point.length < 0.3 or steps_unchanged % 8 == 0:
            system.sample_more()
    return best


def gradient_gap(gradient: Floats, theta: Floats, penalty: Floats, intercepts: Indices) -> float:
    """How far the Lagrangian can lie above its minimum, given its gradient.

    For penalized coefficients this is the Fenchel gap. An intercept's gradient is the residual
    of a dual constraint, and is charged as if the intercept had yet to move by 1 + its own size.
    """
    scaled = np.divide(gradient, penalty, out=np.zeros(len(theta)), where=penalty > 0)
    residuals = sum(abs(gradient[j]) * (1 + abs(theta[j])) for j in intercepts)
    return float(0.5 * (scaled @ gradient) + residuals)


class _Point(NamedTuple):
    length: float
    value: float
    slope: float
    scores: Floats
    terms: Terms


@dataclass(slots=True)
class _Line:
    """The rounded-off objective along a step. It needs no product with the data."""

    loss: Loss
    multipliers: Floats
    sharpness: float
    scores: Floats
    change: Floats
    penalty_slope: float
    penalty_bend: float

    def at(self, length: float) -> _Point:
        scores = self.scores + (self.change if length == 1 else length * self.change)
        terms = self.loss(scores, self.multipliers, self.sharpness)
        value = terms.smoothed + length * (self.penalty_slope + 0.5 * length * self.penalty_bend)
        slope = np.vdot(terms.slopes, self.change) + self.penalty_slope + length * self.penalty_bend
        return _Point(length, value, float(slope), scores, terms)

    def search(self, origin: _Point) -> _Point:
        """A point that is no higher than `origin` and where most of its slope has gone."""
        noise = _ROUNDING * (abs(origin.value) + abs(self.penalty_slope) + self.penalty_bend)
        low, high, length = origin, None, 1.0
        for _ in range(40):
            point = self.at(length)
            lower = point.value <= origin.value + 100 * noise
            if lower and abs(point.slope) <= -_LS * origin.slope + noise:
                return point
            if lower and point.slope < 0:
                low = point
            else:
                high = point
            if high is None:
                left = low.slope / origin.slope
                length /= max(1 - left, 0.25) if left < 1 else 0.25
            else:
                length = _between(low, high)
        return low


def _between(low: _Point, high: _Point) -> float:
    """The minimum of the cubic through two points, kept off the ends of the interval."""
    width = high.length - low.length
    if width <= 0 or not math.isfinite(high.value):
        return low.length + 0.1 * width
    middle = low.slope + high.slope - 3 * (high.value - low.value) / width
    root = math.sqrt(max(middle * middle - low.slope * high.slope, 0.0))
    divisor = high.slope - low.slope + 2 * root
    share = 1 - (high.slope + root - middle) / divisor if divisor > 0 else 0.5
    return low.length + width * min(max(share, 0.02), 0.9)
