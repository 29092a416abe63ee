"""The parallel and sequential updates of Haffari et al.: steps that cannot raise the objective.

For masses W+ (`up`) and W- (`down`), and M at least the summed size of the features that move, a
step d changes the objective by at most the sum of
B(d) = [W+ (exp(M d) - 1) + W- (exp(-M d) - 1)] / M.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from lupi.boosting.linear import Iterate, LinearProblem
from lupi.solvers.arrays import dense

LONGEST = 30.0  # the limit of |M d|


def bound(step: Any, up: np.ndarray, down: np.ndarray, size: Any) -> np.ndarray:
    """B(step), where `size` is M."""
    return (up * np.expm1(size * step) + down * np.expm1(-size * step)) / size


def best_step(up: Any, down: Any, size: Any, smoothing: float) -> np.ndarray:
    """The minimum of B, shortened by `smoothing` so that it is finite where a mass is zero."""
    return np.log((down + smoothing) / (up + smoothing)) / (2 * size)


def penalized_step(
    up: np.ndarray, down: np.ndarray, size: Any, coef: np.ndarray, alpha: float
) -> np.ndarray:
    """The minimum of B(d) + alpha (coef d + d^2 / 2): Newton's method, kept safe by bisection."""
    far = np.clip((down - up) / alpha - coef, -LONGEST / size, LONGEST / size)
    low, high, step = np.minimum(far, 0), np.maximum(far, 0), np.zeros(up.shape)
    for _ in range(200):
        rising, falling = up * np.exp(size * step), down * np.exp(-size * step)
        slope = rising - falling + alpha * (coef + step)
        low, high = np.where(slope < 0, step, low), np.where(slope > 0, step, high)
        newton = step - slope / (size * (rising + falling) + alpha)
        previous = step
        step = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        if np.abs(size * (step - previous)).max(initial=0) < 1e-10:
            break
    return step


def steps(
    problem: LinearProblem,
    coef: np.ndarray,
    *,
    sequential: bool,
    learning_rate: float,
    smoothing: float,
) -> Iterator[tuple[Iterate, float]]:
    """The start and each later point, with the bound on the change that led to it."""
    design, alpha = problem.design, problem.alpha
    size = _own_sizes(problem) if sequential else _common_size(problem)
    positive = _positive_part(design.inputs), _positive_part(design.features)
    negative = _positive_part(-design.inputs), _positive_part(-design.features)
    promised = 0.0
    while True:
        point = problem.at(coef)
        yield point, promised
        masses = point.masses
        up = problem.gather(*positive, masses.up_a, masses.up_b)
        down = problem.gather(*positive, masses.down_a, masses.down_b)
        up[1:] += problem.gather(*negative, masses.down_a, masses.down_b)[1:]
        down[1:] += problem.gather(*negative, masses.up_a, masses.up_b)[1:]

        step = best_step(up, down, size, smoothing)
        if alpha.any():
            step[1:] = penalized_step(up[1:], down[1:], size[1:], coef[1:], alpha.max())
        step *= learning_rate
        bounds = bound(step, up, down, size) + alpha * step * (coef + step / 2)
        if sequential:
            chosen = np.arange(bounds.size).reshape(bounds.shape) == bounds.argmin()
            step, bounds = step * chosen, bounds * chosen
        coef, promised = coef + step, bounds.sum()


def minimize(
    problem: LinearProblem,
    coef: np.ndarray,
    tol: float,
    max_iter: int,
    *,
    sequential: bool,
    learning_rate: float,
) -> tuple[np.ndarray, list[float], bool]:
    """The weights, the objective before and after each step, and whether `tol` was reached."""
    history, smoothing = [], 1e-8 * problem.weights.sum()
    for point, _ in steps(
        problem, coef, sequential=sequential, learning_rate=learning_rate, smoothing=smoothing
    ):
        history.append(point.value)
        converged = problem.converged(point, tol)
        if converged or len(history) > max_iter:
            break
    return point.coef, history, converged


def _common_size(problem: LinearProblem) -> np.ndarray:
    """M when all weights move at once."""
    design = problem.design
    of_options = design.parts.reach(_row_sums(abs(design.features)))
    largest = (1 + _row_sums(abs(design.inputs)) + of_options).max()
    return np.full(problem.alpha.shape, 2 * largest)


def _own_sizes(problem: LinearProblem) -> np.ndarray:
    """M for each weight when it moves alone."""
    design = problem.design
    of_inputs = dense(abs(design.inputs).max(axis=0)).ravel()
    features = sparse.csc_array(abs(design.features))
    of_features = [
        design.parts.reach(dense(features[:, [j]])[:, 0]).max() for j in range(features.shape[1])
    ]
    sizes = np.concatenate([[1.0], of_inputs, of_features])[:, None]
    sizes[sizes == 0] = 1.0  # a column of zeros has no mass, so any M leaves it alone
    # The joint model has mass on the true label too, where a feature counts on both sides.
    return 2 * sizes if problem.objective.loss == "joint" else sizes


def _positive_part(matrix: Any) -> Any:
    return matrix.maximum(0) if sparse.issparse(matrix) else np.maximum(matrix, 0)


def _row_sums(matrix: Any) -> np.ndarray:
    return matrix @ np.ones(matrix.shape[1])
