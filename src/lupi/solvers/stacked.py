"""Many small problems, each solved in turn by one compiled call.

Twenty classes make 190 pairs, and tuning makes as many fits. On a few hundred rows `newton` spends
its time in calls, not in arithmetic. These are its steps and its stopping rule with none of its
safeguards: a problem that they do not solve is left to it.

No loop allocates: `minimize_each` makes the room that they all work in, once, and as large as the
largest problem needs.
"""

import math
from typing import NamedTuple

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit
from lupi.solvers.line_search import ROUNDING, SLOPE_LEFT
from lupi.solvers.losses import HINGE, LOGISTIC, hinge_rows, smooth_rows
from lupi.solvers.newton import MAX_SHARPNESS
from lupi.solvers.softplus import softplus_parts

_SHARPNESS, _GROWTH = 10.0, 3.0  # So few rows have few kinks, which can start sharp.
_ATTEMPTS = 30  # Of a line search.
_ANY_ORDER = {"reassoc", "contract"}  # Of a sum's terms, so that its loop is vectorized.
# The arrays in `pairs`, each with a row for f and one for g.
_SCORES, _CHANGE, _MOVED, _SLOPES, _NEW, _SMALL, _TAIL, _ONES, _EXPECTED, _STRETCH = range(10)


class Stacked(NamedTuple):
    """Arrays with the axes (problem, column, row). Problem i has the first `sizes[i]` rows.

    `values` has the columns of f up to `split` and then those of g, each centred and ending in
    ones. `labels` are RPR's hidden columns, centred, weighted and over the total weight's root.
    """

    sizes: Indices
    y: Floats
    weight: Floats
    has_hidden: np.ndarray
    values: Floats
    split: int
    labels: Floats


class StackedObjective(NamedTuple):
    """The objective, with `kind` as in `losses`."""

    kind: int
    alpha: float
    hidden_alpha: float
    hidden_weight: float
    lir_coupling: float
    rpr_coupling: float


class _OneProblem(NamedTuple):
    """Its rows. `y` alone is cut to its size."""

    y: Floats
    weight: Floats
    has_hidden: np.ndarray
    labels: Floats


@njit()
def minimize_each(
    stack: Stacked,
    settings: StackedObjective,
    theta: Floats,
    multipliers: Floats,
    tol: float,
    limit: int,
) -> tuple[Floats, Indices]:
    """Move `theta` and `multipliers` in place. Returns the objectives and the iterations taken.

    A problem that has not converged has -1 iterations.
    """
    objectives, n_iter = np.empty(len(theta)), np.empty(len(theta), np.intp)
    penalty = np.empty(theta.shape[1])
    for j in range(len(penalty)):
        penalty[j] = settings.alpha if j < stack.split else settings.hidden_alpha
    penalty[stack.split - 1] = penalty[-1] = 0.0
    pairs, square = np.zeros((10, 2, stack.y.shape[1])), np.empty((len(penalty) + 2, len(penalty)))
    curvature = np.empty((3, stack.y.shape[1]))
    for b in range(len(theta)):
        n = stack.sizes[b]
        rows = _OneProblem(stack.y[b][:n], stack.weight[b], stack.has_hidden[b], stack.labels[b])
        objectives[b], n_iter[b] = _minimize(
            rows,
            stack.values[b],
            stack.split,
            settings,
            penalty,
            theta[b],
            multipliers[b],
            tol,
            limit,
            pairs,
            curvature,
            square,
        )
    return objectives, n_iter


