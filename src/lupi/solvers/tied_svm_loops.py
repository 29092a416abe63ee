"""Compiled coordinate steps on the duals of SVM+ and SVM-2K.

In both, row i has a coefficient in each of two models, w = sum a_i y_i x_i and
v = sum d_i h_i / hidden_alpha, and the dual maximizes

    sum worth_i(a_i, d_i) - |w|^2 / 2 - (hidden_alpha / 2) |v|^2

subject to sum a_i y_i = 0 and sum d_i = 0. Only a row's worth and its feasible pairs differ:

    SVM+, hinge     a                          0 <= a <= cap and a - d <= cost
    SVM+, squared   a - (a - d)^2 / (2 cost)   0 <= a <= cap
    SVM-2K          a + y d - epsilon |z|      for the least z in [-cap, cap] with
                                               0 <= a + z <= cost and 0 <= y d - z <= hidden cost

A row without hidden information has d = 0. Pairs are kept as arrays of shape (2, n): `coef` is
(a y, d) and `scores` is (f, g).
"""

from typing import NamedTuple

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit

PLUS_HINGE, PLUS_SQUARED, TWO_K = range(3)
# The coefficients, the scores without intercepts, the intercepts, and the sums of the coefficients.
State = tuple[Floats, Floats, Floats, Floats]

# Chosen by counting kernel rows to convergence; the counts are flat around these values.
_OVER_RELAXATION = 1.3
_SKIP_BELOW_MEAN_GAIN = 3.5
_SWEEPS = 16
# Kernels of this many rows stay in the processor's cache, where holding steps back gains nothing.
_CACHED_ROWS = 600


class Row(NamedTuple):
    """The constants of a row. `observed` is 1 with hidden information and 0 without."""

    y: float
    observed: float
    cost: float
    cap: float
    hidden_cost: float = 0.0
    epsilon: float = 0.0


def table(*columns: Floats | float) -> Floats:
    """An array with a row for each `Row`, from its fields' columns."""
    rows = np.zeros((np.size(columns[0]), len(Row._fields)))
    for j, column in enumerate(columns):
        rows[:, j] = column
    return rows


@njit()
def row_at(rows: Floats, i: int) -> Row:
    return Row(rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4], rows[i, 5])


@njit()
def _best_pair(kind: int, row: Row, a: float, d: float, p: float, q: float) -> tuple[float, float]:
    """The best feasible pair, given the free optimum (a, d) and the inverse curvatures p and q.

    The free optimum counts the linear part of the worth only.
    """
    cost, cap = row.cost, row.cap
    if kind == PLUS_SQUARED:
        best = min(max(((q + cost) * a + p * d) / (q + cost + p), 0.0), cap)
        return best, (cost * d + q * best) / (cost + q)
    if q == 0:
        return min(max(a, 0.0), cost), 0.0
    if kind == PLUS_HINGE:
        best = min(max(min(a, (q * a + p * (cost + d)) / (q + p)), 0.0), cap)
        return best, max(d, best - cost)
    # z moves the two boxes in opposite directions. The one that the free optimum pulls harder wins.
    d *= row.y
    z = _transfer(-a, cost - a, d - row.hidden_cost, d, p, q, row.epsilon)
    if z == 0:
        z = -_transfer(a - cost, a, -d, row.hidden_cost - d, p, q, row.epsilon)
    z = min(max(z, -cap), cap)
    return min(max(a, -z), cost - z), row.y * min(max(d, z), row.hidden_cost + z)


@njit()
def _transfer(
    low: float, high: float, other_low: float, other_high: float, p: float, q: float, price: float
) -> float:
    """The best z >= 0 at a cost of price z, plus its squared distances from two intervals.

    The distances count 1 / (2 p) and 1 / (2 q). The slope is piecewise linear and rising.
    """
    below, under, above, over = 0.0, 0.0, np.inf, np.inf
    for z in (0.0, low, high, other_low, other_high):
        slope = price + (z - min(max(z, low), high)) / p
        slope += (z - min(max(z, other_low), other_high)) / q
        if z == 0 and slope >= 0:
            return 0.0
        if slope < 0 and z >= below:
            below, under = z, slope
        elif slope >= 0 and z < above:
            above, over = z, slope
    return below + (above - below) * under / (under - over)


