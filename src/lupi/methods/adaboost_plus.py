"""AdaBoost with stumps on hidden columns, each replaced by a regression from the visible ones."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone

from lupi.core.base import HiddenClassifier
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.parameters import COUNT, POSITIVE
from lupi.core.parts import seeded
from lupi.core.validation import take_rows
from lupi.methods.hidden_regression import as_term, fit_regressor
from lupi.predictors.links import BinaryScores
from lupi.predictors.predictor import Predictor
from lupi.predictors.terms import Beside, Chain, Constant, Sum, Term
from lupi.predictors.trees import stumps
from lupi.solvers.arrays import Matrix, dense

if TYPE_CHECKING:
    from lupi.solvers.stumps import Stump

# A repeated stump errs on exactly the chance share of the weight, up to this much rounding.
_ROUNDING = 1e-9
_ROUNDS = [3, 10, 30, 100, 300]
_FOR_EACH_ROUND = ("columns_", "thresholds_", "votes_", "estimator_weights_", "estimator_errors_")


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostPlusClassifier(HiddenClassifier):
    """AdaBoost whose stumps may be chosen on hidden columns.

    Our formulation of Chen, Liu and Lyu, "Boosting with side information" (2012). Each round of
    SAMME picks the best stump by Gini impurity over the visible and the hidden columns. A stump on
    a hidden column is applied to a regression from X to that column, and the round's weight and
    the row weights come from the errors of that replacement. If it is no better than chance, the
    round takes the best stump on X.

    A row without hidden information takes the regression's values in their place. With none at all
    this is scikit-learn's `AdaBoostClassifier` on stumps.

    Parameters
    ----------
    n_estimators : int, default=50
        The most rounds. Boosting ends early at a stump that is perfect or no better than chance.
    learning_rate : float, default=1.0
        The factor on each round's weight.
    hidden_alpha : float, default=1.0
        The penalty of the built-in regression: squared errors + (hidden_alpha/2) |weights|^2.
    regressor : scikit-learn regressor, optional
        Predicts the hidden columns in place of the built-in ridge regression.
    hidden_transformer : "auto", None or transformer, default="auto"
        "auto" encodes text, fills single missing cells and standardizes; None takes `hidden` as is.
    random_state : int, RandomState or None, default=0
        Seeds a `regressor` whose own `random_state` is None. Nothing else is random.

    Attributes
    ----------
    columns_, thresholds_ : array of shape (n_rounds,)
        Each stump's column and threshold. The encoded hidden columns are numbered after those of X.
    votes_ : array of shape (n_rounds, 2)
        The position in `classes_` that a stump votes for, up to its threshold and above it.
    estimator_weights_, estimator_errors_ : array of shape (n_rounds,)
        Each round's weight and weighted error.
    regressor_ : regressor or None
        The fitted regression.
    """

    _saved: ClassVar[tuple[str, ...]] = (*_FOR_EACH_ROUND, "regressor_", "hidden_transformer_")
    _rules: ClassVar[dict] = {"n_estimators": COUNT, "learning_rate": POSITIVE}

    n_estimators: int = 50
    learning_rate: float = 1.0
    hidden_alpha: float = 1.0
    regressor: Any = None
    hidden_transformer: Any = "auto"
    random_state: Any = 0

    def capabilities(self) -> Capabilities:
        grid: dict[str, Any] = {"n_estimators": _ROUNDS}
        if self.regressor is None:
            grid["hidden_alpha"] = [100.0, 10.0, 1.0]
        plain = _PlainAdaBoost(n_estimators=self.n_estimators, learning_rate=self.learning_rate)
        return Capabilities(hidden=True, plain=plain, grid=grid, fit_grid=self._fit_grid)

    def _offers(self, method: str) -> bool:
        return method == "decision_function"

    def _fit(self, data: TrainingData) -> Predictor:
        rounds = islice(self._rounds(data), self.n_estimators)
        chosen, weights, errors = zip(*rounds, strict=True)
        self.columns_ = np.array([stump.column for stump in chosen])
        self.thresholds_ = np.array([stump.threshold for stump in chosen])
        self.votes_ = np.array([(stump.below, stump.above) for stump in chosen])
        self.estimator_weights_, self.estimator_errors_ = np.array(weights), np.array(errors)
        return self._predictor()

    def _predictor(self) -> Predictor:
        """SAMME's scores: a stump's share of the weight for its class, less some for the others."""
        n_classes = len(self.classes_)
        codes = (n_classes * np.eye(n_classes) - 1) / (n_classes - 1)
        if n_classes == 2:
            codes = codes[:, 1:] - codes[:, :1]
        share = (self.estimator_weights_ / self.estimator_weights_.sum())[:, None]
        below, above = (share * codes[side] for side in self.votes_.T)
        steps = stumps(self.columns_, self.thresholds_, above - below)
        scores: Term = Sum((steps, Constant(below.sum(axis=0))))
        if self.columns_.max() >= self.n_features_in_:
            scores = Chain((Beside(as_term(self.regressor_)), scores))
        return Predictor(scores, BinaryScores(n_classes, "ovr", log_odds=False))

    def _rounds(self, data: TrainingData) -> Iterator[tuple["Stump", float, float]]:
        """Each round's stump, weight and error, for as long as boosting can go on."""
        from lupi.solvers.stumps import TIE, SortedColumns

        X, y, n_classes = data.X, data.target.values, len(self.classes_)
        chance = 1 - 1 / n_classes - _ROUNDING
        visible, hidden = SortedColumns(X), None
        self.regressor_ = None
        if (encoded := self._encode_hidden(data)) is not None:
            rows, H = encoded.rows, dense(encoded.values)
            regressor = seeded(self.regressor, self.random_state)
            self.regressor_ = fit_regressor(
                regressor, self.hidden_alpha, take_rows(X, rows), H, data.weight[rows]
            )
            predicted = as_term(self.regressor_)(X)
            filled = predicted.copy()
            filled[rows] = H
            hidden = SortedColumns(filled)
        X = sparse.csc_array(X) if sparse.issparse(X) else X

        def mistakes(stump: "Stump", table: Matrix) -> NDArray[np.bool_]:
            values = dense(table[:, [stump.column]])[:, 0]
            return np.where(values > stump.threshold, stump.above, stump.below) != y

        weight, first = data.weight / data.weight.sum(), True
        while True:
            stump = visible.best_stump(y, weight)
            wrong = mistakes(stump, X)
            if hidden and (rival := hidden.best_stump(y, weight)).purity > stump.purity + TIE:
                missed = mistakes(rival, predicted)
                if weight @ missed < chance:
                    stump, wrong = rival._replace(column=X.shape[1] + rival.column), missed
            error = float(weight @ wrong)
            if not 0 < error < chance:
                if first or error == 0:
                    yield stump, 1.0, error
                return
            step = self.learning_rate * (np.log((1 - error) * (n_classes - 1)) - np.log(error))
            yield stump, step, error
            weight, first = np.where(wrong, weight, weight * np.exp(-step)), False
            weight /= weight.sum()

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        # A model with fewer rounds is the beginning of one with more.
        for shared, group in groupby(candidates, lambda p: p | {"n_estimators": None}):
            counts: list[Any] = [each.get("n_estimators", self.n_estimators) for each in group]
            longest = clone(self).set_params(**shared | {"n_estimators": max(counts)})
            longest.fit(X, y, hidden=hidden)
            for count in counts:
                model = copy(longest).set_params(n_estimators=count)
                model._check_parameters()
                vars(model).update({name: vars(model)[name][:count] for name in _FOR_EACH_ROUND})
                yield model._keep(model._predictor())


class _PlainAdaBoost(AdaBoostPlusClassifier):
    """The same boosting, on the visible columns alone."""

    def capabilities(self) -> Capabilities:
        return Capabilities(hidden=False, grid={"n_estimators": _ROUNDS}, fit_grid=self._fit_grid)
