"""How well predictions match the outcomes of new rows: scores with their intervals."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from lupi.assessment.intervals import Score, effective_units, jackknife, proportion
from lupi.model_selection import metrics
from lupi.model_selection.metrics import AUC, MAE, METRICS, PLAIN, RMSE, Estimate, Labels, Metric
from lupi.solvers.arrays import Floats, Indices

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

    `units` numbers the independent rows or groups. `ranks` has a column for each class, of
    probabilities if `probable`. `bounds` has the two ends of a number's prediction interval.
    """

    truth: np.ndarray
    predicted: np.ndarray
    units: Indices
    weight: Floats
    ranks: Any = None
    probable: bool = False
    bounds: Floats | None = None

    def take(self, rows: np.ndarray) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{n: v[rows] for n, v in values.items() if isinstance(v, np.ndarray)})

    def scores(self, positive: int | None) -> dict[str, Score]:
        """For the class `positive` against the rest, if there is one."""
        raise NotImplementedError

    def confusion(self, classes: Any) -> pd.DataFrame | None:
        """The weight of the rows by their true and their predicted class."""
        return None

    def by_class(self, classes: Any) -> dict[str, dict[str, Any]]:
        """The rows and the scores of each class against the rest."""
        return {}

    def _jackknife(
        self,
        names: list[str],
        truth: Floats,
        response: Any,
        classes: Any = (),
        scarce: Any = np.inf,
    ) -> dict[str, Score]:
        def value(metric: Metric, weight: Floats) -> float:
            found = metric.estimate(Labels(truth, weight), response, classes)
            return found.value if found.base.any() else np.nan

        return {
            name: jackknife(partial(value, metric), metric.scale, self.weight, self.units, scarce)
            for name in names
            for metric in [_METRICS[name]]
        }


class NumberOutcomes(Outcomes):
    def scores(self, positive: int | None) -> dict[str, Score]:
        names = ["r2", RMSE, MAE, "bias"]
        scores = self._jackknife(names, self.truth[:, None], self.predicted[:, None])
        if self.bounds is not None:
            inside = (self.bounds[:, 0] <= self.truth) & (self.truth <= self.bounds[:, 1])
            scores["coverage"] = proportion(metrics.mean(inside, self.weight), self.units)
        return scores


class ClassOutcomes(Outcomes):
    def scores(self, positive: int | None) -> dict[str, Score]:
        names = [*_OF_RANKS, *_OF_PROBABILITIES * self.probable]
        classes = np.arange(self.ranks.shape[1])
        truth, said = ((each[:, None] == classes) * 1.0 for each in (self.truth, self.predicted))
        if positive is None:
            scores = self._jackknife(names, truth, self.ranks, classes.tolist())
            scores |= self._jackknife(["balanced_accuracy"], truth, said)
        else:
            truth, said, ranks = (
                np.column_stack([1 - each[:, positive], each[:, positive]])
                for each in (truth, said, self.ranks)
            )
            names += ["calibration_slope", "calibration_intercept"] * self.probable
            sides = (self.weight * side for side in truth.T if side.any())
            scarce = min(effective_units(self.units, side) for side in sides)
            scores = self._jackknife(names, truth, ranks, [1], scarce)
            for name, (metric, side) in _AT_THE_CUTOFF.items():
                found = METRICS[metric].of_classes(Labels(truth, self.weight), said, [side])
                scores[name] = proportion(found, self.units)
        accuracy = METRICS["accuracy"].estimate(Labels(truth, self.weight), said)
        return scores | {"accuracy": proportion(accuracy, self.units)}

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
    X = np.column_stack([np.ones(len(chances)), _log_odds(chances)])
    intercept, slope = _logistic(X, happened, weight, 0.0)
    return intercept, slope


def _calibration_slope(labels: Labels, chances: Floats) -> Estimate:
    y, p, weight = labels.values[:, 0], chances[:, 0], labels.weight
    having, others = p[y * weight > 0], p[(1 - y) * weight > 0]
    overlap = having.min() < others.max() and others.min() < having.max()
    return Estimate(calibration_line(y, p, weight)[1] if overlap else np.nan, 0 * weight, weight)


def _calibration_intercept(labels: Labels, chances: Floats) -> Estimate:
    y, weight = labels.values[:, 0], labels.weight
    (shift,) = _logistic(np.ones((len(y), 1)), y, weight, _log_odds(chances[:, 0]))
    return Estimate(shift, 0 * weight, weight)


def _bias(labels: Labels, predicted: Floats) -> Estimate:
    return metrics.mean(predicted - labels.values, labels.weight)


# These have an ideal value and no direction, so nothing can be tuned or compared by them.
_of_calibration = partial(Metric, reads=metrics.PROBABILITIES, by_class=True, has_influence=False)
_METRICS = METRICS | {
    "calibration_slope": _of_calibration(_calibration_slope, scale=PLAIN),
    "calibration_intercept": _of_calibration(_calibration_intercept, scale=PLAIN),
    "bias": Metric(_bias, metrics.NUMBERS, PLAIN),
}


def _log_odds(chances: Floats) -> Floats:
    return logit(np.clip(chances, metrics.SMALLEST_PROBABILITY, 1 - metrics.SMALLEST_PROBABILITY))


def _logistic(X: Floats, y: np.ndarray, weight: Floats, offset: Floats | float) -> Floats:
    """Unpenalized logistic regression by Newton's method, or NaN if it has no solution."""
    coef = np.zeros(X.shape[1])
    for _ in range(60):
        p = expit(X @ coef + offset)
        curvature = (X.T * (weight * p * (1 - p))) @ X
        if not np.linalg.det(curvature) > 1e-12 * np.prod(np.diag(curvature)):
            break
        step = np.linalg.solve(curvature, (weight * (y - p)) @ X)
        size = np.sqrt(np.mean((X @ step) ** 2))
        coef += step / max(size / 2, 1)  # Far from the solution a full step overshoots.
        if size < 1e-6:
            return coef
    return np.full(X.shape[1], np.nan)
