"""SVM+ with kernels, within a budget of memory.

The two kernel matrices are held for a working set of rows only, centred and in float32. Compiled
coordinate steps solve that part. The scores of all rows are then brought up to date in float64,
a tile of the kernel at a time, so the duality gap that ends the fit owes nothing to float32.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.newton import Solution
from lupi.solvers.svm_plus import SlackLoss
from lupi.solvers.svm_plus_loops import Rows, descend, gains, measure

_TILE = 400
_ORIGIN_ROWS = 128
# The weight of an equality constraint, as a share of the kernel's mean diagonal.
_STIFFNESS = 0.1


@dataclass(frozen=True)
class KernelMatrix:
    """`scale * kernel(X, X)`, placed at `rows` of a square matrix of zeros."""

    kernel: Callable[[Matrix, Matrix], Floats]
    X: Matrix
    rows: Indices
    scale: float = 1.0

    def fill(self, out: Floats, working: Indices) -> None:
        """Write the part at the ascending rows `working`, with the origin moved to their centre.

        Where the coefficients sum to zero that shifts the scores by a constant only, and it takes
        out the one large eigenvalue that would slow coordinate steps down.
        """
        places = np.flatnonzero(np.isin(working, self.rows))
        if len(places) < len(working):
            out[:] = 0
        if not len(places):
            return
        X = self.X[np.searchsorted(self.rows, working[places])]
        sample = np.arange(0, len(places), -(-len(places) // _ORIGIN_ROWS))
        means = self.kernel(X[sample], X).mean(axis=0)
        means -= means[sample].mean() / 2
        for top, left in _upper_tiles(len(places)):
            tile = self.kernel(X[top], X[left])
            tile -= means[top, None]
            tile -= means[left]
            tile = np.multiply(tile, self.scale, out=np.empty(tile.shape, out.dtype))
            if len(places) < len(working):
                top, left = np.ix_(places[top], places[left])
                out[left.T, top.T] = tile.T
            else:
                out[left, top] = tile.T
            out[top, left] = tile

    def product(self, coef: Floats) -> Floats:
        """`matrix @ coef`. Only the rows with a coefficient are computed."""
        own = coef[self.rows]
        order, count = np.argsort(own == 0, kind="stable"), np.count_nonzero(own)
        X, own, total = self.X[order], own[order], np.zeros(len(order))
        for top, left in _upper_tiles(len(order)):
            if top.start >= count:
                break
            tile = self.kernel(X[top], X[left])
            total[left] += own[top] @ tile
            if top != left:
                total[top] += tile @ own[left]
        result = np.zeros(len(coef))
        result[self.rows[order]] = self.scale * total
        return result


def _upper_tiles(size: int) -> Iterator[tuple[slice, slice]]:
    for top in range(0, size, _TILE):
        for left in range(top, size, _TILE):
            yield slice(top, top + _TILE), slice(left, left + _TILE)


def solve_dual(
    matrices: tuple[KernelMatrix, KernelMatrix],
    loss: SlackLoss,
    *,
    cache_bytes: float,
    tol: float,
    max_iter: int,
) -> Solution:
    """Minimize the objective to within `tol`, given the primary and the hidden matrix.

    The solution has the coefficients on the two matrices as `multipliers` and (b, c) as `theta`.
    """
    rows, squared, n = loss.rows, loss.squared, len(loss.rows.y)
    size = min(n, max(_TILE, int(np.sqrt(cache_bytes / 8))))
    kernels = np.empty((2, size, size), np.float32)
    coef, scores, intercepts = np.zeros((2, n)), np.zeros((2, n)), np.array([0.0, 1.0])
    working, priority, rng = np.arange(n), np.zeros(n), None
    if size < n:
        rng = np.random.default_rng(0)
        working = np.sort(rng.permutation(n)[:size])
    n_iter = 0
    while True:
        if rng or not n_iter:
            for matrix, out in zip(matrices, kernels, strict=True):
                matrix.fill(out, working)
            spread = np.einsum("kii->k", kernels, dtype=float) / size
            spread[spread <= 0] = 1.0
        part = Rows(*(column[working] for column in rows))
        new, local, sums = coef.take(working, 1), scores.take(working, 1), coef.sum(axis=1)
        # A set of rows is worth solving only roughly, and all rows only as far as float32 goes.
        gap = measure(part, squared, new, local, intercepts, sums)[1]
        enough, limit = (0.1 * gap, 10) if rng else (1e-6 * gap, max_iter)
        state, limit = (new, local, intercepts, sums), min(limit, max_iter - n_iter)
        n_iter += descend(
            part, squared, kernels, _STIFFNESS * spread, state, 0.8 * tol, enough, limit
        )
        change = np.zeros((2, n))
        change[:, working] = new - coef[:, working]
        coef[:, working] = new
        scores += matrices[0].product(change[0]), matrices[1].product(change[1])
        shift = local - scores[:, working]
        intercepts += shift[0].mean(), shift[1] @ part.observed / max(part.observed.sum(), 1)

        objective, gap = measure(rows, squared, coef, scores, intercepts, coef.sum(axis=1))
        converged = gap <= tol * (objective - gap)
        full = (scores + intercepts[:, None]) * [np.ones(n), rows.observed]
        if converged or n_iter >= max_iter or not np.isfinite(gap):
            return Solution(intercepts, full, coef, objective, n_iter, converged)
        if rng:
            # Taking the worst rows alone picks rows that err alike, and the fit swings to and fro.
            gain = gains(rows, squared, coef, full, *(1 / spread))
            priority = priority / 2 + gain / max(gain.mean(), 1e-300)
            working = np.sort(np.argpartition(-priority * rng.uniform(size=n), size)[:size])
