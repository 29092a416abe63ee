"""How well predictions match the outcomes of new rows: scores with their intervals."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from lupi.assessment.curves import calibration_bins
from lupi.assessment.intervals import Score, effective_units, jackknife, proportion
from lupi.model_selection import metrics
from lupi.model_selection.metrics import AUC, MAE, METRICS, PLAIN, RMSE, Estimate, Labels, Metric
from lupi.solvers.arrays import Floats, Indices, effective_count

_MOST_CLASSES_APART = 30
_OF_RANKS, _OF_PROBABILITIES = (AUC, "average_precision"), ("neg_log_loss", "neg_brier_score")
# Each share at the cutoff is a score of the positive class (1), or of the rest (0).
_AT_THE_CUTOFF = {
    "recall": ("recall", 1),
    "specificity": ("recall", 0),
    "precision": ("precision", 1),
    "negative_predictive_value": ("precision", 0),
}


@dataclass(frozen=True)
class Outcomes:
    """What happened in each row, and what the model said. Classes are positions.

    `units` numbers the independent rows or groups from 0. `ranks` has a column for each class, of
    probabilities if `probable`. `bounds` has the two ends of a number's prediction interval.
    A score's variance is `variance_factor` times what independent units would give.
    Intervals also hold those that `also_predicted` would give in place of `predicted`.
    """

    truth: np.ndarray
    predicted: np.ndarray
    units: Indices
    weight: Floats
    ranks: Any = None
    probable: bool = False
    bounds: Floats | None = None
    variance_factor: float = 1.0
    also_predicted: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {name: v[rows] for name, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **taken | {"units": pd.factorize(self.units[rows])[0]})

    def summary(self, positive: int | None) -> dict[str, Any]:
        """The counts and the scores of a subgroup."""
        events = {} if positive is None else {"events": int(np.sum(self.truth == positive))}
        return {"rows": len(self.truth), **events, "scores": self.scores(positive)}

    def scores(self, positive: int | None) -> dict[str, Score]:
        """For the class `positive` against the rest, if there is one."""
        raise NotImplementedError

    def confusion(self, classes: Any) -> pd.DataFrame | None:
        """The weight of the rows by their true and their predicted class."""
        return None

    def by_class(self, classes: Any) -> dict[str, dict[str, Any]]:
        """The rows and the scores of each class against the rest."""
        return {}

    def follow_up(self, classes: Any) -> dict[str, Any] | None:
        """As `Target.follow_up`."""
        return None

    def calibration(self, k: int) -> Floats:
        """Four rows: in bins of equal weight, a class's mean probability, share and interval."""
        bins = calibration_bins(self.ranks[:, k], self._population, effective_count(self.weight))
        parts = (self.take(np.flatnonzero(bins == each)) for each in np.unique(bins))
        return np.array([part._point(k) for part in parts if part._can_tell()]).T

    def _point(self, k: int) -> tuple[float, ...]:
        observed = self._proportion(metrics.mean(self.truth == k, self.weight))
        return metrics.mean(self.ranks[:, k], self._population).value, *observed.values()

    @property
    def _population(self) -> Floats:
        """The weights with which the rows stand for all, whatever is known of their outcomes."""
        return self.weight

    def _can_tell(self) -> bool:
        return True

    def _proportion(self, found: Estimate) -> Score:
        return proportion(found, self.units, self.variance_factor)

    def _jackknife(
        self, names: list[str], labels: Labels, response: Any, classes: Any = (), scarce: Any = ()
    ) -> dict[str, Score]:
        """The units in each of the masks `scarce` limit the degrees of freedom."""
        sides = (True, *(side for side in scarce if side.any()))
        count = min(effective_units(self.units, self.weight * side) for side in sides)
        return {
            name: jackknife(found, _METRICS[name].scale, self.units, count, self.variance_factor)
            for name in names
            for found in [_METRICS[name].estimate(labels, response, classes)]
        }


class NumberOutcomes(Outcomes):
    def scores(self, positive: int | None) -> dict[str, Score]:
        labels = Labels(self.truth[:, None], self.weight)
        scores = self._jackknife(["r2", RMSE, MAE, "bias"], labels, self.predicted[:, None])
        if self.bounds is not None:
            inside = (self.bounds[:, 0] <= self.truth) & (self.truth <= self.bounds[:, 1])
            scores["coverage"] = self._proportion(metrics.mean(inside, self.weight))
        return scores


