"""The four objectives and their prediction rules, as functions of the scores.

The score of a class is `a[row] + sum(b[option])` over the options that the row's parts take.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax

from lupi.boosting.parts import Parts, Sampler

LOSSES = ("mixture", "joint", "expected", "exponential")
CONVEX = ("expected", "exponential")
FACTORIZED = ("joint", "exponential")

# Scores are cut off here before exp, so that a product or ratio of two stays in range.
_LIMIT = 300.0
_CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class Masses:
    """An objective's value, and its gradient in the scores as `up - down`, both non-negative."""

    value: float
    up_a: np.ndarray
    down_a: np.ndarray
    up_b: np.ndarray
    down_b: np.ndarray


class Objective:
    """One of `LOSSES` on fixed rows.

    With `averaged`, each row has its expected score in place of a sum over its options: the
    stacking baseline.
    """

    def __init__(
        self, loss: str, parts: Parts, y: np.ndarray, sampler: Sampler, averaged: bool = False
    ) -> None:
        self.loss, self.y = loss, y.astype(np.int64)
        self._average = self._combine = None
        if averaged:
            self._average = parts.expectation()
            parts = Parts.none(parts.n_rows)
        self._enumerate = loss not in FACTORIZED and parts.counts.any()
        if self._enumerate and (parts.counts != 1).any():
            parts, self._combine = sampler.flatten(parts)
        self._starts = parts.starts.astype(np.int64)
        probs = parts.probs
        self._entries = probs.indptr.astype(np.uint64), probs.indices.astype(np.uint32), probs.data

    def __call__(self, a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> Masses:
        if self._average is not None:
            value, up_a, down_a, _, _ = self._sum(a + self._average @ b, b[:0], weights)
            return Masses(value, up_a, down_a, self._average.T @ up_a, self._average.T @ down_a)
        if self._combine is not None:
            value, up_a, down_a, up_b, down_b = self._sum(a, self._combine @ b, weights)
            return Masses(value, up_a, down_a, self._combine.T @ up_b, self._combine.T @ down_b)
        return Masses(*self._sum(a, b, weights))

    def _sum(
        self, a: np.ndarray, b: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        from lupi.boosting import loops

        if self.loss != "joint" and b.size and np.abs(b).max() > _LIMIT / 2:
            b = b - b.max(axis=1, keepdims=True)  # only differences between classes count
        exp_b = _exp(b)
        a = np.ascontiguousarray(a)
        up_a, down_a = np.zeros(a.shape), np.zeros(a.shape)
        up_b, down_b = np.zeros(b.shape), np.zeros(b.shape)
        rest = (*self._entries, self.y, weights, up_a, up_b, down_b)
        if self._enumerate:
            value = loops.enumerated(self.loss == "mixture", a, exp_b, *rest, -_LIMIT)
        else:
            value = loops.factorized(self.loss == "exponential", a, exp_b, self._starts, *rest)
        true = np.arange(len(a)), self.y
        if self.loss != "joint":
            up_a[true] = 0.0  # left there when rows without parts went through the joint loop
        down_a[true] = up_a @ np.ones(a.shape[1])
        return value, up_a, down_a, up_b, down_b


def probabilities(
    loss: str, a: np.ndarray, b: np.ndarray, parts: Parts, sampler: Sampler
) -> np.ndarray:
    """p(y | x), summed over whatever the parts leave open."""
    if loss == "exponential":
        a, b = 2 * a, 2 * b  # this loss is least at half the log-probability
    if not parts.counts.any():
        return softmax(a, axis=1)
    if loss == "joint":
        return softmax(a + log_sums(b, parts), axis=1)
    n_cells = a.shape[1] * max(parts.probs.nnz, parts.probs.shape[0] * sampler.n_samples)
    result = np.empty(a.shape)
    for rows in np.array_split(np.arange(len(a)), min(len(a), 1 + n_cells // _CHUNK_CELLS)):
        flat, combine = sampler.flatten(parts.take(rows))
        result[rows] = _mixture(a[rows], combine @ b, flat.probs)
    return result


def log_candidate_losses(a: np.ndarray, b: np.ndarray, parts: Parts) -> np.ndarray:
    """ln T(c): the exponential loss, its constant included, if each class c were the true one."""
    losses = [
        logsumexp(a - a[:, [c]] + log_sums(b - b[:, [c]], parts), axis=1) for c in range(a.shape[1])
    ]
    return np.column_stack(losses)


def log_sums(b: np.ndarray, parts: Parts) -> np.ndarray:
    """ln E exp(the sum of b over a row's parts), for each row and class."""
    return parts.total(np.log(parts.probs @ _exp(b)))


def _exp(b: np.ndarray) -> np.ndarray:
    result = np.clip(b, -_LIMIT, _LIMIT, order="C")
    return np.exp(result, out=result)


def _mixture(a: np.ndarray, b: np.ndarray, probs: sparse.csr_array) -> np.ndarray:
    # Classes by entries, because NumPy reduces a short last axis slowly.
    scores = np.repeat(a.T, np.diff(probs.indptr), axis=1) + b.T.take(probs.indices, axis=1)
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores *= probs.data / scores.sum(axis=0)
    return np.add.reduceat(scores, probs.indptr[:-1], axis=1).T
