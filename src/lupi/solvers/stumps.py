"""The best decision stump by the Gini impurity, on columns that are sorted once."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.compiling import njit

# Purities this close are a tie, which the earlier split wins: rounding must not decide.
TIE = 1e-11


class Stump(NamedTuple):
    """Class `below` where the column is at most `threshold`, else class `above`."""

    purity: float
    column: int
    threshold: float
    below: int
    above: int


class SortedColumns:
    """Each column's values in order, with their rows. Row -1 stands for a sparse column's zeros."""

    def __init__(self, X: Matrix) -> None:
        n_rows, n_columns = X.shape
        if sparse.issparse(X):
            X = sparse.csc_array(X, copy=True)
            X.sum_duplicates()
            counts = np.diff(X.indptr)
            with_zeros = np.flatnonzero(counts < n_rows)
            columns = np.concatenate([np.repeat(np.arange(n_columns), counts), with_zeros])
            values = np.concatenate([X.data, np.zeros(len(with_zeros))])
            order = np.lexsort((values, columns))
            rows = np.concatenate([X.indices, np.full(len(with_zeros), -1)])[order]
            values, counts = values[order], counts + (counts < n_rows)
        else:
            rows = np.argsort(X.T, axis=1)
            values, counts = np.take_along_axis(X.T, rows, axis=1), np.full(n_columns, n_rows)
        self._values = values.astype(np.float64, copy=False).ravel()
        self._rows = rows.astype(np.int32).ravel()
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        self._sparse = sparse.issparse(X)

    def best_stump(self, y: Indices, weight: Floats) -> Stump:
        """`weight` sums to 1, and the purity is 1 less the impurity. No split gives a constant."""
        totals = np.bincount(y, weight).astype(np.float64)
        found = _search(self._values, self._rows, self._starts, self._sparse, y, weight, totals)
        purity, column, threshold, left = found
        return Stump(purity, column, threshold, _heaviest(left), _heaviest(totals - left))


def _heaviest(weights: Floats) -> int:
    return int(np.argmax(weights >= weights.max() - TIE))


@njit()
def _search(
    values: Floats,
    rows: np.ndarray,
    starts: Indices,
    has_zeros: bool,
    y: Indices,
    weight: Floats,
    totals: Floats,
) -> tuple[float, int, float, Floats]:
    n_classes = len(totals)
    left, zeros, best_left = np.empty(n_classes), np.empty(n_classes), totals.copy()
    best, best_column, best_threshold = 0.0, 0, np.finfo(np.float64).max
    for column in range(len(starts) - 1):
        for k in range(n_classes):
            left[k], zeros[k] = 0.0, totals[k]
        if has_zeros:
            for entry in range(starts[column], starts[column + 1]):
                if rows[entry] >= 0:
                    zeros[y[rows[entry]]] -= weight[rows[entry]]
        for entry in range(starts[column], starts[column + 1] - 1):
            row = rows[entry]
            if row >= 0:
                left[y[row]] += weight[row]
            else:
                for k in range(n_classes):
                    left[k] += zeros[k]
            if values[entry + 1] == values[entry]:
                continue
            mass = squares = other_mass = other_squares = 0.0
            for k in range(n_classes):
                mass += left[k]
                squares += left[k] ** 2
                other_mass += totals[k] - left[k]
                other_squares += (totals[k] - left[k]) ** 2
            purity = squares / max(mass, TIE) + other_squares / max(other_mass, TIE)
            if purity > best + TIE:
                middle = values[entry] / 2 + values[entry + 1] / 2
                best, best_column = purity, column
                best_threshold = middle if middle < values[entry + 1] else values[entry]
                for k in range(n_classes):
                    best_left[k] = left[k]
    return best, best_column, best_threshold, best_left
