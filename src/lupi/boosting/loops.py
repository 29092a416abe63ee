"""The compiled loops. Importing this module imports Numba, so callers do that on first use.

`a` holds the rows' scores and `exp_b` the exponentials of the options' scores. The objectives
return their value and fill `up_a`, `up_b` and `down_b`, which come as zeros: see `Masses`.
Indices are unsigned, which spares a test for negative values at every access.
"""

import numpy as np
from numpy import ndarray

from lupi.boosting.tied import STRAIGHT
from lupi.solvers.compiling import njit

# Reordering sums lets them use vector instructions; infinities and NaN keep their meaning.
_FAST = {"reassoc", "contract", "arcp"}


@njit(fastmath=_FAST)
def factorized(
    exponential: bool,
    a: ndarray,
    exp_b: ndarray,
    starts: ndarray,
    indptr: ndarray,
    options: ndarray,
    probs: ndarray,
    y: ndarray,
    weights: ndarray,
    up_a: ndarray,
    up_b: ndarray,
    down_b: ndarray,
) -> float:
    """The exponential or the joint objective, as a product over each row's parts."""
    n_rows, n_classes = a.shape
    most = 0
    for i in range(n_rows):
        most = max(most, starts[i + 1] - starts[i])
    z = np.empty((most, n_classes))
    score, product, ratio = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    value = 0.0
    for i in range(n_rows):
        w, true, first, n_parts = weights[i], y[i], starts[i], starts[i + 1] - starts[i]
        if w == 0:
            continue
        for k in range(n_classes):
            score[k], product[k] = a[i, k] - a[i, true], 1.0
        for t in range(n_parts):
            for k in range(n_classes):
                z[t, k] = 0.0
            for e in range(indptr[first + t], indptr[first + t + 1]):
                v = options[e]
                p = probs[e] / exp_b[v, true] if exponential else probs[e]
                for k in range(n_classes):
                    z[t, k] += p * exp_b[v, k]
            for k in range(n_classes):
                # A logarithm only when the product nears the end of its range.
                product[k] *= z[t, k]
                if t == n_parts - 1 or not 1e-100 < product[k] < 1e100:
                    score[k] += np.log(product[k])
                    product[k] = 1.0

        if exponential:
            for k in range(n_classes):
                if k != true:
                    up_a[i, k] = w * np.exp(min(score[k], STRAIGHT))
                    value += up_a[i, k] * (1 + max(score[k] - STRAIGHT, 0.0))
        else:
            top, total = score[0], 0.0
            for k in range(n_classes):
                top = max(top, score[k])
            for k in range(n_classes):
                up_a[i, k] = np.exp(score[k] - top)
                total += up_a[i, k]
            for k in range(n_classes):
                up_a[i, k] *= w / total
            value += w * (top - score[true] + np.log(total))

        for t in range(n_parts):
            for k in range(n_classes):
                ratio[k] = up_a[i, k] / z[t, k]
            posterior = w / z[t, true]
            for e in range(indptr[first + t], indptr[first + t + 1]):
                v = options[e]
                p = probs[e] / exp_b[v, true] if exponential else probs[e]
                total = 0.0
                for k in range(n_classes):
                    mass = p * exp_b[v, k] * ratio[k]
                    up_b[v, k] += mass
                    total += mass
                down_b[v, true] += total if exponential else posterior * p * exp_b[v, true]
    return value


@njit(fastmath=_FAST)
def enumerated(
    mixture: bool,
    a: ndarray,
    exp_b: ndarray,
    indptr: ndarray,
    options: ndarray,
    probs: ndarray,
    y: ndarray,
    weights: ndarray,
    up_a: ndarray,
    up_b: ndarray,
    down_b: ndarray,
    floor: float,
) -> float:
    """The mixture or the expected log-loss, for rows of one part."""
    n_rows, n_classes = a.shape
    wrong, exp_a, pulled = np.empty(len(exp_b)), np.empty(n_classes), np.empty(n_classes)
    value = 0.0
    for i in range(n_rows):
        w, true = weights[i], y[i]
        if w == 0:
            continue
        top = a[i, 0]
        for k in range(n_classes):
            top = max(top, a[i, k])
        for k in range(n_classes):
            exp_a[k], pulled[k] = np.exp(max(a[i, k] - top, floor)), 0.0
        exp_true, exp_a[true] = exp_a[true], 0.0

        likelihood = 0.0
        for e in range(indptr[i], indptr[i + 1]):
            v, total = options[e], 0.0
            for k in range(n_classes):
                total += exp_a[k] * exp_b[v, k]
            wrong[v], right = total, exp_true * exp_b[v, true]
            p = right / (right + total)
            likelihood += probs[e] * (p if mixture else np.log(p))
        value -= w * (np.log(likelihood) if mixture else likelihood)

        for e in range(indptr[i], indptr[i + 1]):
            v = options[e]
            right = exp_true * exp_b[v, true]
            inverse = 1 / (right + wrong[v])
            share = w * probs[e] * (right * inverse / likelihood if mixture else 1.0)
            share *= inverse
            down_b[v, true] += share * wrong[v]
            for k in range(n_classes):
                pulled[k] += share * exp_b[v, k]
                up_b[v, k] += share * exp_a[k]
        for k in range(n_classes):
            up_a[i, k] = pulled[k] * exp_a[k]
    up_b *= exp_b
    return value


@njit(fastmath=_FAST)
def histogram(
    indptr: ndarray, columns: ndarray, bins: ndarray, rows: ndarray, masses: ndarray, out: ndarray
) -> None:
    """Add `masses[i]` to `out[column, bin]` for each stored cell of row `rows[i]`."""
    width = masses.shape[1]
    pending = np.zeros(width)
    for i in range(len(rows)):
        for k in range(width):
            pending[k] += masses[i, k]
        # The options of a row come together and share its inputs, which are then read once.
        if i + 1 == len(rows) or rows[i + 1] != rows[i]:
            for e in range(indptr[rows[i]], indptr[rows[i] + 1]):
                for k in range(width):
                    out[columns[e], bins[e], k] += pending[k]
            for k in range(width):
                pending[k] = 0.0
