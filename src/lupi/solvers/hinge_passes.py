"""The compiled passes of `hinge_dual`.

What runs for each row neither slices an array nor gives one a name. Numba would then count
references to them all, which doubles the time of a pass.
"""

from typing import Any, NamedTuple

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit

_PASSES = 100  # The work of one iteration, in passes over all rows.
# Once a pass leaves this share of the gap, primary moves go so much further than is best for each.
_SLOW, _OVERSHOOT = 0.3, 1.15
_IN_CACHE = 2000  # So few rows stay in the processor's cache.
_NEIGHBOURS = 8  # The numbers in one line of the processor's cache.
# The entries of Model.state. Centring is implicit: the coefficients are coef - SHIFT x centre.
_SHIFT, _ON_CENTRE, _CENTRE_NORM, LEVEL, _RESIDUAL, _PROXIMAL, _ALPHA = range(7)


class Model(NamedTuple):
    """One space's rows in CSR form, without `indices` if dense, and its current model."""

    data: Any
    indices: Any
    indptr: Indices
    on_centre: Floats  # Each row's inner product with the centre.
    norms: Floats  # Each row's squared distance from the centre, less that of its ties.
    ties: Floats  # The rows' inner products are lowered by ties @ ties.T.
    coef: Floats
    tied: Floats  # What the moves so far have added up to along `ties`.
    state: Floats


class Rows(NamedTuple):
    """The objective's rows and parameters, and the state of the passes over them."""

    y: Floats
    weight: Floats
    margin: Floats
    slots: Indices
    eta: float
    k: float
    hidden_passes: int  # The work allowed for the hidden model alone, before each full pass.
    multipliers: Floats
    order: Indices
    seed: Any


@njit(fastmath=True, forceinline=True)
def _score(model: Model, i: int) -> float:
    start, stop, total = np.uintp(model.indptr[i]), np.uintp(model.indptr[i + 1]), 0.0
    if len(model.indices):
        for cell in range(start, stop):
            total += model.data[cell] * model.coef[np.uintp(model.indices[cell])]
    else:
        for j in range(stop - start):
            total += model.data[start + j] * model.coef[j]
    for j in range(len(model.tied)):
        total -= model.ties[i, j] * model.tied[j]
    shift = model.state[_SHIFT] * (model.on_centre[i] - model.state[_CENTRE_NORM])
    total -= model.state[_ON_CENTRE] + shift
    return total + model.state[LEVEL] + model.state[_PROXIMAL] * model.state[_RESIDUAL]


@njit(fastmath=True, forceinline=True)
def _move(model: Model, i: int, signed_change: float) -> None:
    start, stop = np.uintp(model.indptr[i]), np.uintp(model.indptr[i + 1])
    amount = signed_change / model.state[_ALPHA]
    if len(model.indices):
        for cell in range(start, stop):
            model.coef[np.uintp(model.indices[cell])] += amount * model.data[cell]
    else:
        for j in range(stop - start):
            model.coef[j] += amount * model.data[start + j]
    for j in range(len(model.tied)):
        model.tied[j] += amount * model.ties[i, j]
    model.state[_SHIFT] += amount
    model.state[_ON_CENTRE] += amount * model.on_centre[i]
    model.state[_RESIDUAL] += signed_change


@njit()
def _stiffness(model: Model, i: int) -> float:
    return model.norms[i] / model.state[_ALPHA] + model.state[_PROXIMAL]


@njit()
def _charge(model: Model) -> float:
    """The share of the intercept's constraint in the duality gap."""
    return abs(model.state[_RESIDUAL]) * (1 + abs(model.state[LEVEL]))


@njit()
def _step_intercept(model: Model) -> float:
    model.state[LEVEL] += model.state[_PROXIMAL] * model.state[_RESIDUAL]
    return _charge(model)


@njit()
def sweep(primary: Model, hidden: Model, rows: Rows, lower_bound: float, tol: float) -> None:
    """Shuffled passes, until the gap seen in a full pass is small or the work is used up.

    Rows that stayed put are set aside until the others' gap has fallen well below the last full
    pass's, or until the intercept runs after a constraint that those others cannot meet.
    """
    n_rows = len(rows.y)
    active, visits, recheck, residual = n_rows, 0, 0.0, 0.0
    last_gap, hidden_gap, goal, reach = np.inf, 0.0, 0.0, 1.0
    while visits < _PASSES * n_rows:
        full, visits = active == n_rows, visits + active + 1
        # The hidden model's own gap shows several times over in the joint one.
        if full and rows.hidden_passes and hidden_gap > goal:
            lower_bound += _settle_hidden(hidden, rows, 0.1 * goal)
        active, gap, hidden_gap, gain = _joint_pass(primary, hidden, rows, active, reach)
        lower_bound += gain
        reach, last_gap = _OVERSHOOT if gap > _SLOW * last_gap else 1.0, gap
        if full and gap <= tol * lower_bound:
            return
        if full:
            recheck, goal = max(0.2 * gap, 0.5 * tol * lower_bound), 0.06 * gap
        residual, before = primary.state[_RESIDUAL], residual
        stuck = abs(residual - before) < 0.1 * abs(residual) and 2 * _charge(primary) > gap
        if gap <= recheck or stuck or not active or (rows.hidden_passes and 2 * active > n_rows):
            active = n_rows


