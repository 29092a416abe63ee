"""Raw columns to standardized numbers."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lupi.core.validation import check_magnitude
from lupi.solvers.arrays import Floats, Matrix

_NUMBERS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date"}
_DURATIONS = {"timedelta64", "timedelta"}


class FrameEncoder(TransformerMixin, BaseEstimator):
    """One-hot encode text, count dates in days, fill missing cells and standardize.

    A missing cell takes its column's mean. A category that is unseen, or not among the
    `max_categories` most frequent, sets none of its column's indicators. Means, deviations and
    frequencies honour `sample_weight`. Sparse input stays sparse: it is scaled but not centred.

    Attributes
    ----------
    columns_ : list of str or None
        The names of the input columns, if they had any. `transform` then finds them by name.
    kinds_ : list of str
        "number", "date", "duration" or "category", for each input column.
    categories_ : list of list of str
        For each input column, the categories that have an indicator.
    source_ : array
        For each output column, the position of the input column that it comes from.
    mean_, scale_ : array
        For each output column, what is subtracted and what it is then divided by.
    """

    def __init__(self, *, max_categories: int = 100) -> None:
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None, sample_weight: Floats | None = None) -> Self:
        self._learn(_as_columns(X), sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Floats | None = None) -> Matrix:
        return self._standardize(self._learn(_as_columns(X), sample_weight))

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = _as_columns(X)
        names = _names(X)
        if self.columns_ is not None and names is not None and names != self.columns_:
            absent = [name for name in self.columns_ if name not in names]
            if absent:
                raise ValueError(f"These columns were there in training but are missing: {absent}.")
            X = X[self.columns_]
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"Expected {self.n_features_in_} columns, but got {X.shape[1]}.")
        return self._standardize(self._expand(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        given = self.columns_ if input_features is None else input_features
        inputs = [f"x{j}" for j in range(self.n_features_in_)] if given is None else given
        names: list[str] = []
        for name, kind, categories in zip(inputs, self.kinds_, self.categories_, strict=True):
            names += [f"{name}={word}" for word in categories] if kind == "category" else [name]
        return np.array(names, dtype=object)

    def _learn(self, X: Any, sample_weight: Floats | None) -> Matrix:
        """Fit, and return the expanded columns, not yet standardized."""
        weight = np.ones(X.shape[0]) if sample_weight is None else np.asarray(sample_weight, float)
        self.n_features_in_ = X.shape[1]
        self.columns_ = _names(X)
        self.kinds_ = ["number"] * X.shape[1]
        self.categories_: list[list[str]] = [[]] * X.shape[1]
        widths = np.ones(X.shape[1], dtype=np.intp)
        for j in _not_numbers(X):
            self.kinds_[j] = _kind(X.iloc[:, j])
            if self.kinds_[j] == "category":
                self.categories_[j] = _frequent(X.iloc[:, j], weight, self.max_categories)
                widths[j] = len(self.categories_[j])
        self.source_ = np.repeat(np.arange(X.shape[1]), widths)
        values = self._expand(X)
        check_magnitude(values, "The table", allow_nan=True)
        moments = _sparse_moments if sparse.issparse(values) else _dense_moments
        self.mean_, deviation = moments(values, weight)
        # Rounding leaves a constant column a tiny deviation, which must not be blown up to 1.
        self.scale_ = np.where(deviation > 1e-12 * np.abs(self.mean_), deviation, 1.0)
        self.centred_ = not sparse.issparse(values)
        return values

    def _expand(self, X: Any) -> Matrix:
        """A new float64 matrix with NaN for missing cells."""
        if sparse.issparse(X):
            values = sparse.csr_array(X, dtype=np.float64, copy=True)
            values.sum_duplicates()
            values = values.toarray() if getattr(self, "centred_", False) else values
        elif set(self.kinds_) <= {"number"} and not _not_numbers(X):
            numbers = X.to_numpy(float, na_value=np.nan) if isinstance(X, pd.DataFrame) else X
            values = np.array(numbers, dtype=np.float64, order="C")
        else:
            values = self._expand_frame(pd.DataFrame(X))
        if np.isinf(values.data if sparse.issparse(values) else values).any():
            source = self.source_[np.flatnonzero(np.isinf(abs(values).sum(axis=0)))[:1]]
            name = "".join(
                f" in column {(self.columns_ or range(len(self.kinds_)))[j]!r}" for j in source
            )
            raise ValueError(f"There is an infinity{name}. Use NaN for a missing value.")
        return values

    def _expand_frame(self, frame: pd.DataFrame) -> Floats:
        values = np.zeros((len(frame), len(self.source_)))
        starts = np.searchsorted(self.source_, np.arange(frame.shape[1] + 1))
        for j, (name, column) in enumerate(frame.items()):
            block = values[:, starts[j] : starts[j + 1]]
            if self.kinds_[j] == "category":
                _set_indicators(block, column, self.categories_[j])
                continue
            try:
                block[:, 0] = _as_numbers(column, self.kinds_[j])
            except (ValueError, TypeError) as error:
                raise ValueError(
                    f"Column {name!r} held {self.kinds_[j]}s in training, but not here: {error}"
                ) from error
        return values

    def _standardize(self, values: Matrix) -> Matrix:
        """In place."""
        if sparse.issparse(values):
            missing = np.isnan(values.data)
            values.data[missing] = self.mean_[values.indices[missing]]
            values.data /= self.scale_[values.indices]
            return values
        if self.centred_:
            values -= self.mean_
        np.copyto(values, 0.0 if self.centred_ else self.mean_, where=np.isnan(values))
        values /= self.scale_
        return values


def _as_columns(X: Any) -> Any:
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf":
        return X
    return pd.DataFrame(X).infer_objects()


def _names(X: Any) -> list[str] | None:
    named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
    return list(X.columns) if named else None


def _not_numbers(X: Any) -> list[int]:
    """The positions of the columns whose dtype does not say that they are numbers."""
    if not isinstance(X, pd.DataFrame):
        return []
    return [j for j, dtype in enumerate(X.dtypes) if dtype.kind not in "biuf"]


def _kind(column: pd.Series) -> str:
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    for kind, members in (("number", _NUMBERS), ("date", _DATES), ("duration", _DURATIONS)):
        if inferred in members:
            return kind
    return "category"


def _as_numbers(column: pd.Series, kind: str) -> Floats:
    if kind == "date":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind != "number":
        column = pd.to_timedelta(column) / pd.Timedelta(days=1)
    return pd.to_numeric(column).to_numpy(float, na_value=np.nan)


def _words(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Each cell's position (-1 if missing) in a list of the column's values as text."""
    codes, values = pd.factorize(column)
    # One missing cell turns a column of codes into floats: 3.0 must stay the category "3".
    return codes, [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]


