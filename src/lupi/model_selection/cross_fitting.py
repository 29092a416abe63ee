"""What held-out rows add to a tuned estimator: probabilities, or the errors that intervals need."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone

from lupi.core.data import TrainingData, pick_rows
from lupi.core.parts import predictor_of
from lupi.model_selection.splits import tuning_splits
from lupi.model_selection.tuning import Tuned, tune
from lupi.predictors.links import for_each_class
from lupi.predictors.predictor import Predictor
from lupi.solvers.arrays import Floats, Indices


@dataclass(frozen=True)
class CrossFitted:
    """A tuned estimator and the rows that it was fitted on."""

    tuned: Tuned
    data: TrainingData
    random_state: int

    def predictor(self) -> Predictor:
        """The calibrated model of the raw columns, which `fit` ships and `compare` scores."""
        predictor, target = self._with_encoder(self.tuned), self.data.target
        if predictor.link.has_probabilities or predictor.link.has_intervals:
            return predictor
        rows, decisions = [np.empty(0, dtype=np.intp)], [target.matrix[:0]]
        for part, X, test in self.held_out(target.calibration_folds):
            rows.append(test)
            decisions.append(for_each_class(part.decision(X)))
        tested = np.concatenate(rows)
        weight = target.score_weight(self.data.weight)[tested]
        link = target.calibrated(predictor.link, np.vstack(decisions), weight, tested)
        return replace(predictor, link=link)

    def held_out(self, folds: int) -> Iterator[tuple[Predictor, Any, Indices]]:
        """For each fold: the uncalibrated model of the other rows, and the fold's X and rows."""
        encode = self.tuned.encoder is not None
        for train, test in tuning_splits(self.data, folds, self.random_state):
            # The fit on all the rows has given the warnings.
            with warnings.catch_warnings(action="ignore"):
                estimator = clone(self.tuned.estimator)
                part = tune(estimator, self.data.take(train), grid={}, encode=encode)
            yield self._with_encoder(part), pick_rows(self.data.X, test), test

    def _with_encoder(self, tuned: Tuned) -> Predictor:
        predictor = predictor_of(tuned.estimator, self.data.target.classes)
        return predictor if tuned.encoder is None else predictor.after(tuned.encoder)


@dataclass(repr=False, eq=False)
class CalibratedModel(ClassifierMixin, BaseEstimator):
    """A predictor as scorers take it. `classes_` are those of its classes that it trained on."""

    predictor: Predictor
    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        return self.predictor.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        classes: Any = self.predictor.classes
        return self.predictor.probabilities(X)[:, np.searchsorted(classes, self.classes_)]


@dataclass(repr=False, eq=False)
class LimitedModel(RegressorMixin, BaseEstimator):
    """A regressor that predicts as its calibrated model would, without the held-out fits."""

    model: Any
    limits: tuple[float, float]

    def predict(self, X: Any) -> Floats:
        predicted = self.model.predict(X)
        return np.where(np.isfinite(predicted), np.clip(predicted, *self.limits), predicted)
