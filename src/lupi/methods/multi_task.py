"""Multi-task relationship learning, with the hidden columns as further tasks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lupi.core.binary import BinaryScoreClassifier, side_by_side
from lupi.core.kernels import check_kernel_memory
from lupi.core.problem import BinaryFit, BinaryProblem, Scorer
from lupi.methods.plain import PlainClassifier
from lupi.solvers.arrays import Floats
from lupi.solvers.factor import RowSpan
from lupi.solvers.nuclear import TiedTasks, least_squares


@dataclass(frozen=True)
class _TaskFit(BinaryFit):
    covariance: Floats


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
    multi_class : {"ovo", "ovr"}, default="ovo"
        One-against-one or one-against-rest.
    hidden_transformer : "auto", None or transformer, default="auto"
        "auto" encodes text, fills single missing cells and standardizes; None takes `hidden` as is.
    tol : float, default=1e-4
        The bound on the duality gap, relative to the objective.
    max_iter : int, default=1000
        The most iterations for one binary problem.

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

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        coupling: float = 1.0,
        multi_class: str = "ovo",
        hidden_transformer: Any = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.alpha = alpha
        self.coupling = coupling
        self.multi_class = multi_class
        self.hidden_transformer = hidden_transformer
        self.tol = tol
        self.max_iter = max_iter

    def _solve(self, problem: BinaryProblem) -> BinaryFit:
        if not problem.cache:
            problem.cache["tasks"] = _tasks(problem)
        tasks, span = problem.cache["tasks"]
        coupling = self.coupling if problem.hidden else 0.0
        result = tasks.solve(self.alpha, coupling, self.tol, self.max_iter)
        coef = result.weights[:, 0]
        intercept = float(tasks.main.target_means[0] - tasks.main.feature_means @ coef)
        return _TaskFit(
            Scorer(*span.expand(coef, intercept)) if span else Scorer(coef, intercept),
            None,
            result.objective,
            result.n_iter,
            result.converged,
            _task_covariance(result.weights),
        )

    def _store(self, plan: Any, fits: list[Any]) -> None:
        super()._store(plan, fits)
        n_tasks = max(len(fit.covariance) for fit in fits)
        self.task_covariance_ = np.zeros((len(fits), n_tasks, n_tasks))
        for covariance, fit in zip(self.task_covariance_, fits, strict=True):
            covariance[: len(fit.covariance), : len(fit.covariance)] = fit.covariance

    def _tuning_grid(self) -> dict[str, list[Any]]:
        return {"alpha": [1000.0, 100.0, 10.0, 1.0], "coupling": [1.0, 10.0, 100.0, 1000.0]}

    def _plain_counterpart(self) -> PlainClassifier:
        return PlainClassifier(loss="squared", multi_class=self.multi_class)


def _tasks(problem: BinaryProblem) -> tuple[TiedTasks, RowSpan | None]:
    """The tasks, on the columns of X or, where that is smaller, in the span of its rows."""
    X, y, weight = problem.primary.X, problem.y[:, None], problem.weight
    check_kernel_memory([min(X.shape)] * 4 + [problem.hidden.X.shape[1] if problem.hidden else 0])
    span = RowSpan(X) if X.shape[0] < X.shape[1] else None
    X = span.features if span else X
    if problem.hidden is None:
        return TiedTasks(least_squares(X, y, weight), None), span
    rows, H = problem.observed, problem.hidden.X
    if len(rows) == len(y):
        return TiedTasks(least_squares(X, side_by_side(y, H), weight), None), span
    return TiedTasks(least_squares(X, y, weight), least_squares(X[rows], H, weight[rows])), span


def _task_covariance(weights: Floats) -> Floats:
    """(W'W)^(1/2) over its trace. Where W is zero, all are as good as the even one."""
    squares, vectors = np.linalg.eigh(weights.T @ weights)
    if squares[-1] <= 0:
        return np.eye(len(squares)) / len(squares)
    singular = np.sqrt(np.where(squares > 1e-14 * squares[-1], squares, 0))
    return (vectors * (singular / singular.sum())) @ vectors.T
