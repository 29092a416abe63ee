"""How coefficients become scores: the linear part of every objective."""

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.products import BLOCK, product, transposed_product


class Design(Protocol):
    """A linear map from the coefficients theta to one or two scores for each row.

    Scores and slopes have shape (1 or 2, rows). Curvatures have shape (1, rows), or (3, rows)
    for the second derivatives in (f, f), (g, g) and (f, g); each row's are positive semi-definite.
    """

    penalty: Floats  # The objective holds penalty @ theta**2 / 2. Intercepts have 0.
    size: int  # The number of stored cells, as a measure of cost.

    def scores(self, theta: Floats) -> Floats: ...

    def pull(self, slopes: Floats) -> Floats:
        """The transpose of `scores`."""

    def gram(self, rows: Indices, curvature: Floats) -> Floats:
        """The Hessian in theta of the given rows, whose curvatures these are."""

    def diagonal(self, curvature: Floats) -> Floats:
        """The diagonal of the Hessian of all rows."""


class Columns:
    """The score (x - centre) @ coef + level, with theta = (coef, level).

    Centring keeps the intercept apart from the coefficients, whatever the columns' means. Small
    matrices are centred in a copy, which makes every later product a single call; large ones
    are centred on the fly.
    """

    def __init__(self, X: Matrix, weight: Floats) -> None:
        self.X = X
        self.width = X.shape[1] + 1
        self.total_weight = float(weight.sum())
        self.centre = transposed_product(X, weight) / self.total_weight
        self._copy: Floats | None = None
        if X.shape[0] * X.shape[1] <= 8 * BLOCK and not sparse.issparse(X):
            self._copy = self._centred(X)

    def scores(self, theta: Floats) -> Floats:
        if self._copy is not None:
            return self._copy @ theta
        if not (theta[-1].any() or theta.any()):  # A fit's start. The level mostly tells at once.
            return np.zeros((self.X.shape[0], *theta.shape[1:]))
        scores = product(self.X, theta[:-1])
        scores += theta[-1] - self.centre @ theta[:-1]
        return scores

    def pull(self, slopes: Floats) -> Floats:
        """The transpose of `scores`, for one vector or for each column of a matrix."""
        if self._copy is not None:
            return self._copy.T @ slopes
        total = slopes.sum(axis=0)
        pulled = transposed_product(self.X, slopes)
        pulled -= np.multiply.outer(self.centre, total)
        return np.concatenate([pulled, [total]])

    def take(self, rows: Indices) -> Floats:
        """A new dense array of these rows, centred, with a last column of ones."""
        if self._copy is not None:
            return self._copy.take(rows, axis=0)
        return self._centred(self.X[rows].toarray() if sparse.issparse(self.X) else self.X[rows])

    def gram(self, rows: Indices, curvature: Floats) -> Floats:
        gram = np.zeros((self.width, self.width))
        for some in _blocks(curvature, self.width):
            block = self.take(rows[some])
            block *= np.sqrt(curvature[some])[:, None]
            gram += block.T @ block
        return gram

    def diagonal(self, curvature: Floats) -> Floats:
        total = curvature.sum()
        squares = transposed_product(self.X, curvature, squared=True)
        shift = self.centre * (2 * transposed_product(self.X, curvature) - total * self.centre)
        return np.append(np.maximum(squares - shift, 1e-14 * squares), total)

    @cached_property
    def row_geometry(self) -> tuple[Floats, Floats]:
        """Each row's inner product with the centre, and its squared distance from the centre."""
        on_centre = product(self.X, self.centre)
        squares = product(self.X, np.ones(len(self.centre)), squared=True)
        return on_centre, np.maximum(
            squares - 2 * on_centre + self.centre @ self.centre, 1e-14 * squares
        )

    def model(self, theta: Floats) -> tuple[Floats, float]:
        """The coefficients and the intercept on the columns as given."""
        return theta[:-1], float(theta[-1] - self.centre @ theta[:-1])

    def _centred(self, X: Floats) -> Floats:
        block = np.empty((len(X), self.width))
        np.subtract(X, self.centre, out=block[:, :-1])
        block[:, -1] = 1.0
        return block


