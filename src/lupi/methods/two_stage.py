"""Predict the hidden columns, then the label from those predictions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from lupi.core.base import HiddenClassifier, fitted_attributes
from lupi.core.capabilities import Capabilities
from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.parameters import NONE, having, number, one_of
from lupi.core.parts import fit_classifier, predictor_of, seeded
from lupi.core.target import Target
from lupi.core.validation import take_rows
from lupi.methods.hidden_columns import COLUMNS, label_targets
from lupi.methods.hidden_regression import as_term, fit_regressor
from lupi.methods.plain import PlainClassifier
from lupi.model_selection.folds import assign_folds, row_keys
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Beside, Chain, Linear, Probabilities, Sum, Term
from lupi.solvers.arrays import Floats, Matrix, dense, side_by_side

_SECOND_STAGE = ("alpha", "loss", "multi_class", "tol", "max_iter")


@dataclass(kw_only=True, eq=False, repr=False)
class TwoStageClassifier(HiddenClassifier):
    """A model of the hidden columns from X, followed by a classifier on its predictions.

    This is the mid-level representation (MLR) that Wang and Ji compare with in "Classifier
    learning with hidden information" (2015). In our formulation the classifier trains on
    out-of-fold predictions, so that it sees errors of the size that new rows will have.

    A row without hidden information trains the classifier only. With none at all, the classifier
    is fitted on X.

    Parameters
    ----------
    regressor : scikit-learn regressor, optional
        The first stage. One that takes a single target is fitted once for each hidden column.
        The default is a ridge regression.
    classifier : scikit-learn classifier, optional
        The second stage. The default is a linear `PlainClassifier`.
    label_columns : list of names or positions, or "auto", optional
        The hidden columns that hold labels. The first stage classifies each of them, as in the
        paper, and hands on its classes' probabilities. "auto" takes every column of categories or
        of two values. By default all columns are encoded as numbers and go to `regressor`.
    hidden_classifier : scikit-learn classifier with `predict_proba`, optional
        Fitted once for each of `label_columns`. The default is a logistic `PlainClassifier`.
    include_primary : bool, default=False
        Whether the classifier sees X beside the predicted columns.
    hidden_alpha : float, default=1.0
        The first stage's default models minimize their loss + (hidden_alpha/2) |weights|^2.
    loss, alpha, multi_class, tol, max_iter
        The parameters of the default classifier. See `PlainClassifier`.
    n_folds : int, default=5
        The number of folds. Rows that are equal in X share a fold.
    hidden_transformer : "auto", None or transformer, default="auto"
        "auto" encodes text, fills single missing cells and standardizes; None takes `hidden` as is.
    random_state : int, RandomState or None, default=0
        Decides the folds, and seeds any of your estimators whose own `random_state` is None.

    Attributes
    ----------
    regressor_ : regressor or None
        The first stage, fitted on all rows with hidden information.
    hidden_classifiers_ : list of classifiers
        The first stage of each of `label_columns` that holds two labels or more, in hidden's order.
    classifier_ : classifier
        The second stage.
    """

    _saved: ClassVar[tuple[str, ...]] = (
        "regressor_",
        "hidden_classifiers_",
        "classifier_",
        "n_iter_",
        "hidden_transformer_",
    )
    _rules: ClassVar[dict] = {
        "classifier": NONE | having("predict", "a classifier"),
        "label_columns": one_of("auto") | COLUMNS,
        "hidden_classifier": NONE | having("predict_proba", "a classifier with predict_proba"),
        "n_folds": number("an integer of at least 2", lambda value: value >= 2, Integral),
    }

    regressor: Any = None
    classifier: Any = None
    label_columns: Any = None
    hidden_classifier: Any = None
    include_primary: bool = False
    hidden_alpha: float = 1.0
    loss: str = "logistic"
    alpha: float = 1.0
    multi_class: str = "ovo"
    tol: float = 1e-4
    max_iter: int = 1000
    n_folds: int = 5
    hidden_transformer: Any = "auto"
    random_state: Any = 0

    def capabilities(self) -> Capabilities:
        grid: dict[str, Any] = {}
        if self.classifier is None:
            grid["alpha"] = [100.0, 10.0, 1.0, 0.1]
            plain: Any = PlainClassifier(loss=self.loss, multi_class=self.multi_class)
        else:
            plain = _SecondStageAlone(classifier=self.classifier)
        if self.regressor is None or (
            self.label_columns is not None and self.hidden_classifier is None
        ):
            grid["hidden_alpha"] = [1000.0, 100.0, 10.0, 1.0]
        fit_grid = self._fit_grid if self.classifier is None else None
        return Capabilities(hidden=True, plain=plain, grid=grid, fit_grid=fit_grid)

    def _offers(self, method: str) -> bool:
        return hasattr(self._second_stage(), method)

    def _second_stage(self) -> Any:
        if self.classifier is not None:
            return self.classifier
        return PlainClassifier(**{name: getattr(self, name) for name in _SECOND_STAGE})

    def _fit(self, data: TrainingData) -> Predictor:
        first, features = self._fit_first_stage(data)
        classifier = seeded(self._second_stage(), self.random_state)
        if self.classifier is not None:
            features = features.astype(data.X.dtype, copy=False)
        classifier = fit_classifier(classifier, features, data.target.labels, data.weight)
        return self._with_second_stage(first, classifier, features.dtype)

    def _with_second_stage(
        self, first: Term | None, classifier: Any, dtype: Any = None
    ) -> Predictor:
        self.classifier_, self.n_iter_ = classifier, getattr(classifier, "n_iter_", None)
        second = predictor_of(classifier, self.classes_, dtype)
        if first is None:
            return second
        return second.after(Beside(first) if self.include_primary else first)

    def _fit_first_stage(self, data: TrainingData) -> tuple[Term | None, Matrix]:
        """Its term, and what the second stage trains on."""
        self.regressor_ = None
        self.hidden_classifiers_: list[Any] = []
        numbers, targets = data, {}
        if data.hidden is not None and self.label_columns is not None:
            targets = label_targets(data, self.label_columns)
            others = [j for j in range(data.hidden.shape[1]) if j not in targets]
            numbers = data.with_hidden_columns(others) if others else replace(data, hidden=None)
        parts = [self._regress(data, hidden)] if (hidden := self._encode_hidden(numbers)) else []
        parts += [self._classify(data, target) for target in targets.values()]
        if not parts:
            return None, data.X
        predicted = np.hstack([columns for _, columns in parts])
        features = side_by_side(data.X, predicted) if self.include_primary else predicted
        return _joined(parts), features

    def _regress(self, data: TrainingData, hidden: EncodedHidden) -> tuple[Term, Floats]:
        X, weight = take_rows(data.X, hidden.rows), data.weight[hidden.rows]
        H, regressor = dense(hidden.values), seeded(self.regressor, self.random_state)
        self.regressor_ = fit_regressor(regressor, self.hidden_alpha, X, H, weight)
        predicted = as_term(self.regressor_)(data.X)
        for out in self._folds(X, data.target.take(hidden.rows), weight):
            fitted = fit_regressor(regressor, self.hidden_alpha, X[~out], H[~out], weight[~out])
            predicted[hidden.rows[out]] = as_term(fitted)(X[out])
        return as_term(self.regressor_), predicted

    def _classify(self, data: TrainingData, column: Target) -> tuple[Term, Floats]:
        rows = np.flatnonzero(column.labelled)
        X, target, weight = take_rows(data.X, rows), column.take(rows), data.weight[rows]
        model = seeded(self.hidden_classifier, self.random_state)
        if model is None:
            model = PlainClassifier(alpha=self.hidden_alpha, tol=self.tol, max_iter=self.max_iter)
        self.hidden_classifiers_.append(fit_classifier(clone(model), X, target.labels, weight))
        term = _probabilities(self.hidden_classifiers_[-1], target.classes)
        predicted = np.array(term(data.X), dtype=float)
        for out in self._folds(X, target, weight):
            if np.ptp(target.values[~out]):
                fitted = fit_classifier(clone(model), X[~out], target.labels[~out], weight[~out])
                predicted[rows[out]] = _probabilities(fitted, target.classes)(X[out])
            else:
                predicted[rows[out]] = target.matrix[~out][0]
        return term, predicted

    def _folds(self, X: Matrix, target: Target, weight: Floats) -> list[np.ndarray]:
        """A mask of each fold's rows. There is none if the rows are too few to hold any out."""
        key = row_keys(X, target.labelled, check_random_state(self.random_state))
        folds = assign_folds(key, target, weight, self.n_folds)
        return [folds == fold for fold in range(folds.max() + 1 if folds.any() else 0)]

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        # Candidates that differ in the second stage alone share the first, wherever they stand.
        stages: dict[str, tuple[dict[str, Any], Term | None, Iterator[PlainClassifier]]] = {}
        candidates = list(candidates)
        keys = [repr({n: v for n, v in p.items() if n not in _SECOND_STAGE}) for p in candidates]
        for parameters, key in zip(candidates, keys, strict=True):
            model = clone(self).set_params(**parameters)
            model._check_parameters()
            if model.classifier is not None:
                yield model.fit(X, y, hidden=hidden)
                continue
            if key not in stages:
                data = model._prepare(X, y, hidden=hidden)
                first, features = model._fit_first_stage(data)
                same = [p for p, other in zip(candidates, keys, strict=True) if other == key]
                second = [{n: v for n, v in p.items() if n in _SECOND_STAGE} for p in same]
                stages[key] = (
                    fitted_attributes(model),
                    first,
                    self._second_stage()._fit_grid(features, data.target.labels, None, second),
                )
            fitted, first, classifiers = stages[key]
            vars(model).update(fitted)
            yield model._keep(model._with_second_stage(first, next(classifiers)))


class _SecondStageAlone(TwoStageClassifier):
    """The user's classifier, on the visible columns."""

    def capabilities(self) -> Capabilities:
        return Capabilities(hidden=False)


def _probabilities(classifier: Any, classes: np.ndarray) -> Probabilities:
    own = predictor_of(classifier, classes)
    scores = own.scores if own.encoder is None else Chain((own.encoder, own.scores))
    return Probabilities(scores, own.link)


def _joined(parts: list[tuple[Term, Floats]]) -> Term:
    """The columns of all the terms, each of which comes with its output."""
    if len(parts) == 1:
        return parts[0][0]
    ends = np.cumsum([columns.shape[1] for _, columns in parts])
    places = (Linear(place, np.zeros(ends[-1])) for place in np.hsplit(np.eye(ends[-1]), ends[:-1]))
    return Sum(tuple(Chain((term, place)) for (term, _), place in zip(parts, places, strict=True)))
