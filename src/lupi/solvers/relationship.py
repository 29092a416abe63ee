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
        self.n_rows, self.width = len(weight), hidden.shape[1]
        self.rows: Indices | slice = rows if len(rows) < len(weight) else slice(None)
        self.weight = weight[self.rows]
        self._hidden = hidden
        self._centre = hidden.T @ self.weight / self.weight.sum()
        self._linear_gram: Floats | None = None

    def on(self, rows: Indices, weight: Floats) -> "Covariances | None":
        """The map of these ascending rows alone, which have these weights."""
        own = np.arange(self.n_rows)[self.rows]
        _, slots, kept = np.intersect1d(own, rows, assume_unique=True, return_indices=True)
        return Covariances(self._hidden[slots], kept, weight) if len(kept) else None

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
        R = np.zeros((self.width, columns.width))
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


class Ties:
    """The relationship term as a change of the dual's inner products.

    It makes the penalty's matrix alpha I + strength R.T R, with R = `covariances.of` applied to
    the columns. The inverse is (I - R.T M R) / alpha, with M = (alpha / strength I + R R.T)^-1 as
    small as the hidden columns are few. `rows @ rows.T` is X R.T M R X.T.
    """

    def __init__(
        self, covariances: Covariances, columns: Columns, alpha: float, coupling: float
    ) -> None:
        self.covariances, self.columns = covariances, columns
        basis = np.eye(covariances.width)
        spread = np.column_stack([covariances.spread(unit) for unit in basis])
        # As many hidden columns at a time as keeps the coefficients for them small.
        step = max(1, 8 * BLOCK // columns.width)
        blocks = [spread[:, start : start + step] for start in range(0, len(basis), step)]
        products = np.hstack([columns.scores(self._without_level(block)) for block in blocks])
        values, vectors = np.linalg.eigh(spread.T @ products)
        ridge = alpha * covariances.weight.sum() / coupling
        self._root = vectors / np.sqrt(np.maximum(values, 0) + ridge)
        self.rows = products @ self._root

    def _without_level(self, slopes: Floats) -> Floats:
        pulled = self.columns.pull(slopes)
        pulled[-1] = 0.0  # It is zero but for rounding, since the hidden columns are centred.
        return pulled

    def correction(self, theta: Floats) -> Floats:
        """R.T M R @ theta."""
        sums = self.covariances.of(self.columns.scores(theta))
        return self._without_level(self.covariances.spread(self._root @ (sums @ self._root)))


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
        expected, stretch = scores[0], None
        if self.squash:
            from lupi.solvers.softplus import expected_labels

            expected, stretch = np.empty((2, len(self.y)))
            expected_labels(scores[0], expected, stretch)
        sums = self.covariances.of(expected - self.y)
        slopes = self.covariances.spread(self.strength * sums)
        if stretch is not None:
            slopes *= stretch
            # tanh may bend a row the wrong way, but not so far that Newton steps could climb.
            spare = 0.9 * terms.curvature[0]
            if len(scores) == 2:
                spare[terms.curvature[2] != 0] = 0.0
            terms.curvature[0] -= np.minimum(slopes * expected, spare, out=spare)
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
