"""What the SVM family and multi-view learning share: a model in each of the two spaces."""

from dataclasses import dataclass, replace
from typing import Any

from lupi.core.binary import BinaryScoreClassifier
from lupi.core.capabilities import Capabilities
from lupi.core.kernels import HiddenKernel, VisibleKernel
from lupi.core.problem import Fit, Problem, Space
from lupi.methods.plain import PlainClassifier
from lupi.solvers.arrays import Floats
from lupi.solvers.design import LinearScores
from lupi.solvers.newton import Solution

# From strong to weak regularization, the order in which warm starts help most.
COSTS = [0.001, 0.01, 0.1, 1.0, 10.0]


@dataclass(kw_only=True, eq=False, repr=False)
class TwoSpaceClassifier(HiddenKernel, VisibleKernel, BinaryScoreClassifier):
    """Base of the rivals that take a kernel on the visible and on the hidden columns."""

    def _plain_loss(self) -> tuple[str, float]:
        """The `loss` and `alpha` of the plain model that is left without hidden information."""
        return "hinge", 1 / self.C

    def capabilities(self) -> Capabilities:
        shared = ("kernel", "gamma", "degree", "coef0", "multi_class", "tol")
        loss, alpha = self._plain_loss()
        plain = PlainClassifier(loss=loss, alpha=alpha, **{n: getattr(self, n) for n in shared})
        return replace(super().capabilities(), plain=plain)

    def _solve_plain(self, problem: Problem) -> Fit:
        """|w|^2/2 plus the losses over alpha: the plain objective as the SVM family scales it."""
        loss, alpha = self._plain_loss()
        cost = problem.weight / alpha
        return problem.fit_from(fit_margins(problem.primary, loss, problem.y, cost, **self._limits))

    @property
    def _limits(self) -> dict[str, Any]:
        return {"tol": self.tol, "max_iter": self.max_iter}

    @property
    def _teacher_limits(self) -> dict[str, Any]:
        """Scores err by the square root of the gap, and a teacher's enter the next objective."""
        return self._limits | {"tol": min(self.tol, max(self.tol**2, 1e-10))}


def fit_margins(
    space: Space, loss: str, y: Floats, cost: Floats, margin: Floats | None = None, **options: Any
) -> Solution:
    """Minimize |w|^2/2 + cost @ losses in one space. `margin` replaces the hinge's 1."""
    from lupi.solvers.losses import MarginLoss
    from lupi.solvers.regularized import Objective, solve

    design = LinearScores(space.columns, 1.0)
    return solve(Objective(design, MarginLoss(loss, y, cost, margin=margin)), **options)
