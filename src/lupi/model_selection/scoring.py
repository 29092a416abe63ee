"""Scores for any model: of numbers, or of any labels and classes, with or without probabilities.

The common scores of classes are computed here. scikit-learn's scorers of the same names refuse text
labels or several classes, and spend longer on checks than a small model takes to fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from lupi.messages import InputError, Option, closest
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import Floats

Respond = Callable[[Any, Any], np.ndarray]

AUC, R2 = "roc_auc", "r2"
MSE, RMSE, MAE = "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"

_SPELLINGS = {
    "auc": AUC,
    "roc_auc_ovr": AUC,
    "log_loss": "neg_log_loss",
    "brier": "neg_brier_score",
    "mse": MSE,
    "rmse": RMSE,
    "mae": MAE,
}
_NEED_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "d2_log_loss", "d2_brier", "roc_auc_ov")
_NEED_NUMBERS = (R2, "explained_", "d2_absolute", "neg_max_", "neg_mean_", "neg_median", "neg_root")
_SMALLEST_PROBABILITY = 1e-15
_PAIRS_PER_CALL = 1000  # So many pairs of rows are compared in the time of one small AUC.


@dataclass(frozen=True)
class Scorer:
    """A score, for which higher is better. `positive` is the class that F1 and the like judge.

    It is `metric(truth, respond(estimator, X))`, where both have a column for each class or the one
    column of numbers. Without `respond`, it is `metric(estimator, X, y)`.
    """

    name: str
    metric: Callable[..., Any]
    respond: Respond | None = None
    by_class: bool = False
    positive: Any = None

    def measure(self, estimator: Any, X: Any, y: np.ndarray) -> float:
        if self.respond is None:
            return float(self.metric(estimator, X, y))
        return self.of_response(estimator, self.respond(estimator, X), y)

    def of_response(self, estimator: Any, response: np.ndarray, y: np.ndarray) -> float:
        if self.respond is numbers:
            return float(self.metric(np.asarray(y, float)[:, None], response))
        truth = _indicators(y, estimator)
        if not self.by_class:
            return float(self.metric(truth, response))
        counts = truth.sum(axis=0).tolist()
        columns = [j for j in self.columns(estimator.classes_) if 0 < counts[j] < len(truth)]
        if self.name == AUC and len(truth) ** 2 < _PAIRS_PER_CALL * len(columns):
            return float(_areas_by_pairs(truth[:, columns], response[:, columns]).mean())
        values = [self.metric(truth[:, j], response[:, j]) for j in columns]
        return float(np.mean(values)) if values else np.nan

    def columns(self, classes: Any) -> list[int]:
        """The classes that a score `by_class` averages: the positive, the later of two, or all."""
        if self.positive is not None:
            return [j for j, label in enumerate(classes) if label == self.positive]
        return [1] if len(classes) == 2 else list(range(len(classes)))

    def suits(self, estimator: Any) -> bool:
        """False if the score is about probabilities and the estimator has none."""
        return hasattr(estimator, "predict_proba") or not self.name.startswith(_NEED_PROBABILITIES)


def make_scorer(scoring: Any, positive: Any = None, task: str | None = None) -> Scorer:
    """The scorer for a name or a callable. With `task`, a score of the other task is refused."""
    if isinstance(scoring, Scorer):
        return scoring
    if callable(scoring):
        return Scorer("score", scoring)
    if not isinstance(scoring, str):
        raise InputError(Option("scoring"), f" takes one name or one scorer; got {scoring!r}.")
    name = scoring.strip().lower().replace("-", "_")
    name = _SPELLINGS.get(name, name)
    if name not in metrics.get_scorer_names():
        close = closest(name, [*metrics.get_scorer_names(), *_SPELLINGS])
        hint = f" Did you mean {close!r}?" if close else ""
        raise ValueError(f"Unknown scoring {scoring!r}.{hint} The usual ones are: {_usual(task)}.")
    if task == REGRESSION and not needs_numbers(name):
        raise InputError(
            Option("scoring", scoring),
            f" is a score of classes, but the target is a number. Choose from: {_usual(task)}.",
        )
    if name in _OF_NUMBERS and task != CLASSIFICATION:  # Classes may be ordered numbers.
        return Scorer(name, _OF_NUMBERS[name], numbers)
    if name in _OF_ALL_CLASSES:
        return Scorer(name, *_OF_ALL_CLASSES[name])
    if name in _OF_ONE_CLASS:
        return Scorer(name, *_OF_ONE_CLASS[name], True, None if name == AUC else positive)
    return Scorer(name, metrics.get_scorer(name))


def needs_numbers(name: str) -> bool:
    return name.startswith(_NEED_NUMBERS)


def class_scores(estimator: Any, X: Any) -> Floats:
    """A column for each class, which is higher where the class is likelier."""
    has_decisions = hasattr(estimator, "decision_function")
    # With two classes, probabilities can only add ties, by rounding to 0 or 1. With more, they
    # rank better than votes.
    if has_decisions and len(estimator.classes_) == 2:
        decisions = np.ravel(estimator.decision_function(X))
        return _finite(np.column_stack([-decisions, decisions]))
    if hasattr(estimator, "predict_proba"):
        return probabilities(estimator, X)
    if has_decisions:
        return _finite(estimator.decision_function(X))
    return predicted_classes(estimator, X).astype(float)


def probabilities(estimator: Any, X: Any) -> Floats:
    return _finite(estimator.predict_proba(X))


def predicted_classes(estimator: Any, X: Any) -> np.ndarray:
    return _indicators(estimator.predict(X), estimator)


def numbers(estimator: Any, X: Any) -> Floats:
    return _finite(estimator.predict(X)).reshape(-1, 1)


def area_under_curve(is_positive: np.ndarray, values: np.ndarray) -> float:
    """The chance that a positive row has a higher value than a negative one; ties count half."""
    negatives, positives = values[~is_positive], values[is_positive]
    negatives.sort()
    halves = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(halves.sum() / (2 * len(negatives) * len(positives)))


def _areas_by_pairs(truth: np.ndarray, response: Floats) -> Floats:
    """`area_under_curve` of all the columns at once, by comparing every row with every other."""
    rows, classes = truth.nonzero()
    own, others, negative = response[rows, classes], response[:, classes], ~truth[:, classes]
    halves = ((own > others) & negative).sum(axis=0) + ((own >= others) & negative).sum(axis=0)
    counts = np.bincount(classes)
    return np.bincount(classes, halves) / (2 * counts * (len(truth) - counts))


def _usual(task: str | None) -> str:
    of_classes = [] if task == REGRESSION else [*_OF_ALL_CLASSES, *_OF_ONE_CLASS]
    return ", ".join(of_classes + ([] if task == CLASSIFICATION else [R2, "rmse", "mae"]))


def _finite(predictions: Any) -> Floats:
    values = np.asarray(predictions, dtype=float)
    if not np.isfinite(values).all():
        raise ValueError("its predictions hold NaN or infinity")
    return values


def _indicators(labels: Any, estimator: Any) -> np.ndarray:
    return np.reshape(labels, (-1, 1)) == np.asarray(estimator.classes_)


def _is_right(truth: np.ndarray, said: np.ndarray) -> Floats:
    return (truth * said).sum(axis=1)


def _log_probability(truth: np.ndarray, chances: Floats) -> Floats:
    # A class that training never saw has no column, and gets the least probability.
    above_least = np.log(np.maximum(chances / _SMALLEST_PROBABILITY, 1))
    return (truth * above_least).sum(axis=1) + np.log(_SMALLEST_PROBABILITY)


def _neg_squared_distance(truth: np.ndarray, chances: Floats) -> Floats:
    distance = (chances * (chances - 2 * truth)).sum(axis=1) + 1
    return -distance / (2 if truth.shape[1] == 2 else 1)


def _mean_of_rows(name: str, truth: np.ndarray, response: np.ndarray) -> float:
    return ROW_SCORES[name](truth, response).mean()


def _share_of_hits(name: str, truth: np.ndarray, said: np.ndarray) -> float:
    total = HITS_AMONG[name](truth.astype(float), said).sum()
    return (truth & said).sum() / total if total else 0.0


def _balanced_accuracy(truth: np.ndarray, said: np.ndarray) -> float:
    rows = truth.sum(axis=0)
    recalls = (truth & said).sum(axis=0)[rows > 0] / rows[rows > 0]
    # The rows of classes that training never saw count as one more class, all missed.
    return recalls.sum() / (len(recalls) + (rows.sum() < len(truth)))


def _likelihood_ratio(which: int, truth: np.ndarray, said: np.ndarray) -> float:
    """The positive ratio, or the negative one negated. One that is undefined counts as 1."""
    answered = said.astype(bool) != bool(which)
    among_positive, among_negative = (answered[truth == side].mean() for side in (True, False))
    ratio = among_positive / among_negative if among_negative else 1.0
    return float(-ratio if which else ratio)


def _negated(loss: Callable[..., float], truth: Floats, predicted: Floats) -> float:
    return -loss(truth, predicted)


# Each row's part in a score. They are linear in the truth, which may thus be a probability.
ROW_SCORES = {
    "accuracy": _is_right,
    "neg_log_loss": _log_probability,
    "neg_brier_score": _neg_squared_distance,
}
# Scores that are a class's true positives over the sum of these.
HITS_AMONG: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "f1": lambda truth, said: (truth + said) / 2,
    "precision": lambda truth, said: 1.0 * said,
    "recall": lambda truth, said: truth,
    "jaccard": lambda truth, said: truth + said - truth * said,
}
_OF_ALL_CLASSES: dict[str, tuple[Callable[..., float], Respond]] = {
    "accuracy": (partial(_mean_of_rows, "accuracy"), predicted_classes),
    "balanced_accuracy": (_balanced_accuracy, predicted_classes),
    "neg_log_loss": (partial(_mean_of_rows, "neg_log_loss"), probabilities),
    "neg_brier_score": (partial(_mean_of_rows, "neg_brier_score"), probabilities),
}
_OF_ONE_CLASS: dict[str, tuple[Callable[..., float], Respond]] = {
    AUC: (area_under_curve, class_scores),
    "average_precision": (metrics.average_precision_score, class_scores),
    **{name: (partial(_share_of_hits, name), predicted_classes) for name in HITS_AMONG},
    "positive_likelihood_ratio": (partial(_likelihood_ratio, 0), predicted_classes),
    "neg_negative_likelihood_ratio": (partial(_likelihood_ratio, 1), predicted_classes),
}
_OF_NUMBERS: dict[str, Callable[..., float]] = {
    R2: metrics.r2_score,
    MSE: partial(_negated, metrics.mean_squared_error),
    RMSE: partial(_negated, metrics.root_mean_squared_error),
    MAE: partial(_negated, metrics.mean_absolute_error),
}
