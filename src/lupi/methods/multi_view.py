"""Multi-view learning by co-regularization."""

from dataclasses import dataclass
from typing import ClassVar

from lupi.core.problem import Fit, Problem
from lupi.methods.regularized import ALPHAS, SecondaryModel
from lupi.methods.two_spaces import TwoSpaceClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class MultiViewClassifier(SecondaryModel, TwoSpaceClassifier):
    """Co-regularization: a model in each space, with a squared cost on their disagreement.

    Our formulation of Rosenberg and Bartlett, "The Rademacher complexity of co-regularized kernel
    classes" (2007). With f = w.x + b and g = v.h + c, it minimizes

        sum_i L(y_i, f_i) + alpha/2 |w|^2 + hidden_alpha/2 |v|^2
        + sum_{i in O} (hidden_weight L(y_i, g_i) + coupling (f_i - g_i)^2)

    and predicts with f. O is the rows that have hidden information; the others keep the ordinary
    loss alone. With none, or with `coupling=0`, f is the plain model.

    Parameters
    ----------
    loss : {"squared", "hinge", "squared_hinge", "logistic"}
        The loss L. Only the logistic loss gives `predict_proba`.
    alpha, hidden_alpha : float
        The ridge penalties on w and on v.
    coupling : float
        The cost of disagreement.
    hidden_weight : float
        The weight of the secondary model's own loss.
    include_primary : bool
        Give the secondary model the visible columns too, before the hidden ones (MV*).
    kernel, gamma, degree, coef0, hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        The kernels on X and on the hidden columns, as in `PlainClassifier`. Linear by default.
    multi_class, hidden_transformer, tol, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.

    Attributes
    ----------
    coef_, intercept_, hidden_coef_, hidden_intercept_, objective_
        As in `LIRClassifier`.
    """

    loss: str = "squared"
    alpha: float = 1.0
    coupling: float = 1.0

    _grid: ClassVar[dict] = {"alpha": ALPHAS, "coupling": [0.3, 3.0], "hidden_alpha": [30.0, 1.0]}

    def _solve(self, problem: Problem) -> Fit:
        from lupi.solvers.agreement import solve
        from lupi.solvers.losses import MarginLoss

        design, start = (
            problem.design(self.alpha, self.hidden_alpha),
            problem.cache.get(self.loss),
        )
        rows = MarginLoss(
            self.loss, problem.y, problem.weight, problem.observed, self.hidden_weight
        )
        problem.cache[self.loss] = solve(design, rows, self.coupling, start=start, **self._limits)
        return problem.fit_from(problem.cache[self.loss])

    def _plain_loss(self) -> tuple[str, float]:
        return self.loss, self.alpha
