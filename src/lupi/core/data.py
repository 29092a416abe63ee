"""Training rows, checked once for every estimator and for `compare`, and sliced together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from lupi.cells.options import ReadOptions
from lupi.columns.reading import load_columns, read_frame
from lupi.columns.schema import Schema, pick_columns
from lupi.core import validation
from lupi.core.target import Target
from lupi.messages import Doubt, quoted, warn
from lupi.registry import CLASSIFICATION
from lupi.solvers.arrays import Floats, Indices, Matrix


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Columns, the target, positive weights, and groups and times as ranks.

    A table that has a schema has been read: it holds values. One without is as the user gave it,
    or is numbers that an encoder made.

    `hidden` has a row for each row of X. Frames lose their index: it would stop shuffled hidden
    rows from matching X, and it can give the label away.
    """

    X: Any
    target: Target
    weight: Floats
    hidden: Any = None
    groups: Indices | None = None
    time: Indices | None = None
    schema: Schema | None = None
    hidden_schema: Schema | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        hidden: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        sample_weight: Any = None,
        task: str = CLASSIFICATION,
        check_X: Callable[[Any], Any] | None = None,
    ) -> "TrainingData":
        """Check the input, and drop the rows of weight 0. `check_X` is an estimator's own check."""
        table = (check_X or _as_table)(X)
        n_rows = table.shape[0]
        checked = validation.check_hidden(X, hidden)
        weight = validation.check_weights(sample_weight, n_rows)
        target = Target.of(y, task, weight)
        _warn_of_other_rows(X, y, hidden)
        parts = [
            table,
            weight,
            checked,
            None if groups is None else _ranks(_complete(groups, "groups", n_rows)),
            None if time is None else _ranks_in_time(_complete(time, "time", n_rows)),
        ]
        if len(target) < n_rows:
            parts = [pick_rows(part, np.flatnonzero(weight)) for part in parts]
        table, *others = map(_without_index, parts)
        return cls(table, target, *others)

    def read(self, options: ReadOptions, *, X: bool = True, hidden: bool = True) -> "TrainingData":
        """Decide what each column holds, once for all the rows, and give the notes."""
        data = self
        if X and self.schema is None and self.X.ndim == 2:
            table, schema = read_frame(self.X, "X", options)
            data = replace(data, X=table, schema=schema)
        if hidden and self.hidden_schema is None and getattr(self.hidden, "ndim", 0) == 2:
            table, schema = read_frame(self.hidden, "hidden", options)
            data = replace(data, hidden=table, hidden_schema=schema)
        return data

    def loaded(self, schema: Schema, hidden_schema: Schema) -> "TrainingData":
        """For tables that hold the values of these schemas already."""
        X, schema = load_columns(self.X, schema)
        hidden, hidden_schema = load_columns(self.hidden, hidden_schema)
        return replace(self, X=X, hidden=hidden, schema=schema, hidden_schema=hidden_schema)

    def as_tables(self) -> "TrainingData":
        """With a column for each cell of images and the like."""
        return replace(self, X=flattened(self.X), hidden=flattened(self.hidden))

    def with_features(self, X: Any) -> "TrainingData":
        """With other visible columns, of which the schema says nothing."""
        return replace(self, X=X, schema=None)

    def with_hidden_columns(self, positions: Sequence[int]) -> "TrainingData":
        schema = self.hidden_schema and self.hidden_schema.pick(positions)
        return replace(self, hidden=pick_columns(self.hidden, positions), hidden_schema=schema)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.target.labelled

    @property
    def has_hidden(self) -> NDArray[np.bool_]:
        if self.hidden is None:
            return np.zeros(len(self), dtype=bool)
        return validation.observed_rows(self.hidden)

    def take(self, rows: np.ndarray) -> "TrainingData":
        """The rows at these positions."""
        names = ("X", "weight", "hidden", "groups", "time")
        parts = {name: pick_rows(getattr(self, name), rows) for name in names}
        return replace(self, target=self.target.take(rows), **parts)


