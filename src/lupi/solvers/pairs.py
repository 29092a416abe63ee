"""Pairs of a positive and a negative row, and the differences of their scores."""

from dataclasses import dataclass

import numpy as np

from lupi.solvers.arrays import Floats, Indices
from lupi.solvers.compiling import njit
from lupi.solvers.design import Columns

_DENSE_CELLS = 2**23  # The most cells of the rows that are gathered at a time.


@dataclass(frozen=True)
class Pairs:
    """Row `upper[k]` should score above row `lower[k]`."""

    upper: Indices
    lower: Indices
    weight: Floats

    def __getitem__(self, kept: np.ndarray) -> "Pairs":
        return Pairs(self.upper[kept], self.lower[kept], self.weight[kept])


def draw_pairs(y: Floats, weight: Floats, max_pairs: int, random: np.random.RandomState) -> Pairs:
    """Every positive row with every negative one, or a sample that is weighted to stand for all.

    The sample takes one pair from each of `max_pairs` equal stretches of the list of all pairs.
    """
    positive, negative = np.flatnonzero(y > 0), np.flatnonzero(y < 0)
    total = len(positive) * len(negative)
    chosen, stands_for = np.arange(min(total, max_pairs)), np.ones(1, np.intp)
    if total > max_pairs:
        edges = np.rint(np.linspace(0, total, max_pairs + 1)).astype(np.intp)
        chosen, stands_for = random.randint(edges[:-1], edges[1:], dtype=np.intp), np.diff(edges)
        # Short stretches follow the order of the rows, which must not matter.
        positive, negative = random.permutation(positive), random.permutation(negative)
    upper, lower = positive[chosen // len(negative)], negative[chosen % len(negative)]
    return Pairs(upper, lower, stands_for * weight[upper] * weight[lower])


class PairDifferences:
    """A `Design` whose scores are f[upper] - f[lower], with a penalty of 1.

    The intercept cancels. It is penalized like the rest, which keeps it at 0.
    """

    def __init__(self, columns: Columns, pairs: Pairs) -> None:
        self.columns, self.upper, self.lower = columns, pairs.upper, pairs.lower
        self.n_rows = columns.X.shape[0]
        self.penalty = np.ones(columns.width)
        # The solver takes a Hessian to cost a row of work for each pair, and here it is cheaper.
        self.size = columns.X.size + min(columns.width, 50) * len(pairs.upper)

    def scores(self, theta: Floats) -> Floats:
        return _differences(self.columns.scores(theta), self.upper, self.lower)

    def pull(self, slopes: Floats) -> Floats:
        return self.columns.pull(_totals(slopes[0], self.upper, self.lower, -1.0, self.n_rows))

    def gram(self, rows: Indices, curvature: Floats) -> Floats:
        """X' L X, where L is the Laplacian of the graph of these pairs."""
        width = self.columns.width
        gram = np.zeros((width, width))
        step = len(rows) if self.n_rows * width <= _DENSE_CELLS else _DENSE_CELLS // (2 * width)
        for start in range(0, len(rows), max(step, 1)):
            some = slice(start, start + step)
            ends = np.concatenate([self.upper[rows[some]], self.lower[rows[some]]])
            touched, places = np.unique(ends, return_inverse=True)
            x = self.columns.take(touched)
            gram += x.T @ _laplacian_times(x, places.reshape(2, -1), curvature[0, some])
        return gram

    def diagonal(self, curvature: Floats) -> Floats:
        """As if the two rows of a pair were uncorrelated, which is enough for a preconditioner."""
        degrees = _totals(curvature[0], self.upper, self.lower, 1.0, self.n_rows)
        return self.columns.diagonal(degrees)


@njit()
def _differences(f: Floats, upper: Indices, lower: Indices) -> Floats:
    result = np.empty((1, len(upper)))
    for k in range(len(upper)):
        result[0, k] = f[upper[k]] - f[lower[k]]
    return result


@njit()
def _totals(values: Floats, upper: Indices, lower: Indices, sign: float, n_rows: int) -> Floats:
    result = np.zeros(n_rows)
    for k in range(len(upper)):
        if values[k] != 0:  # Few pairs are on a kink, and only they have curvature.
            result[upper[k]] += values[k]
            result[lower[k]] += sign * values[k]
    return result


@njit()
def _laplacian_times(x: Floats, ends: Indices, weight: Floats) -> Floats:
    result = np.zeros(x.shape)
    for k in range(len(weight)):
        upper, lower = ends[0, k], ends[1, k]
        for j in range(x.shape[1]):
            flow = weight[k] * (x[upper, j] - x[lower, j])
            result[upper, j] += flow
            result[lower, j] -= flow
    return result
