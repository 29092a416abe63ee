"""Minimize a loss of linear scores plus a ridge penalty, to a certified relative accuracy.

Kinks are handled by the method of multipliers: Newton steps on a rounded-off loss, whose
multipliers are renewed and whose kinks are sharpened whenever those steps have done their work.
The fixed point is the exact optimum at any sharpness. Newton steps do not mind the columns'
scales, and leave the intercepts unpenalized at no cost.
"""

import math
from dataclasses import dataclass

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.design import Design
from lupi.solvers.line_search import ROUNDING, Line
from lupi.solvers.newton_step import NewtonSystem
from lupi.solvers.terms import Loss, Terms

_WARM_SHARPNESS = 1.0
MAX_SHARPNESS = 1e6  # Beyond it, the rounding error of a score shows in its multiplier.
_LEFT_BY_A_FULL_STEP = 0.03
_NUDGE = 1e-3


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
    design: Design,
    loss: Loss,
    *,
    tol: float,
    max_iter: int,
    start: Solution | None = None,
    sharpness: float = 0.5,
) -> Solution:
    """Stop when the duality gap is within `tol` of the optimum, or give the best point seen.

    For a loss that is not convex, the same test shows that the point is stationary. After an
    overflow the objective is NaN. `sharpness` is that of the kinks at first.
    """
    state = _State(design, loss, start, sharpness)
    best = state.solution(max_iter, converged=False)
    for n_iter in range(max_iter + 1):
        if not math.isfinite(state.objective):
            return state.solution(n_iter, converged=False)
        if state.objective < best.objective:
            best = state.solution(max_iter, converged=False)
        allowed = tol / (1 + tol) * state.objective
        slack, accuracy = state.terms.exact - state.terms.lagrangian, 0.1
        # Until kinks cut a step short, little is left of what the last step could gain.
        left = state.decrement * (1.0 if state.cramped else _LEFT_BY_A_FULL_STEP)
        if slack > max(0.5 * allowed, left):
            guide = state.renew_multipliers()
            gradient = state.gradient(guide)
        else:
            guide, gradient = state.terms, state.gradient(state.terms)
            gap = slack + state.gradient_gap(gradient)
            if gap <= allowed and n_iter:
                return state.solution(n_iter, converged=True)
            if loss.quadratic and gap > allowed:
                accuracy = min(accuracy, 0.3 * math.sqrt(allowed / gap))
        if n_iter < max_iter:
            state.step(guide, gradient, accuracy)
    return best


def gradient_gap(gradient: Floats, theta: Floats, penalty: Floats, intercepts: Indices) -> float:
    """How far the Lagrangian can lie above its minimum, given its gradient.

    For penalized coefficients this is the Fenchel gap. An intercept's gradient is the residual
    of a dual constraint, and is charged as if the intercept had yet to move by 1 + its own size.
    """
    scaled = np.divide(gradient, penalty, out=np.zeros(len(theta)), where=penalty > 0)
    residuals = sum(abs(gradient[j]) * (1 + abs(theta[j])) for j in intercepts)
    return float(0.5 * (scaled @ gradient) + residuals)


class _State:
    """The current point, the current rounding of the kinks, and how the last steps went."""

    def __init__(
        self, design: Design, loss: Loss, start: Solution | None, sharpness: float
    ) -> None:
        self.design, self.loss = design, loss
        self.intercepts = np.flatnonzero(design.penalty == 0)
        self.multipliers, self.sharpness = loss.first_multipliers(), sharpness
        if start is not None and start.multipliers.shape == self.multipliers.shape:
            self.multipliers, self.sharpness = start.multipliers, max(sharpness, _WARM_SHARPNESS)
        theta = np.zeros(len(design.penalty)) if start is None else start.theta
        scores = design.scores(theta) if start is None else start.scores
        self._move(theta, scores, loss(scores, self.multipliers, self.sharpness))
        self.system = NewtonSystem(
            design, self.intercepts, abs(self.objective), sample=not loss.quadratic
        )
        self.decrement = math.inf  # What the last step promised to gain, times 2.
        self.steps_since_renewal = 0
        self.cramped = False  # Whether kinks have ever cut a step short.

    def _move(self, theta: Floats, scores: Floats, terms: Terms) -> None:
        self.theta, self.scores, self.terms = theta, scores, terms
        self.shrink = self.design.penalty * theta
        self.objective = float(terms.exact + 0.5 * (self.shrink @ theta))

    def solution(self, n_iter: int, *, converged: bool) -> Solution:
        multipliers = self.terms.multipliers
        return Solution(self.theta, self.scores, multipliers, self.objective, n_iter, converged)

    def gradient(self, terms: Terms) -> Floats:
        gradient = self.design.pull(terms.slopes)
        gradient += self.shrink
        return gradient

    def gradient_gap(self, gradient: Floats) -> float:
        # Once a step can gain no more than rounding error, the rest of the gradient is noise.
        if self.decrement < ROUNDING * self.objective:
            return 0.0
        return gradient_gap(gradient, self.theta, self.design.penalty, self.intercepts)

    def renew_multipliers(self) -> Terms:
        """Returns the slopes and curvatures by which to take the next step."""
        growth = 3.0 if self.steps_since_renewal <= 3 else 1.5
        sharper = min(growth * self.sharpness, MAX_SHARPNESS)
        forecast = self._forecast(sharper) if self.cramped else None
        self.multipliers, self.sharpness = self.terms.multipliers, sharper
        self.terms = self.loss(self.scores, self.multipliers, sharper)
        self.steps_since_renewal = 0
        return forecast or self.terms

    def _forecast(self, sharper: float) -> Terms:
        """The terms after a renewal, as if no row had left or entered a kink.

        Renewal pushes many rows off their kinks, although the next solution puts nearly all of
        them back. Newton steps that believed it would take them back a few at a time.
        """
        renewed = self.terms.multipliers
        push = (renewed - self.multipliers) * (sharper / self.sharpness)
        unmoved = self.loss(self.scores, renewed - push, sharper)
        nudged = self.loss(self.scores, renewed - (1 - _NUDGE) * push, sharper)
        unmoved.slopes += (nudged.slopes - unmoved.slopes) / _NUDGE
        return unmoved

    def step(self, guide: Terms, gradient: Floats, accuracy: float) -> None:
        step, change = self.system.step(guide, gradient, accuracy)
        slope, bend = float(self.shrink @ step), float(self.design.penalty @ step**2)
        if not math.isfinite(bend):
            self.objective = math.nan
            return
        change = self.design.scores(step) if change is None else change
        line = Line(self.loss, self.multipliers, self.sharpness, change, slope, bend)
        origin = line.point(0.0, self.scores, self.terms)
        point = line.search(origin)

        self.steps_since_renewal += 1
        self.decrement = abs(origin.slope)
        if guide is not self.terms:
            # A forecast that had to be cut short says nothing about how much is left to gain.
            self.decrement = self.decrement if point.length > 0.5 else math.inf
        elif point.length < 0.9:
            self.cramped = True
        if point.length < 0.3 or self.steps_since_renewal % 8 == 0:
            self.system.sample_more()
        self._move(self.theta + point.length * step, point.scores, point.terms)
