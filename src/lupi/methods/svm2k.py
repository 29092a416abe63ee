"""SVM-2K: an SVM in each space, held to agree."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from lupi.core.capabilities import Capabilities
from lupi.core.parameters import NON_NEGATIVE, Rule
from lupi.core.problem import Fit, Problem
from lupi.methods.tied_svms import TiedSVMClassifier
from lupi.methods.two_spaces import COSTS


@dataclass(kw_only=True, eq=False, repr=False)
class SVM2KClassifier(TiedSVMClassifier):
    """Two SVMs, on the visible and on the hidden columns, that pay for disagreeing.

    Our formulation of Farquhar et al., "Two view learning: SVM-2K, theory and practice" (2005).
    With f = w.x + b and g = v.h + c, it minimizes

        |w|^2/2 + |v|^2/2 + C sum_i max(0, 1 - y_i f_i)
        + sum_{i in O} (hidden_C max(0, 1 - y_i g_i) + coupling max(0, |f_i - g_i| - epsilon))

    and predicts with f. O is the rows that have hidden information; the others keep the ordinary
    loss alone. With none, or with `coupling=0`, f is the SVM.

    Parameters
    ----------
    C, hidden_C : float
        The cost of slack in each space.
    coupling : float
        The cost of disagreement.
    epsilon : float
        The disagreement that is free.
    kernel, gamma, degree, coef0
        The kernel on X, as in `PlainClassifier`. Linear by default.
    hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        The same for the hidden columns.
    multi_class, hidden_transformer, tol, max_iter, random_state
        As in `LIRClassifier`.
    cache_size : float
        The megabytes that a kernel fit may use for kernel values, as in SVC.

    Attributes
    ----------
    coef_, intercept_ : array
        w and b, one row for each binary problem. With a kernel, `support_vectors_` and
        `dual_coef_` take the place of `coef_`.
    hidden_coef_, hidden_intercept_ : array
        v and c, on the output of `hidden_transformer_`.
    objective_ : float
        The objective above, summed over the binary problems.
    """

    _rules: ClassVar[dict[str, Rule]] = {"epsilon": NON_NEGATIVE}

    hidden_C: float = 1.0
    coupling: float = 1.0
    epsilon: float = 0.1

    def _solve(self, problem: Problem) -> Fit:
        from lupi.solvers.svm2k import TubeLoss

        costs = self.C, self.hidden_C, self.coupling
        loss = TubeLoss(problem.y, problem.weight, problem.observed, costs, self.epsilon)
        return self._solve_tied(problem, loss, hidden_alpha=1.0)[0]

    def capabilities(self) -> Capabilities:
        grid: dict[str, Any] = {
            "C": COSTS[:4],
            "coupling": [0.01, 0.1, 1.0],
            "hidden_C": [0.1, 1.0],
        }
        return replace(super().capabilities(), grid=grid)
