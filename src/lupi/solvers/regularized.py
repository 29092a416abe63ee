"""The plain objective with the loss inequality term, the relationship term, both or neither."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lupi.solvers import hinge_dual, newton
from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.design import LinearScores
from lupi.solvers.intercept import hinge_midpoint
from lupi.solvers.losses import HINGE, HUBER, LOGISTIC, SQUARED, MarginLoss, losses_and_slopes
from lupi.solvers.newton import Solution
from lupi.solvers.newton_step import ALWAYS_FACTOR
from lupi.solvers.relationship import Covariances, Ties, WithRelationship
from lupi.solvers.stacked import Stacked, StackedObjective, minimize_each
from lupi.solvers.terms import Loss, Terms

_ASCENT_ITERATIONS = 5  # Ascent that takes longer has met bad conditioning.
_START_GAP = 0.1  # The gap is a loose bound: at this one, further steps would barely move a start.
_START_ITERATIONS = 1000  # For the convex problem that a descent starts from.
_STACKED_ITERATIONS = 200  # A small problem that takes longer needs the safeguards.
_ROWS_PER_COEFFICIENT, _SAMPLE_ITERATIONS = 100, 15  # Of a sample that gives a start.
_SMOOTH_SHARPNESS = 1.0  # The one kink of smooth losses, where they are equal, can start sharper.
_SQUARED_SHARPNESS = 50.0
_NEAR_SHARPNESS = 3.0  # A start from a sample is so near that its kinks can be sharper at once.
OUTLIER = 10.0  # Under Huber's loss, the distance of a y from 0 beyond which it is an outlier.


@dataclass(frozen=True)
class Objective:
    """`rows` on the scores of `design`, with its penalty and, if given, the relationship term."""

    design: LinearScores
    rows: MarginLoss
    covariances: Covariances | None = None
    rpr_coupling: float = 0.0

    @property
    def convex_rows(self) -> Loss:
        """Everything that depends on the scores, less the concave part of a coupling above 1."""
        if self.covariances is None:
            return self.rows
        squash = self.rows.kind == LOGISTIC
        return WithRelationship(
            self.rows, self.covariances, self.rows.y, self.rpr_coupling, squash=squash
        )

    @property
    def suits_ascent(self) -> bool:
        width, n_rows = len(self.design.penalty), self.design.n_rows
        if self.rows.kind != HINGE:
            return False
        if self.covariances is None:
            return width > min(ALWAYS_FACTOR, n_rows / 4)
        return width > ALWAYS_FACTOR >= self.covariances.width

    @cached_property
    def ties(self) -> Ties | None:
        if self.covariances is None:
            return None
        return Ties(
            self.covariances, self.design.primary, self.design.penalty[0], self.rpr_coupling
        )

    def concave_part(self, scores: Floats) -> tuple[float, Floats]:
        """-(coupling - 1) x the observed rows' primary losses, and its slopes in their scores."""
        rows = self.rows
        losses, slopes = losses_and_slopes(rows.kind, rows.y, scores[0])
        factor = min(1 - rows.coupling, 0.0) * rows.weight * rows.has_hidden
        return float(factor @ losses), factor * slopes

    def value(self, theta: Floats, scores: Floats) -> float:
        value = self.convex_rows(scores, self.rows.first_multipliers(), 1.0).exact
        if self.rows.coupling > 1:
            value += self.concave_part(scores)[0]
        return value + 0.5 * float(self.design.penalty @ theta**2)


def solve(
    objective: Objective, *, tol: float, max_iter: int, start: Solution | None = None
) -> Solution:
    """The optimum of a convex objective. For the others, a descent from their convex relative.

    That descent ignores `start`, so that the local optimum reached does not depend on it.
    """
    rows = objective.rows
    if rows.kind == HUBER and (sizes := np.abs(rows.y)).max() > OUTLIER:
        # Outliers add a constant to the objective, which must not buy a looser solution.
        tol *= float((rows.weight @ np.minimum(sizes, OUTLIER)) / (rows.weight @ sizes))
    squashed = rows.kind == LOGISTIC and objective.covariances is not None
    if (start is None or squashed) and (rough := _from_a_sample(objective)):
        return _minimize(objective, objective.convex_rows, tol, max_iter, rough, _NEAR_SHARPNESS)
    if not squashed and rows.coupling <= 1:
        solution = _minimize(objective, objective.convex_rows, tol, max_iter, start)
        return _centre_intercepts(objective, solution) if rows.kind == HINGE else solution
    relative = replace(
        objective,
        rows=rows.with_coupling(min(rows.coupling, 1.0)),
        covariances=None if squashed else objective.covariances,
    )
    if rows.coupling > 1:
        return _descend(
            objective, solve(relative, tol=tol, max_iter=_START_ITERATIONS), tol, max_iter
        )
    start = solve(relative, tol=_START_GAP, max_iter=_START_ITERATIONS)
    return _minimize(objective, objective.convex_rows, tol, max_iter, start)


