"""The relationship preserving term: scores should covary with hidden columns as labels do."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lupi.solvers.arrays import Floats, Indices, Matrix
from lupi.solvers.design import Columns, Design, LinearScores
from lupi.solvers.products import BLOCK
from lupi.solvers.terms import Loss, Terms


class Covariances:
    """The map from a value on each row to its weighted sums with the centred hidden columns.

    `hidden` has a row for each of the ascending `rows`.
    """

    def __init__(self, hidden: Matrix, rows: Indices, weight: Floats) -> None:
        self.n_rows = len(weight)
        self.rows: Indices | slice = rows if len(rows) < len(weight) else slice(None)
        self.weight = weight[self.rows]
        self._hidden = hidden
        self._centre = hidden.T @ self.weight / self.weight.sum()
        self._linear_gram: Floats | None = None

    def of(self, values: Floats) -> Floats:
        weighted = self.weight * values[self.rows]
        return self._hidden.T @ weighted - self._centre * weighted.sum()

    def spread(self, sums: Floats) -> Floats:
        """The transpose of `of`."""
        values = np.zeros(self.n_rows)
        values[self.rows] = self.weight * (self._hidden @ sums - self._centre @ sums)
        return values

    def gram(self, columns: Columns, stretch: Floats | None, sample_size: float) -> Floats:
        """R.T @ R, where R @ theta is `of(stretch * columns.scores(theta))`.

        Without a stretch R never changes, and is worth computing from every row.
        """
        if stretch is None and self._linear_gram is not None:
            return self._linear_gram
        rows = np.arange(self.n_rows)[self.rows]
        stride = 1 if stretch is None else max(1, int(len(rows) / sample_size))
        weight = stride * (self.weight if stretch is None else self.weight * stretch[self.rows])
        R = np.zeros((len(self._centre), columns.width))
        step = stride * max(BLOCK // columns.width, len(R))
        for start in range(0, len(rows), step):
            some = slice(start, start + step, stride)
            x, h = columns.take(rows[some]), self._hidden[some]
            if sparse.issparse(h):
                R += h.T @ (x * weight[some, None]) - np.outer(self._centre, weight[some] @ x)
            else:
                R += ((h - self._centre) * weight[some, None]).T @ x
        if stretch is None:
            self._linear_gram = R.T @ R
            return self._linear_gram
        return R.T @ R


class WithRelationship:
    """A loss plus coupling / (2 m) x |covariances of (e - y)|^2, m the observed rows' weight.

    e is the primary score, or with `squash` the expected label tanh(f / 2). That is not convex.
    """

    def __init__(
        self, loss: Loss, covariances: Covariances, y: Floats, coupling: float, *, squash: bool
    ) -> None:
        self.loss, self.covariances, self.y, self.squash = loss, covariances, y, squash
        self.strength = coupling / covariances.weight.sum()
        self.quadratic = loss.quadratic and not squash

    def first_multipliers(self) -> Floats:
        return self.loss.first_multipliers()

    def __call__(self, scores: Floats, multipliers: Floats, sharpness: float) -> Terms:
        terms = self.loss(scores, multipliers, sharpness)
        expected = np.tanh(0.5 * scores[0]) if self.squash else scores[0]
        sums = self.covariances.of(expected - self.y)
        slopes, stretch = self.covariances.spread(self.strength * sums), None
        if self.squash:
            stretch = 0.5 - 0.5 * expected * expected
            slopes *= stretch
            # tanh may bend a row the wrong way, but not so far that Newton steps could climb.
            spare = 0.9 * terms.curvature[0]
            if len(scores) == 2:
                spare[terms.curvature[2] != 0] = 0.0
            terms.curvature[0] -= np.minimum(slopes * expected, spare)
        terms.slopes[0] += slopes
        terms.shift(0.5 * self.strength * (sums @ sums))
        terms.shared = _Curvature(self.covariances, self.strength, stretch)
        return terms


@dataclass(slots=True)
class _Curvature:
    covariances: Covariances
    strength: float
    stretch: Floats | None  # The derivative of e in f, if it is not 1.

    def gram(self, design: Design, sample_size: float) -> Floats:
        assert isinstance(design, LinearScores)
        return self.strength * self.covariances.gram(design.primary, self.stretch, sample_size)

    def times(self, change: Floats) -> Floats:
        stretch = 1.0 if self.stretch is None else self.stretch
        sums = self.covariances.of(stretch * change)
        return stretch * self.covariances.spread(self.strength * sums)
