"""Margin transfer: an SVM on the hidden columns sets the margin that each row should have."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from lupi.core.problem import Fit, Problem
from lupi.methods.two_spaces import COSTS, TwoSpaceClassifier, fit_margins

_LEAST_MARGIN = 0.1


@dataclass(kw_only=True, eq=False, repr=False)
class MarginTransferClassifier(TwoSpaceClassifier):
    """An SVM that asks a wide margin of the rows that the hidden columns find easy.

    Our formulation of margin transfer, from Sharmanska, Quadrianto and Lampert, "Learning to rank
    using privileged information" (2013). An SVM on the hidden columns gives scores g and margins
    r_i = max(y_i g_i, 0.1). The model f = w.x + b then minimizes

        |w|^2/2 + C sum_i max(0, r_i - y_i f_i)

    A row without hidden information has r_i = 1, so with none this is the SVM.

    Parameters
    ----------
    C : float
        The cost of a missed margin.
    hidden_C : float
        The C of the SVM on the hidden columns.
    kernel, gamma, degree, coef0, hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        The kernels on X and on the hidden columns, as in `PlainClassifier`. Linear by default.
    multi_class, hidden_transformer, tol, max_iter, random_state
        As in `LIRClassifier` and `PlainClassifier`.

    Attributes
    ----------
    coef_, intercept_, objective_
        As in `LIRClassifier`.
    hidden_coef_, hidden_intercept_ : array
        The SVM on the hidden columns, on the output of `hidden_transformer_`.
    """

    C: float = 1.0
    hidden_C: float = 1.0

    _grid: ClassVar[dict] = {"C": COSTS, "hidden_C": [0.01, 0.1, 1.0, 10.0]}

    def _solve(self, problem: Problem) -> Fit:
        if problem.hidden is None:
            return self._solve_plain(problem)
        y, seen, cache = problem.y, problem.observed, problem.cache
        key = ("teacher", self.hidden_C, self.tol, self.max_iter)
        if key not in cache:
            cost = self.hidden_C * problem.weight[seen]
            cache[key] = fit_margins(problem.hidden, "hinge", y[seen], cost, **self._teacher_limits)
        teacher, margin = cache[key], np.ones(len(y))
        margin[seen] = np.maximum(y[seen] * teacher.scores[0], _LEAST_MARGIN)
        cost, start = self.C * problem.weight, cache.get(self.hidden_C)
        cache[self.hidden_C] = fit_margins(
            problem.primary, "hinge", y, cost, margin, start=start, **self._limits
        )
        fit = problem.fit_from(cache[self.hidden_C])
        secondary = problem.hidden.scorer(*problem.hidden.columns.model(teacher.theta))
        return replace(fit, secondary=secondary, converged=fit.converged and teacher.converged)