def _from_a_sample(objective: Objective) -> Solution | None:
    """A start for a tall logistic problem: the solution on a sample of its rows.

    It saves the first half of the Newton steps. It is None if the rows are too few to thin out.
    """
    design, rows = objective.design, objective.rows
    size = _ROWS_PER_COEFFICIENT * max(len(design.penalty), 30)
    if rows.kind != LOGISTIC or rows.coupling > 1 or design.n_rows < 5 * size:
        return None
    # Multiples of the golden ratio spread evenly, and fall in with no period of the rows' order.
    some = np.unique((np.arange(size) * (5**0.5 - 1) / 2 % 1 * design.n_rows).astype(np.intp))
    weight = rows.weight[some] * (rows.weight.sum() / rows.weight[some].sum())
    seen, y = np.flatnonzero(rows.has_hidden[some]), rows.y[some]
    if any(len(part) - abs(part.sum()) < size / 30 for part in [y, y[seen]][: rows.n_scores]):
        return None  # A class is too rare for a sample to show it.
    sample = Objective(
        design.on(some, weight),
        MarginLoss("logistic", y, weight, seen, rows.hidden_weight, rows.coupling),
        objective.covariances and objective.covariances.on(some, weight),
        objective.rpr_coupling,
    )
    found = solve(sample, tol=_START_GAP, max_iter=_SAMPLE_ITERATIONS)
    if not found.converged:
        return None
    theta = design.coefficients_from(sample.design, found.theta)
    return replace(found, theta=theta, scores=design.scores(theta))


def solve_each(
    stack: Stacked,
    settings: StackedObjective,
    *,
    tol: float,
    max_iter: int,
    start: tuple[Floats, Floats] | None,
) -> tuple[Floats, Floats, Floats, Indices]:
    """`solve` for a stack, with an LIR coupling of at most 1. The result is `minimize_each`'s."""
    squashed = settings.kind == LOGISTIC and settings.rpr_coupling
    if start is None or squashed:
        theta = np.zeros(stack.values.shape[:2])
        multipliers = np.full((len(theta), 2, stack.y.shape[1]), 0.5 * (settings.kind != HINGE))
    else:
        theta, multipliers = (np.where(np.isfinite(part), part, 0.0) for part in start)
    if squashed:
        relative = settings._replace(rpr_coupling=0.0)
        minimize_each(stack, relative, theta, multipliers, _START_GAP, _STACKED_ITERATIONS)
    limit = min(max_iter, _STACKED_ITERATIONS)
    objectives, n_iter = minimize_each(stack, settings, theta, multipliers, tol, limit)
    if settings.kind == HINGE:
        for b in np.flatnonzero(n_iter >= 0):
            some, split = slice(stack.sizes[b]), stack.split
            y, weight, seen = stack.y[b, some], stack.weight[b, some], stack.has_hidden[b, some]
            terms = y[:, None] * stack.values[b, :, some].T * theta[b]
            shorts = 1 - terms[:, :split].sum(axis=1), 1 - terms[:, split:].sum(axis=1)
            shift, hidden_shift = _midpoints(
                y, weight, seen, settings.hidden_weight, settings.lir_coupling, *shorts
            )
            theta[b, split - 1] += shift
            theta[b, -1] += hidden_shift
        objectives = minimize_each(stack, settings, theta, multipliers, tol, 0)[0]
    return theta, multipliers, objectives, n_iter