class ClassOutcomes(Outcomes):
    def scores(self, positive: int | None) -> dict[str, Score]:
        scores = self._scores(positive)
        if self.also_predicted is not None:
            others = replace(self, predicted=self.also_predicted)._scores(positive)
            for own, other in zip(scores.values(), others.values(), strict=True):
                own.update(low=min(own["low"], other["low"]), high=max(own["high"], other["high"]))
        return scores

    def _scores(self, positive: int | None) -> dict[str, Score]:
        names = [*_OF_RANKS, *_OF_PROBABILITIES * self.probable]
        if positive is None:
            classes = np.arange(self.ranks.shape[1])
            labels = Labels(self.truth[:, None] == classes, self.weight)
            said = self.predicted[:, None] == classes
            scores = self._jackknife(names, labels, self.ranks, classes.tolist())
            scores |= self._jackknife(["balanced_accuracy"], labels, said)
        else:
            own = self.truth == positive, self.predicted == positive, self.ranks[:, positive]
            truth, said, ranks = (np.column_stack([1.0 - each, each]) for each in own)
            names += ["calibration_slope", "calibration_intercept"] * self.probable
            scores = self._jackknife(
                names, labels := Labels(truth, self.weight), ranks, [1], truth.T
            )
            for name, (metric, side) in _AT_THE_CUTOFF.items():
                found = METRICS[metric].of_classes(labels, said, [side])
                scores[name] = self._proportion(found)
        accuracy = METRICS["accuracy"].estimate(labels, said)
        return scores | {"accuracy": self._proportion(accuracy)}

    def confusion(self, classes: Any) -> pd.DataFrame:
        count, weight = len(classes), self.weight if np.ptp(self.weight) else None
        table = np.bincount(self.truth * count + self.predicted, weight, count**2)
        names = (pd.Index(classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(table.reshape(count, count), *names)

    def by_class(self, classes: Any) -> dict[str, dict[str, Any]]:
        return {
            str(label): {"rows": int(np.sum(self.truth == k)), "scores": self.scores(k)}
            for k, label in enumerate(classes if len(classes) <= _MOST_CLASSES_APART else ())
        }


def calibration_line(happened: np.ndarray, chances: Floats, weight: Floats) -> tuple[float, float]:
    """The intercept and slope of a logistic regression of the outcomes on the log-odds."""
    intercept, slope = _logistic(_line(chances), happened, weight, 0.0)
    return intercept, slope


def _calibration_slope(labels: Labels, chances: Floats) -> Estimate:
    y, p, weight = labels.values[:, 0], chances[:, 0], labels.weight
    having, others = p[y * weight > 0], p[(1 - y) * weight > 0]
    overlap = having.min() < others.max() and others.min() < having.max()
    if not overlap:
        return Estimate(np.nan, 0 * weight, weight)
    return _last_coefficient(_line(p), y, weight, 0.0)


def _calibration_intercept(labels: Labels, chances: Floats) -> Estimate:
    y, weight = labels.values[:, 0], labels.weight
    return _last_coefficient(np.ones((1, len(y))), y, weight, _log_odds(chances[:, 0]))


def _last_coefficient(X: Floats, y: Floats, weight: Floats, offset: Floats | float) -> Estimate:
    if np.isnan(coef := _logistic(X, y, weight, offset)).any():
        return Estimate(np.nan, 0 * weight, weight)
    p = expit(coef @ X + offset)
    variance = weight * p * (1 - p)
    moves = np.linalg.inv((X * variance) @ X.T) @ X
    return Estimate(coef[-1], weight * (y - p) * moves[-1], variance * (moves * X).sum(axis=0))


def _bias(labels: Labels, predicted: Floats) -> Estimate:
    return metrics.mean(predicted - labels.values, labels.weight)


# These have an ideal value and no direction, so nothing can be tuned or compared by them.
_of_calibration = partial(Metric, reads=metrics.PROBABILITIES, by_class=True)
_METRICS = METRICS | {
    "calibration_slope": _of_calibration(_calibration_slope, scale=PLAIN),
    "calibration_intercept": _of_calibration(_calibration_intercept, scale=PLAIN),
    "bias": Metric(_bias, metrics.NUMBERS, PLAIN),
}


def _log_odds(chances: Floats) -> Floats:
    return logit(np.clip(chances, metrics.SMALLEST_PROBABILITY, 1 - metrics.SMALLEST_PROBABILITY))


def _line(chances: Floats) -> Floats:
    return np.vstack([np.ones(len(chances)), _log_odds(chances)])


def _logistic(X: Floats, y: np.ndarray, weight: Floats, offset: Floats | float) -> Floats:
    """Unpenalized logistic regression on the rows of X, or NaN if it has no solution."""
    coef = np.zeros(len(X))
    coef[1:] = 3 / np.maximum(X[1:].std(axis=1), 3)  # A slope is usually near 1.
    moment = X @ X.T / len(y)
    for _ in range(60):
        p = expit(np.dot(coef, X) + offset)
        curvature = (X * (weight * p * (1 - p))) @ X.T
        if not np.linalg.det(curvature) > 1e-12 * curvature.diagonal().prod():
            break
        step = np.linalg.solve(curvature, X @ (weight * (y - p)))
        size = np.sqrt(abs(step @ moment @ step))
        coef += step / max(size / 2, 1)  # Far from the solution a full step overshoots.
        if size < 1e-5:
            return coef
    return np.full(len(X), np.nan)
