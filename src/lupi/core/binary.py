"""The base of the methods that are binary at heart and give a linear or kernel score."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from lupi.core import multiclass
from lupi.core.base import Hidden, HiddenClassifier, TrainingData
from lupi.core.exceptions import HiddenInformationWarning
from lupi.core.kernels import Kernel, check_kernel_memory, make_kernel
from lupi.core.problem import BinaryFit, BinaryProblem, Space
from lupi.core.validation import take_rows
from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.products import product

_KERNEL_PARAMETERS = ("kernel", "gamma", "degree", "coef0")
# The parameters that decide what the binary problems are, rather than how they are solved.
_PROBLEM_PARAMETERS = (
    *_KERNEL_PARAMETERS,
    *(f"hidden_{name}" for name in _KERNEL_PARAMETERS),
    *("multi_class", "include_primary", "hidden_transformer", "feature_columns", "label_columns"),
)


@dataclass(frozen=True)
class Plan:
    """The training rows with their kernels, and the rows of each binary problem."""

    data: TrainingData
    kernel: Kernel | None
    hidden_kernel: Kernel | None
    rows: list[Indices]
    positives: list[int]


class BinaryScoreClassifier(HiddenClassifier):
    """Splits the classes into binary problems and joins their scores. A subclass writes `_solve`.

    The kernel parameters and `include_primary` take effect here if the subclass has them.
    """

    multi_class: str
    # Whether there is a model on the hidden columns, reported as `hidden_coef_`.
    _has_secondary = True
    # Whether that model is a classifier, which is undefined on the rows of a single class.
    _secondary_classifies = True
    # Whether `Space.features` is used, which holds the whole kernel matrix.
    _holds_kernel = True

    def _solve(self, problem: BinaryProblem) -> BinaryFit:
        raise NotImplementedError

    def decision_function(self, X: Any) -> Floats:
        """The score for `classes_[1]` with two classes, and otherwise one score for each class."""
        return multiclass.class_scores(self._scores(X), len(self.classes_), self.multi_class)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row. No hidden information is needed."""
        winners = multiclass.winners(self.decision_function(X))
        return self.classes_[winners]

    @available_if(lambda self: getattr(self, "loss", None) == "logistic")
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Only the logistic loss has probabilities."""
        return multiclass.class_probabilities(self._scores(X), len(self.classes_), self.multi_class)

    def _scores(self, X: Any) -> Floats:
        """A column of scores for each binary problem."""
        X = self._check_new_rows(X)
        if self.kernel_ is None:
            return product(X, self.coef_.T) + self.intercept_
        return self.kernel_.scores(X, self.support_vectors_, self.dual_coef_) + self.intercept_

    def _fit(self, data: TrainingData) -> None:
        plan = self._plan(data)
        self._fit_problems(plan, self._problems(plan))

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        # Consecutive candidates with the same problems share checks, factors and warm starts.
        current = None
        for parameters in candidates:
            model = clone(self).set_params(**parameters)
            model._check_parameters()
            key = repr([(n, v) for n, v in parameters.items() if n.startswith(_PROBLEM_PARAMETERS)])
            if key != current:
                plan = model._plan(model._prepare(X, y, hidden, None))
                problems, current = list(model._problems(plan)), key
                prepared = {name: v for name, v in vars(model).items() if name.endswith("_")}
            vars(model).update(prepared)
            model._fit_problems(plan, problems)
            yield model

    def _plan(self, data: TrainingData) -> Plan:
        hidden, hidden_kernel = data.hidden, None
        if hidden is not None:
            if getattr(self, "include_primary", False):
                values = side_by_side(take_rows(data.X, hidden.rows), hidden.values)
                data = replace(data, hidden=(hidden := Hidden(values, hidden.rows)))
            hidden_kernel = make_kernel(self, "hidden_", hidden.values, data.weight[hidden.rows])
        tasks = multiclass.binary_tasks(len(self.classes_), self.multi_class)
        everything = np.arange(len(data.y))
        rows = [
            everything
            if negative is None or len(tasks) == 1
            else np.flatnonzero((data.y == negative) | (data.y == positive))
            for negative, positive in tasks
        ]
        kernel = make_kernel(self, "", data.X, data.weight)
        if self._holds_kernel:
            sizes = [max(map(len, rows))] if kernel else []
            if hidden and hidden_kernel:
                sizes.append(max(int(np.isin(part, hidden.rows).sum()) for part in rows))
            check_kernel_memory(sizes)
        return Plan(data, kernel, hidden_kernel, rows, [positive for _, positive in tasks])

    def _problems(self, plan: Plan) -> Iterator[BinaryProblem]:
        """The problems one at a time, so that only one copy of a pair's rows is ever held."""
        data, problem, without = plan.data, None, 0
        for rows, positive in zip(plan.rows, plan.positives, strict=True):
            if problem is None or len(rows) < len(data.y):
                problem = _problem_on(plan, rows)
            y = np.where(data.y[rows] == positive, 1.0, -1.0)
            usable = problem.hidden is not None
            if usable and self._has_secondary and self._secondary_classifies:
                usable = bool(np.ptp(y[problem.observed]))
            without += data.hidden is not None and not usable
            labelled = replace(problem, y=y, cache={})
            yield labelled if usable else replace(labelled, hidden=None, observed=rows[:0])
        if without:
            warnings.warn(
                f"In {without} of {len(plan.rows)} binary problems the rows with hidden "
                "information hold only one class, or there is no such row. There the terms that "
                "need them are left out.",
                HiddenInformationWarning,
                stacklevel=5,
            )

    def _fit_problems(self, plan: Plan, problems: Iterable[BinaryProblem]) -> None:
        self._store(plan, [self._solve(problem) for problem in problems])

    def _store(self, plan: Plan, fits: list[BinaryFit]) -> None:
        """Set the fitted attributes."""
        self.objective_ = float(sum(fit.objective for fit in fits))
        self.intercept_ = np.array([fit.primary.intercept for fit in fits])
        self.n_iter_ = np.array([fit.n_iter for fit in fits])
        if not np.isfinite(self.objective_ + self.intercept_.sum()):
            raise ValueError("The fit overflowed. Standardize the columns of X and of hidden.")
        self.kernel_ = plan.kernel
        if plan.kernel is None:
            self.coef_ = np.array([fit.primary.coef for fit in fits])
        else:
            dual = np.zeros((len(fits), len(plan.data.y)))
            for row, rows, fit in zip(dual, plan.rows, fits, strict=True):
                row[rows] = fit.primary.coef
            support = np.flatnonzero(dual.any(axis=0))
            self.support_vectors_, self.dual_coef_ = plan.data.X[support], dual[:, support]
        if self._has_secondary:
            self._store_secondary(plan, fits)
        if not all(fit.converged for fit in fits):
            warnings.warn(
                f"{type(self).__name__} stopped short of tol={getattr(self, 'tol', None)} after "
                f"{self.n_iter_.max()} iterations. Standardize the columns, or raise max_iter, tol "
                "or the penalty.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _store_secondary(self, plan: Plan, fits: list[BinaryFit]) -> None:
        """A problem without a secondary model has zeros."""
        scorers = [fit.secondary for fit in fits]
        self.hidden_intercept_ = np.array([s.intercept if s else 0.0 for s in scorers])
        if plan.hidden_kernel is None:
            zeros = np.zeros(plan.data.hidden.values.shape[1] if plan.data.hidden else 0)
            self.hidden_coef_ = np.array([s.coef if s else zeros for s in scorers])


def _problem_on(plan: Plan, rows: Indices) -> BinaryProblem:
    """The problem on these rows, still without its labels."""
    data = plan.data
    hidden, labels = (
        part.within(rows) if part and len(rows) < len(data.y) else part
        for part in (data.hidden, data.hidden_labels)
    )
    weight = take_rows(data.weight, rows)
    return BinaryProblem(
        primary=Space(take_rows(data.X, rows), plan.kernel, weight),
        y=np.empty(0),
        weight=weight,
        hidden=Space(hidden.values, plan.hidden_kernel, weight[hidden.rows]) if hidden else None,
        observed=hidden.rows if hidden else rows[:0],
        hidden_labels=labels,
    )


def side_by_side(left: Matrix, right: Matrix) -> Matrix:
    """The columns of both, sparse if either is."""
    if sparse.issparse(left) or sparse.issparse(right):
        return sparse.hstack([sparse.csr_array(left), sparse.csr_array(right)], format="csr")
    return np.hstack([left, right])
