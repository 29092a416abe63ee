"""Least squares for several tasks, tied by the squared nuclear norm of their weights."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lupi.solvers.arrays import Floats, Matrix, dense
from lupi.solvers.products import BLOCK

_OVER_RELAXATION = 1.6


@dataclass(frozen=True)
class LeastSquares:
    """Weighted squared errors at the best intercepts, in coordinates that make them separable.

    At W = basis @ U they are `total - sum(slope * U) + sum(curvature @ U^2) / 2`.
    """

    basis: Floats
    curvature: Floats
    slope: Floats
    total: float
    feature_means: Floats
    target_means: Floats


def least_squares(X: Matrix, targets: Matrix, weight: Floats) -> LeastSquares:
    """Reduce the rows to their moments, once for any penalty."""
    means, target_means = (part.T @ weight / weight.sum() for part in (X, targets))
    gram, cross = np.zeros((len(means),) * 2), np.zeros((len(means), len(target_means)))
    total = 0.0
    step = max(256, BLOCK // max(X.shape[1], targets.shape[1]))
    for start in range(0, len(weight), step):
        rows = slice(start, start + step)
        root = np.sqrt(weight[rows, None])
        left = (dense(X[rows]) - means) * root
        right = (dense(targets[rows]) - target_means) * root
        gram += left.T @ left
        cross += left.T @ right
        total += np.vdot(right, right)
    # Going through a square root keeps the small eigenvalues when the columns' scales differ.
    scale = np.sqrt(gram.diagonal())
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(gram / scale / scale[:, None])
    values[values < len(values) * 1e-16 * values[-1]] = 0
    basis, singular, _ = np.linalg.svd(scale[:, None] * vectors * np.sqrt(values))
    slope = 2 * (basis.T @ cross) * (values[::-1, None] > 0)
    return LeastSquares(basis, 2 * singular**2, slope, total, means, target_means)


def shrink(matrix: Floats, strength: float) -> tuple[Floats, float]:
    """The Z that minimizes |Z - matrix|^2 + strength * nuclear(Z)^2, and its nuclear norm."""
    if matrix.shape[0] < matrix.shape[1]:
        shrunk, nuclear = shrink(matrix.T, strength)
        return shrunk.T, nuclear
    # A third of the time of an SVD. The small singular values that it blurs are cut off anyway.
    squares, vectors, _ = lapack.dsyevd(matrix.T @ matrix)
    singular = np.sqrt(np.maximum(squares, 1e-300))
    cut = (np.cumsum(singular[::-1]) / (1 / strength + np.arange(1, len(singular) + 1))).max()
    kept = np.maximum(singular - cut, 0)
    return matrix @ ((vectors * (kept / singular)) @ vectors.T), kept.sum()


@dataclass(frozen=True)
class TaskWeights:
    """A column of `weights` for each task, the main one first."""

    weights: Floats
    objective: float
    n_iter: int
    converged: bool


class TiedTasks:
    """A main task and some others, which may have other rows."""

    def __init__(self, main: LeastSquares, others: LeastSquares | None) -> None:
        """Without `others`, `main` holds every task."""
        self.main = main
        parts = [main] if others is None else [main, others]
        self._basis = parts[-1].basis
        self._turn = None if others is None else main.basis.T @ others.basis
        self._curvature = np.hstack([p.curvature[:, None] + 0 * p.slope for p in parts])
        self._slope = np.hstack([part.slope for part in parts])
        self._total = sum(part.total for part in parts)

    def solve(self, alpha: float, coupling: float, tol: float, max_iter: int) -> TaskWeights:
        """Minimize the errors + (alpha/2) |W|^2 + (coupling/2) nuclear(W)^2, by ADMM.

        Alternating between W and the task covariance is the published way. It cannot leave a
        singular covariance and reaches one only in the limit; here both steps are exact.
        Warm starts along a grid took more iterations than this start from a ridge fit.
        """
        curvature = self._curvature + alpha
        if coupling == 0:
            weights = self._slope / curvature
            objective = self._total - np.vdot(weights, self._slope) / 2
            return TaskWeights(self._basis @ self._shared(weights), objective, 1, True)
        rho = coupling * min(curvature.shape)
        tied = self._slope / (curvature + rho)
        multiplier = rho * tied
        for n_iter in range(1, max_iter + 1):
            free = (self._slope - multiplier + rho * tied) / (curvature + rho)
            target = tied + _OVER_RELAXATION * (free - tied) + multiplier / rho
            shrunk, nuclear = shrink(self._shared(target), coupling / rho)
            before, tied = tied, self._own(shrunk)
            multiplier = rho * (target - tied)
            # The multiplier is a subgradient of the tie, so only the quadratic part has a gap.
            gradient = curvature * tied - self._slope
            objective = self._total + np.vdot(tied, gradient - self._slope) / 2
            objective += coupling * nuclear**2 / 2
            residual = gradient + multiplier
            gap = np.vdot(residual, residual / curvature) / 2
            if converged := bool(gap <= tol * (objective - gap)):
                break
            if n_iter % 3 == 0:
                rho *= _balance(free - tied, tied - before, curvature, rho)
        return TaskWeights(self._basis @ shrunk, objective, n_iter, converged)

    def _shared(self, weights: Floats) -> Floats:
        """From each task's own coordinates to those of the other tasks."""
        if self._turn is None:
            return weights
        return np.column_stack([weights[:, 0] @ self._turn, weights[:, 1:]])

    def _own(self, weights: Floats) -> Floats:
        if self._turn is None:
            return weights
        return np.column_stack([self._turn @ weights[:, 0], weights[:, 1:]])


def _balance(apart: Floats, moved: Floats, curvature: Floats, rho: float) -> float:
    """The factor on rho that evens out the shares of the two residuals in the gap."""
    primal, dual = np.vdot(apart, curvature * apart), rho**2 * np.vdot(moved, moved / curvature)
    return float(np.clip(((primal + 1e-300) / (dual + 1e-300)) ** 0.25, 0.2, 5))