def _frequent(column: pd.Series, weight: Floats, limit: int) -> list[str]:
    codes, words = _words(column)
    totals = np.bincount(codes + 1, weight, len(words) + 1)[1:]
    ranked = sorted((-total, word) for total, word in zip(totals, words, strict=True) if total > 0)
    return sorted({word for _, word in ranked[:limit]})


def _set_indicators(block: Floats, column: pd.Series, categories: list[str]) -> None:
    codes, words = _words(column)
    known = {word: position for position, word in enumerate(categories)}
    positions = np.array([*(known.get(word, -1) for word in words), -1])[codes]
    rows = np.flatnonzero(positions >= 0)
    block[rows, positions[rows]] = 1.0
    block[codes < 0] = np.nan


def _dense_moments(values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and deviation of each column, over the cells that are present."""
    missing = np.isnan(values)
    complete = not missing.any()
    total = weight.sum() if complete else np.maximum(weight @ ~missing, np.finfo(float).tiny)
    mean = weight @ (values if complete else np.where(missing, 0.0, values)) / total
    squares = values - mean
    squares *= squares
    if not complete:
        squares[missing] = 0.0
    return mean, np.sqrt(weight @ squares / total)


def _sparse_moments(values: Matrix, weight: Floats) -> tuple[Floats, Floats]:
    def by_column(entries: Floats) -> Floats:
        return np.bincount(values.indices, entries, values.shape[1]).astype(float)

    missing = np.isnan(values.data)
    entry_weight = np.repeat(weight, np.diff(values.indptr))
    data = np.where(missing, 0.0, values.data)
    total = np.maximum(weight.sum() - by_column(entry_weight * missing), np.finfo(float).tiny)
    mean = by_column(entry_weight * data) / total
    stored = by_column(entry_weight * ~missing * (data - mean[values.indices]) ** 2)
    zeros = weight.sum() - by_column(entry_weight)
    zeros[zeros < 1e-12 * weight.sum()] = 0.0
    return mean, np.sqrt((stored + zeros * mean**2) / total)