@njit()
def _minimize(
    rows: _OneProblem,
    values: Floats,
    split: int,
    settings: StackedObjective,
    penalty: Floats,
    theta: Floats,
    old: Floats,
    tol: float,
    limit: int,
    pairs: Floats,
    curvature: Floats,
    hessian: Floats,
) -> tuple[float, int]:
    """The last three are room to work in."""
    n, gradient, step = len(rows.y), hessian[-2], hessian[-1]
    scores, change, slopes, new = pairs[_SCORES], pairs[_CHANGE], pairs[_SLOPES], pairs[_NEW]
    coupling, stretch = settings.rpr_coupling, pairs[_STRETCH, 0]
    _score(values, n, split, theta, scores)
    _copy(scores, change, n)
    sharpness, decrement, objective = _SHARPNESS, np.inf, math.nan
    exact, lagrangian, smoothed = _evaluate(rows, settings, 0.0, old, sharpness, pairs, curvature)
    for n_iter in range(limit + 1):
        objective = exact + 0.5 * _weighted(penalty, theta, theta)
        allowed, slack = tol / (1 + tol) * objective, exact - lagrangian
        renew = slack > max(0.5 * allowed, decrement)
        if renew:
            sharpness = min(_GROWTH * sharpness, MAX_SHARPNESS)
            _copy(new, old, n)
            exact, lagrangian, smoothed = _evaluate(
                rows, settings, 0.0, old, sharpness, pairs, curvature
            )
        gap = slack + _pull(values, n, split, slopes, penalty, theta, gradient)
        if n_iter and not renew and (slack if decrement < ROUNDING * objective else gap) <= allowed:
            _copy(new, old, n)
            return objective, n_iter
        if n_iter == limit:
            break
        _gram(values, n, split, curvature, hessian)
        if coupling:
            _add_relationship(values, n, split, rows.labels, stretch, coupling, hessian)
        if not _newton_step(hessian, penalty, 1e-9 * objective, gradient, step):
            break

        _score(values, n, split, step, change)
        lean, bend = _weighted(penalty, theta, step), _weighted(penalty, step, step)
        first, ceiling = lean + _along(slopes, change, n), smoothed + 100 * ROUNDING * objective
        low, low_slope, high, high_slope, length = 0.0, first, np.inf, 0.0, 1.0
        for attempt in range(_ATTEMPTS + 1):
            exact, lagrangian, smoothed = _evaluate(
                rows, settings, length, old, sharpness, pairs, curvature
            )
            slope = lean + length * bend + _along(slopes, change, n)
            lower = smoothed + length * (lean + 0.5 * length * bend) <= ceiling
            if lower and abs(slope) <= ROUNDING * objective - SLOPE_LEFT * first:
                break
            if attempt == _ATTEMPTS:
                return objective, -1
            if lower and slope < 0:
                low, low_slope = length, slope
            else:
                high, high_slope = length, max(slope, 0.0)
            if high == np.inf:
                length *= min(first / (first - slope), 4.0) if first < slope else 4.0
            else:
                share = low_slope / (low_slope - high_slope)
                length = low + (high - low) * min(max(share, 0.2), 0.8)
        decrement = abs(first)
        _copy(pairs[_MOVED], scores, n)
        for j in range(len(theta)):
            theta[j] += length * step[j]
    return objective, -1


@njit()
def _evaluate(
    rows: _OneProblem,
    settings: StackedObjective,
    length: float,
    old: Floats,
    sharpness: float,
    pairs: Floats,
    curvature: Floats,
) -> tuple[float, float, float]:
    """`Terms` at this length along the change: its three values, and the rest in place."""
    (y, weight, has_hidden, labels), (kind, _, _, eta, k, coupling) = rows, settings
    moved, small, tail, slopes = pairs[_MOVED], pairs[_SMALL], pairs[_TAIL], pairs[_SLOPES]
    for i in range(len(y)):
        pairs[_ONES, 0, i] = 1.0
        for part in range(2):
            moved[part, i] = pairs[_SCORES, part, i] + length * pairs[_CHANGE, part, i]
    if kind == LOGISTIC:
        for part in range(2):
            softplus_parts(moved[part][: len(y)], small[part], tail[part])
    rest = y, weight, has_hidden, eta, k, moved, old, sharpness, slopes, curvature, pairs[_NEW]
    if kind == HINGE:
        exact, lagrangian, smoothed = hinge_rows(pairs[_ONES, 0], *rest)
    else:
        exact, lagrangian, smoothed = smooth_rows(kind, small, tail, *rest)
    if not coupling:
        return exact, lagrangian, smoothed

    # The term of `WithRelationship`.
    expected, stretch, pulled = pairs[_EXPECTED, 0], pairs[_STRETCH, 0], pairs[_EXPECTED, 1]
    for i in range(len(y)):
        expected[i], stretch[i], pulled[i] = moved[0, i], 1.0, 0.0
        if kind == LOGISTIC:
            expected[i] = math.copysign((1 - small[0, i]) / (1 + small[0, i]), moved[0, i])
            stretch[i] = 0.5 - 0.5 * expected[i] * expected[i]
    value = 0.0
    for label in range(len(labels)):
        total = 0.0
        for i in range(len(y)):
            total += labels[label, i] * (expected[i] - y[i])
        for i in range(len(y)):
            pulled[i] += coupling * total * labels[label, i] * stretch[i]
        value += 0.5 * coupling * total * total
    for i in range(len(y)):
        slopes[0, i] += pulled[i]
        if kind == LOGISTIC and not curvature[2, i]:
            curvature[0, i] -= min(pulled[i] * expected[i], 0.9 * curvature[0, i])
    return exact + value, lagrangian + value, smoothed + value


