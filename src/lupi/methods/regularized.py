"""What the plain model, LIR and RPR share: one objective with optional terms."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from lupi.core.kernels import HiddenKernel, VisibleKernel
from lupi.core.problem import Fit, Problem
from lupi.core.scores import ScoreEstimator
from lupi.core.validation import take_rows
from lupi.solvers.relationship import Covariances

# From strong to weak, the order in which warm starts help most.
ALPHAS = [1000.0, 100.0, 10.0, 1.0, 0.1]
_MANY_CLASSES = 5  # One fit of fewer would not repay compiling the solver of stacks.


def rpr_couplings(relationship_kernel: Any, *linear: float) -> list[float]:
    """The values to try. An RBF kernel's features share a variance of 1, and so need more."""
    return [10 * value if relationship_kernel == "rbf" else value for value in linear]


@dataclass(kw_only=True, eq=False, repr=False)
class RegularizedEstimator(VisibleKernel, ScoreEstimator):
    """Base of the estimators whose objective is the plain one plus LIR's or RPR's terms."""

    loss: str = "squared"
    alpha: float = 1.0

    # A method without a secondary model has no such parameters.
    hidden_alpha = hidden_weight = 1.0

    def _alphas(self) -> list[float]:
        """The values to try. A score of numbers is more sensitive to alpha than one of classes."""
        return [1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1] if is_regressor(self) else ALPHAS

    def _couplings(self) -> tuple[float, float]:
        """The weights of LIR's inequality and of RPR's relationship."""
        return 0.0, 0.0

    def _solve_all(self, problems: Iterable[Problem], *, in_grid: bool = False) -> list[Fit]:
        many = in_grid or len(getattr(self, "classes_", ())) >= _MANY_CLASSES
        if not many or self._couplings()[0] > 1 or self.loss == "huber":
            return super()._solve_all(problems)
        from lupi.core.stack import runs

        return [fit for run in runs(problems) for fit in self._solve_together(run)]

    def _solve_together(self, problems: list[Problem]) -> list[Fit]:
        from lupi.core.stack import Stack
        from lupi.solvers.losses import KINDS
        from lupi.solvers.stacked import StackedObjective

        if not problems[0].is_small:
            return [self._solve(problems[0])]
        cache = problems[0].cache
        if "stack" not in cache:
            cache["stack"] = Stack(problems)
        numbers = (self.alpha, self.hidden_alpha, self.hidden_weight, *self._couplings())
        settings = StackedObjective(KINDS[self.loss], *map(float, numbers))
        return cache["stack"].solve(settings, float(self.tol), int(self.max_iter), self._solve)

    def _solve(self, problem: Problem) -> Fit:
        from lupi.solvers.losses import MarginLoss
        from lupi.solvers.regularized import Objective, solve

        (lir, rpr), cache, seen = self._couplings(), problem.cache, problem.observed
        rows = MarginLoss(self.loss, problem.y, problem.weight, seen, self.hidden_weight, lir)
        if rpr and "covariances" not in cache:
            cache["covariances"] = self._covariances(problem)
        design = problem.design(self.alpha, self.hidden_alpha)
        objective = Objective(design, rows, cache["covariances"] if rpr else None, rpr)
        # The last solution with these weights is nearer than the last of all.
        alike = f"solution at {self.hidden_alpha}, {lir}, {rpr}"
        start = cache.get(alike, cache.get("solution"))
        cache["solution"] = solve(objective, tol=self.tol, max_iter=self.max_iter, start=start)
        cache[alike] = cache["solution"]
        return problem.fit_from(cache["solution"])

    def _covariances(self, problem: Problem) -> Covariances | None:
        from lupi.solvers.regularized import OUTLIER

        if problem.hidden_labels is None:
            return None
        values, rows = problem.hidden_labels.values, problem.hidden_labels.rows
        if self.loss == "huber":  # The term is squared, so outliers would decide it.
            kept = np.flatnonzero(np.abs(problem.y[rows]) <= OUTLIER)
            values, rows = take_rows(values, kept), rows[kept]
        return Covariances(values, rows, problem.weight) if len(rows) else None


@dataclass(kw_only=True, eq=False, repr=False)
class SecondaryModel(HiddenKernel):
    """The parameters of a model on the hidden columns that is fitted together with the primary."""

    hidden_alpha: float = 1.0
    hidden_weight: float = 1.0
    include_primary: bool = False
