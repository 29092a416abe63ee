"""The compiled loops of SVM+: coordinate steps on its dual, and its rows for the Newton solver.

Row i has a multiplier a_i for its margin, and a coefficient d_i in the correcting function:
w = sum a_i y_i x_i and v = sum d_i h_i / hidden_alpha. The dual maximizes

    sum a_i - |w|^2 / 2 - (hidden_alpha / 2) |v|^2

over 0 <= a_i <= cap_i, sum a_i y_i = 0 and sum d_i = 0. The hinge adds a_i - d_i <= cost_i, and
the squared hinge subtracts (a_i - d_i)^2 / (2 cost_i). A row without hidden information has
d_i = 0. Pairs are kept as arrays of shape (2, n): `coef` is (a y, d) and `scores` is (f, g).
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from lupi.solvers.arrays import Floats, Indices

# The coefficients, the scores without intercepts, the intercepts, and the sums of the coefficients.
State = tuple[Floats, Floats, Floats, Floats]

# Chosen by counting kernel rows to convergence; the counts are flat around these values.
_OVER_RELAXATION = 1.3
_SKIP_BELOW_MEAN_GAIN = 3.5
_SWEEPS = 16


class Rows(NamedTuple):
    """The constants of each row. `observed` is 1 with hidden information and 0 without."""

    y: Floats
    cost: Floats
    cap: Floats
    observed: Floats


@njit(cache=True, inline="always")
def _best_pair(
    a: float, d: float, p: float, q: float, cost: float, cap: float, squared: bool
) -> tuple[float, float]:
    """The best feasible pair, given the free optimum (a, d) and the inverse curvatures p and q."""
    if squared:
        best = min(max(((q + cost) * a + p * d) / (q + cost + p), 0.0), cap)
        return best, (cost * d + q * best) / (cost + q)
    best = min(max(min(a, (q * a + p * (cost + d)) / (q + p)), 0.0), cap)
    return best, max(d, best - cost) if q > 0 else 0.0


@njit(cache=True)
def gains(rows: Rows, squared: bool, coef: Floats, scores: Floats, p: float, q: float) -> Floats:
    """About how much a step on each row would gain."""
    result = np.empty(len(rows.y))
    for i in range(len(result)):
        a, d, reach = coef[0, i] * rows.y[i], coef[1, i], q * rows.observed[i]
        free_a, free_d = a + p * (1 - rows.y[i] * scores[0, i]), d - reach * scores[1, i]
        new_a, new_d = _best_pair(free_a, free_d, p, reach, rows.cost[i], rows.cap[i], squared)
        result[i] = (new_a - a) ** 2 / p + (new_d - d) ** 2 / q
    return result


@njit(cache=True)
def lift(rows: Rows, squared: bool, scores: Floats, b: float, c: float) -> float:
    """How far c must rise for the scores, with these intercepts added, to be feasible."""
    rise = 0.0
    for i in range(len(rows.y)):
        if rows.observed[i] and not squared:
            rise = max(rise, -scores[1, i] - c)
        if rows.observed[i] and rows.cap[i] == np.inf:
            rise = max(rise, 1 - rows.y[i] * (scores[0, i] + b) - scores[1, i] - c)
    return rise


@njit(cache=True, inline="always")
def _row_loss(squared: bool, cost: float, cap: float, shortfall: float, slack: float) -> float:
    loss = cost * slack**2 / 2 if squared else cost * slack
    return loss + cap * (shortfall - slack) if shortfall > slack and cap < np.inf else loss


@njit(cache=True)
def measure(
    rows: Rows, squared: bool, coef: Floats, scores: Floats, intercepts: Floats, sums: Floats
) -> tuple[float, float]:
    """The objective once c is lifted, and the duality gap.

    `scores` lack the intercepts. `sums` are the residuals of the two equality constraints: the
    gap charges them at more than their multipliers, which are the intercepts.
    """
    b, c = intercepts[0], intercepts[1]
    c += lift(rows, squared, scores, b, c)
    objective = 0.0
    gap = abs(sums[0]) * (1 + abs(b)) + abs(sums[1]) * (1 + abs(c))
    for i in range(len(rows.y)):
        a, d, cost = coef[0, i] * rows.y[i], coef[1, i], rows.cost[i]
        shortfall = 1 - rows.y[i] * (scores[0, i] + b)
        slack = scores[1, i] + c if rows.observed[i] else max(shortfall, 0.0)
        loss = _row_loss(squared, cost, rows.cap[i], shortfall, slack)
        objective += loss + (coef[0, i] * scores[0, i] + d * scores[1, i]) / 2
        gap += loss - a * shortfall + d * slack + ((a - d) ** 2 / (2 * cost) if squared else 0.0)
    return objective, gap


@njit(cache=True)
def newton_rows(
    rows: Rows,
    squared: bool,
    scores: Floats,
    old: Floats,
    sharpness: float,
    slopes: Floats,
    curvature: Floats,
    new: Floats,
) -> tuple[float, float, float]:
    """The rows' terms for the Newton solver, whose multipliers are in units of the row's cost.

    They are u for y f + g >= 1 and t for g >= 0. The exact value is that of the lifted model.
    """
    rise = lift(rows, squared, scores, 0.0, 0.0)
    exact = lagrangian = pull_back = 0.0
    for i in range(len(rows.y)):
        y, cost, seen, g = rows.y[i], rows.cost[i], rows.observed[i], scores[1, i]
        shortfall = 1 - y * scores[0, i]
        slack = g + rise if seen else max(shortfall, 0.0)
        exact += _row_loss(squared, cost, rows.cap[i], shortfall, slack)
        if squared and not seen:
            u, bend_u, t, bend_t = slack, 1.0 * (slack > 0), 0.0, 0.0
            lagrangian += cost * slack**2 / 2
        else:
            free_u, free_t = old[0, i] + sharpness * (shortfall - g), old[1, i] - sharpness * g
            u = min(max(free_u, 0.0), rows.cap[i] / cost if seen else 1.0)
            t = max(free_t, 0.0) if seen and not squared else 0.0
            bend_u = sharpness * (u == free_u)
            bend_t = 1.0 if squared else sharpness * (t == free_t)
            lagrangian += cost * (u * (shortfall - g) + (g * g / 2 if squared else (1 - t) * g))
            pull_back += cost * ((u - old[0, i]) ** 2 + (t - old[1, i]) ** 2)
        new[0, i], new[1, i] = u, t
        slopes[0, i] = -cost * y * u
        slopes[1, i] = cost * seen * ((g if squared else 1 - t) - u)
        curvature[0, i] = cost * bend_u
        curvature[1, i] = cost * seen * (bend_u + bend_t)
        curvature[2, i] = cost * seen * y * bend_u
    return exact, lagrangian, lagrangian - pull_back / (2 * sharpness)


@njit(cache=True, fastmath=True, inline="always")
def _add(total: Floats, factor: float, row: Floats) -> None:
    for j in range(len(total)):
        total[j] += factor * row[j]


@njit(cache=True)
def _sweep(
    rows: Rows,
    squared: bool,
    kernels: Floats,
    reach: Floats,
    stiffness: Floats,
    state: State,
    order: Indices,
    floor: float,
) -> float:
    """Step on the rows that gain more than `floor` or are infeasible. Gives the next floor."""
    coef, scores, intercepts, sums = state
    total = largest = 0.0
    for i in order:
        y, cost, cap, p, q = rows.y[i], rows.cost[i], rows.cap[i], reach[0, i], reach[1, i]
        a, d = coef[0, i] * y, coef[1, i]
        free_a = a + p * (1 - y * (scores[0, i] + intercepts[0]))
        free_d = d - q * (scores[1, i] + intercepts[1])
        new_a, new_d = _best_pair(free_a, free_d, p, q, cost, cap, squared)
        gain = (new_a - a) ** 2 / p + ((new_d - d) ** 2 / q if q > 0 else 0.0)
        total, largest = total + gain, max(largest, gain)
        if gain <= floor and 0 <= a <= cap and (squared or a - d <= cost * (1 + 1e-14)):
            continue
        for side, value in enumerate((new_a * y, new_d)):
            change = value - coef[side, i]
            if change != 0:
                coef[side, i] = value
                sums[side] += change
                intercepts[side] += stiffness[side] * change
                _add(scores[side], change, kernels[side, i])
    return min(_SKIP_BELOW_MEAN_GAIN * total / len(order), largest / 2)


@njit(cache=True)
def _extrapolate(now: Floats, before: Floats, momentum: float) -> None:
    now, before = now.reshape(-1), before.reshape(-1)
    for j in range(len(now)):
        now[j], before[j] = now[j] + momentum * (now[j] - before[j]), now[j]


@njit(cache=True)
def descend(
    rows: Rows,
    squared: bool,
    kernels: Floats,
    stiffness: Floats,
    state: State,
    tol: float,
    enough: float,
    max_iter: int,
) -> int:
    """Improve `state` in place, and count the iterations.

    Ends when the gap of these rows is under `tol` times their objective, or under `enough`.
    The equality constraints enter as an augmented Lagrangian with weights `stiffness`. Nesterov
    momentum between iterations, dropped whenever the dual falls, costs no kernel row because the
    scores are linear in the coefficients; it saves about two thirds of the steps.
    """
    coef, scores, intercepts, sums = state
    n = len(rows.y)
    reach = np.empty((2, n))
    order = np.empty(n, np.int64)
    for i in range(n):
        reach[0, i] = _OVER_RELAXATION / (kernels[0, i, i] + stiffness[0])
        reach[1, i] = _OVER_RELAXATION / (kernels[1, i, i] + stiffness[1]) * rows.observed[i]
        order[i] = i
    last_coef, last_scores, last_sums = coef.copy(), scores.copy(), sums.copy()
    floor, streak, seed = 0.0, 0, 1
    for iteration in range(1, max_iter + 1):
        for _ in range(_SWEEPS):
            # A generator of our own, so that fits repeat and Numba's global one is left alone.
            for i in range(n - 1, 0, -1):
                seed = (seed * 1103515245 + 12345) % 2**31
                j = (seed * (i + 1)) >> 31
                order[i], order[j] = order[j], order[i]
            floor = _sweep(rows, squared, kernels, reach, stiffness, state, order, floor)
            for side in range(2):
                intercepts[side] += stiffness[side] * sums[side]
        objective, gap = measure(rows, squared, coef, scores, intercepts, sums)
        if gap <= max(tol * objective, enough) or iteration == max_iter:
            break
        rise = 0.0
        for i in range(n):
            a, last_a = coef[0, i] * rows.y[i], last_coef[0, i] * rows.y[i]
            rise += a - last_a
            if squared:
                change = (a - coef[1, i]) ** 2 - (last_a - last_coef[1, i]) ** 2
                rise -= change / (2 * rows.cost[i])
            for side in range(2):
                slope = (scores[side, i] + last_scores[side, i]) / 2 + intercepts[side]
                rise -= (coef[side, i] - last_coef[side, i]) * slope
        streak = streak + 1 if rise > 0 else 0
        momentum = streak / (streak + 10)
        _extrapolate(coef, last_coef, momentum)
        _extrapolate(scores, last_scores, momentum)
        _extrapolate(sums, last_sums, momentum)
    return iteration