@dataclass(frozen=True)
class EncodedHidden:
    """Hidden columns as numbers: `values` has one row for each of the ascending `rows` of X."""

    values: Matrix
    rows: Indices

    def within(self, rows: Indices) -> "EncodedHidden | None":
        """The part that belongs to the ascending `rows` of X, numbered by position among them."""
        slots = self.rows.searchsorted(rows)
        kept = (self.rows.take(slots, mode="clip") == rows).nonzero()[0]
        if not len(kept):
            return None
        return EncodedHidden(validation.take_rows(self.values, slots[kept]), kept)


def pick_rows(table: Any, rows: np.ndarray) -> Any:
    """A copy of the rows at these positions, which may be in any order."""
    if table is None:
        return None
    return _without_index(table.iloc[rows]) if hasattr(table, "iloc") else table[rows]


def flattened(table: Any) -> Any:
    return table if table is None or table.ndim <= 2 else table.reshape(len(table), -1)


def blank_rows(hidden: Any, rows: np.ndarray) -> Any:
    """A copy of `hidden` in which these rows are all missing."""
    blank = np.zeros(hidden.shape[0], dtype=bool)
    blank[rows] = True
    if isinstance(hidden, pd.DataFrame):
        return hidden[~blank].reindex(hidden.index)
    if sparse.issparse(hidden):
        with_blank = sparse.vstack([hidden, np.full((1, hidden.shape[1]), np.nan)], format="csr")
        return with_blank[np.where(blank, len(blank), np.arange(len(blank)))]
    return np.where(blank.reshape(-1, *[1] * (hidden.ndim - 1)), np.nan, hidden)


def _without_index(table: Any) -> Any:
    return table.reset_index(drop=True) if hasattr(table, "reset_index") else table


def _as_table(X: Any) -> Any:
    X = validation.as_pandas(X)
    if sparse.issparse(X):
        return X.tocsr()
    if not isinstance(X, pd.DataFrame):
        array = np.asarray(X)
        if array.ndim < 2 or (array.ndim > 2 and array.dtype.kind not in "biuf"):
            raise ValueError(f"X must have rows and columns, but has shape {array.shape}.")
        # From X again, since NumPy has made text of any numbers that stood beside text.
        X = array if array.dtype.kind in "biuf" else pd.DataFrame(X).infer_objects()
    if not X.shape[1]:
        raise ValueError("X has no columns: there is nothing to predict from.")
    return X


def _complete(values: Any, name: str, n_rows: int) -> pd.Series:
    values = validation.as_pandas(values)
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = pd.DataFrame(values).iloc[:, 0]
    if np.ndim(values) != 1:
        raise ValueError(f"{name} must hold the values themselves, one for each row of X.")
    column = pd.Series(values)
    if len(column) != n_rows:
        raise ValueError(f"{name} has {len(column)} rows but X has {n_rows}.")
    if missing := column.isna().sum():
        raise ValueError(f"{name} is missing in {missing} of {n_rows} rows. Every row needs one.")
    return column


def _ranks_in_time(time: pd.Series) -> np.ndarray:
    if not getattr(time.dtype, "ordered", False):
        time = time.astype(object) if isinstance(time.dtype, pd.CategoricalDtype) else time
        if pd.api.types.infer_dtype(time) in ("string", "mixed", "mixed-integer"):
            # Any other text would sort by the alphabet, or leave day and month to a guess.
            dates = pd.to_datetime(time, format="ISO8601", utc=True, errors="coerce")
            if dates.isna().any():
                raise ValueError(
                    "time must hold numbers, dates, or text such as 2024-01-31, but holds "
                    f"{quoted(time[dates.isna()].iloc[0])}."
                )
            time = dates
    return _ranks(time)


def _ranks(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, sort=True)[0]


def _warn_of_other_rows(X: Any, y: Any, hidden: Any) -> None:
    """Where X has no index, that of y can show a `hidden` that a splitter has left unsliced."""
    indexed = (pd.DataFrame, pd.Series)
    if isinstance(X, indexed) or not (isinstance(y, indexed) and isinstance(hidden, indexed)):
        return
    if not y.index.equals(hidden.index):
        warn(
            Doubt(
                "The indexes of y and hidden differ, and their rows are matched by position. In "
                "cross-validation this means that hidden has another number of rows than the "
                "whole X. If the positions are right, pass hidden.to_numpy()."
            )
        )
