"""SVM+ and SVM-2K, two SVMs tied row by row, on kernels and within a budget of memory.

The two kernel matrices are held for a working set of rows only, centred and in float32. Compiled
coordinate steps solve that part. The scores of all rows are then brought up to date in float64,
a tile of the kernel at a time, so the duality gap that ends the fit owes nothing to float32.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.intercept import hinge_midpoint
from lupi.solvers.newton import Solution
from lupi.solvers.terms import Terms
from lupi.solvers.tied_svm_loops import descend, gains, lift, measure

_TILE = 400
_ORIGIN_ROWS = 128
# The weight of an equality constraint, as a share of the kernel's mean diagonal.
_STIFFNESS = 0.1
# The rows (weight, short, on_b, on_c) of the terms weight x [short - on_b b - on_c c]+.
Hinges = Floats


class TiedLoss:
    """Base of the two objectives' terms in the scores. It is also a `Loss` for Newton steps."""

    kind: int
    rows: Floats
    # The directions (b, c) along which the objective is piecewise linear, and may be flat.
    directions: list[tuple[int, int]]
    quadratic = False

    def first_multipliers(self) -> Floats:
        raise NotImplementedError

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        raise NotImplementedError

    def hinges(self, scores: Floats) -> Hinges:
        """The objective along `directions`, as a function of shifts b and c of the intercepts."""
        raise NotImplementedError

    def settle(self, scores: Floats) -> tuple[Floats, float]:
        """Shifts of (b, c) to feasibility and to the middle of the best values, and the gain."""
        along = np.array([np.ones(len(self.rows)), self.rows[:, 1]])
        shift = np.array([0.0, lift(self.kind, self.rows, scores, 0.0, 0.0)])
        hinges = self.hinges(scores)
        for direction in np.array(self.directions, dtype=float):
            rate = direction @ hinges[2:]
            moves = rate * hinges[0] != 0
            size, short = np.abs(rate[moves]), (hinges[1] - shift @ hinges[2:])[moves]
            if moves.any():
                step = hinge_midpoint(np.sign(rate[moves]), short / size, hinges[0, moves] * size)
                shift += step * direction
        moved, multipliers = scores + shift[:, None] * along, self.first_multipliers()
        shift[1] += lift(self.kind, self.rows, moved, 0.0, 0.0)
        return shift, self(scores, multipliers, 1.0).exact - self(moved, multipliers, 1.0).exact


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
    loss: TiedLoss,
    *,
    cache_bytes: float,
    tol: float,
    max_iter: int,
) -> Solution:
    """Minimize the objective to within `tol`, given the primary and the hidden matrix.

    The solution has the coefficients on the two matrices as `multipliers` and (b, c) as `theta`.
    """
    kind, rows, n, observed = loss.kind, loss.rows, len(loss.rows), loss.rows[:, 1]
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
            # An intercept moves by stiffness x residual, and a small cost keeps the residual small.
            stiffness = np.maximum(_STIFFNESS * spread, 1 / rows[working, 2].sum())
        part, new, local = rows[working], coef.take(working, 1), scores.take(working, 1)
        state = new, local, intercepts, coef.sum(axis=1)
        # A set of rows is worth solving only roughly, and all rows only as far as float32 goes.
        gap = measure(kind, part, state)[1]
        enough, limit = (0.1 * gap, 10) if rng else (1e-6 * gap, max_iter)
        limit = min(limit, max_iter - n_iter)
        n_iter += descend(kind, part, kernels, stiffness, state, 0.8 * tol, enough, limit)
        change = np.zeros((2, n))
        change[:, working] = new - coef[:, working]
        coef[:, working] = new
        scores += matrices[0].product(change[0]), matrices[1].product(change[1])
        shift = local - scores[:, working]
        intercepts += shift[0].mean(), shift[1] @ part[:, 1] / max(part[:, 1].sum(), 1)

        objective, gap = measure(kind, rows, (coef, scores, intercepts, coef.sum(axis=1)))
        converged = gap <= tol * (objective - gap)
        full = (scores + intercepts[:, None]) * [np.ones(n), observed]
        if converged or n_iter >= max_iter or not np.isfinite(gap):
            return Solution(intercepts, full, coef, objective, n_iter, converged)
        if rng:
            # Taking the worst rows alone picks rows that err alike, and the fit swings to and fro.
            gain = gains(kind, rows, coef, full, *(1 / (spread + stiffness)))
            priority = priority / 2 + gain / max(gain.mean(), 1e-300)
            working = np.sort(np.argpartition(-priority * rng.uniform(size=n), size)[:size])
