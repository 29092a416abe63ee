"""Multi-task relationship learning, with the hidden columns as further tasks."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from lupi.core.binary import BinaryScoreClassifier, Decomposition
from lupi.core.capabilities import Capabilities
from lupi.core.kernels import check_kernel_memory
from lupi.core.problem import Fit, Problem, ScoreFunction, Space
from lupi.memory import TooLargeError
from lupi.methods.plain import PlainClassifier
from lupi.predictors.kernels import Kernel
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Matrix, side_by_side
from lupi.solvers.nuclear import TiedTasks, least_squares
from lupi.solvers.products import transposed_product


@dataclass(frozen=True)
class _TaskFit(Fit):
    covariance: Floats


@dataclass(kw_only=True, eq=False, repr=False)
class MultiTaskClassifier(BinaryScoreClassifier):
    """Least squares for the label and for each hidden column, with related weights.

    The columns of W are the weights of the tasks, the label's first. Our formulation of Zhang and
    Yeung, "A convex formulation for learning task relationships in multi-task learning" (2010),
    minimizes::

        squared errors + (alpha/2) |W|^2 + (coupling/2) tr(W T^-1 W')

    over W and over task covariances T of trace 1. At the best T the last term is (coupling/2)
    times the squared nuclear norm of W. A row without hidden information counts in the label's
    task alone. With none at all the model is least squares with the penalty `alpha`.

    Parameters
    ----------
    alpha : float, default=1.0
        The ridge penalty on every task's weights.
    coupling : float, default=1.0
        How strongly the tasks are drawn to a few shared directions.
    tol : float, default=1e-4
        The bound on the duality gap, relative to the objective.
    multi_class, hidden_transformer, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.

    Attributes
    ----------
    coef_, intercept_ : array
        The label's task, with one row for each binary problem.
    task_covariance_ : array of shape (n_problems, n_tasks, n_tasks)
        T for each binary problem. Task 0 is the label; the others are the encoded hidden columns.
    objective_ : float
        The objective, summed over the binary problems.
    """

    _has_secondary = False
    _saved: ClassVar[tuple[str, ...]] = ("task_covariance_",)

    alpha: float = 1.0
    coupling: float = 1.0
    hidden_transformer: Any = "auto"

    def _solve(self, problem: Problem) -> Fit:
        if not problem.cache:
            space = _narrowest(problem)
            problem.cache["tasks"] = space, _tasks(space.features, problem)
        space, tasks = problem.cache["tasks"]
        coupling = self.coupling if problem.hidden else 0.0
        found = tasks.solve(self.alpha, coupling, self.tol, self.max_iter)
        coef = found.weights[:, 0]
        scorer = space.scorer(coef, tasks.main.target_means[0] - tasks.main.feature_means @ coef)
        if space.kernel:
            scorer = ScoreFunction(transposed_product(space.X, scorer.coef), scorer.intercept)
        ending = found.objective, found.n_iter, found.converged
        return _TaskFit(scorer, None, *ending, _task_covariance(found.weights))

    def _join(self, parts: Decomposition, fits: list[Any]) -> Predictor:
        n_tasks = max(len(fit.covariance) for fit in fits)
        self.task_covariance_ = np.zeros((len(fits), n_tasks, n_tasks))
        for covariance, fit in zip(self.task_covariance_, fits, strict=True):
            covariance[: len(fit.covariance), : len(fit.covariance)] = fit.covariance
        return super()._join(parts, fits)

    def capabilities(self) -> Capabilities:
        grid = {"alpha": [1000.0, 30.0, 1.0], "coupling": [1.0, 10.0, 30.0, 100.0, 300.0, 1000.0]}
        plain = PlainClassifier(loss="squared", multi_class=self.multi_class)
        return replace(super().capabilities(), plain=plain, grid=grid)


def _narrowest(problem: Problem) -> Space:
    """The primary space, with no more features than rows. The solver diagonalizes them."""
    space = problem.primary
    size = max(min(space.X.shape), problem.hidden.X.shape[1] if problem.hidden else 0)
    try:
        check_kernel_memory([size] * 4)
    except TooLargeError:
        raise TooLargeError(
            f"MultiTaskClassifier would need several dense {size:,} x {size:,} matrices, which do "
            "not fit in memory. Reduce the columns, for example with TruncatedSVD, or use "
            "RPRClassifier, which also treats the hidden columns as labels."
        ) from None
    n_rows, n_features = space.features.shape
    return space if n_features <= n_rows else replace(space, kernel=Kernel("poly", 1.0, degree=1))


def _tasks(X: Matrix, problem: Problem) -> TiedTasks:
    y, weight = problem.y[:, None], problem.weight
    if problem.hidden is None:
        return TiedTasks(least_squares(X, y, weight), None)
    rows, H = problem.observed, problem.hidden.X
    if len(rows) == len(y):
        return TiedTasks(least_squares(X, side_by_side(y, H), weight), None)
    return TiedTasks(least_squares(X, y, weight), least_squares(X[rows], H, weight[rows]))


def _task_covariance(weights: Floats) -> Floats:
    """(W'W)^(1/2) over its trace. Where W is zero, all are as good as the even one."""
    squares, vectors = np.linalg.eigh(weights.T @ weights)
    if squares[-1] <= 0:
        return np.eye(len(squares)) / len(squares)
    singular = np.sqrt(np.where(squares > 1e-14 * squares[-1], squares, 0))
    return (vectors * (singular / singular.sum())) @ vectors.T
