"""The Newton direction: by Cholesky while that is cheap, and by conjugate gradients otherwise."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.design import Design
from lupi.solvers.terms import Terms

ALWAYS_FACTOR = 256  # Up to this many coefficients, forming the Hessian beats iterating.
_ALWAYS_ROOM = 2**22  # Cells of Hessian allowed even if the input is smaller.
_MAX_CG_STEPS = 2000
# The last factor preconditions so many steps of conjugate gradients, before a new one is made.
_REFINEMENTS = 2
# What forming a Hessian gets done in the time that such a step spends on a cell.
_FLOPS_PER_CELL = 7.5
# The change of the coefficients, and that of the scores if it was found on the way.
Step = tuple[Floats, Floats | None]


class NewtonSystem:
    """Solves Hessian @ step = -gradient, and adapts its means to what has worked so far.

    `scale` is the size of the objective.
    """

    def __init__(self, design: Design, intercepts: Indices, scale: float, *, sample: bool) -> None:
        self.design, self.intercepts = design, intercepts
        self.least_curvature = 1e-9 * scale
        width = len(design.penalty)
        self.direct = width <= ALWAYS_FACTOR
        # A Hessian from a sample of the rows gives nearly as good a step at a fraction of the cost.
        self.sample_size = max(1000.0, 30.0 * width, design.size / width / 25) if sample else np.inf
        # The last sampled factor and its added diagonal, if passes over the rows cost less than it.
        self._factor: tuple[Floats, Floats] | None = None

    def sample_more(self) -> None:
        self.sample_size, self._factor = 3 * self.sample_size, None

    def step(self, terms: Terms, gradient: Floats, accuracy: float) -> Step:
        """`accuracy` is the relative residual that an iterative solution may leave."""
        if self._factor is not None:
            (factor, added), self._factor = self._factor, None
            step, left = self._conjugate_gradients(
                terms, gradient, 2 * accuracy, added, partial(_solve, factor), _REFINEMENTS
            )
            if not left:
                self._factor = factor, added
            if left <= 6 * accuracy:  # Still worth taking, but the next step needs a new factor.
                return step
        if not self.direct:
            step, left = self._iterate(terms, gradient, accuracy)
            if not left or not self._has_room():
                return step
            self.direct = True
        return self._cholesky(terms, gradient), None

    def _has_room(self) -> bool:
        return len(self.design.penalty) ** 2 <= max(_ALWAYS_ROOM, self.design.size)

    def _added_diagonal(self, diagonal: Floats, gradient: Floats) -> Floats:
        """The penalty, and for an intercept with no curvature, enough to keep its step near 1."""
        added = self.design.penalty.copy()
        for j in self.intercepts:
            added[j] = max(max(abs(gradient[j]), self.least_curvature) - diagonal[j], 0.0)
        return added

    def _cholesky(self, terms: Terms, gradient: Floats) -> Floats:
        rows, curvature = _sample_rows(terms.curvature, self.sample_size)
        hessian = self.design.gram(rows, curvature)
        if terms.shared is not None:
            shared = terms.shared.gram(self.design, self.sample_size)
            hessian[: len(shared), : len(shared)] += shared
        diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
        diagonal += (added := self._added_diagonal(diagonal, gradient))
        # Rounding can leave the Hessian indefinite.
        for damping in (1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
            factor, step, failed = lapack.dposv(hessian.T, gradient, lower=1)
            if not failed:
                dear = len(rows) * hessian.size > _FLOPS_PER_CELL * _REFINEMENTS * self.design.size
                if dear and len(rows) > 0.9 * self.sample_size:
                    self._factor = factor, added
                return -step
            diagonal += damping * diagonal
        return -gradient / diagonal

    def _iterate(self, terms: Terms, gradient: Floats, accuracy: float) -> tuple[Step, float]:
        """Conjugate gradients, for as long as they cost less than a factorization would."""
        design, curvature = self.design, terms.curvature
        limit = _MAX_CG_STEPS
        if self._has_room():
            width, rows = len(gradient), min(curvature.shape[1], self.sample_size)
            # Matrix products run at some 40 times the flops of a pass over the data.
            limit = int(min(limit, 10 + width**2 * (rows + width / 3) / (40 * design.size + 1e6)))
        scale = design.diagonal(curvature)
        added = self._added_diagonal(scale, gradient)
        scale += added
        return self._conjugate_gradients(
            terms, gradient, accuracy, added, lambda r: r / scale, limit
        )

    def _conjugate_gradients(
        self,
        terms: Terms,
        gradient: Floats,
        accuracy: float,
        added: Floats,
        precondition: Callable[[Floats], Floats],
        limit: int,
    ) -> tuple[Step, float]:
        """The step after at most `limit` passes over all rows, and its relative residual or 0.

        It is 0 if the step is as accurate as was asked for, or as it can become.
        """
        design, step, residual = self.design, np.zeros(len(gradient)), -gradient
        direction = precondition(residual)
        size = first = residual @ direction
        change = np.zeros_like(terms.slopes)
        for count in range(limit):
            moved = design.scores(direction)
            bent = design.pull(_bend(terms, moved))
            bent += added * direction
            bend = direction @ bent
            if bend <= 0:
                return ((step, change) if count else (direction, moved)), 0.0
            step += size / bend * direction
            change += size / bend * moved
            residual -= size / bend * bent
            bent = precondition(residual)
            size, previous = residual @ bent, size
            if size <= accuracy**2 * first:
                return (step, change), 0.0
            direction *= size / previous
            direction += bent
        return (step, change), float(np.sqrt(size / first))


def _solve(factor: Floats, right: Floats) -> Floats:
    return lapack.dpotrs(factor, right, lower=1)[0]


def _bend(terms: Terms, change: Floats) -> Floats:
    """The Hessian in the scores, times a change of the scores."""
    bent = terms.curvature[: len(change)] * change
    if len(change) == 2:
        bent += terms.curvature[2] * change[::-1]
    if terms.shared is not None:
        bent[0] += terms.shared.times(change[0])
    return bent


def _sample_rows(curvature: Floats, size: float) -> tuple[Indices, Floats]:
    """About `size` rows at most, with curvatures that make their Hessian stand for all rows'.

    Rows are taken at even steps of their summed curvature, so that the few rows on a kink are
    never missed, and no random number is needed.
    """
    mass = curvature[0] if len(curvature) == 1 else curvature[0] + curvature[1]
    rows = (mass != 0).nonzero()[0]
    if len(rows) <= size:
        return rows, curvature.take(rows, axis=1)
    chance = np.minimum(mass * (size / mass.sum()), 1.0)
    taken = chance.cumsum().astype(np.intp)
    rows = np.concatenate([taken[:1] > 0, taken[1:] > taken[:-1]]).nonzero()[0]
    return rows, curvature.take(rows, axis=1) / chance[rows]