def _minimize(
    objective: Objective,
    loss: Loss,
    tol: float,
    max_iter: int,
    start: Solution | None,
    sharpness: float = _SMOOTH_SHARPNESS,
) -> Solution:
    """Newton's method, after a try of coordinate ascent where Newton steps are dear."""
    design, rows, spent = objective.design, objective.rows, 0
    if objective.suits_ascent:
        rounds = min(_ASCENT_ITERATIONS, max_iter)
        start = hinge_dual.ascend(
            design, rows, loss, objective.ties, tol=tol, max_iter=rounds, start=start
        )
        if start.converged or start.n_iter == max_iter:
            return start
        spent = start.n_iter
    first = {} if rows.kind == HINGE else {"sharpness": sharpness}
    if rows.kind == SQUARED:  # Its curvature, of which 1 - coupling is always left, steadies steps.
        first["sharpness"] = max(_SMOOTH_SHARPNESS, _SQUARED_SHARPNESS * (1 - rows.coupling))
    solution = newton.minimize(
        design, loss, tol=tol, max_iter=max_iter - spent, start=start, **first
    )
    return replace(solution, n_iter=spent + solution.n_iter) if spent else solution


@dataclass(frozen=True)
class _Tilted:
    """A loss plus a linear function of the primary scores."""

    loss: Loss
    offset: float
    slopes: Floats
    quadratic: bool = False

    def first_multipliers(self) -> Floats:
        return self.loss.first_multipliers()

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        terms = self.loss(scores, multipliers, sharpness)
        terms.slopes[0] += self.slopes
        terms.shift(self.offset + self.slopes @ scores[0])
        return terms


def _descend(objective: Objective, start: Solution, tol: float, max_iter: int) -> Solution:
    """The convex-concave procedure: minimize an upper bound that touches at the current point.

    It creeps where the concave part nearly cancels the convex one, so each move is extended for
    as long as the objective falls. The point is stationary when its own bound has nothing to gain.
    """
    point = replace(start, objective=objective.value(start.theta, start.scores))
    for n_iter in range(1, max_iter + 1):
        value, slopes = objective.concave_part(point.scores)
        bound = _Tilted(objective.convex_rows, value - slopes @ point.scores[0], slopes)
        moved = _minimize(objective, bound, tol / 10, _START_ITERATIONS, point)
        if not moved.objective < point.objective * (1 - tol / 100):
            return replace(point, n_iter=n_iter, converged=moved.converged)
        step, change = moved.theta - point.theta, moved.scores - point.scores
        point = replace(moved, objective=objective.value(moved.theta, moved.scores))
        for length in 0.5 * 2.0 ** np.arange(10):
            theta, scores = moved.theta + length * step, moved.scores + length * change
            if not (value := objective.value(theta, scores)) < point.objective:
                break
            point = replace(moved, theta=theta, scores=scores, objective=value)
    return replace(point, n_iter=max_iter, converged=False)


def _centre_intercepts(objective: Objective, solution: Solution) -> Solution:
    """Move each intercept to the middle of its best values. The relationship term ignores it."""
    rows, theta, scores = objective.rows, solution.theta.copy(), solution.scores.copy()
    short, hidden_short = rows.margin - rows.y * scores[0], 1 - rows.y * scores[-1]
    shift, hidden_shift = _midpoints(
        rows.y, rows.weight, rows.has_hidden, rows.hidden_weight, rows.coupling, short, hidden_short
    )
    theta[objective.design.split - 1] += shift
    scores[0] += shift
    theta[-1] += hidden_shift
    scores[-1] += hidden_shift * rows.has_hidden
    return replace(solution, theta=theta, scores=scores, objective=objective.value(theta, scores))


def _midpoints(
    y: Floats,
    weight: Floats,
    seen: np.ndarray,
    eta: float,
    k: float,
    short: Floats,
    hidden_short: Floats,
) -> tuple[float, float]:
    """The shifts of the two intercepts, given how far f and g fall short of their margins."""
    if not seen.any():
        return hinge_midpoint(y, short, weight), 0.0
    # With B fixed, A + k [B - A]+ is (1 - k) [short]+ + k [short - B]+ and a constant.
    extra, hidden_short = k * weight[seen], hidden_short[seen]
    shift = hinge_midpoint(
        np.concatenate([y, y[seen]]),
        np.concatenate([short, short[seen] - np.maximum(hidden_short, 0)]),
        np.concatenate([weight * (1 - k * seen), extra]),
    )
    return shift, hinge_midpoint(
        np.tile(y[seen], 2),
        np.concatenate([hidden_short, hidden_short - np.maximum(short - y * shift, 0)[seen]]),
        np.concatenate([eta * weight[seen], extra]),
    )
