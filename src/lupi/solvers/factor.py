"""Few explicit features that stand for a kernel, or for more columns than there are rows."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from lupi.solvers.arrays import Floats, Indices, Matrix


@dataclass(frozen=True)
class GramFactor:
    """`features @ features.T` is the Gram matrix; the `pivots` rows form a lower triangle."""

    features: Floats
    pivots: Indices

    def dual_coef(self, coef: Floats) -> Floats:
        """Coefficients on the Gram matrix's columns that give the scores `features @ coef`."""
        dual = np.zeros(len(self.features))
        if coef.any():
            triangle = self.features[self.pivots].T
            dual[self.pivots] = lapack.dtrtrs(triangle, coef, lower=0)[0]
        return dual


def factor_gram(gram: Floats) -> GramFactor:
    """The pivoted Cholesky factor, cut off at the numerical rank. `gram` is overwritten."""
    diagonal = gram.diagonal().copy()
    upper, order, rank, _ = lapack.dpstrf(gram.T, lower=0, overwrite_a=1)
    features = np.zeros((len(gram), max(rank, 1)))
    for position, row in enumerate(order - 1):
        filled = min(position + 1, rank)
        features[row, :filled] = upper[:filled, position]
    left = diagonal - np.einsum("ij,ij->i", features, features)
    if left.min() < -1e-5 * np.abs(diagonal).max():
        raise ValueError("The kernel is not positive semi-definite on these rows.")
    return GramFactor(features, order[:rank].astype(np.intp) - 1)


def is_wide(X: Matrix) -> bool:
    """Whether a linear model is cheaper in the span of the rows, and no larger."""
    n_rows = X.shape[0]
    return bool(n_rows < min(X.shape[1], 2000) and n_rows**2 <= max(X.size, 250**2))


class RowSpan:
    """The rows of a wide matrix in an orthonormal basis of their own span.

    A ridge penalty keeps the coefficients in that span, so nothing is lost.
    """

    def __init__(self, X: Matrix) -> None:
        self._basis: Floats | None = None
        if sparse.issparse(X):
            self._rows, self._centre = X.astype(np.float64, copy=False), np.zeros(X.shape[1])
            self._factor = factor_gram((self._rows @ self._rows.T).toarray())
            self.features = self._factor.features
            return
        self._centre = X.mean(axis=0, dtype=np.float64)
        self._rows = X - self._centre
        squares = np.einsum("ij,ij->j", self._rows, self._rows)
        varying = squares[squares > 1e-24 * self._centre**2]
        if len(varying) and varying.max() > 1e6 * np.quantile(varying, 0.25, method="lower"):
            # The Gram matrix squares the ratio of the scales and would drown the small columns.
            self._basis, triangle = linalg.qr(self._rows.T, mode="economic", check_finite=False)
            self.features = np.ascontiguousarray(triangle.T)
        else:
            self._factor = factor_gram(self._rows @ self._rows.T)
            self.features = self._factor.features

    def expand(self, coef: Floats, intercept: float) -> tuple[Floats, float]:
        """The same model on the original columns."""
        if self._basis is None:
            coef = self._rows.T @ self._factor.dual_coef(coef)
        else:
            coef = self._basis @ coef
        return coef, intercept - float(self._centre @ coef)
