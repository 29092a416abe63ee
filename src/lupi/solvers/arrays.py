"""The kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
# A dense 2-D array or a CSR matrix, float32 or float64. SciPy's sparse classes carry no types.
Matrix: TypeAlias = Any


def is_sparse(values: Any) -> bool:
    """Whether this is one of SciPy's sparse matrices, without importing SciPy to find out."""
    return hasattr(type(values), "tocsr")


def dense(values: Matrix) -> Floats:
    return np.asarray(values.toarray() if is_sparse(values) else values, dtype=np.float64)


def side_by_side(left: Matrix, right: Matrix) -> Matrix:
    """The columns of both, sparse if either is."""
    if not (is_sparse(left) or is_sparse(right)):
        return np.hstack([left, right])
    from scipy import sparse

    return sparse.hstack([sparse.csr_array(left), sparse.csr_array(right)], format="csr")


def squared(X: Matrix) -> Matrix:
    return X.power(2) if is_sparse(X) else X * X


def scaled(X: Matrix, factors: np.ndarray) -> Matrix:
    """Each column times its factor."""
    return X.multiply(factors).tocsr() if is_sparse(X) else X * factors


def checksums(X: Matrix, factors: Floats | None = None) -> Floats:
    """A number for each row, the same for equal rows, which a BLAS product would not ensure."""
    factors = np.sin(1.0 + np.arange(X.shape[1])) if factors is None else factors
    return X @ factors if is_sparse(X) else np.einsum("ij,j->i", X, factors)


def weighted_quantiles(values: Floats, levels: Floats, weight: Floats) -> Floats:
    """Each column's inverted distribution function. NumPy's own takes weights only from 2.0 on."""
    if values.ndim > 1:
        return np.stack([weighted_quantiles(column, levels, weight) for column in values.T], -1)
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    return values[order][np.searchsorted(below[:-1], levels * below[-1])]


def effective_count(weight: np.ndarray) -> float:
    """How many rows of equal weight would tell as much as these (Kish, 1965)."""
    shares = weight / weight.sum()
    return round(1 / float(shares @ shares), 6) if len(weight) else 0.0


def relative_weights(weight: Floats) -> Floats:
    """Weights with the same ratios and a mean of 1. Equal ones become exactly 1."""
    weight = weight / weight.max()
    return weight / weight.mean()


def mean_and_std(values: Floats, weight: Floats) -> tuple[float, float]:
    """Equal values have their own value as the mean, and no spread at all."""
    if not (width := np.ptp(values)):
        return float(values[0]), 0.0
    mean = np.average(values, weights=weight)
    # Divided first, since the squares of very small numbers vanish.
    variance = np.average(((values - mean) / width) ** 2, weights=weight)
    return float(mean), float(width * np.sqrt(variance))
