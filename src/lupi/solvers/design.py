"""Products with a data matrix, in float64, without copying it."""

import numpy as np
from scipy import sparse

from lupi.solvers.arrays import Floats, Matrix

BLOCK = 2**16  # Cells converted or gathered at a time: small enough to stay in the cache.


def product(X: Matrix, coef: Floats) -> Floats:
    """X @ coef."""
    if X.dtype == np.float64 or sparse.issparse(X):
        return X @ coef
    step = max(1, BLOCK // X.shape[1])
    return np.concatenate([X[start : start + step] @ coef for start in range(0, len(X), step)])


def transposed_product(X: Matrix, values: Floats) -> Floats:
    """X.T @ values."""
    if X.dtype == np.float64 or sparse.issparse(X):
        return X.T @ values
    step = max(1, BLOCK // X.shape[1])
    total = np.zeros((X.shape[1], *values.shape[1:]))
    for start in range(0, len(X), step):
        total += X[start : start + step].T @ values[start : start + step]
    return total