@njit()
def _worth(kind: int, row: Row, a: float, d: float) -> tuple[float, bool]:
    """A pair's term of the dual, and whether the pair is feasible up to rounding."""
    if kind == TWO_K:
        d *= row.y
        low = max(-a, d - row.hidden_cost, -row.cap)
        high = min(row.cost - a, d, row.cap)
        return a + d - row.epsilon * max(low, -high, 0.0), low <= high + 1e-14 * (abs(a) + abs(d))
    if kind == PLUS_SQUARED:
        return a - (a - d) ** 2 / (2 * row.cost), 0 <= a <= row.cap
    return a, 0 <= a <= row.cap and a - d <= row.cost + 1e-14 * (a + row.cost)


@njit()
def row_loss(kind: int, row: Row, f: float, g: float) -> float:
    """A row's terms of the objective. Hard constraints are taken as met."""
    shortfall = 1 - row.y * f
    slack = g if row.observed and kind != TWO_K else max(shortfall, 0.0)
    loss = row.cost * slack**2 / 2 if kind == PLUS_SQUARED else row.cost * slack
    if kind == TWO_K:
        loss += row.hidden_cost * max(1 - row.y * g, 0.0)
        return loss + row.cap * max(abs(f - g) - row.epsilon, 0.0)
    return loss + row.cap * max(shortfall - slack, 0.0) if row.cap < np.inf else loss


@njit()
def lift(kind: int, rows: Floats, scores: Floats, b: float, c: float) -> float:
    """How far c must rise for the scores, with these intercepts added, to meet hard constraints."""
    rise = 0.0
    for i in range(len(rows)):
        row = row_at(rows, i)
        if row.observed and kind == PLUS_HINGE:
            rise = max(rise, -scores[1, i] - c)
        if row.observed and row.cap == np.inf:
            rise = max(rise, 1 - row.y * (scores[0, i] + b) - scores[1, i] - c)
    return rise


@njit()
def measure(kind: int, rows: Floats, state: State) -> tuple[float, float]:
    """The objective once c is lifted, and the duality gap.

    The gap charges the residuals of the two equality constraints at more than their multipliers,
    which are the intercepts.
    """
    coef, scores, intercepts, sums = state
    b, c = intercepts[0], intercepts[1]
    c += lift(kind, rows, scores, b, c)
    objective = 0.0
    gap = abs(sums[0]) * (1 + abs(b)) + abs(sums[1]) * (1 + abs(c))
    for i in range(len(rows)):
        row, f, g = row_at(rows, i), scores[0, i] + b, scores[1, i] + c
        loss = row_loss(kind, row, f, g)
        objective += loss + (coef[0, i] * scores[0, i] + coef[1, i] * scores[1, i]) / 2
        gap += loss + coef[0, i] * f + coef[1, i] * g
        gap -= _worth(kind, row, coef[0, i] * row.y, coef[1, i])[0]
    return objective, gap


@njit()
def _step(
    kind: int, row: Row, a: float, d: float, f: float, g: float, p: float, q: float
) -> tuple[float, float, float]:
    """A row's best pair, and about how much it gains."""
    wanted = row.y if kind == TWO_K else 0.0
    new_a, new_d = _best_pair(kind, row, a + p * (1 - row.y * f), d + q * (wanted - g), p, q)
    return new_a, new_d, (new_a - a) ** 2 / p + ((new_d - d) ** 2 / q if q > 0 else 0.0)


@njit()
def gains(kind: int, rows: Floats, coef: Floats, scores: Floats, p: float, q: float) -> Floats:
    """About how much a step on each row would gain. The scores have their intercepts."""
    result = np.empty(len(rows))
    for i in range(len(rows)):
        row, f, g = row_at(rows, i), scores[0, i], scores[1, i]
        result[i] = _step(kind, row, coef[0, i] * row.y, coef[1, i], f, g, p, q * row.observed)[2]
    return result


@njit(fastmath=True)
def _add_rows(
    scores: Floats, kernels: np.ndarray, side: int, held: Indices, amounts: Floats
) -> None:
    """Add four held-back steps to the scores. Memory gives four rows in the time of two."""
    total, kernel, rows, w = scores[side], kernels[side], held[side], amounts[side]
    first, second, third, fourth = (
        kernel[rows[0]],
        kernel[rows[1]],
        kernel[rows[2]],
        kernel[rows[3]],
    )
    p, q, r, s = w[0], w[1], w[2], w[3]
    for j in range(len(total)):
        total[j] += p * first[j] + q * second[j] + r * third[j] + s * fourth[j]
    w[0] = w[1] = w[2] = w[3] = 0.0


