"""What SVM+ and SVM-2K share: the choice between coordinate steps and Newton steps."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lupi.core.problem import Fit, Problem, ScoreFunction, Space
from lupi.methods.two_spaces import TwoSpaceClassifier
from lupi.solvers import newton
from lupi.solvers.arrays import Floats
from lupi.solvers.kernel_matrix import KernelMatrix, linear
from lupi.solvers.products import transposed_product

if TYPE_CHECKING:
    from lupi.solvers.tied_svm import TiedLoss

# Up to this many rows, coordinate steps beat Newton steps even without a kernel.
_FEW_ROWS = 500
# Where Newton steps are an option, they take over after this many iterations of coordinate steps.
_PATIENCE = 300


@dataclass(kw_only=True, eq=False, repr=False)
class TiedSVMClassifier(TwoSpaceClassifier):
    """Base of the methods that are two SVMs, tied row by row."""

    C: float = 1.0
    max_iter: int = 10_000
    cache_size: float = 200.0

    _holds_kernel = False

    def _solve_tied(
        self, problem: Problem, loss: "TiedLoss", hidden_alpha: float
    ) -> tuple[Fit, float]:
        """The fit, and the variance of its scores f (infinite without hidden information)."""
        spaces, n_rows = [s for s in (problem.primary, problem.hidden) if s], len(problem.y)
        kernels = any(space.kernel for space in spaces)
        width = sum(space.X.shape[0] if space.kernel else min(space.X.shape) for space in spaces)
        tall = not kernels and width <= max(_FEW_ROWS, n_rows / 20)
        # Newton steps hold the features and two Hessians.
        newton_fits = tall or 8 * width * (n_rows + 2 * width) <= self.cache_size * 2**20
        if problem.hidden is None and (newton_fits or not kernels):
            return self._solve_plain(problem), np.inf
        fit = None
        if not tall or n_rows <= _FEW_ROWS:
            limit = min(_PATIENCE, self.max_iter) if newton_fits else self.max_iter
            fit, scores = self._by_coordinates(problem, loss, hidden_alpha, limit)
        spent = fit.n_iter if fit else 0
        if fit is None or (newton_fits and not fit.converged and spent < self.max_iter):
            design = problem.design(1.0, hidden_alpha)
            found = newton.minimize(design, loss, tol=self.tol, max_iter=self.max_iter - spent)
            fit, scores = (
                replace(problem.fit_from(found), n_iter=spent + found.n_iter),
                found.scores,
            )

        (b, c), gain = loss.settle(scores)
        primary = ScoreFunction(fit.primary.coef, fit.primary.intercept + b)
        secondary = fit.secondary and ScoreFunction(fit.secondary.coef, fit.secondary.intercept + c)
        fit = Fit(primary, secondary, fit.objective - gain, fit.n_iter, fit.converged)
        return fit, scores[0].var() if problem.hidden else np.inf

    def _by_coordinates(
        self, problem: Problem, loss: "TiedLoss", hidden_alpha: float, max_iter: int
    ) -> tuple[Fit, Floats]:
        """The fit and its scores, by coordinate steps on the dual."""
        from lupi.solvers.tied_svm import solve_dual

        primary, hidden, seen, n = problem.primary, problem.hidden, problem.observed, len(problem.y)
        other = hidden or primary  # Without hidden information none of its rows is used.
        matrices = (
            KernelMatrix(primary.kernel or linear, primary.X, np.arange(n), n),
            KernelMatrix(other.kernel or linear, other.X, seen, n),
        )
        matrices = problem.cache.setdefault("matrices", matrices)
        limits: dict[str, Any] = {
            "tol": self.tol,
            "max_iter": max_iter,
            "cache_bytes": self.cache_size * 2**20,
        }
        found = solve_dual(matrices[0], matrices[1], loss, hidden_alpha, **limits)
        (own, others), (b, c) = found.multipliers, found.theta
        secondary = _scorer(hidden, others[seen] / hidden_alpha, c) if hidden else None
        ending = found.objective, found.n_iter, found.converged
        return Fit(_scorer(primary, own, b), secondary, *ending), found.scores


def _scorer(space: Space, dual_coef: Floats, intercept: float) -> ScoreFunction:
    coef = dual_coef if space.kernel else transposed_product(space.X, dual_coef)
    return ScoreFunction(coef, float(intercept))
