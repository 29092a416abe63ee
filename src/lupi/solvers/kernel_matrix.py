"""A kernel matrix that is computed a tile at a time, and held only if it is a single tile."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lupi.solvers.arrays import Floats, Indices, Matrix, dense
from lupi.solvers.products import product, transposed_product

_TILE = 400
_ORIGIN_ROWS = 128


def linear(A: Matrix, B: Matrix) -> Floats:
    return dense(A.astype(np.float64, copy=False) @ B.astype(np.float64, copy=False).T)


@dataclass(frozen=True)
class KernelMatrix:
    """`kernel(X, X)`, placed at the ascending `rows` of a `size` x `size` matrix of zeros."""

    kernel: Callable[[Matrix, Matrix], Floats]
    X: Matrix
    rows: Indices
    size: int

    def fill(self, out: np.ndarray, working: Indices, scale: float) -> None:
        """Write the part at the ascending rows `working`, with the origin moved to their centre.

        Where the coefficients sum to zero that shifts the scores by a constant only, and it takes
        out the one large eigenvalue that would slow coordinate steps down.
        """
        if len(working) == self.size <= _TILE:
            np.multiply(self._held[1], scale, out=out)
        else:
            self._compute(out, working, scale)

    def product(self, coef: Floats) -> Floats:
        """`matrix @ coef`. Only the rows with a coefficient are computed."""
        own, result = coef[self.rows], np.zeros(self.size)
        if self.size <= _TILE:
            result[self.rows] = self._held[0] @ own
            return result
        if self.kernel is linear:
            result[self.rows] = product(self.X, transposed_product(self.X, own))
            return result
        order, count = np.argsort(own == 0, kind="stable"), np.count_nonzero(own)
        X, own, total = self.X[order], own[order], np.zeros(len(order))
        for top, left in _upper_tiles(len(order)):
            if top.start >= count:
                break
            tile = self.kernel(X[top], X[left])
            total[left] += own[top] @ tile
            if top != left:
                total[top] += tile @ own[left]
        result[self.rows[order]] = total
        return result

    @cached_property
    def _held(self) -> tuple[Floats, Floats]:
        """The kernel as it is, and the whole matrix as `fill` gives it."""
        centred = np.empty((self.size, self.size))
        self._compute(centred, np.arange(self.size), 1.0)
        return self.kernel(self.X, self.X) if len(self.rows) else np.empty((0, 0)), centred

    def _compute(self, out: np.ndarray, working: Indices, scale: float) -> None:
        places = np.flatnonzero(np.isin(working, self.rows))
        if len(places) < len(working):
            out[:] = 0
        if not len(places):
            return
        X = self.X[np.searchsorted(self.rows, working[places])]
        sample = np.arange(0, len(places), -(-len(places) // _ORIGIN_ROWS))
        values = self.kernel(X[sample], X)
        eigenvalues = np.linalg.eigvalsh(values[:, sample])
        if eigenvalues[0] < -1e-5 * eigenvalues[-1]:
            raise ValueError("The kernel is not positive semi-definite on these rows.")
        means = values.mean(axis=0)
        means -= means[sample].mean() / 2
        for top, left in _upper_tiles(len(places)):
            tile = self.kernel(X[top], X[left])
            tile -= means[top, None]
            tile -= means[left]
            tile = np.multiply(tile, scale, out=np.empty(tile.shape, out.dtype))
            if len(places) < len(working):
                out[np.ix_(places[top], places[left])] = tile
                out[np.ix_(places[left], places[top])] = tile.T
            else:
                out[top, left], out[left, top] = tile, tile.T


def _upper_tiles(size: int) -> Iterator[tuple[slice, slice]]:
    for top in range(0, size, _TILE):
        for left in range(top, size, _TILE):
            yield slice(top, top + _TILE), slice(left, left + _TILE)
