"""Coordinate ascent on the dual of the hinge objectives, for problems with many coefficients.

The dual is one SVM's, or two joined only by the polygon of each row's multipliers (u, t), so a
row's best move has a closed form. An intercept makes a dual constraint; it is kept by a
proximal step on that intercept after every pass.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.design import Columns, LinearScores
from lupi.solvers.losses import MarginLoss
from lupi.solvers.newton import Solution
from lupi.solvers.terms import Loss, Terms

_PASSES = 100  # The work of one iteration, in passes over all rows.
_FROZEN = 1e-300  # A sharpness at which a loss leaves its multipliers as they are.
# The entries of _Model.state. Centring is implicit: the coefficients are coef - SHIFT x centre.
_SHIFT, _ON_CENTRE, _CENTRE_NORM, _LEVEL, _RESIDUAL, _PROXIMAL, _ALPHA = range(7)
# Nothing here allocates, and counting references to the arrays would make a pass 5 times slower.
_HOT: dict[str, Any] = {"cache": True, "error_model": "numpy", "_nrt": False}


class _Model(NamedTuple):
    """One space's rows in CSR form, without `indices` if dense, and its current model."""

    data: Any
    indices: Any
    indptr: Indices
    on_centre: Floats  # Each row's inner product with the centre.
    norms: Floats  # Each row's squared distance from the centre.
    coef: Floats
    state: Floats


def ascend(
    design: LinearScores,
    rows: MarginLoss,
    loss: Loss,
    *,
    tol: float,
    max_iter: int,
    start: Solution | None,
) -> Solution:
    """Minimize `loss`, which is the hinge loss `rows` plus at most a linear term.

    A result that has not converged is still a good start for Newton's method.
    """
    penalty = design.penalty
    intercepts = np.flatnonzero(penalty == 0)
    spaces = [design.primary, design.hidden] if design.hidden else [design.primary]
    multipliers = loss.first_multipliers() if start is None else start.multipliers
    levels = np.zeros(len(spaces)) if start is None else start.theta[intercepts]

    def dual_point(multipliers: Floats) -> tuple[Terms, Floats, Floats]:
        """The terms at zero scores, the dual's coefficients, and the constraints' residuals."""
        terms = loss(np.zeros_like(multipliers), multipliers, _FROZEN)
        pulled = -design.pull(terms.slopes)
        theta = np.divide(pulled, penalty, out=np.zeros(len(penalty)), where=penalty > 0)
        theta[intercepts] = levels
        return terms, theta, pulled[intercepts]

    terms, theta, residuals = dual_point(multipliers)
    order, n_iter, converged = np.arange(len(rows.y)), 0, False
    while n_iter < max_iter and not converged:
        models = [
            _model(
                space,
                theta[end + 1 - space.width : end + 1],
                penalty[end - 1],
                residual,
                rows.weight,
            )
            for space, end, residual in zip(spaces, intercepts, residuals, strict=True)
        ]
        multipliers, lower_bound = terms.multipliers, terms.lagrangian - 0.5 * penalty @ theta**2
        problem = design.slots, rows.y, rows.weight, rows.margin, rows.hidden_weight, rows.coupling
        _sweep(models[0], models[-1], order, *problem, multipliers, lower_bound, 0.5 * tol)
        levels[:] = [model.state[_LEVEL] for model in models]

        # The sweep's own gap mixes moments, and its coefficients gather rounding errors.
        terms, theta, residuals = dual_point(multipliers)
        scores = design.scores(theta)
        reached = loss(scores, multipliers, _FROZEN)
        objective = reached.exact + 0.5 * float(penalty @ theta**2)
        gap = reached.exact - reached.lagrangian + np.abs(residuals) @ (1 + np.abs(levels))
        n_iter, converged = n_iter + 1, bool(gap <= tol * (objective - gap))
    return Solution(theta, scores, multipliers, objective, n_iter, converged)


def _model(
    columns: Columns, theta: Floats, alpha: float, residual: float, weight: Floats
) -> _Model:
    X, centre, coef = columns.X, columns.centre, theta[:-1].copy()
    if sparse.issparse(X):
        layout = X.data, X.indices, X.indptr.astype(np.intp)
    else:
        starts = np.arange(len(X) + 1) * X.shape[1]
        layout = np.ascontiguousarray(X).ravel(), np.empty(0, np.int32), starts
    on_centre, norms = columns.row_geometry
    # The intercept acts as one more column, whose square is a share of a typical row's.
    proximal = max(0.1 * norms.sum() / len(norms) / alpha, 1 / weight.sum())
    state = np.array([0.0, centre @ coef, centre @ centre, theta[-1], residual, proximal, alpha])
    return _Model(*layout, on_centre, norms, coef, state)