@njit(fastmath=_ANY_ORDER)
def _score(values: Floats, n: int, split: int, theta: Floats, scores: Floats) -> None:
    for i in range(n):
        scores[0, i] = scores[1, i] = 0.0
    for j in range(len(theta)):
        part, coefficient = int(j >= split), theta[j]
        for i in range(n):
            scores[part, i] += coefficient * values[j, i]


@njit(fastmath=_ANY_ORDER)
def _pull(
    values: Floats, n: int, split: int, slopes: Floats, penalty: Floats, theta: Floats, out: Floats
) -> float:
    """Set `out` to the gradient, and return its `newton.gradient_gap`."""
    gap = 0.0
    for j in range(len(theta)):
        total, part = penalty[j] * theta[j], int(j >= split)
        for i in range(n):
            total += values[j, i] * slopes[part, i]
        out[j] = total
        gap += 0.5 * total * total / penalty[j] if penalty[j] else abs(total) * (1 + abs(theta[j]))
    return gap


@njit(fastmath=_ANY_ORDER)
def _gram(values: Floats, n: int, split: int, curvature: Floats, hessian: Floats) -> None:
    """The lower triangle."""
    for j in range(len(values)):
        for other in range(j + 1):
            total, part = 0.0, 0 if j < split else 2 if other < split else 1
            for i in range(n):
                total += curvature[part, i] * values[j, i] * values[other, i]
            hessian[j, other] = total


@njit(fastmath=_ANY_ORDER)
def _add_relationship(
    values: Floats, n: int, split: int, labels: Floats, stretch: Floats, by: float, hessian: Floats
) -> None:
    """Each hidden label is one more row of the squared loss, with the weight `by`."""
    row = hessian[-1]
    for label in range(len(labels)):
        for j in range(split):
            total = 0.0
            for i in range(n):
                total += labels[label, i] * stretch[i] * values[j, i]
            row[j] = total
            for other in range(j + 1):
                hessian[j, other] += by * total * row[other]


@njit()
def _newton_step(
    hessian: Floats, penalty: Floats, least: float, gradient: Floats, step: Floats
) -> bool:
    """By a Cholesky factor in place, with the inverse of its diagonal. False if there is none."""
    for j in range(len(step)):
        own = hessian[j, j]
        pivot = own + penalty[j] if penalty[j] else max(own, abs(gradient[j]), least)
        right = -gradient[j]
        for other in range(j):
            total = hessian[j, other]
            for m in range(other):
                total -= hessian[j, m] * hessian[other, m]
            total *= hessian[other, other]
            hessian[j, other] = total
            pivot -= total * total
            right -= total * step[other]
        if not penalty[j] and pivot < 1e-9 * own:  # The two intercepts can move as one for free.
            pivot = max(abs(right), least)
        if not pivot > 0:
            return False
        hessian[j, j] = 1 / math.sqrt(pivot)
        step[j] = right * hessian[j, j]
    for j in range(len(step) - 1, -1, -1):
        step[j] *= hessian[j, j]
        for other in range(j):
            step[other] -= hessian[j, other] * step[j]
    return True


@njit()
def _weighted(weights: Floats, left: Floats, right: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += weights[j] * left[j] * right[j]
    return total


@njit()
def _along(slopes: Floats, change: Floats, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += slopes[0, i] * change[0, i] + slopes[1, i] * change[1, i]
    return total


@njit()
def _copy(source: Floats, target: Floats, n: int) -> None:
    for i in range(n):
        target[0, i], target[1, i] = source[0, i], source[1, i]
