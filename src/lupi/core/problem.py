"""One problem with one score as a method's solver sees it, and the answer that it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lupi.core.data import EncodedHidden
from lupi.predictors.kernels import Kernel
from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.design import Columns, LinearScores
from lupi.solvers.factor import GramFactor, RowSpan, factor_gram, row_span
from lupi.solvers.newton import Solution


@dataclass(frozen=True)
class ScoreFunction:
    """A score function: `coef` is on the columns if linear, or else on the space's rows."""

    coef: Floats
    intercept: Any


@dataclass(frozen=True)
class Space:
    """The rows that one model is trained on, its kernel (None if linear) and their weights."""

    X: Matrix
    kernel: Kernel | None
    weight: Floats

    @cached_property
    def _reduced(self) -> GramFactor | RowSpan | None:
        if self.kernel is not None:
            return factor_gram(self.kernel(self.X, self.X))
        return row_span(self.X)

    @property
    def features(self) -> Matrix:
        """A matrix on which a linear model with a ridge penalty is this space's model."""
        return self.X if self._reduced is None else self._reduced.features

    @cached_property
    def columns(self) -> Columns:
        """The features as the Newton solver takes them."""
        return Columns(self.features, self.weight)

    def scorer(self, coef: Floats, intercept: float) -> ScoreFunction:
        """The score function that is `features @ coef + intercept` on the training rows."""
        if isinstance(self._reduced, GramFactor):
            coef = self._reduced.dual_coef(coef)
        elif self._reduced is not None:
            coef, intercept = self._reduced.expand(coef, intercept)
        return ScoreFunction(coef, float(intercept))


@dataclass(frozen=True)
class Fit:
    """The solution of one problem, or of several linear ones with a leading axis on each part."""

    primary: ScoreFunction
    secondary: ScoreFunction | None
    objective: float
    n_iter: Any
    converged: bool


@dataclass(frozen=True)
class Problem:
    """Labels of +1 and -1 or standardized numbers, positive weights, and the two spaces.

    `hidden` has one row for each of the ascending rows `observed`, and is None if there is none.
    `cache` lives as long as the problem: along a tuning grid, it carries warm starts. The target
    in its own units is `centre + scale * y`.
    """

    primary: Space
    y: Floats
    weight: Floats
    hidden: Space | None
    observed: Indices
    hidden_labels: EncodedHidden | None = None
    cache: dict[Any, Any] = field(default_factory=dict)
    centre: float = 0.0
    scale: float = 1.0

    @cached_property
    def is_small(self) -> bool:
        """Whether Newton's method spends less of its time in arithmetic than in calls."""
        width = sum(space.features.shape[1] for space in (self.primary, self.hidden) if space)
        labels = self.hidden_labels.values.shape[1] if self.hidden_labels else 0
        return bool(width <= 64 and len(self.y) * (width + labels) <= 30_000)

    def design(self, alpha: float, hidden_alpha: float) -> LinearScores:
        """The design of f and, if the problem has hidden information, of g."""
        hidden = self.hidden.columns if self.hidden else None
        return LinearScores(self.primary.columns, alpha, hidden, hidden_alpha, self.observed)

    def fit_from(self, solution: Solution) -> Fit:
        """A solution on `primary.columns`, and perhaps `hidden.columns`, as score functions."""
        split, secondary = self.primary.columns.width, None
        primary = self._in_own_units(self.primary, solution.theta[:split])
        if self.hidden is not None and len(solution.theta) > split:
            secondary = self._in_own_units(self.hidden, solution.theta[split:])
        objective = solution.objective * self.scale**2
        return Fit(primary, secondary, objective, solution.n_iter, solution.converged)

    def _in_own_units(self, space: Space, theta: Floats) -> ScoreFunction:
        coef, intercept = space.columns.model(self.scale * theta)
        return space.scorer(coef, self.centre + intercept)
