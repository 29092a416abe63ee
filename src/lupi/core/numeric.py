"""The base of the methods that predict a number by one linear or kernel score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from lupi.core.base import HiddenRegressor
from lupi.core.data import TrainingData
from lupi.core.parameters import POSITIVE, one_of
from lupi.core.problem import Fit, Problem
from lupi.core.scores import Decomposition, ScoreEstimator
from lupi.messages import Doubt, Quote, warn
from lupi.predictors.links import Identity
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Indices, mean_and_std, weighted_quantiles

_STD_PER_MAD = 1.4826  # Of a normal distribution.
# In thresholds. Huber's loss pulls equally hard at any distance, and a longer one would drown the
# other rows' losses in rounding error.
_FARTHEST = 1e7
_MOST_INFLATION = 10  # Of the standard deviation by outliers, before the squared loss warns.


@dataclass(kw_only=True, eq=False, repr=False)
class ScoreRegressor(HiddenRegressor, ScoreEstimator):
    """Solves one problem on the standardized y, and reports the solution in y's own units.

    Every term of the objectives grows with the square of y's unit, so standardizing changes no
    optimum. Under Huber's loss the solver's unit is the threshold.
    """

    loss: str = "squared"
    threshold: float = 1.35

    _saved: ClassVar[tuple[str, ...]] = ("threshold_",)
    _rules: ClassVar[dict] = {"loss": one_of("squared", "huber"), "threshold": POSITIVE}

    def _link(self) -> Identity:
        return Identity()

    def _rows(self, data: TrainingData) -> list[Indices]:
        return [np.arange(len(data))]

    def _problems(self, parts: Decomposition) -> Iterator[Problem]:
        y, weight = parts.data.target.values, parts.data.weight
        if self.loss == "huber":
            centre, spread = _median_and_spread(y, weight)
            self.threshold_ = scale = self.threshold * spread
            standardized = np.clip(y - centre, -_FARTHEST * scale, _FARTHEST * scale) / scale
        else:
            centre, scale = mean_and_std(y, weight)
            standardized = (y - centre) / (scale := scale or 1.0)
            _warn_of_outliers(standardized, y, weight)
        yield replace(parts.problem_on(parts.rows[0], standardized), centre=centre, scale=scale)

    def _join(self, parts: Decomposition, fits: list[Fit]) -> Predictor:
        predictor = super()._join(parts, fits)
        # One score needs no axis of problems, and scikit-learn's regressors have none.
        for name in ("coef_", "dual_coef_", "hidden_coef_"):
            if hasattr(self, name):
                setattr(self, name, getattr(self, name)[0])
        for name in ("intercept_", "hidden_intercept_", "n_iter_"):
            if hasattr(self, name):
                setattr(self, name, getattr(self, name).item())
        return predictor


def _median_and_spread(y: Floats, weight: Floats) -> tuple[float, float]:
    """The spread is the median distance from the median, as a standard deviation.

    Rows on the median are left out of it: where most of y is 0, they would leave no spread.
    """
    median = _median(y, weight)
    if not (off := y != median).any():
        return median, 1.0
    return median, _STD_PER_MAD * _median(np.abs(y[off] - median), weight[off])


def _median(values: Floats, weight: Floats) -> float:
    return float(weighted_quantiles(values, np.array([0.5 - 1e-12, 0.5 + 1e-12]), weight).mean())


def _warn_of_outliers(standardized: Floats, y: Floats, weight: Floats) -> None:
    near = np.abs(standardized) <= 2
    if near.all() or not np.ptp(y[near]):
        return
    if _MOST_INFLATION * mean_and_std(standardized[near], weight[near])[1] < 1:
        warn(
            Doubt(
                "A few values of y",
                Quote(f", such as {y[np.abs(standardized).argmax()]:g},"),
                " lie so far from the others that they decide a least-squares model. Correct them, "
                'fit the logarithm of y, or use a robust loss, as in PlainRegressor(loss="huber").',
            )
        )