@njit(fastmath=True, forceinline=True, **_HOT)
def _score(model: _Model, i: int) -> float:
    values, coef, state = model.data[model.indptr[i] : model.indptr[i + 1]], model.coef, model.state
    total = 0.0
    if len(model.indices):
        columns = model.indices[model.indptr[i] : model.indptr[i + 1]]
        for j in range(len(values)):
            total += values[j] * coef[columns[j]]
    else:
        for j in range(len(values)):
            total += values[j] * coef[j]
    total -= state[_ON_CENTRE] + state[_SHIFT] * (model.on_centre[i] - state[_CENTRE_NORM])
    return total + state[_LEVEL] + state[_PROXIMAL] * state[_RESIDUAL]


@njit(fastmath=True, forceinline=True, **_HOT)
def _move(model: _Model, i: int, signed_change: float) -> None:
    values, coef, state = model.data[model.indptr[i] : model.indptr[i + 1]], model.coef, model.state
    amount = signed_change / state[_ALPHA]
    if len(model.indices):
        columns = model.indices[model.indptr[i] : model.indptr[i + 1]]
        for j in range(len(values)):
            coef[columns[j]] += amount * values[j]
    else:
        for j in range(len(values)):
            coef[j] += amount * values[j]
    state[_SHIFT] += amount
    state[_ON_CENTRE] += amount * model.on_centre[i]
    state[_RESIDUAL] += signed_change


@njit(**_HOT)
def _stiffness(model: _Model, i: int) -> float:
    return model.norms[i] / model.state[_ALPHA] + model.state[_PROXIMAL]


@njit(**_HOT)
def _step_intercept(model: _Model) -> float:
    """Returns the constraint's share of the duality gap."""
    state = model.state
    state[_LEVEL] += state[_PROXIMAL] * state[_RESIDUAL]
    return abs(state[_RESIDUAL]) * (1 + abs(state[_LEVEL]))


@njit(**_HOT)
def _sweep(
    primary: _Model,
    hidden: _Model,
    order: Indices,
    slots: Indices,
    y: Floats,
    weight: Floats,
    margin: Floats,
    eta: float,
    k: float,
    multipliers: Floats,
    lower_bound: float,
    tol: float,
) -> None:
    """Shuffled passes, until the gap seen in a full pass is small or the work is used up.

    Rows that stayed put are set aside until the others' gap has fallen well below the last full
    pass's.
    """
    n_rows = len(y)
    active, visits = n_rows, 0
    seed, recheck = np.uint64(1), 0.0
    while visits < _PASSES * n_rows:
        full, gap, position = active == n_rows, 0.0, 0
        visits += active + 1
        while position < active:
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = position + np.intp(
                (seed >> np.uint64(32)) * np.uint64(active - position) >> np.uint64(32)
            )
            i = order[pick]
            order[pick], order[position] = order[position], i
            s = weight[i]
            slot = slots[i] if len(slots) else -1
            own = max(1.0, k) if slot >= 0 else 1.0

            short, stiff = margin[i] - y[i] * _score(primary, i), s * _stiffness(primary, i)
            free = multipliers[0, i] + short / stiff
            u = min(max(free, 0.0), own)
            gap += s * (own * max(short, 0.0) - multipliers[0, i] * short)
            moved = False
            if slot >= 0:
                hidden_short, hidden_stiff = (
                    1 - y[i] * _score(hidden, slot),
                    s * _stiffness(hidden, slot),
                )
                hidden_free = multipliers[1, i] + hidden_short / hidden_stiff
                t = min(max(hidden_free, 0.0), eta + k)
                if u + t > own + eta:
                    u = (stiff * free + hidden_stiff * (own + eta - hidden_free)) / (
                        stiff + hidden_stiff
                    )
                    u = min(max(u, own - k), own)
                    t = own + eta - u
                B = max(hidden_short, 0.0)
                gap += s * (
                    eta * B + k * max(B - max(short, 0.0), 0.0) - multipliers[1, i] * hidden_short
                )
                change = t - multipliers[1, i]
                if change != 0:
                    lower_bound += s * change * (hidden_short - 0.5 * hidden_stiff * change)
                    _move(hidden, slot, s * y[i] * change)
                    multipliers[1, i], moved = t, True
            change = u - multipliers[0, i]
            if change != 0:
                lower_bound += s * change * (short - 0.5 * stiff * change)
                _move(primary, i, s * y[i] * change)
                multipliers[0, i], moved = u, True
            if moved:
                position += 1
            else:
                active -= 1
                order[position], order[active] = order[active], i
        gap += _step_intercept(primary) + (_step_intercept(hidden) if len(slots) else 0.0)
        if full and gap <= tol * lower_bound:
            return
        if full:
            recheck = max(0.2 * gap, 0.5 * tol * lower_bound)
        if gap <= recheck or not active:
            active = n_rows
