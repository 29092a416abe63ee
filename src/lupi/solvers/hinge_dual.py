"""Coordinate ascent on the dual of the hinge objectives, for problems with many coefficients.

The dual is one SVM's, or two joined only by the polygon of each row's multipliers (u, t), so a
row's best move has a closed form. An intercept makes a dual constraint; it is kept by a
proximal step on that intercept after every pass.
"""

import numpy as np
from scipy import sparse

from lupi.solvers.arrays import Floats
from lupi.solvers.design import Columns, LinearScores
from lupi.solvers.hinge_passes import LEVEL, Model, Rows, sweep
from lupi.solvers.losses import MarginLoss
from lupi.solvers.newton import Solution, gradient_gap
from lupi.solvers.products import BLOCK
from lupi.solvers.relationship import Ties
from lupi.solvers.terms import Loss

_FROZEN = 1e-300  # A sharpness at which a loss leaves its multipliers as they are.


def ascend(
    design: LinearScores,
    rows: MarginLoss,
    loss: Loss,
    ties: Ties | None,
    *,
    tol: float,
    max_iter: int,
    start: Solution | None,
) -> Solution:
    """Minimize `loss`: the hinge loss `rows`, the relationship term if `ties`, and a linear term.

    A result that has not converged is still a good start for Newton's method.
    """
    penalty = design.penalty
    intercepts = np.flatnonzero(penalty == 0)
    multipliers = loss.first_multipliers() if start is None else start.multipliers
    levels = np.zeros(len(intercepts)) if start is None else start.theta[intercepts]
    problem = rows.y, rows.weight, rows.margin, design.slots, rows.hidden_weight, rows.coupling
    shuffle = np.arange(len(rows.y)), np.ones(1, np.uint64)

    def dual_point(multipliers: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Feasible multipliers, their coefficients, constraint residuals and dual value."""
        terms = loss(np.zeros_like(multipliers), multipliers, _FROZEN)
        pulled = -design.pull(terms.slopes)
        theta = np.divide(pulled, penalty, out=np.zeros(len(penalty)), where=penalty > 0)
        if ties is not None:
            theta[: design.split] -= ties.correction(theta[: design.split])
        theta[intercepts] = 0.0
        value = terms.lagrangian - 0.5 * float(pulled @ theta)
        theta[intercepts] = levels
        return terms.multipliers, theta, pulled[intercepts], value

    multipliers, theta, residuals, lower_bound = dual_point(multipliers)
    n_iter, converged = 0, False
    while n_iter < max_iter and not converged:
        split = design.split
        models = [_model(design.primary, theta[:split], penalty[0], residuals[0], ties)]
        if design.hidden is not None:
            models.append(_model(design.hidden, theta[split:], penalty[split], residuals[1], None))
        passes = Rows(*problem, _hidden_passes(design), multipliers, *shuffle)
        sweep(models[0], models[-1], passes, lower_bound, 0.5 * tol)
        levels[:] = [model.state[LEVEL] for model in models]

        # The sweep's own gap mixes moments, and its coefficients gather rounding errors.
        multipliers, theta, residuals, lower_bound = dual_point(multipliers)
        scores = design.scores(theta)
        terms = loss(scores, multipliers, _FROZEN)
        objective = terms.exact + 0.5 * float(penalty @ theta**2)
        gradient = design.pull(terms.slopes) + penalty * theta
        gap = terms.exact - terms.lagrangian + gradient_gap(gradient, theta, penalty, intercepts)
        n_iter, converged = n_iter + 1, bool(gap <= tol * (objective - gap))
    return Solution(theta, scores, multipliers, objective, n_iter, converged)


def _hidden_passes(design: LinearScores) -> int:
    """A narrow hidden model needs many passes, which should not each pay for a wide primary one."""
    if design.hidden is None:
        return 0
    X = design.primary.X
    # A sparse cell costs about three dense ones, and a visit about 20 before any cell.
    ratio = X.size * (3 if sparse.issparse(X) else 1) / (design.hidden.X.size + 20 * design.n_rows)
    return int(ratio) if ratio >= 4 else 0


def _model(
    columns: Columns, theta: Floats, alpha: float, residual: float, ties: Ties | None
) -> Model:
    X, centre, coef = columns.X, columns.centre, theta[:-1].copy()
    if X.size <= 8 * BLOCK:  # A copy costs less than compiling for float32 or for read-only cells.
        X = X.astype(np.float64)
    if sparse.issparse(X):
        layout = X.data, X.indices, X.indptr.astype(np.intp)
    else:
        starts = np.arange(len(X) + 1) * X.shape[1]
        layout = np.ascontiguousarray(X).ravel(), np.empty(0, np.int32), starts
    on_centre, norms = columns.row_geometry
    tied = np.empty((len(norms), 0)) if ties is None else ties.rows
    if ties is not None:
        norms = np.maximum(norms - np.einsum("ij,ij->i", tied, tied), 1e-12 * norms)
    # The intercept acts as one more column, whose square is a share of a typical row's. Through it
    # each move disturbs every row, which a large share would make the main cause of more passes.
    share = min(0.1, max(len(norms) ** -0.5, 1 / X.shape[1]))
    proximal = max(share * norms.sum() / alpha, len(norms) / columns.total_weight) / len(norms)
    state = np.array([0.0, centre @ coef, centre @ centre, theta[-1], residual, proximal, alpha])
    return Model(*layout, on_centre, norms, tied, coef, np.zeros(tied.shape[1]), state)
