"""Predict the hidden columns, then the label from those predictions."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from lupi.core.base import HiddenClassifier, TrainingData
from lupi.core.binary import side_by_side
from lupi.core.parameters import NONE, Rule, having, number
from lupi.core.seeding import seeded
from lupi.core.validation import take_rows
from lupi.methods.hidden_regression import dense, fit_regressor, predict_hidden, weight_argument
from lupi.methods.plain import PlainClassifier
from lupi.solvers.arrays import Floats, Indices, Matrix

_SECOND_STAGE = ("alpha", "loss", "multi_class", "tol", "max_iter")


def _second_stage_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self._second_stage(), method))


class TwoStageClassifier(HiddenClassifier):
    """A regression from X to the hidden columns, followed by a classifier on its predictions.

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
    include_primary : bool, default=False
        Whether the classifier sees X beside the predicted columns.
    hidden_alpha : float, default=1.0
        The penalty of the default regressor: squared errors + (hidden_alpha/2) |weights|^2.
    loss, alpha, multi_class, tol, max_iter
        The parameters of the default classifier. See `PlainClassifier`.
    n_folds : int, default=5
        The number of folds. Rows that are equal in X share a fold.
    hidden_transformer : "auto", None or transformer, default="auto"
        "auto" encodes text, fills single missing cells and standardizes; None takes `hidden` as is.
    random_state : int, RandomState or None, default=0
        Decides the folds, and seeds a regressor or classifier whose own `random_state` is None.

    Attributes
    ----------
    regressor_ : regressor or None
        The first stage, fitted on all rows with hidden information.
    classifier_ : classifier
        The second stage.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "regressor": NONE | having("predict", "a regressor"),
        "classifier": NONE | having("predict", "a classifier"),
        "n_folds": number("an integer of at least 2", lambda value: value >= 2, Integral),
    }

    def __init__(
        self,
        *,
        regressor: Any = None,
        classifier: Any = None,
        include_primary: bool = False,
        hidden_alpha: float = 1.0,
        loss: str = "logistic",
        alpha: float = 1.0,
        multi_class: str = "ovo",
        tol: float = 1e-4,
        max_iter: int = 1000,
        n_folds: int = 5,
        hidden_transformer: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.regressor = regressor
        self.classifier = classifier
        self.include_primary = include_primary
        self.hidden_alpha = hidden_alpha
        self.loss = loss
        self.alpha = alpha
        self.multi_class = multi_class
        self.tol = tol
        self.max_iter = max_iter
        self.n_folds = n_folds
        self.hidden_transformer = hidden_transformer
        self.random_state = random_state

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row. No hidden information is needed."""
        features = self._new_features(X)
        return self.classifier_.predict(features)

    @_second_stage_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        """The scores of the second stage, if it has any."""
        features = self._new_features(X)
        return self.classifier_.decision_function(features)

    @_second_stage_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of the second stage, if it has any."""
        features = self._new_features(X)
        return self.classifier_.predict_proba(features)

    def _second_stage(self) -> Any:
        if self.classifier is not None:
            return seeded(self.classifier, self.random_state)
        return PlainClassifier(**{name: getattr(self, name) for name in _SECOND_STAGE})

    def _new_features(self, X: Any) -> Matrix:
        X = self._check_new_rows(X)
        return X if self.regressor_ is None else self._join(X, predict_hidden(self.regressor_, X))

    def _join(self, X: Matrix, predicted: Floats) -> Matrix:
        return side_by_side(X, predicted) if self.include_primary else predicted

    def _fit(self, data: TrainingData) -> None:
        features, classifier = self._fit_first_stage(data), self._second_stage()
        extra = weight_argument(classifier, data.weight)
        self._keep(classifier.fit(features, self.classes_[data.y], **extra))

    def _keep(self, classifier: Any) -> None:
        self.classifier_ = classifier
        self.n_iter_ = getattr(classifier, "n_iter_", None)

    def _fit_first_stage(self, data: TrainingData) -> Matrix:
        """Set `regressor_`, and return what the second stage trains on."""
        self.regressor_ = None
        if data.hidden is None:
            return data.X
        rows = data.hidden.rows
        X, H, weight = take_rows(data.X, rows), dense(data.hidden.values), data.weight[rows]
        regressor = seeded(self.regressor, self.random_state)
        self.regressor_ = fit_regressor(regressor, self.hidden_alpha, X, H, weight)
        predicted = predict_hidden(self.regressor_, data.X)
        folds = _folds(X, self.n_folds, check_random_state(self.random_state))
        for fold in range(folds.max() + 1 if folds.any() else 0):
            out = folds == fold
            fitted = fit_regressor(regressor, self.hidden_alpha, X[~out], H[~out], weight[~out])
            predicted[rows[out]] = predict_hidden(fitted, X[out])
        return self._join(data.X, predicted)

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        if self.classifier is not None:
            yield from super()._fit_grid(X, y, hidden, candidates)
            return
        # Candidates that differ in the second stage alone share the first, wherever they stand.
        stages: dict[str, tuple[dict[str, Any], Iterator[PlainClassifier]]] = {}
        candidates = list(candidates)
        keys = [repr({n: v for n, v in p.items() if n not in _SECOND_STAGE}) for p in candidates]
        for parameters, key in zip(candidates, keys, strict=True):
            model = clone(self).set_params(**parameters)
            model._check_parameters()
            if model.classifier is not None:
                yield model.fit(X, y, hidden=hidden)
                continue
            if key not in stages:
                data = model._prepare(X, y, hidden, None)
                features = model._fit_first_stage(data)
                same = [p for p, other in zip(candidates, keys, strict=True) if other == key]
                second = [{n: v for n, v in p.items() if n in _SECOND_STAGE} for p in same]
                stages[key] = (
                    {name: value for name, value in vars(model).items() if name.endswith("_")},
                    self._second_stage()._fit_grid(features, model.classes_[data.y], None, second),
                )
            fitted, classifiers = stages[key]
            vars(model).update(fitted)
            model._keep(next(classifiers))
            yield model

    def _tuning_grid(self) -> dict[str, list[Any]]:
        grid: dict[str, list[Any]] = {}
        if self.classifier is None:
            grid["alpha"] = [100.0, 10.0, 1.0, 0.1]
        if self.regressor is None and self._uses_hidden:
            grid["hidden_alpha"] = [1000.0, 100.0, 10.0, 1.0]
        return grid

    def _plain_counterpart(self) -> HiddenClassifier:
        if self.classifier is None:
            return PlainClassifier(loss=self.loss, multi_class=self.multi_class)
        return _SecondStageAlone(classifier=self.classifier)


class _SecondStageAlone(TwoStageClassifier):
    """The user's classifier, on the visible columns."""

    _uses_hidden = False


def _folds(X: Matrix, n_folds: int, random: np.random.RandomState) -> Indices:
    """A fold for each row that depends on its values alone, so that a weight equals repeating it.

    The rows are ranked by an integer hash, which is exact and to which a zero adds nothing: the
    order of the rows and the way that they are stored make no difference.
    """
    salt = random.randint(2**63, size=X.shape[1], dtype=np.uint64)
    hashes = []
    step = max(1, 2**20 * X.shape[0] // max(X.size, 1))
    for start in range(0, X.shape[0], step):
        block = sparse.csr_array(X[start : start + step], dtype=np.float32, copy=True)
        block.eliminate_zeros()
        cells = pd.util.hash_array(block.data.view(np.uint32) + salt[block.indices])
        hashes.append(np.diff(np.cumsum(np.append(np.uint64(0), cells))[block.indptr]))
    return np.unique(np.concatenate(hashes), return_inverse=True)[1] % n_folds
