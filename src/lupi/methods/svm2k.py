"""SVM-2K: an SVM in each space, held to agree."""

from dataclasses import dataclass
from typing import ClassVar

from lupi.core.parameters import NON_NEGATIVE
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
    kernel, gamma, degree, coef0, hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        The kernels on X and on the hidden columns, as in `PlainClassifier`. Linear by default.
    multi_class, hidden_transformer, tol, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.
    cache_size : float
        The megabytes that a kernel fit may use for kernel values, as in SVC.

    Attributes
    ----------
    coef_, intercept_, hidden_coef_, hidden_intercept_, objective_
        As in `LIRClassifier`.
    """

    _rules: ClassVar[dict] = {"epsilon": NON_NEGATIVE}

    hidden_C: float = 1.0
    coupling: float = 1.0
    epsilon: float = 0.1
    _grid: ClassVar[dict] = {"C": COSTS[:4], "coupling": [0.01, 0.1, 1.0], "hidden_C": [0.1, 1.0]}

    def _solve(self, problem: Problem) -> Fit:
        from lupi.solvers.svm2k import TubeLoss

        costs = self.C, self.hidden_C, self.coupling
        loss = TubeLoss(problem.y, problem.weight, problem.observed, costs, self.epsilon)
        return self._solve_tied(problem, loss, hidden_alpha=1.0)[0]
