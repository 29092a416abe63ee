"""Coordinate ascent on the dual of the ranking SVM, for problems with many coefficients."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.compiling import njit
from lupi.solvers.losses import MarginLoss
from lupi.solvers.newton import Solution
from lupi.solvers.pairs import PairDifferences

_VISITS = 2  # The most visits to pairs in one iteration, as a multiple of their number.


class CSR(NamedTuple):
    """A matrix in compressed sparse rows. A dense one has no indices."""

    data: np.ndarray
    indices: np.ndarray
    starts: Indices


def ascend(
    design: PairDifferences, loss: MarginLoss, tol: float, max_iter: int, start: Solution | None
) -> Solution:
    """Minimize the hinge loss of the pairs. The `multipliers` are shares of each pair's cost.

    The rows' scores are cheap and show which pairs have anything to gain. Only those are visited.
    """
    rows, ends = _as_rows(design.columns.X), (design.upper, design.lower)
    cost, margin = loss.weight, loss.margin
    shares = np.zeros(len(cost)) if start is None else start.multipliers[0].copy()
    distances = np.zeros(len(cost))
    for n_iter in range(max_iter + 1):
        theta = design.pull((cost * shares)[None])
        scores = design.scores(theta)
        short = margin - scores[0]
        losses = cost @ np.maximum(short, 0)
        objective, gap = losses + theta @ theta / 2, losses - cost @ (shares * short)
        converged = bool(n_iter and gap <= tol * (objective - gap))
        if converged or n_iter == max_iter:
            break
        open_pairs = np.flatnonzero(((short > 0) & (shares < 1)) | ((short < 0) & (shares > 0)))
        state = shares, theta, distances, np.zeros(len(theta))
        _visit(rows, ends, cost, margin, state, open_pairs, n_iter, 0.1 * gap)
    return Solution(theta, scores, shares[None], float(objective), n_iter, converged)


def _as_rows(X: Matrix) -> CSR:
    if sparse.issparse(X):
        return CSR(X.data, X.indices, X.indptr.astype(np.intp))
    return CSR(np.ravel(X), np.empty(0, np.int32), np.arange(len(X) + 1) * X.shape[1])


@njit(fastmath=True)
def _apart(rows: CSR, upper: int, lower: int, w: Floats) -> float:
    """(x[upper] - x[lower]) @ w."""
    return _dot(rows, upper, w) - _dot(rows, lower, w)


@njit(fastmath=True)
def _move(rows: CSR, upper: int, lower: int, w: Floats, amount: float) -> None:
    """w += amount * (x[upper] - x[lower])."""
    _add(rows, upper, w, amount)
    _add(rows, lower, w, -amount)


@njit(fastmath=True)
def _dot(rows: CSR, i: int, w: Floats) -> float:
    """Slices would have Numba count references at every call."""
    start, stop, total = np.uintp(rows.starts[i]), np.uintp(rows.starts[i + 1]), 0.0
    if len(rows.indices):
        for cell in range(start, stop):
            total += rows.data[cell] * w[np.uintp(rows.indices[cell])]
    else:
        for j in range(stop - start):
            total += rows.data[start + j] * w[j]
    return total


@njit(fastmath=True)
def _add(rows: CSR, i: int, w: Floats, amount: float) -> None:
    start, stop = np.uintp(rows.starts[i]), np.uintp(rows.starts[i + 1])
    if len(rows.indices):
        for cell in range(start, stop):
            w[np.uintp(rows.indices[cell])] += amount * rows.data[cell]
    else:
        for j in range(stop - start):
            w[j] += amount * rows.data[start + j]


@njit(fastmath=True)
def _visit(
    rows: CSR,
    ends: tuple[Indices, Indices],
    cost: Floats,
    margin: Floats,
    state: tuple[Floats, Floats, Floats, Floats],
    order: Indices,
    seed: int,
    enough: float,
) -> None:
    """Shuffled passes over the pairs `order`, less those that stay put, until their gap is small.

    `distances` remembers each pair's squared distance once it is known, and `work` is zeros.
    """
    shares, w, distances, work = state
    active, visits, gap = len(order), 0, 2 * enough + 1
    while active and gap > enough and visits < _VISITS * len(cost):
        position, gap = 0, 0.0
        visits += active
        while position < active:
            seed = (seed * 1103515245 + 12345) % 2**31
            pick = position + ((seed * (active - position)) >> 31)
            k = order[pick]
            order[pick], order[position] = order[position], k
            upper, lower = ends[0][k], ends[1][k]
            short = margin[k] - _apart(rows, upper, lower, w)
            if shares[k] == (1.0 if short > 0 else 0.0):
                active -= 1
                order[position] = order[active]
                continue
            position += 1
            gap += cost[k] * (max(short, 0.0) - shares[k] * short)
            if distances[k] == 0:
                _move(rows, upper, lower, work, 1.0)
                distances[k] = max(_apart(rows, upper, lower, work), 1e-100)
                _move(rows, upper, lower, work, -1.0)
            share = min(max(shares[k] + short / (cost[k] * distances[k]), 0.0), 1.0)
            _move(rows, upper, lower, w, cost[k] * (share - shares[k]))
            shares[k] = share