@njit()
def _sweep(
    kind: int,
    rows: Floats,
    kernels: np.ndarray,
    reach: Floats,
    stiffness: Floats,
    state: State,
    pending: tuple[Indices, Floats, Indices],
    order: Indices,
    floor: float,
) -> float:
    """Step on the rows that gain more than `floor` or are infeasible. Gives the next floor."""
    coef, scores, intercepts, sums = state
    held, amounts, count = pending
    total = largest = 0.0
    for i in order:
        row, f, g = row_at(rows, i), scores[0, i] + intercepts[0], scores[1, i] + intercepts[1]
        a, d = coef[0, i] * row.y, coef[1, i]
        new_a, new_d, gain = _step(kind, row, a, d, f, g, reach[0, i], reach[1, i])
        total, largest = total + gain, max(largest, gain)
        if gain <= floor and _worth(kind, row, a, d)[1]:
            continue
        for k in range(count[0]):
            f += amounts[0, k] * kernels[0, held[0, k], i]
        for k in range(count[1]):
            g += amounts[1, k] * kernels[1, held[1, k], i]
        if count[0] or count[1]:
            new_a, new_d, _ = _step(kind, row, a, d, f, g, reach[0, i], reach[1, i])
        for side, value in enumerate((new_a * row.y, new_d)):
            change = value - coef[side, i]
            if change == 0:
                continue
            coef[side, i] = value
            sums[side] += change
            intercepts[side] += stiffness[side] * change
            if len(order) <= _CACHED_ROWS:
                for j in range(len(order)):
                    scores[side, j] += change * kernels[side, i, j]
                continue
            held[side, count[side]], amounts[side, count[side]] = i, change
            count[side] = (count[side] + 1) % 4
            if not count[side]:
                _add_rows(scores, kernels, side, held, amounts)
    for side in range(2):
        if count[side]:
            _add_rows(scores, kernels, side, held, amounts)
            count[side] = 0
    return min(_SKIP_BELOW_MEAN_GAIN * total / len(order), largest / 2)


@njit()
def _extrapolate(now: Floats, before: Floats, momentum: float) -> None:
    now, before = now.reshape(-1), before.reshape(-1)
    for j in range(len(now)):
        now[j], before[j] = now[j] + momentum * (now[j] - before[j]), now[j]


@njit()
def descend(
    kind: int,
    rows: Floats,
    kernels: np.ndarray,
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
    scores are linear in the coefficients.
    """
    coef, scores, intercepts, sums = state
    n = len(rows)
    reach = np.empty((2, n))
    order = np.empty(n, np.int64)
    for i in range(n):
        reach[0, i] = _OVER_RELAXATION / (kernels[0, i, i] + stiffness[0])
        reach[1, i] = (
            _OVER_RELAXATION / (kernels[1, i, i] + stiffness[1]) * row_at(rows, i).observed
        )
        order[i] = i
    last_coef, last_scores, last_sums = coef.copy(), scores.copy(), sums.copy()
    pending = np.zeros((2, 4), np.intp), np.zeros((2, 4)), np.zeros(2, np.intp)
    floor, streak, seed = 0.0, 0, 1
    for iteration in range(1, max_iter + 1):
        for _ in range(_SWEEPS):
            # A generator of our own, so that fits repeat and Numba's global one is left alone.
            for i in range(n - 1, 0, -1):
                seed = (seed * 1103515245 + 12345) % 2**31
                j = (seed * (i + 1)) >> 31
                order[i], order[j] = order[j], order[i]
            floor = _sweep(kind, rows, kernels, reach, stiffness, state, pending, order, floor)
            for side in range(2):
                intercepts[side] += stiffness[side] * sums[side]
        objective, gap = measure(kind, rows, state)
        if gap <= max(tol * objective, enough) or iteration == max_iter:
            break
        rise = 0.0
        for i in range(n):
            row = row_at(rows, i)
            rise += _worth(kind, row, coef[0, i] * row.y, coef[1, i])[0]
            rise -= _worth(kind, row, last_coef[0, i] * row.y, last_coef[1, i])[0]
            for side in range(2):
                slope = (scores[side, i] + last_scores[side, i]) / 2 + intercepts[side]
                rise -= (coef[side, i] - last_coef[side, i]) * slope
        streak = streak + 1 if rise > 0 else 0
        momentum = streak / (streak + 10)
        _extrapolate(coef, last_coef, momentum)
        _extrapolate(scores, last_scores, momentum)
        _extrapolate(sums, last_sums, momentum)
    return iteration