@njit()
def _settle_hidden(hidden: Model, rows: Rows, goal: float) -> float:
    """The same for the hidden model alone. Returns what the dual gained."""
    n_rows = len(rows.y)
    active, visits, recheck, gained = n_rows, 0, 0.0, 0.0
    while visits < rows.hidden_passes * n_rows:
        full, visits = active == n_rows, visits + active + 1
        active, gap, gain = _hidden_pass(hidden, rows, active)
        gained += gain
        if full and gap <= goal:
            break
        if full:
            recheck = max(0.05 * gap, 0.5 * goal)
        if gap <= recheck or not active:
            active = n_rows
    return gained


@njit()
def _shuffle(rows: Rows, active: int) -> None:
    """Of many rows, neighbours stay together, since they come from the memory together."""
    order, seed, half = rows.order, rows.seed, np.uint64(32)
    run = _NEIGHBOURS if active > _IN_CACHE else 1
    if run > 1 and active == len(order):
        for position in range(active):
            order[position] = position
    for start in range(0, active - run + 1, run):
        seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        skip = run * np.intp((seed[0] >> half) * np.uint64((active - start) // run) >> half)
        for j in range(start, start + run):
            order[j + skip], order[j] = order[j], order[j + skip]


@njit(forceinline=True)
def _keep(rows: Rows, position: int, kept: int) -> int:
    """Move a visited row to the front, where the next pass will find it."""
    rows.order[position], rows.order[kept] = rows.order[kept], rows.order[position]
    return kept + 1


@njit()
def _joint_pass(
    primary: Model, hidden: Model, rows: Rows, active: int, reach: float
) -> tuple[int, float, float, float]:
    """Returns how many rows moved, their gap and the hidden model's own, and the dual's gain."""
    eta, k, multipliers = rows.eta, rows.k, rows.multipliers
    gap, hidden_gap, gain, kept = 0.0, 0.0, 0.0, 0
    _shuffle(rows, active)
    for position in range(active):
        i = rows.order[position]
        s, y = rows.weight[i], rows.y[i]
        slot = rows.slots[i] if len(rows.slots) else -1
        own = max(1.0, k) if slot >= 0 else 1.0
        short, stiff = rows.margin[i] - y * _score(primary, i), s * _stiffness(primary, i) / reach
        free = multipliers[0, i] + short / stiff
        u, A, t_change = min(max(free, 0.0), own), max(short, 0.0), 0.0
        gap += s * (own * A - multipliers[0, i] * short)
        if slot >= 0:
            t_short, t_stiff = 1 - y * _score(hidden, slot), s * _stiffness(hidden, slot)
            t_free = multipliers[1, i] + t_short / t_stiff
            t, B = min(max(t_free, 0.0), eta + k), max(t_short, 0.0)
            if u + t > own + eta:
                u = (stiff * free + t_stiff * (own + eta - t_free)) / (stiff + t_stiff)
                u = min(max(u, own - k), own)
                t = own + eta - u
            gap += s * (eta * B + k * max(B - A, 0.0) - multipliers[1, i] * t_short)
            top = eta + min(k, own - multipliers[0, i])
            hidden_gap += s * (top * B - multipliers[1, i] * t_short)
            t_change, multipliers[1, i] = t - multipliers[1, i], t
            gain += s * t_change * (t_short - 0.5 * t_stiff * t_change)
            if t_change != 0:
                _move(hidden, slot, s * y * t_change)
        change, multipliers[0, i] = u - multipliers[0, i], u
        gain += s * change * (short - 0.5 * reach * stiff * change)
        if change != 0:
            _move(primary, i, s * y * change)
        if change != 0 or t_change != 0:
            kept = _keep(rows, position, kept)
    residual = _step_intercept(hidden) if len(rows.slots) else 0.0
    return kept, gap + _step_intercept(primary) + residual, hidden_gap + residual, gain


@njit()
def _hidden_pass(hidden: Model, rows: Rows, active: int) -> tuple[int, float, float]:
    """A pass that leaves the primary multipliers as they are."""
    multipliers, gap, gain, kept = rows.multipliers, 0.0, 0.0, 0
    _shuffle(rows, active)
    for position in range(active):
        i = rows.order[position]
        s, y, slot, change = rows.weight[i], rows.y[i], rows.slots[i], 0.0
        if slot >= 0:
            top = rows.eta + min(rows.k, max(1.0, rows.k) - multipliers[0, i])
            short, stiff = 1 - y * _score(hidden, slot), s * _stiffness(hidden, slot)
            t = min(max(multipliers[1, i] + short / stiff, 0.0), top)
            gap += s * (top * max(short, 0.0) - multipliers[1, i] * short)
            change, multipliers[1, i] = t - multipliers[1, i], t
            gain += s * change * (short - 0.5 * stiff * change)
        if change != 0:
            _move(hidden, slot, s * y * change)
            kept = _keep(rows, position, kept)
    return kept, gap + _step_intercept(hidden), gain
