"""Functions from a matrix to a matrix, of which a model's scores are built."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from lupi.predictors.kernels import Kernel
from lupi.predictors.links import Link
from lupi.solvers.arrays import Floats, Matrix, scaled, side_by_side
from lupi.solvers.products import product

Term: TypeAlias = Callable[..., Matrix]

# Kernel values are computed this many at a time.
_BLOCK = 2**20


@dataclass(frozen=True, eq=False)
class Linear:
    """X @ coef.T + intercept."""

    coef: Floats
    intercept: Floats

    def __call__(self, X: Matrix) -> Floats:
        return product(X, self.coef.T) + self.intercept

    predict = __call__  # It is the default `regressor_` of the two-stage and AdaBoost+ models.


@dataclass(frozen=True, eq=False)
class KernelTerm:
    """kernel(X, support) @ dual_coef.T, once the columns of both are multiplied by `scales`."""

    kernel: Kernel
    support: Matrix
    dual_coef: Floats
    scales: Floats | None = None

    def __call__(self, X: Matrix) -> Floats:
        scores = np.zeros((X.shape[0], len(self.dual_coef)))
        if self.support.shape[0]:
            step = max(16, _BLOCK // self.support.shape[0])
            for start in range(0, X.shape[0], step):
                values = self._against_support(self._scaled(X[start : start + step]))
                scores[start : start + step] = values @ self.dual_coef.T
        return scores

    @cached_property
    def _against_support(self) -> Callable[[Matrix], Floats]:
        return self.kernel.against(self._scaled(self.support))

    def _scaled(self, X: Matrix) -> Matrix:
        return X if self.scales is None else scaled(X, self.scales)


class LandmarkTerm(KernelTerm):
    """A kernel term whose `support` was drawn at random, and so holds no training row."""


@dataclass(frozen=True, eq=False)
class Constant:
    """The same values in every row."""

    values: Floats

    def __call__(self, X: Matrix) -> Floats:
        return np.tile(self.values, (X.shape[0], 1))


@dataclass(frozen=True, eq=False)
class Sum:
    terms: tuple[Term, ...]

    def __call__(self, X: Matrix) -> Floats:
        return sum((term(X) for term in self.terms[1:]), self.terms[0](X))


@dataclass(frozen=True, eq=False)
class Chain:
    """Each step works on the output of the one before. Keywords go to the last."""

    steps: tuple[Term, ...]

    def __call__(self, X: Matrix, **given: Any) -> Matrix:
        for step in self.steps[:-1]:
            X = step(X)
        return self.steps[-1](X, **given) if self.steps else X


@dataclass(frozen=True, eq=False)
class Beside:
    """The columns of X, and after them those of `term(X)`."""

    term: Term

    def __call__(self, X: Matrix) -> Matrix:
        return side_by_side(X, self.term(X))


@dataclass(frozen=True, eq=False)
class Probabilities:
    """The probability of each class, which `link` gives for the scores `term(X)`."""

    term: Term
    link: Link

    def __call__(self, X: Matrix) -> Floats:
        return self.link.probabilities(self.term(X))


@dataclass(frozen=True, eq=False)
class Opaque:
    """The predictions of a user's own regressor. It cannot be saved or exported."""

    model: Any

    def __call__(self, X: Matrix) -> Floats:
        return np.asarray(self.model.predict(X), dtype=np.float64).reshape(X.shape[0], -1)
