"""The hidden columns of a table, as variables with a few values each."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lupi.columns.schema import as_columns, column_at, column_names
from lupi.predictors.encoder import Encoder
from lupi.predictors.hidden.design import Layout, PartedRows, Units
from lupi.predictors.hidden.fields import Group, RandomField, TiedParts
from lupi.predictors.hidden.graphs import PartGraph
from lupi.predictors.hidden.parts import Parts, csr, diagonal
from lupi.solvers.arrays import Floats, Indices, Matrix, is_sparse


@dataclass(frozen=True, eq=False)
class HiddenColumn:
    """The hidden column at `position`. One with `edges` is cut there, after standardizing.

    Free text has no edges: a cell's value is the nearest of the `centres`.
    """

    position: int
    encoder: Encoder
    edges: Floats | None = None
    centres: Floats | None = None

    @property
    def n_values(self) -> int:
        return self.encoder.schema.column(0).width if self.centres is None else len(self.centres)

    @property
    def features(self) -> Floats:
        """F2 for each value: its indicator, and for a bin its mean, which shares a trend."""
        indicators = np.eye(self.n_values)
        if self.edges is None or self.centres is None:
            return indicators
        return np.column_stack([indicators, self.centres])

    def encode(self, values: Any) -> Indices:
        """The code of each value, or -1 if it is missing or an unknown category."""
        values = as_series(values)
        if self.centres is None:
            column: Any = self.encoder.schema.column(0)
            return np.maximum(column.codes(values), -1)
        if self.edges is None:
            points = self.encoder.schema.expand(values.to_frame(0))
            nearest = (2 * points @ self.centres.T - (self.centres**2).sum(axis=1)).argmax(axis=1)
            return np.where(np.isnan(points[:, 0]), -1, nearest)
        bins = np.searchsorted(self.edges, self.encoder(values.to_frame(0))[:, 0])
        return np.where(values.isna(), -1, bins)


@dataclass(frozen=True, eq=False)
class TableLayout(Layout):
    """Each row is a unit. Training had `n_hidden` hidden columns, and `columns` had values.

    `ends` joins those as in a `PartGraph`. Each edge is of a kind of its own, and its pairs of
    values have an indicator each, after the features of the columns.
    """

    columns: tuple[HiddenColumn, ...]
    n_hidden: int
    names: tuple[str, ...] | None
    ends: Indices

    def units(self, X: Matrix, hidden: Any) -> Units:
        if is_sparse(X):
            # SciPy sorts and merges entries in place when it needs to, which must not touch X.
            X = csr(X, copy=not X.has_canonical_format)
            X.sum_duplicates()
        inputs = X.astype(np.float64, copy=False)

        def arrange(distributions: list[Matrix]) -> PartedRows:
            if not distributions:
                return PartedRows.plain(inputs)
            return PartedRows(inputs, self._features, Parts.side_by_side(distributions))

        def tie(fields: list[RandomField]) -> PartedRows:
            options, pairs = self._options
            own = replace(fields[0], options=options[..., None], pairs=pairs[..., None])
            parts = TiedParts([own], len(own.rows), self._features.shape[0])
            return PartedRows(inputs, self._features, parts)

        rows, nodes = np.arange(inputs.shape[0]), np.arange(len(self.columns))
        graph = PartGraph(len(nodes), self.ends, np.arange(len(self.ends)))
        group = Group(graph, rows, np.broadcast_to(rows, (len(nodes), len(rows))), nodes)
        return Units(inputs, self._codes(hidden, len(rows)), arrange, tie, [group], len(self.ends))

    @cached_property
    def _sizes(self) -> Indices:
        return np.array([column.n_values for column in self.columns])

    @cached_property
    def _options(self) -> list[Indices]:
        """Those of the values and of the pairs. A column's places beyond its values hold 0."""
        nodes = np.arange(self._sizes.max()) < self._sizes[:, None]
        pairs = nodes[self.ends[:, 0], :, None] & nodes[self.ends[:, 1], None]
        masks = (nodes, 0), (pairs, nodes.sum())
        return [real * (start + real.cumsum().reshape(real.shape) - 1) for real, start in masks]

    @cached_property
    def _features(self) -> Matrix:
        from scipy.sparse import block_diag

        blocks = [csr(column.features) for column in self.columns]
        of_pairs = diagonal(np.ones(self._sizes[self.ends].prod(axis=1).sum()))
        return block_diag([*blocks, of_pairs], format="csr")

    def _codes(self, hidden: Any, n_rows: int) -> Indices:
        codes = np.full((n_rows, len(self.columns)), -1)
        if hidden is None or not self.columns:
            return codes
        hidden = as_columns(hidden)
        places = self._places(hidden)
        for j, column in enumerate(self.columns):
            if column.position in places:
                with naming(self.names, column.position):
                    codes[:, j] = column.encode(cells(hidden, places[column.position]))
        return codes

    def _places(self, hidden: Any) -> dict[int, int]:
        """Where each of training's hidden columns stands in `hidden`."""
        known, names = self.names, distinct_names(hidden)
        if known is not None and names is not None:
            if unknown := [name for name in names if name not in known]:
                raise ValueError(
                    f"hidden has the columns {unknown}, but training had {list(known)}."
                )
            return {known.index(name): place for place, name in enumerate(names)}
        if hidden.shape[1] != self.n_hidden:
            raise ValueError(
                f"hidden has {hidden.shape[1]} columns, but training had {self.n_hidden}. "
                "Fill a column that is unknown with NaN."
            )
        return {place: place for place in range(self.n_hidden)}


def distinct_names(hidden: Any) -> tuple[str, ...] | None:
    names = column_names(hidden)
    return names if names and len(set(names)) == len(names) else None


@contextmanager
def naming(names: tuple[str, ...] | None, position: int) -> Iterator[None]:
    """Around the work on one hidden column: an error says which it was."""
    try:
        yield
    except (ValueError, TypeError) as error:
        name = names[position] if names else position
        reason = (
            str(error)
            .replace("The table, ", "")
            .replace(", column '0'", "")
            .replace(" in column 0", "")
        )
        raise ValueError(f"Hidden column {name!r}: {reason}") from None


def cells(table: Any, position: int) -> Any:
    """One column of a frame, an array or a sparse matrix, as a series."""
    return as_series(column_at(table, position))


def as_series(values: Any) -> Any:
    values = (values if isinstance(values, pd.Series) else pd.Series(values)).infer_objects()
    # True and 1 are one value, whichever container they came in.
    is_boolean = pd.api.types.infer_dtype(values, skipna=True) == "boolean"
    return values.astype("boolean").astype(float) if is_boolean else values
