"""What each column of a table holds, and the table as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lupi.columns.column import Column, holds
from lupi.columns.empty import Empty
from lupi.columns.number import Number
from lupi.messages import listed, quoted
from lupi.solvers.arrays import Floats, Indices, Matrix, dense, is_sparse

_DOUBLE, _PLAIN_NUMBER = np.dtype(np.float64), Number()


@dataclass(frozen=True)
class Schema:
    """A table's columns. Those that `special` does not list by position hold plain numbers."""

    n_columns: int
    names: tuple[str, ...] | None = None
    special: dict[int, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Sequence[Column], names: Sequence[str] | None) -> Self:
        special = {j: column for j, column in enumerate(columns) if column != _PLAIN_NUMBER}
        return cls(len(columns), None if names is None else tuple(names), special)

    def column(self, position: int) -> Column:
        return self.special.get(position, _PLAIN_NUMBER)

    @property
    def columns(self) -> list[Column]:
        return [self.column(position) for position in range(self.n_columns)]

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return dict(zip(self.names or (), self.columns, strict=False))

    @cached_property
    def starts(self) -> Indices:
        """Where each column begins in the output of `expand`, and last where they all end."""
        widths = np.ones(self.n_columns, dtype=np.intp)
        widths[list(self.special)] = [column.width for column in self.special.values()]
        return np.concatenate([[0], np.cumsum(widths)])

    @property
    def sources(self) -> Indices:
        """For each column of the output of `expand`, the position of the one that it comes from."""
        return np.repeat(np.arange(self.n_columns), np.diff(self.starts))

    def pick(self, positions: Sequence[int]) -> Self:
        names = self.names and [self.names[position] for position in positions]
        return self.of([self.column(position) for position in positions], names)

    def fit(self, table: Any, weight: Floats, subjects: Indices | None) -> Self:
        """The schema that can expand these rows, and others like them."""
        if is_sparse(table) or not len(table):
            return self
        special, first = {}, table.iloc[:1] if is_frame(table) else table[:1]
        for j in sorted({*self.special, *np.flatnonzero(pd.isna(first)).tolist()}):
            column, cells = self.column(j), column_at(table, j)
            fitted = column.fit(cells, weight, subjects)
            if fitted is None or (isinstance(column, Number) and cells.isna().all()):
                fitted = Empty()
            if fitted != _PLAIN_NUMBER:
                special[j] = fitted
        return replace(self, special=special)._with_a_feature()

    def without_empty(self) -> Self:
        """With no feature for a column that had no values."""
        dropped = {j: Empty(True) for j, c in self.special.items() if isinstance(c, Empty)}
        return replace(self, special=self.special | dropped)._with_a_feature() if dropped else self

    def _with_a_feature(self) -> Self:
        return self if self.starts[-1] else replace(self, special=self.special | {0: Empty()})

    def expand(self, table: Any) -> Matrix:
        """A new float64 matrix with NaN for missing cells. Named columns are found by name.

        A dict of NumPy columns is the quickest table for a few rows.
        """
        if isinstance(table, Mapping) and self.names:
            values = self._expand_columns([table[name] for name in self.names])
        elif is_sparse(table := self._in_order(as_columns(table))):
            from scipy import sparse

            values = sparse.csr_array(table, dtype=np.float64, copy=True)
            values.sum_duplicates()
            values = self.expand(values.toarray()) if self.special else values
        elif not self.special and not not_numbers(table):
            numbers = table.to_numpy(float, na_value=np.nan) if is_frame(table) else table
            values = np.array(numbers, dtype=np.float64, order="C")
        else:
            columns = [cells for _, cells in table.items()] if is_frame(table) else list(table.T)
            values = self._expand_columns(columns)
        if np.isinf(values.data if is_sparse(values) else values).any():
            first = self.sources[np.flatnonzero(np.isinf(abs(values).sum(axis=0)))[:1]].tolist()
            where = "".join(
                f" in column {quoted(self.names[j]) if self.names else j}" for j in first
            )
            raise ValueError(f"There is an infinity{where}. Use NaN for a missing value.")
        return values

    def _in_order(self, table: Any) -> Any:
        names = column_names(table)
        if self.names is not None and names is not None and names != self.names:
            if absent := [name for name in self.names if name not in names]:
                raise ValueError(f"Columns of training are missing: {listed(absent, 40)}.")
            table = table[list(self.names)]
        if table.shape[1] != self.n_columns:
            raise ValueError(f"Expected {self.n_columns} columns, but got {table.shape[1]}.")
        return table

    def _expand_columns(self, columns: list[Any]) -> Floats:
        values = np.zeros((len(columns[0]), self.starts[-1]))
        for j, (cells, start) in enumerate(zip(columns, self.starts.tolist(), strict=False)):
            if j not in self.special and getattr(cells, "dtype", None) is _DOUBLE:
                values[:, start] = cells
            else:
                column = self.column(j)
                column.expand(cells, values[:, start : start + column.width])
        return values


def is_frame(table: Any) -> bool:
    return isinstance(table, pd.DataFrame)


def column_at(table: Any, position: int) -> pd.Series:
    if is_frame(table):
        return table.iloc[:, position]
    return pd.Series(dense(table[:, [position]])[:, 0])


def pick_columns(table: Any, positions: Sequence[int]) -> Any:
    return (table.iloc if is_frame(table) else table)[:, list(positions)]


def as_columns(table: Any) -> Any:
    """A data frame, a sparse matrix or a 2-D array of numbers."""
    if is_frame(table) or is_sparse(table) or (holds(table, "biuf") and table.ndim == 2):
        return table
    return pd.DataFrame(table).infer_objects()


def column_names(table: Any) -> tuple[str, ...] | None:
    names = tuple(table.columns.tolist()) if is_frame(table) else None
    return names if names is not None and all(isinstance(name, str) for name in names) else None


def not_numbers(table: Any) -> list[int]:
    """The positions of the columns whose dtype does not say that they are numbers."""
    dtypes = table.dtypes if is_frame(table) else ()
    return [j for j, dtype in enumerate(dtypes) if dtype.kind not in "biuf"]
