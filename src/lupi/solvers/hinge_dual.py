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
from lupi.solvers.newton import Solution
from lupi.solvers.terms import Loss, Terms

_FROZEN = 1e-300  # A sharpness at which a loss leaves its multipliers as they are.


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
        problem = rows.y, rows.weight, rows.margin, design.slots, rows.hidden_weight, rows.coupling
        passes = Rows(*problem, _hidden_passes(design), multipliers, order, np.ones(1, np.uint64))
        sweep(models[0], models[-1], passes, lower_bound, 0.5 * tol)
        levels[:] = [model.state[LEVEL] for model in models]

        # The sweep's own gap mixes moments, and its coefficients gather rounding errors.
        terms, theta, residuals = dual_point(multipliers)
        scores = design.scores(theta)
        reached = loss(scores, multipliers, _FROZEN)
        objective = reached.exact + 0.5 * float(penalty @ theta**2)
        gap = reached.exact - reached.lagrangian + np.abs(residuals) @ (1 + np.abs(levels))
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


def _model(columns: Columns, theta: Floats, alpha: float, residual: float, weight: Floats) -> Model:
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
    return Model(*layout, on_centre, norms, coef, state)
