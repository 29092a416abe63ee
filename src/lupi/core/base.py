"""The contract of `fit(X, y, hidden=H)`, written once."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from lupi.core import validation
from lupi.core.encoding import FrameEncoder
from lupi.core.exceptions import HiddenInformationWarning
from lupi.core.parameters import RULES, Rule, check_parameters
from lupi.solvers.arrays import Floats, Indices, Matrix


@dataclass(frozen=True)
class Hidden:
    """Encoded hidden information: `values` has one row for each of the ascending `rows` of X."""

    values: Matrix
    rows: Indices

    def within(self, rows: Indices) -> "Hidden | None":
        """The part that belongs to the ascending `rows` of X, numbered by position among them."""
        kept = np.flatnonzero(np.isin(self.rows, rows, assume_unique=True))
        if not len(kept):
            return None
        values = validation.take_rows(self.values, kept)
        return Hidden(values, np.searchsorted(rows, self.rows[kept]))


@dataclass(frozen=True)
class TrainingData:
    """Checked training rows. Every weight is positive, and `y` indexes `classes_`."""

    X: Matrix
    y: Indices
    weight: Floats
    hidden: Hidden | None = None
    # For a method that uses some hidden columns as features (above) and some as labels.
    hidden_labels: Hidden | None = None


class HiddenClassifier(ClassifierMixin, BaseEstimator):
    """Base of the classifiers for tables. A subclass writes `_fit` and its way to predict."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"hidden": True}

    _uses_hidden = True
    _takes_unlabelled = False
    _takes_raw_frames = False
    # What each parameter may be, where `parameters.RULES` does not say or says otherwise.
    _rules: ClassVar[dict[str, Rule]] = {}

    def fit(self, X: Any, y: Any, *, hidden: Any = None, sample_weight: Any = None) -> Self:
        """Train on X, with the help of columns that prediction will not have.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
            The visible columns.
        y : array of shape (n_rows,)
            Labels of any type, in two or more classes.
        hidden : array, sparse matrix, data frame or series with n_rows rows, optional
            The hidden columns. A row that is all missing has no hidden information.
        sample_weight : array of shape (n_rows,), optional
            An integer weight equals repeating the row.
        """
        self._check_parameters()
        self._forget()
        try:
            self._fit(self._prepare(X, y, hidden, sample_weight))
        except BaseException:
            self._forget()
            raise
        return self

    def _fit(self, data: TrainingData) -> None:
        raise NotImplementedError

    def _tuning_grid(self) -> dict[str, list[Any]]:
        """The values worth trying for each parameter, when the columns are standardized."""
        return {}

    def _plain_counterpart(self) -> "HiddenClassifier":
        """The same kind of model without hidden information: what a gain is measured from."""
        raise NotImplementedError

    def _fit_grid(
        self, X: Any, y: Any, hidden: Any, candidates: Iterable[dict[str, Any]]
    ) -> Iterator[Self]:
        """A fitted clone for each set of parameters. Subclasses share work between them."""
        for parameters in candidates:
            yield clone(self).set_params(**parameters).fit(X, y, hidden=hidden)

    def _check_parameters(self) -> None:
        check_parameters(self, RULES | self._rules)

    def _forget(self) -> None:
        """Drop the fitted attributes, so that none outlives its fit or a failed one."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)

    def _prepare(self, X: Any, y: Any, hidden: Any, sample_weight: Any) -> TrainingData:
        """Check the input, and set `classes_` and the records of the columns."""
        features = validation.check_features(self, X, reset=True)
        hidden = validation.check_hidden(X, hidden)
        labels = self._check_labels(y, features.shape[0])
        weight = validation.check_weights(sample_weight, len(labels))

        kept = np.flatnonzero(weight)
        self.classes_, codes = validation.encode_labels(labels[kept])
        data = TrainingData(validation.take_rows(features, kept), codes, weight[kept])
        if not self._uses_hidden:
            return data
        if hidden is not None:
            data = self._add_hidden(data, validation.take_rows(hidden, kept))
        if data.hidden is None and data.hidden_labels is None:
            self._warn_no_hidden()
        return data

    def _check_labels(self, y: Any, n_rows: int) -> NDArray[Any]:
        labels, labelled = validation.split_labels(y)
        if len(labelled) != n_rows:
            raise ValueError(f"y has {len(labelled)} rows but X has {n_rows}.")
        if len(labels) < n_rows:
            raise ValueError(
                f"y is None or NaN in {n_rows - len(labels)} of {n_rows} rows, and "
                f"{type(self).__name__} cannot use unlabelled rows. Leave them out, or use "
                "AutoClassifier or DistillationClassifier, which learn from them."
            )
        return labels

    def _warn_no_hidden(self) -> None:
        warnings.warn(
            f"{type(self).__name__} got no hidden information, so it fits the plain model. Pass "
            "hidden=... to fit (in a Pipeline without metadata routing, stepname__hidden=...), "
            "or ask for the plain model with PlainClassifier or AutoClassifier(use_hidden=False).",
            HiddenInformationWarning,
            stacklevel=4,
        )

    def _add_hidden(self, data: TrainingData, hidden: Any) -> TrainingData:
        self.hidden_transformer_, encoded = self._encode_hidden(data, hidden)
        return replace(data, hidden=encoded)

    def _encode_hidden(self, data: TrainingData, hidden: Any) -> tuple[Any, Hidden | None]:
        """The fitted `hidden_transformer`, and its output for the rows that have any value."""
        rows = np.flatnonzero(validation.observed_rows(hidden))
        if not len(rows):
            return None, None
        values = validation.take_rows(hidden, rows)
        transformer = getattr(self, "hidden_transformer", "auto")
        if isinstance(transformer, str):
            transformer = FrameEncoder()
            values = transformer.fit_transform(values, sample_weight=data.weight[rows])
            return transformer, Hidden(values, rows)
        if transformer is not None:
            transformer = clone(transformer)
            weighted = has_fit_parameter(transformer, "sample_weight") and np.ptp(data.weight) > 0
            extra = {"sample_weight": data.weight[rows]} if weighted else {}
            values = transformer.fit_transform(values.copy(), self.classes_[data.y[rows]], **extra)
        return transformer, Hidden(_finite_numbers(values, len(rows)), rows)

    def _check_new_rows(self, X: Any) -> Matrix:
        """X for prediction, checked against the columns of training."""
        check_is_fitted(self, "classes_")
        return validation.check_features(self, X, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _finite_numbers(values: Any, n_rows: int) -> Matrix:
    try:
        if isinstance(values, pd.DataFrame):
            values = values.to_numpy(float, na_value=np.nan)
        values = check_array(values, accept_sparse="csr", dtype=np.float64, input_name="hidden")
    except (ValueError, TypeError) as error:
        raise ValueError(
            "After hidden_transformer, hidden must be finite numbers in every row that has any "
            f"value ({str(error).splitlines()[0].rstrip('.')}). "
            'hidden_transformer="auto" encodes text and fills single missing cells.'
        ) from error
    validation.check_magnitude(values, "hidden")
    if values.shape[0] != n_rows:
        raise ValueError(f"hidden_transformer turned {n_rows} rows into {values.shape[0]}.")
    return values