class LinearScores:
    """f on the primary columns for every row and, if given, g on the hidden ones.

    `hidden` has a row for each of the ascending rows `observed`; elsewhere g is 0. theta is the
    primary part followed by the hidden part.
    """

    def __init__(
        self,
        primary: Columns,
        alpha: float,
        hidden: Columns | None = None,
        hidden_alpha: float = 1.0,
        observed: Indices | None = None,
    ) -> None:
        self.primary, self.hidden = primary, hidden
        self.n_rows = primary.X.shape[0]
        self.size = primary.X.size + (hidden.X.size if hidden else 0)
        self.split = primary.width
        self.penalty = np.full(self.split + (hidden.width if hidden else 0), float(hidden_alpha))
        self.penalty[: self.split] = alpha
        self.penalty[[self.split - 1, -1]] = 0.0
        self.observed: Indices | slice = slice(None)
        self.slots = np.arange(self.n_rows if hidden else 0)  # Each row's row in `hidden`, or -1.
        if hidden and observed is not None and len(observed) < self.n_rows:
            self.observed = observed
            self.slots[:] = -1
            self.slots[observed] = np.arange(len(observed))

    def on(self, rows: Indices, weight: Floats) -> "LinearScores":
        """The design of these ascending rows alone, which have these weights."""
        primary = Columns(self.primary.X[rows], weight)
        if self.hidden is None:
            return LinearScores(primary, self.penalty[0])
        seen = np.flatnonzero(self.slots[rows] >= 0)
        hidden = Columns(self.hidden.X[self.slots[rows[seen]]], weight[seen])
        return LinearScores(primary, self.penalty[0], hidden, self.penalty[self.split], seen)

    def coefficients_from(self, other: "LinearScores", theta: Floats) -> Floats:
        """The theta of the same model as `other` has at this one, although their centres differ."""
        theta, split = theta.copy(), self.split
        theta[split - 1] += (self.primary.centre - other.primary.centre) @ theta[: split - 1]
        if self.hidden is not None and other.hidden is not None:
            theta[-1] += (self.hidden.centre - other.hidden.centre) @ theta[split:-1]
        return theta

    def scores(self, theta: Floats) -> Floats:
        if self.hidden is None:
            return self.primary.scores(theta)[None]
        scores = np.zeros((2, self.n_rows))
        scores[0] = self.primary.scores(theta[: self.split])
        scores[1, self.observed] = self.hidden.scores(theta[self.split :])
        return scores

    def pull(self, slopes: Floats) -> Floats:
        pulled = self.primary.pull(slopes[0])
        if self.hidden is None:
            return pulled
        return np.concatenate([pulled, self.hidden.pull(slopes[1, self.observed])])

    def gram(self, rows: Indices, curvature: Floats) -> Floats:
        if self.hidden is None:
            return self.primary.gram(rows, curvature[0])
        split, slots = self.split, self.slots[rows]
        gram = np.zeros((len(self.penalty), len(self.penalty)))
        gram[:split, :split] = self.primary.gram(rows, curvature[0])
        gram[split:, split:] = self.hidden.gram(slots, curvature[1])
        for some in _blocks(curvature[2], len(gram)):
            h = self.hidden.take(slots[some])
            h *= curvature[2][some, None]
            gram[split:, :split] += h.T @ self.primary.take(rows[some])
        gram[:split, split:] = gram[split:, :split].T
        return gram

    def diagonal(self, curvature: Floats) -> Floats:
        diagonal = self.primary.diagonal(curvature[0])
        if self.hidden is None:
            return diagonal
        return np.concatenate([diagonal, self.hidden.diagonal(curvature[1, self.observed])])


def _blocks(curvature: Floats, width: int) -> list[Indices]:
    """The positions that have curvature, as many at a time as fit in the cache."""
    positions, step = (curvature != 0).nonzero()[0], max(BLOCK // width, width)
    return [positions[start : start + step] for start in range(0, len(positions), step)]
