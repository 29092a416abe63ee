"""The contract of `fit(X, y, hidden=H)`, written once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from lupi.cells.options import FrameOptions
from lupi.core import validation
from lupi.core.capabilities import Capabilities
from lupi.core.data import EncodedHidden, TrainingData
from lupi.core.hidden import encode_hidden
from lupi.core.parameters import RULES, Rule, check_parameters
from lupi.messages import HiddenInformationWarning, warn
from lupi.predictors.predictor import Predictor
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import Floats


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    return {n: value for n, value in vars(estimator).items() if n.endswith("_") and n[0] != "_"}


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Around a fit: no fitted attribute outlives its own fit, or a failed one."""

    def forget() -> None:
        for name in fitted_attributes(estimator):
            delattr(estimator, name)

    forget()
    try:
        yield
    except BaseException:
        forget()
        raise


class HiddenEstimator(BaseEstimator):
    """Base of every estimator. A subclass writes `_fit`, and may add to `capabilities`.

    Its parameters are the fields of a dataclass, so that those which methods share stand once.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hidden": True}

    _task: ClassVar[str]
    # What each parameter may be, where `parameters.RULES` does not say or says otherwise.
    _rules: ClassVar[dict[str, Rule]] = {}
    # The documented fitted attributes, which model files hold. A subclass names only its own.
    _saved: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_", "target_")
    # How to ask for the plain model without a warning.
    _plain_advice: ClassVar[str]

    predictor_: Predictor

    def fit(self, X: Any, y: Any, *, hidden: Any = None, sample_weight: Any = None) -> Self:
        """Train on X, with the help of columns that prediction will not have.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
            The visible columns.
        y : array of shape (n_rows,)
            For a classifier, labels of any type, in two or more classes. For a regressor, numbers.
        hidden : array, sparse matrix, data frame or series with n_rows rows, optional
            The hidden columns. A row that is all missing has no hidden information.
        sample_weight : array of shape (n_rows,), optional
            An integer weight equals repeating the row.
        """
        return self._fit_input(X, y, hidden=hidden, sample_weight=sample_weight)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class or the number of each row. No hidden information is needed."""
        return self._answer("predict", X)

    def capabilities(self) -> Capabilities:
        """What this estimator can do, for `compare` and `TableModel`."""
        return Capabilities(hidden=True)

    def __post_init__(self) -> None:
        # scikit-learn asks for it at every clone, and working it out takes as long as a small fit.
        if not hasattr(init := type(self).__init__, "__signature__"):
            vars(init)["__signature__"] = signature(init)

    def _fit(self, data: TrainingData) -> Predictor:
        """Set the documented attributes. `_keep` tells the predictor its classes and columns."""
        raise NotImplementedError

    def _fit_input(self, X: Any, y: Any, **rows: Any) -> Self:
        with all_or_nothing(self):
            return self._keep(self._fit(self._prepare(X, y, **rows)))

    def _prepare(self, X: Any, y: Any, **rows: Any) -> TrainingData:
        """Check the parameters and the input, and set `classes_` and the records of the columns.

        X may be `TrainingData`, whose columns and groups have been decided for a whole table.
        """
        self._check_parameters()
        can = self.capabilities()
        checks: Any = {"task": self._task, "check_X": partial(self._check_X, reset=True)}
        if isinstance(X, TrainingData):
            data = TrainingData.of(X.X, X.target.labels, X.hidden, sample_weight=X.weight, **checks)
            target = replace(data.target, ipw=X.target.ipw)
            data = replace(X, X=data.X, hidden=data.hidden, target=target)
        else:
            data = self._read_input(X, y, **rows, **checks)
            if isinstance(name := getattr(y, "name", None), str):
                self.target_ = name
        if not (can.unlabelled or data.labelled.all()):
            kind = "Classifier" if self._task == CLASSIFICATION else "Regressor"
            raise ValueError(
                f"y is None or NaN in {(~data.labelled).sum()} of {len(data)} rows, and "
                f"{type(self).__name__} cannot use unlabelled rows. Leave them out, or use "
                f"Auto{kind} or Distillation{kind}, which learn from them."
            )
        if data.target.classes is not None:
            self.classes_ = data.target.classes
        if not can.hidden:
            return replace(data, hidden=None)
        self._check_hidden(data)
        return data

    def _read_input(self, X: Any, y: Any, **rest: Any) -> TrainingData:
        """X is numbers as they stand. So is `hidden`, unless it is left to lupi to encode."""
        data = TrainingData.of(X, y, **rest)
        ours = self.capabilities().hidden and getattr(self, "hidden_transformer", "auto") == "auto"
        return data.read(FrameOptions(), X=False, hidden=bool(ours))

    def _check_parameters(self) -> None:
        check_parameters(self, RULES | self._rules)

    def _check_X(self, X: Any, *, reset: bool) -> Any:
        return validation.check_features(self, X, reset=reset)

    def _check_hidden(self, data: TrainingData) -> None:
        if getattr(data.hidden, "ndim", 2) > 2:
            raise ValueError(
                f"hidden must have one or two dimensions, but has shape {data.hidden.shape}."
            )
        if not data.has_hidden.any():
            self._warn_no_hidden()

    def _warn_no_hidden(self) -> None:
        warn(
            HiddenInformationWarning(
                f"{type(self).__name__} got no hidden information, so it fits the plain model. "
                "Pass hidden=... to fit (in a Pipeline without metadata routing, "
                f"stepname__hidden=...), or ask for the plain model with {self._plain_advice}."
            )
        )

    def _encode_hidden(self, data: TrainingData) -> EncodedHidden | None:
        """The hidden columns after `hidden_transformer`, which is kept as an attribute."""
        if data.hidden is None:
            return None
        transformer = getattr(self, "hidden_transformer", "auto")
        self.hidden_transformer_, encoded = encode_hidden(transformer, data)
        return encoded

    def _keep(self, predictor: Predictor) -> Self:
        names = getattr(self, "feature_names_in_", None)
        self.predictor_ = replace(
            predictor,
            classes=getattr(self, "classes_", None),
            n_columns=getattr(self, "n_features_in_", None),
            names=None if names is None else tuple(names),
        )
        return self

    def _answer(self, question: str, X: Any, **given: Any) -> Any:
        """What the predictor's method of that name says of new rows."""
        check_is_fitted(self)
        X = validation.by_name(X, self.predictor_.names)
        return getattr(self.predictor_, question)(self._check_X(X, reset=False), **given)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class HiddenClassifier(ClassifierMixin, HiddenEstimator):
    """Base of the classifiers."""

    _task = CLASSIFICATION
    _saved: ClassVar[tuple[str, ...]] = ("classes_",)
    _plain_advice = "PlainClassifier or AutoClassifier(use_hidden=False)"

    def _offers(self, method: str) -> bool:
        """Whether the model has `predict_proba` or `decision_function`, fitted or not."""
        return method == "predict_proba"

    @available_if(lambda self: self._offers("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, where the model has probabilities."""
        return self._answer("probabilities", X)

    @available_if(lambda self: self._offers("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Where the model has scores: one for `classes_[1]` of two, or one for each class."""
        return self._answer("decision", X)


class HiddenRegressor(RegressorMixin, HiddenEstimator):
    """Base of the regressors."""

    _task = REGRESSION
    _plain_advice = "PlainRegressor or AutoRegressor(use_hidden=False)"
