"""From a score's name to a score of any model: of any labels, with or without probabilities.

The usual scores are lupi's `METRICS`. scikit-learn's scorers of the same names refuse text labels
or several classes, and spend longer on checks than a small model takes to fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from lupi.core.positive import positive_position
from lupi.core.target import Target
from lupi.messages import InputError, Option, suggestion
from lupi.model_selection import metrics
from lupi.model_selection.metrics import AUC, METRICS, NUMBERS, Estimate, Labels
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import Floats

_SPELLINGS = {
    "auc": AUC,
    "roc_auc_ovr": AUC,
    "log_loss": "neg_log_loss",
    "brier": "neg_brier_score",
    "mse": metrics.MSE,
    "rmse": metrics.RMSE,
    "mae": metrics.MAE,
}
_NEED_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "d2_log_loss", "d2_brier", "roc_auc_ov")
_NEED_NUMBERS = ("r2", "explained_", "d2_abs", "neg_max_", "neg_mean_", "neg_median", "neg_root")


@dataclass(frozen=True)
class Scorer:
    """One of `METRICS`, or else `function(estimator, X, y)`. F1 and the like judge `positive`."""

    name: str
    function: Callable[..., Any] | None = None
    positive: Any = None

    @property
    def reads(self) -> str | None:
        """What the score needs of a model, unless a function asks the model itself."""
        return None if self.function else METRICS[self.name].reads

    @property
    def has_influence(self) -> bool:
        return not self.function and METRICS[self.name].has_influence

    def suits(self, estimator: Any) -> bool:
        """False if the score is about probabilities and the estimator has none."""
        return hasattr(estimator, "predict_proba") or not self.name.startswith(_NEED_PROBABILITIES)

    def measure(self, estimator: Any, X: Any, y: np.ndarray, weight: Floats | None = None) -> float:
        weight = np.ones(len(y)) if weight is None else weight
        if not self.function:
            return self.of_response(estimator, self.respond(estimator, X), y, weight)
        if not np.ptp(weight):
            return float(self.function(estimator, X, y))
        try:
            return float(self.function(estimator, X, y, sample_weight=weight))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            raise InputError(
                "The rows have weights, but this ", Option("scoring"), " takes no sample_weight."
            ) from error

    def respond(self, estimator: Any, X: Any) -> np.ndarray:
        return _RESPONSES[METRICS[self.name].reads](estimator, X)

    def of_response(self, estimator: Any, response: Any, y: np.ndarray, weight: Floats) -> float:
        if self.reads == NUMBERS:
            return self.estimate(Labels(np.reshape(y, (-1, 1)), weight), response).value
        return self.estimate(
            Labels(_indicators(y, estimator), weight), response, estimator.classes_
        ).value

    def estimate(self, labels: Labels, response: Any, classes: Any = None) -> Estimate:
        """A score by class averages the positive one of `classes`, the later of two, or all."""
        count = response.shape[1]
        columns = [1] if count == 2 else list(range(count))
        if self.positive is not None:
            columns = [j for j, label in enumerate(classes) if label == self.positive]
        return METRICS[self.name].estimate(labels, response, columns)


def make_scorer(scoring: Any, task: str | None = None) -> Scorer:
    """The scorer for a name or a callable. With `task`, a score of the other task is refused."""
    if isinstance(scoring, Scorer):
        return scoring
    if callable(scoring):
        return Scorer("score", scoring)
    if not isinstance(scoring, str):
        raise InputError(Option("scoring"), f" takes one name or one scorer; got {scoring!r}.")
    name = scoring.strip().lower().replace("-", "_")
    name = _SPELLINGS.get(name, name)
    usual = [each for each in METRICS if task in (None, _task_of(each))]
    if name in usual:
        return Scorer(name)
    if name not in get_scorer_names():
        hint = suggestion(name, [*get_scorer_names(), *_SPELLINGS])
        raise ValueError(
            f"Unknown scoring {scoring!r}.{hint} The usual ones are: {', '.join(usual)}."
        )
    if task == REGRESSION != _task_of(name):  # The other way round, classes may be numbers.
        raise InputError(
            Option("scoring", scoring),
            f" is a score of classes, but the target is a number. Choose from: {', '.join(usual)}.",
        )
    return Scorer(name, get_scorer(name))


def scorer_for(target: Target, scoring: Any = None, positive: Any = None) -> Scorer:
    """The scorer that a user's arguments name. It is never about a class that is a guess."""
    classes = list(target.class_counts)
    scorer = make_scorer(target.default_score if scoring is None else scoring, target.task)
    if _task_of(scorer.name) == REGRESSION and any(isinstance(label, str) for label in classes):
        raise InputError(Option("scoring", scoring), " is a score of numbers, but y holds classes.")
    of_one = scorer is not scoring and _is_about_one_class(scorer.name)
    asking = Option("scoring", scoring) if of_one and len(classes) == 2 else None
    position = positive_position(classes, positive, asking)
    return (
        replace(scorer, positive=classes[position]) if of_one and position is not None else scorer
    )


def class_scores(estimator: Any, X: Any) -> Floats:
    """A column for each class, which is higher where the class is likelier."""
    has_decisions = hasattr(estimator, "decision_function")
    # With two classes, probabilities can only add ties, by rounding to 0 or 1. With more, they
    # rank better than votes.
    if has_decisions and len(estimator.classes_) == 2:
        decisions = np.ravel(estimator.decision_function(X))
        return _finite(np.column_stack([-decisions, decisions]))
    if hasattr(estimator, "predict_proba"):
        return _finite(estimator.predict_proba(X))
    if has_decisions:
        return _finite(estimator.decision_function(X))
    return _indicators(estimator.predict(X), estimator).astype(float)


_RESPONSES: dict[str, Callable[[Any, Any], np.ndarray]] = {
    NUMBERS: lambda estimator, X: _finite(estimator.predict(X)).reshape(-1, 1),
    metrics.LABELS: lambda estimator, X: _indicators(estimator.predict(X), estimator),
    metrics.RANKS: class_scores,
    metrics.PROBABILITIES: lambda estimator, X: _finite(estimator.predict_proba(X)),
}


def _task_of(name: str) -> str:
    return REGRESSION if name.startswith(_NEED_NUMBERS) else CLASSIFICATION


def _is_about_one_class(name: str) -> bool:
    return name in METRICS and METRICS[name].by_class and name != AUC


def _finite(predictions: Any) -> Floats:
    values = np.asarray(predictions, dtype=float)
    if not np.isfinite(values).all():
        raise ValueError("its predictions hold NaN or infinity")
    return values


def _indicators(labels: Any, estimator: Any) -> np.ndarray:
    return np.reshape(labels, (-1, 1)) == np.asarray(estimator.classes_)
