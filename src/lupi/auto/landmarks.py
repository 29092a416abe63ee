"""Kernel landmarks that lie among the training rows and give none of them away."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh

from lupi.auto.basis import most_varied, variances
from lupi.auto.rows import FoldedRows
from lupi.solvers.arrays import Floats, Matrix, checksums, dense

# The principal components come from this many rows at most, and from this many for each.
_SAMPLE, _ROWS_PER_COMPONENT = 400, 10
# A column or a component has correlations only if its variance is spread over this many rows.
_SPREAD = 5.0
# The components' share of the variance that they explain. The rest is independent noise.
_SHRINKAGE = 0.9
# The seed is made of this many rows' keys.
_SEED_ROWS = 32


def draw_landmarks(rows: FoldedRows, size: int) -> Matrix:
    """Draws from a Gaussian with the columns' means and variances and a few principal components.

    The whole covariance would give rows away: a rare column's covariances are the sum of the few
    rows that have it, and with more columns than rows its range is the rows' span.
    Sparse landmarks have entries in the columns of the largest variance only.
    """
    X, variance = rows.X, variances(rows.X, rows.weight)
    if sparse.issparse(X):
        columns = most_varied(variance)
        X, variance = X[:, columns], variance[columns]
    keys, first, copies = np.unique(rows.key, return_index=True, return_inverse=True)
    mean, weight = X.T @ rows.weight / rows.weight.sum(), np.bincount(copies, rows.weight)[:_SAMPLE]
    # In a table of few distinct rows, equal rows have keys of their own.
    sample = dense(X[first[:_SAMPLE]])
    _, distinct, equal = np.unique(checksums(sample), return_index=True, return_inverse=True)
    sample = (sample[distinct] - mean) * np.sqrt(np.bincount(equal, weight) / weight.sum())[:, None]
    axes, spread = _components(sample * _is_spread(sample))
    # Whoever could repeat the draws could solve for the moments exactly, so the rows are the seed.
    rng = np.random.default_rng((4 * len(keys) * keys[:_SEED_ROWS]).astype(int))
    common, own = rng.normal(size=(2, size, len(mean)))
    rest = np.maximum(variance - axes**2 @ spread, 0)
    drawn = mean + (common @ axes * np.sqrt(spread)) @ axes.T + own * np.sqrt(rest)
    if not sparse.issparse(X):
        return drawn
    entries = drawn.ravel(), np.tile(columns, size), len(columns) * np.arange(size + 1)
    return sparse.csr_array(entries, shape=(size, rows.X.shape[1]))


def _components(sample: Floats) -> tuple[Floats, Floats]:
    """The leading axes, and the variance along each beyond that of the first one left out."""
    wide = sample.shape[1] > len(sample)
    values, vectors = eigh(sample @ sample.T if wide else sample.T @ sample, driver="evd")
    count = len(sample) // _ROWS_PER_COMPONENT
    excess = values - (values[-1 - count] if count < len(values) else 0)
    kept = excess > 1e-9 * (values[-1] + 1e-9)
    axes = sample.T @ vectors[:, kept] / np.sqrt(values[kept]) if wide else vectors[:, kept]
    return axes, _SHRINKAGE * excess[kept] * _is_spread(sample @ axes)


def _is_spread(centred: Floats) -> np.ndarray:
    """Whether each column's sum of squares has an effective number of rows of at least _SPREAD."""
    squares = centred**2
    return squares.sum(axis=0) ** 2 > (_SPREAD + 1e-6) * np.sum(squares**2, axis=0)
