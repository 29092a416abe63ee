"""A model's scores for a coalition of features, on every pair of a row and a background row.

The features in the coalition come from the row, and the others from the background row. Linear
functions, Gaussian kernels and the leaves of trees all split into a part for each side, so for
them the mixed rows are never built.
"""

from collections.abc import Callable
from functools import partial, reduce, singledispatch
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lupi.predictors.terms import Constant, KernelTerm, Linear, Sum
from lupi.predictors.trees import Trees
from lupi.solvers.arrays import Floats, dense

Mask: TypeAlias = NDArray[np.bool_]
PairScores: TypeAlias = Callable[[Mask], Floats]
"""From a coalition to scores of the shape (background rows, rows, outputs)."""
Pairing: TypeAlias = Callable[[Floats, Floats], PairScores]
"""From rows and background rows to the scores of their pairs."""


@singledispatch
def pairing_of(term: Any) -> Pairing:
    return _on_mixed_rows(term)


def _on_mixed_rows(term: Any) -> Pairing:
    def pairing(X: Floats, background: Floats) -> PairScores:
        def scores(coalition: Mask) -> Floats:
            rows = np.where(coalition, X, background[:, None]).reshape(-1, len(coalition))
            return dense(term(rows)).reshape(len(background), len(X), -1)

        return scores

    return pairing


@pairing_of.register
def _(term: Sum) -> Pairing:
    pairings = [pairing_of(each) for each in term.terms]

    def pairing(X: Floats, background: Floats) -> PairScores:
        parts = [each(X, background) for each in pairings]
        return lambda coalition: reduce(np.add, (part(coalition) for part in parts))

    return pairing


@pairing_of.register
def _(term: Constant) -> Pairing:
    return lambda X, background: lambda coalition: np.tile(term(X), (len(background), 1, 1))


@pairing_of.register
def _(term: Linear) -> Pairing:
    def pairing(X: Floats, background: Floats) -> PairScores:
        return lambda mask: X @ (term.coef * mask).T + term(background * ~mask)[:, None]

    return pairing


@pairing_of.register
def _(term: KernelTerm) -> Pairing:
    if term.kernel.function != "rbf" or not term.support.shape[0]:
        return _on_mixed_rows(term)
    scales = 1.0 if term.scales is None else term.scales
    support = dense(term.support) * scales

    def pairing(X: Floats, background: Floats) -> PairScores:
        X, background = X * scales, background * scales

        def scores(coalition: Mask) -> Floats:
            own = term.kernel(X[:, coalition], support[:, coalition])
            rest = term.kernel(background[:, ~coalition], support[:, ~coalition])
            weighted = (rest[:, None] * term.dual_coef).reshape(-1, len(support))
            return (weighted @ own.T).reshape(len(background), -1, len(X)).transpose(0, 2, 1)

        return scores

    return pairing


@pairing_of.register
def _(term: Trees) -> Pairing:
    from lupi.assessment.tree_coalitions import Forest, TreeScores  # Numba is slow to import.

    return partial(TreeScores, Forest(term))
