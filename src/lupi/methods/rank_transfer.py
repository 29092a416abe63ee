"""Rank transfer: a ranking on the hidden columns sets the margin of each pair of rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from lupi.core.parameters import COUNT
from lupi.core.problem import Fit, Problem, ScoreFunction, Space
from lupi.messages import HiddenInformationWarning, warn
from lupi.methods.two_spaces import TwoSpaceClassifier, fit_margins
from lupi.solvers.arrays import Floats, mean_and_std

if TYPE_CHECKING:
    from lupi.solvers.pairs import Pairs

_LEAST_MARGIN = 0.1


@dataclass(frozen=True)
class _Targets:
    """The pairs to rank and their margins, with the model on the hidden columns that set them."""

    pairs: "Pairs"
    margin: Floats | None = None
    teacher: ScoreFunction | None = None
    converged: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class RankTransferClassifier(TwoSpaceClassifier):
    """A ranking SVM that asks a wide margin of the pairs that the hidden columns find easy.

    Our formulation of Sharmanska, Quadrianto and Lampert, "Learning to rank using privileged
    information" (2013), also called RSVM+. A ranking SVM on the hidden columns gives scores g, and
    each pair of a positive row i and a negative row j gets the margin r_ij = g_i - g_j. Over the
    pairs with r_ij > 0.1, the model f = w.x + b minimizes

        |w|^2/2 + C sum_ij max(0, r_ij - (f_i - f_j))

    Then b puts the threshold where a logistic regression on the training scores gives even odds.
    A pair with a row that has no hidden information has r_ij = 1. If no pair is kept, the fit
    warns and gives all pairs r_ij = 1.

    Parameters
    ----------
    C : float
        The cost of a missed margin. It multiplies a sum over pairs, so small values are usual.
    hidden_C : float
        The C of the ranking SVM on the hidden columns.
    max_pairs : int
        Beyond this many pairs, a sample of this size is weighted to stand for them all.
    kernel, gamma, degree, coef0, hidden_kernel, hidden_gamma, hidden_degree, hidden_coef0
        The kernels on X and on the hidden columns, as in `PlainClassifier`. Linear by default.
    multi_class, hidden_transformer, tol, max_iter
        As in `LIRClassifier` and `PlainClassifier`.
    random_state : int, RandomState or None
        Decides the sample of pairs.

    Attributes
    ----------
    coef_, intercept_, objective_
        As in `LIRClassifier`.
    hidden_coef_, hidden_intercept_ : array
        The ranking on the hidden columns, on the output of `hidden_transformer_`.
    """

    _rules: ClassVar[dict] = {"max_pairs": COUNT}

    C: float = 1.0
    hidden_C: float = 1.0
    max_pairs: int = 250_000
    random_state: Any = 0
    _grid: ClassVar[dict] = {
        "C": [1e-5, 1e-4, 0.001, 0.01, 0.1, 1.0],
        "hidden_C": [0.001, 0.03, 1.0],
    }

    def _solve(self, problem: Problem) -> Fit:
        from lupi.solvers.ranking import rank

        key = (self.hidden_C, self.max_pairs, self.random_state, self.tol, self.max_iter)
        targets, start = problem.cache.get(key) or (self._targets(problem), None)
        columns = problem.primary.columns
        found = rank(columns, targets.pairs, self.C, targets.margin, start=start, **self._limits)
        problem.cache[key] = targets, found
        if targets.teacher and targets.margin is None:
            warn(
                HiddenInformationWarning(
                    f"The ranking on the hidden columns puts no pair more than {_LEAST_MARGIN} "
                    "apart, so every pair gets the margin 1. Raise hidden_C."
                )
            )
        theta = found.theta.copy()
        theta[-1] -= _threshold(columns.scores(theta), problem.y, problem.weight)
        primary = problem.primary.scorer(*columns.model(theta))
        converged = found.converged and targets.converged
        return Fit(primary, targets.teacher, found.objective, found.n_iter, converged)

    def _targets(self, problem: Problem) -> _Targets:
        from lupi.solvers.pairs import draw_pairs
        from lupi.solvers.ranking import rank

        y, weight, seen, hidden = problem.y, problem.weight, problem.observed, problem.hidden
        random = check_random_state(self.random_state)
        pairs = draw_pairs(y, weight, self.max_pairs, random)
        if hidden is None:
            return _Targets(pairs)
        own = draw_pairs(y[seen], weight[seen], self.max_pairs, random)
        found = rank(hidden.columns, own, self.hidden_C, **self._teacher_limits)
        teacher = hidden.scorer(*hidden.columns.model(found.theta))
        g = np.full(len(y), np.nan)
        g[seen] = hidden.columns.scores(found.theta)
        margin = np.nan_to_num(g[pairs.upper] - g[pairs.lower], nan=1.0)
        kept = margin > _LEAST_MARGIN
        if not kept.any():
            return _Targets(pairs, None, teacher, found.converged)
        return _Targets(pairs[kept], margin[kept], teacher, found.converged)


def _threshold(scores: Floats, y: Floats, weight: Floats) -> float:
    """Where a logistic regression on the scores gives even odds.

    Unlike the hinge loss this ignores the scale of the scores, which C decides, and unlike the
    count of errors it uses every row.
    """
    mean, spread = mean_and_std(scores, weight)
    if spread < 1e-12:
        return mean - float(np.sign(weight @ y))
    space = Space((scores[:, None] - mean) / spread, None, weight)
    # The light penalty keeps the slope finite when the scores separate the classes.
    cost = weight * (1000 / weight.sum())
    slope, level = fit_margins(space, "logistic", y, cost, tol=1e-10, max_iter=100).theta
    return mean - spread * level / max(slope, 1e-3)
