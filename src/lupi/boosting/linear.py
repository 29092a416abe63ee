"""An objective as a function of the weights of fixed features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lupi.boosting.objectives import Masses
from lupi.predictors.hidden.design import PartedRows
from lupi.solvers.arrays import squared

# The whole diagonal overrates the curvature of correlated columns; 0.1 to 0.3 works best.
_DIAGONAL_SHARE = 0.2


@dataclass(frozen=True)
class Iterate:
    coef: np.ndarray
    value: float
    gradient: np.ndarray
    masses: Masses


class LinearProblem:
    """The penalized objective. Weights have a column for each class, and as rows the intercept,
    then the inputs, then the features of the options. The intercept is not penalized.

    `objective` turns the scores into `Masses`, as `RowLosses` does.
    """

    def __init__(
        self, design: PartedRows, objective: Any, weights: np.ndarray, alpha: float
    ) -> None:
        self.design, self.objective, self.weights = design, objective, weights
        self.split = 1 + design.inputs.shape[1]
        self.alpha = np.full((self.split + design.features.shape[1], 1), float(alpha))
        self.alpha[0] = 0.0

    def at(self, coef: np.ndarray) -> Iterate:
        inputs, features = self.design.inputs, self.design.features
        a = inputs @ coef[1 : self.split]
        a += coef[0]
        masses = self.objective(a, features @ coef[self.split :], self.weights)
        pull = self.alpha * coef
        gradient = self.gather(
            inputs, features, masses.up_a - masses.down_a, masses.up_b - masses.down_b
        )
        gradient += pull
        return Iterate(coef, masses.value + np.vdot(pull, coef) / 2, gradient, masses)

    @staticmethod
    def gather(inputs: Any, features: Any, of_rows: np.ndarray, of_options: np.ndarray) -> Any:
        """Carry values of the rows and of the options back to the weights."""
        ones = np.ones(len(of_rows))
        return np.vstack([ones @ of_rows, inputs.T @ of_rows, features.T @ of_options])

    def converged(self, point: Iterate, tol: float) -> bool:
        """Whether the gradient shows the objective to be within a share `tol` of a minimum.

        Under a penalty, |gradient|^2 / (2 alpha) is the duality gap of a convex loss. Weights
        without one are credited with a small share of their curvature instead. Separable rows
        have no minimum without a penalty, so an objective that has all but vanished counts too.
        """
        if point.value <= 1e-12 * self.weights.sum():
            return True
        gap = np.vdot(point.gradient, point.gradient / self._firmness) / 2
        return bool(gap <= tol * point.value)

    def preconditioner(self, point: Iterate) -> Callable[[np.ndarray], np.ndarray]:
        """An inverse of the Hessian's diagonal, as it would be if the columns were centred.

        On word features it cuts the steps to a third, of which centring earns most.
        """
        slope = np.abs(point.masses.up_a - point.masses.down_a)
        if self.objective.loss != "exponential":
            slope *= np.maximum(1 - slope / self.weights[:, None], 0.0)
        curvature = slope + 1e-12 * self.weights[:, None]
        squares = self.gather(*self._squares, curvature, curvature)
        means = self.gather(self.design.inputs, self._mean_features, curvature, curvature)
        means /= squares[0]
        means[0] = 0.0
        spread = np.maximum(squares - means**2 * squares[0], 1e-8 * squares)
        scale = 1 / (self.alpha + _DIAGONAL_SHARE * spread + 1e-100)
        # Adding one number to a weight of every class changes no probability, so steps leave
        # that direction out. The joint model's option scores are the exception.
        shiftable = slice(self.split if self.objective.loss == "joint" else None)
        average = np.full((slope.shape[1], 1), 1 / slope.shape[1])

        def precondition(gradient: np.ndarray) -> np.ndarray:
            step = gradient - means * gradient[0]
            step *= scale
            step[0] -= np.einsum("jk,jk->k", means, step)
            step[shiftable] -= step[shiftable] @ average
            return step

        return precondition

    @cached_property
    def _mean_features(self) -> Any:
        return self.design.parts.rough_expectation() @ self.design.features

    @cached_property
    def _squares(self) -> tuple[Any, Any]:
        return squared(self.design.inputs), squared(self._mean_features)

    @cached_property
    def _firmness(self) -> np.ndarray:
        rows = self.weights[:, None]
        curvature = self.gather(*self._squares, rows, rows)
        return np.where(self.alpha > 0, self.alpha, 1e-4 * curvature + 1e-100)
