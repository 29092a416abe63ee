"""A user's predictions for the rows, as a model that can be scored like any other."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from lupi.core.positive import class_positions, positive_position
from lupi.core.target import Target
from lupi.core.validation import as_pandas
from lupi.messages import InputError, Option, listed, quoted
from lupi.model_selection.metrics import LABELS, PROBABILITIES, RANKS
from lupi.model_selection.scoring import Scorer
from lupi.registry import CLASSIFICATION, REGRESSION
from lupi.solvers.arrays import Floats

_AGAINST = Option("against")
_SUMS_TO_ONE = 0.02  # A file's probabilities are often rounded.


@dataclass(repr=False, eq=False)
class GivenPredictions(BaseEstimator):
    """Its X is the rows' positions. `values` has the columns of `Target.matrix`."""

    values: Floats

    @staticmethod
    def of(given: Any, X: Any, target: Target, scorer: Scorer, positive: Any) -> "GivenPredictions":
        table = _as_frame(given, X, len(target))
        missing = table.isna().any(axis=1).to_numpy()
        if count := np.count_nonzero(missing & target.labelled):
            raise InputError(_AGAINST, f" has no prediction for {count:,} of the labelled rows.")
        made = _KINDS[target.task].read(table, target.classes, scorer, positive)
        made.values[missing] = np.nan
        return made

    def _at(self, rows: np.ndarray) -> Floats:
        if np.isnan(values := self.values[rows]).any():
            raise ValueError("it lacks predictions")
        return values


class _GivenNumbers(RegressorMixin, GivenPredictions):
    @classmethod
    def read(cls, table: pd.DataFrame, *_: Any) -> Self:
        if table.shape[1] > 1:
            raise InputError(_AGAINST, f" must be one column of numbers, not {table.shape[1]}.")
        return cls(_numbers(table, "the target is a number"))

    def predict(self, rows: np.ndarray) -> Floats:
        return self._at(rows)[:, 0]


@dataclass(repr=False, eq=False)
class _GivenClasses(ClassifierMixin, GivenPredictions):
    kind: str
    classes_: np.ndarray

    @classmethod
    def read(cls, table: pd.DataFrame, classes: np.ndarray, scorer: Scorer, positive: Any) -> Self:
        made = cls(*_of_classes(table, classes, positive), classes)
        if not scorer.suits(made) or (made.kind == RANKS and scorer.reads != RANKS):
            held = "labels" if made.kind == LABELS else "numbers that are not probabilities"
            raise InputError(_AGAINST, f" holds {held}, which {scorer.name} cannot score.")
        return made

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.classes_[self._at(rows).argmax(axis=1)]

    @available_if(lambda self: self.kind == PROBABILITIES)
    def predict_proba(self, rows: np.ndarray) -> Floats:
        return self._at(rows)

    @available_if(lambda self: self.kind == RANKS)
    def decision_function(self, rows: np.ndarray) -> Floats:
        return self._at(rows)[:, 1] if self.values.shape[1] == 2 else self._at(rows)


_KINDS: dict[str, Any] = {CLASSIFICATION: _GivenClasses, REGRESSION: _GivenNumbers}


def _as_frame(given: Any, X: Any, n_rows: int) -> pd.DataFrame:
    given = as_pandas(given)
    if isinstance(given, str) or np.ndim(given) not in (1, 2):
        got = quoted(given) if isinstance(given, str) else f"a {type(given).__name__}"
        raise InputError(_AGAINST, f" takes an estimator, or a prediction for each row; got {got}.")
    table = pd.DataFrame(given).infer_objects()
    if len(table) != n_rows:
        raise InputError(_AGAINST, f" has {len(table):,} rows but X has {n_rows:,}.")
    indexed = isinstance(X, pd.DataFrame) and isinstance(given, pd.DataFrame | pd.Series)
    if indexed and not X.index.equals(table.index):
        raise InputError(
            "The indexes of X and ",
            _AGAINST,
            " differ. Use .reindex(X.index) to match the rows by index, or .to_numpy() to match "
            "them by position.",
        )
    return table


def _of_classes(table: pd.DataFrame, classes: np.ndarray, positive: Any) -> tuple[Floats, str]:
    if table.shape[1] == 1:
        codes = _positions(table.iloc[:, 0], classes)
        strange = table.iloc[codes < 0, 0].dropna()
        if strange.empty:
            return (codes[:, None] == np.arange(len(classes))).astype(float), LABELS
        reason = f"{quoted(strange.iloc[0])} is not among the classes {listed(classes)}"
        if len(classes) > 2:
            raise InputError(_AGAINST, f" must hold labels or a column for each class: {reason}.")
        first = _numbers(table, reason)
        values = np.hstack([first, 1 - first if _are_chances(first) else -first])
        if positive_position(classes, positive, _AGAINST) == 1:
            values = values[:, ::-1]
    elif table.shape[1] == len(classes):
        values = _numbers(table.iloc[:, _order_of(table.columns, classes)], "it is a table")
        if len(classes) == 2 and not _are_probabilities(values):
            values = values - values[:, ::-1]
    else:
        raise InputError(_AGAINST, f" has {table.shape[1]} columns for {len(classes)} classes.")
    return values, PROBABILITIES if _are_probabilities(values) else RANKS


def _order_of(names: pd.Index, classes: np.ndarray) -> np.ndarray:
    """Each class's column: by a name such as "ill" or "probability_ill", or else by position."""
    if not isinstance(names, pd.RangeIndex):
        texts = names.astype(str)
        for start in range(max(map(len, texts))):
            if texts.str[:start].nunique() > 1:  # Only a prefix that all the names share is cut.
                break
            ends = texts.str[start:] if start else names
            order = _positions(ends.to_series(), classes)
            if len(set(order) - {-1}) == len(order):
                return np.argsort(order)
    return np.arange(len(classes))


def _positions(cells: pd.Series, classes: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    return np.array([*class_positions(classes, distinct), -1])[codes]


def _numbers(table: pd.DataFrame, reason: str) -> Floats:
    if any(dtype.kind not in "biuf" for dtype in table.dtypes):
        raise InputError(_AGAINST, f" does not hold numbers, and {reason}.")
    values = table.to_numpy(float, na_value=np.nan, copy=True)
    if np.isinf(values).any():
        raise InputError(_AGAINST, " holds an infinity.")
    return values


def _are_chances(values: Floats) -> bool:
    return bool(np.nanmin(values) >= 0 and np.nanmax(values) <= 1)


def _are_probabilities(values: Floats) -> bool:
    return _are_chances(values) and bool(np.nanmax(np.abs(values.sum(axis=1) - 1)) <= _SUMS_TO_ONE)
