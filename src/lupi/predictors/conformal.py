"""Predicting a number within its limits, with conformal intervals that fit the row."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lupi.predictors.links import Identity
from lupi.solvers.arrays import Floats, weighted_quantiles

_MOST_RESIDUALS = 9_999
_MOST_BINS, _ROWS_PER_BIN, _FOLDS = 20, 20, 10
# About what an isotonic fit explains of pure noise, in units of its variance.
_BY_CHANCE = 3.0
# The spread is fitted to errors winsorized at this quantile, and is at least this share of their
# mean. So neither a mistyped value nor a run of exact predictions decides a width.
_WINSORIZED, _LEAST_SPREAD = 0.985, 0.05


@dataclass(frozen=True, eq=False)
class Conformal(Identity):
    """Intervals from locally weighted residuals (Lei et al., 2018).

    The spread of a prediction's error is `spreads` at `knots`, and linear between them.
    `residuals` are the sorted absolute held-out errors, each over its spread. No prediction or
    bound lies outside `low` and `high`.
    """

    residuals: Floats
    mean_error: float
    knots: Floats = field(default_factory=lambda: np.zeros(1))
    spreads: Floats = field(default_factory=lambda: np.ones(1))
    low: float = -np.inf
    high: float = np.inf

    has_intervals = True

    def __post_init__(self) -> None:
        if not (len(self.knots) and self.knots.shape == self.spreads.shape == (len(self.knots),)):
            raise ValueError("An interval needs one spread at each of its knots.")

    @classmethod
    def fit(
        cls,
        truth: Floats,
        predicted: Floats,
        weight: Floats,
        count: float,
        limits: tuple[float, float] | None = None,
    ) -> Self:
        """From weighted held-out predictions that are worth `count` observations."""
        low, high = limits or (-np.inf, np.inf)
        if not (count := round(count)):
            return cls(np.empty(0), np.nan, low=low, high=high)
        predicted = np.clip(predicted, low, high)
        errors = np.abs(truth - predicted)
        bins, weight = min(count // _ROWS_PER_BIN, _MOST_BINS), weight * count / weight.sum()
        knots, spreads, of_rows = _cross_fitted_spread(predicted, errors, weight, bins)
        # Evenly spaced quantiles stand for the residuals: with equal weights, all of them. They
        # are taken a little lower, so that rounding cannot pass on to the next.
        size = min(count, _MOST_RESIDUALS)
        ranks = np.arange(1, size + 1) * (count + 1) / (size + 1) - 1e-6
        residuals = weighted_quantiles(errors / of_rows, ranks / count, weight)
        return cls(residuals, float(np.average(errors, weights=weight)), knots, spreads, low, high)

    def predict(self, scores: Floats) -> Floats:
        return np.clip(scores[:, 0], self.low, self.high)

    def margin(self, level: float) -> float:
        """The bound on the error of a row of the mean spread, or infinity from too few rows."""
        # Rounded, since 0.07 * 100 is a little above 7.
        rank = max(int(np.ceil(round(level * (len(self.residuals) + 1), 9))), 1)
        return float(self.residuals[rank - 1]) if rank <= len(self.residuals) else np.inf

    def bounds(self, predicted: Floats, level: float) -> Floats:
        """The lower and the upper bound of each prediction."""
        margins = self.margin(level) * np.interp(predicted, self.knots, self.spreads)
        return np.clip(predicted[:, None] + np.outer(margins, [-1, 1]), self.low, self.high)


def _cross_fitted_spread(
    predicted: Floats, errors: Floats, weight: Floats, bins: int
) -> tuple[Floats, Floats, Floats]:
    """The knots, their spreads, and each row's spread as the other folds' rows have it.

    A spread that had seen a row's own error would make that error look more usual than it is.
    """
    errors = np.minimum(errors, weighted_quantiles(errors, np.array(_WINSORIZED), weight))
    if bins < 2 or not (unit := np.average(errors, weights=weight)):
        return np.zeros(1), np.ones(1), np.ones(len(errors))
    # Rounded, so that rows whose predictions are a few bits apart count as tied.
    centre = np.average(predicted, weights=weight)
    rows = np.column_stack([predicted - centre, errors]) / unit
    distinct, which = np.unique(rows.round(6), axis=0, return_inverse=True)
    if len(distinct) < _FOLDS:
        return np.zeros(1), np.ones(1), np.ones(len(errors))
    points = np.column_stack([distinct, np.bincount(which.ravel(), weight)])
    fold, held_out = np.arange(len(points)) % _FOLDS, np.empty(len(points))
    for k in range(_FOLDS):
        held_out[fold == k] = np.interp(points[fold == k, 0], *_spread(points[fold != k], bins))
    knots, spreads = _spread(points, bins)
    return centre + unit * knots, spreads, held_out[which.ravel()]


def _spread(points: Floats, bins: int) -> tuple[Floats, Floats]:
    """The rising or falling isotonic fit to the mean errors in bins of equal weight, over its mean.

    Each of the `points` is a prediction, its error and the observations that it is worth.
    """
    from scipy.optimize import isotonic_regression  # Predicting need not import it.

    predicted, errors, weight = points.T
    edges = weighted_quantiles(predicted, np.arange(1, bins) / bins - 1e-9, weight)
    which = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    mass = np.bincount(which, weight)
    knots, means = (np.bincount(which, weight * each) / mass for each in (predicted, errors))
    fits = (isotonic_regression(means, weights=mass, increasing=up).x for up in (True, False))
    fit = min(fits, key=lambda fit: mass @ (fit - means) ** 2)
    # Shrunk towards one width as by James and Stein, since a noisy spread only widens intervals.
    mean, noise = mass @ fit / mass.sum(), np.average((errors - fit[which]) ** 2, weights=weight)
    explained = max(mass @ (fit - mean) ** 2, _BY_CHANCE * noise, 1e-12)
    fit = 1 + (1 - _BY_CHANCE * noise / explained) * (fit - mean) / (mean or 1.0)
    # The top bin of a skewed target is long, so a rise goes on to its end.
    if fit[-1] > fit[0] and (beyond := predicted.max() - knots[-1]) > 1e-6:
        fit = np.append(fit, fit[-1] + beyond * (fit[-1] - fit[0]) / np.ptp(knots))
        knots = np.append(knots, predicted.max())
    return knots, np.maximum(fit, _LEAST_SPREAD)
