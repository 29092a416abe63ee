"""SVM+ and SVM-2K, two SVMs tied row by row, on kernels and within a budget of memory.

The two kernel matrices are held for a working set of rows only, centred and in float32. Compiled
coordinate steps solve that part. The scores of all rows are then brought up to date in float64,
a tile of the kernel at a time, so the duality gap that ends the fit owes nothing to float32.
"""

from collections.abc import Callable

import numpy as np

from lupi.solvers.arrays import Floats
from lupi.solvers.intercept import hinge_midpoint
from lupi.solvers.kernel_matrix import KernelMatrix
from lupi.solvers.newton import Solution
from lupi.solvers.terms import Terms
from lupi.solvers.tied_svm_loops import descend, gains, lift, measure

_LEAST_WORKING_ROWS = 400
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
    newton_rows: Callable[..., tuple[float, float, float]]  # It fills the arrays of `Terms`.

    def first_multipliers(self) -> Floats:
        raise NotImplementedError

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        out = np.empty_like(scores), np.empty((3, len(self.rows))), np.empty_like(multipliers)
        values = self.newton_rows(self.kind, self.rows, scores, multipliers, sharpness, out)
        return Terms(*values, *out)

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


def solve_dual(
    primary: KernelMatrix,
    hidden: KernelMatrix,
    loss: TiedLoss,
    hidden_alpha: float,
    *,
    cache_bytes: float,
    tol: float,
    max_iter: int,
) -> Solution:
    """Minimize the objective to within `tol`.

    The solution has (a y, d) as `multipliers` and (b, c) as `theta`.
    """
    kind, rows, n, observed = loss.kind, loss.rows, len(loss.rows), loss.rows[:, 1]
    size = min(n, max(_LEAST_WORKING_ROWS, int(np.sqrt(cache_bytes / 8))))
    kernels = np.empty((2, size, size), np.float32)
    coef, scores, intercepts = np.zeros((2, n)), np.zeros((2, n)), np.array([0.0, 1.0])
    working, priority, rng = np.arange(n), np.zeros(n), None  # `rng` is for partial sets only.
    if size < n:
        rng = np.random.default_rng(0)
        working = np.sort(rng.permutation(n)[:size])
    n_iter = 0
    while True:
        if rng or not n_iter:
            primary.fill(kernels[0], working, 1.0)
            hidden.fill(kernels[1], working, 1 / hidden_alpha)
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
        scores += primary.product(change[0]), hidden.product(change[1]) / hidden_alpha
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
