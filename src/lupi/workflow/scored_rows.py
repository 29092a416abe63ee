"""The rows that `evaluate` scores, with outcomes, groups and weights that are named or given."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.cells.options import ReadOptions
from lupi.core.validation import as_pandas
from lupi.messages import InputError, Option, counted, listed, note, quoted
from lupi.solvers.arrays import Floats, relative_weights
from lupi.workflow.fitted import WholeTable, as_table, read_whole, reads_cells
from lupi.workflow.prediction import TablePredictor


def read_scored(
    model: Any,
    X: Any,
    y: Any,
    options: ReadOptions,
    groups: Any,
    by: Any,
    weight: Any,
    duration: str | None,
) -> WholeTable:
    """The table with its outcomes, groups, subgroups and weights, named or given."""
    by = as_pandas(by)
    if y is None and (y := getattr(model, "target_", None)) is None:
        raise InputError("The model knows no target's name. Name it with ", Option("target"), ".")
    if reads_cells(model, X):
        target = y if isinstance(y, str) else None
        n_given = len(X) if hasattr(X, "shape") or isinstance(X, list) else None
        group_names, by_names = named_columns(groups, n_given), named_columns(by, n_given)
        named, weight = (weight, None) if isinstance(weight, str) else (None, weight)
        columns = {"target": target, "weight": named, "duration": duration}
        table = read_whole(model, X, options, group=group_names, by=by_names, **columns)
        if target is None:
            table.y = TablePredictor.of(model).outcomes(as_pandas(y), len(table.rows))
        groups, by = None if group_names else groups, None if by_names else by
    else:
        table, X = read_whole(model, X, options), as_table(X)
        y, groups, by, weight = (_columns(X, values) for values in (y, groups, by, weight))
        table = replace(table, y=_given("y", y, table).iloc[:, 0].to_numpy())
    if weight is not None:
        table = replace(table, weight=_given("sample_weight", weight, table).iloc[:, 0].to_numpy())
    if groups is not None and len(groups):
        keys = _given("groups", groups, table)
        if keys.isna().any(axis=None):
            raise ValueError("groups is missing in some rows. Every row needs one.")
        table = replace(table, groups=keys.groupby(list(keys), observed=True).ngroup().to_numpy())
    if by is not None and len(by):
        columns = _given("by", by, table).rename(columns={0: "subgroup"})
        table = replace(table, by={str(n): c.to_numpy(dtype=object) for n, c in columns.items()})
    return table


def named_columns(values: Any, n_rows: int | None) -> list[str]:
    """A list of text names columns, unless it has a value for each row."""
    if isinstance(values, str):
        return [values]
    is_text = isinstance(values, list | tuple) and all(isinstance(v, str) for v in values)
    repeats = is_text and len(set(values)) < len(values) > 2
    return list(values) if is_text and len(values) != n_rows and not repeats else []


def _columns(X: Any, values: Any) -> Any:
    if not (names := named_columns(values, X.shape[0])):
        return values
    if absent := [name for name in names if name not in getattr(X, "columns", ())]:
        raise ValueError(f"X has no column {listed(absent)}, and these are not one value a row.")
    return X[names]


def _given(name: str, values: Any, table: WholeTable) -> pd.DataFrame:
    values = as_pandas(values)
    frame = pd.DataFrame(values if isinstance(values, Mapping) or np.ndim(values) else [values])
    if len(frame) != len(table.rows):
        raise ValueError(f"{name} has {len(frame)} rows but X has {len(table.rows)}.")
    return frame


def rows_with_outcome(table: WholeTable, target: Any) -> np.ndarray:
    name = "y" if target is None else f"The target {quoted(target)}"
    if (empty := pd.isna(table.y)).all():
        raise InputError(f"{name} is empty in every row, so there is nothing to score against.")
    if empty.any():
        note(
            f"{name} is empty in {counted(int(empty.sum()), 'row')} (the first is row "
            f"{table.rows[empty][0]}): left out of the scores."
        )
    return np.flatnonzero(~empty)


def rows_with_weight(table: WholeTable, known: np.ndarray) -> tuple[np.ndarray, Floats]:
    """Those of these rows that have a weight above 0, and their weights."""
    if table.weight is None:
        return known, np.ones(len(known))
    given = table.weight[known]
    weight = pd.to_numeric(given, errors="coerce").astype(float)
    if len(bad := np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))):
        found = "none" if pd.isna(given[bad[0]]) else quoted(given[bad[0]])
        raise InputError(
            f"A weight is a number from 0 up, but row {table.rows[known[bad[0]]]} has {found}."
        )
    if not weight.any():
        raise InputError("Every row with an outcome has the weight 0.")
    return known[weight > 0], relative_weights(weight[weight > 0])
