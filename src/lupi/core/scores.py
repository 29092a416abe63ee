"""The base of the methods that give linear or kernel scores, for classes and for numbers."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from lupi.core.base import HiddenEstimator, fitted_attributes
from lupi.core.capabilities import Capabilities
from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.kernels import check_kernel_memory, make_kernel
from lupi.core.parameters import KERNEL_RULES
from lupi.core.problem import Fit, Problem, ScoreFunction, Space
from lupi.core.validation import take_rows
from lupi.messages import warn
from lupi.predictors.kernels import Kernel
from lupi.predictors.links import Link
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Constant, KernelTerm, Linear, Sum, Term
from lupi.solvers.arrays import Floats, Indices, side_by_side

# The parameters that decide what the problems are, rather than how they are solved.
_PROBLEM_PARAMETERS = (
    *(prefix + name for prefix in ("", "hidden_", "relationship_") for name in KERNEL_RULES),
    *("multi_class", "include_primary", "hidden_transformer", "feature_columns", "label_columns"),
    *("loss", "threshold"),
)


@dataclass(frozen=True)
class Decomposition:
    """The training rows with their kernels, and the rows of each problem."""

    data: TrainingData
    hidden: EncodedHidden | None
    hidden_labels: EncodedHidden | None
    kernel: Kernel | None
    hidden_kernel: Kernel | None
    relationship_kernel: Kernel | None
    rows: list[Indices]

    def problem_on(self, rows: Indices, y: Floats) -> Problem:
        """The problem on these ascending rows, which have the labels y."""
        hidden, labels = self.hidden, self.hidden_labels
        if len(rows) < len(self.data):
            hidden, labels = hidden and hidden.within(rows), labels and labels.within(rows)
        weight = take_rows(self.data.weight, rows)
        if labels and self.relationship_kernel:
            # Covariances with a kernel's features add up to the Hilbert-Schmidt criterion.
            space = Space(labels.values, self.relationship_kernel, weight[labels.rows])
            labels = EncodedHidden(space.features, labels.rows)
        primary = Space(take_rows(self.data.X, rows), self.kernel, weight)
        if hidden is None:
            return Problem(primary, y, weight, None, rows[:0], labels)
        secondary = Space(hidden.values, self.hidden_kernel, take_rows(weight, hidden.rows))
        return Problem(primary, y, weight, secondary, hidden.rows, labels)


@dataclass(kw_only=True, eq=False, repr=False)
class ScoreEstimator(HiddenEstimator):
    """Turns the rows into problems of one score each, and joins their solutions.

    A method writes `_solve`. The kernel parameters and `include_primary` take effect here if it
    has them.
    """

    tol: float = 1e-4
    max_iter: int = 1000
    random_state: Any = None

    _saved: ClassVar[tuple[str, ...]] = (
        *("coef_", "intercept_", "support_vectors_", "dual_coef_", "objective_", "n_iter_"),
        *("hidden_coef_", "hidden_intercept_", "hidden_transformer_"),
    )
    _grid: ClassVar[dict[str, Any]] = {}
    # Whether there is a model on the hidden columns, reported as `hidden_coef_`.
    _has_secondary = True
    # Whether `Space.features` is used, which holds the whole kernel matrix.
    _holds_kernel = True

    def _solve(self, problem: Problem) -> Fit:
        raise NotImplementedError

    def _solve_all(self, problems: Iterable[Problem], *, in_grid: bool = False) -> list[Fit]:
        """The problems of a grid are solved again for each of its candidates."""
        return [self._solve(problem) for problem in problems]

    def _rows(self, data: TrainingData) -> list[Indices]:
        """The rows of each problem."""
        raise NotImplementedError

    def _problems(self, parts: Decomposition) -> Iterator[Problem]:
        raise NotImplementedError

    def _link(self) -> Link:
        raise NotImplementedError

    def capabilities(self) -> Capabilities:
        return replace(super().capabilities(), grid=dict(self._grid), fit_grid=self._fit_grid)

    def _fit(self, data: TrainingData) -> Predictor:
        parts = self._decompose(data)
        return self._join(parts, self._solve_all(self._problems(parts)))

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        # Consecutive candidates with the same problems share checks, factors and warm starts.
        current, unfitted = None, clone(self)
        for parameters in candidates:
            # `clone` and `set_params` take as long as a small fit, and numbers need neither.
            if parameters.keys() <= vars(self).keys() and all(
                map(np.isscalar, parameters.values())
            ):
                vars(model := copy(unfitted)).update(parameters)
            else:
                model = clone(self).set_params(**parameters)
            model._check_parameters()
            key = repr([(n, v) for n, v in parameters.items() if n.startswith(_PROBLEM_PARAMETERS)])
            if key != current:
                parts = model._decompose(model._prepare(X, y, hidden=hidden))
                problems, current = list(model._problems(parts)), key
                prepared = fitted_attributes(model)
            vars(model).update(prepared)
            yield model._keep(model._join(parts, model._solve_all(problems, in_grid=True)))

    def _hidden_parts(
        self, data: TrainingData
    ) -> tuple[EncodedHidden | None, EncodedHidden | None]:
        """The hidden columns that are features, and those that are labels."""
        return self._encode_hidden(data), None

    def _decompose(self, data: TrainingData) -> Decomposition:
        hidden, labels = self._hidden_parts(data)
        if hidden and getattr(self, "include_primary", False):
            values = side_by_side(take_rows(data.X, hidden.rows), hidden.values)
            hidden = EncodedHidden(values, hidden.rows)
        rows, kernels, sizes = self._rows(data), [], []
        visible = EncodedHidden(data.X, np.arange(len(data)))
        for prefix, part in [("", visible), ("hidden_", hidden), ("relationship_", labels)]:
            weight = take_rows(data.weight, part.rows) if part else data.weight
            kernels.append(make_kernel(self, prefix, part.values, weight) if part else None)
            if part and kernels[-1] and self._holds_kernel:
                sizes.append(max(int(np.isin(some, part.rows).sum()) for some in rows))
        check_kernel_memory(sizes)
        kernel, hidden_kernel, relationship_kernel = kernels
        return Decomposition(data, hidden, labels, kernel, hidden_kernel, relationship_kernel, rows)

    def _join(self, parts: Decomposition, fits: list[Fit]) -> Predictor:
        """Set the fitted attributes, and make one model of the fits."""
        self.objective_ = float(sum(fit.objective for fit in fits))
        self.intercept_ = np.hstack([fit.primary.intercept for fit in fits])
        self.n_iter_ = np.hstack([fit.n_iter for fit in fits])
        if not np.isfinite(self.objective_ + self.intercept_.sum()):
            raise ValueError("The fit overflowed. Standardize the columns of X and of hidden.")
        scores: Term
        if parts.kernel is None:
            self.coef_ = np.vstack([fit.primary.coef for fit in fits])
            scores = Linear(self.coef_, self.intercept_)
        else:
            dual = np.zeros((len(fits), len(parts.data)))
            for row, rows, fit in zip(dual, parts.rows, fits, strict=True):
                row[rows] = fit.primary.coef
            support = np.flatnonzero(dual.any(axis=0))
            self.support_vectors_, self.dual_coef_ = parts.data.X[support], dual[:, support]
            term = KernelTerm(parts.kernel, self.support_vectors_, self.dual_coef_)
            scores = Sum((term, Constant(self.intercept_)))
        if self._has_secondary:
            self._store_secondary(parts, fits)
        if not all(fit.converged for fit in fits):
            warn(
                ConvergenceWarning(
                    f"{type(self).__name__} stopped short of tol={self.tol} "
                    f"after {self.n_iter_.max()} iterations. Standardize the columns, or raise "
                    "max_iter, tol or the penalty."
                )
            )
        return Predictor(scores, self._link())

    def _store_secondary(self, parts: Decomposition, fits: list[Fit]) -> None:
        """A problem without a secondary model has zeros."""
        width = parts.hidden.values.shape[1] if parts.hidden else 0
        counts = [np.size(fit.n_iter) for fit in fits]
        scorers = [
            fit.secondary or ScoreFunction(np.zeros((count, width)), np.zeros(count))
            for fit, count in zip(fits, counts, strict=True)
        ]
        self.hidden_intercept_ = np.hstack([scorer.intercept for scorer in scorers])
        if parts.hidden_kernel is None:
            self.hidden_coef_ = np.vstack([scorer.coef for scorer in scorers])
